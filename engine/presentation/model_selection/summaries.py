"""Text summaries of the data, the degree sweep, the test set, and the stability of the selection."""

import numpy as np

from engine import pipeline
from engine.data.sample_types import QC
from engine.formatting import capitalize_first, format_number, join_sentences, join_with_and, lowercase_first
from engine.graph.node import node
from engine.model_selection.criteria import HELD_OUT_RULES
from engine.model_selection.settings import SelectionRule
from engine.model_selection.validation_curve import convert_mse_to_metric
from engine.noise.variance_functions import CONSTANT_VARIANCE
from engine.pipeline.context import Context
from engine.presentation.model_selection.axes import get_test_exposure_caveat
from engine.presentation.model_selection.plots import METRIC_LABELS
from engine.presentation.noise.summaries import summarize_noise_model, summarize_score_weighting
from engine.splits.splitters import TEST

RULE_EXPLANATIONS: frozendict[SelectionRule, str] = frozendict(
    {
        "paired": "is the simplest that validates about as well as the best",
        "validation": "has the lowest validation error",
        "one-se": "is the lowest within one standard error of the best",
        "aicc": "has the lowest AICc",
        "bic": "has the lowest BIC",
        "f-test": "is the lowest that no higher one beats in an F test",
    }
)
"""For each rule, the predicate of a sentence whose subject is the degree that it selects."""


@node
def summarize_split(context: Context) -> str:
    """Describe how the rows are split for validation."""
    split = pipeline.get_split(context)
    return f"Validated by {lowercase_first(split.description)}" if split.method == "loo" else split.description


@node
def summarize_data_notes(context: Context) -> str:
    """Return the notes of the dataset, and mention any rows that are skipped or hidden."""
    dataset = pipeline.get_dataset(context)
    return join_sentences(
        f"{dataset.skipped_row_count:,} left out; each is listed with its reason." if dataset.skipped_row_count else "",
        *dataset.notes,
        "The test rows are hidden until the test set is opened." if pipeline.is_sealed(context) else "",
    )


@node
def summarize_data_size(context: Context) -> str:
    """State the name of the table, and its numbers of rows and predictors."""
    dataset = pipeline.get_dataset(context)
    predictors_text = f", {len(dataset.predictors)} predictors" if len(dataset.predictors) > 1 else ""
    total_text = f" of {dataset.table.row_count:,}" if dataset.used_row_count < dataset.table.row_count else ""
    return f"{dataset.table.name}: {dataset.used_row_count:,}{total_text} rows{predictors_text}"


@node
def summarize_term_counts(context: Context) -> str:
    """List the number of polynomial terms of each degree, abbreviated if there are more than 8 degrees."""
    family = pipeline.get_degree_sweep(context).polynomials
    min_degree = 0 if family.term_counts[0] else 1
    labels = [f"{term_count:,}" for term_count in family.term_counts[min_degree:]]
    counts_text = ", ".join(labels if len(labels) <= 8 else [*labels[:3], "…", labels[-1]])
    return f"Degrees {min_degree} to {family.max_degree} take {counts_text} terms."


def _format_validation_score(context: Context, degree: int) -> str:
    """Return the validation score of `degree` as a parenthesis with a leading space, or "" if it is not finite."""
    curve, metric = pipeline.get_validation_curve(context), context.read_view(lambda view: view.metric)
    mse = curve.validation_scores.mse[[curve.degrees.index(degree)]]
    score = convert_mse_to_metric(metric, mse, curve.baseline_validation_mse).item()
    prefix = "" if curve.fit_path.observations.explicit_weights is None else "weighted "
    return f" ({prefix}validation {METRIC_LABELS[metric]} {format_number(score, 3)})" if np.isfinite(score) else ""


def summarize_degree_selection(context: Context) -> str:
    """State the selected degree, the reason for its selection, and its validation score."""
    validation_curve, selection = pipeline.get_validation_curve(context), pipeline.get_degree_sweep(context).selection
    model_name = capitalize_first(validation_curve.fit_path.family.format_model_name(selection.degree))
    score_text, explanation = _format_validation_score(context, selection.degree), RULE_EXPLANATIONS[selection.rule]
    criteria = pipeline.get_criteria(context)
    if selection.is_overridden:
        return f"{model_name} is fixed{score_text}; degree {criteria.degree_by_rule[selection.rule]} {explanation}."
    if criteria.selector.is_admissible.sum() == 1 < len(validation_curve.degrees) and selection.degree:
        return f"{model_name} is all that these rows can show{score_text}."
    if selection.rule == "validation" and context.read_view(lambda view: view.metric) == "r2":
        return f"{model_name} predicts the validation rows best{score_text}."
    return f"{model_name} {explanation}{score_text if selection.rule in HELD_OUT_RULES else ''}."


@node
def summarize_skipped_degrees(context: Context) -> str:
    """Explain why degrees are missing from the sweep, or are skipped by the selection rules as unstable."""
    curve = pipeline.get_validation_curve(context)
    degrees = np.array(curve.degrees)[pipeline.get_criteria(context).is_unstable].tolist()
    is_tail = len(degrees) > 1 and degrees == list(range(degrees[0], curve.degrees.stop))
    degrees_text = f"{degrees[0]} and up" if is_tail else join_with_and(list(map(str, degrees)))
    return join_sentences(
        *curve.notes,
        f"The rules pass over degree {degrees_text}, which could swing between the levels of x." if degrees else "",
    )


def summarize_bic_fallback(context: Context) -> str:
    """Explain that BIC selects the degree because the noise is correlated, or return "" if it does not."""
    is_fallback = pipeline.get_noise_model(context).gls_statistics and pipeline.get_rule(context) == "bic"
    return "Validation on random rows flatters high degrees here, so BIC decides." if is_fallback else ""


def summarize_sweep_notes(context: Context) -> str:
    """Return the notes on skipped degrees and on the selection rule."""
    return join_sentences(summarize_skipped_degrees(context), summarize_bic_fallback(context))


def _explain_missing_test_score(context: Context, test_row_count: int) -> str:
    if test_row_count and pipeline.get_test_set_status(context) == "redrawn":
        return f"{test_row_count:,} test rows are held back, but some were on screen before the split was changed."
    if test_row_count:
        return f"{test_row_count:,} test rows are sealed. They give one honest score, once the curve is frozen."
    if (sample_types := pipeline.get_dataset(context).sample_types) and QC in sample_types.row_type_codes:
        return "No standard is held back: the QCs are the test of this curve."
    return "There is no test set, so the winning validation score is optimistic."


@node
def summarize_test_set(context: Context) -> str:
    """State the test score of the selected model with its 95% interval, or explain why there is none."""
    test_scores = pipeline.get_selected_test_scores(context)
    test_row_count = int(np.count_nonzero(pipeline.get_split(context).split_labels == TEST))
    if not test_scores:
        return _explain_missing_test_score(context, test_row_count)
    selected_model, metric = pipeline.get_selected_model(context), context.read_view(lambda view: view.metric)
    path_index = selected_model.fit_path.complexity_indices.index(selected_model.complexity_index)
    mse_and_bounds = np.array([test_scores.scores.mse, test_scores.mse_lower, test_scores.mse_upper])[:, path_index]
    score, *bounds = convert_mse_to_metric(metric, mse_and_bounds, test_scores.baseline_mse)
    caveat, noise_model = get_test_exposure_caveat(context), pipeline.get_noise_model(context)
    is_weighted = noise_model.variance_function is not CONSTANT_VARIANCE and noise_model.is_weighted
    model_text = f" of {selected_model.name}:" if pipeline.get_selected_candidate(context) else ""
    return (
        f"{'Weighted test' if is_weighted else 'Test'} {METRIC_LABELS[metric]}{model_text} {format_number(score, 3)} "
        f"(95% interval {format_number(min(bounds), 3)} to {format_number(max(bounds), 3)}) "
        f"on {test_row_count:,} rows{'; ' if caveat else ''}{caveat}."
    )


@node
def summarize_test_score(context: Context) -> str:
    """State the test score once the test set is open, and return "" until then."""
    return summarize_test_set(context) if pipeline.get_polynomial_test_scores(context) else ""


@node
def summarize_test_set_status(context: Context) -> str:
    """Explain whether the test set is sealed, open or spent, and what that means for its score."""
    if pipeline.is_sealed(context) or not pipeline.has_test_set(context):
        return summarize_test_set(context)
    if pipeline.get_test_set_status(context) == "opened":
        return (
            f"Opened with {pipeline.get_selected_model(context).name}. "
            "If you change the curve or the split now, its score is no longer honest."
        )
    return "The test set had been seen before this choice was made. " + (
        "A new seed gives a sealed one."
        if pipeline.get_simulation(context)
        else "Only new data can give an honest score."
    )


@node
def summarize_degree_stability(context: Context) -> str:
    """State which degrees other samples select most often, and whether the selection is stable."""
    stability = pipeline.get_degree_stability(context)
    frequencies = stability.selection_frequencies
    best_index, *other_indices = np.argsort(-frequencies, kind="stable")[:4]
    samples_text = "fresh samples" if pipeline.get_simulation(context) else "simulated samples like this one"
    best_text = (
        f"degree {stability.degrees[best_index]} wins {frequencies[best_index]:.0%} "
        f"of {stability.selection_counts.sum():,} {samples_text}"
    )
    if frequencies[best_index] >= 0.8:
        return f"The degree is stable: {best_text}."
    other_texts = [
        f"degree {stability.degrees[index]} wins {frequencies[index]:.0%}"
        for index in other_indices
        if frequencies[index] >= 0.05
    ]
    conclusion = "The winner is largely luck" if frequencies[best_index] < 0.5 else "The choice is partly luck"
    return f"{conclusion}: {best_text}{'; ' if other_texts else ''}{join_with_and(other_texts)}."


@node
def summarize_family_stability(context: Context) -> str:
    """State how often other samples select each family, or return "" unless the family is selected automatically."""
    if not (
        pipeline.get_fit_settings(context).is_family_automatic and pipeline.get_model_comparison(context).alternatives
    ):
        return ""
    counts = pipeline.get_family_stability(context)
    frequencies_text = ", ".join(f"{title} {count / counts.total():.0%}" for title, count in counts.most_common(4))
    return f"The kind of curve that such samples choose: {frequencies_text}." if counts else ""


@node
def summarize_noise_notes(context: Context) -> str:
    """Describe the noise model and its effect on model selection. A simulation's noise is known, so it has no notes."""
    if pipeline.get_simulation(context):
        return ""
    return join_sentences(
        summarize_noise_model(context),
        summarize_score_weighting(context),
        "" if pipeline.get_selected_candidate(context) else summarize_bic_fallback(context),
    )

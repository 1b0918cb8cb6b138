"""Sentences on the final model: why it was selected, how well it fits, its outliers and its residual pattern."""

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.formatting import capitalize_first, format_number, join_sentences, join_with_and, lowercase_first
from engine.graph.node import node
from engine.model_selection.model_comparison import REQUIRED_AICC_MARGIN
from engine.models.settings import AUTOMATIC_KEY
from engine.pipeline.context import Context, read_confidence_level
from engine.presentation.model_selection.summaries import (
    summarize_degree_selection,
    summarize_sweep_notes,
    summarize_test_set,
)
from engine.presentation.noise.summaries import (
    format_approximate,
    summarize_noise_model,
    summarize_score_weighting,
)


@node
def summarize_outliers(context: Context) -> str:
    """Locate the outliers. A single one is compared with the value that the fit without it predicts."""
    if not (inlier_fit := pipeline.get_inlier_fit_result(context)):
        return ""
    dataset, indices = inlier_fit.dataset, inlier_fit.noise_model.outlier_indices
    first_location, *other_locations = map(dataset.table.format_row_location, dataset.row_keys[indices].tolist())
    if other_locations:
        return f"{join_with_and([first_location, *map(lowercase_first, other_locations)])} look like gross errors."
    outlier = dataset.observations[indices]
    observed, predicted = dataset.to_original_scale(outlier.y).item(), inlier_fit.predict(outlier.x).item()
    return (
        f"{first_location} looks like a gross error: "
        f"it reads {format_number(observed)} where the other rows give {format_number(predicted, 3)}."
    )


@node
def summarize_outlier_effect(context: Context) -> str:
    """State that the outliers are still fitted, and how much they widen the intervals."""
    if not (inlier_fit := pipeline.get_inlier_fit_result(context)):
        return ""
    variance = pipeline.get_fit_result(context).uncertainty.reading_variance
    with np.errstate(all="ignore"):
        width_ratio = np.sqrt(np.divide(variance, inlier_fit.uncertainty.reading_variance))
    subject, verb = ("It is", "makes") if len(inlier_fit.noise_model.outlier_indices) == 1 else ("They are", "make")
    if not 1.1 < width_ratio < 1e6:
        return f"{subject} still in the fit."
    return f"{subject} still in the fit, and {verb} the intervals {format_approximate(width_ratio)} times as wide."


@node
def summarize_residual_pattern(context: Context) -> str:
    """Report evidence of underfitting: a pattern in the residuals, or selection of the highest degree."""
    fit_result = pipeline.get_fit_result(context)
    if (variance_inflation := fit_result.uncertainty.variance_inflation) > 1:
        is_automatic = pipeline.get_fit_settings(context).is_family_automatic or (
            fit_result.degree is not None and not pipeline.get_degree_sweep(context).selection.is_overridden
        )
        is_best_polynomial = is_automatic and not pipeline.get_selected_candidate(context)
        return (
            f"The residuals hold a pattern that {'no degree removes' if is_best_polynomial else 'the curve misses'}, "
            f"so the curve's intervals are {format_approximate(variance_inflation**0.5)} times as wide."
        )
    if pipeline.get_dataset_fit(context).is_max_degree_selected:
        bias_clause = ", and the intervals allow for what it misses" if fit_result.uncertainty.squared_bias else ""
        return f"The top degree wins, so a higher one or another curve may do better{bias_clause}."
    return ""


@node
def summarize_selected_model(context: Context) -> str:
    """Explain why the final model was selected, comparing any other family with the best polynomial."""
    if not (candidate := pipeline.get_selected_candidate(context)):
        return summarize_degree_selection(context)
    polynomial = pipeline.get_deciding_comparison(context).polynomial
    name = capitalize_first(pipeline.get_selected_model(context).name)
    polynomial_name, aicc_margin = f"the polynomial of {polynomial.model.name}", polynomial.aicc - candidate.aicc
    is_simpler = candidate.model.effective_dof < polynomial.model.effective_dof - 0.5
    if aicc_margin > REQUIRED_AICC_MARGIN:
        return (
            f"{name} follows the data clearly better than {polynomial_name}"
            f"{', with fewer parameters' if is_simpler else ''} (AICc lower by {aicc_margin:,.0f})."
        )
    if pipeline.uses_common_form(context):
        return f"{name} is the form that suits all the groups best."
    if context.read_project(lambda project: project.model.family_key == AUTOMATIC_KEY):
        reason = "with fewer parameters" if is_simpler else "and suits a dilution series"
        return f"{name} follows the data as well as {polynomial_name}, {reason}."
    return f"{name} is your choice; {polynomial_name} fits " + (
        "about as well."
        if aicc_margin > -REQUIRED_AICC_MARGIN
        else f"clearly better (AICc lower by {-aicc_margin:,.0f})."
    )


@node
def summarize_selection_headline(context: Context) -> str:
    """Return the main result of model selection. Outliers come first, because they put the selection in doubt."""
    return join_sentences(
        summarize_outliers(context), summarize_selected_model(context), summarize_residual_pattern(context)
    )


@node
def summarize_selection_notes(context: Context) -> str:
    """Return the notes on the noise model and the degree sweep that supplement the selection headline."""
    return join_sentences(
        "" if pipeline.get_simulation(context) else summarize_noise_model(context),
        summarize_score_weighting(context),
        f"Among polynomials: {summarize_degree_selection(context)}" if pipeline.get_selected_candidate(context) else "",
        summarize_sweep_notes(context),
    )


@node
def summarize_model_comparison(context: Context) -> str:
    """State whether another family is clearly better than the polynomial."""
    comparison, selected_model = pipeline.get_model_comparison(context), pipeline.get_selected_model(context)
    if not comparison.alternatives:
        return "No other curve suits these data. You can name one under Curve."
    selector = pipeline.get_model_selector(context)
    best_candidate, row_count = selector.select_model(comparison), len(selector.development_set)
    is_subsampled = row_count < len(pipeline.get_split_dataset(context).development_set)
    subsample_note = f"All were scored on the same {row_count:,} of the rows." if is_subsampled else ""
    if best_candidate is comparison.polynomial:
        return join_sentences("No other curve is clearly better than the polynomial.", subsample_note)
    is_polynomial_retained = (
        best_candidate.family.id != selected_model.family.id
        and pipeline.get_simulation(context)
        and context.read_project(lambda project: project.model.family_key == AUTOMATIC_KEY)
    )
    return join_sentences(
        f"{capitalize_first(best_candidate.model.name)} is the simplest of those that clearly beat the polynomial.",
        "A simulation keeps the polynomial unless you choose another curve." if is_polynomial_retained else "",
        subsample_note,
    )


def _describe_fitted_rows(context: Context) -> str:
    """Return a phrase such as "all 24 rows" or "the 80 training rows"."""
    dataset, row_count = pipeline.get_dataset(context), len(pipeline.get_fit_result(context).observations)
    if row_count >= dataset.used_row_count:
        return f"all {row_count:,} {'standards' if dataset.sample_types else 'rows'}"
    is_training_only = pipeline.get_final_subset_name(context) == "training"
    return f"the {row_count:,} {'training rows' if is_training_only else 'rows outside the test set'}"


@node
def summarize_goodness_of_fit(context: Context) -> str:
    """Report χ² if the uncertainties are absolute, R² if the fit is weighted, and otherwise the residual SD."""
    fit_result = pipeline.get_fit_result(context)
    subject = f"{capitalize_first(fit_result.model.name)}, fitted on {_describe_fitted_rows(context)},"
    if np.isnan(fit_result.residual_sd):
        return f"{subject} passes through every one of them."
    if np.isinf(fit_result.uncertainty.dof):
        return (
            f"{subject} has χ² = {format_number(fit_result.rss)} on {fit_result.residual_dof:.4g} degrees of freedom "
            f"(p = {fit_result.chi_squared_p_value:.2g})."
        )
    if fit_result.observations.explicit_weights is not None:
        # R² is displayed to at least two digits after its leading nines.
        nine_count = int(-np.log10(np.fmax(1 - fit_result.r_squared, 1e-9).clip(max=1)))
        return f"{subject} has a weighted R² of {format_number(fit_result.r_squared, max(nine_count + 2, 5))}."
    scale_suffix = " in log10 y" if fit_result.dataset.column_settings.y_scale == "log" else ""
    return f"{subject} leaves a residual SD of {format_number(fit_result.residual_sd, 3)}{scale_suffix}."


@node
def summarize_fit_headline(context: Context) -> str:
    """Return the main result of the final fit: its outliers, its goodness of fit and any residual pattern."""
    return join_sentences(
        summarize_outliers(context), summarize_goodness_of_fit(context), summarize_residual_pattern(context)
    )


@node
def get_parameter_intervals(context: Context) -> FloatArray:
    """Return the lower and upper confidence limits of the parameters, shape (2, parameter_count)."""
    return pipeline.get_fit_result(context).compute_confidence_intervals(read_confidence_level(context))


@node
def summarize_unidentifiable_parameters(context: Context) -> str:
    """Report parameters that overflow, or whose confidence interval is unbounded."""
    fit_result = pipeline.get_fit_result(context)
    if not np.isfinite(fit_result.parameters.values).all():
        return "Some coefficients are too large for a number to hold. Rescale x or y."
    if np.isnan(fit_result.uncertainty.covariance_scale):
        return ""
    intervals = zip(fit_result.parameters.names, get_parameter_intervals(context).T, strict=True)
    names = [name for name, interval in intervals if not np.isfinite(interval).all()]
    subject = "its interval is" if len(names) == 1 else "their intervals are"
    return f"The data do not determine {join_with_and(names)}, so {subject} open." if names else ""


@node
def summarize_fit_notes(context: Context) -> str:
    """Return the notes on the parameters, the noise, the test score and the bands that supplement the fit headline."""
    fit_result = pipeline.get_fit_result(context)
    notes = ["" if pipeline.get_simulation(context) else summarize_noise_model(context)]
    if pipeline.get_polynomial_test_scores(context):
        is_refit = len(fit_result.observations) > len(pipeline.get_folded_observations(context).training_observations)
        notes += [summarize_test_set(context), "That score is of the fit before this refit." if is_refit else ""]
    if fit_result.model_uncertainty:
        names = [model.name for model in fit_result.model_uncertainty.alternative_models]
        notes.append(f"The bands allow for {join_with_and(names)}, which fit{'s' * (len(names) == 1)} nearly as well.")
    return join_sentences(
        summarize_unidentifiable_parameters(context),
        *notes,
        fit_result.uncertainty.note,
        *fit_result.dataset.encoding_notes,
    )

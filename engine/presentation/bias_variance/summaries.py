"""Text summaries of the bias–variance decomposition and of the tutorials."""

import numpy as np

from engine import pipeline
from engine.bias_variance.estimators import build_mean_estimators
from engine.bias_variance.reference_fit import describe_reference_model
from engine.formatting import capitalize_first, format_number, join_sentences
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.bias_variance.labels import format_candidate_name, format_error_terms, get_displayed_model_name
from engine.presentation.bias_variance.pointwise import format_cursor_label, get_decomposition_at_cursor

RELATIVE_TIE_TOLERANCE = 0.05
"""A candidate is described as tied with the best if its expected error is higher by less than this fraction."""


@node
def summarize_bias_variance(context: Context) -> str:
    """Name the candidate with the lowest expected error, and state the components of that error."""
    decomposition = pipeline.get_bias_variance(context)
    model_name = capitalize_first(format_candidate_name(decomposition.fit_path, decomposition.best_complexity_index))
    best_index = decomposition.complexity_indices.index(decomposition.best_complexity_index)
    terms_text = (
        f"{format_error_terms(decomposition.squared_bias[best_index], decomposition.variance[best_index])} "
        f"+ noise {format_number(decomposition.noise_variance, 2)}"
    )
    if not decomposition.fit_path.family.capabilities.has_path:
        return f"{model_name} has {terms_text}."
    return f"{model_name} {'looks' if decomposition.reference_model else 'is'} the best trade: {terms_text}."


def _explain_selected_complexity(context: Context) -> str:
    """Explain why the selected complexity does not have the lowest expected error, or return "" if it has."""
    decomposition, candidate = pipeline.get_bias_variance(context), pipeline.get_viewed_candidate(context)
    complexity_indices, errors = decomposition.complexity_indices, decomposition.total_error
    selected_complexity = min(
        candidate.complexity_index if candidate else pipeline.get_selected_degree(context), complexity_indices[-1]
    )
    if selected_complexity == decomposition.best_complexity_index:
        return ""
    model_name = format_candidate_name(decomposition.fit_path, selected_complexity)
    if not candidate and pipeline.get_degree_sweep(context).selection.is_overridden:
        return f"The sweep has {model_name} because it is fixed there."
    relative_excess = errors[complexity_indices.index(selected_complexity)] / (errors.min() or 1.0) - 1
    if relative_excess < RELATIVE_TIE_TOLERANCE:
        return f"The sweep chose {model_name}, which is as good to within {max(relative_excess, 0.01):.0%}."
    if not decomposition.reference_model:
        return f"The sweep chose {model_name}: it sees one sample and not the truth, so luck has a say."
    if selected_complexity > decomposition.best_complexity_index:
        return f"The sweep chose {model_name}: its rule and these estimates both rest on one sample, and can differ."
    return f"The sweep chose {model_name}: it also counts how a curve swings between and beyond the fitted rows."


def summarize_reference_fit(context: Context) -> str:
    """Explain which model substitutes for the true function of loaded data. Return "" for a simulation."""
    if pipeline.get_simulation(context):
        return ""
    model = pipeline.get_reference_fit(context).model
    weighting_text = "" if model.observations.explicit_weights is None else ", weighted by the noise"
    has_outliers = len(pipeline.get_selected_model(context).noise_model.outlier_indices) > 0
    return join_sentences(
        f"These are estimates{weighting_text}: {describe_reference_model(model)} stands in for the truth.",
        "A gross error inflates them until it is excluded." if has_outliers else "",
    )


@node
def summarize_bias_variance_notes(context: Context) -> str:
    """Explain how the decomposition was computed, and why model selection may disagree with it."""
    decomposition = pipeline.get_bias_variance(context)
    method_text = summarize_reference_fit(context) or (
        f"These values are exact. The curves are from {decomposition.repetition_count:,} repetitions with new noise."
        if decomposition.exact_components
        else f"These are Monte Carlo values, from fits to {decomposition.repetition_count:,} new training sets."
    )
    return join_sentences(method_text, _explain_selected_complexity(context))


@node
def summarize_pointwise_notes(context: Context) -> str:
    """Return the notes for the plots along x."""
    return join_sentences("Click anywhere along x to see the predictions there.", summarize_reference_fit(context))


@node
def summarize_sample_size_notes(context: Context) -> str:
    """Return the notes for the plots against the sample size."""
    return join_sentences(
        "Variance falls as 1/n while bias stays, so more data favours a more flexible curve.",
        summarize_reference_fit(context),
    )


@node
def summarize_pointwise_bias_variance(context: Context) -> str:
    """State the squared bias and the variance at the cursor, and which of them is larger."""
    decomposition = get_decomposition_at_cursor(context)
    squared_bias, variance = float(np.maximum(decomposition.squared_bias[0], 0)), float(decomposition.variance[0])
    squared_bias = 0.0 if squared_bias < 1e-12 * variance else squared_bias
    conclusion = "" if np.isnan(squared_bias) else f": {'bias' if squared_bias > variance else 'variance'} dominates"
    return (
        f"At {format_cursor_label(context)}, {get_displayed_model_name(context)} has "
        f"bias² {format_number(squared_bias, 2)} and variance {format_number(variance, 2)}{conclusion}."
    )


@node
def summarize_sample_size_effect(context: Context) -> str:
    """State whether more training rows would reduce the error of the candidate in view, and how many it needs."""
    decomposition, model_name = pipeline.get_bias_variance_by_sample_size(context), get_displayed_model_name(context)
    row_count = len(pipeline.get_folded_observations(context).training_observations)
    complexity_index = min(pipeline.get_viewed_complexity_index(context), decomposition.complexity_indices[-1])
    if (sufficient_size := decomposition.estimate_sufficient_sample_size(complexity_index)) > row_count:
        return (
            f"More data would help {model_name}: it takes about {float(f'{sufficient_size:.2g}'):,.0f} rows to come "
            "within 5% of the least error that it can have."
        )
    squared_bias = decomposition.squared_bias[-1, decomposition.complexity_indices.index(complexity_index)]
    dominant_term = "bias" if squared_bias > decomposition.noise_variance else "noise"
    return f"More data would hardly help {model_name}: with {row_count:,} rows its error is mostly {dominant_term}."


@node
def summarize_estimators(context: Context) -> str:
    """Name the estimator of the mean that has the lowest MSE."""
    estimators = build_mean_estimators(context.read_project(lambda project: project.population))
    best_estimator = min(estimators, key=lambda estimator: estimator.mse)
    return (
        f"{best_estimator.name} has the least error, {format_number(best_estimator.mse, 3)}. "
        "What counts is the sum of bias² and variance."
    )


@node
def summarize_selection_bias(context: Context) -> str:
    """State by how much the validation MSE of the selected degree understates its test MSE on average."""
    selection_bias = pipeline.get_selection_bias(context)
    validation_mse, test_mse = float(selection_bias.validation_mse.mean()), float(selection_bias.test_mse.mean())
    percent_text = f", or {selection_bias.optimism / test_mse:.0%}" if test_mse > 1e-20 else ""
    return (
        f"The winning validation MSE averages {format_number(validation_mse, 3)}, and the same fit's test MSE "
        f"{format_number(test_mse, 3)}: an optimism of {format_number(selection_bias.optimism, 2)} "
        f"± {format_number(selection_bias.optimism_standard_error, 1)}{percent_text}."
    )

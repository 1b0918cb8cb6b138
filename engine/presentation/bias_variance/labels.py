"""Names and phrases that the bias–variance plots, tables and summaries share."""

from engine import pipeline
from engine.bias_variance.reference_fit import describe_reference_model
from engine.formatting import format_number
from engine.models.base import FitPath
from engine.pipeline.context import Context

SQUARED_BIAS_DESCRIPTION = "How far the average fit is from the truth, squared."
VARIANCE_DESCRIPTION = "How much the fits scatter about their average."


def format_candidate_name(fit_path: FitPath, complexity_index: int) -> str:
    """Return the name of a candidate for use inside a sentence. A penalized one's includes its effective terms."""
    name = fit_path.family.format_model_name(complexity_index)
    effective_dof = fit_path.effective_dof[fit_path.complexity_indices.index(complexity_index)]
    return f"{name} of {format_number(effective_dof, 2)} terms" if fit_path.family.capabilities.is_penalized else name


def get_displayed_model_name(context: Context) -> str:
    """Return the name of the candidate in view, for use inside a sentence."""
    return format_candidate_name(pipeline.get_viewed_fit_path(context), pipeline.get_viewed_complexity_index(context))


def get_reference_fit_caveat(context: Context) -> str:
    """Return a caveat that names the reference model of loaded data, or "" for a simulation."""
    if pipeline.get_simulation(context):
        return ""
    return f"estimated against {describe_reference_model(pipeline.get_reference_fit(context).model)}"


def format_error_terms(squared_bias: float, variance: float) -> str:
    """Return a sum such as "bias² 0.09 + variance 0.011"."""
    bias_text = f"bias² {format_number(squared_bias, 2)}" if squared_bias else "no bias"
    return f"{bias_text} + variance {format_number(variance, 2)}"

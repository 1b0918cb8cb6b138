"""Output of the bias-variance decomposition."""

from engine import pipeline
from engine.bias_variance.reference_fit import UnidentifiableNoiseError, describe_reference_model
from engine.cli.output.formats import JsonObject, TextBlock
from engine.models.settings import AUTOMATIC_KEY, POLYNOMIAL_KEY
from engine.pipeline.context import Evaluator
from engine.presentation.bias_variance import summaries, tables


def describe_unidentifiable_noise(evaluator: Evaluator) -> str:
    """Return why noise cannot be separated from bias, or "" if it can. The other results are printed either way."""
    outcome = evaluator.get_outcome(pipeline.get_bias_variance)
    return str(outcome) if isinstance(outcome, UnidentifiableNoiseError) else ""


def build_bias_variance_json(evaluator: Evaluator) -> JsonObject:
    """Return the `bias_variance` object. Its arrays are by degree, unless the user specified another family."""
    is_by_degree = evaluator.request.project.model.family_key in (AUTOMATIC_KEY, POLYNOMIAL_KEY)
    decomposition = evaluator.get(pipeline.get_polynomial_bias_variance if is_by_degree else pipeline.get_bias_variance)
    reference, exact_components = decomposition.reference_model, decomposition.exact_components
    return {
        "bias_squared": decomposition.estimated_components.squared_bias,
        "variance": decomposition.estimated_components.variance,
        "exact_bias_squared": exact_components and exact_components.squared_bias,
        "exact_variance": exact_components and exact_components.variance,
        "noise": decomposition.noise_variance,
        "reference_degree": reference
        and (reference.complexity_index if reference.family.capabilities.is_nested else None),
        "reference": reference and describe_reference_model(reference),
        "model": decomposition.fit_path.family.key,
        "terms": decomposition.fit_path.effective_dof,
        "kinds": [
            {"model": result.candidate.family.id, "bias_squared": result.squared_bias, "variance": result.variance}
            for result in pipeline.get_bias_variance_by_family(evaluator)
        ],
    }


def build_bias_variance_text(evaluator: Evaluator) -> list[TextBlock]:
    """Return the table and summary of the decomposition, or the reason why there is none."""
    if error_message := describe_unidentifiable_noise(evaluator):
        return [error_message]
    return [
        tables.tabulate_bias_variance(evaluator),
        summaries.summarize_bias_variance(evaluator),
        summaries.summarize_bias_variance_notes(evaluator),
    ]

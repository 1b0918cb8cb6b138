"""Output about the noise model."""

from engine import pipeline
from engine.cli.output.formats import JsonObject
from engine.formatting import join_sentences
from engine.pipeline.context import Evaluator
from engine.presentation.inference.summaries import summarize_residual_pattern
from engine.presentation.noise.summaries import summarize_noise_model


def build_noise_json(evaluator: Evaluator) -> JsonObject:
    """Return the `noise` object, which describes the noise model of the selected model."""
    noise_model = pipeline.get_selected_model(evaluator).noise_model
    return {
        "description": join_sentences(summarize_noise_model(evaluator), summarize_residual_pattern(evaluator)),
        "weighted": noise_model.is_weighted,
        "correlation": noise_model.autocorrelation and noise_model.autocorrelation.rho,
    }

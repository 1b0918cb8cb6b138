"""The complete output of `polysweep analyze`: a text summary, or one JSON object."""

import json
from functools import partial

from engine import pipeline
from engine.cli.output import bias_variance, calibration, data, groups, inference, model_selection, noise
from engine.cli.output.formats import JsonObject, join_text_blocks, to_json_value
from engine.pipeline.context import Evaluator


def _build_fit_json(evaluator: Evaluator, *, include_bias_variance: bool) -> JsonObject:
    """Return the keys that describe one fit. A sealed project has no `model`, because it is not refitted."""
    bias_variance_error = bias_variance.describe_unidentifiable_noise(evaluator) if include_bias_variance else ""
    has_bias_variance = include_bias_variance and not bias_variance_error
    has_predictions = evaluator.request.project.prediction_query.has_input
    return {
        "data": data.build_data_json(evaluator, extra_note=bias_variance_error),
        "noise": noise.build_noise_json(evaluator),
        "sweep": model_selection.build_sweep_json(evaluator),
        "rivals": model_selection.build_model_comparison_json(evaluator),
        "bias_variance": bias_variance.build_bias_variance_json(evaluator) if has_bias_variance else None,
        "model": None if pipeline.is_sealed(evaluator) else inference.build_model_json(evaluator),
        "predictions": inference.build_predictions_json(evaluator) if has_predictions else None,
        **calibration.build_calibration_json(evaluator),
    }


def format_json_summary(evaluator: Evaluator, *, include_bias_variance: bool) -> str:
    """Return the results as one line of JSON, which has the same keys with and without groups."""
    build_fit_json = partial(_build_fit_json, include_bias_variance=include_bias_variance)
    results = (
        groups.build_groups_json(evaluator, build_fit_json)
        if pipeline.is_all_groups_view(evaluator)
        else build_fit_json(evaluator) | dict.fromkeys(groups.GROUP_JSON_KEYS)
    )
    return json.dumps(to_json_value(results), allow_nan=False)


def _format_fit_text(evaluator: Evaluator, *, include_bias_variance: bool) -> str:
    return join_text_blocks(
        [
            *data.build_data_text(evaluator),
            *model_selection.build_model_selection_text(evaluator),
            *(bias_variance.build_bias_variance_text(evaluator) if include_bias_variance else ()),
            *inference.build_inference_text(evaluator),
            *calibration.build_calibration_text(evaluator),
        ]
    )


def format_text_summary(evaluator: Evaluator, *, include_bias_variance: bool) -> str:
    """Return the results as sentences and aligned tables."""
    format_fit = partial(_format_fit_text, include_bias_variance=include_bias_variance)
    if pipeline.is_all_groups_view(evaluator):
        return join_text_blocks(groups.build_groups_text(evaluator, format_fit))
    return join_text_blocks([format_fit(evaluator), groups.format_grouping_hint(evaluator)])

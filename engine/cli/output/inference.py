"""Output about the final model: its parameters, its equation and its predictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.cli.output.formats import JsonObject, TextBlock, build_json_rows
from engine.data.predictors import Predictor
from engine.export.code.formatter import format_equation_text
from engine.pipeline.context import Evaluator
from engine.presentation.inference import predictions, summaries, tables


def build_model_json(evaluator: Evaluator) -> JsonObject:
    """Return the `model` object. Only a polynomial in untransformed x and y has a degree and coefficients."""
    fit_result, (equation_text, equation_note) = pipeline.get_fit_result(evaluator), format_equation_text(evaluator)
    test_scores, selected_model = pipeline.get_selected_test_scores(evaluator), pipeline.get_selected_model(evaluator)
    parameters, family, has_degree = fit_result.parameters, fit_result.model.family, fit_result.degree is not None
    lower, upper = summaries.get_parameter_intervals(evaluator)
    parameter_rows = build_json_rows(
        value=parameters.values, standard_error=fit_result.standard_errors, low=lower, high=upper, p=fit_result.p_values
    )
    notes = (
        summaries.summarize_unidentifiable_parameters(evaluator),
        summaries.summarize_residual_pattern(evaluator),
        fit_result.uncertainty.note,
        equation_note,
    )
    path_index = selected_model.fit_path.complexity_indices.index(selected_model.complexity_index)
    return {
        "family": family.key,
        "x_scale": family.x_scale,
        "y_scale": fit_result.dataset.column_settings.y_scale,
        "degree": fit_result.degree,
        "terms": parameters.names if family.capabilities.is_nested else fit_result.model.effective_dof,
        "coefficients": parameters.values if has_degree else None,
        "standard_errors": fit_result.standard_errors if has_degree else None,
        "parameters": dict(zip(parameters.names, parameter_rows, strict=True)),
        "rss": fit_result.rss,
        "residual_sd": fit_result.residual_sd,
        "rows": len(fit_result.observations),
        "test_mse": test_scores and test_scores.scores.mse[path_index],
        "test_interval": test_scores and [test_scores.mse_lower[path_index], test_scores.mse_upper[path_index]],
        "equation": equation_text,
        "headline": summaries.summarize_selection_headline(evaluator),
        "notes": list(filter(None, notes)),
    }


def _build_x_json(x: FloatArray, predictors: Sequence[Predictor]) -> object:
    """Return the value of each predictor at `x`, of shape (feature_count,), or the only value without a list.

    Categories and dates are given as text, unless `x` contains NaN.
    """
    is_complete = not np.isnan(x).any()
    values = [
        predictor.format_value(x)
        if is_complete and (predictor.levels or predictor.time_encoding)
        else x[predictor.first_feature_index]
        for predictor in predictors
    ]
    return values[0] if len(values) == 1 else values


def build_predictions_json(evaluator: Evaluator) -> list[JsonObject]:
    """Return the `predictions` array, with prediction intervals."""
    prediction, predictors = pipeline.get_predictions(evaluator), pipeline.get_dataset(evaluator).predictors
    return build_json_rows(
        x=[_build_x_json(x, predictors) for x in prediction.x.T],
        y=prediction.y,
        low=prediction.prediction_lower,
        high=prediction.prediction_upper,
        extrapolated=prediction.is_extrapolated,
    )


def build_inference_text(evaluator: Evaluator) -> Iterator[TextBlock]:
    """Yield the final model and the requested predictions.

    While the test set is sealed there is no refit, so the model is printed only if predictions were made from it.
    """
    project = evaluator.request.project
    if not pipeline.is_sealed(evaluator) or project.prediction_query.has_input or project.inverse_query.has_input:
        yield from (
            tables.tabulate_coefficients(evaluator),
            *format_equation_text(evaluator),
            summaries.summarize_goodness_of_fit(evaluator),
            summaries.summarize_unidentifiable_parameters(evaluator),
            pipeline.get_fit_result(evaluator).uncertainty.note,
        )
    if project.prediction_query.has_input:
        yield predictions.tabulate_predictions(evaluator)
    if project.inverse_query.has_input:
        yield from (predictions.tabulate_inverse_predictions(evaluator), predictions.summarize_monotonicity(evaluator))

"""Predictions of the final model, with their confidence and prediction intervals."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from engine import pipeline
from engine.calibration.curve import build_calibration_curve
from engine.data.user_input import PredictionQuery
from engine.expressions.evaluator import evaluate_expression
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.progress import run_to_completion
from tests.support.evaluators import fit_polynomial, make_fixed_degree_evaluator, with_column_settings


@pytest.fixture(params=[("log", "linear"), (None, "log"), ("log", "log")], ids=["log_x", "log_y", "log_log"])
def log_scale_evaluator(request):
    """Return an evaluator of a power law whose last row, on line 22, has no logarithm in either column."""
    x_scale, y_scale = request.param
    rng = np.random.default_rng(10)
    x = rng.uniform(1, 50, 20)
    y = x**1.5 * rng.lognormal(0, 0.1, 20)
    evaluator = make_fixed_degree_evaluator(np.append(x, 0.0), np.append(y, -1.0), 2, max_degree=2)
    return with_column_settings(evaluator, x_scale=x_scale, y_scale=y_scale)


@pytest.mark.parametrize(("weighting", "variance_power"), [("none", 0), ("1/x", 1), ("1/x2", 2)])
def test_intervals_match_statsmodels(weighting, variance_power):
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 5, 30)
    y = x**2 + x * rng.normal(size=30)
    new_x = np.array([0.5, 2.0, 7.0, 3.0])
    reference_fit = sm.WLS(y, np.vander(x, 3, increasing=True), x**-variance_power).fit()
    new_design = np.vander(new_x, 3, increasing=True)
    expected = reference_fit.get_prediction(new_design, weights=3 * new_x**-variance_power).summary_frame(alpha=0.1)

    fit_result = fit_polynomial(x, y, 2, weighting=weighting)
    actual = predict_with_intervals(fit_result, new_x[None], InferenceSettings(confidence_level=0.9, reading_count=3))
    assert_allclose(fit_result.covariance, reference_fit.cov_params())
    assert_allclose(actual.confidence_upper, expected.mean_ci_upper)
    assert_allclose(actual.prediction_lower, expected.obs_ci_lower)
    assert actual.is_extrapolated.tolist() == [True, False, True, False]


def test_hidden_extrapolation_is_flagged():
    rng = np.random.default_rng(5)
    x1 = rng.uniform(0, 1, 60)
    x2 = x1 + rng.normal(size=60) / 50
    query = PredictionQuery("0.5, 0.5\n0.2, 0.8")
    evaluator = make_fixed_degree_evaluator([x1, x2], x1, 1, max_degree=1, prediction_query=query)
    assert evaluator.get(pipeline.get_predictions).is_extrapolated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("weighting", "shared_error_sd", "reading_count"), [("none", 0, 1), ("1/x2", 0, 2), ("none", 3, 1), ("1/x2", 3, 3)]
)
def test_intervals_have_nominal_coverage(weighting, shared_error_sd, reading_count):
    rng = np.random.default_rng(6)
    levels = np.linspace(2, 10, 8)
    inference = InferenceSettings(reading_count=reading_count)

    def draw_readings(x, replicate_count):
        """Return shape (len(x), replicate_count). The replicates at each x share part of their error."""
        errors = shared_error_sd * rng.normal(size=(len(x), 1)) + rng.normal(size=(len(x), replicate_count))
        return (3 * x + x**2 / 10)[:, None] + 0.01 * errors * (x[:, None] if weighting == "1/x2" else 5)

    is_y_covered, is_x_covered = [], []
    for _ in range(300):
        standard_y = draw_readings(levels, 3).ravel()
        fit_result = fit_polynomial(np.repeat(levels, 3), standard_y, 2, weighting=weighting, correlation="replicates")
        x = rng.uniform(3, 9, 20)
        y = draw_readings(x, reading_count).mean(axis=1)
        predictions = predict_with_intervals(fit_result, x[None], inference)
        roots = run_to_completion(build_calibration_curve(fit_result).invert(y, inference))
        is_y_covered.append((predictions.prediction_lower <= y) & (y <= predictions.prediction_upper))
        is_x_covered.append((roots.lower <= x) & (x <= roots.upper))
    assert np.mean(is_y_covered) == pytest.approx(0.95, abs=0.017)
    assert np.mean(is_x_covered) == pytest.approx(0.95, abs=0.017)


def test_log_scale_skips_nonpositive_row(log_scale_evaluator):
    (skipped_row,) = log_scale_evaluator.get(pipeline.get_dataset).list_skipped_rows()
    assert skipped_row.line == 22
    assert "no logarithm" in skipped_row.reason


def test_log_scale_predictions_are_back_transformed(log_scale_evaluator):
    columns = log_scale_evaluator.request.project.columns
    transform_x = np.log if columns.x_scale == "log" else np.asarray
    transform_y, back_transform_y = (np.log, np.exp) if columns.y_scale == "log" else (np.asarray, np.asarray)
    x, y = (column.values[:-1] for column in log_scale_evaluator.request.project.table.columns)
    new_x = np.array([2.0, 30.0])
    reference_fit = sm.OLS(transform_y(y), np.vander(transform_x(x), 3)).fit()
    expected = reference_fit.get_prediction(np.vander(transform_x(new_x), 3)).summary_frame()

    fit_result = log_scale_evaluator.get(pipeline.get_fit_result)
    actual = predict_with_intervals(fit_result, new_x[None], InferenceSettings())
    assert_allclose(actual.y, back_transform_y(expected["mean"]))
    assert_allclose(actual.confidence_lower, back_transform_y(expected.mean_ci_lower))
    assert_allclose(actual.prediction_upper, back_transform_y(expected.obs_ci_upper))
    assert_allclose(evaluate_expression(fit_result.build_equation().expression, lambda _: new_x), actual.y)
    assert fit_result.degree is None

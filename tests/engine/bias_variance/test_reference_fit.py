"""Bias and variance of loaded data, estimated against a reference fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.errors import InputError
from engine.pipeline.context import Evaluator, Request
from tests.support.bias_variance_cases import compute_smoother_matrix
from tests.support.evaluators import make_fixed_degree_evaluator, with_column_settings
from tests.support.factories import NO_TEST_SPLIT, make_evaluator, make_project_from_tables, make_table


@pytest.mark.parametrize(
    ("true_function", "max_degree", "is_heteroscedastic"),
    [
        pytest.param(lambda x: 1 + x - 1.5 * x**2, 6, False, id="quadratic"),
        pytest.param(lambda x: np.sin(9 * x), 4, False, id="underfitted_at_max_degree"),
        pytest.param(lambda x: np.exp(2 * x), 5, True, id="heteroscedastic"),
    ],
)
def test_estimates_are_unbiased(true_function, max_degree, is_heteroscedastic):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, 200)
    true_y = true_function(x)
    noise_sd = 0.3 * (1.1 + x if is_heteroscedastic else np.ones(200))
    smoothers = [compute_smoother_matrix(x, degree, x) for degree in range(max_degree + 1)]
    squared_biases = [np.mean((smoother @ true_y - true_y) ** 2) for smoother in smoothers]
    variances = [np.mean(smoother**2 @ noise_sd**2) for smoother in smoothers]
    expected = [np.mean(noise_sd**2), *squared_biases, *variances]

    estimates = []
    for _ in range(200):
        y = true_y + noise_sd * rng.normal(size=200)
        evaluator = make_evaluator(x, y, max_degree=max_degree, resampling=ResamplingSettings(repetition_count=2))
        decomposition = evaluator.get(pipeline.get_bias_variance)
        components = decomposition.estimated_components
        estimates.append([decomposition.noise_variance, *components.squared_bias, *components.variance])
    standard_errors = np.std(estimates, axis=0) / len(estimates) ** 0.5
    assert (abs(np.mean(estimates, axis=0) - expected) < 3.5 * standard_errors + 1e-12).all()


def test_resampled_fits_preserve_heteroscedasticity():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 1, 5000)
    decomposition = make_evaluator(x, x + x * rng.normal(size=5000), max_degree=4).get(pipeline.get_bias_variance)
    pointwise = decomposition.ensemble.decompose_at(4, np.array([[0.05, 0.95]]))
    assert_allclose(pointwise.predictions.var(axis=0), pointwise.variance, rtol=0.25)
    assert pointwise.variance[1] > 30 * pointwise.variance[0]


@pytest.mark.parametrize(("row_count", "frequency"), [(8, 1), (2000, 900)], ids=["few_rows", "high_frequency"])
def test_unidentifiable_noise_variance_raises(row_count, frequency):
    x = np.linspace(-1, 1, row_count)
    y = np.sin(frequency * x) + np.random.default_rng(3).normal(size=row_count) / 10
    with pytest.raises(InputError, match="cannot separate noise from bias"):
        make_evaluator(x, y).get(pipeline.get_bias_variance)


def test_drift_in_row_order_counts_as_noise():
    rng = np.random.default_rng(5)
    x = rng.integers(0, 6, 600)
    drift = np.linspace(-1, 1, 600)
    y = x + drift + rng.normal(size=600) / 5
    decomposition = make_evaluator(x, y).get(pipeline.get_bias_variance)
    assert decomposition.noise_variance == pytest.approx(np.var(y - x), rel=0.02)


def test_log_scales_are_equivalent_to_transformed_data():
    rng = np.random.default_rng(0)
    log_x = rng.uniform(-3, 3, 80)
    log_y = 1 + log_x - 0.2 * log_x**2 + 0.1 * rng.normal(size=80)
    transformed = make_evaluator(log_x, log_y, max_degree=4)
    log_scaled = with_column_settings(make_evaluator(10**log_x, 10**log_y, max_degree=4), x_scale="log", y_scale="log")

    expected = transformed.get(pipeline.get_bias_variance).estimated_components
    actual = log_scaled.get(pipeline.get_bias_variance).estimated_components
    assert_allclose(actual.squared_bias, expected.squared_bias, atol=1e-10)
    assert_allclose(actual.variance, expected.variance, atol=1e-10)
    expected_mse = transformed.get(pipeline.get_learning_curve).validation_mse
    assert_allclose(log_scaled.get(pipeline.get_learning_curve).validation_mse, expected_mse, rtol=1e-5)


def test_variance_accounts_for_autocorrelation():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 400)
    lags = np.abs(np.subtract.outer(np.arange(400), np.arange(400)))
    correlation_matrix = 0.7**lags
    orthonormal_design = np.linalg.qr(np.vander(x, 2)).Q
    expected_variance = np.trace(orthonormal_design.T @ correlation_matrix @ orthonormal_design) / 400

    estimates = []
    for noise in rng.multivariate_normal(np.zeros(400), correlation_matrix, 12, method="cholesky"):
        evaluator = make_fixed_degree_evaluator(x, 9 * x + noise, 1, correlation="auto")
        decomposition = evaluator.get(pipeline.get_bias_variance)
        estimates.append([decomposition.noise_variance, decomposition.variance[1]])
    assert_allclose(np.mean(estimates, axis=0), [1, expected_variance], rtol=0.2)


def test_reference_is_spline_when_polynomials_underfit():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1500)
    true_y = np.exp(-((x / 0.02) ** 2))
    table = make_table(x=x, y=true_y + 0.05 * rng.normal(size=1500))
    project = make_project_from_tables(table, split=NO_TEST_SPLIT).with_resolved_columns()
    decomposition = Evaluator(Request(project)).get(pipeline.get_polynomial_bias_variance)
    assert decomposition.reference_model.family.key == "spline"
    assert decomposition.noise_variance == pytest.approx(0.05**2, rel=0.12)
    assert decomposition.squared_bias[0] == pytest.approx(np.var(true_y), rel=0.1)

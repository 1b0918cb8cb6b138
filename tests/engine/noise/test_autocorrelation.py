"""Detection of AR(1) noise, and its effect on the fit and the covariance."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from engine import pipeline
from engine.presentation.suggestions import get_analysis_suggestion
from engine.splits.splitters import TEST, SplitSettings
from tests.support.noise_models import make_auto_noise_evaluator

BURN_IN_ROW_COUNT = 200


def draw_ar1_noise(rng, row_count, rho):
    """Return AR(1) noise with unit variance and lag-1 autocorrelation `rho`."""
    innovations = rng.normal(size=row_count + BURN_IN_ROW_COUNT)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], innovations)[BURN_IN_ROW_COUNT:]


def build_ar1_correlation_matrix(rho, positions):
    return rho ** np.abs(positions - positions[:, None])


def make_autocorrelated_line_evaluator(*, is_shuffled):
    """Return an evaluator of a line whose noise is correlated along x, with the rows sorted by x or shuffled."""
    rng = np.random.default_rng(4)
    x = np.arange(150.0)
    y = x / 20 + draw_ar1_noise(rng, 150, 0.8)
    order = rng.permutation(150) if is_shuffled else np.arange(150)
    return make_auto_noise_evaluator(x[order], y[order], split=SplitSettings())


@pytest.mark.parametrize("is_shuffled", [False, True], ids=["sorted", "shuffled"])
def test_autocorrelation_along_x_matches_statsmodels_gls(is_shuffled):
    evaluator = make_autocorrelated_line_evaluator(is_shuffled=is_shuffled)
    actual = evaluator.get(pipeline.get_fit_result)
    rho = actual.noise_model.autocorrelation.rho
    assert actual.degree == 1
    assert rho == pytest.approx(0.8, abs=0.12)

    is_development = evaluator.get(pipeline.get_split).split_labels != TEST
    development_set = evaluator.get(pipeline.get_dataset).observations[is_development]
    x, y = development_set.x[0], development_set.y
    expected = sm.GLS(y, np.vander(x, 2, increasing=True), build_ar1_correlation_matrix(rho, x)).fit()
    assert_allclose(actual.parameters.values, expected.params, rtol=1e-6)
    assert_allclose(actual.standard_errors, expected.bse, rtol=1e-6)


@pytest.mark.parametrize(("is_shuffled", "expected_order_column"), [(False, None), (True, "x")])
def test_autocorrelation_along_x_suggests_ordered_split(is_shuffled, expected_order_column):
    evaluator = make_autocorrelated_line_evaluator(is_shuffled=is_shuffled)
    split_settings = evaluator.get(get_analysis_suggestion).apply(evaluator.request.project).split
    assert (split_settings.scheme, split_settings.order_column) == ("ordered", expected_order_column)


def test_autocorrelation_along_rows_changes_only_covariance():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 1, 300)
    y = x + draw_ar1_noise(rng, 300, 0.8) / 5
    fit_result = make_auto_noise_evaluator(x, y, degree=1).get(pipeline.get_fit_result)
    assert_allclose(fit_result.parameters.values, np.polyfit(x, y, 1)[::-1])

    correlation_matrix = build_ar1_correlation_matrix(fit_result.noise_model.autocorrelation.rho, np.arange(300))
    noise_covariance = fit_result.compute_reading_variance(x[None])[0] * correlation_matrix
    pseudoinverse = np.linalg.pinv(np.vander(x, 2, increasing=True))
    assert_allclose(fit_result.covariance, pseudoinverse @ noise_covariance @ pseudoinverse.T, rtol=1e-6)


def test_autocorrelation_is_estimated_in_long_series():
    x = np.arange(60_000.0)
    y = x / 1e4 + draw_ar1_noise(np.random.default_rng(6), len(x), 0.99)
    fit_result = make_auto_noise_evaluator(x, y).get(pipeline.get_fit_result)
    assert fit_result.degree == 1
    assert fit_result.noise_model.autocorrelation.rho == pytest.approx(0.99, abs=0.003)


def test_no_selection_rule_underfits_with_autocorrelation():
    x = np.linspace(0, 10, 300)
    evaluator = make_auto_noise_evaluator(x, x**2 + draw_ar1_noise(np.random.default_rng(14), 300, 0.9))
    assert evaluator.get(pipeline.get_noise_model).gls_statistics
    assert min(evaluator.get(pipeline.get_criteria).degree_by_rule.values()) == 2

"""Estimated and specified variance functions."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from engine import pipeline
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.model_selection.settings import SelectionSettings
from engine.presentation.noise import summaries
from engine.presentation.noise.tables import tabulate_weighting_comparison
from tests.support.factories import make_evaluator
from tests.support.noise_models import DILUTION_SERIES, make_auto_noise_evaluator

FIXED_LINEAR_DEGREE = SelectionSettings(degree=1)


@pytest.fixture
def proportional_noise_evaluator():
    y = 2 * DILUTION_SERIES * (1 + 0.04 * np.tile([-1, 0, 1], 7))
    return make_auto_noise_evaluator(DILUTION_SERIES, y)


def test_proportional_noise_is_reported(proportional_noise_evaluator):
    summary = proportional_noise_evaluator.get(summaries.summarize_noise_model)
    assert re.fullmatch(r"The noise is about 3\.[345]% of the signal, so precise rows count more.", summary)


def test_weighting_comparison_favors_inverse_square_for_proportional_noise(proportional_noise_evaluator):
    result_table = proportional_noise_evaluator.get(tabulate_weighting_comparison)
    values_by_name = {column.name: column.values for column in result_table.columns}
    assert values_by_name["Weights"] == ["Automatic", "None", "1/x", "1/x²", "1/y", "1/y²"]
    assert values_by_name["Δ deviance"][3] < 1
    assert values_by_name["Δ deviance"][1] > 50
    assert values_by_name["Σ relative error (%)"][3] == pytest.approx(14 * 4)


@pytest.fixture
def mildly_heteroscedastic_data():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 600)
    return x, x + x * rng.normal(size=600) / 5


def test_mild_heteroscedasticity_leaves_fit_unweighted(mildly_heteroscedastic_data):
    x, y = mildly_heteroscedastic_data
    evaluator = make_auto_noise_evaluator(x, y, degree=1)
    fit_result = evaluator.get(pipeline.get_fit_result)
    assert not fit_result.noise_model.is_weighted
    assert_allclose(fit_result.parameters.values, np.polyfit(x, y, 1)[::-1])
    assert_allclose(
        evaluator.get(pipeline.get_validation_curve).validation_scores.mse,
        make_evaluator(x, y).get(pipeline.get_validation_curve).validation_scores.mse,
    )


def test_mild_heteroscedasticity_uses_sandwich_covariance(mildly_heteroscedastic_data):
    x, y = mildly_heteroscedastic_data
    fit_result = make_auto_noise_evaluator(x, y, degree=1).get(pipeline.get_fit_result)
    variances = fit_result.compute_reading_variance(x[None])
    assert_allclose(np.sqrt(variances), x / 5, rtol=0.15)

    design = np.vander(x, 2, increasing=True)
    inverse_gram = np.linalg.inv(design.T @ design)
    assert_allclose(fit_result.covariance, inverse_gram @ (design.T * variances) @ design @ inverse_gram)


@pytest.mark.parametrize(
    "compute_sigma",
    [lambda x: np.exp(-3 * x), lambda x: 0.1 + np.exp(-10 * x**2), lambda x: 1.15 + x],
    ids=["exponential", "peak", "linear"],
)
def test_smooth_variance_function_is_recovered(compute_sigma):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, 1000)
    y = x + compute_sigma(x) * rng.normal(size=1000)
    fit_result = make_auto_noise_evaluator(x, y).get(pipeline.get_fit_result)
    assert fit_result.noise_model.is_weighted
    query_x = np.linspace(-0.9, 0.9, 10)
    assert_allclose(np.sqrt(fit_result.compute_reading_variance(query_x[None])), compute_sigma(query_x), rtol=0.4)


def test_variance_depends_on_fitted_value_with_multiple_predictors():
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1.2, (2, 400))
    true_y = x.sum(axis=0)
    fit_result = make_auto_noise_evaluator(x, true_y * (1 + rng.normal(size=400) / 20)).get(pipeline.get_fit_result)
    assert fit_result.degree == 1
    assert_allclose(np.sqrt(fit_result.compute_reading_variance(x)), true_y / 20, rtol=0.3)


@pytest.mark.parametrize("true_degree", [1, 2])
def test_trend_is_not_mistaken_for_heteroscedasticity(true_degree):
    rng = np.random.default_rng(13)
    x = np.repeat([1.0, 2, 5, 20, 100, 250, 800, 1000], 2)
    true_y = 1 + x**true_degree / 100 ** (true_degree - 1)
    fit_results = [
        make_auto_noise_evaluator(x, true_y + 5 * rng.normal(size=16)).get(pipeline.get_fit_result) for _ in range(20)
    ]
    assert min(fit_result.degree for fit_result in fit_results) == true_degree
    assert sum(fit_result.noise_model.is_weighted for fit_result in fit_results) <= 2


@pytest.mark.parametrize(("weighting", "glm_family"), [("1/y", sm.families.Poisson), ("1/y2", sm.families.Gamma)])
def test_weighting_by_fitted_value_matches_statsmodels_glm(weighting, glm_family):
    x = DILUTION_SERIES
    y = (5 + x) * np.random.default_rng(3).lognormal(0, 0.1, 21)
    design = np.vander(x, 2, increasing=True)
    with pytest.warns(match="link function does not respect"):
        expected = sm.GLM(y, design, glm_family(sm.families.links.Identity())).fit(scale="X2", tol=1e-13)

    actual = make_evaluator(x, y, weighting=weighting, selection=FIXED_LINEAR_DEGREE).get(pipeline.get_fit_result)
    assert_allclose(actual.parameters.values, expected.params, rtol=1e-6)
    assert_allclose(actual.standard_errors, expected.bse, rtol=1e-6)


def test_prediction_intervals_use_known_sigma_of_each_periodic_level():
    x = np.tile([1.0, 2, 3, 4], 1800)
    sigma = 10 ** (x - 3)
    y = x + sigma * np.random.default_rng(11).normal(size=7200)
    evaluator = make_evaluator(x, y, extra_columns={"sigma": sigma}, weighting="sigma", selection=FIXED_LINEAR_DEGREE)
    prediction = predict_with_intervals(evaluator.get(pipeline.get_fit_result), x[None, :4], InferenceSettings())
    assert_allclose(prediction.prediction_upper - prediction.y, 1.96 * sigma[:4], rtol=0.03)

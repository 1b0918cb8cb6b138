"""Estimation of the complete noise model: false positives, invariances, lack of fit and public data sets."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import pipeline
from engine.cli import run_analyze_command
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.inference import summaries
from engine.splits.splitters import TEST, SplitSettings
from tests.support.factories import open_test_set
from tests.support.noise_models import make_auto_noise_evaluator


def compute_coverage_by_tertile(evaluator, x, y):
    """Return the fraction of `y` inside the prediction intervals, for each third of the rows in order of `x`."""
    fit_result = open_test_set(evaluator).get(pipeline.get_fit_result)
    prediction = predict_with_intervals(fit_result, x[None], InferenceSettings())
    is_covered = (prediction.prediction_lower <= y) & (y <= prediction.prediction_upper)
    return [is_covered[row_indices].mean() for row_indices in np.array_split(np.argsort(x, kind="stable"), 3)]


@pytest.mark.parametrize("row_count", [10, 40, 300])
def test_false_positives_are_rare_for_iid_noise(row_count):
    rng = np.random.default_rng(row_count)
    x = np.linspace(1, 5, row_count)
    false_positive_counts = np.zeros(4)
    for _ in range(50):
        fit_result = make_auto_noise_evaluator(x, x**2 + rng.normal(size=row_count)).get(pipeline.get_fit_result)
        noise_model = fit_result.noise_model
        false_positive_counts += (
            noise_model.is_weighted,
            bool(noise_model.autocorrelation),
            len(noise_model.outlier_indices),
            fit_result.uncertainty.variance_inflation > 1,
        )
    assert false_positive_counts.max() <= 3


def test_noise_model_is_independent_of_test_set():
    rng = np.random.default_rng(10)
    x = rng.uniform(1, 100, 200)
    y = x * rng.lognormal(0, 0.05, 200)
    evaluator = make_auto_noise_evaluator(x, y, split=SplitSettings())
    corrupted_y = np.where(evaluator.get(pipeline.get_split).split_labels == TEST, 1e6, y)
    corrupted_evaluator = make_auto_noise_evaluator(x, corrupted_y, split=SplitSettings())
    assert_array_equal(
        corrupted_evaluator.get(pipeline.get_fit_result).observations.explicit_weights,
        evaluator.get(pipeline.get_fit_result).observations.explicit_weights,
    )

    noise_model = evaluator.get(pipeline.get_selected_model).noise_model
    assert noise_model.is_weighted
    assert open_test_set(evaluator).get(pipeline.get_selected_model).noise_model is noise_model


@pytest.mark.parametrize("row_count", [120, 5000])
def test_fit_with_uncorrelated_noise_is_independent_of_row_order(row_count):
    rng = np.random.default_rng(12)
    x = rng.uniform(1, 100, row_count)
    y = x * rng.lognormal(0, 0.05, row_count)
    order = rng.permutation(row_count)
    expected = make_auto_noise_evaluator(x, y, split=SplitSettings()).get(pipeline.get_fit_result)
    actual = make_auto_noise_evaluator(x[order], y[order], split=SplitSettings()).get(pipeline.get_fit_result)
    assert_allclose(actual.parameters.values, expected.parameters.values)
    assert_allclose(actual.standard_errors, expected.standard_errors)


def test_seasonality_is_treated_as_lack_of_fit():
    x = np.arange(600) / 30
    y = x + np.sin(2 * np.pi * x) + np.random.default_rng(7).normal(size=600) / 10
    evaluator = make_auto_noise_evaluator(x, y)
    assert "a pattern that no degree removes" in evaluator.get(summaries.summarize_selection_headline)
    assert evaluator.get(pipeline.get_fit_result).uncertainty.variance_inflation > 5


def test_insufficient_max_degree_is_treated_as_lack_of_fit():
    x = np.linspace(-1, 1, 16)
    true_y = 4 * x**3 + 3 * x**2
    evaluator = make_auto_noise_evaluator(x, true_y + np.random.default_rng(8).normal(size=16) / 50, max_degree=2)
    assert "The top degree wins" in evaluator.get(summaries.summarize_selection_headline)
    prediction = predict_with_intervals(evaluator.get(pipeline.get_fit_result), x[None], InferenceSettings())
    assert (np.abs(prediction.y - true_y) < prediction.confidence_upper - prediction.y).all()


def test_auto_mpg_validation_errors_match_textbook(reference_data):
    """Compare with James et al., An Introduction to Statistical Learning, section 5.3.2."""
    options = "--x horsepower --y mpg --split loo --test-fraction 0 --json"
    result = json.loads(run_analyze_command([str(reference_data / "real/auto.csv"), *options.split()]))
    assert_allclose(result["sweep"]["validation_mse"][1:3], [24.23, 19.25], atol=0.005)
    assert (result["noise"]["weighted"], result["model"]["degree"]) == (False, 2)


def test_fev_prediction_intervals_have_uniform_coverage(reference_data):
    age, fev = np.loadtxt(reference_data / "real/fev_6to17.txt", skiprows=1, usecols=(0, 1)).T
    evaluator = make_auto_noise_evaluator(age, fev, split=SplitSettings())
    assert_allclose(compute_coverage_by_tertile(evaluator, age, fev), 0.94, atol=0.04)


@pytest.fixture
def motorcycle_data(reference_data):
    """Return the times and the accelerations."""
    return np.loadtxt(reference_data / "curves/mcycle.csv", delimiter=",", skiprows=1).T


def test_motorcycle_polynomial_reports_lack_of_fit(motorcycle_data):
    evaluator = make_auto_noise_evaluator(*motorcycle_data, split=SplitSettings())
    assert "pattern" in open_test_set(evaluator).get(summaries.summarize_selection_headline)


def test_motorcycle_prediction_intervals_have_uniform_coverage(motorcycle_data):
    project = make_auto_noise_evaluator(*motorcycle_data, split=SplitSettings()).request.project
    evaluator = Evaluator(Request(replace(project, model=replace(project.model, family_key="auto"))))
    assert evaluator.get(pipeline.get_selected_model).family.key == "spline"
    assert_allclose(compute_coverage_by_tertile(evaluator, *motorcycle_data), 0.94, atol=0.04)

"""Detection and reporting of gross outliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.pipeline.context import Evaluator, Request
from engine.presentation.inference import summaries
from engine.presentation.suggestions import get_analysis_suggestion
from tests.support.noise_models import DILUTION_SERIES, make_auto_noise_evaluator

parametrize_design = pytest.mark.parametrize(
    ("row_count", "has_relative_noise"), [(8, False), (15, False), (21, True), (200, False), (20_000, False)]
)


def make_outlier_evaluator(row_count, has_relative_noise):
    """Return an evaluator of a noisy line in which y at index `row_count // 2` is ten times too large."""
    x = DILUTION_SERIES if has_relative_noise else np.linspace(1, 10, row_count)
    sigma = 0.06 * x if has_relative_noise else 0.2
    y = 3 + 2 * x + sigma * np.random.default_rng(row_count).normal(size=row_count)
    y[row_count // 2] *= 10
    return make_auto_noise_evaluator(x, y)


def get_outlier_indices(evaluator):
    return evaluator.get(pipeline.get_selected_model).noise_model.outlier_indices.tolist()


@parametrize_design
def test_outlier_is_reported(row_count, has_relative_noise):
    evaluator = make_outlier_evaluator(row_count, has_relative_noise)
    outlier_index = row_count // 2
    assert get_outlier_indices(evaluator) == [outlier_index]
    headline = evaluator.get(summaries.summarize_selection_headline)
    assert headline.startswith(f"Line {outlier_index + 2} looks like a gross error")


@parametrize_design
def test_outlier_is_fitted_without_affecting_degree(row_count, has_relative_noise):
    evaluator = make_outlier_evaluator(row_count, has_relative_noise)
    assert len(evaluator.get(pipeline.get_fit_result).observations) == row_count
    assert evaluator.get(pipeline.get_selected_degree) == 1


@parametrize_design
def test_suggested_exclusion_reproduces_inlier_fit(row_count, has_relative_noise):
    evaluator = make_outlier_evaluator(row_count, has_relative_noise)
    project_with_exclusion = evaluator.get(get_analysis_suggestion).apply(evaluator.request.project)
    evaluator_with_exclusion = Evaluator(Request(project_with_exclusion))
    assert get_outlier_indices(evaluator_with_exclusion) == []

    x = evaluator.get(pipeline.get_dataset).observations.x
    actual = evaluator_with_exclusion.get(pipeline.get_fit_result).predict(x)
    expected = evaluator.get(pipeline.get_inlier_fit_result).predict(x)
    assert_allclose(actual, expected, rtol=1e-3)


def test_two_outliers_do_not_mask_each_other():
    x = np.linspace(1, 10, 24)
    y = 3 + 2 * x + np.random.default_rng(9).normal(size=24) / 5
    y[[9, 14]] *= 10
    assert get_outlier_indices(make_auto_noise_evaluator(x, y)) == [9, 14]


@pytest.mark.parametrize("row_count", [15, 21, 30])
def test_outlier_is_distinguished_from_proportional_noise(row_count):
    """Corrupt each of the ten highest standards, which a polynomial of high degree could interpolate."""
    rng = np.random.default_rng(row_count)
    x = np.geomspace(1, 1000, row_count)
    success_count = 0
    for outlier_index in range(row_count - 10, row_count):
        y = (3 + 2 * x) * (1 + 0.05 * rng.normal(size=row_count))
        clean_noise_model = make_auto_noise_evaluator(x, y).get(pipeline.get_noise_model)
        y[outlier_index] /= 10
        corrupted_noise_model = make_auto_noise_evaluator(x, y).get(pipeline.get_noise_model)
        success_count += (
            clean_noise_model.is_weighted
            and clean_noise_model.outlier_indices.tolist() == []
            and corrupted_noise_model.outlier_indices.tolist() == [outlier_index]
        )
    assert success_count >= 9

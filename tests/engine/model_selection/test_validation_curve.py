"""Training and validation errors by degree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_evaluator, open_test_set
from tests.support.memory import measure_peak_memory
from tests.support.selection_cases import LEAVE_ONE_OUT_SPLIT, make_noisy_sine

# Columns: training, validation and test MSE; estimated squared bias and variance; exact squared bias and variance.
DEMO_VALUES_BY_DEGREE = {
    0: (0.613205, 0.561169, 0.600843, 0.541817, 0.004539, 0.542152, 0.003750),
    1: (0.351107, 0.291222, 0.293569, 0.205240, 0.008113, 0.205485, 0.007235),
    2: (0.118560, 0.097333, 0.096278, 0.000111, 0.011071, 0, 0.010513),
    5: (0.073271, 0.125129, 0.142545, 0.000110, 0.020085, 0, 0.019942),
    9: (0.056822, 0.147026, 0.161354, 0.000148, 0.034872, 0, 0.034333),
}


def compute_validation_curve(x, y, **settings):
    return make_evaluator(x, y, **settings).get(pipeline.get_validation_curve)


def test_calibration_demo_matches_reference_values():
    evaluator = open_test_set(Evaluator(Request()))
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    decomposition = evaluator.get(pipeline.get_bias_variance)
    columns = [
        validation_curve.training_mse,
        validation_curve.validation_scores.mse,
        evaluator.get(pipeline.get_polynomial_test_scores).scores.mse,
        decomposition.estimated_components.squared_bias,
        decomposition.estimated_components.variance,
        decomposition.exact_components.squared_bias,
        decomposition.exact_components.variance,
    ]
    for degree, expected in DEMO_VALUES_BY_DEGREE.items():
        assert_allclose([column[degree] for column in columns], expected, atol=5e-7)
    assert evaluator.get(pipeline.get_selected_degree) == 2


@pytest.mark.parametrize("seed", range(8))
def test_training_error_does_not_increase_with_degree(seed):
    validation_curve = compute_validation_curve(*make_noisy_sine(seed), max_degree=14)
    assert (np.diff(validation_curve.training_mse) <= 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_validation_error_is_invariant_to_affine_transform_of_x(seed):
    x, y = make_noisy_sine(seed)
    expected = compute_validation_curve(x, y, max_degree=14)
    actual = compute_validation_curve((x - 2**30) * 2.0**-70, y, max_degree=14)
    assert_allclose(actual.validation_scores.mse, expected.validation_scores.mse, rtol=1e-9)


def test_peak_memory_is_independent_of_max_degree():
    x, y = make_noisy_sine(seed=0, row_count=300_000)

    def measure_sweep_memory(max_degree):
        return measure_peak_memory(make_evaluator(x, y, max_degree=max_degree), pipeline.get_validation_curve)

    assert measure_sweep_memory(30) < 1.5 * measure_sweep_memory(3)


def test_cubic_in_calendar_years_is_fitted_exactly():
    x = np.arange(2000.0, 2021)
    evaluator = make_evaluator(x, ((x - 2010) / 10) ** 3)
    assert set(evaluator.get(pipeline.get_criteria).degree_by_rule.values()) == {3}
    assert evaluator.get(pipeline.get_validation_curve).training_mse[3] ** 0.5 < 1e-12


def test_high_degree_keeps_full_rank_far_from_origin():
    x = np.linspace(4000, 6000, 200)
    validation_curve = compute_validation_curve(x, np.sin(x / 300), max_degree=11)
    assert validation_curve.training_mse[11] ** 0.5 == pytest.approx(8.4e-7, rel=0.01)


def test_replicates_are_held_out_together():
    x = np.repeat(np.arange(1, 9), 3)
    y = 2 * x + np.repeat([0.3, -0.2, -0.3, 0.4, 0.1, -0.4, 0.3, -0.2], 3) + np.tile([-0.01, 0, 0.01], 8)
    by_level = make_evaluator(x, y, split=SplitSettings())
    by_row = make_evaluator(x, y, split=SplitSettings(has_replicates=False))
    description = by_level.get(pipeline.get_split).description
    assert description == "Leaving out one of 8 levels at a time; too few rows for a test set."
    assert by_level.get(pipeline.get_selected_degree) == 1
    assert by_level.get(pipeline.get_validation_curve).validation_scores.mse[1] == pytest.approx(0.1426, abs=5e-5)
    assert by_row.get(pipeline.get_selected_degree) == 7


def test_leave_one_out_pools_residuals():
    validation_curve = compute_validation_curve(range(5), [0, 1, 1, 3, 4], split=LEAVE_ONE_OUT_SPLIT)
    assert validation_curve.validation_scores.mse[1] == pytest.approx(0.332653, abs=5e-7)


@pytest.mark.parametrize(
    "split", [SplitSettings(scheme="kfold", fold_count=5, test_fraction=0), LEAVE_ONE_OUT_SPLIT], ids=["kfold", "loo"]
)
def test_standard_error_is_computed_across_folds(split):
    x, y = make_noisy_sine(seed=2)
    evaluator = make_evaluator(x, y, split=split, max_degree=3)
    fold_labels = evaluator.get(pipeline.get_split).split_labels if split.fold_count else np.arange(len(x))
    fold_mses = []
    for fold_label in np.unique(fold_labels):
        is_held_out = fold_labels == fold_label
        coefficients = np.polyfit(x[~is_held_out], y[~is_held_out], 3)
        fold_mses.append(np.mean((np.polyval(coefficients, x[is_held_out]) - y[is_held_out]) ** 2))
    expected = np.std(fold_mses, ddof=1) / len(fold_mses) ** 0.5
    assert evaluator.get(pipeline.get_validation_curve).validation_scores.standard_error[3] == pytest.approx(expected)

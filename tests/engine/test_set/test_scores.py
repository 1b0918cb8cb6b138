"""Scores on the opened test set."""

import numpy as np
import pytest

from engine import pipeline
from engine.data.simulation import SimulationSettings
from engine.model_selection.validation_curve import convert_mse_to_metric
from engine.splits.splitters import SplitSettings
from tests.support.evaluators import make_fixed_degree_evaluator, make_simulation_evaluator
from tests.support.factories import make_evaluator, open_test_set

SPLIT_BY_ROLE = SplitSettings(role_column="part")


def compute_test_scores(evaluator):
    return open_test_set(evaluator).get(pipeline.get_polynomial_test_scores)


def test_mse_interval_has_nominal_coverage():
    rng = np.random.default_rng(7)
    role_column = {"part": ["train"] * 3 + ["validation"] + ["test"] * 10}
    is_covered = []
    for _ in range(400):
        # The fitted constant is 0, so the true test MSE is 1.
        y = np.append(np.zeros(4), rng.normal(size=10))
        evaluator = make_fixed_degree_evaluator(
            range(14), y, 0, max_degree=0, extra_columns=role_column, split=SPLIT_BY_ROLE
        )
        test_scores = compute_test_scores(evaluator)
        is_covered.append(test_scores.mse_lower[0] <= 1 <= test_scores.mse_upper[0])
    assert np.mean(is_covered) == pytest.approx(0.96, abs=0.03)


def test_r_squared_baseline_is_training_mean():
    x = [1, 2, 3, 2.5, 4.5, 5.5]
    y = [1, 2, 3, 2.5, 4, 6]
    role_column = {"part": ["train", "train", "train", "validation", "test", "test"]}
    evaluator = make_evaluator(x, y, extra_columns=role_column, split=SPLIT_BY_ROLE, max_degree=1)
    test_scores = compute_test_scores(evaluator)
    assert convert_mse_to_metric("r2", test_scores.scores.mse, test_scores.baseline_mse)[1] == pytest.approx(0.975)


@pytest.mark.parametrize(
    "simulation",
    [
        pytest.param(SimulationSettings(test_formula="2 + x - 1.5x^2"), id="concept_drift"),
        pytest.param(SimulationSettings(test_x_min=3.0, test_x_max=4.0), id="covariate_shift"),
    ],
)
def test_distribution_shift_affects_only_test_error(simulation):
    evaluator = make_simulation_evaluator(simulation)
    assert evaluator.get(pipeline.get_validation_curve).validation_scores.mse[2] == pytest.approx(0.097333, abs=5e-7)
    assert compute_test_scores(evaluator).scores.mse[2] > 0.3

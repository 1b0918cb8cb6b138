"""Sampling variability of the selected degree, and the selection bias of its validation error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.simulation import SimulationSettings
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import SplitSettings
from tests.support.evaluators import make_simulation_evaluator
from tests.support.factories import make_evaluator


@pytest.mark.parametrize(("row_count", "scheme"), [(25, "auto"), (300, "auto"), (300, "holdout")])
def test_selection_frequencies_match_independent_samples(row_count, scheme):
    rng = np.random.default_rng(3)
    x = np.linspace(-1, 1, row_count)
    # The cubic term is near the threshold of detection, so that the selected degree varies between samples.
    true_y = x + x**2 + 18 * x**3 / np.sqrt(row_count) / 5
    evaluators = [
        make_evaluator(x, true_y + rng.normal(size=row_count) / 5, split=SplitSettings(scheme=scheme), max_degree=6)
        for _ in range(120)
    ]
    selected_degrees = [evaluator.get(pipeline.get_selected_degree) for evaluator in evaluators]
    expected = np.bincount(selected_degrees, minlength=7) / len(evaluators)
    estimates = [evaluator.get(pipeline.get_degree_stability).selection_frequencies for evaluator in evaluators[:30]]
    assert 0.15 < expected[3] < 0.85
    assert_allclose(np.mean(estimates, axis=0), expected, atol=0.17)


def test_minimum_validation_error_is_optimistic():
    evaluator = make_simulation_evaluator(
        SimulationSettings(test_row_count=300), selection_repetition_count=400, selection_bias_row_count=10
    )
    selection_bias = evaluator.get(pipeline.get_selection_bias)
    assert selection_bias.optimism > 4 * selection_bias.optimism_standard_error


def test_selection_bias_is_large_under_default_settings():
    selection_bias = Evaluator(Request()).get(pipeline.get_selection_bias)
    assert selection_bias.optimism > 0.2 * selection_bias.test_mse.mean()
    assert selection_bias.optimism > 8 * selection_bias.optimism_standard_error

"""Bias and variance of several model families on one simulation."""

import pytest

from engine import pipeline
from engine.models.settings import ModelSettings
from tests.support.bias_variance_cases import DECAY_SIMULATION
from tests.support.evaluators import make_simulation_evaluator


@pytest.fixture(scope="module")
def components_by_family():
    evaluator = make_simulation_evaluator(DECAY_SIMULATION, model=ModelSettings(formula="a + b x"))
    return {entry.candidate.family.key: entry for entry in evaluator.get(pipeline.get_bias_variance_by_family)}


def test_true_family_is_unbiased(components_by_family):
    assert components_by_family["exponential"].squared_bias == 0


def test_true_family_variance_matches_parameter_count(components_by_family):
    """Expect `parameter_count * sigma**2 / row_count`."""
    assert components_by_family["exponential"].variance == pytest.approx(3 * 0.15**2 / 20, rel=0.25)


def test_spline_has_higher_variance_than_true_family(components_by_family):
    assert components_by_family["spline"].variance > 1.3 * components_by_family["exponential"].variance


def test_bias_dominates_for_misspecified_formula(components_by_family):
    assert components_by_family["formula"].squared_bias > 50 * components_by_family["formula"].variance

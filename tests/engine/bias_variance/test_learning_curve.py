"""Bias, variance and validation error as functions of the sample size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.simulation import SimulationSettings
from tests.support.evaluators import make_simulation_evaluator
from tests.support.factories import make_evaluator

SAMPLE_SIZES = np.array([1e3, 1e6])


@pytest.fixture(scope="module")
def components_by_size():
    """Return the components of the default simulation, a quadratic with a noise variance of 0.09."""
    return make_simulation_evaluator(SimulationSettings()).get(pipeline.get_bias_variance_by_sample_size)


def test_bias_is_independent_of_sample_size(components_by_size):
    squared_bias, _ = components_by_size.interpolate(SAMPLE_SIZES)
    assert_allclose(squared_bias[:, 1], 0.204, rtol=0.01)


def test_variance_is_inversely_proportional_to_sample_size(components_by_size):
    _, variance = components_by_size.interpolate(SAMPLE_SIZES)
    assert_allclose(variance[:, 1], 2 * 0.09 / SAMPLE_SIZES, rtol=0.01)


def test_sufficient_sample_size_matches_closed_form(components_by_size):
    """Expect the size at which the variance of 3 parameters is 5% of the noise variance."""
    assert components_by_size.estimate_sufficient_sample_size(2) == pytest.approx(3 / 0.05, rel=0.02)


def test_learning_curve_converges_to_noise_variance():
    rng = np.random.default_rng(4)
    x = rng.uniform(-1, 1, 600)
    noise = rng.normal(size=600)
    learning_curve = make_evaluator(x, x**2 + noise, max_degree=6).get(pipeline.get_learning_curve)
    assert learning_curve.validation_mse[0, 6] > 1.3 * learning_curve.validation_mse[-1, 6]
    assert learning_curve.training_mse[-1, 6] == pytest.approx(noise.var(), rel=0.1)
    assert learning_curve.validation_mse[-1, 6] == pytest.approx(noise.var(), rel=0.1)

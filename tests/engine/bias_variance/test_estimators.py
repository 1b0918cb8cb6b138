"""Bias and variance of the estimators of a population mean."""

import numpy as np
from numpy.testing import assert_allclose

from engine.bias_variance.estimators import PopulationSettings, build_mean_estimators


def test_components_match_simulation():
    true_mean = 3
    samples = np.random.default_rng(0).normal(true_mean, 2, (100_000, 10))
    sample_means = samples.mean(axis=1)
    estimates_by_estimator = [np.full(len(samples), 5.0), samples[:, 0], sample_means, sample_means + 10**-0.5]
    expected = [((estimates.mean() - true_mean) ** 2, estimates.var()) for estimates in estimates_by_estimator]
    actual = [(estimator.squared_bias, estimator.variance) for estimator in build_mean_estimators(PopulationSettings())]
    assert_allclose(actual, expected, rtol=0.03, atol=1e-3)

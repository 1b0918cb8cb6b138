"""Batched fits of one model to many data sets, against individual fits."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import curve_fit

from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.nonlinear import build_catalog_family
from engine.models.nonlinear.batch_fit import fit_batch
from engine.models.nonlinear.catalog import compute_example_values
from engine.progress import run_to_completion
from tests.support.nonlinear_fits import DOSES, add_noise, compute_dose_response, fit_family, get_estimates


def test_refit_and_predict_matches_scipy():
    responses = add_noise(np.tile(compute_dose_response(DOSES), (3, 1)), 0.1)
    model = fit_family(build_catalog_family("4pl"), DOSES, responses[0])
    for y, actual in zip(responses, model.refit_and_predict(responses, DOSES[None]), strict=True):
        expected_parameters, _ = curve_fit(compute_dose_response, DOSES, y, [0.05, 3, 50, 1.2])
        assert actual == approx(compute_dose_response(DOSES, *expected_parameters), abs=1e-4)


@pytest.mark.parametrize("model_key", ["4pl", "5pl", "gaussian", "exponential", "sine"])
def test_heterogeneous_batch_matches_individual_fits(model_key):
    rng = np.random.default_rng(5)
    family = build_catalog_family(model_key)
    observation_sets = []
    for row_count in rng.integers(20, 40, 10):
        x = np.linspace(0.02, 1, row_count)
        y = add_noise(compute_example_values(family.definition, x), 0.02, seed=row_count) * rng.choice([-5, 1])
        x_scale = 10 ** rng.uniform(-2, 2)
        observation_sets.append(Observations(x[None] * x_scale, y, rng.uniform(1, 2, row_count)))
    underdetermined_set = observation_sets[0][:2]

    *models, error = run_to_completion(fit_batch(family, [*observation_sets, underdetermined_set]))
    assert isinstance(error, InputError)
    for observations, actual in zip(observation_sets, models, strict=True):
        expected = run_to_completion(family.fit(observations)).get_model(0)
        assert actual.rss == approx(expected.rss)
        assert get_estimates(actual) == approx(get_estimates(expected), rel=1e-3, abs=1e-4)

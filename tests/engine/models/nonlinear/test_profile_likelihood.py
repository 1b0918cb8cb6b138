"""Profile-likelihood confidence intervals."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares
from scipy.special import fdtri

from engine.data.observations import Observations
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.nonlinear.batch_fit import fit_batch
from engine.models.nonlinear.fitted_model import compute_profile_intervals
from engine.progress import run_to_completion
from tests.support.nonlinear_fits import (
    DECAY_X,
    DECAY_Y,
    DOSES,
    add_noise,
    compute_confidence_intervals,
    compute_dose_response,
    compute_half_widths,
    fit_family,
    key_by_parameter_name,
)


def test_profile_rss_at_endpoints_equals_f_threshold():
    y = add_noise(compute_dose_response(DOSES), 0.15)
    model = fit_family(build_catalog_family("4pl", ecx_percentages=[90]), DOSES, y)
    rss_threshold = model.rss * (1 + fdtri(1, 20, 0.95) / 20)

    def compute_residuals(parameters, ec90):
        bottom, top, hill = parameters
        return compute_dose_response(DOSES, bottom, top, ec90 / 9 ** (1 / hill), hill) - y

    for endpoint in compute_confidence_intervals(model)["ec90"]:
        profile_rss = 2 * least_squares(compute_residuals, [0, 3, 1], args=(endpoint,)).cost
        assert profile_rss == approx(rss_threshold, rel=1e-5)


@pytest.fixture(scope="module")
def simulated_models():
    responses = add_noise(np.tile(compute_dose_response(DOSES), (400, 1)), 0.12)
    family = build_catalog_family("4pl", ecx_percentages=[90])
    return run_to_completion(fit_batch(family, [Observations(DOSES[None], y) for y in responses]))


@pytest.fixture(scope="module")
def simulated_intervals(simulated_models):
    """Return the endpoints for `simulated_models`, in shape (model_count, 2, parameter_count)."""
    half_widths = [compute_half_widths(model) for model in simulated_models]
    return np.array(compute_profile_intervals(simulated_models, half_widths))


def test_intervals_have_nominal_coverage(simulated_intervals):
    true_values = np.array([0.05, 3, 50, 1.2, 50 * 9 ** (1 / 1.2)])
    is_covered = (simulated_intervals[:, 0] < true_values) & (true_values < simulated_intervals[:, 1])
    assert is_covered.mean(axis=0) == approx(0.95, abs=0.03)


def test_batched_interval_matches_individual_interval(simulated_models, simulated_intervals):
    model = simulated_models[7]
    batched_intervals = key_by_parameter_name(model, simulated_intervals[7].T)
    assert batched_intervals["hill"] == approx(compute_confidence_intervals(model)["hill"])


@pytest.mark.parametrize("seed", range(4))
def test_missing_upper_plateau_gives_unbounded_intervals(seed):
    x = np.repeat(2.0 ** np.arange(8), 2)
    model = fit_family(build_catalog_family("4pl"), x, add_noise(x**1.1, 2, seed))
    intervals = compute_confidence_intervals(model)
    assert intervals["top"][1] == intervals["ec50"][1] == np.inf
    assert 200 < intervals["top"][0] < np.inf
    assert np.isfinite([intervals["hill"], intervals["bottom"]]).all()


def test_only_confounded_parameters_have_unbounded_intervals():
    confounded_model = fit_family(build_formula_family("a*b*x + c"), DECAY_X, DECAY_Y)
    identifiable_model = fit_family(build_formula_family("s*x + c"), DECAY_X, DECAY_Y)
    intervals = compute_confidence_intervals(confounded_model)
    assert confounded_model.effective_dof == approx(2)
    assert intervals["a"].tolist() == [-np.inf, np.inf]
    assert intervals["c"] == approx(compute_confidence_intervals(identifiable_model)["c"])

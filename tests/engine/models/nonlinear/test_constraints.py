"""Bounds, fixed values and initial values of parameters."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares

from engine.errors import InputError
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.settings import ParameterConstraint
from tests.support.nonlinear_fits import (
    DECAY_X,
    DECAY_Y,
    compute_confidence_intervals,
    compute_standard_errors,
    fit_family,
    get_estimates,
)


def fit_decay(*constraints):
    return fit_family(build_formula_family("a*exp(-k*x) + c", constraints=constraints), DECAY_X, DECAY_Y)


@pytest.fixture
def bounded_model():
    """Return a decay whose lower bound on `c` is active."""
    return fit_decay(
        ParameterConstraint("c", lower_bound=0),
        ParameterConstraint("k", upper_bound=2),
        ParameterConstraint("K", initial_value=1),
    )


def test_bounded_fit_matches_scipy(bounded_model):
    def compute_residuals(parameters):
        amplitude, rate, plateau = parameters
        return amplitude * np.exp(-rate * DECAY_X) + plateau - DECAY_Y

    expected = least_squares(compute_residuals, [3, 0.5, 1], bounds=([-9, -9, 0], [9, 2, 9]), gtol=1e-14)
    assert bounded_model.parameters.values == approx(expected.x, abs=1e-5)


def test_confidence_interval_is_clipped_to_bound(bounded_model):
    assert compute_confidence_intervals(bounded_model)["c"][0] == 0


def test_fixed_value_matches_active_bound(bounded_model):
    model = fit_decay(ParameterConstraint("c", fixed_value=0))
    assert model.parameters.values == approx(bounded_model.parameters.values)


def test_fixed_parameter_has_no_uncertainty():
    model = fit_decay(ParameterConstraint("c", fixed_value=0))
    assert model.effective_dof == 2
    assert compute_standard_errors(model)["c"] == 0
    assert compute_confidence_intervals(model)["c"].tolist() == [0, 0]


def test_initial_value_selects_among_equivalent_solutions():
    y = np.exp(-(((DECAY_X - 4) / 2) ** 2))
    family = build_formula_family("exp(-((x-m)/s)^2)", constraints=[ParameterConstraint("s", initial_value=-1)])
    assert get_estimates(fit_family(family, DECAY_X, y))["s"] == approx(-2)


@pytest.mark.parametrize(
    ("constraint", "expected_message"),
    [
        (ParameterConstraint("ic50", fixed_value=1), "which has bottom, top, ec50, hill"),
        (ParameterConstraint("ec50", fixed_value=0), "above zero"),
        (ParameterConstraint("top", lower_bound=2, upper_bound=1), "below its upper bound"),
    ],
)
def test_invalid_constraint_is_rejected(constraint, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit_family(build_catalog_family("4pl", [constraint]), DECAY_X, DECAY_Y)

"""The spline family, against direct penalized least squares and known functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.spline import build_spline_family
from engine.progress import run_to_completion
from engine.splits.folds import FoldedObservations

SIMULATIONS = frozendict(
    {
        "timestamps": (lambda rng: 1.7e9 + rng.uniform(0, 86400, 500), lambda x: 1e9 + np.sin((x - 1.7e9) / 9000)),
        "tiny scale": (lambda rng: rng.uniform(0, 1e-58, 500), lambda x: np.sin(6e58 * x)),
        "skewed": (lambda rng: rng.lognormal(0, 2, 3000), np.log),
        "forty cycles": (lambda rng: rng.uniform(0, 1, 8000), lambda x: np.sin(250 * x)),
        "narrow peak": (lambda rng: rng.uniform(0, 1, 30_000), lambda x: 3 * np.exp(-(((x - 0.4) / 0.002) ** 2))),
    }
)
"""Pairs of a sampler of x and a true function."""


def select_spline(x, y, weights=None):
    """Return the spline with the smallest leave-one-out MSE, and that MSE."""
    observations = Observations(x[None], y, weights)
    folds = FoldedObservations(observations, (0, len(x)), "loo")
    validation = run_to_completion(build_spline_family(observations).validate(folds))
    mse = validation.scores.mse
    return validation.fit_path.get_model(int(mse.argmin())), mse.min()


def compute_leverages(model, x):
    return (model.compute_whitened_jacobian(x[None]) ** 2).sum(axis=0)


def test_fit_on_uniform_knots_matches_p_spline():
    """Compare with the P-spline of Eilers and Marx (1996), whose limit for a large penalty is a straight line."""
    x = np.linspace(0, 37, 371)
    y = np.sin(x / 5) + 0.3 * np.random.default_rng(0).normal(size=371)
    observations = Observations(x[None], y)
    family = build_spline_family(observations)
    assert_allclose(family.knots, np.arange(38), atol=1e-12)
    fit_path = run_to_completion(family.fit(observations))

    design = BSpline.design_matrix(x, np.arange(-3.0, 41), 3).toarray()
    difference_matrix = np.diff(np.eye(40), 2, axis=0)
    for complexity_index in (5, 20, 39):
        penalty_matrix = fit_path.penalties[complexity_index] * difference_matrix.T @ difference_matrix
        hat_matrix = design @ np.linalg.inv(design.T @ design + penalty_matrix) @ design.T
        model = fit_path.get_model(complexity_index)
        assert_allclose(model.predict(x[None]), hat_matrix @ y, atol=1e-8)
        assert_allclose(compute_leverages(model, x), hat_matrix.diagonal(), rtol=1e-7)
    assert_allclose(fit_path.get_model(0).predict(x[None]), np.polyval(np.polyfit(x, y, 1), x), atol=1e-10)


@pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])
def test_motorcycle_fit_is_flat_before_impact(reference_data, is_weighted):
    x, y = np.loadtxt(reference_data / "curves/mcycle.csv", delimiter=",", skiprows=1).T[-2:]
    sigma = np.interp(x, [13, 17, 30, 40, 58], [1.5, 22, 30, 22, 10])
    model, mse = select_spline(x, y, sigma**-2 if is_weighted else None)
    assert np.ptp(model.predict(np.linspace(2.4, 12, 50)[None])) < 4
    if not is_weighted:
        assert mse < 570


@pytest.mark.parametrize(("draw_x", "true_function"), SIMULATIONS.values(), ids=list(SIMULATIONS))
def test_true_function_is_recovered(draw_x, true_function):
    rng = np.random.default_rng(1)
    x = draw_x(rng)
    model, _ = select_spline(x, true_function(x) + 0.1 * rng.normal(size=len(x)))
    errors = model.predict(x[None]) - true_function(x)
    assert np.sqrt(np.mean(errors**2)) < 0.025


def test_confidence_band_has_nominal_coverage():
    rng = np.random.default_rng(2)
    coverage_masks = []
    for _ in range(60):
        x = rng.uniform(0, 1, 100)
        true_y = np.sin(6 * x)
        model, _ = select_spline(x, true_y + 0.2 * rng.normal(size=100))
        variance = model.rss / (100 - model.effective_dof) * compute_leverages(model, x)
        coverage_masks.append(np.abs(model.predict(x[None]) - true_y) < 1.99 * np.sqrt(variance))
    assert 0.92 < np.mean(coverage_masks) < 0.98


def test_family_generalizes_to_rows_beyond_its_knots():
    rng = np.random.default_rng(3)
    x = np.linspace(0, 10, 400)
    observations = Observations(x[None], np.sin(x) + 0.05 * rng.normal(size=400), 10 ** rng.uniform(-1, 1, 400))
    subset = observations[40:320]
    family = build_spline_family(subset)
    assert_allclose(run_to_completion(family.fit(subset)).effective_dof, family.target_dof, rtol=0.01)

    fit_path = run_to_completion(family.fit(observations))
    assert_allclose(fit_path.effective_dof, family.target_dof, rtol=0.01)
    assert_allclose(fit_path.get_model(30).predict(observations.x), np.sin(x), atol=0.08)


@pytest.mark.parametrize(("boundary", "exterior_x"), [(0.0, [-1, -50]), (4.0, [5, 80])], ids=["left", "right"])
def test_extrapolation_is_linear(boundary, exterior_x):
    x = np.arange(5.0)
    model, _ = select_spline(x, x**2 + [0.1, -0.1, 0, 0.1, 0])
    boundary_x = np.array([[boundary]])
    expected = model.predict(boundary_x) + model.compute_derivative(boundary_x) * np.subtract(exterior_x, boundary)
    assert_allclose(model.predict(np.array([exterior_x], float)), expected)


@pytest.mark.parametrize(
    ("x", "expected_message"), [([[1.0, 1, 2, 2, 3, 3]], "at least 4 distinct"), (np.eye(6), "one numeric")]
)
def test_unsupported_predictors_are_rejected(x, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_spline_family(Observations(np.array(x), np.arange(6.0)))


def test_large_weight_ratio_is_supported():
    x = np.arange(8.0)
    model, _ = select_spline(x, 2 * x, np.append(1e8, np.ones(7)))
    assert_allclose(model.predict(x[None]), 2 * x, atol=1e-4)


def test_weight_ratio_beyond_float_precision_is_rejected():
    x = np.arange(8.0)
    with pytest.raises(InputError, match="weights of neighbouring rows"):
        select_spline(x, 2 * x, np.append(1e18, np.ones(7)))

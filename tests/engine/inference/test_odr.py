"""Orthogonal distance regression, for data with uncertainty in both x and y."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from engine import pipeline
from engine.inference.settings import InferenceSettings
from tests.support.evaluators import make_fixed_degree_evaluator, with_column_settings


def fit_odr(x, y, x_sigma, y_sigma, degree, **settings):
    sigma_columns = {"sigma": y_sigma, "u": x_sigma}
    evaluator = make_fixed_degree_evaluator(
        x, y, degree, max_degree=degree, extra_columns=sigma_columns, weighting="sigma", **settings
    )
    return with_column_settings(evaluator, x_sigma="u").get(pipeline.get_fit_result)


def test_line_matches_york_reference(reference_data):
    """Fit Pearson's data with York's weights."""
    path = reference_data / "calibration" / "pearson-york.csv"
    x, y, _, _, x_sigma, y_sigma = np.loadtxt(path, delimiter=",", skiprows=1).T
    fit_result = fit_odr(x, y, x_sigma, y_sigma, 1, inference=InferenceSettings(absolute_sigma=True))
    assert_allclose(fit_result.parameters.values, [5.479910224, -0.480533407], rtol=1e-8)
    assert_allclose(fit_result.standard_errors, [0.294970735, 0.057985009], rtol=1e-7)
    assert_allclose(fit_result.rss, 11.86635319, rtol=1e-7)


def test_parabola_minimizes_weighted_orthogonal_distances():
    rng = np.random.default_rng(11)
    x_sigma, y_sigma = 0.05, 0.2
    true_x = np.linspace(1, 5, 12)
    x = true_x + rng.normal(size=12) / 20
    y = true_x**2 + rng.normal(size=12) / 5

    def compute_weighted_residuals(parameters):
        coefficients, adjusted_x = parameters[:3], parameters[3:]
        return np.append((np.polyval(coefficients[::-1], adjusted_x) - y) / y_sigma, (adjusted_x - x) / x_sigma)

    expected = least_squares(compute_weighted_residuals, [0, 0, 1, *x], xtol=1e-14, ftol=1e-14, jac="3-point")
    fit_result = fit_odr(x, y, [x_sigma] * 12, [y_sigma] * 12, 2)
    assert_allclose(fit_result.parameters.values, expected.x[:3], rtol=1e-5)
    assert_allclose(fit_result.rss, 2 * expected.cost, rtol=1e-5)

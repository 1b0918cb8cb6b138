"""Parameters, standard errors and p values of the final fit."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from engine.inference.settings import InferenceSettings
from tests.support import polynomial_oracle
from tests.support.evaluators import fit_polynomial

NIST_DEGREES = frozendict(
    {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
    | {f"Wampler{number}": 5 for number in range(1, 6)}
)


def read_certified_values(path):
    """Return the certified parameters and standard errors in a file of NIST's Statistical Reference Datasets."""
    header, _, _ = path.read_text().partition("Residual\n")
    return np.array(re.findall(r"B\d+ +(\S+) +(\S+) *\n", header), float).T


def evaluate_monomial(name, predictors):
    """Return the values of a term such as `x1^2*x3`, or of the constant term `1`."""
    values = np.ones(predictors.shape[1])
    for number, exponent in re.findall(r"x(\d)(?:\^(\d))?", name):
        values *= predictors[int(number) - 1] ** int(exponent or 1)
    return values


@pytest.mark.parametrize(("name", "degree"), NIST_DEGREES.items(), ids=NIST_DEGREES)
def test_fit_matches_nist_certified_values(name, degree, reference_data):
    path = reference_data / "nist" / f"{name}.dat"
    expected_values, expected_errors = read_certified_values(path)
    y, *x = np.loadtxt(path, skiprows=60).T
    fit_result = fit_polynomial(x, y, degree, through_origin=name.startswith("NoInt"))
    is_exact_fit = expected_errors[0] == 0
    assert_allclose(fit_result.parameters.values, expected_values, rtol=1e-13)
    assert_allclose(fit_result.standard_errors, expected_errors, rtol=1e-10, atol=1e-14 if is_exact_fit else 0)


@pytest.mark.parametrize(("row_count", "tolerance"), [(40, 1e-14), (9000, 1e-11)])
def test_coefficients_of_timestamps_match_multiprecision_fit(row_count, tolerance):
    rng = np.random.default_rng(0)
    x = 1.7e9 + rng.uniform(0, 1000, row_count)
    y = np.sin(x / 200) + rng.normal(size=row_count) / 10
    design, term_counts = polynomial_oracle.build_design_matrix(x, 4)
    (expected,) = polynomial_oracle.solve_nested_normal_equations(
        design.T @ design, design.T @ polynomial_oracle.to_multiprecision(y), term_counts[-1:]
    )
    assert_allclose(fit_polynomial(x, y, 4).parameters.values, expected.astype(float), rtol=tolerance)


def test_coefficients_of_many_terms_match_lstsq():
    rng = np.random.default_rng(1)
    x, y = rng.uniform(1, 3, (5, 400)), rng.normal(size=400)
    parameters = fit_polynomial(x, y, 4).parameters
    design = np.column_stack([evaluate_monomial(name, x) for name in parameters.names])
    assert_allclose(parameters.values, np.linalg.lstsq(design, y)[0], rtol=1e-6)


def test_coefficients_are_in_monomial_basis():
    x = np.arange(1.0, 7)
    assert_allclose(fit_polynomial(x, 2 + 3 * x**2, 2).parameters.values, [2, 0, 3], atol=1e-14)


def test_sigma_gives_inverse_variance_weights():
    fit_result = fit_polynomial([1, 2], [0, 10], 0, extra_columns={"sigma": [1, 2]}, weighting="sigma")
    assert fit_result.parameters.values == [2.0]


@pytest.mark.parametrize(("absolute_sigma", "expected_error"), [(False, 0.264575), (True, 0.044721)])
def test_standard_error_depends_on_absolute_sigma(absolute_sigma, expected_error):
    inference = InferenceSettings(absolute_sigma=absolute_sigma)
    fit_result = fit_polynomial(
        range(4), [0, 1, 1, 3], 1, extra_columns={"sigma": [0.1] * 4}, weighting="sigma", inference=inference
    )
    assert fit_result.parameters.values[1] == pytest.approx(0.9, abs=5e-7)
    assert fit_result.standard_errors[1] == pytest.approx(expected_error, abs=5e-7)


def test_fit_through_origin_has_no_intercept():
    fit_result = fit_polynomial(range(1, 6), [2.1, 3.9, 6.2, 7.8, 10.1], 1, through_origin=True)
    assert fit_result.parameters.values == pytest.approx([2.003636], abs=5e-7)
    assert fit_result.predict(np.zeros((1, 1))) == 0


def test_p_values_match_statsmodels():
    x, y = np.random.default_rng(9).normal(size=(2, 25))
    expected = sm.OLS(y, np.vander(x, 3, increasing=True)).fit().pvalues
    assert_allclose(fit_polynomial(x, y, 2).p_values, expected)


@pytest.mark.parametrize(("correlation", "cluster_size"), [("none", 1), ("replicates", 4)])
def test_standard_errors_match_ols_of_cluster_means(correlation, cluster_size):
    x = np.repeat(np.arange(6.0), 4)
    y = x + np.repeat([1, -1, 1, 0, -1, 1], 4) + np.tile([-0.1, 0, 0.05, 0.1], 6)
    cluster_means = y.reshape(-1, cluster_size).mean(axis=1)
    expected = sm.OLS(cluster_means, np.vander(x[::cluster_size], 2, increasing=True)).fit().bse
    assert_allclose(fit_polynomial(x, y, 1, correlation=correlation).standard_errors, expected)

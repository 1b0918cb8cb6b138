"""The cubic B-spline basis on unevenly spaced knots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from engine.models.spline.basis import SplineBasis

KNOTS = np.array([0, 0.1, 0.15, 2, 2.001, 7, 30])
X = np.linspace(0, 30, 3001)


@pytest.fixture
def basis():
    return SplineBasis(KNOTS)


@pytest.fixture
def basis_values(basis):
    """Return each basis function at `X`, in shape (function_count, point_count)."""
    return basis.evaluate(basis.to_piecewise_bernstein(np.eye(basis.function_count)), X)


def test_basis_matches_scipy(basis_values):
    padded_knots = np.concatenate([0.075 * np.arange(-3, 0), KNOTS, 30 + 13.9995 * np.arange(1, 4)])
    assert_allclose(basis_values.T, BSpline.design_matrix(X, padded_knots, 3).toarray(), atol=1e-13)


def test_greville_abscissae_reproduce_identity(basis, basis_values):
    assert_allclose(basis.greville_abscissae @ basis_values, X, atol=1e-12)


def test_linear_functions_are_not_penalized(basis):
    linear_coefficients = np.column_stack([basis.greville_abscissae, np.ones(basis.function_count)])
    assert_allclose(basis.difference_matrix @ linear_coefficients, 0, atol=1e-12)

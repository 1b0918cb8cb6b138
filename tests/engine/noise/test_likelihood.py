"""Likelihoods and information criteria, against statsmodels and dense-matrix definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space, toeplitz
from scipy.stats import multivariate_normal
from statsmodels.regression.linear_model import GLS
from statsmodels.tools import eval_measures

from engine.noise.likelihood import (
    compute_aicc,
    compute_aicc_penalty,
    compute_bic,
    compute_deviance,
    compute_restricted_deviance,
)

ROW_COUNT = 25
COLUMN_COUNT = 3
X = np.linspace(1, 5, ROW_COUNT)
DESIGN = np.vander(X, COLUMN_COUNT)
Y = 2 + X**2 + np.random.default_rng(0).normal(0, 0.3 * X)
COVARIANCES = {
    "constant": np.eye(ROW_COUNT),
    "proportional": np.diag(X**2),
    "proportional_ar1": np.outer(X, X) * toeplitz(0.6 ** np.arange(ROW_COUNT)),
}


@pytest.fixture(params=COVARIANCES)
def covariance(request):
    return COVARIANCES[request.param]


@pytest.fixture
def gls_result(covariance):
    return GLS(Y, DESIGN, sigma=covariance).fit()


def compute_log_determinant(matrix):
    return np.linalg.slogdet(matrix).logabsdet


def test_deviance_matches_statsmodels(covariance, gls_result):
    actual = compute_deviance(gls_result.ssr, ROW_COUNT) + compute_log_determinant(covariance)
    assert_allclose(actual, -2 * gls_result.llf)


def test_aicc_matches_statsmodels(covariance, gls_result):
    actual = compute_aicc(gls_result.ssr, COLUMN_COUNT, ROW_COUNT) + compute_log_determinant(covariance)
    assert_allclose(actual, eval_measures.aicc(gls_result.llf, ROW_COUNT, COLUMN_COUNT + 1))


def test_bic_matches_statsmodels(covariance, gls_result):
    actual = compute_bic(gls_result.ssr, COLUMN_COUNT, ROW_COUNT) + compute_log_determinant(covariance)
    assert_allclose(actual, eval_measures.bic(gls_result.llf, ROW_COUNT, COLUMN_COUNT + 1))


def test_restricted_deviance_matches_likelihood_of_error_contrasts(covariance, gls_result):
    contrasts = null_space(DESIGN.T)
    distribution = multivariate_normal(cov=gls_result.scale * contrasts.T @ covariance @ contrasts)
    # Harville (1974): the density of orthonormal contrasts has the further factor √det(XᵀX).
    expected = -2 * distribution.logpdf(contrasts.T @ Y) + compute_log_determinant(DESIGN.T @ DESIGN)

    residual_dof = ROW_COUNT - COLUMN_COUNT
    information = DESIGN.T @ np.linalg.solve(covariance, DESIGN)
    actual = compute_restricted_deviance(
        gls_result.ssr, residual_dof, compute_log_determinant(covariance), compute_log_determinant(information)
    )
    assert_allclose(actual + compute_deviance(1.0, residual_dof), expected)


@pytest.mark.parametrize(
    ("min_denominator", "expected"),
    [(None, [18, 48, np.nan, np.nan]), (1.5, [18, 32, 40, 48])],
)
def test_aicc_penalty_near_saturation(min_denominator, expected):
    actual = compute_aicc_penalty(np.array([2.0, 3.0, 4.0, 5.0]), 6, min_denominator=min_denominator)
    assert_allclose(actual, expected)


def test_aicc_of_exact_fit_is_finite():
    assert np.isfinite(compute_aicc(0.0, 2, 10))


def test_bic_of_saturated_model_is_nan():
    assert np.isnan(compute_bic(np.ones(2), np.array([4.0, 5.0]), 5)).tolist() == [False, True]

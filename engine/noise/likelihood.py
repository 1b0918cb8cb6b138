"""Gaussian likelihoods and information criteria, as functions of a weighted residual sum of squares.

The noise has covariance σ²·V, where V is known and σ² is profiled out. For residuals r, `rss` is rᵀ·V⁻¹·r.
Array arguments broadcast against each other.
"""

import numpy as np

from engine.arrays import FloatArray, IntArray

MIN_RSS = 1e-300
"""The floor that keeps the logarithm of an exact fit's `rss` finite."""


def compute_deviance(rss: FloatArray | float, row_count: float) -> FloatArray:
    """Compute −2 log likelihood, without the term log det V.

    Add that term before comparing fits that have different weights or correlations.
    """
    variance_term = np.log(2 * np.pi * rss / row_count)
    return np.asarray(row_count * (variance_term + 1))


def compute_restricted_deviance(
    rss: FloatArray | float,
    residual_dof: FloatArray | IntArray | float,
    covariance_log_determinant: FloatArray | float,
    information_log_determinant: FloatArray | float,
) -> FloatArray:
    """Compute −2 log restricted likelihood (REML; Patterson and Thompson 1971), up to a constant.

    The values compare different V for one design matrix X. The omitted constant is
    `compute_deviance(1.0, residual_dof)`.

    Args:
        rss: The residual sum of squares of the generalized least-squares fit.
        residual_dof: The number of rows minus the number of columns of X.
        covariance_log_determinant: log det V.
        information_log_determinant: log det(Xᵀ·V⁻¹·X).
    """
    rss_term = residual_dof * np.log(rss)
    return np.asarray(rss_term + covariance_log_determinant + information_log_determinant)


def compute_aicc_penalty(
    effective_dof: FloatArray | float, row_count: float, *, min_denominator: float | None = None
) -> FloatArray:
    """Compute the AICc penalty 2·k·n / (n − k − 1) of Hurvich and Tsai (1989).

    Args:
        effective_dof: The model's number of parameters. k is one more, since σ² is estimated too.
        row_count: The sample size n.
        min_denominator: A positive floor for n − k − 1, which keeps the penalty finite for a nearly saturated model.
            If None, the penalty is NaN wherever the denominator is not positive.
    """
    denominator = np.asarray(row_count - effective_dof - 2)
    if min_denominator is not None:
        denominator = np.maximum(denominator, min_denominator)
    numerator = 2 * (effective_dof + 1) * row_count
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def compute_aicc(rss: FloatArray | float, effective_dof: FloatArray | float, row_count: float) -> FloatArray:
    """Compute AICc without the term log det V. It is NaN unless `row_count` exceeds `effective_dof + 2`."""
    deviance = compute_deviance(np.maximum(rss, MIN_RSS), row_count)
    return np.asarray(deviance + compute_aicc_penalty(effective_dof, row_count))


def compute_bic(rss: FloatArray, effective_dof: FloatArray, row_count: float) -> FloatArray:
    """Compute BIC (Schwarz 1978) without the term log det V. It is NaN unless `row_count` exceeds `effective_dof`."""
    penalty = (effective_dof + 1) * np.log(row_count)
    return np.where(row_count > effective_dof, compute_deviance(rss, row_count) + penalty, np.nan)

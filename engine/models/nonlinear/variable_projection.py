"""Elimination of the linear parameters from a separable least-squares problem.

This is variable projection (Golub and Pereyra 1973), with Kaufman's (1975) approximation of the Jacobian. The caller
must suppress numpy's floating-point warnings.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.models.nonlinear.batches import ProblemBatch
from engine.models.nonlinear.model_function import ModelFunction, zero_nonfinite_derivatives

RANK_TOLERANCE = 1e-13
"""A column is linearly dependent if orthogonalization leaves less than this fraction of its norm."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The least-squares solution for the linear parameters, at given values of the other parameters."""

    theta: FloatArray
    """All parameters, with the linear ones at their optimum. Shape (problem_count, parameter_count)."""
    orthonormal_basis: FloatArray
    """The orthonormalized basis functions, of shape (linear_parameter_count, problem_count, row_count)."""
    residuals: FloatArray
    """The weighted residuals, of shape (problem_count, row_count)."""
    rss: FloatArray
    """Shape (problem_count,). Infinite where the formula is undefined at some row."""


def compute_safe_norms(vectors: FloatArray) -> FloatArray:
    """Return the Euclidean norms along the last axis, rescaling where the squares would overflow or underflow.

    Such magnitudes occur for exp(−k·x) far from x = 0.
    """
    norms = np.sqrt(np.vecdot(vectors, vectors))
    is_extreme = (norms < 1e-140) | (norms > 1e140)
    if is_extreme.any():
        scales = np.abs(vectors[is_extreme]).max(axis=-1, keepdims=True).clip(min=np.finfo(float).tiny)
        norms[is_extreme] = scales[:, 0] * np.linalg.norm(vectors[is_extreme] / scales, axis=-1)
    return np.asarray(norms)


def compute_projection(function: ModelFunction, theta: FloatArray, batch: ProblemBatch) -> Projection:
    """Solve for the linear parameters by modified Gram–Schmidt, with the response as last column (Björck 1967).

    The coefficient of a linearly dependent column is set to zero.
    """
    columns = function.compiled_linear_basis(theta, batch.x)
    np.subtract(batch.y, columns[-1], out=columns[-1])
    columns = batch.apply_sqrt_weights(columns)
    linear_count = len(columns) - 1
    original_norms = compute_safe_norms(columns[:linear_count])

    # `r_factor` holds the strict upper triangle of R, and `inverse_norms` the reciprocals of its diagonal.
    r_factor = np.zeros((linear_count, linear_count + 1, len(theta)))
    inverse_norms = np.empty((linear_count, len(theta)))
    for j in range(linear_count):
        norm = compute_safe_norms(columns[j]) if j else original_norms[0]
        inverse_norms[j] = np.where(norm > RANK_TOLERANCE * original_norms[j], 1 / norm, 0.0)
        columns[j] *= inverse_norms[j, :, None]
        later_columns, column = columns[j + 1 :], columns[j]
        r_factor[j, j + 1 :] = np.vecdot(later_columns, column)
        later_columns -= r_factor[j, j + 1 :, :, None] * column

    coefficients = np.zeros((linear_count, len(theta)))
    for j in reversed(range(linear_count)):
        solved_sum = (r_factor[j, :linear_count] * coefficients).sum(axis=0)
        coefficients[j] = (r_factor[j, linear_count] - solved_sum) * inverse_norms[j]

    theta = theta.copy()
    theta[:, function.get_parameter_indices(function.linear_parameters)] = coefficients.T
    rss = np.vecdot(columns[-1], columns[-1])
    rss[~(np.isfinite(rss) & np.isfinite(theta).all(axis=1))] = np.inf
    return Projection(theta, columns[:linear_count], columns[-1], rss)


def build_normal_equations(
    function: ModelFunction, projection: Projection, batch: ProblemBatch
) -> tuple[FloatArray, FloatArray]:
    """Build the normal equations of the q nonlinear parameters, with the linear basis projected out of the Jacobian J.

    A positive parameter is represented by its logarithm.

    Returns:
        JᵀJ, of shape (problem_count, q, q), and Jᵀr for the residuals r, of shape (problem_count, q).
    """
    jacobian = function.compiled_nonlinear_jacobian(projection.theta, batch.x)
    jacobian = batch.apply_sqrt_weights(zero_nonfinite_derivatives(jacobian))
    removed_magnitudes = np.zeros(jacobian.shape[:2])
    for basis_vector in projection.orthonormal_basis:
        components = np.vecdot(jacobian, basis_vector)
        jacobian -= components[..., None] * basis_vector
        removed_magnitudes += np.abs(components)
    # Only rounding error remains of a parameter that is confounded with a linear one, such as x0 in a·exp(x − x0).
    jacobian[np.sqrt(np.vecdot(jacobian, jacobian)) < 100 * RANK_TOLERANCE * removed_magnitudes] = 0.0
    if function.positive_parameters:
        indices = function.get_parameter_indices(function.nonlinear_parameters)
        jacobian *= np.where(function.is_positive[indices], projection.theta[:, indices], 1.0).T[..., None]
    gram = np.vecdot(jacobian[:, None], jacobian).transpose(2, 0, 1)
    return gram, np.vecdot(jacobian, projection.residuals).T

"""Linearization of a formula at given parameter values, from which leverages and standard errors follow.

The weighted Jacobian, augmented with the residuals as its last column, is reduced to its R factor by QR decomposition.
The singular value decomposition of that factor then gives the parameter directions that the data determine.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray, iterate_row_blocks
from engine.data.observations import Observations
from engine.models.nonlinear.batches import ProblemBatch
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.variable_projection import RANK_TOLERANCE, compute_safe_norms
from engine.progress import Job, Progress


@dataclass(frozen=True, eq=False)
class Linearization:
    """The first-order approximation of a least-squares problem in its free parameters."""

    whitening_matrix: FloatArray
    """Maps the weighted Jacobian to an orthonormal basis. Shape (rank, free_parameter_count)."""
    residual_coordinates: FloatArray
    """The coordinates of the weighted residuals in that basis, of shape (rank,). They are zero at a minimum."""
    is_confounded: BoolArray
    """True where other parameters can fully compensate for a change in this one. Shape (free_parameter_count,)."""
    rss: float
    """The weighted residual sum of squares, or NaN if the formula is undefined at some row."""

    @property
    def rank(self) -> int:
        """The number of parameter directions that the data determine."""
        return len(self.whitening_matrix)

    @property
    def gauss_newton_step(self) -> FloatArray:
        """The step to the minimum of the linearized problem, of shape (free_parameter_count,)."""
        step: FloatArray = self.residual_coordinates @ self.whitening_matrix
        return step

    @property
    def predicted_rss_reduction(self) -> float:
        """The reduction of the RSS that the linearization predicts for `gauss_newton_step`."""
        return float(self.residual_coordinates @ self.residual_coordinates)


def build_augmented_jacobian(function: ModelFunction, theta: FloatArray, batch: ProblemBatch) -> FloatArray:
    """Return the weighted Jacobian and residuals [J r], of shape (problem_count, row_count, free parameters + 1)."""
    columns = function.compute_jacobian_and_values(theta, batch.x)
    columns[-1] = batch.y - columns[-1]
    with np.errstate(all="ignore"):
        return batch.apply_sqrt_weights(columns).transpose(1, 2, 0)


def _compute_r_factors(matrices: FloatArray) -> FloatArray:
    """Return the square R factor of each matrix, padding with zero rows if there are fewer rows than columns."""
    problem_count, row_count, column_count = matrices.shape
    if row_count < column_count:
        padding = np.zeros((problem_count, column_count - row_count, column_count))
        matrices = np.concatenate([matrices, padding], axis=1)
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def build_linearizations(augmented_jacobian: FloatArray) -> list[Linearization]:
    """Build the linearization of each problem.

    Args:
        augmented_jacobian: A finite result of `build_augmented_jacobian`, or any array whose columns have the same
            inner products.
    """
    r_factors = _compute_r_factors(augmented_jacobian)
    jacobian_factors = r_factors[:, :-1, :-1]
    with np.errstate(all="ignore"):
        column_norms = compute_safe_norms(jacobian_factors.mT)
    # An infinite norm scales a vanishing column to exactly zero.
    column_norms[column_norms < 1e-300] = np.inf
    left_vectors, singular_values, right_vectors = np.linalg.svd(jacobian_factors / column_norms[:, None])
    is_determined = singular_values > RANK_TOLERANCE
    with np.errstate(all="ignore"):
        whitening_matrices = right_vectors / singular_values[..., None] / column_norms[:, None]
    coordinates = np.vecdot(left_vectors.mT, r_factors[:, None, :-1, -1])
    is_confounded = ((np.abs(right_vectors) > 1e-6) & ~is_determined[..., None]).any(axis=1)
    residuals = augmented_jacobian[..., -1]
    rss = np.vecdot(residuals, residuals).tolist()
    return [
        Linearization(whitening_matrices[index, :rank], coordinates[index, :rank], is_confounded[index], rss[index])
        for index, rank in enumerate(is_determined.sum(axis=1).tolist())
    ]


def linearize_at(function: ModelFunction, theta: FloatArray, observations: Observations) -> Job[Linearization]:
    """Linearize `function` at the single vector `theta`, in blocks of rows so that memory use is bounded.

    If the formula is undefined or overflows at some row, the result has rank 0 and an RSS of NaN.
    """
    free_count = len(function.free_parameters)
    accumulated = np.empty((1, 0, free_count + 1))
    for block in iterate_row_blocks(0, len(observations), free_count + 1):
        columns = build_augmented_jacobian(function, theta[None], ProblemBatch.from_observations(observations[block]))
        if not (np.isfinite(columns).all() and np.abs(columns[..., -1]).max() < 1e150):
            return Linearization(np.empty((0, free_count)), np.empty(0), np.ones(free_count, bool), np.nan)
        # The R factor of the earlier rows has the same inner products as those rows.
        accumulated = np.concatenate([_compute_r_factors(accumulated), columns], axis=1) if block.start else columns
        yield Progress(block.stop / len(observations))
    return build_linearizations(accumulated)[0]

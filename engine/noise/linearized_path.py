"""A family's candidates as nested linear regressions, so that trying another noise model needs no refit.

Polynomials are nested regressions already. A nonlinear model is linearized about its fit. A spline is replaced by its
Demmler–Reinsch (1975) basis, truncated at each candidate's effective degrees of freedom.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations
from engine.models.base import FitPath, FittedModel, build_nested_filter_factors
from engine.models.selection_rules import LARGE_SAMPLE_SIZE, estimate_roundoff_mse, find_first_minimum, select_by_f_test
from engine.noise.likelihood import MIN_RSS, compute_aicc, compute_bic

MIN_RESIDUAL_DOF = 2
"""Candidates that leave fewer degrees of freedom are omitted, except the simplest."""


@dataclass(frozen=True, eq=False)
class LinearizedPath:
    """Nested linear regressions that approximate the candidates of a `FitPath`.

    Candidate i regresses the response on the first `column_counts[i]` columns of a common basis. The response is
    stored as `coefficients @ basis + residuals`, which keeps the precision of residuals that are small relative to it.
    """

    model: FittedModel
    """The model whose whitened Jacobian spans the basis."""
    basis_transform: FloatArray
    """Shape (column_count, model.column_count). Maps the whitened Jacobian to the basis."""
    coefficient_offset: FloatArray
    """Shape (model.column_count,). The change to the model's coefficients that gives the stored residuals."""
    coefficients: FloatArray
    """Shape (column_count,)."""
    complexity_indices: IntArray
    """Shape (candidate_count,), as are `effective_dof` and `column_counts`."""
    effective_dof: FloatArray
    column_counts: IntArray
    roundoff_mse: float
    """The mean squared residual of an exact fit."""

    def build_augmented_matrix(self, observations: Observations) -> FloatArray:
        """Return the basis at `observations` with the residuals appended, of shape (column_count + 1, row_count)."""
        jacobian = self.model.compute_whitened_jacobian(observations.x)
        residuals = self.model.compute_residuals(observations) - self.coefficient_offset @ jacobian
        return np.vstack([self.basis_transform @ jacobian, residuals])

    def reconstruct_response(self, augmented_matrix: FloatArray) -> FloatArray:
        """Return the response of each row of `augmented_matrix`, of shape (row_count,)."""
        return np.asarray(self.coefficients @ augmented_matrix[:-1] + augmented_matrix[-1])

    def compute_rss_and_log_determinants(self, r_factors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute each candidate's residual sum of squares, and the log determinant of its information matrix.

        Args:
            r_factors: Upper triangular factors of whitened augmented matrices, of shape
                (..., column_count + 1, column_count + 1).

        Returns:
            Two arrays of shape (..., candidate_count).
        """
        effects = r_factors @ np.append(self.coefficients, 1.0)
        rss = np.cumsum(effects[..., ::-1] ** 2, axis=-1)[..., ::-1]
        pivots = np.abs(np.diagonal(r_factors, axis1=-2, axis2=-1))
        log_squared_pivots = 2 * np.log(pivots.clip(min=1e-300))
        log_determinants = np.cumsum(log_squared_pivots, axis=-1) - log_squared_pivots
        return rss[..., self.column_counts].clip(min=MIN_RSS), log_determinants[..., self.column_counts]

    def select_candidate(
        self, rss: FloatArray, row_count: int, total_weight: FloatArray | float, is_allowed: BoolArray | bool = True
    ) -> IntArray:
        """Select a candidate without cross-validation: by F tests in a small sample, and by BIC in a large one.

        `rss` has shape (..., candidate_count). `total_weight` and the returned indices have shape (...).
        """
        rss = self._clip_to_roundoff(rss, total_weight)
        if row_count < LARGE_SAMPLE_SIZE:
            return select_by_f_test(rss, self.effective_dof, row_count, is_allowed)
        return find_first_minimum(compute_bic(rss, self.effective_dof, row_count), is_allowed)

    def select_pilot_candidate(self, rss: FloatArray, row_count: int, total_weight: FloatArray | float) -> IntArray:
        """Select the candidate whose residuals estimate the noise. The arguments are as in `select_candidate`.

        A penalized family is selected by AICc, since its signal is spread over many small effects that BIC would drop.
        """
        if not self.model.family.capabilities.is_penalized:
            return self.select_candidate(rss, row_count, total_weight)
        rss = self._clip_to_roundoff(rss, total_weight)
        return find_first_minimum(compute_aicc(rss, self.effective_dof, row_count))

    def _clip_to_roundoff(self, rss: FloatArray, total_weight: FloatArray | float) -> FloatArray:
        """Raise `rss` to the rounding level, so that all exact fits tie."""
        return np.fmax(rss, self.roundoff_mse * np.asarray(total_weight)[..., None])

    def compute_residuals_and_leverages(
        self, augmented_matrix: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Compute the weighted residuals and the leverages under `weights`, of shape (candidate_count, row_count)."""
        sqrt_weights = np.sqrt(weights)
        orthonormal_basis = np.asarray(np.linalg.qr((augmented_matrix[:-1] * sqrt_weights).T)[0]).T
        response = self.reconstruct_response(augmented_matrix) * sqrt_weights
        filter_factors = build_nested_filter_factors(self.column_counts, len(orthonormal_basis))
        effects = filter_factors * (orthonormal_basis @ response)
        return response - effects @ orthonormal_basis, filter_factors @ orthonormal_basis**2

    def restrict_to_neighborhood(self, candidate_index: int, column_radius: int) -> LinearizedPath:
        """Return the path of the candidates within `column_radius` columns of the one at `candidate_index`.

        The columns before that neighborhood keep their coefficients, and are not refitted.
        """
        center = int(self.column_counts[candidate_index])
        is_neighbor = np.abs(self.column_counts - center) <= column_radius
        start, stop = max(center - column_radius, 0), int(self.column_counts[is_neighbor].max())
        return replace(
            self,
            basis_transform=self.basis_transform[start:stop],
            coefficient_offset=self.coefficient_offset - self.coefficients[stop:] @ self.basis_transform[stop:],
            coefficients=self.coefficients[start:stop],
            complexity_indices=self.complexity_indices[is_neighbor],
            effective_dof=self.effective_dof[is_neighbor],
            column_counts=self.column_counts[is_neighbor] - start,
        )


def _build_unpenalized_basis(fit_path: FitPath) -> tuple[FittedModel, FloatArray, IntArray, IntArray]:
    """Return the model, basis transform, complexity indices and column counts for an unpenalized family."""
    column_counts = fit_path.effective_dof.round().astype(np.intp)
    max_column_count = len(fit_path.observations) - MIN_RESIDUAL_DOF
    candidate_count = max(int(np.count_nonzero(column_counts <= max_column_count)), 1)
    complexity_indices = fit_path.complexity_indices[:candidate_count]
    model = fit_path.get_model(complexity_indices[-1])
    identity = np.eye(model.column_count)
    return model, identity, np.array(complexity_indices), column_counts[:candidate_count].clip(max=len(identity))


def _build_demmler_reinsch_basis(fit_path: FitPath) -> tuple[FittedModel, FloatArray, IntArray, IntArray]:
    """Return the model, basis transform, complexity indices and column counts for a penalized family."""
    effective_dof, observations = fit_path.effective_dof, fit_path.observations
    middle_index = int(np.searchsorted(effective_dof, effective_dof[-1] / 2))
    model = fit_path.get_model(fit_path.complexity_indices[middle_index])
    jacobian = model.compute_whitened_jacobian(observations.x)
    # The eigenvalues are the smoother's shrinkage factors, so the smoothest directions come last.
    eigenvalues, eigenvectors = np.linalg.eigh((jacobian * observations.weights) @ jacobian.T)
    rank = min(int(np.count_nonzero(eigenvalues > 1e-9)), max(len(observations) // 2, 2))
    basis_transform = (eigenvectors[:, ::-1][:, :rank] / np.sqrt(eigenvalues[::-1][:rank])).T
    column_counts, first_indices = np.unique(effective_dof.round().astype(np.intp).clip(max=rank), return_index=True)
    complexity_indices = np.array(fit_path.complexity_indices)[first_indices]
    return model, basis_transform[: column_counts[-1]], complexity_indices, column_counts


def linearize_path(fit_path: FitPath) -> LinearizedPath:
    """Approximate the candidates of `fit_path` by nested linear regressions on the residuals of the simplest one."""
    is_penalized = fit_path.family.capabilities.is_penalized
    build_basis = _build_demmler_reinsch_basis if is_penalized else _build_unpenalized_basis
    model, basis_transform, complexity_indices, column_counts = build_basis(fit_path)
    observations = fit_path.observations
    simplest_model = fit_path.get_model(fit_path.complexity_indices[0])
    weighted_basis = (basis_transform @ model.compute_whitened_jacobian(observations.x)) * observations.weights
    return LinearizedPath(
        model=model,
        basis_transform=basis_transform,
        coefficient_offset=weighted_basis @ model.compute_residuals(observations) @ basis_transform,
        coefficients=weighted_basis @ simplest_model.compute_residuals(observations),
        complexity_indices=complexity_indices,
        effective_dof=column_counts.astype(np.float64),
        column_counts=column_counts,
        roundoff_mse=estimate_roundoff_mse(observations),
    )

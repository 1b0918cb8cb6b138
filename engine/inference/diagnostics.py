"""Residual diagnostics of the final model: standardized residuals, influential rows and normal quantiles."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import ndtri

from engine.arrays import FloatArray, IntArray, iterate_row_blocks
from engine.inference.result import FitResult
from engine.progress import Job, Progress

MAX_INFLUENTIAL_ROWS = 10
MAX_QQ_POINTS = 1000


@dataclass(frozen=True, eq=False)
class ResidualDiagnostics:
    """The values that the residual plots and the table of influential rows show."""

    fitted_values: FloatArray
    """Shape (row_count,), in the original units of y."""
    standardized_residuals: FloatArray
    """Shape (row_count,). Each residual divided by its own SD, which allows for its noise variance and its leverage."""
    influential_indices: IntArray
    """The rows whose Cook's (1977) distance exceeds 4 / row_count: up to `MAX_INFLUENTIAL_ROWS`, the largest first."""
    cooks_distances: FloatArray
    """The distance of each row in `influential_indices`."""
    normal_quantiles: FloatArray
    residual_quantiles: FloatArray
    """With `normal_quantiles`, the points of the normal Q–Q plot."""


def _compute_scaled_residuals(fit_result: FitResult, fitted_values: FloatArray) -> FloatArray:
    """Divide each residual by the estimated SD of its row's noise. An exact or saturated fit gives zeros."""
    observations, noise_model = fit_result.observations, fit_result.noise_model
    precisions = observations.weights if noise_model.is_weighted else 1 / noise_model.compute_variances(observations)
    residuals = (observations.y - fitted_values) * np.sqrt(precisions)
    is_exact = np.isnan(fit_result.residual_sd) or not fit_result.residual_sd or not residuals.any()
    residuals *= 0.0 if is_exact else np.sqrt(fit_result.residual_dof / (residuals @ residuals))
    return residuals


def _compute_qq_points(residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the normal quantiles at Blom's (1958) plotting positions, and the matching sorted `residuals`."""
    row_count = len(residuals)
    if row_count <= MAX_QQ_POINTS:
        ranks = np.arange(row_count)
    else:
        # Geometric spacing from both ends keeps every point in the tails.
        lower_ranks = np.geomspace(1, row_count / 2, MAX_QQ_POINTS // 2).astype(np.intp) - 1
        ranks = np.union1d(lower_ranks, row_count - 1 - lower_ranks)
    normal_quantiles = np.asarray(ndtri((ranks + 0.625) / (row_count + 0.25)), np.float64)
    return normal_quantiles, np.sort(residuals)[ranks]


def compute_residual_diagnostics(fit_result: FitResult) -> Job[ResidualDiagnostics]:
    """Compute the diagnostics of `fit_result`, in blocks of rows to bound the memory used."""
    observations, effective_dof = fit_result.observations, fit_result.model.effective_dof
    fitted_values = fit_result.model.predict(observations.x)
    residuals = _compute_scaled_residuals(fit_result, fitted_values)

    top_indices, top_distances = np.arange(0), np.zeros(0)
    for block in iterate_row_blocks(0, len(observations), int(effective_dof) + 1):
        _, unit_leverages = fit_result.compute_variance_and_leverage(observations.x[:, block])
        leverages = (unit_leverages * observations.weights[block]).clip(max=1 - 1e-12)
        residuals[block] /= np.sqrt(1 - leverages)
        distances = residuals[block] ** 2 * leverages / ((1 - leverages) * max(effective_dof, 1))
        threshold = top_distances[-1] if len(top_distances) == MAX_INFLUENTIAL_ROWS else 4 / len(observations)
        new_indices = np.flatnonzero(distances > threshold)
        top_indices = np.append(top_indices, new_indices + block.start)
        top_distances = np.append(top_distances, distances[new_indices])
        order = np.argsort(-top_distances)[:MAX_INFLUENTIAL_ROWS]
        top_indices, top_distances = top_indices[order], top_distances[order]
        yield Progress(0.8 * block.stop / len(observations))
    fitted_values = fit_result.dataset.to_original_scale(fitted_values)
    return ResidualDiagnostics(fitted_values, residuals, top_indices, top_distances, *_compute_qq_points(residuals))

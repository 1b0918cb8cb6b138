"""The covariance of a fitted model's coefficients under its noise model, from which every interval follows."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import FloatArray, iterate_row_blocks
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.distributions import compute_t_critical_value
from engine.model_selection.replicate_statistics import LackOfFitAnalysis
from engine.models.base import FittedModel
from engine.models.selection_rules import estimate_roundoff_mse
from engine.noise.autocorrelation import (
    LagProductAccumulator,
    apply_ar_filter,
    compute_ar_coefficients,
    compute_cholesky_factors,
    compute_innovations,
)
from engine.noise.model import Autocorrelation, NoiseModel
from engine.noise.variance_functions import CONSTANT_VARIANCE
from engine.progress import Job, Progress

MIN_DOF = 3.0
"""The floor for degrees of freedom that are reduced for autocorrelation."""
LACK_OF_FIT_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class FitUncertainty:
    """The covariance and the variance components of a fit. Variances refer to a row of relative variance 1."""

    covariance_scale: float
    """The factor that converts `unscaled_covariance` to the covariance of the coefficients."""
    reading_variance: float
    """The variance of a single reading, which averaging reduces."""
    dof: float
    """The degrees of freedom of `covariance_scale`. They are infinite if σ is known."""
    unscaled_covariance: FloatArray | None = None
    """Shape (column_count, column_count), for the columns of the whitened Jacobian. None stands for the identity."""
    between_level_variance: float = 0.0
    """The variance of an error that all replicates of a level share, which averaging does not reduce."""
    variance_inflation: float = 1.0
    """The factor by which `covariance_scale` was raised for a systematic pattern in the residuals."""
    squared_bias: float = 0.0
    """The mean squared bias of the model, estimated with a more flexible one."""
    reading_dof: float | None = None
    """The degrees of freedom of `reading_variance`, if they differ from `dof`."""
    note: str = ""
    """Text for the user about how the intervals were computed."""

    def compute_critical_value(self, confidence_level: float) -> float:
        """Compute the two-sided critical value of Student's t for the fitted values and the parameters."""
        return float(compute_t_critical_value(self.dof, confidence_level))

    def compute_reading_critical_value(self, confidence_level: float) -> float:
        """Compute the two-sided critical value of Student's t for the noise of a new reading."""
        return float(compute_t_critical_value(self.reading_dof or self.dof, confidence_level))

    def propagate_variance(self, gradients: FloatArray) -> FloatArray:
        """Compute the variances of quantities by the delta method.

        `gradients` has shape (column_count, quantity_count). For fitted values, it is the whitened Jacobian.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            products = gradients if self.unscaled_covariance is None else self.unscaled_covariance @ gradients
            return np.asarray(self.covariance_scale * np.einsum("kn,kn->n", products, gradients))


class CovarianceAccumulator:
    """Accumulates the covariance of Σ influence[:, i]·ε[i], for independent or AR(1) noise ε of unit variance."""

    def __init__(self, column_count: int) -> None:
        self.covariance = np.zeros((column_count, column_count))
        self._filter_state = np.zeros(column_count)

    def add(self, influence: FloatArray, ar_coefficients: FloatArray | None) -> None:
        """Add the next block of rows.

        Args:
            influence: Shape (column_count, row_count).
            ar_coefficients: Each row's correlation with the previous row, or None for independent rows.
        """
        lag0_products = influence @ influence.T
        if ar_coefficients is None:
            self.covariance += lag0_products
            return
        filter_input = influence.copy()
        filter_input[:, 0] += ar_coefficients[0] * self._filter_state
        # For each row, the sum of the influences up to that row, weighted by their correlations with it.
        cumulative_influence = apply_ar_filter(filter_input, ar_coefficients)
        cross_products = influence @ cumulative_influence.T
        self.covariance += cross_products + cross_products.T - lag0_products
        self._filter_state = cumulative_influence[:, -1]


def _compute_sandwich_covariance(
    model: FittedModel, observations: Observations, variances: FloatArray, ar_coefficients: FloatArray | None
) -> Job[FloatArray]:
    """Compute G·W·V·W·Gᵀ (Huber 1967; White 1980), plus the contribution of any penalty as a prior (Wahba 1983).

    G is the whitened Jacobian, W holds the weights of the fit, and V is given by `variances` and `ar_coefficients`.
    """
    column_count = model.column_count
    accumulator = CovarianceAccumulator(column_count)
    information = np.zeros((column_count, column_count))
    for block in iterate_row_blocks(0, len(observations), max(column_count, 1)):
        jacobian = model.compute_whitened_jacobian(observations.x[:, block])
        weighted_jacobian = jacobian * observations.weights[block]
        information += weighted_jacobian @ jacobian.T
        influence = weighted_jacobian * np.sqrt(variances[block])
        accumulator.add(influence, None if ar_coefficients is None else ar_coefficients[block])
        yield Progress(block.stop / len(observations))
    penalty = np.eye(column_count) - information
    return np.asarray(accumulator.covariance + penalty * np.mean(variances * observations.weights))


@dataclass(frozen=True, eq=False)
class GlsFit:
    """A generalized least-squares fit, in terms of the coefficients on a model's whitened Jacobian."""

    coefficient_shift: FloatArray
    """Shape (column_count,). The generalized coefficients minus the model's."""
    covariance: FloatArray
    """Shape (column_count, column_count), for noise of unit variance."""
    rss: float


def fit_gls(model: FittedModel, subset: RowSubset, autocorrelation: Autocorrelation) -> Job[GlsFit]:
    """Regress the residuals of `model` on its whitened Jacobian by generalized least squares (Aitken 1935)."""
    order, positions = autocorrelation.sort_rows(subset.row_indices)
    observations, column_count = subset.observations[order], model.column_count
    accumulator = LagProductAccumulator(column_count + 1)
    for block in iterate_row_blocks(0, len(observations), column_count):
        batch = observations[block]
        augmented_matrix = np.vstack([model.compute_whitened_jacobian(batch.x), model.compute_residuals(batch)])
        accumulator.add(augmented_matrix * np.sqrt(batch.weights), positions[block])
        yield Progress(block.stop / len(observations))
    (gram,), _ = accumulator.compute_whitened_grams(np.array([autocorrelation.rho]))
    r_factor = compute_cholesky_factors(gram)
    inverse = np.linalg.inv(r_factor[:-1, :-1])
    return GlsFit(inverse @ r_factor[:-1, -1], inverse @ inverse.T, float(r_factor[-1, -1] ** 2))


def should_use_gls(model: FittedModel, noise_model: NoiseModel) -> bool:
    """Return whether the fit itself, and not only its intervals, should allow for the autocorrelation.

    Only linear least squares qualifies: a penalty, or a nonlinear model's misfit, would distort the estimates.
    """
    autocorrelation = noise_model.autocorrelation
    return bool(autocorrelation and autocorrelation.is_along_x and model.family.capabilities.is_linear_least_squares)


def _adjust_for_lack_of_fit(
    uncertainty: FitUncertainty, residuals: Observations, effective_dof: float, roundoff_rss: float
) -> FitUncertainty:
    """Return the variance components of a one-way random-effects model (Searle 1971) if lack of fit is significant.

    `residuals` holds the weighted observations with their residuals as y.
    """
    analysis = LackOfFitAnalysis.from_observations(residuals)
    rss = np.array(residuals.y**2 @ residuals.weights)
    lack_of_fit_ss = float(analysis.compute_lack_of_fit_ss(rss))
    p_value = float(analysis.compute_p_value(rss, np.array(effective_dof)))
    if not (lack_of_fit_ss > roundoff_rss and p_value < LACK_OF_FIT_ALPHA):
        return uncertainty
    lack_of_fit_dof = analysis.level_count - effective_dof
    between_mean_square = lack_of_fit_ss / lack_of_fit_dof
    within_mean_square = analysis.pure_error_ss / analysis.pure_error_dof
    return replace(
        uncertainty,
        covariance_scale=between_mean_square,
        reading_variance=within_mean_square,
        between_level_variance=(between_mean_square - within_mean_square) * analysis.level_count / analysis.row_count,
        dof=lack_of_fit_dof,
        note=(
            f"The replicates agree with each other more than with the curve (lack of fit, p = {p_value:.2g}), "
            f"so the intervals rest on the means of the {analysis.level_count:,} levels."
        ),
    )


def _estimate_autocorrelated_uncertainty(
    model: FittedModel, subset: RowSubset, noise_model: NoiseModel, variances: FloatArray
) -> Job[FitUncertainty]:
    """Estimate the uncertainty under AR(1) noise, by generalized least squares or by the sandwich estimator."""
    autocorrelation = noise_model.autocorrelation
    assert autocorrelation
    if should_use_gls(model, noise_model):
        gls_fit = yield from fit_gls(model, subset, autocorrelation)
        covariance, rss = gls_fit.covariance, gls_fit.rss
    else:
        order, positions = autocorrelation.sort_rows(subset.row_indices)
        observations, variances = subset.observations[order], variances[order]
        ar_coefficients = compute_ar_coefficients(autocorrelation.rho, positions)
        covariance = yield from _compute_sandwich_covariance(model, observations, variances, ar_coefficients)
        residuals = model.compute_residuals(observations)
        innovations, _ = compute_innovations(residuals / np.sqrt(variances), positions, autocorrelation.rho)
        rss = float(innovations @ innovations)
        if not autocorrelation.is_along_x:
            # The model absorbs little of such noise, so a much larger whitened RSS would be due to a step or a drift.
            rss = min(rss, 1.5 * float(residuals**2 @ (1 / variances)))
    residual_dof = len(subset) - model.effective_dof
    reading_dof = residual_dof / autocorrelation.dof_reduction_factor
    # Along x the covariance depends on ρ, whose uncertainty sets the degrees of freedom (Satterthwaite 1946).
    model_dof = residual_dof / (2 * autocorrelation.variance_inflation) if autocorrelation.is_along_x else reading_dof
    model_dof, reading_dof = np.maximum([model_dof, reading_dof], MIN_DOF).tolist()
    return FitUncertainty(rss / residual_dof, rss / residual_dof, model_dof, covariance, reading_dof=reading_dof)


def estimate_uncertainty(
    model: FittedModel, subset: RowSubset, noise_model: NoiseModel, *, absolute_sigma: bool
) -> Job[FitUncertainty]:
    """Estimate the uncertainty of `model` under `noise_model`.

    Args:
        model: The fitted model.
        subset: The rows that `model` was fitted to, with the weights of the fit.
        noise_model: The variance function and the autocorrelation.
        absolute_sigma: Whether the weights are exact reciprocal variances, so that no scale is estimated.
    """
    observations, residual_dof = subset.observations, len(subset) - model.effective_dof
    if residual_dof < 0.5 and not absolute_sigma:
        note = "There are as many terms as rows, so there are no intervals."
        return FitUncertainty(np.nan, np.nan, np.nan, note=note)
    has_optimal_weights = noise_model.is_weighted or noise_model.variance_function is CONSTANT_VARIANCE
    noise_weighted = (
        observations
        if has_optimal_weights
        else replace(observations, explicit_weights=1 / noise_model.compute_variances(observations))
    )
    if noise_model.autocorrelation and not absolute_sigma:
        return (yield from _estimate_autocorrelated_uncertainty(model, subset, noise_model, 1 / noise_weighted.weights))

    if absolute_sigma:
        uncertainty = FitUncertainty(1.0, 1.0, np.inf)
    elif has_optimal_weights:
        variance = model.rss / residual_dof
        uncertainty = FitUncertainty(variance, variance, residual_dof)
    else:
        covariance = yield from _compute_sandwich_covariance(model, observations, 1 / noise_weighted.weights, None)
        variance = float(model.compute_residuals(observations) ** 2 @ noise_weighted.weights) / residual_dof
        uncertainty = FitUncertainty(variance, variance, residual_dof, covariance)
    if not subset.has_replicates:
        return uncertainty
    residuals = replace(noise_weighted, y=model.compute_residuals(observations))
    roundoff_rss = estimate_roundoff_mse(observations) * residuals.total_weight
    return _adjust_for_lack_of_fit(uncertainty, residuals, model.effective_dof, roundoff_rss)

"""The AICc of a model together with its noise model, by which different families are compared."""

import numpy as np

from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.model_selection.replicate_statistics import LackOfFitAnalysis
from engine.models.base import FittedModel
from engine.models.selection_rules import estimate_roundoff_mse
from engine.noise.autocorrelation import compute_innovations
from engine.noise.likelihood import MIN_RSS, compute_aicc_penalty, compute_deviance
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import VarianceFunction
from engine.noise.variance_selection import HETEROSCEDASTICITY_PENALTY

MIN_AICC_DENOMINATOR = 1.5
"""Keeps the AICc penalty finite, so that a nearly saturated model can still be selected on very few rows."""
PARAMETER_PENALTY = 2.0
"""The AIC penalty for one parameter."""


def is_dilution_series(observations: Observations) -> bool:
    """Return whether x is a single nonnegative feature with few levels, most of which are close to zero."""
    levels = np.unique(observations.subsample(500).x[0])
    is_skewed = np.median(levels) < levels[-1] / 8
    return bool(len(observations.x) == 1 and len(levels) <= 20 and levels[0] >= 0 and is_skewed)


def compute_complexity_penalty(effective_dof: float, row_count: int) -> float:
    """Compute the AICc penalty, with its denominator limited to `MIN_AICC_DENOMINATOR` or more."""
    return float(compute_aicc_penalty(effective_dof, row_count, min_denominator=MIN_AICC_DENOMINATOR))


def _compute_variance_penalty(variance_function: VarianceFunction, observations: Observations) -> float:
    """Compute the penalty for the estimated parameters of `variance_function`."""
    if not variance_function.parameter_count:
        return 0.0
    # On a dilution series, a growing variance is a priori as likely as a constant one.
    first_parameter_penalty = 0.0 if is_dilution_series(observations) else HETEROSCEDASTICITY_PENALTY
    return first_parameter_penalty + PARAMETER_PENALTY * (variance_function.parameter_count - 1)


def _compute_random_effects_deviance(residuals: Observations, rss: float, roundoff_rss: float) -> float:
    """Compute the deviance of a one-way random-effects model, in which the replicates of a level share an error.

    It includes the penalty for the between-level variance, and is infinite if that variance is not positive.
    """
    analysis = LackOfFitAnalysis.from_observations(residuals)
    between_ss, within_ss = float(analysis.compute_lack_of_fit_ss(np.array(rss))), analysis.pure_error_ss
    if not (within_ss > roundoff_rss and between_ss * analysis.pure_error_dof > within_ss * analysis.level_count):
        return np.inf
    between_deviance = compute_deviance(between_ss, analysis.level_count)
    return float(between_deviance + compute_deviance(within_ss, analysis.pure_error_dof)) + PARAMETER_PENALTY


def compute_model_aicc(model: FittedModel, subset: RowSubset, noise_model: NoiseModel) -> float:
    """Compute the AICc of `model` under `noise_model`. It is comparable between any two such pairs on `subset`."""
    inliers = subset.without_rows(noise_model.outlier_indices)
    observations = inliers.observations
    variances, residuals = noise_model.compute_variances(observations), model.compute_residuals(observations)
    whitened_residuals = residuals / np.sqrt(variances)
    log_determinant = float(np.log(variances).sum())
    noise_penalty = _compute_variance_penalty(noise_model.variance_function, observations)
    if autocorrelation := noise_model.autocorrelation:
        order, positions = autocorrelation.sort_rows(inliers.row_indices)
        whitened_residuals, correlation_log_determinant = compute_innovations(
            whitened_residuals[order], positions, autocorrelation.rho
        )
        log_determinant += correlation_log_determinant
        noise_penalty += PARAMETER_PENALTY

    roundoff_rss = estimate_roundoff_mse(observations) * float((1 / variances).sum()) + MIN_RSS
    rss = max(float(whitened_residuals @ whitened_residuals), roundoff_rss)
    deviance = float(compute_deviance(rss, len(inliers)))
    if subset.has_replicates and not autocorrelation:
        weighted_residuals = Observations(observations.x, residuals, 1 / variances)
        deviance = min(deviance, _compute_random_effects_deviance(weighted_residuals, rss, roundoff_rss))
    if len(noise_model.outlier_indices):
        # Each outlier is a draw from a component of probability 1 / row_count, which has a variance of its own.
        outliers = subset[np.isin(subset.row_indices, noise_model.outlier_indices)].observations
        outlier_magnitudes = np.abs(model.compute_residuals(outliers))
        noise_penalty += float(np.sum(2 * np.log(len(subset) * outlier_magnitudes + 1e-300) + 7))
    return deviance + log_determinant + noise_penalty + compute_complexity_penalty(model.effective_dof, len(inliers))

"""Widening of the intervals for a misspecified model, which leaves a systematic pattern in its residuals."""

from dataclasses import replace

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations, compute_design_point_means
from engine.data.row_subset import RowSubset
from engine.inference.covariance import MIN_DOF, FitUncertainty
from engine.models.base import FittedModel, ModelFamily
from engine.models.selection_rules import compute_f_test, estimate_roundoff_rss
from engine.noise.autocorrelation import (
    MIN_AUTOCORRELATION_ROWS,
    SCREENING_WINDOW_ROWS,
    compute_lag1_autocorrelation,
    select_central_window_by_x,
)
from engine.noise.model import NoiseModel
from engine.progress import Job

MIN_VARIANCE_INFLATION = 1.1
"""A smaller inflation is not applied."""
MAX_BIAS_SAMPLE_ROWS = 20_000
BIAS_TEST_ALPHA = 0.05


def compute_autocorrelations(values: FloatArray, max_lag: int) -> FloatArray:
    """Compute the autocorrelations of `values` about zero at lags 1 to `max_lag`, from the power spectrum."""
    # Zero padding keeps the circular correlation from wrapping around.
    padded_length = 1 << (len(values) + max_lag).bit_length()
    lag_products = np.fft.irfft(np.abs(np.fft.rfft(values, padded_length)) ** 2, padded_length)
    sum_of_squares = lag_products[0] or 1.0
    correlations: FloatArray = lag_products[1 : max_lag + 1] / sum_of_squares
    return correlations


def compute_residuals_sorted_by_x(
    model: FittedModel, observations: Observations, noise_model: NoiseModel
) -> FloatArray:
    """Compute one standardized residual for each distinct x, in ascending order of x.

    Residuals with equal x are pooled, so the result does not depend on the order of the rows.
    """
    variances = 1 / observations.weights if noise_model.is_weighted else noise_model.compute_variances(observations)
    residuals = model.compute_residuals(observations) / np.sqrt(variances)
    means = compute_design_point_means(Observations(observations.x, residuals)).observations
    return np.asarray(means.y * np.sqrt(means.weights))


def _has_residual_pattern(model: FittedModel, observations: Observations, noise_model: NoiseModel) -> bool:
    """Return whether the residuals have a significant lag-1 autocorrelation in the order of x."""
    residuals = compute_residuals_sorted_by_x(model, observations, noise_model)
    if len(residuals) < MIN_AUTOCORRELATION_ROWS:
        return False
    # Fitting a smooth model biases the autocorrelation of independent noise by about −effective_dof / row_count.
    critical_value = 2.5 / len(residuals) ** 0.5 - model.effective_dof / len(residuals)
    return compute_lag1_autocorrelation(residuals) > max(critical_value, 0.05)


def inflate_for_residual_autocorrelation(
    uncertainty: FitUncertainty, model: FittedModel, subset: RowSubset, noise_model: NoiseModel
) -> FitUncertainty:
    """Return `uncertainty` for the effective sample size, if the residuals are autocorrelated along a single x.

    The variance is inflated by 1 + 2·Σρ, summed over the lags before the first negative ρ, much as in Geyer (1992).
    """
    observations = subset.observations
    is_above_roundoff = uncertainty.reading_variance > estimate_roundoff_rss(observations) / len(observations)
    if len(observations.x) > 1 or not is_above_roundoff:
        return uncertainty
    # Large data are screened on a sample, for a broad pattern, and on a window, for a fine one.
    samples = (
        [subset]
        if len(subset) <= SCREENING_WINDOW_ROWS
        else [subset.subsample(SCREENING_WINDOW_ROWS), select_central_window_by_x(subset)]
    )
    if not any(_has_residual_pattern(model, sample.observations, noise_model) for sample in samples):
        return uncertainty
    residuals = compute_residuals_sorted_by_x(model, observations, noise_model)
    correlations = compute_autocorrelations(residuals, len(residuals) // 2)
    first_negative_index = np.append(correlations < 0, True).argmax()
    inflation = 1 + 2 * float(correlations[:first_negative_index].sum())
    if not inflation > MIN_VARIANCE_INFLATION:
        return uncertainty
    return replace(
        uncertainty,
        covariance_scale=uncertainty.covariance_scale * inflation,
        variance_inflation=inflation,
        dof=min(uncertainty.dof, max(len(residuals) / inflation, MIN_DOF)),
        reading_dof=uncertainty.dof,
    )


def estimate_squared_bias(model: FittedModel, reference_family: ModelFamily) -> Job[float]:
    """Estimate the mean squared bias of `model` from a `reference_family` that extends it to more flexible candidates.

    The estimate is the largest reduction in residual variance among the candidates that are significantly better.
    """
    sample = model.observations.subsample(MAX_BIAS_SAMPLE_ROWS)
    fit_path = yield from reference_family.fit(sample)
    rss, dof = fit_path.rss, fit_path.effective_dof
    model_index = min(int(np.searchsorted(dof, model.effective_dof)), len(dof) - 1)
    residual_dof = len(sample) - dof
    _, p_values = compute_f_test(rss[model_index] - rss, dof - dof[model_index], rss, residual_dof)
    with np.errstate(all="ignore"):
        variances = rss / residual_dof
    return float(variances[model_index] - variances[p_values < BIAS_TEST_ALPHA].min(initial=variances[model_index]))

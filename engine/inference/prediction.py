"""Predictions of y, with confidence and prediction intervals."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.inference.result import FitResult
from engine.inference.settings import InferenceSettings


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions in the original units of y. Every array but `x` has shape (point_count,)."""

    x: FloatArray
    """Shape (feature_count, point_count)."""
    y: FloatArray
    confidence_lower: FloatArray
    confidence_upper: FloatArray
    """The confidence interval covers the true curve."""
    prediction_lower: FloatArray
    prediction_upper: FloatArray
    """The prediction interval covers the mean of the new readings."""
    is_extrapolated: BoolArray
    reading_sd: FloatArray
    """The SD of the mean of the new readings."""


def predict_with_intervals(fit_result: FitResult, x: FloatArray, settings: InferenceSettings) -> Predictions:
    """Predict y at `x`, of shape (feature_count, point_count). The intervals are symmetric on the scale of the fit."""
    dataset, uncertainty = fit_result.dataset, fit_result.uncertainty
    fitted_values = fit_result.model.predict(x)
    model_variance, leverage = fit_result.compute_variance_and_leverage(x)
    reading_variance = fit_result.compute_reading_variance(x, settings.reading_count, settings.reading_sigma)
    with np.errstate(all="ignore"):
        reading_sd = np.sqrt(reading_variance)
        confidence_half_width = uncertainty.compute_critical_value(settings.confidence_level) * np.sqrt(model_variance)
        reading_half_width = uncertainty.compute_reading_critical_value(settings.confidence_level) * reading_sd
        # The two variances may have different degrees of freedom, so each takes its own t (Banerjee 1960). With
        # equal degrees of freedom this is the textbook interval.
        prediction_half_width = np.hypot(confidence_half_width, reading_half_width)
        return Predictions(
            x=x,
            y=dataset.to_original_scale(fitted_values),
            confidence_lower=dataset.to_original_scale(fitted_values - confidence_half_width),
            confidence_upper=dataset.to_original_scale(fitted_values + confidence_half_width),
            prediction_lower=dataset.to_original_scale(fitted_values - prediction_half_width),
            prediction_upper=dataset.to_original_scale(fitted_values + prediction_half_width),
            is_extrapolated=fit_result.is_extrapolation(x, leverage),
            reading_sd=reading_sd / dataset.convert_sigma_to_fit_scale(np.ones(len(fitted_values)), fitted_values),
        )

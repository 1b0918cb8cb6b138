"""Sentences that describe the noise model of the final fit."""

import numpy as np

from engine import pipeline
from engine.data.column_settings import Weighting
from engine.formatting import format_number
from engine.graph.node import node
from engine.inference.result import FitResult
from engine.noise.variance_functions import CONSTANT_VARIANCE, EffectiveVariance, KnownVariance, PowerVariance
from engine.pipeline.context import Context

WEIGHTING_LABELS: frozendict[Weighting, str] = frozendict(
    {"auto": "Automatic", "none": "None", "sigma": "1/σ²", "1/x": "1/x", "1/x2": "1/x²", "1/y": "1/y", "1/y2": "1/y²"}
)
MAX_CONSTANT_CV_RATIO = 1.6
"""A coefficient of variation is described as constant if its maximum is less than this multiple of its minimum."""


def format_approximate(value: float) -> str:
    """Return `value` to two significant digits. Unlike `format_number`, this also rounds 1234 to 1200."""
    return format_number(float(f"{value:.2g}"), 2)


def _describe_heteroscedasticity(fit_result: FitResult) -> str:
    """Describe the SD of a reading as a percentage of the signal if that is nearly constant, and else by its range."""
    dataset, x = fit_result.dataset, fit_result.observations.subsample(2000).x
    fitted = fit_result.model.predict(x)
    sigma_scale = dataset.convert_sigma_to_fit_scale(np.ones(len(fitted)), fitted)
    sd, signal = np.sqrt(fit_result.compute_reading_variance(x)) / sigma_scale, abs(dataset.to_original_scale(fitted))
    cv = sd / np.fmax(signal, 1e-300)
    # The noise floor dominates weak signals, so only the stronger half is tested for a constant CV.
    strong_cv = cv[signal >= np.median(signal)]
    is_power_law = isinstance(fit_result.noise_model.variance_function, PowerVariance)
    if is_power_law and strong_cv.max() < min(MAX_CONSTANT_CV_RATIO * strong_cv.min(), 1):
        median_cv = float(np.median(strong_cv))
        floor_clause = f", and at least {format_approximate(sd.min())}" if cv[signal.argmin()] > 2 * median_cv else ""
        return f"The noise is about {format_approximate(100 * median_cv)}% of the signal{floor_clause}"
    predictor = dataset.predictors[0]
    return "The noise's SD runs from " + " to ".join(
        format_approximate(sd[index])
        + (f" at {predictor.name} = {predictor.format_value(x[:, index], 4)}" if len(x) == 1 else "")
        for index in (sd.argmin(), sd.argmax())
    )


def _describe_variance_function(fit_result: FitResult) -> str:
    """Return a sentence on how the variance differs between rows, and whether they are weighted for it."""
    noise_model, column_settings = fit_result.noise_model, fit_result.dataset.column_settings
    if isinstance(noise_model.variance_function, EffectiveVariance):
        y_uncertainty = f"“{column_settings.y_sigma}”" if column_settings.y_sigma else "the scatter in y"
        return f"Each row counts by {y_uncertainty} and by the uncertainty of its x, “{column_settings.x_sigma}”."
    if isinstance(noise_model.variance_function, KnownVariance):
        return f"Each row counts by its own σ, from “{column_settings.y_sigma}”."
    if noise_model.variance_function is CONSTANT_VARIANCE:
        return "The noise is about the same size everywhere." if noise_model.is_estimated else "All rows count alike."
    if not noise_model.is_estimated:
        return f"Rows are weighted by {WEIGHTING_LABELS[column_settings.weighting]}, as stated."
    if np.isnan(fit_result.uncertainty.reading_variance):
        return "Precise rows count more."
    return _describe_heteroscedasticity(fit_result) + (
        ", so precise rows count more."
        if noise_model.is_weighted
        else ": too mild to need weights, but the intervals follow it."
    )


@node
def summarize_noise_model(context: Context) -> str:
    """Describe the variance function and any autocorrelation."""
    fit_result = pipeline.get_fit_result(context)
    if not (autocorrelation := fit_result.noise_model.autocorrelation):
        return _describe_variance_function(fit_result)
    # Enough decimals to distinguish rho from 1.
    decimal_count = max(2, -int(np.floor(np.log10(1 - autocorrelation.rho))))
    return (
        f"{_describe_variance_function(fit_result)} Neighbouring rows in "
        f"{'the file' if autocorrelation.x_ranks is None else 'x'} share their noise "
        f"(correlation {autocorrelation.rho:.{decimal_count}f}), and "
        f"{'the choice and the intervals' if autocorrelation.is_along_x else 'the intervals'} allow for that."
    )


def summarize_score_weighting(context: Context) -> str:
    """Return a note if the validation scores are weighted although the selected model is not."""
    is_weighted_for_scoring_only = (
        pipeline.get_noise_model(context).is_weighted
        and not pipeline.get_selected_model(context).noise_model.is_weighted
    )
    return "The scores are weighted by the noise that a polynomial would leave." if is_weighted_for_scoring_only else ""

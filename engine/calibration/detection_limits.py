"""Decision, detection and quantification limits, derived from the prediction band of a calibration curve.

The construction is that of Hubaux and Vos (Analytical Chemistry 42, 1970). It applies to any model and noise model.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import FloatArray
from engine.calibration.curve import CalibrationCurve
from engine.calibration.roots import find_bracketed_roots
from engine.inference.settings import InferenceSettings
from engine.progress import Job

QUANTIFICATION_FACTOR = 3
"""The factor k of DIN 32645: at the quantification limit, x is k times the half-width of its interval."""


@dataclass(frozen=True, eq=False)
class DetectionLimits:
    """The limits of a calibration curve. All except `critical_reading` are in the units of x.

    A limit that does not exist is NaN. For example, a model in log x has no prediction for a blank.
    """

    critical_reading: float
    """The reading that a blank exceeds with probability α."""
    decision_limit: float
    """The x at which the curve equals `critical_reading`."""
    detection_limit: float
    """The x whose reading fails to reach `critical_reading` with probability α."""
    quantification_limit: float
    """The smallest x, at or above `detection_limit`, whose interval has a relative half-width of at most 1/k."""
    din_detection_limit: float
    """The approximation of DIN 32645, which uses the width of the band at x = 0."""
    din_quantification_limit: float
    """The approximation of DIN 32645, which uses the width of the band at k times `decision_limit`."""
    ich_detection_limit: float
    """3.3 σ / slope as in ICH Q2, with σ and the slope evaluated at the lowest standard."""
    ich_quantification_limit: float
    """10 σ / slope as in ICH Q2, with σ and the slope evaluated at the lowest standard."""


def compute_detection_limits(
    calibration: CalibrationCurve, inference: InferenceSettings, alpha: float
) -> Job[DetectionLimits]:
    """Compute the limits of a `calibration` whose x is never negative.

    `alpha` is the rate of both false positives and false negatives. It overrides `inference.confidence_level`.
    """
    one_sided = replace(inference, confidence_level=1 - 2 * alpha)
    two_sided = replace(inference, confidence_level=1 - alpha)
    blank = calibration.predict(np.zeros(1), one_sided)
    is_increasing = calibration.inversion_grid.main_branch.slope_sign > 0
    critical_readings = blank.prediction_upper if is_increasing else blank.prediction_lower
    decision_limit = detection_limit = np.nan
    if is_defined_at_zero := bool(np.isfinite(critical_readings[0])):
        # The upper bound of the inverse prediction interval of the critical reading is the detection limit.
        roots = yield from calibration.extend_to_zero().invert(critical_readings, one_sided)
        if len(roots.x) and roots.x[0] >= 0:
            decision_limit, detection_limit = float(roots.x[0]), float(roots.upper[0])

    # Quantification requires detection. If a blank has no prediction, the search starts at the lowest standard.
    min_x = detection_limit if is_defined_at_zero else calibration.lowest_standard
    quantification_limit = _find_quantification_limit(calibration, two_sided, min_x) if 0 <= min_x < np.inf else np.nan
    din_x = np.array([QUANTIFICATION_FACTOR * decision_limit])
    din_relative_half_width = float(compute_precision_profile(calibration, din_x, two_sided)[0])
    x_sd = _compute_x_sd_at_lowest_standard(calibration, inference)
    return DetectionLimits(
        critical_reading=float(critical_readings[0]) if is_defined_at_zero else np.nan,
        decision_limit=decision_limit,
        detection_limit=detection_limit if np.isfinite(detection_limit) else np.nan,
        quantification_limit=quantification_limit,
        din_detection_limit=2 * decision_limit,
        din_quantification_limit=QUANTIFICATION_FACTOR**2 * decision_limit * din_relative_half_width,
        ich_detection_limit=3.3 * x_sd,
        ich_quantification_limit=10 * x_sd,
    )


def compute_precision_profile(calibration: CalibrationCurve, x: FloatArray, inference: InferenceSettings) -> FloatArray:
    """Compute the relative half-width of the inverse prediction interval at each value of `x`, to first order."""
    half_widths, log_slopes = _compute_half_widths_and_log_slopes(calibration, x, inference)
    with np.errstate(all="ignore"):
        return np.asarray(half_widths / np.abs(log_slopes))


def _compute_half_widths_and_log_slopes(
    calibration: CalibrationCurve, x: FloatArray, inference: InferenceSettings
) -> tuple[FloatArray, FloatArray]:
    """Compute the half-width of the prediction band and dy/d(ln x) at `x`, both in the units of y.

    The sign of the slope is normalized to be positive on the main branch.
    """
    predictions = calibration.predict(x, inference)
    with np.errstate(all="ignore"):
        half_widths = (predictions.prediction_upper - predictions.prediction_lower) / 2
        return half_widths, calibration.inversion_grid.main_branch.slope_sign * calibration.compute_log_x_derivative(x)


def _find_quantification_limit(calibration: CalibrationCurve, inference: InferenceSettings, min_x: float) -> float:
    """Return the smallest x ≥ `min_x` with a precision profile of at most 1 / `QUANTIFICATION_FACTOR`, or NaN."""

    def compute_margins(x: FloatArray) -> FloatArray:
        half_widths, log_slopes = _compute_half_widths_and_log_slopes(calibration, x, inference)
        return log_slopes / QUANTIFICATION_FACTOR - np.where(np.isinf(half_widths), np.nan, half_widths)

    grid = calibration.inversion_grid
    search_x = np.append(min_x, grid.x[(grid.x > min_x) & (grid.x <= 10 * grid.levels[-1])])
    margins = compute_margins(search_x)
    crossing_index = int((margins >= 0).argmax())
    if crossing_index == 0:
        return min_x if margins[0] >= 0 else np.nan
    bracket = [[crossing_index - 1], [crossing_index]]
    tolerances = 1e-10 * np.abs(margins[bracket[0]])
    roots = find_bracketed_roots(lambda x, _: compute_margins(x), search_x[bracket], margins[bracket], tolerances)
    return float(roots[0])


def _compute_x_sd_at_lowest_standard(calibration: CalibrationCurve, inference: InferenceSettings) -> float:
    """Compute σ / |dy/dx|, the standard deviation of a single reading in the units of x."""
    x = np.array([calibration.lowest_standard])
    reading_sd = calibration.predict(x, replace(inference, reading_count=1)).reading_sd
    with np.errstate(all="ignore"):
        return float((reading_sd * x / np.abs(calibration.compute_log_x_derivative(x)))[0])

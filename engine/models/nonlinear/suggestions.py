"""Heuristic selection of the catalog models that match the overall shape of the data."""

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations, compute_design_point_means
from engine.models.nonlinear.catalog import get_model_definition
from engine.models.nonlinear.data_reduction import compute_bin_means
from engine.models.nonlinear.definition import ModelDefinition
from engine.models.nonlinear.periodogram import find_dominant_frequencies

MAX_SAMPLE_ROWS = 4000
MAX_BIN_COUNT = 40
MIN_REVERSAL_FRACTION, MAX_REVERSAL_FRACTION = 0.12, 0.4
"""The limits of the change that counts as a reversal of direction, as fractions of the range of y."""


def _bin_design_points(design_points: Observations) -> Observations:
    """Average the sorted `design_points` in bins of approximately equal counts."""
    point_count = len(design_points)
    bin_count = min(point_count, MAX_BIN_COUNT, max(12, point_count // 4))
    return compute_bin_means(design_points, np.arange(point_count) * bin_count // point_count, np.zeros(bin_count))


def _estimate_reversal_threshold(design_points: Observations, bins: Observations) -> float:
    """Return the change in the bin means that counts as a reversal: four standard errors, within the limits."""
    # Second differences cancel most of a smooth trend and have six times the noise variance. The median absolute
    # value of a normal variable is 0.675 standard deviations.
    noise_sd = np.median(np.abs(np.diff(design_points.y, 2))) / (0.675 * np.sqrt(6))
    standard_error = noise_sd * np.sqrt(len(bins) / len(design_points))
    y_range = np.ptp(bins.y)
    return float(np.clip(4 * standard_error, MIN_REVERSAL_FRACTION * y_range, MAX_REVERSAL_FRACTION * y_range))


def _count_reversals(y: FloatArray, threshold: float) -> int:
    """Count the changes of direction in `y` that exceed `threshold`. Return −1 if `y` never changes by that much."""
    run_count, direction = 0, 0
    minimum = maximum = y[0]
    for value in y.tolist():
        minimum, maximum = min(minimum, value), max(maximum, value)
        starts_rising = direction != 1 and value - minimum > threshold
        if starts_rising or (direction != -1 and maximum - value > threshold):
            run_count += 1
            direction = 1 if starts_rising else -1
            minimum = maximum = value
    return run_count - 1


def _is_periodic(design_points: Observations) -> bool:
    """Return whether a single sinusoid with more than one cycle explains enough of the variance of y."""
    x, y = design_points.x[0], design_points.y - design_points.y.mean()
    frequencies = find_dominant_frequencies(x, y, max_peak_count=1)
    if not len(frequencies):
        return False
    phases = frequencies[0] * (x - x[0])
    design = np.column_stack([np.sin(phases), np.cos(phases), np.ones(len(x))])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    max_rss = max(0.4, 1 - 30 / len(x)) * (y @ y)
    return bool(frequencies[0] * np.ptp(x) > 2 * np.pi and residuals @ residuals < max_rss)


def _is_broad_peak(y: FloatArray) -> bool:
    """Return whether a peak or dip in `y` spans at least three values, and so is not an isolated outlier."""
    deviations = np.abs(y - np.median(y))
    return bool(np.count_nonzero(deviations > 0.25 * deviations.max()) >= 3)


def _suggest_monotonic_keys(bins: Observations, min_x: float) -> list[str]:
    """Return the catalog keys that match the monotonic bin means `bins`. `min_x` is the minimum of the unbinned x."""
    x, y = bins.x[0], bins.y
    # Both axes are normalized to run from 0 to 1, so that the chord between the end points is the diagonal.
    normalized_x = (x - x[0]) / (x[-1] - x[0])
    normalized_y = (y - y[0]) / ((y[-1] - y[0]) or 1.0)
    chord_deviations = normalized_y - normalized_x
    nonlinearity = np.abs(chord_deviations).max()
    is_saturating = chord_deviations.mean() > 0
    is_growing = abs(y[-1]) > abs(y[0])
    has_end_near_zero = min(abs(y[0]), abs(y[-1])) < 0.3 * np.ptp(y)
    is_evenly_spaced = np.median(normalized_x) > 0.25
    steepest_index = int(np.argmax((normalized_y[2:] - normalized_y[:-2]) / (normalized_x[2:] - normalized_x[:-2])))

    keys = ["exponential"]
    if min_x >= 0:
        is_plausible = {
            "power": (y.min() * y.max() > 0 or has_end_near_zero) and (min_x > 0 or is_growing),
            "michaelis-menten": is_saturating and is_growing,
            "4pl": nonlinearity > 0.03,
            "5pl": is_saturating and not is_evenly_spaced and len(x) >= 8,
        }
        keys += [key for key in is_plausible if is_plausible[key]]
    if nonlinearity > 0.05 and 0 < steepest_index < len(x) - 3 and (is_evenly_spaced or min_x < 0):
        keys += ["boltzmann", "logistic", "gompertz"] if has_end_near_zero else ["boltzmann"]
    elif chord_deviations.max() > 0.3 and len(x) >= 10:
        keys.append("two-phase-exponential")
    return keys


def suggest_definitions(observations: Observations) -> list[ModelDefinition]:
    """Return the catalog models that match the shape of `observations` and leave residual degrees of freedom.

    The result is empty if there are several predictors, too few distinct x values, or no variation in y.
    """
    if len(observations.x) > 1 or len(observations) < 4:
        return []
    sample = observations
    if len(observations) > MAX_SAMPLE_ROWS:
        sample = observations[np.random.default_rng(0).integers(len(observations), size=MAX_SAMPLE_ROWS)]
    design_points = compute_design_point_means(Observations(sample.x, sample.y)).observations
    if len(design_points) < 3 or not np.ptp(design_points.y):
        return []

    bins = _bin_design_points(design_points)
    reversal_count = _count_reversals(bins.y, _estimate_reversal_threshold(design_points, bins))
    if reversal_count == 0:
        keys = _suggest_monotonic_keys(bins, observations.x[0].min())
    else:
        keys = ["gaussian", "lorentzian"] if reversal_count == 1 and _is_broad_peak(design_points.y) else []
        keys += ["sine"] if len(design_points) >= 12 and _is_periodic(design_points) else []
    return [
        definition
        for definition in map(get_model_definition, keys)
        if definition.parameter_count < min(len(design_points), len(observations) - 2)
    ]

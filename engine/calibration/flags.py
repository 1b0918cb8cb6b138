"""Warning flags for the rows of sample and prediction tables."""

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.calibration.acceptance import RunAcceptance
from engine.calibration.curve import CalibrationCurve
from engine.calibration.detection_limits import DetectionLimits
from engine.calibration.samples import SampleResults, StringArray
from engine.data.sample_types import BLANK, QC, STANDARD, UNKNOWN

FlagMasks = dict[str, BoolArray]
"""Maps the text of each flag to the mask of the rows that it applies to, in display order."""

MAX_CARRYOVER_FRACTION = 0.2
"""Fraction of the lowest standard that a blank may reach under ICH M10."""


def format_flags(flag_masks: FlagMasks) -> StringArray:
    """Return the flags of each row joined by semicolons, shape (row_count,)."""
    # Encoding the flags of a row as bits allows each distinct combination to be formatted only once.
    row_bitmasks = 2 ** np.arange(len(flag_masks)) @ np.array(list(flag_masks.values()), np.int64)
    bitmasks, bitmask_indices = np.unique(row_bitmasks, return_inverse=True)
    texts = ["; ".join(flag for bit, flag in enumerate(flag_masks) if bitmask >> bit & 1) for bitmask in bitmasks]
    row_texts: StringArray = np.array(texts, object)[bitmask_indices]
    return row_texts


def flag_nonmonotonic_curve(calibration: CalibrationCurve, row_count: int) -> FlagMasks:
    """Flag every row if `calibration` is not monotonic, so that any copied subset of rows includes the warning."""
    return {"the curve is not monotonic": np.full(row_count, len(calibration.inversion_grid.branches) > 1)}


def flag_out_of_range(
    calibration: CalibrationCurve, limits: DetectionLimits | None, x: FloatArray, readings: FloatArray
) -> FlagMasks:
    """Flag the back-calculated `x` that are below the detection `limits` or outside the range of the standards.

    Where `x` is NaN because the curve never reaches the reading, `readings` decides which side of the range applies.
    """
    grid = calibration.inversion_grid
    is_right_of_range = grid.main_branch.slope_sign * (readings - grid.y[grid.main_branch.start_index]) > 0
    x = np.where(np.isnan(x) & ~np.isnan(readings), np.where(is_right_of_range, np.inf, -np.inf), x)
    is_undetected = x < (limits.detection_limit if limits else np.nan)
    return {
        "below the detection limit": is_undetected,
        "below the quantification limit": (x < (limits.quantification_limit if limits else np.nan)) & ~is_undetected,
        "below the lowest standard": x < calibration.lowest_standard,
        "above the highest standard": x > grid.levels[-1],
    }


def flag_samples(
    calibration: CalibrationCurve,
    samples: SampleResults,
    limits: DetectionLimits | None,
    acceptance: RunAcceptance | None,
) -> StringArray:
    """Return the formatted flags of each row of `samples`, shape (row_count,)."""
    sample_table, back_calculation = samples.sample_table, samples.back_calculation
    is_missing, is_blank = np.isnan(sample_table.reading), sample_table.sample_type == BLANK
    flag_masks: FlagMasks = {"excluded": sample_table.is_excluded, "no reading": is_missing}
    if acceptance:
        is_inaccurate = acceptance.failure_mask & ~np.isnan(back_calculation.x)
        for tolerance in np.unique(acceptance.tolerance[is_inaccurate]).tolist():
            flag_masks[f"fails: outside ±{100 * tolerance:.4g}%"] = is_inaccurate & (acceptance.tolerance == tolerance)
    for flag, mask in flag_out_of_range(calibration, limits, back_calculation.x, sample_table.reading).items():
        flag_masks[flag] = mask & (sample_table.sample_type == UNKNOWN)
    if limits:
        max_blank_x = np.fmax(limits.detection_limit, MAX_CARRYOVER_FRACTION * calibration.lowest_standard)
        flag_masks["the blank is above the detection limit"] = is_blank & (back_calculation.x > max_blank_x)
    flag_masks |= {
        "several roots": back_calculation.root_count > 1,
        "no root": (back_calculation.root_count == 0) & ~is_missing & ~is_blank,
        "no nominal value": np.isin(sample_table.sample_type, (STANDARD, QC)) & np.isnan(sample_table.nominal),
        "the dilution cannot be read": np.isnan(sample_table.dilution),
    }
    return format_flags(flag_masks | flag_nonmonotonic_curve(calibration, len(is_missing)))

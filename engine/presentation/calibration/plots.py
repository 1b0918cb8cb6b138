"""Plots of an analytical run: its accuracy, its samples on the calibration curve, and its precision profile."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.calibration.detection_limits import QUANTIFICATION_FACTOR, compute_precision_profile
from engine.data.sample_types import BLANK, QC, STANDARD, UNKNOWN
from engine.formatting import format_percent
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Axis,
    Band,
    Chart,
    Line,
    Points,
    ReferenceLine,
    build_log_axis,
    compute_limits,
    refine_grid_for_log_axis,
)
from engine.presentation.data.scatter import CURVE_POINT_COUNT, MAX_POINT_COUNT, ScatterGroup
from engine.presentation.inference.predictions import build_concentration_axis


def _build_sample_points(context: Context, x: FloatArray, y: FloatArray) -> list[Points]:
    """Return a layer for each sample type and one for the excluded samples, omitting points with a NaN coordinate.

    `x` and `y` have an element for each row of the sample table. A layer is thinned to `MAX_POINT_COUNT` points.
    """
    sample_table, layers = pipeline.get_sample_entries(context), []
    sample_types, is_included = sample_table.sample_type, ~sample_table.is_excluded
    for group in (
        ScatterGroup("train", "Standards", is_included & (sample_types == STANDARD)),
        ScatterGroup("validation", "QCs", is_included & (sample_types == QC)),
        ScatterGroup("noise", "Blanks", is_included & (sample_types == BLANK)),
        ScatterGroup("test", "Unknowns", is_included & (sample_types == UNKNOWN)),
        ScatterGroup("flag", "Excluded", sample_table.is_excluded),
    ):
        if len(indices := np.flatnonzero(group.row_mask & ~np.isnan(x + y))):
            indices = indices[:: len(indices) // MAX_POINT_COUNT + 1]
            keys = pipeline.get_dataset(context).table.row_keys[sample_table.row_indices[indices]]
            layers += [Points(x[indices], y[indices], group.role, group.label, row_keys=keys, series_key=group.label)]
    return layers


def _build_tolerance_line(levels: FloatArray, tolerances: FloatArray, x_axis: Axis) -> Line:
    """Return two step lines at 100% ± the relative `tolerances` of `levels`, which step midway between the levels."""
    midpoints = np.sqrt(levels[1:] * levels[:-1]) if x_axis.is_log else (levels[1:] + levels[:-1]) / 2
    x, offsets = np.r_[x_axis.limits[0], midpoints.repeat(2), x_axis.limits[1]], 100 * tolerances.repeat(2)
    return Line(
        np.r_[x, np.nan, x], np.r_[100 - offsets, np.nan, 100 + offsets], "truth", "Limits", series_key="limits"
    )


@node(key="accuracy")
def plot_accuracy(context: Context) -> Chart | None:
    """Plot each sample's accuracy against its nominal value, with the acceptance limits and rings around failures."""
    if not pipeline.has_samples(context) or not (acceptance := pipeline.get_acceptance(context)):
        return None
    samples, has_tolerance = pipeline.get_samples(context), ~np.isnan(acceptance.tolerance)
    x, y = samples.sample_table.nominal, 100 * samples.accuracy
    levels, first_indices = np.unique(x[has_tolerance], return_index=True)
    x_axis = build_concentration_axis(pipeline.get_calibration(context).predictor.title, levels)
    tolerance_line = _build_tolerance_line(levels, acceptance.tolerance[has_tolerance][first_indices], x_axis)
    is_failing = acceptance.failure_mask & ~samples.sample_table.is_excluded & ~np.isnan(y)
    rings = Points(x[is_failing], y[is_failing], "flag", "Failing", is_highlight=True, series_key="failing")
    return Chart(
        "Accuracy by level",
        x_axis,
        Axis("Accuracy (%)", compute_limits(y, tolerance_line.y, margin=0.1)),
        (
            ReferenceLine(100, "quiet"),
            tolerance_line,
            *_build_sample_points(context, x, y),
            *([rings] if is_failing.any() else []),
        ),
    )


@node(key="samples_on_curve")
def plot_samples_on_curve(context: Context) -> Chart | None:
    """Plot the readings on the calibration curve: unknowns at their calculated x, and others at their nominal x."""
    if not pipeline.has_samples(context):
        return None
    samples, calibration = pipeline.get_samples(context), pipeline.get_calibration(context)
    sample_table, levels = samples.sample_table, calibration.levels
    x = np.where(sample_table.sample_type == UNKNOWN, samples.back_calculation.x, sample_table.expected_x)
    # Samples that are extrapolated by more than the range of the standards would compress the axis.
    is_visible = (x < levels[-1] + np.ptp(levels)) & (x > levels[0] - np.ptp(levels))
    x_axis = build_concentration_axis(
        calibration.predictor.title, levels, x[is_visible & (x > calibration.lowest_standard / 30)]
    )
    start = levels[0] if x_axis.linear_threshold else x_axis.limits[0]
    grid = refine_grid_for_log_axis(
        np.linspace(start, x_axis.limits[1], CURVE_POINT_COUNT), np.append(levels, x[is_visible & (x > start)])
    )
    settings = context.read_project(lambda project: project.inference)
    curve, label = calibration.predict(grid, settings), f"{format_percent(settings.confidence_level)} prediction"
    y, fitted_y = sample_table.reading[is_visible], calibration.inversion_grid.predict(levels)
    y_title = pipeline.get_dataset(context).y_title
    return Chart(
        "Samples on the curve",
        x_axis,
        build_log_axis(y_title, y[y > fitted_y.min() / 30])
        if x_axis.is_log and 0 < 100 * fitted_y.min() < fitted_y.max()
        else Axis(y_title, compute_limits(y, fitted_y)),
        (
            Band(grid, curve.prediction_lower, curve.prediction_upper, "fit", label, opacity=0.14),
            Line(grid, curve.y, "fit", "Curve"),
            *_build_sample_points(context, np.where(is_visible, x, np.nan), sample_table.reading),
        ),
    )


@node(key="precision")
def plot_precision_profile(context: Context) -> Chart | None:
    """Plot the relative half-width of the interval of x against x, with the detection and quantification limits."""
    if not pipeline.has_samples(context) or not (limits := pipeline.get_detection_limits(context)):
        return None
    calibration = pipeline.get_calibration(context)
    settings = context.read_project(
        lambda project: replace(project.inference, confidence_level=1 - project.assay.alpha)
    )
    limit_lines = [
        line
        for line in (
            ReferenceLine(limits.detection_limit, "first", "Detection limit", is_vertical=True),
            ReferenceLine(limits.quantification_limit, "second", "Quantification limit", is_vertical=True),
        )
        if line.position > 0
    ]
    positions = [calibration.lowest_standard, calibration.levels[-1], *(line.position for line in limit_lines)]
    x = np.geomspace(min(positions) / 2, max(positions), CURVE_POINT_COUNT)
    return Chart(
        "Precision profile",
        build_log_axis(calibration.predictor.title, x, margin=0),
        Axis(f"{format_percent(settings.confidence_level)} interval (±%)", (0, 200 / QUANTIFICATION_FACTOR)),
        (
            ReferenceLine(100 / QUANTIFICATION_FACTOR, "quiet"),
            *limit_lines,
            Line(x, 100 * compute_precision_profile(calibration, x, settings), "fit"),
        ),
    )

"""The application of a user's `PlotStyle` to a chart, shared by the window, the figure files and the report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.cell_text import format_timestamp
from engine.data.readers.dates import parse_dates
from engine.data.user_input import parse_number
from engine.errors import require
from engine.model_selection.replicate_statistics import compute_level_statistics
from engine.plotting.chart import (
    Axis,
    Band,
    Bars,
    Chart,
    Heatmap,
    Layer,
    Line,
    Points,
    ReferenceLine,
    ValueRange,
    build_log_axis,
    compute_limits,
)
from engine.plotting.rich_text import parse_markup
from engine.plotting.scale import AxisScale
from engine.plotting.series import assign_layers_to_series, get_visible_layers, remove_orphaned_highlights
from engine.plotting.styles import GroupRole
from engine.settings.appearance import AxisName, AxisStyle, PlotStyle, ReplicateDisplay

ERROR_BAR_LABELS: frozendict[ReplicateDisplay, str] = frozendict(
    {"sd": "± SD", "sem": "± SEM", "interval": "with 95% interval"}
)
AUTOSCALE_MARGIN = 0.04
"""The padding at each end of an autoscaled axis, as a fraction of the range of the data."""


def can_use_log_scale(axis: Axis) -> bool:
    """Return whether `axis` is numeric and has a positive upper limit."""
    return not axis.time_encoding and not axis.category_labels and bool(axis.limits[1] > 0)


def with_log_scale(style: PlotStyle, chart: Chart, axis_name: AxisName, is_log: bool) -> PlotStyle:
    """Return a copy of `style` with the axis `axis_name` on a log or a linear scale.

    Returning to the default scale of `chart` clears the override, because the default may differ for other data.
    """
    axis_style = style.get_axis_style(axis_name)
    default_axis = (chart.unstyled_chart or chart).get_axis(axis_name)
    should_clear = axis_style.is_log is not None and is_log == default_axis.is_log
    return style.with_axis_style(axis_name, replace(axis_style, is_log=None if should_clear else is_log))


def parse_axis_limit(axis: Axis, text: str) -> float:
    """Parse `text` as a limit of `axis`: a timestamp in seconds on a date axis, and otherwise a number.

    Raises:
        InputError: If `text` is not a valid limit, such as zero on a log axis.
    """
    limit = float(parse_dates([text], None)[0]) if axis.time_encoding else parse_number(text)
    require(limit > 0 or not axis.is_log, "A limit on a log axis must be above zero. Leave it empty to include zero.")
    return limit


def format_axis_limit(axis: Axis, limit: float) -> str:
    """Format `limit` as text that `parse_axis_limit` accepts."""
    return format_timestamp(limit) if axis.time_encoding else f"{limit:.15g}"


def has_replicates(layer: Layer) -> bool:
    """Return whether `layer` is a scatter layer with repeated x values that can be averaged.

    Excluded rows, highlights, small markers and points that already have error bars are never averaged.
    """
    return (
        isinstance(layer, Points)
        and not (layer.is_highlight or layer.has_small_markers or layer.error_bars or layer.role == "flag")
        and len(np.unique(layer.x)) < len(layer.x)
    )


def _average_points(points: Points, display: ReplicateDisplay) -> Points:
    """Return the mean y at each distinct x, with the error bars for `display`. A single observation gets no bar."""
    is_finite = np.isfinite(points.x + points.y)
    levels = compute_level_statistics(points.x[is_finite], points.y[is_finite])
    half_width = levels.sd if display == "sd" else levels.sem if display == "sem" else levels.compute_half_width(0.95)
    error_bars = levels.mean - half_width, levels.mean + half_width
    return replace(points, x=levels.x, y=levels.mean, error_bars=error_bars, row_keys=None)


def _average_replicates(chart: Chart, display: ReplicateDisplay) -> Chart:
    """Return `chart` with replicates replaced by their means, and with labels that describe the error bars."""
    layers = []
    for layer, layer_series in zip(chart.layers, assign_layers_to_series(chart), strict=True):
        if isinstance(layer, Points) and has_replicates(layer):
            is_group = isinstance(layer.role, GroupRole)
            label_prefix = f"{layer.label}, mean" if layer.label and not is_group else "Mean"
            layer = replace(
                _average_points(layer, display),
                label=f"{label_prefix} {ERROR_BAR_LABELS[display]}",
                # An explicit key keeps the series' style, although its label changes.
                series_key="means" if is_group else layer_series[0].key,
            )
        layers.append(layer)
    return replace(chart, layers=tuple(layers))


def _collect_coordinates(layers: Sequence[Layer], *, is_vertical: bool) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return the non-empty coordinate arrays of `layers` along one axis.

    Returns:
        The arrays of points, bars and heatmaps, which the axis must contain, and the arrays of lines and bands,
        which may extend beyond its limits.
    """
    data_arrays: list[FloatArray] = []
    curve_arrays: list[FloatArray] = []
    for layer in layers:
        match layer:
            case Points():
                data_arrays += [layer.y, *(layer.error_bars or ())] if is_vertical else [layer.x]
            case Heatmap():
                data_arrays.append(np.array(layer.y if is_vertical else layer.x))
            case Bars() if is_vertical:
                data_arrays += [layer.y, np.zeros(1)]
            case Bars():
                data_arrays += [layer.x - layer.width / 2, layer.x + layer.width / 2]
            case Line():
                curve_arrays += [layer.y, *(layer.error_bars or ())] if is_vertical else [layer.x]
            case Band():
                curve_arrays += [layer.y_lower, layer.y_upper] if is_vertical else [layer.x]
            case ReferenceLine() if layer.is_vertical != is_vertical:
                curve_arrays.append(np.array([layer.position]))
    return list(filter(len, data_arrays)), list(filter(len, curve_arrays))


def autoscale_axis(axis: Axis, layers: Sequence[Layer], *, is_log: bool, is_vertical: bool) -> Axis:
    """Return `axis` on the scale `is_log` with limits fitted to `layers`, or unchanged if they have no values."""
    data_arrays, curve_arrays = _collect_coordinates(layers, is_vertical=is_vertical)
    if not data_arrays and not curve_arrays:
        return axis
    curve_arrays = [values.clip(*axis.limits) for values in curve_arrays]
    if not is_log:
        limits = compute_limits(*data_arrays, *curve_arrays, margin=AUTOSCALE_MARGIN)
        return replace(axis, limits=limits, is_log=False, linear_threshold=None)
    # A curve that crosses zero would extend a log axis without bound, so the data determine the lower limit.
    max_value = max(float(np.nanmax(values, initial=0)) for values in data_arrays + curve_arrays)
    log_axis = build_log_axis(axis.title, *(data_arrays or curve_arrays), max_value or np.nan, margin=AUTOSCALE_MARGIN)
    return replace(
        axis, limits=log_axis.limits, is_log=True, linear_threshold=log_axis.linear_threshold, has_integer_ticks=False
    )


def _convert_custom_limit(axis: Axis, limit: float | None) -> float | None:
    """Return a limit of an `AxisStyle` in the units of `axis`, or None if it is unset or invalid on a log axis."""
    if limit is None or (axis.is_log and limit <= 0):
        return None
    return float(axis.time_encoding.to_elapsed(np.array([limit]))[0]) if axis.time_encoding else limit


def _apply_custom_limits(axis: Axis, style: AxisStyle) -> Axis:
    """Return `axis` with the limits of `style`.

    A custom limit persists when the data change. If it crosses the automatic limit at the other end, that one moves.
    """
    lower = _convert_custom_limit(axis, style.lower_limit)
    upper = _convert_custom_limit(axis, style.upper_limit)
    if (lower is None and upper is None) or axis.category_labels:
        return axis
    auto_lower, auto_upper = axis.limits
    if lower is not None and auto_upper <= lower:
        auto_upper = compute_limits(lower, is_log=axis.is_log)[1]
    if upper is not None and auto_lower >= upper:
        auto_lower = compute_limits(upper, is_log=axis.is_log)[0]
    limits = (auto_lower if lower is None else lower, auto_upper if upper is None else upper)
    return replace(axis, limits=limits, linear_threshold=axis.linear_threshold if limits[0] <= 0 else None)


def _apply_axis_style(
    axis: Axis, style: AxisStyle, layers: Sequence[Layer], *, is_vertical: bool, should_autoscale: bool = False
) -> Axis:
    """Return `axis` with the scale, title and limits of `style`. A change of scale implies `should_autoscale`."""
    is_log = axis.is_log if style.is_log is None or not can_use_log_scale(axis) else style.is_log
    if is_log != axis.is_log or (should_autoscale and not axis.category_labels):
        axis = autoscale_axis(axis, layers, is_log=is_log, is_vertical=is_vertical)
    return _apply_custom_limits(replace(axis, title=parse_markup(style.title)) if style.title else axis, style)


def _resample_cells(extent: ValueRange, cell_count: int, old_axis: Axis, new_axis: Axis) -> tuple[ValueRange, IntArray]:
    """Map `cell_count` cells that divide `extent` evenly on `old_axis` to cells that are even on `new_axis`.

    Returns:
        The extent of the new cells, and the index of the old cell at the center of each new cell.
    """
    if (old_axis.is_log, old_axis.linear_threshold) == (new_axis.is_log, new_axis.linear_threshold):
        return extent, np.arange(cell_count)
    new_extent = max(extent[0], new_axis.limits[0]), extent[1]
    centers = AxisScale(new_axis).compute_bin_centers(new_extent, cell_count)
    old_positions = AxisScale(replace(old_axis, limits=extent)).normalize(centers)
    return new_extent, (old_positions * cell_count).astype(np.intp).clip(0, cell_count - 1)


def _find_unplottable_values(axis: Axis, values: FloatArray) -> BoolArray:
    """Return a mask of the `values` that `axis` cannot display because it is logarithmic."""
    return axis.is_log & ((values < 0) if axis.linear_threshold else (values <= 0))


def _build_caveat(chart: Chart) -> str:
    """Return the caveat of the unstyled chart, followed by the number of points that a log axis omits, if any."""
    omitted_masks = (
        _find_unplottable_values(chart.x_axis, layer.x) | _find_unplottable_values(chart.y_axis, layer.y)
        for layer in get_visible_layers(chart)
        if isinstance(layer, Points) and not layer.is_highlight
    )
    omitted_count = sum(int(np.count_nonzero(mask)) for mask in omitted_masks)
    subject = "point has" if omitted_count == 1 else "points have"
    warning = f"{omitted_count:,} {subject} no place on the log axis" if omitted_count else ""
    return "; ".join(filter(None, [(chart.unstyled_chart or chart).caveat, warning]))


def replace_axes(chart: Chart, x_axis: Axis, y_axis: Axis) -> Chart:
    """Return `chart` with new axes, its heatmaps resampled to their scales and its caveat updated."""

    def resample_heatmap(heatmap: Heatmap) -> Heatmap:
        y_extent, row_indices = _resample_cells(heatmap.y, heatmap.values.shape[0], chart.y_axis, y_axis)
        x_extent, column_indices = _resample_cells(heatmap.x, heatmap.values.shape[1], chart.x_axis, x_axis)
        indices = np.ix_(row_indices, column_indices)
        return replace(
            heatmap, values=heatmap.values[indices], opacity=heatmap.opacity[indices], x=x_extent, y=y_extent
        )

    layers = tuple(resample_heatmap(layer) if isinstance(layer, Heatmap) else layer for layer in chart.layers)
    new_chart = replace(chart, x_axis=x_axis, y_axis=y_axis, layers=layers)
    return replace(new_chart, caveat=_build_caveat(new_chart))


def apply_style(chart: Chart, style: PlotStyle) -> Chart:
    """Return `chart` with the title, axes and replicate display of `style`, which replaces any previous style.

    The series styles, the legend location and the annotations take effect later, when the chart is drawn.
    """
    unstyled_chart = chart.unstyled_chart or chart
    title = parse_markup(style.title) if style.title else unstyled_chart.title
    chart = replace(unstyled_chart, title=title, style=style, unstyled_chart=unstyled_chart)
    if style == PlotStyle(plot_key=style.plot_key):
        return chart

    visible_layers = get_visible_layers(chart)
    hidden_layers = [layer for layer in chart.layers if layer not in visible_layers]
    chart = replace(chart, layers=remove_orphaned_highlights(hidden_layers, chart.layers))
    should_average = style.replicate_display != "each" and any(map(has_replicates, chart.layers))
    if should_average:
        chart = _average_replicates(chart, style.replicate_display)

    layers = get_visible_layers(chart)
    should_autoscale = should_average or len(layers) < len(chart.layers)
    x_axis = _apply_axis_style(chart.x_axis, style.x_axis, layers, is_vertical=False)
    y_axis = _apply_axis_style(chart.y_axis, style.y_axis, layers, is_vertical=True, should_autoscale=should_autoscale)
    return replace_axes(chart, x_axis, y_axis)

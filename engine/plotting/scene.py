"""The reduction of a chart to polylines, markers, polygons and rasters in normalized coordinates.

pyqtgraph and matplotlib each mishandle logarithms, dates and values such as 5e7 + 0.1 in different ways. They
receive only coordinates relative to the unit square, so both draw the same picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import get_args

import numpy as np

from engine.arrays import FloatArray
from engine.plotting.chart import (
    Band,
    Bars,
    Chart,
    ExtrapolationShading,
    Heatmap,
    Layer,
    Line,
    Points,
    ReferenceLine,
    ValueRange,
)
from engine.plotting.scale import AxisScale
from engine.plotting.series import (
    PlotSeries,
    assign_layers_to_series,
    build_group_series,
    is_layer_visible,
    resolve_series_label,
    resolve_series_style,
)
from engine.plotting.styles import DOTTED, ROLE_STYLES, SOLID, DashPattern, GroupRole, RenderStyle, get_role_style
from engine.settings.appearance import Corner, LegendLocation, MarkerShape, PlotStyle

PAN_LIMITS = (-4.0, 5.0)
"""The range of normalized coordinates within which the view can be panned."""
ERROR_BAR_CAP_HALF_WIDTH = 0.008
MAX_LEGEND_ENTRY_COUNT = 30
EMPTY_ARRAY = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Polyline:
    """Connected line segments. A NaN coordinate leaves a gap."""

    x: FloatArray
    y: FloatArray
    style: RenderStyle
    line_width: float = 1.0
    """A multiple of the default line width."""
    dash_pattern: DashPattern = SOLID
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class MarkerSet:
    """Identical markers, one at each point."""

    x: FloatArray
    y: FloatArray
    style: RenderStyle
    marker: MarkerShape
    size: float = 1.0
    """A multiple of the default marker size."""
    is_hollow: bool = False
    opacity: float = 1.0
    has_error_bar: bool = False
    """Whether the marker is drawn with an error bar when it is a legend handle."""


@dataclass(frozen=True, eq=False)
class FilledPolygon:
    """A filled polygon without an outline."""

    x: FloatArray
    y: FloatArray
    style: RenderStyle
    opacity: float


@dataclass(frozen=True, eq=False)
class Raster:
    """A single-color image whose edges are `x` and `y`, each of shape (2,)."""

    x: FloatArray
    y: FloatArray
    style: RenderStyle
    opacity: FloatArray
    """The opacity of each pixel, with shape (y_cell_count, x_cell_count) and the bottom row first."""


type Primitive = Polyline | MarkerSet | FilledPolygon | Raster


@dataclass(frozen=True, eq=False)
class LegendEntry:
    """One label of a legend, with the symbol that precedes it."""

    label: str
    handles: list[Primitive]
    """The primitives that are overlaid to form the symbol, at most one of each type. Coordinates are ignored."""
    series: PlotSeries | None = None
    is_hidden: bool = False


@dataclass(frozen=True, eq=False)
class Scene:
    """The contents of a plot area: primitives in drawing order, legend entries and annotations."""

    primitives: list[Primitive] = field(default_factory=list)
    legend_entries: list[LegendEntry] = field(default_factory=list)
    annotations: list[tuple[str, RenderStyle | None]] = field(default_factory=list)
    """The text of each annotation, and the style that colors it (None for the default text color)."""
    annotation_corner: Corner = "top left"


type _ConvertedLayer = tuple[Layer, tuple[PlotSeries, ...], list[Primitive]]
"""A layer, the series that it belongs to, and its primitives."""


def _join_segments(starts: FloatArray, ends: FloatArray) -> FloatArray:
    """Return one coordinate of disconnected line segments, as [start, end, NaN, start, end, NaN, …]."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def build_error_bars(
    x: FloatArray, y_lower: FloatArray, y_upper: FloatArray, style: RenderStyle, *, cap_half_width: float = 0
) -> Polyline:
    """Return one polyline with a bar from `y_lower` to `y_upper` at each `x`, capped if `cap_half_width` is not 0."""
    x_segments, y_segments = [_join_segments(x, x)], [_join_segments(y_lower, y_upper)]
    if cap_half_width:
        x_segments += [_join_segments(x - cap_half_width, x + cap_half_width)] * 2
        y_segments += [_join_segments(y_lower, y_lower), _join_segments(y_upper, y_upper)]
    return Polyline(np.concatenate(x_segments), np.concatenate(y_segments), style, line_width=0.5)


def _convert_line(line: Line, style: RenderStyle, x_scale: AxisScale, y_scale: AxisScale) -> Iterator[Primitive]:
    """Yield the polyline of `line`, then its markers and error bars if it has any."""
    x, y = x_scale.normalize(line.x), y_scale.normalize(line.y)
    if line.is_faint:
        curve_count = max(int(np.isnan(line.x).sum()), 1)
        yield Polyline(x, y, style, line_width=0.5, opacity=max(0.75 / curve_count**0.25, 0.1))
        return
    yield Polyline(x, y, style, dash_pattern=style.dash_pattern)
    if line.has_markers:
        yield MarkerSet(x, y, style, style.marker)
    if line.error_bars:
        y_lower, y_upper = map(y_scale.normalize, line.error_bars)
        # A point outside the y limits gets no error bar.
        yield build_error_bars(np.where((y >= 0) & (y <= 1), x, np.nan), y_lower, y_upper, style)


def _convert_points(points: Points, style: RenderStyle, x_scale: AxisScale, y_scale: AxisScale) -> Iterator[Primitive]:
    """Yield the markers of `points`, then their error bars if they have any."""
    x, y = x_scale.normalize(points.x), y_scale.normalize(points.y)
    if points.is_highlight:
        yield MarkerSet(x, y, style, "circle", size=2.0, is_hollow=True)
    elif points.has_small_markers:
        yield MarkerSet(x, y, style, "circle", size=0.45)
    else:
        # Markers shrink and fade as their count grows from about 30 to 4,000.
        log_count = np.log10(len(x) + 1)
        size = float(np.interp(log_count, [1.5, 3.6], [1, 0.45]))
        opacity = float(np.interp(log_count, [1.5, 3.6], [0.95, 0.4]))
        yield MarkerSet(x, y, style, style.marker, size=size, opacity=opacity)
    if points.error_bars:
        y_lower, y_upper = map(y_scale.normalize, points.error_bars)
        yield build_error_bars(x, y_lower, y_upper, style, cap_half_width=ERROR_BAR_CAP_HALF_WIDTH)


def _convert_layer(
    layer: Layer, style: RenderStyle, x_scale: AxisScale, y_scale: AxisScale, extent: FloatArray
) -> Iterator[Primitive]:
    """Yield the primitives of `layer`, the main one first. Reference lines and shading span `extent`."""
    match layer:
        case Line():
            yield from _convert_line(layer, style, x_scale, y_scale)
        case Points():
            yield from _convert_points(layer, style, x_scale, y_scale)
        case Band():
            is_defined = ~np.isnan(layer.y_lower + layer.y_upper)
            x = x_scale.normalize(layer.x[is_defined])
            outline_y = np.append(layer.y_lower[is_defined], layer.y_upper[is_defined][::-1])
            yield FilledPolygon(np.append(x, x[::-1]), y_scale.normalize(outline_y), style, layer.opacity)
        case Bars():
            corner_x = layer.x[:, None] + layer.width / 2 * np.array([-1, -1, 1, 1])
            corner_y = np.outer(layer.y, [0, 1, 1, 0]).ravel()
            yield FilledPolygon(x_scale.normalize(corner_x.ravel()), y_scale.normalize(corner_y), style, opacity=0.8)
        case Heatmap():
            yield Raster(x_scale.normalize(layer.x), y_scale.normalize(layer.y), style, layer.opacity)
        case ReferenceLine():
            positions = np.repeat((x_scale if layer.is_vertical else y_scale).normalize(layer.position), 2)
            x, y = (positions, extent) if layer.is_vertical else (extent, positions)
            if layer.role == "quiet":
                yield Polyline(x, y, style, line_width=0.5, dash_pattern=style.dash_pattern)
            else:
                yield Polyline(x, y, style, line_width=0.75, dash_pattern=style.dash_pattern or DOTTED)
        case ExtrapolationShading():
            for inner_x, outer_x in zip(x_scale.normalize(layer.data_range).clip(*extent), extent, strict=True):
                corner_x = np.array([inner_x, inner_x, outer_x, outer_x])
                yield FilledPolygon(corner_x, extent[[0, 1, 1, 0]], style, opacity=0.09)
                yield Polyline(np.array([inner_x, inner_x]), extent, style, line_width=0.4)


def _build_off_scale_marker_set(x: FloatArray, y: float, style: RenderStyle, marker: MarkerShape) -> MarkerSet:
    """Return hollow markers at the positions `x`, all at height `y`."""
    return MarkerSet(x, np.full(len(x), y), style, marker, size=1.25, is_hollow=True)


def _mark_off_scale_points(primitive: Primitive, stack_index: int) -> Iterator[MarkerSet]:
    """Yield triangles at the top and bottom edge for the points of `primitive` that are outside the y limits.

    The distance from the edge grows with `stack_index`, so that the triangles of different lines do not overlap.
    """
    inset = 0.025 + 0.045 * stack_index
    if (is_above := primitive.y > 1).any():
        yield _build_off_scale_marker_set(primitive.x[is_above], 1 - inset, primitive.style, "triangle")
    if (is_below := primitive.y < 0).any():
        yield _build_off_scale_marker_set(primitive.x[is_below], inset, primitive.style, "triangle-down")


def _build_legend_handle(primitive: Primitive, layer: Layer, series: PlotSeries) -> Primitive:
    """Return `primitive` as a legend handle. A series that spans all groups gets a neutral color and marker."""
    if isinstance(primitive, MarkerSet):
        has_error_bar = isinstance(layer, Points) and bool(layer.error_bars) and not isinstance(series.role, GroupRole)
        marker = primitive.marker if series.role else "circle"
        primitive = replace(primitive, marker=marker, has_error_bar=has_error_bar)
    return primitive if series.role else replace(primitive, style=ROLE_STYLES["noise"])


def _collect_legend_handles(converted_layers: list[_ConvertedLayer]) -> dict[PlotSeries, dict[type, Primitive]]:
    """Return the legend handles of each series that has data, by primitive type. Later layers take precedence."""
    handles_by_series: dict[PlotSeries, dict[type, Primitive]] = {}
    for layer, layer_series, primitives in converted_layers:
        if isinstance(layer, Heatmap):
            swatch = FilledPolygon(EMPTY_ARRAY, EMPTY_ARRAY, primitives[0].style, opacity=0.6)
            primitives = [] if layer.legend_levels else [swatch]
        elif not len(primitives[0].x):
            continue
        handle_count = 2 if isinstance(layer, Line) and layer.has_markers else 1
        for series, primitive in product(layer_series, primitives[:handle_count]):
            handles_by_series.setdefault(series, {})[type(primitive)] = _build_legend_handle(primitive, layer, series)
    return handles_by_series


def _build_legend(converted_layers: list[_ConvertedLayer], style: PlotStyle) -> list[LegendEntry]:
    """Return the legend entries: heatmap levels, then groups by index, then other series in layer order."""
    level_entries = [
        LegendEntry(label, [FilledPolygon(EMPTY_ARRAY, EMPTY_ARRAY, primitives[0].style, opacity)])
        for layer, _, primitives in converted_layers
        if isinstance(layer, Heatmap)
        for label, opacity in layer.legend_levels
        if label
    ]
    handles_by_series = _collect_legend_handles(converted_layers)
    entries = []
    for series in sorted(
        handles_by_series, key=lambda series: series.role.index if isinstance(series.role, GroupRole) else np.inf
    ):
        handles_by_type = handles_by_series[series]
        # A line and a marker identify a group. The bands of all groups have one entry of their own.
        handles = [handles_by_type[cls] for cls in (Polyline, MarkerSet) if cls in handles_by_type]
        if label := resolve_series_label(series, style):
            is_hidden = series.key in style.hidden_series_keys
            entries.append(LegendEntry(label, handles or [handles_by_type[FilledPolygon]], series, is_hidden))
    if (omitted_count := len(entries) - MAX_LEGEND_ENTRY_COUNT) > 0:
        entries[MAX_LEGEND_ENTRY_COUNT:] = [LegendEntry(f"and {omitted_count:,} more", [])]
    return level_entries + entries


def _resolve_annotations(chart: Chart) -> Iterator[tuple[str, RenderStyle | None]]:
    """Yield the text and style of each enabled annotation, except those of hidden groups."""
    for annotation in chart.annotations:
        if annotation.key not in chart.style.visible_annotation_keys:
            continue
        if not isinstance(annotation.role, GroupRole):
            yield annotation.text, get_role_style(annotation.role) if annotation.role else None
        elif (series := build_group_series(annotation.role)).key not in chart.style.hidden_series_keys:
            yield annotation.text, resolve_series_style(series, chart.style)


def _find_emptiest_corner(primitives: list[Primitive], legend_location: LegendLocation) -> Corner:
    """Return the corner, other than `legend_location`, with the lowest kernel density of vertices and markers."""

    def compute_density(corner: Corner) -> float:
        corner_x, corner_y = int(corner.endswith("right")), int(corner.startswith("top"))
        kernel_weights = (
            np.exp(-(((primitive.x - corner_x) / 0.45) ** 2) - ((primitive.y - corner_y) / 0.25) ** 2)
            for primitive in primitives
            if isinstance(primitive, Polyline | MarkerSet)
        )
        return sum(float(np.nansum(weights)) / len(weights) for weights in kernel_weights)

    corners: list[Corner] = [corner for corner in get_args(Corner) if corner != legend_location]
    return min(corners, key=compute_density)


def build_scene(chart: Chart, extent: ValueRange = PAN_LIMITS) -> Scene:
    """Convert `chart` to a scene. Reference lines and shading span `extent`, in normalized coordinates."""
    x_scale, y_scale = AxisScale(chart.x_axis), AxisScale(chart.y_axis)
    converted_layers: list[_ConvertedLayer] = []
    visible_primitives: list[Primitive] = []
    off_scale_markers: list[Primitive] = []
    for layer, layer_series in zip(chart.layers, assign_layers_to_series(chart), strict=True):
        render_style = resolve_series_style(layer_series[0], chart.style)
        primitives = list(_convert_layer(layer, render_style, x_scale, y_scale, np.array(extent)))
        converted_layers.append((layer, layer_series, primitives))
        if is_layer_visible(layer_series, chart.style):
            visible_primitives.extend(primitive for primitive in primitives if len(primitive.x))
            if isinstance(layer, Line) and layer.has_markers:
                off_scale_markers.extend(_mark_off_scale_points(primitives[0], len(off_scale_markers)))

    legend_entries = _build_legend(converted_layers, chart.style)
    if off_scale_markers:
        handle = _build_off_scale_marker_set(EMPTY_ARRAY, 0.0, ROLE_STYLES["quiet"], "triangle")
        legend_entries.append(LegendEntry("Off scale", [handle]))

    annotations = list(_resolve_annotations(chart))
    corner = chart.style.annotation_corner
    if annotations and not corner:
        corner = _find_emptiest_corner(visible_primitives, chart.style.legend_location)
    return Scene(visible_primitives + off_scale_markers, legend_entries, annotations, corner or "top left")

"""Hit testing: the plotted point under the mouse pointer, and its tooltip."""

from dataclasses import dataclass

import numpy as np

from engine.data.row_keys import get_line_number
from engine.plotting.chart import Bars, Chart, Line, Points
from engine.plotting.scale import AxisScale
from engine.plotting.series import get_visible_layers
from engine.plotting.styles import GroupRole, SeriesRole
from engine.plotting.ticks import format_axis_value

SCATTER_DISTANCE_WEIGHT = 0.3
"""The factor on the distance to a scatter point, which gives it priority over a curve that passes through it."""


@dataclass(frozen=True)
class HitResult:
    """The outcome of a hit test."""

    x: float
    """The x value at the pointer, in data coordinates."""
    tooltip: str
    row_key: int | None = None
    """The key of the table row that was hit, if any."""
    role: SeriesRole | None = None
    """The role of the layer that was hit, if any."""


def _build_hit_result(chart: Chart, layer: Points | Line | Bars, point_index: int, pointer_x: float) -> HitResult:
    """Return the result for a hit on the point at `point_index` of `layer`."""
    row_key = int(layer.row_keys[point_index]) if isinstance(layer, Points) and layer.row_keys is not None else None
    tooltip_lines = [
        layer.role.name if isinstance(layer.role, GroupRole) and layer.role.name != layer.label else "",
        layer.label,
        f"Line {get_line_number(row_key)}" if row_key else "",
        f"{chart.x_axis.title}: {format_axis_value(chart.x_axis, float(layer.x[point_index]))}",
        f"{chart.y_axis.title}: {format_axis_value(chart.y_axis, float(layer.y[point_index]))}",
    ]
    return HitResult(pointer_x, "\n".join(filter(None, tooltip_lines)), row_key, layer.role)


def find_nearest_point(chart: Chart, position: tuple[float, float], tolerance: tuple[float, float]) -> HitResult:
    """Return the visible point nearest to the pointer, or the pointer's coordinates if none is within `tolerance`.

    Args:
        chart: The chart to search. Faint lines and highlights are ignored, and bars are matched on x alone.
        position: The (x, y) position of the pointer, in normalized coordinates.
        tolerance: The (x, y) semi-axes of the ellipse that counts as a hit, in normalized coordinates.
    """
    x_scale, y_scale = AxisScale(chart.x_axis), AxisScale(chart.y_axis)
    pointer_x, pointer_y = x_scale.denormalize(position[0]), y_scale.denormalize(position[1])
    coordinates_text = f"{format_axis_value(chart.x_axis, pointer_x)}, {format_axis_value(chart.y_axis, pointer_y)}"
    result = HitResult(pointer_x, coordinates_text)
    min_distance = 1.0
    for layer in get_visible_layers(chart):
        if not isinstance(layer, Points | Line | Bars) or not len(layer.x):
            continue
        if (isinstance(layer, Line) and layer.is_faint) or (isinstance(layer, Points) and layer.is_highlight):
            continue
        x_offsets = (x_scale.normalize(layer.x) - position[0]) / tolerance[0]
        y_offsets = 0.0 if isinstance(layer, Bars) else (y_scale.normalize(layer.y) - position[1]) / tolerance[1]
        distances = np.nan_to_num(np.hypot(x_offsets, y_offsets), nan=np.inf)
        nearest_index = int(distances.argmin())
        weighted_distance = distances[nearest_index] * (SCATTER_DISTANCE_WEIGHT if isinstance(layer, Points) else 1)
        if distances[nearest_index] < 1 and weighted_distance < min_distance:
            min_distance = weighted_distance
            result = _build_hit_result(chart, layer, nearest_index, pointer_x)
    return result

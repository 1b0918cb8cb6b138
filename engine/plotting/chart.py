"""The description of a plot in data coordinates, from which both the window and the exports draw."""

from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.predictors import TimeEncoding
from engine.plotting.styles import SeriesRole
from engine.settings.appearance import AxisName, PlotStyle

type ValueRange = tuple[float, float]
"""The lower and upper end of an interval."""


@dataclass(frozen=True)
class Axis:
    """The title, range and scale of one axis of a chart."""

    title: str
    limits: ValueRange
    _: KW_ONLY
    is_log: bool = False
    linear_threshold: float | None = None
    """The value below which a log axis is broken and continues linearly, so that it can show zero."""
    has_integer_ticks: bool = False
    time_encoding: TimeEncoding | None = None
    """The conversion from axis values to timestamps, on a date axis."""
    category_labels: tuple[str, ...] = ()
    """The tick labels of the positions 0, 1, …, on a categorical axis."""


@dataclass(frozen=True, eq=False)
class Line:
    """A layer that connects consecutive points. A NaN coordinate leaves a gap."""

    kind_key: ClassVar[str] = "line"
    x: FloatArray
    y: FloatArray
    role: SeriesRole
    label: str = ""
    _: KW_ONLY
    has_markers: bool = False
    is_faint: bool = False
    """Whether the line is thin and translucent, for many overlapping curves."""
    error_bars: tuple[FloatArray, FloatArray] | None = None
    """The lower and upper y value of each error bar."""
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class Points:
    """A scatter layer."""

    kind_key: ClassVar[str] = "points"
    x: FloatArray
    y: FloatArray
    role: SeriesRole
    label: str = ""
    _: KW_ONLY
    is_highlight: bool = False
    """Whether the markers are large hollow circles around the points of another layer."""
    has_small_markers: bool = False
    row_keys: IntArray | None = None
    """The key of the table row that each point represents."""
    error_bars: tuple[FloatArray, FloatArray] | None = None
    """The lower and upper y value of each error bar."""
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class Band:
    """A layer that fills the area between two curves."""

    kind_key: ClassVar[str] = "band"
    x: FloatArray
    y_lower: FloatArray
    y_upper: FloatArray
    role: SeriesRole
    label: str = ""
    opacity: float = 0.2
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class Bars:
    """A layer of vertical bars from zero to `y`, centered on `x`."""

    kind_key: ClassVar[str] = "bars"
    x: FloatArray
    y: FloatArray
    role: SeriesRole
    label: str = ""
    width: float = 0.72
    """The width of each bar, in units of x."""
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A layer of equally sized cells that cover the ranges `x` and `y`.

    `values` and `opacity` have shape (y_cell_count, x_cell_count).
    """

    kind_key: ClassVar[str] = "image"
    values: FloatArray
    opacity: FloatArray
    x: ValueRange
    y: ValueRange
    role: SeriesRole
    label: str = ""
    legend_levels: tuple[tuple[str, float], ...] = ()
    """The (label, opacity) pairs that the legend lists."""
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class ReferenceLine:
    """A horizontal or vertical line that spans the plot area."""

    kind_key: ClassVar[str] = "guide"
    position: float
    role: SeriesRole
    label: str = ""
    _: KW_ONLY
    is_vertical: bool = False
    is_exported: bool = True
    series_key: str = ""


@dataclass(frozen=True, eq=False)
class ExtrapolationShading:
    """A layer that shades the plot area where x is outside `data_range`."""

    kind_key: ClassVar[str] = "beyond"
    data_range: ValueRange
    label: str = "Beyond the data"
    role: SeriesRole = "quiet"
    series_key: str = "beyond"


type Layer = Line | Points | Band | Bars | Heatmap | ReferenceLine | ExtrapolationShading
"""One element of a chart.

Saved styles refer to a layer by its `series_key`, which stays valid when other layers are added or removed. If that
is empty, a key is derived from the layer's `role` and `kind_key`, so a `kind_key` must never change.
"""


@dataclass(frozen=True)
class Annotation:
    """Optional text inside the plot area, such as an equation or a parameter estimate."""

    key: str
    """The name under which the user enables the annotation, such as "Equation". It does not depend on the data."""
    text: str
    role: SeriesRole | None = None
    """The role whose color the text takes. The annotation of a group is hidden together with that group."""


@dataclass(frozen=True, eq=False)
class Chart:
    """A plot: two axes, and layers in drawing order."""

    title: str
    x_axis: Axis
    y_axis: Axis
    layers: tuple[Layer, ...]
    caveat: str = ""
    """A warning that is always displayed with the chart, even if the title is changed or omitted."""
    _: KW_ONLY
    annotations: tuple[Annotation, ...] = ()
    style: PlotStyle = field(default_factory=PlotStyle)
    """The style that `apply_style` applied."""
    unstyled_chart: Chart | None = None
    """The chart before `apply_style`, or None if no style has been applied."""

    def get_axis(self, axis_name: AxisName) -> Axis:
        """Return the x or the y axis."""
        return self.x_axis if axis_name == "x" else self.y_axis


def build_cursor_line(x: float) -> ReferenceLine:
    """Return a vertical line that marks the selected `x` on screen and is omitted from exported figures."""
    return ReferenceLine(x, "quiet", is_vertical=True, is_exported=False)


def compute_limits(*arrays: FloatArray | float, margin: float = 0.05, is_log: bool = False) -> ValueRange:
    """Return axis limits that contain every finite value of `arrays`.

    Args:
        arrays: The values to contain, as arrays or scalars.
        margin: The padding at each end, as a fraction of the range of the values.
        is_log: Whether to pad on a log scale and ignore values that are not positive.
    """
    extrema: list[float] = []
    for values in map(np.atleast_1d, arrays):
        # Filtering copies the array, so it is skipped if the extrema show that every value is finite.
        if values.size and (is_log or not np.isfinite([values.min(), values.max()]).all()):
            values = values[np.isfinite(values) & (values > (0 if is_log else -np.inf))]
        if values.size:
            extrema += [float(values.min()), float(values.max())]
    scaled_extrema = np.log10(extrema or [1.0]) if is_log else np.clip(extrema or [0.0], -1e300, 1e300)
    lower, upper = float(scaled_extrema.min()), float(scaled_extrema.max())
    padding = margin * (upper - lower)
    if upper - lower <= 1e-14 * abs(upper):  # The values are constant up to rounding error.
        padding = 0.5 if is_log else abs(upper) / 10 or 1.0
    if is_log:
        return 10 ** max(lower - padding, -300), 10 ** min(upper + padding, 300)
    return lower - padding, upper + padding


def build_log_axis(title: str, *arrays: FloatArray | float, margin: float = 0.05) -> Axis:
    """Return a log axis that contains the positive values of `arrays`, with a linear segment if any value is zero."""
    lower, upper = compute_limits(*arrays, margin=margin, is_log=True)
    if not any(np.any(np.equal(values, 0)) for values in arrays):
        return Axis(title, (lower, upper), is_log=True)
    linear_threshold = lower / 1.5
    return Axis(title, (-0.3 * linear_threshold, upper), is_log=True, linear_threshold=linear_threshold)


def has_wide_dynamic_range(values: FloatArray) -> bool:
    """Return whether `values` are non-negative and span a factor of more than 30, as a dilution series does."""
    return bool(values.min() >= 0 and values.max() > 30 * np.min(values, where=values > 0, initial=np.inf))


def refine_grid_for_log_axis(linear_grid: FloatArray, observed_x: FloatArray) -> FloatArray:
    """Add log-spaced points to the low end of `linear_grid`, so that a curve evaluated on it is smooth on a log axis.

    The added points start below the smallest positive value of `observed_x`. The grid is returned unchanged if
    `observed_x` has a negative value, or if the grid is already fine enough.
    """
    min_positive_x = float(np.min(observed_x, where=observed_x > 0, initial=np.inf))
    start = max(linear_grid[0], min_positive_x / 4)
    # From its twentieth point on, the linear grid is fine enough on either scale.
    stop = max(linear_grid[0], 0) + 20 * (linear_grid[1] - linear_grid[0])
    if np.any(observed_x < 0) or not 0 < 4 * start < stop < linear_grid[-1]:
        return linear_grid
    point_count = min(int(25 * np.log10(stop / start)), len(linear_grid))
    return np.union1d(linear_grid, np.geomspace(start, stop, point_count))


def build_line_collection(x: FloatArray, curves: FloatArray, role: SeriesRole, label: str) -> Line:
    """Join `curves` of shape (curve_count, point_count) into one faint line, with a NaN after each curve.

    One layer is drawn much faster than one layer per curve.
    """
    separators = np.full((len(curves), 1), np.nan)
    joined_x = np.tile(np.append(x, np.nan), len(curves))
    return Line(joined_x, np.hstack([curves, separators]).ravel(), role, label, is_faint=True)

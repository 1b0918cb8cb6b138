"""The arrangement of charts as the labeled panels of one figure, with shared axes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from math import ceil
from string import ascii_lowercase

from engine.plotting.chart import Axis, Chart
from engine.plotting.scale import AxisScale
from engine.plotting.series import get_visible_layers
from engine.plotting.style_overrides import autoscale_axis, replace_axes
from engine.settings.appearance import AxisName, FigureLayout, FigureOptions, FigurePanel, PanelLabelStyle

DEFAULT_PANEL_WIDTH_MM = 60
"""The panel width that the automatic column count aims for, with 7-point text."""
RESIDUAL_HEIGHT_RATIO = 0.3
"""The height of a residual plot, relative to the plot above it."""
MAX_ASPECT_RATIO = 2.6
"""The maximum automatic height of a figure, relative to its width or to a journal column if that is wider."""


@dataclass(frozen=True, eq=False)
class GridCell:
    """One panel of a figure: a chart, and optionally a residual plot below it."""

    chart: Chart
    residual_chart: Chart | None = None
    title: str = ""
    panel_label: str = ""
    has_x_labels: bool = True
    """False if the panel below displays the tick labels and title of the shared x axis."""
    has_y_labels: bool = True
    """False if a panel to the left displays the tick labels and title of the shared y axis."""


@dataclass(frozen=True, eq=False)
class ChartGrid:
    """The panels of a figure, in row-major order."""

    cells: tuple[GridCell, ...]
    column_count: int = 1


def compute_column_count(layout: FigureLayout) -> int:
    """Return the column count of `layout`, or choose one from its width and font size if it specifies none."""
    panel_count = len(layout.panels)
    width_in_panels = layout.options.width_mm / DEFAULT_PANEL_WIDTH_MM * 7 / layout.options.font_size
    max_column_count = max(round(width_in_panels), 1 if panel_count <= 3 else 2)
    # Balance the rows: four panels are arranged as 2 + 2 instead of 3 + 1.
    row_count = ceil(panel_count / max_column_count)
    return min(layout.column_count or ceil(panel_count / row_count), panel_count)


def resolve_figure_options(layout: FigureLayout) -> FigureOptions:
    """Return the options of `layout`, with a height computed from its panel rows unless it has a custom height."""
    options = layout.options
    if layout.has_custom_height:
        return options
    column_count = compute_column_count(layout)
    height_in_plots = sum(
        1 + RESIDUAL_HEIGHT_RATIO * any(panel.has_residual_plot for panel in row)
        for row in batched(layout.panels, column_count, strict=False)
    )
    # The font size terms account for text, whose height does not depend on the panel width.
    plot_height_mm = 0.36 * options.width_mm / column_count + 2.2 * options.font_size
    max_height_mm = min(MAX_ASPECT_RATIO * max(options.width_mm, 89), 2000)
    height_mm = min(height_in_plots * plot_height_mm + 2.8 * options.font_size, max_height_mm)
    return replace(options, height_mm=float(round(height_mm)))


def format_panel_label(index: int, label_style: PanelLabelStyle) -> str:
    """Return the label of the panel at the zero-based `index`, such as "a", "A" or "(a)"."""
    letter = ascii_lowercase[index]
    return {"a": letter, "A": letter.upper(), "(a)": f"({letter})", "none": ""}[label_style]


def _get_quantity_key(chart: Chart, axis_name: AxisName) -> Hashable:
    """Return a key that is equal for axes that display the same quantity, regardless of the user's style."""
    axis = (chart.unstyled_chart or chart).get_axis(axis_name)
    return axis.title, axis.time_encoding, axis.category_labels


def find_panels_sharing_axis(
    grid: ChartGrid, layout: FigureLayout, panel_index: int, axis_name: AxisName
) -> list[FigurePanel]:
    """Return the panels that share the axis `axis_name` with the panel at `panel_index`, including that panel.

    The result is empty if `layout` does not share that axis, or if `grid` has a different number of panels.
    """
    keys = [_get_quantity_key(cell.chart, axis_name) for cell in grid.cells]
    if len(keys) != len(layout.panels) or not (layout.share_x if axis_name == "x" else layout.share_y):
        return []
    return [panel for panel, key in zip(layout.panels, keys, strict=True) if key == keys[panel_index]]


def _merge_axes(charts: Sequence[Chart], axis_name: AxisName) -> Axis:
    """Return one axis for all `charts`. A title, scale or limit that the user set on one chart applies to all."""
    styles = {chart: chart.style.get_axis_style(axis_name) for chart in charts}
    title_source = next((chart for chart in charts if styles[chart].title), charts[0])
    scale_sources = [chart for chart in charts if styles[chart].is_log is not None] or charts
    limit_sources = [chart for chart in charts if styles[chart].has_limit] or charts
    is_log = any(chart.get_axis(axis_name).is_log for chart in scale_sources)

    axes = []
    for chart in limit_sources:
        axis = chart.get_axis(axis_name)
        if axis.is_log != is_log:
            axis = autoscale_axis(axis, get_visible_layers(chart), is_log=is_log, is_vertical=axis_name == "y")
        axes.append(axis)
    # A log axis with a linear segment includes zero, so it starts below every log axis without one.
    lowest_axis = min(axes, key=lambda axis: (not axis.linear_threshold, axis.linear_threshold or axis.limits[0]))
    limits = lowest_axis.limits[0], max(axis.limits[1] for axis in axes)
    return replace(lowest_axis, title=title_source.get_axis(axis_name).title, limits=limits)


def _resolve_axes(charts: Sequence[Chart], axis_name: AxisName, *, is_shared: bool) -> list[Axis]:
    """Return the axis of each chart. If `is_shared`, the axes that display the same quantity are merged."""
    if not is_shared:
        return [chart.get_axis(axis_name) for chart in charts]
    keys = {chart: _get_quantity_key(chart, axis_name) for chart in charts}
    merged_axes = {
        key: _merge_axes([chart for chart in charts if keys[chart] == key], axis_name) for key in set(keys.values())
    }
    return [merged_axes[keys[chart]] for chart in charts]


def _pad_residual_axis(axis: Axis) -> Axis:
    """Widen the limits of `axis`, because a short residual plot would otherwise clip its outermost markers."""
    scale = AxisScale(axis)
    return replace(axis, limits=(scale.denormalize(-0.08), scale.denormalize(1.08)))


def arrange_grid(cells: Sequence[GridCell], layout: FigureLayout) -> ChartGrid:
    """Arrange `cells` as `layout` specifies: share axes, omit repeated axis labels and assign panel labels."""
    column_count = compute_column_count(layout)
    charts = [cell.chart for cell in cells]
    x_axes = _resolve_axes(charts, "x", is_shared=layout.share_x)
    y_axes = _resolve_axes(charts, "y", is_shared=layout.share_y)
    residual_charts = [cell.residual_chart for cell in cells if cell.residual_chart]
    padded_axes = map(_pad_residual_axis, _resolve_axes(residual_charts, "y", is_shared=layout.share_y))
    residual_axes = [next(padded_axes) if cell.residual_chart else None for cell in cells]

    matches_below = [
        layout.share_x and index + column_count < len(cells) and x_axes[index + column_count] == x_axes[index]
        for index in range(len(cells))
    ]
    matches_left = [
        layout.share_y and y_axes[index - 1] == y_axes[index] and residual_axes[index - 1] == residual_axes[index]
        for index in range(len(cells))
    ]
    arranged_cells = []
    for index, (cell, residual_axis) in enumerate(zip(cells, residual_axes, strict=True)):
        column_index = index % column_count
        row_start = index - column_index
        if cell.residual_chart and residual_axis:
            cell = replace(cell, residual_chart=replace_axes(cell.residual_chart, x_axes[index], residual_axis))
        arranged_cells.append(
            replace(
                cell,
                chart=replace_axes(cell.chart, x_axes[index], y_axes[index]),
                panel_label=format_panel_label(index, layout.panel_label_style) if len(cells) > 1 else "",
                # Omitting axis labels saves space only if the entire row or column omits them.
                has_x_labels=not all(matches_below[row_start : row_start + column_count]),
                has_y_labels=column_index == 0 or not all(matches_left[column_index::column_count]),
            )
        )
    return ChartGrid(tuple(arranged_cells), column_count)

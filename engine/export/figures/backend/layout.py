"""The layout of a grid of panels on a canvas. Lengths are in font sizes.

Margins are measured from the text and shared by each row and column, so the axes align and no text is clipped.
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from engine.errors import require
from engine.export.figures.backend.canvas import BoundingBox, FigureCanvas
from engine.export.figures.backend.legend import Legend
from engine.export.figures.backend.panel import FIGURE_MARGIN, PanelLayout, build_export_scene
from engine.plotting.grid import RESIDUAL_HEIGHT_RATIO, ChartGrid, GridCell
from engine.plotting.scene import LegendEntry, Scene

COLUMN_SPACING = 0.7
MIN_PLOT_SIZE = 3
"""The minimum width and height of a plot area."""
INSUFFICIENT_SPACE_MESSAGE = "The text leaves no room for the plot. Make the figure larger or the text smaller."


def _get_entry_keys(entry: LegendEntry) -> set[object]:
    """Return keys for what `entry` explains: its label, and its label together with each handle."""
    return {entry.label, *((entry.label, handle.style, type(handle)) for handle in entry.handles)}


def _deduplicate_legends(cells: Sequence[GridCell], scenes: Sequence[Scene]) -> list[list[LegendEntry]]:
    """Return the visible legend entries of each cell, except those that its title or an earlier cell explains."""
    seen_keys: set[object] = set()
    entries_by_cell = []
    for cell, scene in zip(cells, scenes, strict=True):
        has_legend = cell.chart.style.legend_location != "none"
        entries = [entry for entry in scene.legend_entries if has_legend and not entry.is_hidden]
        entries_by_cell.append(
            [entry for entry in entries if entry.label != cell.title and not _get_entry_keys(entry) <= seen_keys]
        )
        seen_keys.update(*map(_get_entry_keys, entries))
    return entries_by_cell


def _measure_bottom_margin(row: Sequence[PanelLayout], cell_width: float) -> float:
    """Return the height below the plot areas of `row`.

    The plot width is not yet known, so axis titles are wrapped to an underestimate of it.
    """
    x_axes = (panel.build_x_axis(max(cell_width - 7 - panel.right_legend_width, MIN_PLOT_SIZE)) for panel in row)
    return max(axis.decoration_size for axis in x_axes) + FIGURE_MARGIN


def _measure_left_margin(column: Sequence[PanelLayout], row_heights: Sequence[float]) -> float:
    """Return the width to the left of the plot areas of `column`."""
    y_axes = (axis for panel, height in zip(column, row_heights, strict=False) for axis in panel.build_y_axes(height))
    return max(1.0, *(axis.decoration_size for axis in y_axes))


def _measure_right_margin(column: Sequence[PanelLayout], estimated_width: float) -> float:
    """Return the width to the right of the plot areas of `column`, for legends and overflowing tick labels."""
    legend_width = max(panel.right_legend_width for panel in column)
    x_axes = (panel.build_x_axis(estimated_width - panel.right_legend_width) for panel in column)
    return max(legend_width, FIGURE_MARGIN, *(axis.tick_label_overflow for axis in x_axes)) + FIGURE_MARGIN


def _compute_row_heights(rows: Sequence[Sequence[PanelLayout]], available_height: float) -> list[float]:
    """Divide `available_height` among the plot areas of `rows`. A row with a residual plot is taller."""
    weights = np.array([1 + RESIDUAL_HEIGHT_RATIO * any(panel.cell.residual_chart for panel in row) for row in rows])
    row_heights = available_height * weights / weights.sum()
    require(min(row_heights / weights) >= MIN_PLOT_SIZE, INSUFFICIENT_SPACE_MESSAGE)
    return list(row_heights)


def _draw_panels(canvas: FigureCanvas, panels: Sequence[PanelLayout], column_count: int, top: float) -> None:
    """Measure the margins of each row and column, and draw `panels` in row-major order below `top`."""
    rows = list(batched(panels, column_count, strict=False))
    top_margins = [max(panel.top_margin for panel in row) for row in rows]
    bottom_margins = [_measure_bottom_margin(row, canvas.width / column_count) for row in rows]
    row_heights = _compute_row_heights(rows, top - sum(top_margins) - sum(bottom_margins))

    columns = [panels[column_index::column_count] for column_index in range(column_count)]
    left_margins = [_measure_left_margin(column, row_heights) for column in columns]
    estimated_width = max((canvas.width - sum(left_margins)) / column_count - 2, MIN_PLOT_SIZE)
    right_margins = [_measure_right_margin(column, estimated_width) for column in columns]
    right_margins[:-1] = [margin + COLUMN_SPACING for margin in right_margins[:-1]]
    plot_width = (canvas.width - FIGURE_MARGIN - sum(left_margins) - sum(right_margins)) / column_count
    require(plot_width >= MIN_PLOT_SIZE, INSUFFICIENT_SPACE_MESSAGE)

    for row, top_margin, height, bottom_margin in zip(rows, top_margins, row_heights, bottom_margins, strict=True):
        left, bottom = FIGURE_MARGIN, top - top_margin - height
        for panel, left_margin, right_margin in zip(row, left_margins, right_margins, strict=False):
            panel.draw(BoundingBox(left + left_margin, bottom, plot_width, height), left_margin, top_margin)
            left += left_margin + plot_width + right_margin
        top = bottom - bottom_margin


def draw_grid(canvas: FigureCanvas, grid: ChartGrid) -> None:
    """Draw `grid` so that it fills `canvas`.

    Raises:
        InputError: If the text leaves less than `MIN_PLOT_SIZE` for a plot area.
    """
    scenes = [build_export_scene(cell.chart) for cell in grid.cells]
    entries_by_cell = _deduplicate_legends(grid.cells, scenes)
    top = canvas.height - FIGURE_MARGIN
    if len(grid.cells) > 1 and grid.cells[0].chart.style.legend_location == "above" and not any(entries_by_cell[1:]):
        # The first legend applies to all panels, so it spans the figure.
        legend = Legend(canvas, entries_by_cell[0], canvas.width - 2 * FIGURE_MARGIN, is_horizontal=True)
        legend.draw((canvas.width - legend.width) / 2, top)
        entries_by_cell[0] = []
        top -= legend.height
    panels = [
        PanelLayout(canvas, cell, scene, entries, canvas.width / grid.column_count)
        for cell, scene, entries in zip(grid.cells, scenes, entries_by_cell, strict=True)
    ]
    _draw_panels(canvas, panels, grid.column_count, top)

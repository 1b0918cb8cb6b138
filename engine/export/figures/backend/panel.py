"""The layout and drawing of one panel: its plots, heading, legend and panel label. Lengths are in font sizes."""

from dataclasses import replace

from engine.export.figures.backend.axis import AxisLayout
from engine.export.figures.backend.canvas import LINE_HEIGHT, BoundingBox, FigureCanvas
from engine.export.figures.backend.legend import Legend, compute_corner_position, draw_annotations
from engine.plotting.chart import Chart, ReferenceLine
from engine.plotting.grid import RESIDUAL_HEIGHT_RATIO, GridCell
from engine.plotting.scene import LegendEntry, Scene, build_scene

FIGURE_MARGIN = 0.4
PLOT_AREA_PADDING = 0.6
"""The distance from the plot area to the heading or legend above it, or to a legend on its right."""
RESIDUAL_PLOT_SPACING = 0.9
PANEL_LABEL_WIDTH = 2.0
PANEL_LABEL_HEIGHT = 1.1


def build_export_scene(chart: Chart) -> Scene:
    """Return the scene of `chart` without its screen-only reference lines.

    Reference lines and shading end at the axis limits, because some SVG editors ignore clip paths.
    """
    layers = tuple(layer for layer in chart.layers if not isinstance(layer, ReferenceLine) or layer.is_exported)
    return build_scene(replace(chart, layers=layers), extent=(0.0, 1.0))


class PanelLayout:
    """A grid cell whose heading and legend are measured first, because they limit the size of its plot area.

    Attributes:
        cell: The charts and labels of the panel.
        top_margin: The height that the heading, legend and panel label need above the plot area.
        right_legend_width: The width that the legend needs to the right of the plot area, or 0 if it is elsewhere.
    """

    def __init__(
        self, canvas: FigureCanvas, cell: GridCell, scene: Scene, legend_entries: list[LegendEntry], cell_width: float
    ) -> None:
        self._canvas = canvas
        self.cell = cell
        self._scene = scene
        self._panel_label_width = PANEL_LABEL_WIDTH if cell.panel_label else 0.0
        available_width = cell_width - self._panel_label_width - 2 * FIGURE_MARGIN

        title = cell.title or (cell.chart.title if canvas.options.has_title else "")
        caveats = dict.fromkeys(
            f"({chart.caveat})" for chart in (cell.chart, cell.residual_chart) if chart and chart.caveat
        )
        self._heading = [line for text in (title, *caveats) for line in canvas.wrap_text(text, available_width)]

        legend_location = cell.chart.style.legend_location
        is_legend_above = legend_location == "above"
        max_legend_width = available_width if is_legend_above else 0.45 * cell_width + 2
        self._legend = Legend(canvas, legend_entries, max_legend_width, is_horizontal=is_legend_above)
        self._header_height = LINE_HEIGHT * len(self._heading) + (self._legend.height if is_legend_above else 0)
        self.top_margin = max(self._header_height, PANEL_LABEL_HEIGHT if cell.panel_label else 0) + PLOT_AREA_PADDING
        has_right_legend = legend_location == "right" and legend_entries
        self.right_legend_width = self._legend.width + PLOT_AREA_PADDING if has_right_legend else 0.0

    def _stack_charts(self, height: float) -> list[tuple[Chart, float, float]]:
        """Divide `height` between the chart and its residual plot, as (chart, offset from the bottom, height)."""
        if not self.cell.residual_chart:
            return [(self.cell.chart, 0.0, height)]
        residual_height = (height - RESIDUAL_PLOT_SPACING) * RESIDUAL_HEIGHT_RATIO / (1 + RESIDUAL_HEIGHT_RATIO)
        main_height = height - residual_height - RESIDUAL_PLOT_SPACING
        return [
            (self.cell.chart, residual_height + RESIDUAL_PLOT_SPACING, main_height),
            (self.cell.residual_chart, 0.0, residual_height),
        ]

    def build_x_axis(self, width: float) -> AxisLayout:
        """Return the layout of the x axis for a plot area of `width`."""
        return AxisLayout(
            self._canvas, self.cell.chart.x_axis, width, is_vertical=False, has_labels=self.cell.has_x_labels
        )

    def build_y_axes(self, height: float) -> list[AxisLayout]:
        """Return the layouts of the y axes of the chart and of any residual plot, for a total `height`."""
        return [
            AxisLayout(self._canvas, chart.y_axis, chart_height, is_vertical=True, has_labels=self.cell.has_y_labels)
            for chart, _, chart_height in self._stack_charts(height)
        ]

    def _draw_charts(self, box: BoundingBox, left_margin: float) -> BoundingBox:
        """Draw the chart and any residual plot with their axes in `box`, and return the plot area of the chart."""
        plot_areas = []
        y_axes = self.build_y_axes(box.height)
        for (chart, offset, height), y_axis in zip(self._stack_charts(box.height), y_axes, strict=True):
            plot_area = BoundingBox(box.left, box.bottom + offset, box.width, height)
            plot_areas.append(plot_area)
            scene = self._scene if chart is self.cell.chart else build_export_scene(chart)
            self._canvas.draw_primitives(scene.primitives, plot_area)
            if chart.layers:
                y_axis.draw(plot_area, left_margin)
                has_labels = self.cell.has_x_labels and offset == 0
                AxisLayout(self._canvas, chart.x_axis, box.width, is_vertical=False, has_labels=has_labels).draw(
                    plot_area
                )
        return plot_areas[0]

    def draw(self, box: BoundingBox, left_margin: float, top_margin: float) -> None:
        """Draw the panel with its plots in `box`, and its decorations within the margins around `box`."""
        canvas, legend = self._canvas, self._legend
        plot_area = self._draw_charts(box, left_margin)
        draw_annotations(canvas, self._scene, plot_area)
        panel_left = box.left - left_margin
        panel_label = canvas.wrap_text(self.cell.panel_label)
        canvas.draw_text(panel_label, panel_left, box.top + top_margin - 0.1, "left", weight="bold", font_scale=8 / 7)

        def compute_centered_left(width: float) -> float:
            """Return the left edge that centers `width` above `box`, shifted left if it would overflow the panel."""
            max_left = max(box.right + self.right_legend_width - width, panel_left + self._panel_label_width)
            return min(box.left + (box.width - width) / 2, max_left)

        heading_width = canvas.measure_text_width(self._heading)
        header_top = box.top + PLOT_AREA_PADDING + self._header_height
        canvas.draw_text(self._heading, compute_centered_left(heading_width) + heading_width / 2, header_top, "center")
        match self.cell.chart.style.legend_location:
            case "above":
                legend.draw(compute_centered_left(legend.width), header_top - LINE_HEIGHT * len(self._heading))
            case "right":
                legend.draw(box.right + PLOT_AREA_PADDING, box.top)
            case corner if corner != "none":
                legend.draw(*compute_corner_position(plot_area, corner, legend.width, legend.height))

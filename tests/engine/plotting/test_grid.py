"""The shared axes, labels and alignment of the panels in a figure."""

from dataclasses import replace

import pytest

from engine.export.figures.backend.canvas import FigureCanvas
from engine.export.figures.backend.layout import draw_grid
from engine.plotting.chart import Axis
from engine.plotting.grid import GridCell, arrange_grid, resolve_figure_options
from engine.plotting.style_overrides import apply_style
from engine.settings.appearance import FigureLayout, FigureOptions, FigurePanel, PlotStyle
from tests.support.charts import LOG_AXIS_STYLE, extract_svg_texts, make_dose_response_chart

LAYOUT = FigureLayout(panels=(FigurePanel(),) * 4, options=FigureOptions(width_mm=183))


@pytest.fixture
def charts():
    return (
        apply_style(make_dose_response_chart(), PlotStyle(x_axis=LOG_AXIS_STYLE)),
        make_dose_response_chart(max_response=200),
        replace(make_dose_response_chart(), y_axis=Axis("Counts", (0, 1e6))),
        make_dose_response_chart(),
    )


@pytest.fixture
def grid(charts):
    return arrange_grid([GridCell(chart) for chart in charts], LAYOUT)


def test_axes_with_same_title_are_shared(grid, charts):
    assert {cell.chart.x_axis for cell in grid.cells} == {charts[0].x_axis}
    assert [cell.chart.y_axis.limits[1] for cell in grid.cells] == pytest.approx([220, 220, 1e6, 220])


def test_shared_labels_are_not_repeated(grid):
    texts = extract_svg_texts(grid, width_mm=183, height_mm=120)
    expected_counts = {"Dose": 2, "Response": 3, "Control": 1, "d": 1}
    assert {label: texts.count(label) for label in expected_counts} == expected_counts


def test_panels_are_aligned(grid):
    canvas = FigureCanvas(resolve_figure_options(LAYOUT))
    draw_grid(canvas, grid)
    top_left, top_right, bottom_left, bottom_right = (axes.get_position() for axes in canvas.figure.axes)
    assert (top_left.x0, top_right.x0) == pytest.approx((bottom_left.x0, bottom_right.x0))
    assert (top_left.y0, bottom_left.y0) == pytest.approx((top_right.y0, bottom_right.y0))
    assert (top_left.width, top_left.height) == pytest.approx((bottom_right.width, bottom_right.height))

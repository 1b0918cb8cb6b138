"""The legend and the axes of plots on screen."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from engine.plotting.scene import LegendEntry
from gui.views.plot_widget import PlotWidget
from tests.support.gui_driver import wait_until
from tests.support.line_data import LINE_CSV


def test_legend_wraps_only_labels_wider_than_plot(driver):
    legend = driver.find_plot("data").legend
    legend.set_entries([LegendEntry("Cross-validated rows", []), LegendEntry("A long name " * 30, [])])
    short_entry_rect, long_entry_rect = legend.entry_rects
    assert short_entry_rect.height() < 1.5 * legend.fontMetrics().height() < long_entry_rect.height()
    assert legend.rect().toRectF().adjusted(0, 0, 1, 1).contains(long_entry_rect)


def test_long_legend_is_limited_to_two_rows(driver):
    data_lines = (f"a group called {slope},{x},{slope * x + x % 2}" for slope in range(20) for x in range(5))
    driver.load_file("many.csv", "\n".join(["kind,x,y", *data_lines]))
    driver.select_option("One curve for", "kind")
    legend = driver.find_plot("data").legend
    assert len(legend.entries) == 20
    assert len({rect.top() for rect in legend.entry_rects}) == 2


def test_column_names_are_not_parsed_as_html(driver):
    driver.load_file("markup.csv", LINE_CSV.replace("x,y", "p<0.05,<b>y</b>"))
    axis_items = driver.find_plot("data").canvas.axis_items
    assert [axis.label.toPlainText().strip() for axis in axis_items] == ["p<0.05", "<b>y</b>"]
    assert {label.textFormat() for label in driver.find_visible_widgets(QLabel)} == {Qt.TextFormat.PlainText}


def test_y_axis_is_shared_only_while_adjacent_ranges_match(driver):
    driver.select_tabs("Degree sweep", "Gallery")
    plots = driver.find_visible_widgets(PlotWidget)
    canvases = [plot.canvas for plot in plots if plot.chart_node.key.startswith("gallery")]

    def wait_for_shared_axes(expected):
        wait_until(lambda: [canvas.is_y_axis_shared for canvas in canvases] == expected, timeout_seconds=5)

    wait_for_shared_axes([False, True, True, True])
    canvases[1].view_box.scaleBy((0.7, 0.7))
    wait_for_shared_axes([False, False, False, True])

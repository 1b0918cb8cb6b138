"""The export dialog and the menu actions that export or copy a plot."""

import pytest
from PySide6.QtWidgets import QApplication

from gui.views.plot_widget import PlotWidget
from tests.support.gui_driver import wait_until


def test_axis_title_persists_after_dialog_is_canceled(driver):
    driver.trigger_action("Export figure")
    driver.enter_text("y axis", "Signal")
    driver.click_button("Cancel")
    assert driver.find_plot("data").chart.y_axis.title == "Signal"


def test_dialog_settings_apply_to_every_output(driver, tmp_path):
    driver.find_plot("data").canvas.view_box.setRange(xRange=(0.25, 0.75), padding=0)
    driver.trigger_action("Export figure", "zoomed")
    driver.select_option("Format", "SVG")
    driver.click_button("inches")
    driver.enter_text("Width", "5")
    driver.enter_text("x axis", "Dose <mg>")
    dialog = QApplication.activeModalWidget()
    wait_until(lambda: not dialog.executor.pending_tasks)
    preview_pixmap = dialog.preview_label.pixmap()
    assert preview_pixmap.width() / preview_pixmap.height() == pytest.approx(127 / 67, rel=0.01)

    driver.click_button("Save")
    svg = (tmp_path / "zoomed.svg").read_text(encoding="utf-8")
    assert 'width="360pt"' in svg
    assert "Dose &lt;mg&gt;" in svg
    assert "−0.8<" not in svg, "the tick at -0.8 is outside the zoomed range"

    driver.trigger_action("Copy figure")
    assert QApplication.clipboard().image().width() == 1500


@pytest.mark.parametrize("action_text", ["Copy figure", "Export figure", "Export all figures"])
def test_action_reports_tab_without_plot(driver, action_text):
    for plot in driver.find_visible_widgets(PlotWidget):
        plot.hide()
    driver.window.status_bar.clearMessage()
    driver.trigger_action(action_text)
    assert driver.window.status_bar.currentMessage() == "This tab shows no figure."

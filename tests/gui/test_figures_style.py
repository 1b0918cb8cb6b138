"""Editing the style of a plot through its legend and its style editor."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from engine.plotting.scene import FilledPolygon, build_scene
from engine.settings.appearance import AppearanceSettings


def open_final_model(driver):
    driver.load_file("data.csv", "x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(12)))
    driver.select_tabs("Final model")


def click_legend_entry(driver, label):
    legend = driver.find_plot("final_model").legend
    entry_index = [entry.label for entry in legend.entries].index(label)
    QTest.mouseClick(legend, Qt.MouseButton.LeftButton, pos=legend.entry_rects[entry_index].center().toPoint())
    driver.wait_until_idle()


def test_negative_limit_on_log_axis_is_rejected(driver):
    open_final_model(driver)
    driver.click_button("Style")
    driver.click_button("Log x")
    driver.enter_text("x from", "-1")
    assert "above zero" in driver.notification_text


def test_legend_click_is_undoable(driver):
    open_final_model(driver)
    plot = driver.find_plot("final_model")
    click_legend_entry(driver, "95% prediction")
    click_legend_entry(driver, "95% prediction")
    assert not plot.chart.style.hidden_series_keys
    driver.trigger_action("Undo")
    assert plot.chart.style.hidden_series_keys


def test_saved_style_applies_to_reloaded_data(driver, tmp_path):
    open_final_model(driver)
    click_legend_entry(driver, "95% prediction")
    driver.click_button("Style")
    driver.enter_text("x title", r"c_{0} (\muM)")
    driver.enter_text("y from", "-5")
    driver.click_button("Log x")
    driver.select_tabs("Series")
    driver.select_option("Series", "Data")
    driver.enter_text("Name", "Standards")
    driver.select_option("Colour", "Green")
    driver.select_tabs("Legend, labels")
    driver.select_option("Legend", "Top left")
    driver.click_button("Close")
    driver.trigger_action("Save as", "styled.polysweep")
    driver.trigger_action("New")
    assert driver.controller.project.appearance == AppearanceSettings()

    driver.load_file("styled.polysweep")
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x},{x * x + x % 3}\n" for x in range(15)))
    driver.trigger_action("Reload")
    driver.select_tabs("Final model")

    plot = driver.find_plot("final_model")
    assert plot.chart.x_axis.title == "c0 (μM)"
    assert plot.chart.x_axis.is_log
    y_min, y_max = plot.chart.y_axis.limits
    assert y_min == -5
    assert y_max > 196
    assert plot.canvas.rect().contains(plot.legend.geometry())

    scene = build_scene(plot.chart)
    band_count = sum(isinstance(primitive, FilledPolygon) for primitive in scene.primitives)
    assert band_count == 1
    data_entry = next(entry for entry in scene.legend_entries if entry.label == "Standards")
    assert data_entry.handles[0].style.light_theme_color == "#009e73"

    click_legend_entry(driver, "95% prediction")
    assert not plot.chart.style.hidden_series_keys

"""The color theme and the enlarged text for projectors."""

from contextlib import contextmanager

import pytest

from gui import theme
from gui.views.result_table import ResultTableWidget


@contextmanager
def enable_projector_mode(driver):
    """Enlarge the text within the block. The setting is global, so it must not leak into other tests."""
    driver.trigger_action("Larger")
    try:
        yield
    finally:
        driver.trigger_action("Larger")


def measure_plot_lightness(driver):
    """Return the lightness of a background pixel of the data plot, from 0 to 255."""
    return driver.find_plot("data").grab().toImage().pixelColor(80, 60).lightness()


def test_dark_theme_persists_across_restart(driver):
    assert measure_plot_lightness(driver) > 200
    driver.trigger_action("Dark")
    assert measure_plot_lightness(driver) < 60
    driver.reopen_window()
    assert theme.get_theme_name() == "Dark"
    driver.trigger_action("Light")


def test_projector_mode_enlarges_plot_text(driver):
    canvas = driver.find_plot("data").canvas
    font_size, axis_height = canvas.font().pointSizeF(), canvas.axis_items[0].height()
    with enable_projector_mode(driver):
        assert canvas.font().pointSizeF() == pytest.approx(theme.PROJECTOR_SCALE * font_size, abs=0.1)
        assert canvas.axis_items[0].height() > axis_height
    assert (canvas.font().pointSizeF(), canvas.axis_items[0].height()) == (font_size, axis_height)


def test_projector_mode_widens_table_columns(driver):
    driver.select_tabs("Final model")
    (table,) = driver.find_visible_widgets(ResultTableWidget)
    with enable_projector_mode(driver):
        header_text_width = table.table_view.horizontalHeader().fontMetrics().horizontalAdvance("Standard error")
        assert table.table_view.columnWidth(2) > header_text_width + 14

"""The layout and the accessibility of every page of the main window."""

from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QScrollArea, QSlider, QTabWidget

from engine.project.examples import EXAMPLES
from engine.settings.view import BiasVariancePage
from gui.views.plot_widget import PlotWidget
from tests.support.line_data import LINE_CSV
from tests.support.paths import LAB_DIRECTORY

SMALL_WINDOW_SIZE = (1024, 700)


def visit_pages(driver):
    """Select each page of each visible tab in turn, and yield while it is displayed."""
    for tab_title in driver.visible_tab_titles:
        driver.select_tabs(tab_title)
        nested_tab_widgets = driver.find_visible_widgets(QTabWidget)[1:]
        if tab_title == "Bias–variance":
            for page in BiasVariancePage:
                driver.click_button(page)
                yield
        elif nested_tab_widgets:
            tab_widget = nested_tab_widgets[0]
            for page_index in filter(tab_widget.isTabVisible, range(tab_widget.count())):
                driver.select_tabs(tab_widget.tabText(page_index))
                yield
        else:
            yield


def assert_page_fits_small_window(driver):
    # The bias–variance decomposition is undefined for the CO₂ example, so that tab has an error and no plots.
    has_expected_error = (
        "cannot separate noise from bias" in driver.notification_text and "co2" in driver.controller.project.table.name
    )
    if not has_expected_error:
        assert not driver.notification_text
        assert all(plot.chart and plot.canvas.height() > 100 for plot in driver.find_visible_widgets(PlotWidget))
    assert (driver.window.width(), driver.window.height()) == SMALL_WINDOW_SIZE
    control_panel = driver.find_visible_widgets(QScrollArea)[0]
    assert control_panel.widget().width() <= control_panel.viewport().width()


def with_few_repetitions(project):
    resampling = replace(project.resampling, selection_repetition_count=20, repetition_count=30)
    return replace(project, resampling=resampling)


def collect_tab_focus_chain(window):
    """Press Tab until the focus repeats, and return the set of widgets that received it."""
    focus_chain = set()
    QTest.keyClick(window.focusWidget() or window, Qt.Key.Key_Tab)
    while (focused_widget := window.focusWidget()) not in focus_chain:
        focus_chain.add(focused_widget)
        QTest.keyClick(focused_widget, Qt.Key.Key_Tab)
    return focus_chain


def assert_controls_are_accessible(driver):
    """Assert that each visible control has an accessible name and a tooltip, and is reachable by keyboard."""
    focus_chain = collect_tab_focus_chain(driver.window)
    for widget_type in (QAbstractButton, QLineEdit, QComboBox, QSlider):
        for control in driver.find_visible_widgets(widget_type):
            assert control.accessibleName()
            assert control.toolTip()
            uses_arrow_keys = widget_type is QAbstractButton and (control.autoExclusive() or control.group())
            assert control in focus_chain or uses_arrow_keys or not control.isEnabled(), control.accessibleName()


def test_initial_page_of_every_example_fits_small_window(driver):
    driver.window.resize(*SMALL_WINDOW_SIZE)
    for example in EXAMPLES:
        driver.trigger_action(example.name)
        assert example.lesson in driver.visible_text
        assert_page_fits_small_window(driver)


@pytest.mark.parametrize(
    "action_arguments",
    [
        pytest.param(["Calibration demo"], id="simulation"),
        pytest.param(["Three predictors"], id="multiple-predictors"),
        pytest.param(["An impact"], id="spline"),
        pytest.param(["A lab run"], id="samples"),
        pytest.param(["CO₂"], id="dates"),
        pytest.param(["Open data", LAB_DIRECTORY / "five-analytes.csv"], id="groups"),
    ],
)
def test_every_page_fits_small_window(driver, action_arguments):
    driver.window.resize(*SMALL_WINDOW_SIZE)
    driver.trigger_action(*action_arguments)
    driver.controller.apply_edit("Reduce repetitions", with_few_repetitions)
    for _ in visit_pages(driver):
        assert_page_fits_small_window(driver)


@pytest.mark.parametrize("csv_text", [None, LINE_CSV], ids=["simulation", "file"])
def test_every_control_is_accessible(driver, csv_text):
    if csv_text:
        driver.load_file("line.csv", csv_text)
    for _ in visit_pages(driver):
        assert_controls_are_accessible(driver)


def test_wheel_event_does_not_change_combo_box(driver):
    position, pixel_delta, angle_delta = QPointF(5, 5), QPoint(), QPoint(0, -120)
    input_state = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(position, position, pixel_delta, angle_delta, *input_state, False)
    QApplication.sendEvent(driver.find_widget(QComboBox, "Preset"), event)
    assert not driver.controller.is_modified


def test_window_height_persists_across_restart(driver):
    driver.window.resize(700, 650)
    expected_height = driver.window.height()
    driver.reopen_window()
    assert driver.window.height() == expected_height

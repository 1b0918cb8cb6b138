"""Edits, undo, background evaluation and cancellation, as the window displays them."""

import threading
from dataclasses import replace

import pytest
from PySide6.QtWidgets import QAbstractButton, QLineEdit, QSlider

from engine import pipeline
from engine.errors import InputError
from tests.support.gui_driver import run_event_loop, wait_until


def enter_text_without_waiting(driver, name, text):
    line_edit = driver.find_widget(QLineEdit, name)
    line_edit.setText(text)
    line_edit.editingFinished.emit()


def get_bias_variance_title(driver):
    """Return the title of the bias–variance plot, which includes the number of completed repetitions."""
    return driver.find_plot("bias_variance").chart.title


def start_long_job(driver):
    """Start a simulation of 100,000 repetitions, and wait for a partial result to replace that of the default 300."""
    driver.select_tabs("Bias–variance")
    driver.enter_text("Training size", "20000")
    enter_text_without_waiting(driver, "Repetitions", "100000")
    cancel_button = driver.window.status_bar.cancel_button
    wait_until(lambda: cancel_button.isVisible() and ", 300 " not in get_bias_variance_title(driver))


def test_invalid_input_keeps_last_result_until_corrected(driver):
    plot = driver.find_plot("data")
    last_valid_chart = plot.chart
    driver.enter_text("Formula", "1 + sine(x)")
    assert "no “sine”" in driver.notification_text
    assert driver.find_widget(QLineEdit, "Formula").text() == "1 + sine(x)"

    driver.enter_text("Formula", "log(x)")
    assert "undefined" in driver.notification_text
    wait_until(plot.stale_overlay.isVisible)
    assert plot.chart is last_valid_chart

    driver.enter_text("Formula", "x")
    assert not driver.notification_text
    assert plot.stale_overlay.isHidden()


def test_slider_drag_is_one_undo_step(driver):
    driver.select_tabs("Bias–variance")
    slider = driver.find_widget(QSlider, "Training size")
    slider.setSliderDown(True)
    for _ in range(10):
        slider.setValue(slider.value() + 1)
        run_event_loop(1)
    slider.setSliderDown(False)
    assert driver.window.isWindowModified()

    driver.trigger_action("Undo Change “Training size”")
    assert driver.controller.project.simulation.training_row_count == 24
    assert not driver.window.isWindowModified()


def test_stale_result_does_not_overwrite_newer_result(driver):
    for row_count in (2_000_000, 31):
        enter_text_without_waiting(driver, "Training", str(row_count))
        run_event_loop(10)
    driver.wait_until_idle()
    run_event_loop(300)
    assert "Training on 31 rows" in driver.visible_text


def test_canceled_job_is_resumable(driver):
    start_long_job(driver)
    driver.click_button("Cancel")
    title_at_cancellation = get_bias_variance_title(driver)
    run_event_loop(200)
    assert get_bias_variance_title(driver) == title_at_cancellation

    driver.find_widget(QAbstractButton, "Resume").click()
    wait_until(lambda: get_bias_variance_title(driver) != title_at_cancellation)


@pytest.mark.parametrize(
    "replace_notification",
    [
        pytest.param(lambda controller: controller.apply_edit("No-op", lambda project: project), id="no-op-edit"),
        pytest.param(lambda controller: controller.report_error(InputError("A typo.")), id="input-error"),
    ],
)
def test_evaluation_resumes_when_cancellation_notification_is_replaced(driver, replace_notification):
    controller = driver.controller
    controller.subscribe(pipeline.get_validation_curve, lambda _: None, driver.window)
    controller.apply_edit("Set max_degree", lambda project: replace(project, max_degree=5))
    # Substitute a placeholder task for the scheduled evaluation, so that no result can precede the cancellation.
    controller.compute_executor.submit("Working", lambda _: None)
    controller._evaluation_timer.stop()
    controller.cancel_tasks()
    driver.wait_until_idle()
    assert "Cancelled" in driver.notification_text
    assert controller.get_result(pipeline.get_validation_curve) is None

    replace_notification(controller)
    driver.wait_until_idle()
    assert controller.get_result(pipeline.get_validation_curve).degrees == range(6)


def test_closing_window_stops_worker_threads(driver):
    start_long_job(driver)
    assert driver.window.close()
    wait_until(lambda: threading.active_count() == 1, timeout_seconds=5)

"""Application-wide handlers: unexpected exceptions and the operating system's file-open events."""

import logging
import sys

from PySide6.QtGui import QFileOpenEvent

from engine import pipeline
from gui.application import install_exception_handler, install_file_open_filter
from tests.support.line_data import LINE_CSV


def test_unexpected_exception_is_reported(driver, tmp_path, monkeypatch):
    logger = logging.getLogger("polysweep")
    monkeypatch.setattr("gui.application.get_app_data_directory", lambda: tmp_path)
    # Registers the current hook, so that the teardown restores it.
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(logger, "handlers", [])
    install_exception_handler(driver.window)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline.sources, "simulate_table", lambda *_: 1 / 0)
        driver.enter_text("Training", "30")
    assert "ZeroDivisionError" in driver.notification_text
    logger.handlers[0].close()
    assert "Traceback" in (tmp_path / "polysweep.log").read_text()

    driver.enter_text("Noise σ", "1")
    assert driver.notification_text == ""
    assert driver.controller.project.simulation.training_row_count == 30


def test_file_open_event_loads_file(driver, application, tmp_path):
    path = tmp_path / "dropped.csv"
    path.write_text(LINE_CSV)
    install_file_open_filter(application, driver.window)
    application.sendEvent(application, QFileOpenEvent(str(path)))
    driver.wait_until_idle()
    assert driver.controller.project.table.name == "dropped.csv"

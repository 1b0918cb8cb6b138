"""Fixtures for tests of the real main window."""

import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from gui.application import configure_application
from tests.support.gui_driver import GuiDriver, redirect_settings


@pytest.fixture(scope="session")
def application(qapp):
    """Yield the configured `QApplication`, then restore the automatic garbage collection that it disables."""
    configure_application(qapp)
    yield qapp
    gc.enable()


@pytest.fixture
def driver(application, qtbot, tmp_path, monkeypatch):
    """Yield the driver of a new window with isolated settings, whose `directory` is `tmp_path`.

    The teardown fails if the test leaks a window or a worker thread, or logs an error.
    """
    redirect_settings(tmp_path)
    monkeypatch.setattr("gui.autosave.get_app_data_directory", lambda: tmp_path / "state")
    driver = GuiDriver(tmp_path, monkeypatch.setattr)
    yield driver
    driver.close_window()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]
    qtbot.waitUntil(lambda: not any(thread.name.startswith("ThreadPool") for thread in threading.enumerate()))
    assert not driver.logged_errors
    gc.collect()

"""Application startup: process-wide configuration, error logging and the event loop."""

import logging
import signal
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import override

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from engine.threads import preload_font_library
from gui import theme
from gui.main_window import MainWindow
from gui.paths import LOG_FILE_NAME, get_app_data_directory
from gui.preloader import schedule_preload
from gui.workers import configure_interpreter


def configure_application(application: QApplication) -> None:
    """Set the application's name and theme, and prepare the process for worker threads."""
    application.setOrganizationName("Polysweep")
    application.setApplicationName("Polysweep")
    application.setStyle("Fusion")
    theme.apply_theme()
    application.styleHints().colorSchemeChanged.connect(lambda _: theme.apply_theme())
    configure_interpreter(application)
    preload_font_library()


def install_exception_handler(window: MainWindow) -> None:
    """Report uncaught exceptions in `window` and in the log file, and keep the application running."""
    with suppress(OSError):
        get_app_data_directory().mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            get_app_data_directory() / LOG_FILE_NAME, maxBytes=10**6, backupCount=1, encoding="utf-8", delay=True
        )
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("polysweep").addHandler(handler)
    sys.excepthook = lambda _type, error, _traceback: window.controller.report_error(error)


class FileOpenEventFilter(QObject):
    """Converts `QFileOpenEvent`s into a signal.

    macOS passes a file that is double-clicked or dropped on the icon as such an event, and not as an argument.
    """

    file_open_requested = Signal(object)
    """Carries the `Path` of the file."""

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_open_requested.emit(Path(event.file()))
            return True
        return False


def install_file_open_filter(application: QApplication, window: MainWindow) -> None:
    """Make `window` open the file of each `QFileOpenEvent` that `application` receives."""
    event_filter = FileOpenEventFilter(window)
    event_filter.file_open_requested.connect(window.open_paths)
    application.installEventFilter(event_filter)


def run_application(path: Path | None) -> int:
    """Show the main window, open the data or project at `path` if any, and return the event loop's exit code."""
    application = QApplication(sys.argv[:1])
    configure_application(application)
    window = MainWindow()
    install_exception_handler(window)
    if sys.platform == "darwin":
        install_file_open_filter(application, window)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    schedule_preload(window.controller)
    window.show()
    if path:
        window.open_paths(path)
    window.autosave_manager.offer_recovery()
    return application.exec()

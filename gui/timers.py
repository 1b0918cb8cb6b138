"""Timers that call a function on the GUI thread."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer


class CallbackTimer(QTimer):
    """Calls `callback` once, `interval_ms` after the last `start`. Repeated starts thus coalesce into one call."""

    def __init__(self, parent: QObject, callback: Callable[[], object], interval_ms: int = 0) -> None:
        super().__init__(parent, singleShot=True, interval=interval_ms)
        self.timeout.connect(callback)

    def flush(self) -> None:
        """Call the callback immediately if the timer is running."""
        if self.isActive():
            self.stop()
            self.timeout.emit()


def call_periodically(parent: QObject, callback: Callable[[], object], interval_ms: int) -> None:
    """Call `callback` every `interval_ms` for as long as `parent` exists."""
    timer = QTimer(parent, interval=interval_ms)
    timer.timeout.connect(callback)
    timer.start()

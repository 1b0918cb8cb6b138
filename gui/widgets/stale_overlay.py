"""An overlay that marks a result as out of date."""

from typing import Any, override

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from engine.graph.node import Node
from gui.controller import Controller
from gui.theme import get_current_theme
from gui.timers import CallbackTimer

OVERLAY_DELAY_MS = 150
"""A result that is replaced within this time is not dimmed, which prevents flicker on every edit."""
OVERLAY_OPACITY = 0.62


class StaleOverlay(QWidget):
    """Dims `parent` while the result of `node` is stale, and hides it if that result belongs to a previous project."""

    def __init__(self, parent: QWidget, controller: Controller, node: Node[Any]) -> None:
        super().__init__(parent)
        self._controller, self._node = controller, node
        self._result_generation: int | None = None
        """The controller's `generation` when the result was last up to date."""
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        # The parent clips the overlay, so a size larger than any screen makes resizing unnecessary.
        self.resize(16000, 16000)
        self.hide()
        self._show_timer = CallbackTimer(self, self.raise_, OVERLAY_DELAY_MS)
        self._show_timer.timeout.connect(self.show)
        controller.results_changed.connect(self._update_visibility)

    def _update_visibility(self) -> None:
        if not self._controller.is_stale(self._node):
            self._result_generation = self._controller.generation
            self._show_timer.stop()
            self.hide()
        elif self.isHidden() and not self._show_timer.isActive():
            self._show_timer.start()
        else:
            self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        is_in_results_panel = any(panel.isAncestorOf(self) for panel in self.window().findChildren(QWidget, "results"))
        color = QColor(get_current_theme().base_color if is_in_results_panel else get_current_theme().window_color)
        color.setAlphaF(OVERLAY_OPACITY if self._result_generation == self._controller.generation else 1.0)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), color)

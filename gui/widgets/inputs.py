"""Input widgets that are not bound to a setting: combo boxes, sliders, radio buttons and menus."""

from collections.abc import Callable, Iterable
from typing import override

from PySide6.QtCore import QObject, QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QButtonGroup, QComboBox, QMenu, QRadioButton, QSlider

from gui.widgets.factories import set_tooltip


class ComboBox(QComboBox):
    """A combo box that ignores the mouse wheel, since one accidental change while scrolling can expose the test set."""

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        set_tooltip(self, name, tooltip)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Slider(QSlider):
    """A horizontal slider that ignores the mouse wheel, like `ComboBox`."""

    def __init__(self, name: str, tooltip: str, max_position: int = 0) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setMaximum(max_position)
        self.setPageStep(max(max_position // 10, 1))
        set_tooltip(self, name, tooltip)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def set_position(self, position: int, valid_positions: range | None = None) -> None:
        """Set the position, and optionally the range, without emitting signals. A drag in progress is not disturbed."""
        with QSignalBlocker(self):
            if valid_positions:
                self.setRange(valid_positions[0], valid_positions[-1])
            if not self.isSliderDown():
                self.setValue(position)


def create_radio_buttons[V](
    parent: QObject, options: Iterable[tuple[V, str, str]], on_selected: Callable[[V], object]
) -> dict[V, QRadioButton]:
    """Return mutually exclusive buttons by value, for `options` of the form (value, text, tooltip)."""
    button_group = QButtonGroup(parent)
    buttons: dict[V, QRadioButton] = {}
    for button_id, (value, text, tooltip) in enumerate(options):
        buttons[value] = QRadioButton(text)
        set_tooltip(buttons[value], text, tooltip)
        button_group.addButton(buttons[value], button_id)
    button_group.idClicked.connect(lambda button_id: on_selected(list(buttons)[button_id]))
    return buttons


def clear_menu(menu: QMenu) -> None:
    """Remove all items of `menu`. `QMenu.clear` alone would leak its submenus."""
    for submenu in menu.findChildren(QMenu):
        submenu.deleteLater()
    menu.clear()

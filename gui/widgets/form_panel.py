"""The layout of a form: a column of captioned controls, with optional collapsible sections."""

from collections.abc import Callable
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from gui.widgets.factories import create_box, create_button, create_label, create_link_button

CAPTION_WIDTH = 92
"""The minimum width of the caption column, in pixels."""
BLANK_CAPTION = " "
"""Aligns a widget with the captioned controls, where an empty caption would make it span both columns."""


class FormPanel(QWidget):
    """A grid with one row for each control, and its caption on the left."""

    def __init__(self, caption_width: int = CAPTION_WIDTH) -> None:
        super().__init__()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(5)
        self._grid.setColumnMinimumWidth(0, caption_width)
        self._grid.setColumnStretch(1, 1)

    def add_row(self, widget: QWidget, caption: str = "") -> list[QWidget]:
        """Append `widget`, and return the widgets of the new row. Without a `caption`, it spans both columns."""
        row_index = self._grid.rowCount()
        if not caption:
            self._grid.addWidget(widget, row_index, 0, 1, 2)
            return [widget]
        caption_label = create_label(caption)
        caption_label.setToolTip(widget.toolTip())
        self._grid.addWidget(caption_label, row_index, 0)
        self._grid.addWidget(widget, row_index, 1)
        return [caption_label, widget]

    def add_rows(self, *widgets: QWidget) -> None:
        """Append each of `widgets` as a row without a caption."""
        for widget in widgets:
            self.add_row(widget)

    def add_button(
        self, text: str, tooltip: str, on_clicked: Callable[[], object], object_name: str = ""
    ) -> QPushButton:
        """Append and return a button that spans both columns."""
        self.add_row(button := create_button(text, tooltip, on_clicked, object_name))
        return button

    def add_heading(self, text: str) -> None:
        """Append a section heading."""
        self.add_row(create_label(text, "heading"))

    def add_subpanel(self, caption_width: int = CAPTION_WIDTH) -> FormPanel:
        """Append and return a nested panel, whose rows can be hidden together."""
        subpanel = FormPanel(caption_width)
        self.add_row(subpanel)
        return subpanel

    def add_collapsible_panel(self, title: str, tooltip: str) -> CollapsiblePanel:
        """Append and return a collapsed panel, below the button that expands it."""
        subpanel = CollapsiblePanel(title, tooltip)
        header = create_box(subpanel.toggle_button, None, is_horizontal=True)
        self.add_row(create_box(header, subpanel, spacing=3))
        subpanel.set_expanded(False)
        return subpanel

    def restore_tab_order(self) -> None:
        """Make the keyboard focus follow the widget tree. By default, controls that were added late come last."""
        tab_stops = (
            widget
            for widget in self.findChildren(QWidget)
            if widget.window() is self.window() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        )
        for previous_widget, next_widget in pairwise(tab_stops):
            self.setTabOrder(previous_widget, next_widget)


class CollapsiblePanel(FormPanel):
    """A panel that its `toggle_button` shows and hides."""

    def __init__(self, title: str, tooltip: str) -> None:
        super().__init__()
        self._title = title
        self.toggle_button = create_link_button(title, tooltip, lambda: self.set_expanded(self.isHidden()))
        self.toggle_button.setObjectName("expander")

    def set_expanded(self, is_expanded: bool) -> None:
        """Show or hide the panel, and update the arrow on its button."""
        self.setVisible(is_expanded)
        self.toggle_button.setText(f"{'▾' if is_expanded else '▸'} {self._title}")

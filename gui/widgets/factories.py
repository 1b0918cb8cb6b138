"""Functions that create and configure labels, buttons, actions and box layouts in one call."""

import html
from collections.abc import Callable
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QSizePolicy, QToolButton, QVBoxLayout, QWidget


def set_tooltip(widget: QWidget, accessible_name: str, tooltip: str) -> None:
    """Set the plain-text `tooltip` of `widget`, and the name and description that screen readers announce."""
    widget.setAccessibleName(accessible_name)
    widget.setAccessibleDescription(tooltip)
    widget.setToolTip(format_tooltip(tooltip))


def format_tooltip(text: str) -> str:
    """Return `text` as escaped, explicitly marked HTML. Qt would otherwise guess whether a tooltip is HTML."""
    return f"<qt>{html.escape(text)}</qt>"


def create_label(text: str = "", object_name: str = "", *, word_wrap: bool = False) -> QLabel:
    """Return a label that never interprets its text as HTML. `object_name` selects a rule in the stylesheet."""
    label = QLabel(text, wordWrap=word_wrap, textFormat=Qt.TextFormat.PlainText)
    label.setObjectName(object_name)
    if word_wrap:
        label.setMinimumWidth(40)
    return label


class ElidedLabel(QLabel):
    """One line of plain text, truncated with an ellipsis at the label's width."""

    def __init__(self, object_name: str) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setObjectName(object_name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)


def set_label_text(label: QLabel, text: str) -> None:
    """Set the text of `label`, and hide the label if `text` is empty."""
    label.setText(text)
    label.setVisible(bool(text))


def create_button(text: str, tooltip: str, on_click: Callable[[], object], object_name: str = "") -> QPushButton:
    """Return a push button. `object_name` selects a rule in the stylesheet."""
    button = QPushButton(text.replace("&", "&&"), autoDefault=False)
    button.setObjectName(object_name)
    set_tooltip(button, text, tooltip)
    button.clicked.connect(lambda: on_click())
    return button


def create_link_button(text: str, tooltip: str, on_click: Callable[[], object]) -> QToolButton:
    """Return a flat button that looks like a link, and does not take the focus when it is clicked."""
    button = QToolButton()
    button.setText(text)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    set_tooltip(button, text, tooltip)
    button.clicked.connect(lambda: on_click())
    return button


def add_context_action(
    widget: QWidget, text: str, on_trigger: Callable[[], object], shortcut: str | QKeySequence.StandardKey = ""
) -> None:
    """Add an item to the context menu of `widget`. `shortcut` works while the focus is in `widget`."""
    action = widget.addAction(text, QKeySequence(shortcut))
    action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    action.triggered.connect(lambda: on_trigger())
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)


def create_box(
    *items: QWidget | tuple[QWidget, int] | None,
    is_horizontal: bool = False,
    spacing: int = 6,
    margin: int = 0,
    object_name: str = "",
) -> QWidget:
    """Return a widget that arranges `items` in a column, or with `is_horizontal` in a row.

    Each item is a widget, a pair of a widget and its stretch factor, or None for stretchable empty space.
    `object_name` selects a rule in the stylesheet.
    """
    box = QWidget()
    box.setObjectName(object_name)
    layout = QHBoxLayout(box) if is_horizontal else QVBoxLayout(box)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, tuple):
            layout.addWidget(*item)
        else:
            layout.addWidget(item)
    return box


def set_content_widget(parent: QWidget, content: QWidget) -> None:
    """Make `content` fill `parent`, which must not have a layout yet."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(content)

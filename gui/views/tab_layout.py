"""The layout that all tabs share: controls on the left, and a summary, a main plot and details on the right."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QSplitter, QTabWidget, QWidget

from engine.graph.node import Node
from gui import bindings
from gui.bindings import observe_value
from gui.controller import PRIORITY_HIGH, Controller
from gui.views.notification_bar import NotificationBar
from gui.widgets.factories import create_box, create_label, create_link_button, set_label_text
from gui.widgets.form_panel import FormPanel
from gui.widgets.stale_overlay import StaleOverlay

MIN_SIDEBAR_WIDTH = 300


class LazyPage(QWidget):
    """A page that calls `create_content` when it is first shown, which keeps startup fast.

    It sizes its content by hand. With a layout, every change of a label's text would propagate to the enclosing tab
    widget, and repaint the whole window.
    """

    def __init__(self, create_content: Callable[[LazyPage], QWidget]) -> None:
        super().__init__()
        self._create_content = create_content
        self._content: QWidget | None = None

    @override
    def showEvent(self, event: QShowEvent) -> None:
        if not self._content:
            self._content = self._create_content(self)
            self._content.setParent(self)
            self._content.setGeometry(self.contentsRect())
            self._content.show()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._content:
            self._content.setGeometry(self.contentsRect())


def create_summary_label(
    controller: Controller, node: Node[str], page: QWidget, object_name: str = "muted", priority: int = PRIORITY_HIGH
) -> QLabel:
    """Return a label that shows the text of `node` while `page` is visible, and is hidden while that text is empty."""
    label = create_label(object_name=object_name, word_wrap=True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    StaleOverlay(label, controller, node)
    controller.subscribe(node, partial(set_label_text, label), page, priority)
    return label


def create_widget_row(*items: QWidget | tuple[QWidget, int]) -> QWidget:
    """Return `items` side by side. Each is a pair of a widget and its stretch factor, or a widget with factor 1."""
    return create_box(
        *(item if isinstance(item, tuple) else (item, 1) for item in items), is_horizontal=True, spacing=14
    )


def create_detail_tabs[Title: str](page_factories: Mapping[Title, Callable[[LazyPage], QWidget]]) -> QTabWidget:
    """Return the tab widget below a main plot, with a `LazyPage` for each of `page_factories`."""
    tab_widget = QTabWidget()
    tab_widget.tabBar().setAccessibleName("Details")
    for title, create_content in page_factories.items():
        page = LazyPage(create_content)
        page.setContentsMargins(0, 5, 0, 0)
        tab_widget.addTab(page, title)
    return tab_widget


def create_vertical_splitter(top_widget: QWidget, bottom_widget: QWidget, top_percent: int = 55) -> QSplitter:
    """Return a splitter that initially gives `top_percent` of its height to `top_widget`."""
    splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
    splitter.addWidget(top_widget)
    splitter.addWidget(bottom_widget)
    bottom_widget.setMinimumHeight(230)
    splitter.setSizes([100 * top_percent, 100 * (100 - top_percent)])
    return splitter


def _create_note_bar(controller: Controller) -> QWidget:
    """Return a bar that shows the project's note, as an example has, until the user hides it."""
    label = create_label(word_wrap=True)
    hide_button = create_link_button("Hide", "Put this note away.", lambda: controller.update_view(is_note_hidden=True))
    bar = create_box((label, 1), hide_button, is_horizontal=True, margin=6, object_name="card")

    def show_note(note: str) -> None:
        label.setText(note)
        bar.setHidden(not note)

    # The bar needs a parent before it is shown, or it would briefly appear as a top-level window.
    container = create_box(bar)
    observe_value(
        bindings.ViewBinding(controller), lambda view: "" if view.is_note_hidden else controller.project.note, show_note
    )
    return container


def create_tab_layout(controller: Controller, controls: FormPanel, *results: QWidget | tuple[QWidget, int]) -> QWidget:
    """Return a tab's content: a scrollable sidebar of `controls`, and a column of `results` below the notifications."""
    sidebar = QScrollArea(widgetResizable=True)
    sidebar.setFrameShape(QFrame.Shape.NoFrame)
    sidebar.setWidget(create_box(controls, None, margin=12))
    sidebar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    sidebar.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    sidebar.setFixedWidth(max(MIN_SIDEBAR_WIDTH, 19 * controls.fontMetrics().height()))
    result_panel = create_box(
        NotificationBar(controller), _create_note_bar(controller), *results, margin=12, spacing=4, object_name="results"
    )
    return create_box(sidebar, (result_panel, 1), is_horizontal=True, spacing=0)

"""A driver that operates the real main window through the visible names of its controls."""

import logging
import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEventLoop, QMimeData, QPointF, QSettings, QStandardPaths, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QColorDialog,
    QComboBox,
    QFileDialog,
    QInputDialog,
    QLabel,
    QLineEdit,
    QListWidget,
    QMenu,
    QMessageBox,
    QPlainTextEdit,
    QTabWidget,
)

from engine.plotting.scale import AxisScale
from gui.application import configure_application
from gui.main_window import MainWindow
from gui.views.data_preview import DataPreviewWidget
from gui.views.notification_bar import NotificationBar
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from tests.support.paths import LAB_DIRECTORY

StandardButton = QMessageBox.StandardButton


def run_event_loop(milliseconds):
    """Process events for `milliseconds`. `QTest.qWait` would hold the GIL and starve the worker threads."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition, timeout_seconds=120):
    """Process events until `condition()` is true, and fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after timeout_seconds={timeout_seconds}"
        run_event_loop(2)


class GuiDriver:
    """Opens a `MainWindow` and operates its widgets. Only the system dialogs are stubbed.

    A `name` parameter is a prefix of a widget's accessible name. Methods that simulate input return when the
    controller is idle.

    Attributes:
        directory: The base of relative file names.
        file_dialog_result: The path that file dialogs return, or None to cancel them. A list is returned whole by a
            multiple-file dialog, and consumed one path at a time by the other dialogs.
        message_box_result: The `StandardButton` that message boxes return.
        message_box_texts: The text of each message box that was shown.
        logged_errors: The formatted log records of level ERROR or higher.
    """

    def __init__(self, directory, patch=setattr):
        """Install the dialog stubs with `patch`, which has the signature of `setattr`, and open the window."""
        self.directory = directory
        self.file_dialog_result = None
        self.message_box_result = StandardButton.Discard
        self.message_box_texts = []
        self.logged_errors = []
        self._log_handler = logging.Handler(logging.ERROR)
        self._log_handler.emit = lambda record: self.logged_errors.append(self._log_handler.format(record))
        self._stub_dialogs(patch)
        self.open_window()

    def _stub_dialogs(self, patch):
        def answer_message_box(message_box):
            self.message_box_texts.append(message_box.text())
            return self.message_box_result.value

        for method_name in ("getOpenFileName", "getSaveFileName"):
            patch(QFileDialog, method_name, lambda *_: (self._take_dialog_path(), ""))
        patch(QFileDialog, "getOpenFileNames", lambda *_: (self._get_dialog_paths(), ""))
        patch(QFileDialog, "getExistingDirectory", lambda *_: self._take_dialog_path())
        patch(QColorDialog, "getColor", lambda *_: QColor("#aa3377"))
        patch(QInputDialog, "getText", lambda *_: ("a bubble", True))
        patch(QMessageBox, "exec", answer_message_box)

    def _take_dialog_path(self):
        result = self.file_dialog_result
        path = result.pop(0) if isinstance(result, list) else result
        return str(path or "")

    def _get_dialog_paths(self):
        result = self.file_dialog_result
        paths = result if isinstance(result, list) else [result]
        return [str(path) for path in paths if path]

    # Window lifetime

    def open_window(self):
        """Create, show and activate a main window."""
        logging.getLogger("polysweep").addHandler(self._log_handler)
        self.window = MainWindow()
        self.controller = self.window.controller
        if not QSettings().contains("geometry"):
            self.window.resize(1280, 800)
        self.window.show()
        self.window.activateWindow()
        self.wait_until_idle()

    def close_window(self):
        """Close the window and discard its unsaved changes."""
        self.message_box_result = StandardButton.Discard
        wait_until(self.window.close)
        self.window.deleteLater()
        logging.getLogger("polysweep").removeHandler(self._log_handler)

    def reopen_window(self):
        """Replace the window with a new one, as a restart of the application does."""
        self.close_window()
        self.open_window()

    def wait_until_idle(self):
        """Process events until the controller has no scheduled or pending task."""
        run_event_loop(0)
        wait_until(lambda: self.controller.is_idle)

    # Widget lookup

    def find_visible_widgets(self, widget_type):
        """Return the visible widgets of `widget_type` in the active modal dialog, or else in the window."""
        parent = QApplication.activeModalWidget() or self.window
        return [widget for widget in parent.findChildren(widget_type) if widget.isVisible()]

    def find_widget(self, widget_type, name):
        """Return the visible widget of `widget_type` with the shortest accessible name that starts with `name`."""
        widgets = self.find_visible_widgets(widget_type)
        matches = [widget for widget in widgets if widget.accessibleName().startswith(name)]
        assert matches, f"no visible {widget_type.__name__} has an accessible name that starts with {name!r}"
        return min(matches, key=lambda widget: len(widget.accessibleName()))

    def find_action(self, text):
        """Return the first action in the menu bar whose text starts with `text`."""
        actions = (action for menu in self.window.menuBar().findChildren(QMenu) for action in menu.actions())
        return next(action for action in actions if action.text().replace("&", "").startswith(text))

    def find_plot(self, node_key):
        """Return the visible `PlotWidget` of the node with `node_key`."""
        return next(plot for plot in self.find_visible_widgets(PlotWidget) if plot.chart_node.key == node_key)

    def find_table(self, node_key):
        """Return the visible `ResultTableWidget` of the node with `node_key`."""
        return next(table for table in self.find_visible_widgets(ResultTableWidget) if table.node.key == node_key)

    def find_data_preview(self):
        """Return the only visible `DataPreviewWidget`."""
        (preview,) = self.find_visible_widgets(DataPreviewWidget)
        return preview

    # Input

    def click_button(self, name):
        """Click a button near its left edge, where a check box or a radio button has its indicator."""
        button = self.find_widget(QAbstractButton, name)
        QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPointF(8, button.height() / 2).toPoint())
        self.wait_until_idle()

    def enter_text(self, name, text):
        """Replace the content of a line edit with `text`, and press Return."""
        line_edit = self.find_widget(QLineEdit, name)
        line_edit.clear()
        line_edit.insert(text)
        QTest.keyClick(line_edit, Qt.Key.Key_Return)
        self.wait_until_idle()

    def set_plain_text(self, name, text):
        """Replace the content of a multi-line editor with `text`, and wait for its debounced edit of the project."""
        previous_project = self.controller.project
        self.find_widget(QPlainTextEdit, name).setPlainText(text)
        wait_until(lambda: self.controller.project is not previous_project)
        self.wait_until_idle()

    def select_option(self, name, text):
        """Activate the item with `text` in a combo box."""
        combo_box = self.find_widget(QComboBox, name)
        assert combo_box.findText(text) >= 0, f"combo box {name!r} has no item {text!r}"
        combo_box.setCurrentText(text)
        combo_box.activated.emit(combo_box.currentIndex())
        self.wait_until_idle()

    def check_item(self, name, text):
        """Check the item with `text` in a list widget."""
        (item,) = self.find_widget(QListWidget, name).findItems(text, Qt.MatchFlag.MatchExactly)
        item.setCheckState(Qt.CheckState.Checked)
        self.wait_until_idle()

    def select_tabs(self, *titles):
        """Click the tab with each of `titles` in order, in whichever visible tab widget has it."""
        for title in titles:
            tab_bar, tab_index = next(
                (tab_widget.tabBar(), index)
                for tab_widget in self.find_visible_widgets(QTabWidget)
                for index in range(tab_widget.count())
                if tab_widget.tabText(index) == title
            )
            QTest.mouseClick(tab_bar, Qt.MouseButton.LeftButton, pos=tab_bar.tabRect(tab_index).center())
            self.wait_until_idle()

    def click_plot(self, node_key, x, y):
        """Click a plot at the data coordinates (`x`, `y`), and wait until the click cannot become a double click."""
        canvas = self.find_plot(node_key).canvas
        view_x = AxisScale(canvas.chart.x_axis).normalize(x)[0]
        view_y = AxisScale(canvas.chart.y_axis).normalize(y)[0]
        position = canvas.graphics_view.mapFromScene(canvas.view_box.mapViewToScene(QPointF(view_x, view_y)))
        QTest.mouseClick(canvas.graphics_view.viewport(), Qt.MouseButton.LeftButton, pos=position)
        run_event_loop(QApplication.doubleClickInterval() + 50)
        self.wait_until_idle()

    def click_table_row(self, node_key, column_name, value):
        """Click the first row of a result table that has `value` in the column `column_name`."""
        table_view = self.find_table(node_key).table_view
        row_index = self.read_table(node_key)[column_name].index(value)
        cell_index = table_view.model().index(row_index, 0)
        table_view.scrollTo(cell_index)
        position = table_view.visualRect(cell_index).center()
        QTest.mouseClick(table_view.viewport(), Qt.MouseButton.LeftButton, pos=position)
        self.wait_until_idle()

    def trigger_action(self, text, *file_names):
        """Trigger the menu action that starts with `text`, and answer its file dialogs with `file_names`."""
        paths = [self.directory / file_name for file_name in file_names]
        self.file_dialog_result = paths if len(paths) > 1 else next(iter(paths), None)
        self.find_action(text).trigger()
        self.wait_until_idle()

    def add_transform(self, *menu_path):
        """Trigger an action of the Shape menu. `menu_path` holds a prefix of the item's text at each menu level."""
        self.click_button("Shape")
        menu = root_menu = QApplication.activePopupWidget()
        for text in menu_path:
            action = next(action for action in menu.actions() if action.text().startswith(text))
            # QAction.menu() can tie the lifetime of the submenu to that of the action's Python wrapper.
            menu = next((submenu for submenu in root_menu.findChildren(QMenu) if submenu.menuAction() == action), None)
        root_menu.close()
        action.trigger()
        self.wait_until_idle()

    def load_file(self, file_name, text=None):
        """Open a data or project file. If `text` is not None, write it to the file first."""
        if text is not None:
            (self.directory / file_name).write_text(text, encoding="utf-8")
        self.trigger_action("Open data", file_name)

    def load_lab_file(self, file_name):
        """Open a copy of a file in `LAB_DIRECTORY`, and select the Data tab."""
        shutil.copy(LAB_DIRECTORY / file_name, self.directory)
        self.load_file(file_name)
        self.select_tabs("Data")

    def drop_files(self, *file_names):
        """Drop files on the window."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(self.directory / file_name) for file_name in file_names])
        input_state = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, *input_state))
        self.wait_until_idle()

    # Displayed state

    def read_table(self, node_key):
        """Return the values of a visible result table as lists, by column name."""
        result_table = self.find_table(node_key).table_model.result_table
        return {column.name: list(column.values) for column in result_table.columns}

    def read_table_rows(self, node_key):
        """Return the rows of a visible result table, each as a dictionary by column name."""
        table = self.read_table(node_key)
        return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]

    def read_preview_column(self, column_name):
        """Return the text of each cell in a column of the data preview."""
        table_model = self.find_data_preview().table_model
        column_index = self.preview_column_names.index(column_name)
        return [table_model.get_cell_text(row_index, column_index) for row_index in range(table_model.row_count)]

    def has_button(self, text):
        """Return whether a visible button has exactly `text`."""
        return any(button.text() == text for button in self.find_visible_widgets(QAbstractButton))

    @property
    def preview_column_names(self):
        """The column names of the data preview, without sort indicators."""
        return [header[0].lstrip("▴▾") for header in self.find_data_preview().table_model.headers]

    @property
    def visible_tab_titles(self):
        """The titles of the main window's visible tabs."""
        tab_widget = self.window.tab_widget
        return [tab_widget.tabText(index) for index in range(tab_widget.count()) if tab_widget.isTabVisible(index)]

    @property
    def visible_plot_keys(self):
        """The set of the node keys of the visible plots."""
        return {plot.chart_node.key for plot in self.find_visible_widgets(PlotWidget)}

    @property
    def visible_text(self):
        """The text of all visible labels, joined by newlines."""
        return "\n".join(label.text() for label in self.find_visible_widgets(QLabel))

    @property
    def notification_text(self):
        """The text of the visible notification, or "" if there is none."""
        return "".join(bar.message_label.text() for bar in self.find_visible_widgets(NotificationBar))

    @property
    def test_set_status_text(self):
        """The status of the test set, as the status bar shows it."""
        return self.window.status_bar.test_set_label.text()


def redirect_settings(directory):
    """Store `QSettings` under `directory`, and switch Qt's standard paths to their test locations."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(directory / "settings"))
    QStandardPaths.setTestModeEnabled(True)


@contextmanager
def open_standalone_driver():
    """Yield a `GuiDriver` for use outside pytest. The window is offscreen unless DISPLAY is set."""
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as directory:
        redirect_settings(Path(directory))
        configure_application(QApplication([]))
        driver = GuiDriver(Path(directory))
        yield driver
        driver.close_window()

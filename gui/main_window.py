"""The main window: menus, tabs and the status bar."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtCore import QByteArray, QSettings, QSize, QTimer
from PySide6.QtGui import QAction, QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow, QMenu

from engine.project.examples import EXAMPLES
from gui import theme
from gui.actions import export_actions, file_actions
from gui.autosave import AutosaveManager
from gui.clipboard import read_clipboard_text
from gui.controller import Controller
from gui.controls.group_selector import GroupSelector
from gui.dialogs.help_dialogs import ManualDialog, show_about_dialog
from gui.dialogs.standard_dialogs import StandardButton, prompt_labeled_choice
from gui.status_bar import StatusBar
from gui.tab_registry import TAB_SPECS, create_main_tabs, get_tab_index
from gui.timers import CallbackTimer
from gui.views.plot_widget import ExportableWidget
from gui.widgets.factories import create_box, format_tooltip
from resources import RESOURCE_DIRECTORY
lazy from gui.actions.figure_actions import open_export_all_dialog

StandardKey = QKeySequence.StandardKey

type MenuItem = tuple[str, Callable[[], object], str | StandardKey] | None
"""The text, the callback and the shortcut of a menu item, or None for a separator."""


def _commit_focused_line_edit() -> None:
    """Commit text that was typed but not confirmed with Enter, so that the next command uses it."""
    if isinstance(line_edit := QApplication.focusWidget(), QLineEdit) and line_edit.isModified():
        line_edit.setModified(False)
        line_edit.editingFinished.emit()


class MainWindow(QMainWindow):
    """The top-level window, which owns the controller. Data files and projects can be dropped on it."""

    def __init__(self) -> None:
        super().__init__()
        self.setWindowIcon(QIcon(str(RESOURCE_DIRECTORY / "icon.svg")))
        self.setAcceptDrops(True)
        self.controller = Controller(self)
        self.controller.commit_requested.connect(_commit_focused_line_edit)
        self.autosave_manager = AutosaveManager(self.controller, self)

        self.tab_widget = create_main_tabs(self.controller)
        self.setCentralWidget(create_box(GroupSelector(self.controller, self), (self.tab_widget, 1), spacing=0))
        self.status_bar = StatusBar(self.controller, self)
        self.setStatusBar(self.status_bar)
        self._populate_file_menu(self.menuBar().addMenu("&File"))
        self._populate_edit_menu(self.menuBar().addMenu("&Edit"))
        self._populate_view_menu(self.menuBar().addMenu("&View"))
        self._populate_examples_menu(self.menuBar().addMenu("E&xamples"))
        self._add_items(
            self.menuBar().addMenu("&Help"),
            ("&Manual", lambda: ManualDialog(self).show(), "F1"),
            ("&About Polysweep", lambda: show_about_dialog(self), ""),
        )

        self._is_close_confirmed = self._is_waiting_for_writes = False
        self._close_retry_timer = CallbackTimer(self, self.close, interval_ms=50)
        for executor in self.controller.write_executors:
            executor.task_failed.connect(self._abort_close)
        self.controller.changed.connect(self._update_title_and_undo_actions)
        self.controller.data_loaded.connect(partial(self.tab_widget.setCurrentIndex, 0))
        self._update_title_and_undo_actions()

        self.setMinimumSize(860, 500)
        self.resize(QSize(1280, 800).boundedTo(self.screen().availableSize() * 0.95))
        if isinstance(geometry := QSettings().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

    def open_paths(self, *paths: Path) -> None:
        """Open one project file, or any number of data files and directories."""
        file_actions.open_paths(self.controller, self, paths)

    def apply_to_active_plot(self, callback: Callable[[ExportableWidget], object]) -> None:
        """Call `callback` with the plot that has the focus, or else with the topmost plot of the current tab."""
        plots = [plot for plot in self.tab_widget.currentWidget().findChildren(ExportableWidget) if plot.isVisible()]
        if not plots:
            self.controller.status_message_posted.emit("This tab shows no figure.")
            return
        topmost_plot = min(plots, key=lambda plot: plot.mapTo(self, plot.rect().topLeft()).toTuple()[::-1])
        callback(next((plot for plot in plots if plot.isAncestorOf(self.focusWidget())), topmost_plot))

    def _add_action(
        self, menu: QMenu, text: str, callback: Callable[[], object], shortcut: str | StandardKey = ""
    ) -> QAction:
        """Add an item to `menu` that commits any pending text, and then calls `callback`."""
        action = menu.addAction(text, QKeySequence(shortcut))
        action.triggered.connect(lambda: self.controller.commit_requested.emit())
        action.triggered.connect(lambda: callback())
        return action

    def _add_items(self, menu: QMenu, *items: MenuItem) -> list[QAction]:
        return [self._add_action(menu, *item) if item else menu.addSeparator() for item in items]

    def _populate_file_menu(self, menu: QMenu) -> None:
        controller = self.controller
        self._add_items(
            menu,
            ("&New", lambda: file_actions.create_project(controller, self), StandardKey.New),
            ("&Open data or project…", lambda: file_actions.prompt_and_open_files(controller, self), StandardKey.Open),
            ("Open a fol&der of data…", lambda: file_actions.prompt_and_open_directory(controller, self), ""),
        )
        recent_menu = menu.addMenu("Open &recent")
        recent_menu.aboutToShow.connect(lambda: self._populate_recent_menu(recent_menu))
        self._add_items(
            menu.addMenu("Apply a pro&ject's settings"),
            ("To new &files…", lambda: file_actions.apply_project_settings(controller, self), "Ctrl+Shift+O"),
            ("To a fol&der…", lambda: file_actions.apply_project_settings(controller, self, select_directory=True), ""),
        )
        self._add_items(
            menu,
            ("Re&load the file", lambda: file_actions.reload_sources(controller), "F5"),
            None,
            ("&Save", lambda: file_actions.save_document(controller, self), StandardKey.Save),
            ("Save &as…", lambda: file_actions.save_document(controller, self, save_as=True), "Ctrl+Shift+S"),
            None,
            ("&Export figure…", lambda: self.apply_to_active_plot(lambda plot: plot.export_figure()), "Ctrl+E"),
            ("Export all &figures…", lambda: self.apply_to_active_plot(self._export_all_figures), "Ctrl+Shift+E"),
            ("Report as &HTML…", lambda: export_actions.export_report(controller, self, ".html"), "Ctrl+R"),
            ("Report as &PDF…", lambda: export_actions.export_report(controller, self, ".pdf"), "Ctrl+Shift+R"),
            ("All tables as a &workbook…", lambda: export_actions.export_workbook(controller, self), "Ctrl+T"),
            None,
            ("&Quit", self.close, "Ctrl+Q"),
        )

    def _populate_recent_menu(self, menu: QMenu) -> None:
        menu.clear()
        for path in file_actions.get_recent_files():
            self._add_action(menu, str(path).replace("&", "&&"), partial(self.open_paths, path))
        if menu.isEmpty():
            menu.addAction("None yet").setEnabled(False)

    def _populate_edit_menu(self, menu: QMenu) -> None:
        controller = self.controller
        self._undo_action, self._redo_action, *_ = self._add_items(
            menu,
            ("&Undo", controller.undo, ""),
            ("&Redo", controller.redo, ""),
            None,
            ("Copy &figure", lambda: self.apply_to_active_plot(lambda plot: plot.copy_figure()), "Ctrl+Shift+C"),
            (
                "&Paste data",
                lambda: file_actions.paste_data(controller, self, read_clipboard_text()),
                StandardKey.Paste,
            ),
            None,
            ("&Cancel the work in progress", self.status_bar.cancel_tasks, "Esc"),
        )
        # Undo and Redo each have several shortcuts on some platforms.
        self._undo_action.setShortcuts(StandardKey.Undo)
        self._redo_action.setShortcuts(StandardKey.Redo)

    def _populate_view_menu(self, menu: QMenu) -> None:
        for index, spec in enumerate(TAB_SPECS):
            self._add_action(menu, spec.title, partial(self._select_tab_if_visible, index), f"Ctrl+{index + 1}")
        menu.addSeparator()
        self._add_action(menu, "&Larger, for a projector", theme.toggle_projector_mode, "F9").setCheckable(True)
        theme_menu, theme_group = menu.addMenu("&Theme"), QActionGroup(self)
        for name in theme.THEME_NAMES:
            action = theme_group.addAction(self._add_action(theme_menu, name, partial(theme.set_theme_name, name)))
            action.setCheckable(True)
            action.setChecked(name == theme.get_theme_name())

    def _populate_examples_menu(self, menu: QMenu) -> None:
        menu.setToolTipsVisible(True)
        for example in EXAMPLES:
            open_example = partial(file_actions.open_example, self.controller, self, example, self._show_tab)
            self._add_action(menu, example.name, open_example).setToolTip(format_tooltip(example.lesson))

    def _select_tab_if_visible(self, index: int) -> None:
        if self.tab_widget.isTabVisible(index):
            self.tab_widget.setCurrentIndex(index)

    def _show_tab(self, package_name: str) -> None:
        """Select the tab from `package_name`, without waiting for the result that decides its visibility."""
        self.tab_widget.setTabVisible(get_tab_index(package_name), True)
        self.tab_widget.setCurrentIndex(get_tab_index(package_name))

    def _export_all_figures(self, sample_plot: ExportableWidget) -> None:
        if chart := sample_plot.chart:
            open_export_all_dialog(self.controller, self, chart)

    def _update_title_and_undo_actions(self) -> None:
        document, is_modified = self.controller.document, self.controller.is_modified
        # Qt replaces "[*]" with the modification marker, and "[*][*]" with a literal "[*]".
        file_title = document.path and f"{document.path.name.replace('[*]', '[*][*]')}[*] – Polysweep"
        self.setWindowTitle(file_title or ("Polysweep[*]" if is_modified else "Polysweep"))
        self.setWindowModified(is_modified)
        for action, verb, stack in (
            (self._undo_action, "&Undo", document.undo_stack),
            (self._redo_action, "&Redo", document.redo_stack),
        ):
            action.setText(f"{verb} {stack[-1].label.replace('&', '&&')}" if stack else verb)
            action.setEnabled(bool(stack))

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        self.open_paths(*sorted(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()))
        event.acceptProposedAction()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        """Close only after pending writes have ended and unsaved changes have been saved or discarded."""
        if not self._is_close_confirmed and self._confirm_pending_export():
            self._is_waiting_for_writes = any(executor.pending_tasks for executor in self.controller.write_executors)
            if self._is_waiting_for_writes:
                self._close_retry_timer.start()
            else:
                file_actions.confirm_unsaved_changes(self.controller, self, self._confirm_close)
        event.setAccepted(self._is_close_confirmed)
        if self._is_close_confirmed:
            QSettings().setValue("geometry", self.saveGeometry())
            self.autosave_manager.shut_down()
            for executor in self.controller.executors:
                executor.shut_down()

    def _confirm_pending_export(self) -> bool:
        """Ask whether to finish or abandon a pending export. Return False if the user cancels closing."""
        if self._is_waiting_for_writes or not self.controller.export_executor.pending_tasks:
            return True
        labels = {
            StandardButton.Save: "Finish it, then quit",
            StandardButton.Discard: "Quit without it",
            StandardButton.Cancel: "Cancel",
        }
        answer = prompt_labeled_choice(self, "An export is still being written.", labels)
        if answer == StandardButton.Discard:
            self.controller.export_executor.cancel_all()
        return answer != StandardButton.Cancel

    def _confirm_close(self) -> None:
        """Allow closing, and request it again, since a save can finish after the close event was rejected."""
        self._is_close_confirmed = True
        QTimer.singleShot(0, self, self.close)

    def _abort_close(self) -> None:
        """Keep the window open after a failed write, so that the user sees the error."""
        self._is_waiting_for_writes = False
        self._close_retry_timer.stop()

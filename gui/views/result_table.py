"""One table of results on a tab, with its title and the commands that copy and save it."""

from functools import lru_cache
from typing import override

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QWidget

from engine.graph.node import Node
from engine.presentation.file_names import get_file_stem
from engine.presentation.result_table import ResultTable
from gui.actions.export_actions import copy_result_table, export_result_table
from gui.controller import PRIORITY_HIGH, Controller
from gui.theme import get_current_theme
from gui.widgets.factories import ElidedLabel, add_context_action, create_box, create_link_button, set_content_widget
from gui.widgets.stale_overlay import StaleOverlay
from gui.widgets.tables import BACKGROUND_ROLE, ColumnHeader, TableView, TextTableModel


class ResultTableModel(TextTableModel):
    """Adapts a `ResultTable` to Qt's table model interface."""

    result_table: ResultTable | None = None

    def set_result_table(self, table: ResultTable) -> None:
        """Show `table`. If the headers and the row count are unchanged, views keep their scrolling and selection."""
        self.result_table = table
        self._format_cell = lru_cache(2000)(
            lambda row_index, column_index: table.columns[column_index].format_cell(row_index)
        )
        headers = [ColumnHeader(column.name, column.description, column.is_text) for column in table.columns]
        if (headers, table.row_count) != (self.headers, self.row_count):
            self.beginResetModel()
            self.headers, self.row_count = headers, table.row_count
            self.endResetModel()

    @override
    def get_cell_text(self, row_index: int, column_index: int) -> str:
        return self._format_cell(row_index, column_index)

    @override
    def get_cell_color(self, row_index: int, column_index: int, role: int) -> str | None:
        is_highlighted = role == BACKGROUND_ROLE and self.result_table and self.result_table.is_highlighted(row_index)
        return get_current_theme().highlight_color if is_highlighted else None


class ResultTableWidget(QWidget):
    """Shows the table of `node` while `page` is visible, and is hidden while `node` returns None."""

    def __init__(
        self, controller: Controller, node: Node[ResultTable | None], page: QWidget, priority: int = PRIORITY_HIGH
    ) -> None:
        super().__init__()
        self.controller, self.node = controller, node
        self.title_label, self.table_model = ElidedLabel("title"), ResultTableModel(self)
        self.table_view = TableView(self.table_model)
        add_context_action(self.table_view, "Copy table", self.copy_table, QKeySequence.StandardKey.Copy)
        copy_button = create_link_button(
            "Copy", "Copy the table with all its digits, to paste into a spreadsheet.", self.copy_table
        )
        save_button = create_link_button("Save CSV…", "Save the table with all its digits.", self.export_csv)
        header = create_box((self.title_label, 1), copy_button, save_button, is_horizontal=True, spacing=0)
        set_content_widget(self, create_box(header, (self.table_view, 1), spacing=2))
        self.stale_overlay = StaleOverlay(self, controller, node)
        controller.subscribe(node, self._show_table, page, priority)

    def copy_table(self) -> None:
        """Put the table on the clipboard, unless it is stale."""
        if table := self.controller.get_result(self.node):
            copy_result_table(self.controller, table)

    def export_csv(self) -> None:
        """Let the user save the table as a CSV file, unless it is stale."""
        if table := self.controller.get_result(self.node):
            export_result_table(self.controller, self, get_file_stem(self.node), lambda _: table)

    def _show_table(self, table: ResultTable | None) -> None:
        self.setVisible(table is not None)
        if table:
            self.title_label.setText(table.title)
            self.table_view.setAccessibleName(table.title)
            self.table_model.set_result_table(table)
            self.table_view.resize_columns()
            self.table_view.viewport().update()

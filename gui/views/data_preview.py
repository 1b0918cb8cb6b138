"""The table of loaded rows, and the commands that exclude rows from the analysis and include them again."""

from collections.abc import Collection
from dataclasses import replace
from typing import override

import numpy as np
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QInputDialog, QWidget

from engine.data.dataset import Exclusion
from engine.data.row_keys import get_line_number, to_line_keys
from engine.data.table import Column
from engine.data.transformed_table import DerivedColumn
from engine.errors import InputError
from engine.limits import MAX_EXCLUSIONS_PER_EDIT
from engine.presentation.data.preview import TablePreview, get_table_preview
from gui.controller import Controller
from gui.theme import get_current_theme
from gui.widgets.factories import (
    ElidedLabel,
    add_context_action,
    create_box,
    create_link_button,
    set_content_widget,
    set_tooltip,
)
from gui.widgets.tables import BACKGROUND_ROLE, ColumnHeader, TableView, TextTableModel
lazy from engine.plotting.hit_test import HitResult

LEADING_HEADERS = (
    ColumnHeader("Line", "The line of the file.", is_text=False),
    ColumnHeader("Role", "What the row is used for.", is_text=True),
)
"""The columns that precede those of the data."""
LINE_COLUMN_INDEX, ROLE_COLUMN_INDEX = 0, 1
LEADING_COLUMN_COUNT = len(LEADING_HEADERS)


def toggle_exclusion(controller: Controller, parent: QWidget, row_keys: Collection[int]) -> None:
    """Prompt for a reason and exclude the rows with `row_keys`, or include them again if they are all excluded."""
    exclusions = controller.project.exclusions
    excluded_keys = {exclusion.row_key for exclusion in exclusions}
    # Stacking turns one line into several rows. An exclusion from before stacking has the line's key, and covers all.
    line_key_by_row_key = dict(zip(row_keys, to_line_keys(np.array(list(row_keys))).tolist(), strict=True))
    included_keys = [key for key, line_key in line_key_by_row_key.items() if excluded_keys.isdisjoint((key, line_key))]
    description = f"line {get_line_number(next(iter(row_keys)))}" if len(row_keys) == 1 else f"{len(row_keys):,} rows"
    if not included_keys:
        restored_keys = {*row_keys, *line_key_by_row_key.values()}
        remaining = tuple(exclusion for exclusion in exclusions if exclusion.row_key not in restored_keys)
        controller.apply_edit(f"Include {description}", lambda project: replace(project, exclusions=remaining))
        return
    reason, is_accepted = QInputDialog.getText(
        parent, "Exclude", f"Why exclude {description}? The report keeps the reason."
    )
    if is_accepted:
        additions = tuple(Exclusion(key, reason.strip() or "no reason given") for key in sorted(included_keys))
        controller.apply_edit(
            f"Exclude {description}", lambda project: replace(project, exclusions=project.exclusions + additions)
        )


def toggle_picked_exclusion(controller: Controller, parent: QWidget, hit: HitResult) -> None:
    """Toggle the exclusion of the row that was clicked in a plot, if `hit` is a row."""
    if hit.row_key is not None:
        toggle_exclusion(controller, parent, [hit.row_key])


def _build_header(column: Column, sort_indicator: str = "") -> ColumnHeader:
    formula = isinstance(column, DerivedColumn) and column.formula
    origin = f"= {formula}" if formula else f"is read as {column.kind}"
    return ColumnHeader(
        sort_indicator + column.title, f"{column.title} {origin}. Click to sort by it.", is_text=column.kind == "text"
    )


class DataPreviewModel(TextTableModel):
    """Adapts a `TablePreview` to Qt's table model interface, with `LEADING_HEADERS` before its columns."""

    preview: TablePreview | None = None

    def set_preview(self, preview: TablePreview) -> bool:
        """Show `preview`, and return whether the model was reset.

        It is not reset for the same table and row count, so that views keep their scroll position.
        """
        if self.preview and self.preview.table is preview.table and self.row_count == preview.row_count:
            self.preview = preview
            return False
        self.beginResetModel()
        self.preview, self.row_count = preview, preview.row_count
        self.headers = [*LEADING_HEADERS, *map(_build_header, preview.columns)]
        self.endResetModel()
        return True

    def set_sort_indicator(self, column_name: str | None, indicator: str) -> None:
        """Prefix the title of the column `column_name` with `indicator`, and remove the prefix from all others."""
        assert self.preview
        self.headers[LEADING_COLUMN_COUNT:] = [
            _build_header(column, indicator if column.name == column_name else "") for column in self.preview.columns
        ]

    @override
    def get_cell_text(self, row_index: int, column_index: int) -> str:
        assert self.preview
        if column_index == ROLE_COLUMN_INDEX:
            return self.preview.format_split_label(row_index)
        if column_index == LINE_COLUMN_INDEX:
            return str(self.preview.get_line_number(row_index))
        return self.preview.format_cell(row_index, column_index - LEADING_COLUMN_COUNT)

    @override
    def get_cell_color(self, row_index: int, column_index: int, role: int) -> str | None:
        assert self.preview
        if role == BACKGROUND_ROLE:
            return get_current_theme().warning_color if self.preview.is_omitted(row_index) else None
        is_muted = (
            column_index < LEADING_COLUMN_COUNT
            or self.preview.is_filtered_out(row_index)
            or self.preview.is_masked(row_index, column_index - LEADING_COLUMN_COUNT)
        )
        return get_current_theme().muted_text_color if is_muted else None


class DataPreviewWidget(QWidget):
    """Shows the data while `page` is visible. Its rows can be sorted, excluded and included again."""

    def __init__(self, controller: Controller, page: QWidget) -> None:
        super().__init__()
        self.controller, self.table_model = controller, DataPreviewModel(self)
        self.table_view = table_view = TableView(self.table_model)
        set_tooltip(
            table_view, "Rows", "The table to analyse. Click a heading to sort, and select rows to exclude them."
        )
        self.read_options_label = ElidedLabel("muted")
        self.exclude_button = create_link_button(
            "Exclude or include",
            "Leave the selected rows out, with a reason, or bring them back (Delete).",
            self._toggle_selected_rows,
        )
        header = create_box((self.read_options_label, 1), self.exclude_button, is_horizontal=True)
        set_content_widget(self, create_box(header, (table_view, 1), spacing=2))

        add_context_action(
            table_view,
            "Exclude or include the selected rows",
            self._toggle_selected_rows,
            QKeySequence.StandardKey.Delete,
        )
        add_context_action(
            table_view, "Sort by this column", lambda: self._cycle_sort_order(table_view.currentIndex().column()), "F4"
        )
        table_view.horizontalHeader().setSectionsClickable(True)
        table_view.horizontalHeader().sectionClicked.connect(self._cycle_sort_order)
        controller.subscribe(get_table_preview, self._show_preview, page)

    def _cycle_sort_order(self, column_index: int) -> None:
        """Advance a column from ascending to descending to file order. A leading column restores file order."""
        preview, view = self.table_model.preview, self.controller.view
        data_index = column_index - LEADING_COLUMN_COUNT
        column_name = preview.columns[data_index].name if preview and data_index >= 0 else None
        is_same_column = column_name == view.sort_column
        self.table_view.clearSelection()
        self.controller.update_view(
            sort_column=None if is_same_column and view.is_sort_descending else column_name,
            is_sort_descending=is_same_column and not view.is_sort_descending,
        )

    def _show_preview(self, preview: TablePreview) -> None:
        previous_titles = [header.title for header in self.table_model.headers]
        if self.table_model.set_preview(preview):
            self.table_view.resize_columns()
            # The sampled rows may not include the longest role.
            self.table_view.setColumnWidth(ROLE_COLUMN_INDEX, self.fontMetrics().horizontalAdvance("  validation") + 16)
            titles = [header.title for header in self.table_model.headers]
            if titles != previous_titles:
                # Scroll to a column that was just appended, and otherwise to the first one.
                column_index = len(previous_titles) if titles[:-1] == previous_titles else 0
                self.table_view.scrollTo(self.table_model.index(0, column_index))
        view = self.controller.view
        self.table_model.set_sort_indicator(view.sort_column, "▾" if view.is_sort_descending else "▴")
        self.table_view.horizontalHeader().viewport().update()
        self.table_view.viewport().update()
        self.read_options_label.setText(preview.read_options_summary)
        self.exclude_button.setVisible(self.controller.project.table is not None)

    def _toggle_selected_rows(self) -> None:
        preview = self.controller.get_result(get_table_preview)
        if not preview or preview.is_simulated:
            return
        blocks = self.table_view.selectionModel().selection().toList()
        if not blocks:
            self.controller.status_message_posted.emit("Select the rows first, or click a point in the plot.")
        elif sum(block.height() for block in blocks) > MAX_EXCLUSIONS_PER_EDIT:
            message = f"At most {MAX_EXCLUSIONS_PER_EDIT:,} rows can be excluded at once. Use a filter, under Shape."
            self.controller.report_error(InputError(message))
        else:
            row_indices = (index for block in blocks for index in range(block.top(), block.bottom() + 1))
            toggle_exclusion(self.controller, self, set(map(preview.get_row_key, row_indices)))

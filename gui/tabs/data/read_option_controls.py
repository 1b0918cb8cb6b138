"""The Data tab's controls for the options that a file is read with."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from PySide6.QtWidgets import QMenu, QPushButton

from engine.data.table import ColumnKindOverride, DateOrder, LineRange, ReadOptions, Table, ValueKind
from engine.errors import InputError
from engine.presentation.data.preview import SEPARATOR_NAMES
from gui.actions import file_actions
from gui.bindings import Accessor
from gui.controller import Controller
from gui.widgets.converters import INTEGER_CONVERTER
from gui.widgets.factories import set_tooltip
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, Options, toggle_item
from gui.widgets.inputs import clear_menu
from gui.widgets.options import build_name_options

DETECT_OPTION = (None, "Detect")
SEPARATOR_OPTIONS: Options[str | None] = (DETECT_OPTION, *SEPARATOR_NAMES.items())
DECIMAL_OPTIONS: Options[Literal[".", ","] | None] = (DETECT_OPTION, (".", "Point (1.5)"), (",", "Comma (1,5)"))
DATE_ORDER_OPTIONS: Options[DateOrder | None] = (
    DETECT_OPTION,
    ("dmy", "Day, month, year"),
    ("mdy", "Month, day, year"),
    ("ymd", "Year, month, day"),
)
COLUMN_KIND_OPTIONS: Options[ValueKind | None] = (
    ("number", "Numbers"),
    ("date", "Dates or times"),
    ("text", "Text"),
    DETECT_OPTION,
)
ENCODING_NAMES = frozendict(
    {
        "utf-8": "UTF-8",
        "utf-16": "UTF-16",
        "cp1252": "Western (1252)",
        "cp1250": "Central European (1250)",
        "cp1251": "Cyrillic (1251)",
        "cp1253": "Greek (1253)",
        "cp1254": "Turkish (1254)",
        "cp1255": "Hebrew (1255)",
        "cp1256": "Arabic (1256)",
        "cp1257": "Baltic (1257)",
        "cp874": "Thai (874)",
        "cp932": "Japanese (Shift-JIS)",
        "gb18030": "Chinese (GB)",
        "cp950": "Chinese (Big5)",
        "cp949": "Korean (949)",
        "cp850": "DOS (850)",
        "mac-roman": "Mac Roman",
    }
)
LINE_NUMBER_FIELDS = (
    ("Header line", "header_line", "The line with the column names, or 0 for none."),
    ("First line", "first_line", "The first line of data."),
    ("Last line", "last_line", "The last line of data."),
)
"""For each line edit: the label, the field of `ReadOptions` and the tooltip."""
MAX_LISTED_SKIPPED_LINES = 200
EMPTY_TABLE = Table("", "", (), np.empty(0, np.int32))


class ReadOptionsBinding:
    """Binds the options that the file was read with. An update reads the file again."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self.changed = controller, controller.changed

    @property
    def table(self) -> Table:
        """The first loaded table, or an empty one for a simulation."""
        return self._controller.project.table or EMPTY_TABLE

    def get_value(self) -> ReadOptions:
        """Return the options as they were requested, with None for those left to detection."""
        return self.table.requested_options

    def update_value(self, label: str, edit: Callable[[ReadOptions], ReadOptions], merge_id: object = None) -> bool:
        """Start reloading the sources with the edited options, and return whether those are valid."""
        try:
            file_actions.reload_sources(self._controller, edit(self.get_value()))
        except InputError as error:
            self._controller.report_error(error)
            return False
        return True


def _set_table_number(options: ReadOptions, table_number: int | None) -> ReadOptions:
    """Select a table of the file, and reset the options that refer to the lines and columns of the previous one."""
    return replace(
        options,
        table=table_number,
        stack_tables=False,
        header_line=None,
        first_line=None,
        last_line=None,
        kinds=(),
        keep_lines=(),
    )


def add_table_selection_controls(controller: Controller, panel: FormPanel) -> None:
    """Add the selectors of the sheet and the table, which are visible only if the file has several."""
    binding = ReadOptionsBinding(controller)
    form = FormBuilder(binding, panel)

    def set_stack_tables(options: ReadOptions, stack_tables: bool) -> ReadOptions:
        table_options = _set_table_number(options, binding.table.resolved_options.table)
        return replace(table_options, stack_tables=stack_tables, kinds=options.kinds)

    form.add_combo_box(
        "Sheet",
        Accessor(lambda _: binding.table.resolved_options.sheet, lambda _, sheet: ReadOptions(sheet=sheet)),
        "The workbook's sheet to read.",
        lambda _: build_name_options(binding.table.sheet_names),
        visible_if=lambda _: len(binding.table.sheet_names) > 1,
    )
    form.add_combo_box(
        "Table",
        Accessor(lambda _: binding.table.resolved_options.table, _set_table_number),
        "The file has several tables. Each goes by the title above it.",
        lambda _: [(number, f"{number} · {title}") for number, title in enumerate(binding.table.table_titles, 1)],
        visible_if=lambda _: binding.table.table_titles,
    )
    form.add_check_box(
        "Stack all with this header",
        Accessor(lambda options: options.stack_tables, set_stack_tables),
        "Put the tables that share this header under each other, with their titles in a column “Table”.",
        visible_if=lambda _: len(binding.table.same_header_table_numbers) > 1,
    )


def _build_encoding_options(table: Table) -> Options[str | None]:
    """Return the common encodings, with the detected one named, or a requested uncommon one appended."""
    encoding = table.resolved_options.encoding or ""
    if not table.requested_options.encoding:
        return [(None, f"Detect: {encoding}"), *ENCODING_NAMES.items()]
    return [DETECT_OPTION, *ENCODING_NAMES.items(), *([] if encoding in ENCODING_NAMES else [(encoding, encoding)])]


def _set_column_kind(column_name: str, kind: ValueKind | None, options: ReadOptions) -> ReadOptions:
    """Override the kind of a column. If `kind` is None, it is detected again."""
    overrides = tuple(override for override in options.kinds if override.name != column_name)
    return replace(options, kinds=(*overrides, ColumnKindOverride(column_name, kind)) if kind else overrides)


def _add_column_kind_menu(binding: ReadOptionsBinding, panel: FormPanel) -> None:
    button = QPushButton("Choose a column")
    set_tooltip(
        button, "Column kinds", "Say that a column holds numbers, dates or text, if it was taken for another kind."
    )
    menu = QMenu(button)

    def populate_menu() -> None:
        clear_menu(menu)
        for column in (column for column in binding.table.columns if column.file_column_number):
            submenu = menu.addMenu(column.name.replace("&", "&&"))
            for kind, text in COLUMN_KIND_OPTIONS:
                edit = partial(_set_column_kind, column.name, kind)
                action = submenu.addAction(text, partial(binding.update_value, "Column kind", edit))
                action.setCheckable(kind is not None)
                action.setChecked(kind == column.kind)

    menu.aboutToShow.connect(populate_menu)
    button.setMenu(menu)
    panel.add_row(button, "Column kinds")


def _get_restored_lines(options: ReadOptions) -> dict[str, LineRange]:
    """Return the ranges in `keep_lines`, by their text in the list."""
    return {
        f"Line {lines.first}" if lines.first == lines.last else f"Lines {lines.first}–{lines.last}": lines
        for lines in options.keep_lines
    }


def _add_skipped_line_list(binding: ReadOptionsBinding, form: FormBuilder[ReadOptions]) -> None:
    """Add the list in which lines that the reader skipped can be restored as rows."""

    def get_listed_lines(options: ReadOptions) -> dict[str, LineRange]:
        skipped_rows = binding.table.skipped_rows[:MAX_LISTED_SKIPPED_LINES]
        skipped_lines = {f"Line {row.line}: {row.reason}": LineRange(row.line, row.line) for row in skipped_rows}
        return dict(sorted((_get_restored_lines(options) | skipped_lines).items(), key=lambda item: item[1].first))

    def set_restored(options: ReadOptions, text: str, is_restored: bool) -> ReadOptions:
        lines = get_listed_lines(options)[text]
        return replace(options, keep_lines=toggle_item(options.keep_lines, lines, is_restored))

    row = form.add_custom_check_list(
        "Bring back lines",
        "Tick a line that was left out to make it a row of the table.",
        get_items=lambda options: list(get_listed_lines(options)),
        get_checked_items=lambda options: list(_get_restored_lines(options)),
        set_checked=set_restored,
    )
    form.bind_visibility(get_listed_lines, row)


def add_read_option_controls(controller: Controller, panel: FormPanel) -> None:
    """Add a collapsed section that overrides the detected read options."""
    binding = ReadOptionsBinding(controller)
    form = FormBuilder(binding, panel).add_collapsible_section("How the file is read", "Override what was detected.")
    form.add_combo_box(
        "Encoding",
        "encoding",
        "Choose another if names or labels look garbled.",
        lambda _: _build_encoding_options(binding.table),
        visible_if=lambda _: binding.table.resolved_options.encoding,
    )
    form.add_combo_box("Separator", "separator", "What stands between the cells.", SEPARATOR_OPTIONS)
    form.add_combo_box("Decimal mark", "decimal", "The other mark is then taken for thousands.", DECIMAL_OPTIONS)
    form.add_combo_box("Dates", "date_order", "The order in dates such as 01/02/2024.", DATE_ORDER_OPTIONS)
    for label, field_name, tooltip in LINE_NUMBER_FIELDS:
        form.add_line_edit(label, field_name, tooltip, INTEGER_CONVERTER.to_optional(), placeholder="detect")
    _add_column_kind_menu(binding, form.panel)
    _add_skipped_line_list(binding, form)
    form.panel.add_button(
        "Reload the file",
        "Read a changed file again, and keep the settings (F5).",
        lambda: file_actions.reload_sources(controller),
    )

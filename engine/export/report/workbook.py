"""Export of result tables as the sheets of an .xlsx workbook, in which no text becomes a number or a formula."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

lazy from xlsxwriter import Workbook
lazy from xlsxwriter.format import Format
lazy from xlsxwriter.worksheet import Worksheet

from engine.export.spreadsheets import iterate_row_chunks
from engine.files import write_atomically
from engine.limits import MAX_EXPORTED_CELLS, require_at_most
from engine.presentation.result_table import CellValue, ResultColumn, ResultTable
from engine.progress import Job, Progress, scale_progress

MAX_ROW_COUNT, MAX_COLUMN_COUNT, MAX_SHEET_NAME_LENGTH = 1_048_575, 16_384, 31
"""Excel's limits. One more row holds the header."""
MAX_COLUMN_WIDTH = 100
"""In characters. Text is wrapped in a column of this width."""


def _build_sheet_names(titles: Iterable[str]) -> list[str]:
    """Return a unique name for each title, with only the characters and the length that Excel allows."""
    names: list[str] = []
    for title in titles:
        base_name = " ".join(re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", title).split()) or "Table"
        if len(base_name) > MAX_SHEET_NAME_LENGTH:
            base_name = re.split(r", | \(| of the ", base_name)[0]
        name, copy_number = base_name[:MAX_SHEET_NAME_LENGTH].strip(), 1
        # Excel ignores the case of sheet names, and reserves "History".
        while name.lower() in {"history", *map(str.lower, names)}:
            copy_number += 1
            name = f"{base_name[: MAX_SHEET_NAME_LENGTH - len(str(copy_number)) - 1]} {copy_number}"
        names.append(name)
    return names


def _write_cell(
    worksheet: Worksheet, row_index: int, column_index: int, cell: CellValue, cell_format: Format | None = None
) -> None:
    """Write `cell` with its own type. Infinity is written as text, and NaN leaves the cell empty."""
    if not isinstance(cell, str):
        if math.isfinite(cell):
            worksheet.write_number(row_index, column_index, cell, cell_format)
        elif not math.isnan(cell):
            worksheet.write_string(row_index, column_index, "∞" if cell > 0 else "−∞", cell_format)
    elif cell.startswith("<r>"):
        # XlsxWriter treats a string with this prefix as rich-text XML, unless it is split into fragments.
        worksheet.write_rich_string(row_index, column_index, "<", "r", cell[2:], *filter(None, [cell_format]))
    elif cell:
        worksheet.write_string(row_index, column_index, cell, cell_format)


def _estimate_column_width(column: ResultColumn) -> int:
    """Return a width in characters, from the first 300 rows. Excel displays at most 11 characters of a number."""
    texts = map(column.format_cell, range(min(len(column.values), 300))) if column.is_text else []
    return min(max(len(column.name), 10, *map(len, texts)) + 2, MAX_COLUMN_WIDTH)


def _write_worksheet(workbook: Workbook, name: str, table: ResultTable) -> Job[None]:
    worksheet = workbook.add_worksheet(name)
    text_header_format = workbook.add_format({"bold": True, "bottom": 1})
    wrapped_format = workbook.add_format({"text_wrap": True, "align": "top"})
    number_header_format = workbook.add_format({"bold": True, "bottom": 1, "align": "right"})
    for column_index, column in enumerate(table.columns):
        width = _estimate_column_width(column)
        worksheet.set_column(column_index, column_index, width, wrapped_format if width == MAX_COLUMN_WIDTH else None)
        _write_cell(
            worksheet, 0, column_index, column.name, text_header_format if column.is_text else number_header_format
        )
    worksheet.freeze_panes(1, 0)
    for start, cells_by_column in iterate_row_chunks(table):
        for row_index, cells in enumerate(zip(*cells_by_column, strict=True), start + 1):
            for column_index, cell in enumerate(cells):
                _write_cell(worksheet, row_index, column_index, cell)
        yield Progress(start / max(table.row_count, 1))


def save_workbook(tables: Sequence[ResultTable], path: Path) -> Job[None]:
    """Write a sheet for each of `tables` to `path`. Raise `InputError`, before writing, if they are too large."""
    for table in tables:
        require_at_most(table.row_count, MAX_ROW_COUNT, f"rows in “{table.title}” for a workbook (save it as CSV)")
        require_at_most(
            len(table.columns), MAX_COLUMN_COUNT, f"columns in “{table.title}” for a workbook (save it as CSV)"
        )
    cell_counts = [(table.row_count + 1) * len(table.columns) for table in tables]
    total_cell_count = sum(cell_counts)
    require_at_most(total_cell_count, MAX_EXPORTED_CELLS, "cells in the workbook (save the largest table as CSV)")
    names, cell_ranges = _build_sheet_names(table.title for table in tables), pairwise([0, *accumulate(cell_counts)])
    with (
        write_atomically(path) as file,
        TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory,
        Workbook(file, {"constant_memory": True, "tmpdir": temporary_directory}) as workbook,
    ):
        for table, name, (start, end) in zip(tables, names, cell_ranges, strict=True):
            job = _write_worksheet(workbook, name, table)
            yield from scale_progress(job, start / total_cell_count, end / total_cell_count)

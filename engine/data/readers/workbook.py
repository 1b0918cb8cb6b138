"""The reader for workbooks. Worksheet rows are converted to records of text, and then read like delimited lines."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

import numpy as np
lazy from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from engine import limits
from engine.data.readers.background import run_in_thread, wait_for_future
from engine.data.readers.numerals import NumericCellText
from engine.data.readers.records import Record
from engine.data.readers.row_classification import ClassifiedRow, classify_records, select_sample_lines
from engine.data.readers.table_builder import TableBuilder, assemble_table, make_no_table_error
from engine.data.readers.table_detection import detect_tables
from engine.data.readers.table_layout import infer_table_layout
from engine.data.readers.table_selection import SelectedTable, count_matching_columns, find_best_table, select_table
from engine.data.readers.xlsx_metadata import HiddenRanges, inspect_sheet
from engine.data.table import ReadOptions, Table
from engine.errors import InputError
from engine.progress import Job

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""The magic numbers of ZIP archives (xlsx, xlsb, ods) and of OLE compound files (xls)."""


@dataclass(frozen=True)
class Worksheet:
    """The cell values of one sheet."""

    name: str
    rows: list[list[object]]
    """The values by row and column, starting at cell A1. An empty cell is an empty string."""
    hidden_ranges: HiddenRanges

    def iterate_records(self, line_numbers: Iterable[int]) -> Iterator[Record]:
        """Yield a record for each of the rows with these 1-based `line_numbers`."""
        time_column_indices: set[int] = set()
        for line_number in line_numbers:
            values = self.rows[line_number - 1]
            yield Record(
                line_number, [_format_cell(value, index, time_column_indices) for index, value in enumerate(values)]
            )


def read_workbook(path: Path, options: ReadOptions, required_columns: Sequence[str]) -> Job[Table]:
    """Read a table from one sheet of the workbook at `path`. See `read_file` for the other parameters."""
    workbook, checksum = yield from _run_workbook_task(path, partial(_open_workbook, path))
    sheet_names = tuple(workbook.sheet_names)
    if options.sheet is not None and options.sheet not in sheet_names:
        raise InputError(f"{path.name} has no sheet {options.sheet!r}. Choose one of: {', '.join(sheet_names)}.")
    sheet, selected_table = yield from _select_sheet(path, workbook, options, required_columns)

    def add_all_records(table_builder: TableBuilder) -> Job[None]:
        return table_builder.add_records(sheet.iterate_records(np.flatnonzero(table_builder.line_regions).tolist()))

    layout = infer_table_layout(selected_table)
    table = yield from assemble_table(path.name, layout, add_all_records, hidden_lines=sheet.hidden_ranges.row_numbers)
    columns = tuple(
        replace(column, is_hidden=column.file_column_number in sheet.hidden_ranges.column_numbers)
        for column in table.columns
    )
    notes = [f"Column {column.name!r} is hidden in the workbook." for column in columns if column.is_hidden]
    return replace(
        table,
        checksum=checksum,
        columns=columns,
        resolved_options=replace(table.resolved_options, sheet=sheet.name),
        sheet_names=sheet_names,
        notes=(*table.notes, *notes),
    )


def _select_sheet(
    path: Path, workbook: CalamineWorkbook, options: ReadOptions, required_columns: Sequence[str]
) -> Job[tuple[Worksheet, SelectedTable]]:
    """Return the sheet to read, and the table on it.

    Unless `options.sheet` is set, sheets are ranked by their number of `required_columns`, then by having a table of
    several rows and value columns, and failing that by score. Ties go to the first sheet, with hidden sheets last.
    """
    sheet_metadata = [metadata for metadata in workbook.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet]
    sheet_metadata.sort(key=lambda metadata: metadata.visible != SheetVisibleEnum.Visible)
    candidates: list[tuple[tuple[int, bool, float], Worksheet, list[ClassifiedRow]]] = []
    for sheet_name in [metadata.name for metadata in sheet_metadata if options.sheet in (None, metadata.name)]:
        sheet = yield from _run_workbook_task(path, partial(_load_sheet, path, workbook, sheet_name))
        rows = yield from _run_workbook_task(path, partial(_sample_rows, sheet, options))
        if tables := detect_tables(rows):
            table = find_best_table(tables, required_columns)
            match_count = count_matching_columns(table, required_columns)
            is_tabular = table.estimated_row_count > 1 and table.value_column_count > 1
            candidates.append(((match_count, is_tabular, 0 if is_tabular else table.score), sheet, rows))
            if is_tabular and match_count == sum(not name.isdecimal() for name in required_columns):
                break  # No later sheet can rank higher.
    if candidates:
        _, sheet, rows = max(candidates, key=lambda candidate: candidate[0])
        # Record the choice, so that a reload without `required_columns` gives the same sheet.
        sheet_options = replace(options, sheet=sheet.name) if required_columns and len(candidates) > 1 else options
        if selected_table := select_table(rows, len(sheet.rows), sheet_options, required_columns):
            return sheet, selected_table
    raise make_no_table_error(f"Sheet {options.sheet!r}" if options.sheet else path.name, options)


def _sample_rows(sheet: Worksheet, options: ReadOptions) -> list[ClassifiedRow]:
    """Classify the head of `sheet`, and the context of its non-numeric rows and of its last row."""
    non_numeric_lines = [
        line_number
        for line_number, values in enumerate(sheet.rows, 1)
        if all(isinstance(value, str) and not value[:1].isdigit() for value in values)
    ]
    anchor_lines = np.array([*non_numeric_lines[: limits.MAX_NON_NUMERIC_LINES], len(sheet.rows)])
    line_numbers = select_sample_lines(anchor_lines, 1, len(sheet.rows), options)
    return classify_records(list(sheet.iterate_records(line_numbers.tolist())))


def _format_cell(value: object, column_index: int, time_column_indices: set[int]) -> str:
    """Return a cell's `value` as text. If it is a time of day, add `column_index` to `time_column_indices`."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return NumericCellText(repr(value).removesuffix(".0"))
    if isinstance(value, time):
        time_column_indices.add(column_index)
    elif (
        isinstance(value, date)
        and value.year <= 1900
        and (column_index in time_column_indices or isinstance(value, datetime))
    ):
        # A time of 24:00 or more arrives as a date in 1900, which Excel wrongly treats as a leap year.
        time_column_indices.add(column_index)
        value = datetime.fromisoformat(value.isoformat()) - datetime(1899, 12, 31 if value.month < 3 else 30)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds(), 3), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    # An error cell has its text, such as #DIV/0!, in its `value` attribute.
    return str(getattr(value, "value", value)).replace("\0", "").strip()


def _open_workbook(path: Path) -> tuple[CalamineWorkbook, str]:
    """Return the workbook at `path` and its SHA-256 checksum, after checking its uncompressed size."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            uncompressed_size = sum(member.file_size for member in archive.infolist())
            limits.require_at_most(uncompressed_size, limits.MAX_FILE_BYTES, "bytes once unpacked")
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        # Given a path instead of a file, calamine would infer the format from the extension.
        return CalamineWorkbook.from_filelike(file), checksum


def _load_sheet(path: Path, workbook: CalamineWorkbook, sheet_name: str) -> Worksheet:
    """Load a sheet. The value of a merged cell is copied to its whole range, unless it is a title alone in its row."""
    hidden_ranges = inspect_sheet(path, sheet_name)
    try:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        merged_ranges = []
    if sheet.start is None:
        return Worksheet(sheet_name, [], hidden_ranges)
    row_offset, column_offset = sheet.start
    limits.require_table_size(row_offset + sheet.height, column_offset + sheet.width)
    rows: list[list[object]] = [[*[""] * column_offset, *row] for row in sheet.iter_rows(preserve_errors=True)]
    for (top, left), (bottom, right) in merged_ranges:
        if top < len(rows) and left < len(rows[top]) and (left == right or rows[top].count("") < len(rows[top]) - 1):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return Worksheet(sheet_name, rows, hidden_ranges)


def _run_workbook_task[T](path: Path, task: Callable[[], T]) -> Job[T]:
    """Run `task` on a worker thread, and report its failure as an `InputError` about the workbook at `path`."""
    try:
        return (yield from wait_for_future(run_in_thread(task), progress_fraction=0))
    except InputError, MemoryError, GeneratorExit, KeyboardInterrupt:
        raise
    except BaseException as error:  # A damaged file can cause a Rust panic in calamine, which is not an `Exception`.
        raise InputError(
            f"{path.name} is damaged, protected by a password, or not a workbook. "
            "Save the data as an unprotected .xlsx or CSV file."
        ) from error

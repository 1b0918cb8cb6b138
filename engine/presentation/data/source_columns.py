"""The columns of an input file, for display beside the results for its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import IntArray
from engine.data.cell_text import find_distinct_cells
from engine.data.table import Column, Table
from engine.presentation.result_table import CellValue, ResultColumn, ResultTable


def _build_source_column(column: Column, row_indices: IntArray) -> ResultColumn:
    """Return the cells of `column` at `row_indices`. Unparsed cells, such as "OVER", keep their text."""
    if column.kind != "number":
        texts, text_indices = find_distinct_cells(column)
        return ResultColumn(column.title, np.array(texts, object)[text_indices[row_indices]])
    values = column.values.astype(object) if column.unparsed_cells else column.values
    for row_index, text in column.unparsed_cells.items():
        values[row_index] = text
    return ResultColumn(column.title, values[row_indices], significant_digits=12)


def build_source_columns(
    table: Table, row_indices: IntArray, result_columns: Sequence[ResultColumn], omitted_column: Column | None = None
) -> list[ResultColumn]:
    """Return the rows `row_indices` of every column of `table` but `omitted_column`.

    A name that also occurs in `result_columns` gets the suffix " (file)", which keeps the names unique.
    """
    result_names = {column.name for column in result_columns}
    columns = [_build_source_column(column, row_indices) for column in table.columns if column is not omitted_column]
    return [
        replace(column, name=f"{column.name} (file)") if column.name in result_names else column for column in columns
    ]


def prepend_source_columns(results: ResultTable, table: Table, row_indices: IntArray) -> ResultTable:
    """Return `results` preceded by the line numbers and the columns of `table`.

    Each line that the reader skipped is inserted as a row without values, with the reason as its note.

    Args:
        results: A table whose last column holds the notes.
        table: The input that `results` were computed from.
        row_indices: The row of `table` for each row of `results`, in ascending order.
    """
    line_column = ResultColumn("Line", table.line_numbers[row_indices], "The line of the file.")
    source_columns = build_source_columns(table, row_indices, [line_column, *results.columns])
    *value_columns, note_column = *source_columns, *results.columns
    if not table.skipped_rows:
        return replace(results, columns=[line_column, *value_columns, note_column])
    skipped_rows = sorted(table.skipped_rows, key=lambda row: row.line)
    insertion_indices = np.searchsorted(line_column.values, [row.line for row in skipped_rows])

    def insert_cells(column: ResultColumn, cells: CellValue | Sequence[CellValue]) -> ResultColumn:
        return replace(column, values=np.insert(np.array(column.values, object), insertion_indices, cells))

    columns = [
        insert_cells(line_column, [row.line for row in skipped_rows]),
        *(insert_cells(column, "" if column.is_text else np.nan) for column in value_columns),
        insert_cells(note_column, [f"no value: {row.reason}" for row in skipped_rows]),
    ]
    return replace(results, columns=columns)

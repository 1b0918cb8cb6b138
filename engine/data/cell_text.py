"""Conversion of a column's cells to the text that they display."""

import math
from datetime import datetime, timedelta

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.table import Column

SECONDS_PER_DAY = 86400.0
UNIX_EPOCH = datetime(1970, 1, 1)


def format_timestamp(seconds: float) -> str:
    """Format `seconds` since the Unix epoch as an ISO 8601 date and time, omitting a time of midnight.

    Times that were read without a date are stored in the first two days of 1970, so those are formatted as times only.
    """
    try:
        timestamp = UNIX_EPOCH + timedelta(seconds=round(seconds, 3))
    except OverflowError:
        return "beyond the calendar"
    text = timestamp.isoformat(" ", "milliseconds").removesuffix(".000")
    return text.partition(" ")[2] if 0 <= seconds < 2 * SECONDS_PER_DAY else text.removesuffix(" 00:00:00")


def _format_value(column: Column, value: float) -> str:
    """Return the label, date or number that `value` encodes in `column`. `value` must not be NaN."""
    if column.kind == "text":
        return column.labels[int(value)]
    return format_timestamp(value) if column.kind == "date" else f"{value:.15g}"


def format_values(column: Column, values: FloatArray) -> list[str]:
    """Return the text that each of `values` encodes in `column`, or "" for NaN."""
    return ["" if math.isnan(value) else _format_value(column, value) for value in values.tolist()]


def format_cell(column: Column, row_index: int) -> str:
    """Return the text of one cell. A cell without a value gives its unparsed text, or "" if it is empty."""
    value = float(column.values[row_index])
    return column.unparsed_cells.get(row_index, "") if math.isnan(value) else _format_value(column, value)


def find_distinct_cells(column: Column) -> tuple[tuple[str, ...], IntArray]:
    """Return the distinct texts of `column`, and each row's index into them, shape (row_count,).

    The texts are ordered by value, followed by "" if any cell has no value, and then by the unparsed texts. Unlike
    `factorize_cells`, this omits labels that no row has.
    """
    _, first_row_indices, value_indices = np.unique(column.values, return_index=True, return_inverse=True)
    index_by_text: dict[str, int] = {}
    # Values that differ only beyond the printed digits have one text.
    texts = format_values(column, column.values[first_row_indices])
    text_indices = np.array([index_by_text.setdefault(text, len(index_by_text)) for text in texts], np.intp)[
        value_indices
    ]
    for row_index, text in column.unparsed_cells.items():
        text_indices[row_index] = index_by_text.setdefault(text, len(index_by_text))
    return tuple(index_by_text), text_indices

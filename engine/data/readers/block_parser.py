"""A fast path that parses the regular lines of a block with pandas.

A line is regular if every cell has the form that its column expects. The caller parses all other lines cell by cell,
as it does a small file, so the result does not depend on which path a line takes.
"""

import csv
import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.readers.cell_types import COMMON_MISSING_MARKERS, DATE_CELL, classify_digit_template
from engine.data.readers.dates import group_by_digit_template
from engine.data.readers.numerals import CURRENCY_REGEX, DecimalMark
from engine.data.readers.records import Dialect
from engine.data.readers.row_validation import is_comment_or_summary_label
from engine.data.readers.table_layout import TableLayout
from engine.data.readers.text_file import LineBlock
from engine.data.table import ValueKind

_UNKNOWN_DECIMAL_MARK = "\x7f"
"""A character that does not occur in numbers. With it as the decimal mark, pandas parses only integers."""
_SWAP_MARKS_TRANSLATION = str.maketrans(",.", ".,")
_INVALIDATE_MARKS_TRANSLATION = str.maketrans(",.", "??")
_GROUPED_NUMBER_PATTERN = re.compile(r"(?<![^\0])-?[1-9][0-9]{0,2}([,' ])[0-9]{3}(?:\1[0-9]{3})*\.[0-9]+(?![^\0])")
"""Matches a NUL-delimited cell such as 1,234.5, and captures its thousands separator."""

type ParsedBlock = tuple[BoolArray, list[FloatArray | list[str]]]
"""A mask of the regular lines, shape (line_count,), and for each column the numbers or the cells on those lines."""


def parse_block(
    block: LineBlock, line_mask: BoolArray, layout: TableLayout, dialect: Dialect, decimal_mark: DecimalMark | None
) -> ParsedBlock:
    """Parse the regular lines of `block`.

    Args:
        block: Lines that have been through `Dialect.strip_quotes`.
        line_mask: The lines to try, shape (line_count,). Irregular lines are cleared from it in place.
        layout: The columns to expect.
        dialect: The dialect of the file.
        decimal_mark: The decimal mark, or None if it is unknown, in which case only integers are regular.
    """
    if layout.is_plain_numeric and block.byte_array.max() > ord(";"):
        # Exclude lines with letters, because one such cell makes pandas convert its whole column to strings.
        letter_offsets = np.flatnonzero(block.byte_array > ord(";"))
        text_offsets = letter_offsets[~np.isin(block.byte_array[letter_offsets], list(b"eE|"))]
        line_mask[np.searchsorted(block.line_offsets, text_offsets, side="right") - 1] = False
    frame = _read_frame(block, line_mask, layout, dialect.separator, decimal_mark)
    if frame is None:
        line_mask &= _count_cells_per_line(block, dialect.separator) <= layout.field_count
        frame = _read_frame(block, line_mask, layout, dialect.separator, decimal_mark)
    if frame is None:
        return np.zeros(block.line_count, bool), []

    is_regular, columns = _parse_frame(frame, layout, dialect, decimal_mark)
    if not is_regular.all():
        row_indices = np.flatnonzero(is_regular)
        columns = [
            [column[index] for index in row_indices.tolist()] if isinstance(column, list) else column[row_indices]
            for column in columns
        ]
        line_mask[line_mask] = is_regular
    return line_mask, columns


def _read_frame(
    block: LineBlock, line_mask: BoolArray, layout: TableLayout, separator: str, decimal_mark: DecimalMark | None
) -> pd.DataFrame | None:
    """Return a frame with one row for each line in `line_mask`, or None if pandas cannot split the lines that way."""
    data = block.data
    if not line_mask.all():
        run_boundaries = np.flatnonzero(np.diff(line_mask, prepend=False, append=False))
        byte_ranges = block.line_offsets[run_boundaries].reshape(-1, 2)
        data = b"".join([memoryview(data)[start:end] for start, end in byte_ranges.tolist()])
    first_line_cells = data[: data.find(b"\n")].split(None if separator == " " else separator.encode())
    if not data or len(first_line_cells) > layout.field_count:
        return None  # Given extra cells on the first line, pandas would use the leading columns as an index.
    number_indices = [index for index, column_type in enumerate(layout.column_types) if column_type.kind == "number"]
    missing_markers: dict[Any, list[str]] = {
        index: [""] if layout.is_column_sparse[index] else ["", *COMMON_MISSING_MARKERS] for index in number_indices
    }
    field_indices = range(layout.field_count)
    string_indices = [
        index for index in field_indices if index not in number_indices or layout.column_types[index].unit
    ]
    try:
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal_mark if decimal_mark and decimal_mark != separator else _UNKNOWN_DECIMAL_MARK,
            names=field_indices,
            dtype=dict.fromkeys(string_indices, object) or None,
            quoting=csv.QUOTE_NONE,
            keep_default_na=False,
            na_values=missing_markers,
            skip_blank_lines=False,
            low_memory=False,
            engine="c",
        )
    except ValueError, OverflowError:
        return None
    return frame if len(frame) == np.count_nonzero(line_mask) else None


def _parse_frame(
    frame: pd.DataFrame, layout: TableLayout, dialect: Dialect, decimal_mark: DecimalMark | None
) -> tuple[BoolArray, list[FloatArray | list[str]]]:
    """Return a mask of the regular rows of `frame`, and the numbers or the cells of each column for all rows."""
    columns: list[FloatArray | list[str]] = []
    is_regular = np.ones(len(frame), bool)
    has_any_number = np.zeros(len(frame), bool)
    for index in range(layout.field_count):
        cells = frame[index].to_numpy()
        if index >= len(layout.column_names):
            is_regular &= cells == ""
        elif (column_type := layout.column_types[index]).kind == "number":
            values, is_unparsed = _parse_numbers(cells, column_type.unit, dialect, decimal_mark)
            has_number = ~np.isnan(values)
            is_regular &= ~is_unparsed if layout.is_column_sparse[index] else has_number
            has_any_number |= has_number
            columns.append(values)
        else:
            texts = dialect.unescape_cells(cells.tolist())
            for template, row_indices in group_by_digit_template(texts).items():
                if not _is_regular_template(template, column_type.kind, dialect):
                    is_regular[row_indices] = False
            columns.append(texts)
    return is_regular & has_any_number, columns


def _parse_numbers(
    cells: NDArray[Any], unit: str, dialect: Dialect, decimal_mark: DecimalMark | None
) -> tuple[FloatArray, BoolArray]:
    """Return the values of a number column whose cells carry `unit`, and a mask of the cells that failed to parse."""
    if cells.dtype.kind in "fiu":
        return cells.astype(float, copy=False), np.zeros(len(cells), bool)
    is_present = ~pd.isna(cells)
    texts = dialect.unescape_cells(list(map(str, cells[is_present].tolist())))
    if unit:
        prefix = unit if re.fullmatch(CURRENCY_REGEX, unit) else ""
        texts = [text.removesuffix(unit).removeprefix(prefix).strip() if unit in text else "" for text in texts]
    joined_text = "\0".join(texts)
    if decimal_mark != ".":
        joined_text = joined_text.translate(_SWAP_MARKS_TRANSLATION if decimal_mark else _INVALIDATE_MARKS_TRANSLATION)
    if any(thousands_separator in joined_text for thousands_separator in ",' "):
        joined_text = _GROUPED_NUMBER_PATTERN.sub(lambda match: match[0].replace(match[1], ""), joined_text)
    values = np.full(len(cells), np.nan)
    values[is_present] = pd.to_numeric(np.array(joined_text.split("\0"), object), errors="coerce")
    return values, is_present & np.isnan(values)


def _is_regular_template(template: str, kind: ValueKind, dialect: Dialect) -> bool:
    """Return whether cells with this digit `template` can be accepted in a date or text column without validation."""
    if not template:
        return not dialect.is_whitespace_delimited
    if kind == "date":
        return classify_digit_template(template) == DATE_CELL
    return not is_comment_or_summary_label(template)


def _count_cells_per_line(block: LineBlock, separator: str) -> IntArray:
    """Return the number of cells on each line of `block`, shape (line_count,)."""
    if separator == " ":
        is_whitespace = np.isin(block.byte_array, list(b" \t\n"))
        cell_end_offsets = np.flatnonzero(is_whitespace[1:] & ~is_whitespace[:-1])
    else:
        cell_end_offsets = np.flatnonzero((block.byte_array == ord(separator)) | (block.byte_array == ord("\n")))
    return np.diff(np.searchsorted(cell_end_offsets, block.line_offsets))

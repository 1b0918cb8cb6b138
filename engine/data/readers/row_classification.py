"""Selection and classification of the sample of lines from which the structure of a file is detected.

The sample consists of the head of the file and the context of each non-numeric line, where a table may start or end.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import IntArray
from engine.data.readers.cell_types import (
    EMPTY_CELL,
    NUMBER_CELL,
    QUANTITY_CELL,
    TEXT_CELL,
    VALUE_CELL_TYPES,
    classify_cells,
    count_value_cells,
)
from engine.data.readers.records import Record
from engine.data.readers.row_validation import SUMMARY_LABEL_PATTERN, drop_empty_cells, is_comment
from engine.data.table import ReadOptions

HEAD_LINE_COUNT = 200
"""Lines with a smaller line number than this are always sampled."""
CONTEXT_LINE_COUNT = 15
"""The number of lines sampled on each side of a line of interest."""
_PLATE_ROW_LABEL_PATTERN = re.compile(r"[A-Z]{1,2}")
_PAGINATION_PATTERN = re.compile(r"\W*\b(?:page|seite) \d+(?:\W+(?:of |von )?\d+)?|\W*\bcontinued\W*", re.IGNORECASE)


@dataclass(frozen=True)
class ClassifiedRow:
    """A non-blank record of the sample, with the features that table detection uses."""

    line_number: int
    cells: list[str]
    cell_types: str
    """One character for each cell, excluding trailing empty cells."""
    is_comment: bool
    is_column_numbering: bool
    """Whether the cells count 1, 2, 3, … across the columns, as in the header of a microplate grid."""
    has_blank_line_above: bool
    is_whitespace_delimited: bool
    represented_line_count: int
    """One, plus the number of lines directly above that are not in the sample."""

    @property
    def has_single_cell(self) -> bool:
        """Whether exactly one cell is non-empty."""
        return len(drop_empty_cells(self.cells)) == 1

    @property
    def has_values(self) -> bool:
        """Whether the row could be data: it has a value cell, and is neither a comment nor a column numbering."""
        return count_value_cells(self.cell_types) > 0 and not (self.is_comment or self.is_column_numbering)

    @property
    def has_summary_label(self) -> bool:
        """Whether the first cell could label a summary row, as "Mean" or "Max" does."""
        return SUMMARY_LABEL_PATTERN.fullmatch(self.cells[0]) is not None

    @property
    def caption(self) -> str:
        """The text of the row as a title, without decoration or page numbers."""
        return _PAGINATION_PATTERN.sub("", " ".join(drop_empty_cells(self.cells))).strip("#[]*=-_: ")

    def select_cells(self, cell_type: str) -> list[str]:
        """Return the cells of `cell_type`."""
        return _select_cells(self.cells, self.cell_types, cell_type)


def select_sample_lines(anchor_lines: IntArray, first_line: int, last_line: int, options: ReadOptions) -> IntArray:
    """Return the ascending numbers of the lines to sample between `first_line` and `last_line`, inclusive.

    These are the head of the file, and the context of `anchor_lines` and of the lines that `options` specify.
    """
    specified_lines = np.array([line or 0 for line in (options.header_line, options.first_line, options.last_line)])
    context_offsets = np.arange(-CONTEXT_LINE_COUNT, CONTEXT_LINE_COUNT)
    context_lines = np.concatenate([anchor_lines, specified_lines])[:, None] + context_offsets
    line_numbers = np.union1d(context_lines.ravel(), np.arange(1, HEAD_LINE_COUNT))
    return line_numbers[(line_numbers >= first_line) & (line_numbers <= last_line)]


def classify_records(records: Sequence[Record], is_whitespace_delimited: bool = False) -> list[ClassifiedRow]:
    """Return a classified row for each non-blank record."""
    rows: list[ClassifiedRow] = []
    has_blank_line_above = is_in_plate = False
    previous_line = records[0].line_number - 1 if records else 0
    for line_number, cells in records:
        if any(cells):
            cell_types = classify_cells(cells).rstrip(EMPTY_CELL)
            row_above = rows[-1] if rows and not has_blank_line_above else None
            is_numbering = _is_column_numbering(cells, cell_types, row_above)
            row_label = next(filter(None, cells))
            is_in_plate = is_numbering or (is_in_plate and bool(_PLATE_ROW_LABEL_PATTERN.fullmatch(row_label)))
            if is_in_plate and not is_numbering and not count_value_cells(cell_types):
                # The wells of a plate layout contain text. Typing them as numbers lets the grid be detected as a table.
                cell_types = re.sub(f"(?<=[^{EMPTY_CELL}])[^{EMPTY_CELL}]", NUMBER_CELL, cell_types)
            rows.append(
                ClassifiedRow(
                    line_number=line_number,
                    cells=cells,
                    cell_types=cell_types,
                    is_comment=is_comment(cells, is_whitespace_delimited),
                    is_column_numbering=is_numbering,
                    has_blank_line_above=has_blank_line_above,
                    is_whitespace_delimited=is_whitespace_delimited,
                    represented_line_count=line_number - previous_line,
                )
            )
        has_blank_line_above = not any(cells)
        previous_line = line_number
    return rows


def _is_column_numbering(cells: Sequence[str], cell_types: str, row_above: ClassifiedRow | None) -> bool:
    """Return whether `cells` number the columns of a grid, rather than being data that happen to be 1, 2, 3, …."""
    numbers = [cell.lstrip("0") for cell in _select_cells(cells, cell_types, NUMBER_CELL)]
    period = len(set(numbers))  # Plates that are side by side each count from 1.
    if period < 2 or numbers != [str(index % period + 1) for index in range(len(numbers))]:
        return False
    if row_above and row_above.has_values:
        return len(numbers) >= 6 and cell_types[0] != NUMBER_CELL and row_above.cell_types != cell_types
    has_corner_cell = bool(row_above and cells[0] == row_above.cells[0]) if cells[0] else len(numbers) > 2
    return has_corner_cell or len(numbers) >= (12 if cell_types[0] == NUMBER_CELL else 6)


def _select_cells(cells: Sequence[str], cell_types: str, selected_type: str) -> list[str]:
    return [cell for cell, cell_type in zip(cells, cell_types, strict=False) if cell_type == selected_type]


def is_consistent_row(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` has values of the same types, in the same columns, as `typical_row`.

    A row that consists mostly of names is not consistent, even if it has a few numeric ones, such as "450".
    """
    type_pairs = zip(row.cell_types, typical_row.cell_types, strict=False)
    match_count = sum(actual == expected and expected in VALUE_CELL_TYPES for actual, expected in type_pairs)
    extra_text_count = len(set(row.select_cells(TEXT_CELL))) - typical_row.cell_types.count(TEXT_CELL)
    return row.has_values and 2 * match_count > max(extra_text_count - 2, 0)


def has_type_conflict(cell_types: str, expected_types: str) -> bool:
    """Return whether `cell_types` has text or a quantity where `expected_types` has a value of a different type."""
    return any(
        actual != expected and expected in VALUE_CELL_TYPES and actual in (TEXT_CELL, QUANTITY_CELL)
        for actual, expected in zip(cell_types, expected_types, strict=False)
    )


def has_leading_label(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` starts with a label where `typical_row` starts with a value."""
    return has_type_conflict(row.cell_types[:1], typical_row.cell_types)

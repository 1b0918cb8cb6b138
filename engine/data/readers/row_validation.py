"""Rules that distinguish data rows from the comments, repeated headers, totals and free text among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from engine.data.readers.cell_types import (
    MISSING_CELL,
    TEXT_CELL,
    ColumnType,
    classify_cell,
    classify_cells,
    count_value_cells,
)

SUMMARY_ROW_REASON = "a total or summary row"
_TEXT_LINE_REASON = "text, not a row of the table"

KEY_SUFFIXES = (":", "=")
"""The endings that mark a cell as the key of a metadata line, as in "Operator:"."""
COMMENT_MARKER_PATTERN = re.compile(r"#+|//|%+(?= |\w{2})|!+|;|/\*|\*(?= )|--(?= \w)")
HORIZONTAL_RULE_PATTERN = re.compile(r"[-=_*+~:|─]{3,}")
_ROW_FLAG_PATTERN = re.compile(r"#+|[!%*].*|# ?[A-Za-z]?\d+\w*")
"""Matches a first cell that starts like a comment but may be a flag or a label, such as "!" or "#12"."""

_TOTAL_REGEX = (
    r"(?:grand |sub-? ?)?totals?|sum|mean|average|avg|median|std\.? ?dev(?:iation)?|standard deviation"
    r"|summe|gesamt|mittelwert|durchschnitt|somme|moyenne|totale|totaal|suma|promedio|Σ|∑"
)
_STATISTIC_REGEX = (
    r"min(?:imum)?|max(?:imum)?|count|n|s\.?d|std|sem?|%? ?(?:rsd|cv) ?%?|var(?:iance)?|range|overall|all"
    r"|slope|intercept|r\^?[2²]"
)
_TOTAL_LABEL_PATTERN = re.compile(rf"(?:{_TOTAL_REGEX})\.? ?(?:\(.*\))? ?[:=]?", re.IGNORECASE)
SUMMARY_LABEL_PATTERN = re.compile(rf"(?:{_TOTAL_REGEX}|{_STATISTIC_REGEX})\.? ?(?:\(.*\))? ?[:=]?", re.IGNORECASE)
"""Matches any label of a summary row, including those that could also name a sample, such as "Max" or "SD"."""
_SUBTOTAL_PATTERN = re.compile(r"(.+) total", re.IGNORECASE)


def has_comment_marker(cell: str) -> bool:
    """Return whether `cell` starts with a comment marker. Spreadsheet errors such as #N/A do not count."""
    has_marker = COMMENT_MARKER_PATTERN.match(cell) is not None
    return has_marker and (classify_cell(cell) != MISSING_CELL or cell.startswith("###"))


def is_comment(cells: Sequence[str], is_whitespace_delimited: bool) -> bool:
    """Return whether `cells` are a comment. A flag such as "!" or "#12" followed by values starts a data row."""
    if not has_comment_marker(cells[0]):
        return False
    is_flag = _ROW_FLAG_PATTERN.fullmatch(cells[0]) and (cells[0][1:2].isdigit() or not is_whitespace_delimited)
    return not (is_flag and count_value_cells(classify_cells(cells[1:])))


def is_comment_or_summary_label(cell: str) -> bool:
    """Return whether a row that starts with `cell` may have to be skipped even though its numbers are valid."""
    return bool(has_comment_marker(cell) or _TOTAL_LABEL_PATTERN.fullmatch(cell) or _SUBTOTAL_PATTERN.fullmatch(cell))


def drop_empty_cells(cells: Sequence[str]) -> list[str]:
    """Return the non-empty `cells`, in order."""
    return [cell for cell in cells if cell]


@dataclass(frozen=True)
class RowValidator:
    """Decides which records within a table's line range are data rows."""

    column_types: tuple[ColumnType, ...]
    header_rows: tuple[list[str], ...]
    """The non-empty cells of each header line."""
    is_whitespace_delimited: bool
    row_labels: frozenset[str]
    """The first non-empty cell of each sampled row."""
    frequent_labels: frozenset[str]
    """The row labels that are too common in this table to mark summary rows."""
    is_plate_grid: bool
    """Whether the table is a microplate grid, in which any well may contain text."""

    def get_skip_reason(self, cells: Sequence[str]) -> str | None:
        """Return the reason to show for skipping `cells`, or None if they are a data row. One must be non-empty."""
        column_count = len(self.column_types)
        non_empty_cells = drop_empty_cells(cells)
        if non_empty_cells in self.header_rows:
            return "a repeat of the header"
        if is_comment(cells, self.is_whitespace_delimited) or self._is_commented_out(cells[0]):
            return "a comment"

        typed_cells = zip(cells, self.column_types, strict=False)
        value_column_cells = [cell for cell, column_type in typed_cells if column_type.kind != "text"]
        label = non_empty_cells[0]
        is_label_in_value_column = label in value_column_cells and classify_cell(label) == TEXT_CELL
        if self._is_summary_label(label, is_label_in_value_column):
            return SUMMARY_ROW_REASON

        value_column_types = classify_cells(value_column_cells)
        is_short = len(cells) < column_count
        resembles_text = (
            (TEXT_CELL in value_column_types and not self.is_plate_grid)
            or (is_short and len(cells) == 1)
            or all(map(HORIZONTAL_RULE_PATTERN.fullmatch, non_empty_cells))
        )
        if resembles_text and not count_value_cells(value_column_types if is_short else classify_cells(cells)):
            return _TEXT_LINE_REASON
        # Extra cells that follow an empty cell are a note beside the table, and are ignored.
        if len(cells) > column_count and cells[column_count]:
            cell_count = max(position for position, cell in enumerate(cells, 1) if cell)
            return f"has {cell_count} cells, and the table has {column_count}"
        if is_label_in_value_column and (is_short or label.endswith(KEY_SUFFIXES)):
            return _TEXT_LINE_REASON
        if self.is_whitespace_delimited and is_short:
            return f"has {len(cells)} cells of {column_count}, and blanks do not show which is missing"
        return None

    def _is_commented_out(self, first_cell: str) -> bool:
        """Return whether `first_cell` has a comment marker that disables a data row.

        It does if the first column holds values, or if it precedes a label such as "S3" and other labels have none.
        """
        if not has_comment_marker(first_cell):
            return False
        precedes_label = first_cell[0] == "#" and first_cell.lstrip("# ")[:1].isalpha()
        is_value_column = self.column_types[0].kind != "text"
        return is_value_column or (precedes_label and not all(map(has_comment_marker, self.row_labels)))

    def _is_summary_label(self, label: str, is_in_value_column: bool) -> bool:
        """Return whether `label` marks a summary row. "North total" does only if other rows are labeled "North"."""
        if subtotal_match := _SUBTOTAL_PATTERN.fullmatch(label):
            return subtotal_match[1] in self.row_labels
        if is_in_value_column:
            return bool(SUMMARY_LABEL_PATTERN.fullmatch(label) or _TOTAL_LABEL_PATTERN.fullmatch(label.split()[0]))
        return bool(_TOTAL_LABEL_PATTERN.fullmatch(label)) and label not in self.frequent_labels

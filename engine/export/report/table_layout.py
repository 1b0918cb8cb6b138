"""Layout of a result table for a printed page: wrapping, footnotes, and blocks of columns that fit its width.

Widths are estimated from the text, in units of the width of a digit.
"""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_lowercase
from unicodedata import east_asian_width

from engine.presentation.result_table import ResultColumn, ResultTable

PAGE_WIDTH_DIGITS = 104
"""The number of digits that fit across a page, in the widest font that a table may be displayed in."""
CELL_PADDING_DIGITS, BOLD_WIDTH_RATIO = 1.6, 1.1
NARROW_CHARACTERS = " .,:-()fijlrt"
MAX_UNWRAPPED_LENGTH = 24
"""Text of up to this many characters, such as a name or a date, stays on one line like a number."""


@cache
def _estimate_character_width(character: str) -> float:
    return 0.6 if character in NARROW_CHARACTERS else 1.6 if east_asian_width(character) == "W" else 1


def _estimate_max_width(texts: Iterable[str]) -> float:
    return max((sum(map(_estimate_character_width, text)) for text in texts), default=0)


@dataclass(frozen=True)
class ColumnLayout:
    """A column of a result table as it is printed."""

    column: ResultColumn
    cell_texts: list[str]
    footnote: str = ""
    """The legend of the letters in `cell_texts`, if they stand for longer texts."""

    @cached_property
    def alignment(self) -> str:
        """The value of the cells' `align` attribute."""
        return "left" if self.column.is_text else "right"

    @cached_property
    def should_wrap(self) -> bool:
        """Whether the cells may break over several lines."""
        return self.column.is_text and max(map(len, self.cell_texts)) > MAX_UNWRAPPED_LENGTH

    @cached_property
    def header_lines(self) -> list[str]:
        """The column's name, wrapped to the length of the longest cell, or else to about two lines."""
        max_line_length = max(*map(len, self.cell_texts), 10, len(self.column.name) // 2 + 2)
        return textwrap.wrap(self.column.name, max_line_length, break_long_words=False)

    @cached_property
    def min_width(self) -> float:
        """The width that the header and the cells need, including padding."""
        cell_width = MAX_UNWRAPPED_LENGTH if self.should_wrap else _estimate_max_width(self.cell_texts)
        return CELL_PADDING_DIGITS + max(BOLD_WIDTH_RATIO * _estimate_max_width(self.header_lines), cell_width)

    def with_footnotes(self) -> ColumnLayout:
        """Return the column with a letter in place of each text, if it repeats a few long texts such as flags."""
        unique_texts = dict.fromkeys(filter(None, self.cell_texts))
        if not self.should_wrap or len(unique_texts) > min(len(ascii_lowercase), len(self.cell_texts) / 2):
            return self
        markers = {text: f"({letter})" for text, letter in zip(unique_texts, ascii_lowercase, strict=False)}
        legend = " ".join(f"{marker}\u00a0{text.removesuffix('.')}." for text, marker in markers.items())
        cell_texts = [markers.get(text, "") for text in self.cell_texts]
        return ColumnLayout(self.column, cell_texts, f"{self.column.name}: {legend}")


def _can_fit_page(columns: Iterable[ColumnLayout]) -> bool:
    return sum(column.min_width for column in columns) <= PAGE_WIDTH_DIGITS


def build_column_blocks(table: ResultTable, row_indices: range) -> list[list[ColumnLayout]]:
    """Lay out `row_indices` of `table` as blocks of columns that each fit the page.

    The first column identifies the rows, and starts every block. Any other column is omitted if it is empty.
    """
    key_column, *value_columns = (
        ColumnLayout(column, list(map(column.format_cell, row_indices))) for column in table.columns
    )
    value_columns = [column for column in value_columns if set(column.cell_texts) - {"", "–"}]
    if not _can_fit_page([key_column, *value_columns]):
        value_columns = [column.with_footnotes() for column in value_columns]
    blocks = [[key_column]]
    for column in value_columns:
        if len(blocks[-1]) > 1 and not _can_fit_page([*blocks[-1], column]):
            blocks.append([key_column])
        blocks[-1].append(column)
    return blocks

"""Splitting of lines into cells. All handling of quotes is in this module."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TextIO

import numpy as np

from engine import limits

type NumberedLine = tuple[int, str]
"""A line number and the text on that line."""

# Placeholders that preserve the content of a quoted cell once its quotes are removed.
_ESCAPED_SEPARATOR = "\x01"
_ESCAPED_NEWLINE = "\x02"
_ESCAPED_EMPTY_CELL = "\x03"

_WHITESPACE_DELIMITED_CELL_PATTERN = re.compile(r"\d+[-/.]\d+[-/.]\d+ \d+:\S+(?: [AP]M\b)?|\d+:[\d:]+ [AP]M\b|\S+")
"""Matches a run of non-whitespace, but keeps a date with its time, and a time with its AM or PM."""
_MULTI_SPACE_DELIMITED_CELL_PATTERN = re.compile(r"\S+(?: \S+)*")
_NUMERIC_CELL_PATTERN = re.compile(r"-?\d[\d.,]*")


class Record(NamedTuple):
    """The cells of one line of text, or of one row of a worksheet."""

    line_number: int
    cells: list[str]
    """The text of each cell, without surrounding whitespace or quotes."""


def read_to_closing_quote(text: str, file: TextIO) -> str:
    """Return `text` extended with lines from `file` until its quotes are balanced or the line limit is reached."""
    extra_lines: list[str] = []
    quote_count = text.count('"') if '"' in text else 0
    while quote_count % 2 and len(extra_lines) < limits.MAX_QUOTED_CELL_LINES:
        extra_lines.append(file.readline(limits.MAX_LINE_LENGTH))
        quote_count += extra_lines[-1].count('"')
    return "".join([text, *extra_lines])


@dataclass(frozen=True)
class Dialect:
    """The rules by which a line is split into cells."""

    separator: str
    """One character. A space stands for any run of whitespace."""
    is_multi_space_delimited: bool = False
    """Whether cells are at least two spaces apart, so that a cell may contain single spaces."""

    @property
    def is_whitespace_delimited(self) -> bool:
        """Whether whitespace separates the cells, in which case an empty cell cannot be located."""
        return self.separator == " "

    def strip_quotes(self, data: bytes) -> bytes:
        """Remove the quotes around the cells in `data`, and escape the separators and newlines inside those cells.

        A quote that does not enclose a whole cell is an ordinary character. Line numbers are preserved: a record that
        spans several lines is moved onto the first, and the others are left blank.
        """
        if b'"' not in data:
            return data
        if self._has_only_redundant_quotes(data):
            return data.translate(None, b'"')
        segments = re.split(self._build_quoted_cell_regex(), data.decode())
        if len(segments) == 1:
            return data
        segments[1::2] = self._escape_quoted_cells(segments[1::2])
        text = "".join(segments)
        return re.sub(
            rf"{_ESCAPED_NEWLINE}.*", lambda tail: tail[0] + "\n" * tail[0].count(_ESCAPED_NEWLINE), text
        ).encode()

    def split_line(self, line: str) -> list[str]:
        """Return the cells of a `line` that has been through `strip_quotes`."""
        if self.is_multi_space_delimited:
            return self.unescape_cells(_MULTI_SPACE_DELIMITED_CELL_PATTERN.findall(line))
        if self.is_whitespace_delimited:
            return self.unescape_cells(_WHITESPACE_DELIMITED_CELL_PATTERN.findall(line))
        return self.unescape_cells(line.split(self.separator))

    def unescape_cells(self, cells: Sequence[str]) -> list[str]:
        """Undo the escaping of `strip_quotes` and strip whitespace. The result has at least one cell."""
        text = "\0".join(cells)
        if _ESCAPED_SEPARATOR in text or _ESCAPED_NEWLINE in text or _ESCAPED_EMPTY_CELL in text:
            text = text.replace(_ESCAPED_SEPARATOR, self.separator).replace(_ESCAPED_NEWLINE, "\n")
            cells = text.replace(_ESCAPED_EMPTY_CELL, "").split("\0")
        return list(map(str.strip, cells)) or [""]

    def iterate_records(self, lines: Iterable[NumberedLine]) -> Iterator[Record]:
        """Yield a record for each of `lines`, including blank ones. The lines must have been through `strip_quotes`."""
        return (Record(line_number, self.split_line(text)) for line_number, text in lines)

    def parse_quoted_lines(self, lines: Sequence[NumberedLine]) -> list[Record]:
        """Return the records of `lines` that still have their quotes."""
        data = "".join(text + "\n" for _, text in lines).encode()
        texts = self.strip_quotes(data).decode().split("\n")
        return list(self.iterate_records(zip((line_number for line_number, _ in lines), texts, strict=False)))

    def _has_only_redundant_quotes(self, data: bytes) -> bool:
        """Return whether each pair of quotes encloses a whole cell that needs no escaping, which is the common case."""
        byte_array = np.frombuffer(data, np.uint8)
        is_delimiter = (byte_array == ord("\n")) | (byte_array == self.separator.encode()[0])
        special_offsets = np.flatnonzero(is_delimiter | (byte_array == ord('"')))
        quote_indices = np.flatnonzero(~is_delimiter[special_offsets])
        opening_indices, closing_indices = quote_indices[::2], quote_indices[1::2]
        if self.is_whitespace_delimited or len(quote_indices) % 2 or (closing_indices - opening_indices > 1).any():
            return False
        return bool(
            is_delimiter[special_offsets[opening_indices] - 1].all()
            and is_delimiter[special_offsets[closing_indices] + 1].all()
        )

    def _build_quoted_cell_regex(self) -> str:
        """Return a regex that matches a quoted cell and captures its content."""
        delimiters = r"\s" if self.is_whitespace_delimited else re.escape(self.separator) + r"\n"
        opening_quote = (
            r'"(?<!\S")' if self.is_whitespace_delimited else rf'"(?<![^{delimiters} ]")(?<![^{delimiters} ] ")'
        )
        return rf'{opening_quote}([^"]*+(?:""[^"]*+)*+)"(?= *[{delimiters}])'

    def _escape_quoted_cells(self, cells: list[str]) -> list[str]:
        """Return the escaped content of each quoted cell. Text between two stray quotes gets its quotes back."""
        joined_cells = "\0".join(cells)
        if "\n" in joined_cells:
            cells = [f'"{cell}"' if self._has_data_rows(cell) else self._escape_text(cell) for cell in cells]
        else:
            cells = self._escape_text(joined_cells).split("\0")
        return [cell or _ESCAPED_EMPTY_CELL for cell in cells] if self.is_whitespace_delimited else cells

    def _escape_text(self, text: str) -> str:
        return text.replace('""', '"').replace(self.separator, _ESCAPED_SEPARATOR).replace("\n", _ESCAPED_NEWLINE)

    def _has_data_rows(self, quoted_text: str) -> bool:
        """Return whether `quoted_text` is rows of data between two stray quotes, rather than one multiline cell."""
        rows = [self.split_line(line) for line in quoted_text.split("\n")[1:]]
        data_row_count = sum(len(cells) > 1 and any(map(_NUMERIC_CELL_PATTERN.fullmatch, cells)) for cells in rows)
        return len(rows) > limits.MAX_QUOTED_CELL_LINES or 2 * data_row_count > len(rows)

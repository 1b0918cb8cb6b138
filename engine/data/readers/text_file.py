"""Text input as a stream of blocks of whole lines, so that a file is never held in memory."""

import io
import locale
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy import chardet

from engine import limits
from engine.arrays import IntArray
from engine.data.readers.records import NumberedLine, read_to_closing_quote
from engine.errors import require

BLOCK_CHARACTER_COUNT = 1 << 22
DETECTION_BYTE_COUNT = 1_000_000
"""The number of leading bytes from which the format and the encoding of a file are detected."""
_LEGACY_CODE_PAGE = locale.getencoding().replace("cp65001", "cp1252") if sys.platform == "win32" else "cp1252"
_CANDIDATE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", _LEGACY_CODE_PAGE)
"""There is only one legacy code page, because a short header does not distinguish between them."""
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x01-\x08\x0e-\x19]")
_NUL_PADDING_PATTERN = re.compile(r"\0(?:(?<![^\n]\0)\0*+|(?<!\0\0)\0*+(?![^\s,;|]))")
"""Matches a run of NUL characters at the start of a line or at the end of a cell."""


@dataclass(frozen=True)
class LineBlock:
    """Consecutive whole lines of a text file."""

    data: bytes
    """The lines in UTF-8. Each ends in a line feed."""
    first_line: int

    @property
    def byte_array(self) -> NDArray[np.uint8]:
        """A read-only view of `data`."""
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def line_count(self) -> int:
        """The number of lines, including blank ones."""
        return int(np.count_nonzero(self.byte_array == ord("\n")))

    @cached_property
    def line_offsets(self) -> IntArray:
        """The offset in `data` of the start of each line, followed by `len(data)`; shape (line_count + 1,)."""
        return np.concatenate([[0], np.flatnonzero(self.byte_array == ord("\n")) + 1])

    def find_non_numeric_lines(self) -> IntArray:
        """Return the numbers of the lines in which no cell starts like a number. A new table may begin at any of them.

        The result is empty if the block has no letters, or if every line starts with a digit or a minus sign.
        """
        byte_array = self.byte_array
        if byte_array.max() <= ord(";") or np.isin(byte_array[self.line_offsets[:-1]], list(b"-0123456789")).all():
            return np.empty(0, np.intp)
        previous_bytes = np.roll(byte_array, 1)
        follows_delimiter = (previous_bytes < ord("0")) | (previous_bytes == ord(";")) | (previous_bytes == ord("|"))
        is_digit = byte_array - ord("0") < 10  # Bytes below "0" wrap around.
        has_number = np.logical_or.reduceat(is_digit & follows_delimiter, self.line_offsets[:-1])
        is_blank = np.diff(self.line_offsets) == 1
        # In a double-spaced file, blank lines do not separate tables.
        return self.first_line + np.flatnonzero(~has_number & ~is_blank if is_blank.mean() > 0.3 else ~has_number)

    def decode_lines(self, line_numbers: IntArray) -> list[NumberedLine]:
        """Return the lines with these `line_numbers`, which count from the start of the file, without line feeds."""
        if not len(line_numbers):
            return []
        starts = self.line_offsets[line_numbers - self.first_line].tolist()
        ends = self.line_offsets[line_numbers - self.first_line + 1].tolist()
        texts = (self.data[start : end - 1].decode() for start, end in zip(starts, ends, strict=True))
        return list(zip(line_numbers.tolist(), texts, strict=True))


@dataclass(frozen=True)
class TextFile:
    """A text file or pasted text, which can be read any number of times."""

    name: str
    content: Path | bytes
    """The path of the file, or the encoded pasted text."""
    encoding: str | None = "utf-8"

    @property
    def is_pasted(self) -> bool:
        """Whether the text is in memory rather than in a file."""
        return isinstance(self.content, bytes)

    def open_binary(self) -> io.BytesIO | io.BufferedReader:
        """Open the content as a byte stream."""
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def open_text(self) -> io.TextIOWrapper:
        r"""Open the content as a text stream. Undecodable bytes become escape sequences such as `\x81`."""
        return io.TextIOWrapper(self.open_binary(), self.encoding, errors="backslashreplace")

    def iterate_blocks(self, size_fraction: float = 1) -> Iterator[LineBlock]:
        """Yield blocks of about `size_fraction * BLOCK_CHARACTER_COUNT` characters, without splitting quoted cells.

        Raises:
            InputError: If the content is binary, or a line is too long.
        """
        first_line = 1
        with self.open_text() as file:
            while text := file.read(int(BLOCK_CHARACTER_COUNT * size_fraction)):
                line_remainder = file.readline(limits.MAX_LINE_LENGTH + 1)
                limits.require_at_most(len(line_remainder), limits.MAX_LINE_LENGTH, "characters in a line")
                require(
                    first_line > 1 or not _is_binary(text[:10_000]),
                    f"{self.name} is not a workbook, nor text in {file.encoding}. Export the data as CSV.",
                )
                text = _normalize_text(read_to_closing_quote(text + line_remainder, file))
                block = LineBlock(text.encode(errors="replace"), first_line)
                yield block
                first_line += block.line_count


def detect_encoding(leading_bytes: bytes) -> str | None:
    """Return the most likely encoding of a file that starts with `leading_bytes`, or None if no candidate fits."""
    detection = chardet.detect(leading_bytes, max_bytes=DETECTION_BYTE_COUNT, include_encodings=_CANDIDATE_ENCODINGS)
    return detection["encoding"]


def _is_binary(text: str) -> bool:
    """Return whether more than about 1% of `text` is control characters."""
    return len(_CONTROL_CHARACTER_PATTERN.findall(text)) > 2 + len(text) // 100


def _normalize_text(text: str) -> str:
    """Remove byte order marks, and the NUL padding and Ctrl-Z that instruments write, and ensure a final line feed.

    A NUL inside a cell indicates lost bytes. It is replaced with a visible symbol, so the cell is not read as a number.
    """
    if "\0" in text or "\x1a" in text or "\ufeff" in text:
        text = _NUL_PADDING_PATTERN.sub("", text.replace("\ufeff", "").replace("\x1a", ""))
        text = re.sub(r"\0+", "␀", text)
    return text if text.endswith("\n") else text + "\n"

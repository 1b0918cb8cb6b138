"""Tables and columns, and the options with which they are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import FloatArray, IntArray
from engine.errors import InputError

ValueKind = Literal["number", "date", "text"]
DateOrder = Literal["dmy", "mdy", "ymd"]
PLATE_GRID_SENTINEL = "the wells of a plate"
"""A pseudo column name that asks the reader to prefer a table laid out as a microplate."""


@dataclass(frozen=True)
class ColumnKindOverride:
    """The kind that the user assigned to the column `name`, instead of the detected kind."""

    name: str
    kind: ValueKind


@dataclass(frozen=True)
class LineRange:
    """An inclusive range of 1-based line numbers."""

    first: int
    last: int


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options for reading a file. The reader detects each option that is None. Line numbers are 1-based."""

    sheet: str | None = None
    separator: str | None = None
    """One character. A space means any run of whitespace."""
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    """The line number of the header, or 0 if there is no header."""
    first_line: int | None = None
    last_line: int | None = None
    date_order: DateOrder | None = None
    short_header: Literal["left", "right"] | None = None
    """The alignment of a header that has fewer names than the rows have cells."""
    encoding: str | None = None
    table: int | None = None
    """The 1-based number of the table in the file or sheet. Explicit line numbers take precedence over it."""
    stack_tables: bool = False
    """Whether to append the other tables that have the same header, with a column of their titles."""
    kinds: tuple[ColumnKindOverride, ...] = ()
    keep_lines: tuple[LineRange, ...] = ()
    """The lines to read as rows, even if they resemble comments, totals or footers."""


@dataclass(frozen=True)
class AmbiguityResolution:
    """One way to resolve an `Ambiguity`."""

    label: str
    """The text of its button, such as "1,234 is 1.234"."""
    read_options: ReadOptions
    """The requested options, with this resolution applied."""


@dataclass(frozen=True)
class Ambiguity:
    """A value that can be parsed in more than one way, with the alternatives for the user to choose from."""

    message: str
    """A sentence that names the line and the value."""
    resolutions: tuple[AmbiguityResolution, ...]


class AmbiguousInputError(InputError):
    """The input can be parsed in more than one way, and the user must resolve `ambiguity`."""

    def __init__(self, ambiguity: Ambiguity) -> None:
        super().__init__(ambiguity.message)
        self.ambiguity = ambiguity


@dataclass(frozen=True)
class SkippedRow:
    """A line of the file that is not used, with the reason to show to the user."""

    line: int
    reason: str


@dataclass(frozen=True, eq=False)
class Column:
    """A column of numbers, dates or text, all of which are stored as floats."""

    name: str
    """A name that is unique in its table and not empty."""
    kind: ValueKind
    values: FloatArray
    """Shape (row_count,). Numbers, seconds since the Unix epoch, or indices into `labels`. NaN is a missing value."""
    unit: str = ""
    labels: tuple[str, ...] = ()
    """The distinct texts of a text column."""
    unparsed_cells: Mapping[int, str] = field(default_factory=dict)
    """The text, by row index, of each cell that is NaN but not empty, such as "?", "n/a" or "<0.05"."""
    ambiguity: Ambiguity | None = None
    """An ambiguity that must be resolved before this column is used. It does not affect other columns."""
    file_column_number: int = 0
    """The 1-based number of the column in the file, counting empty columns, or 0 if it is not from a file."""
    is_hidden: bool = False
    """Whether the workbook hides the column. A hidden column is never detected as x or y."""

    @property
    def title(self) -> str:
        """The name, followed by any unit in parentheses."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def map_labels(self, label_values: ArrayLike) -> FloatArray:
        """Expand `label_values`, shape (label_count,), to the rows of a text column. Missing values give NaN."""
        lookup_table = np.append(np.asarray(label_values, float), np.nan)
        row_values: FloatArray = lookup_table[np.nan_to_num(self.values, nan=-1).astype(np.intp)]
        return row_values


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, with a record of how they were read."""

    name: str
    """The file name, without its directory."""
    checksum: str
    """The SHA-256 of the file's bytes."""
    columns: tuple[Column, ...]
    line_numbers: IntArray
    """Shape (row_count,). The line of the file, or row of the sheet, on which each row starts. Ascending as read."""
    requested_options: ReadOptions = ReadOptions()
    resolved_options: ReadOptions = ReadOptions()
    """`requested_options`, completed with the options that the reader detected."""
    sheet_names: tuple[str, ...] = ()
    skipped_rows: tuple[SkippedRow, ...] = ()
    """The lines among or after the data that are not rows, such as comments, totals and footers."""
    notes: tuple[str, ...] = ()
    """Sentences for the user about how the table was read."""
    table_titles: tuple[str, ...] = ()
    """The titles of the tables in the file or sheet, if it has several."""
    same_header_table_numbers: tuple[int, ...] = ()
    """The 1-based numbers of the tables that have this table's header, including this one."""

    @cached_property
    def column_index_by_name(self) -> dict[str, int]:
        """The index in `columns` of each column name."""
        return {column.name: index for index, column in enumerate(self.columns)}

    def get_column(self, name: str) -> Column:
        """Return the column with exactly this `name`, or raise KeyError. For user input, use `find_column`."""
        return self.columns[self.column_index_by_name[name]]

    def find_column_index_by_number(self, number: int) -> int | None:
        """Return the index of the file's column `number`, or None. Added columns are numbered after the file's last."""
        column_number = 0
        for index, column in enumerate(self.columns):
            column_number = max(column.file_column_number, column_number + 1)
            if column_number == number:
                return index
        return None

    @property
    def table_selector(self) -> str:
        """Text that identifies this table among the file's sheets and tables. Empty if the file has only one."""
        options = self.resolved_options
        table_text = f"table {options.table}{' stacked' * options.stack_tables}" if options.table else ""
        return f"{options.sheet or ''} {table_text}".strip()

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.line_numbers)

    @property
    def row_keys(self) -> IntArray:
        """Each row's key, shape (row_count,), which stays unique after stacking. See `engine.data.row_keys`."""
        return self.line_numbers

    def format_row_location(self, row_key: int) -> str:
        """Return the location of a row as the start of a sentence, such as "Line 14" or "Line 14 of day2.csv"."""
        return f"Line {row_key}"

    def make_skipped_row(self, row_key: int, reason: str) -> SkippedRow:
        """Return a `SkippedRow` that locates the row `row_key` in its file."""
        return SkippedRow(row_key, reason)

"""Builders that accumulate the parsed cells of one column.

A builder's `values` are indexed by line number, so cells can be added in any order. Lines that are not data rows are
dropped at the end. Ambiguous cells such as 1,234 and 01/02/2024 are resolved only once the whole file has been read.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import override

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.readers import dates
from engine.data.readers.cell_types import ColumnType, find_missing_labels
from engine.data.readers.numerals import DecimalMark, NumericCellText, parse_numeral
from engine.data.readers.records import NumberedLine
from engine.data.table import Ambiguity, AmbiguityResolution, DateOrder, ReadOptions, ValueKind


@dataclass(eq=False)
class ColumnBuilder(ABC):
    """The base class of the builders for each kind of column."""

    column_type: ColumnType
    options: ReadOptions
    values: FloatArray
    """The value on each line. Elements are uninitialized until their cells are added."""
    unparsed_cells: dict[int, str] = field(default_factory=dict)
    """The non-empty cells that could not be parsed, by line number."""

    @abstractmethod
    def add_cells(self, line_numbers: IntArray, cells: Sequence[str]) -> None:
        """Parse `cells`, and store their values at the corresponding `line_numbers`."""

    def finalize_text_cells(self, line_numbers: IntArray) -> tuple[tuple[str, ...], dict[int, str]]:
        """Return the column's labels, and its unparsed cells by row index.

        `values` must already have been reduced to the data rows, which are on the ascending `line_numbers`.
        """
        row_indices = np.searchsorted(line_numbers, np.fromiter(self.unparsed_cells, line_numbers.dtype)).tolist()
        indexed_cells = zip(row_indices, self.unparsed_cells.values(), strict=True)
        return (), {row_index: cell for row_index, cell in indexed_cells if row_index < len(line_numbers)}

    def _store_unparsed_cells(self, line_numbers: IntArray, cells: Sequence[str], is_unparsed: BoolArray) -> None:
        indices = np.flatnonzero(is_unparsed).tolist()
        self.unparsed_cells.update((int(line_numbers[index]), cells[index]) for index in indices if cells[index])


@dataclass(eq=False)
class NumberColumnBuilder(ColumnBuilder):
    """Parses numbers, and collects evidence about the decimal mark."""

    proven_decimal_marks: set[DecimalMark] = field(default_factory=set)
    """The marks for which some cell is valid only with that decimal mark."""
    ambiguous_examples: dict[DecimalMark, NumberedLine] = field(default_factory=dict)
    """The first ambiguous cell, such as 1,234, that contains each mark."""
    has_three_digit_integer: bool = False
    """Whether there is a cell such as 987, which suggests that the mark in 1.234 is a thousands separator."""
    decimal_comma_values: dict[int, float] = field(default_factory=dict)
    """The value of each ambiguous cell if the decimal mark is a comma, by line number. `values` assumes a point."""

    @override
    def add_cells(self, line_numbers: IntArray, cells: Sequence[str]) -> None:
        values = np.array(list(map(self._parse_cell, line_numbers.tolist(), cells, strict=False)), dtype=float)
        self.values[line_numbers] = values
        self._store_unparsed_cells(line_numbers, cells, np.isnan(values))

    def _parse_cell(self, line_number: int, cell: str) -> float | None:
        """Return the value of `cell`, or None if it has none, and record what it shows about the decimal mark."""
        numeral = parse_numeral(cell)
        if numeral is None:
            return None
        point_value, comma_value, unit = numeral
        # A cell may omit the column's unit, except a nonzero percentage: 0.5 could mean either 0.5% or 50%.
        if unit != self.column_type.unit and (unit or (self.column_type.unit == "%" and (point_value or comma_value))):
            return None
        if self.options.decimal:
            return point_value if self.options.decimal == "." else comma_value
        if point_value is None or comma_value is None:
            self.proven_decimal_marks.add("," if point_value is None else ".")
            return comma_value if point_value is None else point_value
        if point_value != comma_value:
            self.ambiguous_examples.setdefault("," if "," in cell else ".", (line_number, cell))
            self.decimal_comma_values[line_number] = comma_value
        elif len(cell) == 3 and cell.isdigit() and not isinstance(cell, NumericCellText):
            self.has_three_digit_integer = True
        return point_value

    def resolve_decimal_mark(self, column_name: str, file_marks: set[DecimalMark]) -> Ambiguity | None:
        """Set the values of ambiguous cells from the column's proven decimal mark, or else from `file_marks`.

        If that does not determine a single mark, assume the one in the first ambiguous cell, and return an `Ambiguity`.
        """
        if not self.ambiguous_examples:
            return None
        marks = self.proven_decimal_marks or file_marks
        example_mark, (line_number, cell) = next(iter(self.ambiguous_examples.items()))
        decimal_mark = next(iter(marks)) if len(marks) == 1 else example_mark
        if decimal_mark == ",":
            self.values[list(self.decimal_comma_values)] = list(self.decimal_comma_values.values())
        numeral = parse_numeral(cell)
        if len(marks) == 1 or numeral is None:
            return None
        value_by_mark = {".": numeral.decimal_point_value, ",": numeral.decimal_comma_value}
        other_mark: DecimalMark = "." if example_mark == "," else ","
        return Ambiguity(
            f"{cell} on line {line_number}, in column {column_name!r}, may be {value_by_mark[example_mark]:g} or "
            f"{value_by_mark[other_mark]:g}. Say which decimal mark the file uses.",
            tuple(
                AmbiguityResolution(f"{cell} is {value_by_mark[mark]:g}", replace(self.options, decimal=mark))
                for mark in (example_mark, other_mark)
            ),
        )


@dataclass(eq=False)
class DateColumnBuilder(ColumnBuilder):
    """Parses dates and times, and collects evidence about the date order."""

    ambiguous_batches: list[tuple[IntArray, FloatArray]] = field(default_factory=list)
    """The line numbers of the order-dependent dates in each batch, and their seconds of shape (3, line_count)."""
    ambiguous_examples: dict[str, int] = field(default_factory=dict)
    """A representative subset of the order-dependent cells, with the line number of each."""

    @override
    def add_cells(self, line_numbers: IntArray, cells: Sequence[str]) -> None:
        seconds_by_order = dates.parse_in_all_orders(cells, self.column_type.is_time_of_day)
        if self.options.date_order:
            seconds_by_order[:] = seconds_by_order[dates.DATE_ORDERS.index(self.options.date_order)]
        self.values[line_numbers] = seconds_by_order[0]
        self._store_unparsed_cells(line_numbers, cells, np.isnan(seconds_by_order).all(axis=0))
        ambiguous_indices = dates.find_order_dependent_indices(seconds_by_order)
        if len(ambiguous_indices):
            ambiguous_seconds = seconds_by_order[:, ambiguous_indices]
            self.ambiguous_batches.append((line_numbers[ambiguous_indices], ambiguous_seconds))
            for index in ambiguous_indices[dates.select_representative_indices(ambiguous_seconds)].tolist():
                self.ambiguous_examples.setdefault(cells[index], int(line_numbers[index]))

    def find_possible_orders(self) -> list[DateOrder]:
        """Return the date orders that the cells allow, or an empty list if no cell depends on the order."""
        return dates.find_possible_orders(list(self.ambiguous_examples))

    def resolve_date_order(self, column_name: str, orders: list[DateOrder]) -> Ambiguity | None:
        """Set the order-dependent values from the first of `orders`. Return an `Ambiguity` if there are several."""
        for line_numbers, seconds_by_order in self.ambiguous_batches:
            self.values[line_numbers] = seconds_by_order[dates.DATE_ORDERS.index(orders[0])]
        if len(orders) < 2:
            return None
        example_index, candidate_dates = dates.find_most_ambiguous_date(list(self.ambiguous_examples), orders)
        cell, line_number = list(self.ambiguous_examples.items())[example_index]
        return Ambiguity(
            f"{cell} on line {line_number}, in column {column_name!r}, may be {' or '.join(candidate_dates)}. "
            "Say in which order the file writes dates.",
            tuple(
                AmbiguityResolution(f"{cell} is {date}", replace(self.options, date_order=order))
                for order, date in zip(orders, candidate_dates, strict=True)
            ),
        )


@dataclass(eq=False)
class TextColumnBuilder(ColumnBuilder):
    """Encodes labels as codes in order of appearance, which `finalize_text_cells` maps to the sorted order."""

    code_by_label: dict[str, int] = field(default_factory=dict)

    @override
    def add_cells(self, line_numbers: IntArray, cells: Sequence[str]) -> None:
        code_by_cell = {
            cell: self.code_by_label.setdefault(cell, len(self.code_by_label)) if cell else np.nan
            for cell in dict.fromkeys(cells)
        }
        self.values[line_numbers] = np.fromiter(map(code_by_cell.__getitem__, cells), float, len(cells))

    @override
    def finalize_text_cells(self, line_numbers: IntArray) -> tuple[tuple[str, ...], dict[int, str]]:
        row_indices = np.flatnonzero(~np.isnan(self.values))
        codes = self.values[row_indices].astype(np.intp)
        label_by_code = list(self.code_by_label)
        used_labels = [label_by_code[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]
        missing_labels = find_missing_labels(used_labels[:20_000])
        labels = [label for label in used_labels if label not in missing_labels]
        # The built-in sort would hold the GIL for seconds on a large column, and freeze the GUI.
        labels = np.sort(np.array(labels, np.dtypes.StringDType()), kind="stable").tolist()
        rank_by_code = np.full(len(label_by_code), np.nan)
        rank_by_code[[self.code_by_label[label] for label in labels]] = np.arange(len(labels))
        self.values[row_indices] = rank_by_code[codes]
        is_missing = np.isnan(self.values[row_indices])
        missing_codes = zip(row_indices[is_missing], codes[is_missing], strict=True)
        return tuple(labels), {int(row_index): label_by_code[code] for row_index, code in missing_codes}


BUILDER_BY_KIND: frozendict[ValueKind, type[ColumnBuilder]] = frozendict(
    {"number": NumberColumnBuilder, "date": DateColumnBuilder, "text": TextColumnBuilder}
)

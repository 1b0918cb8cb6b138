"""Tables and columns that record their provenance through transforms, and the basic operations on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import count
from typing import override

import numpy as np

from engine import limits
from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.cell_text import format_values
from engine.data.row_keys import get_cell_number, get_line_number, get_source_index
from engine.data.table import Column, SkippedRow, Table
from engine.errors import require

EMPTY_ROW_KEYS: IntArray = np.arange(0)


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivedColumn(Column):
    """A column that a transform created."""

    source_columns: frozenset[str] = frozenset()
    """The names of the measured columns that its values depend on."""
    formula: str = ""
    """The formula of a computed column, whose `unparsed_cells` hold the reason why each missing value is missing."""


def is_computed(column: Column) -> bool:
    """Return whether `column` was computed by a formula."""
    return isinstance(column, DerivedColumn) and bool(column.formula)


def get_source_columns(column: Column) -> frozenset[str]:
    """Return the names of the measured columns that `column` depends on: the numeric columns as read from a file."""
    if isinstance(column, DerivedColumn):
        return column.source_columns
    return frozenset([column.name] if column.kind == "number" else [])


@dataclass(frozen=True, eq=False)
class LazyUnparsedCells(Mapping[int, str]):
    """A `Column.unparsed_cells` mapping that computes each text on access."""

    column_values: FloatArray
    """Shape (row_count,). Only the rows that are NaN can have an entry."""
    get_text: Callable[[int], str]
    """Returns the text at a row index, or "" if the row has no entry."""

    @override
    def __reduce__(self) -> tuple[type, tuple[dict[int, str]]]:
        """Pickle as a plain dict, since `get_text` is a closure."""
        return dict, (dict(self),)

    @override
    def __getitem__(self, row_index: int) -> str:
        if np.isnan(self.column_values[row_index]) and (text := self.get_text(row_index)):
            return text
        raise KeyError(row_index)

    @override
    def __iter__(self) -> Iterator[int]:
        return filter(self.get_text, np.flatnonzero(np.isnan(self.column_values)).tolist())

    @override
    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        # Unlike the default, which calls __len__, this stops at the first entry.
        return any(True for _ in self)


@dataclass(frozen=True)
class MissingColumn:
    """A column of a stacked table that one of its files does not have."""

    file_name: str
    column_name: str


@dataclass(frozen=True, eq=False, kw_only=True)
class TransformedTable(Table):
    """A table with the state that transforms maintain."""

    explicit_row_keys: IntArray
    """Shape (row_count,). The value of `row_keys`."""
    file_names: tuple[str, ...] = ()
    """The name of each source by source index, if there are several."""
    stacked_cell_names: tuple[str, ...] = ()
    """The name of each cell number, starting at 1, if one line gives several rows."""
    missing_columns: tuple[MissingColumn, ...] = ()
    filled_down_columns: frozenset[str] = frozenset()
    """The measured columns whose values were copied into the rows below."""
    filter_mask: BoolArray | None = None
    """Shape (row_count,). The rows that pass the filters so far. The others are dropped after the last transform."""
    unfiltered_table: TransformedTable | None = None
    """The table before the rows outside `filter_mask` were dropped."""
    transform_log: tuple[str, ...] = ()
    """One sentence for each transform that was applied."""
    has_response_aggregate: bool = False
    """Whether a formula has an aggregate that depends on the response, and therefore on the choice of test rows."""
    reference_row_keys: IntArray = field(default_factory=lambda: EMPTY_ROW_KEYS)
    """The keys of the reference rows, such as blanks, whose responses an aggregate requires."""

    @property
    @override
    def row_keys(self) -> IntArray:
        return self.explicit_row_keys

    @override
    def format_row_location(self, row_key: int) -> str:
        file_name, cell_name = self._get_origin(row_key)
        return f"Line {get_line_number(row_key)}{file_name and f' of {file_name}'}{cell_name and f' ({cell_name})'}"

    @override
    def make_skipped_row(self, row_key: int, reason: str) -> SkippedRow:
        origin = ", ".join(filter(None, self._get_origin(row_key)))
        return SkippedRow(get_line_number(row_key), f"{reason} ({origin})" if origin else reason)

    def _get_origin(self, row_key: int) -> tuple[str, str]:
        """Return the file name and the stacked cell name of `row_key`. Each is "" if it does not apply."""
        file_name = self.file_names[get_source_index(row_key)] if self.file_names else ""
        cell_number = get_cell_number(row_key)
        return file_name, self.stacked_cell_names[cell_number - 1] if cell_number else ""


def to_transformed_table(table: Table) -> TransformedTable:
    """Return `table` as a `TransformedTable` that shares its arrays."""
    if isinstance(table, TransformedTable):
        return table
    attributes = {table_field.name: getattr(table, table_field.name) for table_field in fields(Table)}
    return TransformedTable(**attributes, explicit_row_keys=table.line_numbers)


def require_column_in_every_file(table: Table, column: Column) -> None:
    """Raise InputError if any file of `table` lacks a measured column that `column` depends on."""
    for missing in to_transformed_table(table).missing_columns:
        require(
            missing.column_name not in get_source_columns(column),
            f"{missing.file_name} does not fit the other files: it has no column “{missing.column_name}”.",
        )


def require_response_not_filled_down(table: Table, response: Column) -> None:
    """Raise InputError if `response` was filled down, unless it is computed from another measured column too.

    A copied response would be counted twice, and could expose the response of a test row in another row.
    """
    filled_names = to_transformed_table(table).filled_down_columns
    source_names = get_source_columns(response)
    has_independent_source = is_computed(response) and bool(source_names - filled_names)
    require(
        has_independent_source or not source_names & filled_names,
        f"“{response.name}” is y, so it cannot be carried down: each row needs a reading of its own.",
    )


def take_column_rows(column: Column, row_indices: IntArray) -> Column:
    """Return the rows of `column` at `row_indices`, which may repeat and be in any order."""
    values = column.values[row_indices]
    unparsed_cells = LazyUnparsedCells(values, lambda index: column.unparsed_cells.get(int(row_indices[index]), ""))
    return replace(column, values=values, unparsed_cells=unparsed_cells)


def take_table_rows(table: Table, row_indices: IntArray) -> TransformedTable:
    """Return the rows of `table` at `row_indices`, which may repeat and be in any order."""
    table = to_transformed_table(table)
    line_numbers = table.line_numbers[row_indices]
    return replace(
        table,
        columns=tuple(take_column_rows(column, row_indices) for column in table.columns),
        line_numbers=line_numbers,
        # Keys that are the line numbers keep sharing one array with them.
        explicit_row_keys=line_numbers if table.row_keys is table.line_numbers else table.row_keys[row_indices],
        filter_mask=None if table.filter_mask is None else table.filter_mask[row_indices],
    )


def make_unique_name(name: str, used_names: Sequence[str]) -> str:
    """Return the first of "name", "name 2", "name 3", … that is not in `used_names`, ignoring case."""
    casefolded_names = set(map(str.casefold, used_names))
    candidates = (f"{name} {number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in casefolded_names)


def with_column(table: TransformedTable, column: Column) -> TransformedTable:
    """Return `table` with `column`, which replaces the column of the same name or else is appended."""
    columns = list(table.columns)
    if (index := table.column_index_by_name.get(column.name)) is None:
        columns.append(column)
    else:
        columns[index] = replace(column, file_column_number=columns[index].file_column_number)
    limits.require_table_size(table.row_count, len(columns))
    return replace(table, columns=tuple(columns))


def build_text_column(name: str, texts: Sequence[str], text_indices: IntArray | None = None) -> Column:
    """Return a text column whose cells are `texts`, or `texts` at `text_indices` if given. "" is an empty cell."""
    index_by_label = {label: index for index, label in enumerate(dict.fromkeys(filter(None, texts)))}
    values = np.array([index_by_label.get(text, np.nan) for text in texts], float)
    return Column(name, "text", values if text_indices is None else values[text_indices], labels=tuple(index_by_label))


def factorize_cells(column: Column) -> tuple[list[str], IntArray]:
    """Return the possible texts of the cells of `column`, and each row's index into them, shape (row_count,).

    The texts are "", then the labels or the sorted values, and then the unparsed texts. Unlike `find_distinct_cells`,
    this includes "" and labels that no row has, and treats the missing values of a computed column as empty cells.
    """
    if column.kind == "text":
        texts = ["", *column.labels]
        # fmax maps NaN to 0.
        text_indices = np.fmax(column.values + 1, 0).astype(np.intp)
    else:
        has_value = ~np.isnan(column.values)
        distinct_values, value_indices = np.unique(column.values[has_value], return_inverse=True)
        texts = ["", *format_values(column, distinct_values)]
        text_indices = np.zeros(len(column.values), np.intp)
        text_indices[has_value] = value_indices + 1
    index_by_unparsed_text: dict[str, int] = {}
    if not is_computed(column):
        for row_index, text in column.unparsed_cells.items():
            text_indices[row_index] = index_by_unparsed_text.setdefault(text, len(texts) + len(index_by_unparsed_text))
    return [*texts, *index_by_unparsed_text], text_indices

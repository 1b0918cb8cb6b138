"""Unpivoting of a microplate: a grid of readings and a grid of the wells' contents become one row for each well."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np

from engine import limits
from engine.arrays import IntArray
from engine.data.cell_text import format_cell
from engine.data.column_settings import find_column
from engine.data.row_keys import CELL_KEY_STRIDE
from engine.data.source import DataSource
from engine.data.table import Column, LineRange, Table
from engine.data.transformed_table import (
    DerivedColumn,
    TransformedTable,
    build_text_column,
    take_column_rows,
    take_table_rows,
)
from engine.data.transforms.reshape import VALUE_COLUMN_NAME, concatenate_columns, parse_number_or_nan
from engine.data.user_input import THOUSANDS_GROUPED_PATTERN
from engine.errors import require
from engine.progress import Job

ROW_LETTERS = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF"))
"""The names of the 32 rows of a 1,536-well plate."""
COLUMN_NUMBER_PATTERN = re.compile("[0-9]{1,2}")
BLANK_WELL_PATTERN = re.compile(r"(blanks?|blk|blanc|blanco|leer(wert)?)[ _-]?[0-9]*", re.IGNORECASE)
"""The entire layout text of a blank. A match gives the well an amount of 0, so a partial match is not enough."""
AMOUNT_WITH_UNIT_PATTERN = re.compile(
    r"(.*?[0-9]) ?((?:[fpnµμumk]?(?:g|mol|I?U)|copies|cells|CFU)(?: ?/ ?\w+)?|[fpnµμum]M|(?<= )M|pp[mbt]|%)"
)
UNUSED_WELL_PATTERN = re.compile(r"empty|unused|none|n/?a|[-–—.]*", re.IGNORECASE)


@dataclass(frozen=True)
class WellGrid:
    """The rows and columns of a table that correspond to those of a plate."""

    letter_by_row_index: dict[int, str]
    """The plate's row letter for each row of the table that holds wells."""
    column_by_number: dict[int, Column]
    """The table's column for each 1-based column number of the plate."""


@dataclass(frozen=True)
class Well:
    """A well that the layout uses."""

    name: str
    """The row letter and column number, such as "B7"."""
    row_index: int
    """The row index in the table of readings."""
    column_index: int
    """The index among the columns of the `WellGrid` of readings."""
    layout_text: str
    """The well's cell in the layout: the amount of a standard, a word for a blank, or the name of an unknown."""

    @property
    def is_blank(self) -> bool:
        """Whether the layout marks the well as a blank."""
        return bool(BLANK_WELL_PATTERN.fullmatch(self.layout_text))

    @property
    def amount(self) -> float:
        """The amount of a standard, 0 for a blank, or NaN for an unknown."""
        return 0.0 if self.is_blank else parse_number_or_nan(_split_unit(self.layout_text)[0])

    @property
    def sample_type(self) -> str:
        """One of "blank", "unknown" and "standard"."""
        if self.is_blank:
            return "blank"
        return "unknown" if np.isnan(self.amount) else "standard"

    @property
    def sample_name(self) -> str:
        """The layout text, prefixed with "Standard" for a standard."""
        return f"Standard {self.layout_text}" if self.sample_type == "standard" else self.layout_text


def _split_unit(text: str) -> tuple[str, str]:
    """Split `text` into an amount and a unit. Without a recognized unit, return `(text, "")`."""
    match = AMOUNT_WITH_UNIT_PATTERN.fullmatch(text)
    return (match[1], match[2].replace(" ", "")) if match else (text, "")


def _find_common_unit(wells: Sequence[Well]) -> str:
    """Return the unit of the nonzero standards, or "" if they have none. Raise InputError if they have several."""
    standards = [well for well in wells if well.sample_type == "standard" and well.amount]
    units = sorted({_split_unit(well.layout_text)[1] for well in standards} - {""})
    require(len(set(map(str.casefold, units))) < 2, f"The layout has amounts in {' and '.join(units)}. Use one unit.")
    return units[0] if units else ""


def _format_cell_with_unit(column: Column, row_index: int) -> str:
    """Return the text of a cell, restoring the unit that the reader moved to `column.unit`."""
    return f"{format_cell(column, row_index)} {'' if np.isnan(column.values[row_index]) else column.unit}".strip()


def _parse_row_letters(column: Column) -> dict[int, str]:
    """Return the row letters in `column` by row index, or {} unless most of its nonempty cells are row letters."""
    row_count = min(len(column.values), limits.MAX_PLATE_LINES)
    texts = [format_cell(column, row_index).strip().upper() for row_index in range(row_count)]
    letter_by_row_index = {row_index: text for row_index, text in enumerate(texts) if text in ROW_LETTERS}
    return letter_by_row_index if len(letter_by_row_index) > sum(map(bool, texts)) / 2 else {}


def _find_letter_column(table: Table) -> Column | None:
    """Return the column of row letters, if it is among the first 3 columns of `table`."""
    return next((column for column in table.columns[:3] if _parse_row_letters(column)), None)


def _has_numbered_header(table: Table) -> bool:
    """Return whether the header holds the plate's column numbers. Without row letters, they must be 1, 2, 3, …."""
    numbers = [int(column.name) for column in table.columns if COLUMN_NUMBER_PATTERN.fullmatch(column.name)]
    if _find_letter_column(table):
        # A header that includes "A" is the first row of wells.
        return bool(numbers) and "A" not in table.column_index_by_name
    return len(numbers) > 2 and numbers == list(range(1, len(numbers) + 1))


def _assign_row_letters(table: Table, first_line_number: int) -> dict[int, str]:
    """Return the row letters by row index. By default, row A is the line after the header, or `first_line_number`."""
    if letter_column := _find_letter_column(table):
        return _parse_row_letters(letter_column)
    header_line = table.resolved_options.header_line
    letter_indices = table.line_numbers - (header_line + 1 if header_line else first_line_number)
    require(letter_indices.max() < len(ROW_LETTERS), f"{table.name} is no plate: its rows have no letters A, B, C, …")
    return {row_index: ROW_LETTERS[letter_index] for row_index, letter_index in enumerate(letter_indices.tolist())}


def _assign_column_numbers(table: Table) -> dict[int, Column]:
    """Return the columns of wells by number: from the header, or else counted from the column of row letters."""
    if _has_numbered_header(table):
        return {int(column.name): column for column in table.columns if COLUMN_NUMBER_PATTERN.fullmatch(column.name)}
    require(
        not table.resolved_options.header_line,
        f"{table.name} is no plate: a plate has the numbers 1, 2, 3, … above its columns, or no header at all.",
    )
    letter_column = _find_letter_column(table)
    offset = letter_column.file_column_number if letter_column else 0
    return {
        column.file_column_number - offset: column for column in table.columns if column.file_column_number > offset
    }


def _detect_grid(table: Table, first_line_number: int) -> WellGrid:
    """Locate the wells in `table`. Row A is at `first_line_number` if there are neither row letters nor a header."""
    require(
        table.row_count <= limits.MAX_PLATE_LINES,
        f"{table.name} has {table.row_count:,} rows, which is too many for a plate.",
    )
    return WellGrid(_assign_row_letters(table, first_line_number), _assign_column_numbers(table))


def _parse_layout(layout: Table) -> dict[str, str]:
    """Return the text of each well that `layout` uses, by well name."""
    grid = _detect_grid(layout, first_line_number=1)
    letters = grid.letter_by_row_index.values()
    require(len(set(letters)) == len(letters), f"{layout.name} holds more than one layout.")
    text_by_well = {
        f"{letter}{number}": _format_cell_with_unit(find_column(layout, column.name), row_index)
        for row_index, letter in grid.letter_by_row_index.items()
        for number, column in grid.column_by_number.items()
    }
    for well_name, text in text_by_well.items():
        require(
            not THOUSANDS_GROUPED_PATTERN.fullmatch(_split_unit(text)[0]),
            f"“{text}” in well {well_name} can be read two ways. Use no thousands marks.",
        )
    return {well_name: text for well_name, text in text_by_well.items() if not UNUSED_WELL_PATTERN.fullmatch(text)}


def reload_as_plate_layout(source: DataSource) -> Job[DataSource]:
    """Reload `source` with every line as a row, since the reader can mistake a row of names for a header or footer."""
    header_line = (source.table.resolved_options.header_line or 0) if _has_numbered_header(source.table) else 0
    well_lines = LineRange(header_line + 1, header_line + len(ROW_LETTERS))
    options = replace(source.table.requested_options, header_line=header_line, keep_lines=(well_lines,))
    return (yield from source.reload(options))


def _take_plate_columns(table: Table, wells: Sequence[Well], row_indices: IntArray) -> list[Column]:
    """Return the columns that identify each well's plate. Raise InputError if a well occurs twice on one plate."""
    # Stacking files or titled tables appends these columns, so they have no number in the file.
    plate_columns = [
        take_column_rows(column, row_indices)
        for column in table.columns
        if column.kind == "text" and not column.file_column_number and not _parse_row_letters(column)
    ]
    well_keys = set(zip(*(column.values for column in plate_columns), (well.name for well in wells), strict=True))
    require(
        len(well_keys) == len(wells), f"{table.name} holds more than one plate. Choose one by its table or its lines."
    )
    return plate_columns


def _build_layout_columns(wells: Sequence[Well]) -> list[Column]:
    return [
        build_text_column("Well", [well.name for well in wells]),
        build_text_column("Sample", [well.sample_name for well in wells]),
        build_text_column("Type", [well.sample_type for well in wells]),
        Column("Amount", "number", np.array([well.amount for well in wells]), _find_common_unit(wells)),
    ]


def unpivot_plate(table: TransformedTable, layout: Table) -> TransformedTable:
    """Return a table with the columns Well, Sample, Type, Amount and Value, and a row for each well that `layout` uses.

    If `table` is stacked from several files or titled tables, each is a plate with the same `layout`, and the columns
    that identify the plates are kept.

    Raises:
        InputError: If either table is not a plate, or they have no well in common.
    """
    require(not table.stacked_cell_names, "A plate must be read before anything is stacked.")
    require(
        not table.file_names or _find_letter_column(table),
        "Several plates need the letters A, B, C, … beside their rows.",
    )
    grid = _detect_grid(table, first_line_number=int(table.line_numbers[0]))
    text_by_well = _parse_layout(layout)
    wells = [
        Well(well_name, row_index, column_index, text_by_well[well_name])
        for row_index, letter in grid.letter_by_row_index.items()
        for column_index, number in enumerate(grid.column_by_number)
        if (well_name := f"{letter}{number}") in text_by_well
    ]
    require(wells, f"The layout {layout.name} names no well that {table.name} has a reading for.")
    row_indices = np.array([well.row_index for well in wells])
    plate_columns = _take_plate_columns(table, wells, row_indices)

    grid_names = [column.name for column in grid.column_by_number.values()]
    all_readings = concatenate_columns(VALUE_COLUMN_NAME, [find_column(table, name) for name in grid_names])
    column_indices = np.array([well.column_index for well in wells])
    readings = take_column_rows(all_readings, column_indices * table.row_count + row_indices)
    value_column = DerivedColumn(**vars(readings), source_columns=frozenset(grid_names))

    # Unused wells are numbered too, so that a row keeps its key when the layout changes.
    letters = dict.fromkeys(grid.letter_by_row_index.values())
    well_names = [f"{letter}{number}" for letter in letters for number in grid.column_by_number]
    cell_number_by_well = {name: number for number, name in enumerate(well_names, start=1)}
    cell_numbers = np.array([cell_number_by_well[well.name] for well in wells])

    notes = list(table.notes)
    if unread_wells := [name for name in text_by_well if name not in cell_number_by_well]:
        notes.append(f"The layout names {len(unread_wells)} wells that have no reading, from {unread_wells[0]} on.")
    if unused_reading_count := np.isfinite(all_readings.values).sum() - np.isfinite(readings.values).sum():
        notes.append(f"The layout leaves out {unused_reading_count:,} of the readings.")
    return replace(
        take_table_rows(table, row_indices),
        columns=(*_build_layout_columns(wells), value_column, *plate_columns),
        explicit_row_keys=table.row_keys[row_indices] + CELL_KEY_STRIDE * cell_numbers,
        stacked_cell_names=tuple(f"well {name}" for name in well_names),
        missing_columns=(),
        notes=tuple(notes),
    )

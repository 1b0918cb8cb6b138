"""Parsing of the numbers and prediction queries that the user types or pastes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.data.cell_text import format_cell
from engine.data.column_settings import find_column
from engine.data.predictors import Predictor
from engine.data.readers.dates import parse_dates
from engine.data.source import DataSource
from engine.data.table import Column, DateOrder, Table
from engine.errors import InputError, require

DECIMAL_NUMBER_PATTERN = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?")
THOUSANDS_GROUPED_PATTERN = re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+")
"""A number such as "1,234", whose commas may be thousands separators."""


def parse_number(text: str) -> float:
    """Parse `text` as a finite number, with either a point or a comma as the decimal mark.

    Raises:
        InputError: If `text` is not a finite number, or has a comma that may be a thousands separator.
    """
    normalized_text = text.strip().lower().replace("−", "-")
    require(
        not THOUSANDS_GROUPED_PATTERN.fullmatch(normalized_text),
        f"“{text.strip()}” can be read two ways. Use a point for decimals, and no thousands marks.",
    )
    require(
        DECIMAL_NUMBER_PATTERN.fullmatch(normalized_text),
        f"“{text.strip()[:40]}” is not a number." if normalized_text else "A number is needed.",
    )
    value = float(normalized_text.replace(",", "."))
    require(math.isfinite(value), f"“{text.strip()[:40]}” is too large.")
    return value


def parse_integer(text: str) -> int:
    """Parse `text` as an integer, such as "1000", "1,000" or "1e3", or raise InputError."""
    text = text.strip()
    if THOUSANDS_GROUPED_PATTERN.fullmatch(text) or re.fullmatch("[0-9]+", text):
        require(len(text) < 40, "That number is too large.")
        return int(text.replace(",", ""))
    value = parse_number(text)
    require(value.is_integer(), f"“{text}” is not a whole number.")
    return int(value)


@dataclass(frozen=True)
class PredictionQuery:
    """The values to predict from, as typed `text` or as a file. `source` takes precedence."""

    text: str = ""
    source: DataSource | None = None

    @property
    def table(self) -> Table | None:
        """The table of `source`, if there is one."""
        return self.source.table if self.source else None

    @property
    def has_input(self) -> bool:
        """Whether the query has either text or a file."""
        return bool(self.text or self.table)


def _split_query_text(text: str, predictors: Sequence[Predictor]) -> list[list[str]]:
    """Split `text` into rows of cells, omitting any header.

    Each line is one row, except that a line may list several values of a single numeric predictor.
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(predictors) > 1:
        rows = [
            [cell.strip() for cell in re.split("[\t;]" if re.search("[\t;]", line) else ",", line)] for line in lines
        ]
    elif predictors[0].is_numeric:
        headers = (predictors[0].name, predictors[0].title)
        rows = [[cell] for line in lines if line not in headers for cell in re.split(r"[\t;]|, ", line) if cell]
    else:
        rows = [[line] for line in lines]
    return rows[1:] if rows[:1] == [[predictor.name for predictor in predictors]] else rows


def _encode_cells(predictor: Predictor, cells: Sequence[str], date_order: DateOrder | None = None) -> FloatArray:
    """Parse `cells` as the features of `predictor`, shape (len(predictor.feature_names), len(cells))."""
    if predictor.levels:
        if unknown_levels := set(cells) - {*predictor.levels, ""}:
            known_levels = ", ".join(predictor.levels[:20])
            raise InputError(f"“{predictor.name}” has no category “{min(unknown_levels)}”. It has {known_levels}.")
        level_indices = np.array([predictor.levels.index(cell) if cell else np.nan for cell in cells])
        return np.where(np.isnan(level_indices), np.nan, predictor.encode_indicators(level_indices))
    if predictor.time_encoding:
        return predictor.time_encoding.to_elapsed(parse_dates(cells, date_order))[None]
    return np.array([[parse_number(cell) for cell in cells]])


def _encode_column(predictor: Predictor, column: Column) -> FloatArray:
    """Encode `column` as the features of `predictor`, shape (len(predictor.feature_names), row_count)."""
    if predictor.levels:
        return _encode_cells(predictor, [format_cell(column, row_index) for row_index in range(len(column.values))])
    expected_kind = "date" if predictor.time_encoding else "number"
    require(column.kind == expected_kind, f"The column “{column.name}” must hold {expected_kind}s.")
    values = np.where(np.isfinite(column.values), column.values, np.nan)
    return (predictor.time_encoding.to_elapsed(values) if predictor.time_encoding else values)[None]


def find_query_columns(table: Table, predictors: Sequence[Predictor]) -> list[Column]:
    """Return the column of `table` for each of `predictors`, matched by name.

    A single continuous predictor matches the only non-text column of `table`, whatever its name.
    """
    predictor_names = [predictor.name for predictor in predictors]
    continuous_names = [column.name for column in table.columns if column.kind != "text"]
    is_only_match = len(predictor_names) == len(continuous_names) == 1 and not predictors[0].levels
    return [find_column(table, name) for name in (continuous_names if is_only_match else predictor_names)]


def parse_query(
    query: PredictionQuery, predictors: Sequence[Predictor], date_order: DateOrder | None = None
) -> FloatArray:
    """Return the features of `query`, shape (feature_count, row_count). `date_order` applies to typed dates.

    An empty cell of a file gives NaN, so that the result stays aligned with the file's rows.
    """
    if table := query.table:
        columns = find_query_columns(table, predictors)
        return np.concatenate(list(map(_encode_column, predictors, columns, strict=True)))
    rows = _split_query_text(query.text, predictors)
    names = [predictor.name for predictor in predictors]
    for row in rows:
        require(len(row) == len(names), f"“{', '.join(row)}” must have one value for each of {', '.join(names)}.")
    if not rows:
        return np.zeros((sum(len(predictor.feature_names) for predictor in predictors), 0))
    feature_blocks = [
        _encode_cells(predictor, [row[index] for row in rows], date_order) for index, predictor in enumerate(predictors)
    ]
    return np.concatenate(feature_blocks)

"""The roles of a table's columns, and the lookup of a column by its name or number."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from engine.data.column_detection import DetectedColumns, detect_columns
from engine.data.observations import VariableScale
from engine.data.table import AmbiguousInputError, Column, Table
from engine.errors import InputError
from engine.formatting import join_quoted

Weighting = Literal["auto", "none", "sigma", "1/x", "1/x2", "1/y", "1/y2"]


@dataclass(frozen=True, kw_only=True)
class ColumnSettings:
    """The roles of a table's columns. Each column is specified by its name or by its 1-based number in the file."""

    x: tuple[str, ...] = ()
    """The predictors. If empty, one is detected."""
    y: str | None = None
    """The response. If None, it is detected."""
    categorical: tuple[str, ...] = ()
    """The numeric predictors that are treated as categorical."""
    weighting: Weighting = "auto"
    y_sigma: str | None = None
    """The standard uncertainty of y, which the weighting "sigma" uses."""
    detected: DetectedColumns | None = field(default=None, compare=False)
    """The result of column detection, which is reported for as long as `x` and `y` agree with it."""
    x_sigma: str | None = None
    """The standard uncertainty of x."""
    x_scale: VariableScale | None = None
    """The scale of the first continuous predictor. None is linear, with log x as an additional candidate model."""
    y_scale: VariableScale = "linear"


def find_column_index(table: Table, name: str) -> int:
    """Return the index of the column that `name` specifies, or raise InputError if there is none.

    `name` is compared with the names, then the titles, then both ignoring case, and then the 1-based column numbers.
    """
    if name in table.column_index_by_name:
        return table.column_index_by_name[name]
    for index, column in enumerate(table.columns):
        if column.title == name:
            return index
    for index, column in enumerate(table.columns):
        if name.strip().casefold() in (column.name.casefold(), column.title.casefold()):
            return index
    is_number = name.isdecimal() and len(name) < 9
    if is_number and (numbered_index := table.find_column_index_by_number(int(name))) is not None:
        return numbered_index
    available_names = join_quoted(column.name for column in table.columns[:30])
    raise InputError(f"{table.name} has no column “{name}”. Its columns are {available_names}.")


def find_column(table: Table, name: str) -> Column:
    """Return the column that `name` specifies, by the rules of `find_column_index`.

    Raises:
        InputError: If there is no such column.
        AmbiguousInputError: If the column can be parsed in more than one way.
    """
    column = table.columns[find_column_index(table, name)]
    if column.ambiguity:
        raise AmbiguousInputError(column.ambiguity)
    return column


def resolve_columns(
    table: Table, column_settings: ColumnSettings, reserved_columns: Collection[str | None] = ()
) -> ColumnSettings:
    """Return `column_settings` with exact column names in `x`, `y` and `categorical`.

    An unspecified x or y is detected among the columns that are neither uncertainties nor `reserved_columns`.
    """

    def resolve_name(name: str) -> str:
        return table.columns[find_column_index(table, name)].name

    x = tuple(map(resolve_name, column_settings.x))
    y = column_settings.y and resolve_name(column_settings.y)
    if not (x and y):
        reserved_names = filter(None, (*x, column_settings.y_sigma, column_settings.x_sigma, *reserved_columns))
        detected = detect_columns(table, x[0] if x else None, y, list(map(resolve_name, reserved_names)))
        x, y = x or (detected.x,), detected.y
        column_settings = replace(column_settings, detected=detected)
    return replace(column_settings, x=x, y=y, categorical=tuple(map(resolve_name, column_settings.categorical)))

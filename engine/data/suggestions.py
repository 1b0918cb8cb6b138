"""Transforms and weights that a table's headers suggest. They are applied only if the user accepts them."""

from dataclasses import dataclass

from engine.data.column_detection import CandidateColumn
from engine.data.column_settings import ColumnSettings
from engine.data.header_patterns import (
    RAW_MEASUREMENT_HEADER_PATTERN,
    RELATIVE_UNCERTAINTY_HEADER_PATTERN,
    UNCERTAINTY_HEADER_PATTERN,
)
from engine.data.table import Table
from engine.data.transformed_table import is_computed
from engine.data.transforms.presets import INTERNAL_STANDARD_PATTERN, PresetBuilder, TransformPreset
from engine.formatting import normalize_words


@dataclass(frozen=True)
class UncertaintyColumns:
    """The names of the columns that appear to hold the standard uncertainties of y and x."""

    y_sigma: str | None
    x_sigma: str | None


def _list_unused_numeric_columns(table: Table, column_settings: ColumnSettings) -> list[CandidateColumn]:
    """Return the numeric columns of `table` other than x and y."""
    return [
        CandidateColumn(column, table)
        for column in table.columns
        if column.kind == "number" and column.name not in (*column_settings.x, column_settings.y)
    ]


def suggest_internal_standard_ratio(table: Table, column_settings: ColumnSettings) -> TransformPreset | None:
    """Suggest dividing y by an internal standard, if y is a raw reading and `table` has a column for the standard's."""
    if not column_settings.x or column_settings.y not in table.column_index_by_name:
        return None
    response = CandidateColumn(table.get_column(column_settings.y), table)
    if (
        is_computed(response.column)
        or not response.has_header_match(RAW_MEASUREMENT_HEADER_PATTERN)
        or "ratio" in response.normalized_header
        or response.has_header_match(INTERNAL_STANDARD_PATTERN)
    ):
        return None
    builder = PresetBuilder(table.columns, column_settings.x[0], response.column.name)
    for candidate in _list_unused_numeric_columns(table, column_settings):
        is_internal_standard = candidate.has_header_match(INTERNAL_STANDARD_PATTERN)
        if is_internal_standard and candidate.has_header_match(RAW_MEASUREMENT_HEADER_PATTERN):
            return builder.build_ratio(candidate.column.name)
    return None


def suggest_uncertainty_columns(table: Table, column_settings: ColumnSettings) -> UncertaintyColumns | None:
    """Suggest uncertainty columns, if no weighting is selected and x and y have at most one candidate each.

    A column belongs to x if its name contains the first word of x's name, as "u(T)" does for "T_bath". Any other
    belongs to y.
    """
    if column_settings.weighting != "auto" or column_settings.x_sigma or len(column_settings.x) != 1:
        return None
    x_word, y_word = (normalize_words(str(name)).partition(" ")[0] for name in (*column_settings.x, column_settings.y))
    x_keywords = {x_word, "x", "dx", "ux"} - {y_word}
    sigma_names = [
        candidate.column.name
        for candidate in _list_unused_numeric_columns(table, column_settings)
        if candidate.has_header_match(UNCERTAINTY_HEADER_PATTERN)
        and not candidate.has_header_match(RELATIVE_UNCERTAINTY_HEADER_PATTERN)
    ]
    x_sigma_names = [name for name in sigma_names if x_keywords & set(normalize_words(name).split())]
    y_sigma_names = [name for name in sigma_names if name not in x_sigma_names]
    if not sigma_names or len(x_sigma_names) > 1 or len(y_sigma_names) > 1:
        return None
    return UncertaintyColumns(next(iter(y_sigma_names), None), next(iter(x_sigma_names), None))

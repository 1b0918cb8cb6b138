"""Detection and parsing of the sample type, sample name and dilution columns of a calibration run."""

import re
from collections.abc import Sequence

import numpy as np

from engine.arrays import FloatArray
from engine.data.cell_text import find_distinct_cells
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.sample_types import (
    SampleTypeOverride,
    SampleTypes,
    detect_sample_types,
    parse_sample_types,
    promote_blanks_to_standards,
)
from engine.data.table import Column, Table
from engine.errors import require
from engine.formatting import normalize_words

SAMPLE_NAME_HEADER_PATTERNS = (
    re.compile(r"sample ?(name|id)"),
    re.compile(r"(sample|specimen|subject|probe)( (text|label|code|no|number))?"),
    re.compile(r"name|id|label"),
    re.compile(r"(injection|subject|specimen|patient|proben|lab|file) ?(name|id)|data ?file"),
)
"""The entire header of a column of sample names, in order of preference."""
DILUTION_FACTOR_HEADER_PATTERNS = (
    re.compile(r"((sample|total|fold) )?dil(ution|n)? ?(factor|fact|fac|fold|ratio)?( x)?|verdünnung(sfaktor)?"),
    re.compile("df|multiplier"),
)
"""The entire header of a column of dilution factors, in order of preference."""
NUMBER_REGEX = r"(\d+(?:\.\d+)?)"
THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<=\d)[, ](?=\d{3}\b)")
RATIO_DILUTION_PATTERN = re.compile(rf"{NUMBER_REGEX} ?(?::|/|in) ?{NUMBER_REGEX}(?::00)?")
"""A dilution such as "1:10" or "1 in 10". A ratio that the reader parsed as a time of day ends in ":00"."""
PARTS_DILUTION_PATTERN = re.compile(rf"{NUMBER_REGEX} ?\+ ?{NUMBER_REGEX}")
"""A dilution such as "1+9"."""
FOLD_DILUTION_PATTERN = re.compile(rf"[x×]? ?{NUMBER_REGEX} ?(?:[x×]|-? ?fold)?")
"""A dilution such as "10", "10x" or "10-fold"."""


def _list_unused_columns(table: Table, column_settings: ColumnSettings) -> list[Column]:
    """Return the columns of `table` other than x, y and the uncertainty of y."""
    used_names = (*column_settings.x, column_settings.y, column_settings.y_sigma)
    return [column for column in table.columns if column.name not in used_names]


def _resolve_optional_column(
    table: Table, column_settings: ColumnSettings, column_name: str | None, header_patterns: Sequence[re.Pattern[str]]
) -> Column | None:
    """Return the column `column_name`, or None if it is "". If it is None, detect the column by `header_patterns`."""
    if column_name is not None:
        return find_column(table, column_name) if column_name else None
    for pattern in header_patterns:
        for column in _list_unused_columns(table, column_settings):
            if pattern.fullmatch(normalize_words(column.name)):
                # The lookup raises an error if the column is ambiguous.
                return find_column(table, column.name)
    return None


def resolve_sample_types(
    table: Table, column_settings: ColumnSettings, column_name: str | None, overrides: Sequence[SampleTypeOverride]
) -> SampleTypes | None:
    """Return the sample types of the rows of `table`, or None if there are none and every row with an x is fitted.

    Args:
        table: The table of all the groups.
        column_settings: The resolved x and y columns.
        column_name: The column of sample types. None detects it, and "" means that there is none.
        overrides: The sample types that the user assigned to labels.
    """
    x_column = find_column(table, column_settings.x[0])
    sample_types = None
    if column_name is None and x_column.kind == "number":
        sample_types = detect_sample_types(_list_unused_columns(table, column_settings), x_column.values, overrides)
    elif column_name:
        sample_types = parse_sample_types(find_column(table, column_name), overrides)
        require(
            sample_types.standard_mask.any(),
            f"No row of “{sample_types.column.name}” says “standard”. Choose another column of sample types, "
            "or say what its labels mean.",
        )
    return promote_blanks_to_standards(sample_types, x_column.values) if sample_types else None


def find_sample_name_column(table: Table, column_settings: ColumnSettings, column_name: str | None) -> Column | None:
    """Return the column of sample names, if any. A `column_name` of None detects it, and "" disables it."""
    return _resolve_optional_column(table, column_settings, column_name, SAMPLE_NAME_HEADER_PATTERNS)


def find_dilution_column(table: Table, column_settings: ColumnSettings, column_name: str | None) -> Column | None:
    """Return the column of dilution factors, if any. A `column_name` of None detects it, and "" disables it."""
    return _resolve_optional_column(table, column_settings, column_name, DILUTION_FACTOR_HEADER_PATTERNS)


def _parse_dilution_factor(text: str) -> float:
    """Return the dilution factor that `text` denotes, or NaN if it denotes none."""
    normalized_text = THOUSANDS_SEPARATOR_PATTERN.sub("", text.strip().casefold()).replace(",", ".")
    if normalized_text in ("", "-", "–", "n/a", "na", "none", "neat", "undiluted"):
        return 1.0
    if match := RATIO_DILUTION_PATTERN.fullmatch(normalized_text):
        sample_volume, total_volume = sorted(map(float, match.groups()))
        return total_volume / sample_volume if sample_volume else np.nan
    if match := PARTS_DILUTION_PATTERN.fullmatch(normalized_text):
        sample_volume, diluent_volume = sorted(map(float, match.groups()))
        return (sample_volume + diluent_volume) / sample_volume if sample_volume else 1.0
    match = FOLD_DILUTION_PATTERN.fullmatch(normalized_text)
    return float(match[1]) if match else np.nan


def parse_dilution_factors(column: Column) -> FloatArray:
    """Return each row's dilution factor, shape (row_count,), or NaN where the cell is not a valid dilution.

    "10", "10x", "1:10" and "1+9" all give 10, and an empty cell gives 1.
    """
    texts, text_indices = find_distinct_cells(column)
    factors = np.array([_parse_dilution_factor(text) for text in texts])[text_indices]
    if column.kind == "number":
        factors = np.where(np.isnan(column.values), factors, column.values)
    return np.where(np.isfinite(factors) & (factors > 0), factors, np.nan)

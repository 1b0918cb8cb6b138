"""Detection of the default x and y columns from a table's headers and values."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import FloatArray, sample_indices
from engine.data.header_patterns import (
    AMOUNT_HEADER_PATTERN,
    AUXILIARY_HEADER_PATTERN,
    CALCULATED_HEADER_PATTERN,
    DILUTION_HEADER_PATTERN,
    IDENTIFIER_HEADER_PATTERN,
    NOMINAL_HEADER_PATTERN,
    RATIO_HEADER_PATTERN,
    RAW_MEASUREMENT_HEADER_PATTERN,
    RESPONSE_HEADER_PATTERN,
    TIME_OR_SPECTRAL_HEADER_PATTERN,
    UNCERTAINTY_HEADER_PATTERN,
)
from engine.data.row_keys import CELL_KEY_STRIDE
from engine.data.table import Column, Table
from engine.data.transformed_table import DerivedColumn, get_source_columns, is_computed
from engine.errors import require
from engine.formatting import join_quoted

MAX_SAMPLED_ROWS = 2_000
"""The number of rows of a large table that detection inspects."""


@dataclass(frozen=True, eq=False)
class CandidateColumn:
    """A numeric or date column of `table`, with the features by which its role is inferred."""

    column: Column
    table: Table

    @cached_property
    def normalized_header(self) -> str:
        """The column's title in lowercase, with "PeakArea" and "peak_area" both split into "peak area"."""
        return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", self.column.title).lower()

    def has_header_match(self, *patterns: re.Pattern[str]) -> bool:
        """Return whether any of `patterns` occurs in `normalized_header`."""
        return any(pattern.search(self.normalized_header) for pattern in patterns)

    def is_named(self, symbol: str) -> bool:
        """Return whether the header is `symbol`, optionally followed by "1" and a unit, as in "x1 (mm)"."""
        return bool(re.fullmatch(rf"{symbol}1?( ?[(\[].*)?", self.normalized_header))

    @cached_property
    def sampled_values(self) -> FloatArray:
        """The non-NaN values in a reproducible sample of at most `MAX_SAMPLED_ROWS` rows."""
        values = self.column.values[sample_indices(len(self.column.values), MAX_SAMPLED_ROWS)]
        return values[~np.isnan(values)]

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values in `sampled_values`."""
        return len(np.unique(self.sampled_values))

    @property
    def is_integer_valued(self) -> bool:
        """Whether all of `sampled_values` are integers."""
        return bool((self.sampled_values == self.sampled_values.round()).all())

    @property
    def is_category_code(self) -> bool:
        """Whether the column repeats a few integers over many rows, as a code for sex or origin does."""
        return self.distinct_count <= min(5, len(self.sampled_values) / 10) and self.is_integer_valued

    @property
    def is_computed_quantity(self) -> bool:
        """Whether the column is numeric, computed by a formula, and not a 0/1 indicator."""
        is_indicator = self.distinct_count > 1 and np.isin(self.sampled_values, (0, 1)).all()
        return is_computed(self.column) and self.column.kind == "number" and not is_indicator

    @property
    def is_amount(self) -> bool:
        """Whether the header names an amount or a nominal value, and neither a measurement nor a time."""
        return self.has_header_match(AMOUNT_HEADER_PATTERN, NOMINAL_HEADER_PATTERN) and not self.has_header_match(
            RESPONSE_HEADER_PATTERN, RAW_MEASUREMENT_HEADER_PATTERN, TIME_OR_SPECTRAL_HEADER_PATTERN
        )

    @property
    def is_row_counter(self) -> bool:
        """Whether the column has no unit, starts at 0 or 1, and increases by 1 per row or per line within each file."""
        if "(" in self.normalized_header or "[" in self.normalized_header or self.column.values[0] not in (0, 1):
            return False
        row_keys = self.table.row_keys[:MAX_SAMPLED_ROWS].astype(np.int64)
        is_same_source = np.diff(row_keys // CELL_KEY_STRIDE) == 0
        increments = np.diff(self.column.values[:MAX_SAMPLED_ROWS])[is_same_source]
        line_increments = np.diff(row_keys)[is_same_source]
        return len(increments) > 1 and bool(((increments == 1) | (increments == line_increments)).all())

    @property
    def is_regular_timestamp(self) -> bool:
        """Whether the column holds distinct dates, with over 90% of the intervals within 10% of their median."""
        intervals = np.diff(self.column.values[:MAX_SAMPLED_ROWS])
        has_distinct_dates = self.column.kind == "date" and self.distinct_count == len(self.sampled_values)
        return (
            has_distinct_dates
            and len(intervals) > 0
            and bool(np.isclose(intervals, np.median(intervals), rtol=0.1).mean() > 0.9)
        )

    def get_rejection_reason(self, max_value_count: int) -> str:
        """Return why the column should be x or y only as a last resort, or "" if there is no reason.

        `max_value_count` is the largest length of `sampled_values` among all the candidates.
        """
        has_x_header = self.is_named("x") or self.is_amount
        if self.distinct_count < 2 and np.nanmin(self.column.values) == np.nanmax(self.column.values):
            return "constant"
        if self.has_header_match(UNCERTAINTY_HEADER_PATTERN):
            return "an uncertainty"
        if has_x_header:
            return ""
        if self.has_header_match(DILUTION_HEADER_PATTERN):
            return "a dilution factor"
        if len(self.sampled_values) < max_value_count / 4:
            return "nearly empty"
        if self.is_named("y") or self.has_header_match(TIME_OR_SPECTRAL_HEADER_PATTERN, RESPONSE_HEADER_PATTERN):
            return ""
        if self.is_row_counter:
            return "a row number"
        is_identifier = self.has_header_match(IDENTIFIER_HEADER_PATTERN) and self.is_integer_valued
        return "a label" if is_identifier and not self.has_header_match(RAW_MEASUREMENT_HEADER_PATTERN) else ""


@dataclass(frozen=True)
class DetectedColumns:
    """The names of the x and y columns that `detect_columns` selected."""

    x: str
    y: str
    explanation: str
    """A sentence that reports the selection. Empty if the table has no other columns."""
    replicate_columns: tuple[str, ...] = ()
    """`y` followed by the columns that appear to be its replicates. Empty if there are none."""

    def get_notes(self, x: str, y: str) -> list[str]:
        """Return `explanation` as a list of notes, which is empty unless `x` and `y` are the detected columns."""
        return [self.explanation] if self.explanation and (x, y) == (self.x, self.y) else []


def _select_best_x(candidates: Sequence[CandidateColumn]) -> Column:
    """Return the first numeric column, unless the headers identify a better x or show it to be a response."""
    numeric_candidates = [candidate for candidate in candidates if candidate.column.kind == "number"]
    has_response_column = any(
        candidate.has_header_match(RESPONSE_HEADER_PATTERN, RAW_MEASUREMENT_HEADER_PATTERN)
        for candidate in numeric_candidates
    )
    has_time_column = any(candidate.has_header_match(TIME_OR_SPECTRAL_HEADER_PATTERN) for candidate in candidates)

    def compute_priority(candidate: CandidateColumn) -> tuple[bool, ...]:
        has_match = candidate.has_header_match
        is_numeric = candidate.column.kind == "number"
        is_first_numeric = candidate in numeric_candidates[:1]
        # In a table of `time, concentration` the amount is the response. A controlled amount repeats or has gaps.
        has_few_levels = candidate.distinct_count <= min(candidate.table.row_count, MAX_SAMPLED_ROWS) / 2
        is_controlled = has_response_column or has_few_levels or is_first_numeric
        is_nominal_amount = candidate.is_amount and is_controlled and not has_match(CALCULATED_HEADER_PATTERN)
        is_response = (
            candidate.is_named("y")
            or has_match(RESPONSE_HEADER_PATTERN)
            or (has_time_column and has_match(RAW_MEASUREMENT_HEADER_PATTERN))
        )
        return (
            candidate.is_named("x"),
            is_nominal_amount,
            is_nominal_amount and has_match(AMOUNT_HEADER_PATTERN),
            is_nominal_amount and has_match(NOMINAL_HEADER_PATTERN),
            not is_response,
            is_first_numeric and has_match(TIME_OR_SPECTRAL_HEADER_PATTERN),
            candidate is candidates[0] and candidate.is_regular_timestamp,
            is_numeric and len(numeric_candidates) > 1,
            not has_match(AUXILIARY_HEADER_PATTERN) and (is_first_numeric or not candidate.is_category_code),
            not is_numeric,
        )

    return max(candidates, key=compute_priority).column


def _compute_y_priority(candidate: CandidateColumn) -> tuple[bool, ...]:
    """Return a sort key that is largest for the most probable response, with the strongest evidence first."""
    return (
        candidate.is_named("y"),
        isinstance(candidate.column, DerivedColumn),
        candidate.has_header_match(RATIO_HEADER_PATTERN),
        not candidate.has_header_match(AUXILIARY_HEADER_PATTERN),
        candidate.has_header_match(RESPONSE_HEADER_PATTERN),
        candidate.has_header_match(RAW_MEASUREMENT_HEADER_PATTERN),
        not candidate.has_header_match(TIME_OR_SPECTRAL_HEADER_PATTERN) and not candidate.is_category_code,
    )


class _ColumnSelector:
    """Selects x and y among `candidates`, which are in the table's order."""

    def __init__(self, candidates: Sequence[CandidateColumn]) -> None:
        self.candidates = candidates
        self.numeric_candidates = [candidate for candidate in candidates if candidate.column.kind == "number"]
        max_value_count = max((len(candidate.sampled_values) for candidate in candidates), default=0)
        self.rejection_reasons = {
            candidate.column.name: candidate.get_rejection_reason(max_value_count) for candidate in candidates
        }
        # The user computed these columns in order to fit them, so they take precedence, the latest first.
        self.computed_columns = [
            candidate.column
            for candidate in reversed(candidates)
            if candidate.is_computed_quantity and not self.rejection_reasons[candidate.column.name]
        ]

    def select_x(self, *, is_y_specified: bool) -> str:
        """Return the name of the best x column, or of the latest column computed from it or named "x"."""
        # A single numeric column must remain available for y.
        can_be_numeric = is_y_specified or len(self.numeric_candidates) > 1
        eligible = [candidate for candidate in self.candidates if can_be_numeric or candidate.column.kind == "date"]
        best_column = _select_best_x(self._build_shortlist(eligible, min_count=1 if is_y_specified else 2))
        for column in self.computed_columns:
            if column.name == "x" or get_source_columns(column) == get_source_columns(best_column):
                return column.name
        return best_column.name

    def select_y(self, x_column: Column) -> str:
        """Return the name of the best y column, avoiding columns with the same sources as `x_column` if possible."""
        others = [candidate for candidate in self.numeric_candidates if candidate.column.name != x_column.name]
        x_sources = get_source_columns(x_column)
        eligible = [candidate for candidate in others if get_source_columns(candidate.column) != x_sources] or others
        for column in self.computed_columns:
            if any(candidate.column is column for candidate in eligible):
                return column.name
        return max(self._build_shortlist(eligible, min_count=1), key=_compute_y_priority).column.name

    def _build_shortlist(self, candidates: Sequence[CandidateColumn], min_count: int) -> list[CandidateColumn]:
        """Return the `candidates` that are neither rejected nor computed, plus the `min_count` least penalized."""

        def compute_penalty(candidate: CandidateColumn) -> tuple[bool, ...]:
            return (
                candidate.distinct_count < 2,
                candidate.has_header_match(UNCERTAINTY_HEADER_PATTERN),
                bool(self.rejection_reasons[candidate.column.name]),
                is_computed(candidate.column),
                candidate.is_row_counter,
            )

        fallbacks = sorted(candidates, key=compute_penalty)[:min_count]
        return [
            candidate
            for candidate in candidates
            if candidate in fallbacks
            or not (self.rejection_reasons[candidate.column.name] or is_computed(candidate.column))
        ]


def _describe_selection(x: str, y: str, rejection_reasons: Mapping[str, str]) -> str:
    """Return a sentence that names `x`, `y` and up to 3 rejected columns. `rejection_reasons` is keyed by name."""
    x_text, y_text = (
        f"“{name}” (though it is {reason})" if (reason := rejection_reasons.get(name)) else f"“{name}”"
        for name in (x, y)
    )
    rejections = [f"“{name}” ({reason})" for name, reason in rejection_reasons.items() if reason and name not in (x, y)]
    rejection_clause = f", passing over {', '.join(rejections[:3])}" if rejections else ""
    return f"{x_text} is taken as x and {y_text} as y{rejection_clause}."


def _format_reshape_hint(table: Table, y: str, replicate_columns: Sequence[str]) -> str:
    """Return a sentence, with a leading space, that suggests unpivoting or stacking `table`, if either applies."""
    if is_plate_table(table, y):
        return " If this is a plate, read it with its layout (Shape, or --plate)."
    if replicate_columns:
        return f" If {join_quoted(replicate_columns[1:6])} repeat it, stack them (Shape, or --stack)."
    return ""


def is_plate_table(table: Table, y: str) -> bool:
    """Return whether the columns of `table`, including `y`, are numbered like those of a microplate."""
    return y.isdecimal() and {"1", "2", "3"} <= table.column_index_by_name.keys()


def find_replicate_columns(table: Table, name: str) -> list[str]:
    """Return `name`, followed by the numeric columns whose names differ from it only in digits, such as OD1 and OD2."""
    if not table.resolved_options.header_line:
        return [name]
    template = re.sub("[0-9]+", "#", name)
    other_names = [column.name for column in table.columns if column.kind == "number" and column.name != name]
    return [name, *(other_name for other_name in other_names if re.sub("[0-9]+", "#", other_name) == template)]


def detect_columns(
    table: Table, x: str | None = None, y: str | None = None, reserved_columns: Collection[str] = ()
) -> DetectedColumns:
    """Detect whichever of the column names `x` and `y` is None, ignoring hidden columns and `reserved_columns`.

    Raises:
        InputError: If `table` has too few numeric columns.
    """
    candidates = [
        CandidateColumn(column, table)
        for column in table.columns
        if column.kind != "text" and column.name not in (x, y, *reserved_columns)
        if not column.is_hidden and not np.isnan(column.values).all()
    ]
    selector = _ColumnSelector(candidates)
    require(
        len(candidates) >= (not x) + (not y) and (y or selector.numeric_candidates),
        f"Two numeric columns are needed for x and y, and {table.name} has fewer. "
        "Check its separator and decimal mark.",
    )
    x = x or selector.select_x(is_y_specified=bool(y))
    y = y or selector.select_y(table.get_column(x))

    similar_names = find_replicate_columns(table, y)
    replicates = tuple(similar_names) if len(similar_names) > 1 and x not in similar_names else ()
    is_trivial = [column.name for column in table.columns] == [x, y] and not any(selector.rejection_reasons.values())
    explanation = _describe_selection(x, y, selector.rejection_reasons) + _format_reshape_hint(table, y, replicates)
    return DetectedColumns(x, y, "" if is_trivial else explanation, replicates)

"""The selected columns of a table as observations that can be fitted, with the reason for each row that is skipped."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import limits
from engine.arrays import BoolArray, FloatArray, IntArray, select_rows
from engine.data.cell_text import format_cell
from engine.data.column_settings import ColumnSettings, find_column, resolve_columns
from engine.data.observations import Observations
from engine.data.predictors import Predictor, encode_predictor
from engine.data.sample_types import SampleTypes
from engine.data.table import Column, SkippedRow, Table
from engine.data.transformed_table import (
    is_computed,
    require_column_in_every_file,
    require_response_not_filled_down,
)
from engine.errors import InputError, require
from engine.formatting import join_quoted


@dataclass(frozen=True)
class Exclusion:
    """A row that the user excluded from the fit."""

    row_key: int
    """The row's key, as defined in `engine.data.row_keys`."""
    reason: str


def _list_required_columns(table: Table, column_settings: ColumnSettings) -> list[tuple[Column, bool]]:
    """Return `(column, is_log_scaled)` for each column in which a usable row must have a value."""
    x_columns = [find_column(table, name) for name in column_settings.x]
    first_continuous = next(
        (column for column in x_columns if column.kind != "text" and column.name not in column_settings.categorical),
        None,
    )
    is_log_x = column_settings.x_scale == "log"
    require(
        not is_log_x or (first_continuous and first_continuous.kind == "number"),
        "Log x needs a predictor that holds numbers.",
    )
    required_columns = [(column, is_log_x and column is first_continuous) for column in x_columns]
    required_columns.append((find_column(table, str(column_settings.y)), column_settings.y_scale == "log"))
    sigma_names = [column_settings.y_sigma if column_settings.weighting == "sigma" else None, column_settings.x_sigma]
    for column in (find_column(table, name) for name in sigma_names if name):
        require(column.kind == "number", f"The σ column “{column.name}” does not hold numbers.")
        required_columns.append((column, False))
    return required_columns


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows of a table as observations, with the mapping back to the table."""

    table: Table
    column_settings: ColumnSettings
    predictors: tuple[Predictor, ...]
    observations: Observations
    """The usable rows, with y on the fit scale. Excluded rows are included, so that an exclusion changes no split."""
    table_row_indices: IntArray | None
    """Shape (len(observations),). Each observation's row index in `table`, or None if every row is usable."""
    exclusions: tuple[Exclusion, ...]
    excluded_indices: IntArray
    """The indices in `observations` of the rows in `exclusions`."""
    sample_types: SampleTypes | None = None
    """The row types of a calibration run. Only standards are observations, and other rows do not count as skipped."""

    @property
    def eligible_row_mask(self) -> BoolArray:
        """A new array of shape (table.row_count,), True for the rows that are fitted if their values are usable."""
        return self.sample_types.standard_mask if self.sample_types else np.ones(self.table.row_count, bool)

    @property
    def response_column(self) -> Column:
        """The y column, with all the rows of `table` and on the original scale."""
        return find_column(self.table, str(self.column_settings.y))

    @property
    def feature_names(self) -> list[str]:
        """The name of each row of `observations.x`."""
        return [name for predictor in self.predictors for name in predictor.feature_names]

    @property
    def y_title(self) -> str:
        """The name and unit of the response."""
        return self.response_column.title

    def to_original_scale(self, y: FloatArray) -> FloatArray:
        """Convert `y` from the fit scale to the scale of the table."""
        with np.errstate(over="ignore"):
            return y if self.column_settings.y_scale == "linear" else 10.0**y

    def convert_sigma_to_fit_scale(self, sigma: FloatArray, y: FloatArray) -> FloatArray:
        """Convert the standard deviations `sigma` to the fit scale by the delta method. `y` is on the fit scale."""
        return sigma if self.column_settings.y_scale == "linear" else sigma / (np.log(10) * self.to_original_scale(y))

    @property
    def first_continuous_predictor(self) -> Predictor | None:
        """The predictor that `column_settings.x_scale` applies to, or None if all are categorical."""
        return next((predictor for predictor in self.predictors if not predictor.levels), None)

    @property
    def x_sigma(self) -> FloatArray | None:
        """The standard uncertainty of x for each observation, or None if no column is selected for it."""
        name = self.column_settings.x_sigma
        return self.get_column_values(find_column(self.table, name)) if name else None

    @property
    def used_row_count(self) -> int:
        """The number of observations that are not excluded."""
        return len(self.observations) - len(self.excluded_indices)

    @property
    def skipped_row_count(self) -> int:
        """The number of rows that are excluded, unusable, or skipped by the reader."""
        return int(np.count_nonzero(self.eligible_row_mask)) - self.used_row_count + len(self.table.skipped_rows)

    @property
    def line_numbers(self) -> IntArray:
        """The line number of each observation in its file."""
        return select_rows(self.table.line_numbers, self.table_row_indices)

    @property
    def row_keys(self) -> IntArray:
        """The row key of each observation."""
        return select_rows(self.table.row_keys, self.table_row_indices)

    @property
    def encoding_notes(self) -> list[str]:
        """Sentences that state how date and categorical predictors are encoded."""
        return [
            f"“{predictor.name}” is counted in {predictor.time_encoding}."
            for predictor in self.predictors
            if predictor.time_encoding
        ] + [
            f"The baseline of “{predictor.name}” is “{predictor.levels[0]}”."
            for predictor in self.predictors
            if predictor.levels
        ]

    @property
    def notes(self) -> list[str]:
        """Sentences that report the automatic decisions made in reading the table and building the dataset."""
        settings = self.column_settings
        detection_notes = settings.detected.get_notes(settings.x[0], str(settings.y)) if settings.detected else []
        sample_type_notes = [self.sample_types.description] if self.sample_types else []
        return [*detection_notes, *self.table.notes, *sample_type_notes, *self.encoding_notes]

    def get_column_values(self, column: Column) -> FloatArray:
        """Return the value of `column`, a column of `table`, for each observation."""
        return select_rows(column.values, self.table_row_indices)

    def explain_unusable_row(self, row_index: int) -> str:
        """Return why the row of `table` at `row_index` cannot be fitted, or "" if it can."""
        for column, is_log_scaled in _list_required_columns(self.table, self.column_settings):
            if is_log_scaled and column.values[row_index] <= 0:
                return f"{column.name} is not above zero, so it has no logarithm"
            if not np.isfinite(column.values[row_index]):
                text = format_cell(column, row_index)
                if text and is_computed(column):
                    return f"{column.name} cannot be computed: {text}"
                expected = "a date" if column.kind == "date" else "a finite number"
                problem = "marks a missing value" if column.kind == "text" else f"is not {expected}"
                return f"{column.name}: “{text}” {problem}" if text else f"{column.name} is empty"
        return ""

    def list_skipped_rows(self, max_count: int | None = None) -> list[SkippedRow]:
        """Return the first `max_count` skipped rows by line number, or all of them if `max_count` is None."""
        skipped_rows = [*self.table.skipped_rows[:max_count], *self._iterate_unused_rows(max_count)]
        return sorted(skipped_rows, key=lambda row: row.line)[:max_count]

    def _iterate_unused_rows(self, max_unusable_count: int | None) -> Iterator[SkippedRow]:
        """Yield every excluded row, and then the first `max_unusable_count` unusable rows."""
        reason_by_key = {exclusion.row_key: exclusion.reason for exclusion in self.exclusions}
        for row_key in self.row_keys[self.excluded_indices].tolist():
            yield self.table.make_skipped_row(row_key, f"excluded: {reason_by_key[row_key]}")
        if self.table_row_indices is not None:
            unusable_mask = self.eligible_row_mask
            unusable_mask[self.table_row_indices] = False
            for index in np.flatnonzero(unusable_mask)[:max_unusable_count].tolist():
                yield self.table.make_skipped_row(int(self.table.row_keys[index]), self.explain_unusable_row(index))

    def raise_for_invalid_rows(self, invalid_mask: BoolArray, problem: str) -> None:
        """Raise InputError with `problem` for the first observation in `invalid_mask` that is not excluded, if any."""
        reportable_mask = invalid_mask.copy()
        reportable_mask[self.excluded_indices] = False
        if reportable_mask.any():
            location = self.table.format_row_location(self.row_keys[reportable_mask.argmax()])
            raise InputError(f"{location}: {problem}. Correct or exclude that row.")


def _validate_magnitude(dataset: Dataset, name: str, values: FloatArray) -> None:
    """Raise InputError if the `values` of the variable `name` are too large, or all too small, to be fitted."""
    limit = limits.MAX_MAGNITUDE
    max_magnitude = max(values.max(), -values.min())
    if max_magnitude > limit:
        dataset.raise_for_invalid_rows(np.abs(values) > limit, f"“{name}” is beyond the limit of ±{limit:g}")
    require(
        max_magnitude == 0 or max_magnitude >= 1 / limit,
        f"All of “{name}” is smaller than the limit of {1 / limit:g}. Use smaller units.",
    )


def _validate_x_sigma(dataset: Dataset) -> None:
    """Raise InputError if x has an uncertainty that is negative, or x is not a single numeric predictor."""
    if (x_sigma := dataset.x_sigma) is not None:
        require(
            len(dataset.predictors) == 1 and dataset.predictors[0].is_numeric,
            "An uncertainty of x needs one predictor that holds numbers.",
        )
        dataset.raise_for_invalid_rows(x_sigma < 0, f"“{dataset.column_settings.x_sigma}” is negative")


def _compute_known_weights(dataset: Dataset) -> FloatArray | None:
    """Return the validated weights, or None if the weighting is uniform or has to be estimated from a fit."""
    weighting = dataset.column_settings.weighting
    with np.errstate(all="ignore"):
        if weighting == "sigma":
            require(dataset.column_settings.y_sigma, "Choose the column that holds each row's σ.")
            column = find_column(dataset.table, str(dataset.column_settings.y_sigma))
            sigma = dataset.convert_sigma_to_fit_scale(dataset.get_column_values(column), dataset.observations.y)
            # Preserving the sign makes a negative sigma fail the validation below.
            weights = np.sign(sigma) / sigma**2
            source_name = column.name
        elif weighting in ("1/x", "1/x2"):
            require(dataset.predictors[0].is_numeric, f"{weighting} weights need a number as the first predictor.")
            weights = 1 / dataset.observations.x[0] ** (1 if weighting == "1/x" else 2)
            source_name = dataset.predictors[0].name
        else:
            return None
    dataset.raise_for_invalid_rows(
        ~((weights > 0) & np.isfinite(weights)), f"“{source_name}” gives a weight that is not positive and finite"
    )
    limit = limits.MAX_MAGNITUDE
    dataset.raise_for_invalid_rows(
        (weights < 1 / limit) | (weights > limit),
        f"“{source_name}” gives a weight outside the limits of {1 / limit:g} to {limit:g}, which other units may mend",
    )
    return np.asarray(weights)


def _find_usable_rows(
    table: Table, column_settings: ColumnSettings, sample_types: SampleTypes | None
) -> IntArray | None:
    """Return the indices of the eligible rows that have every required value, or None if that is all the rows."""
    usable_mask = sample_types.standard_mask if sample_types else np.ones(table.row_count, bool)
    for column, is_log_scaled in _list_required_columns(table, column_settings):
        usable_mask &= np.isfinite(column.values) & (column.values > 0) if is_log_scaled else np.isfinite(column.values)
    return None if usable_mask.all() else np.flatnonzero(usable_mask)


def _encode_predictors(
    x_columns: Sequence[Column], categorical: Collection[str], row_indices: IntArray | None, full_table: Table | None
) -> tuple[tuple[Predictor, ...], FloatArray]:
    """Return the predictors for `x_columns`, and their features at `row_indices`, shape (feature_count, row_count)."""
    predictors: list[Predictor] = []
    feature_blocks: list[FloatArray] = []
    feature_count = 0
    for column in x_columns:
        predictor, features = encode_predictor(
            column,
            select_rows(column.values, row_indices),
            feature_count,
            is_categorical=column.name in categorical,
            reference_dates=find_column(full_table, column.name).values if full_table else None,
        )
        predictors.append(predictor)
        feature_blocks.append(features)
        feature_count += len(features)
        limits.require_at_most(feature_count * features.shape[1], limits.MAX_CELLS, "cells (rows × predictors)")
    require(feature_count, f"“{x_columns[0].name}” has the same value in every row, so nothing can be fitted to it.")
    return tuple(predictors), feature_blocks[0] if len(feature_blocks) == 1 else np.concatenate(feature_blocks)


def build_dataset(
    table: Table,
    column_settings: ColumnSettings,
    exclusions: Sequence[Exclusion] = (),
    sample_types: SampleTypes | None = None,
    full_table: Table | None = None,
) -> Dataset:
    """Validate and encode the columns of `table` that `column_settings` selects.

    Args:
        table: The table, after any transforms.
        column_settings: The columns' roles. An unspecified x or y is detected.
        exclusions: The rows that the user excluded.
        sample_types: The row types of a calibration run, of which only the standards are fitted.
        full_table: The table that `table` is one group of, if any, so that all groups encode dates identically.

    Raises:
        InputError: If the columns cannot be fitted, or fewer than 2 rows are usable.
    """
    column_settings = resolve_columns(table, column_settings)
    x_columns = [find_column(table, name) for name in column_settings.x]
    y_column = find_column(table, str(column_settings.y))
    require(y_column.kind == "number", f"y must be numbers, and “{y_column.name}” holds {y_column.kind} values.")
    require_column_in_every_file(table, y_column)
    require_response_not_filled_down(table, y_column)
    require(y_column not in x_columns, f"“{y_column.name}” is both x and y. Choose two different columns.")

    row_indices = _find_usable_rows(table, column_settings, sample_types)
    row_keys = select_rows(table.row_keys, row_indices)
    excluded_keys = [exclusion.row_key for exclusion in exclusions]
    excluded_indices = np.flatnonzero(np.isin(row_keys, excluded_keys)) if exclusions else np.arange(0)
    used_row_count = len(row_keys) - len(excluded_indices)
    quoted_names = join_quoted((column.name for column in (*x_columns, y_column)), " and ")
    subject = f"{'Only one' if used_row_count else 'No'} {'standard' if sample_types else 'row'}"
    require(used_row_count >= 2, f"{subject} has values for {quoted_names}. At least 2 are needed.")

    predictors, x = _encode_predictors(x_columns, column_settings.categorical, row_indices, full_table)
    y = select_rows(y_column.values, row_indices)
    observations = Observations(x, np.log10(y) if column_settings.y_scale == "log" else y)
    dataset = Dataset(
        table, column_settings, predictors, observations, row_indices, tuple(exclusions), excluded_indices, sample_types
    )
    for name, values in zip([*dataset.feature_names, y_column.name], [*x, observations.y], strict=True):
        _validate_magnitude(dataset, name, values)
    _validate_x_sigma(dataset)
    return replace(dataset, observations=replace(observations, explicit_weights=_compute_known_weights(dataset)))

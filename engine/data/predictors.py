"""Encoding of numeric, date and categorical columns as model features."""

from dataclasses import dataclass

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.data.cell_text import SECONDS_PER_DAY, format_timestamp, format_values
from engine.data.table import Column

SECONDS_PER_TIME_UNIT = frozendict(
    years=365.25 * SECONDS_PER_DAY, days=SECONDS_PER_DAY, hours=3600.0, minutes=60.0, seconds=1.0
)
"""Ordered from the longest unit to the shortest."""


@dataclass(frozen=True)
class TimeEncoding:
    """The encoding of dates as the time elapsed since an origin."""

    origin: float
    """Seconds since the Unix epoch."""
    unit: str
    """A key of `SECONDS_PER_TIME_UNIT`."""

    def to_elapsed(self, timestamps: FloatArray) -> FloatArray:
        """Convert `timestamps`, in seconds since the Unix epoch, to the time since `origin` in `unit`."""
        return (timestamps - self.origin) / SECONDS_PER_TIME_UNIT[self.unit]

    def to_timestamp(self, elapsed: float) -> float:
        """Convert `elapsed`, the time since `origin` in `unit`, to seconds since the Unix epoch."""
        return self.origin + elapsed * SECONDS_PER_TIME_UNIT[self.unit]

    def __str__(self) -> str:
        return f"{self.unit} since {format_timestamp(self.origin)}"


@dataclass(frozen=True)
class Predictor:
    """An x column and its encoding, which is one feature unless the predictor is categorical."""

    name: str
    title: str
    """The name with its unit."""
    first_feature_index: int = 0
    """The index of its first feature in `Observations.x`."""
    time_encoding: TimeEncoding | None = None
    """The encoding of a date predictor."""
    levels: tuple[str, ...] = ()
    """The levels of a categorical predictor. The first is the baseline, and each other one has an indicator."""

    @property
    def is_numeric(self) -> bool:
        """Whether the predictor is neither categorical nor a date."""
        return not self.levels and not self.time_encoding

    @property
    def feature_names(self) -> list[str]:
        """The predictor's name, or "name=level" for each indicator of a categorical predictor."""
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]

    def encode_indicators(self, level_indices: FloatArray) -> FloatArray:
        """Return the 0/1 indicators for `level_indices`, shape (len(levels) - 1, len(level_indices))."""
        return np.equal.outer(np.arange(1, len(self.levels)), level_indices).astype(np.float64)

    def format_value(self, x: FloatArray, digits: int = 6) -> str:
        """Format this predictor's value in `x`, shape (feature_count,). A number has `digits` significant digits."""
        features = x[self.first_feature_index : self.first_feature_index + len(self.feature_names)]
        if self.levels:
            return self.levels[int(features @ np.arange(1, len(self.levels)))]
        if self.time_encoding:
            return format_timestamp(self.time_encoding.to_timestamp(features[0]))
        return f"{features[0]:.{digits}g}"


def _select_time_encoding(timestamps: FloatArray) -> TimeEncoding:
    """Return an encoding in the longest unit that `timestamps` span at least 3 times.

    The origin is the earliest timestamp, rounded down to that unit or to a day, whichever is shorter.
    """
    start, span = float(timestamps.min()), float(np.ptp(timestamps))
    unit = next((name for name, seconds in SECONDS_PER_TIME_UNIT.items() if span >= 3 * seconds), "seconds")
    return TimeEncoding(start - start % min(SECONDS_PER_TIME_UNIT[unit], SECONDS_PER_DAY), unit)


def encode_predictor(
    column: Column,
    values: FloatArray,
    first_feature_index: int,
    *,
    is_categorical: bool,
    reference_dates: FloatArray | None = None,
) -> tuple[Predictor, FloatArray]:
    """Return the predictor for `column`, and its features, shape (len(predictor.feature_names), row_count).

    Args:
        column: The x column.
        values: Its values in the usable rows, shape (row_count,).
        first_feature_index: The number of features of the preceding predictors.
        is_categorical: Whether to treat numbers or dates as categories. Text is always categorical.
        reference_dates: The timestamps that determine the time encoding, so that groups can share one.
            The default is `values`.
    """
    if is_categorical or column.kind == "text":
        level_values = np.unique(values)
        limits.require_at_most(len(level_values), limits.MAX_TERMS, f"categories in “{column.name}”")
        limits.require_at_most(len(level_values) * len(values), limits.MAX_CELLS, "cells (rows × categories)")
        levels = tuple(format_values(column, level_values))
        predictor = Predictor(column.name, column.title, first_feature_index, levels=levels)
        return predictor, predictor.encode_indicators(np.searchsorted(level_values, values).astype(np.float64))
    if column.kind == "date":
        timestamps = values if reference_dates is None else reference_dates[np.isfinite(reference_dates)]
        encoding = _select_time_encoding(timestamps)
        return Predictor(column.name, column.title, first_feature_index, encoding), encoding.to_elapsed(values)[None]
    return Predictor(column.name, column.title, first_feature_index), values[None]

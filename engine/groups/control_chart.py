"""Monitoring of one quantity over many runs: the order of the runs, a control chart, and a test for drift."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.data.cell_text import UNIX_EPOCH
from engine.distributions import compute_t_critical_value, compute_t_p_value

MIN_RUNS = 4
MOVING_RANGE_D2 = 1.128
"""The expected range of two independent normal values, in standard deviations."""
DATE_PATTERNS = (
    re.compile(r"(?<!\d)(?P<year>(19|20)\d\d)([-_. ]?)(?P<month>\d\d)\3(?P<day>\d\d)(?!\d)"),
    re.compile(r"(?<!\d)(?P<day>\d\d?)([-_.])(?P<month>\d\d?)\2(?P<year>(19|20)\d\d)(?!\d)"),
    re.compile(r"(?<!\d)(?P<month>\d\d?)([-_.])(?P<day>\d\d?)\2(?P<year>(19|20)\d\d)(?!\d)"),
)
"""Year-month-day, day-month-year and month-day-year."""


def parse_dates_from_names(names: Sequence[str]) -> FloatArray | None:
    """Return the date in each of `names` as seconds since 1970, or None unless one pattern parses them all.

    If several patterns do, the one that gives the shortest time span is used.
    """
    interpretations = []
    for pattern in DATE_PATTERNS:
        matches = [match for name in names if (match := pattern.search(name))]
        if len(matches) == len(names):
            with suppress(ValueError):
                dates = [datetime(int(match["year"]), int(match["month"]), int(match["day"])) for match in matches]
                interpretations.append(np.array([(date - UNIX_EPOCH).total_seconds() for date in dates]))
    return min(interpretations, key=np.ptp, default=None)


def compute_natural_sort_ranks(names: Sequence[str]) -> FloatArray:
    """Rank `names` from 1 by the numbers in them, so that "day10" follows "day9".

    Names that differ in more than their numbers keep their order.
    """
    if len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return np.arange(1.0, len(names) + 1)
    # int() rejects very long strings of digits.
    sort_keys = [[int(digits[:100]) for digits in re.findall(r"\d+", name)] for name in names]
    return np.argsort(sorted(range(len(names)), key=sort_keys.__getitem__)).astype(np.float64) + 1


@dataclass(frozen=True, eq=False)
class ControlChart:
    """A Shewhart individuals chart with a linear trend. Arrays have shape (run_count,), in order of time."""

    quantity_name: str
    run_names: tuple[str, ...]
    times: FloatArray
    values: FloatArray
    sd: float
    """Estimated from the mean moving range, which a slow drift barely inflates."""
    slope: float
    """The least-squares slope of `values` against `times`."""
    slope_half_width: float
    """The half-width of the slope's confidence interval."""
    slope_p_value: float
    """The two-sided p-value of the t test of a zero slope."""

    @property
    def center_line(self) -> float:
        """The mean of `values`."""
        return float(self.values.mean())

    @property
    def control_limits(self) -> tuple[float, float]:
        """The lower and upper limits, three SDs from the center line."""
        return self.center_line - 3 * self.sd, self.center_line + 3 * self.sd

    @property
    def is_out_of_control(self) -> BoolArray:
        """A mask of the runs outside the control limits."""
        return np.asarray(np.abs(self.values - self.center_line) > 3 * self.sd)

    @property
    def trend_line(self) -> FloatArray:
        """The fitted value of the linear trend at each run."""
        return np.asarray(self.center_line + self.slope * (self.times - self.times.mean()))

    @property
    def has_constant_sign(self) -> bool:
        """Whether all values have the same sign, so that a percentage change is meaningful."""
        return bool((self.values > 0).all() or (self.values < 0).all())


def compute_control_chart(
    quantity_name: str, run_names: Sequence[str], times: FloatArray, values: FloatArray, confidence_level: float
) -> ControlChart | None:
    """Compute the control chart of the runs whose time and value are finite.

    Return None if there are fewer than `MIN_RUNS` of them, or if their `times` or `values` are constant.
    """
    order = [index for index in np.argsort(times, kind="stable").tolist() if np.isfinite(values[index] + times[index])]
    times, values = times[order], values[order]
    if len(order) < MIN_RUNS or not np.ptp(times) or np.ptp(values) <= 1e-10 * np.abs(values).max():
        return None
    centered_times, centered_values = times - times.mean(), values - values.mean()
    time_ss = centered_times @ centered_times
    slope = float(centered_times @ centered_values / time_ss)
    residual_dof = len(order) - 2
    residual_variance = ((centered_values - slope * centered_times) ** 2).sum() / residual_dof
    standard_error = float(np.sqrt(residual_variance / time_ss))
    return ControlChart(
        quantity_name=quantity_name,
        run_names=tuple(run_names[index] for index in order),
        times=times,
        values=values,
        sd=float(np.abs(np.diff(values)).mean()) / MOVING_RANGE_D2,
        slope=slope,
        slope_half_width=float(standard_error * compute_t_critical_value(residual_dof, confidence_level)),
        slope_p_value=float(compute_t_p_value(residual_dof, slope / standard_error)) if standard_error else 0.0,
    )


def find_significant_drifts(charts: Sequence[ControlChart], confidence_level: float) -> list[ControlChart]:
    """Return the `charts` whose slope is significant after Bonferroni correction, the smallest p-value first."""
    significant_charts = [chart for chart in charts if chart.slope_p_value * len(charts) < 1 - confidence_level]
    return sorted(significant_charts, key=lambda chart: chart.slope_p_value)

"""Tick positions and labels for linear, logarithmic, date and categorical axes.

Each kind of axis generates candidate tick sets from dense to sparse, and the first set whose labels fit is used.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import product

from engine.data.cell_text import SECONDS_PER_DAY, UNIX_EPOCH, format_timestamp
from engine.data.predictors import TimeEncoding
from engine.plotting.chart import Axis

type Tick = tuple[float, str]
"""The position and label of a tick."""

MIN_LABEL_LENGTH = 6
"""The minimum number of characters to which a category label is truncated."""
MAX_TICK_COUNT = 12
SUPERSCRIPT_TRANSLATION = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SECONDS_PER_MINUTE, SECONDS_PER_HOUR = 60, 3600
TICK_INTERVALS_SECONDS = (
    *(1, 2, 5, 15, 30),
    *(minutes * SECONDS_PER_MINUTE for minutes in (1, 2, 5, 15, 30)),
    *(hours * SECONDS_PER_HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * SECONDS_PER_DAY for days in (1, 2, 7, 14)),
)
"""The tick intervals of a date axis that are shorter than a month."""
TICK_INTERVALS_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000)


def _list_multiples(lower: float, upper: float, step: float) -> list[float]:
    """Return the multiples of `step` from `lower` to `upper` inclusive, with a tolerance for rounding error."""
    return [factor * step for factor in range(math.ceil(lower / step - 1e-9), math.floor(upper / step + 1e-9) + 1)]


def _compute_exponent(value: float) -> int:
    """Return the decimal exponent of the positive `value`, with a tolerance for rounding error."""
    return math.floor(math.log10(value) + 1e-9)


def _format_scientific(value: float, decimal_count: int) -> str:
    """Format `value` as in 2.5×10⁻⁶, omitting trailing zeros and a mantissa of 1."""
    mantissa, exponent = f"{value:.{decimal_count}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa
    prefix = "" if mantissa == "1" else f"{mantissa}×"
    return f"{prefix}10{str(int(exponent)).translate(SUPERSCRIPT_TRANSLATION)}".replace("-", "−")


def _format_fixed(value: float, decimal_count: int, max_magnitude: float) -> str:
    """Format `value` in fixed-point notation. The axis's `max_magnitude` decides on thousands separators."""
    separator = "," if max_magnitude >= 1e4 else ""
    # Adding 0.0 converts a negative zero to zero.
    return f"{value + 0.0:{separator}.{max(decimal_count, 0)}f}".replace("-", "−")


def _format_linear_label(value: float, step: float, max_magnitude: float) -> str:
    """Format `value` with just enough digits to distinguish ticks that are `step` apart."""
    step_exponent = _compute_exponent(step)
    if max_magnitude >= 1e-4 and (max_magnitude < 1e7 or 100 * step < max_magnitude < 1e15):
        return _format_fixed(value, -step_exponent, max_magnitude)
    return _format_scientific(value, max(math.floor(math.log10(max_magnitude)) - step_exponent, 0)) if value else "0"


def _generate_linear_candidates(lower: float, upper: float, *, is_integer: bool = False) -> Iterator[list[Tick]]:
    """Yield tick sets whose step is 1, 2 or 5 times a power of ten."""
    min_step = max((upper - lower) / MAX_TICK_COUNT, 1 if is_integer else 1e-305)
    min_exponent = math.floor(math.log10(min_step))
    for exponent, mantissa in product(range(min_exponent, min_exponent + 3), (1, 2, 5)):
        step = mantissa * 10.0**exponent
        if (upper - lower) / step <= 2 * MAX_TICK_COUNT + 1:
            values = _list_multiples(lower, upper, step)
            yield [(value, _format_linear_label(value, step, max(-lower, upper))) for value in values]


def _list_log_values(lower: float, upper: float, mantissas: Sequence[int], stride: int = 1) -> list[float]:
    """Return `mantissas` times every `stride`-th power of ten, from `lower` to `upper` inclusive."""
    exponents = range(math.floor(math.log10(lower)), math.ceil(math.log10(upper)) + 1)
    values = (mantissa * 10.0**exponent for exponent in exponents if exponent % stride == 0 for mantissa in mantissas)
    return [value for value in values if lower <= value <= upper]


def _label_log_values(values: list[float]) -> list[Tick]:
    """Return ticks at the ascending `values`, either all in scientific or all in fixed-point notation."""
    if values and not (values[0] > 0.9e-4 and values[-1] < 1.1e5):
        return [(value, _format_scientific(value, 0)) for value in values]
    return [(value, _format_fixed(value, -_compute_exponent(value), values[-1])) for value in values]


def _generate_log_candidates(lower: float, upper: float) -> Iterator[list[Tick]]:
    """Yield tick sets for a log axis: linear ticks over a narrow range, then subdivided decades, then decades."""
    if upper / lower < 8:
        yield from _generate_linear_candidates(lower, upper)
    if upper / lower < 300:
        for mantissas in ((1, 2, 5), (1, 3)):
            yield _label_log_values(_list_log_values(lower, upper, mantissas))
    for stride in (1, 2, 3, 5, 10, 20, 50, 100):
        yield _label_log_values(_list_log_values(lower, upper, (1,), stride))


def _generate_date_candidates(time_encoding: TimeEncoding, lower: float, upper: float) -> Iterator[list[Tick]]:
    """Yield tick sets at calendar intervals, or numeric ones if the range is too short or outside `datetime`'s."""
    start, end = time_encoding.to_timestamp(lower), time_encoding.to_timestamp(upper)
    if end - start < 3 or not -6e10 < start < end < 2.5e11:
        yield from _generate_linear_candidates(lower, upper)
        return
    seconds_per_unit = time_encoding.to_timestamp(1) - time_encoding.origin

    def build_tick(timestamp: float, date_format: str) -> Tick:
        label = (UNIX_EPOCH + timedelta(seconds=timestamp)).strftime(date_format)
        return (timestamp - time_encoding.origin) / seconds_per_unit, label

    for interval in TICK_INTERVALS_SECONDS:
        if (end - start) / interval <= MAX_TICK_COUNT:
            time_format = "%H:%M:%S" if interval < SECONDS_PER_MINUTE else "%H:%M"
            # Timestamps close to the epoch are times of day without a date.
            has_date = interval >= SECONDS_PER_DAY or end > 2 * SECONDS_PER_DAY or start < -SECONDS_PER_DAY
            yield [
                build_tick(timestamp, "%d %b" if has_date and timestamp % SECONDS_PER_DAY == 0 else time_format)
                for timestamp in _list_multiples(start, end, interval)
            ]
    start_date, end_date = (UNIX_EPOCH + timedelta(seconds=timestamp) for timestamp in (start, end))
    # Months are counted from January of year 0. The first tick is in the month after `start_date`.
    first_month, last_month = start_date.year * 12 + start_date.month, end_date.year * 12 + end_date.month - 1
    for interval in TICK_INTERVALS_MONTHS:
        months = _list_multiples(first_month, last_month, interval)[: MAX_TICK_COUNT + 1]
        dates = [datetime(int(month) // 12, int(month) % 12 + 1, 1) for month in months]
        yield [build_tick((date - UNIX_EPOCH).total_seconds(), "%Y" if interval >= 12 else "%b %Y") for date in dates]


def _generate_candidates(axis: Axis, lower: float, upper: float) -> Iterator[list[Tick]]:
    """Return the candidate tick sets for the kind of `axis`, from dense to sparse."""
    if axis.time_encoding:
        return _generate_date_candidates(axis.time_encoding, lower, upper)
    if axis.is_log:
        return _generate_log_candidates(lower, upper)
    return _generate_linear_candidates(lower, upper, is_integer=axis.has_integer_ticks or bool(axis.category_labels))


def _select_ticks(axis: Axis, lower: float, upper: float, axis_length: float, *, is_vertical: bool) -> list[Tick]:
    """Return the densest candidate that fits in `axis_length`, or else the sparsest that has at least two ticks."""
    categories = axis.category_labels
    max_tick_count = 2 * MAX_TICK_COUNT if axis.has_integer_ticks else MAX_TICK_COUNT
    label_spacing = 1.0 if axis.has_integer_ticks or categories else 2.2
    ticks: list[Tick] = []
    for candidate in _generate_candidates(axis, lower, upper):
        if categories:
            candidate = [(value, categories[int(value)]) for value, _ in candidate if 0 <= value < len(categories)]
        if len(candidate) < 2 and ticks:
            break
        ticks = candidate
        max_label_length = max((len(label) for _, label in ticks), default=0)
        length_per_tick = 2.4 if is_vertical else 0.62 * max_label_length + label_spacing
        if len(ticks) <= max_tick_count and len(ticks) * length_per_tick <= axis_length:
            break
    return ticks


def generate_ticks(axis: Axis, lower: float, upper: float, axis_length: float, *, is_vertical: bool) -> list[Tick]:
    """Return the major ticks between the data values `lower` and `upper` whose labels fit in `axis_length`.

    `axis_length` is in font sizes. Label widths are estimated from character counts, so they do not depend on a font.
    """
    if not upper - lower > 1e-15 * max(-lower, upper):
        return []
    if axis.linear_threshold and lower < axis.linear_threshold:
        log_ticks = generate_ticks(axis, axis.linear_threshold, upper, 0.85 * axis_length, is_vertical=is_vertical)
        return [(0.0, "0"), *log_ticks] if lower <= 0 <= upper else log_ticks
    if axis.category_labels and not is_vertical:
        # Prefer a truncated label on every category to full labels on some of them.
        max_label_length = int((axis_length / max(upper - lower, 1) - 0.5) / 0.58)
        if max_label_length >= MIN_LABEL_LENGTH:
            return [
                (float(index), label if len(label) <= max_label_length else f"{label[: max_label_length - 1]}…")
                for index, label in enumerate(axis.category_labels)
                if lower <= index <= upper
            ]
    return _select_ticks(axis, lower, upper, axis_length, is_vertical=is_vertical)


def generate_minor_ticks(axis: Axis, lower: float, upper: float) -> list[float]:
    """Return the values of the unlabeled ticks. Only a log axis that spans about one to nine decades has any."""
    lower = max(lower, axis.linear_threshold or 0)
    if not axis.is_log or not 0 < 8 * lower <= upper <= 1e9 * lower:
        return []
    exponents = range(math.floor(math.log10(lower)), math.ceil(math.log10(upper)))
    values = (mantissa * 10.0**exponent for exponent, mantissa in product(exponents, range(1, 10)))
    return [value for value in values if lower <= value <= upper]


def format_axis_value(axis: Axis, value: float) -> str:
    """Format `value` for a tooltip: as a date, a category label, or a number that resolves the range of `axis`."""
    if axis.time_encoding:
        return format_timestamp(axis.time_encoding.to_timestamp(value))
    if axis.category_labels and 0 <= round(value) < len(axis.category_labels):
        return axis.category_labels[round(value)]
    extra_digits = 0 if axis.is_log else math.log10(max(abs(value) / (axis.limits[1] - axis.limits[0]), 1))
    return f"{value:.{min(5 + int(extra_digits), 16)}g}"

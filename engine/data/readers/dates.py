"""Parsing of dates to seconds since the Unix epoch, and of times without a date to seconds since midnight.

A digit template is a text with every digit replaced by 9. Texts with the same template have their fields at the same
offsets, so a pattern is matched once for each template, and the digits are then converted as arrays.

`seconds_by_order` is always an array of shape (3, text_count), with a row for each of `DATE_ORDERS`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from engine.arrays import FloatArray, IntArray
from engine.data.cell_text import SECONDS_PER_DAY, UNIX_EPOCH
from engine.data.table import DateOrder
from engine.errors import InputError

DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
DIGIT_TEMPLATE_TRANSLATION = str.maketrans("012345678", "9" * 9)

_MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär märz mrz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
"""The English, German, French and Spanish names and abbreviations of each month."""
_MONTH_BY_NAME = frozendict({name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()})
_UTC_OFFSET_HOURS = frozendict(z=0, utc=0, gmt=0, cet=1, cest=2, est=-5, edt=-4, pst=-8, pdt=-7)
"""The offsets of the time zone abbreviations that have only one common meaning."""

# These regexes match digit templates.
_MONTH_NAME_REGEX = rf"(?P<month_name>{'|'.join(_MONTH_BY_NAME)})\.?"
_DAY_REGEX = r"(?P<day>99?)(?:st|nd|rd|th|\.)?"
_WEEKDAY_REGEX = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_MERIDIEM_REGEX = r"(?:\s?(?P<meridiem>[ap])\.?m\.?)?"
_OFFSET_REGEX = r"(?: ?(?P<offset_sign>[+-])(?P<offset_hour>99?)(?::?(?P<offset_minute>99))?)?"
_ZONE_REGEX = rf"(?: ?(?P<zone>{'|'.join(_UTC_OFFSET_HOURS)}))?{_OFFSET_REGEX}"
_SECOND_REGEX = r"(?P<second>99)(?:[.,](?P<fraction>9{1,9})9*)?"
_AFTER_HOUR_REGEX = rf":(?P<minute>99)(?::{_SECOND_REGEX})?{_MERIDIEM_REGEX}"
_TIME_REGEX = rf"(?P<hour>99?){_AFTER_HOUR_REGEX}{_ZONE_REGEX}"
_DATE_REGEXES = (
    r"(?P<year>9999)(?P<separator>[-/.])(?P<month>99?)(?P=separator)(?P<day>99?)",
    r"(?P<first>99?)(?P<separator>[-/.]) ?(?P<middle>99?)(?P=separator) ?(?P<year>9999|99)",  # Depends on the order.
    rf"{_DAY_REGEX}[-/ ]?{_MONTH_NAME_REGEX}[-/, ]*(?P<year>9999|99)",
    rf"{_MONTH_NAME_REGEX}[-/ ]+{_DAY_REGEX}[-/, ]+(?P<year>9999|99)",
    rf"(?P<year>9999)[-/ ]{_MONTH_NAME_REGEX}[-/ ]{_DAY_REGEX}",
)
_TEMPLATE_REGEXES = (
    # A date with an optional time.
    *(rf"{_WEEKDAY_REGEX}{date_regex}(?:(?:[t_]|,? +| at ){_TIME_REGEX})?" for date_regex in _DATE_REGEXES),
    # The basic format of ISO 8601, and the format of C's asctime.
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)t(?P<hour>99)(?P<minute>99)(?:{_SECOND_REGEX})?{_ZONE_REGEX}",
    rf"{_WEEKDAY_REGEX}{_MONTH_NAME_REGEX} +{_DAY_REGEX} {_TIME_REGEX} (?P<year>9999)",
    # A month and a year.
    r"(?P<year>9999)[-/](?P<month>99)",
    r"(?P<month>99?)[-/](?P<year>9999)",
    rf"{_MONTH_NAME_REGEX}[-/, ]+(?P<year>9999)",
    rf"(?P<year>9999)[-/ ]{_MONTH_NAME_REGEX}",
    # A time or a duration. The second form is OpenDocument's.
    rf"(?P<minus>-)?(?P<hour>9{{1,7}}){_AFTER_HOUR_REGEX}",
    rf"(?P<minus>-)?pt(?P<hour>9{{1,7}})h(?P<minute>99)m{_SECOND_REGEX}s",
    r"(?P<minute>99?):(?P<second>99)[.,](?P<fraction>9{1,9})",
)


@lru_cache(maxsize=1024)
def match_date_template(template: str) -> re.Match[str] | None:
    """Return the match of the first date or time format that fits the digit `template`, or None."""
    if "99" not in template or len(template) > 60:
        return None
    matches = (re.fullmatch(regex, template, re.IGNORECASE) for regex in _TEMPLATE_REGEXES)
    return next(filter(None, matches), None)


def is_time_of_day(template: str) -> bool:
    """Return whether the digit `template` is that of a time without a date."""
    match = match_date_template(template)
    return match is not None and "year" not in match.re.groupindex


def group_by_digit_template(texts: Sequence[str]) -> dict[str, IntArray]:
    """Return the indices into `texts` for each digit template that occurs."""
    if not texts:
        return {}
    joined_templates = "\0".join(texts).translate(DIGIT_TEMPLATE_TRANSLATION)
    first_template = joined_templates[: len(texts[0])]
    # Fast path: all texts have the same template.
    if joined_templates + "\0" == (first_template + "\0") * (len(joined_templates) // (len(first_template) + 1) + 1):
        return {first_template: np.arange(len(texts))}
    indices_by_template: defaultdict[str, list[int]] = defaultdict(list)
    for index, template in enumerate(joined_templates.split("\0")):
        indices_by_template[template].append(index)
    return {template: np.array(indices) for template, indices in indices_by_template.items()}


def parse_in_all_orders(texts: Sequence[str], expects_time_of_day: bool | None = None) -> FloatArray:
    """Return `seconds_by_order` for `texts`, with NaN where a text is not a valid date in that order.

    Args:
        texts: The cells to parse.
        expects_time_of_day: True accepts only times without a date, and False only dates, because the two have
            different origins. None accepts both.
    """
    seconds_by_order = np.full((len(DATE_ORDERS), len(texts)), np.nan)
    for template, indices in group_by_digit_template(texts).items():
        if (match := match_date_template(template)) and expects_time_of_day in (None, is_time_of_day(template)):
            matching_texts = texts if len(indices) == len(texts) else [texts[index] for index in indices.tolist()]
            characters = np.frombuffer("".join(matching_texts).encode("ascii", "replace"), np.uint8)
            seconds_by_order[:, indices] = _parse_template_fields(match, characters.reshape(len(indices), -1))
    return seconds_by_order


def _parse_template_fields(match: re.Match[str], characters: NDArray[np.uint8]) -> FloatArray:
    """Convert texts that share the template of `match` to seconds.

    Args:
        match: The result of `match_date_template`.
        characters: The ASCII codes of the texts, shape (text_count, template_length).

    Returns:
        An array of shape (3, text_count) if the template depends on the date order, and otherwise (text_count,).
    """
    fields = {name: text for name, text in match.groupdict().items() if text}

    def parse_field(name: str, default: int = 0) -> IntArray:
        if name not in fields:
            return np.full(len(characters), default)
        digits = characters[:, slice(*match.span(name))].astype(np.int64) - ord("0")
        values: IntArray = digits @ 10 ** np.arange(len(fields[name]))[::-1]
        return values

    hour, minute, second = parse_field("hour"), parse_field("minute"), parse_field("second")
    is_valid = (minute < 60) & (second <= 60)
    if "meridiem" in fields:
        is_valid &= hour <= 12
        hour = hour % 12 + (12 if fields["meridiem"] in "pP" else 0)
    offset_minutes = parse_field("offset_hour") * 60 + parse_field("offset_minute")
    utc_offset = offset_minutes * (-60 if fields.get("offset_sign") == "-" else 60)
    utc_offset += 3600 * _UTC_OFFSET_HOURS[fields.get("zone", "z").lower()]
    fraction = parse_field("fraction") / 10 ** len(fields.get("fraction", ""))
    time_seconds: FloatArray = np.where(is_valid, hour * 3600 + minute * 60 + second - utc_offset + fraction, np.nan)
    if "year" not in fields:
        return -time_seconds if "minus" in fields else time_seconds

    time_seconds[hour > 24] = np.nan
    year, has_two_digit_year = parse_field("year"), len(fields["year"]) == 2
    if "first" not in fields:
        month = parse_field("month", default=_MONTH_BY_NAME.get(fields.get("month_name", "").lower(), 0))
        return time_seconds + _compute_midnight(year, month, parse_field("day", default=1), has_two_digit_year)

    first, middle, last = parse_field("first"), parse_field("middle"), year
    can_start_with_year = has_two_digit_year and len(fields["first"]) == 2
    midnight_by_order = [
        _compute_midnight(last, middle, first, has_two_digit_year),
        _compute_midnight(last, first, middle, has_two_digit_year),
        _compute_midnight(first, middle, last, has_two_digit_year) if can_start_with_year else np.nan * time_seconds,
    ]
    return time_seconds + np.stack(midnight_by_order)


def _compute_midnight(year: IntArray, month: IntArray, day: IntArray, has_two_digit_year: bool) -> FloatArray:
    """Return the seconds from the Unix epoch to the start of each date, or NaN where the date is invalid."""
    if has_two_digit_year:
        year = year + np.where(year < 69, 2000, 1900)  # The POSIX convention.
    epoch_months = (year - 1970) * 12 + month - 1
    month_start, month_end = (
        months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for months in (epoch_months, epoch_months + 1)
    )
    is_valid_month = (year >= 1000) & (year < 3000) & (month >= 1) & (month <= 12)
    is_valid = is_valid_month & (day >= 1) & (day <= month_end - month_start)
    seconds: FloatArray = np.where(is_valid, (month_start + day - 1.0) * SECONDS_PER_DAY, np.nan)
    return seconds


def find_possible_orders(texts: Sequence[str]) -> list[DateOrder]:
    """Return the date orders that are plausible for `texts` and give distinct results, by ascending time span.

    The list is empty if no text depends on the order.
    """
    seconds_by_order = parse_in_all_orders(texts)
    indices = find_order_dependent_indices(seconds_by_order)
    if not len(indices):
        return []
    seconds_by_order = seconds_by_order[:, indices]
    is_valid = ~np.isnan(seconds_by_order)
    valid_counts = is_valid.sum(axis=1)
    is_valid_in_best_order = is_valid[valid_counts.argmax()]
    # An order is ruled out if the texts that it parses are a strict subset of those that the best order parses.
    is_plausible = (valid_counts == valid_counts.max()) | (is_valid & ~is_valid_in_best_order).any(axis=1)
    seconds = {order: seconds_by_order[index] for index, order in enumerate(DATE_ORDERS) if is_plausible[index]}
    time_spans = {order: np.nanmax(values) - np.nanmin(values) for order, values in seconds.items()}
    if "dmy" in time_spans and re.search(r"\d\. ?\d+\. ?\d", texts[indices[0]]):
        time_spans.pop("mdy", None)  # No locale writes month.day.year.
    if "ymd" in time_spans and time_spans["ymd"] > min(time_spans.values()):
        del time_spans["ymd"]  # A leading two-digit year is rare, so it must give the shortest span to be considered.
    orders: list[DateOrder] = []
    for order in sorted(time_spans, key=time_spans.__getitem__):
        if not any(np.array_equal(seconds[order], seconds[other_order], equal_nan=True) for other_order in orders):
            orders.append(order)
    return orders


def find_order_dependent_indices(seconds_by_order: FloatArray) -> IntArray:
    """Return the indices of the texts that are valid in some order, but do not have the same value in all orders."""
    is_order_independent = (seconds_by_order[0] == seconds_by_order[1]) & (seconds_by_order[0] == seconds_by_order[2])
    return np.flatnonzero(~is_order_independent & ~np.isnan(seconds_by_order).all(axis=0))


def select_representative_indices(seconds_by_order: FloatArray) -> IntArray:
    """Return the indices of a few order-dependent dates that constrain the order as much as all of them do.

    These are the earliest and the latest date in each order, and one date for each pattern of invalid and equal values.
    """
    is_invalid = np.isnan(seconds_by_order)
    equals_previous_order = seconds_by_order == np.roll(seconds_by_order, 1, axis=0)
    pattern_codes = np.packbits(np.vstack([is_invalid, equals_previous_order]), axis=0)[0]
    earliest_indices = np.where(is_invalid, np.inf, seconds_by_order).argmin(axis=1)
    latest_indices = np.where(is_invalid, -np.inf, seconds_by_order).argmax(axis=1)
    return np.unique(np.concatenate([np.unique(pattern_codes, return_index=True)[1], earliest_indices, latest_indices]))


def find_most_ambiguous_date(texts: Sequence[str], orders: Sequence[DateOrder]) -> tuple[int, list[str]]:
    """Return the index of the text on which `orders` disagree most, and its formatted date in each order."""
    seconds = parse_in_all_orders(texts)[[DATE_ORDERS.index(order) for order in orders]]
    dates_by_text = [list(map(_format_date, text_seconds)) for text_seconds in seconds.T.tolist()]
    return max(enumerate(dates_by_text), key=lambda item: len(set(item[1])))


def _format_date(seconds: float) -> str:
    if np.isnan(seconds):
        return "no date"
    timestamp = UNIX_EPOCH + timedelta(seconds=seconds)
    return f"{timestamp.day} {timestamp:%B %Y}"


def parse_dates(texts: Sequence[str], order: DateOrder | None) -> FloatArray:
    """Parse dates or times that the user typed, and return seconds of shape (text_count,).

    Raises:
        InputError: If a text is not a date or a time, or if `order` is None and the texts do not determine it.
    """
    texts = [text.replace("\0", "").strip() for text in texts]
    orders = [order] if order else find_possible_orders(texts) or ["ymd"]
    if len(orders) > 1:
        index, candidate_dates = find_most_ambiguous_date(texts, orders)
        raise InputError(f"{texts[index]} may be {' or '.join(candidate_dates)}. Write it as year-month-day.")
    seconds: FloatArray = parse_in_all_orders(texts)[DATE_ORDERS.index(orders[0])]
    for text, value in zip(texts, seconds, strict=True):
        if np.isnan(value):
            raise InputError(f"{text!r} is not a date or a time. Write it like 2024-03-31 or 2024-03-31 14:30.")
    return seconds


def unwrap_midnight(seconds: FloatArray) -> bool:
    """Add a day, in place, at each point where the times of day in `seconds` wrap around at midnight.

    Nothing is changed unless every decrease is between 18 and 24 hours. Return whether `seconds` was changed.
    """
    valid_indices = np.flatnonzero(~np.isnan(seconds))
    increments = np.diff(seconds[valid_indices])
    is_decrease = increments < 0
    if (
        not is_decrease.any()
        or increments[is_decrease].max() > -0.75 * SECONDS_PER_DAY
        or increments.min() < -SECONDS_PER_DAY
    ):
        return False
    seconds[valid_indices[1:]] += np.cumsum(is_decrease) * SECONDS_PER_DAY
    return True

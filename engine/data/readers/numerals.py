"""Parsing of formatted numbers: either decimal mark, thousands separators, currency symbols and units."""

import math
import re
from typing import Literal, NamedTuple

type DecimalMark = Literal[".", ","]

CURRENCY_REGEX = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺¢]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD)(?= ))"
_UNIT_SYMBOL_REGEX = (
    r"[pnuµμmcdhkMG]?(?:m|g|s|A|K|V|W|J|N|L|l|M|Hz|Pa|bar|mol|eV|Wh|Ω|[Oo]hms?|rad|S|F|Torr)|°.?|C"
    r"|sec|min|h|hrs?|d|days?|yrs?|years?|seconds|minutes|hours|Volts?|%\w*|ppm|ppb|rpm|psi|dB|counts|cps"
    r"|m?AU|a\.?u\.?|in|ft|lbs?|mph|units?|USD|EUR|[$€£]|TS|RN|-+|1|#|bits|m?V vs.*"
    r"|[Dd]eg ?[CF]?|percent|degrees|hh:mm\S*|[dmy]{2,4}[-/.][dmy]{2}[-/.].+"
)
UNIT_PATTERN = re.compile(rf"\[.*\]|\(.*\)|(?:{_UNIT_SYMBOL_REGEX})(?:\^?-?[\d²³])?(?:[/·* ]\w{{1,4}}(?:\^?-?\d)?)*")
"""Matches a known unit, such as `mg/L` or `m s-1`, or any text in brackets."""

_ASCII_TRANSLATION = str.maketrans("−–‒－＋．，％\u00a0\u202f\u2009’０１２３４５６７８９", "----+.,%   '0123456789")
_INTEGER_PATTERN = re.compile(r"[+-]?[0-9]+")
_INFINITY_PATTERN = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)
_SPREADSHEET_TEXT_PATTERN = re.compile(r"""="(.*)"|'(.*?)'?""")
"""Matches the notations that make a spreadsheet store a number as text: `="007"` and `'007`."""
_NUMERAL_PATTERN = re.compile(
    rf"""(?P<sign>[+-]?)\ ?(?:(?P<currency>{CURRENCY_REGEX})\ ?(?P<sign_after_currency>[+-]?))?
    (?P<digits>[.,]?[0-9](?:[0-9.,'\ ]*[0-9])?[.,]?)
    (?:(?:[eE]|[dD](?=[+-]|[0-9]{{2}})|\ ?[x×*]\ ?10\^)(?P<exponent>[+-]?[0-9]+))?
    (?P<trailing_sign>-?)
    \ ?(?P<unit>[%‰]|{CURRENCY_REGEX}|°|(?:°\ ?)?[^\W\d_]{{1,8}}(?:[/·^][\w^-]{{1,6}}){{0,3}})?""",
    re.VERBOSE,
)


def _compile_digits_pattern(decimal_mark: str, thousands_separator: str) -> re.Pattern[str]:
    """Return a pattern for an unsigned decimal whose integer part is ungrouped, or grouped in a valid way."""
    western_grouping = rf"[1-9]\d{{0,2}}([{thousands_separator}' ])\d{{3}}(?:\1\d{{3}})*"
    indian_grouping = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands_separator == "," else ""
    return re.compile(rf"(?:\d*|{western_grouping}{indian_grouping})(?:[{decimal_mark}]\d*)?")


_DECIMAL_POINT_PATTERN = _compile_digits_pattern(decimal_mark=".", thousands_separator=",")
_DECIMAL_COMMA_PATTERN = _compile_digits_pattern(decimal_mark=",", thousands_separator=".")


class NumericCellText(str):
    """The text of a numeric workbook cell, whose decimal mark is known to be a point."""

    __slots__ = ()


class ParsedNumeral(NamedTuple):
    """The value of a numeral under each decimal mark. At least one of the two values is not None."""

    decimal_point_value: float | None
    """The value if the decimal mark is a point, or None if the text rules that out."""
    decimal_comma_value: float | None
    """The value if the decimal mark is a comma, or None if the text rules that out."""
    unit: str = ""
    """The unit or currency symbol that accompanies the number."""


def parse_numeral(text: str) -> ParsedNumeral | None:
    """Parse `text` under both decimal marks. Return None if it is not a number under either."""
    if isinstance(text, NumericCellText) or _INTEGER_PATTERN.fullmatch(text):
        return ParsedNumeral(float(text), float(text))
    if not text.isascii():
        text = text.translate(_ASCII_TRANSLATION)
    if text.startswith(("=", "'")) and (wrapper_match := _SPREADSHEET_TEXT_PATTERN.fullmatch(text)):
        text = wrapper_match[1] or wrapper_match[2] or ""
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]  # Accounting notation for a negative number.
    match = _NUMERAL_PATTERN.fullmatch(text)
    if match is None:
        infinity = -math.inf if text.startswith("-") else math.inf
        return ParsedNumeral(infinity, infinity) if _INFINITY_PATTERN.fullmatch(text) else None
    sign, currency, sign_after_currency, digits, exponent, trailing_sign, unit = match.groups("")
    sign += sign_after_currency + trailing_sign
    is_list_item = digits.endswith(".") and unit.isalpha()  # For example, "2. Married".
    if len(sign) > 1 or (currency and unit) or is_list_item:
        return None

    def parse_value(digits_pattern: re.Pattern[str], thousands_separator: str) -> float | None:
        if not digits_pattern.fullmatch(digits) or (exponent and thousands_separator in digits):
            return None
        mantissa = digits.replace(thousands_separator, "").replace(" ", "").replace("'", "").replace(",", ".")
        return float(f"{sign}{mantissa}e{exponent or 0}")

    point_value = parse_value(_DECIMAL_POINT_PATTERN, thousands_separator=",")
    comma_value = parse_value(_DECIMAL_COMMA_PATTERN, thousands_separator=".")
    if point_value is None and comma_value is None:
        return None
    return ParsedNumeral(point_value, comma_value, currency or unit)

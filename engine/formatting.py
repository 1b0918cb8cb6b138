"""Formatting of numbers, lists and sentences for user-facing text."""

import math
import re
from collections.abc import Iterable


def join_with_and(items: list[str]) -> str:
    """Join `items` as an English list: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalize_first(text: str) -> str:
    """Convert the first character to upper case. Unlike `str.capitalize`, this preserves acronyms: "The 4PL"."""
    return text[:1].upper() + text[1:]


def lowercase_first(text: str) -> str:
    """Convert the first character to lower case, leaving the others unchanged."""
    return text[:1].lower() + text[1:]


def join_quoted(names: Iterable[str], separator: str = ", ") -> str:
    """Enclose each of `names` in typographic quotation marks, and join them with `separator`."""
    return separator.join(f"“{name}”" for name in names)


def join_sentences(*sentences: str | None) -> str:
    """Join `sentences` with spaces, skipping any that is empty or None."""
    return " ".join(filter(None, sentences))


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with up to six significant digits: 0.95 gives "95%"."""
    return f"{100 * fraction:.6g}%"


def format_with_uncertainty(value: float, uncertainty: float) -> str:
    """Format "value ± uncertainty", with two significant digits of `uncertainty` and `value` rounded to match.

    Only `value` is formatted if either number is not finite, or if `uncertainty` is not positive.
    """
    if not (math.isfinite(value) and 0 < uncertainty < math.inf):
        return f"{value:.4g}"
    last_digit_exponent = math.floor(math.log10(uncertainty)) - 1
    if -7 < last_digit_exponent < 5:
        format_spec = f".{max(-last_digit_exponent, 0)}f"
        return " ± ".join(format(round(number, -last_digit_exponent), format_spec) for number in (value, uncertainty))
    first_digit_exponent = math.floor(math.log10(abs(value) or uncertainty))
    significant_digits = max(first_digit_exponent - last_digit_exponent + 1, 1)
    return f"{value:.{significant_digits}g} ± {uncertainty:.2g}"


def format_number(value: float, significant_digits: int = 4) -> str:
    """Format `value` for display, rounded to `significant_digits`.

    Below 1e9, the integer part is never shortened. NaN is formatted as a dash, and infinity as "∞".
    """
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (significant_digits - 1) <= abs(value) < 1e9:
        return f"{value:.0f}"
    # Adding 0.0 converts -0.0 to 0.0.
    text = f"{value + 0.0:.{significant_digits}g}"
    if significant_digits >= 12 or float(text) == value:
        return text
    # A rounded value keeps its trailing zeros, so that the numbers in a table column align.
    return f"{value:#.{significant_digits}g}".replace(".e", "e").rstrip(".")


def normalize_words(text: str) -> str:
    """Return the alphabetic words of `text` in lower case, separated by single spaces.

    Camel case is split into words: "DoubleBlank_2" gives "double blank".
    """
    spaced_text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=QC)(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+", spaced_text.casefold()))

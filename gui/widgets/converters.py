"""Conversions between the text of a line edit and the value that it is bound to."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.data.user_input import parse_integer, parse_number


@dataclass(frozen=True)
class TextConverter[V]:
    """A parser and a formatter for values of type `V`."""

    parse: Callable[[str], V]
    """Raises `InputError` for invalid text."""
    format: Callable[[V], str] = str

    def to_optional(self) -> TextConverter[V | None]:
        """Return a converter that also maps blank text to None, and None to blank text."""
        return TextConverter(
            lambda text: self.parse(text) if text.strip() else None,
            lambda value: "" if value is None else self.format(value),
        )


TEXT_CONVERTER = TextConverter(str.strip)
INTEGER_CONVERTER = TextConverter(parse_integer)
FLOAT_CONVERTER = TextConverter(parse_number, lambda value: f"{value:.15g}")
PERCENT_CONVERTER = TextConverter(
    lambda text: parse_number(text.strip().removesuffix("%")) / 100, lambda fraction: f"{100 * fraction:.12g}%"
)
"""Displays a fraction as a percentage."""

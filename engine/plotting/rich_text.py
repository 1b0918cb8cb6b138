r"""Markup for subscripts, superscripts and Greek letters in titles, such as EC_{50}, m^{2} and \mu.

Only `parse_markup` interprets markup. Any other string, such as a column name, is displayed literally.
"""

import html
import re
import unicodedata
from collections.abc import Mapping
from itertools import batched, groupby
from operator import itemgetter

MARKUP_HELP_TEXT = r"Type EC_{50} for a subscript, m^{2} for a superscript, and \mu or \Delta for Greek."
SCRIPT_PATTERN = re.compile(r"([_^])\{([^{}]*)\}")
GREEK_LETTERS = frozendict(
    (unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"), letter)
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
)
"""The lowercase Greek letters by their LaTeX names."""
SYMBOLS_BY_NAME = (
    GREEK_LETTERS
    | {name.title(): letter.upper() for name, letter in GREEK_LETTERS.items()}
    | {"pm": "±", "times": "×", "cdot": "·", "deg": "°"}
)
SYMBOL_PATTERN = re.compile(rf"\\({'|'.join(SYMBOLS_BY_NAME)})")
UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

type TextRun = tuple[str, int]
"""Consecutive characters with the same script level, and that level."""


class RichText(str):
    """A string with subscripts and superscripts, which acts as plain text in tables and tooltips."""

    script_levels: tuple[int, ...]
    """The level of each character: 1 for a superscript, -1 for a subscript and 0 for the baseline."""


def parse_markup(markup: str, substitutions: Mapping[str, str] = frozendict()) -> str:
    """Convert `markup` to a `RichText`.

    `substitutions` maps placeholder characters to strings that are inserted literally, after parsing.
    """
    # The split yields the leading text, then the operator, the content and the trailing text of each script.
    tokens = SCRIPT_PATTERN.split(SYMBOL_PATTERN.sub(lambda match: SYMBOLS_BY_NAME[match[1]], markup))
    text, levels = tokens[0], [0] * len(tokens[0])
    for operator, script, trailing_text in batched(tokens[1:], 3, strict=True):
        text += script.replace("-", "−") + trailing_text
        levels += [1 if operator == "^" else -1] * len(script) + [0] * len(trailing_text)
    fragments = [substitutions.get(character, character) for character in text]
    rich_text = RichText("".join(fragments))
    rich_text.script_levels = tuple(level for fragment, level in zip(fragments, levels, strict=True) for _ in fragment)
    return rich_text


def split_text_runs(text: str, start: int = 0, end: int | None = None) -> list[TextRun]:
    """Split `text[start:end]` into runs. Control characters, which are invalid in SVG, are replaced by spaces."""
    printable_text = UNPRINTABLE_PATTERN.sub(" ", text[start:end])
    if not isinstance(text, RichText):
        return [(printable_text, 0)]
    runs = groupby(zip(printable_text, text.script_levels[start:end], strict=True), key=itemgetter(1))
    return [("".join(character for character, _ in run), level) for level, run in runs]


def to_html(text: str) -> str:
    """Convert plain or rich `text` to escaped HTML."""
    templates = {0: "{}", 1: "<sup>{}</sup>", -1: "<sub>{}</sub>"}
    return "".join(templates[level].format(html.escape(run_text)) for run_text, level in split_text_runs(text))

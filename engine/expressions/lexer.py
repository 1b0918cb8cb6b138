"""Tokenization of formulas, and quoting of names and strings for use in them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from engine.errors import require

_SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_ASCII_DIGIT_TRANSLATION = str.maketrans(f"{_SUPERSCRIPT_DIGITS}₀₁₂₃₄₅₆₇₈₉⁻", "01234567890123456789-")
_KEYWORDS = ("and", "or", "not", "in", "where")
_OPERATOR_ALIASES = frozendict({
    "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "**": "^", "==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=",
    "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not",
})  # fmt: skip
_LETTER_REGEX = rf"[^\W\d{_SUPERSCRIPT_DIGITS}π]"
_TOKEN_REGEX = rf"""
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)
  | (?P<superscript>⁻?[{_SUPERSCRIPT_DIGITS}]+)
  | (?P<identifier>π|x[0-9₀-₉]+(?![0-9₀-₉_])|{_LETTER_REGEX}(?:{_LETTER_REGEX}|[0-9])*)
  | (?P<quoted_identifier>`(?:[^`]|``)*`)
  | (?P<string>"(?:[^"]|"")*"|'(?:[^']|'')*'|[“„][^“”]*[”“])
  | (?P<symbol>\*\*|[<>=!]=|<>|&&|\|\||\S)
"""


@dataclass(frozen=True)
class Token:
    """A lexical unit of a formula."""

    kind: Literal["number", "identifier", "quoted_identifier", "string", "symbol", "end"]
    """An identifier may name a function or a constant, unless it is quoted in backticks. Keywords are symbols."""
    text: str = ""
    """The normalized text: quotes are removed, digits are ASCII, and operator aliases are resolved."""


def tokenize(text: str, column_names: Collection[str]) -> Iterator[Token]:
    """Yield the tokens of `text`, without an end token.

    Each of `column_names` is a single identifier even if it contains periods or spaces, as `Sepal.Length` does.

    Raises:
        InputError: If a quote is not closed.
    """
    token_regex = rf"(?P<column>{_build_column_regex(text, column_names)})|{_TOKEN_REGEX}"
    for token_match in re.finditer(token_regex, text, re.IGNORECASE | re.VERBOSE):
        lexeme = token_match.group()
        match token_match.lastgroup:
            case "identifier" | "column" if lexeme.lower() in _KEYWORDS:
                yield Token("symbol", lexeme.lower())
            case "column":
                yield Token("identifier", lexeme)
            case "identifier" | "number" as kind:
                yield Token(kind, lexeme.translate(_ASCII_DIGIT_TRANSLATION))
            case "superscript":
                yield from (Token("symbol", "^"), Token("number", lexeme.translate(_ASCII_DIGIT_TRANSLATION)))
            case "quoted_identifier" | "string" as kind:
                yield Token(kind, _unquote(lexeme))
            case _:
                require(lexeme not in "`\"'“„", f"The formula opens a quotation with {lexeme} and does not close it.")
                yield Token("symbol", _OPERATOR_ALIASES.get(lexeme, lexeme))


def _build_column_regex(text: str, column_names: Collection[str]) -> str:
    """Return a regex for the column names that may occur unquoted in `text`. It prefers the longest match."""
    names = [name for name in column_names if re.fullmatch(r"[^\W\d][\w. ]*", name) and name.lower() in text.lower()]
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return rf"(?:{alternatives})(?!{_LETTER_REGEX}|[0-9])"


def _unquote(lexeme: str) -> str:
    """Remove the enclosing quotes of `lexeme`, and replace each doubled quote inside with a single one."""
    return lexeme[1:-1].replace(2 * lexeme[0], lexeme[0])


def quote_string_literal(text: str) -> str:
    """Return `text` in double quotes, with each double quote inside it doubled."""
    return '"' + text.replace('"', '""') + '"'


def quote_column_name(name: str) -> str:
    """Return `name` as it must be written in a formula: in backticks, unless it is a valid identifier."""
    is_valid_identifier = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _KEYWORDS
    return name if is_valid_identifier else "`" + name.replace("`", "``") + "`"

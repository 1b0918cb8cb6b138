"""Parsing of identifiers and string literals."""

import math

import pytest

from engine.expressions.lexer import quote_column_name, quote_string_literal
from engine.expressions.nodes import Identifier, NumberLiteral, StringLiteral
from engine.expressions.parser import parse_expression

COLUMN_NAMES = ["µ_max2", "Peak Area", "Sepal.Length", "Dose (µM)", "a`b", "or", "x2b", "m²", "1", "濃度"]


def test_column_name_shadows_constant():
    assert parse_expression("e") == NumberLiteral(math.e)
    assert parse_expression("e", ["e"]) == Identifier("e")


@pytest.mark.parametrize("name", COLUMN_NAMES)
def test_quoted_column_name_round_trips(name):
    assert parse_expression(quote_column_name(name), [name]) == Identifier(name)


@pytest.mark.parametrize("text", [f'{name}"' for name in COLUMN_NAMES])
def test_quoted_string_round_trips(text):
    assert parse_expression(quote_string_literal(text)) == StringLiteral(text)

"""Parsing of the numbers and prediction queries that the user enters."""

import pytest

from engine.data.source import DataSource
from engine.data.user_input import PredictionQuery, parse_integer, parse_number
from engine.errors import InputError
from engine.presentation.inference import predictions
from tests.support.factories import make_evaluator
from tests.support.readers import parse_table


def tabulate_inverse_query(query):
    """Return the table of inverse predictions for `query` on the line y = x, fitted for x from 0 to 8."""
    return make_evaluator(range(9), range(9), inverse_query=query).get(predictions.tabulate_inverse_predictions)


@pytest.mark.parametrize(("text", "expected"), [("1e-3", 0.001), ("1,5", 1.5), (" −0.5 ", -0.5), ("0,125", 0.125)])
def test_number_is_parsed(text, expected):
    assert parse_number(text) == expected


@pytest.mark.parametrize(("text", "expected"), [("1e6", 10**6), ("4,000", 4000)])
def test_integer_is_parsed(text, expected):
    assert parse_integer(text) == expected


def test_ambiguous_number_is_rejected():
    with pytest.raises(InputError, match="two ways"):
        parse_number("1,234")


def test_query_is_not_split_at_space():
    with pytest.raises(InputError, match="“1 500,5” is not a number"):
        tabulate_inverse_query(PredictionQuery("1 500,5"))


def test_query_from_file_preserves_row_identifiers():
    source = DataSource(parse_table("sample,signal\nU1,3\nU2,\nU3,-5\n", "unknowns.csv"))
    line_column, name_column, *_, note_column = tabulate_inverse_query(PredictionQuery(source=source)).columns
    rows = [
        [column.format_cell(row_index) for column in (line_column, name_column, note_column)] for row_index in range(3)
    ]
    assert rows == [["2", "U1", ""], ["3", "U2", "no value: signal is empty"], ["4", "U3", "extrapolated"]]

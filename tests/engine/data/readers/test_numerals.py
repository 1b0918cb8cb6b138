"""Parsing of formatted numbers, and detection of the decimal mark."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.readers import force_block_parsing, read_column, read_content


@pytest.mark.parametrize(
    ("cells", "expected_values", "expected_unit"),
    [
        (["3,25", "1,1E1", ",5"], [3.25, 11, 0.5], ""),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567], ""),
        (["1.234,5", "1.234"], [1234.5, 1234], ""),
        (["1 234,5", "1\u202f234", "1'234"], [1234.5, 1234, 1234], ""),
        (["0,123", "1,234"], [0.123, 1.234], ""),
        (["1.234", "2.345"], [1.234, 2.345], ""),
        (["−1.5", "(2.5)", "3.5-", "+4.", "１２"], [-1.5, -2.5, -3.5, 4, 12], ""),
        (["1.5D+03", "2d-1", "3×10^2"], [1500, 0.2, 300], ""),
        (["inf", "-Infinity", "1e999", "1e-300"], [np.inf, -np.inf, np.inf, 1e-300], ""),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4], "$"),
        (["1,5 €", "2 €"], [1.5, 2], "€"),
        (["12%", "5.5 %", "0.5", "0"], [12, 5.5, np.nan, 0], "%"),
        (["5 mg", "7mg", "2 g"], [5, 7, np.nan], "mg"),
        (["1", "2", "3", "5k", "1.2.3", "1_0"], [1, 2, 3, np.nan, np.nan, np.nan], ""),
        (["1", "NA", "?", "-", "#DIV/0!", "<0.05", "n.d.", ""], [1, *[np.nan] * 7], ""),
    ],
)
def test_formatted_numbers_are_parsed(cells, expected_values, expected_unit):
    column = read_column(*cells)
    assert (column.kind, column.unit, column.ambiguity) == ("number", expected_unit, None)
    assert_array_equal(column.values, expected_values)
    assert column.unparsed_cells == {
        row_index: cell for row_index, cell in enumerate(cells) if cell and np.isnan(expected_values[row_index])
    }


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ('"1,234"', ","), ("1.234", ";")])
def test_mark_before_three_digits_is_ambiguous(cell, separator):
    column = read_column(cell, "5", separator=separator)
    assert column.values[0] == 1.234
    assert "on line 2" in column.ambiguity.message

    resolved_columns = [
        read_column(cell, "5", separator=separator, options=resolution.read_options)
        for resolution in column.ambiguity.resolutions
    ]
    assert [(column.values[0], column.ambiguity) for column in resolved_columns] == [(1.234, None), (1234, None)]


def test_point_is_ambiguous_beside_three_digit_integers():
    assert "1.234 on line 3" in read_column("987", "1.234").ambiguity.message


@pytest.mark.parametrize("format_number", [repr, "{:,.25f}".format], ids=["shortest", "thousands separators"])
def test_block_parser_rounds_correctly(monkeypatch, format_number):
    expected = np.random.default_rng(0).lognormal(5, 4, 300).tolist()
    force_block_parsing(monkeypatch)
    assert read_column(*map(format_number, expected)).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("a;b\n1.234;2,5\n", 1234), ("a;b\n1,234;2.5\n", 1234), ("a;b\n1,234;2,5\n", 1.234)]
)
def test_decimal_mark_is_inferred_from_other_column(text, expected):
    assert read_content(text).columns[0].values[0] == expected


def test_specified_decimal_mark_is_enforced():
    assert read_column("1,5", "2.5", "3", decimal=",").unparsed_cells == {1: "2.5"}


def test_block_parser_matches_cell_parser_on_cells_with_units(monkeypatch):
    text = "a;b;c\n" + "".join(f"{index},5 mg;${index};{index}%\n" for index in range(200)) + "2 g;3;0,5\n"
    expected_columns = read_content(text).columns
    assert [column.values[199] for column in expected_columns] == [199.5, 199, 199]
    assert [column.unit for column in expected_columns] == ["mg", "$", "%"]

    force_block_parsing(monkeypatch, 1000)
    for actual, expected in zip(read_content(text).columns, expected_columns, strict=True):
        assert_array_equal(actual.values, expected.values)

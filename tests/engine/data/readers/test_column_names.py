"""Extraction of column names and units from the header."""

import pytest

from engine.data.table import AmbiguousInputError
from tests.support.readers import get_column_names, read_content


@pytest.mark.parametrize(
    ("content", "expected_titles"),
    [
        ("x;y\n[s];(µV)\n1;2\n", ["x (s)", "y (µV)"]),
        ("x,x,\n1,2,3\n", ["x", "x (2)", "Column 3"]),
        ("Time (s) Mass [g]\n1 2\n3 4\n", ["Time (s)", "Mass [g]"]),
        ("Flow rate   Back pressure\n1 2\n3 4\n", ["Flow rate", "Back pressure"]),
        ('"flow\nrate",y\n1,2\n', ["flow rate", "y"]),
        ("nm,220,230\n1,2.5,3.5\n2,4.5,5.5\n", ["nm", "220", "230"]),
        ("t,220 nm,230 nm\n1,2.5,3.5\n2,4.5,5.5\n", ["t", "220 nm", "230 nm"]),
        ("land,2019,2020\nChad,2.5,3.5\nPeru,4.5,5.5\n", ["land", "2019", "2020"]),
        ("#,y\n1,2\n", ["#", "y"]),
        ("T,RH\nDeg C,%\nAvg,Smp\n1,2\n", ["T (Deg C)", "RH (%)"]),
        ("x,Temp °C\n1,2\n".encode("cp1252"), ["x", "Temp °C"]),
    ],
)
def test_titles_are_built_from_header(content, expected_titles):
    assert [column.title for column in read_content(content).columns] == expected_titles


def test_incomplete_space_separated_units_are_ignored():
    table = read_content("Index   t   Value\n      [s]    [mW]\n1   0.5   2.5\n2   1.5   3.5\n")
    assert [column.title for column in table.columns] == ["Index", "t", "Value"]


def test_short_header_is_ambiguous():
    text = "a,b\n1,2,3\n4,5,6\n"
    with pytest.raises(AmbiguousInputError, match="2 names, but line 2 has 3") as exception_info:
        read_content(text)
    left_aligned, right_aligned = exception_info.value.ambiguity.resolutions
    assert get_column_names(read_content(text, left_aligned.read_options)) == ["a", "b", "Column 3"]
    assert get_column_names(read_content(text, right_aligned.read_options)) == ["Column 1", "a", "b"]

"""Separation of data rows from comments, repeated headers, totals and free text."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine.data.column_settings import find_column
from engine.data.table import LineRange
from tests.support.readers import get_skipped_line_numbers, read_content


def test_skipped_rows_are_listed_with_reasons():
    table = read_content('x,y,note\n1,2,"a\n\nb"\n\n# off\n2,3,c,d\nx,y,note\n3,?,"e\n4,5,f\npaused\n5\nSum,9,\n')
    assert table.line_numbers.tolist() == [2, 9, 10, 12]
    assert [(skipped_row.line, skipped_row.reason) for skipped_row in table.skipped_rows] == [
        (6, "a comment"),
        (7, "has 4 cells, and the table has 3"),
        (8, "a repeat of the header"),
        (11, "text, not a row of the table"),
        (13, "a total or summary row"),
    ]
    assert_array_equal(table.columns[1].values, [2, np.nan, 5, np.nan])
    assert table.columns[1].unparsed_cells == {1: "?"}


@pytest.mark.parametrize(
    "text",
    [
        "who,y\nAnn,1\nTotal protein,2\nBo,3\nMax,4\n",
        "what,x,y\nAlbumin,1,2\nProtein total,2,3\n% fat,3,4\n!odd,4,5\n",
        "level,x,y\n1,1,2\n2,2,3\n3,3,4\n\nQC,4,5\n",
    ],
)
def test_label_resembling_summary_or_comment_is_data(text):
    assert read_content(text).row_count == 4


def test_summary_rows_are_skipped():
    assert read_content("who,y\nAnn,1\nCy,2\nBo,3\nMean,2\nSD,1\n").row_count == 3


def test_subtotal_row_is_skipped():
    table = read_content("area,x,y\nNorth,1,2\nNorth,2,3\nNorth Total,3,5\nSouth,4,5\n")
    assert get_skipped_line_numbers(table) == [4]


@pytest.mark.parametrize(
    ("text", "expected_line_numbers"),
    [("id,y\n#1,1\n#2,2\n# paused\n#3,3\n", [2, 3, 5]), ("id,x,y\nS1,1,2\n#S2,2,3\nS3,3,4\n#4,4,5\n", [2, 4, 5])],
)
def test_number_sign_before_digit_is_not_comment(text, expected_line_numbers):
    assert read_content(text).line_numbers.tolist() == expected_line_numbers


def test_keep_lines_restores_skipped_rows():
    text = "who,x,y\na,1,2\n# b,2,3\nc,3,4,extra\nd,4,5\ne,5,6\nMean,6,7\n"
    assert get_skipped_line_numbers(read_content(text)) == [3, 4, 7]

    table = read_content(text, keep_lines=(LineRange(3, 4), LineRange(7, 99)))
    assert find_column(table, "x").values.tolist() == [1, 2, 3, 4, 5, 6]
    assert table.skipped_rows == ()

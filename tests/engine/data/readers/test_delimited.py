"""The reader for delimited text: dialects, surrounding metadata, quoting and explicit options."""

import pytest

from engine.data.table import AmbiguousInputError
from tests.support.readers import (
    force_block_parsing,
    get_column_names,
    get_column_values,
    get_skipped_line_numbers,
    parse_table,
    read_content,
)

X = [1, 2, 3]
Y = [2.5, -4.25, 1200.5]
DATA_LINES = "1,2.5\n2,-4.25\n3,1200.5\n"
CSV_TEXT = "x,y\n" + DATA_LINES
DECIMAL_COMMA_TEXT = "x;y\n1;2,5\n2;-4,25\n3;1200,5\n"
CONTENT_BY_VARIANT = frozendict(
    {
        "comma": CSV_TEXT,
        "semicolon": CSV_TEXT.replace(",", ";"),
        "tab": CSV_TEXT.replace(",", "\t"),
        "pipe": CSV_TEXT.replace(",", " | "),
        "markdown": "| x | y |\n|---|---|\n| 1 | 2.5 |\n| 2 | -4.25 |\n| 3 | 1200.5 |\n",
        "aligned": "  x       y\n---  ------\n  1     2.5\n  2   -4.25\n  3  1200.5\n",
        "comma and space": CSV_TEXT.replace(",", ", "),
        "comma and tab": CSV_TEXT.replace(",", ",\t"),
        "decimal commas": DECIMAL_COMMA_TEXT,
        "decimal commas between spaces": DECIMAL_COMMA_TEXT.replace(";", " "),
        "quoted decimal commas": 'x,y\n1,"2,5"\n2,"-4,25"\n3,"1.200,5"\n',
        "quoted": '"x","y"\n"1","2.5"\n"2", "-4.25"\n"3","1,200.5"\n',
        "carriage returns": CSV_TEXT.replace("\n", "\r"),
        "crlf": CSV_TEXT.replace("\n", "\r\n").rstrip(),
        "declared separator": "sep=:\n" + CSV_TEXT.replace(",", ":"),
        "title": "Run 7, second attempt\n\n" + CSV_TEXT,
        "padded title": "Run 7,\n,\n" + CSV_TEXT,
        "long metadata preamble": "".join(f"Setting {index},{index}\n" for index in range(500)) + CSV_TEXT,
        "numbers in the preamble": "Calibration\n10,0.5\n20,0.7\n\n" + CSV_TEXT,
        "preamble with another separator": "".join(f"Gain {index}, {index}\n" for index in range(30))
        + DECIMAL_COMMA_TEXT,
        "units": "x,y\ns,mV\n" + DATA_LINES,
        "dashes for units": "x,y\n-,-\n" + DATA_LINES,
        "header in a comment": "# made today\n# x y\n" + DATA_LINES.replace(",", " "),
        "comments": "# 5,6\nx,y\n# a,b\n1,2.5\n// 7,8\n2,-4.25\n3,1200.5\n",
        "empty rows and columns": ",x,,y,\n,,,,\n,1,,2.5,\n\n,2,,-4.25,\n,3,,1200.5,\n,,,,\n",
        "trailing separators": "x,y\n" + DATA_LINES.replace("\n", ",\n"),
        "totals": CSV_TEXT + "Total,1198.75\nMean,399.6\n",
        "unlabelled totals": CSV_TEXT + ",1198.75\n",
        "footer": CSV_TEXT + "\nOperator:,7\nPoints =,3\nEnd of export\n",
        "second table": CSV_TEXT + "\npeak,area\n7,8.5\n",
        "repeated header": "x,y\n1,2.5\nx,y\n2,-4.25\n3,1200.5\n",
        "utf-16": ("µ\n" + CSV_TEXT).encode("utf-16"),
        "utf-8 with a byte order mark": CSV_TEXT.encode("utf-8-sig"),
        "unicode minus": CSV_TEXT.replace("-", "−"),
        "null padding": (CSV_TEXT + "\x1a").ljust(128, "\0"),
    }
)
"""Files that all contain the columns `X` and `Y`."""


@pytest.mark.parametrize("variant", CONTENT_BY_VARIANT)
def test_all_variants_yield_same_table(variant):
    table = read_content(CONTENT_BY_VARIANT[variant])
    assert get_column_names(table) == ["x", "y"]
    assert get_column_values(table) == [X, Y]
    assert not any(column.ambiguity for column in table.columns)


@pytest.mark.parametrize("variant", CONTENT_BY_VARIANT)
def test_resolved_options_reproduce_table(variant):
    resolved_options = read_content(CONTENT_BY_VARIANT[variant]).resolved_options
    table = read_content(CONTENT_BY_VARIANT[variant], resolved_options)
    assert get_column_names(table) == ["x", "y"]
    assert get_column_values(table) == [X, Y]
    assert table.resolved_options == resolved_options


@pytest.mark.parametrize("preamble", ["", "My run\n", "3\n", "Gain,5\nOffset,2\n", "Points: 3\nBegin data\n"])
def test_preamble_is_not_used_as_header(preamble):
    table = read_content(preamble + DATA_LINES)
    assert get_column_names(table) == ["Column 1", "Column 2"]
    assert get_column_values(table) == [X, Y]
    assert table.resolved_options.header_line == 0


def test_numeric_preamble_is_reported():
    assert "Lines 2 to 3" in read_content(CONTENT_BY_VARIANT["numbers in the preamble"]).notes[0]


@pytest.mark.parametrize("first_row", ["blank,0.5", "#N/A,0.5", ",0.5", "NA,NA", "<0.1,0.5"])
def test_first_row_with_invalid_cells_is_data(first_row):
    table = read_content(f"x,y\n{first_row}\n{DATA_LINES}")
    assert get_column_names(table) == ["x", "y"]
    assert (table.line_numbers.tolist(), table.skipped_rows) == ([2, 3, 4, 5], ())


def test_quoted_line_breaks_are_preserved_across_blocks(monkeypatch):
    force_block_parsing(monkeypatch)
    table = read_content("x,note\r\n" + "".join(f'{index},"a, b\r\nc"\r\n' for index in range(200)))
    assert table.line_numbers.tolist() == list(range(2, 402, 2))
    assert table.columns[1].labels == ("a, b\nc",)


def test_unmatched_quotes_do_not_merge_rows():
    assert get_column_values(read_content('x,y,z\n1,2,"a\n2,3,b\n3,4,c"\n'))[0] == X


def test_aligned_cells_may_contain_spaces():
    table = read_content("car name     x   y\nford torino  1   2\namc rebel    2   3\nvw           3\n")
    assert get_column_names(table) == ["car name", "x", "y"]
    assert table.columns[0].labels == ("amc rebel", "ford torino")
    assert get_skipped_line_numbers(table) == [4]


def test_timestamp_is_not_split_at_space():
    assert get_column_names(read_content("when y\n2024-01-01 10:00 1\n2024-01-01 11:00 2\n")) == ["when", "y"]


def test_comma_under_single_name_is_ambiguous():
    text = "mass\n1,5\n2,25\n"
    with pytest.raises(AmbiguousInputError, match="1,5 on line 2") as exception_info:
        read_content(text)
    as_separator, as_decimal_mark = exception_info.value.ambiguity.resolutions
    assert get_column_values(read_content(text, as_separator.read_options)) == [[1, 2], [5, 25]]
    assert get_column_values(read_content(text, as_decimal_mark.read_options)) == [[1.5, 2.25]]


def test_header_line_can_be_specified():
    assert get_column_names(read_content("1,2\n3,4\n5,6\n", header_line=1)) == ["1", "2"]
    assert get_column_names(read_content(CSV_TEXT, header_line=0)) == ["Column 1", "Column 2"]


def test_separator_can_be_specified():
    assert get_column_values(read_content("x~y\n1~2\n", separator="~")) == [[1], [2]]


def test_line_range_can_be_specified():
    table = read_content(CSV_TEXT, first_line=3, last_line=3)
    assert get_column_names(table) == ["x", "y"]
    assert get_column_values(table) == [[2], [-4.25]]
    assert get_skipped_line_numbers(table) == [4]


def test_line_range_may_start_in_later_block(monkeypatch):
    force_block_parsing(monkeypatch)
    text = "x,y\n" + "".join(f"{line_number},1\n" for line_number in range(2, 5000))
    table = read_content(text, first_line=3000, last_line=3100)
    assert get_column_names(table) == ["x", "y"]
    assert table.columns[0].values.tolist() == list(range(3000, 3101))
    assert table.skipped_rows[-1].reason.endswith("to line 4999")


@pytest.mark.parametrize("option_fields", [{"header_line": 6}, {"first_line": 7}])
def test_line_option_selects_second_table(option_fields):
    assert get_column_names(read_content(CONTENT_BY_VARIANT["second table"], **option_fields)) == ["peak", "area"]


@pytest.mark.parametrize(
    ("text", "expected_values"),
    [
        ("5", [[5]]),
        ("1,5", [[1.5]]),
        ("1,5\r\n2\r\n", [[1.5, 2]]),
        ("dose\n1,5\n2,5", [[1.5, 2.5]]),
        ("1\t2.5\t3", [[1], [2.5], [3]]),
        ("1, 2, 3", [[1], [2], [3]]),
        ("x,y\n1,2\n3,4", [[1, 3], [2, 4]]),
        ("1.5\n2.5\n", [[1.5, 2.5]]),
        ("Flow rate\n1\n2\n", [[1, 2]]),
        ("5 mg\n6 mg", [[5, 6]]),
        ("1970-01-02 00:01", [[86460]]),
        ("red\t5", [[0], [5]]),
        ("red", [[0]]),
        ("colour\nred\nblue", [[1, 0]]),
    ],
)
def test_pasted_text_is_parsed(text, expected_values):
    assert get_column_values(parse_table(text, "Pasted")) == expected_values

"""Parsing of dates and times, and detection of the order of day, month and year."""

from datetime import UTC, datetime

import pytest

from engine.data.readers.dates import parse_dates
from engine.errors import InputError
from tests.support.readers import read_column, read_content


def to_timestamp(*datetime_fields):
    return datetime(*datetime_fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-31", to_timestamp(2024, 3, 31)),
        ("2024/3/1 7:05", to_timestamp(2024, 3, 1, 7, 5)),
        ("2024-03-31T14:30:15.25Z", to_timestamp(2024, 3, 31, 14, 30, 15, 250_000)),
        ("2024-03-31 14:30:00+02:00", to_timestamp(2024, 3, 31, 12, 30)),
        ("2024-03-31T14:30-0530", to_timestamp(2024, 3, 31, 20)),
        ("2024-03-31 14:30 CEST", to_timestamp(2024, 3, 31, 12, 30)),
        ("20240331T143000", to_timestamp(2024, 3, 31, 14, 30)),
        ("01.02.2024", to_timestamp(2024, 2, 1)),
        ("31/03/2024", to_timestamp(2024, 3, 31)),
        ("3/31/2024 12:05 AM", to_timestamp(2024, 3, 31, 0, 5)),
        ("3/31/99 2:05:00 pm", to_timestamp(1999, 3, 31, 14, 5)),
        ("05/05/2024", to_timestamp(2024, 5, 5)),
        ("31-Mar-24", to_timestamp(2024, 3, 31)),
        ("1. März 2024", to_timestamp(2024, 3, 1)),
        ("March 3rd, 2024", to_timestamp(2024, 3, 3)),
        ("Sun Mar 31 14:30:00 2024", to_timestamp(2024, 3, 31, 14, 30)),
        ("1958-03", to_timestamp(1958, 3, 1)),
        ("Mar 2024", to_timestamp(2024, 3, 1)),
        ("14:30", 52_200),
        ("36:00:01,5", 129_601.5),
    ],
)
def test_date_format_is_parsed(text, expected):
    column = read_column(text, text)
    assert (column.kind, column.values[0], column.ambiguity) == ("date", expected, None)
    assert parse_dates([text], None).tolist() == [expected]


def test_invalid_dates_are_left_unparsed():
    column = read_column("2024-02-28", "2024-02-29", "2024-02-30", "2024-03-01", "12:00")
    assert column.unparsed_cells == {2: "2024-02-30", 4: "12:00"}


def test_undetermined_date_order_is_ambiguous():
    cells = ("01/01/2024", "01/02/2024")
    ambiguity = read_column(*cells).ambiguity
    assert "01/02/2024 on line 3" in ambiguity.message
    timestamp_by_label = {
        resolution.label: read_column(*cells, options=resolution.read_options).values[1]
        for resolution in ambiguity.resolutions
    }
    assert timestamp_by_label == {
        "01/02/2024 is 2 January 2024": to_timestamp(2024, 1, 2),
        "01/02/2024 is 1 February 2024": to_timestamp(2024, 2, 1),
    }


def test_conflicting_date_orders_are_ambiguous():
    assert read_column("13/01/2024", "01/13/2024").ambiguity


def test_year_first_order_is_offered_for_two_digit_fields():
    assert read_column("21.04.08", "21.04.09").ambiguity.resolutions[0].read_options.date_order == "ymd"


def test_date_order_is_inferred_from_other_row():
    assert read_column("01/02/24", "13/02/24").values[0] == to_timestamp(2024, 2, 1)


def test_date_order_is_inferred_from_other_column():
    table = read_content("a,b\n01/02/2024,01/13/2024\n")
    assert table.columns[0].values[0] == to_timestamp(2024, 1, 2)
    assert table.resolved_options.date_order == "mdy"


def test_specified_date_order_is_enforced():
    assert read_column("01/02/2024", "13/02/2024", date_order="mdy").unparsed_cells == {1: "13/02/2024"}


@pytest.mark.parametrize(
    ("cells", "expected_hours"),
    [(["23:00", "23:30", "00:30", "01:00"], [23, 23.5, 24.5, 25]), (["08:00", "20:00", "08:00"], [8, 20, 8])],
    ids=["crosses midnight", "repeats within a day"],
)
def test_times_are_unwrapped_only_across_midnight(cells, expected_hours):
    assert (read_column(*cells).values / 3600).tolist() == expected_hours


def test_iso_8601_durations_are_parsed():
    column = read_content("t,y\nPT12H00M00S,1\nPT24H30M00S,2\n").columns[0]
    assert (column.values / 3600).tolist() == [12, 24.5]


@pytest.mark.parametrize(
    ("text", "expected_message"), [("01/02/2024", "may be 1 February 2024 or"), ("soon", "not a date"), ("", "not a")]
)
def test_parse_dates_rejects_ambiguous_or_invalid_text(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_dates([text], None)


def test_parse_dates_uses_specified_order():
    actual = parse_dates(["01/02/2024", "2024-03-04"], "dmy")
    assert actual.tolist() == [to_timestamp(2024, 2, 1), to_timestamp(2024, 3, 4)]

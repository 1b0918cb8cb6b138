"""Row filters, and the error messages of invalid transforms."""

import pytest

from engine.data.transforms.definitions import ComputeColumn, ConditionFilter, LabelFilter, RangeFilter
from engine.errors import InputError
from tests.support.transforms import ASSAY_CSV, transform_text


@pytest.mark.parametrize(
    ("row_filter", "expected_line_numbers"),
    [
        (ConditionFilter('Type != "blank"'), [4, 5, 6, 7]),
        (ConditionFilter("`Dose (µM)` != 0"), [4, 5, 6, 7]),
        (ConditionFilter("not dose > 1"), [2, 3, 4]),
        (ConditionFilter('Type in ("QC", "std") and Day = "1"'), [4, 6]),
        (ConditionFilter('Peak Area = "OVER" or missing(Type)'), [6, 7]),
        (ConditionFilter('contains(Type, "LAN")'), [2, 3]),
        (LabelFilter("Type", ("Blank", "")), [3, 7]),
        (LabelFilter("Day", ("2",)), [3, 5, 7]),
        (RangeFilter("Dose (µM)", "1", "2,5"), [4, 5]),
        (RangeFilter("Time", "2026-01-02"), [5, 6, 7]),
    ],
)
def test_filter_selects_matching_rows(row_filter, expected_line_numbers):
    table = transform_text(ASSAY_CSV, row_filter)
    assert table.line_numbers.tolist() == expected_line_numbers
    assert f"{6 - len(expected_line_numbers)} of 6 rows are filtered out." in table.notes


@pytest.mark.parametrize(
    ("transform", "expected_message"),
    [
        (ConditionFilter("Type = std"), "no column “std”.*double quotes"),
        (ConditionFilter("Type > 3"), "“Type” is text"),
        (ConditionFilter("IS + 1"), "condition is needed"),
        (ConditionFilter("IS > 99"), "No row is left"),
        (ConditionFilter('Time > "yesterday"'), "no date"),
        (ComputeColumn("c", "2 Type"), "“Type” is text"),
        (ComputeColumn("c", 'if(IS > 0, 1, "a")'), "both be numbers"),
        (ComputeColumn("c", 'IS - mean(IS, Type = "none")'), "meets its condition"),
        (ComputeColumn("c", "__import__('os').system('true')"), "formula"),
    ],
)
def test_invalid_transform_is_rejected(transform, expected_message):
    with pytest.raises(InputError, match=f"In the step.*{expected_message}"):
        transform_text(ASSAY_CSV, transform)

"""Inference of a column's kind (number, date or text), and the labels of text columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine.data.table import ColumnKindOverride
from tests.support.readers import force_block_parsing, read_column, read_content


def test_text_is_encoded_as_indices_of_sorted_labels():
    column = read_column("low", "None", "NA", "high", "", "7")
    assert column.kind == "text"
    assert column.labels == ("7", "None", "high", "low")
    assert column.unparsed_cells == {2: "NA"}
    assert_array_equal(column.values, [3, 1, np.nan, 2, np.nan, 0])


@pytest.mark.parametrize(
    ("cells", "expected_labels"), [(["EU", "NA", "APAC"], ("APAC", "EU", "NA")), (["+", "-", "+"], ("+", "-"))]
)
def test_missing_value_marker_is_label_among_similar_labels(cells, expected_labels):
    assert read_column(*cells).labels == expected_labels


def test_alphanumeric_identifiers_are_text():
    assert read_column("1A", "1B", "2A", "2B", "3C").kind == "text"


@pytest.mark.parametrize("labels", [("1. Single", "2. Married"), ("1 low", "2 high"), ("1st", "4th")])
def test_numbered_labels_are_text(labels):
    lines = "".join(f"{index},{labels[index % 4 > 0]}\n" for index in range(12))
    column = read_content("y,state\n" + lines).columns[1]
    assert (column.kind, column.labels, column.unparsed_cells) == ("text", labels, {})


def test_column_kind_can_be_overridden():
    overrides = (ColumnKindOverride("batch", "text"), ColumnKindOverride("Y", "number"))
    batch_column, y_column = read_content("batch,y\n07,low\n08,high\n09,3.5\n", kinds=overrides).columns
    assert batch_column.labels == ("07", "08", "09")
    assert y_column.values[2] == 3.5
    assert y_column.unparsed_cells == {0: "low", 1: "high"}


@pytest.mark.parametrize(
    ("leading_cell", "trailing_cell", "expected_kind", "expected_first_value"),
    [
        ("", "word", "text", np.nan),
        ("", "2024-01-01", "date", np.nan),
        ("warming", "1,5", "number", np.nan),
        ("1.234", "1,5", "number", 1234),
        ("01/02/1970", "01/13/1970", "date", 86_400),
    ],
)
def test_format_is_inferred_from_all_blocks(
    monkeypatch, leading_cell, trailing_cell, expected_kind, expected_first_value
):
    force_block_parsing(monkeypatch, 2000)
    column = read_column(*[leading_cell] * 300, *[trailing_cell] * 700, separator=";")
    assert (column.kind, column.ambiguity) == (expected_kind, None)
    assert_array_equal(column.values[0], expected_first_value)
    assert not np.isnan(column.values[300:]).any()

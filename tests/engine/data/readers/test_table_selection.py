"""Selection and stacking of the tables in a file that contains several."""

import numpy as np
import pytest

from engine.data.column_settings import find_column
from engine.errors import InputError
from tests.support.paths import CASES_DIRECTORY
from tests.support.readers import force_block_parsing, get_column_names, read_content

TWO_TABLES = (CASES_DIRECTORY / "titled-blocks.txt").read_bytes()
TABLE_TITLES = ("Analyte 1: red", "Analyte 2: blue")


def test_other_tables_are_reported():
    table = read_content(TWO_TABLES)
    assert table.table_titles == TABLE_TITLES
    assert table.same_header_table_numbers == (1, 2)
    assert table.skipped_rows == ()
    assert "Analyte 2: blue" in table.notes[0]


def test_table_is_selected_by_number():
    assert find_column(read_content(TWO_TABLES, table=2), "Area").values[0] == 4100


def test_invalid_table_number_is_rejected():
    with pytest.raises(InputError, match=r"no table 3.*2 “Analyte 2: blue”"):
        read_content(TWO_TABLES, table=3)


def test_stacked_tables_are_labeled_by_title():
    table = read_content(TWO_TABLES, stack_tables=True)
    title_column = find_column(table, "Table")
    assert table.line_numbers.tolist() == [6, 7, 8, 9, 10, 15, 16, 17, 18, 19]
    assert title_column.labels == TABLE_TITLES
    assert title_column.values.tolist() == [0] * 5 + [1] * 5


def test_table_selector_is_unique_to_each_selection():
    tables = [read_content(TWO_TABLES), read_content(TWO_TABLES, table=2), read_content(TWO_TABLES, stack_tables=True)]
    assert len({table.table_selector for table in tables}) == 3


def test_selection_by_required_columns_is_stored_in_options():
    content = (CASES_DIRECTORY / "wanted-table-is-smaller.txt").read_bytes()
    options = read_content(content, required_columns=["copies", "Cq"]).requested_options
    assert get_column_names(read_content(content, options))[-1] == "Cq"


def test_tables_in_later_blocks_are_not_merged(monkeypatch):
    force_block_parsing(monkeypatch, 20_000)
    table_numbers = (1, 2, 3)
    text = "".join(f"Run {number}\nt,v\n" + f"1.5,{number}\n" * 3000 for number in table_numbers)
    for number in table_numbers:
        assert set(read_content(text, table=number).columns[1].values) == {number}

    title_column = find_column(read_content(text, stack_tables=True), "Table")
    assert np.bincount(title_column.values.astype(int)).tolist() == [3000] * 3

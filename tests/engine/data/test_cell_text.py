"""Formatting of cells as text."""

from engine.data.cell_text import find_distinct_cells
from tests.support.factories import make_table


def test_values_with_equal_formatting_share_text():
    texts, text_indices = find_distinct_cells(make_table(dilution=[0.3, 0.1 + 0.2, 5]).columns[0])
    assert [texts[index] for index in text_indices] == ["0.3", "0.3", "5"]

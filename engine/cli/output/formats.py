"""Conversion of results to JSON values and to plain text."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.presentation.result_table import ResultTable

type JsonObject = dict[str, Any]
"""Its values may be numpy arrays, NaN or infinite until `to_json_value` converts them."""
type TextBlock = str | ResultTable | None
"""A line or a table of the text output. None and the empty string print nothing."""


def to_json_value(value: Any) -> Any:
    """Convert `value` recursively to built-in types, with None for NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    if isinstance(value, list | tuple | range):
        return [to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def build_json_rows(**columns: Iterable[Any]) -> list[JsonObject]:
    """Transpose `columns` of equal length into an object for each row, with the keywords as its keys."""
    cells_by_column = (cells.tolist() if isinstance(cells, np.ndarray) else cells for cells in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells_by_column, strict=True)]


def _format_table(table: ResultTable) -> str:
    """Return `table` in aligned columns between blank lines, with an asterisk before its highlighted row."""
    padded_columns = []
    for column in table.columns:
        cells = [column.name, *map(column.format_cell, range(table.row_count))]
        width = max(map(len, cells))
        padded_columns.append([cell.ljust(width) if column.is_text else cell.rjust(width) for cell in cells])
    # The header has index -1.
    lines = (
        ("* " if row_index == table.highlighted_row_index else "  ") + "  ".join(cells).rstrip()
        for row_index, cells in enumerate(zip(*padded_columns, strict=True), start=-1)
    )
    return "\n".join(["", *lines, ""])


def join_text_blocks(blocks: Iterable[TextBlock]) -> str:
    """Return the text of `blocks`, each starting on a new line."""
    return "\n".join(block if isinstance(block, str) else _format_table(block) for block in blocks if block)

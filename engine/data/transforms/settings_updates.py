"""Updates of the column settings, filter choices and exclusions that depend on the transforms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine import limits
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.dataset import Exclusion
from engine.data.row_keys import CELL_KEY_STRIDE, get_cell_number
from engine.data.table import Column, Table
from engine.data.transformed_table import (
    DerivedColumn,
    factorize_cells,
    get_source_columns,
    is_computed,
    to_transformed_table,
)
from engine.errors import require
from engine.expressions.parser import is_condition, parse_expression


def drop_missing_columns(column_settings: ColumnSettings, table: Table) -> ColumnSettings:
    """Deselect the x, y and categorical columns that are not in `table`, so that a missing x or y is detected again."""
    available_names = table.column_index_by_name
    return replace(
        column_settings,
        x=tuple(name for name in column_settings.x if name in available_names),
        y=column_settings.y if column_settings.y in available_names else None,
        categorical=tuple(name for name in column_settings.categorical if name in available_names),
    )


def select_derived_columns(
    column_settings: ColumnSettings, old_columns: Sequence[Column], new_columns: Sequence[Column]
) -> ColumnSettings:
    """Select each numeric column that a formula added: as y if it depends on y, or as x if it depends only on x.

    The added columns are those in `new_columns` but not in `old_columns`. Conditions are never selected.
    """
    old_sources = {column.name: get_source_columns(column) for column in old_columns}
    for column in new_columns:
        if column.name in old_sources or not isinstance(column, DerivedColumn) or column.kind != "number":
            continue
        if not is_computed(column) or is_condition(parse_expression(column.formula, old_sources)):
            continue
        y_sources = old_sources.get(column_settings.y or "")
        if y_sources and y_sources <= column.source_columns:
            column_settings = replace(column_settings, y=column.name)
        elif column.source_columns:
            x = [column.name if old_sources.get(name) == column.source_columns else name for name in column_settings.x]
            column_settings = replace(column_settings, x=tuple(dict.fromkeys(x)))
    return column_settings


def list_filter_labels(table: Table, column_name: str) -> list[str]:
    """Return the distinct texts in `column_name` before filtering, with "" last if any cell is empty.

    Raises:
        InputError: If there are more than `limits.MAX_FILTER_LABELS`.
    """
    column = find_column(to_transformed_table(table).unfiltered_table or table, column_name)
    texts, text_indices = factorize_cells(column)
    labels = [texts[index] for index in np.flatnonzero(np.bincount(text_indices))]
    require(
        len(labels) <= limits.MAX_FILTER_LABELS,
        f"“{column_name}” has over {limits.MAX_FILTER_LABELS:,} labels. Keep a range, or type a condition.",
    )
    return sorted(labels, key=lambda label: not label)


def remap_exclusions(exclusions: Sequence[Exclusion], old_table: Table, new_table: Table) -> tuple[Exclusion, ...]:
    """Renumber the stacked cells in `exclusions` for `new_table`, dropping those that it does not stack."""
    # Cell number 0 is an entire line, which both tables have.
    old_names, new_names = (["", *to_transformed_table(table).stacked_cell_names] for table in (old_table, new_table))
    offset_by_cell_number = {
        number: new_names.index(name) - number for number, name in enumerate(old_names) if name in new_names
    }
    return tuple(
        replace(exclusion, row_key=exclusion.row_key + CELL_KEY_STRIDE * offset_by_cell_number[cell_number])
        for exclusion in exclusions
        if (cell_number := get_cell_number(exclusion.row_key)) in offset_by_cell_number
    )

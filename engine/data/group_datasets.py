"""The dataset of one group of a table's rows, or of the whole table where it has no groups."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from engine.arrays import IntArray
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.dataset import Dataset, Exclusion, build_dataset
from engine.data.partitions import Partition
from engine.data.row_keys import get_cell_number, is_key_in
from engine.data.sample_types import SampleTypes
from engine.data.table import Table
from engine.data.transformed_table import to_transformed_table
from engine.errors import NoGroupSelectedError


def get_group_row_indices(groups: Partition, group: str | None) -> IntArray:
    """Return the indices of the rows of `group`. Groups are never pooled, so one must be named."""
    if group is None or group not in groups.row_indices_by_group:
        raise NoGroupSelectedError("This is shown for one group at a time. Pick one.")
    return groups.row_indices_by_group[group]


def select_exclusions(table: Table, exclusions: Sequence[Exclusion], *, is_group: bool) -> tuple[Exclusion, ...]:
    """Return `exclusions` by the row keys of `table`. Excluding a line excludes each row that it was stacked into."""
    row_keys, is_stacked = table.row_keys, bool(to_transformed_table(table).stacked_cell_names)
    cell_exclusions = [
        Exclusion(int(row_key), exclusion.reason)
        for exclusion in exclusions
        if is_stacked and not get_cell_number(exclusion.row_key)
        for row_key in row_keys[is_key_in(row_keys, np.array([exclusion.row_key]))]
    ]
    if not is_group:
        return (*exclusions, *cell_exclusions)
    # Another group's exclusions must not make this group's results stale.
    is_in_group = is_key_in(np.array([exclusion.row_key for exclusion in exclusions], np.int64), row_keys)
    return (*compress(exclusions, is_in_group), *cell_exclusions)


def build_group_dataset(
    full_table: Table,
    group_table: Table,
    row_indices: IntArray | None,
    columns: ColumnSettings,
    exclusions: Sequence[Exclusion],
    sample_types: SampleTypes | None,
) -> Dataset:
    """Return the dataset of `group_table`, which holds the `row_indices` of `full_table`, or all its rows if None.

    `sample_types` describes the rows of `full_table`.
    """
    if row_indices is None:
        return build_dataset(full_table, columns, exclusions, sample_types)
    if sample_types:
        column, labels = find_column(group_table, sample_types.column.name), sample_types.row_label_indices[row_indices]
        sample_types = replace(sample_types, column=column, row_label_indices=labels)
    return build_dataset(group_table, columns, exclusions, sample_types, full_table)

"""Partition of a table into groups that are fitted separately, such as analytes, conditions, plates or files."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine import limits
from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.dataset import Dataset
from engine.data.header_patterns import AMOUNT_HEADER_PATTERN
from engine.data.observations import assign_design_points
from engine.data.row_groups import assign_groups, split_rows_by_group
from engine.data.row_keys import SOURCE_KEY_STRIDE
from engine.data.sample_types import SampleTypes
from engine.data.table import Column, Table
from engine.data.transformed_table import (
    TransformedTable,
    factorize_cells,
    make_unique_name,
    take_table_rows,
    to_transformed_table,
)
from engine.formatting import join_quoted, normalize_words

EMPTY_GROUP_LABEL = "(empty)"
CALIBRATION_GROUP_HEADER_PATTERN = re.compile(
    r"(analyte|component|compound|substance|molecule|metabolite|target|gene|element|assay|plate|batch|file)"
    r"( (name|id|no|number))?|peak name"
)
"""The header of a column whose labels each need a calibration curve."""
NUMERIC_GROUP_HEADER_PATTERN = re.compile("run|day|plate|batch|lot|group|condition|subject|experiment")
"""The header of a column that may define groups although it is not text."""
MIN_LEVELS_PER_GROUP = 3
"""The number of distinct x values that a group needs to be fitted."""
MIN_GROUP_RESPONSE_RATIO = 1.5
"""Sets of standards whose responses differ by more than this factor are not replicates."""
MAX_COMPARED_LEVELS = 50
MAX_INSPECTED_ROWS = 100_000
MAX_SUGGESTED_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Partition:
    """The groups of a table's rows. Both mappings are keyed by group name, in order of first appearance."""

    column_names: tuple[str, ...] = ()
    """The columns that define the groups."""
    labels_by_group: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The group's label in each of `column_names`."""
    row_indices_by_group: Mapping[str, IntArray] = field(default_factory=dict)
    """The group's ascending row indices in the table."""


def _split_rows_by_first_appearance(group_indices: IntArray) -> list[IntArray]:
    """Return the row indices of each group, with the groups ordered by their first row."""
    return sorted(split_rows_by_group(group_indices), key=lambda row_indices: row_indices[0])


def partition_table(table: Table, column_names: Sequence[str]) -> Partition:
    """Group the rows of `table` by their cells in `column_names`. Without columns, the partition is empty.

    Raises:
        InputError: If there are more than `limits.MAX_GROUPS` groups.
    """
    if not column_names:
        return Partition()
    columns = [find_column(table, name) for name in column_names]
    # Counting by value first rejects a continuous column before all its cells are formatted.
    min_group_count = int(assign_groups([column.values for column in columns]).max()) + 1
    limit_description = f"groups by {join_quoted(column_names, ' and ')}"
    limits.require_at_most(min_group_count, limits.MAX_GROUPS, limit_description)

    # Grouping by text also distinguishes the cells that have no value.
    factorizations = [factorize_cells(column) for column in columns]
    group_indices = assign_design_points(np.array([text_indices for _, text_indices in factorizations], float))
    groups = _split_rows_by_first_appearance(group_indices)
    limits.require_at_most(len(groups), limits.MAX_GROUPS, limit_description)

    labels_by_group: dict[str, tuple[str, ...]] = {}
    for row_indices in groups:
        first_index = int(row_indices[0])
        labels = tuple(texts[text_indices[first_index]] or EMPTY_GROUP_LABEL for texts, text_indices in factorizations)
        name = ", ".join(labels)
        labels_by_group[make_unique_name(name, list(labels_by_group)) if name in labels_by_group else name] = labels
    return Partition(tuple(column_names), labels_by_group, dict(zip(labels_by_group, groups, strict=True)))


def is_file_name_column(table: Table, column: Column) -> bool:
    """Return whether `column` holds each row's file name in a `table` that is stacked from several files."""
    return bool(column.labels) and column.labels == to_transformed_table(table).file_names


def extract_group_table(
    table: Table, row_indices: IntArray, group_name: str, unfiltered_row_indices: IntArray | None = None
) -> TransformedTable:
    """Return the table of one group. Its rows keep their keys, and it has no `skipped_rows`.

    Args:
        table: The table of all the groups.
        row_indices: The group's rows in `table`.
        group_name: The group's name, which becomes part of the table's name.
        unfiltered_row_indices: The group's rows in `table.unfiltered_table`, if there is one.
    """
    full_table = to_transformed_table(table)
    group_table = take_table_rows(table, row_indices)
    source_indices = np.unique(group_table.row_keys // SOURCE_KEY_STRIDE).tolist() if full_table.file_names else []
    file_names = {full_table.file_names[index] for index in source_indices}
    unfiltered_table = None
    if full_table.unfiltered_table and unfiltered_row_indices is not None:
        unfiltered_table = take_table_rows(full_table.unfiltered_table, unfiltered_row_indices)
    return replace(
        group_table,
        name=group_name if group_name in file_names else f"{table.name}, {group_name}",
        skipped_rows=(),
        missing_columns=tuple(missing for missing in full_table.missing_columns if missing.file_name in file_names),
        unfiltered_table=unfiltered_table,
    )


def _find_standards(x_column: Column, y: FloatArray, sample_types: SampleTypes | None) -> BoolArray | None:
    """Return a mask of the standards that have both x and y, or None unless the table is a calibration run.

    A calibration run has `sample_types`, or else an x that is an amount and is missing in some rows that have a y.
    """
    if not (sample_types or AMOUNT_HEADER_PATTERN.search(x_column.title.lower())):
        return None
    has_x, has_y = np.isfinite(x_column.values), np.isfinite(y)
    if sample_types:
        return sample_types.standard_mask & has_x & has_y
    return has_x & has_y if (has_y & ~has_x).any() else None


def _count_fittable_groups(group_indices: IntArray, x: FloatArray, row_mask: BoolArray) -> int:
    """Count the groups with `MIN_LEVELS_PER_GROUP` distinct `x` in `row_mask`. Return 0 unless they are a majority."""
    point_indices = assign_design_points(np.array([group_indices[row_mask], x[row_mask]]))
    _, first_row_indices = np.unique(point_indices, return_index=True)
    level_counts = np.bincount(group_indices[row_mask][first_row_indices])
    fittable_count = int(np.count_nonzero(level_counts >= MIN_LEVELS_PER_GROUP))
    return fittable_count if 2 * fittable_count > group_indices.max() + 1 else 0


def _has_distinct_responses(group_indices: IntArray, x: FloatArray, y: FloatArray) -> bool:
    """Return whether the groups' median `y` differ by `MIN_GROUP_RESPONSE_RATIO` at over 75% of their shared `x`."""
    is_distinct_by_level = []
    for level_indices in _split_rows_by_first_appearance(assign_design_points(x[None]))[:MAX_COMPARED_LEVELS]:
        groups = split_rows_by_group(group_indices[level_indices])
        medians = [abs(np.median(y[level_indices[member_indices]])) for member_indices in groups]
        if len(medians) > 1:
            is_distinct_by_level.append(bool(max(medians) > MIN_GROUP_RESPONSE_RATIO * min(medians)))
    shared_level_count = len(is_distinct_by_level)
    return shared_level_count >= MIN_LEVELS_PER_GROUP and sum(is_distinct_by_level) > 0.75 * shared_level_count


def _is_calibration_group_column(table: Table, column: Column) -> bool:
    """Return whether `column` identifies analytes, plates or files, judging by its header or its origin."""
    has_header_match = CALIBRATION_GROUP_HEADER_PATTERN.fullmatch(normalize_words(column.name))
    return bool(has_header_match) or is_file_name_column(table, column)


def detect_group_columns(
    table: Table,
    column_settings: ColumnSettings,
    sample_types: SampleTypes | None,
    reserved_columns: Collection[str | None] = (),
) -> tuple[str, ...]:
    """Return the columns of a calibration run whose labels have separate sets of standards, which must not be pooled.

    Replicates have separate sets too, so a column must also identify analytes, plates or files, or else its groups'
    responses must differ. `reserved_columns` and the columns in `column_settings` are not considered.
    """
    x_column = find_column(table, column_settings.x[0])
    x, y = x_column.values, find_column(table, str(column_settings.y)).values
    standard_mask = _find_standards(x_column, y, sample_types)
    if standard_mask is None or not standard_mask.any():
        return ()

    used_names = {*column_settings.x, column_settings.y, column_settings.y_sigma, column_settings.x_sigma}
    used_names |= {sample_types.column.name if sample_types else None, *reserved_columns}
    unused_columns = [column for column in table.columns if column.name not in used_names and not column.ambiguity]
    recognized_columns = [column for column in unused_columns if _is_calibration_group_column(table, column)]
    text_columns = [column for column in unused_columns if column.kind == "text" and column not in recognized_columns]

    group_columns: list[str] = []
    group_indices: IntArray = np.zeros(table.row_count, np.int32)
    group_count = 1
    for column in (*recognized_columns, *text_columns):
        subgroup_indices = assign_design_points(np.array([group_indices, factorize_cells(column)[1]], float))
        subgroup_count = _count_fittable_groups(subgroup_indices, x, standard_mask)
        # Responses are compared only within the first of the current groups.
        compared_mask = standard_mask & (group_indices == group_indices[standard_mask][0])
        if subgroup_count > group_count and (
            column in recognized_columns
            or _has_distinct_responses(subgroup_indices[compared_mask], x[compared_mask], y[compared_mask])
        ):
            group_columns.append(column.name)
            group_indices, group_count = subgroup_indices, subgroup_count
    return tuple(group_columns)


def suggest_group_columns(dataset: Dataset) -> list[str]:
    """Return the columns that divide `dataset` into 2 to `MAX_SUGGESTED_GROUPS` groups that can all be fitted."""
    x = dataset.observations.x[0, :MAX_INSPECTED_ROWS]
    fitted_names = (*dataset.column_settings.x, dataset.column_settings.y)
    suggested_names = []
    for column in dataset.table.columns:
        is_categorical = column.kind == "text" or NUMERIC_GROUP_HEADER_PATTERN.fullmatch(normalize_words(column.name))
        if is_categorical and column.name not in fitted_names and len(column.labels) <= MAX_SUGGESTED_GROUPS:
            group_indices = assign_groups([dataset.get_column_values(column)[:MAX_INSPECTED_ROWS]])
            group_count = group_indices.max() + 1
            is_count_in_range = 1 < group_count <= MAX_SUGGESTED_GROUPS
            if is_count_in_range and _count_fittable_groups(group_indices, x, np.ones(len(x), bool)) == group_count:
                suggested_names.append(column.name)
    return suggested_names

"""The table to analyze, its groups, and the dataset of each group."""

from contextlib import suppress

from engine.arrays import IntArray
from engine.data.column_settings import ColumnSettings
from engine.data.dataset import Dataset, Exclusion
from engine.data.group_datasets import build_group_dataset, get_group_row_indices, select_exclusions
from engine.data.partitions import Partition, extract_group_table, partition_table
from engine.data.sample_types import SampleTypes
from engine.data.table import Table
from engine.data.transformed_table import to_transformed_table
from engine.errors import InputError
from engine.graph.node import Node, node
from engine.pipeline.context import Context
from engine.pipeline.exposure import apply_transforms_without, find_withheld_keys
from engine.pipeline.sources import (
    find_column_settings,
    find_sample_types,
    get_group_columns,
    get_preliminary_table,
    read_exclusions,
)
from engine.progress import Job


@node(status_text="Shaping the table")
def get_full_table(context: Context) -> Job[Table] | Table:
    """Return the transformed table of all groups. No test row has entered an aggregate of its response."""
    test_keys = find_withheld_keys(context)
    return apply_transforms_without(context, test_keys) if len(test_keys) else get_preliminary_table(context)


@node
def get_transform_log(context: Context) -> tuple[str, ...]:
    """Return a sentence for each thing that was done to the sources."""
    return to_transformed_table(get_full_table(context)).transform_log


@node
def get_column_settings(context: Context) -> ColumnSettings:
    """Return the column settings with x and y resolved, which all groups have in common."""
    return find_column_settings(context, get_full_table(context))


@node
def get_full_sample_types(context: Context) -> SampleTypes | None:
    """Return the sample type of each row of the full table, if it is a lab run."""
    return find_sample_types(context, get_full_table(context), get_column_settings(context))


@node
def get_groups(context: Context) -> Partition:
    """Return the groups of the full table, and free the results of groups that no longer exist."""
    groups = partition_table(get_full_table(context), get_group_columns(context))
    context.retain_scopes(groups.row_indices_by_group)
    return groups


def map_groups[T](context: Context, group_node: Node[T]) -> dict[str, T]:
    """Evaluate `group_node` for each group, and return the results by group name. A group that fails is omitted."""
    results = {}
    for group in get_groups(context).row_indices_by_group:
        with suppress(InputError):
            results[group] = group_node(context.for_group(group))
    return results


def map_group_errors(context: Context, group_node: Node[object]) -> dict[str, str]:
    """Evaluate `group_node` for each group, and return the error message of each group that fails."""
    messages = {}
    for group in get_groups(context).row_indices_by_group:
        try:
            group_node(context.for_group(group))
        except InputError as error:
            messages[group] = str(error)
    return messages


@node
def is_all_groups_view(context: Context) -> bool:
    """Return whether there are groups and none is selected."""
    return context.group is None and bool(get_group_columns(context))


@node
def get_unfiltered_groups(context: Context) -> Partition:
    """Return the groups before filtering, which serve only to show the filtered rows. Too many give none."""
    unfiltered = to_transformed_table(get_full_table(context)).unfiltered_table
    with suppress(InputError):
        return partition_table(unfiltered, get_group_columns(context)) if unfiltered else Partition()
    return Partition()


def _find_row_indices(context: Context) -> IntArray | None:
    return get_group_row_indices(get_groups(context), context.group) if get_group_columns(context) else None


@node
def get_table(context: Context) -> Table:
    """Return the group's rows of the full table, or all of them where there are no groups."""
    if (row_indices := _find_row_indices(context)) is None:
        return get_full_table(context)
    group = str(context.group)
    unfiltered_indices = get_unfiltered_groups(context).row_indices_by_group.get(group)
    return extract_group_table(get_full_table(context), row_indices, group, unfiltered_indices)


@node
def get_exclusions(context: Context) -> tuple[Exclusion, ...]:
    """Return the exclusions that concern the group's rows."""
    return select_exclusions(get_table(context), read_exclusions(context), is_group=bool(get_group_columns(context)))


@node
def get_dataset(context: Context) -> Dataset:
    """Return the group's rows as numeric observations."""
    row_indices = _find_row_indices(context)
    return build_group_dataset(
        get_full_table(context),
        get_table(context),
        row_indices,
        get_column_settings(context),
        get_exclusions(context),
        get_full_sample_types(context),
    )

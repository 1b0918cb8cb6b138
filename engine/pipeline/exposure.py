"""The exposure history of the data, and the test rows that the transforms' aggregates must omit."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.arrays import BoolArray, IntArray
from engine.data.dataset import Dataset
from engine.data.group_datasets import build_group_dataset, get_group_row_indices, select_exclusions
from engine.data.partitions import extract_group_table
from engine.data.simulation import SEED_CHECKSUM_PREFIX
from engine.data.table import Table
from engine.data.transformed_table import EMPTY_ROW_KEYS, to_transformed_table
from engine.data.transforms.definitions import has_aggregate
from engine.data.transforms.runner import apply_transforms
from engine.errors import InputError, require
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.pipeline.sources import (
    build_aggregate_scope,
    find_column_settings,
    find_sample_types,
    get_group_columns,
    get_preliminary_groups,
    get_preliminary_table,
    get_simulation,
    get_source_tables,
    read_exclusions,
    read_transforms,
)
from engine.progress import Job
from engine.splits.splitters import SplitSettings
from engine.splits.units import SplitUnits, find_split_units
from engine.test_set import access, aggregates
from engine.test_set.access import RowHistory
from engine.test_set.exposure import TestAssignment

SIMULATION_SPLIT = SplitSettings(scheme="roles", role_column="part", has_replicates=False)


@node
def get_data_id(context: Context) -> str:
    """Return the identifier under which the exposure log records these data."""
    if simulation := get_simulation(context):
        return f"{SEED_CHECKSUM_PREFIX}{simulation.seed}"
    return access.compute_data_id(get_source_tables(context))


@node
def get_row_history(context: Context) -> RowHistory:
    """Return what the exposure log says about these data."""
    log = context.read(lambda request: request.log)
    if get_simulation(context):
        return RowHistory(get_data_id(context), log)
    return access.load_row_history(log, get_source_tables(context), context.emit)


def release_rows(context: Context, row_keys: IntArray) -> BoolArray:
    """Return a mask of the rows, from outside the analysis, that may be shown. They count as exposed from then on."""
    return access.release_unsplit_rows(row_keys, get_row_history(context), context.emit)


def read_split_settings(context: Context) -> SplitSettings:
    """Return the split settings. A simulation labels its own rows."""
    return context.read_project(lambda project: project.split if project.sources else SIMULATION_SPLIT)


def find_units(context: Context, dataset: Dataset) -> SplitUnits:
    """Return the rows of `dataset` that a split keeps together."""
    settings = read_split_settings(context)
    return find_split_units(dataset, settings.group_column, settings.has_replicates)


def find_saved_labels(context: Context, dataset: Dataset) -> IntArray | None:
    """Return the split labels that the project file holds, as long as their rows and settings are unchanged."""
    draws = context.read_project(
        lambda project: draws if (draws := project.saved_draws) and draws.split_settings == project.split else None
    )
    if not draws or draws.split_labels is None:
        return None
    if draws.row_digest != access.compute_row_digest(get_data_id(context), dataset):
        return None
    require(len(draws.split_labels) == len(dataset.observations), "The saved split does not fit the saved data.")
    return draws.split_labels


def assign_test_rows(
    context: Context, dataset: Dataset, units: SplitUnits, aggregate_assignment: TestAssignment | None = None
) -> TestAssignment:
    """Decide which rows of `dataset.table` are test rows."""
    return access.assign_test_rows(
        dataset,
        read_split_settings(context),
        units,
        get_row_history(context),
        find_saved_labels(context, dataset),
        is_group=context.group is not None,
        aggregate_assignment=aggregate_assignment,
    )


def _list_preliminary_contexts(context: Context) -> list[Context]:
    """Return a context for each group of the preliminary table, or one for the whole table."""
    names: list[str | None] = list(get_preliminary_groups(context).row_indices_by_group)
    return [context.for_group(name) for name in names or [None]]


@node
def get_preliminary_dataset(context: Context) -> Dataset | None:
    """Return the group's dataset from the preliminary table, or None if that cannot be analyzed."""
    full_table = table = get_preliminary_table(context)
    groups, row_indices = get_preliminary_groups(context), None
    with suppress(InputError):
        if groups.column_names:
            row_indices = get_group_row_indices(groups, context.group)
            table = extract_group_table(full_table, row_indices, str(context.group))
        columns = find_column_settings(context, full_table)
        exclusions = select_exclusions(table, read_exclusions(context), is_group=row_indices is not None)
        sample_types = find_sample_types(context, full_table, columns)
        return build_group_dataset(full_table, table, row_indices, columns, exclusions, sample_types)
    return None


@node
def get_response_sources(context: Context) -> frozenset[str]:
    """Return the source columns that the response is computed from."""
    datasets = map(get_preliminary_dataset, _list_preliminary_contexts(context))
    return aggregates.find_response_sources(get_preliminary_table(context), next(filter(None, datasets), None))


def apply_transforms_without(context: Context, test_keys: IntArray) -> Job[Table]:
    """Apply the transforms, with aggregates of the response that omit the rows with `test_keys`."""
    scope = build_aggregate_scope(context, get_group_columns(context))
    scope = replace(scope, response_source_columns=get_response_sources(context), test_keys=test_keys)
    return apply_transforms(get_source_tables(context), read_transforms(context), scope)


@node(status_text="Shaping the table")
def get_annotated_table(context: Context) -> Job[Table]:
    """Return the preliminary table with a record of the aggregates that involve the response."""
    return apply_transforms_without(context, EMPTY_ROW_KEYS)


@node
def get_aggregate_assignment(context: Context) -> TestAssignment | None:
    """Return the group's rows that aggregates of the response omit, or None if there is no such aggregate."""
    if not has_aggregate(read_transforms(context)):
        return None
    table = to_transformed_table(get_annotated_table(context))
    if not table.has_response_aggregate:
        return None
    row_keys, assignment, reference_keys = (table.unfiltered_table or table).row_keys, None, None
    if (group := context.group) in (indices_by_group := get_preliminary_groups(context).row_indices_by_group):
        row_keys = get_preliminary_table(context).row_keys[indices_by_group[str(group)]]
    if dataset := get_preliminary_dataset(context):
        units = find_units(context, dataset)
        assignment = assign_test_rows(context, dataset, units)
        if not read_split_settings(context).has_predefined_roles:
            reference_keys = aggregates.find_reference_rows(table.reference_row_keys, dataset, units)
    history = get_row_history(context)
    return aggregates.assign_aggregate_rows(row_keys, history, assignment, reference_keys, context.emit)


def find_withheld_keys(context: Context) -> IntArray:
    """Return the keys of the rows, in all groups, that aggregates of the response omit."""
    if not has_aggregate(read_transforms(context)):
        return EMPTY_ROW_KEYS
    assignments = list(filter(None, map(get_aggregate_assignment, _list_preliminary_contexts(context))))
    keys = [assignment.row_keys[assignment.test_mask] for assignment in assignments]
    if assignments and get_group_columns(context):
        # Rows that a filter removes belong to no group.
        keys.append(aggregates.find_withheld_filtered_keys(get_preliminary_table(context), get_row_history(context)))
    return np.unique(np.concatenate([EMPTY_ROW_KEYS, *keys]))

"""From a simulation or files to a preliminary table and its groups. No node here depends on the test set."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.data.column_settings import ColumnSettings, find_column, resolve_columns
from engine.data.dataset import Exclusion
from engine.data.partitions import Partition, detect_group_columns, partition_table
from engine.data.sample_columns import resolve_sample_types
from engine.data.sample_types import SampleTypes
from engine.data.simulation import SimulationSettings, simulate_table
from engine.data.table import Table
from engine.data.transforms.column_evaluator import AggregateScope
from engine.data.transforms.definitions import Transforms, has_aggregate
from engine.data.transforms.runner import apply_transforms
from engine.errors import InputError, require
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.progress import Job


@node
def get_simulation(context: Context) -> SimulationSettings | None:
    """Return the simulation, or None if data are loaded."""
    return context.read_project(lambda project: None if project.sources else project.simulation)


@node
def get_source_tables(context: Context) -> tuple[Table, ...]:
    """Return the table of each source, or the one that the simulation draws."""
    if not (simulation := get_simulation(context)):
        return context.read_project(lambda project: project.tables)
    saved_table = context.read_project(
        lambda project: draws.table if (draws := project.saved_draws) and draws.simulation == simulation else None
    )
    return (saved_table or simulate_table(simulation),)


def read_transforms(context: Context) -> Transforms:
    """Return the transforms, which apply only to loaded data."""
    return context.read_project(lambda project: project.transforms if project.sources else ())


def read_exclusions(context: Context) -> tuple[Exclusion, ...]:
    """Return the exclusions, which apply only to loaded data."""
    return context.read_project(lambda project: project.exclusions if project.sources else ())


def build_aggregate_scope(context: Context, group_columns: tuple[str, ...] = ()) -> AggregateScope:
    """Return the rows that aggregates use. Transforms without an aggregate do not depend on the exclusions."""
    exclusions = read_exclusions(context) if has_aggregate(read_transforms(context)) else ()
    return AggregateScope(group_columns, np.array([exclusion.row_key for exclusion in exclusions], np.int64))


@node(status_text="Shaping the table")
def get_ungrouped_table(context: Context) -> Job[Table]:
    """Return the transformed table, with aggregates over all rows."""
    return apply_transforms(get_source_tables(context), read_transforms(context), build_aggregate_scope(context))


def find_column_settings(context: Context, table: Table) -> ColumnSettings:
    """Return the column settings with x and y resolved against `table`."""
    if simulation := get_simulation(context):
        weighting = ColumnSettings(weighting="sigma", y_sigma="sigma") if simulation.has_weights else None
        return replace(weighting or ColumnSettings(weighting="none"), x=simulation.true_function.predictor_names, y="y")
    columns = resolve_columns(table, *context.read_project(lambda project: (project.columns, project.reserved_columns)))
    return columns if columns.weighting == "sigma" else replace(columns, y_sigma=None)


def find_sample_types(context: Context, table: Table, columns: ColumnSettings) -> SampleTypes | None:
    """Return the sample type of each row of `table`, if it is a lab run."""
    if get_simulation(context):
        return None
    type_settings = context.read_project(
        lambda project: (project.assay.type_column, project.assay.sample_type_mappings)
    )
    return resolve_sample_types(table, columns, *type_settings)


@node
def get_group_columns(context: Context) -> tuple[str, ...]:
    """Return the columns that divide the rows into groups. They are empty where all rows make one curve."""
    if get_simulation(context):
        return ()
    table, specified = get_ungrouped_table(context), context.read_project(lambda project: project.grouping.group_by)
    if specified is None:
        columns, reserved = context.read_project(lambda project: (project.columns, project.reserved_columns))
        # A table that cannot be analyzed has no groups. A later node reports what is wrong with it.
        with suppress(InputError):
            columns = resolve_columns(table, columns, reserved)
            return detect_group_columns(table, columns, find_sample_types(context, table, columns), reserved)
        return ()
    names = tuple(dict.fromkeys(find_column(table, name).name for name in specified))
    for name in context.read_project(lambda project: (*project.columns.x, project.columns.y)):
        require(name not in names, f"“{name}” is x or y, so it cannot also tell the groups apart.")
    return names


@node(status_text="Shaping the table")
def get_preliminary_table(context: Context) -> Job[Table] | Table:
    """Return the transformed table, with aggregates over all rows of each group, test rows included."""
    transforms = read_transforms(context)
    if not (has_aggregate(transforms) and get_group_columns(context)):
        return get_ungrouped_table(context)
    scope = build_aggregate_scope(context, get_group_columns(context))
    return apply_transforms(get_source_tables(context), transforms, scope)


@node
def get_preliminary_groups(context: Context) -> Partition:
    """Return the groups of the preliminary table."""
    return partition_table(get_preliminary_table(context), get_group_columns(context))

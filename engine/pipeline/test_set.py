"""The split of a dataset, the status of its test set, and the cells that may not be shown."""

from dataclasses import replace

from engine.data.source import DataSource
from engine.data.table import Table
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.pipeline.data import get_dataset, get_table
from engine.pipeline.exposure import (
    assign_test_rows,
    find_saved_labels,
    find_units,
    get_aggregate_assignment,
    get_data_id,
    get_row_history,
    read_split_settings,
)
from engine.pipeline.sources import get_simulation, get_source_tables
from engine.splits.folds import FoldedObservations
from engine.splits.split_dataset import SplitDataset, SubsetName
from engine.splits.splitters import TEST, Split
from engine.splits.units import SplitUnits
from engine.test_set import access, masking
from engine.test_set.exposure import TestAssignment
from engine.test_set.masking import CellMask
from engine.test_set.status import WITHHELD_STATUSES, TestSetScope, TestSetStatus, build_test_set_scope


@node
def get_units(context: Context) -> SplitUnits:
    """Return the rows that the split keeps together."""
    return find_units(context, get_dataset(context))


@node
def get_test_assignment(context: Context) -> TestAssignment:
    """Return the test rows. Equal assignments compare equal, so that a growing log makes no fit stale."""
    aggregate_assignment = get_aggregate_assignment(context)
    return assign_test_rows(context, get_dataset(context), get_units(context), aggregate_assignment)


@node
def get_split(context: Context) -> Split:
    """Return the split. Its training and validation rows count as exposed from then on."""
    dataset, assignment = get_dataset(context), get_test_assignment(context)
    settings, saved_labels = read_split_settings(context), find_saved_labels(context, dataset)
    # A simulation is identified by its seed, so its rows are not logged.
    record = (lambda _: None) if get_simulation(context) else context.emit
    return access.release_split(dataset, settings, get_units(context), assignment, saved_labels, record)


@node
def get_split_dataset(context: Context) -> SplitDataset:
    """Return the observations that `fit_dataset` takes."""
    return SplitDataset(get_dataset(context), get_split(context))


@node
def get_folded_observations(context: Context) -> FoldedObservations:
    """Return the development set, arranged by fold and without estimated weights."""
    return get_split_dataset(context).folds


@node
def get_row_digest(context: Context) -> str:
    """Return the digest of the rows that a saved split is for."""
    return access.compute_row_digest(get_data_id(context), get_dataset(context))


@node
def get_split_digest(context: Context) -> str:
    """Return the digest of each row's role in the split."""
    return access.compute_split_digest(get_split(context))


@node
def has_test_set(context: Context) -> bool:
    """Return whether the split has test rows."""
    return bool((get_split(context).split_labels == TEST).any())


@node
def get_test_set_scope(context: Context) -> TestSetScope:
    """Return the response, rows and columns that the test set covers."""
    test_mask = None if get_simulation(context) else get_test_assignment(context).test_mask
    return build_test_set_scope(get_data_id(context), get_dataset(context), test_mask)


@node
def get_exposure_status(context: Context) -> TestSetStatus | None:
    """Return the status of the test set, if there is one, as far as it is known before any model is selected."""
    if not has_test_set(context):
        return None
    scope, log = get_test_set_scope(context), get_row_history(context).log
    return access.update_status(scope, log, get_split(context), get_split_digest(context), context.emit)


@node
def is_sealed(context: Context) -> bool:
    """Return whether there are test rows that nothing may show or use."""
    return get_exposure_status(context) in WITHHELD_STATUSES


@node
def get_final_subset_name(context: Context) -> SubsetName:
    """Return the rows that the final model is fitted to."""
    if get_simulation(context) and not context.read_project(lambda project: project.inference.refit_simulation):
        return "training"
    return "development" if is_sealed(context) else "all"


@node
def get_cell_mask(context: Context) -> CellMask:
    """Return the hidden cells of the group's table, even where that cannot be analyzed."""
    table, is_simulation = get_table(context), bool(get_simulation(context))
    try:
        is_withheld = is_sealed(context)
    except InputError:
        return masking.mask_unsplit_table(table, get_row_history(context), context.emit, is_simulation=is_simulation)
    test_mask = get_test_assignment(context).test_mask
    if is_withheld:
        return masking.mask_sealed_rows(table, test_mask, is_simulation=is_simulation)
    return masking.mask_opened_rows(table, test_mask, get_test_set_scope(context), get_row_history(context))


def mask_query(context: Context, query: PredictionQuery) -> PredictionQuery:
    """Return `query` without the cells that are sealed cells of the data."""
    if not query.source or get_simulation(context):
        return query
    masked_table = masking.mask_copied_rows(
        query.source.table,
        get_source_tables(context),
        get_table(context),
        get_cell_mask(context),
        get_row_history(context),
    )
    return query if masked_table is query.source.table else replace(query, source=DataSource(masked_table))


@node
def get_exported_simulation(context: Context) -> Table:
    """Return all simulated rows. Exporting sealed ones spends the test set."""
    if is_sealed(context):
        access.release_simulated_test_rows(get_test_set_scope(context), context.emit)
    return get_table(context)

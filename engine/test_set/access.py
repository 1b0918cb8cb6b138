"""Which rows may be shown or fitted. Every function that exposes rows logs them through a `record` callback."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, IntArray, select_rows
from engine.data.dataset import Dataset
from engine.data.hashes import compute_array_checksum, compute_digest
from engine.data.table import Table
from engine.splits.splitters import TEST, Split, SplitSettings, build_split
from engine.splits.units import SplitUnits
from engine.test_set.assignment import compute_split_key, restore_test_rows, select_test_rows
from engine.test_set.exposure import IN_TEST_SET, UNASSIGNED, TestAssignment, build_test_assignment
from engine.test_set.exposure_log import ExposureEvent, ExposureEventKind, ExposureLog, build_source_version
from engine.test_set.status import (
    WITHHELD_STATUSES,
    TestSetScope,
    TestSetStatus,
    assess_test_set,
    format_no_test_split_key,
)

type RecordExposure = Callable[[ExposureLog], None]
"""Adds its argument to the project's exposure log."""

UNSPLIT_KEY = "on view"
"""The split key of rows that were shown outside any split."""


@dataclass(frozen=True)
class RowHistory:
    """What the exposure log says about the rows of one set of data."""

    data_id: str
    log: ExposureLog

    def get_exposures(self, row_keys: IntArray, split_key: str | None = None) -> IntArray:
        """Return each row's exposure under `split_key`, or else its highest under any split."""
        return self.log.get_exposures(self.data_id, row_keys, split_key)

    def is_withheld(self, row_keys: IntArray) -> BoolArray:
        """Return a mask of the rows that are in a test set and have never been shown."""
        return np.asarray(self.get_exposures(row_keys) == IN_TEST_SET)


def compute_data_id(tables: Sequence[Table]) -> str:
    """Return the identifier under which the log records the rows of these source tables."""
    table_ids = [f"{table.checksum} {table.table_selector}".strip() for table in tables]
    return table_ids[0] if len(table_ids) == 1 else f"{table_ids[0]} {compute_digest(*table_ids)}"


def load_row_history(log: ExposureLog, tables: Sequence[Table], record: RecordExposure) -> RowHistory:
    """Return the history of `tables`, including what `log` says about earlier versions of the same rows."""
    data_id = compute_data_id(tables)
    log = log.migrate_to_version(build_source_version(data_id, tables))
    record(log)
    return RowHistory(data_id, log)


def compute_row_digest(data_id: str, dataset: Dataset) -> str:
    """Return a digest of the rows and columns that a split is drawn for."""
    columns = dataset.column_settings
    return compute_digest(data_id, columns.x, columns.y, compute_array_checksum(dataset.row_keys.astype(np.int64)))


def compute_split_digest(split: Split) -> str:
    """Return a digest of each row's role in `split`."""
    return compute_digest(split.method, split.has_replicates, compute_array_checksum(split.split_labels.astype("<i2")))


def assign_test_rows(
    dataset: Dataset,
    settings: SplitSettings,
    units: SplitUnits,
    history: RowHistory,
    saved_labels: IntArray | None,
    *,
    is_group: bool,
    aggregate_assignment: TestAssignment | None = None,
) -> TestAssignment:
    """Decide for each row of `dataset.table` whether it is a test row.

    Args:
        dataset: The rows to split.
        settings: How they are split.
        units: The rows that must stay together.
        history: Rows keep the exposure that they have in it.
        saved_labels: The split that a project file holds for these rows and settings, if any.
        is_group: Whether `dataset` is one group of a larger table.
        aggregate_assignment: The rows that aggregates of the response did without. Only they can be test rows.
    """
    row_keys = dataset.table.row_keys
    if aggregate_assignment:
        history = replace(history, log=history.log.merge(ExposureLog(assignments=(aggregate_assignment,))))

    def get_exposures(split_key: str | None) -> IntArray:
        exposures = history.get_exposures(row_keys, split_key)
        if split_key and is_group and not exposures.any():
            # A group keeps the test rows that it had while pooled, when other groups' rows counted as replicates.
            pooled_key = compute_split_key(dataset, settings, replace(units, has_replicates=True))
            return history.get_exposures(row_keys, pooled_key)
        return exposures

    if saved_labels is None:
        selection = select_test_rows(dataset, settings, units, get_exposures)
    else:
        selection = restore_test_rows(dataset, settings, units, get_exposures, saved_labels)
    test_mask = selection.test_mask
    if aggregate_assignment:
        test_mask = test_mask & (aggregate_assignment.get_exposures(row_keys) == IN_TEST_SET)
    split_key = selection.split_key if test_mask.any() else format_no_test_split_key(str(dataset.column_settings.y))
    return build_test_assignment(history.data_id, split_key, row_keys, test_mask)


def release_split(
    dataset: Dataset,
    settings: SplitSettings,
    units: SplitUnits,
    assignment: TestAssignment,
    saved_labels: IntArray | None,
    record: RecordExposure,
) -> Split:
    """Return the split around the test rows of `assignment`, and record all other rows as exposed."""
    test_mask = select_rows(assignment.test_mask, dataset.table_row_indices)
    split = build_split(dataset, settings, units, test_mask, saved_labels)
    record(ExposureLog(assignments=(assignment,)))
    if assignment.test_mask.any() and TEST not in split.split_labels:
        # Every test row is excluded, and with no test set nothing is withheld.
        record_unsplit_rows(assignment.data_id, assignment.row_keys, record)
    return split


def release_unsplit_rows(row_keys: IntArray, history: RowHistory, record: RecordExposure) -> BoolArray:
    """Return a mask of the rows, from outside the analysis, that may be shown, and record those as exposed."""
    exposures = history.get_exposures(row_keys)
    if len(new_keys := row_keys[exposures == UNASSIGNED]):
        record_unsplit_rows(history.data_id, new_keys, record)
    return np.asarray(exposures != IN_TEST_SET)


def record_unsplit_rows(data_id: str, row_keys: IntArray, record: RecordExposure) -> None:
    """Record that these rows were exposed regardless of any split."""
    assignment = build_test_assignment(data_id, UNSPLIT_KEY, row_keys, np.zeros(len(row_keys), bool))
    record(ExposureLog(assignments=(assignment,)))


def record_event(event: ExposureEvent, record: RecordExposure) -> None:
    """Add `event` to the log."""
    record(ExposureLog((event,)))


def update_status(
    scope: TestSetScope, log: ExposureLog, split: Split, split_digest: str, record: RecordExposure
) -> TestSetStatus:
    """Return the status of the test set, and record the split and any change of status that `log` lacks."""
    assessment = assess_test_set(scope, log)
    if assessment.status in WITHHELD_STATUSES and not scope.is_simulation:
        record_event(scope.create_event("split", split_digest, split.description), record)
    if assessment.unlogged_reason:
        kind: ExposureEventKind = "redrawn" if assessment.status == "redrawn" else "spent"
        record_event(scope.create_event(kind, split_digest, assessment.unlogged_reason), record)
    return assessment.status


def release_simulated_test_rows(scope: TestSetScope, record: RecordExposure) -> None:
    """Record that a simulation's sealed rows are exported, which spends its test set."""
    record_event(scope.create_event("spent", "", "All the rows were saved as a file."), record)

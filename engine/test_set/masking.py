"""The cells of a table that may not be shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray
from engine.data.row_keys import is_key_in
from engine.data.row_matches import UNMATCHED, compute_line_keys, match_edited_rows
from engine.data.table import Table
from engine.data.transformed_table import get_source_columns
from engine.splits.splitters import MIN_UNITS_FOR_TEST_SET
from engine.test_set.access import RecordExposure, RowHistory
from engine.test_set.assignment import select_provisional_test_rows
from engine.test_set.exposure import EXPOSED, UNASSIGNED, build_test_assignment
from engine.test_set.exposure_log import ExposureLog
from engine.test_set.status import TestSetScope

MIN_MATCHING_ROWS = MIN_UNITS_FOR_TEST_SET // 5
"""Fewer rows of another file can equal rows of the data by chance."""
SIMULATED_RESPONSE = frozenset({"y"})


@dataclass(frozen=True, eq=False)
class CellMask:
    """Hides the cells of some columns in some rows. The default hides nothing."""

    row_mask: BoolArray | None = None
    """Shape (table.row_count,)."""
    column_names: frozenset[str] = frozenset()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CellMask) or self.column_names != other.column_names:
            return False
        if self.row_mask is None or other.row_mask is None:
            return self.row_mask is other.row_mask
        return np.array_equal(self.row_mask, other.row_mask)

    def __hash__(self) -> int:
        return hash(self.column_names)

    def is_hidden(self, row_index: int, column_name: str) -> bool:
        """Return whether the cell may not be shown."""
        return self.row_mask is not None and column_name in self.column_names and bool(self.row_mask[row_index])

    def apply(self, table: Table) -> Table:
        """Return `table` with the hidden cells empty."""
        if self.row_mask is None:
            return table
        columns = [
            replace(column, values=np.where(self.row_mask, np.nan, column.values))
            if column.name in self.column_names
            else column
            for column in table.columns
        ]
        return replace(table, columns=tuple(columns))


def _build_mask(row_mask: BoolArray, column_names: frozenset[str]) -> CellMask:
    return CellMask(row_mask, column_names) if column_names and row_mask.any() else CellMask()


def _get_measured_columns(table: Table) -> frozenset[str]:
    return frozenset(column.name for column in table.columns if get_source_columns(column))


def mask_sealed_rows(table: Table, test_mask: BoolArray, *, is_simulation: bool) -> CellMask:
    """Hide every number of a file's test rows, since any column could be the next response, or a simulation's y."""
    return _build_mask(test_mask, SIMULATED_RESPONSE if is_simulation else _get_measured_columns(table))


def mask_opened_rows(table: Table, test_mask: BoolArray, scope: TestSetScope, history: RowHistory) -> CellMask:
    """Hide the columns that opening the test set did not reveal, which stay sealed for use as a response."""
    if scope.is_simulation or not test_mask.any():
        return CellMask()
    events = scope.find_revealing_events(history.log)
    if any(event.revealed_columns is None for event in events):
        return CellMask()
    revealed = scope.revealed_columns.union(*(event.revealed_columns or () for event in events))
    unrevealed = frozenset(column.name for column in table.columns if not get_source_columns(column) <= revealed)
    return _build_mask(test_mask & (history.get_exposures(table.row_keys) != EXPOSED), unrevealed)


def mask_unsplit_table(table: Table, history: RowHistory, record: RecordExposure, *, is_simulation: bool) -> CellMask:
    """Hide the rows that were, or will be, the test set of a table that invalid settings keep from being split."""
    if is_simulation:
        return CellMask(np.ones(table.row_count, bool), SIMULATED_RESPONSE)
    row_keys = table.row_keys
    selection = select_provisional_test_rows(table.row_count, lambda key: history.get_exposures(row_keys, key))
    is_new = history.get_exposures(row_keys) == UNASSIGNED
    assignment = build_test_assignment(
        history.data_id, selection.split_key, row_keys[is_new], selection.test_mask[is_new]
    )
    record(ExposureLog(assignments=(assignment,)))
    return _build_mask(selection.test_mask, _get_measured_columns(table))


def mask_copied_rows(
    other_table: Table, source_tables: Sequence[Table], table: Table, mask: CellMask, history: RowHistory
) -> Table:
    """Empty the cells of `other_table` that are sealed cells of the data, as when it is read from the same file.

    Args:
        other_table: A table of values to predict from. It is returned itself if nothing is hidden.
        source_tables: The data as they were read.
        table: The data as they are analyzed.
        mask: The hidden cells of `table`.
        history: Tells which of the rows that a filter removed from `table` are withheld.
    """
    is_masked, is_filtered = np.zeros((2, other_table.row_count), bool)
    for source_index, source in enumerate(source_tables):
        matches = match_edited_rows(source, other_table)
        is_matched = matches != UNMATCHED
        if np.count_nonzero(is_matched) >= min(MIN_MATCHING_ROWS, source.row_count):
            row_keys, row_indices = compute_line_keys(source, source_index)[is_matched], matches[is_matched]
            is_filtered[row_indices] |= ~is_key_in(row_keys, table.row_keys) & history.is_withheld(row_keys)
            if mask.row_mask is not None:
                is_masked[row_indices] |= is_key_in(row_keys, table.row_keys[mask.row_mask])
    if not (is_masked | is_filtered).any():
        return other_table
    visible_columns = (column for column in table.columns if column.name not in mask.column_names)
    revealed, measured = (
        frozenset().union(*map(get_source_columns, visible_columns)),
        _get_measured_columns(other_table),
    )
    return CellMask(is_masked, measured - revealed).apply(CellMask(is_filtered, measured).apply(other_table))

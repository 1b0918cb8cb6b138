"""Keeping test rows out of a transform's aggregates, such as `mean(y)`, which would leak them into every row.

The test rows depend on the transformed table, so they are assigned on a preliminary one whose aggregates use all rows.
"""

import numpy as np

from engine.arrays import IntArray
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.data.row_keys import is_key_in
from engine.data.table import Table
from engine.data.transformed_table import EMPTY_ROW_KEYS, get_source_columns, to_transformed_table
from engine.splits.units import SplitUnits
from engine.test_set.access import UNSPLIT_KEY, RecordExposure, RowHistory, record_unsplit_rows
from engine.test_set.exposure import TestAssignment, build_test_assignment


def find_response_sources(table: Table, dataset: Dataset | None) -> frozenset[str]:
    """Return the source columns that make the response and no predictor. Without a `dataset`, any could."""
    if not dataset:
        return frozenset().union(*map(get_source_columns, table.columns))
    columns = dataset.column_settings
    response_sources = get_source_columns(find_column(table, str(columns.y)))
    predictor_sources = (get_source_columns(find_column(table, name)) for name in columns.x)
    return response_sources.difference(*predictor_sources) or response_sources


def find_reference_rows(reference_keys: IntArray, dataset: Dataset, units: SplitUnits) -> IntArray:
    """Return `reference_keys` together with the keys of the rows that share a split unit with them."""
    if units.unit_ids is None:
        return reference_keys
    reference_units = units.unit_ids[is_key_in(dataset.row_keys, reference_keys)]
    unit_keys = dataset.row_keys[np.isin(units.unit_ids, reference_units)]
    return np.asarray(np.union1d(reference_keys, unit_keys), np.int64)


def assign_aggregate_rows(
    row_keys: IntArray,
    history: RowHistory,
    assignment: TestAssignment | None,
    reference_keys: IntArray | None,
    record: RecordExposure,
) -> TestAssignment:
    """Return an assignment of `row_keys` whose test rows are those that aggregates of the response must omit.

    Args:
        row_keys: The rows of the table or group.
        history: Rows that it withholds stay withheld, unless `assignment` covers them.
        assignment: The test rows of the preliminary dataset, or None if that cannot be built.
        reference_keys: Rows, such as blanks, without which an aggregate would be wrong. They are exposed instead.
        record: Receives the rows that are exposed.
    """
    split_key, test_mask = UNSPLIT_KEY, history.is_withheld(row_keys)
    if assignment:
        split_key, test_mask[np.isin(row_keys, assignment.row_keys)] = assignment.split_key, assignment.test_mask
    if reference_keys is not None:
        is_reference = is_key_in(row_keys, reference_keys)
        record_unsplit_rows(history.data_id, row_keys[is_reference], record)
        test_mask &= ~is_reference
    return build_test_assignment(history.data_id, split_key, row_keys, test_mask)


def find_withheld_filtered_keys(table: Table, history: RowHistory) -> IntArray:
    """Return the keys of the rows that a filter removed from `table` while they were test rows."""
    if not (unfiltered := to_transformed_table(table).unfiltered_table):
        return EMPTY_ROW_KEYS
    filtered_keys = unfiltered.row_keys[~is_key_in(unfiltered.row_keys, table.row_keys)]
    return filtered_keys[history.is_withheld(filtered_keys)]

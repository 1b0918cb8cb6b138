"""The units of a split (rows, design points or groups), and the order in which they receive their split labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray, select_rows
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.data.observations import MAX_SORTED_ROWS, Observations, assign_design_points
from engine.data.table import Column

SHUFFLE_BLOCK_SIZE = 30_000
"""The approximate minimum length of the block that `draw_shuffled_labels` tiles."""


@dataclass(frozen=True, eq=False)
class SplitUnits:
    """A partition of the rows into units. All rows of a unit receive the same split label."""

    unit_ids: IntArray | None
    """The unit of each row, shape (row_count,). None if each row is a unit."""
    unit_count: int
    plural_noun: str
    """The name of the units in messages: "rows", "levels" or "groups"."""
    has_replicates: bool

    def count_units(self, row_mask: BoolArray) -> int:
        """Count the units that have at least one row in `row_mask`."""
        return int(np.count_nonzero(row_mask if self.unit_ids is None else np.bincount(self.unit_ids[row_mask])))


@dataclass(frozen=True, eq=False)
class UnitRanking:
    """An ordering of the units of a subset of rows."""

    unit_count: int
    row_ranks: IntArray | None
    """The rank of each row's unit, shape (row_count,). None if each row is a unit whose rank is its index."""

    def broadcast_to_rows(self, values: IntArray) -> IntArray:
        """Expand `values`, which has one element per rank, to one element per row."""
        return select_rows(values, self.row_ranks)


def is_replicated_design(x: FloatArray) -> bool:
    """Return whether most design points have about the same number of replicates, and at least two.

    `x` has shape (feature_count, row_count).
    """
    row_count = x.shape[1]
    if row_count > 10_000:
        # Avoid a full sort where possible: a replicated design has 80 or more ties in a sample of this size.
        row_indices = np.random.default_rng(0).choice(row_count, 16 * int(row_count**0.5), replace=False)
        sample = np.sort(x[0, row_indices])
        if np.count_nonzero(sample[1:] == sample[:-1]) < 30:
            return False
    replicate_counts = np.unique(x[0] if len(x) == 1 else assign_design_points(x), return_counts=True)[1]
    if not 1 < len(replicate_counts) < row_count:
        return False
    median_count = np.median(replicate_counts)
    is_near_median = np.abs(replicate_counts - median_count) <= 0.2 * median_count + 1e-9
    return bool(median_count >= 2 and np.mean(is_near_median) >= 0.5)


def get_required_values(dataset: Dataset, column_name: str) -> FloatArray:
    """Return the values of a column that the split depends on, raising `InputError` for rows where it is empty."""
    values = dataset.get_column_values(find_column(dataset.table, column_name))
    dataset.raise_for_invalid_rows(np.isnan(values), f"“{column_name}” is empty, and the split needs it")
    return np.nan_to_num(values)


def compute_sort_keys(column: Column) -> FloatArray:
    """Return a numeric sort key for each row. Text is ranked lexicographically, so that file order has no effect."""
    if column.kind != "text":
        return column.values
    return column.map_labels(_invert_permutation(np.argsort(column.labels)))


def find_split_units(dataset: Dataset, group_column: str | None, has_replicates: bool | None) -> SplitUnits:
    """Return the units of `dataset`: groups if `group_column` is set, design points if replicated, and otherwise rows.

    If `has_replicates` is None, it is detected from the data.
    """
    if has_replicates is None:
        has_replicates = is_replicated_design(dataset.observations.x)
    if group_column:
        get_required_values(dataset, group_column)  # Raises if a row has no group.
        sort_keys = select_rows(compute_sort_keys(find_column(dataset.table, group_column)), dataset.table_row_indices)
        unit_ids = assign_design_points(np.nan_to_num(sort_keys)[None])
        return SplitUnits(unit_ids, int(unit_ids.max()) + 1, "groups", has_replicates)
    if has_replicates:
        unit_ids = assign_design_points(dataset.observations.x)
        return SplitUnits(unit_ids, int(unit_ids.max()) + 1, "levels", has_replicates)
    return SplitUnits(None, len(dataset.observations), "rows", has_replicates)


def _invert_permutation(order: IntArray) -> IntArray:
    """Convert the sort order `order` to the rank of each element."""
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def _rank_units_by_id(unit_ids: IntArray) -> UnitRanking:
    """Rank the units that occur in `unit_ids` consecutively from 0, in ascending order of ID."""
    is_present = np.bincount(unit_ids) > 0
    return UnitRanking(int(np.count_nonzero(is_present)), (np.cumsum(is_present) - 1)[unit_ids])


def rank_units_by_value(observations: Observations, unit_ids: IntArray | None, row_mask: BoolArray) -> UnitRanking:
    """Rank the units of the rows in `row_mask` independently of the file order.

    Units are ranked by ID, and single rows by x and then y. Above `MAX_SORTED_ROWS`, single rows stay in file order.
    """
    if unit_ids is not None:
        return _rank_units_by_id(unit_ids[row_mask])
    row_count = int(np.count_nonzero(row_mask))
    if row_count > MAX_SORTED_ROWS:
        return UnitRanking(row_count, None)
    return UnitRanking(row_count, _invert_permutation(observations[row_mask].argsort_by_value()))


def rank_units_by_appearance(
    dataset: Dataset, order_column: str | None, units: SplitUnits, row_mask: BoolArray
) -> UnitRanking:
    """Rank the units of the rows in `row_mask` by first occurrence, in the order of `order_column` or of the file."""
    row_count = int(np.count_nonzero(row_mask))
    order = (
        np.argsort(get_required_values(dataset, order_column)[row_mask], kind="stable")
        if order_column
        else np.arange(row_count)
    )
    if units.unit_ids is None:
        return UnitRanking(row_count, _invert_permutation(order))
    id_ranking = _rank_units_by_id(units.unit_ids[row_mask])
    unit_indices = id_ranking.broadcast_to_rows(np.arange(id_ranking.unit_count))
    first_occurrences = np.unique(unit_indices[order], return_index=True)[1]
    return UnitRanking(id_ranking.unit_count, _invert_permutation(np.argsort(first_occurrences))[unit_indices])


def draw_shuffled_labels(rng: np.random.Generator, label_counts: Sequence[int]) -> IntArray:
    """Return an array in random order in which each label i occurs `label_counts[i]` times.

    A full shuffle of millions of labels is dominated by cache misses, so a long array repeats one shuffled block.
    """
    labels = np.arange(len(label_counts), dtype=np.int8 if len(label_counts) < 128 else np.int16)
    block_count = max(sum(label_counts) // SHUFFLE_BLOCK_SIZE, 1)
    counts_per_block, remainders = np.divmod(label_counts, block_count)
    block = rng.permutation(np.repeat(labels, counts_per_block))
    return np.concatenate([np.tile(block, block_count), rng.permutation(np.repeat(labels, remainders))])

"""The development set (the rows outside the test set), arranged by fold. Model selection receives no other rows."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from engine.arrays import IntArray, split_into_slices
from engine.data.observations import Observations, assign_design_points
from engine.errors import require
from engine.splits.splitters import TRAIN, VALIDATION, Split, ValidationMethod

SORT_BLOCK_SIZE = 2**16
"""The number of rows sorted at a time. Indices within a block must fit in `np.uint16`."""


@dataclass(frozen=True, eq=False)
class FoldedObservations:
    """Observations ordered so that each fold is a contiguous slice."""

    observations: Observations
    fold_boundaries: tuple[int, ...]
    """Fold i is the slice from element i to element i + 1. A holdout has two folds: training, then validation."""
    method: ValidationMethod = "holdout"
    unit_ids: IntArray | None = None
    """Shape (row_count,). Rows with the same ID are held out together. None if each row is a unit."""
    has_replicates: bool = False
    is_randomized: bool = False
    """Whether the assignment to folds depends on the seed."""

    @property
    def training_observations(self) -> Observations:
        """The rows fitted for the training and test scores: the first fold of a holdout, and otherwise all rows."""
        return self.observations[: self.fold_boundaries[1]] if self.method == "holdout" else self.observations

    def assign_folds(self) -> IntArray:
        """Return the index of the fold that holds out each row in cross-validation, of shape (row_count,).

        In leave-one-out validation, a fold is a single row or the replicates of one design point.
        """
        if self.method == "kfold":
            fold_sizes = np.diff(self.fold_boundaries)
            return np.repeat(np.arange(len(fold_sizes), dtype=np.int32), fold_sizes)
        return assign_design_points(self.observations.x) if self.has_replicates else np.arange(len(self.observations))


def _sort_by_label(
    observations: Observations, split_labels: IntArray, unit_ids: IntArray | None, fold_labels: IntArray
) -> tuple[Observations, IntArray | None, list[int]]:
    """Sort the rows stably into the order of `fold_labels`, dropping rows with any other label.

    The rows are sorted block by block, so that random access stays within the CPU cache.

    Returns:
        The sorted observations, the sorted `unit_ids`, and the row count of each of `fold_labels`.
    """
    blocks = split_into_slices(len(observations), SORT_BLOCK_SIZE)
    block_orders = []
    label_ranges = []
    for block in blocks:
        order = np.argsort(split_labels[block], kind="stable")
        sorted_labels = split_labels[block].take(order)
        block_orders.append(order.astype(np.uint16))
        label_ranges.append((sorted_labels.searchsorted(fold_labels), sorted_labels.searchsorted(fold_labels, "right")))
    fold_sizes = np.sum([stops - starts for starts, stops in label_ranges], axis=0)

    row_count = fold_sizes.sum()
    x = np.empty((len(observations.x), row_count))
    y = np.empty(row_count)
    weights = None if observations.explicit_weights is None else np.empty(row_count)
    sorted_unit_ids = None if unit_ids is None else np.empty(row_count, unit_ids.dtype)
    sources = [*observations.x, observations.y, observations.explicit_weights, unit_ids]
    targets = [*x, y, weights, sorted_unit_ids]

    write_offsets = np.cumsum(fold_sizes) - fold_sizes
    for block, block_order, (starts, stops) in zip(blocks, block_orders, label_ranges, strict=True):
        indices = block_order.astype(np.intp)
        segments = list(zip(write_offsets.tolist(), starts.tolist(), stops.tolist(), strict=True))
        for source, target in zip(sources, targets, strict=True):
            if source is not None and target is not None:
                for offset, start, stop in segments:
                    # All indices are in range. The default mode, "raise", would buffer the output.
                    source[block].take(indices[start:stop], out=target[offset : offset + stop - start], mode="clip")
        write_offsets += stops - starts
    return Observations(x, y, weights), sorted_unit_ids, fold_sizes.tolist()


def arrange_folds(
    observations: Observations, split_labels: IntArray, template: Split | FoldedObservations
) -> FoldedObservations:
    """Order `observations` by fold, dropping test rows, excluded rows and empty folds.

    Args:
        observations: The rows to arrange.
        split_labels: The label of each row, as in `Split.split_labels`.
        template: Provides the validation method, the unit ID of each row, and the flags of the result.

    Raises:
        InputError: If no training rows or no validation rows remain.
    """
    fold_labels = [TRAIN, VALIDATION] if template.method == "holdout" else range(max(int(split_labels.max()), 0) + 1)
    sorted_observations, unit_ids, fold_sizes = _sort_by_label(
        observations, split_labels, template.unit_ids, np.array(fold_labels, split_labels.dtype)
    )
    fold_sizes = [size for size in fold_sizes if size]
    can_validate = sum(fold_sizes) >= 2 if template.method == "loo" else len(fold_sizes) >= 2
    require(can_validate, "This split leaves no rows to train on, or none to validate on.")
    boundaries = tuple(accumulate(fold_sizes, initial=0))
    return FoldedObservations(
        sorted_observations, boundaries, template.method, unit_ids, template.has_replicates, template.is_randomized
    )

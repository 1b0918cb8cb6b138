"""A dataset together with its split: the observations that `fit_dataset` takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from engine.arrays import BoolArray
from engine.data.dataset import Dataset
from engine.data.row_subset import RowSubset
from engine.splits.folds import FoldedObservations, arrange_folds
from engine.splits.splitters import EXCLUDED, TRAIN, VALIDATION, Split

SubsetName = Literal["training", "development", "all"]
"""The training rows; those and the validation rows; or the test rows too. Excluded rows are in none."""

_MIN_SPLIT_LABELS = frozendict(training=TRAIN, development=VALIDATION, all=EXCLUDED + 1)


@dataclass(frozen=True, eq=False)
class SplitDataset:
    """Hands out the rows of a dataset by their role in the split."""

    dataset: Dataset
    split: Split

    @cached_property
    def development_set(self) -> RowSubset:
        """The rows outside the test set, in the file's order. Model selection reads no other response."""
        return self._gather_rows(self.split.split_labels >= VALIDATION)

    @cached_property
    def folds(self) -> FoldedObservations:
        """The development set, arranged by fold."""
        return arrange_folds(self.dataset.observations, self.split.split_labels, self.split)

    def select_subset(self, name: SubsetName) -> RowSubset:
        """Return the named rows. Where they are the development set, no second copy is made."""
        row_mask = self.split.split_labels >= _MIN_SPLIT_LABELS[name]
        is_development_set = np.count_nonzero(row_mask) == len(self.development_set)
        return self.development_set if is_development_set else self._gather_rows(row_mask)

    def _gather_rows(self, row_mask: BoolArray) -> RowSubset:
        observations, row_indices = self.dataset.observations, np.flatnonzero(row_mask)
        selected = observations if len(row_indices) == len(observations) else observations[row_indices]
        return RowSubset(selected, row_indices.astype(np.int32), observations.x, self.split.has_replicates)

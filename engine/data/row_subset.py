"""A subset of a dataset's observations, with their indices in the dataset."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations


@dataclass(frozen=True, eq=False)
class RowSubset:
    """A subset of a dataset's rows, in file order. It holds no response of any other row."""

    observations: Observations
    row_indices: IntArray
    """Shape (row_count,). The ascending indices of the rows in the dataset."""
    dataset_x: FloatArray
    """Shape (feature_count, dataset_row_count). The features of every row of the dataset."""
    has_replicates: bool = False
    """Whether rows with the same x are treated as replicates of one design point."""

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, index: slice | IntArray | BoolArray) -> RowSubset:
        return replace(self, observations=self.observations[index], row_indices=self.row_indices[index])

    def without_rows(self, row_indices: IntArray) -> RowSubset:
        """Return the subset without the rows whose indices in the dataset are in `row_indices`."""
        return self[np.isin(self.row_indices, row_indices, invert=True)] if len(row_indices) else self

    def subsample(self, max_row_count: int) -> RowSubset:
        """Return a reproducible sample of at most `max_row_count` rows."""
        return self if len(self) <= max_row_count else self[self.observations.draw_sample_indices(max_row_count)]

"""The numeric arrays that models are fitted to, and their aggregation by design point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray, iterate_row_blocks, sample_indices, split_into_slices

VariableScale = Literal["linear", "log"]
"""The scale on which a variable is fitted. Logarithms are to base 10."""
MIN_ROWS_FOR_LOOKUP_TABLE = 2000
"""With fewer rows, a binary search ranks values faster than a lookup table does."""
MAX_LEVELS_FOR_BINARY_SEARCH = 4095
"""A binary search is faster than an argsort only while the distinct values fit in the CPU cache."""
MAX_SORTED_ROWS = 20_000
"""With more rows, sorting takes longer than the validation curve, and all random splits give similar results."""


@dataclass(frozen=True, eq=False)
class Observations:
    """Predictor values, responses and optional weights, with one entry for each row."""

    x: FloatArray
    """Shape (feature_count, row_count)."""
    y: FloatArray
    """Shape (row_count,)."""
    explicit_weights: FloatArray | None = None
    """Shape (row_count,). None means unit weights, and lets callers skip the multiplication."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: slice | IntArray | BoolArray) -> Observations:
        weights = self.explicit_weights
        if isinstance(index, slice):
            return Observations(self.x[:, index], self.y[index], None if weights is None else weights[index])
        if index.dtype == np.bool_ and len(self.x) == 1 and np.count_nonzero(index) > 0.95 * len(index):
            # Boolean indexing copies long runs of rows faster than integer indexing does.
            return Observations(self.x[0][index][None], self.y[index], None if weights is None else weights[index])
        indices = np.flatnonzero(index) if index.dtype == np.bool_ else index
        return Observations(
            self.x.take(indices, axis=1), self.y.take(indices), None if weights is None else weights.take(indices)
        )

    def draw_sample_indices(self, max_row_count: int) -> IntArray:
        """Return the ascending indices of a reproducible sample of at most `max_row_count` rows.

        Up to `MAX_SORTED_ROWS` rows are sorted by value first, so that the sample does not depend on their order.
        """
        indices = sample_indices(len(self), max_row_count)
        return np.sort(self.argsort_by_value()[indices]) if max_row_count < len(self) <= MAX_SORTED_ROWS else indices

    def argsort_by_value(self) -> IntArray:
        """Return the indices that sort the rows by each feature of `x` in turn, and then by `y`."""
        order = np.argsort(self.x[0])
        return order if np.diff(self.x[0, order]).all() else np.lexsort([self.y, *self.x[::-1]])

    def subsample(self, max_row_count: int) -> Observations:
        """Return a reproducible sample of at most `max_row_count` rows, in their original order."""
        return self if len(self) <= max_row_count else self[self.draw_sample_indices(max_row_count)]

    @property
    def weights(self) -> FloatArray:
        """The weights, shape (row_count,). Without `explicit_weights`, a read-only view of ones."""
        return np.broadcast_to(1.0, len(self)) if self.explicit_weights is None else self.explicit_weights

    @property
    def total_weight(self) -> float:
        """The sum of `weights`."""
        return float(len(self) if self.explicit_weights is None else self.explicit_weights.sum())

    def sum_partition_weights(self, boundaries: Sequence[int]) -> FloatArray:
        """Return the total weight of the rows between consecutive `boundaries`, of shape (len(boundaries) - 1,)."""
        return np.array([self[start:stop].total_weight for start, stop in pairwise(boundaries)])

    @property
    def y_mean(self) -> float:
        """The weighted mean of `y`."""
        # Subtracting the first value avoids a loss of precision when y has a large offset.
        shifted_y = self.y - self.y[0]
        shifted_sum = shifted_y.sum() if self.explicit_weights is None else shifted_y @ self.explicit_weights
        return float(self.y[0] + shifted_sum / self.total_weight)

    @property
    def total_ss(self) -> float:
        """The weighted sum of squares of `y` about its mean."""
        return float((self.y - self.y_mean) ** 2 @ self.weights)


def concatenate_observations(batches: Sequence[Observations]) -> Observations:
    """Concatenate the rows of `batches`. The result has explicit weights if any batch has them."""
    is_weighted = any(batch.explicit_weights is not None for batch in batches)
    return Observations(
        np.concatenate([batch.x for batch in batches], axis=1),
        np.concatenate([batch.y for batch in batches]),
        np.concatenate([batch.weights for batch in batches]) if is_weighted else None,
    )


def _compute_dense_ranks(values: FloatArray) -> IntArray:
    """Return the index of each of `values` among the sorted distinct values."""
    levels = np.unique(values)
    if len(values) < MIN_ROWS_FOR_LOOKUP_TABLE:
        return np.searchsorted(levels, values)
    with np.errstate(all="ignore"):
        # Bins of half the smallest gap hold at most one level each. If they are few, a lookup table is fastest.
        bins_per_unit = 2 / np.diff(levels).min(initial=np.inf)
        level_bins = (levels - levels[0]) * bins_per_unit
    # The comparison is negated so that a NaN, from an infinite level, also rules out the lookup table.
    if not level_bins[-1] < len(values):
        if len(levels) <= MAX_LEVELS_FOR_BINARY_SEARCH:
            return np.searchsorted(levels, values)
        return np.unique(values, return_inverse=True)[1]
    rank_by_bin = np.zeros(int(level_bins[-1]) + 1, np.int32)
    rank_by_bin[level_bins.astype(np.intp)] = np.arange(len(levels))
    ranks = np.empty(len(values), np.int32)
    for block in iterate_row_blocks(0, len(values), 1):
        ranks[block] = rank_by_bin.take(((values[block] - levels[0]) * bins_per_unit).astype(np.intp))
    return ranks


def assign_design_points(x: FloatArray) -> IntArray:
    """Return the index of each row's design point, shape (row_count,).

    A design point is a distinct column of `x`, shape (feature_count, row_count). The design points are numbered from 0
    in lexicographic order.
    """
    point_indices = _compute_dense_ranks(x[0])
    for feature in x[1:]:
        if point_indices.max() == len(point_indices) - 1:
            break  # Every row is distinct already.
        ranks = _compute_dense_ranks(feature)
        point_indices = _compute_dense_ranks(point_indices * (ranks.max() + 1.0) + ranks)
    return point_indices.astype(np.int32, copy=False)


@dataclass(frozen=True, eq=False)
class DesignPointMeans:
    """Replicate observations aggregated by design point."""

    observations: Observations
    """One row for each design point: the weighted mean of y, with the sum of the weights as its weight."""
    pure_error_ss: FloatArray
    """Shape (design_point_count,). The weighted sum of squares of y about each mean."""


def compute_design_point_means(observations: Observations) -> DesignPointMeans:
    """Compute the weighted mean of y and the pure error at each design point of `observations`."""
    point_indices = assign_design_points(observations.x)
    point_count = int(point_indices.max()) + 1
    # Blocks bound the size of the temporary arrays.
    blocks = split_into_slices(len(observations), max(4 * point_count, 2**16))
    reference_indices = np.empty(point_count, np.intp)
    for block in blocks:
        reference_indices[point_indices[block]] = np.arange(block.start, block.stop)
    # Subtracting one reference row of each design point avoids a loss of precision when y has a large offset.
    references = observations[reference_indices]

    def compute_weighted_sums(compute_summands: Callable[[slice], FloatArray | float]) -> FloatArray:
        sums = np.zeros(point_count)
        for block in blocks:
            sums += np.bincount(
                point_indices[block], observations.weights[block] * compute_summands(block), point_count
            )
        return sums

    def compute_offsets(block: slice) -> FloatArray:
        return observations.y[block] - references.y[point_indices[block]]

    total_weights = compute_weighted_sums(lambda _: 1.0)
    mean_offsets = compute_weighted_sums(compute_offsets) / total_weights
    pure_error_ss = compute_weighted_sums(
        lambda block: (compute_offsets(block) - mean_offsets[point_indices[block]]) ** 2
    )
    return DesignPointMeans(Observations(references.x, references.y + mean_offsets, total_weights), pure_error_ss)

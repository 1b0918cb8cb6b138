"""Grouping of rows by key, and summary statistics within each group."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.observations import assign_design_points


@dataclass(frozen=True, eq=False)
class GroupedStatistics:
    """Summary statistics of grouped values. Each array has shape (group_count,)."""

    count: IntArray
    """Number of values that are not NaN."""
    mean: FloatArray
    cv: FloatArray
    """Coefficient of variation: the sample standard deviation over |mean|. NaN for fewer than two values."""


def compute_grouped_statistics(group_indices: IntArray, values: FloatArray) -> GroupedStatistics:
    """Summarize `values` by the zero-based `group_indices` of the same shape, ignoring NaN values."""
    group_count = int(group_indices.max(initial=-1)) + 1
    is_valid = ~np.isnan(values)
    group_indices, values = group_indices[is_valid], values[is_valid]
    counts = np.bincount(group_indices, minlength=group_count)
    with np.errstate(all="ignore"):
        means = np.bincount(group_indices, values, group_count) / counts
        variances = np.bincount(group_indices, (values - means[group_indices]) ** 2, group_count) / (counts - 1)
        return GroupedStatistics(counts, means, np.sqrt(variances) / np.abs(means))


def factorize_keys(*keys: FloatArray | IntArray) -> tuple[IntArray, IntArray]:
    """Assign ascending group indices to the distinct combinations of `keys`, each of shape (row_count,).

    Returns:
        The group index of each row, and the index of the first row of each group.
    """
    group_indices = assign_design_points(np.array(keys, float)) if len(keys[0]) else np.arange(0)
    return group_indices, np.unique(group_indices, return_index=True)[1]

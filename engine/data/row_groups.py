"""Grouping of rows by equal values."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.observations import assign_design_points


def assign_groups(keys: Sequence[FloatArray]) -> IntArray:
    """Return each row's group index, shape (row_count,). The rows of a group are equal in every array of `keys`.

    The groups are numbered from 0 in lexicographic order. NaN equals NaN, and sorts last.
    """
    return assign_design_points(np.nan_to_num(np.array(keys), copy=False, nan=np.inf))


def split_rows_by_group(group_indices: IntArray) -> list[IntArray]:
    """Return the ascending row indices of each group that occurs in `group_indices`, ordered by group index."""
    order = np.argsort(group_indices, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group_indices[order])) + 1)

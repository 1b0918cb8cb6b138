"""Bracketing of inverse predictions on a grid: the cells that contain each root and the two bounds of its interval.

`grid_band` is the curve and the lower and upper edge of its prediction band on the grid, shape (3, grid_size).
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray, IntArray

CURVE_INDEX, LOWER_EDGE_INDEX, UPPER_EDGE_INDEX = range(3)
"""Indices along the first axis of a prediction band."""


@dataclass(frozen=True, eq=False)
class MonotonicBranch:
    """An inclusive range of grid indices over which the curve is monotonic."""

    start_index: int
    end_index: int
    slope_sign: float
    """1 for an increasing branch and −1 for a decreasing one."""


@dataclass(frozen=True, eq=False)
class RootBrackets:
    """Three brackets for each root: of the root itself, and of the lower and upper bound of its interval."""

    reading_indices: IntArray
    """Index of the reading of each root, shape (root_count,)."""
    target_y: FloatArray
    """Value of the reading of each root, shape (root_count,)."""
    edge_indices: IntArray
    """Row of the prediction band that crosses `target_y` in each bracket, shape (3, root_count)."""
    inner_indices: IntArray
    """Grid index of one end of each bracket, shape (3, root_count). For a bound, it is the end nearer to the root."""
    outer_indices: IntArray
    """Grid index of the other end, shape (3, root_count). It is −1 or grid_size for an unbounded interval."""


def bracket_roots_on_branch(
    grid_band: FloatArray, branch: MonotonicBranch, reading_indices: IntArray, target_y: FloatArray
) -> RootBrackets:
    """Bracket the root and the interval bounds for each value of `target_y`, which `branch` must attain."""
    signed_interior_y = branch.slope_sign * grid_band[CURVE_INDEX, branch.start_index + 1 : branch.end_index]
    cell_indices = branch.start_index + _find_first_exceedances(signed_interior_y, branch.slope_sign * target_y)
    right_indices, right_edge_indices = _find_band_exits(grid_band, branch, target_y)
    # The lower bound is the upper bound on the reversed grid.
    last_index = grid_band.shape[1] - 1
    reversed_branch = MonotonicBranch(
        last_index - branch.end_index, last_index - branch.start_index, -branch.slope_sign
    )
    reversed_indices, left_edge_indices = _find_band_exits(grid_band[:, ::-1], reversed_branch, target_y)
    left_indices = last_index - reversed_indices
    return RootBrackets(
        reading_indices=reading_indices,
        target_y=target_y,
        edge_indices=np.array([np.full(len(target_y), CURVE_INDEX), left_edge_indices, right_edge_indices]),
        inner_indices=np.array([cell_indices, left_indices + 1, right_indices - 1]),
        outer_indices=np.array([cell_indices + 1, left_indices, right_indices]),
    )


def _find_band_exits(grid_band: FloatArray, branch: MonotonicBranch, target_y: FloatArray) -> tuple[IntArray, IntArray]:
    """Find where each value of `target_y` first leaves the prediction band, to the right of its root on `branch`.

    On an increasing branch the lower edge trails the curve and can rise above a target anywhere, whereas the upper
    edge leads and can fall below a target only after the branch has ended. On a decreasing branch the roles swap.

    Returns:
        The first grid index at which each target is outside the band, and the index of the edge that it crosses.
    """
    sign = branch.slope_sign
    trailing_edge = LOWER_EDGE_INDEX if sign > 0 else UPPER_EDGE_INDEX
    leading_edge = UPPER_EDGE_INDEX if sign > 0 else LOWER_EDGE_INDEX
    start, stop = branch.start_index + 1, branch.end_index + 1
    trailing_exits = start + _find_first_exceedances(sign * grid_band[trailing_edge, start:], sign * target_y)
    leading_exits = stop + _find_first_exceedances(-sign * grid_band[leading_edge, stop:], -sign * target_y)
    edge_indices = np.where(trailing_exits <= leading_exits, trailing_edge, leading_edge)
    return np.minimum(trailing_exits, leading_exits), edge_indices


def _find_first_exceedances(values: FloatArray, thresholds: FloatArray) -> IntArray:
    """Return for each threshold the first index at which `values` is greater or NaN, or else `len(values)`."""
    running_max = np.maximum.accumulate(np.where(np.isnan(values), np.inf, values))
    return np.searchsorted(running_max, thresholds, side="right")

"""Vectorized search for the turning points and roots of a univariate function: bracket on a grid, then refine."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from engine.arrays import FloatArray, IntArray

type UnivariateFunction = Callable[[FloatArray], FloatArray]
type ResidualFunction = Callable[[FloatArray, IntArray], FloatArray]
"""Maps `(x, bracket_indices)` to the residual of bracket `bracket_indices[i]` at `x[i]`, for each i."""

MACHINE_EPSILON = float(np.finfo(float).eps)
MAX_SECANT_ITERATIONS = 6
MAX_GRID_LEVELS = 1025
MAX_EXTRAPOLATION_FACTOR = 1e6
"""Extent of the grid beyond the data, in multiples of the range of x."""
TURNING_POINT_ITERATIONS = 4
TURNING_POINT_GRID_SIZE = 129
"""Number of points per iteration of the search for a turning point. Each iteration narrows its bracket 64-fold."""


def build_bracketing_grid(levels: FloatArray) -> FloatArray:
    """Return ascending points that resolve a curve fitted at the distinct, ascending `levels`, and extend beyond."""
    if len(levels) > MAX_GRID_LEVELS:
        levels = levels[np.linspace(0, len(levels) - 1, MAX_GRID_LEVELS).astype(np.intp)]
    min_x, max_x = levels[0], levels[-1]
    max_distance = MAX_EXTRAPOLATION_FACTOR * (max_x - min_x)
    left_x = min_x - _build_geometric_distances((levels[1] - min_x) / 16, max_distance)
    right_x = max_x + _build_geometric_distances((max_x - levels[-2]) / 16, max_distance)
    # Logarithms and powers of x change ever faster as x approaches 0, where their domain ends.
    near_zero_x = min_x * 0.5 ** np.arange(1, 50) if min_x > 0 else np.zeros(0)
    return np.unique(np.concatenate([left_x, [0.0], near_zero_x, levels, _subdivide_gaps(levels), right_x]))


def _build_geometric_distances(min_distance: float, max_distance: float) -> FloatArray:
    """Return a geometric sequence with ratio 1.25, from `min_distance` up to `max_distance`."""
    distances: FloatArray = np.exp(np.arange(np.log(min_distance), np.log(max_distance), np.log(1.25)))
    return distances


def _subdivide_gaps(levels: FloatArray) -> FloatArray:
    """Return points inside each gap between `levels`, denser near its ends, down to the scale of the adjacent gaps.

    A fitted curve bends on the scale of the nearest data, so a wide gap next to a dense cluster can contain a narrow
    extremum.
    """
    gaps = np.diff(levels)
    padded_gaps = np.concatenate([gaps[:1], gaps, gaps[-1:]])
    left_gaps, right_gaps = padded_gaps[:-2], padded_gaps[2:]
    neighbor_gaps = np.minimum(left_gaps, right_gaps)
    min_offsets = np.minimum(gaps, neighbor_gaps) / 16
    fractions = 1 / (1 + np.exp(np.arange(0, 36, 0.25 if len(levels) <= 64 else 1.0)))
    candidate_offsets = np.outer(gaps, fractions)
    gap_indices, fraction_indices = np.nonzero(candidate_offsets >= min_offsets[:, None])
    offsets = candidate_offsets[gap_indices, fraction_indices]
    left_points, right_points = levels[gap_indices] + offsets, levels[gap_indices + 1] - offsets
    return np.concatenate([left_points, right_points])


def find_monotonic_runs(y: FloatArray, y_tolerance: float) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal run over which `y` is monotonic.

    A difference within `y_tolerance` or round-off error continues the surrounding run. NaN values belong to no run.
    """
    with np.errstate(invalid="ignore"):
        differences = np.diff(y)
        is_flat = np.abs(differences) <= y_tolerance + 8 * MACHINE_EPSILON * np.abs(y[1:])
    nonflat_indices = np.flatnonzero(~is_flat)
    if not len(nonflat_indices):
        return []
    nonflat_differences = differences[nonflat_indices]
    signs = np.where(np.isnan(nonflat_differences), 0, np.sign(nonflat_differences))
    sign_change_indices = np.flatnonzero(signs[1:] != signs[:-1])
    boundaries = [0, *(nonflat_indices[sign_change_indices] + 1).tolist(), len(y) - 1]
    run_signs = signs[np.append(sign_change_indices, -1)]
    return [run for run, sign in zip(pairwise(boundaries), run_signs, strict=True) if sign]


def find_turning_indices(runs: list[tuple[int, int]]) -> IntArray:
    """Return the indices at which one of the monotonic `runs` ends and the next one starts."""
    return np.array([end for (_, end), (start, _) in pairwise(runs) if end == start], np.intp)


def find_turning_points(function: UnivariateFunction, x: FloatArray, y: FloatArray, y_tolerance: float) -> FloatArray:
    """Locate each local extremum that is visible in `y = function(x)`, by repeated grid refinement."""
    turning_indices = find_turning_indices(find_monotonic_runs(y, y_tolerance))
    lower, upper = x[turning_indices - 1], x[turning_indices + 1]
    signs = np.sign(y[turning_indices] - y[turning_indices - 1])
    bracket_indices = np.arange(len(turning_indices))
    fractions = np.linspace(0, 1, TURNING_POINT_GRID_SIZE)
    for _ in range(TURNING_POINT_ITERATIONS if len(turning_indices) else 0):
        refined_x = lower[:, None] + np.outer(upper - lower, fractions)
        signed_y = function(refined_x.ravel()).reshape(refined_x.shape) * signs[:, None]
        peak_indices = signed_y.argmax(axis=1).clip(1, TURNING_POINT_GRID_SIZE - 2)
        lower, upper = refined_x[bracket_indices, peak_indices - 1], refined_x[bracket_indices, peak_indices + 1]
    return (lower + upper) / 2


def find_bracketed_roots(
    compute_residuals: ResidualFunction, bracket_x: FloatArray, bracket_residuals: FloatArray, tolerances: FloatArray
) -> FloatArray:
    """Find the root of `compute_residuals` in each of many brackets at once.

    On brackets as narrow as the cells of the grid, nearly all roots converge in a few secant iterations, which take a
    third of the time of scipy's solver. That solver handles the remaining brackets.

    Args:
        compute_residuals: The function whose roots are sought.
        bracket_x: The two ends of each bracket, shape (2, bracket_count).
        bracket_residuals: The residuals at `bracket_x`, shape (2, bracket_count).
        tolerances: The largest absolute residual that counts as 0, shape (bracket_count,).

    Returns:
        The roots, shape (bracket_count,). NaN where the sign change is a discontinuity. A bracket without a sign
        change gives the end with the smaller absolute residual.
    """
    start_residuals, end_residuals = bracket_residuals[0], bracket_residuals[1]
    roots: FloatArray = np.where(np.abs(start_residuals) <= np.abs(end_residuals), bracket_x[0], bracket_x[1])
    active_indices = np.flatnonzero(np.sign(start_residuals) * np.sign(end_residuals) < 0)
    lower, upper = bracket_x.min(axis=0), bracket_x.max(axis=0)
    with np.errstate(all="ignore"):
        residual_ranges = np.abs(end_residuals - start_residuals)
        tolerances = np.minimum(tolerances, 1e-6 * residual_ranges)
        tolerances = np.maximum(tolerances, 1e-200)
        previous_x, x = bracket_x[:, active_indices]
        previous_residuals, residuals = bracket_residuals[:, active_indices]
        for _ in range(MAX_SECANT_ITERATIONS):
            if not len(active_indices):
                break
            step = (x - previous_x) * (residuals / (residuals - previous_residuals))
            active_lower, active_upper = lower[active_indices], upper[active_indices]
            # Unlike clip, fmax and fmin replace a NaN iterate by an end of the bracket.
            next_x = np.fmax(x - step, active_lower)
            roots[active_indices] = next_x = np.fmin(next_x, active_upper)
            next_residuals = compute_residuals(next_x, active_indices)
            unconverged_indices = np.flatnonzero(~(np.abs(next_residuals) <= tolerances[active_indices]))
            active_indices = active_indices[unconverged_indices]
            previous_x, x = x[unconverged_indices], next_x[unconverged_indices]
            previous_residuals, residuals = residuals[unconverged_indices], next_residuals[unconverged_indices]
        if len(active_indices):
            roots[active_indices] = _solve_by_chandrupatla(
                lambda x, indices: compute_residuals(x, active_indices[indices]),
                bracket_x[:, active_indices],
                residual_ranges[active_indices],
                tolerances[active_indices],
            )
    return roots


def _solve_by_chandrupatla(
    compute_residuals: ResidualFunction, bracket_x: FloatArray, residual_ranges: FloatArray, tolerances: FloatArray
) -> FloatArray:
    """Find the root in each bracket by the method of Chandrupatla (1997), which always converges.

    `residual_ranges` is the absolute difference between the residuals at the two ends of each bracket. The other
    parameters and the result are as in `find_bracketed_roots`.
    """
    # scipy applies one set of tolerances to all brackets, so x and the residuals are rescaled for each bracket.
    widths = np.abs(bracket_x[1] - bracket_x[0])
    scaled_bracket_x: FloatArray = bracket_x / widths

    def compute_scaled_residuals(scaled_x: FloatArray, indices: IntArray) -> FloatArray:
        return np.asarray(compute_residuals(scaled_x * widths[indices], indices) / tolerances[indices])

    solution = find_root(
        compute_scaled_residuals,
        (scaled_bracket_x[0], scaled_bracket_x[1]),
        args=(np.arange(len(widths)),),
        tolerances={"xatol": 1e-14, "xrtol": 2 * MACHINE_EPSILON, "fatol": 1.0},
    )
    max_residuals = residual_ranges * (1e-3 + 8 * MACHINE_EPSILON * np.abs(solution.x))
    is_discontinuity = np.abs(solution.f_x) * tolerances > max_residuals
    # Round-off can move a root just outside its bracket. scipy then returns NaN, and the nearer end is the root.
    nearer_ends = np.where(np.abs(solution.f_bracket[0]) <= np.abs(solution.f_bracket[1]), *solution.bracket)
    return np.asarray(widths * np.select([np.isnan(solution.x), is_discontinuity], [nearer_ends, np.nan], solution.x))

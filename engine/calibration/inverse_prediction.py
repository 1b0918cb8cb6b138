"""Inverse prediction: solving for x given a reading of y.

The interval of a root is the range of x around it over which the prediction band contains the reading. For a straight
line this is Fieller's interval.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.calibration.root_brackets import (
    CURVE_INDEX,
    LOWER_EDGE_INDEX,
    MonotonicBranch,
    RootBrackets,
    bracket_roots_on_branch,
)
from engine.calibration.roots import (
    MACHINE_EPSILON,
    UnivariateFunction,
    build_bracketing_grid,
    find_bracketed_roots,
    find_monotonic_runs,
    find_turning_indices,
    find_turning_points,
)
from engine.errors import require
from engine.progress import Job, Progress

type BandFunction = Callable[[FloatArray], FloatArray]
"""Maps x of shape (point_count,) to the curve and the two edges of its prediction band, shape (3, point_count)."""

READINGS_PER_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class InversionGrid:
    """A univariate curve, tabulated so that many readings can be inverted at once."""

    predict: UnivariateFunction
    """Evaluates the curve, giving NaN where it is not finite."""
    levels: FloatArray
    """Distinct x of the fitted rows, ascending."""
    x: FloatArray
    """Ascending grid points, which include the turning points and extend far beyond the data."""
    y: FloatArray
    """Values of `predict` at `x`."""
    y_tolerance: float
    """Largest difference in y that is attributed to round-off error."""

    @cached_property
    def data_index_range(self) -> tuple[int, int]:
        """The grid indices of the lowest and the highest level."""
        first_index, last_index = np.searchsorted(self.x, self.levels[[0, -1]]).tolist()
        return first_index, last_index

    @cached_property
    def branches(self) -> list[MonotonicBranch]:
        """The monotonic branches within the range of the data, from left to right. A constant curve has none."""
        first_index, last_index = self.data_index_range
        runs = find_monotonic_runs(self.y[first_index : last_index + 1], self.y_tolerance)
        return [self._create_branch(first_index + start, first_index + end) for start, end in runs]

    @cached_property
    def extrapolation_branches(self) -> list[MonotonicBranch]:
        """The branches that run outward from each end of the data, until the curve turns or is undefined."""
        first_index, last_index = self.data_index_range
        left_runs = find_monotonic_runs(self.y[first_index::-1], self.y_tolerance)
        right_runs = find_monotonic_runs(self.y[last_index:], self.y_tolerance)
        return [
            *(self._create_branch(first_index - end, first_index) for start, end in left_runs if start == 0),
            *(self._create_branch(last_index, last_index + end) for start, end in right_runs if start == 0),
        ]

    @cached_property
    def main_branch(self) -> MonotonicBranch:
        """The branch that contains the most levels."""
        return max(self.branches, key=self.count_levels_on_branch)

    @property
    def turning_points(self) -> FloatArray:
        """The x of each local extremum within the range of the data."""
        return self.x[find_turning_indices([(branch.start_index, branch.end_index) for branch in self.branches])]

    def count_levels_on_branch(self, branch: MonotonicBranch) -> int:
        """Count the levels within the x range of `branch`, including its ends."""
        is_on_branch = (self.x[branch.start_index] <= self.levels) & (self.levels <= self.x[branch.end_index])
        return int(np.count_nonzero(is_on_branch))

    def _create_branch(self, start_index: int, end_index: int) -> MonotonicBranch:
        return MonotonicBranch(start_index, end_index, float(np.sign(self.y[end_index] - self.y[start_index])))


@dataclass(frozen=True, eq=False)
class InversePredictions:
    """The roots of a set of readings, sorted by reading and then by x. A reading may have any number of roots.

    Each array has shape (root_count,).
    """

    reading_indices: IntArray
    x: FloatArray
    lower: FloatArray
    """Lower bound of the interval of `x`. −inf if the prediction band contains the reading for all smaller x."""
    upper: FloatArray
    """Upper bound of the interval of `x`. inf if the prediction band contains the reading for all larger x."""
    is_extrapolated: BoolArray


def build_inversion_grid(predict: UnivariateFunction, levels: FloatArray) -> InversionGrid:
    """Tabulate the curve `predict`, which was fitted at the distinct, ascending `levels`.

    Raises:
        InputError: There is only one level, or the curve is constant over the range of the levels.
    """

    def predict_or_nan(x: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            y = predict(x)
        return np.where(np.isfinite(y), y, np.nan)

    require(len(levels) > 1, "The fitted rows share one x, so there is no range in which to find another.")
    x = build_bracketing_grid(levels)
    y = predict_or_nan(x)
    # Between distant levels a curve can vary by orders of magnitude, so its scale is measured robustly: as the
    # distance between the 3/8 and 5/8 quantiles of its values at the levels.
    sampled_levels = levels[:: len(levels) // 1000 + 1]
    sorted_y = np.sort(y[np.searchsorted(x, sampled_levels).clip(max=len(x) - 1)])
    y_scale = sorted_y[len(sorted_y) * 5 // 8] - sorted_y[(len(sorted_y) - 1) * 3 // 8]
    y_tolerance = 1e-13 * float(np.nan_to_num(y_scale))
    if len(turning_points := find_turning_points(predict_or_nan, x, y, y_tolerance)):
        x, order = np.unique(np.append(x, turning_points), return_index=True)
        y = np.append(y, predict_or_nan(turning_points))[order]
    grid = InversionGrid(predict_or_nan, levels, x, y, y_tolerance)
    require(grid.branches, "The fitted curve is flat, so x cannot be found from y.")
    return grid


def invert_readings(grid: InversionGrid, compute_band: BandFunction, readings: FloatArray) -> Job[InversePredictions]:
    """Find all roots of each reading within the range of the data or, if there are none, the nearest one outside.

    A reading that is not finite has no root.
    """
    grid_band = compute_band(grid.x)
    grid_band[CURVE_INDEX] = grid.y
    readings = np.where(np.isfinite(readings), readings, np.nan)
    # Empty `readings` are processed as one empty chunk.
    stop, chunks = max(len(readings), 1), []
    for start in range(0, stop, READINGS_PER_CHUNK):
        chunks.append(_invert_chunk(grid, compute_band, grid_band, readings[start : start + READINGS_PER_CHUNK], start))
        yield Progress(start / stop)
    return _concatenate_roots(chunks)


def merge_inverse_predictions(batches: Sequence[InversePredictions]) -> InversePredictions:
    """Combine the roots of disjoint sets of readings, sorted by `reading_indices`."""
    roots = _concatenate_roots(batches)
    return _select_roots(roots, np.argsort(roots.reading_indices, kind="stable"))


def select_nearest_roots(grid: InversionGrid, roots: InversePredictions, expected_x: FloatArray) -> IntArray:
    """Select for each reading the root nearest to its `expected_x` or, where that is NaN, to the main branch.

    Returns:
        Indices into `roots`, shape (reading_count,), with −1 for a reading that has no root.
    """
    clipped_x = roots.x.clip(grid.x[grid.main_branch.start_index], grid.x[grid.main_branch.end_index])
    reference_x = expected_x[roots.reading_indices]
    reference_x = np.where(np.isnan(reference_x), clipped_x, reference_x)
    distance_order = np.argsort(np.abs(roots.x - reference_x), kind="stable")
    reading_indices, first_indices = np.unique(roots.reading_indices[distance_order], return_index=True)
    root_indices = np.full(len(expected_x), -1)
    root_indices[reading_indices] = distance_order[first_indices]
    return root_indices


def _invert_chunk(
    grid: InversionGrid, compute_band: BandFunction, grid_band: FloatArray, readings: FloatArray, index_offset: int
) -> InversePredictions:
    """Invert a chunk of `readings` whose first element has the reading index `index_offset`."""
    brackets = _concatenate_roots(list(_iterate_brackets(grid, grid_band, readings)))
    x, lower, upper = _refine_brackets(grid, compute_band, grid_band, brackets)
    first_index, last_index = grid.data_index_range
    is_extrapolated = (brackets.inner_indices[0] < first_index) | (brackets.inner_indices[0] >= last_index)
    roots = InversePredictions(brackets.reading_indices + index_offset, x, lower, upper, is_extrapolated)
    # Sort by reading, then by distance from the data. Roots within the data keep the order of their branches.
    left_distances, right_distances = grid.levels[0] - x, x - grid.levels[-1]
    distances = np.maximum(left_distances, right_distances)
    distances = np.where(is_extrapolated, distances, 0)
    order = np.lexsort((distances, brackets.reading_indices))
    roots = _select_roots(roots, order[~np.isnan(x[order])])
    # If a reading has a root on both extrapolation branches, only the nearer one is kept.
    is_first_of_reading = np.diff(roots.reading_indices, prepend=-1) > 0
    return _select_roots(roots, ~roots.is_extrapolated | is_first_of_reading)


def _iterate_brackets(grid: InversionGrid, grid_band: FloatArray, readings: FloatArray) -> Iterator[RootBrackets]:
    """Yield the brackets on each branch. Extrapolation branches are searched only for readings with no other root."""
    has_no_root = np.ones(len(readings), bool)
    tolerances = grid.y_tolerance + 8 * MACHINE_EPSILON * np.abs(readings)
    previous_end_index = -1
    for branch in grid.branches:
        start_y, end_y = grid.y[branch.start_index], grid.y[branch.end_index]
        # A reading within round-off error of an end point or a turning point has exactly one root there.
        target_y = np.where(np.abs(readings - start_y) <= tolerances, start_y, readings)
        target_y = np.where(np.abs(readings - end_y) <= tolerances, end_y, target_y)
        is_in_range = (min(start_y, end_y) <= target_y) & (target_y <= max(start_y, end_y))
        if branch.start_index == previous_end_index:
            is_in_range &= target_y != start_y
        yield bracket_roots_on_branch(grid_band, branch, np.flatnonzero(is_in_range), target_y[is_in_range])
        has_no_root &= ~is_in_range
        previous_end_index = branch.end_index
    for branch in grid.extrapolation_branches if has_no_root.any() else ():
        min_y, max_y = sorted(grid.y[[branch.start_index, branch.end_index]])
        is_in_range = has_no_root & (min_y < readings) & (readings < max_y)
        yield bracket_roots_on_branch(grid_band, branch, np.flatnonzero(is_in_range), readings[is_in_range])


def _refine_brackets(
    grid: InversionGrid, compute_band: BandFunction, grid_band: FloatArray, brackets: RootBrackets
) -> FloatArray:
    """Solve for the roots and the lower and upper bounds of their intervals, shape (3, root_count)."""
    edge_indices, target_y = brackets.edge_indices.ravel(), np.tile(brackets.target_y, 3)

    def compute_residuals(x: FloatArray, bracket_indices: IntArray) -> FloatArray:
        return compute_band(x)[edge_indices[bracket_indices], np.arange(len(x))] - target_y[bracket_indices]

    grid_indices = np.array([brackets.inner_indices.ravel(), brackets.outer_indices.ravel().clip(0, len(grid.x) - 1)])
    bracket_x, bracket_residuals = grid.x[grid_indices], grid_band[edge_indices, grid_indices] - target_y
    # The bounds of an interval need fewer digits than its root.
    tolerance_factors = np.where(edge_indices == CURVE_INDEX, 1, 1e3)
    tolerances = grid.y_tolerance * tolerance_factors + 2 * MACHINE_EPSILON * np.abs(target_y)
    solutions = find_bracketed_roots(compute_residuals, bracket_x, bracket_residuals, tolerances)
    # If the domain ends while the band still contains the reading, so does the interval: at 0 for a model in log x.
    domain_ends = np.where(bracket_x[1] == 0, 0.0, bracket_x[0])
    x, lower, upper = np.where(np.isnan(bracket_residuals[1]), domain_ends, solutions).reshape(3, -1)
    lower = np.where(brackets.outer_indices[1] < 0, -np.inf, np.fmin(lower, x))
    upper = np.where(brackets.outer_indices[2] == len(grid.x), np.inf, np.fmax(upper, x))
    is_band_defined = ~np.isnan(grid_band[LOWER_EDGE_INDEX])
    has_interval = is_band_defined[brackets.inner_indices[0]] | is_band_defined[brackets.outer_indices[0]]
    return np.array([x, np.where(has_interval, lower, np.nan), np.where(has_interval, upper, np.nan)])


def _concatenate_roots[Roots: (InversePredictions, RootBrackets)](batches: Sequence[Roots]) -> Roots:
    """Concatenate each field of `batches` along its last axis, which runs over the roots."""
    field_names = [field.name for field in fields(batches[0])]
    arrays = [np.concatenate([getattr(batch, name) for batch in batches], axis=-1) for name in field_names]
    return type(batches[0])(*arrays)


def _select_roots(roots: InversePredictions, index: IntArray | BoolArray) -> InversePredictions:
    """Apply `index` to each field of `roots`."""
    return InversePredictions(*(getattr(roots, field.name)[index] for field in fields(roots)))

"""Adaptive knot selection: an initial grid over the data, refined wherever the spline shows lack of fit.

Throughout, `means` has one row per design point, sorted by x, and `knot_indices` are indices into `means`.
"""

from dataclasses import replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations, compute_design_point_means
from engine.models.spline.basis import SplineBasis
from engine.models.spline.smoother import build_smoother
from engine.progress import run_to_completion

INITIAL_INTERVAL_COUNT = 37
"""The number of intervals before refinement, which gives 40 B-splines."""
MAX_KNOTS = 500
MAX_SAMPLE_ROWS = 16_000
"""The maximum size of the subsample on which the knots are selected."""
BINS_PER_INTERVAL = 8
"""The number of bins of consecutive design points whose mean residuals test an interval for lack of fit."""
WINDOW_WIDTHS = (3, 9, 27)
"""The numbers of adjacent intervals that are tested jointly if no single interval shows lack of fit."""
CRITICAL_Z_SCORE = 3.3
"""The lack-of-fit z-score above which an interval is bisected."""
RELATIVE_MISFIT_TOLERANCE = 1e-6
"""Residuals below this fraction of the range of y do not count as lack of fit."""


def _select_initial_knots(x: FloatArray) -> IntArray:
    """Return indices into the sorted distinct `x` that are evenly spaced in the average of scaled x and scaled rank."""
    if len(x) <= INITIAL_INTERVAL_COUNT + 1:
        return np.arange(len(x))
    gaps = np.diff(x) / (x[-1] - x[0]) + 1 / len(x)
    # A gap in x cannot contain a knot, so it counts as at most one interval.
    positions = np.append(0, np.cumsum(gaps.clip(max=2 / INITIAL_INTERVAL_COUNT)))
    knot_positions = np.linspace(0, positions[-1], INITIAL_INTERVAL_COUNT + 1)
    return np.unique(np.interp(knot_positions, positions, np.arange(len(x))).round().astype(np.intp))


def _compute_moving_sums(values: FloatArray | IntArray | BoolArray, width: int) -> FloatArray:
    """Sum `values` over a centered window of odd `width`, with zero padding."""
    return np.convolve(values, np.ones(width))[width // 2 :][: len(values)]


def _compute_residuals(means: Observations, knot_indices: IntArray) -> FloatArray:
    """Return the residuals of `means` from the spline on these knots with the minimum penalty."""
    basis = SplineBasis(means.x[0, knot_indices])
    smoother = build_smoother(basis, means)
    (moments,) = run_to_completion(smoother.accumulate_moments(means, (0, len(means))))
    coefficients = smoother.solve_with_min_penalty(smoother.build_normal_equations(moments))
    (predictions,) = basis.evaluate(basis.to_piecewise_bernstein(coefficients[None]), means.x[0])
    return np.asarray(means.y - smoother.offset - predictions)


def _estimate_local_variances(means: Observations, residuals: FloatArray) -> FloatArray:
    """Estimate the noise variance at each design point (Gasser, Sroka and Jennen-Steinmetz 1986).

    The estimate is the normalized square of a pseudo-residual: the deviation of a residual from the line through its
    two neighbors.
    """
    gaps = np.diff(means.x[0])
    left_weights = gaps[1:] / (gaps[:-1] + gaps[1:])
    right_weights = 1 - left_weights
    pseudo_residuals = residuals[1:-1] - left_weights * residuals[:-2] - right_weights * residuals[2:]
    variances = 1 / means.weights
    pseudo_variances = variances[1:-1] + left_weights**2 * variances[:-2] + right_weights**2 * variances[2:]
    return np.pad(pseudo_residuals**2 / pseudo_variances, 1, "edge")


def _compute_lack_of_fit_scores(means: Observations, knot_indices: IntArray) -> FloatArray:
    """Return a z-score for each interval that compares its binned mean residuals with the local noise variance."""
    residuals = _compute_residuals(means, knot_indices)
    interval_starts, point_counts = knot_indices[:-1], np.diff(knot_indices)

    # The spline itself uses about one degree of freedom per interval.
    dof = (point_counts - 1).clip(1, BINS_PER_INTERVAL - 1)
    bin_offsets = point_counts[:, None] * np.arange(BINS_PER_INTERVAL) // BINS_PER_INTERVAL
    bin_starts = np.unique(interval_starts[:, None] + bin_offsets)
    bin_ss = np.add.reduceat(means.weights * residuals, bin_starts) ** 2 / np.add.reduceat(means.weights, bin_starts)
    mean_squares = np.add.reduceat(bin_ss, np.searchsorted(bin_starts, interval_starts)) / dof

    # A variance from few points can be small by chance, so the pooled variance of three intervals is a lower bound.
    variance_sums = np.add.reduceat(_estimate_local_variances(means, residuals), interval_starts)
    pooled_variances = _compute_moving_sums(variance_sums, 3) / _compute_moving_sums(point_counts, 3)
    noise_variances = np.maximum(variance_sums / point_counts, pooled_variances)
    mean_bin_weights = np.add.reduceat(means.weights, interval_starts) / BINS_PER_INTERVAL
    tolerances = mean_bin_weights * (RELATIVE_MISFIT_TOLERANCE * np.ptp(means.y)) ** 2
    variance_ratios = mean_squares / (noise_variances + tolerances + 1e-300)

    # The cube root of a mean square is approximately normal (Wilson and Hilferty 1931).
    cube_root_variances = 2 / (9 * dof)
    return np.asarray((np.cbrt(variance_ratios) - 1 + cube_root_variances) / np.sqrt(cube_root_variances))


def _find_underfitted_intervals(z_scores: FloatArray) -> BoolArray:
    """Return a mask of the intervals with significant `z_scores`, and their neighbors.

    If there are none, the mask covers the significant windows of the smallest of `WINDOW_WIDTHS` that has any.
    """
    is_underfitted = _compute_moving_sums(z_scores > CRITICAL_Z_SCORE, 3) > 0
    for width in WINDOW_WIDTHS:
        if not is_underfitted.any():
            window_z_scores = _compute_moving_sums(z_scores, width) / width**0.5
            is_underfitted = _compute_moving_sums(window_z_scores > CRITICAL_Z_SCORE, width) > 0
    return is_underfitted


def _bisect_intervals(knot_indices: IntArray, interval_mask: BoolArray) -> IntArray:
    """Add a knot at the middle design point of each interval in `interval_mask`, up to a total of `MAX_KNOTS`.

    Intervals with more design points have priority.
    """
    interval_indices = np.flatnonzero(interval_mask)
    priority_order = np.argsort(-np.diff(knot_indices)[interval_indices], kind="stable")
    interval_indices = interval_indices[priority_order][: MAX_KNOTS - len(knot_indices)]
    midpoint_indices = (knot_indices[interval_indices] + knot_indices[interval_indices + 1]) // 2
    return np.union1d(knot_indices, midpoint_indices).astype(np.int64, copy=False)


def select_knots(observations: Observations) -> FloatArray:
    """Select knots among the x of `observations`, in increasing order. The minimum and maximum are always included."""
    sample = observations.subsample(MAX_SAMPLE_ROWS)
    means = compute_design_point_means(replace(sample, y=sample.y - sample.y[0])).observations
    knot_indices = initial_indices = _select_initial_knots(means.x[0])
    while len(knot_indices) < min(len(means), MAX_KNOTS):
        z_scores = _compute_lack_of_fit_scores(means, knot_indices)
        refined_indices = _bisect_intervals(knot_indices, _find_underfitted_intervals(z_scores))
        if len(refined_indices) == len(knot_indices):
            break
        knot_indices = refined_indices
    # Refinement stops at barely enough knots. Bisect once more, so that the penalty controls the smoothness.
    is_added = ~np.isin(knot_indices, initial_indices)
    knot_indices = _bisect_intervals(knot_indices, is_added[:-1] | is_added[1:])
    return extend_knots(means.x[0, knot_indices], observations.x[0])


def _extend_knots_upward(knots: FloatArray, x: FloatArray) -> FloatArray:
    """Append knots at quantiles of the `x` above the last knot, ending at the maximum."""
    # Unless knots are few, replace the last one: an x just above it would create a very narrow interval.
    retained_knots = knots[:-1] if len(knots) > INITIAL_INTERVAL_COUNT // 2 else knots
    outer_x = x[x > retained_knots[-1]]
    inner_row_count = max(len(x) - len(outer_x), 1)
    new_knot_count = np.clip(round(len(knots) * len(outer_x) / inner_row_count), 1, len(knots))
    probabilities = np.arange(1, new_knot_count + 1) / new_knot_count
    return np.union1d(retained_knots, np.quantile(outer_x, probabilities, method="inverted_cdf"))


def extend_knots(knots: FloatArray, x: FloatArray) -> FloatArray:
    """Extend `knots` to cover the range of `x`, keeping about the same number of rows per interval."""
    if x.max() > knots[-1]:
        knots = _extend_knots_upward(knots, x)
    if x.min() < knots[0]:
        knots = -_extend_knots_upward(-knots[::-1], -x)[::-1]
    return knots

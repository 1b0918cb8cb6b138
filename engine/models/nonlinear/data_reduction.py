"""Reduction of a large data set to a few weighted rows, so that the cost of a search is independent of its size."""

import math

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.observations import Observations, concatenate_observations

MAX_SAMPLE_ROWS = 50_000
"""A larger data set is subsampled before it is binned."""
EXTREME_ROW_WEIGHT_FACTOR = 1e-3
"""Scales the weights of the appended extreme rows, so that they barely affect the fit."""


def compute_bin_means(observations: Observations, bin_indices: IntArray, bin_origins: FloatArray) -> Observations:
    """Return one row per non-empty bin: the weighted means of x and y, with the bin's total weight.

    Args:
        observations: Data with one predictor.
        bin_indices: The bin of each row, of shape (row_count,).
        bin_origins: The value from which x is measured in each bin, of shape (bin_count,). An origin within the bin
            preserves precision when x has a large offset.
    """
    columns = (1.0, observations.x[0] - bin_origins[bin_indices], observations.y)
    sums = np.array([np.bincount(bin_indices, observations.weights * column) for column in columns])
    occupied_indices = np.flatnonzero(sums[0])
    weights, x_sums, y_sums = sums[:, occupied_indices]
    x_means = bin_origins[occupied_indices] + x_sums / weights
    return Observations(x_means[None], y_sums / weights, weights)


def _subsample_and_reweight(observations: Observations, max_row_count: int) -> Observations:
    """Return at most `max_row_count` rows, with their weights divided by the sampling fraction.

    The sample is random, with a fixed seed, because taking every k-th row could alias with a periodic design.
    """
    if len(observations) <= max_row_count:
        return observations
    sample = observations.subsample(max_row_count)
    return Observations(sample.x, sample.y, sample.weights * (len(observations) / max_row_count))


def _bin_observations(observations: Observations, max_bin_count: int) -> Observations:
    """Average the rows in at most `max_bin_count` bins of the only predictor.

    Half of the bin edges are quantiles of the distinct x values, which resolve dense regions. The other half are
    evenly spaced, which keeps sparse regions apart.
    """
    edges = np.unique(observations.x[0])
    if len(edges) > max_bin_count:
        stride = math.ceil(2 * len(edges) / max_bin_count)
        edges = np.union1d(edges[::stride], np.linspace(edges[0], edges[-1], max_bin_count // 2))
    bin_indices = np.searchsorted(edges, observations.x[0], side="right") - 1
    return compute_bin_means(observations, bin_indices, edges)


def reduce_observations(observations: Observations, target_row_count: int) -> Observations:
    """Return about `target_row_count` rows whose RSS approximates that of `observations` up to a constant.

    The rows are bin means if there is one predictor, and a subsample if there are several. The rows with the minimum
    and maximum of each predictor are appended, so that a formula that is defined on the result is also defined there.
    """
    if len(observations) <= target_row_count:
        return observations
    reduced = (
        _bin_observations(_subsample_and_reweight(observations, MAX_SAMPLE_ROWS), target_row_count)
        if len(observations.x) == 1
        else _subsample_and_reweight(observations, target_row_count)
    )
    extremes = observations[np.concatenate([observations.x.argmin(axis=1), observations.x.argmax(axis=1)])]
    extremes = Observations(extremes.x, extremes.y, extremes.weights * EXTREME_ROW_WEIGHT_FACTOR)
    return concatenate_observations([reduced, extremes])

"""Detection of the dominant frequencies in unevenly spaced data."""

import numpy as np

from engine.arrays import FloatArray

GRID_CELLS_PER_CYCLE = 16
"""The minimum resolution of the grid at the highest frequency that is examined."""
ZERO_PADDING_FACTOR = 8
"""The number of frequencies that are examined per cycle over the range of x."""


def find_dominant_frequencies(x: FloatArray, y: FloatArray, max_peak_count: int = 6) -> FloatArray:
    """Return the angular frequencies of the highest peaks in the periodogram of `y`, strongest first.

    `x` and `y` have shape (row_count,). The centered `y` is accumulated on a fine regular grid, so that the FFT also
    applies to unevenly spaced `x`. The result is empty if `x` is constant or there is no peak.
    """
    distinct_x = np.unique(x)
    x_range = distinct_x[-1] - distinct_x[0]
    if not x_range:
        return np.empty(0)
    # The Nyquist limit of the median spacing, capped because clustered x makes that spacing arbitrarily small.
    max_cycle_count = min(x_range / np.median(np.diff(distinct_x)) / 2, 2 * len(distinct_x))
    cell_count = 2 ** int(np.ceil(np.log2(GRID_CELLS_PER_CYCLE * max_cycle_count)))
    cell_indices = np.rint((x - distinct_x[0]) / x_range * cell_count).astype(int)
    spectrum = np.fft.rfft(np.bincount(cell_indices, y - y.mean()), cell_count * ZERO_PADDING_FACTOR)
    amplitudes = np.abs(spectrum)[: int(max_cycle_count * ZERO_PADDING_FACTOR) + 2]
    peak_indices = 1 + np.flatnonzero((amplitudes[1:-1] > amplitudes[:-2]) & (amplitudes[1:-1] >= amplitudes[2:]))
    strongest_indices = peak_indices[np.argsort(-amplitudes[peak_indices], kind="stable")[:max_peak_count]]
    return np.asarray(2 * np.pi * strongest_indices / (ZERO_PADDING_FACTOR * x_range))

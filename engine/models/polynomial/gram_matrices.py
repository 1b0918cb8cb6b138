"""The single pass over the rows, which accumulates a Gram matrix for each partition (such as a fold).

The matrices are augmented: their last row and column belong to the residual of the sketch's pilot fit. They are
sufficient statistics for least squares.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import FloatArray, iterate_row_blocks
from engine.data.observations import Observations
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.sketch import Sketch
from engine.progress import Job, Progress

GRAM_RECURRENCE_TOLERANCE = 1e-11
"""The largest error that `_complete_gram_matrices` may introduce in the whitened Gram matrix of the sample."""


def _iterate_augmented_blocks(observations: Observations, sketch: Sketch) -> Iterator[tuple[slice, FloatArray]]:
    """Yield each block's slice, and its basis values followed by the pilot's residuals.

    The array has shape (column_count + 1, block_size). It is a view of a buffer that the next block overwrites.
    """
    column_count = len(sketch.pilot_coefficients)
    blocks = list(iterate_row_blocks(0, len(observations), column_count))
    buffer = np.empty((column_count + 1, blocks[0].stop))
    for block in blocks:
        augmented_columns = buffer[:, : block.stop - block.start]
        columns = sketch.basis.evaluate(observations.x[:, block], out=augmented_columns[:-1])
        residuals = augmented_columns[-1]
        np.subtract(observations.y[block], sketch.offset, out=residuals)
        residuals -= sketch.pilot_coefficients @ columns
        yield block, augmented_columns


def _iterate_overlapping_partitions(block: slice, boundaries: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """Yield the index of each partition that overlaps `block`, and the overlap as a slice relative to `block`."""
    for index in range(bisect_right(boundaries, block.start) - 1, bisect_left(boundaries, block.stop)):
        yield index, slice(max(boundaries[index] - block.start, 0), boundaries[index + 1] - block.start)


def _compute_grams_directly(
    observations: Observations, boundaries: Sequence[int], sketch: Sketch, *, should_whiten: bool
) -> Job[FloatArray]:
    """Accumulate every element of the Gram matrices, in O(column_count²) operations per row."""
    column_count = len(sketch.pilot_coefficients)
    grams = np.zeros((len(boundaries) - 1, column_count + 1, column_count + 1))
    for block, augmented_columns in _iterate_augmented_blocks(observations, sketch):
        if should_whiten:
            augmented_columns[:-1] = sketch.whitening_matrix @ augmented_columns[:-1]
        if observations.explicit_weights is not None:
            augmented_columns *= np.sqrt(observations.explicit_weights[block])
        for partition_index, overlap in _iterate_overlapping_partitions(block, boundaries):
            grams[partition_index] += augmented_columns[:, overlap] @ augmented_columns[:, overlap].T
        yield Progress(block.stop / len(observations))
    return grams


def _complete_gram_matrices(basis: PolynomialBasis, first_rows: FloatArray, last_rows: FloatArray) -> FloatArray:
    """Reconstruct Gram matrices of a Newton basis N from their first and last rows, each of shape (..., column_count).

    Because (x − node[j + 1])·N[j] = N[j + 1] / scale[j + 1], each row follows from the previous row. This is the
    recurrence of the modified Chebyshev algorithm (Gautschi 2004).
    """
    nodes, scales = basis.nodes[1:], basis.scales[1:]
    grams = np.empty((*first_rows.shape, first_rows.shape[-1]))
    grams[..., 0, :] = first_rows
    grams[..., -1] = last_rows
    for index, (node, scale) in enumerate(zip(nodes, scales, strict=True)):
        row = grams[..., index, :]
        grams[..., index + 1, :-1] = scale * (row[..., 1:] / scales + (nodes - node) * row[..., :-1])
    symmetric_grams: FloatArray = np.triu(grams) + np.triu(grams, 1).mT
    return symmetric_grams


def _is_recurrence_accurate(sketch: Sketch) -> bool:
    """Return whether `_complete_gram_matrices` is accurate on the sample. It is not for tightly clustered x."""
    gram = (sketch.basis_values * sketch.represented_weights) @ sketch.basis_values.T
    error = _complete_gram_matrices(sketch.basis, gram[0], gram[-1]) - gram
    return bool(np.abs(sketch.whitening_matrix @ error @ sketch.whitening_matrix.T).max() < GRAM_RECURRENCE_TOLERANCE)


def _compute_grams_by_recurrence(
    observations: Observations, boundaries: Sequence[int], sketch: Sketch
) -> Job[FloatArray]:
    """Accumulate three rows of each Gram matrix, in O(column_count) operations per row, and derive the others.

    The three rows belong to the first basis function, the last basis function and the residual.
    """
    column_count = len(sketch.pilot_coefficients)
    weights = observations.explicit_weights
    border_rows = np.zeros((3, len(boundaries) - 1, column_count + 1))
    for block, augmented_columns in _iterate_augmented_blocks(observations, sketch):
        for sums, column_index in zip(border_rows, (0, column_count - 1, column_count), strict=True):
            column = augmented_columns[column_index]
            weighted_column = column if weights is None else column * weights[block]
            for partition_index, overlap in _iterate_overlapping_partitions(block, boundaries):
                sums[partition_index] += augmented_columns[:, overlap] @ weighted_column[overlap]
        yield Progress(block.stop / len(observations))
    first_rows, last_rows, residual_rows = border_rows
    grams = np.empty((len(boundaries) - 1, column_count + 1, column_count + 1))
    grams[:, :-1, :-1] = _complete_gram_matrices(sketch.basis, first_rows[:, :-1], last_rows[:, :-1])
    grams[:, -1] = grams[:, :, -1] = residual_rows
    return grams


def compute_partition_grams(
    observations: Observations, boundaries: Sequence[int], sketch: Sketch, *, should_whiten: bool
) -> Job[FloatArray]:
    """Compute the weighted inner products of the basis functions and the pilot's residual, for each partition.

    Args:
        observations: The rows, ordered by partition.
        boundaries: Partition i is `observations[boundaries[i]:boundaries[i + 1]]`.
        sketch: Provides the basis and the pilot fit.
        should_whiten: Whether to multiply the basis by `sketch.whitening_matrix` first.

    Returns:
        The augmented Gram matrices, shape (partition_count, column_count + 1, column_count + 1).
    """
    if len(observations.x) == 1 and not should_whiten and _is_recurrence_accurate(sketch):
        return _compute_grams_by_recurrence(observations, boundaries, sketch)
    return _compute_grams_directly(observations, boundaries, sketch, should_whiten=should_whiten)

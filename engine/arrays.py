"""Array type aliases, and helpers to sample rows and to process them in blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.signedinteger[Any]]
BoolArray = NDArray[np.bool_]

BLOCK_CELL_COUNT = 165_000
"""The target size (rows × columns) of a block, chosen to fit in the CPU cache."""


def iterate_row_blocks(start: int, stop: int, column_count: int) -> Iterator[slice]:
    """Iterate over consecutive slices that cover the rows from `start` to `stop`.

    The slices are sized so that a work array with `column_count` columns stays in the CPU cache, which also bounds
    peak memory.
    """
    # Jobs are cancellable only between blocks, so very wide blocks get fewer rows.
    min_block_size = 2048 if column_count < 1000 else 512
    block_size = min(max(BLOCK_CELL_COUNT // column_count, min_block_size), 16384)
    return (slice(offset, min(offset + block_size, stop)) for offset in range(start, stop, block_size))


def evaluate_in_blocks(function: Callable[[FloatArray], FloatArray], x: FloatArray, column_count: int) -> FloatArray:
    """Evaluate a row-wise `function` block by block, to bound the memory of its work arrays.

    Args:
        function: Maps a block of `x` to one value per row.
        x: Shape (feature_count, row_count).
        column_count: The number of intermediate values that `function` allocates per row.

    Returns:
        The values, shape (row_count,).
    """
    values = np.empty(x.shape[1])
    for block in iterate_row_blocks(0, len(values), column_count):
        values[block] = function(x[:, block])
    return values


def split_into_slices(row_count: int, slice_length: int) -> list[slice]:
    """Split `range(row_count)` into consecutive slices of `slice_length` rows. The last may be shorter."""
    return [slice(start, min(start + slice_length, row_count)) for start in range(0, row_count, slice_length)]


def sample_indices(row_count: int, max_sample_size: int) -> IntArray:
    """Draw at most `max_sample_size` distinct indices below `row_count`, in ascending order, with a fixed seed."""
    if row_count <= max_sample_size:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, max_sample_size, replace=False, shuffle=False))


def select_rows[Scalar: np.generic](values: NDArray[Scalar], selection: IntArray | BoolArray | None) -> NDArray[Scalar]:
    """Index `values` by `selection` (indices or a mask). None selects all rows, without a copy."""
    return values if selection is None else values[selection]

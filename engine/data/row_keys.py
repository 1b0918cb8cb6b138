"""Row keys: integers that identify rows however a table is stacked or filtered.

    row_key = source_index * SOURCE_KEY_STRIDE + cell_number * CELL_KEY_STRIDE + line_number

The source is the file that the row was read from. The cell number distinguishes the rows that stacking makes from one
line. In a table from one file, with nothing stacked, the key equals the line number.
"""

import numpy as np

from engine.arrays import BoolArray, IntArray

CELL_KEY_STRIDE = 2**32
SOURCE_KEY_STRIDE = 2**48
MAX_CELLS_PER_LINE = SOURCE_KEY_STRIDE // CELL_KEY_STRIDE - 1


def get_line_number(row_key: int) -> int:
    """Return the 1-based line number in `row_key`."""
    return int(row_key) % CELL_KEY_STRIDE


def get_cell_number(row_key: int) -> int:
    """Return the 1-based cell number in `row_key`, or 0 if the row is an entire line."""
    return int(row_key) % SOURCE_KEY_STRIDE // CELL_KEY_STRIDE


def get_source_index(row_key: int) -> int:
    """Return the 0-based source index in `row_key`."""
    return int(row_key) // SOURCE_KEY_STRIDE


def to_line_keys(row_keys: IntArray) -> IntArray:
    """Return `row_keys` with cell numbers of 0, which are the keys of their lines before stacking."""
    cell_numbers = row_keys.astype(np.int64) % SOURCE_KEY_STRIDE // CELL_KEY_STRIDE
    return row_keys - cell_numbers * CELL_KEY_STRIDE


def is_key_in(row_keys: IntArray, other_keys: IntArray) -> BoolArray:
    """Return a mask of the `row_keys` that overlap any of `other_keys`. A line overlaps each of its stacked cells."""
    is_equal = np.isin(row_keys, other_keys)
    if max(int(row_keys.max(initial=0)), int(other_keys.max(initial=0))) < CELL_KEY_STRIDE:
        return is_equal
    return is_equal | np.isin(to_line_keys(row_keys), other_keys) | np.isin(row_keys, to_line_keys(other_keys))

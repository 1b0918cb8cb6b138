"""Matching of rows by their contents, after a file is edited, sorted or read with other options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from engine.arrays import FloatArray, IntArray
from engine.data.row_keys import SOURCE_KEY_STRIDE, to_line_keys
from engine.data.table import Column, Table

UNMATCHED = -1
"""The row index or row key of a row that has no counterpart in the new table."""
HashArray = NDArray[np.uint64]


def compute_line_keys(table: Table, source_index: int) -> IntArray:
    """Return the row keys that the lines of `table` have when it is the source at `source_index`."""
    return table.line_numbers.astype(np.int64) + source_index * SOURCE_KEY_STRIDE


def _update_hashes(hashes: HashArray, values: FloatArray) -> HashArray:
    """Mix one of `values` into each of `hashes`, with the SplitMix64 finalizer (Steele, Lea and Flood, 2014)."""
    # Adding 0.0 normalizes -0.0, and infinity replaces the many bit patterns of NaN.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    state = hashes + bits
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> np.uint64(31)))


def _to_comparable_values(column: Column) -> FloatArray:
    """Return values that can be compared between tables. A label's index cannot, so its checksum replaces it."""
    if column.kind != "text":
        return column.values
    return column.map_labels([crc32(label.encode()) for label in column.labels])


def _compute_row_hashes(table: Table, column_names: Iterable[str], row_indices: IntArray) -> HashArray:
    """Hash the cells in `column_names` of each row in `row_indices`.

    The number of identical preceding rows is hashed too, so that the hashes are unique and duplicates match in order.
    """
    hashes = np.zeros(len(row_indices), np.uint64)
    for name in column_names:
        hashes = _update_hashes(hashes, _to_comparable_values(table.get_column(name))[row_indices])
    order = np.argsort(hashes, kind="stable")
    sorted_hashes = hashes[order]
    duplicate_counts = np.empty(len(row_indices))
    duplicate_counts[order] = np.arange(len(row_indices)) - np.searchsorted(sorted_hashes, sorted_hashes)
    return _update_hashes(hashes, duplicate_counts)


def _is_same_source(old_table: Table, new_table: Table) -> bool:
    """Return whether both tables were read from the same bytes and the same sheet."""
    is_same_sheet = old_table.resolved_options.sheet == new_table.resolved_options.sheet
    return old_table.checksum == new_table.checksum and is_same_sheet


def match_columns(old_table: Table, new_table: Table) -> dict[str, str]:
    """Map the name of each column of `old_table` to its name in `new_table`, omitting columns that were removed.

    A column matches one with the same name and kind, or a renamed one with the same index and the same data.
    """
    new_kinds = {column.name: column.kind for column in new_table.columns}
    name_map = {column.name: column.name for column in old_table.columns if new_kinds.get(column.name) == column.kind}
    is_same_layout = _is_same_source(old_table, new_table) and len(old_table.columns) == len(new_table.columns)
    for old_column, new_column in zip(old_table.columns, new_table.columns, strict=False):
        is_renamed = old_column.name not in new_kinds and new_column.name not in old_table.column_index_by_name
        if is_renamed and (is_same_layout or np.array_equal(old_column.values, new_column.values, equal_nan=True)):
            name_map[old_column.name] = new_column.name
    return name_map


def _extend_matches(old_table: Table, new_table: Table, name_map: Mapping[str, str], matches: IntArray) -> IntArray:
    """Return `matches`, extended by the unmatched rows that are equal in all the columns of `name_map`."""
    is_new_row_unmatched = np.ones(new_table.row_count, bool)
    is_new_row_unmatched[matches[matches != UNMATCHED]] = False
    old_indices = np.flatnonzero(matches == UNMATCHED)
    new_indices = np.flatnonzero(is_new_row_unmatched)
    if not (name_map and len(old_indices) and len(new_indices)):
        return matches
    _, old_hash_indices, new_hash_indices = np.intersect1d(
        _compute_row_hashes(old_table, name_map.keys(), old_indices),
        _compute_row_hashes(new_table, name_map.values(), new_indices),
        assume_unique=True,
        return_indices=True,
    )
    extended_matches = matches.copy()
    extended_matches[old_indices[old_hash_indices]] = new_indices[new_hash_indices]
    return extended_matches


def match_rows(old_table: Table, new_table: Table) -> IntArray:
    """Return the index in `new_table` of each row of `old_table`, or `UNMATCHED` if it was deleted or edited."""
    matches = np.full(old_table.row_count, UNMATCHED)
    if not _is_same_source(old_table, new_table):
        return _extend_matches(old_table, new_table, match_columns(old_table, new_table), matches)
    _, old_indices, new_indices = np.intersect1d(old_table.line_numbers, new_table.line_numbers, return_indices=True)
    matches[old_indices] = new_indices
    return matches


def _is_same_data(old_table: Table, new_table: Table, matches: IntArray) -> bool:
    """Return whether `matches` shows the tables to be versions of the same data, rather than agreeing by chance."""
    if _is_same_source(old_table, new_table):
        return True
    old_numeric_names = [column.name for column in old_table.columns if column.kind == "number"]
    new_numeric_count = sum(column.kind == "number" for column in new_table.columns)
    shared_names = match_columns(old_table, new_table).keys() & old_numeric_names
    # One shared column is not enough, because two runs of the same design have the same x.
    has_enough_columns = len(shared_names) >= min(2, len(old_numeric_names), new_numeric_count)
    match_count = int(np.count_nonzero(matches != UNMATCHED))
    return has_enough_columns and 2 * match_count >= min(old_table.row_count, new_table.row_count)


def match_edited_rows(old_table: Table, new_table: Table) -> IntArray:
    """Match rows as `match_rows` does, and then match edited rows by any number or date that is unchanged.

    If the tables are not versions of the same data, every row is `UNMATCHED`.
    """
    matches = match_rows(old_table, new_table)
    if not _is_same_data(old_table, new_table, matches):
        return np.full(old_table.row_count, UNMATCHED)
    for old_name, new_name in match_columns(old_table, new_table).items():
        if old_table.get_column(old_name).kind != "text":
            matches = _extend_matches(old_table, new_table, {old_name: new_name}, matches)
    return matches


def _find_successor_index(old_table: Table, new_tables: Sequence[Table], default: int | None) -> int | None:
    """Return the index of the first of `new_tables` with the checksum of `old_table`, else its name, else `default`."""
    same_checksum_indices = [index for index, table in enumerate(new_tables) if table.checksum == old_table.checksum]
    same_name_indices = [index for index, table in enumerate(new_tables) if table.name == old_table.name]
    return next(iter(same_checksum_indices or same_name_indices), default)


@dataclass(frozen=True, eq=False)
class RowKeyMapping:
    """A mapping from the row keys of some sources to their keys in a later version of those sources."""

    old_keys: IntArray
    """The ascending keys of the lines that have a match."""
    new_keys: IntArray
    """The new key of each of `old_keys`."""
    column_name_map: Mapping[str, str]
    """The new name of each column that has a match."""

    def __call__(self, row_keys: IntArray) -> IntArray:
        """Return the new key of each of `row_keys`, or `UNMATCHED`. Cell numbers are preserved."""
        if not len(self.old_keys):
            return np.full(len(row_keys), UNMATCHED)
        line_keys = to_line_keys(row_keys)
        indices = np.searchsorted(self.old_keys, line_keys).clip(max=len(self.old_keys) - 1)
        return np.where(self.old_keys[indices] == line_keys, self.new_keys[indices] + (row_keys - line_keys), UNMATCHED)


def build_row_key_mapping(
    old_tables: Sequence[Table],
    new_tables: Sequence[Table],
    row_matcher: Callable[[Table, Table], IntArray] = match_rows,
) -> RowKeyMapping:
    """Pair each of `old_tables` with its successor in `new_tables`, and match their rows with `row_matcher`."""
    old_keys: list[IntArray] = [np.arange(0)]
    new_keys: list[IntArray] = [np.arange(0)]
    column_name_map: dict[str, str] = {}
    # A single table succeeds a single table, whatever its name and checksum.
    default_index = 0 if len(old_tables) == len(new_tables) == 1 else None
    for old_index, old_table in enumerate(old_tables):
        if (new_index := _find_successor_index(old_table, new_tables, default_index)) is not None:
            new_table = new_tables[new_index]
            matches = row_matcher(old_table, new_table)
            old_keys.append(compute_line_keys(old_table, old_index)[matches != UNMATCHED])
            new_keys.append(compute_line_keys(new_table, new_index)[matches[matches != UNMATCHED]])
            column_name_map |= match_columns(old_table, new_table)
    return RowKeyMapping(np.concatenate(old_keys), np.concatenate(new_keys), column_name_map)

"""The exposure of rows: whether each is withheld in the test set, or has been exposed by displaying or fitting it."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, IntArray
from engine.data.row_keys import is_key_in
from engine.data.row_matches import UNMATCHED, RowKeyMapping

UNASSIGNED, IN_TEST_SET, EXPOSED = 0, 1, 2
"""Exposure codes. Where two records of a row differ, the higher code applies, since exposure is irreversible."""


@dataclass(frozen=True, eq=False)
class TestAssignment:
    """The exposures that one split has assigned to a set of rows, which are identified by their keys."""

    data_id: str
    """Identifies the data: the checksum of the sources, or the seed of a simulation."""
    split_key: str
    """Digest of the settings that determine the test rows."""
    row_keys: IntArray
    exposures: IntArray
    """`IN_TEST_SET` or `EXPOSED` for each of `row_keys`."""

    def __post_init__(self) -> None:
        if len(self.row_keys) != len(self.exposures):
            # The user sees this text as the reason why a project file is damaged.
            raise ValueError("a record of the split does not fit its rows")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TestAssignment)
            and (self.data_id, self.split_key) == (other.data_id, other.split_key)
            and self._has_same_keys(other.row_keys)
            and np.array_equal(self.exposures, other.exposures)
        )

    def __hash__(self) -> int:
        return hash((self.data_id, self.split_key))

    @property
    def test_mask(self) -> BoolArray:
        """True for each of `row_keys` that is in the test set."""
        return np.asarray(self.exposures == IN_TEST_SET)

    def get_exposures(self, row_keys: IntArray) -> IntArray:
        """Return the exposure of each of `row_keys`, with `UNASSIGNED` for a key that this assignment lacks."""
        if self._has_same_keys(row_keys):
            return self.exposures
        exposures = np.full(len(row_keys), UNASSIGNED, np.int8)
        for exposure in (IN_TEST_SET, EXPOSED):
            exposures[is_key_in(row_keys, self.row_keys[self.exposures == exposure])] = exposure
        return exposures

    def merge(self, other: TestAssignment) -> TestAssignment:
        """Return the rows of both assignments, each with its higher exposure, or `self` if `other` adds nothing."""
        if other is self or (self.get_exposures(other.row_keys) >= other.exposures).all():
            return self
        is_new = ~np.isin(other.row_keys, self.row_keys)
        updated_exposures = np.maximum(self.exposures, other.get_exposures(self.row_keys))
        return replace(
            self,
            row_keys=np.concatenate([self.row_keys, other.row_keys[is_new]]),
            exposures=np.concatenate([updated_exposures, other.exposures[is_new]]),
        )

    def remap_keys(self, data_id: str, key_mapping: RowKeyMapping) -> TestAssignment:
        """Transfer this assignment to the data `data_id`, dropping the rows that `key_mapping` does not match."""
        row_keys = key_mapping(self.row_keys)
        is_matched = row_keys != UNMATCHED
        return TestAssignment(data_id, self.split_key, row_keys[is_matched], self.exposures[is_matched])

    def _has_same_keys(self, row_keys: IntArray) -> bool:
        return row_keys is self.row_keys or np.array_equal(row_keys, self.row_keys)


def build_test_assignment(data_id: str, split_key: str, row_keys: IntArray, test_mask: BoolArray) -> TestAssignment:
    """Assign `IN_TEST_SET` to the `row_keys` where `test_mask` is True, and `EXPOSED` to all others."""
    return TestAssignment(data_id, split_key, row_keys, EXPOSED - test_mask.astype(np.int8))

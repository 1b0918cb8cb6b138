"""The log of which rows of each data set have been exposed. It is append-only, and undo does not affect it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import numpy as np

from engine.arrays import IntArray
from engine.data.row_keys import is_key_in
from engine.data.row_matches import UNMATCHED, RowKeyMapping, build_row_key_mapping, match_edited_rows
from engine.data.table import Table
from engine.test_set.exposure import UNASSIGNED, TestAssignment

ExposureEventKind = Literal["split", "redrawn", "opened", "spent"]

MAX_RECENT_VERSIONS = 20
"""Number of source versions that are retained so that their rows can be recognized after an edit."""
MAX_RECENT_VERSION_CELLS = 1_000_000
"""Maximum size of a retained source version. The latest version is retained whatever its size."""


def _format_current_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


@dataclass(frozen=True)
class ExposureEvent:
    """An entry of the exposure log: a test set was split off, redrawn, opened or spent."""

    data_id: str
    """Identifies the data: the checksum of the sources, or the seed of a simulation."""
    kind: ExposureEventKind
    state_digest: str
    """Digest of the split, or of all the settings that opening the test set locks."""
    message: str
    timestamp: str = field(default_factory=_format_current_time, compare=False)
    response_name: str | None = None
    """The response that the event applies to. None means every response."""
    revealed_columns: tuple[str, ...] | None = None
    """Names of the source columns that the event revealed. None means every column."""
    test_row_keys: IntArray | None = field(default=None, compare=False)
    """Keys of the test rows. None means every row."""
    test_rows_checksum: int | None = None
    """Checksum of `test_row_keys` at the time of the event, which distinguishes the events of different groups."""

    @property
    def reveals_test_rows(self) -> bool:
        """Whether the test rows are no longer withheld after this event."""
        return self.kind in ("opened", "spent")

    def remap_rows(self, data_id: str, key_mapping: RowKeyMapping) -> ExposureEvent:
        """Transfer this event to the data `data_id`, translating its row keys and column names by `key_mapping`."""
        row_keys = None if self.test_row_keys is None else key_mapping(self.test_row_keys)
        new_names = key_mapping.column_name_map
        columns = self.revealed_columns and tuple(new_names.get(name, name) for name in self.revealed_columns)
        return replace(
            self,
            data_id=data_id,
            response_name=self.response_name and new_names.get(self.response_name, self.response_name),
            revealed_columns=columns,
            test_row_keys=None if row_keys is None else row_keys[row_keys != UNMATCHED],
        )


@dataclass(frozen=True)
class SourceVersion:
    """A snapshot of the source tables as they were read at one time."""

    data_id: str
    column_names: tuple[str, ...]
    """Column names of the first table."""
    tables: tuple[Table, ...] = field(compare=False)

    @property
    def cell_count(self) -> int:
        """The total number of cells in `tables`."""
        return sum(table.row_count * len(table.columns) for table in self.tables)


def build_source_version(data_id: str, tables: Sequence[Table]) -> SourceVersion:
    """Return a snapshot of `tables`, which must not be empty."""
    return SourceVersion(data_id, tuple(column.name for column in tables[0].columns), tuple(tables))


def _prune_versions(versions: Iterable[SourceVersion]) -> tuple[SourceVersion, ...]:
    """Deduplicate `versions`, which are ordered latest first, and apply the limits on their size and number."""
    retained_versions = [
        version
        for index, version in enumerate(dict.fromkeys(versions))
        if index == 0 or version.cell_count <= MAX_RECENT_VERSION_CELLS
    ]
    return tuple(retained_versions[:MAX_RECENT_VERSIONS])


@dataclass(frozen=True)
class ExposureLog:
    """An immutable record of the test set events and row exposures of any number of data sets."""

    events: tuple[ExposureEvent, ...] = ()
    assignments: tuple[TestAssignment, ...] = ()
    recent_versions: tuple[SourceVersion, ...] = ()
    """Recently read sources, latest first. They are not saved in project files."""

    def get_events(self, data_id: str) -> list[ExposureEvent]:
        """Return the events of the data `data_id`, in the order of the log."""
        return [event for event in self.events if event.data_id == data_id]

    def find_events_for_rows(self, data_id: str, row_keys: IntArray | None) -> list[ExposureEvent]:
        """Return the events of the data `data_id` whose test rows include any of `row_keys`. None means every row."""
        if row_keys is None:
            return self.get_events(data_id)
        # Each of many groups has its own events, so they are all searched in one vectorized lookup.
        test_row_keys, event_indices = self._test_row_lookup
        overlap_mask = np.zeros(len(self.events), bool)
        overlap_mask[event_indices[is_key_in(test_row_keys, row_keys)]] = True
        return [
            event
            for index, event in enumerate(self.events)
            if event.data_id == data_id and (event.test_row_keys is None or overlap_mask[index])
        ]

    @cached_property
    def _test_row_lookup(self) -> tuple[IntArray, IntArray]:
        """The concatenated test row keys of all events, and for each key the index of its event."""
        key_arrays = [np.arange(0) if event.test_row_keys is None else event.test_row_keys for event in self.events]
        key_counts = np.array([len(row_keys) for row_keys in key_arrays], np.intp)
        return np.concatenate([np.arange(0), *key_arrays]), np.repeat(np.arange(len(key_arrays)), key_counts)

    def get_exposures(self, data_id: str, row_keys: IntArray, split_key: str | None = None) -> IntArray:
        """Return the exposure of each of `row_keys` under `split_key` or, if that is None, the highest under any."""
        exposures = np.full(len(row_keys), UNASSIGNED, np.int8)
        for assignment in self.assignments:
            if assignment.data_id == data_id and split_key in (None, assignment.split_key):
                np.maximum(exposures, assignment.get_exposures(row_keys), out=exposures)
        return exposures

    def merge(self, other: ExposureLog) -> ExposureLog:
        """Return the union of both logs, or `self` if `other` adds nothing. The versions of `other` count as later."""
        assignments = {(assignment.data_id, assignment.split_key): assignment for assignment in self.assignments}
        for assignment in other.assignments:
            key = (assignment.data_id, assignment.split_key)
            assignments[key] = assignments.get(key, assignment).merge(assignment)
        merged_log = ExposureLog(
            events=tuple(dict.fromkeys((*self.events, *other.events))),
            assignments=tuple(assignments.values()),
            recent_versions=_prune_versions((*other.recent_versions, *self.recent_versions)),
        )
        return self if merged_log == self else merged_log

    def restrict_to_data(self, data_id: str) -> ExposureLog:
        """Return a log of only the events and assignments of the data `data_id`."""
        return ExposureLog(
            events=tuple(self.get_events(data_id)),
            assignments=tuple(assignment for assignment in self.assignments if assignment.data_id == data_id),
        )

    def without_data(self, data_id: str) -> ExposureLog:
        """Return a copy without the events, assignments and versions of the data `data_id`."""
        return ExposureLog(
            events=tuple(event for event in self.events if event.data_id != data_id),
            assignments=tuple(assignment for assignment in self.assignments if assignment.data_id != data_id),
            recent_versions=tuple(version for version in self.recent_versions if version.data_id != data_id),
        )

    def migrate_to_version(self, current_version: SourceVersion) -> ExposureLog:
        """Register `current_version`, and copy to it the records of matching rows in the other recent versions.

        Editing or renaming a file therefore does not reset the exposure of its rows.
        """
        if self.recent_versions[:1] == (current_version,):
            return self
        data_id = current_version.data_id
        log = self.merge(ExposureLog(recent_versions=(current_version,)))
        for version in self.recent_versions:
            version_log = self.restrict_to_data(version.data_id)
            if version == current_version or version_log == ExposureLog():
                continue
            key_mapping = build_row_key_mapping(version.tables, current_version.tables, match_edited_rows)
            if len(key_mapping.old_keys):
                events = [event.remap_rows(data_id, key_mapping) for event in version_log.events]
                assignments = [assignment.remap_keys(data_id, key_mapping) for assignment in version_log.assignments]
                log = log.merge(ExposureLog(tuple(events), tuple(assignments)))
        return log

    def merge_project_log(self, project_log: ExposureLog) -> ExposureLog:
        """Migrate this log to the data of an opened project file, and merge it into that file's `project_log`."""
        migrated_log = self.migrate_to_version(project_log.recent_versions[0]) if project_log.recent_versions else self
        return project_log.merge(migrated_log)

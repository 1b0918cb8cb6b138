"""The status of a test set: whether it can still give an unbiased score."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.arrays import BoolArray, IntArray
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.data.hashes import compute_array_checksum
from engine.data.row_keys import is_key_in
from engine.data.transformed_table import get_source_columns
from engine.test_set.exposure import EXPOSED
from engine.test_set.exposure_log import ExposureEvent, ExposureEventKind, ExposureLog

TestSetStatus = Literal["sealed", "redrawn", "opened", "spent"]
"""The states that the window and the project file name:

- sealed: no test row has been shown or used.
- redrawn: the test rows are withheld, but some were shown under an earlier split.
- opened: the model was locked and then scored on the test rows, so that the score is unbiased.
- spent: the test rows may have influenced the model, so that the score may be optimistic.
"""
WITHHELD_STATUSES = ("sealed", "redrawn")
EXPOSED_LABEL = "test set already seen"


def format_no_test_split_key(response_name: str) -> str:
    """Return the split key under which every row of this response is fitted."""
    return f"no test set for {response_name}"


@dataclass(frozen=True, eq=False)
class TestSetScope:
    """One response on one set of rows, which has a status of its own."""

    data_id: str
    response_name: str
    response_source_columns: frozenset[str]
    """The source columns that the response is computed from."""
    revealed_columns: frozenset[str]
    """The source columns that opening reveals: those of the response, the predictors and the uncertainties."""
    row_keys: IntArray | None = None
    test_row_keys: IntArray | None = None
    """Both are None for a simulation, which is identified by its seed alone."""

    @property
    def is_simulation(self) -> bool:
        """Whether the rows are simulated."""
        return self.row_keys is None

    def create_event(self, kind: ExposureEventKind, state_digest: str, message: str) -> ExposureEvent:
        """Return an event that concerns this test set."""
        return ExposureEvent(
            self.data_id,
            kind,
            state_digest,
            message,
            response_name=self.response_name,
            revealed_columns=tuple(sorted(self.revealed_columns)),
            test_row_keys=self.test_row_keys,
            test_rows_checksum=None if self.test_row_keys is None else compute_array_checksum(self.test_row_keys),
        )

    def find_events(self, log: ExposureLog) -> list[ExposureEvent]:
        """Return the events of this response that concern any of these rows."""
        events = log.find_events_for_rows(self.data_id, self.row_keys)
        return [event for event in events if event.response_name in (None, self.response_name)]

    def find_revealing_events(self, log: ExposureLog) -> list[ExposureEvent]:
        """Return the events, of any response, that revealed some of these test rows."""
        events = log.find_events_for_rows(self.data_id, self.test_row_keys)
        return [event for event in events if event.reveals_test_rows]

    def is_covered_by(self, event: ExposureEvent) -> bool:
        """Return whether `event` revealed every cell that opening this test set would."""
        if event.revealed_columns is not None and not self.revealed_columns <= set(event.revealed_columns):
            return False
        if event.test_row_keys is None or self.test_row_keys is None:
            return True
        return bool(is_key_in(self.test_row_keys, event.test_row_keys).all())

    def count_exposed_rows(self, log: ExposureLog, split_key: str | None = None) -> int:
        """Count the test rows that were exposed under `split_key`, or else under any split."""
        if self.test_row_keys is None:
            return 0
        return int(np.count_nonzero(log.get_exposures(self.data_id, self.test_row_keys, split_key) == EXPOSED))


def build_test_set_scope(data_id: str, dataset: Dataset, test_mask: BoolArray | None) -> TestSetScope:
    """Return the scope of the test rows that `test_mask` marks in `dataset.table`. It is None for a simulation."""
    table, columns = dataset.table, dataset.column_settings
    response_sources = get_source_columns(dataset.response_column)
    if test_mask is None:
        return TestSetScope(data_id, str(columns.y), response_sources, response_sources)
    other_names = filter(None, (*columns.x, columns.y_sigma, columns.x_sigma))
    revealed = response_sources.union(*(get_source_columns(find_column(table, name)) for name in other_names))
    return TestSetScope(data_id, str(columns.y), response_sources, revealed, table.row_keys, table.row_keys[test_mask])


@dataclass(frozen=True)
class TestSetAssessment:
    """A status, with its reason where the log does not hold that yet."""

    status: TestSetStatus
    unlogged_reason: str = ""


def assess_test_set(scope: TestSetScope, log: ExposureLog) -> TestSetAssessment:
    """Return the status of a test set, without checking that the model is still the one that it was opened on."""
    openings = [event for event in scope.find_events(log) if event.reveals_test_rows]
    if openings and not any(map(scope.is_covered_by, openings)):
        return TestSetAssessment("spent", "The columns, rows or split changed after opening.")
    if any(event.kind == "spent" for event in openings):
        return TestSetAssessment("spent")
    if scope.count_exposed_rows(log, format_no_test_split_key(scope.response_name)):
        return TestSetAssessment("spent", "The test rows had been fitted while there was no test set.")
    if openings:
        return TestSetAssessment("opened")
    for event in scope.find_revealing_events(log):
        if event.revealed_columns is None or scope.response_source_columns & set(event.revealed_columns):
            reason = f"The test rows had been revealed while analysing “{event.response_name}”."
            return TestSetAssessment("spent", reason)
    if exposed_count := scope.count_exposed_rows(log):
        return TestSetAssessment(
            "redrawn", f"{exposed_count:,} of the test rows had been shown under an earlier split."
        )
    return TestSetAssessment("sealed")

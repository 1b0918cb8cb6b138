"""Opening a test set, which locks the model, and noticing when that model changes afterwards."""

from dataclasses import dataclass

import numpy as np

from engine.data.dataset import Dataset
from engine.data.hashes import compute_array_checksum, compute_digest
from engine.formatting import capitalize_first
from engine.model_selection.model_comparison import SelectedModel
from engine.model_selection.settings import FitSettings, SelectionSettings
from engine.models.settings import FORMULA_KEY
from engine.test_set.access import RecordExposure, record_event
from engine.test_set.exposure_log import ExposureEvent, ExposureEventKind, ExposureLog
from engine.test_set.status import WITHHELD_STATUSES, TestSetScope, TestSetStatus

IGNORED_MANTISSA_BITS = 20
"""The last bits of a computed value may differ on another machine, which is no change of the data."""


@dataclass(frozen=True)
class TestSetSeal:
    """The status of a test set, and what opening it would lock."""

    status: TestSetStatus | None
    """None where there is no test set."""
    log: ExposureLog
    scope: TestSetScope
    locked_digest: str
    """A digest of everything that may not change once the test set is opened."""
    model_name: str
    selection: SelectionSettings
    """The settings that fix the selected model."""
    group: str | None = None

    @property
    def can_be_opened(self) -> bool:
        """Whether the test rows are still withheld."""
        return self.status in WITHHELD_STATUSES

    @property
    def history(self) -> list[ExposureEvent]:
        """The logged events of this test set."""
        return self.scope.find_events(self.log)

    def record_opening(self) -> ExposureLog:
        """Return the log with the opening of this test set added."""
        if not self.can_be_opened:
            return self.log
        kind: ExposureEventKind = "opened" if self.status == "sealed" else "spent"
        message = f"{capitalize_first(self.model_name)} was frozen and the test set opened."
        return self.log.merge(ExposureLog((self.scope.create_event(kind, self.locked_digest, message),)))


def compute_values_digest(dataset: Dataset) -> str:
    """Return a digest of the dataset's x, y and weights that is the same on every machine."""
    observations = dataset.observations
    arrays = [
        values for values in (*observations.x, observations.y, observations.explicit_weights) if values is not None
    ]
    return compute_digest(
        *(compute_array_checksum(values.view(np.uint64) >> IGNORED_MANTISSA_BITS) for values in arrays)
    )


def list_model_settings(
    selected: SelectedModel, settings: FitSettings, x_sigma_column: str | None, shared_parameters: tuple[str, ...]
) -> tuple[object, ...]:
    """Return the settings that shape `selected`, as built-in values whose `repr` is the same in every version."""
    model = settings.model
    if selected.family.capabilities.has_path:
        fixed_point = list(map(float, model.fixed_point))
        return x_sigma_column, settings.through_origin, fixed_point, model.is_additive, *shared_parameters
    constraints = [
        (
            limit.name,
            np.array([limit.fixed_value, limit.initial_value, limit.lower_bound, limit.upper_bound], float).tolist(),
        )
        for limit in model.constraints
    ]
    return x_sigma_column, model.formula if selected.family.key == FORMULA_KEY else "", constraints, *shared_parameters


def verify_opened_model(
    scope: TestSetScope, log: ExposureLog, locked_digest: str, model_name: str, record: RecordExposure
) -> TestSetStatus:
    """Return "opened" if the test set was only ever opened on `locked_digest`. Otherwise record that it is spent."""
    if {event.state_digest for event in scope.find_events(log) if event.kind == "opened"} == {locked_digest}:
        return "opened"
    message = f"The curve, noise, data or split changed after opening (now {model_name})."
    record_event(scope.create_event("spent", locked_digest, message), record)
    return "spent"

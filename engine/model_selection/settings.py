"""The settings of `fit_dataset`."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from engine import limits
from engine.data.dataset import Dataset
from engine.data.hashes import compute_array_checksum, compute_digest
from engine.errors import require
from engine.model_selection.stored_model import StoredModel
from engine.models.base import ModelFamily, WarmStart
from engine.models.settings import ModelSettings
from engine.splits.split_dataset import SubsetName

SelectionRule = Literal["paired", "validation", "one-se", "aicc", "bic", "f-test"]
CorrelationMode = Literal["auto", "replicates", "none"]
"""Which rows may have correlated noise: neighbors and replicates, replicates only, or none."""


def validate_degree(degree: int | None) -> None:
    """Raise `InputError` unless `degree` is None or within the limits."""
    message = f"A degree must lie between 0 and the limit of {limits.MAX_DEGREE}."
    require(0 <= (degree or 0) <= limits.MAX_DEGREE, message)


@dataclass(frozen=True, kw_only=True)
class SelectionSettings:
    """How the model is selected, or which one is fixed."""

    rule: SelectionRule | None = None
    """None selects a rule by the size of the data."""
    degree: int | None = None
    """Overrides the rule."""
    family_id: str | None = None
    complexity_index: int | None = None
    """The family, and its candidate, that is fixed in place of the polynomial."""
    skip_inadmissible: bool = True
    """Whether the rules skip degrees that a file's rows do not support."""

    def __post_init__(self) -> None:
        validate_degree(self.degree)

    def with_degree(self, degree: int | None) -> SelectionSettings:
        """Return a copy that fixes the polynomial of `degree`. None leaves the selection to the rule."""
        return replace(self, degree=degree, family_id=None, complexity_index=None)


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """Everything besides the observations that determines a fit. The defaults leave every choice to the data."""

    model: ModelSettings = field(default_factory=ModelSettings)
    selection: SelectionSettings = field(default_factory=SelectionSettings)
    max_degree: int | None = None
    through_origin: bool = False
    correlation: CorrelationMode = "auto"
    is_structured_split: bool = False
    """Whether the split follows groups, an order or roles that the user named, which only validation respects."""
    is_simulation: bool = False
    """A simulation's noise is known, and its model is the polynomial with the lowest validation error."""

    refit_on: SubsetName = "development"
    """The rows that the final model is fitted to."""
    absolute_sigma: bool = False
    """Whether a σ column holds known standard deviations, rather than relative ones."""

    stored_model: StoredModel | None = None
    """The outcome of an earlier selection on the same data and settings, which replaces a new one."""
    imposed_family: ModelFamily | None = None
    """The family of `selection.family_id`, where it is common to several groups and so not built from these rows."""
    warm_start: WarmStart | None = None
    """Parameter values from a batched fit of many groups."""

    @property
    def skip_inadmissible(self) -> bool:
        """Whether the rules skip degrees that the rows do not support. A simulation shows them all."""
        return self.selection.skip_inadmissible and not self.is_simulation

    @property
    def has_fixed_point(self) -> bool:
        """Whether the curve is forced through the origin or another point."""
        return self.through_origin or bool(self.model.fixed_point)

    @property
    def is_family_automatic(self) -> bool:
        """Whether the model comparison selects the family."""
        is_fixed = self.selection.degree is not None or self.selection.family_id is not None
        return self.model.is_automatic and not is_fixed and not self.is_simulation


def compute_input_digest(dataset: Dataset, settings: FitSettings, values_digest: str, split_digest: str) -> str:
    """Return a digest of what a selection depends on, other than `settings.model` and `settings.selection`."""
    columns, x_sigma = dataset.column_settings, dataset.x_sigma
    return compute_digest(
        values_digest,
        split_digest,
        None if x_sigma is None else compute_array_checksum(x_sigma.astype(np.float32)),
        (columns.weighting, columns.x_scale, columns.y_scale),
        (settings.max_degree, settings.through_origin, settings.correlation, settings.is_structured_split),
    )

"""A selected model in the form that a project file holds, so that a later version gives the same result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.models.base import FittedModel, ModelFamily
from engine.noise.model import NoiseModel
from engine.progress import Job
lazy from engine.model_selection.model_comparison import ModelUncertainty, SelectedModel


@dataclass(frozen=True, eq=False)
class StoredFit:
    """A fitted model as the inputs that reproduce it, which do not depend on the basis that a version computes in."""

    family_id: str
    complexity_index: int
    observations: Observations
    """With the weights of the fit."""
    solver_state: FloatArray | None = None

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        """Return the inputs of `model`."""
        return cls(model.family.id, model.complexity_index, model.observations, model.solver_state)

    def refit(self, family: ModelFamily) -> Job[FittedModel]:
        """Return the model. `family` is the one that `family_id` names."""
        model = (yield from family.fit(self.observations)).get_model(self.complexity_index)
        return model if self.solver_state is None else model.with_solver_state(self.solver_state)


@dataclass(frozen=True, eq=False)
class StoredModel:
    """Every decision that model selection made: the family, its complexity, the noise model and close competitors."""

    family_id: str
    complexity_index: int
    noise_model: NoiseModel
    """Without its pilot model."""
    pilot: StoredFit | None = None
    compared_fits: tuple[StoredFit, ...] = ()
    """The fits of `ModelUncertainty`: the selected one, and then its competitors."""
    akaike_weights: tuple[float, ...] = ()

    @classmethod
    def from_selected_model(cls, selected: SelectedModel) -> Self:
        """Return the decisions in `selected`."""
        pilot, uncertainty = selected.noise_model.pilot_model, selected.model_uncertainty
        compared = (uncertainty.selected_model, *uncertainty.alternative_models) if uncertainty else ()
        return cls(
            selected.family.id,
            selected.complexity_index,
            replace(selected.noise_model, pilot_model=None),
            StoredFit.from_model(pilot) if pilot else None,
            tuple(map(StoredFit.from_model, compared)),
            tuple(uncertainty.akaike_weights.tolist()) if uncertainty else (),
        )

    @property
    def family_ids(self) -> set[str]:
        """The families that `restore` needs."""
        return {fit.family_id for fit in (self.pilot, *self.compared_fits) if fit}

    def restore_noise_model(self, pilot_family: ModelFamily) -> Job[NoiseModel]:
        """Return the noise model with its pilot model, which is of `pilot_family`."""
        if not self.pilot:
            return self.noise_model
        return replace(self.noise_model, pilot_model=(yield from self.pilot.refit(pilot_family)))

    def restore(self, selected: SelectedModel, families: Mapping[str, ModelFamily]) -> Job[SelectedModel]:
        """Return `selected`, a model of the stored family, with the stored decisions in place of its own."""
        is_own_pilot = not self.pilot or self.pilot.family_id == self.family_id
        pilot_family = families[self.pilot.family_id] if self.pilot and not is_own_pilot else selected.family
        noise_model = yield from self.restore_noise_model(pilot_family)
        models = []
        for fit in self.compared_fits:
            models.append((yield from fit.refit(families[fit.family_id])))
        uncertainty = ModelUncertainty(models[0], tuple(models[1:]), np.array(self.akaike_weights)) if models else None
        return replace(
            selected, complexity_index=self.complexity_index, noise_model=noise_model, model_uncertainty=uncertainty
        )

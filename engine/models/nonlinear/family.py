"""The family of a catalog model or custom formula, with batched and joint fits to several data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, override

import numpy as np

from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.base import FittedModel, GroupEstimate, JointFit, WarmStart
from engine.models.nonlinear.definition import Parameterization
from engine.models.nonlinear.fitted_model import NonlinearModel
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.single_fit import BaseNonlinearFamily, NonlinearFitPath
from engine.progress import Job
lazy from engine.models.nonlinear.batch_fit import fit_batch
lazy from engine.models.nonlinear.global_fit import fit_with_shared_parameters


class NonlinearFamily(BaseNonlinearFamily):
    """A catalog model or custom formula, as a family with one candidate."""

    @override
    def fit_separately(
        self, observation_sets: Sequence[Observations], complexity_index: int
    ) -> Job[Sequence[FittedModel | InputError]]:
        return fit_batch(self, observation_sets)

    @override
    def fit_jointly(self, models: Sequence[FittedModel], shared_names: Sequence[str]) -> Job[JointFit]:
        global_fit = yield from fit_with_shared_parameters(self, [model.observations for model in models], shared_names)
        estimates = (GroupEstimate.from_model(model, global_fit.shared_column_count) for model in global_fit.models)
        return JointFit(global_fit.rss, global_fit.effective_dof, tuple(estimates))

    @override
    def compute_warm_starts(self, observation_sets: Sequence[Observations]) -> Job[list[WarmStart | None]]:
        outcomes = yield from fit_batch(self, observation_sets)
        return [
            None if isinstance(outcome, InputError) else NonlinearWarmStart.from_model(self, outcome)
            for outcome in outcomes
        ]


@dataclass(frozen=True)
class NonlinearWarmStart(WarmStart):
    """Parameter values from a batched fit, rounded so that a change in another data set leaves them equal."""

    family: NonlinearFamily
    parameterization: Parameterization = field(compare=False)
    function: ModelFunction
    """The part of `parameterization` that is compared."""
    theta: tuple[float, ...]

    @classmethod
    def from_model(cls, family: NonlinearFamily, model: NonlinearModel) -> Self:
        """Return the free parameters of `model` to 6 significant digits, and the fixed ones exactly."""
        function = model.parameterization.function
        values = zip(function.parameter_names, model.theta.tolist(), strict=True)
        theta = tuple(value if name in function.fixed_parameters else float(f"{value:.6g}") for name, value in values)
        return cls(family, model.parameterization, function, theta)

    @override
    def to_model(self, observations: Observations) -> NonlinearModel:
        return NonlinearModel(self.family, 0, observations, self.parameterization, np.array(self.theta))

    @override
    def to_fit_path(self, model: FittedModel) -> NonlinearFitPath:
        assert isinstance(model, NonlinearModel)
        return NonlinearFitPath(self.family, model.observations, model)

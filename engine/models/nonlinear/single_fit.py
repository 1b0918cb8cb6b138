"""The fit and validation of a catalog model or custom formula on one data set."""

from dataclasses import dataclass
from typing import override

from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.base import Capabilities, FitPath, ModelFamily, ValidationResult
from engine.models.nonlinear.cross_validation import cross_validate
from engine.models.nonlinear.definition import ModelDefinition, Parameterization
from engine.models.nonlinear.estimation import find_initial_estimate, refine_estimate, validate_observations
from engine.models.nonlinear.fitted_model import MAX_SOLVER_ROWS, NonlinearModel
from engine.models.settings import ParameterConstraint
from engine.progress import Job, scale_progress
from engine.splits.folds import FoldedObservations


@dataclass(frozen=True)
class BaseNonlinearFamily(ModelFamily):
    """A family with one nonlinear candidate. `NonlinearFamily` adds the fits to several data sets, which use it."""

    definition: ModelDefinition
    constraints: tuple[ParameterConstraint, ...] = ()
    ecx_percentages: tuple[float, ...] = ()
    """The percentages x for which ECx is reported."""

    capabilities = Capabilities(has_path=False, is_linear_smoother=False)

    @property
    @override
    def key(self) -> str:
        return self.definition.key

    @property
    @override
    def title(self) -> str:
        return self.definition.title

    @override
    def format_model_name(self, complexity_index: int) -> str:
        return self.definition.name

    def build_parameterizations(self, observations: Observations) -> list[Parameterization]:
        """Return the parameterization for `observations`, followed by the mirrored one if the model has it.

        Raises:
            InputError: If the model cannot be fitted to `observations`.
        """
        definition = self.definition
        validate_observations(Parameterization.from_definition(definition, self.constraints), observations)
        definition = definition.adapt_to_data(definition, observations) if definition.adapt_to_data else definition
        parameterizations = (
            Parameterization.from_definition(variant.with_ecx_parameters(self.ecx_percentages), self.constraints)
            for variant in filter(None, (definition, definition.mirrored_definition))
        )
        sampled_x = observations.subsample(MAX_SOLVER_ROWS).x[0]
        return [parameterization.with_safeguard_bounds(sampled_x) for parameterization in parameterizations]

    @override
    def fit(self, observations: Observations) -> Job[NonlinearFitPath]:
        search_job = find_initial_estimate(self.build_parameterizations(observations), observations)
        parameterization, initial_theta = yield from scale_progress(search_job, 0, 0.7)
        refinement_job = refine_estimate(parameterization, initial_theta, observations)
        theta, linearization = yield from scale_progress(refinement_job, 0.7, 1)
        model = NonlinearModel(self, 0, observations, parameterization, theta, linearization)
        return NonlinearFitPath(self, observations, model)

    @override
    def validate(self, folds: FoldedObservations) -> Job[ValidationResult]:
        if folds.method == "holdout":
            return (yield from super().validate(folds))
        fit_path = yield from scale_progress(self.fit(folds.observations), 0, 0.7)
        scores = yield from scale_progress(cross_validate(fit_path.model, folds, fit_path.refit), 0.7, 1)
        return ValidationResult(fit_path, scores)


@dataclass(frozen=True, eq=False)
class NonlinearFitPath(FitPath):
    """A path whose only candidate is `model`."""

    model: NonlinearModel

    @property
    @override
    def complexity_indices(self) -> range:
        return range(1)

    @override
    def get_model(self, complexity_index: int) -> NonlinearModel:
        return self.model

    @override
    def refit(self, observations: Observations) -> Job[FitPath]:
        """Refine the current estimate on `observations`, and repeat the global search only if that fails."""
        parameterization = self.model.parameterization
        validate_observations(parameterization, observations)
        try:
            theta, linearization = yield from refine_estimate(parameterization, self.model.theta, observations)
        except InputError:
            return (yield from self.family.fit(observations))
        model = NonlinearModel(self.family, 0, observations, parameterization, theta, linearization)
        return NonlinearFitPath(self.family, observations, model)

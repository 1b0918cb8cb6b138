"""A wrapper that fits any family to the base-10 logarithm of one feature. Its models take x in the original units."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.data.observations import Observations, VariableScale
from engine.expressions.nodes import Call, FeatureReference, substitute_leaves
from engine.models.base import (
    Capabilities,
    Equation,
    FitPath,
    FittedModel,
    ModelFamily,
    ParameterEstimates,
    ValidationResult,
)
from engine.models.scores import HeldOutScores
from engine.progress import Job
from engine.splits.folds import FoldedObservations

LOG_X_ID_SUFFIX = " (log x)"


def log_transform_feature(x: FloatArray, feature_index: int) -> FloatArray:
    """Return a copy of `x` with the logarithm of the feature at `feature_index`, or NaN where it is not positive."""
    x = x.copy()
    x[feature_index, x[feature_index] <= 0] = np.nan
    np.log10(x[feature_index], out=x[feature_index])
    return x


@dataclass(frozen=True)
class LogXFamily(ModelFamily):
    """The candidates of `base_family`, as functions of the logarithm of the feature at `feature_index`."""

    base_family: ModelFamily
    feature_index: int = 0

    @property
    @override
    def capabilities(self) -> Capabilities:
        return self.base_family.capabilities

    @property
    @override
    def id(self) -> str:
        return self.key + LOG_X_ID_SUFFIX

    @property
    @override
    def key(self) -> str:
        return self.base_family.key

    @property
    @override
    def title(self) -> str:
        return f"{self.base_family.title} in log x"

    @property
    @override
    def x_scale(self) -> VariableScale:
        return "log"

    @override
    def format_model_name(self, complexity_index: int) -> str:
        return f"{self.base_family.format_model_name(complexity_index)} in log x"

    def transform(self, observations: Observations) -> Observations:
        """Return `observations` on the scale of `base_family`."""
        return replace(observations, x=log_transform_feature(observations.x, self.feature_index))

    @override
    def adapt_to_observations(self, observations: Observations) -> LogXFamily:
        return replace(self, base_family=self.base_family.adapt_to_observations(self.transform(observations)))

    @override
    def fit(self, observations: Observations) -> Job[FitPath]:
        return LogXFitPath(self, observations, (yield from self.base_family.fit(self.transform(observations))))

    @override
    def fit_candidate(self, observations: Observations, complexity_index: int) -> Job[FittedModel]:
        base_model = yield from self.base_family.fit_candidate(self.transform(observations), complexity_index)
        return LogXModel(self, complexity_index, observations, base_model)

    @override
    def validate(self, folds: FoldedObservations) -> Job[ValidationResult]:
        result = yield from self.base_family.validate(replace(folds, observations=self.transform(folds.observations)))
        return replace(result, fit_path=LogXFitPath(self, folds.training_observations, result.fit_path))


@dataclass(frozen=True, eq=False)
class LogXModel(FittedModel):
    """A model that transforms x, and delegates to `base_model`."""

    family: LogXFamily
    base_model: FittedModel

    @property
    @override
    def effective_dof(self) -> float:
        return self.base_model.effective_dof

    @property
    @override
    def rss(self) -> float:
        return self.base_model.rss

    @property
    @override
    def parameters(self) -> ParameterEstimates:
        return self.base_model.parameters

    @override
    def format_parameter_titles(self, x_scale: VariableScale = "linear") -> dict[str, str]:
        return self.base_model.format_parameter_titles("log")

    @override
    def predict(self, x: FloatArray) -> FloatArray:
        log_x = log_transform_feature(x, self.family.feature_index)
        # A constant model would not propagate the NaN of a nonpositive x.
        return np.where(np.isnan(log_x[self.family.feature_index]), np.nan, self.base_model.predict(log_x))

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        return self.base_model.compute_residuals(self.family.transform(observations))

    @override
    def compute_whitened_jacobian(self, x: FloatArray) -> FloatArray:
        return self.base_model.compute_whitened_jacobian(log_transform_feature(x, self.family.feature_index))

    @override
    def compute_derivative(self, x: FloatArray) -> FloatArray:
        slopes = self.base_model.compute_derivative(log_transform_feature(x, self.family.feature_index))
        # The derivative is with respect to the first feature, so the chain rule applies only if that is transformed.
        with np.errstate(all="ignore"):
            return slopes / (x[0] * np.log(10)) if self.family.feature_index == 0 else slopes

    @override
    def build_equation(self) -> Equation:
        equation, feature = self.base_model.build_equation(), FeatureReference(self.family.feature_index)
        expression = substitute_leaves(
            equation.expression, lambda leaf: Call("log10", (feature,)) if leaf == feature else leaf
        )
        return replace(equation, expression=expression)


@dataclass(frozen=True, eq=False)
class LogXFitPath(FitPath):
    """A fit path that transforms x, and delegates to `base_fit_path`."""

    family: LogXFamily
    base_fit_path: FitPath

    @property
    @override
    def complexity_indices(self) -> range:
        return self.base_fit_path.complexity_indices

    @property
    @override
    def effective_dof(self) -> FloatArray:
        return self.base_fit_path.effective_dof

    @property
    @override
    def rss(self) -> FloatArray:
        return self.base_fit_path.rss

    @property
    @override
    def filter_factors(self) -> FloatArray:
        return self.base_fit_path.filter_factors

    @override
    def get_model(self, complexity_index: int) -> FittedModel:
        base_model = self.base_fit_path.get_model(complexity_index)
        return LogXModel(self.family, complexity_index, self.observations, base_model)

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        return self.base_fit_path.compute_residuals(self.family.transform(observations))

    @override
    def score(self, observations: Observations) -> Job[HeldOutScores]:
        return self.base_fit_path.score(self.family.transform(observations))

    @override
    def refit(self, observations: Observations) -> Job[FitPath]:
        base_fit_path = yield from self.base_fit_path.refit(self.family.transform(observations))
        return LogXFitPath(self.family, observations, base_fit_path)

    @override
    def refit_without(self, held_out_mask: BoolArray) -> Job[FitPath]:
        base_fit_path = yield from self.base_fit_path.refit_without(held_out_mask)
        return LogXFitPath(self.family, self.observations[~held_out_mask], base_fit_path)

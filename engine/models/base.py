"""The interface of all model families. Other packages use these classes, and know no family's basis or solver.

- A `ModelFamily` is a set of candidate models in order of increasing complexity.
- A `FitPath` is all of a family's candidates, fitted to one set of observations.
- A `FittedModel` is one fitted candidate.

A candidate is identified by its complexity index: the degree of a polynomial, the index of a spline's penalty, or 0
for a formula. The index can stand for several hyperparameters at once, such as one penalty for each degree.

A new family implements the abstract methods and declares its `Capabilities`. Every other method has a general default,
which a family can override with a faster or more accurate one. docs/architecture.md has a complete example.

An argument `x` always has shape (feature_count, point_count).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import BoolArray, FloatArray, iterate_row_blocks
from engine.data.observations import Observations, VariableScale
from engine.errors import InputError, require
from engine.expressions.nodes import Expression
from engine.models.equality_constraints import solve_equality_constraints
from engine.models.scores import ErrorAccumulator, HeldOutScores
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations

INTERCEPT_NAME = "1"
"""The name of the parameter that is a constant term."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """The properties of a family on which other packages may branch. They never branch on its class or its key."""

    has_path: bool = True
    """Whether there are several candidates, among which a complexity is selected."""
    is_nested: bool = False
    """Whether each candidate adds basis functions to the previous one, so that its complexity index is a degree."""
    is_penalized: bool = False
    """Whether the coefficients are shrunk, so that there are fewer effective parameters than basis functions."""
    is_linear_smoother: bool = True
    """Whether the fitted values are a linear function of y."""
    has_parameters: bool = True
    """Whether the coefficients are interpretable, and so are reported and compared between groups."""
    has_equation: bool = True
    """Whether the models implement `build_equation`."""
    has_jacobian: bool = True
    """Whether the models implement `compute_whitened_jacobian`.

    If not, bands and leverages come from refits to resampled responses (`engine.inference.bootstrap`).
    """
    has_path_basis: bool = True
    """Whether all candidates are diagonal filters of one basis, as `FitPath.filter_factors` describes.

    If not, the family uses the polynomial's noise model, no candidate is excluded as unstable, and bias and variance
    come from refits to resampled responses.
    """

    def __post_init__(self) -> None:
        if not self.has_jacobian and (self.has_parameters or self.has_path_basis):
            raise ValueError("has_jacobian=False requires has_parameters=False and has_path_basis=False.")

    @property
    def is_linear_least_squares(self) -> bool:
        """Whether each candidate is an unpenalized regression on basis functions that do not depend on y."""
        return self.is_linear_smoother and self.has_jacobian and not self.is_penalized


@dataclass(frozen=True, eq=False)
class ParameterEstimates:
    """The parameters that a model reports, in the units of the data. They include derived ones, such as a half-life."""

    names: tuple[str, ...]
    values: FloatArray
    """Shape (parameter_count,)."""
    parameter_jacobian: FloatArray
    """The derivatives of `values` with respect to the coefficients on the whitened Jacobian, of shape
    (parameter_count, column_count). They are zero for a fixed parameter."""
    descriptions: tuple[str, ...] = ()
    """A short description of each parameter, or () if the names suffice."""
    unit_templates: tuple[str, ...] = ()
    """A format string for the unit of each parameter, such as "{y}" or "1/{x}", or () if there are no units."""


@dataclass(frozen=True)
class Equation:
    """A fitted model as a symbolic expression."""

    expression: Expression
    """Its leaves are only `FeatureReference` and `NumberLiteral` nodes."""
    significant_digits: int = 6
    """The minimum precision at which the fitted numbers reproduce the model."""
    note: str = ""
    """A sentence for the user, if the equation is parameterized differently from the reported parameters."""


def build_nested_filter_factors(column_counts: ArrayLike, total_column_count: float) -> FloatArray:
    """Return a matrix with `total_column_count` columns, whose row i is `column_counts[i]` ones and then zeros."""
    return np.asarray(np.greater.outer(column_counts, np.arange(total_column_count)), np.float64)


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """One candidate of a family, fitted to a set of observations."""

    family: ModelFamily
    complexity_index: int
    observations: Observations
    """The training rows, with the weights of the fit."""

    @abstractmethod
    def predict(self, x: FloatArray) -> FloatArray:
        """Return the fitted values at `x`, of shape (point_count,), with NaN where the model is undefined.

        An implementation must emit no warning, and must bound the size of its temporary arrays.
        """

    @property
    @abstractmethod
    def effective_dof(self) -> float:
        """The effective number of parameters, which is the sum of the leverages."""

    @property
    @abstractmethod
    def rss(self) -> float:
        """The weighted residual sum of squares."""

    def compute_whitened_jacobian(self, x: FloatArray) -> FloatArray:
        """Return J(x), the gradient of the fitted values in whitened coefficients, shape (column_count, point_count).

        With G = J(observations.x) and the diagonal matrix W of weights:

        - G·W·Gᵀ is the identity matrix, minus the penalty if there is one;
        - the fitted value at x has the variance σ²·|J(x)|², and a row of weight w there has the leverage w·|J(x)|²;
        - adding δ to the responses adds J(x)ᵀ·G·W·δ to the fitted values (to first order, for a nonlinear model).

        Without the capability `has_jacobian`, column_count is 0.
        """
        if self.family.capabilities.has_jacobian:
            raise NotImplementedError(f"{self.family.key} declares has_jacobian=True, but computes no Jacobian.")
        return np.empty((0, x.shape[1]))

    def build_equation(self) -> Equation:
        """Build the equation of the model. Without the capability `has_equation`, raise `InputError`."""
        require(self.family.capabilities.has_equation, f"There is no equation for {self.name}.")
        raise NotImplementedError(f"{self.family.key} declares has_equation=True, but builds no equation.")

    @property
    def parameters(self) -> ParameterEstimates:
        """The reported parameters. There are none without the capability `has_parameters`."""
        return ParameterEstimates((), np.empty(0), np.empty((0, self.column_count)))

    @property
    def name(self) -> str:
        """The name for use inside a sentence, such as "degree 2" or "the spline"."""
        return self.family.format_model_name(self.complexity_index)

    @property
    def column_count(self) -> int:
        """The number of coefficients in the whitened Jacobian."""
        return len(self.compute_whitened_jacobian(self.observations.x[:, :1]))

    @property
    def polynomial_degree(self) -> int | None:
        """The degree, if the model is a polynomial in the untransformed features, and otherwise None."""
        return None

    def format_parameter_titles(self, x_scale: VariableScale = "linear") -> dict[str, str]:
        """Return the display title of each parameter by its name, for a model whose input is x on `x_scale`."""
        return {name: "intercept" if name == INTERCEPT_NAME else name for name in self.parameters.names}

    @property
    def free_parameter_titles(self) -> tuple[str, ...]:
        """The titles of the parameters that are neither fixed nor derived from others."""
        return tuple(self.format_parameter_titles().values())

    @property
    def solver_state(self) -> FloatArray | None:
        """The solution of an iterative fit, which a refit repeats only to its tolerance. None for a direct fit."""
        return None

    def with_solver_state(self, solver_state: FloatArray) -> FittedModel:
        """Return the model at the `solver_state` of an earlier fit to the same rows, if that is the same solution."""
        return self

    def compute_residuals(self, observations: Observations) -> FloatArray:
        """Compute y minus the fitted value for each row of `observations`, which need not be training rows."""
        return observations.y - self.predict(observations.x)

    def compute_derivative(self, x: FloatArray) -> FloatArray:
        """Compute the derivative with respect to the first feature at `x`, by central differences."""
        step = np.zeros_like(x)
        magnitudes = np.where(x[0] == 0, np.inf, np.abs(x[0]))
        step[0] = 1e-6 * np.minimum(np.ptp(self.observations.x[0]), magnitudes)
        upper_x, lower_x = x + step, x - step
        with np.errstate(all="ignore"):
            return np.asarray((self.predict(upper_x) - self.predict(lower_x)) / (upper_x[0] - lower_x[0]))

    def compute_confidence_intervals(self, half_widths: FloatArray) -> FloatArray:
        """Compute the lower and upper confidence limits of the parameters, of shape (2, parameter_count).

        `half_widths` holds the critical value of t times each standard error. The default is the Wald interval. A
        nonlinear model profiles the likelihood instead, and a limit can then be infinite.
        """
        return np.array([self.parameters.values - half_widths, self.parameters.values + half_widths])

    def refit_and_predict(self, y: FloatArray, x: FloatArray) -> FloatArray:
        """Refit the model to each response vector in `y`, of shape (set_count, row_count), and predict at `x`.

        The result has shape (set_count, point_count). The default is linear in y, and requires `has_jacobian`.
        """
        weighted_changes = (y - self.observations.y) * self.observations.weights
        coefficient_changes = weighted_changes @ self.compute_whitened_jacobian(self.observations.x).T
        return np.asarray(self.predict(x) + coefficient_changes @ self.compute_whitened_jacobian(x))


@dataclass(frozen=True, eq=False)
class FitPath(ABC):
    """All candidates of a family, fitted to one set of observations."""

    family: ModelFamily
    observations: Observations
    """The training rows, with the weights of the fit."""

    @property
    @abstractmethod
    def complexity_indices(self) -> range:
        """The candidates that `observations` determine. An axis of length candidate_count follows this order."""

    @abstractmethod
    def get_model(self, complexity_index: int) -> FittedModel:
        """Return the candidate with `complexity_index`, which must be in `complexity_indices`."""

    @property
    def effective_dof(self) -> FloatArray:
        """The effective number of parameters of each candidate, of shape (candidate_count,)."""
        return np.array([self.get_model(index).effective_dof for index in self.complexity_indices])

    @property
    def rss(self) -> FloatArray:
        """The weighted residual sum of squares of each candidate, of shape (candidate_count,)."""
        return np.array([self.get_model(index).rss for index in self.complexity_indices])

    @property
    def filter_factors(self) -> FloatArray:
        """The factor that each candidate applies to each path basis function, shape (candidate_count, column_count).

        The path basis J is the whitened Jacobian of the last candidate, and G = J(observations.x) must make G·W·Gᵀ
        diagonal. Adding δ to the responses adds J(x)ᵀ·diag(filter_factors[i])·G·W·δ to candidate i (Hansen 1998).
        The default suits nested candidates. Without the capability `has_path_basis`, column_count is 0.
        """
        column_count = self.effective_dof[-1] if self.family.capabilities.has_path_basis else 0
        return build_nested_filter_factors(self.effective_dof, column_count)

    def compute_residuals(self, observations: Observations) -> FloatArray:
        """Compute the residuals of every candidate on any `observations`, of shape (candidate_count, row_count)."""
        return np.array([self.get_model(index).compute_residuals(observations) for index in self.complexity_indices])

    def refit(self, observations: Observations) -> Job[FitPath]:
        """Fit the family to similar `observations`. An iterative fit can start from this one."""
        return self.family.fit(observations)

    def refit_without(self, held_out_mask: BoolArray) -> Job[FitPath]:
        """Refit to the rows outside `held_out_mask`, keeping any hyperparameters that were derived from the data."""
        return self.refit(self.observations[~held_out_mask])

    def score(self, observations: Observations) -> Job[HeldOutScores]:
        """Compute the error of every candidate on the held-out `observations`, with each row as one unit."""
        accumulator = ErrorAccumulator(len(self.complexity_indices))
        for block in iterate_row_blocks(0, len(observations), len(self.complexity_indices)):
            batch = observations[block]
            with np.errstate(over="ignore", invalid="ignore"):
                accumulator.add(self.compute_residuals(batch) ** 2 * batch.weights, batch.weights)
            yield Progress(block.stop / len(observations))
        return accumulator.compute_scores()


@dataclass(frozen=True)
class ModelFamily(ABC):
    """A set of candidate models in order of increasing complexity.

    Families compare by value, and equal families give equal fits. If no candidate can be fitted, the fitting methods
    raise `InputError` with a message for the user.
    """

    @property
    @abstractmethod
    def capabilities(self) -> Capabilities:
        """The properties on which other packages may branch."""

    @property
    @abstractmethod
    def key(self) -> str:
        """The value of `--model` that selects the family, such as "polynomial" or "4pl"."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The name in tables and legends, such as "Polynomial"."""

    @abstractmethod
    def format_model_name(self, complexity_index: int) -> str:
        """Return the name of one candidate for use inside a sentence, such as "degree 2"."""

    @abstractmethod
    def fit(self, observations: Observations) -> Job[FitPath]:
        """Fit every candidate to `observations`, using their weights."""

    @property
    def id(self) -> str:
        """The identifier that distinguishes the families of one analysis. It is saved in project files."""
        return self.key

    @property
    def x_scale(self) -> VariableScale:
        """The scale to which the family transforms x before fitting."""
        return "linear"

    def adapt_to_observations(self, observations: Observations) -> ModelFamily:
        """Return the family with any data-dependent basis, such as a spline's knots, rebuilt for `observations`."""
        return self

    def fit_candidate(self, observations: Observations, complexity_index: int) -> Job[FittedModel]:
        """Fit only the candidate with `complexity_index`."""
        return (yield from self.fit(observations)).get_model(complexity_index)

    def validate(self, folds: FoldedObservations) -> Job[ValidationResult]:
        """Fit every candidate to the training rows of `folds`, and compute its held-out error."""
        return validate_by_refitting(self, folds)

    def fit_separately(
        self, observation_sets: Sequence[Observations], complexity_index: int
    ) -> Job[Sequence[FittedModel | InputError]]:
        """Fit one candidate to each of `observation_sets`. A fit that fails gives its error in place of a model."""
        outcomes: list[FittedModel | InputError] = []
        for observations in observation_sets:
            fraction = len(outcomes) / len(observation_sets)
            try:
                job = self.fit_candidate(observations, complexity_index)
                outcomes.append((yield from scale_progress(job, fraction, fraction)))
            except InputError as error:
                outcomes.append(error)
            yield Progress(len(outcomes) / len(observation_sets))
        return outcomes

    def fit_jointly(self, models: Sequence[FittedModel], shared_names: Sequence[str]) -> Job[JointFit]:
        """Refit the separately fitted `models`, with each parameter in `shared_names` equal in all of them.

        The default is exact for linear least squares, and raises `InputError` for any other family.
        """
        require(self.capabilities.is_linear_least_squares, f"The groups cannot share parameters of {models[0].name}.")
        are_determined = all(set(shared_names) <= set(model.parameters.names) for model in models)
        require(are_determined, "Not every group determines those coefficients.")
        values, jacobians = [], []
        for model in models:
            indices = [model.parameters.names.index(name) for name in shared_names]
            values.append(model.parameters.values[indices])
            jacobians.append(model.parameters.parameter_jacobian[indices])

        estimates: list[GroupEstimate] = []
        rss = 0.0
        for model, (shift, *loadings) in zip(models, solve_equality_constraints(values, jacobians), strict=True):
            # Shifting y along the Jacobian makes an unconstrained fit reproduce the constrained one.
            shifted_y = model.observations.y + shift @ model.compute_whitened_jacobian(model.observations.x)
            job = self.fit_candidate(replace(model.observations, y=shifted_y), model.complexity_index)
            fraction = len(estimates) / len(models)
            estimates.append(GroupEstimate((yield from scale_progress(job, fraction, fraction)), *loadings))
            rss += model.rss + float(shift @ shift)
        constraint_count = len(shared_names) * (len(models) - 1)
        return JointFit(rss, sum(model.effective_dof for model in models) - constraint_count, tuple(estimates))

    def compute_warm_starts(self, observation_sets: Sequence[Observations]) -> Job[list[WarmStart | None]]:
        """Return starting values for each of `observation_sets`, or None where a batched fit provides none."""
        yield Progress(1.0)
        return [None] * len(observation_sets)


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """The result of `ModelFamily.validate`."""

    fit_path: FitPath
    """The fit to `FoldedObservations.training_observations`."""
    scores: HeldOutScores
    notes: tuple[str, ...] = ()
    """Sentences for the user that explain why candidates or terms are missing."""


def validate_by_refitting(family: ModelFamily, folds: FoldedObservations) -> Job[ValidationResult]:
    """Validate `family` by refitting it without each fold. A candidate that some refit lacks scores NaN."""
    fit_path = yield from scale_progress(family.fit(folds.training_observations), 0, 0.1)
    if folds.method == "holdout":
        scoring_job = fit_path.score(folds.observations[folds.fold_boundaries[1] :])
        return ValidationResult(fit_path, (yield from scale_progress(scoring_job, 0.1, 1)))
    candidate_count, fold_indices = len(fit_path.complexity_indices), folds.assign_folds()
    accumulator, fraction = ErrorAccumulator(candidate_count), 0.0
    for fold_index in range(fold_indices.max() + 1):
        held_out_mask = fold_indices == fold_index
        held_out, errors = folds.observations[held_out_mask], np.full(candidate_count, np.nan)
        with suppress(InputError):
            refitted_path = yield from scale_progress(fit_path.refit_without(held_out_mask), fraction, fraction)
            scores = yield from scale_progress(refitted_path.score(held_out), fraction, fraction)
            errors[: len(scores.mse)] = scores.mse[:candidate_count] * held_out.total_weight
        accumulator.add(errors[:, None], np.array([held_out.total_weight]))
        fraction += len(held_out) / len(fold_indices)
        yield Progress(fraction)
    return ValidationResult(fit_path, accumulator.compute_scores())


@dataclass(frozen=True, eq=False)
class GroupEstimate:
    """One group's model, whose estimation error has a part specific to the group and a part shared by all groups.

    Each matrix of loadings has shape (column_count, error_count), and maps independent errors of unit variance to the
    coefficients on the model's whitened Jacobian.
    """

    model: FittedModel
    group_loadings: FloatArray
    shared_loadings: FloatArray

    @classmethod
    def from_model(cls, model: FittedModel, shared_column_count: int = 0) -> GroupEstimate:
        """Create the estimate of a `model` whose last `shared_column_count` columns are shared by all groups."""
        identity = np.eye(model.column_count)
        return cls(model, *np.hsplit(identity, [len(identity) - shared_column_count]))

    def get_value_and_loadings(self, parameter_name: str) -> tuple[float, FloatArray, FloatArray]:
        """Return a parameter's value, and its loadings on the group's and the shared errors. All are NaN if absent."""
        parameters = self.model.parameters
        if parameter_name not in parameters.names:
            return np.nan, np.full(self.group_loadings.shape[1], np.nan), np.full(self.shared_loadings.shape[1], np.nan)
        index = parameters.names.index(parameter_name)
        gradient = parameters.parameter_jacobian[index]
        return float(parameters.values[index]), gradient @ self.group_loadings, gradient @ self.shared_loadings


@dataclass(frozen=True, eq=False)
class JointFit:
    """A fit to the rows of several groups."""

    rss: float
    effective_dof: float
    estimates: tuple[GroupEstimate, ...]
    """One for each group, or a single one for a pooled fit."""


class WarmStart(ABC):
    """Parameter values close to the optimum, which make a global search unnecessary. Warm starts compare by value."""

    @abstractmethod
    def to_model(self, observations: Observations) -> FittedModel:
        """Return the model of `observations` at these values, without fitting it."""

    @abstractmethod
    def to_fit_path(self, model: FittedModel) -> FitPath:
        """Return a path that holds only `model`, from which the family can be refitted."""

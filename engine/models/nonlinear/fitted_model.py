"""A fitted nonlinear model: its predictions, Jacobian, parameter estimates and confidence intervals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from engine.arrays import FloatArray, iterate_row_blocks
from engine.expressions.nodes import NumberLiteral
from engine.models.base import Equation, FittedModel, ParameterEstimates
from engine.models.nonlinear.algebra import ZERO, substitute_and_simplify
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch
from engine.models.nonlinear.data_reduction import reduce_observations
from engine.models.nonlinear.definition import DerivedParameter, ParameterDefinition, Parameterization
from engine.models.nonlinear.linearization import Linearization, linearize_at
from engine.models.nonlinear.model_function import PLACEHOLDER_X, ModelFunction
from engine.models.nonlinear.profile_likelihood import find_profile_endpoints
from engine.models.nonlinear.solver import MEDIUM_TOLERANCE, solve_least_squares
from engine.models.nonlinear.variable_projection import compute_safe_norms
from engine.progress import run_to_completion

MAX_SOLVER_ROWS = 4096
"""A larger data set is reduced for the solver, and the estimate is then refined on all rows in blocks."""
DISPLAY_TOLERANCE = 1e-6
"""The largest error that rounding the coefficients of an equation may cause, relative to the range of the curve."""


@dataclass(frozen=True, eq=False)
class NonlinearModel(FittedModel):
    """A catalog model or custom formula with estimated parameters."""

    parameterization: Parameterization
    theta: FloatArray
    """The values of the free and fixed parameters, of shape (parameter_count,)."""
    precomputed_linearization: Linearization | Callable[[], Linearization] | None = None
    """The linearization at `theta` if the fit computed it, or a callback that gets it from a batch computation."""

    @override
    def __getstate__(self) -> dict[str, object]:
        """Return the state for pickling, in which a callback, which references a whole batch, becomes its result."""
        if callable(self.precomputed_linearization):
            return vars(self) | {"precomputed_linearization": self.linearization}
        return vars(self)

    @cached_property
    def linearization(self) -> Linearization:
        """The linearization at `theta` on the training observations."""
        if callable(self.precomputed_linearization):
            return self.precomputed_linearization()
        return self.precomputed_linearization or run_to_completion(
            linearize_at(self.parameterization.function, self.theta, self.observations)
        )

    @property
    @override
    def solver_state(self) -> FloatArray:
        return self.theta

    @override
    def with_solver_state(self, solver_state: FloatArray) -> NonlinearModel:
        if solver_state.shape != self.theta.shape:
            return self
        model = replace(self, theta=solver_state, precomputed_linearization=None)
        # The values of another parameterization, such as the mirrored one, would fit worse in this one.
        rss = model.compute_residuals(self.observations) ** 2 @ self.observations.weights
        return model if rss <= 1.001 * self.rss else self

    @property
    @override
    def effective_dof(self) -> float:
        return float(self.linearization.rank)

    @property
    @override
    def column_count(self) -> int:
        return self.linearization.rank

    @property
    @override
    def rss(self) -> float:
        return self.linearization.rss

    @override
    def predict(self, x: FloatArray) -> FloatArray:
        predictions = np.empty(x.shape[1])
        for block in iterate_row_blocks(0, len(predictions), 1):
            predictions[block] = self.parameterization.function.evaluate(self.theta[None], x[:, None, block])[0]
        return predictions

    @override
    def compute_whitened_jacobian(self, x: FloatArray) -> FloatArray:
        whitened_jacobian = np.empty((self.linearization.rank, x.shape[1]))
        for block in iterate_row_blocks(0, x.shape[1], len(self.theta)):
            jacobian = self.parameterization.function.compute_jacobian(self.theta[None], x[:, None, block])[:, 0]
            with np.errstate(all="ignore"):
                whitened_jacobian[:, block] = self.linearization.whitening_matrix @ jacobian
        return whitened_jacobian

    def _evaluate_parameter(self, parameter: ParameterDefinition | DerivedParameter) -> tuple[float, FloatArray]:
        """Return the value of `parameter`, and its gradient with respect to the free parameters."""
        function = self.parameterization.function
        if isinstance(parameter, ParameterDefinition):
            gradient = np.array([name == parameter.name for name in function.free_parameters], np.float64)
            return self.theta[function.parameter_names.index(parameter.name)], gradient
        function = function.with_expression(parameter.expression)
        gradient = function.compute_jacobian(self.theta[None], PLACEHOLDER_X)[:, 0, 0]
        return float(function.evaluate(self.theta[None], PLACEHOLDER_X)[0, 0]), gradient

    @cached_property
    def reported_parameters(self) -> tuple[ParameterDefinition | DerivedParameter, ...]:
        """The model's parameters except constants of zero, followed by the derived parameters that are positive."""
        definition = self.parameterization.definition
        parameter_values = zip(definition.parameters, self.theta, strict=True)
        return (
            *(parameter for parameter, value in parameter_values if value or not parameter.is_constant),
            *(derived for derived in definition.derived_parameters if self._evaluate_parameter(derived)[0] > 0),
        )

    @cached_property
    @override
    def parameters(self) -> ParameterEstimates:
        """The estimates of `reported_parameters`. A confounded one has NaN in its Jacobian, so no standard error."""
        values, gradient_rows = zip(*map(self._evaluate_parameter, self.reported_parameters), strict=True)
        gradients = np.array(gradient_rows, float)
        with np.errstate(all="ignore"):
            parameter_jacobian = gradients @ self.linearization.whitening_matrix.T
        parameter_jacobian[(gradients[:, self.linearization.is_confounded] != 0).any(axis=1)] = np.nan
        definitions = [
            parameter.definition if isinstance(parameter, DerivedParameter) else parameter
            for parameter in self.reported_parameters
        ]
        return ParameterEstimates(
            names=tuple(definition.name for definition in definitions),
            values=np.array(values),
            parameter_jacobian=parameter_jacobian,
            descriptions=tuple(definition.description for definition in definitions),
            unit_templates=tuple(definition.unit_template for definition in definitions),
        )

    @property
    @override
    def free_parameter_titles(self) -> tuple[str, ...]:
        return self.parameterization.function.free_parameters

    @override
    def compute_confidence_intervals(self, half_widths: FloatArray) -> FloatArray:
        return compute_profile_intervals([self], [half_widths])[0]

    @override
    def refit_and_predict(self, y: FloatArray, x: FloatArray) -> FloatArray:
        if len(self.observations) > MAX_SOLVER_ROWS:
            return super().refit_and_predict(y, x)
        function = self.parameterization.function
        batch = replace(ProblemBatch.from_observations(self.observations), y=y)
        job = solve_least_squares(
            function, np.tile(self.theta, (len(y), 1)), batch, MEDIUM_TOLERANCE, max_iterations=50
        )
        return function.evaluate(run_to_completion(job).theta, x[:, None])

    @override
    def build_equation(self) -> Equation:
        function = self.parameterization.function
        literals = {
            name: NumberLiteral(value, is_fitted=name not in function.fixed_parameters) if value else ZERO
            for name, value in zip(function.parameter_names, self.theta.tolist(), strict=True)
        }
        return Equation(substitute_and_simplify(function.expression, literals), self._count_required_digits())

    def _count_required_digits(self) -> int:
        """Return the fewest significant digits, from 6 to 17, of the free parameters that meet `DISPLAY_TOLERANCE`."""
        function = self.parameterization.function
        x = self.observations.subsample(500).x
        predictions = self.predict(x)
        tolerance = DISPLAY_TOLERANCE * (np.ptp(predictions) or np.abs(predictions).max())
        for digit_count in range(6, 17):
            rounded_theta = [
                value if name in function.fixed_parameters else float(f"{value:.{digit_count}g}")
                for name, value in zip(function.parameter_names, self.theta.tolist(), strict=True)
            ]
            if np.abs(function.evaluate(np.array([rounded_theta]), x[:, None])[0] - predictions).max() <= tolerance:
                return digit_count
        return 17


def _reparameterize(function: ModelFunction, derived: DerivedParameter) -> ModelFunction:
    """Return an equivalent function in which `derived`, a positive parameter, replaces its base parameter."""
    base_name, derived_name = derived.base_parameter_name, derived.definition.name
    return replace(
        function.without_bounds(base_name),
        expression=substitute_and_simplify(function.expression, {base_name: derived.inverse_expression}),
        parameter_names=tuple(derived_name if name == base_name else name for name in function.parameter_names),
        positive_parameters=function.positive_parameters | {derived_name},
    )


def _reduce_model(model: NonlinearModel) -> NonlinearModel:
    """Return `model` on reduced data that it fits exactly, which have nearly the same profiles at a lower cost."""
    if len(model.observations) <= MAX_SOLVER_ROWS or not model.parameterization.function.nonlinear_parameters:
        return model
    reduced = reduce_observations(model.observations, MAX_SOLVER_ROWS)
    return replace(model, observations=replace(reduced, y=model.predict(reduced.x)), precomputed_linearization=None)


def _profile_batch(models: Sequence[NonlinearModel], half_widths: FloatArray) -> FloatArray:
    """Compute the intervals of `models`, which must have the same function and reported parameters.

    `half_widths` has shape (model_count, reported_count), and the result (model_count, 2, reported_count).
    """
    function = models[0].parameterization.function_without_safeguards
    values = np.array([model.parameters.values for model in models])
    jacobians = [model.parameters.parameter_jacobian for model in models]
    # The symmetric intervals remain wherever no profile is computed.
    intervals = np.stack([values - half_widths, values + half_widths], axis=1)
    if function.nonlinear_parameters:
        batch = ProblemBatch.from_observation_sets([model.observations for model in models])
        theta, rss = np.array([model.theta for model in models]), np.array([model.rss for model in models])
        estimates = SolutionBatch(theta, rss, converged=np.ones(len(models), bool))
        # A half-width is t·σ times the norm of the parameter's Jacobian row, and the target increase is (t·σ)².
        with np.errstate(all="ignore"):
            rss_increases = (half_widths / np.array([compute_safe_norms(jacobian) for jacobian in jacobians])) ** 2
        # For a nearly exact fit the increase is lost in rounding error, and the symmetric interval is accurate.
        should_profile = np.isfinite(rss_increases) & (rss_increases > (1e5 * batch.roundoff_norm[:, None]) ** 2)

        for reported_index, parameter in enumerate(models[0].reported_parameters):
            model_indices = np.flatnonzero(should_profile[:, reported_index])
            base_name = parameter.base_parameter_name if isinstance(parameter, DerivedParameter) else parameter.name
            if base_name in function.fixed_parameters or not len(model_indices):
                continue
            starts = estimates[model_indices]
            starts.theta[:, function.parameter_names.index(base_name)] = values[model_indices, reported_index]
            intervals[model_indices, :, reported_index] = find_profile_endpoints(
                _reparameterize(function, parameter) if isinstance(parameter, DerivedParameter) else function,
                models[0].parameters.names[reported_index],
                starts,
                batch[model_indices],
                half_widths[model_indices, reported_index],
                rss_increases[model_indices, reported_index],
            ).T
    is_confounded = np.array([np.isnan(jacobian).any(axis=1) for jacobian in jacobians])
    return np.where(is_confounded[:, None], np.array([[-np.inf], [np.inf]]), intervals)


def compute_profile_intervals(models: Sequence[NonlinearModel], half_widths: Sequence[FloatArray]) -> list[FloatArray]:
    """Compute the profile-likelihood intervals of several models, in one batch for each distinct function.

    Args:
        models: The fitted models.
        half_widths: For each model, t times the standard error of each reported parameter.

    Returns:
        For each model, the lower and upper endpoints, of shape (2, reported_count).
    """
    indices_by_key: defaultdict[tuple[ModelFunction, tuple[str, ...]], list[int]] = defaultdict(list)
    for index, model in enumerate(models):
        indices_by_key[model.parameterization.function_without_safeguards, model.parameters.names].append(index)
    intervals: dict[int, FloatArray] = {}
    for indices in indices_by_key.values():
        reduced_models = [_reduce_model(models[index]) for index in indices]
        batch_intervals = _profile_batch(reduced_models, np.array([half_widths[index] for index in indices]))
        intervals.update(zip(indices, batch_intervals, strict=True))
    return [intervals[index] for index in range(len(models))]

"""Parameter estimation for one data set: validation of the data, global search, refinement and validation of the fit.

In this module `theta` is a single vector of shape (parameter_count,), unless documented otherwise.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations, assign_design_points
from engine.errors import InputError, require
from engine.expressions.nodes import Expression, FeatureReference, Identifier, substitute_leaves
from engine.formatting import capitalize_first
from engine.models.nonlinear.algebra import collect_predictor_indices, compute_polynomial_degree, find_calls
from engine.models.nonlinear.batches import ProblemBatch
from engine.models.nonlinear.canonical_form import canonicalize_solutions, select_parameterization
from engine.models.nonlinear.data_reduction import reduce_observations
from engine.models.nonlinear.definition import Parameterization
from engine.models.nonlinear.fitted_model import MAX_SOLVER_ROWS
from engine.models.nonlinear.initial_values import InitialValueSampler
from engine.models.nonlinear.linearization import Linearization, linearize_at
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.multistart import run_multistart_search
from engine.models.nonlinear.solver import MEDIUM_TOLERANCE, TIGHT_TOLERANCE, solve_least_squares
from engine.progress import Job, scale_progress

MAX_ITERATIONS = 200
MAX_FULL_DATA_PASSES = 25
"""The maximum number of Gauss–Newton steps on a data set with more than `MAX_SOLVER_ROWS` rows."""
STAGNATION_TOLERANCE = 1e-4
"""An unconverged fit is accepted if `MAX_ITERATIONS` further iterations reduce its RSS by less than this fraction."""
MAX_MAGNITUDE = 1e290
"""The magnitude of a nonzero parameter must lie between this value and its reciprocal."""
NEAR_ZERO_THRESHOLD = 1e-8
"""A positive estimate below this value may have been stopped by the boundary of the formula's domain."""


def _format_subject(parameterization: Parameterization) -> str:
    """Return the model's name as the subject that starts an error message."""
    return capitalize_first(parameterization.definition.name)


def validate_observations(parameterization: Parameterization, observations: Observations) -> None:
    """Raise `InputError` if `observations` has the wrong predictors or too few distinct x values for the model."""
    subject = _format_subject(parameterization)
    feature_count = len(observations.x)
    require(len(observations), f"{subject} has no rows to be fitted to.")
    if parameterization.definition.custom_expression is None:
        require(feature_count == 1, f"{subject} takes one predictor, not {feature_count}. For several, type a formula.")
    predictor_indices = sorted(collect_predictor_indices(parameterization.function.expression)) or [0]
    require(
        predictor_indices[-1] < feature_count,
        f"The formula uses x{predictor_indices[-1] + 1}, but only {feature_count} predictor(s) are chosen.",
    )
    if parameterization.definition.requires_nonnegative_x:
        min_x = observations.x[0].min()
        require(min_x >= 0, f"{subject} needs x of zero or more, and x goes down to {min_x:.6g}.")

    # A small subsample usually has enough design points, which avoids sorting all rows.
    free_count = len(parameterization.function.free_parameters)
    sample = observations.subsample(64 * free_count + 1)
    if assign_design_points(sample.x[predictor_indices]).max() + 1 < free_count:
        design_point_count = assign_design_points(observations.x[predictor_indices]).max() + 1
        require(
            design_point_count >= free_count,
            f"{subject} has {free_count} parameters to fit, and the rows have only {design_point_count} different x. "
            "Fix a parameter, or choose a simpler curve.",
        )


def find_initial_estimate(
    parameterizations: Sequence[Parameterization], observations: Observations
) -> Job[tuple[Parameterization, FloatArray]]:
    """Return the best of `parameterizations`, and a `theta` near its global minimum.

    Raises:
        InputError: If the formula is undefined at some row for all starts, or overflows at the minimum.
    """
    observations = reduce_observations(observations, MAX_SOLVER_ROWS)
    batch = ProblemBatch.from_observations(observations)
    solutions = []
    for parameterization in parameterizations:
        function, specified_values = parameterization.function, parameterization.specified_values
        is_extended = parameterization.needs_extended_search
        start = yield from run_multistart_search(function, observations, specified_values, is_extended)
        job = solve_least_squares(function, start.theta, batch, MEDIUM_TOLERANCE, MAX_ITERATIONS)
        solution = yield from scale_progress(job, 1, 1)
        if np.isinf(solution.rss[0]):
            # Random parameter vectors reveal whether some row is outside the domain for all parameter values.
            defaults = np.tile([specified_values.get(name, 1.0) for name in function.parameter_names], (100, 1))
            sampler = InitialValueSampler(function, defaults, batch, np.random.default_rng(0))
            raise _build_domain_error(parameterization, sampler.sample(function.free_parameters), observations)
        solutions.append(canonicalize_solutions(parameterization, solution, batch))
    yield from scale_progress(_reject_overflow(parameterizations[0], observations, float(solutions[0].rss[0])), 1, 1)
    selected_indices, best = select_parameterization(parameterizations, solutions, batch)
    return parameterizations[selected_indices[0]], best.theta[0]


def refine_estimate(
    parameterization: Parameterization, theta: FloatArray, observations: Observations
) -> Job[tuple[FloatArray, Linearization | None]]:
    """Refine `theta`, which must be near the minimum, to full precision.

    Returns:
        The estimate, and the linearization at it if the refinement computed one.

    Raises:
        InputError: If the solver does not converge, or the estimate is invalid.
    """
    function = parameterization.function
    batch = ProblemBatch.from_observations(reduce_observations(observations, MAX_SOLVER_ROWS))
    job = solve_least_squares(function, theta[None], batch, TIGHT_TOLERANCE, MAX_ITERATIONS)
    solution = yield from scale_progress(job, 0, 0)
    if np.isinf(solution.rss[0]):
        raise _build_domain_error(parameterization, theta[None], observations)
    if not solution.converged[0]:
        previous_rss = solution.rss[0]
        job = solve_least_squares(function, solution.theta, batch, TIGHT_TOLERANCE, MAX_ITERATIONS)
        solution = yield from scale_progress(job, 0, 0)
        require(
            solution.converged[0] or solution.rss[0] > (1 - STAGNATION_TOLERANCE) * previous_rss,
            f"{_format_subject(parameterization)} did not settle on these data: its parameters keep trading off "
            "against each other. Fix or bound one of them, or choose a simpler curve.",
        )

    theta = solution.theta[0]
    _reject_domain_boundary(parameterization, theta, observations)
    _reject_extreme_magnitudes(parameterization, theta, observations)
    if parameterization.definition.rejects_poles:
        _reject_poles(parameterization, theta, observations)
    if len(observations) <= MAX_SOLVER_ROWS:
        return theta, None
    theta, linearization = yield from _refine_on_all_rows(function, theta, observations)
    if np.isnan(linearization.rss):
        raise _build_domain_error(parameterization, theta[None], observations)
    return theta, linearization


def _refine_on_all_rows(
    function: ModelFunction, theta: FloatArray, observations: Observations
) -> Job[tuple[FloatArray, Linearization]]:
    """Refine `theta` by Gauss–Newton iteration with step halving. A parameter that starts on a bound stays there."""
    is_on_bound = (theta == function.bound_array).any(axis=0)
    restricted_function = function.with_fixed_parameters(*compress(function.parameter_names, is_on_bound))
    free_indices = function.get_parameter_indices(restricted_function.free_parameters)
    linearization = yield from scale_progress(linearize_at(restricted_function, theta, observations), 0, 0.3)
    step_size = 1.0
    for iteration in range(MAX_FULL_DATA_PASSES):
        predicted_reduction = linearization.predicted_rss_reduction
        if not predicted_reduction > 1e-10 * linearization.rss / len(observations) or step_size < 0.1:
            break
        trial_theta = theta.copy()
        trial_theta[free_indices] += step_size * linearization.gauss_newton_step
        trial_theta = np.where(
            function.is_positive & (trial_theta <= 0), theta, trial_theta.clip(*function.bound_array)
        )
        job = linearize_at(restricted_function, trial_theta, observations)
        trial = yield from scale_progress(job, 1 - 0.7 ** (iteration + 1), 1 - 0.7 ** (iteration + 2))
        if trial.rss < linearization.rss:
            theta, linearization = trial_theta, trial
        else:
            step_size /= 2
        if predicted_reduction < 1e-13 * linearization.rss:
            break
    if restricted_function != function:
        linearization = yield from scale_progress(linearize_at(function, theta, observations), 1, 1)
    return theta, linearization


def _build_domain_error(
    parameterization: Parameterization, trial_thetas: FloatArray, observations: Observations
) -> InputError:
    """Build the error for an undefined formula. It names a row that is undefined for all `trial_thetas`, if any is.

    `trial_thetas` has shape (trial_count, parameter_count).
    """
    subject = _format_subject(parameterization)
    is_undefined = np.isnan(parameterization.function.evaluate(trial_thetas, observations.x[:, None])).all(axis=0)
    if not is_undefined.any():
        return InputError(f"{subject} has no value at some x, whatever parameters were tried. Suggest a start.")
    x = observations.x[:, is_undefined.argmax()]
    location = ", ".join(f"x{number if len(x) > 1 else ''} = {value:.6g}" for number, value in enumerate(x, start=1))
    return InputError(f"{subject} has no value at {location}. Exclude such rows, or choose another curve.")


def _is_linear_in_x(expression: Expression) -> bool:
    """Return whether `expression` has degree 1 in the first predictor."""
    # The empty name cannot collide with a parameter.
    renamed = substitute_leaves(expression, lambda leaf: Identifier("") if leaf == FeatureReference(0) else leaf)
    return compute_polynomial_degree(renamed, [""]) == 1


def _reject_overflow(parameterization: Parameterization, observations: Observations, rss: float) -> Job[None]:
    """Raise `InputError` if an exponential in a custom formula is outside the floating-point range at the minimum.

    If x is far from zero, as dates are, exp(−k·x) can underflow at the true k, and the search then returns a spurious
    fit with the residual sum of squares `rss`. A second search with x shifted to start at zero detects this.
    """
    function = parameterization.function
    min_x = float(observations.x[0].min())
    exponents = [call.arguments[0] for call in find_calls(function.expression, "exp")]
    linear_exponents = list(filter(_is_linear_in_x, exponents))
    is_far_from_zero = abs(min_x) > 20 * np.ptp(observations.x[0])
    if not (parameterization.definition.custom_expression and linear_exponents and is_far_from_zero):
        return
    shifted = replace(observations, x=np.vstack([observations.x[:1] - min_x, observations.x[1:]]))
    start = yield from run_multistart_search(function, shifted, parameterization.specified_values)
    best = yield from solve_least_squares(
        function, start.theta, ProblemBatch.from_observations(shifted), MEDIUM_TOLERANCE
    )
    exponent_magnitude = max(
        np.abs(function.with_expression(exponent).evaluate(best.theta, observations.x[:, None])).min()
        for exponent in linear_exponents
    )
    require(
        not (best.rss[0] < 0.99 * rss and exponent_magnitude > np.log(MAX_MAGNITUDE)),
        f"So far from x = 0, the exponential is beyond what a computer can hold. Write (x − {min_x:.10g}) for x.",
    )


def _reject_domain_boundary(parameterization: Parameterization, theta: FloatArray, observations: Observations) -> None:
    """Raise `InputError` if a parameter stopped just above zero only because the formula is undefined below zero.

    For example, a row at x = 0 keeps the exponent of a decreasing power law from becoming negative.
    """
    function, x = parameterization.function, observations.x[0]
    for index in np.flatnonzero((theta > 0) & (theta < NEAR_ZERO_THRESHOLD) & ~function.is_positive):
        extremes = observations[np.array([x.argmin(), x.argmax()])]
        trial_thetas = np.tile(theta, (3, 1))
        trial_thetas[:, index] *= (1, 2, -1)
        y_fitted, y_doubled, y_negated = function.evaluate(trial_thetas, extremes.x[:, None])
        if np.isnan(y_negated).any() and np.allclose(y_fitted, y_doubled, rtol=1e-6, atol=0):
            raise _build_domain_error(parameterization, trial_thetas[2:], extremes)


def _reject_extreme_magnitudes(
    parameterization: Parameterization, theta: FloatArray, observations: Observations
) -> None:
    """Raise `InputError` if a nonzero element of `theta` is outside the range that `MAX_MAGNITUDE` sets."""
    for name, magnitude in zip(parameterization.function.parameter_names, np.abs(theta).tolist(), strict=True):
        if magnitude and not 1 / MAX_MAGNITUDE < magnitude < MAX_MAGNITUDE:
            message = f"{_format_subject(parameterization)} needs a value of {name} beyond what a computer can hold."
            if parameterization.definition.custom_expression:
                message += f" If x is far from zero, write (x − {observations.x[0].min():.10g}) for x."
            raise InputError(message)


def _reject_poles(parameterization: Parameterization, theta: FloatArray, observations: Observations) -> None:
    """Raise `InputError` if a denominator changes sign within the range of x."""
    function = parameterization.function
    grid = np.linspace(observations.x[0].min(), observations.x[0].max(), 1001)
    for quotient in find_calls(function.expression, "/"):
        denominator = function.with_expression(quotient.arguments[1])
        signs = np.sign(denominator.evaluate(theta[None], grid[None, None])[0])
        # Without a change of sign, `argmax` returns 0.
        pole = grid[(signs != signs[0]).argmax()]
        require(
            pole == grid[0],
            f"{_format_subject(parameterization)} would run to infinity near x = {pole:.3g}, inside the data.",
        )

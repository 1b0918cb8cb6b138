"""Independent fits of one model to many small data sets, solved as a batch.

All data sets start from the fit to one pilot data set. Those with a doubtful result are restarted from random values,
and any that still have not converged are fitted individually.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from engine.arrays import BoolArray, FloatArray, split_into_slices
from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch, concatenate_solutions
from engine.models.nonlinear.canonical_form import canonicalize_solutions, select_parameterization
from engine.models.nonlinear.definition import ModelDefinition, Parameterization
from engine.models.nonlinear.estimation import MAX_MAGNITUDE, find_initial_estimate
from engine.models.nonlinear.fitted_model import NonlinearModel
from engine.models.nonlinear.initial_values import InitialValueSampler, find_periodic_calls
from engine.models.nonlinear.linearization import Linearization, build_augmented_jacobian, build_linearizations
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.multistart import STARTS_PER_PARAMETER
from engine.models.nonlinear.single_fit import BaseNonlinearFamily
from engine.models.nonlinear.solver import (
    COLD_START_DAMPING,
    MEDIUM_TOLERANCE,
    solve_least_squares,
    solve_linear_parameters,
)
from engine.progress import Job, Progress, scale_progress

MAX_BATCHED_ROWS = 500
"""A larger data set is fitted individually, because batching would not be faster."""
MAX_WARM_START_ITERATIONS = 12
REFINED_START_COUNT = 4
"""The number of random starts per restarted problem that the solver refines."""
RESTART_BATCH_SIZE = 50
"""The number of problems that are restarted together."""
CONVERGENCE_TOLERANCE = 1e-9
"""The solver's tolerance, which leaves an error in each parameter of about 1e-4 standard errors."""
MAX_UNEXPLAINED_FRACTION, MAX_RATIO_TO_MEDIAN_UNEXPLAINED = 0.1, 6.0
"""A problem is restarted if its 1 − R² reaches this value, or this multiple of the batch's median."""


def _should_restart(function: ModelFunction, solutions: SolutionBatch, batch: ProblemBatch) -> BoolArray:
    """Return a mask of shape (problem_count,), True where a solution is unconverged, a poor fit, or on a bound."""
    if not function.nonlinear_parameters:
        return ~solutions.converged
    weights = batch.apply_sqrt_weights(batch.apply_sqrt_weights(np.ones_like(batch.y)))
    deviations = batch.apply_sqrt_weights(batch.y - np.average(batch.y, axis=1, weights=weights, keepdims=True))
    with np.errstate(all="ignore"):
        unexplained_fractions = np.nan_to_num(solutions.rss / np.vecdot(deviations, deviations), nan=1.0, posinf=1.0)
    relative_limit = MAX_RATIO_TO_MEDIAN_UNEXPLAINED * np.median(unexplained_fractions) + 1e-20
    is_good_fit = unexplained_fractions < min(MAX_UNEXPLAINED_FRACTION, relative_limit)
    is_on_bound = (solutions.theta[:, None] == function.bound_array).any(axis=(1, 2))
    return np.asarray(~(solutions.converged & is_good_fit) | is_on_bound)


def _restart_problems(function: ModelFunction, solutions: SolutionBatch, batch: ProblemBatch) -> Job[SolutionBatch]:
    """Return the best solution of each problem, starting from its current solution and from random values."""
    problem_indices = np.arange(len(solutions.rss))
    start_count = STARTS_PER_PARAMETER * len(function.nonlinear_parameters)
    repeated_batch = batch[np.repeat(problem_indices, start_count)]
    repeated_theta = np.repeat(solutions.theta, start_count, axis=0)
    sampler = InitialValueSampler(function, repeated_theta, repeated_batch, np.random.default_rng(0))
    random_starts = solve_linear_parameters(function, sampler.sample(function.free_parameters), repeated_batch)

    start_order = np.argsort(random_starts.rss.reshape(-1, start_count), kind="stable")
    best_indices = start_order[:, :REFINED_START_COUNT] + start_count * problem_indices[:, None]
    starts = concatenate_solutions(solutions, random_starts[best_indices.T.ravel()])
    tiled_batch = batch[np.tile(problem_indices, REFINED_START_COUNT + 1)]
    candidates = yield from solve_least_squares(
        function, starts.theta, tiled_batch, MEDIUM_TOLERANCE, max_iterations=60, damping=COLD_START_DAMPING
    )
    return candidates.select_best_per_problem(len(problem_indices))


def _fit_parameterization(
    parameterization: Parameterization, pilot_observations: Observations, batch: ProblemBatch
) -> Job[SolutionBatch]:
    """Solve all problems from the fit to `pilot_observations`. One that is not converged needs an individual fit."""
    function = parameterization.function
    _, pilot_theta = yield from scale_progress(find_initial_estimate([parameterization], pilot_observations), 0, 0.1)
    starts = np.tile(pilot_theta, (len(batch.y), 1))
    job = solve_least_squares(function, starts, batch, CONVERGENCE_TOLERANCE, MAX_WARM_START_ITERATIONS)
    solutions = yield from scale_progress(job, 0.1, 0.5)

    # An asymmetric sigmoid has a second, nearly as deep minimum with the opposite asymmetry, so it always restarts.
    is_asymmetric = parameterization.definition.mirrored_definition is not None
    restart_indices = np.flatnonzero(_should_restart(function, solutions, batch) | is_asymmetric)
    solutions.converged[restart_indices] = False
    if function.nonlinear_parameters and not (parameterization.needs_extended_search or find_periodic_calls(function)):
        for block in split_into_slices(len(restart_indices), RESTART_BATCH_SIZE):
            indices = restart_indices[block]
            fraction = 0.5 + 0.5 * block.start / len(restart_indices)
            job = _restart_problems(function, solutions[indices], batch[indices])
            solutions[indices] = yield from scale_progress(job, fraction, fraction)
    solutions.converged[(np.abs(solutions.theta) > MAX_MAGNITUDE).any(axis=1)] = False
    return canonicalize_solutions(parameterization, solutions, batch)


def _defer_linearizations(
    function: ModelFunction, theta: FloatArray, batch: ProblemBatch
) -> Callable[[int], Linearization]:
    """Return a function from a problem's index to its linearization. The first call computes all in one batch."""
    get_linearizations = cache(lambda: build_linearizations(build_augmented_jacobian(function, theta, batch)))
    return lambda problem_index: get_linearizations()[problem_index]


def _fit_compatible_sets(
    family: BaseNonlinearFamily, observation_sets: Sequence[Observations]
) -> Job[dict[int, NonlinearModel]]:
    """Fit data sets that have the same batch key, and return the converged models by index in `observation_sets`."""
    batch = ProblemBatch.from_observation_sets(observation_sets)
    parameterizations = family.build_parameterizations(Observations(batch.x.reshape(len(batch.x), -1), batch.y.ravel()))
    distinct_x_counts = 1 + np.count_nonzero(np.diff(np.sort(batch.x[0])), axis=1)
    pilot_observations = observation_sets[int(distinct_x_counts.argmax())]
    solutions = []
    for parameterization in parameterizations:
        solutions.append((yield from _fit_parameterization(parameterization, pilot_observations, batch)))
    selected_indices, best = select_parameterization(parameterizations, solutions, batch)

    models = {}
    for parameterization_index, parameterization in enumerate(parameterizations):
        function = parameterization.function
        is_determined = distinct_x_counts >= len(function.free_parameters)
        set_indices = np.flatnonzero((selected_indices == parameterization_index) & best.converged & is_determined)
        get_linearization = _defer_linearizations(function, best.theta[set_indices], batch[set_indices])
        for problem_index, set_index in enumerate(set_indices.tolist()):
            observations, theta = observation_sets[set_index], best.theta[set_index]
            callback = partial(get_linearization, problem_index)
            models[set_index] = NonlinearModel(family, 0, observations, parameterization, theta, callback)
    return models


def _get_batch_key(definition: ModelDefinition, observations: Observations) -> Hashable | None:
    """Return a key that is equal for data sets with the same formula and constants, or None to fit individually."""
    if not 0 < len(observations) <= MAX_BATCHED_ROWS or definition.rejects_poles:
        return None
    if not definition.adapt_to_data:
        return definition.key
    try:
        adapted = definition.adapt_to_data(definition, observations)
    except InputError:
        return None
    return adapted.formula, tuple(replace(constraint, initial_value=None) for constraint in adapted.default_constraints)


def fit_batch(
    family: BaseNonlinearFamily, observation_sets: Sequence[Observations]
) -> Job[list[NonlinearModel | InputError]]:
    """Fit `family` to each of `observation_sets`, which may differ in their x values, row counts and weights.

    Returns:
        For each data set, the fitted model or the error that explains why the fit failed.
    """
    indices_by_key: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, observations in enumerate(observation_sets):
        indices_by_key[_get_batch_key(family.definition, observations)].append(index)

    results: dict[int, NonlinearModel | InputError] = {}
    for key, indices in indices_by_key.items():
        if key is not None and len(indices) > 1:
            # If the batch fails, the individual fits below attribute the error to the right data sets.
            with suppress(InputError):
                job = _fit_compatible_sets(family, [observation_sets[index] for index in indices])
                models = yield from scale_progress(job, 0, 0.5)
                results |= {indices[batch_index]: model for batch_index, model in models.items()}

    for index, observations in enumerate(observation_sets):
        if index not in results:
            fraction = 0.5 + 0.5 * index / len(observation_sets)
            try:
                results[index] = (yield from scale_progress(family.fit(observations), fraction, fraction)).model
            except InputError as error:
                results[index] = error
            yield Progress(fraction)
    return [results[index] for index in range(len(observation_sets))]

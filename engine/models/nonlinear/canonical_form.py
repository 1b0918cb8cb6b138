"""Selection of the conventional solution among parameter vectors that give the same curve.

By convention, bottom is below top, widths and amplitudes are positive, exchangeable terms such as peaks or decay
phases are in ascending order, and a phase lies within ±π.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.expressions.nodes import collect_identifier_names
from engine.models.nonlinear.algebra import collect_predictor_indices, differentiate
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch, concatenate_solutions
from engine.models.nonlinear.definition import Parameterization
from engine.models.nonlinear.initial_values import find_periodic_calls
from engine.models.nonlinear.model_function import PLACEHOLDER_X, ModelFunction, find_exchangeable_terms
from engine.models.nonlinear.solver import solve_linear_parameters

MAX_REWRITE_ITERATIONS = 20


@lru_cache(maxsize=64)
def _find_phase_parameters(function: ModelFunction) -> dict[int, ModelFunction]:
    """Map the index of each parameter that only shifts a periodic function to the angle's derivative in it."""
    angle_derivatives = [
        (name, differentiate(call.arguments[0], name))
        for call in find_periodic_calls(function)
        for name in collect_identifier_names(call)
    ]
    return {
        function.parameter_names.index(name): function.with_expression(derivative)
        for name, derivative in angle_derivatives
        if name in function.nonlinear_parameters and not collect_predictor_indices(derivative)
    }


def _compute_half_period(angle_derivative: ModelFunction, theta: FloatArray) -> FloatArray:
    """Return the change in a phase parameter that shifts the angle by π, of shape (problem_count,)."""
    return np.asarray(np.pi / angle_derivative.evaluate(theta, PLACEHOLDER_X)[:, 0])


def _get_signed_indices(function: ModelFunction) -> IntArray:
    """Return the indices of the nonlinear parameters that may be negative."""
    names = [name for name in function.nonlinear_parameters if name not in function.positive_parameters]
    return function.get_parameter_indices(names)


def _iterate_variants(function: ModelFunction, theta: FloatArray) -> Iterator[FloatArray]:
    """Yield variants of `theta` that may give the same curve once the linear parameters are solved again.

    A variant negates one or two parameters, swaps two exchangeable terms, or shifts a phase by a multiple of π.
    """
    signed_indices = _get_signed_indices(function).tolist()
    for negated_indices in (*combinations(signed_indices, 1), *combinations(signed_indices, 2)):
        variant = theta.copy()
        variant[:, negated_indices] *= -1
        yield variant
    for _, first_indices, second_indices in find_exchangeable_terms(function):
        variant = theta.copy()
        variant[:, first_indices], variant[:, second_indices] = theta[:, second_indices], theta[:, first_indices]
        yield variant
    for index, angle_derivative in _find_phase_parameters(function).items():
        half_period = _compute_half_period(angle_derivative, theta)
        for offset in (-1, 0, 1):
            variant = theta.copy()
            variant[:, index] -= half_period * (np.rint(theta[:, index] / half_period) + offset)
            yield variant


def _has_reversed_plateaus(parameterization: Parameterization, theta: FloatArray) -> BoolArray:
    """Return a mask of shape (problem_count,), True where the lower plateau parameter exceeds the upper one."""
    plateau_names = parameterization.definition.plateau_names
    if not plateau_names:
        return np.zeros(len(theta), bool)
    lower, upper = theta[:, parameterization.function.get_parameter_indices(plateau_names)].T
    return np.asarray(lower > upper)


def _compute_convention_penalty(parameterization: Parameterization, theta: FloatArray) -> FloatArray:
    """Return a penalty of shape (problem_count,) whose weights make each convention dominate the later ones."""
    function = parameterization.function
    phase_parameters = _find_phase_parameters(function)
    nonlinear_indices = function.get_parameter_indices(function.nonlinear_parameters)
    nonphase_indices = [index for index in nonlinear_indices if index not in phase_parameters]
    penalty = 1e9 * _has_reversed_plateaus(parameterization, theta)
    penalty += 1e6 * (theta[:, nonphase_indices] < 0).sum(axis=1)
    penalty += 1e3 * (theta[:, function.get_parameter_indices(function.linear_parameters)] < 0).sum(axis=1)
    for _, first_indices, second_indices in find_exchangeable_terms(function):
        if first_indices[0] < second_indices[0]:
            penalty += 2.0 * (theta[:, first_indices[0]] > theta[:, second_indices[0]])
    for index, angle_derivative in phase_parameters.items():
        half_period_count = theta[:, index] / _compute_half_period(angle_derivative, theta)
        penalty += np.arctan(np.abs(half_period_count))
    return np.asarray(penalty)


def select_parameterization(
    parameterizations: Sequence[Parameterization], solutions: Sequence[SolutionBatch], batch: ProblemBatch
) -> tuple[IntArray, SolutionBatch]:
    """Select the parameterization with the lowest RSS for each problem, preferring plateaus in ascending order.

    Args:
        parameterizations: One parameterization, or one and its mirror image. The two represent the same curve with
            opposite signs in the exponent, so each is also tried with the other's solution.
        solutions: The solutions for each parameterization.
        batch: The data of each problem.

    Returns:
        The index of the selected parameterization for each problem, and the corresponding solutions.
    """
    problem_count = len(solutions[0].rss)
    if len(parameterizations) == 1:
        return np.zeros(problem_count, int), solutions[0]
    signs = np.ones(solutions[0].theta.shape[1])
    signs[_get_signed_indices(parameterizations[0].function)] = -1.0
    mirrored_solutions = [
        replace(solve_linear_parameters(target.function, source.theta * signs, batch), converged=source.converged)
        for target, source in zip(parameterizations, reversed(solutions), strict=True)
    ]
    # The four blocks of candidates alternate between the two parameterizations.
    candidates = concatenate_solutions(*solutions, *mirrored_solutions)
    rss = candidates.rss.reshape(4, problem_count) + (1e4 * batch.roundoff_norm) ** 2
    is_reversed = _has_reversed_plateaus(parameterizations[0], candidates.theta).reshape(4, problem_count)
    block_indices = (rss * (1 + 1e-3 * is_reversed)).argmin(axis=0)
    return block_indices % 2, candidates[block_indices * problem_count + np.arange(problem_count)]


def canonicalize_solutions(
    parameterization: Parameterization, solutions: SolutionBatch, batch: ProblemBatch
) -> SolutionBatch:
    """Replace each of `solutions` with the most conventional equivalent, by greedy descent over its variants.

    A custom formula with initial values is left unchanged, because those values select among equivalent solutions.
    """
    function = parameterization.function
    has_initial_values = bool(parameterization.specified_values.keys() - function.fixed_parameters)
    if parameterization.definition.custom_expression and has_initial_values:
        return solutions
    theta = solutions.theta.copy()
    rss_tolerance = solutions.rss * 1e-8 + 1e4 * batch.roundoff_norm * (np.sqrt(solutions.rss) + batch.roundoff_norm)
    with np.errstate(all="ignore"):
        active_indices = np.flatnonzero(_compute_convention_penalty(parameterization, theta) > 0)
        for _ in range(MAX_REWRITE_ITERATIONS):
            variants = list(_iterate_variants(function, theta[active_indices]))
            if not (variants and len(active_indices)):
                break
            problem_indices = np.tile(active_indices, len(variants))
            candidates = solve_linear_parameters(function, np.concatenate(variants), batch[problem_indices])
            is_equivalent = np.abs(candidates.rss - solutions.rss[problem_indices]) <= rss_tolerance[problem_indices]
            penalties = np.where(is_equivalent, _compute_convention_penalty(parameterization, candidates.theta), np.inf)
            penalties = penalties.reshape(len(variants), -1)
            current_penalties = _compute_convention_penalty(parameterization, theta[active_indices])
            is_improved = penalties.min(axis=0) < current_penalties - 1e-6
            best_indices = penalties.argmin(axis=0) * len(active_indices) + np.arange(len(active_indices))
            active_indices = active_indices[is_improved]
            theta[active_indices] = candidates.theta[best_indices[is_improved]]
    return replace(solutions, theta=theta)

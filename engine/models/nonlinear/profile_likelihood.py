"""Profile-likelihood confidence intervals (Bates and Watts 1988, section 6.1).

One parameter is moved away from its estimate while the others are refitted, until the RSS has increased by a target
amount. The lower and upper endpoints for all data sets are found in one batch.

τ is the square root of the RSS increase divided by the target increase, so it is 0 at the estimate and 1 at an
endpoint. It is nearly linear in the parameter, which suits the secant method.
"""

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.solver import solve_least_squares
from engine.progress import run_to_completion

MAX_ITERATIONS = 60
TAU_TOLERANCE = 1e-4
"""The convergence tolerance on |τ − 1|. A final secant step adds several more digits."""
ZERO_BARRIER_FRACTION = 1e-6
"""Before a parameter crosses zero, the profile is evaluated at this fraction of its estimate."""
UNBOUNDED_STEP_MULTIPLE, UNBOUNDED_LOG_DISTANCE = 30.0, 12.0
"""The distance at which a flat profile means an unbounded endpoint: in initial steps, and on a log scale."""
MAX_LOG_POSITION = 600
"""The search on a log scale stops beyond this magnitude, before the parameter overflows or underflows."""


class _EndpointSearch:
    """A secant search for τ = 1, safeguarded by bisection, along two paths per problem.

    Each array has one entry per path: first all lower endpoints, then all upper endpoints. The `paths` argument of a
    method holds the indices of the paths that its other arguments and its result refer to.

    A position is the parameter's value, or its logarithm for a positive parameter, times the path's direction. It
    therefore increases along every path. The endpoint lies between `inner_position`, where τ < 1, and
    `outer_position`, which is infinite until a position with τ ≥ 1 is found.
    """

    def __init__(
        self,
        function: ModelFunction,
        parameter_name: str,
        estimates: SolutionBatch,
        batch: ProblemBatch,
        half_widths: FloatArray,
        rss_increases: FloatArray,
    ) -> None:
        self.function = function.with_fixed_parameters(parameter_name)
        self.parameter_index = function.parameter_names.index(parameter_name)
        self.is_log_scale = parameter_name in function.positive_parameters
        self.batch = batch

        problem_count = len(rss_increases)
        self.problem_indices = np.tile(np.arange(problem_count), 2)
        self.direction = np.repeat([-1.0, 1.0], problem_count)
        self.theta, self.min_rss = estimates.theta[self.problem_indices], estimates.rss[self.problem_indices]
        self.target_rss_increase = rss_increases[self.problem_indices]

        values = self.theta[:, self.parameter_index]
        half_widths = half_widths[self.problem_indices]
        half_widths = np.where(np.isfinite(half_widths), half_widths, np.abs(values) + (values == 0))
        self.initial_step = np.minimum(half_widths / values, 1.0) if self.is_log_scale else half_widths
        self.start_position = self._to_position(values)
        self.bound_position = self._to_position(np.repeat(function.bound_array[:, self.parameter_index], problem_count))
        self.inner_position, self.outer_position = self.start_position.copy(), np.full(len(values), np.inf)
        # The inner point before the current one, for extrapolating the other parameters.
        self.previous_theta, self.previous_inner_position = self.theta.copy(), self.start_position.copy()
        # The most recent evaluation, for the secant step.
        self.last_position = self.start_position.copy()
        self.last_tau, self.last_tau_increase = np.zeros(len(values)), np.zeros(len(values))

    def find_endpoints(self) -> FloatArray:
        """Return the lower and upper endpoints, of shape (2, problem_count)."""
        paths = np.arange(len(self.start_position))
        endpoints = np.full(len(paths), np.inf)
        position = self.start_position + self.initial_step
        for iteration in range(MAX_ITERATIONS):
            position = self._clip_position(position, paths)
            tau = self._evaluate_and_update_bracket(position, paths)
            tau_increase = tau - self.last_tau[paths]
            inner, outer = self.inner_position[paths], self.outer_position[paths]
            secant = position + (1 - tau) * (position - self.last_position[paths]) / tau_increase
            is_secant_valid = (inner < secant) & (secant < outer)

            is_converged = np.abs(tau - 1) < TAU_TOLERANCE
            is_blocked = (outer - inner <= 1e-9 * np.abs(inner)) | (inner >= self.bound_position[paths])
            is_unbounded = self._is_unbounded(tau, tau_increase, paths)
            endpoints[paths] = np.select(
                [is_converged & is_secant_valid, is_converged, is_blocked, is_unbounded],
                [secant, position, inner, np.inf],
                default=outer,
            )
            self.last_position[paths], self.last_tau[paths], self.last_tau_increase[paths] = position, tau, tau_increase

            position = self._select_next_position(secant, is_secant_valid, iteration, paths)
            is_overflowing = self.is_log_scale & (np.abs(position) > MAX_LOG_POSITION)
            is_active = ~(is_converged | is_blocked | is_unbounded | is_overflowing)
            paths, position = paths[is_active], position[is_active]
            if not len(paths):
                break
        return self._to_parameter_value(endpoints).reshape(2, -1)

    def _to_position(self, values: FloatArray) -> FloatArray:
        if self.is_log_scale:
            values = values.clip(min=0)
            values = np.log(values)
        position: FloatArray = self.direction * values
        return position

    def _to_parameter_value(self, position: FloatArray, paths: IntArray | slice = slice(None)) -> FloatArray:
        values: FloatArray = position * self.direction[paths]
        return np.exp(values) if self.is_log_scale else values

    def _clip_position(self, position: FloatArray, paths: IntArray) -> FloatArray:
        """Limit `position` to the parameter's bound, and stop once just short of zero.

        Beyond zero may lie an equivalent solution of opposite sign, which a long step would mistake for the interior.
        """
        if not self.is_log_scale:
            barrier = ZERO_BARRIER_FRACTION * self.start_position[paths]
            position = np.where((self.inner_position[paths] < barrier) & (position > barrier), barrier, position)
        bounds = self.bound_position[paths]
        clipped_position: FloatArray = np.minimum(position, bounds)
        return clipped_position

    def _extrapolate_theta(self, position: FloatArray, paths: IntArray) -> FloatArray:
        """Extrapolate the parameters geometrically from the last two inner points to `position`."""
        theta = self.theta[paths]
        inner, previous_inner = self.inner_position[paths], self.previous_inner_position[paths]
        step_ratio = np.nan_to_num((position - inner) / (inner - previous_inner), posinf=0.0)
        if not self.is_log_scale:
            log_step_ratio = np.log(position / inner) / np.log(inner / previous_inner)
            step_ratio = np.where(np.isfinite(log_step_ratio), log_step_ratio, step_ratio)
        extrapolated = theta * (theta / self.previous_theta[paths]) ** step_ratio[:, None]
        return np.where(np.isfinite(extrapolated), extrapolated, theta)

    def _evaluate_and_update_bracket(self, position: FloatArray, paths: IntArray) -> FloatArray:
        """Return τ at `position`, which becomes the inner or the outer end of the bracket.

        The other parameters are refitted from two starts: the inner point, and its extrapolation.
        """
        starts = np.concatenate([self.theta[paths], self._extrapolate_theta(position, paths)])
        starts[:, self.parameter_index] = np.tile(self._to_parameter_value(position, paths), 2)
        batch = self.batch[np.tile(self.problem_indices[paths], 2)]
        job = solve_least_squares(self.function, starts, batch, tolerance=1e-9, max_iterations=40)
        solutions = run_to_completion(job).select_best_per_problem(len(paths))
        tau = np.sqrt((solutions.rss - self.min_rss[paths]).clip(min=0) / self.target_rss_increase[paths])

        inner_paths = paths[tau < 1]
        self.previous_theta[inner_paths] = self.theta[inner_paths]
        self.previous_inner_position[inner_paths] = self.inner_position[inner_paths]
        self.theta[inner_paths], self.inner_position[inner_paths] = solutions.theta[tau < 1], position[tau < 1]
        self.outer_position[paths[tau >= 1]] = position[tau >= 1]
        return np.asarray(tau)

    def _is_unbounded(self, tau: FloatArray, tau_increase: FloatArray, paths: IntArray) -> BoolArray:
        """Return a mask of the paths whose profile has flattened below τ = 1, far from the estimate."""
        inner, outer = self.inner_position[paths], self.outer_position[paths]
        distance = inner - self.start_position[paths]
        if self.is_log_scale:
            is_far, is_far_for_jump = distance > UNBOUNDED_LOG_DISTANCE, distance > UNBOUNDED_LOG_DISTANCE / 3
        else:
            is_far = is_far_for_jump = distance > UNBOUNDED_STEP_MULTIPLE * self.initial_step[paths]
        is_flat = (tau_increase <= self.last_tau_increase[paths].clip(min=0)) & (tau_increase < (1 - tau) / 300)
        # A jump in τ far out on a flat profile is an overflow of the formula, and not an endpoint.
        has_jump = (outer - inner < 0.01 * distance) & (tau < 0.95)
        return np.asarray((is_far & is_flat & ~np.isfinite(outer)) | (is_far_for_jump & has_jump))

    def _select_next_position(
        self, secant: FloatArray, is_secant_valid: BoolArray, iteration: int, paths: IntArray
    ) -> FloatArray:
        """Return the next position: a secant or bisection step within a bracket, and otherwise a step outward."""
        inner, outer = self.inner_position[paths], self.outer_position[paths]
        distance = inner - self.start_position[paths]
        max_step = np.maximum(distance, self.initial_step[paths]) * (1 if self.is_log_scale else 4)
        outward_position = np.minimum(np.where(is_secant_valid, secant, np.inf), inner + max_step)

        # The geometric mean bisects a bracket that spans orders of magnitude faster than the arithmetic mean.
        is_geometric = (inner * outer > 0) & (not self.is_log_scale)
        midpoint = np.where(is_geometric, inner * np.sqrt(outer / inner), (inner + outer) / 2)
        # After four iterations every other step is a bisection, which guarantees that the bracket shrinks.
        should_use_secant = is_secant_valid & (iteration < 4 or iteration % 2 == 1)
        return np.where(np.isfinite(outer), np.where(should_use_secant, secant, midpoint), outward_position)


def find_profile_endpoints(
    function: ModelFunction,
    parameter_name: str,
    estimates: SolutionBatch,
    batch: ProblemBatch,
    half_widths: FloatArray,
    rss_increases: FloatArray,
) -> FloatArray:
    """Find the values of one parameter at which the profiled RSS exceeds its minimum by `rss_increases`.

    Args:
        function: The formula and the constraints on its parameters.
        parameter_name: The parameter to profile.
        estimates: The least-squares solution of each problem.
        batch: The data of each problem.
        half_widths: Initial guesses of the distance to the endpoints, of shape (problem_count,).
        rss_increases: Shape (problem_count,).

    Returns:
        The lower and upper endpoints, of shape (2, problem_count). An endpoint that is never reached is infinite, or
        zero for the lower endpoint of a positive parameter.
    """
    with np.errstate(all="ignore"):
        return _EndpointSearch(function, parameter_name, estimates, batch, half_widths, rss_increases).find_endpoints()

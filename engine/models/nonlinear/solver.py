"""Nonlinear least squares for a batch of problems.

The Levenberg–Marquardt method (Moré 1978) updates the nonlinear parameters, and variable projection solves for the
linear parameters at every iteration. In array shapes, q is the number of nonlinear parameters.
"""

import numpy as np

from engine.arrays import BLOCK_CELL_COUNT, BoolArray, FloatArray, split_into_slices
from engine.models.nonlinear.batches import RELATIVE_ROUNDOFF, ProblemBatch, SolutionBatch
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.variable_projection import build_normal_equations, compute_projection
from engine.progress import Job, Progress

TIGHT_TOLERANCE, MEDIUM_TOLERANCE, LOOSE_TOLERANCE = 1e-22, 1e-11, 1e-6
"""Convergence tolerances on the predicted relative reduction of the RSS."""
STALL_TOLERANCE = 1e-6
"""A problem with a diverging parameter terminates when a long step reduces the RSS by less than this fraction."""
COLD_START_DAMPING, WARM_START_DAMPING = 1e-2, 1e-5
"""The initial damping for a random start, and for a start near the minimum."""
MIN_DAMPING = 1e-14
MAX_LOG_STEP = 2.0
"""The largest change of the logarithm of a positive parameter in one iteration."""


def _solve_damped_system(
    gram: FloatArray, negative_gradient: FloatArray, scale: FloatArray, damping: FloatArray
) -> FloatArray:
    """Solve (gram + damping·diag(scale))·step = negative_gradient for a step of shape (problem_count, q).

    A parameter whose `scale` is zero or not finite gets a step of zero.
    """
    inverse_norms = np.where((scale > 0) & (scale < np.inf), 1 / np.sqrt(scale), 0.0)
    system = gram * inverse_norms[:, None] * inverse_norms[..., None]
    system[~np.isfinite(system)] = 0.0
    system += damping[:, None, None] * np.eye(scale.shape[1])
    scaled_step = np.linalg.solve(system, (negative_gradient * inverse_norms)[..., None])[..., 0]
    return np.asarray(scaled_step * inverse_norms)


class _LevenbergMarquardt:
    """The iteration state of a batch of problems.

    `solutions` covers all problems. `batch` and the per-problem arrays cover only those in `active_indices`, which
    have not terminated. The caller must suppress numpy's floating-point warnings.
    """

    def __init__(self, function: ModelFunction, theta: FloatArray, batch: ProblemBatch, damping: float) -> None:
        self.function = function
        self.nonlinear_indices = function.get_parameter_indices(function.nonlinear_parameters)
        self.is_log_scale = function.is_positive[self.nonlinear_indices]
        start = compute_projection(function, theta.clip(*function.bound_array), batch)
        self.solutions = SolutionBatch(start.theta.copy(), start.rss.copy(), np.zeros(len(theta), bool))

        self.active_indices = np.arange(len(theta))
        self.batch = batch
        self.roundoff_norm = np.broadcast_to(batch.roundoff_norm, len(theta))
        self.theta, self.rss = start.theta, start.rss
        self.gram, self.negative_gradient = build_normal_equations(function, start, batch)
        self.diagonal_scale = np.zeros_like(self.negative_gradient)
        self.damping = np.full(len(theta), damping)
        self.is_step_rejected = np.zeros(len(theta), bool)
        self.last_rss_reduction = np.full(len(theta), -np.inf)
        self._remove_finished_problems(np.isinf(self.rss))

    def run_iteration(self, tolerance: float) -> None:
        """Try one step in every active problem, and remove the problems that have converged or stalled."""
        values = self.theta[:, self.nonlinear_indices]
        step, predicted_reduction = self._compute_step(values)
        # Heavy damping understates the reduction along a narrow valley, unless a less damped step has just failed.
        is_reliable = self.is_step_rejected | (self.damping <= WARM_START_DAMPING)
        is_finished = is_reliable & ~(predicted_reduction > tolerance * self.rss + self.roundoff_norm**2)
        if is_finished.all():
            self._remove_finished_problems(is_finished)
            return

        trial_values = self._apply_step(values, step)
        trial_theta = self.theta.copy()
        trial_theta[:, self.nonlinear_indices] = trial_values
        trial = compute_projection(self.function, trial_theta, self.batch)

        # The final digits change the RSS by less than its rounding error, so an increase that small is accepted.
        reduction = self.rss - trial.rss
        is_accepted = reduction >= -2 * self.roundoff_norm * np.sqrt(self.rss)
        is_diverging = np.where(self.is_log_scale, np.abs(step) > 0.2, np.abs(trial_values) > 1.2 * np.abs(values))
        is_stalled = (reduction < STALL_TOLERANCE * self.rss) & (reduction <= self.last_rss_reduction)
        is_finished |= is_accepted & is_reliable & is_diverging.any(axis=1) & is_stalled

        gram, negative_gradient = build_normal_equations(self.function, trial, self.batch)
        self.theta[is_accepted], self.rss[is_accepted] = trial.theta[is_accepted], trial.rss[is_accepted]
        self.gram[is_accepted], self.negative_gradient[is_accepted] = gram[is_accepted], negative_gradient[is_accepted]
        self.last_rss_reduction[is_accepted] = reduction[is_accepted]
        self.is_step_rejected = ~is_accepted
        self._update_damping(reduction, predicted_reduction)
        self.solutions.theta[self.active_indices], self.solutions.rss[self.active_indices] = self.theta, self.rss
        self._remove_finished_problems(is_finished)

    def _compute_step(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the feasible step from `values`, both of shape (problem_count, q), and the predicted RSS reduction."""
        # A decaying maximum of the squared column norms restrains a parameter whose influence is vanishing.
        self.diagonal_scale = scale = np.maximum(self.gram.diagonal(axis1=1, axis2=2), self.diagonal_scale / 16)
        if not (self.function.bounds or self.function.positive_parameters):
            step = _solve_damped_system(self.gram, self.negative_gradient, scale, self.damping)
            return step, np.vecdot(step, self.negative_gradient)

        min_step, max_step = self._compute_step_limits(values)
        is_blocked = np.where(self.negative_gradient < 0, min_step >= 0, max_step <= 0)
        scale = np.where(is_blocked, 0.0, scale)
        step = _solve_damped_system(self.gram, self.negative_gradient, scale, self.damping)
        predicted_reduction = np.vecdot(step, self.negative_gradient)
        is_clipped = (step < min_step) | (step > max_step)
        if is_clipped.any():
            # Hold the clipped parameters at their limits, and solve again for the others.
            clipped_step = np.where(is_clipped, step.clip(min_step, max_step), 0.0)
            negative_gradient = self.negative_gradient - np.vecdot(self.gram, clipped_step[:, None])
            free_step = _solve_damped_system(self.gram, negative_gradient, scale * ~is_clipped, self.damping)
            step = (clipped_step + free_step).clip(min_step, max_step)
        return step, predicted_reduction

    def _compute_step_limits(self, values: FloatArray) -> FloatArray:
        """Return the minimum and maximum step from `values`, of shape (2, problem_count, q)."""
        bounds = self.function.bound_array[:, None, self.nonlinear_indices]
        log_limits = np.log(bounds.clip(min=0) / values).clip(-MAX_LOG_STEP, MAX_LOG_STEP)
        return np.where(self.is_log_scale, log_limits, bounds - values)

    def _apply_step(self, values: FloatArray, step: FloatArray) -> FloatArray:
        """Return `values` after `step`. A result within rounding error of a bound is set to that bound."""
        new_values = np.where(self.is_log_scale, values * np.exp(step), values + step)
        if self.function.bounds:
            lower, upper = self.function.bound_array[:, self.nonlinear_indices]
            margin = 8 * RELATIVE_ROUNDOFF * np.maximum(np.abs(values), np.abs(new_values))
            capped_values = np.where(new_values >= upper - margin, upper, new_values)
            new_values = np.where(new_values <= lower + margin, lower, capped_values)
        return new_values

    def _update_damping(self, reduction: FloatArray, predicted_reduction: FloatArray) -> None:
        """Raise the damping after a step that was rejected or fell short of its prediction, and otherwise lower it."""
        has_overshot = (reduction < 0.25 * predicted_reduction) & (predicted_reduction > MEDIUM_TOLERANCE * self.rss)
        damping_if_rejected = np.maximum(self.damping * 10, np.sqrt(self.damping) / 10)
        damping_if_accepted = self.damping * np.where(has_overshot, 2.0, 0.1)
        self.damping = np.where(self.is_step_rejected, damping_if_rejected, damping_if_accepted).clip(min=MIN_DAMPING)

    def _remove_finished_problems(self, is_finished: BoolArray) -> None:
        """Drop the finished problems from the state, and mark those with a finite RSS as converged."""
        if not is_finished.any():
            return
        self.solutions.converged[self.active_indices[is_finished]] = np.isfinite(self.rss[is_finished])
        remaining = np.flatnonzero(~is_finished)
        self.active_indices = self.active_indices[remaining]
        self.batch, self.roundoff_norm = self.batch[remaining], self.roundoff_norm[remaining]
        self.theta, self.rss = self.theta[remaining], self.rss[remaining]
        self.gram, self.negative_gradient = self.gram[remaining], self.negative_gradient[remaining]
        self.diagonal_scale, self.damping = self.diagonal_scale[remaining], self.damping[remaining]
        self.is_step_rejected = self.is_step_rejected[remaining]
        self.last_rss_reduction = self.last_rss_reduction[remaining]


def _split_into_blocks(function: ModelFunction, problem_count: int, batch: ProblemBatch) -> list[slice]:
    """Split the problems into blocks whose Jacobians fit in the CPU cache."""
    cells_per_problem = batch.x.shape[-1] * (len(function.free_parameters) + 1)
    return split_into_slices(problem_count, max(1, BLOCK_CELL_COUNT // cells_per_problem))


def solve_linear_parameters(function: ModelFunction, theta: FloatArray, batch: ProblemBatch) -> SolutionBatch:
    """Optimize the linear parameters in each row of `theta`. The other parameters are only clipped to their bounds."""
    solutions = SolutionBatch(theta.clip(*function.bound_array), np.empty(len(theta)), np.zeros(len(theta), bool))
    with np.errstate(all="ignore"):
        for block in _split_into_blocks(function, len(theta), batch):
            projection = compute_projection(function, solutions.theta[block], batch[block])
            solutions.theta[block], solutions.rss[block] = projection.theta, projection.rss
    solutions.converged[:] = np.isfinite(solutions.rss) & (not function.nonlinear_parameters)
    return solutions


def solve_least_squares(
    function: ModelFunction,
    theta: FloatArray,
    batch: ProblemBatch,
    tolerance: float,
    max_iterations: int = 100,
    damping: float = WARM_START_DAMPING,
) -> Job[SolutionBatch]:
    """Find a local minimum of the RSS from each starting point.

    Args:
        function: The formula and the constraints on its parameters.
        theta: The starting points, of shape (problem_count, parameter_count).
        batch: The data of each problem.
        tolerance: A problem has converged when the next step is predicted to reduce its RSS by less than this fraction.
        max_iterations: A problem that is still active after this many iterations is returned as not converged.
        damping: The initial damping.
    """
    if not function.nonlinear_parameters:
        return solve_linear_parameters(function, theta, batch)
    solutions = SolutionBatch(theta.copy(), np.empty(len(theta)), np.empty(len(theta), bool))
    for block in _split_into_blocks(function, len(theta), batch):
        # `np.errstate` must not span a yield, where it would leak into the caller.
        with np.errstate(all="ignore"):
            optimizer = _LevenbergMarquardt(function, theta[block], batch[block], damping)
        for _ in range(max_iterations):
            if not len(optimizer.active_indices):
                break
            with np.errstate(all="ignore"):
                optimizer.run_iteration(tolerance)
            yield Progress(block.start / len(theta))
        solutions[block] = optimizer.solutions
    return solutions

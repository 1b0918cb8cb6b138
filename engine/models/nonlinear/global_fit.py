"""Global fit of one model to several groups, with some parameters shared between the groups.

At fixed values of the shared parameters, the groups are independent problems in their local parameters, and are solved
as one batch. The shared parameters take Gauss–Newton steps on the Jacobian from which the local parameters have been
projected out, so the cost is linear in the number of groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import override

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.data.observations import Observations, concatenate_observations
from engine.errors import require
from engine.models.base import FittedModel
from engine.models.nonlinear.batch_fit import fit_batch
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch
from engine.models.nonlinear.data_reduction import reduce_observations
from engine.models.nonlinear.fitted_model import MAX_SOLVER_ROWS, NonlinearModel
from engine.models.nonlinear.linearization import Linearization, build_augmented_jacobian, build_linearizations
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.nonlinear.single_fit import BaseNonlinearFamily
from engine.models.nonlinear.solver import MAX_LOG_STEP, solve_least_squares
from engine.models.settings import ParameterConstraint
from engine.progress import Job, scale_progress

MAX_ITERATIONS = 100
CONVERGENCE_TOLERANCE = 1e-14
"""The tolerance on the predicted relative reduction of the RSS, for both local and shared parameters."""


@dataclass(frozen=True, eq=False)
class GlobalFitGroupModel(NonlinearModel):
    """The model of one group in a global fit, whose Jacobians account for the shared parameters.

    Its confidence intervals are symmetric, because a profile would require refitting all groups.
    """

    @override
    def compute_confidence_intervals(self, half_widths: FloatArray) -> FloatArray:
        return FittedModel.compute_confidence_intervals(self, half_widths)


@dataclass(frozen=True, eq=False)
class GlobalFit:
    """The result of a global fit, with one model per group."""

    models: tuple[GlobalFitGroupModel, ...]
    shared_column_count: int
    """The number of trailing columns in each model's whitened Jacobian that all groups share."""

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares of all groups."""
        return sum(model.rss for model in self.models)

    @property
    def effective_dof(self) -> float:
        """The number of determined parameters, with the shared ones counted once."""
        return sum(model.effective_dof - self.shared_column_count for model in self.models) + self.shared_column_count


@dataclass(frozen=True, eq=False)
class _BlockLinearization:
    """The linearization of a global fit, separated into a local block for each group and one shared block."""

    is_shared: BoolArray
    """Shape (free_parameter_count,)."""
    local_blocks: list[Linearization]
    """For each group, the linearization in its local parameters."""
    sensitivities: list[FloatArray]
    """For each group, the derivatives of its optimal local parameters, of shape (shared_count, local_count)."""
    shared_block: Linearization
    """The linearization in the shared parameters, with the local parameters projected out."""

    def build_group_linearization(self, group_index: int, rss: float) -> Linearization:
        """Combine the local and shared blocks of one group, whose RSS is `rss`, for all its free parameters."""
        local, shared = self.local_blocks[group_index], self.shared_block
        whitening_matrix = np.zeros((local.rank + shared.rank, len(self.is_shared)))
        whitening_matrix[: local.rank, ~self.is_shared] = local.whitening_matrix
        whitening_matrix[local.rank :, ~self.is_shared] = shared.whitening_matrix @ self.sensitivities[group_index]
        whitening_matrix[local.rank :, self.is_shared] = shared.whitening_matrix
        is_confounded = np.empty(len(self.is_shared), bool)
        is_confounded[self.is_shared], is_confounded[~self.is_shared] = shared.is_confounded, local.is_confounded
        return Linearization(whitening_matrix, np.zeros(len(whitening_matrix)), is_confounded, rss)


def _linearize_blocks(
    function: ModelFunction, shared_names: Sequence[str], theta: FloatArray, batch: ProblemBatch
) -> _BlockLinearization:
    """Linearize the global fit at `theta`, of shape (group_count, parameter_count)."""
    augmented_jacobian = build_augmented_jacobian(function, theta, batch)
    jacobian = augmented_jacobian[..., :-1]
    is_shared = np.array([name in shared_names for name in function.free_parameters])
    local_blocks = build_linearizations(augmented_jacobian[..., np.append(~is_shared, True)])
    local_columns = jacobian[..., ~is_shared]
    # The last of these columns holds the residuals.
    shared_columns = augmented_jacobian[..., np.append(is_shared, True)]
    sensitivities = []
    for group_index, local_block in enumerate(local_blocks):
        local_basis = local_columns[group_index] @ local_block.whitening_matrix.T
        coordinates = local_basis.T @ shared_columns[group_index]
        shared_columns[group_index] -= local_basis @ coordinates
        sensitivities.append(-coordinates[:, :-1].T @ local_block.whitening_matrix)
    # Only rounding error remains of a shared column that the local columns span, so it is set to zero.
    with np.errstate(all="ignore"):
        thresholds = 1e-11 * np.abs(jacobian).max(axis=(0, 1))[is_shared]
        is_independent = np.abs(shared_columns[..., :-1]).max(axis=(0, 1)) > thresholds
    shared_columns[..., :-1] *= is_independent
    [shared_block] = build_linearizations(shared_columns.reshape(1, -1, shared_columns.shape[-1]))
    return _BlockLinearization(is_shared, local_blocks, sensitivities, shared_block)


def _minimize_total_rss(
    function: ModelFunction, shared_names: Sequence[str], starts: FloatArray, batch: ProblemBatch
) -> Job[SolutionBatch]:
    """Find a local minimum of the total RSS, and return one solution per group.

    `starts` has shape (2·group_count, parameter_count). It holds two consecutive blocks of one start per group, all
    with the same values of the shared parameters.
    """
    local_function = function.with_fixed_parameters(*shared_names)
    shared_indices = function.get_parameter_indices(shared_names)
    group_count = len(batch.y)
    tiled_batch = batch[np.tile(np.arange(group_count), 2)]
    candidates = yield from solve_least_squares(local_function, starts, tiled_batch, CONVERGENCE_TOLERANCE)
    best = candidates.select_best_per_problem(group_count)
    require(
        np.isfinite(best.rss).all(), f"With {', '.join(shared_names)} in common, the curve has no value at some rows."
    )

    linearization = _linearize_blocks(function, shared_names, best.theta, batch).shared_block
    step_size = 1.0
    for _ in range(MAX_ITERATIONS):
        if linearization.predicted_rss_reduction <= CONVERGENCE_TOLERANCE * linearization.rss or step_size < 1e-4:
            break
        values = best.theta[0, shared_indices]
        step = step_size * linearization.gauss_newton_step
        with np.errstate(all="ignore"):
            rescaled_values = values * np.exp((step / values).clip(-MAX_LOG_STEP, MAX_LOG_STEP))
        theta = best.theta.copy()
        theta[:, shared_indices] = np.where(function.is_positive[shared_indices], rescaled_values, values + step)
        trial = yield from solve_least_squares(local_function, theta, batch, CONVERGENCE_TOLERANCE)
        if trial.rss.sum() < best.rss.sum():
            best = trial
            linearization = _linearize_blocks(function, shared_names, best.theta, batch).shared_block
            step_size = min(2 * step_size, 1.0)
        else:
            step_size /= 4
    return best


def _estimate_separately(
    family: BaseNonlinearFamily, pooled_model: NonlinearModel, observation_sets: Sequence[Observations]
) -> Job[FloatArray]:
    """Return the independent estimates of the groups, of shape (group_count, parameter_count).

    A group takes the estimates of `pooled_model` if its own fit fails or selects a different formula.
    """
    function = pooled_model.parameterization.function
    free_indices = function.get_parameter_indices(function.free_parameters)
    theta = np.tile(pooled_model.theta, (len(observation_sets), 1))
    for group_index, model in enumerate((yield from fit_batch(family, observation_sets))):
        if isinstance(model, NonlinearModel) and model.parameterization.function.expression == function.expression:
            theta[group_index, free_indices] = model.theta[free_indices]
    return theta


def fit_with_shared_parameters(
    family: BaseNonlinearFamily, observation_sets: Sequence[Observations], parameter_names: Sequence[str]
) -> Job[GlobalFit]:
    """Fit `family` to all groups, with the same values of `parameter_names` in each.

    Args:
        family: The model to fit.
        observation_sets: The data of each group. The weights of all groups must be on the same scale.
        parameter_names: The parameters to share. Fixed parameters among them are ignored.

    Raises:
        InputError: If no free parameter is shared, a name is unknown, or the fit fails.
    """
    pooled_model = (yield from scale_progress(family.fit(concatenate_observations(observation_sets)), 0, 0.2)).model
    parameterization = pooled_model.parameterization
    function = parameterization.function
    constraints = family.definition.resolve_constraints([ParameterConstraint(name) for name in parameter_names])
    requested_names = {constraint.name for constraint in constraints}
    shared_names = [name for name in function.free_parameters if name in requested_names]
    require(shared_names, "Choose a parameter to share that is not fixed.")

    # Local parameters start from the separate and the pooled estimates. Shared parameters start from the pooled
    # estimates in one run, and from the medians of the separate estimates in another.
    separate_theta = yield from scale_progress(_estimate_separately(family, pooled_model, observation_sets), 0.2, 0.6)
    starts = np.vstack([separate_theta, np.tile(pooled_model.theta, (len(observation_sets), 1))])
    shared_indices = function.get_parameter_indices(shared_names)
    median_values = np.sort(separate_theta[:, shared_indices], axis=0)[len(observation_sets) // 2]
    reduced_sets = [reduce_observations(observations, MAX_SOLVER_ROWS) for observations in observation_sets]
    batch = ProblemBatch.from_observation_sets(reduced_sets)
    candidates = []
    for shared_values in (pooled_model.theta[shared_indices], median_values):
        starts[:, shared_indices] = shared_values
        job = _minimize_total_rss(function, shared_names, starts, batch)
        candidates.append((yield from scale_progress(job, 0.6, 0.6)))
    best = min(candidates, key=lambda candidate: candidate.rss.sum())

    blocks = _linearize_blocks(function, shared_names, best.theta, batch)
    models = []
    for group_index, (observations, theta) in enumerate(zip(observation_sets, best.theta, strict=True)):
        # `best.rss` refers to the reduced data, so the RSS is recomputed on all rows.
        residuals = NonlinearModel(family, 0, observations, parameterization, theta).compute_residuals(observations)
        linearization = blocks.build_group_linearization(group_index, float(observations.weights @ residuals**2))
        models.append(GlobalFitGroupModel(family, 0, observations, parameterization, theta, linearization))
    return GlobalFit(tuple(models), blocks.shared_block.rank)

"""Cross-validation of a nonlinear model.

On a small data set all folds are refitted in one batch. On a large one, each refit is approximated by one Gauss–Newton
step from the fit to all rows. In leave-one-out validation, a fold is a single row or the replicates of a design point.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from engine.arrays import FloatArray, IntArray, iterate_row_blocks
from engine.data.observations import Observations, assign_design_points
from engine.errors import InputError
from engine.models.base import FitPath
from engine.models.nonlinear.batches import ProblemBatch
from engine.models.nonlinear.fitted_model import NonlinearModel
from engine.models.nonlinear.solver import MEDIUM_TOLERANCE, solve_least_squares
from engine.models.scores import ErrorAccumulator, HeldOutScores
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations

MAX_EXACT_REFIT_CELLS = 30_000
"""The largest fold_count × row_count for which every fold is refitted."""
MAX_ONE_STEP_LEVERAGE = 0.3
"""A fold with this much leverage in any direction is too influential for the one-step approximation."""


def _compute_refit_errors(model: NonlinearModel, fold_indices: IntArray) -> Job[FloatArray]:
    """Return the weighted sum of squared errors of each fold, by refitting with zero weight on that fold's rows.

    It is NaN if the remaining rows have too few design points to determine the parameters.
    """
    observations, function = model.observations, model.parameterization.function
    training_masks = fold_indices != np.arange(fold_indices.max() + 1)[:, None]
    batch = ProblemBatch(observations.x[:, None], observations.y[None], np.sqrt(observations.weights) * training_masks)
    starts = np.tile(model.theta, (len(training_masks), 1))
    solutions = yield from solve_least_squares(function, starts, batch, MEDIUM_TOLERANCE, max_iterations=40)
    predictions = function.evaluate(solutions.theta, batch.x)[fold_indices, np.arange(len(observations))]
    with np.errstate(over="ignore"):
        errors = np.bincount(fold_indices, observations.weights * (observations.y - predictions) ** 2)
    design_points = assign_design_points(observations.x)
    design_point_counts = np.array([np.count_nonzero(np.bincount(design_points[mask])) for mask in training_masks])
    return np.where(design_point_counts >= model.effective_dof, errors, np.nan)


def _approximate_kfold_errors(model: NonlinearModel, fold_boundaries: tuple[int, ...]) -> Job[FloatArray]:
    """Return the one-step weighted sum of squared errors of each contiguous fold, or NaN for an influential fold.

    Removing rows with the weighted, whitened Jacobian G and residuals r changes the coefficients by −(I − GGᵀ)⁻¹Gr.
    """
    errors = np.full(len(fold_boundaries) - 1, np.nan)
    rank = model.linearization.rank
    for fold_index, (start, stop) in enumerate(pairwise(fold_boundaries)):
        gram = np.zeros((rank + 1, rank + 1))
        for block in iterate_row_blocks(start, stop, rank + 1):
            held_out = model.observations[block]
            columns = np.vstack([model.compute_whitened_jacobian(held_out.x), model.compute_residuals(held_out)])
            gram += (columns * held_out.weights) @ columns.T
            yield Progress(block.stop / fold_boundaries[-1])
        leverage_matrix = gram[:rank, :rank]
        if np.linalg.eigvalsh(leverage_matrix).max(initial=0) < MAX_ONE_STEP_LEVERAGE:
            # The held-out residuals are this linear combination of G and r.
            combination = np.append(np.linalg.solve(np.eye(rank) - leverage_matrix, gram[:rank, rank]), 1.0)
            errors[fold_index] = combination @ gram @ combination
    return errors


def _approximate_loo_errors(model: NonlinearModel, fold_indices: IntArray, fold_weights: FloatArray) -> Job[FloatArray]:
    """Return the one-step weighted sum of squared errors of each leave-one-out fold, or NaN for an influential fold.

    The rows of a fold have the same x, so they act as one row with the total weight in `fold_weights`.
    """
    observations = model.observations
    residuals = model.compute_residuals(observations)
    variances = np.empty(len(fold_weights))
    for block in iterate_row_blocks(0, len(observations), len(model.theta)):
        variances[fold_indices[block]] = (model.compute_whitened_jacobian(observations.x[:, block]) ** 2).sum(axis=0)
        yield Progress(block.stop / len(observations))
    leverages = np.where(variances * fold_weights < MAX_ONE_STEP_LEVERAGE, variances * fold_weights, np.nan)
    shifts = np.bincount(fold_indices, observations.weights * residuals) / fold_weights * leverages / (1 - leverages)
    return np.asarray(np.bincount(fold_indices, observations.weights * (residuals + shifts[fold_indices]) ** 2), float)


def cross_validate(
    model: NonlinearModel, folds: FoldedObservations, refit: Callable[[Observations], Job[FitPath]]
) -> Job[HeldOutScores]:
    """Compute the k-fold or leave-one-out scores of `model`.

    Args:
        model: The fit to all of `folds.observations`.
        folds: The observations and their division into folds.
        refit: Fits the model to a subset. It is called for each fold that is too influential to approximate.
    """
    observations = folds.observations
    fold_indices = folds.assign_folds()
    fold_weights = np.asarray(np.bincount(fold_indices, observations.explicit_weights), float)
    if len(fold_weights) * len(observations) <= MAX_EXACT_REFIT_CELLS:
        errors = yield from _compute_refit_errors(model, fold_indices)
    else:
        job = (
            _approximate_kfold_errors(model, folds.fold_boundaries)
            if folds.method == "kfold"
            else _approximate_loo_errors(model, fold_indices, fold_weights)
        )
        errors = yield from scale_progress(job, 0, 0.8)
        for fold_index in np.flatnonzero(np.isnan(errors)):
            try:
                fit_path = yield from scale_progress(refit(observations[fold_indices != fold_index]), 0.8, 0.8)
            except InputError:
                # One failed fold makes the total NaN, so the remaining refits are unnecessary.
                break
            scores = yield from scale_progress(fit_path.score(observations[fold_indices == fold_index]), 0.8, 0.8)
            errors[fold_index] = scores.mse[0] * fold_weights[fold_index]
    accumulator = ErrorAccumulator(1)
    accumulator.add(errors[None], fold_weights)
    return accumulator.compute_scores()

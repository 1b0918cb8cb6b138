"""A wild bootstrap (Wu 1986) of the held-out errors of nested linear models.

Each partition of the rows is reduced once to its sufficient statistics. The errors of a bootstrap sample then follow
from those, with no pass over the rows. Coefficients refer to the whitened Jacobian of the most complex candidate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.arrays import FloatArray, IntArray, iterate_row_blocks
from engine.models.base import FittedModel
from engine.progress import Job, Progress
from engine.splits.folds import FoldedObservations

MAX_SIGNS_PER_FOLD = 256
"""The units of a partition share at most this many random multipliers, which preserves the variance of the fits."""
MAX_PARTITIONS = 50


@dataclass(frozen=True, eq=False)
class PartitionStatistics:
    """The sufficient statistics of one partition of the rows for weighted least squares."""

    gram: FloatArray
    """Shape (column_count, column_count)."""
    multiplier_loadings: FloatArray
    """Shape (column_count, multiplier_count). Maps the random multipliers to the columns' products with the noise."""
    noise_ss: float
    total_weight: float


def iterate_partitions(folds: FoldedObservations) -> Iterator[IntArray]:
    """Iterate over the row indices of each partition. For a holdout, the first partition is the training set."""
    boundaries, row_count = folds.fold_boundaries, len(folds.observations)
    if folds.method == "loo":
        # Interleaved folds approximate leave-one-out on many rows.
        partition_count = min(row_count, MAX_PARTITIONS)
        return (np.arange(start, row_count, partition_count) for start in range(partition_count))
    if folds.method == "holdout":
        # The validation set is divided, so that its partitions give a standard error.
        partition_count = min(boundaries[2] - boundaries[1], MAX_PARTITIONS)
        boundaries = (0, *np.linspace(boundaries[1], boundaries[2], partition_count + 1).astype(int).tolist())
    return (np.arange(start, stop) for start, stop in pairwise(boundaries))


def summarize_partition(
    folds: FoldedObservations,
    row_indices: IntArray,
    full_model: FittedModel,
    reference_model: FittedModel,
    pooled_sd: float | None,
) -> Job[PartitionStatistics]:
    """Compute the sufficient statistics of the rows of `folds` at `row_indices`.

    Args:
        folds: The observations, and the units whose rows share a random multiplier.
        row_indices: The rows of the partition.
        full_model: The most complex candidate.
        reference_model: The model whose leverage-corrected residuals are the noise.
        pooled_sd: If not None, the magnitude of every row's noise, in place of its residual.
    """
    observations = folds.observations[row_indices]
    column_count, reference_column_count = round(full_model.effective_dof), round(reference_model.effective_dof)
    unit_indices = (
        np.arange(len(row_indices))
        if folds.unit_ids is None
        else np.unique(folds.unit_ids[row_indices], return_inverse=True)[1]
    )
    multiplier_indices = unit_indices % MAX_SIGNS_PER_FOLD
    multiplier_count = int(multiplier_indices.max()) + 1
    gram, loadings = np.zeros((column_count, column_count)), np.zeros((column_count, multiplier_count))
    noise_ss = 0.0
    for block in iterate_row_blocks(0, len(observations), column_count):
        batch = observations[block]
        design = full_model.compute_whitened_jacobian(batch.x) * np.sqrt(batch.weights)
        if pooled_sd is None:
            reference_design = design[:reference_column_count]
            leverages = np.einsum("kn,kn->n", reference_design, reference_design).clip(max=0.9)
            noise = reference_model.compute_residuals(batch) * np.sqrt(batch.weights / (1 - leverages))
        else:
            noise = np.full(len(batch), pooled_sd)
        gram += design @ design.T
        loadings += [np.bincount(multiplier_indices[block], column * noise, multiplier_count) for column in design]
        noise_ss += float(noise @ noise)
        yield Progress(0.0)
    return PartitionStatistics(gram, loadings, noise_ss, observations.total_weight)


def _compute_coefficient_errors(
    gram: FloatArray, noise_products: FloatArray, true_coefficients: FloatArray, filter_factors: FloatArray
) -> FloatArray:
    """Compute the fitted minus the true coefficients, of shape (sample_count, candidate_count, column_count).

    `gram` and `noise_products`, of shape (sample_count, column_count), are those of the training rows.
    """
    inverse_factor = np.linalg.inv(np.linalg.cholesky(gram + 1e-11 * np.eye(len(gram))))
    effects = (noise_products + gram @ true_coefficients) @ inverse_factor.T
    return np.asarray(np.tensordot(effects[:, None] * filter_factors, inverse_factor, 1) - true_coefficients)


def _compute_partition_errors(
    partitions: list[PartitionStatistics], noise_products: list[FloatArray], coefficient_errors: FloatArray
) -> FloatArray:
    """Compute the sums of squares on `partitions`, of shape (sample_count, candidate_count, partition_count)."""
    grams = np.array([partition.gram for partition in partitions])
    # Both branches compute the same quadratic forms. Outer products are faster with more partitions than columns.
    if len(partitions) < len(grams[0]):
        forms = [np.vecdot(np.tensordot(coefficient_errors, gram, 1), coefficient_errors) for gram in grams]
        model_ss = np.stack(forms, axis=-1)
    else:
        outer_products = coefficient_errors[..., :, None] * coefficient_errors[..., None, :]
        model_ss = np.tensordot(outer_products, grams, ((2, 3), (1, 2)))
    cross_terms = 2 * coefficient_errors @ np.stack(noise_products, axis=-1)
    return np.asarray(model_ss - cross_terms + [partition.noise_ss for partition in partitions])


def compute_held_out_errors(
    partitions: list[PartitionStatistics],
    multipliers: list[FloatArray],
    true_coefficients: FloatArray,
    filter_factors: FloatArray,
    *,
    is_holdout: bool,
) -> FloatArray:
    """Compute the held-out sums of squares of bootstrap samples.

    Args:
        partitions: The statistics of each partition.
        multipliers: Each partition's random multipliers, of shape (sample_count, multiplier_count).
        true_coefficients: The coefficients of the signal, of shape (column_count,).
        filter_factors: Shape (candidate_count, column_count), with 1 where a candidate uses a column and otherwise 0.
        is_holdout: If True, the first partition is the training set for all others. If False, each is held out in turn.

    Returns:
        An array of shape (sample_count, candidate_count, the number of held-out partitions).
    """
    noise_products = [
        draws @ partition.multiplier_loadings.T for partition, draws in zip(partitions, multipliers, strict=True)
    ]
    if is_holdout:
        errors = _compute_coefficient_errors(partitions[0].gram, noise_products[0], true_coefficients, filter_factors)
        return _compute_partition_errors(partitions[1:], noise_products[1:], errors)
    total_gram, total_products = sum(partition.gram for partition in partitions), sum(noise_products)
    fold_errors = []
    for partition, products in zip(partitions, noise_products, strict=True):
        training_gram, training_products = total_gram - partition.gram, total_products - products
        errors = _compute_coefficient_errors(training_gram, training_products, true_coefficients, filter_factors)
        fold_errors.append(_compute_partition_errors([partition], [products], errors))
    return np.concatenate(fold_errors, axis=-1)

"""Held-out errors of all degrees, for a holdout set, k-fold and leave-one-out cross-validation.

Cross-validation downdates the fit to all rows. It refits only where downdating is ill conditioned.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import BLOCK_CELL_COUNT, BoolArray, FloatArray, IntArray, iterate_row_blocks, split_into_slices
from engine.data.observations import Observations, concatenate_observations
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.cholesky import invert_lower_triangular
from engine.models.polynomial.least_squares import GramPass, NestedFit, fit_all_degrees, fit_partitioned
from engine.models.polynomial.quadrature import MIN_ROWS_TO_COMPRESS, compress_by_quadrature
from engine.models.polynomial.sketch import build_sketch
from engine.models.polynomial.terms import PolynomialSpace, Term
from engine.models.scores import ErrorAccumulator, HeldOutScores
from engine.progress import Job, Progress, scale_progress

MAX_DOWNDATE_CONDITION = 1e4
"""The largest factor by which downdating may amplify rounding error. Above it, the training rows are refitted."""
HIGH_LEVERAGE_THRESHOLD = 0.9
"""The leverage above which some folds will probably be refitted, so that compressing the rows saves time."""


class UnidentifiableTermError(Exception):
    """A training set does not identify `term`, so no degree that includes it can be validated."""

    def __init__(self, term: Term) -> None:
        self.term = term


def require_same_terms(training_basis: PolynomialBasis, full_basis: PolynomialBasis) -> None:
    """Raise `UnidentifiableTermError` for the first term of `full_basis` that is missing from `training_basis`."""
    training_terms = set(training_basis.terms)
    for term in full_basis.terms:
        if term not in training_terms:
            raise UnidentifiableTermError(term)


def _square_and_weight(values: FloatArray, observations: Observations) -> FloatArray:
    """Overwrite `values`, shape (..., row_count), with their weighted squares, and return them."""
    values *= values
    if observations.explicit_weights is not None:
        values *= observations.explicit_weights
    return values


def _drop_rows(observations: Observations, start: int, stop: int) -> Observations:
    """Return a copy of `observations` without the rows from `start` to `stop`."""
    return concatenate_observations([observations[:start], observations[stop:]])


def score_degrees(nested_fit: NestedFit, observations: Observations) -> Job[HeldOutScores]:
    """Compute the prediction error of every degree on the held-out `observations`."""
    accumulator = ErrorAccumulator(len(nested_fit.degrees))
    for block in iterate_row_blocks(0, len(observations), nested_fit.column_count):
        batch = observations[block]
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = nested_fit.compute_residuals(batch.y, nested_fit.evaluate_basis(batch.x))
            accumulator.add(_square_and_weight(residuals, batch), batch.weights)
        yield Progress(block.stop / len(observations))
    return accumulator.compute_scores()


def _compute_refitted_errors(
    full_basis: PolynomialBasis, training_set: Observations, held_out_set: Observations
) -> Job[FloatArray]:
    """Fit `training_set` in a new basis, and return the weighted RSS on `held_out_set`, shape (degree_count,)."""
    nested_fit = yield from fit_all_degrees(training_set, full_basis.space, full_basis.degrees[-1])
    require_same_terms(nested_fit.basis, full_basis)
    scores = yield from score_degrees(nested_fit, held_out_set)
    return scores.mse * held_out_set.total_weight


def _invert_cholesky_factors(grams: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the inverse Cholesky factors of the stacked `grams`, and a mask of the well-conditioned ones."""
    try:
        inverse_factors = invert_lower_triangular(np.linalg.cholesky(grams))
    except np.linalg.LinAlgError:
        # One singular matrix fails the whole stack, so locate it by bisection.
        if len(grams) == 1:
            return np.zeros_like(grams), np.zeros(1, bool)
        factors, masks = zip(*map(_invert_cholesky_factors, np.array_split(grams, 2)), strict=True)
        return np.concatenate(factors), np.concatenate(masks)
    inverse_traces = np.einsum("pij,pij->p", inverse_factors, inverse_factors)
    return inverse_factors, inverse_traces < MAX_DOWNDATE_CONDITION + grams.shape[1]


def _compute_downdated_errors(nested_fit: NestedFit, fold_grams: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Compute each fold's weighted RSS under the fit to the other folds, from its Gram matrix alone.

    Let Q be the orthonormal basis on a fold's rows, and e their residuals. Removing the fold changes the orthonormal
    coefficients by −(I − QᵀQ)⁻¹Qᵀe (Cook and Weisberg 1982). The leading blocks of one Cholesky factor serve all
    degrees.

    Args:
        nested_fit: The fit to all folds.
        fold_grams: The result of `GramPass.compute_orthonormal_grams`.

    Returns:
        The errors, shape (fold_count, degree_count), and a mask of the folds for which they are accurate.
    """
    inverse_factors, is_accurate = _invert_cholesky_factors(np.eye(nested_fit.column_count) - fold_grams[:, :-1, :-1])
    filter_factors = nested_fit.filter_factors.T
    # The residual of a degree is its omitted columns plus the residual of the highest degree. Its coordinates in the
    # augmented basis have shape (column_count + 1, degree_count).
    omitted_coefficients = (1 - filter_factors) * nested_fit.orthonormal_coefficients[:, None]
    residuals = np.vstack([omitted_coefficients, np.ones(len(nested_fit.degrees))])
    gradients = fold_grams[:, :-1] @ residuals
    held_out_residuals = np.repeat(residuals[None], len(fold_grams), axis=0)
    held_out_residuals[:, :-1] += inverse_factors.mT @ ((inverse_factors @ gradients) * filter_factors)
    errors = np.einsum("pkd,pkd->pd", fold_grams @ held_out_residuals, held_out_residuals)
    return errors.clip(min=0), is_accurate


def _compute_fold_errors(observations: Observations, boundaries: Sequence[int], gram_pass: GramPass) -> Job[FloatArray]:
    """Compute each fold's held-out weighted RSS, shape (fold_count, degree_count), by downdating or refitting."""
    fold_count = len(boundaries) - 1
    nested_fit = gram_pass.nested_fit
    errors = np.empty((fold_count, len(nested_fit.degrees)))
    is_accurate = np.empty(fold_count, bool)
    for fold_slice in split_into_slices(fold_count, max(BLOCK_CELL_COUNT // gram_pass.basis_transform.size, 1)):
        fold_grams = gram_pass.compute_orthonormal_grams(fold_slice)
        yield Progress(0.5 * fold_slice.start / fold_count)
        errors[fold_slice], is_accurate[fold_slice] = _compute_downdated_errors(nested_fit, fold_grams)
        yield Progress(0.5 * fold_slice.start / fold_count)
    for index in np.flatnonzero(~is_accurate).tolist():
        start, stop = boundaries[index : index + 2]
        errors[index] = yield from scale_progress(
            _compute_refitted_errors(nested_fit.basis, _drop_rows(observations, start, stop), observations[start:stop]),
            0.5 + 0.5 * index / fold_count,
            0.5 + 0.5 * (index + 1) / fold_count,
        )
    return errors


def cross_validate_k_fold(
    observations: Observations, boundaries: Sequence[int], space: PolynomialSpace, max_degree: int
) -> Job[tuple[NestedFit, HeldOutScores]]:
    """Cross-validate every degree up to `max_degree` on the folds `observations[boundaries[i]:boundaries[i + 1]]`.

    Returns:
        The fit to all rows, and the held-out scores.

    Raises:
        UnidentifiableTermError: If a training set does not identify a term of the fit to all rows.
    """
    sketch = yield from scale_progress(build_sketch(observations, space, max_degree), 0, 0)
    fold_count = len(boundaries) - 1
    discarded_ss = np.zeros(fold_count)
    offset = progress = 0.0
    can_compress = len(observations.x) == 1 and len(observations) > 2 * MIN_ROWS_TO_COMPRESS * fold_count
    if can_compress and sketch.max_leverage > HIGH_LEVERAGE_THRESHOLD:
        offset = 0.0 if space.through_origin else sketch.offset
        progress = 0.8
        job = compress_by_quadrature(observations, boundaries, max_degree, offset)
        compressed = yield from scale_progress(job, 0, progress)
        observations, boundaries, discarded_ss = compressed.observations, compressed.boundaries, compressed.discarded_ss
        sketch = yield from scale_progress(build_sketch(observations, space, max_degree), progress, progress)

    gram_pass = yield from scale_progress(fit_partitioned(observations, boundaries, sketch), progress, 0.9)
    errors = yield from scale_progress(_compute_fold_errors(observations, boundaries, gram_pass), 0.9, 1)
    fold_weights = observations.sum_partition_weights(boundaries)
    accumulator = ErrorAccumulator(len(gram_pass.nested_fit.degrees))
    accumulator.add(errors.T + discarded_ss, fold_weights)
    nested_fit = replace(gram_pass.nested_fit, max_degree_rss=gram_pass.nested_fit.max_degree_rss + discarded_ss.sum())
    return nested_fit.with_added_offset(offset), accumulator.compute_scores()


def _refit_without_each_row(
    observations: Observations, row_indices: IntArray, nested_fit: NestedFit
) -> Job[FloatArray]:
    """Compute the leave-one-out errors at `row_indices` by refitting, shape (degree_count, len(row_indices))."""
    held_out_rows = observations[row_indices]
    other_rows = observations[np.isin(np.arange(len(observations)), row_indices, invert=True)]
    if len(observations.x) == 1 and len(other_rows) >= MIN_ROWS_TO_COMPRESS:
        offset = 0.0 if nested_fit.basis.space.through_origin else nested_fit.offset
        compression_job = compress_by_quadrature(other_rows, (0, len(other_rows)), nested_fit.degrees[-1], offset)
        other_rows = (yield from scale_progress(compression_job, 0, 0)).observations
        held_out_rows = replace(held_out_rows, y=held_out_rows.y - offset)
    errors = np.empty((len(nested_fit.degrees), len(row_indices)))
    for index in range(len(row_indices)):
        job = _compute_refitted_errors(
            nested_fit.basis,
            training_set=concatenate_observations([other_rows, _drop_rows(held_out_rows, index, index + 1)]),
            held_out_set=held_out_rows[index : index + 1],
        )
        errors[:, index] = yield from scale_progress(job, index / len(row_indices), (index + 1) / len(row_indices))
    return errors


def _compute_press_errors(nested_fit: NestedFit, observations: Observations) -> tuple[FloatArray, IntArray]:
    """Compute the weighted squares of residual / (1 − leverage), the summands of PRESS (Allen 1974).

    Returns:
        The errors, shape (degree_count, row_count), and the indices of the rows whose errors are invalid because
        their leverage is too close to 1.
    """
    basis_values = nested_fit.evaluate_basis(observations.x)
    leverages = nested_fit.filter_factors @ _square_and_weight(nested_fit.whitening_matrix @ basis_values, observations)
    invalid_indices = np.flatnonzero(leverages[-1] >= 1 - 1 / MAX_DOWNDATE_CONDITION)
    leverages[:, invalid_indices] = 0.0
    residuals = nested_fit.compute_residuals(observations.y, basis_values)
    residuals /= np.subtract(1, leverages, out=leverages)
    return _square_and_weight(residuals, observations), invalid_indices


def cross_validate_leave_one_out(
    observations: Observations, space: PolynomialSpace, max_degree: int, pure_error_ss: FloatArray | None = None
) -> Job[tuple[NestedFit, HeldOutScores]]:
    """Cross-validate every degree up to `max_degree`, leaving out one row at a time.

    If the rows are means of replicates, `pure_error_ss`, shape (row_count,), is the sum of squares about each mean.

    Returns:
        The fit to all rows, and the held-out scores.

    Raises:
        UnidentifiableTermError: If a training set does not identify a term of the fit to all rows.
    """
    nested_fit = yield from scale_progress(fit_all_degrees(observations, space, max_degree), 0, 0.3)
    accumulator = ErrorAccumulator(len(nested_fit.degrees))
    deferred_indices_by_block = []
    for block in iterate_row_blocks(0, len(observations), 2 * nested_fit.column_count):
        errors, invalid_indices = _compute_press_errors(nested_fit, observations[block])
        if pure_error_ss is not None:
            errors += pure_error_ss[block]
        errors[:, invalid_indices] = 0.0
        deferred_indices_by_block.append(block.start + invalid_indices)
        accumulator.add(errors, observations.weights[block])
        yield Progress(0.3 + 0.6 * block.stop / len(observations))
    if len(deferred_indices := np.concatenate(deferred_indices_by_block)):
        errors = yield from scale_progress(_refit_without_each_row(observations, deferred_indices, nested_fit), 0.9, 1)
        if pure_error_ss is not None:
            errors += pure_error_ss[deferred_indices]
        accumulator.add_deferred_errors(deferred_indices, errors, observations.weights[deferred_indices])
    if pure_error_ss is not None:
        nested_fit = replace(nested_fit, max_degree_rss=nested_fit.max_degree_rss + float(pure_error_ss.sum()))
    return nested_fit, accumulator.compute_scores()

"""A pilot fit to a small sample, which preconditions the single pass over all rows.

This is sketch-and-precondition least squares (Rokhlin and Tygert 2008).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.arrays import FloatArray, IntArray, iterate_row_blocks
from engine.data.observations import Observations, concatenate_observations
from engine.errors import require
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.basis_construction import build_basis
from engine.models.polynomial.cholesky import compute_condition_number, invert_lower_triangular
from engine.models.polynomial.terms import PolynomialSpace
from engine.progress import Job, Progress

MIN_SKETCH_ROWS = 768
QR_PANEL_WIDTH = 128
"""The number of columns that are factored between two cancellation points."""


@dataclass(frozen=True, eq=False)
class Sketch:
    """A basis, a preconditioner and a pilot fit, computed from a sample of the rows."""

    basis: PolynomialBasis
    whitening_matrix: FloatArray
    """Orthonormalizes the basis on the sample. Lower triangular, shape (column_count, column_count)."""
    condition_number: float
    """The scale-invariant condition number of the basis's Gram matrix on the sample."""
    offset: float
    """The value subtracted from y before fitting: the sample mean, or the y of the fixed point."""
    pilot_coefficients: FloatArray
    """The fit to y − offset, shape (column_count,). Accumulating its residuals instead of y avoids cancellation."""
    sample: Observations
    """The sampled rows, with their original weights."""
    represented_weights: FloatArray
    """The total weight of the rows that each sampled row represents, shape (sample_size,)."""

    @cached_property
    def basis_values(self) -> FloatArray:
        """The basis evaluated on the sample, shape (column_count, sample_size)."""
        return self.basis.evaluate(self.sample.x)

    @property
    def max_leverage(self) -> float:
        """An estimate of the largest leverage in the full data."""
        orthonormal_columns = self.whitening_matrix @ self.basis_values
        return float(((orthonormal_columns**2).sum(axis=0) * self.sample.weights).max())


def _sample_tails(values: FloatArray, random_indices: IntArray, max_count: int) -> tuple[IntArray, IntArray]:
    """Select at most `max_count` rows whose `values` are more extreme than nearly all of `values[random_indices]`.

    Extreme rows have high leverage at high degrees. The ranks are therefore spaced geometrically: the most extreme
    rows are all selected, and the others with decreasing density.

    Returns:
        The indices of the selected rows, and the number of rows that each represents.
    """
    low, median, high = np.sort(values[random_indices])[[1, len(random_indices) // 2, -2]]
    tail_indices = np.flatnonzero((values < low) | (values > high))
    tail_indices = tail_indices[np.argsort(-np.abs(values[tail_indices] - median))]
    ranks = np.unique(np.geomspace(1, max(len(tail_indices), 1), max_count).astype(np.intp))[: len(tail_indices)]
    return tail_indices[ranks - 1], np.diff(ranks, prepend=0)


def _draw_sample(observations: Observations, term_count: int) -> tuple[Observations, FloatArray]:
    """Draw a random sample, extended by the tails of each feature and of the weights.

    Returns:
        The sample, which is `observations` itself if that is small, and the number of rows that each row represents.
    """
    row_count = len(observations)
    sample_size = max(MIN_SKETCH_ROWS, 4 * term_count)
    if row_count <= 2 * sample_size:
        return observations, np.ones(row_count)
    random_indices = np.random.default_rng(0).integers(row_count, size=sample_size)
    max_tail_size = max(sample_size // (2 * len(observations.x)), 2)
    variables = [*observations.x] if observations.explicit_weights is None else [*observations.x, observations.weights]
    tails = [_sample_tails(values, random_indices, max_tail_size) for values in variables]
    tail_indices, tail_multiplicities = zip(*tails, strict=True)
    multiplicities = np.concatenate([*tail_multiplicities, np.full(sample_size, row_count / sample_size)])
    return observations[np.concatenate([*tail_indices, random_indices])], multiplicities


def _find_pivot_rows(observations: Observations, space: PolynomialSpace, max_degree: int) -> Job[Observations]:
    """Find a minimal subset of `observations` that identifies every term that all the rows identify.

    This is tournament pivoting (Grigori, Demmel and Xiang 2011): the pivots are reselected from the union of the
    current pivots and each block of rows.
    """
    pivot_rows = observations[:0]
    for block in iterate_row_blocks(0, len(observations), min(space.count_terms(max_degree)[-1], MIN_SKETCH_ROWS)):
        candidates = concatenate_observations([pivot_rows, observations[block]])
        basis = yield from build_basis(space, candidates.x, candidates.weights, max_degree)
        pivot_indices = [(point == candidates.x.T).all(axis=1).argmax() for point in basis.pivot_points.T]
        pivot_rows = candidates[np.array(pivot_indices, int)]
        yield Progress(0.0)
    return pivot_rows


def _compute_r_factor(columns: FloatArray) -> Job[FloatArray]:
    """Compute the square factor R of the QR factorization of `columns.T`. `columns` may be overwritten.

    A wide matrix is factored panel by panel, by block Gram–Schmidt with reorthogonalization, so that the job can be
    canceled in between.
    """
    column_count, row_count = columns.shape
    r_factor = np.zeros((column_count, column_count))
    if column_count <= 2 * QR_PANEL_WIDTH:
        r_factor[:row_count] = np.linalg.qr(columns.T, mode="r")
        return r_factor
    for start in range(0, column_count, QR_PANEL_WIDTH):
        previous, panel = slice(start), slice(start, start + QR_PANEL_WIDTH)
        for _ in range(2):
            projections = columns[panel] @ columns[previous].T
            columns[panel] -= projections @ columns[previous]
            r_factor[previous, panel] += projections.T
            yield Progress(0.0)
        q_factor, r_factor[panel, panel] = np.linalg.qr(columns[panel].T)
        columns[panel] = q_factor.T
    return r_factor


def _fit_sample(basis: PolynomialBasis, sample: Observations, weights: FloatArray) -> Job[Sketch]:
    """Fit `sample` with `weights`, by a QR factorization of the design matrix augmented with y."""
    column_count = len(basis.recurrences)
    offset = basis.space.origin[-1] if basis.space.through_origin else replace(sample, explicit_weights=weights).y_mean
    augmented_columns = np.empty((column_count + 1, len(sample)))
    for block in iterate_row_blocks(0, len(sample), column_count):
        basis.evaluate(sample.x[:, block], out=augmented_columns[:-1, block])
        yield Progress(0.0)
    augmented_columns[-1] = sample.y - offset
    augmented_columns *= np.sqrt(weights)
    r_factor = yield from _compute_r_factor(augmented_columns)
    whitening_matrix = invert_lower_triangular(r_factor[:-1, :-1].T)
    condition_number = compute_condition_number(whitening_matrix, np.linalg.norm(r_factor[:-1, :-1], axis=0))
    pilot_coefficients = r_factor[:-1, -1] @ whitening_matrix
    return Sketch(basis, whitening_matrix, condition_number, offset, pilot_coefficients, sample, weights)


def build_sketch(
    observations: Observations, space: PolynomialSpace, max_degree: int, *, search_all_rows: bool = False
) -> Job[Sketch]:
    """Build a basis up to `max_degree` on a sample of `observations`, and fit the sample.

    If the sample does not identify every term, or if `search_all_rows` is true, it is extended by pivot rows from a
    pass over all rows.

    Raises:
        InputError: If the fit is constrained to a fixed point, and all rows have the features of that point.
    """
    term_count = space.count_terms(max_degree)[-1]
    sample, multiplicities = _draw_sample(observations, term_count)
    basis = yield from build_basis(space, sample.x, multiplicities * sample.weights, max_degree)
    if sample is not observations and (search_all_rows or len(basis.recurrences) < term_count):
        pivot_rows = yield from _find_pivot_rows(observations, space, max_degree)
        sample = concatenate_observations([sample, pivot_rows])
        multiplicities = np.append(multiplicities, np.ones(len(pivot_rows)))
        basis = yield from build_basis(space, sample.x, multiplicities * sample.weights, max_degree)
    require(
        basis.recurrences, "A fit through a fixed point needs training rows whose predictors differ from that point's."
    )
    return (yield from _fit_sample(basis, sample, multiplicities * sample.weights))

"""Nested least squares: the fits of all degrees from one pass over the rows.

The Cholesky factor of the Gram matrix orthonormalizes the basis in column order. The coefficient of an orthonormal
column does not depend on which later columns are in the model, so each degree uses a prefix of one coefficient vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.arrays import FloatArray, evaluate_in_blocks
from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.base import build_nested_filter_factors
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.cholesky import MAX_CONDITION_NUMBER, compute_whitening_matrix
from engine.models.polynomial.gram_matrices import compute_partition_grams
from engine.models.polynomial.sketch import Sketch, build_sketch
from engine.models.polynomial.terms import PolynomialSpace
from engine.progress import Job, Progress

MAX_PASSES = 5
"""The maximum number of passes over the rows in which to reach a well-conditioned Gram matrix."""
OVERFLOW_CLIP_VALUE = 1e140
"""The magnitude that replaces a basis value that has overflowed."""


@dataclass(frozen=True, eq=False)
class NestedFit:
    """The least-squares polynomials of all degrees for one set of observations."""

    basis: PolynomialBasis
    whitening_matrix: FloatArray
    """Orthonormalizes the basis on the weighted rows. Lower triangular, shape (column_count, column_count)."""
    offset: float
    """The value subtracted from y before fitting."""
    orthonormal_coefficients: FloatArray
    """The coefficients of y − offset in the orthonormal basis, shape (column_count,)."""
    max_degree_rss: float
    """The weighted residual sum of squares of the highest degree."""

    @property
    def degrees(self) -> range:
        """The fitted degrees."""
        return self.basis.degrees

    @property
    def column_count(self) -> int:
        """The number of basis functions of the highest degree."""
        return len(self.orthonormal_coefficients)

    @cached_property
    def filter_factors(self) -> FloatArray:
        """1 where a degree uses a column and 0 elsewhere, shape (degree_count, column_count)."""
        return build_nested_filter_factors(self.basis.column_counts, self.column_count)

    @cached_property
    def coefficients(self) -> FloatArray:
        """The coefficients of each degree in `basis`, shape (degree_count, column_count)."""
        coefficients: FloatArray = (self.filter_factors * self.orthonormal_coefficients) @ self.whitening_matrix
        return coefficients

    @cached_property
    def rss(self) -> FloatArray:
        """The weighted residual sum of squares of each degree, shape (degree_count,)."""
        # Accumulating from the highest degree downward guarantees that the RSS never increases with the degree.
        suffix_sums = np.append(np.cumsum(self.orthonormal_coefficients[::-1] ** 2)[::-1], 0.0)
        return np.asarray(self.max_degree_rss + suffix_sums[list(self.basis.column_counts)])

    def truncate(self, degree: int) -> NestedFit:
        """Return the fit without the degrees above `degree`."""
        leading = slice(self.basis.get_column_count(degree))
        return NestedFit(
            basis=self.basis.truncate(degree),
            whitening_matrix=self.whitening_matrix[leading, leading],
            offset=self.offset,
            orthonormal_coefficients=self.orthonormal_coefficients[leading],
            max_degree_rss=float(self.rss[self.degrees.index(degree)]),
        )

    def with_added_offset(self, offset: float) -> NestedFit:
        """Return the fit to y + `offset`. A nonzero `offset` requires a constant term."""
        if not offset:
            return self
        # The current offset moves into the constant term, because the sum of the two offsets would be rounded.
        coefficients = self.orthonormal_coefficients.copy()
        coefficients[0] += self.offset / self.whitening_matrix[0, 0]
        return replace(self, offset=offset, orthonormal_coefficients=coefficients)

    def evaluate_basis(self, x: FloatArray) -> FloatArray:
        """Evaluate the basis at `x`, replacing overflowed values. The result has shape (column_count, row_count)."""
        with np.errstate(over="ignore", invalid="ignore"):
            columns = self.basis.evaluate(x)
        if not np.isfinite(columns[-1]).all():
            # Lower degrees multiply these columns by zero, which would give NaN for an infinite value.
            np.nan_to_num(
                columns, copy=False, nan=OVERFLOW_CLIP_VALUE, posinf=OVERFLOW_CLIP_VALUE, neginf=-OVERFLOW_CLIP_VALUE
            )
            columns[:, np.isnan(x).any(axis=0)] = np.nan
        return columns

    def evaluate_orthonormal_basis(self, x: FloatArray) -> FloatArray:
        """Evaluate the orthonormalized basis at `x`. The result has shape (column_count, row_count)."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(self.whitening_matrix @ self.evaluate_basis(x))

    def predict_without_offset(self, x: FloatArray) -> FloatArray:
        """Predict y − offset at `x` with the highest degree. The result has shape (row_count,)."""
        coefficients = self.orthonormal_coefficients @ self.whitening_matrix
        with np.errstate(over="ignore", invalid="ignore"):
            return evaluate_in_blocks(lambda x_block: coefficients @ self.evaluate_basis(x_block), x, self.column_count)

    def compute_residuals(self, y: FloatArray, basis_values: FloatArray) -> FloatArray:
        """Compute the residuals of every degree, shape (degree_count, row_count).

        `basis_values` is the result of `evaluate_basis` for the rows of `y`.
        """
        predictions: FloatArray = self.coefficients @ basis_values
        return np.subtract(y - self.offset, predictions, out=predictions)


@dataclass(frozen=True, eq=False)
class GramPass:
    """The result of one pass over the rows: the fit, and the Gram matrix of each partition."""

    nested_fit: NestedFit
    condition_number: float
    """The condition number of the total Gram matrix. If it is infinite, `nested_fit` is invalid."""
    partition_grams: FloatArray
    """The result of `compute_partition_grams`, shape (partition_count, column_count + 1, column_count + 1)."""
    basis_transform: FloatArray
    """Maps the columns of `partition_grams` to the orthonormal basis and the residual of `nested_fit`."""

    @property
    def is_accurate(self) -> bool:
        """Whether the Gram matrix is well conditioned, so that no further pass is needed."""
        return self.condition_number <= 10 * MAX_CONDITION_NUMBER

    def compute_orthonormal_grams(self, partition_slice: slice) -> FloatArray:
        """Transform `partition_grams[partition_slice]` to the orthonormal basis and the highest degree's residual."""
        return np.asarray(self.basis_transform @ self.partition_grams[partition_slice] @ self.basis_transform.T)


def run_gram_pass(
    observations: Observations, boundaries: Sequence[int], sketch: Sketch, *, should_whiten: bool
) -> Job[GramPass]:
    """Correct the pilot fit of `sketch` by solving the normal equations for its residuals on all `observations`.

    The arguments are those of `compute_partition_grams`.
    """
    grams = yield from compute_partition_grams(observations, boundaries, sketch, should_whiten=should_whiten)
    total_gram = grams.sum(axis=0)
    inverse_factor, condition_number = compute_whitening_matrix(total_gram[:-1, :-1])
    yield Progress(1.0)
    whitening_matrix = inverse_factor @ sketch.whitening_matrix if should_whiten else inverse_factor
    coefficients = correction = inverse_factor @ total_gram[:-1, -1]
    if condition_number < np.inf:
        # Express the pilot in the orthonormal basis, and add the correction.
        coefficients = np.linalg.solve(whitening_matrix.T, sketch.pilot_coefficients) + correction
    rss = max(float(total_gram[-1, -1] - correction @ correction), 0.0)
    nested_fit = NestedFit(sketch.basis, whitening_matrix, sketch.offset, coefficients, rss)

    basis_transform = np.eye(len(total_gram))
    basis_transform[:-1, :-1] = inverse_factor
    basis_transform[-1, :-1] = -correction @ inverse_factor
    return GramPass(nested_fit, condition_number, grams, basis_transform)


def fit_partitioned(observations: Observations, boundaries: Sequence[int], sketch: Sketch) -> Job[GramPass]:
    """Fit all rows, keeping the Gram matrix of each partition `observations[boundaries[i]:boundaries[i + 1]]`.

    If `sketch` is a poor preconditioner, the pass is repeated with its own result as the preconditioner, as in
    CholeskyQR2 (Fukaya et al. 2014).

    Raises:
        InputError: If the Gram matrix is still ill conditioned after `MAX_PASSES` passes.
    """
    # Whitening more than doubles the cost of a pass, so it is skipped for large data with a well-conditioned basis.
    should_whiten = sketch.sample is observations or sketch.condition_number > MAX_CONDITION_NUMBER
    for _ in range(MAX_PASSES):
        gram_pass = yield from run_gram_pass(observations, boundaries, sketch, should_whiten=should_whiten)
        if gram_pass.is_accurate:
            return gram_pass
        should_whiten = True
        if gram_pass.condition_number < np.inf:
            sketch = replace(
                sketch,
                whitening_matrix=gram_pass.nested_fit.whitening_matrix,
                pilot_coefficients=gram_pass.nested_fit.coefficients[-1],
            )
        else:
            basis = sketch.basis
            sketch = yield from build_sketch(observations, basis.space, basis.degrees[-1], search_all_rows=True)
    raise InputError("The predictors span too many orders of magnitude for this degree. Lower the top degree.")


def fit_all_degrees(observations: Observations, space: PolynomialSpace, max_degree: int) -> Job[NestedFit]:
    """Fit every degree up to `max_degree`, or up to the highest degree that `observations` identify."""
    sketch = yield from build_sketch(observations, space, max_degree)
    return (yield from fit_partitioned(observations, (0, len(observations)), sketch)).nested_fit

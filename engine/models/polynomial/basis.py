"""Representation and evaluation of a polynomial basis that is well conditioned for any distribution of x.

Each basis function, or column, is an earlier column times (feature − node). A product of differences keeps full
relative accuracy for timestamps, clusters and extreme values. `basis_construction` chooses the nodes.

Arrays of basis values have shape (column_count, row_count): they are transposed design matrices.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.models.polynomial.terms import PolynomialSpace, Term


@dataclass(frozen=True)
class Recurrence:
    """The definition of one column: scale × (feature − node) × parent column, or 1 for the constant term."""

    term: Term
    """The leading term of the column."""
    feature_index: int = 0
    parent_index: int | None = None
    """The index of the parent column, or None if the column has no parent factor."""
    node: float = 0.0
    scale: float = 1.0

    def apply(self, x: FloatArray, columns: FloatArray, out: FloatArray) -> None:
        """Evaluate the column at `x` into `out`, shape (row_count,). `columns` must contain the parent's values."""
        if not self.term:
            out[:] = 1.0
            return
        np.subtract(x[self.feature_index], self.node, out=out)
        if self.parent_index is not None:
            out *= columns[self.parent_index]
        if self.scale != 1.0:
            out *= self.scale


@dataclass(frozen=True, eq=False)
class PolynomialBasis:
    """A basis ordered by degree, so that the leading columns span the polynomials of each lower degree."""

    space: PolynomialSpace
    recurrences: tuple[Recurrence, ...]
    """The definition of each column."""
    column_counts: tuple[int, ...]
    """The number of leading columns that each of `degrees` uses."""
    pivot_points: FloatArray
    """Data points at which interpolation in this basis is well conditioned, shape (feature_count, column_count)."""
    pivot_values: FloatArray
    """The basis evaluated at `pivot_points`, shape (column_count, column_count)."""
    orthogonalization_matrix: FloatArray | None = None
    """Only for an Arnoldi basis: orthogonalizes the products of each degree. Shape (column_count, column_count)."""
    redundant_terms: tuple[Term, ...] = ()
    """The terms omitted because they are linearly dependent on the other terms at the data points."""

    @property
    def degrees(self) -> range:
        """The degrees that the basis spans."""
        return range(self.space.min_degree, self.space.min_degree + len(self.column_counts))

    @property
    def terms(self) -> list[Term]:
        """The leading term of each column."""
        return [recurrence.term for recurrence in self.recurrences]

    @cached_property
    def nodes(self) -> FloatArray:
        """The node of each recurrence, shape (column_count,)."""
        return np.array([recurrence.node for recurrence in self.recurrences])

    @cached_property
    def scales(self) -> FloatArray:
        """The scale of each recurrence, shape (column_count,)."""
        return np.array([recurrence.scale for recurrence in self.recurrences])

    def get_column_count(self, degree: int) -> int:
        """Return the number of leading columns that a polynomial of `degree` uses."""
        return self.column_counts[degree - self.space.min_degree]

    def truncate(self, degree: int) -> PolynomialBasis:
        """Return the basis without the columns above `degree`."""
        leading = slice(self.get_column_count(degree))
        return PolynomialBasis(
            self.space,
            self.recurrences[leading],
            self.column_counts[: degree - self.space.min_degree + 1],
            self.pivot_points[:, leading],
            self.pivot_values[leading, leading],
            None if self.orthogonalization_matrix is None else self.orthogonalization_matrix[leading, leading],
            tuple(term for term in self.redundant_terms if len(term) <= degree),
        )

    def evaluate(self, x: FloatArray, out: FloatArray | None = None) -> FloatArray:
        """Evaluate the basis at `x`, shape (feature_count, row_count), into `out` or a new array.

        The result has shape (column_count, row_count).
        """
        columns = np.empty((len(self.recurrences), x.shape[1])) if out is None else out
        if len(x) == 1:
            return self._compute_running_products(x, columns)
        for start, stop in pairwise((0, *self.column_counts)):
            for index in range(start, stop):
                self.recurrences[index].apply(x, columns, columns[index])
            if self.orthogonalization_matrix is not None:
                columns[start:stop] = self.orthogonalization_matrix[start:stop, :stop] @ columns[:stop]
        if self.orthogonalization_matrix is not None:
            # At an extreme pivot the zeros must be exact, because each further degree amplifies their rounding error.
            row_indices, pivot_indices = _match_rows_to_pivots(x, self.pivot_points)
            columns[:, row_indices] = self.pivot_values[:, pivot_indices]
        return columns

    def _compute_running_products(self, x: FloatArray, columns: FloatArray) -> FloatArray:
        """Evaluate a basis in one feature, where each column's parent is the previous one, with fewer numpy calls."""
        np.subtract(x, self.nodes[:, None], out=columns)
        if self.space.min_degree == 0:
            columns[0] = 1.0
        parent_column = None
        for recurrence, column in zip(self.recurrences, columns, strict=True):
            if parent_column is not None:
                column *= parent_column
            if recurrence.scale != 1.0:
                column *= recurrence.scale
            parent_column = column
        return columns

    def evaluate_derivative(self, x: FloatArray) -> FloatArray:
        """Differentiate each column with respect to the first feature at `x`. Shape (column_count, row_count)."""
        columns = self.evaluate(x)
        derivatives = np.zeros(columns.shape)
        for start, stop in pairwise((0, *self.column_counts)):
            for index, recurrence in enumerate(self.recurrences[start:stop], start):
                # Product rule: scale × ((feature − node) × parent' + feature' × parent).
                if recurrence.parent_index is not None:
                    recurrence.apply(x, derivatives, derivatives[index])
                if recurrence.term and recurrence.feature_index == 0:
                    parent_column = 1.0 if recurrence.parent_index is None else columns[recurrence.parent_index]
                    derivatives[index] += recurrence.scale * parent_column
            if self.orthogonalization_matrix is not None:
                derivatives[start:stop] = self.orthogonalization_matrix[start:stop, :stop] @ derivatives[:stop]
        return derivatives


def _match_rows_to_pivots(x: FloatArray, pivot_points: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the indices of the points in `x` that equal one of `pivot_points`, and the index of that pivot."""
    # The search key is the projection onto a direction with irrational components, which separates distinct pivots.
    ranges = np.ptp(pivot_points, axis=1)
    direction = np.sqrt(np.arange(len(x)) + np.pi) / np.where(ranges > 0, ranges, 1.0)

    def project_points(points: FloatArray) -> FloatArray:
        projections = np.zeros(points.shape[1])
        for values, origin, component in zip(points, pivot_points[:, 0], direction, strict=True):
            projections += (values - origin) * component
        return projections

    pivot_keys = project_points(pivot_points)
    order = np.argsort(pivot_keys)
    pivot_indices = order[np.searchsorted(pivot_keys[order], project_points(x)).clip(max=len(order) - 1)]
    row_indices = np.flatnonzero(x[0] == pivot_points[0, pivot_indices])
    row_indices = row_indices[(x[:, row_indices] == pivot_points[:, pivot_indices[row_indices]]).all(axis=0)]
    return row_indices, pivot_indices[row_indices]

"""The Newton basis on Leja points (Reichel 1990), for a single feature.

Column k + 1 is column k times (x − node). The node is the pivot of column k: the x at which the weighted column has
its largest magnitude. This equals Gaussian elimination with partial pivoting on the Vandermonde matrix, but involves
no cancellation.
"""

from dataclasses import replace

import numpy as np

from engine.arrays import FloatArray
from engine.models.polynomial.basis import PolynomialBasis, Recurrence
from engine.models.polynomial.terms import PolynomialSpace

RESCALING_THRESHOLD = 1e20
"""A column is rescaled if its pivot value is above this or below its reciprocal, so that products cannot overflow."""
UNDERFLOW_THRESHOLD = 1e-290
"""A column is treated as zero if its pivot value is below this."""


def find_central_row(x: FloatArray, sqrt_weights: FloatArray) -> int:
    """Return the index of the row nearest to the median of `x`, among the rows with the largest weights.

    This row is the pivot of the constant column, so that the following columns are far from collinear with it.
    """
    candidate_indices = np.flatnonzero(sqrt_weights >= sqrt_weights.max() / 2)
    candidate_points = x[:, candidate_indices]
    medians = np.sort(candidate_points)[:, len(candidate_indices) // 2, None]
    distances = np.abs(candidate_points - medians)
    distances /= distances.max(axis=1, keepdims=True) + 1e-300
    return int(candidate_indices[distances.sum(axis=0).argmin()])


def build_newton_basis(
    space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, max_degree: int
) -> PolynomialBasis:
    """Build the basis up to `max_degree`, or until every distinct value of `x`, shape (1, row_count), is a node."""
    columns = np.empty((max_degree + 1, x.shape[1]))
    recurrences: list[Recurrence] = []
    pivot_indices: list[int] = []
    node = space.origin[0]
    for index, degree in enumerate(range(space.min_degree, max_degree + 1)):
        recurrence = Recurrence((0,) * degree, parent_index=index - 1 if index else None, node=node)
        column = columns[index]
        recurrence.apply(x, columns, column)
        pivot_index = int(np.abs(column * sqrt_weights).argmax()) if degree else find_central_row(x, sqrt_weights)
        magnitude = abs(column.item(pivot_index))
        if magnitude < UNDERFLOW_THRESHOLD:
            break
        if not 1 / RESCALING_THRESHOLD < magnitude < RESCALING_THRESHOLD:
            recurrence = replace(recurrence, scale=1 / magnitude)
            column *= recurrence.scale
        recurrences.append(recurrence)
        pivot_indices.append(pivot_index)
        node = x.item(0, pivot_index)
    column_counts = tuple(range(1, len(recurrences) + 1))
    return PolynomialBasis(
        space, tuple(recurrences), column_counts, x[:, pivot_indices], columns[: len(recurrences), pivot_indices]
    )

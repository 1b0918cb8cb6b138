"""Compression of univariate data to a few weighted rows that define the same least-squares problem.

For skewed x, nearly every fold must be refitted in a separate basis, which takes a pass over all rows. Gauss
quadrature shortens these passes: d + 1 weighted points reproduce the inner products of all polynomials up to degree d.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations, concatenate_observations
from engine.models.polynomial.cholesky import MAX_CONDITION_NUMBER, invert_lower_triangular
from engine.models.polynomial.least_squares import NestedFit, fit_partitioned, run_gram_pass
from engine.models.polynomial.sketch import Sketch, build_sketch
from engine.models.polynomial.terms import PolynomialSpace
from engine.progress import Job, scale_progress

MIN_ROWS_TO_COMPRESS = 1000
"""The minimum number of interior rows for which a partition is compressed."""
RETAINED_TAIL_ROWS = 120
"""The approximate number of uncompressed rows in each tail of a partition, where leverages are high."""
ORTHONORMALITY_TOLERANCE = 1e-10
"""The largest error in the Gram matrix of the orthonormal basis for which a quadrature rule is accepted."""


@dataclass(frozen=True, eq=False)
class CompressedObservations:
    """Partitioned observations in which a quadrature rule replaces the interior rows of each partition."""

    observations: Observations
    boundaries: list[int]
    """Partition i is `observations[boundaries[i]:boundaries[i + 1]]`."""
    discarded_ss: FloatArray
    """The residual sum of squares that compression removed, common to all degrees. Shape (partition_count,)."""


def _compute_gauss_nodes(nested_fit: NestedFit) -> FloatArray:
    """Compute the quadrature nodes, shape (1, column_count − 1), by the algorithm of Golub and Welsch (1969).

    The nodes are the eigenvalues of the Jacobi matrix, which represents multiplication by x in the orthonormal basis
    without its highest degree.
    """
    nodes, scales = nested_fit.basis.nodes[1:, None], nested_fit.basis.scales[1:, None]
    node_count = len(nodes)
    center = nodes[0, 0]
    # In the Newton basis N, (x − center)·N[k] = (node[k + 1] − center)·N[k] + N[k + 1] / scale[k + 1].
    diagonal = np.eye(node_count, node_count + 1) * (nodes - center)
    multiplication_matrix = diagonal + np.eye(node_count, node_count + 1, 1) / scales
    cholesky_factor = invert_lower_triangular(nested_fit.whitening_matrix)
    jacobi_matrix = nested_fit.whitening_matrix[:-1, :-1] @ multiplication_matrix @ cholesky_factor[:, :-1]
    return np.asarray(center + np.linalg.eigvalsh(jacobi_matrix, UPLO="U")[None])


def _build_quadrature_rows(nested_fit: NestedFit, max_degree: int) -> Observations | None:
    """Build weighted rows equivalent to the fitted rows up to `max_degree`, or return None if they are inaccurate."""
    node_count = min(max_degree, nested_fit.degrees[-1]) + 1
    # If there are at most `max_degree` + 1 distinct x, they are the nodes themselves.
    nodes = _compute_gauss_nodes(nested_fit) if nested_fit.degrees[-1] > max_degree else nested_fit.basis.pivot_points
    columns = nested_fit.evaluate_orthonormal_basis(nodes)[:node_count]
    christoffel_numbers = 1 / (columns**2).sum(axis=0)
    gram = (columns * christoffel_numbers) @ columns.T
    # The negated comparison also rejects NaN.
    if not np.abs(gram - np.eye(node_count)).max() <= ORTHONORMALITY_TOLERANCE:
        return None
    y = nested_fit.offset + nested_fit.orthonormal_coefficients[:node_count] @ columns
    return Observations(nodes, y, christoffel_numbers)


def _fit_reusing_sketch(
    observations: Observations, sketch: Sketch | None, max_degree: int
) -> Job[tuple[NestedFit, Sketch]]:
    """Fit `observations` with another partition's `sketch` if it is well conditioned, and otherwise with a new one.

    Returns:
        The fit, and the sketch that was used.
    """
    boundaries = (0, len(observations))
    if sketch and sketch.basis.degrees[-1] == max_degree and sketch.condition_number <= MAX_CONDITION_NUMBER:
        gram_pass = yield from run_gram_pass(observations, boundaries, sketch, should_whiten=False)
        if gram_pass.condition_number <= MAX_CONDITION_NUMBER:
            return gram_pass.nested_fit, sketch
    new_sketch = yield from build_sketch(observations, PolynomialSpace(), max_degree)
    return (yield from fit_partitioned(observations, boundaries, new_sketch)).nested_fit, new_sketch


def _estimate_interior_range(values: FloatArray, tail_size: int) -> tuple[float, float]:
    """Estimate, from a strided sample, the range that excludes `tail_size` of `values` at each end."""
    stride = max(tail_size // 12, 1)
    sorted_sample = np.sort(values[::stride])
    return sorted_sample[tail_size // stride], sorted_sample[-1 - tail_size // stride]


def compress_by_quadrature(
    observations: Observations, boundaries: Sequence[int], max_degree: int, offset: float
) -> Job[CompressedObservations]:
    """Replace the interior rows of each partition by a Gauss quadrature rule, where that is accurate.

    Args:
        observations: Rows with a single feature, ordered by partition.
        boundaries: Partition i is `observations[boundaries[i]:boundaries[i + 1]]`.
        max_degree: The highest degree whose least-squares fit must be preserved.
        offset: Subtracted from y in the result, so that a large mean does not cost significant digits.
    """
    row_count = len(observations)
    partition_count = len(boundaries) - 1
    low, high = _estimate_interior_range(observations.x[0], min(RETAINED_TAIL_ROWS * partition_count, row_count // 4))
    partitions = []
    discarded_ss = np.zeros(partition_count)
    sketch = None
    for index, (start, stop) in enumerate(pairwise(boundaries)):
        partition = replace(observations[start:stop], y=observations.y[start:stop] - offset)
        is_interior = (partition.x[0] >= low) & (partition.x[0] <= high)
        if np.count_nonzero(is_interior) >= MIN_ROWS_TO_COMPRESS:
            job = _fit_reusing_sketch(partition[is_interior], sketch, max_degree + 1)
            nested_fit, sketch = yield from scale_progress(job, start / row_count, stop / row_count)
            if quadrature_rows := _build_quadrature_rows(nested_fit, max_degree):
                partition = concatenate_observations([quadrature_rows, partition[~is_interior]])
                discarded_ss[index] = nested_fit.rss[len(quadrature_rows) - 1]
        partitions.append(partition)
    compressed_boundaries = list(accumulate(map(len, partitions), initial=0))
    return CompressedObservations(concatenate_observations(partitions), compressed_boundaries, discarded_ss)

"""Construction of a basis for given data: its nodes, its pivots and its redundant terms.

Throughout, `x` has shape (feature_count, row_count), and `sqrt_weights` has shape (row_count,).
"""

from collections import Counter
from dataclasses import replace
from itertools import accumulate

import numpy as np
lazy from scipy.linalg import lu

from engine.arrays import FloatArray, iterate_row_blocks
from engine.data.observations import Observations, compute_design_point_means
from engine.models.polynomial.arnoldi import MIN_NORM_TO_ROUNDOFF_RATIO, ArnoldiProcess, stack_with_perturbed_copy
from engine.models.polynomial.basis import PolynomialBasis, Recurrence
from engine.models.polynomial.cholesky import MAX_CONDITION_NUMBER, compute_whitening_matrix
from engine.models.polynomial.newton_basis import build_newton_basis
from engine.models.polynomial.terms import PolynomialSpace, Term
from engine.progress import Job, Progress

MAX_GRAM_DIAGONAL = 1e80
"""Sums of squares between this value and its reciprocal cannot overflow or underflow in later products."""
MIN_RELATIVE_RANGE = 1e-6
"""A feature whose range is below this fraction of its magnitude has too few digits for a basis of plain products."""


def _assemble_basis(
    space: PolynomialSpace,
    recurrences: list[Recurrence],
    x: FloatArray,
    weighted_columns: FloatArray,
    sqrt_weights: FloatArray,
    redundant_terms: list[Term],
) -> PolynomialBasis:
    """Create the basis of `recurrences`, with the pivots of an LU factorization of `weighted_columns`.

    `weighted_columns` is the basis at `x` times `sqrt_weights`. Redundant terms above its degrees are discarded.
    """
    row_order = np.argsort(lu(weighted_columns.T, p_indices=True)[0]) if recurrences else np.arange(0)
    pivot_indices = row_order[: len(recurrences)]
    pivot_values = weighted_columns[:, pivot_indices] / sqrt_weights[pivot_indices]
    column_counts = tuple(accumulate(Counter(len(recurrence.term) for recurrence in recurrences).values()))
    basis = PolynomialBasis(space, tuple(recurrences), column_counts, x[:, pivot_indices], pivot_values)
    return replace(basis, redundant_terms=tuple(term for term in redundant_terms if len(term) in basis.degrees))


def _build_product_basis(
    space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, max_degree: int
) -> Job[PolynomialBasis | None]:
    """Build a basis of products of the median-centered features, or return None if it is ill conditioned.

    This is the fastest multivariate basis to evaluate.
    """
    if space.count_terms(max_degree)[-1] > x.shape[1]:
        return None
    medians = np.median(x, axis=1)
    if (np.ptp(x, axis=1) < MIN_RELATIVE_RANGE * np.abs(medians)).any():
        return None
    column_index_by_term = {term: index for index, term in enumerate(space.iterate_terms(max_degree))}
    recurrences = [] if space.through_origin else [Recurrence(())]
    for term in filter(None, column_index_by_term):
        parent_index = column_index_by_term.get(term[:-1])
        node = space.origin[term[-1]] if parent_index is None else medians[term[-1]]
        recurrences.append(Recurrence(term, term[-1], parent_index, node))

    columns = np.empty((len(recurrences), x.shape[1]))
    with np.errstate(all="ignore"):
        for recurrence, column in zip(recurrences, columns, strict=True):
            recurrence.apply(x, columns, column)
        columns *= sqrt_weights
    gram = np.zeros((len(columns), len(columns)))
    for block in iterate_row_blocks(0, x.shape[1], len(columns)):
        with np.errstate(all="ignore"):
            gram += columns[:, block] @ columns[:, block].T
        yield Progress(0.0)
    is_well_scaled = ((gram.diagonal() > 1 / MAX_GRAM_DIAGONAL) & (gram.diagonal() < MAX_GRAM_DIAGONAL)).all()
    if not is_well_scaled or compute_whitening_matrix(gram)[1] > MAX_CONDITION_NUMBER:
        return None
    yield Progress(0.0)
    return _assemble_basis(space, recurrences, x, columns, sqrt_weights, redundant_terms=[])


def _build_univariate_recurrences(
    space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, max_degree: int
) -> dict[Term, Recurrence]:
    """Build the Newton basis of each feature, and return the recurrences by term."""
    recurrence_by_term: dict[Term, Recurrence] = {}
    for feature_index, values in enumerate(x):
        fixed_point = (space.origin[feature_index], 0.0)
        feature_space = PolynomialSpace(through_origin=space.through_origin, fixed_point=fixed_point)
        for recurrence in build_newton_basis(feature_space, values[None], sqrt_weights, max_degree).recurrences:
            term = (feature_index,) * len(recurrence.term)
            recurrence_by_term.setdefault(term, replace(recurrence, term=term, feature_index=feature_index))
    return recurrence_by_term


def _build_additive_basis(
    space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, max_degree: int
) -> Job[PolynomialBasis]:
    """Combine the Newton bases of the features, omitting each column that depends linearly on earlier columns.

    As in `arnoldi`, rounding error is estimated from a perturbed copy of `x`, indexed by the axes of length 2.
    """
    recurrence_by_term = _build_univariate_recurrences(space, x, sqrt_weights, max_degree)
    capacity = min(space.count_terms(max_degree)[-1], x.shape[1])
    x_with_perturbed_copy = stack_with_perturbed_copy(x)
    columns = np.empty((capacity + 1, 2, x.shape[1]))
    orthonormal_columns = np.empty((2, capacity, x.shape[1]))
    recurrences: list[Recurrence] = []
    column_index_by_term: dict[Term, int] = {}
    redundant_terms: list[Term] = []
    for term in space.iterate_terms(max_degree):
        if len(term) > 1 and term[:-1] not in column_index_by_term:
            continue
        index = len(recurrences)
        if index == capacity or term not in recurrence_by_term:
            redundant_terms.append(term)
            continue
        recurrence = replace(recurrence_by_term[term], parent_index=column_index_by_term.get(term[:-1]))
        recurrence.apply(x_with_perturbed_copy, columns, columns[index])
        remainder = (columns[index] * sqrt_weights)[:, None]
        min_roundoff = 1e-16 * np.linalg.norm(remainder[0])
        for _ in range(2):
            remainder -= (remainder @ orthonormal_columns[:, :index].mT) @ orthonormal_columns[:, :index]
        norms = np.linalg.norm(remainder, axis=2)
        roundoff = np.linalg.norm(remainder[0] - remainder[1]) + min_roundoff
        if norms[0, 0] < MIN_NORM_TO_ROUNDOFF_RATIO * roundoff:
            redundant_terms.append(term)
        else:
            orthonormal_columns[:, index] = remainder[:, 0] / norms
            column_index_by_term[term] = index
            recurrences.append(recurrence)
        yield Progress(0.0)
    weighted_columns = columns[: len(recurrences), 0] * sqrt_weights
    return _assemble_basis(space, recurrences, x, weighted_columns, sqrt_weights, redundant_terms)


def _build_arnoldi_basis(
    space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, max_degree: int
) -> Job[PolynomialBasis]:
    """Run the Arnoldi process up to `max_degree`, or until a degree adds no column."""
    process = ArnoldiProcess(space, x, sqrt_weights, capacity=min(space.count_terms(max_degree)[-1], x.shape[1]))
    parent_terms: list[Term] = [()]
    for degree in range(space.min_degree, max_degree + 1):
        previous_count = len(process.recurrences)
        yield from process.add_degree(list(space.iterate_next_degree_terms(parent_terms)) if degree else [()])
        parent_terms = [recurrence.term for recurrence in process.recurrences[previous_count:]]
        if not parent_terms:
            break
    leading = slice(len(process.recurrences))
    basis = _assemble_basis(
        space, process.recurrences, x, process.columns[0, leading], sqrt_weights, process.redundant_terms
    )
    return replace(basis, orthogonalization_matrix=process.orthogonalization_matrix[leading, leading])


def build_basis(space: PolynomialSpace, x: FloatArray, weights: FloatArray, max_degree: int) -> Job[PolynomialBasis]:
    """Build a basis for the weighted points `x`, up to `max_degree` or the last degree that adds a column."""
    if len(x) == 1:
        return build_newton_basis(space, x, np.sqrt(weights), max_degree)
    # Merge replicates, because rounding error could make them appear to be distinct points.
    design_points = compute_design_point_means(Observations(x, np.zeros(len(weights)), weights)).observations
    sqrt_weights = np.sqrt(design_points.weights)
    if basis := (yield from _build_product_basis(space, design_points.x, sqrt_weights, max_degree)):
        return basis
    build_fallback_basis = _build_additive_basis if space.is_additive else _build_arnoldi_basis
    return (yield from build_fallback_basis(space, design_points.x, sqrt_weights, max_degree))

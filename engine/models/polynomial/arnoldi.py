"""Vandermonde with Arnoldi (Brubeck, Nakatsukasa and Trefethen 2021), for ill-conditioned multivariate data.

Each new column is the product of a feature and an earlier column, orthogonalized against all earlier columns.

Every column is computed twice: from the data, and from a copy whose last bits are perturbed. The difference estimates
its rounding error (stochastic arithmetic, Vignes 1993). The estimate distinguishes a redundant term from a small one,
and selects the most accurate recurrence for a term (x·y can be computed as x × y or as y × x).
"""

from itertools import batched, pairwise

import numpy as np

from engine.arrays import FloatArray
from engine.models.polynomial.basis import Recurrence
from engine.models.polynomial.newton_basis import find_central_row
from engine.models.polynomial.terms import PolynomialSpace, Term
from engine.progress import Job, Progress

TERMS_PER_BLOCK = 16
"""The number of terms that are orthogonalized against the earlier columns in one matrix product."""
DOMINANT_ROW_FRACTION = 0.999
"""A column is pinned to a row that contributes more than this fraction of its sum of squares."""
MIN_NORM_TO_ROUNDOFF_RATIO = 300
"""A term is redundant if the norm of its orthogonalized column is below this multiple of its rounding error."""


def stack_with_perturbed_copy(x: FloatArray) -> FloatArray:
    """Stack `x` with a copy whose nonzero values are changed by 1 or 2 ulp. Shape (feature_count, 2, row_count)."""
    perturbations = np.random.default_rng(0).choice([-2, -1, 1, 2], x.shape) * np.spacing(x)
    return np.stack([x, x + perturbations * (x != 0)], axis=1)


class ArnoldiProcess:
    """The state of the Arnoldi iteration, to which terms are added one degree at a time.

    In all arrays, an axis of length 2 indexes the original data and the perturbed copy.

    Args:
        space: Provides the origin of the terms that have no parent column.
        x: The distinct design points, shape (feature_count, row_count).
        sqrt_weights: The square root of each row's weight, shape (row_count,).
        capacity: The maximum number of columns.
    """

    def __init__(self, space: PolynomialSpace, x: FloatArray, sqrt_weights: FloatArray, capacity: int) -> None:
        self.space = space
        self.x = x
        self.sqrt_weights = sqrt_weights
        self.capacity = capacity
        self.x_with_perturbed_copy = stack_with_perturbed_copy(x)
        self.columns = np.empty((2, capacity, x.shape[1]))
        """The normalized columns, multiplied by `sqrt_weights`."""
        self.dual_vectors = np.empty((2, capacity, x.shape[1]))
        """The dual basis: a vector's inner product with dual vector k is its coefficient on column k."""
        self.pinned_column_indices: list[int] = []
        """The columns that are eliminated from later columns by zeroing one row, instead of by projection."""
        self.pinned_row_indices: list[int] = []
        """The row that is zeroed for each of `pinned_column_indices`."""
        self.pending_coefficients = np.zeros((capacity, capacity))
        """Each column of the current degree, as a combination of that degree's products and the lower columns."""
        self.orthogonalization_matrix = np.zeros((capacity, capacity))
        """The rows of `pending_coefficients` for the completed degrees."""
        self.recurrences: list[Recurrence] = []
        self.column_index_by_term: dict[Term, int] = {}
        self.child_nodes: list[FloatArray] = []
        """For each column, the node of each feature in recurrences that have this column as their parent."""
        self.redundant_terms: list[Term] = []

    def add_degree(self, terms: list[Term]) -> Job[None]:
        """Add a column for each of `terms` that is not redundant. `terms` are all the terms of the next degree."""
        start = len(self.recurrences)
        for term_block in batched(terms, TERMS_PER_BLOCK, strict=False):
            yield from self._add_terms(term_block)
        stop = len(self.recurrences)
        self.orthogonalization_matrix[start:stop] = self.pending_coefficients[start:stop]
        self.pending_coefficients[start:stop] = np.eye(stop - start, self.capacity, start)

    def _list_recurrences(self, term: Term) -> list[Recurrence]:
        """List the recurrences that produce `term`. There are none if a divisor, and therefore `term`, is redundant."""
        if not term:
            return [Recurrence(term)]
        recurrences = []
        for feature_index in dict.fromkeys(term):
            position = term.index(feature_index)
            divisor = term[:position] + term[position + 1 :]
            if (parent_index := self.column_index_by_term.get(divisor)) is not None:
                node = float(self.child_nodes[parent_index][feature_index])
                recurrences.append(Recurrence(term, feature_index, parent_index, node))
            elif divisor:
                return []
        return recurrences or [Recurrence(term, term[0], None, self.space.origin[term[0]])]

    def _orthogonalize(self, vectors: FloatArray, coefficients: FloatArray, column_slice: slice) -> None:
        """Apply one pass of classical Gram–Schmidt against the columns in `column_slice`, in place.

        Args:
            vectors: The vectors to orthogonalize, shape (2, vector_count, row_count).
            coefficients: Accumulates the subtracted combinations, shape (vector_count, capacity).
            column_slice: Selects from `columns`.
        """
        projections = vectors @ self.dual_vectors[:, column_slice].mT
        vectors -= projections @ self.columns[:, column_slice]
        coefficients -= projections[0] @ self.pending_coefficients[column_slice]

    def _evaluate_products(self, recurrences: list[Recurrence]) -> FloatArray:
        """Evaluate the weighted products that `recurrences` define, shape (2, recurrence_count, row_count)."""
        products = np.empty((2, len(recurrences), len(self.sqrt_weights)))
        for index, recurrence in enumerate(recurrences):
            recurrence.apply(self.x_with_perturbed_copy, self.columns.swapaxes(0, 1), products[:, index])
            if recurrence.parent_index is None:
                products[:, index] *= self.sqrt_weights
        return products

    def _add_terms(self, terms: tuple[Term, ...]) -> Job[None]:
        """Add the most accurate candidate product for each of `terms`, or record the term as redundant."""
        previous_count = len(self.recurrences)
        recurrences_by_term = [self._list_recurrences(term) for term in terms]
        recurrences = [recurrence for alternatives in recurrences_by_term for recurrence in alternatives]
        products = self._evaluate_products(recurrences)
        coefficients = np.zeros((len(recurrences), self.capacity))
        unpinned_norms = np.linalg.norm(np.delete(products[0], self.pinned_row_indices, axis=1), axis=1)
        min_roundoff = 1e-16 * unpinned_norms + 1e-280
        # Two passes give orthogonality to working precision (Giraud, Langou and Rozložník 2005).
        for _ in range(2):
            self._orthogonalize(products, coefficients, slice(previous_count))
            yield Progress(0.0)

        boundaries = np.cumsum([0, *map(len, recurrences_by_term)])
        for term, (start, stop) in zip(terms, pairwise(boundaries), strict=True):
            if start == stop:
                continue
            candidates = products[:, start:stop]
            initial_norms = np.linalg.norm(candidates[0], axis=1)
            self._orthogonalize(candidates, coefficients[start:stop], slice(previous_count, len(self.recurrences)))
            # After severe cancellation, reorthogonalize against all columns.
            if (np.linalg.norm(candidates[0], axis=1) < initial_norms / 4).any():
                self._orthogonalize(candidates, coefficients[start:stop], slice(len(self.recurrences)))
                yield Progress(0.0)
            candidates[:, :, self.pinned_row_indices] = 0.0
            norms = np.linalg.norm(candidates, axis=2)
            roundoff = np.linalg.norm(candidates[0] - candidates[1], axis=1) + min_roundoff[start:stop]
            best_index = int((norms[0] / roundoff).argmax())
            is_redundant = norms[0, best_index] < MIN_NORM_TO_ROUNDOFF_RATIO * roundoff[best_index]
            if is_redundant or len(self.recurrences) == self.capacity:
                self.redundant_terms.append(term)
            else:
                index = start + best_index
                self._append_column(recurrences[index], products[:, index], coefficients[index], norms[:, best_index])

    def _append_column(
        self, recurrence: Recurrence, column: FloatArray, coefficients: FloatArray, norms: FloatArray
    ) -> None:
        """Normalize `column`, shape (2, row_count), by its `norms`, and store it with its dual vector and nodes."""
        index = self.column_index_by_term[recurrence.term] = len(self.recurrences)
        self.recurrences.append(recurrence)
        coefficients[index] = 1.0
        self.columns[:, index] = column / norms[:, None]
        self.pending_coefficients[index] = coefficients / norms[0]
        row_fractions = self.columns[0, index] ** 2
        if recurrence.term and row_fractions.max() <= DOMINANT_ROW_FRACTION:
            self.child_nodes.append(self.x @ row_fractions)
            dual_vector = self.columns[:, index]
            nonorthogonal_indices = self.pinned_column_indices
        else:
            # Later columns are set to exactly zero at a dominant row, where each degree would amplify rounding error.
            # The constant is pinned to a central row, because an extreme row would dominate a mean.
            row_index = int(row_fractions.argmax()) if recurrence.term else find_central_row(self.x, self.sqrt_weights)
            self.child_nodes.append(self.x[:, row_index])
            dual_vector = np.zeros_like(column)
            dual_vector[:, row_index] = 1 / self.columns[:, index, row_index]
            nonorthogonal_indices = list(range(index))
            self.pinned_column_indices.append(index)
            self.pinned_row_indices.append(row_index)
        # Enforce biorthogonality: a dual vector must be orthogonal to every other column.
        overlaps = dual_vector[:, None] @ self.columns[:, nonorthogonal_indices].mT
        self.dual_vectors[:, index] = dual_vector - (overlaps @ self.dual_vectors[:, nonorthogonal_indices])[:, 0]

"""Enumeration and counting of the terms (monomials) of a multivariate polynomial."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

Term = tuple[int, ...]
"""The indices of the features in a monomial, in ascending order: (0, 0, 1) is x₀²·x₁, and () is the constant."""


@dataclass(frozen=True)
class PolynomialSpace:
    """The features and constraints that determine the terms of each degree."""

    feature_names: tuple[str, ...] = ("x",)
    categorical_indices: tuple[int | None, ...] = (None,)
    """For each feature, an index that identifies its categorical predictor, or None if the feature is numeric."""
    through_origin: bool = False
    """Whether the constant term is omitted, so that every polynomial passes through `origin`."""
    is_additive: bool = False
    """Whether interaction terms (products of different features) are omitted."""
    fixed_point: tuple[float, ...] = ()
    """The coordinates of `origin`, or () if they are all zero."""

    @property
    def origin(self) -> tuple[float, ...]:
        """The point that a constrained polynomial passes through: the value of each feature, followed by y."""
        return self.fixed_point or (0.0,) * (len(self.feature_names) + 1)

    @property
    def min_degree(self) -> int:
        """The lowest degree that has a term: 1 without the constant term, and otherwise 0."""
        return int(self.through_origin)

    def iterate_next_degree_terms(self, parent_terms: Sequence[Term]) -> Iterator[Term]:
        """Yield the terms that result from appending one feature to each of `parent_terms`."""
        for parent in parent_terms:
            # A product of indicators of the same categorical predictor is either zero or the indicator itself.
            used_categoricals = {self.categorical_indices[index] for index in parent} - {None}
            for feature_index in range(parent[-1] if parent else 0, len(self.feature_names)):
                is_forbidden_interaction = self.is_additive and bool(parent) and feature_index != parent[-1]
                if self.categorical_indices[feature_index] not in used_categoricals and not is_forbidden_interaction:
                    yield (*parent, feature_index)

    def iterate_terms(self, max_degree: int) -> Iterator[Term]:
        """Yield all terms from `min_degree` to `max_degree`, in graded lexicographic order."""
        terms: list[Term] = [()]
        for degree in range(max_degree + 1):
            yield from terms if degree >= self.min_degree else ()
            terms = list(self.iterate_next_degree_terms(terms)) if degree < max_degree else []

    def count_terms(self, max_degree: int) -> list[int]:
        """Return the term count of the polynomial of each degree from 0 to `max_degree`, without enumerating terms."""
        indicator_counts = Counter(self.categorical_indices)
        numeric_count = indicator_counts.pop(None, 0)
        # counts[d] is the number of terms whose degree is exactly d.
        if self.is_additive:
            counts = [1, len(self.feature_names), *[numeric_count] * max_degree][: max_degree + 1]
        else:
            # Start from the constant, and add one predictor at a time.
            counts = [1] + [0] * max_degree
            for _ in range(numeric_count):
                counts = list(accumulate(counts))
            for indicator_count in indicator_counts.values():
                counts = [
                    count + indicator_count * lower_degree_count
                    for count, lower_degree_count in zip(counts, [0, *counts], strict=False)
                ]
        return [total - self.min_degree for total in accumulate(counts)]

"""Notations for a polynomial: monomials, powers of centered and scaled features, and the Newton form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.arrays import FloatArray
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.terms import PolynomialSpace, Term

NumberType = Callable[[float], Any]
"""The scalar type of a computation: `float` or `Decimal`."""
NumberArray = NDArray[Any]
"""An array of floats, or an object array of `Decimal` values."""


@dataclass(frozen=True)
class LinearFactor:
    """The factor (feature − node) / scale."""

    feature_index: int
    node: float
    scale: float


@dataclass(frozen=True, eq=False)
class PolynomialNotation:
    """A rule that writes each term as a product of linear factors."""

    nodes: FloatArray
    """Element (j, k) is the node of the k-th factor of feature j in a term. Shape (feature_count, max_degree)."""
    scales: FloatArray
    """The divisor of each feature, shape (feature_count,)."""
    origin: tuple[float, ...] = ()
    """If not empty, it provides the node of each term's first factor, so that every term is zero at this point."""

    def get_factors(self, term: Term) -> list[LinearFactor]:
        """Return the linear factor for each element of `term`."""
        nodes = [float(self.nodes[index, term[:position].count(index)]) for position, index in enumerate(term)]
        if self.origin and term:
            nodes[0] = self.origin[term[0]]
        return [LinearFactor(index, node, float(self.scales[index])) for index, node in zip(term, nodes, strict=True)]

    def get_factor_powers(self, term: Term) -> list[tuple[LinearFactor, int]]:
        """Return the factors of `term` as (factor, exponent) pairs, combining consecutive equal factors."""
        return [(factor, len(list(group))) for factor, group in groupby(self.get_factors(term))]

    def evaluate_terms(self, terms: Sequence[Term], x: NumberArray, number_type: NumberType = float) -> NumberArray:
        """Evaluate `terms` at `x` in the arithmetic of `number_type`. The result has shape (term_count, row_count).

        Each term must follow its parent, `term[:-1]`, unless that is the constant.
        """
        values_by_term: dict[Term, NumberArray] = {(): np.full(x.shape[1], number_type(1.0))}
        for term in filter(None, terms):
            factor = self.get_factors(term)[-1]
            factor_values = (x[factor.feature_index] - number_type(factor.node)) / number_type(factor.scale)
            values_by_term[term] = values_by_term[term[:-1]] * factor_values
        return np.array([values_by_term[term] for term in terms])

    def format_term(self, term: Term, feature_names: Sequence[str]) -> str:
        """Format `term` as text, such as "1", "x^2*z" or "((x - 5)/2)^2"."""
        factor_texts = []
        for factor, exponent in self.get_factor_powers(term):
            text = feature_names[factor.feature_index]
            if factor.node:
                text = f"({text} {'-' if factor.node > 0 else '+'} {abs(factor.node):.15g})"
            if factor.scale != 1:
                text = f"({text}/{factor.scale:.15g})"
            factor_texts.append(f"{text}^{exponent}" if exponent > 1 else text)
        return "*".join(factor_texts) or "1"


def _get_forced_origin(basis: PolynomialBasis) -> tuple[float, ...]:
    """Return the point that the polynomial must pass through, or () if it is unconstrained."""
    return basis.space.origin if basis.space.through_origin else ()


def _round_to_resolution(value: float, resolution: float) -> float:
    """Round `value` to the decimal position of the leading digit of `resolution`."""
    return round(float(value), -int(np.floor(np.log10(resolution))))


def build_monomial_notation(space: PolynomialSpace, max_degree: int) -> PolynomialNotation:
    """Build the notation in raw powers of the features, for terms up to `max_degree`."""
    feature_count = len(space.feature_names)
    return PolynomialNotation(np.zeros((feature_count, max(max_degree, 1))), np.ones(feature_count))


def format_monomial(space: PolynomialSpace, term: Term) -> str:
    """Format `term` in raw powers of the features, such as "x^2*z"."""
    return build_monomial_notation(space, len(term)).format_term(term, space.feature_names)


def build_centered_notation(basis: PolynomialBasis) -> PolynomialNotation:
    """Build the notation that maps each numeric feature to approximately [−1, 1].

    The centers and scales are round numbers, so that they can be read and retyped exactly.
    """
    is_numeric = np.array([index is None for index in basis.space.categorical_indices])
    minima, maxima = basis.pivot_points.min(axis=1), basis.pivot_points.max(axis=1)
    half_ranges = np.where(is_numeric & (maxima > minima), (maxima - minima) / 2, 1.0)
    centers = list(map(_round_to_resolution, (minima + maxima) / 2, half_ranges / 2, strict=True))
    scales = [_round_to_resolution(half_range, half_range) for half_range in half_ranges]
    nodes = np.repeat((is_numeric * centers)[:, None], max(basis.degrees[-1], 1), axis=1)
    return PolynomialNotation(nodes, np.array(scales), _get_forced_origin(basis))


def build_newton_notation(basis: PolynomialBasis) -> PolynomialNotation:
    """Build the Newton form of a univariate `basis`, with nodes rounded to a spreadsheet's 15 significant digits."""
    nodes = [float(f"{recurrence.node:.15g}") for recurrence in basis.recurrences if recurrence.term]
    scales = build_centered_notation(basis).scales
    return PolynomialNotation(np.array([nodes or [0.0]]), scales, _get_forced_origin(basis))

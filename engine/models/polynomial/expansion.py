"""Conversion of a fit from its internal basis to coefficients in each `PolynomialNotation`.

The conversion suffers severe cancellation, so it uses extended-precision decimal arithmetic, which is also platform
independent. Small fits additionally get one step of iterative refinement against their exact residuals (Björck 1967).

A coefficient table has shape (term_count, 1 + column_count). Its first column holds the coefficients, and the other
columns hold their Jacobian with respect to the orthonormal coefficients of the fit.
"""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.models.polynomial.least_squares import NestedFit
from engine.models.polynomial.notation import (
    NumberArray,
    NumberType,
    PolynomialNotation,
    build_centered_notation,
    build_monomial_notation,
    build_newton_notation,
)
from engine.models.polynomial.terms import Term

MAX_DECIMAL_TERMS = 90
"""The term count above which the conversion uses floats, because decimal arithmetic is too slow."""
MAX_REFINEMENT_CELLS = 40_000
"""The largest design matrix (row_count × term_count) for which iterative refinement is applied."""
MAX_COEFFICIENT_MAGNITUDE = 1e300
"""Values between this and its reciprocal are representable as floats, with a margin for confidence intervals."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """The coefficients of a fitted polynomial in one notation."""

    notation: PolynomialNotation
    coefficients: FloatArray
    """The coefficient of each term, shape (term_count,)."""
    parameter_jacobian: FloatArray
    """The Jacobian of `coefficients` with respect to the orthonormal ones, shape (term_count, column_count)."""

    @classmethod
    def from_table(cls, notation: PolynomialNotation, table: NumberArray) -> Expansion:
        """Create an expansion from a coefficient table, rounded to floats."""
        return cls(notation, table[:, 0].astype(np.float64), table[:, 1:].astype(np.float64))


@dataclass(frozen=True, eq=False)
class ExpansionSet:
    """One fitted polynomial in every applicable notation."""

    terms: list[Term]
    """The terms of the fit, preceded by the constant if the fit passes through a nonzero fixed point."""
    monomial: Expansion | None
    """None if the coefficients overflow or underflow as floats."""
    centered: Expansion
    newton: Expansion | None
    """None if there are several features."""
    rss: float
    """The weighted residual sum of squares, after any refinement."""

    @property
    def expansions(self) -> list[Expansion]:
        """The available expansions, simplest first. The coefficients of the first are the reported parameters."""
        return [expansion for expansion in (self.monomial, self.centered, self.newton) if expansion]


def should_refine(term_count: int, row_count: int) -> bool:
    """Return whether a fit is small enough for iterative refinement in decimal arithmetic."""
    return term_count <= MAX_DECIMAL_TERMS and row_count * term_count <= MAX_REFINEMENT_CELLS


def _estimate_required_precision(nested_fit: NestedFit) -> int:
    """Estimate the number of decimal digits that the conversion needs.

    Each degree can lose log10(magnitude / smallest gap) digits, measured on the pivot points.
    """
    pivot_points = nested_fit.basis.pivot_points
    gaps = np.diff(np.sort(pivot_points), prepend=-np.inf)
    min_gaps = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    cancellation_ratios = (np.abs(pivot_points).max(axis=1) / min_gaps).clip(1, 1e60)
    lost_digits_per_degree = int(np.log10(cancellation_ratios).max())
    return 50 + (2 + lost_digits_per_degree) * nested_fit.degrees[-1]


def _convert_array(values: FloatArray, number_type: NumberType) -> NumberArray:
    """Convert the elements of `values` to `number_type`, exactly."""
    return values if number_type is float else np.asarray(np.frompyfunc(number_type, 1, 1)(values))


def _solve_linear_system(matrix: NumberArray, right_hand_sides: NumberArray) -> NumberArray:
    """Solve with LAPACK for floats, and by Gauss–Jordan elimination with partial pivoting for `Decimal` values."""
    if matrix.dtype != object:
        return np.linalg.solve(matrix, right_hand_sides)
    augmented = np.column_stack([matrix, right_hand_sides])
    for index in range(len(matrix)):
        pivot_index = index + int(np.abs(augmented[index:, index]).argmax())
        augmented[[index, pivot_index]] = augmented[[pivot_index, index]]
        augmented[index, index:] /= augmented[index, index]
        is_other_row = np.arange(len(matrix)) != index
        multipliers, pivot_row = augmented[is_other_row, index], augmented[index, index:]
        augmented[is_other_row, index:] -= np.outer(multipliers, pivot_row)
    return augmented[:, len(matrix) :]


def _convert_to_monomials(
    notation: PolynomialNotation, terms: list[Term], table: NumberArray, number_type: NumberType
) -> NumberArray:
    """Convert a coefficient table from `notation` to raw powers, by multiplying out the factors of each term."""
    index_by_term = {term: index for index, term in enumerate(terms)}
    monomial_table = table * 0
    for term, table_row in zip(terms, table, strict=True):
        # The product of the factors so far, as a mapping from monomial to coefficient.
        product: dict[Term, Any] = {(): number_type(1.0)}
        for factor in notation.get_factors(term):
            next_product: dict[Term, Any] = defaultdict(lambda: number_type(0.0))
            for monomial, coefficient in product.items():
                next_product[(*monomial, factor.feature_index)] += coefficient / number_type(factor.scale)
                if factor.node:
                    next_product[monomial] -= coefficient * number_type(factor.node) / number_type(factor.scale)
            product = next_product
        for monomial, coefficient in product.items():
            monomial_table[index_by_term[monomial]] += coefficient * table_row
    return monomial_table


def _is_representable(table: NumberArray, residual_norm: Any) -> bool:
    """Return whether the coefficients, their Jacobian and their standard errors are all within the range of floats."""
    jacobian_norms = np.abs(table[:, 1:]).max(axis=1)
    magnitudes = np.concatenate([np.abs(table[:, 0]), jacobian_norms, jacobian_norms * residual_norm])
    return all(
        magnitude == 0 or 1 / MAX_COEFFICIENT_MAGNITUDE < float(magnitude) < MAX_COEFFICIENT_MAGNITUDE
        for magnitude in magnitudes
    )


def _compute_coefficient_table(
    nested_fit: NestedFit,
    observations: Observations,
    notation: PolynomialNotation,
    vandermonde: NumberArray,
    number_type: NumberType,
) -> tuple[NumberArray, float]:
    """Return the coefficient table of y − offset in `notation`, and the RSS, refining both if the fit is small.

    `vandermonde` holds the terms of `notation` at the pivot points, shape (pivot_count, term_count).
    """
    basis = nested_fit.basis
    # Each basis function is determined by its values at the pivot points.
    basis_coefficients = _solve_linear_system(vandermonde, _convert_array(basis.pivot_values, number_type).T)
    whitening_matrix = _convert_array(nested_fit.whitening_matrix, number_type)
    if number_type is float:
        jacobian = basis_coefficients @ whitening_matrix.T
    else:
        # Multiply row by row, because one long product of object arrays would hold the GIL and block the GUI thread.
        jacobian = np.array([whitening_matrix @ row for row in basis_coefficients])
    coefficients = jacobian @ _convert_array(nested_fit.orthonormal_coefficients, number_type)
    rss = nested_fit.max_degree_rss

    if should_refine(nested_fit.column_count, len(observations)):
        columns = notation.evaluate_terms(basis.terms, _convert_array(observations.x, number_type), number_type)
        weights = _convert_array(observations.weights, number_type)
        residuals = (
            _convert_array(observations.y, number_type) - number_type(nested_fit.offset) - coefficients @ columns
        )
        correction = (columns @ (weights * residuals)) @ jacobian
        coefficients = coefficients + jacobian @ correction
        rss = max(float(weights @ residuals**2 - correction @ correction), 0.0)
    return np.column_stack([coefficients, jacobian]), rss


def _build_expansions(nested_fit: NestedFit, observations: Observations, number_type: NumberType) -> ExpansionSet:
    """Convert the fit to the centered notation, and from there to the other notations."""
    basis = nested_fit.basis
    terms = basis.terms
    pivot_points = _convert_array(basis.pivot_points, number_type)
    centered_notation = build_centered_notation(basis)
    vandermonde = centered_notation.evaluate_terms(terms, pivot_points, number_type).T
    centered_table, rss = _compute_coefficient_table(
        nested_fit, observations, centered_notation, vandermonde, number_type
    )
    tables = {centered_notation: centered_table}
    newton_notation = build_newton_notation(basis) if len(pivot_points) == 1 else None
    if newton_notation:
        newton_vandermonde = newton_notation.evaluate_terms(terms, pivot_points, number_type).T
        tables[newton_notation] = _solve_linear_system(newton_vandermonde, vandermonde @ centered_table)

    # Add the offset to the constant term, which a fit through a nonzero fixed point does not have yet.
    if any(basis.space.fixed_point):
        terms = [(), *terms]
        tables = {notation: np.vstack([table[:1] * 0, table]) for notation, table in tables.items()}
    for table in tables.values():
        table[0, 0] += number_type(nested_fit.offset)

    monomial_notation = build_monomial_notation(basis.space, basis.degrees[-1])
    monomial_table = _convert_to_monomials(centered_notation, terms, tables[centered_notation], number_type)
    is_representable = _is_representable(monomial_table, number_type(rss**0.5))
    return ExpansionSet(
        terms=terms,
        monomial=Expansion.from_table(monomial_notation, monomial_table) if is_representable else None,
        centered=Expansion.from_table(centered_notation, tables[centered_notation]),
        newton=Expansion.from_table(newton_notation, tables[newton_notation]) if newton_notation else None,
        rss=rss,
    )


def compute_expansions(nested_fit: NestedFit, observations: Observations) -> ExpansionSet:
    """Express the highest degree of `nested_fit`, which was fitted to `observations`, in each notation."""
    number_type = Decimal if nested_fit.column_count <= MAX_DECIMAL_TERMS else float
    with localcontext(Context(prec=_estimate_required_precision(nested_fit))), np.errstate(all="ignore"):
        return _build_expansions(nested_fit, observations, number_type)

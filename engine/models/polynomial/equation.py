"""Selection of a notation and a precision in which the written equation reproduces the fitted polynomial."""

from collections.abc import Callable

import numpy as np

from engine.arrays import FloatArray
from engine.expressions.nodes import Call, Expression, FeatureReference, NumberLiteral
from engine.models.base import Equation
from engine.models.polynomial.expansion import Expansion, ExpansionSet
from engine.models.polynomial.notation import LinearFactor
from engine.models.polynomial.terms import Term

EXPORT_TOLERANCE = 1e-9
"""The error allowed in an exported equation, relative to the range of the fitted values."""
DISPLAY_TOLERANCE = 1e-6
"""The error allowed in a displayed equation, relative to the range of the fitted values."""
SPREADSHEET_DIGITS = 15
"""The number of significant digits that a spreadsheet preserves."""
CHECK_GRID_SIZE = 101
"""The number of evenly spaced x at which a univariate equation is checked, in addition to the observed x."""


def _build_power_expression(factor: LinearFactor, exponent: int) -> Expression:
    """Build ((feature − node) / scale) ^ exponent, omitting a node of 0, a scale of 1 and an exponent of 1."""
    expression: Expression = FeatureReference(factor.feature_index)
    if factor.node:
        expression = Call("-" if factor.node > 0 else "+", (expression, NumberLiteral(abs(factor.node))))
    if factor.scale != 1:
        expression = Call("/", (expression, NumberLiteral(factor.scale)))
    return expression if exponent == 1 else Call("^", (expression, NumberLiteral(exponent)))


def _build_polynomial_expression(expansion: Expansion, terms: list[Term]) -> Expression:
    """Build the sum of `terms` with the coefficients and in the notation of `expansion`."""
    summands: list[Expression] = []
    for term, value in zip(terms, expansion.coefficients.tolist(), strict=True):
        powers = [
            _build_power_expression(factor, exponent) for factor, exponent in expansion.notation.get_factor_powers(term)
        ]
        coefficient = NumberLiteral(value, is_fitted=True)
        summands.append(Call("*", (coefficient, *powers)) if powers else coefficient)
    return Call("+", tuple(summands)) if len(summands) > 1 else summands[0]


def _format_equation_note(expansion_set: ExpansionSet, selected_expansion: Expansion, relative_error: float) -> str:
    """Return a note on any notation other than raw powers and on insufficient accuracy, or "" if neither applies."""
    sentences = []
    if expansion_set.monomial is None:
        sentences.append(
            "In these units the coefficients of raw powers are too large or too small for a computer's numbers, "
            "so the table of coefficients is for centred and scaled predictors, as its terms show."
        )
    if selected_expansion is not expansion_set.expansions[0]:
        notation_name = "raw powers" if expansion_set.monomial else "centred powers"
        sentences.append(
            f"The equation has terms such as (x − a), with a among the data, because {notation_name} would lose the "
            f"curve to rounding. The table of coefficients is for {notation_name}, so its numbers differ."
        )
    if relative_error > DISPLAY_TOLERANCE:
        sentences.append(
            f"No written equation holds this curve to better than {relative_error:.1g} of its range. "
            "Predict here, or choose a lower degree."
        )
    return " ".join(sentences)


def build_polynomial_equation(
    expansion_set: ExpansionSet, predict: Callable[[FloatArray], FloatArray], observed_x: FloatArray
) -> Equation:
    """Build the equation in the simplest notation that meets `EXPORT_TOLERANCE`, or else in the most accurate one.

    Args:
        expansion_set: The fitted polynomial in each notation.
        predict: Evaluates the fitted polynomial accurately, as the reference.
        observed_x: The points at which to check the equation, shape (feature_count, point_count).
    """
    x = observed_x
    if len(x) == 1:
        x = np.append(x, np.linspace(x.min(), x.max(), CHECK_GRID_SIZE))[None]
    predictions = predict(x)
    fitted_values = predictions[: observed_x.shape[1]]
    fitted_range = np.ptp(fitted_values) or np.abs(fitted_values).max()
    # In a gap in x, the polynomial can far exceed the fitted range. There, errors are relative to its local magnitude.
    error_scales = np.maximum(fitted_range, np.abs(predictions - fitted_values.mean())) + 1e-300

    def compute_relative_error(expansion: Expansion, digit_count: int) -> float:
        """Bound the largest relative error when the coefficients are rounded to `digit_count` significant digits."""
        with np.errstate(all="ignore"):
            columns = expansion.notation.evaluate_terms(expansion_set.terms, x)
            coefficients = np.array([float(f"{value:.{digit_count}g}") for value in expansion.coefficients])
            # Another program may sum the terms in any order, so add a bound on the summation error.
            summation_errors = 4e-16 * (np.abs(coefficients) @ np.abs(columns))
            error_bounds = np.abs(coefficients @ columns - predictions) + summation_errors
            # Rounding the result itself to a spreadsheet's precision is unavoidable, and is not counted.
            excess_errors = error_bounds - 6e-15 * np.abs(predictions)
            return float(np.nan_to_num(excess_errors / error_scales, nan=np.inf).max())

    errors = {
        expansion: compute_relative_error(expansion, SPREADSHEET_DIGITS) for expansion in expansion_set.expansions
    }
    accurate_expansions = [expansion for expansion, error in errors.items() if error <= EXPORT_TOLERANCE]
    expansion = accurate_expansions[0] if accurate_expansions else min(errors, key=errors.__getitem__)
    significant_digits = next(
        (count for count in range(6, 17) if compute_relative_error(expansion, count) <= DISPLAY_TOLERANCE), 17
    )
    note = _format_equation_note(expansion_set, expansion, errors[expansion])
    return Equation(_build_polynomial_expression(expansion, expansion_set.terms), significant_digits, note)

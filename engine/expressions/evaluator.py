"""Vectorized evaluation of expressions with numpy.

Operands broadcast. Every function accepts complex arrays, which allows complex-step differentiation: functions that
branch (abs, min, if, comparisons) test the real part. Conditions use three-valued logic: 1 is true, 0 is false and
NaN is unknown.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import erf

from engine.expressions.nodes import Call, Expression, NumberLiteral, PiecewisePolynomial

type ValueArray = NDArray[Any]
"""A real or complex array of any shape."""
type ArrayFunction = Callable[..., ValueArray]


def _compute_sign(x: ValueArray) -> ValueArray:
    return np.asarray(np.sign(x.real))


def _make_variadic(binary_function: ArrayFunction) -> ArrayFunction:
    """Return a function that folds `binary_function` over any number of arguments, from the left."""
    return lambda *arguments: reduce(binary_function, arguments)


def _make_comparison(compare: np.ufunc) -> ArrayFunction:
    """Return a function that applies `compare` to the real parts, and gives NaN where either operand is NaN."""
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left.real, right.real))


def _evaluate_in(value: ValueArray, *members: ValueArray) -> ValueArray:
    return np.where(np.isnan(value), np.nan, reduce(np.logical_or, (value == member for member in members)))


def _evaluate_and(left: ValueArray, right: ValueArray) -> ValueArray:
    """Return the conjunction in Kleene's logic: false if either operand is false, even if the other is unknown."""
    result: ValueArray = np.where((left == 0) | (right == 0), 0.0, np.abs(_compute_sign(left) * _compute_sign(right)))
    return result


def _evaluate_or(left: ValueArray, right: ValueArray) -> ValueArray:
    return _evaluate_not(_evaluate_and(_evaluate_not(left), _evaluate_not(right)))


def _evaluate_not(condition: ValueArray) -> ValueArray:
    return np.asarray(1 - np.abs(_compute_sign(condition)))


def _evaluate_if(condition: ValueArray, true_value: ValueArray, false_value: ValueArray) -> ValueArray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, true_value, false_value))


UNARY_FUNCTIONS: frozendict[str, ArrayFunction] = frozendict({
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
    "exp": np.exp, "ln": np.log, "log10": np.log10, "log2": np.log2, "sqrt": np.sqrt,
    "erf": lambda x: np.asarray(erf(x)),  # The lambda defers the import of scipy to the first call.
    "sign": _compute_sign, "abs": lambda x: x * _compute_sign(x),
    "floor": lambda x: np.floor(x.real), "ceil": lambda x: np.ceil(x.real),
})  # fmt: skip
"""The mathematical functions of one argument, in the order in which error messages list them."""

COMPARISON_FUNCTIONS: frozendict[str, ArrayFunction] = frozendict(
    {
        "=": _make_comparison(np.equal),
        "!=": _make_comparison(np.not_equal),
        "<": _make_comparison(np.less),
        "<=": _make_comparison(np.less_equal),
        ">": _make_comparison(np.greater),
        ">=": _make_comparison(np.greater_equal),
    }
)

BOOLEAN_FUNCTIONS: frozendict[str, ArrayFunction] = frozendict(
    {
        **COMPARISON_FUNCTIONS,
        "in": _evaluate_in,
        "and": _make_variadic(_evaluate_and),
        "or": _make_variadic(_evaluate_or),
        "not": _evaluate_not,
        "missing": lambda x: np.isnan(x).astype(float),
    }
)
"""The functions whose result is a condition."""

ELEMENTWISE_FUNCTIONS: frozendict[str, ArrayFunction] = frozendict(
    {
        **UNARY_FUNCTIONS,
        **BOOLEAN_FUNCTIONS,
        "+": _make_variadic(np.add),
        "-": np.subtract,
        "*": _make_variadic(np.multiply),
        "/": np.divide,
        "^": np.power,
        "neg": np.negative,
        "min": _make_variadic(lambda left, right: _evaluate_if(COMPARISON_FUNCTIONS["<="](left, right), left, right)),
        "max": _make_variadic(lambda left, right: _evaluate_if(COMPARISON_FUNCTIONS[">="](left, right), left, right)),
        "if": _evaluate_if,
    }
)
"""Every function that can be evaluated without a table, by `Call.function_name`."""


def evaluate_expression(expression: Expression, evaluate_leaf: Callable[[Expression], ArrayLike]) -> ValueArray:
    """Return the value of `expression`, which is NaN or infinite where it is undefined.

    Args:
        expression: The tree to evaluate.
        evaluate_leaf: Returns the value of an `Identifier`, a `FeatureReference`, a `StringLiteral`, or a `Call` that
            is not in `ELEMENTWISE_FUNCTIONS`, such as an aggregate.
    """

    def evaluate_node(node: Expression) -> ValueArray:
        if isinstance(node, NumberLiteral):
            return np.asarray(node.value, float)
        if isinstance(node, PiecewisePolynomial):
            return _evaluate_piecewise_polynomial(node, evaluate_node(node.argument))
        if isinstance(node, Call) and node.function_name in ELEMENTWISE_FUNCTIONS:
            return np.asarray(ELEMENTWISE_FUNCTIONS[node.function_name](*map(evaluate_node, node.arguments)))
        return np.asarray(evaluate_leaf(node))

    with np.errstate(all="ignore"):
        return evaluate_node(expression)


def _evaluate_piecewise_polynomial(spline: PiecewisePolynomial, x: ValueArray) -> ValueArray:
    """Evaluate `spline` by Horner's rule on the piece that contains each element of `x`."""
    piece_count = len(spline.coefficients)
    padded_coefficients = np.zeros((piece_count, max(map(len, spline.coefficients))))
    for padded_row, piece_coefficients in zip(padded_coefficients, spline.coefficients, strict=True):
        padded_row[: len(piece_coefficients)] = piece_coefficients
    piece_indices = (np.searchsorted(spline.breakpoints, x.real, side="right") - 1).clip(0, piece_count - 1)
    offsets = x - np.asarray(spline.breakpoints)[piece_indices]
    values = np.zeros_like(offsets)
    for power_coefficients in padded_coefficients.T[::-1]:
        values = values * offsets + power_coefficients[piece_indices]
    return np.asarray(values)

"""Evaluation of expressions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import PPoly

from engine.expressions.evaluator import UNARY_FUNCTIONS, evaluate_expression
from engine.expressions.nodes import FeatureReference, PiecewisePolynomial
from engine.expressions.parser import parse_expression


def evaluate_text(text, **variables):
    return evaluate_expression(parse_expression(text, variables), lambda identifier: variables[identifier.name])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a(b + 1)[a - 1]", 8),
        ("-a**b", -8),
        ("2^-1 a", 1),
        ("a⁻¹", 0.5),
        ("12/a/b", 2),
        ("1 - a - b", -4),
        ("ArcTan(1) + MAX(a, b, 1)", math.pi / 4 + 3),
        ("erf(a)", math.erf(2)),
        ("if(1 < a < b and not b = 4, 10, 20)", 10),
        ("a > b or b in (1, 3)", 1),
        ("a not in (2)", 0),
        ("e π", math.e * math.pi),
    ],
)
def test_expression_has_expected_value(text, expected):
    assert evaluate_text(text, a=2.0, b=3.0) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [*(f"{name}(x)" for name in UNARY_FUNCTIONS if name != "acosh"), "abs(-x)", "min(x², 1)", "if(x > 0, x³, 0)"],
)
def test_complex_step_derivative_matches_central_difference(text):
    actual = evaluate_text(text, x=0.4 + 1e-30j).imag / 1e-30
    expected = (evaluate_text(text, x=0.4 + 1e-6) - evaluate_text(text, x=0.4 - 1e-6)) / 2e-6
    assert actual == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a > 1 and 0", 0), ("a > 1 or 1", 1), ("a > 1 and 1", np.nan), ("not a > 1", np.nan), ("min(a, 1)", np.nan)],
)
def test_nan_follows_three_valued_logic(text, expected):
    assert_allclose(evaluate_text(text, a=np.nan), expected)


def test_piecewise_polynomial_matches_scipy():
    x = np.linspace(-1, 4, 21)
    coefficients = ((1.0, 2.0, 3.0), (0.5, -1.0, 2.0))
    actual = evaluate_expression(PiecewisePolynomial(FeatureReference(0), (0.0, 1.0), coefficients), lambda _: x)
    expected = PPoly(np.array(coefficients).T[::-1], [0, 1, 3])(x)
    assert_allclose(actual, expected)


def test_longest_expression_does_not_overflow_stack():
    assert evaluate_text("x-" * 999 + "x", x=1.0) == -998


def test_deepest_expression_does_not_overflow_stack():
    assert evaluate_text("abs(" * 49 + "x" + ")" * 49, x=-1.0) == 1

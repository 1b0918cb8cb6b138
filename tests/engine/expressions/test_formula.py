"""Formulas in x: the true function of a simulation, and a model with parameters."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.user_input import parse_integer, parse_number
from engine.errors import InputError
from engine.expressions.formula import parse_model_formula, parse_true_function

X = np.array([[0.5, 2.0]])
FUZZ_TOKENS = [*"x1209.e+-*/^(), ²π٣_%", "sin(", "x2", "1e999", "**", "inf", "nan", "x0", "\x00", "İ"]


@pytest.mark.parametrize(
    ("text", "reference_function"),
    [
        ("1 + x − 1.5x²", lambda x: 1 + x - 1.5 * x**2),
        ("y = -x^2", lambda x: -(x**2)),
        ("2^-x**2", lambda x: 2 ** -(x**2)),
        ("2(x+1)(x-1)/4", lambda x: (x * x - 1) / 2),
        ("SIN(2 pi x) + 1e-3exp(x)", lambda x: np.sin(2 * np.pi * x) + 1e-3 * np.exp(x)),
        ("7", lambda x: 7 + 0 * x),
    ],
)
def test_true_function_matches_reference(text, reference_function):
    assert_allclose(parse_true_function(text)(X), reference_function(X[0]))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("__import__('os')", "not in a curve"),
        ("open(x)", "no “open”"),
        ("1,5x", "decimals with a point"),
        ("(x", "closing bracket"),
        ("1/2x", "two ways"),
        ("x + x2", "either x alone"),
        ("log(x - 1)", "undefined or too large at x = 0.5"),
        ("9^9^9^9", "too large"),
        ("(" * 60 + "x" + ")" * 60, "limit is 50"),
        ("x+" * 1500 + "x", "limit is 2,000"),
        ("x21", "limit is 20"),
    ],
)
def test_invalid_true_function_is_rejected(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_true_function(text)(X)


def evaluate_true_function(text):
    return parse_true_function(text)(np.ones((20, 2)))


def test_random_text_yields_finite_value_or_input_error():
    rng = random.Random(0)
    success_count = 0
    for _ in range(6000):
        text = "".join(rng.choices(FUZZ_TOKENS, k=rng.randint(0, 7)))
        for parse in (evaluate_true_function, parse_number, parse_integer):
            try:
                value = parse(text)
            except InputError:
                continue
            success_count += 1
            assert np.isfinite(np.asarray(value, float)).all(), text
    assert success_count > 300


def test_model_formula_distinguishes_predictors_from_parameters():
    formula = parse_model_formula("y = Vmax X2/(K_m + x2) + A exp(-E/x1)")
    assert formula.predictor_names == ("x1", "x2")
    assert formula.parameter_names == ("Vmax", "K_m", "A", "E")

"""Derivatives of a formula with respect to its parameters."""

import numpy as np
import pytest

from engine.expressions.evaluator import UNARY_FUNCTIONS
from tests.support.nonlinear_fits import build_model_function


@pytest.mark.parametrize("function_name", sorted(set(UNARY_FUNCTIONS) - {"sign", "floor", "ceil"}))
def test_jacobian_matches_central_differences(function_name):
    domain_offset = 1 if function_name == "acosh" else 0
    function = build_model_function(f"min({function_name}(a*x + {domain_offset})/b, 9) + if(x > 0.5, x^a, b^x)")
    parameters = np.array([[0.7, 1.3]])
    x = np.linspace(0.1, 0.9, 8)[None, None]
    steps = 1e-6 * np.eye(2)
    expected = (function.evaluate(parameters + steps, x) - function.evaluate(parameters - steps, x)) / 2e-6
    assert function.compute_jacobian(parameters, x)[:, 0] == pytest.approx(expected, rel=1e-6, abs=1e-8)

"""Resolution of a formula's identifiers to predictors and parameters."""

import pytest

from engine.errors import InputError
from engine.models.nonlinear import build_formula_family
from tests.support.nonlinear_fits import DECAY_X, DECAY_Y, fit_family


@pytest.mark.parametrize(
    ("formula", "predictor_names", "expected_parameter_names"),
    [
        ("y = a + b*x + e*x^2", ["t"], ("a", "b", "e")),
        ("a*e^(-k*x)", ["t"], ("a", "k")),
        ("rate = Vm*conc/(K + conc)", ["conc"], ("Vm", "K")),
        ("a*exp(-x/t)", ["t"], ("a", "t")),
        ("a*(x - x1)*(x - x2)", ["t"], ("a", "x1", "x2")),
        ("a*(t - x1)", ["t"], ("a", "x1")),
        ("a*`Time (s)` + b*Dose", ["Time (s)", "dose"], ("a", "b")),
        ("p*x1 + q", ["T", "P"], ("p", "q")),
    ],
)
def test_parameters_are_identified(formula, predictor_names, expected_parameter_names):
    assert build_formula_family(formula, predictor_names).definition.parameter_names == expected_parameter_names


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [
        ("a*z + b", "no predictor"),
        ("2*x", "no parameters"),
        ("a*x1 + b*x2", "uses x2"),
        pytest.param("+".join(f"b{index}*x" for index in range(51)), "limit is 50", id="51 parameters"),
    ],
)
def test_invalid_formula_is_rejected(formula, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit_family(build_formula_family(formula), DECAY_X, DECAY_Y)

"""Expression trees for the code generators, and functions that execute the generated Python, C and Excel code."""

import shutil
import subprocess

import formulas
import numpy as np
import pytest

from engine.expressions.evaluator import UNARY_FUNCTIONS
from engine.expressions.formula import parse_model_formula
from engine.expressions.nodes import Call, FeatureReference, NumberLiteral, PiecewisePolynomial

requires_c_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
ignore_formulas_warnings = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
"""For tests that call `compile_excel`, whose `formulas` library emits these warnings."""


def execute_python(source):
    """Execute `source`, and return its global namespace."""
    namespace = {}
    exec(source, namespace)
    return namespace


def evaluate_c(directory, source, calls):
    """Compile `source` in `directory`, and return the value of each C expression in `calls`."""
    statements = "".join(f'printf("%.17g\\n", {call});' for call in calls)
    program = f"#include <stdio.h>\n{source}int main(void) {{ {statements} }}"
    (directory / "model.c").write_text(program, encoding="utf-8")
    subprocess.run(["cc", "-Wall", "-Werror", "model.c", "-o", "model", "-lm"], cwd=directory, check=True)
    return np.array(subprocess.check_output([directory / "model"]).split(), float)


def compile_excel(formula):
    """Return a function that evaluates the Excel `formula`, given a mapping from cell references to their values."""
    function = formulas.Parser().ast(formula)[1].compile()
    return lambda cells: float(np.ravel(function(*(cells[reference] for reference in function.inputs)))[0])


def parse_expression(formula):
    """Return the expression tree of the model `formula`."""
    return parse_model_formula(formula).expression


def make_spline_expression(piece_count):
    """Return a piecewise cubic with random coefficients."""
    breakpoints = tuple(np.linspace(0.1, 0.8, piece_count))
    coefficients = np.random.default_rng(0).normal(size=(piece_count, 4))
    return PiecewisePolynomial(FeatureReference(0), breakpoints, tuple(map(tuple, coefficients)))


def make_random_expression(rng, depth):
    """Return a random tree of arithmetic operators with `depth` levels."""
    if not depth:
        return FeatureReference(0) if rng.random() < 0.5 else NumberLiteral(float(rng.choice([-2.5, -1, 3, 1.5e-7])))
    operator = str(rng.choice(["+", "-", "*", "/", "neg", "^"]))
    left = make_random_expression(rng, depth - 1)
    right = make_random_expression(rng, rng.integers(depth))
    exponent = NumberLiteral(float(rng.choice([2, 3, -1])))
    return Call(operator, {"neg": (left,), "^": (left, exponent)}.get(operator, (left, right)))


FORMULAS = (
    "-x^2",
    "-(x^2)*3 + 1",
    "2^-x^2",
    "(2^x)^3 - 2^(x^3)",
    "1 - (x - 2) - -x",
    "1/2 * x / (3 * (x + 1)) / (2 / (x + 1))",
    "0.05 + 3 / (1 + (0.4 / x)^1.15)",
    "0.05 + 3 / (1 + exp(1.15 * (ln(0.4) - ln(x))))",
    "min(x, 0.5, 0.6) + max(x, 0.5) + ceil(-3 * x) + floor(-3 * x)",
    "if(x > 0.4 and x != 0.9 and not x <= 0.1, 1, 2) + (x < 0.4) / ((x >= 0) + (x = 0.3 or x > 0.8))",
    " + ".join(f"{name}(x / 2 + {1.1 if name == 'acosh' else 0.1})" for name in UNARY_FUNCTIONS),
)
HANDWRITTEN_EXPRESSIONS = (
    *map(parse_expression, FORMULAS),
    make_spline_expression(40),
    Call("^", (NumberLiteral(10), make_spline_expression(3))),
)
RANDOM_EXPRESSIONS = tuple(make_random_expression(np.random.default_rng(seed), depth=4) for seed in range(40))

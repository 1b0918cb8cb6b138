"""Generated Python, C and Excel code computes the same values as the expression evaluator."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.predictors import Predictor
from engine.export.code.generators import FunctionGenerator, build_safe_identifiers, generate_excel_formula
from engine.expressions.evaluator import evaluate_expression
from engine.expressions.nodes import Call, FeatureReference, NumberLiteral
from tests.support.generated_code import (
    HANDWRITTEN_EXPRESSIONS,
    RANDOM_EXPRESSIONS,
    compile_excel,
    evaluate_c,
    execute_python,
    ignore_formulas_warnings,
    make_spline_expression,
    parse_expression,
    requires_c_compiler,
)

pytestmark = ignore_formulas_warnings

X = np.array([0.0, 0.3, 0.55, 0.9])
POSITIVE_X = X[1:]
X_PREDICTOR = Predictor("x", "x")
SITE_LABELS = ("plain", 'a "b" \\ */ ??/', "µ")


def compute_expected(expression, x):
    return np.broadcast_to(evaluate_expression(expression, lambda _: x), x.shape)


def compile_python_model(generator):
    return execute_python(generator.generate_python())["model"]


@pytest.fixture(scope="module")
def cases():
    """Return pairs of an expression and the x at which it is finite."""
    return [(expression, X) for expression in HANDWRITTEN_EXPRESSIONS] + [
        (expression, POSITIVE_X)
        for expression in RANDOM_EXPRESSIONS
        if np.isfinite(compute_expected(expression, POSITIVE_X)).all()
    ]


@pytest.fixture
def categorical_generator():
    """Return the generator of a function in which each feature determines one decimal digit."""
    terms = tuple(Call("*", (NumberLiteral(10.0**index), FeatureReference(index))) for index in range(4))
    site = Predictor("site", "site", 1, levels=SITE_LABELS)
    gears = Predictor("gears", "gears", 3, levels=("3", "4"))
    return FunctionGenerator(Call("+", terms), "y", (X_PREDICTOR, site, gears))


def test_python_matches_evaluator(cases):
    for expression, x in cases:
        model = compile_python_model(FunctionGenerator(expression, "y", (X_PREDICTOR,)))
        expected = compute_expected(expression, x)
        assert_allclose(np.broadcast_to(model(x), x.shape), expected, rtol=1e-12)
        assert_allclose([model(value) for value in x.tolist()], expected, rtol=1e-12)


@requires_c_compiler
def test_c_matches_evaluator(cases, tmp_path):
    sources, calls = [], []
    for index, (expression, x) in enumerate(cases):
        source = FunctionGenerator(expression, "y", (X_PREDICTOR,)).generate_c()
        # Numbering the global names lets all cases share one compilation.
        sources.append(re.sub(r"\b(model|spline|PIECES)\b", rf"\g<1>{index}", source))
        calls += [f"model{index}({value})" for value in x]
    expected = np.concatenate([compute_expected(expression, x) for expression, x in cases])
    assert_allclose(evaluate_c(tmp_path, "".join(sources), calls), expected, rtol=1e-12)


def test_excel_matches_evaluator(cases):
    for expression, x in cases:
        formula = generate_excel_formula(expression, 1)
        evaluate_formula = compile_excel(formula)
        actual = [evaluate_formula({"A2": value}) for value in x.tolist()]
        assert_allclose(actual, compute_expected(expression, x), rtol=1e-9, err_msg=formula)


def test_long_excel_spline_uses_lookup_table():
    expression = make_spline_expression(200)
    rows = [line.split("\t") for line in generate_excel_formula(expression, 1).splitlines()]
    evaluate_formula = compile_excel(rows[0][0])
    table = np.array([row[1:] for row in rows], float)
    ranges = {f"{letter}2:{letter}201": table[:, [index]] for index, letter in enumerate("CDEFG")}
    actual = [evaluate_formula({"A2": value} | ranges) for value in X]
    assert actual == pytest.approx(compute_expected(expression, X))


def test_excel_uses_decimal_comma():
    assert generate_excel_formula(parse_expression("1.5 * max(x, 0.25)"), 1, ",") == "=1,5*MAX(A2;0,25)"


def test_python_accepts_category_labels(categorical_generator):
    model = compile_python_model(categorical_generator)
    assert model(1, SITE_LABELS[1], 4) == 1011
    assert model([1, 2], ["µ", "plain"], 3).tolist() == [101, 2]
    with pytest.raises(ValueError, match="site"):
        model(1, "elsewhere", 3)


@requires_c_compiler
def test_c_accepts_category_labels(categorical_generator, tmp_path):
    calls = [r'model(1, "a \"b\" \\ */ ?\?/", 4)', 'model(1, "µ", 3)', 'model(1, "else", 3)', 'model(1, "µ", 5)']
    assert_allclose(evaluate_c(tmp_path, categorical_generator.generate_c(), calls), [1011, 101, np.nan, np.nan])


@requires_c_compiler
def test_reserved_names_become_valid_identifiers(tmp_path):
    names = ["unix", "linux", "asm", "exp", "NAN", "M_PI", "lambda", "np", "a b", "a-b", "1st", "température", "重さ"]
    feature_sum = Call("+", tuple(map(FeatureReference, range(len(names)))))
    predictors = tuple(Predictor(name, name, index) for index, name in enumerate(names))
    generator = FunctionGenerator(Call("exp", (feature_sum,)), "y", predictors)
    arguments = [0.1] * len(names)
    c_call = f"model({', '.join(map(str, arguments))})"
    assert "temperature" in build_safe_identifiers(names)
    assert compile_python_model(generator)(*arguments) == pytest.approx(np.exp(1.3))
    assert evaluate_c(tmp_path, generator.generate_c(), [c_call]) == pytest.approx([np.exp(1.3)])

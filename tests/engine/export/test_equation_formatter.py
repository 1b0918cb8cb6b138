"""The equation of a fitted model, in every export format, evaluates to the model's predictions."""

import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.export.code.formatter import get_equation_formatter
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from tests.support.factories import NO_TEST_SPLIT, make_evaluator, make_project, make_project_from_tables, make_table
from tests.support.generated_code import (
    compile_excel,
    evaluate_c,
    execute_python,
    ignore_formulas_warnings,
    requires_c_compiler,
)

YEARS = np.arange(2000.0, 2030)
POLYNOMIAL_CASES = frozendict(
    centered=(np.linspace(-1, 1, 30), 2, False),
    offset=(np.linspace(100, 140, 30), 3, False),
    years=(YEARS, 3, False),
    timestamps=(1.7e9 + 3600.0 * np.arange(30), 8, False),
    through_origin=(YEARS, 6, True),
    dilutions=(np.round(np.geomspace(1, 1e5, 30)), 9, False),
    two_predictors=(np.array([YEARS, np.random.default_rng(0).uniform(-1e-6, 0, 30)]), 3, False),
)
"""Each case's x, its degree, and whether the fit passes through the origin."""


def compile_python_model(formatter):
    return execute_python(formatter.generate_code("Python"))["model"]


def convert_html_to_python(html):
    text = re.sub("×10<sup>(.*?)</sup>", r"e\1", html).replace("<sup>", "**").replace("&nbsp;", "*")
    return re.sub("<.*?>", "", text).replace("−", "-")


def convert_latex_to_python(latex):
    text = re.sub(r" \\times 10\^\{(.*?)\}", r"e\1", latex).replace(r"\,", "*").replace("^", "**")
    text = re.sub(r"\\frac\{(.*?)\}\{([^{}]*)\}", r"(\1)/\2", text).replace(r"\times", "*")
    return re.sub(r"\\textit|\\left|\\right|[{}]", "", text)


@pytest.fixture(params=list(POLYNOMIAL_CASES))
def polynomial_fit(request):
    """Return the equation formatter, x of shape (predictor_count, 30), and the predictions at x."""
    x, degree, through_origin = POLYNOMIAL_CASES[request.param]
    y = np.sin(np.arange(30) / 5) + np.random.default_rng(1).normal(size=30) / 20
    selection = SelectionSettings(degree=degree)
    evaluator = make_evaluator(x, y, selection=selection, max_degree=degree, through_origin=through_origin)
    x = np.atleast_2d(x)
    return evaluator.get(get_equation_formatter), x, evaluator.get(pipeline.get_fit_result).predict(x)


def test_python_matches_predictions(polynomial_fit):
    formatter, x, expected = polynomial_fit
    assert_allclose(compile_python_model(formatter)(*x), expected, atol=1e-8)


@ignore_formulas_warnings
def test_excel_matches_predictions(polynomial_fit):
    formatter, x, expected = polynomial_fit
    evaluate_formula = compile_excel(formatter.generate_code("Excel"))
    actual = [evaluate_formula(dict(zip(("A2", "B2"), row, strict=False))) for row in x.T[::4]]
    assert_allclose(actual, expected[::4], atol=1e-8)


@requires_c_compiler
def test_c_matches_predictions(polynomial_fit, tmp_path):
    formatter, x, expected = polynomial_fit
    calls = [f"model({', '.join(map(repr, row))})" for row in x.T.tolist()]
    assert_allclose(evaluate_c(tmp_path, formatter.generate_code("C"), calls), expected, atol=1e-8)


def test_typeset_equations_have_sufficient_digits(polynomial_fit):
    formatter, x, expected = polynomial_fit
    variables = {"x": x[0], "x1": x[0], "x2": x[-1]}
    for equation in (convert_html_to_python(formatter.html), convert_latex_to_python(formatter.generate_code("LaTeX"))):
        _, _, right_side = equation.partition("=")
        assert_allclose(eval(right_side, variables), expected, atol=3e-6)


def test_well_conditioned_polynomial_uses_raw_powers():
    x = np.arange(1.0, 9)
    assert make_evaluator(x, 2 - x + 3 * x**2).get(get_equation_formatter).plain_text == "y = 2 - 1*x + 3*x^2"


def test_integer_input_does_not_overflow():
    x = np.linspace(-100, 100, 40)
    formatter = make_evaluator(x, (x / 100) ** 10, selection=SelectionSettings(degree=10)).get(get_equation_formatter)
    assert compile_python_model(formatter)(np.array([100])) == pytest.approx(1)


@pytest.mark.parametrize("name", ["p<0.05", "<script>", "$a_$", "=1+1", "lambda", "a*/b\nimport os", "Pow"])
def test_column_names_are_escaped(name):
    x = np.arange(8.0)
    table = make_table(**{name: x, f"{name}!": 1 + 2 * x})
    project = make_project_from_tables(table, columns=ColumnSettings(), split=NO_TEST_SPLIT)
    formatter = Evaluator(Request(project)).get(get_equation_formatter)
    namespace = execute_python(formatter.generate_code("Python"))
    assert namespace["model"](3) == pytest.approx(7)
    assert "os" not in namespace
    assert formatter.generate_code("Excel") == "=1+2*A2"
    assert formatter.generate_code("C").count("*/") == 1
    assert not re.search("<(?!/?i>)", formatter.html)
    assert not re.search(r"(?<!\\)[$_]", formatter.generate_code("LaTeX"))


def test_latex_is_valid_mathtext():
    latex = Evaluator(Request()).get(get_equation_formatter).generate_code("LaTeX")
    assert MathTextParser("path").parse(f"${latex}$").width > 0


@ignore_formulas_warnings
@pytest.mark.parametrize(
    ("family_key", "first_x", "has_log_scales"),
    [
        ("spline", 0.05, False),
        ("4pl", 0, False),
        ("5pl", 0, False),
        ("michaelis-menten", 0.05, False),
        ("power", 0.05, False),
        ("exponential", 0.05, False),
        ("polynomial", 0.05, True),
    ],
)
def test_code_matches_predictions_for_each_family(family_key, first_x, has_log_scales):
    x = np.append(first_x, np.geomspace(0.1, 30, 59))
    y = 1 + 5 * x / (2 + x) + np.random.default_rng(2).normal(size=60) / 50
    project = make_project(x, y, split=NO_TEST_SPLIT, model=ModelSettings(family_key=family_key))
    if has_log_scales:
        project = replace(project, columns=replace(project.columns, x_scale="log", y_scale="log"))
    evaluator = Evaluator(Request(project))
    formatter = evaluator.get(get_equation_formatter)
    new_x = np.append(x[::12], 33)
    expected = evaluator.get(pipeline.get_fit_result).predict(new_x[None])
    evaluate_formula = compile_excel(formatter.generate_code("Excel"))
    assert_allclose(compile_python_model(formatter)(new_x), expected, rtol=1e-9)
    assert_allclose([evaluate_formula({"A2": value}) for value in new_x.tolist()], expected, rtol=1e-9)
    assert len(formatter.plain_text) < 250

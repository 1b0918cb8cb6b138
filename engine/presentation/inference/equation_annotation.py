"""The equation of the final model, as an annotation that the user can add to its plot."""

from engine import pipeline
from engine.expressions.nodes import PiecewisePolynomial, walk_expression
from engine.expressions.printers import ExpressionPrinter, Syntax
from engine.pipeline.context import Context
from engine.plotting.chart import Annotation
from engine.plotting.rich_text import parse_markup

MAX_PARAMETER_COUNT = 12
"""An equation with more parameters would obscure the plot."""
RICH_TEXT_SYNTAX = Syntax(
    str,
    {"abs": "|{}|", "log10": "log_{{10}}({})", "log2": "log_{{2}}({})", "sqrt": "√({})"},
    scientific_template="{}×10^{{{}}}",
    power_operator="^{{{}}}",
    multiplication_operator=" × ",
    implicit_multiplication="\u00a0",
    division_operator=" / ",
    minus_sign="−",
)
FIRST_PLACEHOLDER_CODE_POINT = 0xF0000
"""Private-use characters from here on substitute for column names, so that the names are not parsed as markup."""


def build_equation_annotations(context: Context) -> tuple[Annotation, ...]:
    """Return the annotation of the equation, or none for a spline or more than `MAX_PARAMETER_COUNT` parameters.

    A single continuous predictor is written as x, which the axis title defines. Others are written as [name].
    """
    fit_result = pipeline.get_fit_result(context)
    if not fit_result.model.family.capabilities.has_equation or len(fit_result.parameters.names) > MAX_PARAMETER_COUNT:
        return ()
    equation, predictors = pipeline.get_equation(context), fit_result.dataset.predictors
    if any(isinstance(expression, PiecewisePolynomial) for expression in walk_expression(equation.expression)):
        return ()
    names = [f"[{name}]" for predictor in predictors for name in predictor.feature_names]
    uses_x = len(names) == 1 and not predictors[0].levels
    placeholders = {chr(FIRST_PLACEHOLDER_CODE_POINT + j): "x" if uses_x else name for j, name in enumerate(names)}
    # With three digits fewer than reproduce the curve, the error is 0.1% of its range, about the width of its line.
    printer = ExpressionPrinter(
        RICH_TEXT_SYNTAX, list(placeholders), lambda *_: "", max(equation.significant_digits - 3, 4)
    )
    time_unit = f", x in {predictors[0].time_encoding}" if uses_x and predictors[0].time_encoding else ""
    markup = f"y = {printer.format_expression(equation.expression)}{time_unit}"
    return (Annotation("Equation", parse_markup(markup, placeholders)),)

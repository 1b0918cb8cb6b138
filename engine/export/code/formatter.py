"""Formatting of the final model's equation for display, or as Excel, Python, C or LaTeX code."""

import re
from collections import Counter
from dataclasses import dataclass
from html import escape
from typing import Literal

from engine import pipeline
from engine.data.dataset import Dataset
from engine.export.code.generators import (
    FunctionGenerator,
    extract_spline_pieces,
    format_cell_reference,
    generate_excel_formula,
)
from engine.export.code.latex import format_latex_name
from engine.expressions.nodes import FeatureReference, PiecewisePolynomial, walk_expression
from engine.expressions.printers import HTML_SYNTAX, LATEX_SYNTAX, PLAIN_SYNTAX, ExpressionPrinter, Syntax
from engine.graph.node import NodeResolver, node
from engine.models.base import Equation
from engine.pipeline.context import Context

CodeLanguage = Literal["Excel", "Python", "C", "LaTeX"]
MAX_INLINE_NAME_LENGTH = 14
"""In HTML, a longer feature name that occurs more than once is replaced by a symbol."""


@dataclass(frozen=True, eq=False)
class EquationFormatter:
    """Formats `equation` with the response and feature names of `dataset`."""

    equation: Equation
    dataset: Dataset

    @property
    def _response_name(self) -> str:
        return str(self.dataset.column_settings.y)

    @property
    def _variable_names(self) -> list[str]:
        """The feature names, in brackets unless they are identifiers, so that `a - b` does not read as arithmetic."""
        return [name if re.fullmatch(r"[^\W\d]\w*", name) else f"[{name}]" for name in self.dataset.feature_names]

    @property
    def _function_generator(self) -> FunctionGenerator:
        return FunctionGenerator(self.equation.expression, self._response_name, tuple(self.dataset.predictors))

    def _format_equation(self, syntax: Syntax, response: str, variables: list[str]) -> str:
        """Return `response = expression` in `syntax`. A spline is printed as a call, without its coefficients."""

        def format_spline(_: PiecewisePolynomial, argument: str) -> str:
            return syntax.format_function_name("spline") + syntax.parentheses_template.format(argument)

        printer = ExpressionPrinter(syntax, variables, format_spline, self.equation.significant_digits)
        return f"{response} = {printer.format_expression(self.equation.expression)}"

    @property
    def html(self) -> str:
        """The equation as escaped HTML. A long or bracketed name that occurs more than once is replaced by a symbol."""
        feature_names, variable_names = self.dataset.feature_names, self._variable_names
        occurrence_counts = Counter(
            expression.index
            for expression in walk_expression(self.equation.expression)
            if isinstance(expression, FeatureReference)
        )
        # As a subscript, the 2 of x2 cannot be mistaken for an exponent.
        variables = [
            re.sub(r"^<i>x(\d+)</i>$", r"<i>x</i><sub>\1</sub>", f"<i>{escape(name)}</i>") for name in variable_names
        ]
        definitions = []
        for index, name in enumerate(feature_names):
            is_long_or_bracketed = len(name) > MAX_INLINE_NAME_LENGTH or name != variable_names[index]
            is_symbol_free = {"x", f"x{index + 1}"}.isdisjoint([self._response_name, *feature_names])
            if is_long_or_bracketed and is_symbol_free and occurrence_counts[index] > 1:
                variables[index] = "<i>x</i>" if len(variables) == 1 else f"<i>x</i><sub>{index + 1}</sub>"
                definitions.append(f"{variables[index]} is {escape(name)}")
        where_clause = f", where {' and '.join(definitions)}" if definitions else ""
        return self._format_equation(HTML_SYNTAX, f"<i>{escape(self._response_name)}</i>", variables) + where_clause

    @property
    def plain_text(self) -> str:
        """The equation without markup."""
        return self._format_equation(PLAIN_SYNTAX, self._response_name, self._variable_names)

    def describe_inputs(self, language: CodeLanguage) -> str:
        """Return a description of the arguments, or for Excel the cells, that the code in `language` reads."""
        if language != "Excel":
            return self._function_generator.argument_description
        descriptions = []
        for predictor in self.dataset.predictors:
            unit_suffix = f" in {predictor.time_encoding}" if predictor.time_encoding else ""
            descriptions += [
                f"1 if {name}, else 0" if predictor.levels else name + unit_suffix for name in predictor.feature_names
            ]
        clauses = [f"{format_cell_reference(index)} is {text}" for index, text in enumerate(descriptions)]
        return "; ".join(clauses) + ("; paste at B2" if len(extract_spline_pieces(self.equation.expression)) else "")

    def generate_code(self, language: CodeLanguage, decimal_mark: str = ".") -> str:
        """Return the equation as code in `language`. `decimal_mark` applies only to Excel."""
        match language:
            case "Excel":
                return generate_excel_formula(self.equation.expression, len(self.dataset.feature_names), decimal_mark)
            case "Python":
                return self._function_generator.generate_python()
            case "C":
                return self._function_generator.generate_c()
            case "LaTeX":
                variables = [
                    format_latex_name(name) or f"{{x_{{{number}}}}}"
                    for number, name in enumerate(self._variable_names, 1)
                ]
                return self._format_equation(LATEX_SYNTAX, format_latex_name(self._response_name) or "y", variables)


@node
def get_equation_formatter(context: Context) -> EquationFormatter:
    """Return the formatter of the final model's equation."""
    return EquationFormatter(pipeline.get_equation(context), pipeline.get_dataset(context))


def format_equation_text(context: NodeResolver) -> tuple[str, str]:
    """Return the final model's equation as plain text, and its note. Both are empty if the family has no equation."""
    if not pipeline.get_fit_result(context).model.family.capabilities.has_equation:
        return "", ""
    formatter = get_equation_formatter(context)
    return formatter.plain_text, formatter.equation.note

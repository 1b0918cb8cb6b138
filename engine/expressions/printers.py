"""Formatting of expressions as text: one printer, and a `Syntax` for each target language."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from engine.expressions.evaluator import COMPARISON_FUNCTIONS
from engine.expressions.nodes import Call, Expression, FeatureReference, NumberLiteral, PiecewisePolynomial

_SPREADSHEET_SIGNIFICANT_DIGITS = 15
_BINARY_REDUCED_FUNCTIONS = ("min", "max", "and", "or")
"""Functions that take any number of arguments in a syntax tree, but exactly two in Python and C."""


class Precedence(IntEnum):
    """Operator precedence. An operand is parenthesized if its precedence is lower than its position requires."""

    SUM = 0
    QUOTIENT = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class PrintedExpression(NamedTuple):
    """Formatted text, with the precedence of its outermost operator."""

    text: str
    precedence: Precedence = Precedence.ATOM


@dataclass(frozen=True)
class Syntax:
    """The notation of one target language. Templates are `str.format` strings with a field for each argument."""

    format_function_name: Callable[[str], str]
    """Translates a `Call.function_name` that has no entry in `call_templates`."""
    call_templates: Mapping[str, str] = frozendict()
    """Templates by function or operator name. Each must delimit its arguments, which are not parenthesized."""
    format_literal: Callable[[float], str] | None = None
    """Formats a number as source code. If None, numbers are formatted for display, and fitted values are rounded."""
    scientific_template: str = "{}e{}"
    """Takes the mantissa and the exponent."""
    power_operator: str = "^"
    """An infix operator, or in a typeset syntax a template that takes the exponent."""
    multiplication_operator: str = "*"
    implicit_multiplication: str | None = None
    """In a typeset syntax, replaces `multiplication_operator` before a factor that does not start with a number."""
    division_operator: str = "/"
    minus_sign: str = "-"
    operator_padding: str = " "
    """The spacing around `+` and `-`, and after commas."""
    parentheses_template: str = "({})"
    has_tight_unary_minus: bool = False
    """Whether -x^2 means (-x)^2, as in Excel."""

    @property
    def is_typeset(self) -> bool:
        """Whether this is mathematical notation, with superscripts and implicit multiplication."""
        return bool(self.implicit_multiplication)


def _format_full_precision(value: float) -> str:
    return repr(value).removesuffix(".0")


PLAIN_SYNTAX = Syntax(format_function_name=str)

HTML_SYNTAX = Syntax(
    format_function_name=str,
    call_templates={
        "abs": "|{}|",
        "sqrt": "√({})",
        "log10": "log<sub>10</sub>({})",
        "log2": "log<sub>2</sub>({})",
        "<": "({} &lt; {})",
        "<=": "({} ≤ {})",
        ">": "({} &gt; {})",
        ">=": "({} ≥ {})",
        "!=": "({} ≠ {})",
    },
    scientific_template="{}×10<sup>{}</sup>",
    power_operator="<sup>{}</sup>",
    multiplication_operator=" × ",
    implicit_multiplication="&nbsp;",
    division_operator=" / ",
    minus_sign="−",
)

LATEX_SYNTAX = Syntax(
    format_function_name=lambda name: rf"\mathrm{{{name}}}",
    call_templates={
        "/": r"\frac{{{}}}{{{}}}",
        "abs": r"\left|{}\right|",
        "sqrt": r"\sqrt{{{}}}",
        "log10": r"\log_{{10}}\left({}\right)",
        "log2": r"\log_{{2}}\left({}\right)",
        "<=": r"({} \leq {})",
        ">=": r"({} \geq {})",
        "!=": r"({} \neq {})",
    },
    scientific_template=r"{} \times 10^{{{}}}",
    power_operator="^{{{}}}",
    multiplication_operator=r" \times ",
    implicit_multiplication=r"\,",
    parentheses_template=r"\left({}\right)",
)

EXCEL_SYNTAX = Syntax(
    format_function_name=str.upper,
    call_templates={
        "log2": "LOG({},2)",
        "floor": "INT({})",
        "ceil": "(-INT(-({})))",
        "and": "(AND({},{})*1)",
        "or": "(OR({},{})*1)",
        "not": "(NOT({})*1)",
        **{name: f"(({{}}{name.replace('!=', '<>')}{{}})*1)" for name in COMPARISON_FUNCTIONS},
    },
    format_literal=lambda value: f"{value:.{_SPREADSHEET_SIGNIFICANT_DIGITS}G}",
    operator_padding="",
    has_tight_unary_minus=True,
)

_NUMPY_FUNCTION_NAMES = frozendict({
    "ln": "log", "if": "where", "min": "minimum", "max": "maximum",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
})  # fmt: skip
PYTHON_SYNTAX = Syntax(
    format_function_name=lambda name: "special.erf" if name == "erf" else f"np.{_NUMPY_FUNCTION_NAMES.get(name, name)}",
    call_templates={
        "and": "(np.logical_and({}, {}) * 1.0)",
        "or": "(np.logical_or({}, {}) * 1.0)",
        "not": "(({} == 0) * 1.0)",
        **{name: f"(({{}} {'==' if name == '=' else name} {{}}) * 1.0)" for name in COMPARISON_FUNCTIONS},
    },
    format_literal=_format_full_precision,
    power_operator="**",
    multiplication_operator=" * ",
    division_operator=" / ",
)

C_SYNTAX = Syntax(
    format_function_name=lambda name: {"ln": "log", "abs": "fabs", "min": "fmin", "max": "fmax"}.get(name, name),
    call_templates={
        "^": "pow({}, {})",
        "sign": "(double)(({0} > 0) - ({0} < 0))",
        "if": "({} ? {} : {})",
        "and": "(double)({} && {})",
        "or": "(double)({} || {})",
        "not": "(double)({} == 0)",
        **{name: f"(double)({{}} {'==' if name == '=' else name} {{}})" for name in COMPARISON_FUNCTIONS},
    },
    format_literal=repr,
    multiplication_operator=" * ",
    division_operator=" / ",
)


def _split_sign(expression: Expression) -> tuple[bool, Expression]:
    """Return whether `expression` starts with a minus sign, and the expression without that sign."""
    match expression:
        case NumberLiteral(value, is_fitted) if math.copysign(1, value) < 0:
            return True, NumberLiteral(-value, is_fitted)
        case Call("neg", (operand,)):
            is_negative, unsigned_operand = _split_sign(operand)
            return not is_negative, unsigned_operand
        case Call("*" | "/" as operator, (first_operand, *other_operands)):
            is_negative, unsigned_operand = _split_sign(first_operand)
            return is_negative, Call(operator, (unsigned_operand, *other_operands))
    return False, expression


def _has_leading_power(expression: Expression) -> bool:
    """Return whether `expression` is a power, or a product or quotient whose leftmost factor is a power."""
    while isinstance(expression, Call) and expression.function_name in ("*", "/"):
        expression = expression.arguments[0]
    return isinstance(expression, Call) and expression.function_name == "^"


@dataclass(frozen=True)
class ExpressionPrinter:
    """Formats expressions in one syntax, with minimal parentheses.

    The order of operations is preserved, so that exported code has the same rounding errors as the fitted model.
    """

    syntax: Syntax
    variable_names: Sequence[str]
    """The text to print for each `FeatureReference.index`."""
    format_spline: Callable[[PiecewisePolynomial, str], str]
    """Formats a spline, given the text of its argument."""
    significant_digits: int = 6
    """The precision of fitted values in a syntax that has no `format_literal`."""

    def format_expression(self, expression: Expression, term_separator: str | None = None) -> str:
        """Return `expression` as text.

        `term_separator`, such as a line break, goes between the terms of the outermost sum.

        Raises:
            TypeError: If `expression` contains an `Identifier` or a `StringLiteral`.
        """
        if term_separator and isinstance(expression, Call) and expression.function_name == "+":
            return self._format_sum(expression, term_separator).text
        return self._format_node(expression).text

    def _format_operand(self, operand: Expression, min_precedence: Precedence) -> str:
        """Return `operand` as text, in parentheses if its precedence is below `min_precedence`."""
        text, precedence = self._format_node(operand)
        return text if precedence >= min_precedence else self.syntax.parentheses_template.format(text)

    def _format_arguments(self, arguments: Sequence[Expression], separator: str) -> str:
        """Return `arguments` joined by `separator`, in parentheses."""
        return self.syntax.parentheses_template.format(separator.join(map(self.format_expression, arguments)))

    def _format_node(self, node: Expression) -> PrintedExpression:
        is_negative, node = _split_sign(node)
        if is_negative:
            return self._format_negation(node)
        match node:
            case NumberLiteral():
                return self._format_number(node)
            case FeatureReference(index):
                return PrintedExpression(self.variable_names[index])
            case PiecewisePolynomial(argument):
                return PrintedExpression(self.format_spline(node, self.format_expression(argument)))
            case Call():
                return self._format_call(node)
        raise TypeError(f"Cannot format node {node!r}: expected a number, a feature reference, a spline or a call.")

    def _format_number(self, literal: NumberLiteral) -> PrintedExpression:
        syntax = self.syntax
        value = float(literal.value)
        if syntax.format_literal:
            return PrintedExpression(syntax.format_literal(value))
        if value == math.pi and syntax.is_typeset:
            return PrintedExpression(r"\pi " if syntax is LATEX_SYNTAX else "π")
        numeral = f"{value:.{self.significant_digits}g}" if literal.is_fitted else _format_full_precision(value)
        mantissa, _, exponent = numeral.partition("e")
        if not exponent:
            return PrintedExpression(mantissa)
        text = syntax.scientific_template.format(mantissa, str(int(exponent)).replace("-", syntax.minus_sign))
        return PrintedExpression(text, Precedence.PRODUCT if syntax.is_typeset else Precedence.ATOM)

    def _format_negation(self, operand: Expression) -> PrintedExpression:
        needs_parentheses = self.syntax.has_tight_unary_minus and _has_leading_power(operand)
        text = self._format_operand(operand, Precedence.ATOM if needs_parentheses else Precedence.QUOTIENT)
        return PrintedExpression(self.syntax.minus_sign + text, Precedence.SUM)

    def _format_call(self, call: Call) -> PrintedExpression:
        name, arguments = call.function_name, call.arguments
        if name == "in":
            equalities = tuple(Call("=", (arguments[0], member)) for member in arguments[1:])
            return self._format_call(Call("or", equalities))
        if name in ("+", "*", *_BINARY_REDUCED_FUNCTIONS) and len(arguments) == 1:
            return self._format_node(arguments[0])
        if name in _BINARY_REDUCED_FUNCTIONS and len(arguments) > 2:
            return self._format_call(Call(name, (Call(name, arguments[:-1]), arguments[-1])))
        if name in self.syntax.call_templates:
            text = self.syntax.call_templates[name].format(*map(self.format_expression, arguments))
            return PrintedExpression(text, Precedence.POWER if name == "/" else Precedence.ATOM)
        match name:
            case "+" | "-":
                return self._format_sum(call, self.syntax.operator_padding)
            case "*":
                return self._format_product(arguments)
            case "/":
                numerator = self._format_operand(arguments[0], Precedence.QUOTIENT)
                denominator = self._format_operand(arguments[1], Precedence.POWER)
                return PrintedExpression(numerator + self.syntax.division_operator + denominator, Precedence.QUOTIENT)
            case "^":
                return self._format_power(*arguments)
        if name in COMPARISON_FUNCTIONS:
            return PrintedExpression(self._format_arguments(arguments, f" {name} "))
        argument_list = self._format_arguments(arguments, f",{self.syntax.operator_padding}")
        return PrintedExpression(self.syntax.format_function_name(name) + argument_list)

    def _format_sum(self, call: Call, term_separator: str) -> PrintedExpression:
        """Format a sum or a difference, merging the sign of each term into the operator before it."""
        first_term, *other_terms = call.arguments
        if not other_terms:
            return self._format_node(first_term)
        term_texts = [self.format_expression(first_term)]
        for term in other_terms:
            is_negative, unsigned_term = _split_sign(term)
            sign = self.syntax.minus_sign if is_negative != (call.function_name == "-") else "+"
            term_text = self._format_operand(unsigned_term, Precedence.QUOTIENT)
            term_texts.append(sign + self.syntax.operator_padding + term_text)
        return PrintedExpression(term_separator.join(term_texts), Precedence.SUM)

    def _format_product(self, factors: Sequence[Expression]) -> PrintedExpression:
        # With implicit multiplication, "a / b c" is ambiguous, so a leading quotient needs parentheses.
        text = self._format_operand(factors[0], Precedence.PRODUCT if self.syntax.is_typeset else Precedence.QUOTIENT)
        for factor in factors[1:]:
            factor_text = self._format_operand(factor, Precedence.PRODUCT)
            has_leading_number = factor_text[0].isdigit() or factor_text.startswith(r"\frac")
            implicit_operator = None if has_leading_number else self.syntax.implicit_multiplication
            text += (implicit_operator or self.syntax.multiplication_operator) + factor_text
        return PrintedExpression(text, Precedence.PRODUCT)

    def _format_power(self, base: Expression, exponent: Expression) -> PrintedExpression:
        if self.syntax.is_typeset:
            exponent_text = self.syntax.power_operator.format(self.format_expression(exponent))
        else:
            exponent_text = self.syntax.power_operator + self._format_operand(exponent, Precedence.ATOM)
        return PrintedExpression(self._format_operand(base, Precedence.ATOM) + exponent_text, Precedence.POWER)

"""Syntax tree nodes, built by the parser from user input and by fitted models for their equations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class NumberLiteral:
    """A numeric constant."""

    value: float
    is_fitted: bool = False
    """Whether the value is an estimate, which may be rounded for display. Other values are printed in full."""


@dataclass(frozen=True)
class StringLiteral:
    """A text constant, without its quotes."""

    value: str


@dataclass(frozen=True)
class Identifier:
    """The name of a column or a parameter, as the user typed it."""

    name: str


@dataclass(frozen=True)
class FeatureReference:
    """A reference to one row of the feature matrix `x`, which has shape (feature_count, row_count)."""

    index: int


@dataclass(frozen=True)
class Call:
    """An application of an operator (`+ - * / ^`, `neg`, a comparison) or a function (`exp`, `ln`, `log10`, …).

    `+` and `*` take any number of arguments.
    """

    function_name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class PiecewisePolynomial:
    """A spline in the local power basis.

    From `breakpoints[i]` to the next breakpoint, its value is Σ coefficients[i][k] · (argument − breakpoints[i])^k.
    The first piece also applies below the first breakpoint.
    """

    argument: Expression
    breakpoints: tuple[float, ...]
    coefficients: tuple[tuple[float, ...], ...]


Expression = NumberLiteral | StringLiteral | Identifier | FeatureReference | Call | PiecewisePolynomial


def walk_expression(expression: Expression) -> Iterator[Expression]:
    """Yield `expression` and all its descendants in pre-order, so that leaves appear from left to right."""
    yield expression
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk_expression(argument)
    elif isinstance(expression, PiecewisePolynomial):
        yield from walk_expression(expression.argument)


def collect_identifier_names(expression: Expression) -> tuple[str, ...]:
    """Return the distinct identifiers of `expression`, in order of first occurrence."""
    return tuple(dict.fromkeys(node.name for node in walk_expression(expression) if isinstance(node, Identifier)))


def substitute_leaves(expression: Expression, map_leaf: Callable[[Expression], Expression]) -> Expression:
    """Return a copy of `expression` with each literal, identifier and feature reference passed through `map_leaf`."""
    if isinstance(expression, Call):
        arguments = tuple(substitute_leaves(argument, map_leaf) for argument in expression.arguments)
        return Call(expression.function_name, arguments)
    if isinstance(expression, PiecewisePolynomial):
        return replace(expression, argument=substitute_leaves(expression.argument, map_leaf))
    return map_leaf(expression)

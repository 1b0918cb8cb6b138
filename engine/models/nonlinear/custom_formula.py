"""Parsing of a user's formula into a model definition, with its identifiers resolved to predictors and parameters."""

import math
from collections.abc import Sequence
from functools import lru_cache

from engine import limits
from engine.errors import require
from engine.expressions.evaluator import ELEMENTWISE_FUNCTIONS
from engine.expressions.formula import LEFT_HAND_SIDE_PATTERN, PREDICTOR_NAME_PATTERN
from engine.expressions.nodes import (
    Call,
    Expression,
    FeatureReference,
    Identifier,
    NumberLiteral,
    StringLiteral,
    collect_identifier_names,
    substitute_leaves,
    walk_expression,
)
from engine.expressions.parser import parse_expression
from engine.models.nonlinear.algebra import build_call, collect_predictor_indices
from engine.models.nonlinear.definition import ModelDefinition, ParameterDefinition
from engine.models.settings import FORMULA_KEY

MAX_LITERAL_EXPONENT = 700
"""Caps n in the constant e^n, because `math.exp` overflows above about 709."""


def _parse_right_hand_side(formula: str, predictor_names: Sequence[str]) -> Expression:
    """Parse `formula` without its optional left-hand side, and require that it can be evaluated row by row."""
    require(formula.strip(), "Type a formula, such as a*exp(-k*x) + c.")
    expression = parse_expression(LEFT_HAND_SIDE_PATTERN.sub("", formula), (*predictor_names, "e"))
    if isinstance(expression, Call) and expression.function_name == "=":
        require(
            isinstance(expression.arguments[0], Identifier),
            "Only y can stand left of “=”. To fit a function of y, compute a column.",
        )
        expression = expression.arguments[1]
    for node in walk_expression(expression):
        is_aggregate = isinstance(node, Call) and node.function_name not in ELEMENTWISE_FUNCTIONS
        require(
            not (is_aggregate or isinstance(node, StringLiteral)),
            "Text, and summaries such as mean(…), belong in a computed column and not in a curve.",
        )
    return expression


def _match_predictors(identifiers: Sequence[str], predictor_names: Sequence[str]) -> dict[str, int]:
    """Map the `identifiers` that denote predictors to their indices in `predictor_names`.

    A predictor is written as x, as x1, x2, …, or as its column name. Column names are also matched case-insensitively
    unless the formula uses the x notation.
    """
    exact_matches = {name: predictor_names.index(name) for name in identifiers if name in predictor_names}
    matches = {name: int(name[1:] or 1) - 1 for name in identifiers if PREDICTOR_NAME_PATTERN.fullmatch(name)}
    matches |= exact_matches
    if len(predictor_names) == 1:
        # A single predictor needs one name. The precedence is x, the column name, x1; the others become parameters.
        matches = {name: 0 for name in matches if name.lower() == "x"} or exact_matches or matches
    if matches != exact_matches:
        return matches
    unmatched = {name.lower(): index for index, name in enumerate(predictor_names) if name not in exact_matches}
    return {name: unmatched[name.lower()] for name in identifiers if name.lower() in unmatched} | exact_matches


def _resolve_predictors(expression: Expression, predictor_names: Sequence[str]) -> Expression:
    """Replace the identifiers that denote predictors with feature references."""
    references: dict[Expression, Expression] = {}
    for name, index in _match_predictors(collect_identifier_names(expression), predictor_names).items():
        require(
            index < len(predictor_names),
            f"The formula uses {name}, but the predictors are only {', '.join(predictor_names)}.",
        )
        references[Identifier(name)] = FeatureReference(index)
    return substitute_leaves(expression, lambda leaf: references.get(leaf, leaf))


def _resolve_euler_number(expression: Expression) -> Expression:
    """Replace e^u with exp(u). Any other e remains a parameter, as in a + b·x + … + e·x⁴."""
    if not isinstance(expression, Call):
        return expression
    arguments = tuple(map(_resolve_euler_number, expression.arguments))
    if expression.function_name != "^" or arguments[0] != Identifier("e"):
        return Call(expression.function_name, arguments)
    if isinstance(exponent := arguments[1], NumberLiteral):
        return NumberLiteral(math.exp(min(exponent.value, MAX_LITERAL_EXPONENT)))
    return build_call("exp", exponent)


@lru_cache(maxsize=32)
def parse_custom_formula(formula: str, predictor_names: tuple[str, ...]) -> ModelDefinition:
    """Parse `formula` into a definition whose parameters are all its identifiers that do not denote a predictor.

    Raises:
        InputError: If `formula` is malformed, has no predictor, or has no parameters or too many.
    """
    expression = _parse_right_hand_side(formula, predictor_names)
    expression = _resolve_euler_number(_resolve_predictors(expression, predictor_names))
    predictor_symbols = "x" if len(predictor_names) == 1 else "x1, x2, …"
    require(
        collect_predictor_indices(expression),
        f"The formula has no predictor in it. Write {predictor_symbols} for {', '.join(predictor_names)}.",
    )
    parameter_names = collect_identifier_names(expression)
    require(parameter_names, "The formula has no parameters to fit. Give them names, as in a*x + b.")
    limits.require_at_most(len(parameter_names), limits.MAX_FORMULA_PARAMETERS, "parameters in the formula")

    spellings = {name.lower(): name for name in parameter_names}
    return ModelDefinition(
        key=FORMULA_KEY,
        title="Own formula",
        name="the formula",
        formula=formula,
        parameters=tuple(map(ParameterDefinition, parameter_names)),
        custom_expression=expression,
        plateau_names=(spellings["bottom"], spellings["top"]) if {"bottom", "top"} <= spellings.keys() else None,
    )

"""Formulas in x, or in x1, x2, …: a model with parameters, or the true function of a simulation, which has none."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.errors import InputError, require
from engine.expressions.evaluator import ELEMENTWISE_FUNCTIONS, UNARY_FUNCTIONS, evaluate_expression
from engine.expressions.nodes import (
    Call,
    Expression,
    FeatureReference,
    Identifier,
    StringLiteral,
    collect_identifier_names,
    substitute_leaves,
    walk_expression,
)
from engine.expressions.parser import parse_expression

LEFT_HAND_SIDE_PATTERN = re.compile(r"^\s*(y|f\s*\([^()]*\))\s*=", re.IGNORECASE)
"""Matches a leading `y =` or `f(x) =`."""
PREDICTOR_NAME_PATTERN = re.compile("x([1-9][0-9]{0,5})?", re.IGNORECASE)


@dataclass(frozen=True)
class Formula:
    """A parsed function of the predictors."""

    expression: Expression
    """The syntax tree. Predictors are `FeatureReference` nodes, and parameters are `Identifier` nodes."""
    predictor_names: tuple[str, ...]
    """Either x alone, or x1 up to the highest-numbered predictor that the formula uses."""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The distinct parameter names, in order of first appearance."""
        return collect_identifier_names(self.expression)

    def evaluate_or_nan(self, x: FloatArray) -> FloatArray:
        """Evaluate the formula at `x`, of shape (predictor_count, ...), and return an array of shape `x.shape[1:]`.

        The result is NaN where the formula is undefined or its magnitude exceeds `limits.MAX_MAGNITUDE`.
        """
        values = evaluate_expression(
            self.expression, lambda leaf: x[leaf.index] if isinstance(leaf, FeatureReference) else np.nan
        )
        values = values + np.zeros(x.shape[1:])  # Broadcast the value of a constant formula.
        return np.where(np.abs(values) <= limits.MAX_MAGNITUDE, values, np.nan)

    def __call__(self, x: FloatArray) -> FloatArray:
        """Evaluate like `evaluate_or_nan`, but raise an `InputError` that names the first point with a NaN result."""
        values = self.evaluate_or_nan(x)
        is_undefined = np.isnan(values)
        if is_undefined.any():
            point = x.reshape(len(x), -1)[:, is_undefined.argmax()]
            coordinates = zip(self.predictor_names, point, strict=False)
            location = ", ".join(f"{name} = {value:.6g}" for name, value in coordinates)
            raise InputError(f"The formula is undefined or too large at {location}. Change it or the range.")
        return values


@lru_cache(maxsize=32)
def parse_model_formula(text: str) -> Formula:
    """Parse a formula in which every identifier other than a predictor is a parameter.

    `text` may start with `y =` or `f(x) =`.

    Raises:
        InputError: If `text` has a syntax error, needs a table to be evaluated, or mixes x with x1, x2, ….
    """
    expression = parse_expression(LEFT_HAND_SIDE_PATTERN.sub("", text))
    require(
        not any(map(_needs_table, walk_expression(expression))),
        "Text, and summaries such as mean(…), belong in a computed column and not in a curve.",
    )
    used_predictors = {
        name.lower() for name in collect_identifier_names(expression) if PREDICTOR_NAME_PATTERN.fullmatch(name)
    }
    predictor_numbers = [int(name[1:]) for name in used_predictors - {"x"}]
    require(not predictor_numbers or "x" not in used_predictors, "Use either x alone, or x1, x2, … in a formula.")
    predictor_count = max(predictor_numbers, default=1)
    limits.require_at_most(predictor_count, limits.MAX_FORMULA_PREDICTORS, "predictors in the formula")

    def resolve_predictor(leaf: Expression) -> Expression:
        if isinstance(leaf, Identifier) and leaf.name.lower() in used_predictors:
            return FeatureReference(int(leaf.name[1:] or 1) - 1)
        return leaf

    predictor_names = tuple(f"x{index + 1}" for index in range(predictor_count)) if predictor_numbers else ("x",)
    return Formula(substitute_leaves(expression, resolve_predictor), predictor_names)


@lru_cache(maxsize=32)
def parse_true_function(text: str) -> Formula:
    """Parse the true function of a simulation, and raise an `InputError` if it has a parameter.

    With no parameter names to distinguish, parsing is case-insensitive, so `E` is Euler's number.
    """
    formula = parse_model_formula(text.lower())
    if unknown_names := formula.parameter_names:
        raise InputError(
            f"The formula has no “{unknown_names[0]}”. It knows x (or x1, x2, …), pi, e, {', '.join(UNARY_FUNCTIONS)}."
        )
    return formula


def _needs_table(node: Expression) -> bool:
    """Return whether `node` is text or an aggregate, which only a computed column can evaluate."""
    if isinstance(node, Call):
        return node.function_name not in ELEMENTWISE_FUNCTIONS
    return isinstance(node, StringLiteral)

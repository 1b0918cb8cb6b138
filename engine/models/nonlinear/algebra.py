"""Symbolic algebra on expression trees: simplification, differentiation and detection of linear parameters."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from engine.expressions.nodes import Call, Expression, FeatureReference, Identifier, NumberLiteral, walk_expression

ZERO, ONE, TWO = NumberLiteral(0.0), NumberLiteral(1.0), NumberLiteral(2.0)


def build_call(function_name: str, *arguments: Expression) -> Expression:
    """Build a call of a function or operator, without simplification."""
    return Call(function_name, arguments)


def _build_variadic_call(operator: str, operands: Sequence[Expression], identity: Expression) -> Expression:
    """Apply `operator` to the `operands` that differ from its `identity` element."""
    operands = [operand for operand in operands if operand != identity] or [identity]
    return build_call(operator, *operands) if len(operands) > 1 else operands[0]


def build_sum(*terms: Expression) -> Expression:
    """Build the sum of `terms`, omitting zeros."""
    return _build_variadic_call("+", terms, ZERO)


def build_product(*factors: Expression) -> Expression:
    """Build the product of `factors`, omitting ones. A zero factor gives `ZERO`."""
    return ZERO if ZERO in factors else _build_variadic_call("*", factors, ONE)


def build_negation(operand: Expression) -> Expression:
    """Build `-operand`, simplifying -0 to 0."""
    return ZERO if operand == ZERO else build_call("neg", operand)


def build_quotient(numerator: Expression, denominator: Expression) -> Expression:
    """Build `numerator / denominator`, simplifying 0/u to 0 and u/1 to u."""
    return numerator if numerator == ZERO or denominator == ONE else build_call("/", numerator, denominator)


def build_power(base: Expression, exponent: Expression) -> Expression:
    """Build `base ^ exponent`, simplifying u^1 to u."""
    return base if exponent == ONE else build_call("^", base, exponent)


SIMPLIFYING_BUILDERS: Mapping[str, Callable[..., Expression]] = frozendict(
    {"+": build_sum, "*": build_product, "neg": build_negation, "/": build_quotient, "^": build_power}
)


def substitute_and_simplify(expression: Expression, replacements: Mapping[str, Expression]) -> Expression:
    """Replace the identifiers named in `replacements`, and remove the redundant zeros and ones that result."""
    if not isinstance(expression, Call):
        return replacements.get(expression.name, expression) if isinstance(expression, Identifier) else expression
    arguments = tuple(substitute_and_simplify(argument, replacements) for argument in expression.arguments)
    builder = SIMPLIFYING_BUILDERS.get(expression.function_name)
    return builder(*arguments) if builder else Call(expression.function_name, arguments)


def collect_predictor_indices(expression: Expression) -> set[int]:
    """Return the indices of the predictors that `expression` references."""
    return {node.index for node in walk_expression(expression) if isinstance(node, FeatureReference)}


def find_calls(expression: Expression, *function_names: str) -> list[Call]:
    """Return the calls of any of `function_names` in `expression`, in pre-order."""
    nodes = walk_expression(expression)
    return [node for node in nodes if isinstance(node, Call) and node.function_name in function_names]


def split_additive_terms(expression: Expression) -> list[Expression]:
    """Return the top-level terms of `expression`, without their signs.

    Factors that do not depend on x are distributed, so a·(f(x) − g(x)) gives a·f(x) and a·g(x).
    """
    if isinstance(expression, Call) and expression.function_name in ("+", "neg"):
        return [term for argument in expression.arguments for term in split_additive_terms(argument)]
    if isinstance(expression, Call) and expression.function_name == "*":
        varying_factors = [factor for factor in expression.arguments if collect_predictor_indices(factor)]
        if len(varying_factors) == 1 and len(terms := split_additive_terms(varying_factors[0])) > 1:
            constant_factors = [factor for factor in expression.arguments if factor not in varying_factors]
            return [build_product(*constant_factors, term) for term in terms]
    return [expression]


def _build_one_minus_square(u: Expression) -> Expression:
    return build_sum(ONE, build_negation(build_power(u, TWO)))


DERIVATIVE_RULES: Mapping[str, Callable[[Expression], Expression]] = frozendict(
    exp=lambda u: build_call("exp", u),
    ln=lambda u: build_quotient(ONE, u),
    log10=lambda u: build_quotient(NumberLiteral(1 / math.log(10)), u),
    log2=lambda u: build_quotient(NumberLiteral(1 / math.log(2)), u),
    sqrt=lambda u: build_quotient(NumberLiteral(0.5), build_call("sqrt", u)),
    sin=lambda u: build_call("cos", u),
    cos=lambda u: build_negation(build_call("sin", u)),
    tan=lambda u: build_power(build_call("cos", u), NumberLiteral(-2.0)),
    asin=lambda u: build_power(_build_one_minus_square(u), NumberLiteral(-0.5)),
    acos=lambda u: build_negation(build_power(_build_one_minus_square(u), NumberLiteral(-0.5))),
    atan=lambda u: build_quotient(ONE, build_sum(ONE, build_power(u, TWO))),
    sinh=lambda u: build_call("cosh", u),
    cosh=lambda u: build_call("sinh", u),
    tanh=lambda u: build_power(build_call("cosh", u), NumberLiteral(-2.0)),
    asinh=lambda u: build_power(build_sum(ONE, build_power(u, TWO)), NumberLiteral(-0.5)),
    acosh=lambda u: build_power(build_negation(_build_one_minus_square(u)), NumberLiteral(-0.5)),
    atanh=lambda u: build_quotient(ONE, _build_one_minus_square(u)),
    erf=lambda u: build_product(
        NumberLiteral(2 / math.sqrt(math.pi)), build_call("exp", build_negation(build_power(u, TWO)))
    ),
    abs=lambda u: build_call("sign", u),
)
"""f′(u) for each unary function f. The unlisted functions are piecewise constant, so their derivative is zero."""


def differentiate(expression: Expression, parameter_name: str) -> Expression:
    """Return the partial derivative of `expression` with respect to `parameter_name`."""
    if not isinstance(expression, Call):
        return ONE if expression == Identifier(parameter_name) else ZERO
    arguments = expression.arguments
    derivatives = [differentiate(argument, parameter_name) for argument in arguments]
    if all(derivative == ZERO for derivative in derivatives):
        return ZERO
    match expression.function_name:
        case "+":
            return build_sum(*derivatives)
        case "neg":
            return build_negation(derivatives[0])
        case "*":
            terms = (
                build_product(derivative, *arguments[:index], *arguments[index + 1 :])
                for index, derivative in enumerate(derivatives)
            )
            return build_sum(*terms)
        case "/":
            # (u/v)′ = (u′ − v′·(u/v))/v reuses the quotient, which is evaluated anyway.
            numerator = build_sum(derivatives[0], build_product(build_negation(derivatives[1]), expression))
            return build_quotient(numerator, arguments[1])
        case "^":
            base, exponent = arguments
            # For a fitted exponent, u^(v − 1) is written as u^v/u, because a power is the most expensive operation.
            reduced_power = (
                build_power(base, NumberLiteral(exponent.value - 1))
                if isinstance(exponent, NumberLiteral)
                else build_quotient(expression, base)
            )
            return build_sum(
                build_product(derivatives[0], exponent, reduced_power),
                build_product(derivatives[1], expression, build_call("ln", base)),
            )
        case "if":
            return build_call("if", arguments[0], derivatives[1], derivatives[2])
        case "min" | "max":
            # The derivative is that of the argument which attains the extremum.
            active_derivative = derivatives[-1]
            for argument, derivative in zip(arguments[:-1], derivatives, strict=False):
                is_active = build_call("=", argument, expression)
                active_derivative = build_call("if", is_active, derivative, active_derivative)
            return active_derivative
        case function_name if function_name in DERIVATIVE_RULES:
            return build_product(derivatives[0], DERIVATIVE_RULES[function_name](arguments[0]))
    return ZERO


def compute_polynomial_degree(expression: Expression, variable_names: Collection[str]) -> float:
    """Return the total degree of `expression` in `variable_names`, or infinity if it is not a polynomial in them."""
    if not isinstance(expression, Call):
        return isinstance(expression, Identifier) and expression.name in variable_names
    degrees = [compute_polynomial_degree(argument, variable_names) for argument in expression.arguments]
    if expression.function_name == "*":
        return sum(degrees)
    # A variable must not occur in a denominator, in a condition, or in any argument of another function.
    restricted_degrees = {"+": [], "neg": [], "/": degrees[1:], "if": degrees[:1]}
    return math.inf if any(restricted_degrees.get(expression.function_name, degrees)) else max(degrees)


def find_linear_parameters(expression: Expression, candidate_names: Iterable[str]) -> tuple[str, ...]:
    """Return a maximal subset of `candidate_names` in which `expression` is jointly linear.

    The selection is greedy: of two parameters that multiply each other, only the first is included.
    """
    linear_names: tuple[str, ...] = ()
    for name in candidate_names:
        if compute_polynomial_degree(expression, (*linear_names, name)) <= 1:
            linear_names += (name,)
    return linear_names

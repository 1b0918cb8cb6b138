"""A recursive-descent parser for formulas."""

import math
import re
from collections.abc import Callable, Collection

from engine import limits
from engine.errors import InputError, require
from engine.expressions.evaluator import BOOLEAN_FUNCTIONS, COMPARISON_FUNCTIONS, UNARY_FUNCTIONS
from engine.expressions.lexer import Token, tokenize
from engine.expressions.nodes import Call, Expression, Identifier, NumberLiteral, StringLiteral

_NAMED_CONSTANTS = frozendict({"pi": math.pi, "Pi": math.pi, "PI": math.pi, "π": math.pi, "e": math.e})
"""A capital E is not a constant, so that it can name an energy or an effect."""
_FUNCTION_ALIASES = frozendict({
    "log": "ln", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arcsinh": "asinh", "arccosh": "acosh",
    "arctanh": "atanh", "average": "mean", "stdev": "sd", "std": "sd", "power": "pow", "ifelse": "if",
})  # fmt: skip
_CLOSING_BRACKETS = frozendict({"(": ")", "[": "]"})
_OPENING_BRACKETS = tuple(_CLOSING_BRACKETS)
_IDENTIFIER_KINDS = ("identifier", "quoted_identifier")

AGGREGATE_NAMES = ("mean", "median", "sd", "sum", "count", "lowest", "highest")
"""Functions that reduce a column to one value. An optional second argument is a condition that selects the rows."""
_EXTREMUM_AGGREGATE_NAMES = frozendict({"min": "lowest", "max": "highest"})
"""`min` and `max` of several values are elementwise. Of one value and an optional condition, they are aggregates."""
_AGGREGATE_ALIASES = tuple(alias for alias, name in _FUNCTION_ALIASES.items() if name in AGGREGATE_NAMES)
AGGREGATE_CALL_PATTERN = re.compile(
    rf"({'|'.join([*AGGREGATE_NAMES, *_EXTREMUM_AGGREGATE_NAMES, *_AGGREGATE_ALIASES])})\s*[(\[]", re.IGNORECASE
)
"""Finds a possible call of an aggregate in unparsed text."""

ARGUMENT_COUNTS = frozendict(
    {
        **dict.fromkeys(UNARY_FUNCTIONS, range(1, 2)),
        **dict.fromkeys(_EXTREMUM_AGGREGATE_NAMES, range(1, limits.MAX_FORMULA_LENGTH)),
        **dict.fromkeys(AGGREGATE_NAMES, range(1, 3)),
        "pow": range(2, 3),
        "if": range(3, 4),
        "missing": range(1, 2),
        "contains": range(2, 3),
    }
)
"""The valid argument counts of each function."""


def parse_expression(text: str, column_names: Collection[str] = ()) -> Expression:
    """Parse `text` into a syntax tree.

    A name that is neither a function nor a constant becomes an `Identifier`, and `column_names` shadow the constants.
    Subtraction is represented as a sum with a `neg` term, so that a long difference does not produce a deep tree.

    Raises:
        InputError: If `text` has a syntax error, is too long, or is nested too deeply.
    """
    limits.require_at_most(len(text), limits.MAX_FORMULA_LENGTH, "characters in the formula")
    parser = _Parser(text, column_names)
    expression = parser.parse_or()
    if parser.next_token.kind != "end":
        raise parser.make_syntax_error("an operator")
    return expression


def is_condition(expression: Expression) -> bool:
    """Return whether the outermost operation of `expression` gives a truth value."""
    return isinstance(expression, Call) and expression.function_name in (*BOOLEAN_FUNCTIONS, "contains")


def _join_operands(operator: str, operands: list[Expression]) -> Expression:
    """Return a call of `operator` on `operands`, or the operand itself if there is only one."""
    return operands[0] if len(operands) == 1 else Call(operator, tuple(operands))


class _Parser:
    """The state of one parse. The grammar rules are listed from the lowest precedence to the highest."""

    def __init__(self, text: str, column_names: Collection[str]) -> None:
        self.token_stack = [Token("end"), *reversed(list(tokenize(text, column_names)))]
        self.column_names = column_names
        self.depth = 0

    @property
    def next_token(self) -> Token:
        """The first token that has not been consumed."""
        return self.token_stack[-1]

    def is_at_symbol(self, *symbols: str) -> bool:
        """Return whether the next token is one of `symbols`."""
        return self.next_token.kind == "symbol" and self.next_token.text in symbols

    def accept_symbol(self, *symbols: str) -> str:
        """Consume and return the next token's text if it is one of `symbols`. Otherwise return an empty string."""
        return self.token_stack.pop().text if self.is_at_symbol(*symbols) else ""

    def make_syntax_error(self, expected: str) -> InputError:
        """Return an error that reports the next token where `expected` should be."""
        actual = "ends" if self.next_token.kind == "end" else f"has “{self.next_token.text}”"
        hint = " Write decimals with a point." if self.is_at_symbol(",") else ""
        return InputError(f"The formula {actual} where {expected} should be.{hint}")

    def increase_depth(self) -> None:
        """Enter one level of nesting. The depth limit keeps recursion over the tree from overflowing the stack."""
        self.depth += 1
        limits.require_at_most(self.depth, limits.MAX_FORMULA_DEPTH, "levels of nesting in the formula")

    def parse_nested(self, parse_rule: Callable[[], Expression]) -> Expression:
        """Apply `parse_rule` one nesting level deeper."""
        self.increase_depth()
        expression = parse_rule()
        self.depth -= 1
        return expression

    def parse_bracketed(self, *separators: str) -> list[Expression]:
        """Parse an opening bracket, expressions separated by any of `separators`, and the matching closing bracket."""
        closing_bracket = _CLOSING_BRACKETS[self.accept_symbol(*_OPENING_BRACKETS)]
        self.increase_depth()
        expressions = [self.parse_or()]
        while self.accept_symbol(*separators):
            expressions.append(self.parse_or())
        self.depth -= 1
        if not self.accept_symbol(closing_bracket):
            raise self.make_syntax_error("a closing bracket")
        return expressions

    def parse_or(self) -> Expression:
        """Parse a disjunction, which is the start rule of the grammar."""
        conditions = [self.parse_and()]
        while self.accept_symbol("or"):
            conditions.append(self.parse_and())
        return _join_operands("or", conditions)

    def parse_and(self) -> Expression:
        """Parse a conjunction."""
        conditions = [self.parse_comparison()]
        while self.accept_symbol("and"):
            conditions.append(self.parse_comparison())
        return _join_operands("and", conditions)

    def parse_comparison(self) -> Expression:
        """Parse a negation, a membership test or a chain of comparisons: `1 < x < 5` means `1 < x and x < 5`."""
        if self.accept_symbol("not"):
            return Call("not", (self.parse_nested(self.parse_comparison),))
        left = self.parse_sum()
        if self.is_at_symbol("in", "not"):
            return self.parse_membership(left)
        comparisons: list[Expression] = []
        while operator := self.accept_symbol(*COMPARISON_FUNCTIONS):
            right = self.parse_sum()
            comparisons.append(Call(operator, (left, right)))
            left = right
        return _join_operands("and", comparisons) if comparisons else left

    def parse_membership(self, operand: Expression) -> Expression:
        """Parse the `in (…)` or `not in (…)` that follows `operand`."""
        is_negated = bool(self.accept_symbol("not"))
        if not (self.accept_symbol("in") and self.is_at_symbol(*_OPENING_BRACKETS)):
            raise self.make_syntax_error('a list such as in ("a", "b")')
        membership = Call("in", (operand, *self.parse_bracketed(",")))
        return Call("not", (membership,)) if is_negated else membership

    def parse_sum(self) -> Expression:
        """Parse terms joined by `+` or `-`."""
        terms = [self.parse_product()]
        while operator := self.accept_symbol("+", "-"):
            term = self.parse_product()
            terms.append(term if operator == "+" else Call("neg", (term,)))
        return _join_operands("+", terms)

    def parse_product(self) -> Expression:
        """Parse factors joined by `*`, `/` or implicit multiplication, as in `2x`."""
        factors = [self.parse_unary()]
        initial_depth = self.depth
        operator = ""
        while self.is_at_symbol("*", "/", *_OPENING_BRACKETS) or self.next_token.kind in _IDENTIFIER_KINDS:
            explicit_operator = self.accept_symbol("*", "/")
            require(
                explicit_operator or operator != "/", "A formula like 1/2x can be read two ways. Add * or brackets."
            )
            operator = explicit_operator or "*"
            if operator == "/":
                self.increase_depth()  # Each division nests the factors before it one level deeper.
                factors = [Call("/", (_join_operands("*", factors), self.parse_unary()))]
            else:
                factors.append(self.parse_unary())
        self.depth = initial_depth
        return _join_operands("*", factors)

    def parse_unary(self) -> Expression:
        """Parse a signed operand or a power. `^` is right-associative, and `-x^2` means `-(x^2)`."""
        if sign := self.accept_symbol("+", "-"):
            operand = self.parse_nested(self.parse_unary)
            return operand if sign == "+" else Call("neg", (operand,))
        base = self.parse_atom()
        return Call("^", (base, self.parse_nested(self.parse_unary))) if self.accept_symbol("^") else base

    def parse_atom(self) -> Expression:
        """Parse a bracketed expression, a literal, an identifier or a function call."""
        if self.is_at_symbol(*_OPENING_BRACKETS):
            return self.parse_bracketed()[0]
        if self.next_token.kind in ("symbol", "end"):
            raise self.make_syntax_error("a number, a name or a function")
        token = self.token_stack.pop()
        if token.kind == "number":
            return NumberLiteral(float(token.text))
        if token.kind == "string":
            return StringLiteral(token.text)
        return Identifier(token.text) if token.kind == "quoted_identifier" else self.parse_identifier(token.text)

    def parse_identifier(self, name: str) -> Expression:
        """Resolve the consumed `name` as a function call, a column, a constant or a parameter, in that order."""
        function_name = _FUNCTION_ALIASES.get(name.lower(), name.lower())
        if function_name in ARGUMENT_COUNTS and self.is_at_symbol(*_OPENING_BRACKETS):
            return self.parse_call(function_name, name)
        if name in self.column_names:
            return Identifier(name)
        if name in _NAMED_CONSTANTS:
            return NumberLiteral(_NAMED_CONSTANTS[name])
        require(function_name not in UNARY_FUNCTIONS, f"{name} needs brackets, as in {name}(x).")
        # a(x + 1) is a product, but a longer name, as in gamma(x), is taken for an unsupported function.
        require(
            not (self.is_at_symbol("(") and len(name) > 2 and name.isalpha()),
            f"The formula has no “{name}” among its functions: {', '.join(UNARY_FUNCTIONS)}, min, max and if. "
            f"To multiply, write {name}*(…).",
        )
        return Identifier(name)

    def parse_call(self, function_name: str, typed_name: str) -> Expression:
        """Parse the arguments of `function_name`. Error messages use `typed_name`, the user's spelling of it."""
        valid_counts = ARGUMENT_COUNTS[function_name]
        arguments = self.parse_bracketed() if valid_counts[-1] == 1 else self.parse_bracketed(",", ";", "where")
        expected_counts = " or ".join(map(str, valid_counts[:2]))
        require(
            len(arguments) in valid_counts,
            f"{typed_name} takes {expected_counts} values between its brackets, not {len(arguments)}.",
        )
        if len(arguments) == 1 or (len(arguments) == 2 and is_condition(arguments[1])):
            function_name = _EXTREMUM_AGGREGATE_NAMES.get(function_name, function_name)
        return Call("^" if function_name == "pow" else function_name, tuple(arguments))

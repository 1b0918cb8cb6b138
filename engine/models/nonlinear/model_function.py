"""Evaluation of a formula and its derivatives for a batch of parameter vectors.

Throughout the package, `theta` has shape (problem_count, parameter_count) unless it is documented as a single
vector, and a batched `x` has shape (feature_count, problem_count or 1, row_count).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, override

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.expressions.evaluator import ELEMENTWISE_FUNCTIONS, ArrayFunction
from engine.expressions.nodes import (
    Call,
    Expression,
    FeatureReference,
    Identifier,
    NumberLiteral,
    collect_identifier_names,
)
from engine.models.nonlinear.algebra import (
    ZERO,
    differentiate,
    find_linear_parameters,
    split_additive_terms,
    substitute_and_simplify,
)

BINARY_UFUNCS: Mapping[str, ArrayFunction] = frozendict({"+": np.add, "*": np.multiply})
"""Faster equivalents of the variadic operators, for calls with two arguments."""
PLACEHOLDER_X = np.zeros((1, 1, 1))
"""The batched `x` for evaluating an expression that depends only on the parameters."""


class CompiledExpressions:
    """Several expressions compiled to one sequence of numpy calls, with common subexpressions computed once.

    Each distinct subexpression has a slot, which is its index in the list of intermediate values.
    """

    def __init__(self, expressions: Sequence[Expression], parameter_names: Sequence[str]) -> None:
        self.slots: dict[Expression | tuple[str, tuple[int, ...]], int] = {}
        self.instructions: list[tuple[int, ArrayFunction, tuple[int, ...]]] = []
        self.output_slots = [self._allocate_slot(expression) for expression in expressions]
        self.constants = [np.float64(key.value) if isinstance(key, NumberLiteral) else None for key in self.slots]
        self.predictor_slots = [
            (slot, key.index) for key, slot in self.slots.items() if isinstance(key, FeatureReference)
        ]
        self.parameter_slots = [
            (slot, parameter_names.index(key.name)) for key, slot in self.slots.items() if isinstance(key, Identifier)
        ]

    def _allocate_slot(self, expression: Expression) -> int:
        """Return the slot of `expression`, and append the instructions that compute it unless they already exist."""
        if not isinstance(expression, Call):
            return self.slots.setdefault(expression, len(self.slots))
        name = expression.function_name
        argument_slots = tuple(map(self._allocate_slot, expression.arguments))
        if (name, argument_slots) not in self.slots:
            functions = BINARY_UFUNCS if len(argument_slots) == 2 and name in BINARY_UFUNCS else ELEMENTWISE_FUNCTIONS
            self.instructions.append((len(self.slots), functions[name], argument_slots))
        return self.slots.setdefault((name, argument_slots), len(self.slots))

    def __call__(self, theta: FloatArray, x: FloatArray) -> FloatArray:
        """Return the values, of shape (expression_count, problem_count, row_count).

        The caller must suppress numpy's floating-point warnings.
        """
        values: list[Any] = list(self.constants)
        for slot, predictor_index in self.predictor_slots:
            values[slot] = x[predictor_index]
        for slot, parameter_index in self.parameter_slots:
            values[slot] = theta[:, parameter_index, None]
        for slot, function, argument_slots in self.instructions:
            values[slot] = function(*[values[argument_slot] for argument_slot in argument_slots])
        outputs = np.empty((len(self.output_slots), len(theta), x.shape[-1]))
        for output, slot in zip(outputs, self.output_slots, strict=True):
            output[...] = values[slot]
        return outputs


@lru_cache(maxsize=512)
def _compile_expression(
    expression: Expression,
    parameter_names: tuple[str, ...],
    derivative_names: tuple[str, ...] = (),
    zeroed_names: tuple[str, ...] | None = (),
) -> CompiledExpressions:
    """Compile the derivatives of `expression` with respect to `derivative_names`, followed by its value.

    The value is taken with the parameters `zeroed_names` set to zero. It is omitted if `zeroed_names` is None.
    """
    outputs = [differentiate(expression, name) for name in derivative_names]
    if zeroed_names is not None:
        outputs.append(substitute_and_simplify(expression, dict.fromkeys(zeroed_names, ZERO)))
    return CompiledExpressions(outputs, parameter_names)


@dataclass(frozen=True)
class ModelFunction:
    """A formula f(x, θ) together with the constraints on θ."""

    expression: Expression
    parameter_names: tuple[str, ...]
    """The names of the columns of `theta`."""
    fixed_parameters: frozenset[str] = frozenset()
    """The parameters that keep the values they have in `theta`."""
    positive_parameters: frozenset[str] = frozenset()
    """The parameters that are optimized on a log scale, so that they stay above zero."""
    bounds: tuple[tuple[str, float, float], ...] = ()
    """The name, lower bound and upper bound of each bounded parameter."""

    @override
    def __getstate__(self) -> dict[str, object]:
        """Return only the fields for pickling, because the cached compiled expressions can contain closures."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_expression(self, expression: Expression) -> ModelFunction:
        """Return a copy that evaluates another `expression` of the same parameters."""
        return replace(self, expression=expression)

    def with_fixed_parameters(self, *names: str) -> ModelFunction:
        """Return a copy in which the parameters `names` are also fixed."""
        return replace(self, fixed_parameters=self.fixed_parameters.union(names))

    def without_bounds(self, *names: str) -> ModelFunction:
        """Return a copy in which the parameters `names` are unbounded."""
        return replace(self, bounds=tuple(bound for bound in self.bounds if bound[0] not in names))

    def get_parameter_indices(self, names: Sequence[str]) -> IntArray:
        """Return the column indices in `theta` of the parameters `names`."""
        return np.array([self.parameter_names.index(name) for name in names], np.intp)

    @property
    def bounded_parameters(self) -> set[str]:
        """The parameters that have an entry in `bounds`."""
        return {name for name, _, _ in self.bounds}

    @cached_property
    def free_parameters(self) -> tuple[str, ...]:
        """The parameters that are not fixed."""
        return tuple(name for name in self.parameter_names if name not in self.fixed_parameters)

    @cached_property
    def linear_parameters(self) -> tuple[str, ...]:
        """The unconstrained free parameters that linear least squares determines, given the other parameters."""
        constrained_names = self.positive_parameters | self.bounded_parameters
        candidate_names = (name for name in self.free_parameters if name not in constrained_names)
        return find_linear_parameters(self.expression, candidate_names)

    @cached_property
    def nonlinear_parameters(self) -> tuple[str, ...]:
        """The free parameters that require iteration."""
        return tuple(name for name in self.free_parameters if name not in self.linear_parameters)

    @cached_property
    def bound_array(self) -> FloatArray:
        """The lower and upper bounds, of shape (2, parameter_count). A missing bound is infinite."""
        bounds = {name: (lower, upper) for name, lower, upper in self.bounds}
        return np.array([bounds.get(name, (-np.inf, np.inf)) for name in self.parameter_names]).reshape(-1, 2).T

    @cached_property
    def is_positive(self) -> BoolArray:
        """The mask of `positive_parameters`, of shape (parameter_count,)."""
        return np.array([name in self.positive_parameters for name in self.parameter_names], bool)

    @cached_property
    def compiled_linear_basis(self) -> CompiledExpressions:
        """The basis function of each linear parameter, followed by the formula with those parameters set to zero."""
        linear_names = self.linear_parameters
        return _compile_expression(self.expression, self.parameter_names, linear_names, zeroed_names=linear_names)

    @cached_property
    def compiled_nonlinear_jacobian(self) -> CompiledExpressions:
        """The derivatives with respect to the nonlinear parameters."""
        return _compile_expression(self.expression, self.parameter_names, self.nonlinear_parameters, zeroed_names=None)

    def evaluate(self, theta: FloatArray, x: FloatArray) -> FloatArray:
        """Return the values, of shape (problem_count, row_count), with NaN where the formula is not finite."""
        with np.errstate(all="ignore"):
            values = _compile_expression(self.expression, self.parameter_names)(theta, x)[0]
        finite_values: FloatArray = np.where(np.isfinite(values), values, np.nan)
        return finite_values

    def compute_jacobian_and_values(self, theta: FloatArray, x: FloatArray) -> FloatArray:
        """Return the derivatives with respect to the free parameters, followed by the values.

        The shape is (free_parameter_count + 1, problem_count, row_count). All outputs are NaN where the formula is
        not finite.
        """
        with np.errstate(all="ignore"):
            outputs = _compile_expression(self.expression, self.parameter_names, self.free_parameters)(theta, x)
        zero_nonfinite_derivatives(outputs[:-1])
        outputs[:, ~np.isfinite(outputs[-1])] = np.nan
        return outputs

    def compute_jacobian(self, theta: FloatArray, x: FloatArray) -> FloatArray:
        """Return the derivatives, of shape (free_parameter_count, problem_count, row_count)."""
        return self.compute_jacobian_and_values(theta, x)[:-1]


def _anonymize_parameters(term: Expression) -> Expression:
    """Rename the parameters of `term` to 0, 1, … in order of occurrence, so that equal structures compare equal."""
    replacements = {name: Identifier(str(index)) for index, name in enumerate(collect_identifier_names(term))}
    return substitute_and_simplify(term, replacements)


@lru_cache(maxsize=64)
def find_exchangeable_terms(function: ModelFunction) -> list[tuple[Expression, IntArray, IntArray]]:
    """Find the ordered pairs of additive terms that differ only in their parameter names, such as two peaks.

    Returns:
        For each pair: the first term, the indices of its nonlinear parameters that the second term does not share,
        and the indices of the corresponding parameters of the second term.
    """
    term_pairs = []
    for first_term, second_term in permutations(split_additive_terms(function.expression), 2):
        name_pairs = [
            (first_name, second_name)
            for first_name, second_name in zip(
                collect_identifier_names(first_term), collect_identifier_names(second_term), strict=False
            )
            if first_name != second_name and {first_name, second_name}.issubset(function.nonlinear_parameters)
        ]
        if name_pairs and _anonymize_parameters(first_term) == _anonymize_parameters(second_term):
            first_indices, second_indices = map(function.get_parameter_indices, zip(*name_pairs, strict=True))
            term_pairs.append((first_term, first_indices, second_indices))
    return term_pairs


def zero_nonfinite_derivatives(derivatives: FloatArray) -> FloatArray:
    """Set the non-finite elements of `derivatives` to zero in place, and return the array.

    At a zero dose, or far along a plateau, a derivative evaluates to 0·∞ or ∞/∞ although its limit is zero.
    """
    derivatives[~np.isfinite(derivatives)] = 0.0
    return derivatives

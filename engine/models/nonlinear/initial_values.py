"""Random initial values that match the scale of the data, whatever their units.

The expression tree is traversed from the root, and each subexpression receives a target value at two randomly drawn
rows. The whole formula should be about y. The argument of exp or tanh should change by about 1 between the rows. The
terms of a sum should have similar magnitudes, or should cancel within the data, as x − c does at a peak. A parameter
takes the target value that reaches it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.expressions.evaluator import COMPARISON_FUNCTIONS, evaluate_expression
from engine.expressions.nodes import Call, Expression, FeatureReference, Identifier, collect_identifier_names
from engine.models.nonlinear.algebra import (
    build_negation,
    build_product,
    build_sum,
    collect_predictor_indices,
    find_calls,
)
from engine.models.nonlinear.batches import ProblemBatch
from engine.models.nonlinear.model_function import ModelFunction

ARITHMETIC_OPERATORS = ("+", "neg", "*", "/", "^")
PERIODIC_FUNCTIONS = ("sin", "cos")
LOGARITHM_FUNCTIONS = ("ln", "log10", "log2")
BOUNDED_DOMAIN_FUNCTIONS = ("asin", "acos", "atanh")


@dataclass(frozen=True)
class _Target:
    """The desired values of a subexpression. Each array has shape (sample_count,), and None means unconstrained."""

    value: FloatArray | None = None
    """The value at the first row."""
    difference: FloatArray | None = None
    """The value at the first row minus the value at the second row."""
    is_exact: bool = False
    """Whether the target must be met exactly, because `difference` encodes a frequency."""

    def scale(self, factor: FloatArray | float) -> _Target:
        """Return the target with `value` and `difference` multiplied by `factor`."""
        value, difference = (None if array is None else array * factor for array in (self.value, self.difference))
        return _Target(value, difference, self.is_exact)


@lru_cache(maxsize=4096)
def _get_parameter_names(expression: Expression) -> frozenset[str]:
    return frozenset(collect_identifier_names(expression))


@lru_cache(maxsize=4096)
def _has_predictor(expression: Expression) -> bool:
    return bool(collect_predictor_indices(expression))


def find_periodic_calls(function: ModelFunction) -> list[Call]:
    """Return the sine and cosine calls whose argument contains both a predictor and a free parameter."""
    calls = find_calls(function.expression, *PERIODIC_FUNCTIONS)
    return [call for call in calls if _has_predictor(call) and _get_parameter_names(call) - function.fixed_parameters]


class InitialValueSampler:
    """Samples some parameters of each parameter vector, conditional on the values of the others.

    Each `_sample_*` method assigns the unassigned parameters of a subexpression so that it approximates a target.

    Args:
        function: The formula and the constraints on its parameters.
        theta: The values of the parameters that are not sampled, of shape (sample_count, parameter_count).
        batch: Either one data set for all samples, or one per sample.
        rng: The random number generator.
        frequencies: Candidate angular frequencies for periodic functions, most probable first.
    """

    def __init__(
        self,
        function: ModelFunction,
        theta: FloatArray,
        batch: ProblemBatch,
        rng: np.random.Generator,
        frequencies: FloatArray | None = None,
    ) -> None:
        self.function = function
        self.theta = theta.copy()
        self.rng = rng
        self.frequencies = frequencies
        self.sample_count = len(theta)
        self.unassigned_parameters: set[str] = set()
        row_indices = self._draw_row_pairs(batch.x[0])
        # The modulo maps every sample to problem 0 where the batch shares an array.
        sample_indices = np.arange(self.sample_count)[:, None]
        self.x = batch.x[:, sample_indices % batch.x.shape[1], row_indices]
        self.y = batch.y[sample_indices % len(batch.y), row_indices]

    def sample(self, parameter_names: Collection[str]) -> FloatArray:
        """Return `theta` with new random values for `parameter_names`."""
        self.unassigned_parameters = set(parameter_names)
        with np.errstate(all="ignore"):
            self._sample_expression(self.function.expression, _Target(self.y[:, 0], self.y[:, 0] - self.y[:, 1]))
        return self.theta

    def _draw_row_pairs(self, x: FloatArray) -> IntArray:
        """Draw row indices of shape (sample_count, 2). The two rows differ in `x` unless nearly all rows are equal."""
        sample_indices = np.arange(self.sample_count)
        row_indices = self.rng.integers(x.shape[1], size=(self.sample_count, 8))
        drawn_x = x[sample_indices[:, None] % len(x), row_indices]
        first_different = (drawn_x != drawn_x[:, :1]).argmax(axis=1)
        return np.column_stack([row_indices[:, 0], row_indices[sample_indices, first_different]])

    def _draw_mask(self, probability: float) -> BoolArray:
        """Draw a mask of shape (sample_count,) whose elements are True with `probability`."""
        return self.rng.random(self.sample_count) < probability

    def _draw_log_uniform(self, min_log10: float, max_log10: float, p_positive: float = 1.0) -> FloatArray:
        """Draw ±10^u with u uniform from `min_log10` to `max_log10`, and a plus sign with probability `p_positive`."""
        signs = np.where(self._draw_mask(p_positive), 1.0, -1.0)
        return signs * 10 ** self.rng.uniform(min_log10, max_log10, self.sample_count)

    def _evaluate_at_row_pairs(self, expression: Expression) -> FloatArray:
        """Return the values of `expression` at the two rows of each sample, of shape (sample_count, 2)."""

        def get_leaf_values(leaf: Expression) -> FloatArray:
            if isinstance(leaf, Identifier):
                return self.theta[:, self.function.parameter_names.index(leaf.name), None]
            return self.x[leaf.index] if isinstance(leaf, FeatureReference) else np.full(1, np.nan)

        return np.broadcast_to(evaluate_expression(expression, get_leaf_values), (self.sample_count, 2))

    def _has_unassigned_parameters(self, expression: Expression) -> bool:
        return not self.unassigned_parameters.isdisjoint(_get_parameter_names(expression))

    def _sample_expression(self, expression: Expression, target: _Target) -> None:
        """Propagate `target` to the operands of `expression`, according to its operator or function."""
        if not self._has_unassigned_parameters(expression):
            return
        if isinstance(expression, Identifier):
            self._sample_parameter(expression.name, target.value)
            return
        assert isinstance(expression, Call)
        arguments = expression.arguments
        match expression.function_name:
            case "neg":
                self._sample_expression(arguments[0], target.scale(-1.0))
            case "abs":
                self._sample_expression(arguments[0], target)
            case "+" | "min" | "max":
                self._sample_sum(arguments, target)
            case "*":
                self._sample_product(arguments, (), target)
            case "/":
                self._sample_product(arguments[:1], arguments[1:], target)
            case "^" if _has_predictor(arguments[1]) and not _has_predictor(arguments[0]):
                self._sample_exponential(arguments[0], arguments[1], target)
            case "^":
                self._sample_power(arguments[0], arguments[1], target)
            case "sqrt":
                self._sample_expression(arguments[0], _Target(None if target.value is None else target.value**2))
            case "exp":
                self._sample_exponent(arguments[0], 1.0, target)
            case name if name in PERIODIC_FUNCTIONS:
                self._sample_angle(arguments[0])
            case name if name in LOGARITHM_FUNCTIONS:
                self._sample_expression(arguments[0], _Target(self._draw_log_uniform(-1, 2)))
            case name if name in BOUNDED_DOMAIN_FUNCTIONS:
                self._sample_expression(arguments[0], _Target(self._draw_log_uniform(-1.5, 0, p_positive=0.5)))
            case name if name in COMPARISON_FUNCTIONS:
                # A difference of zero puts the switching point within the data.
                self._sample_sum((arguments[0], build_negation(arguments[1])), _Target(np.zeros(self.sample_count)))
            case _:
                for argument in arguments:
                    value = self._draw_log_uniform(-1, 1, p_positive=0.5)
                    difference = self._draw_log_uniform(-1, 1.5, p_positive=0.5)
                    self._sample_expression(argument, _Target(value, difference))

    def _sample_parameter(self, name: str, target_values: FloatArray | None) -> None:
        """Assign `target_values` to a parameter, or random values where they are missing, zero or not finite.

        A value outside two finite bounds is redrawn between them. A value beyond a single bound is reflected at it.
        """
        values = self._draw_log_uniform(-2, 2, p_positive=0.8)
        if target_values is not None:
            values = np.where(np.isfinite(target_values) & (target_values != 0), target_values, values)
        if name in self.function.positive_parameters:
            values = np.abs(values)
        index = self.function.parameter_names.index(name)
        lower, upper = self.function.bound_array[:, index]
        if np.isfinite(upper - lower):
            quantiles = self.rng.random(self.sample_count)
            redrawn = lower * (upper / lower) ** quantiles if lower > 0 else lower + (upper - lower) * quantiles
            values = np.where((lower <= values) & (values <= upper), values, redrawn)
        elif np.isfinite(lower) or np.isfinite(upper):
            values = np.where(values < lower, 2 * lower - values, np.where(values > upper, 2 * upper - values, values))
        self.theta[:, index] = values
        self.unassigned_parameters.remove(name)

    def _sample_sum(self, terms: tuple[Expression, ...], target: _Target) -> None:
        """Sample the terms that depend on x first, and scale each term to the sum of those already assigned."""
        for term in sorted(terms, key=_has_predictor, reverse=True):
            if self._has_unassigned_parameters(term):
                assigned_terms = [other for other in terms if not self._has_unassigned_parameters(other)]
                self._sample_expression(term, self._draw_term_target(term, assigned_terms, target))

    def _draw_term_target(self, term: Expression, assigned_terms: list[Expression], sum_target: _Target) -> _Target:
        """Draw the target of one `term` of a sum, given the `assigned_terms` of that sum."""
        if not assigned_terms:
            if _has_predictor(term) or sum_target.value is None:
                return sum_target
            return sum_target.scale(self._draw_log_uniform(-1, 0.3, p_positive=0.8))

        first_sum, second_sum = self._evaluate_at_row_pairs(build_sum(*assigned_terms)).T
        comparable_value = first_sum * self._draw_log_uniform(-2, 2, p_positive=0.65)
        if _has_predictor(term):
            difference = sum_target.difference
            if difference is None:
                difference = first_sum * self._draw_log_uniform(-1.5, 1.5, p_positive=0.5)
            return _Target(comparable_value, difference, sum_target.is_exact)

        # A constant term has a comparable magnitude, cancels the others near the first row, or meets the sum's target.
        canceling_value = (first_sum - second_sum) * self._draw_log_uniform(-2, 0.7, p_positive=0.5) - first_sum
        should_cancel = self._draw_mask(0.6 if any(map(_has_predictor, assigned_terms)) else 0.1)
        value = np.where(should_cancel, canceling_value, comparable_value)
        if sum_target.value is not None:
            value = np.where(self._draw_mask(1.0 if sum_target.is_exact else 0.4), sum_target.value - first_sum, value)
        return _Target(value)

    def _rank_as_scale_factor(self, factor: Expression) -> tuple[bool, bool, bool]:
        """Return a sort key that is highest for the factor best suited to set the scale of a product."""
        has_intrinsic_scale = isinstance(factor, Call) and factor.function_name not in ARITHMETIC_OPERATORS
        has_linear_parameter = not _get_parameter_names(factor).isdisjoint(self.function.linear_parameters)
        return not has_intrinsic_scale, not _has_predictor(factor), has_linear_parameter

    def _sample_product(
        self, numerators: tuple[Expression, ...], denominators: tuple[Expression, ...], target: _Target
    ) -> None:
        """Sample all factors but one without a target, and then solve for the remaining factor to meet `target`."""
        unassigned_factors = filter(self._has_unassigned_parameters, (*numerators, *denominators))
        *free_factors, scale_factor = sorted(unassigned_factors, key=self._rank_as_scale_factor)
        for factor in free_factors:
            self._sample_expression(factor, _Target())
        if not self._has_unassigned_parameters(scale_factor):
            return

        numerator = build_product(*(factor for factor in numerators if factor != scale_factor))
        denominator = build_product(*(factor for factor in denominators if factor != scale_factor))
        cofactors = self._evaluate_at_row_pairs(numerator) / self._evaluate_at_row_pairs(denominator)
        first_cofactor, second_cofactor = cofactors.T
        scaled_target = target.scale(1 / first_cofactor)
        value, difference = scaled_target.value, scaled_target.difference
        varying_factors = set(filter(_has_predictor, (*numerators, *denominators)))
        if target.difference is not None and varying_factors - {scale_factor}:
            # The cofactor varies between the rows, so the value of the scale factor can produce the difference.
            slope = target.difference / (first_cofactor - second_cofactor)
            value = slope if value is None or target.is_exact else np.where(self._draw_mask(0.6), slope, value)
            difference = None
        if scale_factor in denominators:
            value = None if value is None else 1 / value
            difference = None
        self._sample_expression(scale_factor, _Target(value, difference, target.is_exact))

    def _sample_power(self, base: Expression, exponent: Expression, target: _Target) -> None:
        """Sample a moderate `exponent`, and then solve for the `base` that meets `target`."""
        self._sample_expression(exponent, _Target(self._draw_log_uniform(-0.7, 0.9, p_positive=0.6)))
        exponent_value = self._evaluate_at_row_pairs(exponent)[:, 0]
        magnitude = self._draw_log_uniform(-1, 1) if target.value is None else np.abs(target.value)
        # A sum such as x − c takes its scale from the data, and needs no random target.
        is_self_scaling = target.value is None and isinstance(base, Call) and base.function_name == "+"
        self._sample_expression(base, _Target() if is_self_scaling else _Target(magnitude ** (1 / exponent_value)))

    def _sample_exponential(self, base: Expression, exponent: Expression, target: _Target) -> None:
        """Sample a power in which only `exponent` depends on x, so that it changes moderately between the rows."""
        if not self._has_unassigned_parameters(base):
            self._sample_exponent(exponent, np.log(self._evaluate_at_row_pairs(base)[:, 0]), target)
            return
        self._sample_expression(exponent, _Target(self._draw_log_uniform(-1, 1)))
        first_exponent, second_exponent = self._evaluate_at_row_pairs(exponent).T
        log_base = self._draw_log_uniform(-1.5, 1, p_positive=0.5) / (first_exponent - second_exponent)
        self._sample_expression(base, _Target(np.exp(log_base)))

    def _sample_exponent(self, exponent: Expression, log_base: FloatArray | float, target: _Target) -> None:
        """Sample `exponent` in exp(log_base·exponent), whose value should meet `target` in half of the samples."""
        log_value = self._draw_log_uniform(-1, 1.5, p_positive=0.35)
        if target.value is not None:
            log_value = np.where(self._draw_mask(0.5), np.log(np.abs(target.value)), log_value)
        log_difference = self._draw_log_uniform(-1.3, 1.5, p_positive=0.5)
        self._sample_expression(exponent, _Target(log_value, log_difference).scale(1 / log_base))

    def _sample_angle(self, angle: Expression) -> None:
        """Sample the argument of a periodic function, with a uniform phase and usually one of `frequencies`."""
        difference = self._draw_log_uniform(-0.5, 1.5)
        if self.frequencies is not None and len(self.frequencies):
            # Squaring a uniform variable favors the first frequencies.
            frequency_indices = (self.rng.random(self.sample_count) ** 2 * len(self.frequencies)).astype(int)
            x = self.x[min(collect_predictor_indices(angle), default=0)]
            # A formula without a phase parameter needs a frequency more precise than the periodogram's resolution.
            jitter = self._draw_log_uniform(-1.5, 0, p_positive=0.5) / np.ptp(x)
            frequency = self.frequencies[frequency_indices] + jitter
            difference = np.where(self._draw_mask(0.8), frequency * (x[:, 0] - x[:, 1]), difference)
        phase = self.rng.uniform(-np.pi, np.pi, self.sample_count)
        self._sample_expression(angle, _Target(phase, difference, is_exact=True))

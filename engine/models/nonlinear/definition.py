"""Declarative descriptions of nonlinear models, and their combination with the user's parameter constraints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.errors import require
from engine.expressions.nodes import Expression, FeatureReference, Identifier, NumberLiteral, substitute_leaves
from engine.expressions.parser import parse_expression
from engine.models.nonlinear.algebra import ONE, build_power, build_quotient, substitute_and_simplify
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.settings import ParameterConstraint

SAFEGUARD_BOUND_FACTOR = 1e4
"""The factor by which safeguard bounds extend beyond the resolution and the magnitude of x."""


@lru_cache(maxsize=256)
def parse_catalog_formula(formula: str) -> Expression:
    """Parse a built-in `formula`, in which x is the only predictor."""
    expression = parse_expression(formula)
    return substitute_leaves(expression, lambda leaf: FeatureReference(0) if leaf == Identifier("x") else leaf)


@dataclass(frozen=True)
class ParameterDefinition:
    """The name, meaning and domain of a model parameter."""

    name: str
    description: str = ""
    unit_template: str = ""
    """The unit, with placeholders for the units of the data, such as "{y}" or "1/{x}"."""
    example_value: float = 1.0
    """A value that gives the model its typical shape for x between 0 and 1."""
    is_positive: bool = False
    is_constant: bool = False
    """A constant is never fitted. It defaults to zero, and is reported only if it is nonzero."""


@dataclass(frozen=True)
class DerivedParameter:
    """A function of the fitted parameters, such as a half-life. It is reported only if its value is positive.

    It must be proportional to the parameter `base_parameter_name` raised to `exponent`, which is 1 or −1, so that the
    model can be reparameterized to profile it.
    """

    definition: ParameterDefinition
    formula: str
    base_parameter_name: str
    exponent: int = 1

    @property
    def expression(self) -> Expression:
        """The parsed `formula`."""
        return parse_catalog_formula(self.formula)

    @property
    def inverse_expression(self) -> Expression:
        """The base parameter as a function of this derived parameter and the remaining parameters."""
        factor = substitute_and_simplify(self.expression, {self.base_parameter_name: ONE})
        ratio = build_quotient(Identifier(self.definition.name), factor)
        return build_power(ratio, NumberLiteral(float(self.exponent)))


@dataclass(frozen=True)
class ModelDefinition:
    """A catalog model or a custom formula, with the descriptions of its parameters."""

    key: str
    """The identifier for `--model` and project files."""
    title: str
    """The label in tables and legends."""
    name: str
    """The name within a sentence, such as "the power law"."""
    formula: str
    parameters: tuple[ParameterDefinition, ...]
    derived_parameters: tuple[DerivedParameter, ...] = ()
    custom_expression: Expression | None = None
    """The parsed custom formula, which gets the extended search. None for a catalog model."""
    plateau_names: tuple[str, str] | None = None
    """The lower and upper plateau parameters. Among equivalent solutions, the one with this order is preferred."""
    mirrored_definition: ModelDefinition | None = None
    """The formula for the curves that this one can represent only with its plateaus reversed."""
    requires_nonnegative_x: bool = False
    rejects_poles: bool = False
    """Whether a fit is rejected if a denominator changes sign within the range of x."""
    ecx_formula: str = ""
    """The formula for the dose that gives the fraction {p} of the full effect. Empty if ECx does not apply."""
    default_constraints: tuple[ParameterConstraint, ...] = ()
    """Constraints that apply unless the user overrides them."""
    adapt_to_data: Callable[[ModelDefinition, Observations], ModelDefinition] | None = None
    """Returns the definition with its data-dependent settings, such as the temperature offset.

    It must be a module-level function, so that the definition can be pickled.
    """

    @cached_property
    def expression(self) -> Expression:
        """The parsed `formula`."""
        return self.custom_expression or parse_catalog_formula(self.formula)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The names of `parameters`, including constants."""
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def parameter_count(self) -> int:
        """The number of parameters that are fitted if the user fixes none."""
        return sum(not parameter.is_constant for parameter in self.parameters)

    def with_ecx_parameters(self, percentages: Sequence[float]) -> ModelDefinition:
        """Return a copy that also reports ECx for each of `percentages`, if the model has an `ecx_formula`.

        Raises:
            InputError: If a percentage is not strictly between 0 and 100.
        """
        require(
            all(0 < percentage < 100 for percentage in percentages),
            "An ECx needs an x between 0 and 100, such as 10 or 90.",
        )
        if not self.ecx_formula:
            return self
        # EC50 is a fitted parameter already.
        ecx_parameters = map(self._build_ecx_parameter, sorted(set(percentages) - {50}))
        return replace(self, derived_parameters=(*self.derived_parameters, *ecx_parameters))

    def _build_ecx_parameter(self, percentage: float) -> DerivedParameter:
        name = f"ec{percentage:g}".replace(".", "_")
        parameter = ParameterDefinition(name, f"dose at {percentage:g}% of the full effect", "{x}")
        return DerivedParameter(parameter, self.ecx_formula.format(p=percentage / 100), "ec50")

    def resolve_constraints(self, constraints: Sequence[ParameterConstraint]) -> tuple[ParameterConstraint, ...]:
        """Merge `constraints` into at most one per parameter, named with the model's spelling.

        A later constraint overrides the fields that it specifies.

        Raises:
            InputError: If a name is unknown or ambiguous, or a merged constraint is inconsistent.
        """
        merged: dict[str, ParameterConstraint] = {}
        for constraint in constraints:
            name = self._resolve_parameter_name(constraint.name)
            fields = asdict(replace(constraint, name=name))
            overrides = {field: value for field, value in fields.items() if value is not None}
            merged[name] = replace(merged.get(name, constraint), **overrides)
        for name, constraint in merged.items():
            _validate_constraint(constraint, self.parameters[self.parameter_names.index(name)])
        return tuple(merged.values())

    def _resolve_parameter_name(self, requested_name: str) -> str:
        """Return the parameter name that equals `requested_name`, or else its only case-insensitive match."""
        if requested_name in self.parameter_names:
            return requested_name
        matches = [name for name in self.parameter_names if name.lower() == requested_name.lower()]
        require(
            len(matches) == 1,
            f"There is no parameter “{requested_name}” in {self.name}, which has {', '.join(self.parameter_names)}.",
        )
        return matches[0]


def _get_bounds(constraint: ParameterConstraint) -> tuple[float, float]:
    """Return the lower and upper bound of `constraint`. A missing bound is infinite."""
    lower, upper = constraint.lower_bound, constraint.upper_bound
    return -math.inf if lower is None else lower, math.inf if upper is None else upper


def _validate_constraint(constraint: ParameterConstraint, parameter: ParameterDefinition) -> None:
    """Raise `InputError` if `constraint` contradicts itself or the domain of `parameter`."""
    name = parameter.name
    lower, upper = _get_bounds(constraint)
    require(lower < upper, f"The lower bound of {name} must be below its upper bound.")
    require(upper > 0 or not parameter.is_positive, f"{name} is always above zero, so its upper bound must be too.")
    for value, label in ((constraint.fixed_value, "fixed value"), (constraint.initial_value, "start")):
        if value is not None:
            require(math.isfinite(value), f"The {label} of {name} must be a finite number.")
            require(lower <= value <= upper, f"The {label} of {name}, {value:g}, is outside its bounds.")
            require(value > 0 or not parameter.is_positive, f"The {label} of {name} must be above zero.")


@dataclass(frozen=True, eq=False)
class Parameterization:
    """A model definition with its constraints applied, ready for the solver."""

    definition: ModelDefinition
    function: ModelFunction
    specified_values: dict[str, float]
    """The values of the fixed parameters, and the initial values of any free parameters that have one."""
    safeguarded_parameters: frozenset[str] = frozenset()
    """The parameters whose bounds only prevent divergence, and were not set by the user."""

    @classmethod
    def from_definition(
        cls, definition: ModelDefinition, constraints: Sequence[ParameterConstraint]
    ) -> Parameterization:
        """Apply the default constraints of `definition`, overridden by `constraints`."""
        fixed_values = {parameter.name: 0.0 for parameter in definition.parameters if parameter.is_constant}
        initial_values, bounds = {}, []
        for constraint in definition.resolve_constraints((*definition.default_constraints, *constraints)):
            if constraint.fixed_value is not None:
                fixed_values[constraint.name] = constraint.fixed_value
            if constraint.initial_value is not None:
                initial_values[constraint.name] = constraint.initial_value
            if constraint.lower_bound is not None or constraint.upper_bound is not None:
                bounds.append((constraint.name, *_get_bounds(constraint)))
        positive_names = frozenset(parameter.name for parameter in definition.parameters if parameter.is_positive)
        function = ModelFunction(
            definition.expression, definition.parameter_names, frozenset(fixed_values), positive_names, tuple(bounds)
        )
        return cls(definition, function, initial_values | fixed_values)

    def with_safeguard_bounds(self, x: FloatArray) -> Parameterization:
        """Return a copy with wide bounds on the positive parameters that have no constraint.

        If the data show no plateau, such a parameter would otherwise diverge to zero or infinity. The bounds depend on
        the parameter's unit and on the scale of `x`, of shape (row_count,).
        """
        distinct_x = np.unique(x)
        if len(distinct_x) < 2:
            return self
        lower = float(np.diff(distinct_x).min()) / SAFEGUARD_BOUND_FACTOR
        upper = float(np.abs(distinct_x).max()) * SAFEGUARD_BOUND_FACTOR
        bounds_by_unit = {
            "{x}": (lower, upper),
            "1/{x}": (1 / upper, 1 / lower),
            "": (SAFEGUARD_BOUND_FACTOR**-0.5, SAFEGUARD_BOUND_FACTOR**0.5),
        }
        constrained_names = self.specified_values.keys() | self.function.bounded_parameters
        safeguards = [
            (parameter.name, *bounds_by_unit[parameter.unit_template])
            for parameter in self.definition.parameters
            if parameter.is_positive and parameter.name not in constrained_names
        ]
        function = replace(self.function, bounds=(*self.function.bounds, *safeguards))
        return replace(self, function=function, safeguarded_parameters=frozenset(name for name, _, _ in safeguards))

    @property
    def needs_extended_search(self) -> bool:
        """Whether the multistart search should continue with restart rounds after its first round."""
        return self.definition.custom_expression is not None or len(self.function.nonlinear_parameters) > 3

    @property
    def function_without_safeguards(self) -> ModelFunction:
        """The model function with only the user's bounds."""
        return self.function.without_bounds(*self.safeguarded_parameters)

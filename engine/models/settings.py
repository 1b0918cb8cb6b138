"""The settings that specify the model family and constrain its parameters."""

from dataclasses import dataclass, replace

from engine.models.registry import NONPARAMETRIC_FAMILIES

AUTOMATIC_KEY, POLYNOMIAL_KEY, FORMULA_KEY = "auto", "polynomial", "formula"


@dataclass(frozen=True)
class ParameterConstraint:
    """The user's constraints on one parameter of a catalog model or a formula. None leaves a value unspecified."""

    name: str
    fixed_value: float | None = None
    initial_value: float | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Which families are fitted, and under which constraints."""

    family_key: str = AUTOMATIC_KEY
    """The key of the final model's family. `AUTOMATIC_KEY` selects the polynomial unless another is clearly better."""
    formula: str = ""
    """The user's formula. If it is not empty, it is included in the model comparison."""
    constraints: tuple[ParameterConstraint, ...] = ()
    """The constraints on the parameters of the family with `constrained_family_key`."""
    extra_family_keys: tuple[str, ...] = ()
    """The catalog models to include in the comparison, whether or not they are suggested for the data."""
    is_additive: bool = False
    """Whether polynomials omit the interaction terms between predictors."""
    fixed_point: tuple[float, ...] = ()
    """A point through which polynomials must pass (the value of each predictor, then y), or ()."""
    ecx_percentages: tuple[float, ...] = ()
    """The percentages x for which a dose–response model reports ECx."""

    @property
    def is_automatic(self) -> bool:
        """Whether `family_key` leaves the family to the model comparison."""
        return self.family_key == AUTOMATIC_KEY

    @property
    def allows_polynomial(self) -> bool:
        """Whether the final model can be the polynomial, because `family_key` names no other family."""
        return self.family_key in (AUTOMATIC_KEY, POLYNOMIAL_KEY)

    @property
    def is_nonlinear(self) -> bool:
        """Whether `family_key` names a catalog model or the formula."""
        return not self.allows_polynomial and self.family_key not in NONPARAMETRIC_FAMILIES

    @property
    def constrained_family_key(self) -> str:
        """The key of the family to which `constraints` apply: the specified catalog model, or else the formula."""
        return self.family_key if self.is_nonlinear else FORMULA_KEY

    @property
    def added_family_keys(self) -> list[str]:
        """The keys of the families that the user added to the comparison, other than `family_key`."""
        keys = (*self.extra_family_keys, FORMULA_KEY) if self.formula else self.extra_family_keys
        return [key for key in keys if key != self.family_key]

    def with_family_key(self, family_key: str) -> ModelSettings:
        """Return a copy with `family_key`. `constraints` are dropped if they would apply to a different family."""
        settings = replace(self, family_key=family_key)
        keeps_constraints = settings.constrained_family_key == self.constrained_family_key
        return settings if keeps_constraints else replace(settings, constraints=())

"""The polynomial model family, which is the public interface of this package. The complexity index is the degree."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import override

import numpy as np

from engine import limits
from engine.arrays import FloatArray, evaluate_in_blocks
from engine.data.dataset import Dataset
from engine.data.observations import Observations, VariableScale
from engine.errors import require
from engine.models.base import (
    INTERCEPT_NAME,
    Capabilities,
    Equation,
    FitPath,
    FittedModel,
    ModelFamily,
    ParameterEstimates,
    ValidationResult,
)
from engine.models.polynomial.cross_validation import score_degrees
from engine.models.polynomial.equation import build_polynomial_equation
from engine.models.polynomial.expansion import ExpansionSet, compute_expansions, should_refine
from engine.models.polynomial.least_squares import NestedFit, fit_all_degrees
from engine.models.polynomial.terms import PolynomialSpace
from engine.models.polynomial.validation import validate_all_degrees
from engine.models.scores import HeldOutScores
from engine.models.settings import POLYNOMIAL_KEY
from engine.progress import Job
from engine.splits.folds import FoldedObservations

MAX_EQUATION_CHECK_ROWS = 200
"""The maximum number of sampled rows at which the equation is checked against the fitted model."""


@dataclass(frozen=True, eq=False)
class PolynomialModel(FittedModel):
    """A least-squares polynomial of one degree.

    If terms are redundant, many polynomials agree at the data points but differ elsewhere. The model is then evaluated
    from its centered expansion, so that predictions agree with the reported equation.
    """

    nested_fit: NestedFit
    """The fit, truncated so that its highest degree is this model."""

    @cached_property
    def _expansion_set(self) -> ExpansionSet:
        return compute_expansions(self.nested_fit, self.observations)

    @property
    @override
    def effective_dof(self) -> int:
        return self.nested_fit.column_count

    @property
    @override
    def rss(self) -> float:
        is_refined = should_refine(self.effective_dof, len(self.observations))
        return self._expansion_set.rss if is_refined else self.nested_fit.max_degree_rss

    @override
    def predict(self, x: FloatArray) -> FloatArray:
        if not self.nested_fit.basis.redundant_terms:
            return self.nested_fit.offset + self.nested_fit.predict_without_offset(x)
        coefficients = self.nested_fit.orthonormal_coefficients
        with np.errstate(over="ignore", invalid="ignore"):
            return self.nested_fit.offset + evaluate_in_blocks(
                lambda x_block: coefficients @ self.compute_whitened_jacobian(x_block), x, self.effective_dof
            )

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        if self.nested_fit.basis.redundant_terms:
            return super().compute_residuals(observations)
        return (observations.y - self.nested_fit.offset) - self.nested_fit.predict_without_offset(observations.x)

    @override
    def compute_whitened_jacobian(self, x: FloatArray) -> FloatArray:
        if not self.nested_fit.basis.redundant_terms:
            return self.nested_fit.evaluate_orthonormal_basis(x)
        expansion = self._expansion_set.centered
        with np.errstate(over="ignore", invalid="ignore"):
            term_values = expansion.notation.evaluate_terms(self._expansion_set.terms, x)
            return np.asarray(expansion.parameter_jacobian.T @ term_values)

    @override
    def compute_derivative(self, x: FloatArray) -> FloatArray:
        basis = self.nested_fit.basis
        if basis.redundant_terms:
            return super().compute_derivative(x)
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = self.nested_fit.coefficients[-1]
            return evaluate_in_blocks(
                lambda x_block: coefficients @ basis.evaluate_derivative(x_block), x, 2 * self.effective_dof
            )

    @cached_property
    @override
    def parameters(self) -> ParameterEstimates:
        """The coefficients of raw powers, or of centered powers if those are outside the range of floats."""
        expansion = self._expansion_set.expansions[0]
        feature_names = self.nested_fit.basis.space.feature_names
        names = tuple(expansion.notation.format_term(term, feature_names) for term in self._expansion_set.terms)
        return ParameterEstimates(names, expansion.coefficients, expansion.parameter_jacobian)

    @property
    @override
    def polynomial_degree(self) -> int:
        return self.complexity_index

    @override
    def format_parameter_titles(self, x_scale: VariableScale = "linear") -> dict[str, str]:
        """Return titles such as "intercept", "slope" and "x^2 term". With several features, terms keep their names."""
        titles = super().format_parameter_titles(x_scale)
        if len(self.observations.x) == 1:
            variable, slope_title = ("x", "slope") if x_scale == "linear" else ("log(x)", "slope in log x")
            powers = enumerate((name for name in titles if name != INTERCEPT_NAME), 1)
            titles |= {name: f"{variable}^{power} term" if power > 1 else slope_title for power, name in powers}
        return titles

    @override
    def build_equation(self) -> Equation:
        sample = self.observations.subsample(MAX_EQUATION_CHECK_ROWS)
        observed_x = np.concatenate([sample.x, self.nested_fit.basis.pivot_points], axis=1)
        return build_polynomial_equation(self._expansion_set, self.predict, observed_x)


@dataclass(frozen=True, eq=False)
class PolynomialFitPath(FitPath):
    """The least-squares polynomials of all identifiable degrees, for one set of observations."""

    nested_fit: NestedFit

    @property
    @override
    def complexity_indices(self) -> range:
        return self.nested_fit.degrees

    @override
    def get_model(self, complexity_index: int) -> PolynomialModel:
        require(
            complexity_index in self.complexity_indices,
            f"These rows do not determine a polynomial of degree {complexity_index}.",
        )
        truncated_fit = self.nested_fit.truncate(complexity_index)
        return PolynomialModel(self.family, complexity_index, self.observations, truncated_fit)

    @property
    @override
    def effective_dof(self) -> FloatArray:
        return np.array(self.nested_fit.basis.column_counts, np.float64)

    @property
    @override
    def rss(self) -> FloatArray:
        return self.nested_fit.rss

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.nested_fit.compute_residuals(observations.y, self.nested_fit.evaluate_basis(observations.x))

    @override
    def score(self, observations: Observations) -> Job[HeldOutScores]:
        return score_degrees(self.nested_fit, observations)


@dataclass(frozen=True)
class PolynomialFamily(ModelFamily):
    """The polynomials in `space` of all degrees up to `max_degree`."""

    space: PolynomialSpace = field(default_factory=PolynomialSpace)
    max_degree: int = 10
    degree_limit_note: str = ""
    """A sentence that explains why `max_degree` is below the default, or "" if it was not lowered."""

    capabilities = Capabilities(is_nested=True)

    @property
    @override
    def key(self) -> str:
        return POLYNOMIAL_KEY

    @property
    @override
    def title(self) -> str:
        return "Polynomial"

    @property
    def term_counts(self) -> list[int]:
        """The number of terms, including redundant ones, for each degree from 0 to `max_degree`."""
        return self.space.count_terms(self.max_degree)

    @override
    def format_model_name(self, complexity_index: int) -> str:
        return f"degree {complexity_index}"

    def with_max_degree(self, max_degree: int) -> PolynomialFamily:
        """Return a copy with the new `max_degree` and no `degree_limit_note`."""
        return replace(self, max_degree=max_degree, degree_limit_note="")

    def to_intercept_only(self) -> PolynomialFamily:
        """Return the unconstrained family of degree 0, which is the null model of R²."""
        return PolynomialFamily(PolynomialSpace(self.space.feature_names, self.space.categorical_indices), max_degree=0)

    @override
    def fit(self, observations: Observations) -> Job[PolynomialFitPath]:
        nested_fit = yield from fit_all_degrees(observations, self.space, self.max_degree)
        return PolynomialFitPath(self, observations, nested_fit)

    @override
    def fit_candidate(self, observations: Observations, complexity_index: int) -> Job[PolynomialModel]:
        nested_fit = yield from fit_all_degrees(observations, self.space, complexity_index)
        return PolynomialFitPath(self, observations, nested_fit).get_model(complexity_index)

    @override
    def validate(self, folds: FoldedObservations) -> Job[ValidationResult]:
        nested_fit, scores, notes = yield from validate_all_degrees(
            folds, self.space, self.max_degree, self.degree_limit_note
        )
        return ValidationResult(PolynomialFitPath(self, folds.training_observations, nested_fit), scores, notes)


def _build_space(
    dataset: Dataset, *, through_origin: bool, is_additive: bool, fixed_point: tuple[float, ...]
) -> PolynomialSpace:
    """Build the polynomial space for the predictors of `dataset`, raising `InputError` for an invalid `fixed_point`."""
    feature_names = tuple(name for predictor in dataset.predictors for name in predictor.feature_names)
    categorical_indices = tuple(
        predictor.first_feature_index if predictor.levels else None
        for predictor in dataset.predictors
        for _ in predictor.feature_names
    )
    if fixed_point:
        require(
            not through_origin or not any(fixed_point), "Force the curve through the origin or another point, not both."
        )
        require(
            not any(predictor.levels for predictor in dataset.predictors),
            "A curve with a category has no one point to pass through.",
        )
        require(
            len(fixed_point) == len(feature_names) + 1,
            f"The point to pass through needs {len(feature_names) + 1} numbers: "
            f"{', '.join(feature_names)} and then {dataset.column_settings.y}.",
        )
        require(
            all(abs(coordinate) <= limits.MAX_MAGNITUDE for coordinate in fixed_point),
            f"The point to pass through is beyond the limit of ±{limits.MAX_MAGNITUDE:g}.",
        )
    return PolynomialSpace(
        feature_names,
        categorical_indices,
        through_origin=through_origin or bool(fixed_point),
        is_additive=is_additive,
        fixed_point=tuple(map(float, fixed_point)) if any(fixed_point) else (),
    )


def _has_variation(x: FloatArray) -> bool:
    """Return whether any feature of `x` takes more than one value."""
    # The first rows almost always suffice, which avoids a pass over all rows.
    return bool((x[:, :64] != x[:, :1]).any() or np.ptp(x, axis=1).any())


def _choose_default_max_degree(dataset: Dataset, space: PolynomialSpace) -> tuple[int, str]:
    """Return the default maximum degree, lowered to satisfy `limits`, and a note if it was lowered."""
    default_degree = 10 if len(dataset.predictors) == 1 else 3
    term_counts = space.count_terms(default_degree)
    feasible_degree_count = sum(
        term_count <= limits.MAX_TERMS and term_count**2 * dataset.used_row_count <= limits.MAX_SWEEP_OPERATIONS
        for term_count in term_counts
    )
    degree = max(1, feasible_degree_count - 1)
    if degree == default_degree:
        return degree, ""
    return degree, f"Degree {degree + 1} has {term_counts[degree + 1]:,} terms, which is past the limits."


def build_polynomial_family(
    dataset: Dataset,
    max_degree: int | None,
    locked_degree: int | None,
    *,
    through_origin: bool,
    is_additive: bool = False,
    fixed_point: tuple[float, ...] = (),
) -> PolynomialFamily:
    """Build the polynomial family for the predictors of `dataset`.

    Args:
        dataset: Provides the predictors and the row count.
        max_degree: The highest degree, or None for the default.
        locked_degree: A degree that the user selected, or None. The family includes it even above `max_degree`.
        through_origin: Whether the polynomials pass through the origin.
        is_additive: Whether interaction terms are omitted.
        fixed_point: A point that the polynomials pass through (the value of each feature, then y), or ().

    Raises:
        InputError: If the constraints are inconsistent, the predictors are constant, or a limit is exceeded.
    """
    space = _build_space(dataset, through_origin=through_origin, is_additive=is_additive, fixed_point=fixed_point)
    if 0 in (max_degree, locked_degree):
        point_name = "a fixed point" if fixed_point else "the origin"
        require(not space.through_origin, f"A fit through {point_name} starts at degree 1.")
    else:
        require(
            space.through_origin or _has_variation(dataset.observations.x),
            f"“{space.feature_names[0]}” has the same value in every row, so no curve can be fitted to it.",
        )
    max_degree, note = _choose_default_max_degree(dataset, space) if max_degree is None else (max_degree, "")
    max_degree = max(max_degree, locked_degree or 0)
    term_count = space.count_terms(max_degree)[-1]
    limits.require_at_most(term_count, limits.MAX_TERMS, f"terms at degree {max_degree}")
    limits.require_at_most(term_count**2 * dataset.used_row_count, limits.MAX_SWEEP_OPERATIONS, "rows × terms²")
    return PolynomialFamily(space, max_degree, note)

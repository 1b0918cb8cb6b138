"""The penalized spline model family.

Each complexity index corresponds to a target for the effective degrees of freedom. Each fit finds the penalties that
reach these targets on its observations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from engine.arrays import BoolArray, FloatArray, evaluate_in_blocks, iterate_row_blocks
from engine.data.observations import Observations, compute_design_point_means
from engine.errors import require
from engine.expressions.nodes import FeatureReference, PiecewisePolynomial
from engine.models.base import (
    Capabilities,
    Equation,
    FitPath,
    FittedModel,
    ModelFamily,
    ValidationResult,
)
from engine.models.scores import ErrorAccumulator, HeldOutScores
from engine.models.spline.basis import BERNSTEIN_TO_POWERS, SPLINE_ORDER, SplineBasis, evaluate_bernstein_monomials
from engine.models.spline.knots import extend_knots, select_knots
from engine.models.spline.smoother import DemmlerReinschBasis, NormalEquations, PenalizedSmoother, build_smoother
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations

SPLINE_KEY = "spline"
PENALTY_COUNT = 40
"""The number of candidates in a fit path."""
MIN_DISTINCT_X = 4
MAX_DOF_FRACTION = 0.97
"""The fraction of the available nonlinear degrees of freedom (knot_count − 2) that the last candidate uses."""
MAX_DOWNDATE_LEVERAGE = 1 - 1e-5
"""The leverage above which residual / (1 − leverage) is inaccurate, so that the other rows are refitted instead."""


@dataclass(frozen=True, eq=False)
class SplineModel(FittedModel):
    """The spline for one penalty of a fit path."""

    fit_path: SplineFitPath

    @property
    @override
    def effective_dof(self) -> float:
        return float(self.fit_path.effective_dof[self.complexity_index])

    @property
    @override
    def rss(self) -> float:
        return float(self.fit_path.rss[self.complexity_index])

    def _evaluate_without_offset(self, x: FloatArray, *, derivative: bool = False) -> FloatArray:
        """Evaluate the fit to y − offset, or its derivative, at `x`. The result has shape (row_count,)."""
        basis = self.fit_path.basis
        coefficients = self.fit_path.piecewise_coefficients[self.complexity_index][None]
        return evaluate_in_blocks(
            lambda x_block: basis.evaluate(coefficients, x_block[0], derivative=derivative)[0], x, 4 * SPLINE_ORDER
        )

    @override
    def predict(self, x: FloatArray) -> FloatArray:
        return self.fit_path.smoother.offset + self._evaluate_without_offset(x)

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        return (observations.y - self.fit_path.smoother.offset) - self._evaluate_without_offset(observations.x)

    @override
    def compute_derivative(self, x: FloatArray) -> FloatArray:
        return self._evaluate_without_offset(x, derivative=True)

    @cached_property
    def _covariance_root(self) -> FloatArray:
        """A square root of the Bayesian covariance (BᵀWB + λP)⁻¹, with each row in piecewise Bernstein form.

        Confidence bands from this covariance account for the smoothing bias (Wahba 1983).
        """
        shrinkage_factors = self.fit_path.shrinkage_factors[self.complexity_index]
        root = np.sqrt(shrinkage_factors)[:, None] * self.fit_path.eigenbasis.eigenvectors
        return self.fit_path.basis.to_piecewise_bernstein(root[shrinkage_factors > 0])

    @override
    def compute_whitened_jacobian(self, x: FloatArray) -> FloatArray:
        jacobian = np.empty((len(self._covariance_root), x.shape[1]))
        for block in iterate_row_blocks(0, x.shape[1], SPLINE_ORDER * len(jacobian)):
            jacobian[:, block] = self.fit_path.basis.evaluate(self._covariance_root, x[0, block])
        return jacobian

    @override
    def build_equation(self) -> Equation:
        knots, widths = self.fit_path.basis.knots, self.fit_path.basis.interval_widths
        # Convert each interval's cubic to powers of t, and then to powers of (x − left knot).
        local_cubics = self.fit_path.piecewise_coefficients[self.complexity_index].T @ BERNSTEIN_TO_POWERS
        cubics = local_cubics / widths[:, None] ** np.arange(SPLINE_ORDER)
        cubics[:, 0] += self.fit_path.smoother.offset

        # Add a linear piece at each end, for extrapolation.
        breakpoints = np.append(knots[0] - widths[0], knots)
        end_x = breakpoints[None, [0, -1]]
        left_line, right_line = np.column_stack([self.predict(end_x), self.compute_derivative(end_x), np.zeros((2, 2))])
        coefficients = np.vstack([left_line, cubics, right_line])
        expression = PiecewisePolynomial(
            FeatureReference(0), tuple(breakpoints.tolist()), tuple(map(tuple, coefficients.tolist()))
        )

        # An offset in y that is large relative to its range takes additional significant digits.
        intercepts = coefficients[:, 0]
        offset_digits = np.log10(np.abs(intercepts).max() / np.ptp(intercepts)) if np.ptp(intercepts) else 0.0
        return Equation(expression, int(np.clip(8 + offset_digits, 8, 17)))


@dataclass(frozen=True, eq=False)
class SplineFitPath(FitPath):
    """The splines for all penalties, fitted to one set of observations."""

    smoother: PenalizedSmoother
    normal_equations: NormalEquations
    eigenbasis: DemmlerReinschBasis
    penalties: FloatArray
    """The penalty λ of each candidate, decreasing from infinity. Shape (PENALTY_COUNT,)."""

    @property
    def basis(self) -> SplineBasis:
        """The B-spline basis that all candidates share."""
        return self.smoother.basis

    @property
    @override
    def complexity_indices(self) -> range:
        return range(PENALTY_COUNT)

    @override
    def get_model(self, complexity_index: int) -> SplineModel:
        require(complexity_index in self.complexity_indices, f"A spline's steps run from 0 to {PENALTY_COUNT - 1}.")
        return SplineModel(self.family, complexity_index, self.observations, self)

    @cached_property
    def shrinkage_factors(self) -> FloatArray:
        """The factor by which each penalty shrinks each eigenvector, shape (PENALTY_COUNT, function_count)."""
        return self.eigenbasis.compute_shrinkage_factors(self.penalties)

    @property
    @override
    def filter_factors(self) -> FloatArray:
        return np.asarray(self.shrinkage_factors / self.shrinkage_factors[-1])

    @cached_property
    def piecewise_coefficients(self) -> FloatArray:
        """The fits to y − offset in piecewise Bernstein form, shape (PENALTY_COUNT, 4, interval_count)."""
        return self.basis.to_piecewise_bernstein(self.eigenbasis.compute_coefficients(self.penalties))

    @cached_property
    @override
    def effective_dof(self) -> FloatArray:
        return self.eigenbasis.compute_effective_dof(self.penalties)

    @cached_property
    @override
    def rss(self) -> FloatArray:
        corrections = self.eigenbasis.compute_coefficients(self.penalties) - self.smoother.pilot_coefficients
        return self.normal_equations.compute_rss(corrections)

    @override
    def compute_residuals(self, observations: Observations) -> FloatArray:
        centered_y = observations.y - self.smoother.offset
        return centered_y - self.basis.evaluate(self.piecewise_coefficients, observations.x[0])

    @override
    def refit_without(self, held_out_mask: BoolArray) -> Job[SplineFitPath]:
        """Refit the rows outside `held_out_mask`, keeping the knots and the penalties."""
        observations = self.observations[~held_out_mask]
        _require_two_distinct_x(observations)
        (moments,) = yield from self.smoother.accumulate_moments(observations, (0, len(observations)))
        equations = self.smoother.build_normal_equations(moments)
        eigenbasis = self.smoother.compute_eigenbasis(equations)
        return replace(self, observations=observations, normal_equations=equations, eigenbasis=eigenbasis)

    @cached_property
    def _variance_coefficients(self) -> FloatArray:
        """The prediction variance divided by σ², as a piecewise sextic. Shape (PENALTY_COUNT, 7, interval_count)."""
        cubics = self.basis.to_piecewise_bernstein(self.eigenbasis.eigenvectors)
        squared_cubics = np.zeros((len(cubics), 2 * SPLINE_ORDER - 1, self.basis.interval_count))
        for exponent in range(SPLINE_ORDER):
            squared_cubics[:, exponent : exponent + SPLINE_ORDER] += cubics[:, exponent : exponent + 1] * cubics
        return np.tensordot(self.shrinkage_factors, squared_cubics, 1)

    def compute_leverages(self, observations: Observations) -> FloatArray:
        """Compute the leverages of fitted rows or of their design point means, shape (PENALTY_COUNT, row_count)."""
        interval_indices, t = self.basis.locate_intervals(observations.x[0])
        monomials = evaluate_bernstein_monomials(t)
        low_powers, high_powers = monomials * monomials[0], monomials[1:] * monomials[3]
        weighted_sextics = np.vstack([low_powers, high_powers]) * observations.weights
        coefficients = self._variance_coefficients.take(interval_indices, axis=2)
        return np.asarray(np.einsum("sar,ar->sr", coefficients, weighted_sextics))


def _require_two_distinct_x(observations: Observations) -> None:
    """Raise `InputError` unless `observations` identify a straight line, which the penalty does not constrain."""
    require(
        len(observations) and np.ptp(observations.x) > 0, "A spline needs training rows at two or more values of x."
    )


def _cross_validate_k_fold(
    fit_path: SplineFitPath, moments: FloatArray, fold_weights: FloatArray
) -> Job[HeldOutScores]:
    """Cross-validate every penalty from the moments of the folds, without another pass over the rows.

    Args:
        fit_path: The fit to all folds, which provides the smoother and the penalties.
        moments: The moments of each fold, shape (fold_count, MOMENT_COUNT, interval_count).
        fold_weights: The total weight of each fold, shape (fold_count,).
    """
    smoother = fit_path.smoother
    errors = np.empty((PENALTY_COUNT, len(moments)))
    for fold_index, held_out_moments in enumerate(moments):
        # Sum the other folds, because subtracting this fold from the total could cause cancellation.
        training_moments = moments[:fold_index].sum(axis=0) + moments[fold_index + 1 :].sum(axis=0)
        eigenbasis = smoother.compute_eigenbasis(smoother.build_normal_equations(training_moments))
        corrections = eigenbasis.compute_coefficients(fit_path.penalties) - smoother.pilot_coefficients
        errors[:, fold_index] = smoother.build_normal_equations(held_out_moments).compute_rss(corrections)
        yield Progress((fold_index + 1) / len(moments))
    accumulator = ErrorAccumulator(PENALTY_COUNT)
    accumulator.add(errors, fold_weights)
    return accumulator.compute_scores()


def _cross_validate_leave_one_out(fit_path: SplineFitPath, *, has_replicates: bool) -> Job[HeldOutScores]:
    """Cross-validate every penalty by the identity: held-out residual = residual / (1 − leverage).

    The held-out unit is a row or, if `has_replicates`, a design point, for whose mean the same identity holds.
    """
    units = fit_path.observations
    pure_error_ss = np.broadcast_to(0.0, len(units))
    if has_replicates:
        # Center y first, because the means would otherwise be rounded to the precision of a large offset.
        centered_observations = replace(units, y=units.y - fit_path.smoother.offset)
        centered_smoother = replace(fit_path.smoother, offset=0.0)
        fit_path = replace(fit_path, observations=centered_observations, smoother=centered_smoother)
        means = compute_design_point_means(centered_observations)
        units, pure_error_ss = means.observations, means.pure_error_ss

    accumulator = ErrorAccumulator(PENALTY_COUNT)
    for block in iterate_row_blocks(0, len(units), 2 * SPLINE_ORDER * PENALTY_COUNT):
        batch = units[block]
        leverages = fit_path.compute_leverages(batch)
        residuals = fit_path.compute_residuals(batch) / (1 - leverages.clip(max=MAX_DOWNDATE_LEVERAGE))
        for index in np.flatnonzero(leverages.max(axis=0) > MAX_DOWNDATE_LEVERAGE).tolist():
            held_out_mask = (
                fit_path.observations.x[0] == batch.x[0, index]
                if has_replicates
                else np.arange(len(units)) == block.start + index
            )
            progress = block.start / len(units)
            refitted_path = yield from scale_progress(fit_path.refit_without(held_out_mask), progress, progress)
            residuals[:, index] = refitted_path.compute_residuals(batch[index : index + 1])[:, 0]
        accumulator.add(residuals**2 * batch.weights + pure_error_ss[block], batch.weights)
        yield Progress(block.stop / len(units))
    return accumulator.compute_scores()


@dataclass(frozen=True)
class SplineFamily(ModelFamily):
    """Penalized cubic splines on fixed knots, from a straight line to a nearly unpenalized fit."""

    knots: tuple[float, ...]
    """The knots in increasing order. A fit extends them if its x lie outside their range."""

    capabilities = Capabilities(is_penalized=True, has_parameters=False)

    @property
    @override
    def key(self) -> str:
        return SPLINE_KEY

    @property
    @override
    def title(self) -> str:
        return "Spline"

    @override
    def format_model_name(self, complexity_index: int) -> str:
        return "the spline"

    @property
    def target_dof(self) -> FloatArray:
        """The target effective degrees of freedom of each candidate, increasing from 2. Shape (PENALTY_COUNT,)."""
        return 1 + np.geomspace(1, 1 + MAX_DOF_FRACTION * (len(self.knots) - 2), PENALTY_COUNT)

    def _fit_partitioned(
        self, observations: Observations, boundaries: tuple[int, ...]
    ) -> Job[tuple[SplineFitPath, FloatArray]]:
        """Return the fit to all `observations`, and the moments of each partition between `boundaries`."""
        _require_two_distinct_x(observations)
        basis = SplineBasis(extend_knots(np.array(self.knots), observations.x[0]))
        smoother = build_smoother(basis, observations)
        moments = yield from smoother.accumulate_moments(observations, boundaries)
        equations = smoother.build_normal_equations(moments.sum(axis=0))
        eigenbasis = smoother.compute_eigenbasis(equations)
        penalties = np.append(np.inf, eigenbasis.find_penalties_for_dof(self.target_dof[1:]))
        return SplineFitPath(self, observations, smoother, equations, eigenbasis, penalties), moments

    @override
    def adapt_to_observations(self, observations: Observations) -> SplineFamily:
        return build_spline_family(observations)

    @override
    def fit(self, observations: Observations) -> Job[SplineFitPath]:
        fit_path, _ = yield from self._fit_partitioned(observations, (0, len(observations)))
        return fit_path

    @override
    def validate(self, folds: FoldedObservations) -> Job[ValidationResult]:
        if folds.method == "holdout":
            return (yield from super().validate(folds))
        observations, boundaries = folds.observations, folds.fold_boundaries
        if folds.method == "loo":
            fit_path = yield from scale_progress(self.fit(observations), 0, 0.2)
            job = _cross_validate_leave_one_out(fit_path, has_replicates=folds.has_replicates)
            return ValidationResult(fit_path, (yield from scale_progress(job, 0.2, 1)))
        fit_path, moments = yield from scale_progress(self._fit_partitioned(observations, boundaries), 0, 0.6)
        fold_weights = observations.sum_partition_weights(boundaries)
        job = _cross_validate_k_fold(fit_path, moments, fold_weights)
        return ValidationResult(fit_path, (yield from scale_progress(job, 0.6, 1)))


def build_spline_family(observations: Observations) -> SplineFamily:
    """Build a family whose knots are adapted to `observations`. This reads y, so they must not include test rows.

    Raises:
        InputError: If there are several features, or fewer than `MIN_DISTINCT_X` distinct values of x.
    """
    require(len(observations.x) == 1, "A spline takes one numeric predictor.")
    knots = select_knots(observations)
    require(
        len(knots) >= MIN_DISTINCT_X,
        f"A spline needs at least {MIN_DISTINCT_X} distinct values of x, and the training rows have {len(knots)}.",
    )
    return SplineFamily(tuple(knots.tolist()))

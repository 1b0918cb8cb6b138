"""Scoring of alternative families on the polynomial's folds and weights, and selection among them by AICc."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.data.row_subset import RowSubset
from engine.errors import InputError
from engine.model_selection.admissibility import find_unstable_candidates, is_monotonic
from engine.model_selection.criteria import compute_selection_criteria, get_default_rule
from engine.model_selection.model_aicc import compute_complexity_penalty, compute_model_aicc, is_dilution_series
from engine.model_selection.model_comparison import (
    REQUIRED_AICC_MARGIN,
    CandidateModel,
    FitFailure,
    ModelComparison,
    SelectedModel,
)
from engine.model_selection.settings import SelectionRule
from engine.model_selection.validation_curve import ValidationCurve, build_weighted_folds, compute_validation_curve
from engine.models.base import FitPath, ModelFamily
from engine.models.scores import compute_paired_standard_error
from engine.models.selection_rules import LARGE_SAMPLE_SIZE, compute_critical_rss_ratio, find_first_minimum
from engine.noise.estimation import NoiseSettings, estimate_noise_model
from engine.noise.likelihood import MIN_RSS
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import SmoothVariance
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations
from engine.splits.splitters import Split

AICC_TIE_TOLERANCE = 2.0
AICC_PRUNING_MARGIN = 4.0
"""A family that exceeds the AICc threshold by this much under the polynomial's noise model gets none of its own."""
LOW_DEGREE_REJECTION_ALPHA = 0.007
"""The significance level at which a polynomial of up to three parameters must be rejected."""


@dataclass(frozen=True)
class ModelSelector:
    """Scores model families on common rows, folds and weights, and selects among them."""

    development_set: RowSubset
    split: Split
    noise_model: NoiseModel
    """The polynomial's noise model, whose weights every family is validated with."""
    noise_settings: NoiseSettings | None
    """The settings for estimating each family's own noise model. If None, every family uses `noise_model`."""
    rule: SelectionRule | None
    """The rule that selects the degree of a nested family, or None for the default."""
    is_structured_split: bool
    """Whether the user specified groups, an order or roles, which only validation respects."""
    skip_inadmissible: bool

    def start_comparison(self, validation_curve: ValidationCurve, degree: int) -> Job[ModelComparison]:
        """Return a comparison that holds only the polynomial of `degree`, from its `validation_curve`."""
        if len(validation_curve.folds.observations) > len(self.development_set):
            family = validation_curve.fit_path.family
            validation_curve = yield from compute_validation_curve(self._build_folds(), family)
        fit_path = yield from self._refit_to_inliers(validation_curve.fit_path, self.noise_model)
        model = fit_path.get_model(min(degree, fit_path.complexity_indices[-1]))
        aicc = compute_model_aicc(model, self.development_set, self.noise_model)
        aic_excess = 0.0
        if self.split.unit_count >= LARGE_SAMPLE_SIZE and not self.noise_model.gls_statistics:
            # The rule trades some fit for a lower degree, so alternatives are compared with the best stable degree.
            aic = len(fit_path.observations) * np.log(fit_path.rss.clip(min=MIN_RSS)) + 2 * fit_path.effective_dof
            min_aic = aic[~find_unstable_candidates(fit_path)].min(initial=np.inf)
            aic_excess = float(aic[model.complexity_index - fit_path.complexity_indices.start] - min_aic)
        polynomial = CandidateModel(validation_curve, model.complexity_index, self.noise_model, model, aicc)
        return ModelComparison(polynomial, aicc - max(aic_excess, 0.0))

    def score_family(self, family: ModelFamily, aicc_threshold: float = np.inf) -> Job[CandidateModel]:
        """Validate `family`, estimate its noise model, and return its best candidate.

        A family keeps the polynomial's noise model if its AICc under that is well above `aicc_threshold`.
        """
        validation_curve = yield from scale_progress(compute_validation_curve(self._build_folds(), family), 0, 0.4)
        noise_settings = self._get_noise_settings(family)
        if not noise_settings or (aicc_threshold < np.inf and not self.noise_model.gls_statistics):
            candidate = yield from scale_progress(self._fit_candidate(validation_curve, self.noise_model), 0.4, 0.4)
            if not noise_settings or candidate.aicc > aicc_threshold + AICC_PRUNING_MARGIN:
                return candidate
        noise_job = estimate_noise_model(family, self.development_set, noise_settings, validation_curve.fit_path)
        noise_model = yield from scale_progress(noise_job, 0.4, 0.6)
        candidate = yield from scale_progress(self._fit_candidate(validation_curve, noise_model), 0.6, 0.8)
        if family.capabilities.is_penalized and noise_model.gls_statistics:
            # Fine structure in the signal can be mistaken for autocorrelation, so independent noise is tried too.
            independent_noise = replace(noise_model, autocorrelation=None, gls_statistics=None)
            flexible = yield from scale_progress(self._fit_candidate(validation_curve, independent_noise), 0.8, 1)
            penalty = self._compute_flexibility_penalty(flexible, candidate)
            if flexible.aicc + penalty + REQUIRED_AICC_MARGIN < candidate.aicc:
                return flexible
        return candidate

    def refit_candidate(self, candidate: CandidateModel, full_set: RowSubset) -> Job[SelectedModel]:
        """Refit `candidate` to `full_set`, of which `development_set` is a sample."""
        selector = replace(self, development_set=full_set)
        family = candidate.family.adapt_to_observations(full_set.observations)
        if family.capabilities.has_path:
            return SelectedModel.from_candidate((yield from selector.score_family(family)))
        # With no complexity to select, the family need not be validated again.
        refit_job = candidate.validation_curve.fit_path.refit(selector._build_folds().training_observations)
        fit_path = yield from scale_progress(refit_job, 0, 0.7)
        noise_model = self.noise_model
        if noise_settings := self._get_noise_settings(family):
            noise_job = estimate_noise_model(family, full_set, noise_settings, fit_path)
            noise_model = yield from scale_progress(noise_job, 0.7, 1)
        return SelectedModel(family, candidate.complexity_index, noise_model, fit_path)

    def select_model(self, comparison: ModelComparison) -> CandidateModel:
        """Return the polynomial, unless an alternative is better by its required margin.

        Ties between alternatives go to fewer parameters, then to a monotonic model, then to the lower AICc.
        """
        polynomial, threshold = comparison.polynomial, comparison.aicc_threshold
        eligible = [
            candidate
            for candidate in comparison.alternatives
            if not candidate.is_unstable and self._passes_validation(candidate, polynomial)
        ]
        significant = [
            candidate
            for candidate in eligible
            if candidate.aicc + self._compute_required_margin(candidate, polynomial) < threshold
        ]
        if not significant:
            return polynomial
        scores = {
            candidate: self._compute_ranking_score(candidate)
            for candidate in eligible
            if candidate.aicc < threshold or candidate in significant
        }
        max_tied_score = min(scores.values()) + AICC_TIE_TOLERANCE
        return min(
            (candidate for candidate, score in scores.items() if score <= max_tied_score),
            key=lambda tied: (round(tied.model.effective_dof), not is_monotonic(tied.model), tied.aicc),
        )

    def _get_noise_settings(self, family: ModelFamily) -> NoiseSettings | None:
        """Return the settings for estimating a noise model from `family`, or None if it uses the polynomial's.

        The estimation linearizes the fit path, and so requires a path basis.
        """
        return self.noise_settings if family.capabilities.has_path_basis else None

    def _build_folds(self) -> FoldedObservations:
        """Return the folds of `development_set` with the polynomial's weights."""
        return build_weighted_folds(self.development_set, self.split, self.noise_model)

    def _refit_to_inliers(self, fit_path: FitPath, noise_model: NoiseModel) -> Job[FitPath]:
        """Refit `fit_path` to `development_set`, with the weights of `noise_model` and without its outliers."""
        inliers = self.development_set.without_rows(noise_model.outlier_indices)
        return fit_path.refit(noise_model.apply_weights(inliers.observations))

    def _select_complexity(self, validation_curve: ValidationCurve, noise_model: NoiseModel) -> int:
        """Select a complexity index: by the rule for a nested family, and otherwise by the lowest validation error."""
        fit_path, pilot_model = validation_curve.fit_path, noise_model.pilot_model
        if fit_path.family.capabilities.is_nested:
            rule = self.rule or get_default_rule(
                self.split.unit_count, noise_model, is_structured_split=self.is_structured_split
            )
            criteria = compute_selection_criteria(
                validation_curve, noise_model, skip_inadmissible=self.skip_inadmissible
            )
            return criteria.degree_by_rule[rule]
        # Random folds favor overfitting under autocorrelation, whereas the pilot was selected on whitened residuals.
        has_leaking_folds = noise_model.gls_statistics and not self.is_structured_split
        if has_leaking_folds and pilot_model and pilot_model.family == fit_path.family:
            return pilot_model.complexity_index
        max_dof = max(self.split.unit_count - 2, 2)
        is_allowed = ~find_unstable_candidates(fit_path) & (fit_path.effective_dof <= max_dof)
        is_allowed[0] = True
        return fit_path.complexity_indices[int(find_first_minimum(validation_curve.validation_scores.mse, is_allowed))]

    def _fit_candidate(self, validation_curve: ValidationCurve, noise_model: NoiseModel) -> Job[CandidateModel]:
        """Select, fit and score the best candidate of the family of `validation_curve` under `noise_model`."""
        family = validation_curve.fit_path.family
        complexity_index = validation_curve.degrees.start
        if len(validation_curve.degrees) > 1:
            selection_curve = validation_curve
            is_weighted = noise_model.is_weighted or self.noise_model.is_weighted
            if len(noise_model.outlier_indices) or (is_weighted and noise_model is not self.noise_model):
                # The complexity is selected on this noise model's own inliers and weights.
                inliers = self.development_set.without_rows(noise_model.outlier_indices)
                folds = build_weighted_folds(inliers, self.split, noise_model)
                selection_curve = yield from scale_progress(compute_validation_curve(folds, family), 0, 0.8)
            complexity_index = self._select_complexity(selection_curve, noise_model)
        fit_path = yield from scale_progress(self._refit_to_inliers(validation_curve.fit_path, noise_model), 0.8, 1)
        model = fit_path.get_model(complexity_index)
        is_unstable = not family.capabilities.has_path and (
            bool(find_unstable_candidates(fit_path)[0]) or len(fit_path.observations) < model.effective_dof + 2
        )
        yield Progress(1.0)
        aicc = compute_model_aicc(model, self.development_set, noise_model)
        return CandidateModel(validation_curve, complexity_index, noise_model, model, aicc, is_unstable)

    def _passes_validation(self, candidate: CandidateModel, polynomial: CandidateModel) -> bool:
        """Return whether the validation error of `candidate` is consistent with its being better than `polynomial`.

        With random folds it must not be worse by over one standard error, unless the folds are uninformative. With a
        structured split it must be better by one, since the likelihood ignores errors that a group of rows shares.
        """
        has_uninformative_folds = self.split.unit_count < LARGE_SAMPLE_SIZE or polynomial.noise_model.gls_statistics
        if has_uninformative_folds and not self.is_structured_split:
            return True
        scores = candidate.validation_curve.validation_scores
        polynomial_errors = polynomial.validation_curve.validation_scores.unit_errors[polynomial.path_index]
        error_differences = scores.unit_errors[candidate.path_index] - polynomial_errors
        standard_error = float(compute_paired_standard_error(error_differences, scores.unit_weights))
        return not candidate.mse - polynomial.mse > (-standard_error if self.is_structured_split else standard_error)

    @property
    def _bic_excess_penalty(self) -> float:
        """BIC's penalty per parameter minus AIC's, for a large sample, in which AICc alone tends to overfit."""
        row_count = len(self.development_set)
        return float(np.log(row_count) - 2) if row_count >= LARGE_SAMPLE_SIZE else 0.0

    def _compute_ranking_score(self, candidate: CandidateModel) -> float:
        """Compute the AICc of `candidate` plus BIC's excess penalty, by which alternatives are ranked."""
        dof = candidate.model.effective_dof
        # Many degrees of freedom are discounted: they are a spline's, whose shrunk terms overfit less than free ones.
        return candidate.aicc + self._bic_excess_penalty * min(dof, 4 + dof / 3)

    def _compute_flexibility_penalty(self, flexible: CandidateModel, correlated: CandidateModel) -> float:
        """Compute the penalty for the parameters by which `flexible` exceeds `correlated`, whose noise is AR(1).

        Extra parameters can fit correlated noise, so each incurs BIC's excess penalty. If they remove the correlation,
        the penalty is halved, or waived if `correlated` also needs a smooth variance, as it does at a missed peak.
        """
        if flexible.noise_model.gls_statistics:
            fraction = 1.0
        else:
            fraction = 0.0 if isinstance(correlated.noise_model.variance_function, SmoothVariance) else 0.5
        extra_dof = max(flexible.model.effective_dof - correlated.model.effective_dof, 0)
        return fraction * self._bic_excess_penalty * extra_dof

    def _compute_required_margin(self, candidate: CandidateModel, polynomial: CandidateModel) -> float:
        """Compute the margin in AICc by which `candidate` must be better than `polynomial`. It can be negative."""
        row_count = len(self.development_set)
        candidate_dof, polynomial_dof = candidate.model.effective_dof, polynomial.model.effective_dof
        if polynomial_dof > 3 and is_dilution_series(self.development_set.observations):
            # On a dilution series, a polynomial of high degree is a priori less plausible than the alternatives.
            return -REQUIRED_AICC_MARGIN / 2
        # With few residual degrees of freedom, chance alone gives larger differences (Bartlett 1937).
        min_dof = min(polynomial_dof, candidate_dof)
        margin = REQUIRED_AICC_MARGIN * row_count / max(row_count - min_dof - 1, 2)
        if polynomial.noise_model.gls_statistics and candidate_dof > polynomial_dof:
            return margin + self._compute_flexibility_penalty(candidate, polynomial)
        if polynomial_dof <= 3 and row_count > polynomial_dof + 1:
            # A line or a parabola must also be rejected, as by an F test for one more parameter.
            critical_ratio = compute_critical_rss_ratio(1, row_count - polynomial_dof - 1, LOW_DEGREE_REJECTION_ALPHA)
            polynomial_penalty = compute_complexity_penalty(polynomial_dof, row_count)
            penalty_difference = polynomial_penalty - compute_complexity_penalty(min_dof, row_count)
            return max(margin, row_count * float(np.log(critical_ratio)) + penalty_difference)
        # Beyond the cubic, a polynomial usually only approximates some other function.
        excess_dof = max(polynomial_dof - max(candidate_dof, 4), 0)
        return max(margin - REQUIRED_AICC_MARGIN * excess_dof, 0.0)


def score_families(
    selector: ModelSelector,
    comparison: ModelComparison,
    families: Sequence[ModelFamily],
    *,
    is_user_requested: bool = False,
) -> Job[ModelComparison]:
    """Return `comparison` with each of `families` added, as an alternative or as a failure.

    With `is_user_requested`, every family gets its own noise model, however poor its AICc.
    """
    aicc_threshold = np.inf if is_user_requested else comparison.aicc_threshold
    for index, family in enumerate(families):
        start, end = index / len(families), (index + 1) / len(families)
        yield Progress(start, partial(replace, comparison))
        try:
            candidate = yield from scale_progress(selector.score_family(family, aicc_threshold), start, end)
            comparison = replace(comparison, alternatives=(*comparison.alternatives, candidate))
        except InputError as error:
            comparison = replace(comparison, failures=(*comparison.failures, FitFailure(family, str(error))))
    return comparison

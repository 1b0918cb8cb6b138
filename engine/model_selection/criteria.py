"""The rules that select a degree, and the statistics on which they are based."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.errors import require
from engine.model_selection.admissibility import find_unstable_candidates
from engine.model_selection.replicate_statistics import LackOfFitAnalysis
from engine.model_selection.settings import SelectionRule
from engine.model_selection.validation_curve import ValidationCurve, convert_mse_to_metric
from engine.models.selection_rules import (
    LARGE_SAMPLE_SIZE,
    compute_f_test,
    estimate_roundoff_rss,
    find_first_minimum,
    find_first_within_margin,
    select_by_f_test,
    select_by_paired_standard_error,
)
from engine.noise.likelihood import MIN_RSS, compute_aicc, compute_bic
from engine.noise.model import GlsStatistics, NoiseModel

RULE_LABELS: frozendict[SelectionRule, str] = frozendict(
    {
        "paired": "Simplest near the best",
        "validation": "Lowest validation error",
        "one-se": "One standard error",
        "aicc": "AICc",
        "bic": "BIC",
        "f-test": "Partial F test",
    }
)
HELD_OUT_RULES: tuple[SelectionRule, ...] = ("paired", "validation", "one-se")
"""The rules that use validation errors. The others use the residual sum of squares."""
MIN_STRUCTURED_SPLIT_UNITS = 20
"""The number of units from which a structured split selects by validation error."""
MIN_LEVELS_FOR_CONSTANT_MODEL = 5
"""Fewer levels of x cannot show that y is constant."""


def get_default_rule(unit_count: int, noise_model: NoiseModel, *, is_structured_split: bool) -> SelectionRule:
    """Return the default rule for loaded data with `unit_count` independent units.

    `is_structured_split` says that the user specified groups, an order or roles, which only validation respects.
    """
    if unit_count < (MIN_STRUCTURED_SPLIT_UNITS if is_structured_split else LARGE_SAMPLE_SIZE):
        return "f-test"
    # Under autocorrelation, random folds leak a held-out row's noise through its neighbors.
    return "bic" if noise_model.gls_statistics and not is_structured_split else "paired"


@dataclass(frozen=True, eq=False)
class DegreeSelector:
    """Applies a rule to the candidates of one validation curve. Leading axes of the errors are separate samples."""

    effective_dof: FloatArray
    """Shape (candidate_count,)."""
    sample_size: int
    """The number of rows, or of levels if there are replicates."""
    is_admissible: BoolArray
    """Shape (candidate_count,). The candidates that a rule may select."""
    skip_inadmissible: bool
    """Whether the rules also avoid nearly saturated candidates."""

    def find_eligible_candidates(self, rule: SelectionRule) -> BoolArray:
        """Return a mask of the admissible candidates that leave `rule` enough residual degrees of freedom."""
        if not self.skip_inadmissible or rule == "f-test":
            return self.is_admissible
        has_enough_dof = self.sample_size - self.effective_dof >= 2
        if rule == "bic":
            # BIC has no small-sample correction.
            has_enough_dof &= self.effective_dof <= max(self.sample_size / 2, 3)
        has_enough_dof[self.is_admissible.argmax()] = True
        return np.asarray(self.is_admissible & has_enough_dof)

    def compute_information_criterion(self, rule: SelectionRule, rss: FloatArray) -> FloatArray:
        """Compute BIC if `rule` is "bic", and otherwise AICc, from `rss` of shape (..., candidate_count)."""
        compute_criterion = compute_bic if rule == "bic" else compute_aicc
        return compute_criterion(rss, self.effective_dof, self.sample_size)

    def select_by_rss(self, rule: SelectionRule, rss: FloatArray) -> IntArray:
        """Return the index of the candidate that `rule` selects from `rss`, of shape (..., candidate_count)."""
        is_eligible = self.find_eligible_candidates(rule)
        if rule == "f-test":
            return select_by_f_test(
                rss, self.effective_dof, self.sample_size, is_eligible, skip_inadmissible=self.skip_inadmissible
            )
        return find_first_minimum(self.compute_information_criterion(rule, rss), is_eligible)

    def select_by_validation_error(
        self, rule: SelectionRule, unit_errors: FloatArray, unit_weights: FloatArray, standard_errors: FloatArray
    ) -> IntArray:
        """Return the index of the candidate that `rule` selects from held-out errors.

        Args:
            rule: One of `HELD_OUT_RULES`.
            unit_errors: Held-out sums of squares, of shape (..., candidate_count, unit_count).
            unit_weights: The total weight of each unit, of shape (unit_count,).
            standard_errors: The standard error of each candidate's MSE, of shape (..., candidate_count).
        """
        is_eligible = self.find_eligible_candidates(rule)
        if rule == "paired":
            return select_by_paired_standard_error(unit_errors, unit_weights, is_eligible)
        mse = unit_errors.sum(axis=-1) / unit_weights.sum()
        best_index = find_first_minimum(mse, is_eligible)
        if rule == "validation":
            return best_index
        margin = np.take_along_axis(standard_errors, best_index[..., None], axis=-1)
        return find_first_within_margin(mse, best_index, margin, is_eligible)


@dataclass(frozen=True, eq=False)
class SelectionCriteria:
    """The statistics of every degree, and each rule's selection. Arrays are NaN where a statistic is undefined."""

    r_squared: FloatArray
    adjusted_r_squared: FloatArray
    aicc: FloatArray
    bic: FloatArray
    f_statistic: FloatArray
    """The partial F statistic against the next lower degree."""
    p_value: FloatArray
    lack_of_fit_p_value: FloatArray | None
    """The p-value against pure error, or None without replicates."""
    is_unstable: BoolArray
    """The degrees that the rules skip because their predictions are unstable between the levels of x."""
    selector: DegreeSelector
    rss: FloatArray
    """The sums of squares that the rules use: of the level means with replicates, or whitened under autocorrelation."""
    degree_by_rule: dict[SelectionRule, int]


def _get_whitened_rss(gls_statistics: GlsStatistics, degrees: range) -> FloatArray:
    """Return the whitened RSS of each of `degrees`, or NaN for one that `gls_statistics` omits."""
    rss_by_degree = dict(zip(gls_statistics.complexity_indices.tolist(), gls_statistics.rss.tolist(), strict=True))
    return np.array([rss_by_degree.get(degree, np.nan) for degree in degrees])


def _has_few_levels(x: FloatArray) -> bool:
    """Return whether `x` is a single feature with fewer than `MIN_LEVELS_FOR_CONSTANT_MODEL` distinct values."""
    # The first rows usually decide, which avoids sorting all of them.
    return len(x) == 1 and all(len(np.unique(values)) < MIN_LEVELS_FOR_CONSTANT_MODEL for values in (x[0, :200], x[0]))


def _find_admissible_degrees(
    validation_curve: ValidationCurve, is_inexact: BoolArray, *, skip_inadmissible: bool
) -> tuple[BoolArray, BoolArray]:
    """Return masks of the degrees that a rule may select, and of those that are excluded as unstable.

    `is_inexact` marks the degrees whose residuals exceed rounding error. No degree above the first exact fit is
    admissible.
    """
    is_admissible = np.arange(len(is_inexact)) <= np.count_nonzero(is_inexact)
    if not skip_inadmissible:
        return is_admissible, np.zeros_like(is_admissible)
    fit_path = validation_curve.fit_path
    is_unstable = find_unstable_candidates(fit_path) & (fit_path.effective_dof > 2)
    is_admissible &= ~is_unstable
    starts_with_constant = fit_path.effective_dof[0] == 1 and validation_curve.degrees.start == 0
    if starts_with_constant and is_admissible[1:2].any() and _has_few_levels(fit_path.observations.x):
        is_admissible[0] = False
    return is_admissible, is_unstable


def _compute_r_squared(validation_curve: ValidationCurve) -> tuple[FloatArray, FloatArray]:
    """Compute the training R² and the adjusted R² of every degree."""
    r_squared = convert_mse_to_metric("r2", validation_curve.training_mse, validation_curve.baseline_training_mse)
    row_count = len(validation_curve.fit_path.observations)
    residual_dof = row_count - validation_curve.fit_path.effective_dof
    with np.errstate(all="ignore"):
        return r_squared, np.where(residual_dof > 0, 1 - (1 - r_squared) * (row_count - 1) / residual_dof, np.nan)


def compute_selection_criteria(
    validation_curve: ValidationCurve, noise_model: NoiseModel, *, skip_inadmissible: bool
) -> SelectionCriteria:
    """Compute the statistics of every degree of `validation_curve`, and apply each rule.

    With `skip_inadmissible`, the rules skip degrees that are unstable or nearly saturated.
    """
    fit_path, degrees, scores = validation_curve.fit_path, validation_curve.degrees, validation_curve.validation_scores
    observations, effective_dof, rss = fit_path.observations, fit_path.effective_dof, fit_path.rss
    roundoff_rss = estimate_roundoff_rss(observations)
    lack_of_fit_p_value = None
    if validation_curve.folds.has_replicates:
        # Replicates may share an error, so the level means are the independent units.
        analysis = LackOfFitAnalysis.from_observations(observations)
        if analysis.pure_error_dof and analysis.pure_error_ss > roundoff_rss:
            lack_of_fit_p_value = analysis.compute_p_value(rss, effective_dof)
        observations, rss = analysis.level_means, analysis.compute_lack_of_fit_ss(rss)
        roundoff_rss += 1e-14 * analysis.pure_error_ss
    is_admissible, is_unstable = _find_admissible_degrees(
        validation_curve, rss > roundoff_rss, skip_inadmissible=skip_inadmissible
    )

    rss = rss.clip(min=max(roundoff_rss, MIN_RSS))
    sample_size, weights = len(observations), observations.explicit_weights
    log_determinant = 0.0 if weights is None else -float(np.log(weights).sum())
    if gls_statistics := noise_model.gls_statistics:
        whitened_rss = _get_whitened_rss(gls_statistics, degrees)
        if not np.isnan(whitened_rss[is_admissible]).all():
            rss, sample_size, log_determinant = whitened_rss, gls_statistics.row_count, gls_statistics.log_determinant

    selector = DegreeSelector(effective_dof, sample_size, is_admissible, skip_inadmissible)
    index_by_rule = {
        rule: selector.select_by_validation_error(rule, scores.unit_errors, scores.unit_weights, scores.standard_error)
        if rule in HELD_OUT_RULES
        else selector.select_by_rss(rule, rss)
        for rule in RULE_LABELS
    }
    r_squared, adjusted_r_squared = _compute_r_squared(validation_curve)
    f_statistic, p_value = compute_f_test(
        -np.diff(rss, prepend=np.nan), np.diff(effective_dof, prepend=np.nan), rss, sample_size - effective_dof
    )
    return SelectionCriteria(
        r_squared=r_squared,
        adjusted_r_squared=adjusted_r_squared,
        aicc=compute_aicc(rss, effective_dof, sample_size) + log_determinant,
        bic=compute_bic(rss, effective_dof, sample_size) + log_determinant,
        f_statistic=f_statistic,
        p_value=p_value,
        lack_of_fit_p_value=lack_of_fit_p_value,
        is_unstable=is_unstable,
        selector=selector,
        rss=rss,
        degree_by_rule={rule: degrees[int(index)] for rule, index in index_by_rule.items()},
    )


@dataclass(frozen=True)
class DegreeSelection:
    """The degree in use, and the rule in force."""

    degree: int
    rule: SelectionRule
    is_overridden: bool
    """Whether the user fixed a degree that differs from the rule's."""


def select_degree(
    validation_curve: ValidationCurve, criteria: SelectionCriteria, rule: SelectionRule, fixed_degree: int | None
) -> DegreeSelection:
    """Return `fixed_degree`, or if it is None the degree that `rule` selects.

    Raises:
        InputError: If the training rows do not determine `fixed_degree`.
    """
    if fixed_degree is None:
        return DegreeSelection(criteria.degree_by_rule[rule], rule, is_overridden=False)
    require(
        fixed_degree in validation_curve.degrees,
        f"Degree {fixed_degree} cannot be fitted: the training rows determine none above degree "
        f"{validation_curve.degrees[-1]}. Add more levels of x, or lower it.",
    )
    return DegreeSelection(fixed_degree, rule, is_overridden=fixed_degree != criteria.degree_by_rule[rule])

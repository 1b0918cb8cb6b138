"""The degree sweep: polynomials of every degree, cross-validated under a noise model, and the degree selected."""

from dataclasses import dataclass, replace

import numpy as np

from engine.data.dataset import Dataset
from engine.errors import require
from engine.model_selection.candidates import (
    apply_x_scale,
    build_polynomials,
    build_swept_polynomials,
    limit_term_count,
)
from engine.model_selection.criteria import (
    DegreeSelection,
    SelectionCriteria,
    compute_selection_criteria,
    get_default_rule,
    select_degree,
)
from engine.model_selection.settings import FitSettings, SelectionRule
from engine.model_selection.stored_model import StoredModel
from engine.model_selection.validation_curve import (
    ValidationCurve,
    append_unvalidated_candidates,
    build_weighted_folds,
    compute_validation_curve,
)
from engine.models.base import ModelFamily
from engine.models.polynomial.family import PolynomialFamily
from engine.noise.estimation import NoiseSettings, build_variance_function, estimate_noise_model
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import CONSTANT_VARIANCE
from engine.progress import Job
from engine.splits.split_dataset import SplitDataset
from engine.steps import StepRunner

MAX_TIED_DEGREES = 5
MAX_NOISE_SEARCH_TERMS = 150
"""The noise is estimated with polynomials of up to this many terms."""


@dataclass(frozen=True)
class DegreeSweep:
    """The result of `sweep_degrees`."""

    polynomials: PolynomialFamily
    """Without any transformation of x."""
    noise_model: NoiseModel
    validation_curve: ValidationCurve
    inlier_curve: ValidationCurve | None
    """The same without the outliers, where the default rule goes by it."""
    criteria: SelectionCriteria
    selection: DegreeSelection

    @property
    def family(self) -> ModelFamily:
        """The polynomials on the dataset's scale of x."""
        return self.validation_curve.fit_path.family

    def is_truncated_at(self, selected_family: ModelFamily) -> bool:
        """Return whether `selected_family` is this sweep's, and the sweep ended before the fit stopped improving."""
        degree_by_rule = self.criteria.degree_by_rule[self.selection.rule]
        return (
            selected_family == self.family
            and self.selection.degree == degree_by_rule == self.polynomials.max_degree > 1
        )

    @property
    def tied_degrees(self) -> tuple[int, ...]:
        """Up to `MAX_TIED_DEGREES` unselected degrees that validate within one standard error of the best."""
        scores, degrees = self.validation_curve.validation_scores, self.validation_curve.degrees
        order = np.argsort(scores.mse).tolist()
        max_mse = scores.mse[order[0]] + scores.standard_error[order[0]]
        tied = [degrees[index] for index in order if scores.mse[index] <= max_mse]
        return tuple(sorted([degree for degree in tied if degree != self.selection.degree][:MAX_TIED_DEGREES]))


def sweep_degrees(split_dataset: SplitDataset, settings: FitSettings, run_step: StepRunner) -> DegreeSweep:
    """Estimate the noise, cross-validate every degree under it, and apply the selection rule."""
    polynomials = build_swept_polynomials(split_dataset.dataset, settings)
    noise_model = estimate_polynomial_noise(split_dataset, settings, run_step)
    validation_curve = validate_degrees(split_dataset, settings, noise_model, run_step)
    family, rule = validation_curve.fit_path.family, _resolve_rule(split_dataset, settings, noise_model)

    inlier_curve = None
    if len(noise_model.outlier_indices) and settings.skip_inadmissible and not settings.selection.rule:
        inlier_curve = run_step(
            "Sweeping without the gross errors", _validate_inliers, split_dataset, family, noise_model
        )
    criteria = run_step(
        "Selecting the degree",
        _compute_criteria,
        validation_curve,
        inlier_curve,
        noise_model,
        rule if inlier_curve else None,
        skip_inadmissible=settings.skip_inadmissible,
    )
    selection = select_degree(validation_curve, criteria, rule, _get_fixed_degree(settings, family))
    return DegreeSweep(polynomials, noise_model, validation_curve, inlier_curve, criteria, selection)


def build_noise_settings(dataset: Dataset, settings: FitSettings) -> NoiseSettings | None:
    """Return what the user specified about the noise, or None for a simulation, whose noise is known."""
    if settings.is_simulation:
        return None
    return NoiseSettings.from_dataset(dataset, allows_autocorrelation=settings.correlation == "auto")


def estimate_polynomial_noise(split_dataset: SplitDataset, settings: FitSettings, run_step: StepRunner) -> NoiseModel:
    """Return the noise model of the degree sweep."""
    dataset, stored = split_dataset.dataset, settings.stored_model
    if noise_settings := build_noise_settings(dataset, settings):
        # The search reaches the default degree at least, so that a short sweep does not mistake shape for noise.
        polynomials = build_polynomials(
            dataset, settings, None, build_swept_polynomials(dataset, settings).max_degree or None
        )
        polynomials = limit_term_count(polynomials, MAX_NOISE_SEARCH_TERMS)
        family = apply_x_scale(polynomials, dataset)
        if stored and stored.family_id == family.id:
            return run_step("Restoring the noise model", StoredModel.restore_noise_model, stored, family)
        if polynomials.max_degree:
            return run_step(
                "Examining the noise", estimate_noise_model, family, split_dataset.development_set, noise_settings
            )
    return run_step("Examining the noise", _build_specified_noise_model, split_dataset)


def validate_degrees(
    split_dataset: SplitDataset, settings: FitSettings, noise_model: NoiseModel | None, run_step: StepRunner
) -> ValidationCurve:
    """Return the training and validation error of every degree. `noise_model` may be None if `has_fixed_weights`."""
    polynomials = build_swept_polynomials(split_dataset.dataset, settings)
    family = apply_x_scale(polynomials, split_dataset.dataset)
    curve = run_step(
        "Sweeping the degrees",
        _validate_development_set,
        split_dataset,
        family,
        None if has_fixed_weights(split_dataset.dataset, settings) else noise_model,
        polynomials.to_intercept_only() if settings.has_fixed_point else None,
    )
    # A fixed degree, or the line through two levels, is fitted even if no rows are left to validate it.
    required_degree = max(_get_fixed_degree(settings, family) or 0, int(settings.skip_inadmissible))
    if min(required_degree, polynomials.max_degree) > curve.degrees[-1]:
        return run_step("Sweeping the degrees", append_unvalidated_candidates, curve)
    return curve


def has_fixed_weights(dataset: Dataset, settings: FitSettings) -> bool:
    """Return whether the dataset's rows already have the weights of the fit, whatever the noise model."""
    noise_settings = build_noise_settings(dataset, settings)
    return bool(noise_settings and noise_settings.has_fixed_weights)


def _get_fixed_degree(settings: FitSettings, family: ModelFamily) -> int | None:
    stored = settings.stored_model
    return stored.complexity_index if stored and stored.family_id == family.id else settings.selection.degree


def _resolve_rule(split_dataset: SplitDataset, settings: FitSettings, noise_model: NoiseModel) -> SelectionRule:
    if settings.selection.rule or settings.is_simulation:
        return settings.selection.rule or "validation"
    unit_count = split_dataset.split.unit_count
    return get_default_rule(unit_count, noise_model, is_structured_split=settings.is_structured_split)


def _build_specified_noise_model(split_dataset: SplitDataset) -> NoiseModel:
    weighting = split_dataset.dataset.column_settings.weighting
    variance_function = build_variance_function(weighting, split_dataset.development_set.observations)
    require(
        not variance_function.depends_on_fit,
        f"Weights by the fitted value take at most {MAX_NOISE_SEARCH_TERMS} terms at degree 1.",
    )
    return NoiseModel(variance_function, is_weighted=variance_function is not CONSTANT_VARIANCE)


def _validate_development_set(
    split_dataset: SplitDataset, family: ModelFamily, noise_model: NoiseModel | None, baseline: ModelFamily | None
) -> Job[ValidationCurve]:
    folds = split_dataset.folds
    if noise_model:
        folds = replace(folds, observations=noise_model.apply_weights(folds.observations))
    return compute_validation_curve(folds, family, baseline)


def _validate_inliers(
    split_dataset: SplitDataset, family: ModelFamily, noise_model: NoiseModel
) -> Job[ValidationCurve]:
    inliers = split_dataset.development_set.without_rows(noise_model.outlier_indices)
    return compute_validation_curve(build_weighted_folds(inliers, split_dataset.split, noise_model), family)


def _compute_criteria(
    curve: ValidationCurve,
    inlier_curve: ValidationCurve | None,
    noise_model: NoiseModel,
    inlier_rule: SelectionRule | None,
    *,
    skip_inadmissible: bool,
) -> SelectionCriteria:
    """Compute the criteria on `curve`, but apply `inlier_rule` to `inlier_curve`, since outliers hide the shape."""
    criteria = compute_selection_criteria(curve, noise_model, skip_inadmissible=skip_inadmissible)
    if not (inlier_curve and inlier_rule):
        return criteria
    degree = compute_selection_criteria(inlier_curve, noise_model, skip_inadmissible=True).degree_by_rule[inlier_rule]
    return replace(criteria, degree_by_rule=criteria.degree_by_rule | {inlier_rule: min(degree, curve.degrees[-1])})

"""The prerequisites for comparing groups: a common form of model, and weights on a common scale."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import chdtrc

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.base import FittedModel, ModelFamily
from engine.models.selection_rules import estimate_roundoff_rss, find_first_minimum
from engine.noise.likelihood import MIN_RSS, compute_aicc, compute_deviance, compute_restricted_deviance
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import CONSTANT_VARIANCE, VarianceFunction
from engine.noise.variance_selection import HETEROSCEDASTICITY_PENALTY
from engine.progress import Job, scale_progress

MAX_CANDIDATES = 4
"""The number of the groups' own forms, or variance functions, that are tried on all groups."""
BARTLETT_ALPHA = 0.001
"""The significance level at which the groups get separate noise variances."""


@dataclass(frozen=True)
class ModelForm:
    """A family and a complexity, without fitted coefficients."""

    family: ModelFamily
    complexity_index: int

    @property
    def name(self) -> str:
        """The model's name for use inside a sentence, such as "degree 2"."""
        return self.family.format_model_name(self.complexity_index)

    def fit_groups(self, group_observations: Sequence[Observations]) -> Job[Sequence[FittedModel | InputError]]:
        """Fit this form to each of `group_observations`. A group that fails gives its error in place of a model."""
        return self.family.fit_separately(group_observations, self.complexity_index)


def _compute_clipped_rss(model: FittedModel) -> float:
    """Return the RSS of `model`, raised to the rounding level so that all exact fits tie."""
    return max(model.rss, estimate_roundoff_rss(model.observations), MIN_RSS)


def select_common_form(group_forms: Sequence[ModelForm], group_observations: Sequence[Observations]) -> Job[ModelForm]:
    """Select one form for all groups, from the most frequent of the `group_forms` that they selected separately.

    The form that can be fitted to the most groups is selected, and ties go to the lowest total AICc. Each group keeps
    its own weights and noise variance.
    """
    keys = [(form.family.id, form.complexity_index) for form in group_forms]
    forms = [group_forms[keys.index(key)] for key, _ in Counter(keys).most_common(MAX_CANDIDATES)]
    if len(forms) == 1:
        return forms[0]
    aicc = np.full((len(forms), len(group_observations)), np.inf)
    for form_index, form in enumerate(forms):
        start, end = form_index / len(forms), (form_index + 1) / len(forms)
        outcomes = yield from scale_progress(form.fit_groups(group_observations), start, end)
        for group_index, model in enumerate(outcomes):
            if isinstance(model, FittedModel):
                rss = _compute_clipped_rss(model)
                aicc[form_index, group_index] = compute_aicc(rss, model.effective_dof, len(model.observations))
    is_fitted = np.isfinite(aicc)
    fitted_counts = is_fitted.sum(axis=1)
    # The totals cover only the groups that the most widely applicable form fits.
    total_aicc = np.where(is_fitted & is_fitted[fitted_counts.argmax()], aicc, 0).sum(axis=1)
    return forms[int(np.lexsort((total_aicc, -fitted_counts))[0])]


@dataclass(frozen=True, eq=False)
class GroupData:
    """One group's observations, with the dataset's own weights, and their noise model."""

    name: str
    observations: Observations
    noise_model: NoiseModel
    relative_variance: float = 1.0
    """The group's noise variance, divided by the pooled variance of all groups."""

    @property
    def weighted_observations(self) -> Observations:
        """The observations with the weights of `noise_model`, divided by `relative_variance`."""
        observations = self.noise_model.apply_weights(self.observations)
        if self.relative_variance == 1:
            return observations
        return replace(observations, explicit_weights=observations.weights / self.relative_variance)

    def with_variance_function(self, variance_function: VarianceFunction) -> GroupData:
        """Return a copy that is weighted by `variance_function`."""
        is_weighted = variance_function is not CONSTANT_VARIANCE
        noise_model = replace(self.noise_model, variance_function=variance_function, is_weighted=is_weighted)
        return replace(self, noise_model=noise_model)


def _score_weights(model: FittedModel, unweighted_model: FittedModel) -> float:
    """Compute the restricted deviance of the weights of `model`.

    All weightings use the Jacobian of `unweighted_model`, so that their information matrices share a parameterization.
    """
    observations, weights = model.observations, model.observations.weights
    jacobian = unweighted_model.compute_whitened_jacobian(observations.x)
    _, information_log_determinant = np.linalg.slogdet((jacobian * weights) @ jacobian.T)
    residual_dof = max(len(observations) - model.effective_dof, 1)
    deviance = compute_restricted_deviance(
        _compute_clipped_rss(model), residual_dof, -np.log(weights).sum(), information_log_determinant
    )
    # A spline's degrees of freedom depend on the weights, so the constant does not cancel between weightings.
    return float(deviance + compute_deviance(1.0, residual_dof))


def apply_common_variance_function(form: ModelForm, groups: Sequence[GroupData]) -> Job[list[GroupData]]:
    """Return `groups` with the one variance function that has the lowest total penalized restricted deviance.

    Estimated variance functions differ between groups by chance. The candidates are a constant variance and some of
    the groups' own functions. If any group's weights were specified by the user, all groups are returned unchanged.
    """
    if not all(group.noise_model.is_estimated for group in groups):
        return list(groups)
    estimated = [group.noise_model.variance_function for group in groups if group.noise_model.is_weighted]
    functions = [CONSTANT_VARIANCE, *estimated[:: len(estimated) // MAX_CANDIDATES + 1]]
    groups_by_function = [[group.with_variance_function(function) for group in groups] for function in functions]
    if not estimated:
        return groups_by_function[0]
    outcomes_by_function = []
    for function_index, reweighted_groups in enumerate(groups_by_function):
        progress = function_index / len(functions)
        job = form.fit_groups([group.weighted_observations for group in reweighted_groups])
        outcomes_by_function.append((yield from scale_progress(job, progress, progress)))
    deviances = np.array([HETEROSCEDASTICITY_PENALTY * (function is not CONSTANT_VARIANCE) for function in functions])
    for group_outcomes in zip(*outcomes_by_function, strict=True):
        models = [outcome for outcome in group_outcomes if isinstance(outcome, FittedModel)]
        if len(models) == len(functions):
            deviances += [_score_weights(model, models[0]) for model in models]
    return groups_by_function[int(find_first_minimum(deviances))]


def estimate_relative_variances(rss: FloatArray, residual_dof: FloatArray) -> FloatArray:
    """Estimate each group's noise variance relative to the pooled one. Both arguments have shape (group_count,).

    The result is 1 for every group, unless Bartlett's (1937) test rejects equal variances at `BARTLETT_ALPHA`.
    """
    relative_variances = np.ones(len(rss))
    is_estimable = (residual_dof >= 1) & (rss > 0)
    if is_estimable.sum() < 2:
        return relative_variances
    dof = residual_dof[is_estimable]
    variances = rss[is_estimable] / dof
    pooled_variance = variances @ dof / dof.sum()
    correction = 1 + ((1 / dof).sum() - 1 / dof.sum()) / (3 * (len(dof) - 1))
    if chdtrc(len(dof) - 1, dof @ np.log(pooled_variance / variances) / correction) < BARTLETT_ALPHA:
        relative_variances[is_estimable] = variances / pooled_variance
    return relative_variances

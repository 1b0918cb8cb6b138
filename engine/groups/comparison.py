"""Comparison of separate, pooled and partly shared fits to groups, by the extra-sum-of-squares F test and by AICc."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.data.observations import concatenate_observations
from engine.errors import InputError, require
from engine.groups.common_form import GroupData, ModelForm, apply_common_variance_function, estimate_relative_variances
from engine.inference.covariance import FitUncertainty
from engine.inference.result import FitResult
from engine.models.base import FittedModel, GroupEstimate, JointFit
from engine.models.selection_rules import compute_f_test, estimate_roundoff_rss
from engine.noise.likelihood import compute_aicc
from engine.progress import Job, scale_progress


@dataclass(frozen=True)
class FTestResult:
    """The F test of a reduced fit against a full one. A small `p_value` rejects the reduced fit."""

    f_statistic: float
    dof: tuple[float, float]
    """The numerator's and the denominator's degrees of freedom."""
    p_value: float


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """Fits of one form to several groups: separately, pooled into one model, and optionally with shared parameters."""

    form: ModelForm
    groups: tuple[GroupData, ...]
    """The groups to which the form could be fitted, with the weights of these fits."""
    failure_reasons: Mapping[str, str]
    """The error message for each other group, by its name."""
    separate_fit: JointFit
    pooled_fit: JointFit
    shared_fit: JointFit | None = None
    shared_parameter_names: tuple[str, ...] = ()

    @cached_property
    def group_names(self) -> list[str]:
        """The names of `groups`."""
        return [group.name for group in self.groups]

    @cached_property
    def row_count(self) -> int:
        """The total number of rows in `groups`."""
        return sum(len(group.observations) for group in self.groups)

    @property
    def reported_fit(self) -> JointFit:
        """The fit whose parameters are reported: `shared_fit` if there is one, and otherwise `separate_fit`."""
        return self.shared_fit or self.separate_fit

    @cached_property
    def parameter_titles(self) -> dict[str, str]:
        """The title of every parameter that any group has, by its name."""
        return {
            name: title
            for estimate in self.separate_fit.estimates
            for name, title in estimate.model.format_parameter_titles().items()
        }

    @property
    def shareable_parameter_titles(self) -> tuple[str, ...]:
        """The titles of the parameters that are neither fixed nor derived from others."""
        estimates = self.separate_fit.estimates
        return tuple(dict.fromkeys(title for estimate in estimates for title in estimate.model.free_parameter_titles))

    @property
    def shared_parameter_titles(self) -> list[str]:
        """The titles of `shared_parameter_names`."""
        return [self.parameter_titles[name] for name in self.shared_parameter_names]

    def resolve_parameter_name(self, alias: str) -> str:
        """Return the name of the parameter that `alias` refers to: a name, a title, or a term such as "x" or "x^2".

        An exact match takes precedence over one that ignores case.

        Raises:
            InputError: If no parameter matches.
        """
        titles = self.parameter_titles
        name_by_alias = {title.removesuffix(" term"): name for name, title in titles.items()}
        for name, title in titles.items():
            if title.startswith("slope"):
                name_by_alias |= {"x": name, "slope": name}
        name_by_alias |= {title: name for name, title in titles.items()} | {name: name for name in titles}
        name_by_folded_alias = {key.casefold(): name for key, name in name_by_alias.items()}
        if resolved_name := name_by_alias.get(alias) or name_by_folded_alias.get(alias.casefold()):
            return resolved_name
        raise InputError(
            f"The groups' curve, {self.form.name}, has no “{alias}” to share. It has {', '.join(titles.values())}."
        )

    @cached_property
    def autocorrelation_factors(self) -> tuple[float, float]:
        """The means over the groups of `variance_inflation` and `dof_reduction_factor`, for correlation along x."""
        factors = [
            (autocorrelation.variance_inflation, autocorrelation.dof_reduction_factor)
            if (autocorrelation := group.noise_model.autocorrelation) and autocorrelation.is_along_x
            else (1, 1)
            for group in self.groups
        ]
        variance_inflation, dof_reduction_factor = np.mean(factors, axis=0).tolist()
        return variance_inflation, dof_reduction_factor

    def estimate_uncertainty(self, fit: JointFit) -> FitUncertainty:
        """Estimate the pooled noise variance of `fit` and its degrees of freedom, allowing for autocorrelation."""
        variance_inflation, dof_reduction_factor = self.autocorrelation_factors
        residual_dof = self.row_count - fit.effective_dof
        variance = fit.rss / residual_dof if residual_dof > 0 else np.nan
        return FitUncertainty(variance * variance_inflation, variance, residual_dof / dof_reduction_factor)

    def compute_aicc(self, fit: JointFit) -> float:
        """Compute the AICc of `fit`, which is comparable between the fits of this comparison."""
        return float(compute_aicc(fit.rss, fit.effective_dof, self.row_count))

    def compute_f_test(self, reduced_fit: JointFit, full_fit: JointFit) -> FTestResult:
        """Test `reduced_fit` against `full_fit`, in which it is nested."""
        uncertainty = self.estimate_uncertainty(full_fit)
        # A difference within rounding error counts as zero, however small the RSS of the full fit is.
        roundoff_rss = estimate_roundoff_rss(self.pooled_fit.estimates[0].model.observations)
        extra_dof = full_fit.effective_dof - reduced_fit.effective_dof
        f_statistic, p_value = compute_f_test(
            extra_ss=np.array(max(reduced_fit.rss - full_fit.rss - roundoff_rss, 0.0)),
            extra_dof=np.array(extra_dof),
            rss=np.array(uncertainty.covariance_scale * uncertainty.dof),
            residual_dof=np.array(uncertainty.dof),
        )
        return FTestResult(float(f_statistic), (extra_dof, uncertainty.dof), float(p_value))

    @property
    def primary_f_test(self) -> FTestResult:
        """The test of `shared_fit`, or without one of `pooled_fit`, against `separate_fit`."""
        return self.compute_f_test(self.shared_fit or self.pooled_fit, self.separate_fit)


def _fit_separately(
    form: ModelForm, groups: Sequence[GroupData]
) -> Job[tuple[list[GroupData], list[FittedModel], dict[str, str]]]:
    """Fit `form` to each group, and return the fitted groups, their models, and the other groups' error messages."""
    outcomes = yield from form.fit_groups([group.weighted_observations for group in groups])
    failure_reasons = {
        group.name: str(outcome)
        for group, outcome in zip(groups, outcomes, strict=True)
        if isinstance(outcome, InputError)
    }
    fitted_groups = [group for group in groups if group.name not in failure_reasons]
    first_reason = next(iter(failure_reasons.values()), "")
    require(len(fitted_groups) > 1, f"A comparison needs two groups that {form.name} fits. {first_reason}")
    return fitted_groups, [outcome for outcome in outcomes if isinstance(outcome, FittedModel)], failure_reasons


def compare_groups(form: ModelForm, groups: Sequence[GroupData]) -> Job[GroupComparison]:
    """Fit `form` to each of `groups` separately, and to all of them pooled.

    Estimated weights are first put on a common scale. Weights that the user specified are used unchanged.

    Raises:
        InputError: If `form` can be fitted to fewer than two groups.
    """
    groups = yield from scale_progress(apply_common_variance_function(form, groups), 0, 0.3)
    groups, models, failure_reasons = yield from scale_progress(_fit_separately(form, groups), 0.3, 0.4)
    if all(group.noise_model.is_estimated for group in groups):
        residual_dof = np.array([len(model.observations) - model.effective_dof for model in models])
        variances = estimate_relative_variances(np.array([model.rss for model in models]), residual_dof).tolist()
        if any(variance != 1 for variance in variances):
            groups = [
                replace(group, relative_variance=variance) for group, variance in zip(groups, variances, strict=True)
            ]
            groups, models, refit_failures = yield from scale_progress(_fit_separately(form, groups), 0.4, 0.8)
            failure_reasons |= refit_failures
    separate_fit = JointFit(
        rss=sum(model.rss for model in models),
        effective_dof=sum(model.effective_dof for model in models),
        estimates=tuple(map(GroupEstimate.from_model, models)),
    )
    observations = concatenate_observations([model.observations for model in models])
    pooled_model = yield from scale_progress(form.family.fit_candidate(observations, form.complexity_index), 0.8, 1)
    pooled_fit = JointFit(pooled_model.rss, pooled_model.effective_dof, (GroupEstimate.from_model(pooled_model),))
    return GroupComparison(form, tuple(groups), failure_reasons, separate_fit, pooled_fit)


def add_shared_fit(comparison: GroupComparison, parameter_aliases: Sequence[str]) -> Job[GroupComparison]:
    """Return `comparison` with a fit in which each of `parameter_aliases` has one value for all groups."""
    models = [estimate.model for estimate in comparison.separate_fit.estimates]
    names = tuple(dict.fromkeys(map(comparison.resolve_parameter_name, parameter_aliases)))
    shared_fit = yield from comparison.form.family.fit_jointly(models, names)
    return replace(comparison, shared_fit=shared_fit, shared_parameter_names=names)


def apply_shared_fit(fit_result: FitResult, comparison: GroupComparison, group_name: str) -> FitResult:
    """Return the `fit_result` of one group, with its model and uncertainty taken from the fit to all groups.

    Raises:
        InputError: If the common form could not be fitted to the group.
    """
    if group_name in comparison.failure_reasons:
        raise InputError(comparison.failure_reasons[group_name])
    group_index = comparison.group_names.index(group_name)
    group, estimate = comparison.groups[group_index], comparison.reported_fit.estimates[group_index]
    has_absolute_sigma = fit_result.uncertainty.dof == np.inf
    uncertainty = (
        fit_result.uncertainty if has_absolute_sigma else comparison.estimate_uncertainty(comparison.reported_fit)
    )
    group_loadings, shared_loadings = estimate.group_loadings, estimate.shared_loadings
    uncertainty = replace(
        uncertainty,
        reading_variance=uncertainty.reading_variance * group.relative_variance,
        unscaled_covariance=group_loadings @ group_loadings.T + shared_loadings @ shared_loadings.T,
        note=f"The groups are fitted together, and share {', '.join(comparison.shared_parameter_titles)}.",
    )
    observations = group.weighted_observations
    return replace(
        fit_result,
        observations=observations,
        model=estimate.model,
        rss=float(estimate.model.compute_residuals(observations) ** 2 @ observations.weights),
        noise_model=group.noise_model,
        uncertainty=uncertainty,
    )

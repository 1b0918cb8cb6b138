"""Contrasts of each group's parameters with those of a reference group: differences and ratios, with intervals."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.distributions import compute_t_p_value
from engine.groups.comparison import GroupComparison


@dataclass(frozen=True, eq=False)
class ParameterContrasts:
    """The contrasts of one parameter.

    `value`, `difference` and `ratio` have shape (3, group_count): the estimate, its lower limit and its upper limit.
    """

    parameter_title: str
    reference_index: int
    value: FloatArray
    difference: FloatArray
    ratio: FloatArray
    """The interval is Fieller's (1954). It is unbounded if the reference's own interval contains zero."""
    p_value: FloatArray
    """Shape (group_count,). The t test of a zero difference, with no adjustment for multiple comparisons."""


def _compute_fieller_intervals(
    values: FloatArray, scaled_variances: FloatArray, scaled_covariances: FloatArray, reference_index: int
) -> FloatArray:
    """Compute the ratios of `values` to the one at `reference_index`, with their limits, of shape (3, group_count).

    The variances, and the covariances with the reference, are scaled by the square of the critical value.
    """
    denominator = values[reference_index]
    # The limits are the roots r of a·r² − 2·b·r + c = 0.
    a = denominator**2 - scaled_variances[reference_index]
    b = values * denominator - scaled_covariances
    c = values**2 - scaled_variances
    sqrt_discriminant = np.sqrt((b**2 - a * c).clip(min=0))
    limits = np.array([b - sqrt_discriminant, b + sqrt_discriminant]) / a
    return np.vstack([values / denominator, limits if a > 0 else np.outer([-np.inf, np.inf], np.ones(len(values)))])


def compute_parameter_contrasts(
    comparison: GroupComparison, parameter_name: str, reference_index: int, confidence_level: float
) -> ParameterContrasts:
    """Contrast one parameter of every group with that of the group at `reference_index`, in the reported fit."""
    fit = comparison.reported_fit
    uncertainty = comparison.estimate_uncertainty(fit)
    group_terms = [estimate.get_value_and_loadings(parameter_name) for estimate in fit.estimates]
    values = np.array([value for value, _, _ in group_terms])
    group_variances = np.array([loadings @ loadings for _, loadings, _ in group_terms])
    shared_loadings = np.array([loadings for _, _, loadings in group_terms])
    with np.errstate(all="ignore"):
        variances = uncertainty.covariance_scale * (group_variances + np.vecdot(shared_loadings, shared_loadings))
        covariances = uncertainty.covariance_scale * shared_loadings @ shared_loadings[reference_index]
        covariances[reference_index] = variances[reference_index]
        differences = values - values[reference_index]
        standard_errors = np.sqrt((variances + variances[reference_index] - 2 * covariances).clip(min=0))
        t_critical = uncertainty.compute_critical_value(confidence_level)
        multipliers = np.array([[0], [-1], [1]]) * t_critical
        return ParameterContrasts(
            parameter_title=comparison.parameter_titles[parameter_name],
            reference_index=reference_index,
            value=values + multipliers * np.sqrt(variances),
            difference=differences + multipliers * standard_errors,
            ratio=_compute_fieller_intervals(
                values, t_critical**2 * variances, t_critical**2 * covariances, reference_index
            ),
            p_value=compute_t_p_value(uncertainty.dof, differences / standard_errors),
        )


def compute_all_contrasts(
    comparison: GroupComparison, reference_group: str | None, confidence_level: float
) -> list[ParameterContrasts]:
    """Compute the contrasts of every parameter that is neither fixed nor shared.

    If `reference_group` is not the name of a fitted group, the first group is the reference.
    """
    group_names = comparison.group_names
    reference_index = group_names.index(reference_group) if reference_group in group_names else 0
    all_contrasts = [
        compute_parameter_contrasts(comparison, name, reference_index, confidence_level)
        for name in comparison.parameter_titles
        if name not in comparison.shared_parameter_names
    ]
    # All limits of a fixed parameter's differences are zero.
    return [contrasts for contrasts in all_contrasts if contrasts.difference[1:].any()]

"""Hypothesis tests and rules that select one candidate of a complexity path, on plain arrays.

Candidates run along the last axis in order of increasing complexity, and leading axes are independent problems.
A rule returns indices into the last axis, and selects only candidates for which `is_allowed` is True.
"""

from functools import lru_cache

import numpy as np
lazy from scipy.special import fdtrc, fdtri

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations
from engine.models.scores import compute_paired_standard_error

RELATIVE_TIE_TOLERANCE = 1e-9
ADJACENT_CANDIDATE_ALPHA = 0.05
"""The significance level of the F test against the next candidate."""
DISTANT_CANDIDATE_ALPHA = 0.01
"""The significance level of the F test against a candidate beyond the next."""
NEAR_SATURATED_ALPHA = 1e-5
"""The level against a candidate three or more indices higher, whose parameters outnumber half of the rows."""
LARGE_SAMPLE_SIZE = 50
"""The number of independent rows from which cross-validation and BIC are used instead of F tests."""
SMALL_RELATIVE_IMPROVEMENT = 0.1
DISTANT_CANDIDATE_SE_MULTIPLIER = 1.75
"""The number of standard errors by which a relative improvement in MSE below `SMALL_RELATIVE_IMPROVEMENT` must be
significant, to justify a candidate two or more indices higher."""


def estimate_roundoff_mse(observations: Observations) -> float:
    """Estimate the mean squared residual that rounding alone leaves in an exact fit to `observations`."""
    y_min, y_max = float(observations.y.min()), float(observations.y.max())
    return (5e-16 * max(-y_min, y_max) + 2e-14 * (y_max - y_min)) ** 2


def estimate_roundoff_rss(observations: Observations) -> float:
    """Estimate the weighted residual sum of squares that rounding alone leaves in an exact fit to `observations`."""
    return estimate_roundoff_mse(observations) * observations.total_weight


def find_first_minimum(scores: FloatArray, is_allowed: BoolArray | bool = True) -> IntArray:
    """Return the index of the first allowed score that equals the minimum up to rounding. NaN counts as infinity."""
    scores = np.where(is_allowed & ~np.isnan(scores), scores, np.inf)
    min_score = scores.min(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        is_tied = scores <= min_score + RELATIVE_TIE_TOLERANCE * np.abs(min_score)
    return np.asarray((is_tied & is_allowed).argmax(axis=-1))


def compute_f_test(
    extra_ss: FloatArray, extra_dof: FloatArray, rss: FloatArray, residual_dof: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Compute the statistic and the p-value of the extra-sum-of-squares F test.

    The larger model has `extra_dof` more parameters, which explain `extra_ss` and leave `rss` on `residual_dof`.
    Both results are NaN where either number of degrees of freedom is not positive.
    """
    is_defined = (extra_dof > 0) & (residual_dof > 0)
    with np.errstate(all="ignore"):
        f_statistic = np.where(is_defined, (extra_ss / extra_dof) / (rss / residual_dof), np.nan)
    return f_statistic, np.asarray(fdtrc(extra_dof * 1.0, residual_dof * 1.0, f_statistic))


def compute_critical_rss_ratio(
    extra_dof: FloatArray | float, residual_dof: FloatArray | float, alpha: FloatArray | float
) -> FloatArray:
    """Compute the ratio of a smaller model's RSS to a larger one's at which the F test is significant at `alpha`.

    The larger model has `extra_dof` more parameters, and leaves `residual_dof`.
    """
    with np.errstate(all="ignore"):
        return np.asarray(1 + extra_dof * fdtri(extra_dof, residual_dof, 1 - alpha) / residual_dof)


@lru_cache(maxsize=256)
def _compute_pairwise_critical_ratios(
    effective_dof: tuple[float, ...], row_count: float, *, skip_inadmissible: bool
) -> FloatArray:
    """Return a matrix whose entry (i, j) is the ratio rss[i] / rss[j] above which candidate j rejects candidate i."""
    dof = np.array(effective_dof)
    alpha = np.where(np.eye(len(dof), k=1), ADJACENT_CANDIDATE_ALPHA, DISTANT_CANDIDATE_ALPHA)
    if skip_inadmissible:
        is_near_saturated = np.broadcast_to(dof > row_count / 2, alpha.shape)
        alpha[np.triu(is_near_saturated, k=3)] = NEAR_SATURATED_ALPHA
    return compute_critical_rss_ratio(dof - dof[:, None], row_count - dof, alpha)


def select_by_f_test(
    rss: FloatArray,
    effective_dof: FloatArray,
    row_count: float,
    is_allowed: BoolArray | bool = True,
    *,
    skip_inadmissible: bool = True,
) -> IntArray:
    """Select the simplest candidate that no more complex one rejects in a partial F test.

    With `skip_inadmissible`, a distant, nearly saturated candidate is tested at `NEAR_SATURATED_ALPHA`.
    """
    critical_ratios = _compute_pairwise_critical_ratios(
        tuple(effective_dof.tolist()), row_count, skip_inadmissible=skip_inadmissible
    )
    with np.errstate(all="ignore"):
        is_significant = rss[..., :, None] > critical_ratios * rss[..., None, :]
    is_allowed = is_allowed & ~np.isnan(rss)
    is_rejected = (is_significant & is_allowed[..., None, :]).any(axis=-1)
    return np.asarray((is_allowed & ~is_rejected).argmax(axis=-1))


def find_first_within_margin(
    mse: FloatArray, best_index: IntArray, margin: FloatArray, is_allowed: BoolArray | bool = True
) -> IntArray:
    """Return the index of the first allowed candidate whose `mse` is within `margin` of that at `best_index`."""
    best_mse = np.take_along_axis(mse, best_index[..., None], axis=-1)
    exceeds_margin = mse > best_mse + np.nan_to_num(margin)
    return np.asarray((is_allowed & ~exceeds_margin).argmax(axis=-1))


def select_by_paired_standard_error(
    unit_errors: FloatArray, unit_weights: FloatArray, is_allowed: BoolArray | bool = True
) -> IntArray:
    """Select the simplest candidate whose MSE exceeds the lowest by at most one standard error of their difference.

    Args:
        unit_errors: Held-out sums of squares, of shape (..., candidate_count, unit_count).
        unit_weights: The total weight of each unit, of shape (unit_count,).
        is_allowed: The mask of candidates that may be selected.
    """
    mse = unit_errors.sum(axis=-1) / unit_weights.sum()
    best_index = find_first_minimum(mse, is_allowed)
    best_mse = np.take_along_axis(mse, best_index[..., None], axis=-1)
    best_errors = np.take_along_axis(unit_errors, best_index[..., None, None], axis=-2)
    with np.errstate(invalid="ignore"):
        margin = compute_paired_standard_error(unit_errors - best_errors, unit_weights)
        if len(unit_weights) < LARGE_SAMPLE_SIZE:
            # Few units give a noisy standard error, and the minimum over many candidates is biased low.
            is_distant = np.arange(mse.shape[-1]) < best_index[..., None] - 1
            max_margin = DISTANT_CANDIDATE_SE_MULTIPLIER * margin
            margin = np.where(is_distant, np.clip(SMALL_RELATIVE_IMPROVEMENT * best_mse, margin, max_margin), margin)
    # A difference that one unit dominates is about one standard error, however large it is. So the margin is capped.
    return find_first_within_margin(mse, best_index, np.minimum(margin, best_mse), is_allowed)

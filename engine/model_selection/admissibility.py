"""Checks of a fitted model's behavior between the observed values of x."""

import numpy as np

from engine.arrays import BoolArray, FloatArray
from engine.data.observations import Observations
from engine.models.base import FitPath, FittedModel

MAX_CHECKED_GAPS = 12
INSTABILITY_THRESHOLDS = ((10.0, 0.05), (1.0, 0.25))
"""Pairs (variance ratio, SD fraction). A prediction is unstable if it exceeds both limits of either pair: its variance
as a multiple of one row's, and its SD as a fraction of the range of y."""


def _find_widest_gaps(observations: Observations, *, is_log_scale: bool) -> tuple[FloatArray, FloatArray]:
    """Return the midpoints of the widest gaps in x, and the harmonic mean of the weights at the ends of each."""
    x = observations.x[0]
    sample = observations.subsample(2000)
    # The widest gaps tend to lie among the outermost rows, which a sample would miss.
    is_outside_sample = (x < sample.x[0].min()) | (x > sample.x[0].max())
    levels, first_indices = np.unique(np.append(sample.x[0], x[is_outside_sample]), return_index=True)
    weights = np.append(sample.weights, observations.weights[is_outside_sample])[first_indices]
    gap_widths = np.diff(np.log(levels) if is_log_scale else levels)
    gap_indices = np.argsort(gap_widths)[-MAX_CHECKED_GAPS:]
    lower, upper = levels[gap_indices], levels[gap_indices + 1]
    midpoints = np.sqrt(lower) * np.sqrt(upper) if is_log_scale else (lower + upper) / 2
    return midpoints, 2 / (1 / weights[gap_indices] + 1 / weights[gap_indices + 1])


def find_unstable_candidates(fit_path: FitPath) -> BoolArray:
    """Return a mask of the candidates whose prediction in a gap in x is undefined or exceeds `INSTABILITY_THRESHOLDS`.

    With several features or without a path basis, no candidate is marked, and only validation detects instability.
    """
    observations, candidate_count = fit_path.observations, len(fit_path.complexity_indices)
    if len(observations.x) > 1 or not np.ptp(observations.x) or not fit_path.family.capabilities.has_path_basis:
        return np.zeros(candidate_count, bool)
    midpoints, weights = _find_widest_gaps(observations, is_log_scale=fit_path.family.x_scale == "log")
    with np.errstate(all="ignore"):
        jacobian = fit_path.get_model(fit_path.complexity_indices[-1]).compute_whitened_jacobian(midpoints[None])
        # The leverages of a row of weight 1, of shape (candidate_count, gap_count).
        leverages = fit_path.filter_factors @ jacobian**2 if candidate_count > 1 else (jacobian**2).sum(axis=0)[None]
        residual_variances = fit_path.rss / np.fmax(len(observations) - fit_path.effective_dof, 1)
        variances = leverages * residual_variances[:, None]
        sd = np.sqrt(variances)
        is_unstable = np.isnan(sd)
        for variance_ratio, sd_fraction in INSTABILITY_THRESHOLDS:
            is_unstable |= (leverages * weights > variance_ratio) & (sd > sd_fraction * np.ptp(observations.y))
    return np.asarray(is_unstable.any(axis=1))


def is_monotonic(model: FittedModel) -> bool:
    """Return whether `model` has one feature and is monotonic over its observed range, to 0.1% of its net change."""
    if len(model.observations.x) > 1:
        return False
    levels = np.unique(model.observations.subsample(500).x[0])
    grid = np.interp(np.linspace(0, len(levels) - 1, 400), np.arange(len(levels)), levels)
    increments = np.diff(model.predict(grid[None]))
    return bool(np.abs(increments).sum() <= 1.002 * abs(increments.sum()))

"""Comparison of the conventional weightings, by restricted likelihood and by the back-calculation of the standards."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import FloatArray
from engine.calibration.curve import build_calibration_curve
from engine.calibration.inverse_prediction import select_nearest_roots
from engine.data.column_settings import Weighting
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.errors import InputError
from engine.inference.result import FitResult, fit_selected_model
from engine.inference.settings import InferenceSettings
from engine.model_selection.model_comparison import SelectedModel
from engine.models.base import FittedModel
from engine.noise.estimation import build_variance_function
from engine.noise.likelihood import MIN_RSS, compute_restricted_deviance
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import CONSTANT_VARIANCE
from engine.progress import Job, scale_progress

MAX_COMPARISON_ROWS = 5000
"""Larger data are compared on a sample of this size."""


@dataclass(frozen=True)
class ScoredWeighting:
    """The scores of the selected model under one weighting. Lower is better."""

    weighting: Weighting
    deviance: float
    """The restricted deviance, up to a constant that is the same for all weightings."""
    total_percent_error: float
    """Σ|back-calculated x / x − 1| in percent (Almeida, Castel-Branco and Falcão 2002).

    It is NaN if there are no standards, or if one cannot be back-calculated.
    """


def _compute_weighting_deviance(fit_result: FitResult, observations: Observations, jacobian: FloatArray) -> float:
    """Compute the restricted deviance of `fit_result` on `observations`.

    All weightings must share one `jacobian`, of shape (column_count, row_count), since its scale shifts the deviance.
    """
    variances = fit_result.noise_model.compute_variances(observations)
    rss = max(float(fit_result.model.compute_residuals(observations) ** 2 @ (1 / variances)), MIN_RSS)
    r_factor = np.asarray(np.linalg.qr((jacobian / np.sqrt(variances)).T, mode="r"))
    information_log_determinant = 2 * np.log(np.abs(r_factor.diagonal()).clip(min=1e-300)).sum()
    residual_dof = len(observations) - len(jacobian)
    return float(compute_restricted_deviance(rss, residual_dof, np.log(variances).sum(), information_log_determinant))


def _compute_total_percent_error(fit_result: FitResult) -> Job[float]:
    """Back-calculate the standards whose x is positive, and sum their absolute relative errors in percent."""
    calibration_curve = build_calibration_curve(fit_result)
    x, y = fit_result.observations.x[0], fit_result.dataset.to_original_scale(fit_result.observations.y)
    roots = yield from calibration_curve.invert(y, InferenceSettings())
    # The index of a standard without a root selects the appended NaN.
    back_calculated_x = np.append(roots.x, np.nan)[select_nearest_roots(calibration_curve.inversion_grid, roots, x)]
    return float(100 * np.abs(back_calculated_x[x > 0] / x[x > 0] - 1).sum())


def _iterate_applicable_weightings(model: FittedModel, x: FloatArray) -> Iterator[Weighting]:
    """Yield "none", and the weightings whose covariate, the first predictor or the fitted value, is positive at `x`."""
    yield "none"
    if x[0].min() > 0:
        yield from ("1/x", "1/x2")
    if model.predict(x).min() > 0:
        yield from ("1/y", "1/y2")


def compare_weightings(
    fit_result: FitResult, subset: RowSubset, selected_model: SelectedModel, *, has_standards: bool
) -> Job[list[ScoredWeighting]]:
    """Refit `selected_model` under the current weighting and under each applicable conventional one, in that order.

    A weighting under which the fit fails is omitted.

    Args:
        fit_result: The final fit, under the current weighting.
        subset: The rows to compare the weightings on.
        selected_model: The family and complexity to refit, with the current noise model.
        has_standards: Whether the rows are calibration standards, and so are back-calculated.
    """
    dataset, model = fit_result.dataset, fit_result.model
    subset = subset.subsample(MAX_COMPARISON_ROWS)
    observations = subset.observations
    unweighted_subset = replace(subset, observations=replace(observations, explicit_weights=None))
    # The coefficients of a penalized model are not free, so its likelihood is not restricted by any column.
    is_penalized = selected_model.family.capabilities.is_penalized
    jacobian = np.empty((0, len(subset))) if is_penalized else model.compute_whitened_jacobian(observations.x)
    current_weighting = dataset.column_settings.weighting
    weightings = list(dict.fromkeys([current_weighting, *_iterate_applicable_weightings(model, observations.x)]))
    scores = []
    for index, weighting in enumerate(weightings):
        trial_subset, trial_model = subset, selected_model
        if weighting != current_weighting:
            variance_function = build_variance_function(weighting, unweighted_subset.observations)
            noise_model = NoiseModel(variance_function, variance_function is not CONSTANT_VARIANCE, pilot_model=model)
            trial_subset, trial_model = unweighted_subset, replace(selected_model, noise_model=noise_model)
        with suppress(InputError):
            job = fit_selected_model(
                dataset, trial_subset, trial_model, absolute_sigma=False, adjust_for_misspecification=False
            )
            trial_result = yield from scale_progress(job, index / len(weightings), (index + 1) / len(weightings))
            deviance = _compute_weighting_deviance(trial_result, trial_subset.observations, jacobian)
            percent_error = (yield from _compute_total_percent_error(trial_result)) if has_standards else np.nan
            scores.append(ScoredWeighting(weighting, deviance, percent_error))
    return scores

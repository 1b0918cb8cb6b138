"""The parametric bootstrap of a fitted model, which gives the bands of a model that has no Jacobian."""

from dataclasses import replace

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import assign_design_points
from engine.data.row_subset import RowSubset
from engine.inference.covariance import FitUncertainty
from engine.models.base import FittedModel
from engine.noise.autocorrelation import apply_ar_filter, compute_ar_coefficients
from engine.noise.model import NoiseModel
from engine.progress import Job, scale_progress

BOOTSTRAP_MODEL_COUNT = 100
"""The number of refits, which gives the width of a band a relative standard error of at most 7%."""


def draw_noise(
    subset: RowSubset, noise_model: NoiseModel, uncertainty: FitUncertainty, rng: np.random.Generator
) -> FloatArray:
    """Draw normal noise for each row of `subset`, with the estimated variances, autocorrelation and level effects."""
    row_noise = rng.standard_normal(len(subset))
    if autocorrelation := noise_model.autocorrelation:
        order, positions = autocorrelation.sort_rows(subset.row_indices)
        ar_coefficients = compute_ar_coefficients(autocorrelation.rho, positions)
        innovations = row_noise * np.sqrt(1 - ar_coefficients**2)
        row_noise[order] = apply_ar_filter(innovations[None], ar_coefficients)[0]
    noise = uncertainty.reading_variance**0.5 * row_noise
    if uncertainty.between_level_variance:
        level_noise = rng.standard_normal(len(subset))[assign_design_points(subset.observations.x)]
        noise += uncertainty.between_level_variance**0.5 * level_noise
    return np.asarray(np.sqrt(noise_model.compute_variances(subset.observations)) * noise)


def fit_bootstrap_models(
    model: FittedModel, subset: RowSubset, noise_model: NoiseModel, uncertainty: FitUncertainty
) -> Job[tuple[FittedModel, ...]]:
    """Refit `model`, at the same complexity, to its own fitted values on `subset` plus new noise."""
    fitted_values, rng = model.predict(subset.observations.x), np.random.default_rng(0)
    models = []
    for index in range(BOOTSTRAP_MODEL_COUNT):
        sample = replace(subset.observations, y=fitted_values + draw_noise(subset, noise_model, uncertainty, rng))
        start, end = index / BOOTSTRAP_MODEL_COUNT, (index + 1) / BOOTSTRAP_MODEL_COUNT
        job = model.family.fit_candidate(sample, model.complexity_index)
        models.append((yield from scale_progress(job, start, end)))
    return tuple(models)

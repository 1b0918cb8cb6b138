"""Estimation of bias and variance for loaded data, by refitting to the reference fit plus new noise.

It applies to any family. `reference_fit` computes the same quantities in closed form, for one that has a path basis.
"""

from dataclasses import replace

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.bias_variance.decomposition import BiasVarianceDecomposition, ErrorComponents, SampledEnsemble
from engine.bias_variance.reference_fit import ReferenceFit
from engine.bias_variance.samplers import compute_max_stored_refits
from engine.models.base import FitPath
from engine.noise.autocorrelation import apply_ar_filter
from engine.progress import Job, scale_progress


def _draw_noise(reference: ReferenceFit, rng: np.random.Generator) -> FloatArray:
    """Draw normal noise for each row of `reference`, with its estimated SD and autocorrelation."""
    unit_noise = rng.standard_normal(len(reference.weighted_noise_sd))
    if (ar_coefficients := reference.ar_coefficients) is not None:
        unit_noise = apply_ar_filter(unit_noise[None] * np.sqrt(1 - ar_coefficients**2), ar_coefficients)[0]
    return np.asarray(unit_noise * reference.weighted_noise_sd / np.sqrt(reference.model.observations.weights))


def bootstrap_bias_variance(
    fit_path: FitPath, reference: ReferenceFit, repetition_count: int
) -> Job[BiasVarianceDecomposition]:
    """Estimate the bias and variance of the candidates of `fit_path`, from `repetition_count` resampled responses.

    The components are averages over the observed x, and an estimate of squared bias can be negative.

    Raises:
        InputError: If the predictions of all candidates would exceed the memory limit.
    """
    model, observations = reference.model, reference.model.observations
    cell_count = len(observations) * len(fit_path.complexity_indices)
    limits.require_at_most(cell_count, limits.MAX_CELLS, "training rows × terms to repeat")
    fit_path = yield from scale_progress(fit_path.refit(observations), 0, 0)
    weights, rng = observations.weights / observations.total_weight, np.random.default_rng(0)

    def refit_responses(y: FloatArray, fraction: float) -> Job[tuple[FitPath, FloatArray]]:
        """Return the fit to `y`, and its residuals, of shape (candidate_count, row_count)."""
        refitted_path = yield from scale_progress(fit_path.refit(replace(observations, y=y)), fraction, fraction)
        return refitted_path, refitted_path.compute_residuals(refitted_path.observations)

    true_values = model.predict(observations.x)
    _, noise_free_residuals = yield from refit_responses(true_values, 0)
    mean_errors, stored_paths = np.zeros_like(noise_free_residuals), list[FitPath]()
    mean_square, training_error, reference_noise_mse = np.zeros((3, len(mean_errors)))
    for index in range(repetition_count):
        noise = _draw_noise(reference, rng)
        refitted_path, residuals = yield from refit_responses(true_values + noise, index / repetition_count)
        errors = noise - residuals
        mean_errors += errors / repetition_count
        mean_square += errors**2 @ weights / repetition_count
        training_error += residuals**2 @ weights / repetition_count
        if index < compute_max_stored_refits(len(observations)):
            stored_paths.append(refitted_path)
        # The reference has noise of its own, and the part of it that a candidate cannot reproduce looks like bias.
        (noisy_reference,) = model.refit_and_predict((observations.y + noise)[None], observations.x)
        _, residuals = yield from refit_responses(noisy_reference, index / repetition_count)
        reference_noise_mse += (residuals - noise_free_residuals) ** 2 @ weights / repetition_count

    variance = (mean_square - mean_errors**2 @ weights).clip(min=0) * repetition_count / (repetition_count - 1)
    squared_bias = mean_square - variance - reference_noise_mse
    noise_variance = float(reference.weighted_noise_sd**2 @ (weights / observations.weights))
    return BiasVarianceDecomposition(
        fit_path=fit_path,
        noise_variance=noise_variance,
        estimated_components=ErrorComponents(
            squared_bias, variance, noise_variance + squared_bias + variance, training_error - reference_noise_mse
        ),
        repetition_count=repetition_count,
        ensemble=SampledEnsemble.from_fit_paths(stored_paths, model.predict),
        reference_model=model,
    )

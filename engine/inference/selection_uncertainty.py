"""A parametric bootstrap of the selection of the model family."""

from collections import Counter
from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.inference.bootstrap import draw_noise
from engine.inference.covariance import estimate_uncertainty
from engine.model_selection.model_comparison import ModelComparison
from engine.model_selection.model_selector import ModelSelector, score_families
from engine.noise.model import GlsStatistics
from engine.progress import Job, Progress, scale_progress

BOOTSTRAP_SAMPLE_COUNT = 40
MAX_DELTA_AICC = 30.0
"""A family whose AICc exceeds the selected one's by this much is left out, since no sample would select it."""


def bootstrap_family_selection(selector: ModelSelector, comparison: ModelComparison) -> Job[Counter[str]]:
    """Count the bootstrap samples that select each family, by the family's title.

    Each sample is the selected model plus new noise. The noise model is held fixed, and is not estimated again.
    """
    selected = selector.select_model(comparison)
    max_aicc = selected.aicc + MAX_DELTA_AICC
    families = [candidate.family for candidate in comparison.alternatives if candidate.aicc < max_aicc]
    is_polynomial_close = comparison.aicc_threshold < max_aicc
    if len(families) + is_polynomial_close < 2:
        return Counter({selected.family.title: BOOTSTRAP_SAMPLE_COUNT})

    inliers = selector.development_set.without_rows(selected.noise_model.outlier_indices)
    fitted_subset = replace(inliers, observations=selected.model.observations)
    uncertainty_job = estimate_uncertainty(selected.model, fitted_subset, selected.noise_model, absolute_sigma=False)
    uncertainty = yield from scale_progress(uncertainty_job, 0, 0)
    noise_model = replace(selected.noise_model, outlier_indices=np.arange(0))
    if noise_model.gls_statistics:
        # The sums of squares belong to the observed sample. Empty statistics still mark a correlation along x.
        noise_model = replace(noise_model, gls_statistics=GlsStatistics(np.arange(0), np.zeros(0), 0, 0.0))

    true_values = selected.model.predict(inliers.observations.x)
    rng = np.random.default_rng(0)
    selection_counts = Counter[str]()
    for sample_index in range(BOOTSTRAP_SAMPLE_COUNT):
        y = true_values + draw_noise(inliers, noise_model, uncertainty, rng)
        sample = replace(inliers, observations=replace(inliers.observations, y=y))
        sample_selector = replace(selector, development_set=sample, noise_model=noise_model, noise_settings=None)
        start, end = sample_index / BOOTSTRAP_SAMPLE_COUNT, (sample_index + 1) / BOOTSTRAP_SAMPLE_COUNT
        try:
            polynomial_job = sample_selector.score_family(comparison.polynomial.family)
            polynomial = yield from scale_progress(polynomial_job, start, start)
            comparison_job = sample_selector.start_comparison(polynomial.validation_curve, polynomial.complexity_index)
            sample_comparison = yield from scale_progress(comparison_job, start, start)
        except InputError:
            continue
        scoring_job = score_families(sample_selector, sample_comparison, families)
        sample_comparison = yield from scale_progress(scoring_job, start, end)
        selection_counts[sample_selector.select_model(sample_comparison).family.title] += 1
        yield Progress(end, selection_counts.copy)
    return selection_counts

"""Error as a function of the number of training rows: bias and variance by sample size, and learning curves."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.arrays import FloatArray
from engine.bias_variance.decomposition import BiasVarianceDecomposition, ErrorComponents, ResamplingSettings
from engine.bias_variance.monte_carlo import simulate_bias_variance
from engine.bias_variance.noise_free_fit import NoiseFreeFit, build_noise_free_observations
from engine.data.observations import Observations
from engine.data.simulation import SimulationSettings
from engine.errors import InputError, require
from engine.models.base import FitPath, ModelFamily
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations

MAX_SIMULATED_SAMPLE_SIZE = 2048
"""Largest simulated sample size, unless the most complex candidate needs more to have 4 rows per parameter."""
MAX_REPETITIONS_PER_SAMPLE_SIZE = 200
NEGLIGIBLE_VARIANCE_FRACTION = 0.05
"""Ratio of variance to noise variance plus squared bias below which more data are not worthwhile."""
MAX_LEARNING_CURVE_OPERATIONS = 1e9
"""Budget for repetitions × rows × parameters², which limits the repetitions of a learning curve."""


@dataclass(frozen=True, eq=False)
class SampleSizeDecomposition:
    """Bias and variance of each candidate at several ascending sample sizes.

    `squared_bias` and `variance` have shape (size_count, candidate_count), and are NaN where the sample is too small
    to fit the candidate.
    """

    complexity_indices: range
    sample_sizes: FloatArray
    squared_bias: FloatArray
    variance: FloatArray
    noise_variance: float

    def interpolate(self, sample_sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the squared bias and variance at `sample_sizes`, each of shape (len(sample_sizes), candidate_count).

        Beyond the largest computed size, the squared bias is constant and the variance falls as 1/n. Below the
        smallest, both are NaN.
        """

        def interpolate_columns(values: FloatArray) -> FloatArray:
            log_sizes, computed_log_sizes = np.log(sample_sizes), np.log(self.sample_sizes)
            return np.transpose([np.interp(log_sizes, computed_log_sizes, column, left=np.nan) for column in values.T])

        variance = interpolate_columns(self.variance * self.sample_sizes[:, None]) / sample_sizes[:, None]
        return interpolate_columns(self.squared_bias), variance

    def estimate_sufficient_sample_size(self, complexity_index: int) -> float:
        """Estimate the sample size at which the variance of a candidate becomes negligible.

        See `NEGLIGIBLE_VARIANCE_FRACTION`. The result is NaN if the candidate has neither noise nor bias.
        """
        path_index = self.complexity_indices.index(complexity_index)
        asymptotic_error = self.noise_variance + max(self.squared_bias[-1, path_index], 0)
        single_row_variance = self.variance[-1, path_index] * self.sample_sizes[-1]
        max_variance = NEGLIGIBLE_VARIANCE_FRACTION * asymptotic_error
        return float(single_row_variance / max_variance) if asymptotic_error > 1e-24 else np.nan


def simulate_sample_sizes(
    simulation: SimulationSettings, family: ModelFamily, resampling: ResamplingSettings
) -> Job[SampleSizeDecomposition]:
    """Compute the bias and variance of the candidates of `family` over a geometric sequence of sample sizes.

    The values are exact for a fixed design, or first-order approximations if the model is nonlinear.
    `resampling.resample_inputs` applies only to a nested family, since the others are too slow to refit. A family
    without a path basis has no closed form, and is always refitted, in either design.
    """

    def build_observations(sample_size: int) -> Observations:
        x = simulation.generate_training_x(np.random.default_rng(simulation.seed), sample_size)
        return build_noise_free_observations(simulation, x)

    full_path = yield from scale_progress(family.fit(build_observations(MAX_SIMULATED_SAMPLE_SIZE)), 0, 0)
    max_sample_size = max(MAX_SIMULATED_SAMPLE_SIZE, 4 * full_path.effective_dof[-1])
    sample_sizes = np.unique(np.geomspace(4, max_sample_size, 19).round())
    squared_bias, variance = np.full((2, len(sample_sizes), len(full_path.complexity_indices)), np.nan)
    resampling = replace(resampling, repetition_count=min(resampling.repetition_count, MAX_REPETITIONS_PER_SAMPLE_SIZE))
    capabilities = family.capabilities
    components: BiasVarianceDecomposition | ErrorComponents
    for size_index, sample_size in enumerate(sample_sizes.astype(int).tolist()):
        start, end = size_index / len(sample_sizes), (size_index + 1) / len(sample_sizes)
        with suppress(InputError):
            fit_path = yield from scale_progress(full_path.refit(build_observations(sample_size)), start, start)
            if not capabilities.has_path_basis or (resampling.resample_inputs and capabilities.is_nested):
                job = simulate_bias_variance(simulation, fit_path, resampling)
                components = yield from scale_progress(job, start, end)
            else:
                components = NoiseFreeFit(simulation, fit_path).compute_exact_components()
            fitted_count = min(
                np.count_nonzero(full_path.effective_dof < sample_size), len(fit_path.complexity_indices)
            )
            squared_bias[size_index, :fitted_count] = components.squared_bias[:fitted_count]
            variance[size_index, :fitted_count] = components.variance[:fitted_count]
    require(np.isfinite(variance[-1]).any(), "The truth could not be fitted at other sample sizes.")
    noise_variance = NoiseFreeFit(simulation, full_path).noise_variance
    return SampleSizeDecomposition(full_path.complexity_indices, sample_sizes, squared_bias, variance, noise_variance)


def extrapolate_sample_sizes(decomposition: BiasVarianceDecomposition) -> SampleSizeDecomposition:
    """Extend a `decomposition` of loaded data to other sample sizes n, with constant bias and a variance ∝ 1/n."""
    row_count = len(decomposition.fit_path.observations)
    sample_sizes = np.geomspace(max(row_count / 30, 4), row_count, 30)
    required_sizes, max_size = decomposition.fit_path.effective_dof + 1, sample_sizes[-1]
    can_fit = sample_sizes[:, None] >= np.minimum(required_sizes, max_size)
    return SampleSizeDecomposition(
        complexity_indices=decomposition.complexity_indices,
        sample_sizes=sample_sizes,
        squared_bias=np.where(can_fit, decomposition.squared_bias, np.nan),
        variance=np.where(can_fit, decomposition.variance, np.nan) * row_count / sample_sizes[:, None],
        noise_variance=decomposition.noise_variance,
    )


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Training and validation error of each candidate by sample size, each of shape (size_count, candidate_count).

    The errors are medians over random subsamples, since a few small subsamples give extremely large errors.
    """

    sample_sizes: FloatArray
    training_mse: FloatArray
    validation_mse: FloatArray


def compute_learning_curve(folds: FoldedObservations, fit_path: FitPath) -> Job[LearningCurve]:
    """Refit `fit_path` to random subsamples of increasing size, and score each on a held-out fifth of the units."""
    observations, rng = folds.observations, np.random.default_rng(0)
    row_count, candidate_count = len(observations), len(fit_path.complexity_indices)
    unit_indices = np.arange(row_count) if folds.unit_ids is None else np.unique(folds.unit_ids, return_inverse=True)[1]
    unit_count = int(unit_indices.max()) + 1
    max_training_units = unit_count - max(unit_count // 5, 1)
    min_training_units = min(max(max_training_units / 30, 3), max_training_units)
    training_unit_counts = np.unique(np.geomspace(min_training_units, max_training_units, 10).round())
    sample_sizes = training_unit_counts * row_count / unit_count

    operation_count = row_count * fit_path.effective_dof[-1] ** 2
    max_repetition_count = 25 if fit_path.family.capabilities.is_nested else 9
    repetition_count = int(np.clip(MAX_LEARNING_CURVE_OPERATIONS / operation_count, 1, max_repetition_count))
    errors = np.full((repetition_count, 2, len(sample_sizes), candidate_count), np.inf)
    for repetition_index in range(repetition_count):
        unit_ranks = rng.permutation(unit_count)[unit_indices]
        validation_set = observations[unit_ranks >= max_training_units]
        for size_index, training_unit_count in enumerate(training_unit_counts):
            fraction = (repetition_index + size_index / len(sample_sizes)) / repetition_count
            subsample = observations[unit_ranks < training_unit_count]
            with suppress(InputError):
                refitted_path = yield from scale_progress(fit_path.refit(subsample), fraction, fraction)
                scores = yield from scale_progress(refitted_path.score(validation_set), fraction, fraction)
                mse = np.array([refitted_path.rss / subsample.total_weight, scores.mse])[:, :candidate_count]
                errors[repetition_index, :, size_index, : mse.shape[1]] = np.nan_to_num(mse, nan=np.inf, posinf=np.inf)
        get_partial_result = partial(_build_learning_curve, sample_sizes, errors[: repetition_index + 1])
        yield Progress((repetition_index + 1) / repetition_count, get_partial_result)
    return _build_learning_curve(sample_sizes, errors)


def _build_learning_curve(sample_sizes: FloatArray, errors: FloatArray) -> LearningCurve:
    """Take the medians of `errors`, shape (repetition_count, 2, size_count, candidate_count), over the repetitions.

    The second axis is training, then validation. A failed fit has an error of inf, and a median of inf becomes NaN.
    """
    medians = np.median(errors, axis=0)
    medians[np.isinf(medians)] = np.nan
    return LearningCurve(sample_sizes, training_mse=medians[0], validation_mse=medians[1])

"""Monte Carlo estimation of bias and variance for a simulation, whose true function is known."""

import numpy as np

from engine import limits
from engine.bias_variance.decomposition import BiasVarianceDecomposition, ErrorComponents, ResamplingSettings
from engine.bias_variance.noise_free_fit import FitDeviations, NoiseFreeFit, build_noise_free_observations
from engine.bias_variance.samplers import FixedDesignLinearSampler, select_sampler_class
from engine.data.simulation import SimulationSettings
from engine.errors import require
from engine.models.base import FitPath
from engine.progress import Job, Progress, scale_progress


class MomentAccumulator:
    """Running sums over the repeated fits, in memory that is independent of their number.

    `sums` and `square_sums` have shape (4, candidate_count). Their rows are the mean squared deviation, the cross term
    (twice the mean of deviation × bias), the excess error (the sum of those two), and the training error.
    """

    def __init__(self, noise_free_fit: NoiseFreeFit) -> None:
        self.noise_free_fit = noise_free_fit
        self.repetition_count = 0
        self.deviation_sums = np.zeros_like(noise_free_fit.grid_bias)
        self.sums, self.square_sums = np.zeros((2, 4, len(noise_free_fit.grid_bias)))

    def add(self, batch: FitDeviations) -> None:
        """Add the repetitions of `batch` to the sums."""
        cross_terms = 2 * batch.bias_cross_products
        terms = np.array([batch.mean_squares, cross_terms, batch.mean_squares + cross_terms, batch.training_errors])
        self.sums += terms.sum(axis=2)
        self.square_sums += np.vecdot(terms, terms)
        self.deviation_sums += batch.deviation_sums
        self.repetition_count += terms.shape[2]

    def compute_estimates(self) -> ErrorComponents:
        """Compute the Monte Carlo estimates from the repetitions added so far."""
        bias, weights = self.noise_free_fit.grid_bias, self.noise_free_fit.normalized_grid_weights
        mean_square, _, excess_error, training_error = self.sums / self.repetition_count
        mean_deviation = self.deviation_sums / self.repetition_count
        return ErrorComponents(
            squared_bias=(bias + mean_deviation) ** 2 @ weights,
            variance=(mean_square - mean_deviation**2 @ weights).clip(min=0),
            prediction_error=bias**2 @ weights + excess_error + self.noise_free_fit.noise_variance,
            training_error=training_error,
        )

    def compute_standard_errors(self) -> ErrorComponents:
        """Compute the Monte Carlo standard errors of the result of `compute_estimates`."""
        means = self.sums / self.repetition_count
        variances = (self.square_sums / self.repetition_count - means**2).clip(min=0)
        mean_square_se, cross_term_se, excess_error_se, training_error_se = np.sqrt(variances / self.repetition_count)
        return ErrorComponents(
            squared_bias=np.hypot(cross_term_se, mean_square_se / np.sqrt(self.repetition_count)),
            variance=mean_square_se,
            prediction_error=excess_error_se,
            training_error=training_error_se,
        )


def simulate_bias_variance(
    simulation: SimulationSettings, fit_path: FitPath, resampling: ResamplingSettings
) -> Job[BiasVarianceDecomposition]:
    """Fit every candidate of `fit_path` to many training sets of the same size, drawn from `simulation`.

    Progress reports include the decomposition of the repetitions completed so far.

    Raises:
        InputError: The computation exceeds a size limit, or fewer than two training sets could be fitted.
    """
    _check_size_limits(fit_path, resampling)
    sampler_class = select_sampler_class(fit_path.family, is_random_design=resampling.resample_inputs)
    has_closed_form = sampler_class is FixedDesignLinearSampler
    baseline_path = fit_path
    if not has_closed_form:
        x = simulation.build_evaluation_grid() if resampling.resample_inputs else fit_path.observations.x
        baseline_path = yield from scale_progress(fit_path.refit(build_noise_free_observations(simulation, x)), 0, 0)
    noise_free_fit = NoiseFreeFit(simulation, baseline_path, len(fit_path.complexity_indices))
    exact_components = noise_free_fit.compute_exact_components() if has_closed_form else None
    sampler = sampler_class(noise_free_fit, len(fit_path.observations), simulation.create_repetition_rng())
    moments = MomentAccumulator(noise_free_fit)

    def build_decomposition() -> BiasVarianceDecomposition:
        model_name = fit_path.family.format_model_name(fit_path.complexity_indices[0])
        require(moments.repetition_count >= 2, f"Other training sets could not be fitted with {model_name}.")
        return BiasVarianceDecomposition(
            fit_path=fit_path,
            noise_variance=noise_free_fit.noise_variance,
            estimated_components=moments.compute_estimates(),
            repetition_count=moments.repetition_count,
            ensemble=sampler.build_ensemble(),
            standard_errors=moments.compute_standard_errors(),
            exact_components=exact_components,
        )

    for start in range(0, resampling.repetition_count, sampler.batch_size):
        stop = min(start + sampler.batch_size, resampling.repetition_count)
        moments.add(sampler.sample_fits(stop - start))
        yield Progress(
            stop / resampling.repetition_count, build_decomposition if moments.repetition_count >= 2 else None
        )
    return build_decomposition()


def _check_size_limits(fit_path: FitPath, resampling: ResamplingSettings) -> None:
    """Raise InputError if repeating the fits would take too much memory or time."""
    # Without a path basis, each candidate holds one prediction for each row.
    column_count = fit_path.filter_factors.shape[1] or len(fit_path.complexity_indices)
    cell_count = len(fit_path.observations) * column_count
    limits.require_at_most(cell_count, limits.MAX_CELLS, "training rows × terms to repeat")
    operation_count = resampling.repetition_count * cell_count * (column_count if resampling.resample_inputs else 1)
    limits.require_at_most(operation_count, limits.MAX_SIMULATION_OPERATIONS, "repetitions × training rows × terms")

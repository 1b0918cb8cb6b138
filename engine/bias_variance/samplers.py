"""Strategies for drawing training sets from a simulation and fitting every candidate to each of them.

In a fixed design, all training sets share their x and differ only in the noise. In a random design, x is redrawn too.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import override

import numpy as np

from engine.arrays import FloatArray
from engine.bias_variance.decomposition import MAX_STORED_FITS, LinearEnsemble, RegressionFunction, SampledEnsemble
from engine.bias_variance.noise_free_fit import FitDeviations, NoiseFreeFit, build_noise_free_observations
from engine.data.observations import Observations, concatenate_observations
from engine.errors import InputError
from engine.models.base import FitPath, ModelFamily
from engine.progress import run_to_completion

MAX_BATCH_CELLS = 2**17
"""Target number of elements in the largest array of a batch."""
MAX_REFIT_BATCH_SIZE = 100
MAX_STORED_REFITS = 300
"""Maximum number of repetitions stored for plotting, where each of them requires a full refit."""


def compute_max_stored_refits(row_count: int) -> int:
    """Compute how many refits to `row_count` rows may be stored for plotting."""
    return int(np.clip(16 * MAX_BATCH_CELLS // row_count, 2, MAX_STORED_REFITS))


@dataclass(eq=False)
class FitSampler(ABC):
    """Draws and fits batches of training sets of `row_count` rows, and stores the first fits for plotting."""

    noise_free_fit: NoiseFreeFit
    row_count: int
    rng: np.random.Generator
    stored_batches: list[FloatArray] = field(default_factory=list)
    """Arrays from which `build_ensemble` reconstructs the fits. Their first axis runs over the repetitions."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """The number of repetitions to request in each call of `sample_fits`."""

    @abstractmethod
    def sample_fits(self, repetition_count: int) -> FitDeviations:
        """Draw `repetition_count` training sets and fit every candidate to each."""

    @abstractmethod
    def build_ensemble(self) -> LinearEnsemble | SampledEnsemble:
        """Return the ensemble of the fits that have been stored so far."""

    @property
    def _true_function(self) -> RegressionFunction:
        return self.noise_free_fit.simulation.true_function.evaluate_or_nan

    def _store_batch(self, batch: FloatArray, max_repetition_count: int = MAX_STORED_FITS) -> None:
        """Store as many repetitions of `batch` as keep the total within `max_repetition_count`."""
        if remaining_count := max_repetition_count - sum(map(len, self.stored_batches)):
            self.stored_batches.append(batch[:remaining_count])

    def _draw_x(self, row_count: int) -> FloatArray:
        """Return the x of `row_count` new rows. The default is a random design."""
        return self.noise_free_fit.simulation.draw_random_x(self.rng, row_count)

    def _draw_observations(self, row_count: int) -> Observations:
        """Draw `row_count` noisy observations at the x of `_draw_x`."""
        simulation = self.noise_free_fit.simulation
        observations = build_noise_free_observations(simulation, self._draw_x(row_count))
        noise = simulation.compute_noise_sd(observations.x) * simulation.draw_unit_noise(self.rng, (row_count,))
        return replace(observations, y=observations.y + noise)


class FixedDesignLinearSampler(FitSampler):
    """Sampler for a linear smoother in a fixed design. One projection of the noise serves every candidate."""

    @property
    @override
    def batch_size(self) -> int:
        return max(MAX_BATCH_CELLS // max(self.row_count, self.noise_free_fit.filter_factors.size), 1)

    @override
    def sample_fits(self, repetition_count: int) -> FitDeviations:
        baseline = self.noise_free_fit
        noise = baseline.simulation.draw_unit_noise(self.rng, (repetition_count, self.row_count))
        noise_coefficients = baseline.noise_loadings @ noise.T
        self._store_batch(noise_coefficients.T)

        # The residuals are noise − fitted noise − bias. Expanding their sum of squares avoids computing them.
        noise *= baseline.weighted_noise_sd
        weighted_bias = baseline.training_bias * np.sqrt(baseline.training_weights)
        bias_coefficients = (baseline.training_bias * baseline.training_weights) @ baseline.training_basis.T
        noise_rss = np.vecdot(noise, noise) - baseline.rss_reduction_factors @ noise_coefficients**2
        cross_terms = (baseline.filter_factors * bias_coefficients) @ noise_coefficients - weighted_bias @ noise.T
        rss = noise_rss + 2 * cross_terms + baseline.bias_rss[:, None]
        training_errors = rss.clip(min=0) / baseline.training_observations.total_weight
        return baseline.compute_deviations_from_noise(noise_coefficients, training_errors)

    @override
    def build_ensemble(self) -> LinearEnsemble:
        return LinearEnsemble(
            fit_path=self.noise_free_fit.fit_path,
            observed_noise_coefficients=self.noise_free_fit.observed_noise_coefficients,
            covariance=self.noise_free_fit.covariance,
            sampled_noise_coefficients=np.concatenate(self.stored_batches),
            true_function=self._true_function,
        )


class FixedDesignNonlinearSampler(FitSampler):
    """Sampler for a single nonlinear model in a fixed design. It solves for a batch of response vectors at once."""

    @property
    @override
    def batch_size(self) -> int:
        return int(np.clip(MAX_BATCH_CELLS // self.row_count, 1, MAX_REFIT_BATCH_SIZE))

    @override
    def sample_fits(self, repetition_count: int) -> FitDeviations:
        baseline, observations = self.noise_free_fit, self.noise_free_fit.training_observations
        unit_noise = baseline.simulation.draw_unit_noise(self.rng, (repetition_count, self.row_count))
        y = observations.y + baseline.simulation.compute_noise_sd(observations.x) * unit_noise
        self._store_batch(y, compute_max_stored_refits(self.row_count))
        x = concatenate_observations([observations, baseline.grid_observations]).x
        predictions = baseline.fit_path.get_model(0).refit_and_predict(y, x)
        fitted_y, grid_y = predictions[:, : self.row_count], predictions[:, self.row_count :]
        with np.errstate(all="ignore"):
            training_errors = (y - fitted_y) ** 2 @ observations.weights / observations.total_weight
        return baseline.compute_deviations_from_predictions(grid_y[None], training_errors[None])

    @override
    def build_ensemble(self) -> SampledEnsemble:
        model, y = self.noise_free_fit.fit_path.get_model(0), np.concatenate(self.stored_batches)
        return SampledEnsemble(lambda _, x: model.refit_and_predict(y, x), self._true_function)


class RandomDesignNestedSampler(FitSampler):
    """Sampler for a nested family in a random design. One QR factorization per training set fits every candidate."""

    @property
    @override
    def batch_size(self) -> int:
        return max(MAX_BATCH_CELLS // (self.row_count * self.noise_free_fit.filter_factors.shape[1]), 1)

    @override
    def sample_fits(self, repetition_count: int) -> FitDeviations:
        baseline, filter_factors = self.noise_free_fit, self.noise_free_fit.filter_factors
        column_count = filter_factors.shape[1]
        observations = self._draw_observations(repetition_count * self.row_count)
        augmented_factors = self._factorize_training_sets(observations, repetition_count)
        r_factors = augmented_factors[:, :column_count, :column_count]
        effects = augmented_factors[:, :column_count, column_count]
        filtered_effects = effects[:, :, None] * filter_factors.T
        coefficients = np.linalg.solve(r_factors, filtered_effects)
        noise_free_effects = baseline.training_basis @ (baseline.training_weights * -baseline.training_bias[0])
        coefficient_deviations = coefficients - (filter_factors * noise_free_effects).T
        self._store_batch(coefficient_deviations)

        full_model_rss = (augmented_factors[:, column_count:, column_count] ** 2).sum(axis=1)
        rss = full_model_rss + (1 - filter_factors) @ effects.T**2
        training_errors = rss / observations.weights.reshape(repetition_count, -1).sum(axis=1)
        return baseline.compute_deviations_from_coefficients(coefficient_deviations.transpose(2, 1, 0), training_errors)

    def _factorize_training_sets(self, observations: Observations, repetition_count: int) -> FloatArray:
        """Return the R factor of the weighted matrix [basis, response] for each training set in `observations`.

        The result has shape (repetition_count, column_count + 1, column_count + 1), with one row fewer per factor if
        `row_count` does not exceed column_count.
        """
        fit_path, column_count = self.noise_free_fit.fit_path, self.noise_free_fit.filter_factors.shape[1]
        # Every candidate contains the simplest one, so the residuals of the simplest can serve as the response.
        response = fit_path.get_model(fit_path.complexity_indices[0]).compute_residuals(observations)
        matrix = np.vstack([self.noise_free_fit.compute_basis(observations.x), response])
        matrix *= np.sqrt(observations.weights)
        matrices = matrix.reshape(column_count + 1, repetition_count, -1).transpose(1, 2, 0)
        r_factors = np.asarray(np.linalg.qr(matrices, mode="r"))
        # The last candidate can have more columns than there are rows. Identity rows give those columns an effect of 0.
        identity_rows = np.eye(column_count, column_count + 1)[self.row_count :]
        padding = np.broadcast_to(identity_rows, (repetition_count, *identity_rows.shape))
        return np.concatenate([r_factors, padding], axis=1)

    @override
    def build_ensemble(self) -> SampledEnsemble:
        baseline, coefficient_deviations = self.noise_free_fit, np.concatenate(self.stored_batches)

        def predict(complexity_index: int, x: FloatArray) -> FloatArray:
            path_index = baseline.fit_path.complexity_indices.index(complexity_index)
            deviations = coefficient_deviations[:, :, path_index] @ baseline.compute_basis(x)
            return np.asarray(baseline.fit_path.get_model(complexity_index).predict(x) + deviations)

        return SampledEnsemble(predict, self._true_function)


@dataclass(eq=False)
class RandomDesignRefitSampler(FitSampler):
    """Sampler for any family in a random design. It refits the family to each training set in turn."""

    stored_fit_paths: list[FitPath] = field(default_factory=list)

    @property
    @override
    def batch_size(self) -> int:
        return 4

    @override
    def sample_fits(self, repetition_count: int) -> FitDeviations:
        baseline, grid = self.noise_free_fit, self.noise_free_fit.grid_observations
        # A training set that cannot be fitted keeps its NaN predictions, and is dropped from the deviations.
        predictions = np.full((len(baseline.grid_bias), repetition_count, len(grid)), np.nan)
        training_errors = np.zeros(predictions.shape[:2])
        for repetition_index in range(repetition_count):
            with suppress(InputError):
                fit_path = run_to_completion(baseline.fit_path.refit(self._draw_observations(self.row_count)))
                predictions[:, repetition_index] = grid.y - fit_path.compute_residuals(grid)
                training_errors[:, repetition_index] = fit_path.rss / fit_path.observations.total_weight
                if len(self.stored_fit_paths) < MAX_STORED_REFITS:
                    self.stored_fit_paths.append(fit_path)
        return baseline.compute_deviations_from_predictions(predictions, training_errors)

    @override
    def build_ensemble(self) -> SampledEnsemble:
        return SampledEnsemble.from_fit_paths(tuple(self.stored_fit_paths), self._true_function)


class FixedDesignRefitSampler(RandomDesignRefitSampler):
    """Sampler for any family in a fixed design. It refits the family to each response vector in turn."""

    @override
    def _draw_x(self, row_count: int) -> FloatArray:
        return self.noise_free_fit.training_observations.x


def select_sampler_class(family: ModelFamily, *, is_random_design: bool) -> type[FitSampler]:
    """Return the fastest sampler that is valid for `family` and the design."""
    capabilities = family.capabilities
    if is_random_design:
        is_nested = capabilities.is_nested and capabilities.has_path_basis
        return RandomDesignNestedSampler if is_nested else RandomDesignRefitSampler
    if capabilities.has_path_basis and capabilities.is_linear_smoother:
        return FixedDesignLinearSampler
    is_single_model = capabilities.has_jacobian and not capabilities.has_path
    return FixedDesignNonlinearSampler if is_single_model else FixedDesignRefitSampler

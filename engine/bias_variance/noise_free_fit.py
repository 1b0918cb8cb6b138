"""Fits to the true function of a simulation, which are the baseline from which fits to noisy data deviate.

"Grid" means the evaluation grid of the simulation. Means over the grid are weighted. See `LinearEnsemble` for the
definition of noise coefficients.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import FloatArray
from engine.bias_variance.decomposition import ErrorComponents, compute_path_basis
from engine.data.observations import Observations
from engine.data.simulation import SimulationSettings
from engine.models.base import FitPath

MAX_DEVIATION = 1e70
"""Largest deviation of a usable fit. Its fourth power, which the standard errors need, must not overflow."""


def build_noise_free_observations(simulation: SimulationSettings, x: FloatArray) -> Observations:
    """Return the weighted observations of the true function at `x`, shape (feature_count, row_count)."""
    return Observations(x, simulation.true_function(x), simulation.compute_weights(x))


@dataclass(frozen=True, eq=False)
class FitDeviations:
    """Statistics of the deviations of a batch of repeated fits from the noise-free fit.

    Arrays have shape (candidate_count, repetition_count) unless stated otherwise.
    """

    mean_squares: FloatArray
    """Mean of the squared deviation over the grid."""
    bias_cross_products: FloatArray
    """Mean over the grid of the deviation times the bias of the noise-free fit."""
    training_errors: FloatArray
    deviation_sums: FloatArray
    """Sum of the deviations over the repetitions, shape (candidate_count, grid_size)."""


class NoiseFreeFit:
    """The candidates of a fit path with the noise removed from their responses, compared with the true function.

    Without a path basis, column_count is 0 and no noise can be removed, so the responses must be free of noise.

    Attributes:
        simulation: The source of the true function, the noise and the grid.
        fit_path: The candidates, fitted to responses that may contain noise.
        filter_factors: Filter factors of the columns in use, shape (candidate_count, column_count).
        training_observations: The true function at the x of `fit_path`.
        grid_observations: The true function on the grid.
        training_weights: Weights of the training rows, shape (row_count,).
        normalized_grid_weights: Weights of the grid points, which sum to 1, shape (grid_size,).
        noise_variance: Mean of the noise variance over the grid.
        weighted_noise_sd: Noise SD of each training row times the square root of its weight, shape (row_count,).
        training_basis: The path basis at the training rows, shape (column_count, row_count).
        grid_basis: The path basis on the grid, shape (column_count, grid_size).
        grid_gram: The quadratic form that maps coefficients to the mean square of their curve over the grid.
        noise_loadings: Maps unit-variance noise to noise coefficients, shape (column_count, row_count).
        observed_noise_coefficients: Noise coefficients of the responses of `fit_path`, shape (column_count,).
        rss_reduction_factors: Fraction of each squared noise coefficient by which a fit reduces the RSS, shape
            (candidate_count, column_count).
        training_bias: Noise-free fits minus the true function at the training rows, shape (candidate_count, row_count).
        grid_bias: The same difference on the grid, shape (candidate_count, grid_size).
        bias_rss: Weighted sum of squares of `training_bias`, shape (candidate_count,).
    """

    def __init__(self, simulation: SimulationSettings, fit_path: FitPath, candidate_count: int | None = None) -> None:
        """Use the first `candidate_count` candidates of `fit_path`, or all of them if it is None."""
        self.simulation, self.fit_path = simulation, fit_path
        filter_factors = fit_path.filter_factors[:candidate_count]
        self.filter_factors = filter_factors[:, filter_factors[-1] > 0]

        # The training rows and the grid are evaluated in one pass, and then separated.
        row_count = len(fit_path.observations)
        x = np.hstack([fit_path.observations.x, simulation.build_evaluation_grid()])
        observations = build_noise_free_observations(simulation, x)
        self.training_observations, self.grid_observations = observations[:row_count], observations[row_count:]
        weights = np.ones(len(observations)) if observations.explicit_weights is None else observations.explicit_weights
        self.training_weights = weights[:row_count]
        self.normalized_grid_weights = weights[row_count:] / self.grid_observations.total_weight
        noise_sd = simulation.compute_noise_sd(x)
        self.noise_variance = float(noise_sd[row_count:] ** 2 @ self.normalized_grid_weights)
        self.weighted_noise_sd = np.sqrt(self.training_weights) * noise_sd[:row_count]

        basis = self.compute_basis(x)
        self.training_basis, self.grid_basis = basis[:, :row_count], basis[:, row_count:]
        self.grid_gram = (self.grid_basis * self.normalized_grid_weights) @ self.grid_basis.T
        weighted_basis = self.training_basis * self.training_weights
        self.noise_loadings = weighted_basis * noise_sd[:row_count]
        self.observed_noise_coefficients = weighted_basis @ (fit_path.observations.y - self.training_observations.y)
        squared_norms = np.vecdot(weighted_basis, self.training_basis)
        self.rss_reduction_factors = 2 * self.filter_factors - self.filter_factors**2 * squared_norms

        fitted_noise = (self.filter_factors * self.observed_noise_coefficients) @ basis
        bias = -fit_path.compute_residuals(observations)[:candidate_count] - fitted_noise
        self.training_bias, self.grid_bias = bias[:, :row_count], bias[:, row_count:]
        self.bias_rss = self.training_bias**2 @ self.training_weights

    @cached_property
    def covariance(self) -> FloatArray:
        """The covariance of the noise coefficients, shape (column_count, column_count)."""
        return np.asarray(self.noise_loadings @ self.noise_loadings.T)

    @cached_property
    def bias_basis_products(self) -> FloatArray:
        """The mean over the grid of `grid_bias` times each basis column, shape (candidate_count, column_count)."""
        return np.asarray((self.grid_bias * self.normalized_grid_weights) @ self.grid_basis.T)

    def compute_basis(self, x: FloatArray) -> FloatArray:
        """Evaluate the columns of the path basis that are in use at `x`, shape (column_count, point_count)."""
        return compute_path_basis(self.fit_path, x)[: self.filter_factors.shape[1]]

    def compute_exact_components(self) -> ErrorComponents:
        """Compute the expected errors in closed form: exact for a linear smoother, and otherwise to first order."""
        squared_bias = self.grid_bias**2 @ self.normalized_grid_weights
        variance = np.vecdot(self.filter_factors @ (self.covariance * self.grid_gram), self.filter_factors)
        noise_ss = self.weighted_noise_sd @ self.weighted_noise_sd
        rss = self.bias_rss + noise_ss - self.rss_reduction_factors @ self.covariance.diagonal()
        return ErrorComponents(
            squared_bias=squared_bias,
            variance=variance,
            prediction_error=squared_bias + variance + self.noise_variance,
            training_error=rss.clip(min=0) / self.training_observations.total_weight,
        )

    def compute_deviations_from_noise(
        self, noise_coefficients: FloatArray, training_errors: FloatArray
    ) -> FitDeviations:
        """Summarize the fits that have these `noise_coefficients`, shape (column_count, repetition_count)."""
        if not self.fit_path.family.capabilities.is_nested:
            coefficient_deviations = self.filter_factors[:, :, None] * noise_coefficients
            return self.compute_deviations_from_coefficients(coefficient_deviations, training_errors)
        # In a nested family, each further column adds its square and twice its products with the earlier columns.
        triangular_gram = 2 * np.tril(self.grid_gram, -1) + np.diag(self.grid_gram.diagonal())
        return FitDeviations(
            mean_squares=self.filter_factors @ (noise_coefficients * (triangular_gram @ noise_coefficients)),
            bias_cross_products=(self.filter_factors * self.bias_basis_products) @ noise_coefficients,
            training_errors=training_errors,
            deviation_sums=(self.filter_factors * noise_coefficients.sum(axis=1)) @ self.grid_basis,
        )

    def compute_deviations_from_coefficients(
        self, coefficient_deviations: FloatArray, training_errors: FloatArray
    ) -> FitDeviations:
        """Summarize fits by their `coefficient_deviations`, shape (candidate_count, column_count, repetition_count)."""
        return FitDeviations(
            mean_squares=np.einsum("cks,cks->cs", self.grid_gram @ coefficient_deviations, coefficient_deviations),
            bias_cross_products=(self.bias_basis_products[:, None] @ coefficient_deviations)[:, 0],
            training_errors=training_errors,
            deviation_sums=coefficient_deviations.sum(axis=2) @ self.grid_basis,
        )

    def compute_deviations_from_predictions(
        self, predictions: FloatArray, training_errors: FloatArray
    ) -> FitDeviations:
        """Summarize fits by their `predictions` on the grid, shape (candidate_count, repetition_count, grid_size).

        A repetition is dropped if any of its deviations is NaN or reaches `MAX_DEVIATION`.
        """
        with np.errstate(all="ignore"):
            deviations = (predictions - self.grid_observations.y) - self.grid_bias[:, None]
            is_usable = (np.abs(deviations) < MAX_DEVIATION).all(axis=(0, 2))
        deviations = deviations[:, is_usable]
        return FitDeviations(
            mean_squares=deviations**2 @ self.normalized_grid_weights,
            bias_cross_products=np.vecdot(deviations, (self.grid_bias * self.normalized_grid_weights)[:, None]),
            training_errors=training_errors[:, is_usable],
            deviation_sums=deviations.sum(axis=1),
        )

"""Decomposition of the expected prediction error into noise, squared bias and variance (Geman et al. 1992).

This module defines the result types. `monte_carlo` computes them for a simulation, whose true function is known, and
`reference_fit` or `reference_bootstrap` estimates them for loaded data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.errors import require
from engine.models.base import FitPath, FittedModel

type RegressionFunction = Callable[[FloatArray], FloatArray]
"""Maps x of shape (feature_count, point_count) to y of shape (point_count,)."""

MAX_STORED_FITS = 1000
"""Maximum number of repetitions that an ensemble stores for plotting."""


@dataclass(frozen=True, kw_only=True)
class ResamplingSettings:
    """Settings of the Monte Carlo studies."""

    repetition_count: int = 300
    """Number of training sets for the bias–variance decomposition."""
    resample_inputs: bool = False
    """Whether each training set has new x (a random design) as well as new noise."""
    selection_repetition_count: int = 1000
    """Number of repetitions in the studies of selection stability and selection bias."""
    selection_bias_row_count: int = 5
    """Number of validation rows per repetition in the study of selection bias. Fewer rows make the bias larger."""

    def __post_init__(self) -> None:
        repetition_counts = (self.repetition_count, self.selection_repetition_count)
        require(min(repetition_counts) >= 2, "At least 2 repetitions are needed.")
        require(self.selection_bias_row_count >= 1, "At least 1 validation row is needed.")
        limits.require_at_most(self.selection_bias_row_count, limits.MAX_ROWS, "validation rows")
        limits.require_at_most(max(repetition_counts), limits.MAX_REPETITIONS, "repetitions")


@dataclass(frozen=True, eq=False)
class ErrorComponents:
    """Expected errors of the candidates, averaged over x. Each array has shape (candidate_count,)."""

    squared_bias: FloatArray
    variance: FloatArray
    prediction_error: FloatArray
    """MSE on a new observation: the sum of `squared_bias`, `variance` and the noise variance."""
    training_error: FloatArray


@dataclass(frozen=True, eq=False)
class PointwiseDecomposition:
    """Bias and variance of one candidate at given x. Arrays have shape (point_count,) unless stated otherwise."""

    predictions: FloatArray
    """Predictions of each stored fit, shape (repetition_count, point_count)."""
    mean_prediction: FloatArray
    true_values: FloatArray
    squared_bias: FloatArray
    variance: FloatArray


def compute_path_basis(fit_path: FitPath, x: FloatArray) -> FloatArray:
    """Evaluate the basis to which `fit_path.filter_factors` apply at `x`, shape (column_count, point_count)."""
    return fit_path.get_model(fit_path.complexity_indices[-1]).compute_whitened_jacobian(x)


def propagate_covariance(jacobian: FloatArray, covariance: FloatArray) -> FloatArray:
    """Compute the variances of `coefficients @ jacobian`, for coefficients with the given `covariance`.

    `jacobian` has shape (column_count, point_count), and the result has shape (point_count,).
    """
    return np.asarray(((covariance @ jacobian) * jacobian).sum(axis=0))


@dataclass(frozen=True, eq=False)
class LinearEnsemble:
    """Repeated fits that are linear in y, stored as their noise coefficients.

    The noise coefficients are the contribution of the noise to the unfiltered coefficients of the path basis.
    """

    fit_path: FitPath
    observed_noise_coefficients: FloatArray
    """Noise coefficients of the observed responses, shape (column_count,)."""
    covariance: FloatArray
    """Covariance of the noise coefficients, shape (column_count, column_count)."""
    sampled_noise_coefficients: FloatArray
    """Noise coefficients of each repetition, shape (repetition_count, column_count)."""
    true_function: RegressionFunction
    squared_bias_correction: Callable[[FloatArray, FloatArray], FloatArray] | None = None
    """For an estimated `true_function`: maps (filtered basis, x) to the amount that its variance adds to bias²."""

    def decompose_at(self, complexity_index: int, x: FloatArray) -> PointwiseDecomposition:
        """Compute the bias and variance of one candidate at `x`, shape (feature_count, point_count)."""
        filter_factors = self.fit_path.filter_factors[self.fit_path.complexity_indices.index(complexity_index)]
        basis = filter_factors[:, None] * compute_path_basis(self.fit_path, x)
        fitted_noise = self.observed_noise_coefficients @ basis
        mean_prediction = self.fit_path.get_model(complexity_index).predict(x) - fitted_noise
        true_values = self.true_function(x)
        correction = self.squared_bias_correction(basis, x) if self.squared_bias_correction else 0.0
        return PointwiseDecomposition(
            predictions=mean_prediction + self.sampled_noise_coefficients @ basis,
            mean_prediction=mean_prediction,
            true_values=true_values,
            squared_bias=(mean_prediction - true_values) ** 2 - correction,
            variance=propagate_covariance(basis, self.covariance),
        )


@dataclass(frozen=True, eq=False)
class SampledEnsemble:
    """Repeated fits whose bias and variance have no closed form, and are estimated from their predictions."""

    predict: Callable[[int, FloatArray], FloatArray]
    """Maps a complexity index and x to the predictions of each fit, shape (repetition_count, point_count)."""
    true_function: RegressionFunction

    @classmethod
    def from_fit_paths(cls, fit_paths: Sequence[FitPath], true_function: RegressionFunction) -> SampledEnsemble:
        """Create the ensemble of `fit_paths`, which has one element for each repetition."""
        return cls(lambda index, x: np.array([path.get_model(index).predict(x) for path in fit_paths]), true_function)

    def decompose_at(self, complexity_index: int, x: FloatArray) -> PointwiseDecomposition:
        """Estimate the bias and variance of one candidate at `x`, shape (feature_count, point_count)."""
        predictions, true_values = self.predict(complexity_index, x), self.true_function(x)
        with np.errstate(all="ignore"):
            mean_prediction, variance = predictions.mean(axis=0), predictions.var(axis=0)
            # The sampling variance of the mean prediction inflates its squared error, and is subtracted.
            squared_bias = (mean_prediction - true_values) ** 2 - variance / max(len(predictions) - 1, 1)
        return PointwiseDecomposition(predictions, mean_prediction, true_values, squared_bias, variance)


@dataclass(frozen=True, eq=False)
class BiasVarianceDecomposition:
    """Bias and variance of every candidate of a model family. Array properties have shape (candidate_count,)."""

    fit_path: FitPath
    """The candidates, fitted to the training rows."""
    noise_variance: float
    estimated_components: ErrorComponents
    repetition_count: int
    ensemble: LinearEnsemble | SampledEnsemble
    standard_errors: ErrorComponents | None = None
    """Monte Carlo standard errors of `estimated_components`. None for loaded data."""
    exact_components: ErrorComponents | None = None
    """Closed-form values, which exist for a linear smoother in a simulation with a fixed design."""
    reference_model: FittedModel | None = None
    """The model that substitutes for the true function. None for a simulation."""

    @property
    def complexity_indices(self) -> range:
        """The complexity index of each candidate."""
        return self.fit_path.complexity_indices

    @property
    def variance(self) -> FloatArray:
        """The exact variance if it is available, and otherwise the estimate."""
        return (self.exact_components or self.estimated_components).variance

    @property
    def squared_bias(self) -> FloatArray:
        """The exact or estimated squared bias, set to 0 where it is within round-off or Monte Carlo error of 0."""
        squared_bias = (self.exact_components or self.estimated_components).squared_bias
        threshold: FloatArray | float = 1e-12 * self.estimated_components.prediction_error.min() + 1e-26
        if self.standard_errors and not self.exact_components:
            # The sampling variance of the mean prediction inflates its squared error, and is subtracted.
            squared_bias = squared_bias - self.variance / (self.repetition_count - 1)
            threshold = threshold + 2 * self.standard_errors.squared_bias
        return np.where(squared_bias > threshold, squared_bias, 0.0)

    @property
    def total_error(self) -> FloatArray:
        """The sum of squared bias, variance and noise variance."""
        return self.squared_bias + self.variance + self.noise_variance

    @property
    def best_complexity_index(self) -> int:
        """The complexity index of the simplest candidate that minimizes `total_error`, up to round-off error."""
        errors = self.total_error
        return self.complexity_indices[int((errors <= errors.min() + 1e-12 * abs(errors[0])).argmax())]

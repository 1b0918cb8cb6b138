"""Variance functions: how the noise variance changes along a curve, up to a constant factor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsIndex, override

import numpy as np

from engine.arrays import FloatArray, iterate_row_blocks
from engine.data.observations import Observations, compute_design_point_means
from engine.models.base import FittedModel

MAX_INTERPOLATION_ROWS = 2000
"""The size of the sample from which `KnownVariance` interpolates the σ of a new reading."""


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """A constant variance, and the base class of all other variance functions.

    Methods take the fitted values from their argument `model`, which may be None unless `depends_on_fit` is True.
    """

    @override
    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Pickle `CONSTANT_VARIANCE` by name, since it is compared by identity."""
        return "CONSTANT_VARIANCE" if self is CONSTANT_VARIANCE else super().__reduce_ex__(protocol)

    @property
    def fingerprint(self) -> str:
        """The form's key in the test set's saved digest. Changing it marks opened test sets as spent."""
        return "Size"

    @property
    def parameter_count(self) -> int:
        """The number of parameters that were estimated from the residuals."""
        return 0

    @property
    def depends_on_fit(self) -> bool:
        """Whether the variance depends on the fitted model, so that fitting and weighting must alternate."""
        return False

    def predict_variance(self, x: FloatArray, model: FittedModel | None) -> FloatArray:
        """Return the variance of a new reading at each column of `x`, of shape (feature_count, point_count)."""
        return np.ones(x.shape[1])

    def compute_row_variances(self, observations: Observations, model: FittedModel | None) -> FloatArray:
        """Return the variance of each row of `observations`, which must carry any weights that the user specified."""
        return self.predict_variance(observations.x, model)


CONSTANT_VARIANCE = VarianceFunction()


@dataclass(frozen=True, eq=False)
class CovariateVariance(VarianceFunction):
    """A variance that is a function of one covariate: a predictor or the fitted value."""

    covariate_index: int | None
    """The index of the feature, or None for the fitted value."""

    @property
    @override
    def depends_on_fit(self) -> bool:
        return self.covariate_index is None

    @override
    def predict_variance(self, x: FloatArray, model: FittedModel | None) -> FloatArray:
        if self.covariate_index is not None:
            return self.evaluate(x[self.covariate_index])
        assert model
        return self.evaluate(model.predict(x))

    def evaluate(self, covariate: FloatArray) -> FloatArray:
        """Return the variance at each value of `covariate`."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class PowerVariance(CovariateVariance):
    """The variance `noise_floor ** exponent + abs(covariate / covariate_scale) ** exponent`.

    Exponent 2 is a constant coefficient of variation above a noise floor (Rocke and Lorenzato 1995), and exponent 1 is
    Poisson noise.
    """

    exponent: float
    noise_floor: float = 0.0
    covariate_scale: float = 1.0
    is_user_specified: bool = False

    @property
    @override
    def fingerprint(self) -> str:
        # The saved digests spell a specified exponent as an integer, and an estimated one as a float.
        return f"{self.covariate_index} {int(self.exponent) if self.is_user_specified else float(self.exponent)}"

    @property
    @override
    def parameter_count(self) -> int:
        return int(not self.is_user_specified)

    @override
    def evaluate(self, covariate: FloatArray) -> FloatArray:
        # The cap keeps the power from overflowing.
        magnitudes = np.minimum(np.abs(covariate / self.covariate_scale), 1e100)
        return np.asarray(self.noise_floor**self.exponent + magnitudes**self.exponent)


@dataclass(frozen=True, eq=False)
class SmoothVariance(CovariateVariance):
    """A variance whose logarithm is piecewise linear between `knots`, and constant beyond them."""

    knots: FloatArray
    log_variances: FloatArray
    """Shape (knot_count,)."""

    @property
    @override
    def fingerprint(self) -> str:
        return "Smooth"

    @property
    @override
    def parameter_count(self) -> int:
        return len(self.knots) - 1

    @override
    def evaluate(self, covariate: FloatArray) -> FloatArray:
        return np.asarray(np.exp(np.interp(covariate, self.knots, self.log_variances)))


@dataclass(frozen=True, eq=False)
class KnownVariance(VarianceFunction):
    """A variance that the data specify for each row, as the reciprocal of its weight.

    The σ of a new reading is interpolated linearly for one feature, and is that of the nearest row for several.
    """

    observations: Observations

    @property
    @override
    def fingerprint(self) -> str:
        return "Listed"

    @cached_property
    def _mean_sigmas(self) -> Observations:
        """The sorted design points, with the mean σ of each as its y."""
        sample = self.observations.subsample(MAX_INTERPOLATION_ROWS)
        return compute_design_point_means(Observations(sample.x, sample.weights**-0.5)).observations

    @override
    def predict_variance(self, x: FloatArray, model: FittedModel | None) -> FloatArray:
        design_points, mean_sigmas = self._mean_sigmas.x, self._mean_sigmas.y
        if len(x) == 1:
            return np.asarray(np.interp(x[0], design_points[0], mean_sigmas) ** 2)
        x_min = design_points.min(axis=1, keepdims=True)
        x_span = np.ptp(design_points, axis=1, keepdims=True) + 1e-300
        scaled_points = (design_points - x_min) / x_span
        sigma = np.empty(x.shape[1])
        for block in iterate_row_blocks(0, len(sigma), len(mean_sigmas)):
            scaled_x = (x[:, block] - x_min) / x_span
            # This is minus the squared distance, up to a term that is the same for all design points.
            similarity = 2 * scaled_x.T @ scaled_points - (scaled_points**2).sum(axis=0)
            sigma[block] = mean_sigmas[similarity.argmax(axis=1)]
        return sigma**2

    @override
    def compute_row_variances(self, observations: Observations, model: FittedModel | None) -> FloatArray:
        return 1 / observations.weights


@dataclass(frozen=True, eq=False)
class EffectiveVariance(VarianceFunction):
    """The variance of y, plus the variance of x times the squared slope of the model (Orear 1982)."""

    y_variance: VarianceFunction
    y_variance_scale: float
    """The factor that converts `y_variance` to the squared units of y."""
    x_variance: KnownVariance
    uses_odr: bool = False
    """Whether the fit is an orthogonal distance regression. If not, the variances only weight the rows."""

    @property
    @override
    def fingerprint(self) -> str:
        return "Effective"

    @property
    @override
    def depends_on_fit(self) -> bool:
        return True

    @override
    def predict_variance(self, x: FloatArray, model: FittedModel | None) -> FloatArray:
        # The x of a new reading is either chosen or the unknown to be solved for, so it has no measurement error.
        return self.y_variance_scale * self.y_variance.predict_variance(x, model)

    @override
    def compute_row_variances(self, observations: Observations, model: FittedModel | None) -> FloatArray:
        assert model
        y_variances = self.y_variance_scale * self.y_variance.compute_row_variances(observations, model)
        x_variances = self.x_variance.predict_variance(observations.x, None)
        return y_variances + model.compute_derivative(observations.x) ** 2 * x_variances

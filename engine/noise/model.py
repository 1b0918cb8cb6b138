"""The noise model that fitting, model selection and all intervals share."""

from dataclasses import dataclass, field

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.observations import Observations
from engine.models.base import FittedModel
from engine.noise.variance_functions import CONSTANT_VARIANCE, VarianceFunction

MIN_VARIANCE = 1e-60
"""The floor for a row's relative variance, which keeps its weight finite."""


@dataclass(frozen=True, eq=False)
class Autocorrelation:
    """An AR(1) process: the noise of two rows that are k positions apart has the correlation `rho ** k`."""

    rho: float
    x_ranks: IntArray | None
    """The position of each row of the dataset when sorted by x, or None if the process follows the file's order."""
    is_along_x: bool
    """Whether adjacent rows also have similar x, so that a model can mistake correlated noise for signal."""

    def sort_rows(self, row_indices: IntArray) -> tuple[slice | IntArray, IntArray]:
        """Return the index that sorts the dataset's `row_indices` into the process's order, and their positions."""
        if self.x_ranks is None:
            return slice(None), row_indices
        order = np.argsort(self.x_ranks[row_indices])
        return order, self.x_ranks[row_indices[order]]

    @property
    def variance_inflation(self) -> float:
        """The factor by which the correlation raises the variance of the mean of many rows."""
        return (1 + self.rho) / (1 - self.rho)

    @property
    def dof_reduction_factor(self) -> float:
        """The number of rows per degree of freedom in an estimate of the noise variance."""
        return (1 + self.rho**2) / (1 - self.rho**2)


@dataclass(frozen=True, eq=False)
class GlsStatistics:
    """The generalized least-squares statistics of a family's candidates under an autocorrelation."""

    complexity_indices: IntArray
    """The candidates whose residuals can plausibly be noise."""
    rss: FloatArray
    """Shape (candidate_count,). The sums of squares of the whitened residuals."""
    row_count: int
    log_determinant: float
    """The log determinant of the noise covariance matrix."""


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The variance function, autocorrelation and outliers of a dataset's noise."""

    variance_function: VarianceFunction = CONSTANT_VARIANCE
    is_weighted: bool = False
    """If False, the fit is ordinary least squares, and only the intervals use `variance_function`."""
    is_estimated: bool = False
    """Whether `variance_function` was estimated from the residuals, rather than specified by the user."""
    pilot_model: FittedModel | None = None
    """The model whose residuals and fitted values the noise was estimated from."""
    autocorrelation: Autocorrelation | None = None
    gls_statistics: GlsStatistics | None = None
    """Present only for an autocorrelation along x."""
    outlier_indices: IntArray = field(default_factory=lambda: np.arange(0))
    """The dataset's rows that are outliers. They are in the final fit, but not in the estimate of the noise."""

    def compute_variances(self, observations: Observations, model: FittedModel | None = None) -> FloatArray:
        """Compute the variance of each row, up to a constant factor.

        A variance that depends on the fitted values takes them from `model`, which defaults to `pilot_model`.
        """
        variances = self.variance_function.compute_row_variances(observations, model or self.pilot_model)
        return np.fmax(variances, MIN_VARIANCE)

    def apply_weights(self, observations: Observations, model: FittedModel | None = None) -> Observations:
        """Return `observations` with the weights for fitting. `model` is as in `compute_variances`."""
        has_final_weights = observations.explicit_weights is not None and not self.variance_function.depends_on_fit
        if not self.is_weighted or has_final_weights:
            return observations
        return Observations(observations.x, observations.y, 1 / self.compute_variances(observations, model))

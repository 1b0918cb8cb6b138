"""Statistics of replicates: their means, and the lack-of-fit test against pure error (Draper and Smith 1998, ch. 2)."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray, IntArray
from engine.data.observations import Observations, compute_design_point_means
from engine.distributions import compute_t_critical_value
from engine.models.selection_rules import compute_f_test


@dataclass(frozen=True, eq=False)
class LackOfFitAnalysis:
    """The partition of a residual sum of squares into pure error and lack of fit."""

    level_means: Observations
    """One row for each level of x: the weighted mean of y, with the sum of the weights."""
    row_count: int
    pure_error_ss: float
    """The weighted sum of squares about the level means."""

    @classmethod
    def from_observations(cls, observations: Observations) -> LackOfFitAnalysis:
        """Create the analysis, taking rows with equal x as replicates."""
        means = compute_design_point_means(observations)
        return cls(means.observations, len(observations), float(means.pure_error_ss.sum()))

    @property
    def level_count(self) -> int:
        """The number of distinct values of x."""
        return len(self.level_means)

    @property
    def pure_error_dof(self) -> int:
        """The degrees of freedom of `pure_error_ss`."""
        return self.row_count - self.level_count

    def compute_lack_of_fit_ss(self, rss: FloatArray) -> FloatArray:
        """Compute the part of `rss` that is due to the differences between a model and the level means."""
        return np.maximum(rss - self.pure_error_ss, 0)

    def compute_p_value(self, rss: FloatArray, effective_dof: FloatArray) -> FloatArray:
        """Compute the p-value of the lack-of-fit F test for models with this `rss` and `effective_dof`."""
        _, p_value = compute_f_test(
            extra_ss=self.compute_lack_of_fit_ss(rss),
            extra_dof=self.level_count - effective_dof,
            rss=np.array(self.pure_error_ss),
            residual_dof=np.array(self.pure_error_dof, np.float64),
        )
        return p_value


@dataclass(frozen=True, eq=False)
class LevelStatistics:
    """The mean and SD of the replicates at each level of x, of shape (level_count,). A single reading's SD is NaN."""

    x: FloatArray
    mean: FloatArray
    sd: FloatArray
    replicate_count: IntArray

    @property
    def sem(self) -> FloatArray:
        """The standard error of each mean."""
        return np.asarray(self.sd / np.sqrt(self.replicate_count))

    def compute_half_width(self, confidence_level: float) -> FloatArray:
        """Compute the half-width of each mean's confidence interval."""
        return self.sem * compute_t_critical_value(_compute_replicate_dof(self.replicate_count), confidence_level)


def _compute_replicate_dof(replicate_counts: IntArray) -> FloatArray:
    """Return the degrees of freedom of each level's SD, or NaN where it has none."""
    return np.where(replicate_counts > 1, replicate_counts - 1, np.nan)


def compute_level_statistics(x: FloatArray, y: FloatArray) -> LevelStatistics:
    """Compute the unweighted statistics of `y` at each distinct value of `x`. Both have shape (row_count,)."""
    levels, level_indices, replicate_counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(level_indices, y) / replicate_counts
    sums_of_squares = np.bincount(level_indices, (y - means[level_indices]) ** 2)
    return LevelStatistics(
        levels, means, np.sqrt(sums_of_squares / _compute_replicate_dof(replicate_counts)), replicate_counts
    )

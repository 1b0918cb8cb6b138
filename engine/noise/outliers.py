"""Detection of gross outliers, such as a misplaced decimal point, which would distort the weights and the degree."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtrit

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.models.base import FittedModel
from engine.noise.linearized_path import LinearizedPath
from engine.noise.model import NoiseModel

MIN_OUTLIER_TEST_ROWS = 6
FAMILY_WISE_ALPHA = 0.01
"""The probability that any row of data without outliers exceeds the critical value."""
MIN_T_THRESHOLD = 5.0
SCREENING_THRESHOLD_FRACTION = 0.8
"""The fraction of the threshold for |t| at which a row becomes a candidate for the full test."""
MAX_DEVIANCE_EXCESS = 15.0
"""A weighting whose deviance exceeds the lowest by this much nominates no outlier candidate."""
MIN_RELATIVE_RESIDUAL = 0.15
"""If the noise may be proportional to the signal, an outlier's residual exceeds this fraction of its fitted value."""
MIN_RELATIVE_RESIDUAL_SMALL_SAMPLE = 0.5
"""Replaces `MIN_RELATIVE_RESIDUAL` below `MIN_ROWS_FOR_RELIABLE_WEIGHTS` rows."""
MIN_ROWS_FOR_RELIABLE_WEIGHTS = 14


def _compute_t_threshold(residual_dof: FloatArray | float, row_count: int) -> FloatArray:
    """Compute the |t| above which one of `row_count` rows is an outlier.

    It is the Bonferroni critical value, but at least `MIN_T_THRESHOLD` and √(residual_dof / 2). A smaller residual
    widens the intervals by less than a quarter, and could come from a heavy tail.
    """
    critical_value = -stdtrit(residual_dof, FAMILY_WISE_ALPHA / (2 * row_count))
    heavy_tail_limit = np.sqrt(residual_dof / 2)
    min_threshold = np.fmax(heavy_tail_limit, MIN_T_THRESHOLD)
    threshold = np.fmax(critical_value, min_threshold)
    return np.asarray(threshold)


def _build_screening_weights(observations: Observations) -> list[FloatArray]:
    """Return the rows' own weights and, for unweighted rows, 1/x² and 1/y² if |x| or |y| varies over fivefold."""
    weightings = [observations.weights]
    if observations.explicit_weights is None:
        for magnitudes in (np.abs(observations.x[0]), np.abs(observations.y)):
            smallest, largest = magnitudes[magnitudes > 0].min(initial=np.inf), magnitudes.max()
            if largest > 5 * smallest:
                weightings.append((largest / np.fmax(magnitudes, max(smallest, 1e-6 * largest))) ** 2)
    return weightings


def _find_most_extreme_row(
    linearized_path: LinearizedPath, augmented_matrix: FloatArray, weights: FloatArray
) -> tuple[int | None, float]:
    """Find the row with the largest studentized residual, under the candidate that best predicts the other rows.

    Returns:
        The row's index, or None if it is below the screening threshold, and the deviance of the other rows.
    """
    row_count = len(weights)
    residual_dof = (row_count - linearized_path.effective_dof - 1).clip(min=1)
    residuals, leverages = linearized_path.compute_residuals_and_leverages(augmented_matrix, weights)
    # Deleting a row lowers the RSS by its entry here.
    rss_reductions = residuals**2 / (1 - leverages).clip(min=1e-6)
    extreme_indices, max_reductions = rss_reductions.argmax(axis=1), rss_reductions.max(axis=1)
    rss = np.vecdot(residuals, residuals)
    min_rss = 1e-12 * rss + linearized_path.roundoff_mse * weights.sum() + 1e-300
    deleted_rss = np.fmax(rss - max_reductions, min_rss)

    # The deviance uses leave-one-out prediction variances, which penalize a candidate that interpolates an outlier.
    log_variances = -np.log(weights * (1 - leverages).clip(min=1e-12))
    log_determinants = log_variances.sum(axis=1) - log_variances[np.arange(len(rss)), extreme_indices]
    deviances = (row_count - 1) * np.log(deleted_rss / residual_dof) + log_determinants + linearized_path.effective_dof
    best_index = int(deviances.argmin())
    thresholds = SCREENING_THRESHOLD_FRACTION * _compute_t_threshold(residual_dof, row_count)
    is_extreme = max_reductions * residual_dof > thresholds**2 * deleted_rss
    return int(extreme_indices[best_index]) if is_extreme[best_index] else None, float(deviances[best_index])


def find_outlier_candidates(linearized_path: LinearizedPath, observations: Observations) -> list[int]:
    """Return the indices of the rows to test as outliers, the most likely first.

    Each screening weighting, for a constant variance or a constant coefficient of variation, nominates at most one.
    """
    if len(observations) < max(MIN_OUTLIER_TEST_ROWS, linearized_path.effective_dof[0] + 3):
        return []
    augmented_matrix = linearized_path.build_augmented_matrix(observations)
    deviance_by_row: dict[int | None, float] = {}
    for weights in _build_screening_weights(observations):
        row_index, deviance = _find_most_extreme_row(linearized_path, augmented_matrix, weights)
        deviance_by_row[row_index] = min(deviance, deviance_by_row.get(row_index, np.inf))
    # Some row is always extreme under weights that fit the other rows badly.
    max_deviance = min(deviance_by_row.values()) + MAX_DEVIANCE_EXCESS
    row_indices = [index for index in deviance_by_row if index is not None and deviance_by_row[index] < max_deviance]
    return sorted(row_indices, key=deviance_by_row.__getitem__)


@dataclass(frozen=True, eq=False)
class InlierFit:
    """The fit and the noise model of the rows that are not suspected, against which other rows are tested."""

    linearized_path: LinearizedPath
    inliers: Observations
    noise_model: NoiseModel

    def is_outlier(self, row: Observations, row_count: int) -> bool:
        """Return whether the single `row` is an outlier, given that it is the most extreme of `row_count` rows."""
        pilot_model = self.noise_model.pilot_model
        assert pilot_model
        if not self._exceeds_t_threshold(row, row_count, pilot_model):
            return False
        magnitudes = np.abs(self.inliers.y)
        # Few rows cannot rule out noise that is proportional to a signal of wide range.
        may_be_proportional = row_count < 3 * MIN_ROWS_FOR_RELIABLE_WEIGHTS and magnitudes.max() > 10 * magnitudes.min()
        is_heteroscedastic = self.noise_model.variance_function.parameter_count > 0
        if not (self.noise_model.is_estimated and (is_heteroscedastic or may_be_proportional)):
            return True
        is_small_sample = row_count < MIN_ROWS_FOR_RELIABLE_WEIGHTS
        min_fraction = MIN_RELATIVE_RESIDUAL_SMALL_SAMPLE if is_small_sample else MIN_RELATIVE_RESIDUAL
        return bool(abs(pilot_model.compute_residuals(row)[0]) > min_fraction * abs(pilot_model.predict(row.x)[0]))

    def _exceeds_t_threshold(self, row: Observations, row_count: int, pilot_model: FittedModel) -> bool:
        """Return whether the externally studentized residual of `row` exceeds the threshold.

        A row at the boundary of x may be the first sign of curvature, so it must do so under the next candidate too.
        """
        path, inliers = self.linearized_path, self.inliers
        candidate_count = len(path.complexity_indices)
        pilot_index = min(int(path.complexity_indices.searchsorted(pilot_model.complexity_index)), candidate_count - 1)
        is_at_boundary = ((row.x <= inliers.x).all(axis=1) | (row.x >= inliers.x).all(axis=1)).any()
        tested = slice(pilot_index, pilot_index + (2 if is_at_boundary else 1))

        sqrt_weights = self.noise_model.compute_variances(inliers) ** -0.5
        r_factor = np.asarray(np.linalg.qr((path.build_augmented_matrix(inliers) * sqrt_weights).T, mode="r"))
        effects = r_factor @ np.append(path.coefficients, 1.0)
        roundoff_rss = path.roundoff_mse * sqrt_weights @ sqrt_weights
        whitened_row = path.build_augmented_matrix(row) * self.noise_model.compute_variances(row) ** -0.5
        for column_count, effective_dof in zip(path.column_counts[tested], path.effective_dof[tested], strict=True):
            loadings = np.linalg.solve(r_factor[:column_count, :column_count].T, whitened_row[:column_count, 0])
            residual = float(path.reconstruct_response(whitened_row)[0] - effects[:column_count] @ loadings)
            rss = max(effects[column_count:] @ effects[column_count:], roundoff_rss, 1e-300)
            prediction_variance = rss / max(len(inliers) - effective_dof, 1) * (1 + loadings @ loadings)
            threshold = float(_compute_t_threshold(max(row_count - effective_dof - 1, 1), row_count))
            if not abs(residual) > threshold * prediction_variance**0.5:
                return False
        return True

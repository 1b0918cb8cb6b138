"""Held-out errors of a family's candidates, pooled over validation units: folds, design points or single rows."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray, IntArray

MAX_STORED_UNITS = 2048
"""The number of units whose errors are stored separately. Unit i is added to column `i % MAX_STORED_UNITS`."""


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The held-out error of each candidate of a fit path."""

    mse: FloatArray
    """The weighted mean over all held-out rows, of shape (candidate_count,). It is NaN for a candidate that failed."""
    standard_error: FloatArray
    """The standard error of `mse`, from the variation between units. It is NaN if there is only one unit."""
    unit_count: int
    unit_errors: FloatArray
    """The weighted sum of squared errors of each unit, of shape (candidate_count, stored_unit_count)."""
    unit_weights: FloatArray
    """The total weight of each unit, of shape (stored_unit_count,)."""


def compute_paired_standard_error(error_differences: FloatArray, unit_weights: FloatArray) -> FloatArray:
    """Compute the standard error of the difference in MSE between two models that were scored on the same units.

    Args:
        error_differences: The differences between their `unit_errors`, of shape (..., unit_count).
        unit_weights: The total weight of each unit, of shape (unit_count,).
    """
    unit_count, total_weight = len(unit_weights), unit_weights.sum()
    with np.errstate(all="ignore"):
        deviations = error_differences - error_differences.sum(axis=-1, keepdims=True) * (unit_weights / total_weight)
        bessel_correction = unit_count / (unit_count - 1) if unit_count > 1 else np.nan
        return np.asarray(np.sqrt(np.vecdot(deviations, deviations) * bessel_correction) / total_weight)


class ErrorAccumulator:
    """Accumulates the errors of validation units into `HeldOutScores`, in a constant amount of memory."""

    def __init__(self, candidate_count: int) -> None:
        # Sums over the units of error², error × weight and weight², from which the standard error follows.
        self.error_square_sums, self.error_weight_sums = np.zeros((2, candidate_count))
        self.weight_square_sum, self.unit_count = 0.0, 0
        self.unit_errors, self.unit_weights = np.zeros((candidate_count, MAX_STORED_UNITS)), np.zeros(MAX_STORED_UNITS)

    def add(self, errors: FloatArray, weights: FloatArray) -> None:
        """Add the next units. They must follow the order of the rows, so that all families' units are paired.

        Args:
            errors: The weighted sum of squared errors of each unit, of shape (candidate_count, unit_count).
            weights: The total weight of each unit, of shape (unit_count,).
        """
        weights = np.ascontiguousarray(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            self.error_square_sums += np.vecdot(errors, errors)
            self.error_weight_sums += errors @ weights
            start = 0
            while start < len(weights):
                column = (self.unit_count + start) % MAX_STORED_UNITS
                length = min(MAX_STORED_UNITS - column, len(weights) - start)
                self.unit_errors[:, column : column + length] += errors[:, start : start + length]
                self.unit_weights[column : column + length] += weights[start : start + length]
                start += length
        self.weight_square_sum += float(weights @ weights)
        self.unit_count += len(weights)

    def add_deferred_errors(self, unit_indices: IntArray, errors: FloatArray, weights: FloatArray) -> None:
        """Supply the `errors` of the units at `unit_indices`, which `add` received with errors of zero."""
        with np.errstate(over="ignore", invalid="ignore"):
            self.error_square_sums += np.vecdot(errors, errors)
            self.error_weight_sums += errors @ weights
            np.add.at(self.unit_errors.T, unit_indices % MAX_STORED_UNITS, errors.T)

    def compute_scores(self) -> HeldOutScores:
        """Compute the scores of the units added so far."""
        errors, weights = self.unit_errors[:, : self.unit_count], self.unit_weights[: self.unit_count]
        with np.errstate(all="ignore"):
            mse = errors.sum(axis=1) / weights.sum()
            # This expands Σ(error − mse × weight)² over the units.
            deviation_ss = self.error_square_sums - 2 * mse * self.error_weight_sums + mse**2 * self.weight_square_sum
            bessel_correction = self.unit_count / (self.unit_count - 1) if self.unit_count > 1 else np.nan
            standard_error = np.sqrt(deviation_ss.clip(min=0) * bessel_correction) / weights.sum()
        return HeldOutScores(mse, standard_error, self.unit_count, errors, weights)

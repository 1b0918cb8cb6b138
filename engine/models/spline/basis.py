"""Cubic B-splines with linear extrapolation beyond the boundary knots.

Four B-splines are nonzero in each knot interval. Each is stored there as a combination of the four Bernstein
monomials tᵃ(1 − t)³⁻ᵃ, where the local coordinate t runs from 0 to 1. All terms of that form are nonnegative, so there
is no cancellation, even for very uneven knots.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import FloatArray, IntArray

SPLINE_ORDER = 4
"""The number of coefficients of a cubic."""
BERNSTEIN_TO_POWERS = np.array([[1.0, -3, 3, -1], [0, 1, -2, 1], [0, 0, 1, -1], [0, 0, 0, 1]])
"""Row a holds the coefficients of 1, t, t² and t³ in tᵃ(1 − t)³⁻ᵃ."""


def evaluate_bernstein_monomials(t: FloatArray) -> FloatArray:
    """Evaluate tᵃ(1 − t)³⁻ᵃ for a = 0 to 3. The result has shape (4, row_count)."""
    complement = 1 - t
    t_squared, complement_squared = t * t, complement * complement
    return np.array([complement_squared * complement, complement_squared * t, t_squared * complement, t_squared * t])


def _evaluate_bernstein_derivatives(t: FloatArray) -> FloatArray:
    """Differentiate the Bernstein monomials with respect to `t`. The result has shape (4, row_count)."""
    complement = 1 - t
    return np.array([-3 * complement**2, complement * (complement - 2 * t), t * (2 * complement - t), 3 * t**2])


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """The cubic B-spline basis on a sequence of knots."""

    knots: FloatArray
    """The knots in strictly increasing order, shape (interval_count + 1,)."""

    @property
    def function_count(self) -> int:
        """The number of B-splines."""
        return len(self.knots) + 2

    @property
    def interval_count(self) -> int:
        """The number of intervals between the knots."""
        return len(self.knots) - 1

    @cached_property
    def interval_widths(self) -> FloatArray:
        """The distances between consecutive knots, shape (interval_count,)."""
        return np.diff(self.knots)

    @cached_property
    def _padded_widths(self) -> FloatArray:
        """The interval widths, extended at each end by the three intervals that support the outer B-splines."""
        widths = self.interval_widths
        return np.concatenate([[widths[:2].mean()] * 3, widths, [widths[-2:].mean()] * 3])

    @cached_property
    def active_indices(self) -> IntArray:
        """The indices of the B-splines that are nonzero in each interval, shape (interval_count, 4)."""
        return np.arange(self.interval_count)[:, None] + np.arange(SPLINE_ORDER)

    @cached_property
    def bernstein_coefficients(self) -> FloatArray:
        """The active B-splines of each interval in Bernstein form, by the Cox–de Boor recursion (de Boor 1978).

        The shape is (interval_count, 4, 4), and the axes are interval, active B-spline and monomial.
        """
        # Each row holds the widths of seven consecutive intervals, with the current interval at index 3.
        neighbor_widths = self._padded_widths[np.arange(self.interval_count)[:, None] + np.arange(7)]
        # The distances from each end of an interval to the knots 0, 1 and 2 positions further outward.
        left_distances, right_distances = np.zeros((2, self.interval_count, 3))
        left_distances[:, 1:] = np.cumsum(neighbor_widths[:, [2, 1]], axis=1)
        right_distances[:, 1:] = np.cumsum(neighbor_widths[:, [4, 5]], axis=1)
        widths = self.interval_widths[:, None, None]
        coefficients = np.ones((self.interval_count, 1, 1))
        for order in range(1, SPLINE_ORDER):
            left, right = left_distances[:, order - 1 :: -1, None], right_distances[:, :order, None]
            normalized = coefficients / (left + widths + right)
            # Each B-spline contributes to two of the next order, with a decreasing and an increasing linear factor.
            coefficients = np.zeros((self.interval_count, order + 1, order + 1))
            coefficients[:, :-1, :-1] += normalized * (right + widths)
            coefficients[:, :-1, 1:] += normalized * right
            coefficients[:, 1:, :-1] += normalized * left
            coefficients[:, 1:, 1:] += normalized * (left + widths)
        return coefficients

    @cached_property
    def greville_spacings(self) -> FloatArray:
        """The distances between consecutive Greville abscissae, shape (function_count − 1,)."""
        return np.convolve(self._padded_widths[1:-1], np.ones(3) / 3, "valid")

    @cached_property
    def greville_abscissae(self) -> FloatArray:
        """The centers of the B-splines, shape (function_count,). A line's coefficients are its values at these x."""
        return np.cumsum([self.knots[0] - self._padded_widths[0], *self.greville_spacings])

    @cached_property
    def difference_matrix(self) -> FloatArray:
        """The second-difference operator on the coefficients, shape (knot_count, function_count).

        Each row gives twice the deviation of one coefficient from the line through its two neighbors, which on even
        knots is the ordinary second difference. On any knots, the null space consists of exactly the straight lines.
        """
        left_spacings, right_spacings = self.greville_spacings[:-1], self.greville_spacings[1:]
        indices = np.arange(len(self.knots))
        matrix = np.zeros((len(self.knots), self.function_count))
        matrix[indices, indices] = 2 * right_spacings / (left_spacings + right_spacings)
        matrix[indices, indices + 1] = -2
        matrix[indices, indices + 2] = 2 * left_spacings / (left_spacings + right_spacings)
        return matrix

    def locate_intervals(self, x: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the interval index and the local coordinate t of each `x`. Outside the knots, t is outside [0, 1]."""
        interval_indices = np.searchsorted(self.knots[1:-1], x, "right")
        return interval_indices, (x - self.knots.take(interval_indices)) / self.interval_widths.take(interval_indices)

    def to_piecewise_bernstein(self, coefficients: FloatArray) -> FloatArray:
        """Convert B-spline `coefficients`, shape (spline_count, function_count), to piecewise Bernstein coefficients.

        The result has shape (spline_count, 4, interval_count).
        """
        piecewise_coefficients: FloatArray = coefficients.T[self.active_indices].mT @ self.bernstein_coefficients
        return np.ascontiguousarray(piecewise_coefficients.transpose(1, 2, 0))

    def evaluate(self, piecewise_coefficients: FloatArray, x: FloatArray, *, derivative: bool = False) -> FloatArray:
        """Evaluate splines, extrapolating linearly beyond the boundary knots.

        Args:
            piecewise_coefficients: The result of `to_piecewise_bernstein`.
            x: The evaluation points, shape (row_count,).
            derivative: Whether to return the first derivatives instead of the values.

        Returns:
            An array of shape (spline_count, row_count).
        """
        interval_indices, t = self.locate_intervals(x)
        clipped_t = t.clip(0, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            if derivative:
                monomials = _evaluate_bernstein_derivatives(clipped_t) / self.interval_widths.take(interval_indices)
            else:
                monomials = evaluate_bernstein_monomials(clipped_t)
                outside_indices = np.flatnonzero(t != clipped_t)
                boundary_slopes = _evaluate_bernstein_derivatives(clipped_t[outside_indices])
                monomials[:, outside_indices] += boundary_slopes * (t - clipped_t)[outside_indices]
            return np.asarray(np.einsum("car,ar->cr", piecewise_coefficients.take(interval_indices, axis=2), monomials))

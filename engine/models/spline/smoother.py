"""Penalized least squares for all penalties at once, from moments that are accumulated in one pass over the rows.

Let B be the B-spline design matrix, W the weights and D the difference matrix of the basis. The coefficients c
minimize (y − Bc)ᵀW(y − Bc) + λ·cᵀPc, where P = DᵀΩD, and the diagonal Ω holds the mean weight near each knot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from engine.arrays import FloatArray, iterate_row_blocks
from engine.data.observations import Observations
from engine.errors import require
from engine.models.spline.basis import SPLINE_ORDER, SplineBasis, evaluate_bernstein_monomials
from engine.progress import Job, Progress

MAX_PILOT_ROWS = 4096
"""The maximum size of the subsample that determines the pilot spline and Ω."""
MIN_RELATIVE_PENALTY = 1e-6
"""The minimum λ, divided by the number of rows per knot. It only affects directions that the data do not identify."""
RELATIVE_RIDGE = 1e-14
"""The relative increase of a Gram matrix's diagonal that gives a singular matrix a Cholesky factor."""
MAX_WEIGHT_RATIO = 1e11
"""The largest ratio of adjacent weights. Above it, the rounding error of one row exceeds the signal of the other."""

# The moments of an interval are weighted sums over its rows, where r is the residual from the pilot spline.
GRAM_MOMENT_SLICE = slice(0, 7)
"""The sums of tᵃ(1 − t)⁶⁻ᵃ."""
RESIDUAL_MOMENT_SLICE = slice(7, 11)
"""The sums of r·tᵃ(1 − t)³⁻ᵃ."""
RSS_MOMENT_INDEX = 11
"""The sum of r²."""
MOMENT_COUNT = 12


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The unpenalized normal equations for the residuals r from the pilot spline."""

    gram: FloatArray
    """The matrix BᵀWB, shape (function_count, function_count)."""
    right_hand_side: FloatArray
    """The vector BᵀWr, shape (function_count,)."""
    pilot_rss: float
    """The weighted residual sum of squares rᵀWr."""

    def compute_rss(self, corrections: FloatArray) -> FloatArray:
        """Return the weighted RSS of each spline whose coefficients are the pilot's plus a row of `corrections`."""
        explained_ss = np.vecdot(corrections, 2 * self.right_hand_side - corrections @ self.gram)
        return np.asarray((self.pilot_rss - explained_ss).clip(min=0))


@dataclass(frozen=True, eq=False)
class DemmlerReinschBasis:
    """The basis in which BᵀWB and P are both diagonal (Demmler and Reinsch 1975).

    It is normalized so that BᵀWB + min_penalty·P is the identity. A penalty shrinks each coordinate independently.
    """

    eigenvectors: FloatArray
    """One vector of B-spline coefficients per row, roughest first. The last two span the straight lines."""
    penalty_eigenvalues: FloatArray
    """The diagonal of P in this basis, shape (function_count,)."""
    min_penalty: float
    response_coordinates: FloatArray
    """The coordinates of the fit to y − offset with `min_penalty`, shape (function_count,)."""

    def compute_shrinkage_factors(self, penalties: FloatArray) -> FloatArray:
        """Return the diagonal of (BᵀWB + λP)⁻¹ for each λ in `penalties`, shape (penalty_count, function_count).

        The straight lines are never shrunk, even by an infinite penalty.
        """
        factors = np.ones((len(penalties), len(self.penalty_eigenvalues)))
        factors[:, :-2] = 1 / (1 + np.outer(penalties - self.min_penalty, self.penalty_eigenvalues[:-2]))
        return factors

    def compute_effective_dof(self, penalties: FloatArray) -> FloatArray:
        """Return the effective degrees of freedom, trace((BᵀWB + λP)⁻¹BᵀWB), for each λ in `penalties`."""
        gram_eigenvalues = (1 - self.min_penalty * self.penalty_eigenvalues).clip(min=0)
        return np.asarray(self.compute_shrinkage_factors(penalties) @ gram_eigenvalues)

    def compute_coefficients(self, penalties: FloatArray) -> FloatArray:
        """Return the B-spline coefficients for each of `penalties`, shape (penalty_count, function_count)."""
        return np.asarray((self.compute_shrinkage_factors(penalties) * self.response_coordinates) @ self.eigenvectors)

    def find_penalties_for_dof(self, target_dof: FloatArray) -> FloatArray:
        """Find the penalties whose effective degrees of freedom approximate `target_dof`, by log-log interpolation.

        Each target must exceed 2. A target that the data cannot reach gives `min_penalty`.
        """
        max_penalty = 1e3 / max(self.penalty_eigenvalues[-3], 1e-40) + self.min_penalty
        penalty_grid = np.geomspace(max_penalty, self.min_penalty, 200)
        nonlinear_dof = (self.compute_effective_dof(penalty_grid) - 2).clip(min=1e-12)
        log_penalties = np.interp(np.log(target_dof - 2), np.log(nonlinear_dof), np.log(penalty_grid))
        return np.asarray(np.exp(log_penalties).clip(min=self.min_penalty))


@dataclass(frozen=True, eq=False)
class PenalizedSmoother:
    """The parts of a spline fit that all cross-validation folds share: the basis, the penalty and the pilot spline."""

    basis: SplineBasis
    penalty_root: FloatArray
    """The square root √Ω·D of P, shape (knot_count, function_count)."""
    min_penalty: float
    offset: float
    """The value subtracted from y before fitting."""
    pilot_coefficients: FloatArray
    """A rough fit to y − offset, shape (function_count,). Summing its residuals instead of y avoids cancellation."""

    @cached_property
    def _piecewise_pilot(self) -> FloatArray:
        """The pilot spline in piecewise Bernstein form, shape (4, interval_count)."""
        return np.asarray(self.basis.to_piecewise_bernstein(self.pilot_coefficients[None])[0])

    def _compute_moments(self, observations: Observations) -> FloatArray:
        """Compute the moments of one block of rows, shape (MOMENT_COUNT, interval_count)."""
        interval_indices, t = self.basis.locate_intervals(observations.x[0])
        monomials = evaluate_bernstein_monomials(t)
        pilot_values = np.einsum("ar,ar->r", self._piecewise_pilot.take(interval_indices, axis=1), monomials)
        residuals = (observations.y - self.offset) - pilot_values
        weights = observations.explicit_weights
        weighted_monomials = monomials if weights is None else monomials * weights
        summands = (
            *(weighted_monomials * monomials[0]),
            *(weighted_monomials[1:] * monomials[3]),
            *(weighted_monomials * residuals),
            residuals**2 if weights is None else residuals**2 * weights,
        )
        return np.array([np.bincount(interval_indices, summand, self.basis.interval_count) for summand in summands])

    def accumulate_moments(self, observations: Observations, boundaries: Sequence[int]) -> Job[FloatArray]:
        """Compute the moments of each partition `observations[boundaries[i]:boundaries[i + 1]]`.

        All x must lie between the boundary knots. The result has shape (partition_count, MOMENT_COUNT, interval_count).
        """
        moments = np.zeros((len(boundaries) - 1, MOMENT_COUNT, self.basis.interval_count))
        for partition_index, (start, stop) in enumerate(pairwise(boundaries)):
            for block in iterate_row_blocks(start, stop, 2 * MOMENT_COUNT):
                moments[partition_index] += self._compute_moments(observations[block])
                yield Progress(block.stop / len(observations))
        return moments

    def build_normal_equations(self, moments: FloatArray) -> NormalEquations:
        """Assemble the normal equations from `moments`, shape (MOMENT_COUNT, interval_count)."""
        coefficients, indices = self.basis.bernstein_coefficients, self.basis.active_indices
        # The product of the cubic monomials a and b is the sextic monomial a + b.
        monomial_grams = moments[GRAM_MOMENT_SLICE].T[:, np.add.outer(np.arange(SPLINE_ORDER), np.arange(SPLINE_ORDER))]
        gram = np.zeros((self.basis.function_count, self.basis.function_count))
        np.add.at(gram, (indices[:, :, None], indices[:, None, :]), coefficients @ monomial_grams @ coefficients.mT)
        right_hand_side = np.zeros(self.basis.function_count)
        np.add.at(right_hand_side, indices, np.einsum("iba,ai->ib", coefficients, moments[RESIDUAL_MOMENT_SLICE]))
        return NormalEquations(gram, right_hand_side, float(moments[RSS_MOMENT_INDEX].sum()))

    def _whiten_equations(self, equations: NormalEquations) -> tuple[FloatArray, FloatArray]:
        """Return R⁻¹ and R⁻ᵀBᵀW(y − offset), where RᵀR = BᵀWB + min_penalty·P."""
        ridge = np.diag(RELATIVE_RIDGE * equations.gram.diagonal() + 1e-300)
        gram_root = np.linalg.cholesky(equations.gram + ridge, upper=True)
        # QR of the stacked square roots keeps the digits that forming the sum of the two matrices would lose.
        r_factor = np.linalg.qr(np.vstack([gram_root, self.min_penalty**0.5 * self.penalty_root]), mode="r")
        r_inverse = np.asarray(np.linalg.inv(r_factor), np.float64)
        return r_inverse, (equations.right_hand_side + equations.gram @ self.pilot_coefficients) @ r_inverse

    def solve_with_min_penalty(self, equations: NormalEquations) -> FloatArray:
        """Return the B-spline coefficients for `min_penalty`, shape (function_count,)."""
        r_inverse, whitened_response = self._whiten_equations(equations)
        return np.asarray(r_inverse @ whitened_response)

    def compute_eigenbasis(self, equations: NormalEquations) -> DemmlerReinschBasis:
        """Diagonalize BᵀWB and P simultaneously, by a singular value decomposition."""
        r_inverse, whitened_response = self._whiten_equations(equations)
        _, singular_values, rotation = np.linalg.svd(self.penalty_root @ r_inverse)
        return DemmlerReinschBasis(
            eigenvectors=rotation @ r_inverse.T,
            penalty_eigenvalues=np.append(singular_values**2, [0.0, 0.0]),
            min_penalty=self.min_penalty,
            response_coordinates=rotation @ whitened_response,
        )


def _compute_knot_weights(basis: SplineBasis, observations: Observations) -> FloatArray:
    """Return the diagonal of Ω: the local geometric mean of the weights. `observations` must be sorted by x."""
    knot_count = len(basis.knots)
    if observations.explicit_weights is None:
        return np.ones(knot_count)
    log_weights = np.log(observations.explicit_weights)
    require(
        np.abs(np.diff(log_weights)).max() <= np.log(MAX_WEIGHT_RATIO),
        f"The weights of neighbouring rows differ more than {MAX_WEIGHT_RATIO:.0e}-fold, "
        "which is too much for a spline.",
    )
    interval_indices, t = basis.locate_intervals(observations.x[0])
    nearest_knot_indices = interval_indices + (t > 0.5)
    triangular_kernel = np.array([1.0, 2, 3, 2, 1])
    log_sums = np.convolve(np.bincount(nearest_knot_indices, log_weights, knot_count), triangular_kernel)[2:-2]
    row_counts = np.convolve(np.bincount(nearest_knot_indices, minlength=knot_count), triangular_kernel)[2:-2]
    # Interpolate at the knots that have no rows nearby.
    nonempty_indices = np.flatnonzero(row_counts)
    log_means = log_sums[nonempty_indices] / row_counts[nonempty_indices]
    return np.asarray(np.exp(np.interp(np.arange(knot_count), nonempty_indices, log_means)))


def build_smoother(basis: SplineBasis, observations: Observations) -> PenalizedSmoother:
    """Build the penalty and the pilot spline for `observations`.

    The penalty is scaled by the local weights, so that precise and noisy regions are smoothed equally.

    Raises:
        InputError: If the ratio of two adjacent weights exceeds `MAX_WEIGHT_RATIO`.
    """
    sample = observations.subsample(MAX_PILOT_ROWS)
    sample = sample[np.argsort(sample.x[0])]
    offset = sample.y_mean
    return PenalizedSmoother(
        basis=basis,
        penalty_root=np.sqrt(_compute_knot_weights(basis, sample))[:, None] * basis.difference_matrix,
        min_penalty=MIN_RELATIVE_PENALTY * len(observations) / len(basis.knots),
        offset=offset,
        pilot_coefficients=np.interp(basis.greville_abscissae, sample.x[0], sample.y - offset),
    )

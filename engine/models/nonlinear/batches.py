"""The solver's inputs and outputs: batches of least-squares problems and of their solutions.

A problem is one data set with one starting point. A batch holds multiple starts, folds, resamples or groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations, concatenate_observations

RELATIVE_ROUNDOFF = 4 * np.finfo(float).eps
"""The assumed relative rounding error of a computed value."""

type ProblemSelection = slice | IntArray | BoolArray


@dataclass(frozen=True, eq=False)
class ProblemBatch:
    """The data of several problems. An array that all problems share has a problem axis of length 1."""

    x: FloatArray
    """Shape (feature_count, problem_count or 1, row_count)."""
    y: FloatArray
    """Shape (problem_count or 1, row_count)."""
    sqrt_weights: FloatArray | None = None
    """Shape (problem_count or 1, row_count), or None for unit weights. A zero weight excludes its row."""

    @classmethod
    def from_observations(cls, observations: Observations) -> ProblemBatch:
        """Build a batch in which all problems share `observations`."""
        weights = observations.explicit_weights
        return cls(observations.x[:, None], observations.y[None], None if weights is None else np.sqrt(weights)[None])

    @classmethod
    def from_observation_sets(cls, observation_sets: Sequence[Observations]) -> ProblemBatch:
        """Build a batch with one problem per data set, padding shorter sets with their last row at zero weight."""
        row_counts = np.array([len(observations) for observations in observation_sets])[:, None]
        pooled = concatenate_observations(observation_sets)
        row_offsets = np.arange(row_counts.max())
        row_indices = np.cumsum(row_counts)[:, None] - row_counts + np.minimum(row_offsets, row_counts - 1)
        is_unweighted = pooled.explicit_weights is None and (row_counts == row_counts[0]).all()
        sqrt_weights = None if is_unweighted else np.sqrt(pooled.weights[row_indices]) * (row_offsets < row_counts)
        return cls(pooled.x[:, row_indices], pooled.y[row_indices], sqrt_weights)

    def __getitem__(self, selection: ProblemSelection) -> ProblemBatch:
        sqrt_weights = self.sqrt_weights
        return ProblemBatch(
            self.x if self.x.shape[1] == 1 else self.x[:, selection],
            self.y if len(self.y) == 1 else self.y[selection],
            sqrt_weights if sqrt_weights is None or len(sqrt_weights) == 1 else sqrt_weights[selection],
        )

    def apply_sqrt_weights(self, values: FloatArray) -> FloatArray:
        """Return `values` of shape (..., problem_count, row_count) times `sqrt_weights`. Unit weights make no copy."""
        return values if self.sqrt_weights is None else values * self.sqrt_weights

    @property
    def roundoff_norm(self) -> FloatArray:
        """The residual norm that rounding error alone produces, of shape (problem_count or 1,)."""
        return np.asarray(RELATIVE_ROUNDOFF * np.linalg.norm(self.apply_sqrt_weights(self.y), axis=-1))


@dataclass(frozen=True, eq=False)
class SolutionBatch:
    """The solutions of several problems."""

    theta: FloatArray
    """Shape (problem_count, parameter_count)."""
    rss: FloatArray
    """The weighted residual sums of squares, of shape (problem_count,). Infinite if the formula is undefined."""
    converged: BoolArray
    """Shape (problem_count,)."""

    def __getitem__(self, selection: ProblemSelection) -> SolutionBatch:
        return SolutionBatch(self.theta[selection], self.rss[selection], self.converged[selection])

    def __setitem__(self, selection: ProblemSelection, other: SolutionBatch) -> None:
        self.theta[selection], self.rss[selection], self.converged[selection] = other.theta, other.rss, other.converged

    def select_best(self, solution_count: int = 1) -> SolutionBatch:
        """Return the `solution_count` solutions with the lowest RSS, best first."""
        return self[np.argsort(self.rss, kind="stable")[:solution_count]]

    def select_best_per_problem(self, problem_count: int) -> SolutionBatch:
        """Return the best solution of each problem from consecutive attempts of `problem_count` solutions each."""
        attempt_indices = self.rss.reshape(-1, problem_count).argmin(axis=0)
        return self[attempt_indices * problem_count + np.arange(problem_count)]


def concatenate_solutions(*batches: SolutionBatch) -> SolutionBatch:
    """Concatenate `batches` along the problem axis."""
    return SolutionBatch(
        np.concatenate([batch.theta for batch in batches]),
        np.concatenate([batch.rss for batch in batches]),
        np.concatenate([batch.converged for batch in batches]),
    )

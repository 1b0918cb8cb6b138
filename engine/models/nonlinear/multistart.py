"""Multistart search for the global least-squares minimum.

Many random starts are ranked by their RSS, and progressively fewer of them receive progressively more iterations. The
extended search then resamples subsets of the best solution's parameters for as long as that improves the fit. The
random seed is fixed, so equal data give equal results.
"""

from collections.abc import Collection, Mapping

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.expressions.nodes import collect_identifier_names
from engine.models.nonlinear.algebra import collect_predictor_indices, split_additive_terms
from engine.models.nonlinear.batches import ProblemBatch, SolutionBatch, concatenate_solutions
from engine.models.nonlinear.data_reduction import reduce_observations
from engine.models.nonlinear.initial_values import InitialValueSampler, find_periodic_calls
from engine.models.nonlinear.model_function import ModelFunction, find_exchangeable_terms
from engine.models.nonlinear.periodogram import find_dominant_frequencies
from engine.models.nonlinear.solver import (
    COLD_START_DAMPING,
    LOOSE_TOLERANCE,
    MEDIUM_TOLERANCE,
    solve_least_squares,
    solve_linear_parameters,
)
from engine.models.nonlinear.variable_projection import compute_safe_norms
from engine.progress import Job, Progress, scale_progress

MAX_SEARCH_ROWS, MAX_PERIODIC_SEARCH_ROWS = 300, 2000
"""The number of rows to which the data are reduced. A periodic formula needs more rows to resolve its cycles."""
STARTS_PER_PARAMETER = 100
"""The number of random starts per nonlinear parameter in each round."""
MAX_ROUNDS = 12
MAX_STALLED_ROUNDS = 5
"""The number of consecutive rounds without improvement that end the search if the fit still looks poor."""
MAX_SPLIT_TERM_STARTS = 24
IMPROVEMENT_RSS_RATIO = 1 - 1e-5
"""A solution counts as an improvement if its RSS is below this multiple of the best RSS."""


class _MultistartSearch:
    """The search for one formula on reduced data. Every `best` and `theta` argument holds a single solution."""

    def __init__(self, function: ModelFunction, observations: Observations) -> None:
        self.function = function
        self.periodic_calls = find_periodic_calls(function)
        row_count = MAX_PERIODIC_SEARCH_ROWS if self.periodic_calls else MAX_SEARCH_ROWS
        self.observations = reduce_observations(observations, row_count)
        self.batch = ProblemBatch.from_observations(self.observations)
        self.rng = np.random.default_rng(0)

    def run(self, theta: FloatArray, is_extended: bool) -> Job[SolutionBatch]:
        """Return the best solution of one round, or of several if `is_extended`. `theta` supplies the fixed values."""
        free_names = self.function.free_parameters
        nonlinear_count = len(self.function.nonlinear_parameters)
        start_count = STARTS_PER_PARAMETER * nonlinear_count
        refined_count = min(8 * nonlinear_count, 24) if is_extended else 2 * nonlinear_count
        starts = self._sample_starts(theta, free_names, start_count, self._find_candidate_frequencies(None))
        job = self._refine_starts(starts.select_best(refined_count), finalist_count=4 if is_extended else 2)
        best = yield from scale_progress(job, 0, 0)
        if not is_extended:
            return best

        stalled_round_count = 0
        for round_index in range(1, MAX_ROUNDS):
            fraction = round_index / MAX_ROUNDS
            yield Progress(fraction)
            if stalled_round_count >= self._get_max_stalled_rounds(best):
                break
            has_solution = np.isfinite(best.rss[0])
            frequencies = self._find_candidate_frequencies(best.theta if has_solution else None)
            local_starts = self._sample_local_starts(best.theta, frequencies) if has_solution else []
            global_starts = self._sample_starts(theta, free_names, start_count, frequencies)
            starts = concatenate_solutions(*local_starts, global_starts.select_best(refined_count // 2))
            candidate = yield from scale_progress(self._refine_starts(starts, finalist_count=4), fraction, fraction)
            if candidate.rss[0] < IMPROVEMENT_RSS_RATIO * best.rss[0]:
                best, stalled_round_count = candidate, 0
            else:
                stalled_round_count += 1
        return best

    def _refine_starts(self, starts: SolutionBatch, finalist_count: int) -> Job[SolutionBatch]:
        """Iterate briefly from all `starts`, continue with the best `finalist_count`, and return the best result."""
        solutions = yield from solve_least_squares(
            self.function, starts.theta, self.batch, LOOSE_TOLERANCE, max_iterations=6, damping=COLD_START_DAMPING
        )
        theta = solutions.select_best(finalist_count).theta
        solutions = yield from solve_least_squares(
            self.function, theta, self.batch, LOOSE_TOLERANCE, max_iterations=25, damping=COLD_START_DAMPING / 100
        )
        return solutions.select_best()

    def _compute_residuals(self, theta: FloatArray) -> FloatArray:
        """Return the weighted residuals, of shape (row_count,)."""
        residuals = self.batch.y - self.function.evaluate(theta, self.batch.x)
        return np.asarray(self.batch.apply_sqrt_weights(residuals)[0])

    def _find_candidate_frequencies(self, theta: FloatArray | None) -> FloatArray | None:
        """Return the dominant frequencies of the detrended data and of the residuals at `theta`, most probable first.

        The result is None if the formula is not periodic.
        """
        if not self.periodic_calls:
            return None
        x = self.observations.x[min(collect_predictor_indices(self.periodic_calls[0]))]
        y = self.observations.y
        quadratic_design = np.vander((x - x.mean()) / (np.ptp(x) or 1.0), 3)
        frequencies = find_dominant_frequencies(x, y - quadratic_design @ np.linalg.lstsq(quadratic_design, y)[0])
        # A squared or rectified sine appears at twice its frequency.
        frequencies = np.concatenate([frequencies[:2], frequencies[:1] / 2, frequencies[2:]])
        if theta is None:
            return frequencies
        residual_frequencies = find_dominant_frequencies(x, self._compute_residuals(theta), max_peak_count=4)
        return np.concatenate([residual_frequencies[:1], frequencies[:3], residual_frequencies[1:], frequencies[3:]])

    def _sample_starts(
        self, theta: FloatArray, parameter_names: Collection[str], start_count: int, frequencies: FloatArray | None
    ) -> SolutionBatch:
        """Return `start_count` copies of `theta` with `parameter_names` resampled and the linear parameters solved."""
        theta = np.repeat(theta, start_count, axis=0)
        sampler = InitialValueSampler(self.function, theta, self.batch, self.rng, frequencies)
        return solve_linear_parameters(self.function, sampler.sample(parameter_names), self.batch)

    def _sample_local_starts(self, theta: FloatArray, frequencies: FloatArray | None) -> list[SolutionBatch]:
        """Return starts that differ from `theta` in only some of the nonlinear parameters."""
        starts = [
            self._sample_starts(theta, names, STARTS_PER_PARAMETER // 2 * len(names), frequencies).select_best(4)
            for names in self._select_parameter_subsets()
        ]
        if find_exchangeable_terms(self.function):
            starts.append(self._sample_split_term_starts(theta))
        return starts

    def _select_parameter_subsets(self) -> list[set[str]]:
        """Return proper subsets of the nonlinear parameters: those of each term, a random one and a random pair."""
        nonlinear_names = self.function.nonlinear_parameters
        subsets: list[set[str]] = []
        for term in split_additive_terms(self.function.expression):
            names = set(collect_identifier_names(term)).intersection(nonlinear_names)
            if 0 < len(names) < len(nonlinear_names) and names not in subsets:
                subsets.append(names)
        random_sizes = [size for size in (1, 2) if size < len(nonlinear_names)]
        return subsets + [set(self.rng.choice(nonlinear_names, size, replace=False)) for size in random_sizes]

    def _sample_split_term_starts(self, theta: FloatArray) -> SolutionBatch:
        """Return starts in which two exchangeable terms lie on either side of the current position of one of them.

        This escapes the local minimum in which one peak covers two true peaks and another peak is redundant. The
        starts are not ranked, because those with the lowest RSS lead back to that minimum.
        """
        starts = []
        for term, first_indices, second_indices in find_exchangeable_terms(self.function):
            # The scale of a parameter is the change that alters the term by its own norm, to first order.
            term_function = ModelFunction(term, self.function.parameter_names)
            with np.errstate(all="ignore"):
                term_norm = compute_safe_norms(term_function.evaluate(theta, self.batch.x))
                gradients = term_function.compute_jacobian(theta, self.batch.x)[first_indices, 0]
                scales = np.nan_to_num(term_norm / compute_safe_norms(gradients), posinf=0.0)
            values = theta[0, first_indices]
            # Each start separates the terms in one parameter, and shrinks the others, such as the width.
            for offsets in np.diag(scales * self.rng.uniform(0.3, 0.9)):
                midpoints = values - scales * self.rng.uniform(0, 0.4) * (offsets == 0) * np.sign(values)
                start = theta[0].copy()
                start[first_indices], start[second_indices] = midpoints - offsets, midpoints + offsets
                starts.append(start)
        selected_starts = self.rng.permutation(np.array(starts))[:MAX_SPLIT_TERM_STARTS]
        selected_starts = np.where(self.function.is_positive, np.abs(selected_starts), selected_starts)
        return solve_linear_parameters(self.function, selected_starts, self.batch)

    def _get_max_stalled_rounds(self, best: SolutionBatch) -> int:
        """Return how many rounds without improvement to allow: none for an exact fit, and most for a poor one."""
        if best.rss[0] <= (1e6 * self.batch.roundoff_norm[0]) ** 2:
            return 0
        is_poor = np.isinf(best.rss[0]) or self._has_autocorrelated_residuals(best) or self._has_canceling_terms(best)
        return MAX_STALLED_ROUNDS if is_poor else 1

    def _has_autocorrelated_residuals(self, best: SolutionBatch) -> bool:
        """Return whether the residuals have significant positive lag-1 autocorrelation along any predictor."""
        residuals = self._compute_residuals(best.theta)
        sorted_residuals = residuals[np.argsort(self.observations.x, axis=1, kind="stable")]
        max_lag1_product = np.vecdot(sorted_residuals[:, 1:], sorted_residuals[:, :-1]).max()
        return bool(max_lag1_product > min(0.3, 2 / np.sqrt(len(residuals))) * best.rss[0])

    def _has_canceling_terms(self, best: SolutionBatch) -> bool:
        """Return whether an exchangeable term is much larger than the data.

        Two large terms of opposite signs are a common spurious local minimum.
        """
        term_values = (
            self.function.with_expression(term).evaluate(best.theta, self.batch.x)
            for term, _, _ in find_exchangeable_terms(self.function)
        )
        return any(np.abs(values).max() > 1.5 * np.abs(self.observations.y).max() for values in term_values)


def run_multistart_search(
    function: ModelFunction, observations: Observations, specified_values: Mapping[str, float], is_extended: bool = True
) -> Job[SolutionBatch]:
    """Search for the global least-squares minimum on a reduced version of `observations`.

    Args:
        function: The formula and the constraints on its parameters.
        observations: The data.
        specified_values: The values of the fixed parameters, and any initial values for free parameters.
        is_extended: Whether to continue with restart rounds after the first round.

    Returns:
        A batch of one solution. The solution from the specified initial values wins a tie.
    """
    theta = np.array([[specified_values.get(name, 1.0) for name in function.parameter_names]])
    if not function.nonlinear_parameters:
        batch = ProblemBatch.from_observations(reduce_observations(observations, MAX_PERIODIC_SEARCH_ROWS))
        return solve_linear_parameters(function, theta, batch)

    search = _MultistartSearch(function, observations)
    candidates = []
    if initialized_names := [name for name in function.free_parameters if name in specified_values]:
        restricted_function = function.with_fixed_parameters(*initialized_names)
        job = run_multistart_search(restricted_function, search.observations, specified_values, is_extended)
        start = yield from scale_progress(job, 0, 0.3)
        job = solve_least_squares(function, start.theta, search.batch, MEDIUM_TOLERANCE, damping=COLD_START_DAMPING)
        candidates.append((yield from scale_progress(job, 0.3, 0.3)))

    # A bound excludes a linear parameter from variable projection. Most bounds are inactive, so also try without them.
    unbounded_function = function.without_bounds(*function.bounded_parameters)
    relaxed_function = function.without_bounds(*unbounded_function.linear_parameters) if function.bounds else function
    if relaxed_function != function:
        job = run_multistart_search(relaxed_function, search.observations, specified_values, is_extended)
        start = yield from scale_progress(job, 0.3, 0.6)
        job = solve_least_squares(function, start.theta, search.batch, MEDIUM_TOLERANCE)
        candidates.append((yield from scale_progress(job, 0.6, 0.6)))

    candidates.append((yield from scale_progress(search.run(theta, is_extended), 0.6 if candidates else 0, 1)))
    rss_threshold = min(candidate.rss[0] for candidate in candidates) + search.batch.roundoff_norm[0] ** 2
    return next(candidate for candidate in candidates if IMPROVEMENT_RSS_RATIO * candidate.rss[0] <= rss_threshold)

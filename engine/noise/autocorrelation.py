"""Serially correlated noise as a first-order autoregressive process, AR(1): its algebra and its estimation.

`positions` are the ascending positions of rows in the order of the process. Rows that are left out leave gaps.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray, iterate_row_blocks
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.models.selection_rules import LARGE_SAMPLE_SIZE
from engine.noise.likelihood import compute_bic, compute_restricted_deviance
from engine.noise.linearized_path import LinearizedPath
from engine.noise.model import Autocorrelation, GlsStatistics, NoiseModel
from engine.progress import Job, Progress

MIN_AUTOCORRELATION_ROWS = 20
SCREENING_WINDOW_ROWS = 4000
"""The number of consecutive rows that are screened for a correlation before all rows are sorted and fitted."""
MIN_DEVIANCE_REDUCTION = 5.0
"""The reduction in restricted deviance that an autocorrelation needs over independent noise."""
TREND_DEVIANCE_THRESHOLD = 1.5
"""The reduction in deviance above which a line replaces a constant that was selected under autocorrelation."""
MAX_RESIDUAL_SD_RATIO = 2.5
"""A simpler candidate may raise the residual SD by this factor. Larger residuals are misfit, not correlated noise."""
MAX_RESIDUAL_SD_RATIO_SMALL_SAMPLE = 1.7


def compute_lag1_autocorrelation(values: FloatArray) -> float:
    """Compute the lag-1 autocorrelation of `values` about zero. It is 0 if all values are zero."""
    return float(values[1:] @ values[:-1] / (values @ values or 1.0))


def compute_ar_coefficients(rho: float, positions: IntArray) -> FloatArray:
    """Return each row's correlation with the previous one: `rho ** gap` for each gap in `positions`, after a 0."""
    return np.append(0.0, rho ** np.diff(positions))


def compute_innovations(values: FloatArray, positions: IntArray, rho: float) -> tuple[FloatArray, float]:
    """Whiten `values`, of shape (..., row_count), by the Prais–Winsten (1954) transformation.

    Returns:
        The standardized innovations, and the log determinant of the correlation matrix.
    """
    ar_coefficients = compute_ar_coefficients(rho, positions)
    innovation_variances = 1 - ar_coefficients**2
    innovations = (values - ar_coefficients * np.roll(values, 1, axis=-1)) / np.sqrt(innovation_variances)
    return innovations, float(np.log(innovation_variances).sum())


def apply_ar_filter(values: FloatArray, ar_coefficients: FloatArray) -> FloatArray:
    """Solve `filtered[:, i] = values[:, i] + ar_coefficients[i] * filtered[:, i - 1]`.

    The recursion is vectorized as a prefix scan (Hillis and Steele 1986), which stops once the correlations vanish.
    """
    filtered, correlations = values.copy(), ar_coefficients.copy()
    lag = 1
    while lag < len(correlations) and correlations[lag:].max() > 1e-8:
        filtered[:, lag:] += correlations[lag:] * filtered[:, :-lag]
        correlations[lag:] = correlations[lag:] * correlations[:-lag]
        lag *= 2
    return filtered


class LagProductAccumulator:
    """Accumulates the lag-0 and lag-1 products of a matrix, from which its whitened Gram matrix follows for any ρ.

    Attributes:
        sums_by_gap: For each gap between a row a and the previous row b, the sums of aaᵀ, abᵀ + baᵀ and bbᵀ.
        counts_by_gap: The number of rows with each gap. The first row's gap is infinite.
    """

    def __init__(self, column_count: int) -> None:
        self.sums_by_gap: dict[float, FloatArray] = defaultdict(lambda: np.zeros((3, column_count, column_count)))
        self.counts_by_gap: dict[float, int] = defaultdict(int)
        self._last_row = np.zeros((column_count, 1))
        self._last_position = -np.inf

    def add(self, matrix: FloatArray, positions: IntArray) -> None:
        """Add the next block of rows. `matrix` has shape (column_count, row_count)."""
        lagged_matrix = np.hstack([self._last_row, matrix[:, :-1]])
        gaps = np.diff(positions * 1.0, prepend=self._last_position)
        for gap in np.unique(gaps).tolist():
            row_indices = np.flatnonzero(gaps == gap)
            current, previous = matrix.take(row_indices, axis=1), lagged_matrix.take(row_indices, axis=1)
            cross_products = current @ previous.T
            self.sums_by_gap[gap] += [current @ current.T, cross_products + cross_products.T, previous @ previous.T]
            self.counts_by_gap[gap] += len(row_indices)
        self._last_row, self._last_position = matrix[:, -1:], float(positions[-1])

    def compute_whitened_grams(self, rhos: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute, for each of `rhos`, the whitened Gram matrix and the log determinant of the correlation matrix."""
        ar_coefficients = rhos[:, None] ** np.array(list(self.sums_by_gap))
        innovation_variances = 1 - ar_coefficients**2
        numerators = np.stack([np.ones_like(ar_coefficients), -ar_coefficients, ar_coefficients**2], axis=-1)
        grams = np.tensordot(numerators / innovation_variances[..., None], np.array(list(self.sums_by_gap.values())))
        return grams, np.log(innovation_variances) @ np.array(list(self.counts_by_gap.values()))


def compute_cholesky_factors(grams: FloatArray) -> FloatArray:
    """Compute the upper Cholesky factors of `grams`, with a small ridge for nearly collinear columns."""
    ridge = 1e-13 * np.diagonal(grams, axis1=-2, axis2=-1)[..., None] + 1e-300
    return np.asarray(np.linalg.cholesky(grams + ridge * np.eye(grams.shape[-1]), upper=True), np.float64)


def _is_smooth(values: FloatArray) -> bool:
    """Return whether consecutive `values` are close. Ranks make the test robust to extreme values."""
    ranks = np.searchsorted(np.sort(values), values) * 1.0
    return compute_lag1_autocorrelation(ranks - ranks.mean()) > 0.8


def _get_central_window(row_count: int) -> slice:
    """Return the slice of the central `SCREENING_WINDOW_ROWS` of `row_count` rows."""
    start = max((row_count - SCREENING_WINDOW_ROWS) // 2, 0)
    return slice(start, start + SCREENING_WINDOW_ROWS)


def select_central_window_by_x(subset: RowSubset) -> RowSubset:
    """Return `subset` sorted by x. A large one is first cut to about `SCREENING_WINDOW_ROWS` rows around the median."""
    if len(subset) > 2 * SCREENING_WINDOW_ROWS:
        x, fraction = subset.observations.x[0], SCREENING_WINDOW_ROWS / len(subset)
        sample_x = subset.subsample(SCREENING_WINDOW_ROWS).observations.x[0]
        lower, upper = np.quantile(sample_x, [0.5 - fraction / 2, 0.5 + fraction / 2])
        subset = subset[(lower <= x) & (x <= upper)][: 2 * SCREENING_WINDOW_ROWS]
    return subset[np.argsort(subset.observations.x[0], kind="stable")]


def _screen_orderings(subset: RowSubset, noise_model: NoiseModel) -> list[Autocorrelation]:
    """Return the orderings, by file or by x, in which the pilot model's residuals may be autocorrelated.

    Each is an `Autocorrelation` whose `rho` is still 0. The one with the largest sample autocorrelation comes first.
    """

    def screen_window(window: Observations) -> float | None:
        """Return the lag-1 autocorrelation of the residuals in `window`, or None if it is too low to pursue."""
        assert noise_model.pilot_model
        residuals = noise_model.pilot_model.compute_residuals(window) / np.sqrt(noise_model.compute_variances(window))
        rho = compute_lag1_autocorrelation(residuals)
        # A flexible pilot model absorbs part of the correlation, and in a small sample possibly all of it.
        max_bias = 3 / np.sqrt(len(window)) if len(window) < 400 else 0.0
        return rho if rho > 0.1 - max_bias else None

    rho_by_ordering: dict[Autocorrelation, float] = {}
    window = subset.observations[_get_central_window(len(subset))]
    is_along_x = all(_is_smooth(feature) for feature in window.x[:20])
    # Sorting a file by y correlates the residuals spuriously, and adjacent replicates have a random-effects model.
    has_no_reversal = (np.abs(np.diff(np.sign(np.diff(window.y)))) < 2).all()
    is_sorted_by_y = not is_along_x and _is_smooth(window.y) and has_no_reversal
    has_adjacent_replicates = is_along_x and subset.has_replicates
    if not is_sorted_by_y and not has_adjacent_replicates and (rho := screen_window(window)) is not None:
        rho_by_ordering[Autocorrelation(0.0, None, is_along_x)] = rho
    if len(window.x) == 1 and not subset.has_replicates and not is_along_x:
        window = select_central_window_by_x(subset).observations
        has_distinct_x = np.count_nonzero(np.diff(window.x[0])) > max(0.9 * len(window), MIN_AUTOCORRELATION_ROWS - 2)
        if has_distinct_x and (rho := screen_window(window)) is not None:
            x_ranks = np.empty(subset.dataset_x.shape[1], np.intp)
            x_ranks[np.argsort(subset.dataset_x[0])] = np.arange(len(x_ranks))
            rho_by_ordering[Autocorrelation(0.0, x_ranks, is_along_x=True)] = rho
    return sorted(rho_by_ordering, key=rho_by_ordering.__getitem__, reverse=True)


@dataclass(frozen=True, eq=False)
class _RhoProfile:
    """The generalized least-squares fits of every candidate, on a grid of ρ whose first value is 0."""

    linearized_path: LinearizedPath
    row_count: int
    rhos: FloatArray
    cholesky_factors: FloatArray
    """Shape (rho_count, column_count + 1, column_count + 1). The upper factors of the whitened Gram matrices."""
    log_determinants: FloatArray
    """Shape (rho_count,). The log determinants of the noise covariance matrix."""
    rss: FloatArray
    """Shape (rho_count, candidate_count)."""
    deviances: FloatArray
    """Shape (rho_count, candidate_count). The restricted deviances."""

    def find_best_rho_index(self, candidate_index: int) -> int:
        """Return the index of the REML estimate of ρ for the candidate at `candidate_index`."""
        return int(self.deviances[:, candidate_index].argmin())

    def select_candidate(self, rho_index: int, is_allowed: BoolArray | bool = True) -> int:
        """Return the index of the candidate that is selected under the ρ at `rho_index`."""
        return int(self.linearized_path.select_candidate(self.rss[rho_index], self.row_count, 0.0, is_allowed))

    def is_autocorrelation_significant(self, initial_index: int, candidate_index: int) -> bool:
        """Return whether ρ > 0 improves on independent noise, under which `initial_index` was selected.

        It must reduce the deviance of that candidate. A different `candidate_index` must also have the lower BIC, with
        ρ counted as a parameter, or the correlation would only be standing in for the dropped terms.
        """
        deviance_reduction = self.deviances[0, initial_index] - self.deviances[:, initial_index].min()
        bic = compute_bic(self.rss, self.linearized_path.effective_dof, self.row_count) + self.log_determinants[:, None]
        correlated_bic = bic[self.find_best_rho_index(candidate_index), candidate_index] + np.log(self.row_count)
        is_candidate_supported = candidate_index == initial_index or correlated_bic < bic[0, initial_index]
        return bool(deviance_reduction >= MIN_DEVIANCE_REDUCTION and is_candidate_supported)

    def has_white_innovations(
        self, rho_index: int, candidate_index: int, standardized_matrix: FloatArray, positions: IntArray
    ) -> bool:
        """Return whether the candidate's innovations are uncorrelated in a window of rows.

        `standardized_matrix` is the window's augmented matrix, divided by the SD of each row.
        """
        path, cholesky_factor = self.linearized_path, self.cholesky_factors[rho_index]
        columns = slice(int(path.column_counts[candidate_index]))
        effects = cholesky_factor @ np.append(path.coefficients, 1.0)
        coefficients = np.linalg.solve(cholesky_factor[columns, columns], effects[columns])
        residuals = path.reconstruct_response(standardized_matrix) - coefficients @ standardized_matrix[columns]
        innovations, _ = compute_innovations(residuals, positions, self.rhos[rho_index])
        return bool(abs(compute_lag1_autocorrelation(innovations)) < max(2.8 / len(positions) ** 0.5, 0.1))


def _compute_rho_profile(
    linearized_path: LinearizedPath, observations: Observations, positions: IntArray, noise_model: NoiseModel
) -> Job[_RhoProfile]:
    """Fit every candidate under every ρ of a grid, in one pass over `observations`."""
    row_count, column_count = len(observations), len(linearized_path.coefficients) + 1
    accumulator = LagProductAccumulator(column_count)
    log_variance_sum = 0.0
    for block in iterate_row_blocks(0, row_count, column_count):
        variances = noise_model.compute_variances(observations[block])
        standardized_matrix = linearized_path.build_augmented_matrix(observations[block]) / np.sqrt(variances)
        accumulator.add(standardized_matrix, positions[block])
        log_variance_sum += float(np.log(variances).sum())
        yield Progress(block.stop / row_count)
    # The grid is geometric in 1 − ρ, and comes closer to 1 for a longer series.
    rhos = np.append(0.0, 1 - np.geomspace(0.92, min(0.02, 4 / (positions[-1] - positions[0])), 48))
    grams, correlation_log_determinants = accumulator.compute_whitened_grams(rhos)
    cholesky_factors = compute_cholesky_factors(grams)
    log_determinants = log_variance_sum + correlation_log_determinants
    rss, information_log_determinants = linearized_path.compute_rss_and_log_determinants(cholesky_factors)
    deviances = compute_restricted_deviance(
        rss, row_count - linearized_path.column_counts, log_determinants[:, None], information_log_determinants
    )
    return _RhoProfile(linearized_path, row_count, rhos, cholesky_factors, log_determinants, rss, deviances)


def _fit_autocorrelation(
    linearized_path: LinearizedPath, subset: RowSubset, noise_model: NoiseModel, ordering: Autocorrelation
) -> Job[tuple[NoiseModel, int] | None]:
    """Estimate ρ in one `ordering` of the rows. The result is as in `estimate_autocorrelation`."""
    complexity_indices, effective_dof = linearized_path.complexity_indices, linearized_path.effective_dof
    order, positions = ordering.sort_rows(subset.row_indices)
    observations, row_count = subset.observations[order], len(subset)
    profile = yield from _compute_rho_profile(linearized_path, observations, positions, noise_model)

    # Start from the selection under independent noise, and alternate with ρ while the candidate gets simpler.
    initial_index = candidate_index = profile.select_candidate(0)
    sd_ratios = np.sqrt(profile.rss / profile.rss[0, initial_index])
    max_sd_ratio = MAX_RESIDUAL_SD_RATIO if row_count >= 2 * LARGE_SAMPLE_SIZE else MAX_RESIDUAL_SD_RATIO_SMALL_SAMPLE
    is_allowed = sd_ratios[0] <= max_sd_ratio
    rho_index = profile.find_best_rho_index(candidate_index)
    while (next_index := profile.select_candidate(rho_index, is_allowed)) < candidate_index:
        candidate_index, rho_index = next_index, profile.find_best_rho_index(next_index)
    if not profile.is_autocorrelation_significant(initial_index, candidate_index):
        return None
    correlated_noise = replace(noise_model, autocorrelation=replace(ordering, rho=float(profile.rhos[rho_index])))
    if not ordering.is_along_x:
        return correlated_noise, int(complexity_indices[candidate_index])

    rss = profile.rss[rho_index]
    is_reduced_to_constant = effective_dof[candidate_index] == 1 < effective_dof[initial_index]
    if is_reduced_to_constant and row_count * np.log(rss[0] / rss[1]) > TREND_DEVIANCE_THRESHOLD:
        # Correlated noise can mask a trend. A line reports that in its slope's interval, which a constant cannot.
        is_allowed[0] = False
        candidate_index = 1
    if sd_ratios[rho_index, candidate_index] > 1.5 * MAX_RESIDUAL_SD_RATIO:
        return None
    window = _get_central_window(row_count)
    window_sd = np.sqrt(noise_model.compute_variances(observations[window]))
    standardized_matrix = linearized_path.build_augmented_matrix(observations[window]) / window_sd
    if not profile.has_white_innovations(rho_index, candidate_index, standardized_matrix, positions[window]):
        return None
    log_determinant = float(profile.log_determinants[rho_index])
    gls_statistics = GlsStatistics(complexity_indices[is_allowed], rss[is_allowed], row_count, log_determinant)
    return replace(correlated_noise, gls_statistics=gls_statistics), int(complexity_indices[candidate_index])


def estimate_autocorrelation(
    linearized_path: LinearizedPath, subset: RowSubset, noise_model: NoiseModel
) -> Job[tuple[NoiseModel, int] | None]:
    """Test the residuals on `subset` for AR(1) noise, in the file's order and in the order of x.

    Returns:
        `noise_model` with the autocorrelation added, and the complexity index that is selected under it. None if there
        is no significant autocorrelation, or if the residuals show misfit rather than noise.
    """
    if len(subset) >= max(MIN_AUTOCORRELATION_ROWS, 2 * linearized_path.effective_dof[0]):
        for ordering in _screen_orderings(subset, noise_model):
            if estimate := (yield from _fit_autocorrelation(linearized_path, subset, noise_model, ordering)):
                return estimate
    return None

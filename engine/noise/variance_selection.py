"""Selection of a variance function from the residuals, by penalized restricted likelihood (REML)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.observations import Observations
from engine.models.selection_rules import LARGE_SAMPLE_SIZE, compute_critical_rss_ratio
from engine.noise.autocorrelation import compute_lag1_autocorrelation
from engine.noise.likelihood import compute_restricted_deviance
from engine.noise.linearized_path import LinearizedPath
from engine.noise.variance_functions import (
    CONSTANT_VARIANCE,
    CovariateVariance,
    PowerVariance,
    SmoothVariance,
    VarianceFunction,
)

HETEROSCEDASTICITY_PENALTY = 6.0
"""The reduction in restricted deviance that a variance function needs over a constant variance."""
WIDE_RANGE_PENALTY = 3.0
"""The lower penalty for a power of fitted values that span `WIDE_RANGE_RATIO`, where proportional noise is common."""
WIDE_RANGE_RATIO = 50.0
NONSTANDARD_FORM_PENALTY = 2.0
"""The unit of the extra penalty for each way in which a power function differs from proportional noise."""
MIN_POWER_VARIANCE_ROWS = 6
MIN_SMOOTH_VARIANCE_ROWS = 20
REQUIRED_TERM_ALPHA = 1e-4
"""In a small sample, a candidate is too simple only if an F test under constant variance rejects it at this level."""
MIN_ROWS_PER_KNOT = 12
KNOT_COUNTS = (2, 3, 5, 8, 12)
MAX_NOISE_FLOOR_CANDIDATES = 12
REFIT_COLUMN_RADIUS = 12
"""The number of columns on either side of the initial candidate that are refitted under each variance function."""
MEAN_LOG_CHI_SQUARED = -1.27
"""The expectation of log χ² on one degree of freedom."""

type _Proposal = tuple[CovariateVariance, float]
"""A variance function, and the penalty that its reduction in deviance must exceed."""


@dataclass(frozen=True, eq=False)
class ScoredVarianceFunction:
    """A variance function, evaluated on the observations."""

    variance_function: VarianceFunction
    variances: FloatArray
    """Shape (row_count,)."""
    candidate_index: int
    """The index of the candidate that is selected under these variances."""
    penalized_deviance_reduction: float
    """The reduction in restricted deviance from a constant variance, minus the penalty."""


def _propose_power_functions(
    covariate: FloatArray, covariate_index: int | None, is_blank: BoolArray
) -> list[_Proposal]:
    """Return a grid of power functions of `covariate`. `is_blank` marks the rows in which every predictor is zero."""
    magnitudes = np.abs(covariate)
    scale = float(magnitudes.max())
    signals = magnitudes[(magnitudes > 0) & ~is_blank]
    if not scale > magnitudes.min() or not signals.size:
        return []
    min_signal = max(float(signals.min()) / scale, 4e-9)
    floor_count = min(int(-2.5 * np.log10(min_signal / 4)) + 1, MAX_NOISE_FLOOR_CANDIDATES)
    noise_floors = np.geomspace(0.6, min_signal / 4, floor_count).tolist()
    exponents = (2.0, 1.0) if len(covariate) < 2 * MIN_SMOOTH_VARIANCE_ROWS else (2.0, 1.0, 1.5, 3.0)
    is_predictor = covariate_index is not None
    has_wide_range = not is_predictor and np.median(magnitudes) < scale / 3 and WIDE_RANGE_RATIO * min_signal < 1
    base_penalty = WIDE_RANGE_PENALTY if has_wide_range else HETEROSCEDASTICITY_PENALTY
    proposals: list[_Proposal] = []
    for exponent in exponents:
        for noise_floor in noise_floors:
            has_high_floor = noise_floor > min_signal / 2 and not is_blank.any()
            penalty_units = 0.5 * is_predictor + 1.5 * (exponent != 2) + 1.5 * has_high_floor
            penalty = base_penalty + NONSTANDARD_FORM_PENALTY * penalty_units
            proposals.append((PowerVariance(covariate_index, exponent, noise_floor, scale), penalty))
    return proposals


def _average_noise_floor(
    best_function: CovariateVariance, functions: Sequence[CovariateVariance], penalized_reductions: FloatArray
) -> CovariateVariance:
    """Return `best_function` with the likelihood-weighted mean noise floor of the `functions` of the same form.

    Few rows barely determine the floor, and underestimating it does more harm than overestimating it.
    """
    if not isinstance(best_function, PowerVariance):
        return best_function
    floors_and_reductions = [
        (function.noise_floor, reduction)
        for function, reduction in zip(functions, penalized_reductions, strict=True)
        if isinstance(function, PowerVariance)
        and (function.covariate_index, function.exponent) == (best_function.covariate_index, best_function.exponent)
    ]
    noise_floors, reductions = np.transpose(floors_and_reductions)
    likelihoods = np.exp((reductions - reductions.max()) / 2)
    return replace(best_function, noise_floor=float(np.average(noise_floors, weights=likelihoods)))


def _fit_smooth_variance(
    covariate: FloatArray, covariate_index: int | None, squared_residuals: FloatArray, knot_count: int
) -> SmoothVariance | None:
    """Fit a gamma regression of `squared_residuals` on hat functions, by Fisher scoring (Aitkin 1987).

    The knots are quantiles of `covariate`. Return None if two of them coincide.
    """
    knots = np.sort(covariate)[np.linspace(0, len(covariate) - 1, knot_count).round().astype(np.intp)]
    if not np.diff(knots).all():
        return None
    basis = np.array([np.interp(covariate, knots, unit_vector) for unit_vector in np.eye(knot_count)])
    pseudoinverse = np.linalg.solve(basis @ basis.T + 1e-9 * np.eye(knot_count), basis)
    log_squares = np.log(squared_residuals)
    log_variances = pseudoinverse @ log_squares - MEAN_LOG_CHI_SQUARED
    for _ in range(6):
        working_residuals = np.exp((log_squares - log_variances @ basis).clip(max=20)) - 1
        log_variances += (pseudoinverse @ working_residuals).clip(-1, 1)
    return SmoothVariance(covariate_index, knots, (log_variances - log_variances.max()).clip(min=-40))


class VarianceFunctionSelector:
    """Scores proposed variance functions against a constant variance, and keeps the best.

    Attributes:
        baseline: The constant variance.
        baseline_deviances: Each candidate's restricted deviance under the constant variance.
        best: The best variance function so far.
        min_candidate_index: The simplest candidate that is adequate under the constant variance.
        is_exact_fit: Whether the residuals are only rounding errors.
    """

    def __init__(self, linearized_path: LinearizedPath, observations: Observations) -> None:
        self.observations = observations
        self._initialize_baseline(linearized_path)
        if linearized_path.column_counts[-1] > 2 * REFIT_COLUMN_RADIUS:
            neighborhood = linearized_path.restrict_to_neighborhood(self.best.candidate_index, REFIT_COLUMN_RADIUS)
            self._initialize_baseline(neighborhood)

    def _initialize_baseline(self, linearized_path: LinearizedPath) -> None:
        """Score the constant variance on `linearized_path`, and make it the best so far."""
        row_count = len(self.observations)
        self.linearized_path = linearized_path
        self.augmented_matrix = linearized_path.build_augmented_matrix(self.observations)
        (self.baseline_deviances,), (candidate_index,), (rss,) = self._score_variances(np.ones((1, row_count)))
        self.baseline = ScoredVarianceFunction(CONSTANT_VARIANCE, np.ones(row_count), int(candidate_index), 0.0)
        self.best = self.baseline
        self.min_candidate_index = self._find_min_candidate_index(rss, int(candidate_index))
        self.is_exact_fit = bool(rss[candidate_index] <= linearized_path.roundoff_mse * row_count)

    def _find_min_candidate_index(self, rss: FloatArray, selected_index: int) -> int:
        """Return the index of the simplest candidate that is adequate under constant variance.

        In a small heteroscedastic sample `selected_index` tends to be too high, so only a clear rejection counts there.
        """
        if len(self.observations) >= LARGE_SAMPLE_SIZE:
            return selected_index
        dof = self.linearized_path.effective_dof
        residual_dof = len(self.observations) - dof[selected_index]
        critical_ratios = compute_critical_rss_ratio(dof[selected_index] - dof, residual_dof, REQUIRED_TERM_ALPHA)
        return int(np.count_nonzero(rss[:selected_index] > critical_ratios[:selected_index] * rss[selected_index]))

    def _score_variances(self, variances: FloatArray) -> tuple[FloatArray, IntArray, FloatArray]:
        """Fit every candidate under each row of `variances`, of shape (function_count, row_count).

        Returns:
            The restricted deviances, of shape (function_count, candidate_count), the index of the candidate that each
            variance function selects, and the residual sums of squares, in the shape of the deviances.
        """
        path, row_count = self.linearized_path, len(self.observations)
        whitened_matrices = (self.augmented_matrix / np.sqrt(variances)[:, None]).mT
        r_factors = np.asarray(np.linalg.qr(whitened_matrices, mode="r"))
        rss, information_log_determinants = path.compute_rss_and_log_determinants(r_factors)
        deviances = compute_restricted_deviance(
            rss, row_count - path.column_counts, np.log(variances).sum(axis=1)[:, None], information_log_determinants
        )
        selected_indices = path.select_pilot_candidate(rss, row_count, (1 / variances).sum(axis=1))
        return deviances, selected_indices.astype(np.intp), rss

    def _compute_residuals(self, scored_function: ScoredVarianceFunction) -> tuple[FloatArray, FloatArray]:
        """Return the weighted residuals and the leverages of the candidate that `scored_function` selects."""
        weights, candidate_index = 1 / scored_function.variances, scored_function.candidate_index
        residuals, leverages = self.linearized_path.compute_residuals_and_leverages(self.augmented_matrix, weights)
        return residuals[candidate_index], leverages[candidate_index].clip(max=0.95)

    def _estimate_overdispersion(self, scored_function: ScoredVarianceFunction) -> float:
        """Estimate the factor by which heavy tails (Koenker 1981) and autocorrelation inflate a deviance reduction."""
        if len(self.observations) < 1.5 * MIN_SMOOTH_VARIANCE_ROWS:
            return 1.0
        residuals, leverages = self._compute_residuals(scored_function)
        if not residuals.any():
            return np.inf
        squared_residuals = residuals**2 / (1 - leverages)
        kurtosis_factor = max(float(np.var(squared_residuals / squared_residuals.mean())) / 2, 1.0)
        rho = compute_lag1_autocorrelation(residuals[np.argsort(self.observations.x[0], kind="stable")])
        is_autocorrelated = rho > 2.5 / len(residuals) ** 0.5
        return kurtosis_factor * ((1 + rho**2) / (1 - rho**2) if is_autocorrelated else 1.0)

    def _evaluate_function(self, function: CovariateVariance, fitted_values: FloatArray) -> FloatArray:
        """Return the variance of each row under `function`."""
        index = function.covariate_index
        return function.evaluate(fitted_values if index is None else self.observations.x[index])

    def update_best(self, proposals: Sequence[_Proposal], fitted_values: FloatArray) -> None:
        """Replace `best` by the best of `proposals`, if that is better and its deviance reduction is significant."""
        if not proposals:
            return
        functions = [function for function, _ in proposals]
        penalties = np.array([penalty for _, penalty in proposals])
        variances = np.array([self._evaluate_function(function, fitted_values) for function in functions])
        deviances, selected_indices, _ = self._score_variances(variances)

        # A function is scored at the candidate that it selects, but must also hold at `min_candidate_index`.
        candidate_reductions, function_indices = self.baseline_deviances - deviances, np.arange(len(functions))
        adequate_indices = np.maximum(selected_indices, self.min_candidate_index)
        tolerance = HETEROSCEDASTICITY_PENALTY if len(self.observations) < LARGE_SAMPLE_SIZE else 0.0
        reductions = np.minimum(
            candidate_reductions[function_indices, selected_indices],
            candidate_reductions[function_indices, adequate_indices] + tolerance,
        )
        penalized_reductions = reductions - penalties
        best_index = int(penalized_reductions.argmax())
        if not penalized_reductions[best_index] > self.best.penalized_deviance_reduction:
            return
        function = _average_noise_floor(functions[best_index], functions, penalized_reductions)
        scored_function = ScoredVarianceFunction(
            variance_function=function,
            variances=self._evaluate_function(function, fitted_values),
            candidate_index=int(selected_indices[best_index]),
            penalized_deviance_reduction=float(penalized_reductions[best_index]),
        )
        if reductions[best_index] > penalties[best_index] * self._estimate_overdispersion(scored_function):
            self.best = scored_function

    def compute_fitted_values(self) -> FloatArray:
        """Compute the fitted values under `best`, or with weights 1/y² if that is constant and y has one sign."""
        scored_function, y = self.best, self.observations.y
        if scored_function is self.baseline and (y.min() > 0 or y.max() < 0):
            variances = (y / np.abs(y).max()) ** 2 + 1e-12
            _, (candidate_index,), _ = self._score_variances(variances[None])
            scored_function = replace(scored_function, variances=variances, candidate_index=int(candidate_index))
        residuals, _ = self._compute_residuals(scored_function)
        return np.asarray(y - residuals * np.sqrt(scored_function.variances))

    def fit_smooth_variance_functions(
        self, covariate_indices: Sequence[int], fitted_values: FloatArray
    ) -> list[_Proposal]:
        """Fit a smooth variance function to the residuals under `best`, for each covariate and number of knots.

        With several features, `fitted_values` is a covariate too.
        """
        residuals, leverages = self._compute_residuals(self.best)
        squared_residuals = residuals**2 / (1 - leverages)
        # Rounded readings can leave a residual of exactly zero, which has no logarithm.
        squared_residuals = (squared_residuals + 1e-4 * squared_residuals.mean()) * self.best.variances + 1e-300
        covariates: dict[int | None, FloatArray] = {index: self.observations.x[index] for index in covariate_indices}
        if len(self.observations.x) > 1:
            covariates[None] = fitted_values
        knot_penalty = max(3.0, 0.8 * float(np.log(len(residuals))))
        return [
            (function, HETEROSCEDASTICITY_PENALTY + knot_penalty * function.parameter_count)
            for covariate_index, covariate in covariates.items()
            for knot_count in KNOT_COUNTS
            if MIN_ROWS_PER_KNOT * knot_count <= len(residuals) + 4
            and (function := _fit_smooth_variance(covariate, covariate_index, squared_residuals, knot_count))
        ]


def select_variance_function(
    linearized_path: LinearizedPath, observations: Observations, covariate_indices: Sequence[int]
) -> tuple[VarianceFunction, int, FloatArray]:
    """Select a variance function of the fitted value, or of one of the features at `covariate_indices`.

    Returns:
        The variance function, the complexity index that is selected under it, and the variance of each row.
    """
    x, row_count = observations.x, len(observations)
    if row_count <= len(linearized_path.coefficients):
        return CONSTANT_VARIANCE, int(linearized_path.complexity_indices[0]), np.ones(row_count)
    selector = VarianceFunctionSelector(linearized_path, observations)
    if row_count >= max(MIN_POWER_VARIANCE_ROWS, linearized_path.effective_dof[0] + 3) and not selector.is_exact_fit:
        is_blank = (x == 0).all(axis=0)
        proposals = [
            proposal for index in covariate_indices for proposal in _propose_power_functions(x[index], index, is_blank)
        ]
        selector.update_best(proposals, observations.y)
        fitted_values = selector.compute_fitted_values()
        # Noise cannot be proportional to a signal that changes sign, but a blank may be fitted slightly below zero.
        if min(fitted_values.max(), -fitted_values.min()) < 0.05 * np.abs(fitted_values).max():
            selector.update_best(_propose_power_functions(fitted_values, None, is_blank), fitted_values)
        # If a smooth function is selected, the second pass refits it to the residuals under its own weights.
        for _ in range(2 if row_count >= MIN_SMOOTH_VARIANCE_ROWS else 0):
            proposals = selector.fit_smooth_variance_functions(covariate_indices, fitted_values)
            selector.update_best(proposals, fitted_values)
            if not isinstance(selector.best.variance_function, SmoothVariance):
                break
    complexity_index = int(selector.linearized_path.complexity_indices[selector.best.candidate_index])
    return selector.best.variance_function, complexity_index, selector.best.variances

"""Estimation of one family's noise model: first the outliers, then the variance function, then the autocorrelation."""

from dataclasses import dataclass, field, replace

import numpy as np

from engine.arrays import FloatArray, IntArray, split_into_slices
from engine.data.column_settings import Weighting
from engine.data.dataset import Dataset
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.errors import InputError
from engine.models.base import FitPath, FittedModel, ModelFamily
from engine.noise.autocorrelation import MIN_AUTOCORRELATION_ROWS, estimate_autocorrelation
from engine.noise.linearized_path import LinearizedPath, linearize_path
from engine.noise.model import NoiseModel
from engine.noise.outliers import InlierFit, find_outlier_candidates
from engine.noise.variance_functions import (
    CONSTANT_VARIANCE,
    EffectiveVariance,
    KnownVariance,
    PowerVariance,
    VarianceFunction,
)
from engine.noise.variance_selection import select_variance_function
from engine.progress import Job, Progress, scale_progress

MAX_SAMPLE_ROWS = 1200
"""The size of the sample from which the variance function is estimated."""
MIN_SD_RATIO_FOR_WEIGHTING = 5.0
"""If the SD varies by less than this factor, the fit stays unweighted: weights would gain little efficiency, and the
MSE keeps its textbook definition."""
MAX_OUTLIERS = 3
MIN_ROWS_FOR_MULTIPLE_OUTLIERS = 10
CHUNK_ROWS = 250_000
MAX_REWEIGHTING_ITERATIONS = 4
MAX_VARIANCE_COVARIATES = 4
"""The number of numeric predictors, counted from the first, that are tried as the variance function's covariate."""
COVARIATE_AND_POWER_BY_WEIGHTING: frozendict[Weighting, tuple[int | None, float]] = frozendict(
    {"1/x": (0, 1), "1/x2": (0, 2), "1/y": (None, 1), "1/y2": (None, 2)}
)
"""The `covariate_index` and `exponent` of each weighting that is a `PowerVariance`."""


@dataclass(frozen=True)
class NoiseSettings:
    """What the user's settings and the dataset's columns specify about the noise."""

    weighting: Weighting = "auto"
    allows_autocorrelation: bool = True
    """Whether to test the residuals for autocorrelation."""
    covariate_indices: tuple[int, ...] = (0,)
    """The features on which the variance may depend."""
    x_sigma: FloatArray | None = field(default=None, compare=False)
    """The standard uncertainty of x for each row of the dataset."""

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, allows_autocorrelation: bool) -> NoiseSettings:
        """Create the settings from the weighting, the numeric predictors and the σ of x in `dataset`."""
        numeric_indices = [predictor.first_feature_index for predictor in dataset.predictors if not predictor.levels]
        covariate_indices = tuple(numeric_indices[:MAX_VARIANCE_COVARIATES])
        return cls(dataset.column_settings.weighting, allows_autocorrelation, covariate_indices, dataset.x_sigma)

    @property
    def has_fixed_weights(self) -> bool:
        """Whether the dataset's rows already carry the final weights, whatever noise model is estimated."""
        return self.x_sigma is None and self.weighting in ("none", "sigma", "1/x", "1/x2")


def _find_min_nonzero_magnitude(y: FloatArray) -> float:
    """Return the smallest nonzero |y|, or 1 if every y is zero."""
    return float(np.abs(y[y != 0]).min()) if y.any() else 1.0


def build_variance_function(weighting: Weighting, observations: Observations) -> VarianceFunction:
    """Build the variance function that `weighting` specifies. It is constant for "auto" and "none"."""
    if weighting not in COVARIATE_AND_POWER_BY_WEIGHTING:
        return KnownVariance(observations) if weighting == "sigma" else CONSTANT_VARIANCE
    covariate_index, exponent = COVARIATE_AND_POWER_BY_WEIGHTING[weighting]
    # A fitted value of exactly zero must not have an infinite weight.
    noise_floor = 0.0 if covariate_index is not None else 1e-9 * _find_min_nonzero_magnitude(observations.y)
    return PowerVariance(covariate_index, exponent, noise_floor, is_user_specified=True)


def _compute_trimmed_sd_ratio(variances: FloatArray) -> float:
    """Compute the ratio of the largest SD to the smallest, after trimming 4% of the rows at each end."""
    trimmed_count = len(variances) // 25
    min_variance, max_variance = np.sort(variances)[[trimmed_count, -1 - trimmed_count]]
    return float(np.sqrt(max_variance / min_variance))


def _build_effective_variance(
    y_variance: VarianceFunction, model: FittedModel, observations: Observations, x_sigma: FloatArray
) -> EffectiveVariance:
    """Combine `y_variance` with the uncertainty of x.

    Unless `y_variance` is known, it is scaled so that χ² equals its degrees of freedom (Paule and Mandel 1982).
    """
    x_variance = KnownVariance(Observations(observations.x, observations.y, 1 / np.fmax(x_sigma, 1e-150) ** 2))
    if isinstance(y_variance, KnownVariance):
        return EffectiveVariance(y_variance, 1.0, x_variance)
    squared_residuals = model.compute_residuals(observations) ** 2
    relative_variances = y_variance.compute_row_variances(observations, model)
    propagated_variances = (model.compute_derivative(observations.x) * x_sigma) ** 2
    scales = np.geomspace(1e-8, 1, 400) * len(observations) * np.mean(squared_residuals / relative_variances) + 1e-300
    chi_squared = (squared_residuals / (scales[:, None] * relative_variances + propagated_variances)).sum(axis=1)
    residual_dof = len(observations) - model.effective_dof
    return EffectiveVariance(y_variance, float(scales[np.abs(chi_squared - residual_dof).argmin()]), x_variance)


def _select_pilot_model(fit_path: FitPath) -> FittedModel:
    """Select a model from `fit_path` without cross-validation."""
    linearized_path, observations = linearize_path(fit_path), fit_path.observations
    rss = fit_path.rss[linearized_path.complexity_indices - fit_path.complexity_indices.start]
    candidate_index = linearized_path.select_candidate(rss, len(observations), observations.total_weight)
    return fit_path.get_model(int(linearized_path.complexity_indices[candidate_index]))


def _fit_specified_variance(
    fit_path: FitPath, subset: RowSubset, settings: NoiseSettings
) -> Job[tuple[FitPath, NoiseModel]]:
    """Return the fit and the noise model under the specified weighting, iterating if the weights depend on the fit."""
    observations = subset.observations
    y_variance = build_variance_function(settings.weighting, observations)
    if isinstance(y_variance, PowerVariance) and y_variance.depends_on_fit:
        # The first weights use the observed y in place of the fitted values.
        magnitudes = np.fmax(np.abs(observations.y), _find_min_nonzero_magnitude(observations.y))
        initial_weights = 1 / y_variance.evaluate(magnitudes)
        fit_path = yield from fit_path.refit(replace(observations, explicit_weights=initial_weights))
    for _ in range(MAX_REWEIGHTING_ITERATIONS):
        pilot_model = _select_pilot_model(fit_path)
        variance_function = (
            y_variance
            if settings.x_sigma is None
            else _build_effective_variance(y_variance, pilot_model, observations, settings.x_sigma[subset.row_indices])
        )
        noise_model = NoiseModel(variance_function, variance_function is not CONSTANT_VARIANCE, pilot_model=pilot_model)
        if not variance_function.depends_on_fit:
            break
        fit_path = yield from fit_path.refit(noise_model.apply_weights(observations))
    return fit_path, noise_model


def _fit_estimated_variance(
    fit_path: FitPath, linearized_path: LinearizedPath, observations: Observations, covariate_indices: tuple[int, ...]
) -> Job[tuple[FitPath, NoiseModel]]:
    """Return the fit and the noise model under the variance function that the residuals support."""
    function, complexity_index, variances = select_variance_function(linearized_path, observations, covariate_indices)
    if function is not CONSTANT_VARIANCE:
        fit_path = yield from fit_path.refit(replace(observations, explicit_weights=1 / variances))
        if not fit_path.family.capabilities.is_linear_least_squares:
            # The linearization depends on the weights, so the selection is repeated about the weighted fit.
            function, complexity_index, variances = select_variance_function(
                linearize_path(fit_path), observations, covariate_indices
            )
            weights = observations.explicit_weights if function is CONSTANT_VARIANCE else 1 / variances
            fit_path = yield from fit_path.refit(replace(observations, explicit_weights=weights))
    pilot_model = fit_path.get_model(min(complexity_index, fit_path.complexity_indices[-1]))
    is_weighted = _compute_trimmed_sd_ratio(variances) >= MIN_SD_RATIO_FOR_WEIGHTING
    return fit_path, NoiseModel(function, is_weighted, is_estimated=True, pilot_model=pilot_model)


def _fit_without_outliers(
    fit_path: FitPath, subset: RowSubset, settings: NoiseSettings, total_row_count: int, max_outlier_count: int
) -> Job[tuple[FitPath, NoiseModel]]:
    """Remove up to `max_outlier_count` outliers recursively, and return the fit and the noise model of the inliers.

    `fit_path` is fitted to all of `subset`. `total_row_count` is the number of rows before any was removed.
    """
    linearized_path = linearize_path(fit_path)
    candidate_indices = find_outlier_candidates(linearized_path, subset.observations) if max_outlier_count else []
    for rank, row_index in enumerate(candidate_indices):
        other_rows = subset[np.arange(len(subset)) != row_index]
        # Outliers can mask each other, so the most likely one is tested after any further ones are removed.
        should_recurse = rank == 0 and len(other_rows) >= MIN_ROWS_FOR_MULTIPLE_OUTLIERS
        try:
            reduced_path = yield from fit_path.refit(other_rows.observations)
            inlier_path, noise_model = yield from _fit_without_outliers(
                reduced_path, other_rows, settings, total_row_count, max_outlier_count - 1 if should_recurse else 0
            )
        except InputError:
            continue
        inliers = other_rows.without_rows(noise_model.outlier_indices).observations
        inlier_fit = InlierFit(linearize_path(inlier_path), inliers, noise_model)
        if inlier_fit.is_outlier(subset.observations[row_index : row_index + 1], total_row_count):
            outlier_indices = np.sort(np.append(noise_model.outlier_indices, subset.row_indices[row_index]))
            return inlier_path, replace(noise_model, outlier_indices=outlier_indices)
    if settings.weighting == "auto" and settings.x_sigma is None:
        job = _fit_estimated_variance(fit_path, linearized_path, subset.observations, settings.covariate_indices)
        return (yield from job)
    return (yield from _fit_specified_variance(fit_path, subset, settings))


def _scan_for_outliers(subset: RowSubset, inlier_fit: InlierFit) -> Job[IntArray]:
    """Return the dataset's indices of the outliers in a large `subset`, given the `inlier_fit` of a sample of it.

    Only rows that contribute over a tenth of the residual sum of squares are tested.
    """
    observations, noise_model = subset.observations, inlier_fit.noise_model
    assert noise_model.pilot_model
    squared_residuals = np.empty(len(subset))
    for chunk in split_into_slices(len(subset), CHUNK_ROWS):
        squared_residuals[chunk] = noise_model.pilot_model.compute_residuals(observations[chunk]) ** 2
        if noise_model.variance_function is not CONSTANT_VARIANCE:
            squared_residuals[chunk] /= noise_model.compute_variances(observations[chunk])
        yield Progress(chunk.stop / len(subset))
    candidate_indices = np.flatnonzero(squared_residuals > squared_residuals.sum() / 10).tolist()
    return subset.row_indices[
        [index for index in candidate_indices if inlier_fit.is_outlier(observations[index : index + 1], len(subset))]
    ]


def estimate_noise_model(
    family: ModelFamily, subset: RowSubset, settings: NoiseSettings, initial_path: FitPath | None = None
) -> Job[NoiseModel]:
    """Estimate the noise model from the residuals of `family`.

    Args:
        family: The family that models the signal. It must have the capability `has_path_basis`.
        subset: The rows to use, which must exclude the test set.
        settings: The parts of the noise model that are specified.
        initial_path: A fit of `family` to similar rows, which provides starting values.
    """
    sample = subset.subsample(MAX_SAMPLE_ROWS)
    fit_job = initial_path.refit(sample.observations) if initial_path else family.fit(sample.observations)
    fit_path = yield from scale_progress(fit_job, 0, 0.1)
    outlier_job = _fit_without_outliers(fit_path, sample, settings, len(sample), MAX_OUTLIERS)
    fit_path, noise_model = yield from scale_progress(outlier_job, 0.1, 0.1)
    yield Progress(0.3)
    if len(subset) < MIN_AUTOCORRELATION_ROWS:
        return noise_model

    linearized_path = linearize_path(fit_path)
    if sample is not subset:
        inliers = sample.without_rows(noise_model.outlier_indices).observations
        scan_job = _scan_for_outliers(subset, InlierFit(linearized_path, inliers, noise_model))
        noise_model = replace(noise_model, outlier_indices=(yield from scale_progress(scan_job, 0.3, 0.3)))
    if not settings.allows_autocorrelation or settings.x_sigma is not None:
        return noise_model

    inlier_subset = subset.without_rows(noise_model.outlier_indices)
    estimate = yield from scale_progress(estimate_autocorrelation(linearized_path, inlier_subset, noise_model), 0.3, 1)
    if not estimate:
        return noise_model
    noise_model, complexity_index = estimate
    if not noise_model.gls_statistics:
        return noise_model
    # Generalized least squares always applies the variance function, however little it varies.
    is_weighted = noise_model.variance_function is not CONSTANT_VARIANCE
    return replace(noise_model, is_weighted=is_weighted, pilot_model=fit_path.get_model(complexity_index))

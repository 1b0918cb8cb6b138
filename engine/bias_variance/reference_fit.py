"""Estimation of bias and variance for loaded data, against a flexible reference fit in place of the true function.

Let G be the path basis of a family, R the basis of the reference and W the weights. Noise ε shifts their coefficients
by G·W·ε and R·W·ε. The joint covariance of these shifts gives the variance of each candidate, and also the part of its
squared distance from the reference that is due to the variance of the reference rather than to bias.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine import limits
from engine.arrays import FloatArray, iterate_row_blocks
from engine.bias_variance.decomposition import (
    MAX_STORED_FITS,
    BiasVarianceDecomposition,
    ErrorComponents,
    LinearEnsemble,
    compute_path_basis,
    propagate_covariance,
)
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.errors import InputError
from engine.inference.covariance import CovarianceAccumulator
from engine.models.base import FitPath, FittedModel, ModelFamily
from engine.models.selection_rules import estimate_roundoff_mse
from engine.noise.autocorrelation import compute_ar_coefficients, compute_innovations
from engine.noise.model import NoiseModel
from engine.progress import Job, Progress, scale_progress

MIN_REFERENCE_ROWS = 10
MAX_REFERENCE_DOF = 300
MAX_RESIDUAL_TEST_ROWS = 200_000
MAX_SATURATION_TEST_ROWS = 5000
MIN_RESIDUAL_VARIANCE_FACTOR = 1e-3
"""Ratio of residual to noise variance at or below which a residual says too little about the noise of its row."""
REQUIRED_BIC_MARGIN = 6.0
"""Reduction in BIC that another family needs to be preferred to the first."""


class UnidentifiableNoiseError(InputError):
    """No reference fit is flexible enough for its residuals to be treated as noise."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"These data cannot separate noise from bias: {reason}")


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """A model that substitutes for the true function, with an estimate of the noise in its rows.

    Arrays have shape (row_count,) and follow `model.observations`, which are in the order of any autocorrelation.
    """

    model: FittedModel
    weighted_noise_sd: FloatArray
    """Noise SD of each row times the square root of its weight."""
    ar_coefficients: FloatArray | None
    """Correlation of the noise of each row with that of the previous row. None for independent noise."""


def compute_max_reference_dof(row_count: int) -> float:
    """Compute the largest effective number of parameters that a reference fit to `row_count` rows may have."""
    return float(min(row_count // 2, MAX_REFERENCE_DOF, (limits.MAX_SWEEP_OPERATIONS / 20 / row_count) ** 0.5))


def describe_reference_model(model: FittedModel) -> str:
    """Return a noun phrase for `model`, such as "a polynomial of degree 7"."""
    if model.family.capabilities.is_penalized:
        return f"{model.name.replace('the', 'a', 1)} of {model.effective_dof:.0f} effective terms"
    return f"a polynomial of {model.name}"


def select_reference_fit(
    subset: RowSubset, noise_model: NoiseModel, families: Sequence[ModelFamily]
) -> Job[ReferenceFit]:
    """Fit each of the flexible `families` to `subset`, select a reference model and estimate the noise around it.

    Raises:
        UnidentifiableNoiseError: There are too few rows, or no family is flexible enough.
    """
    if len(subset) < MIN_REFERENCE_ROWS:
        raise UnidentifiableNoiseError(f"that takes at least {MIN_REFERENCE_ROWS} training rows.")
    autocorrelation = noise_model.autocorrelation
    order, positions = (
        autocorrelation.sort_rows(subset.row_indices) if autocorrelation else (slice(None), subset.row_indices)
    )
    observations = noise_model.apply_weights(subset.observations)[order]
    model = yield from _select_across_families(observations, noise_model, families)
    if not autocorrelation:
        weighted_noise_sd = yield from scale_progress(_estimate_row_noise_sd(model), 0.8, 1)
        return ReferenceFit(model, weighted_noise_sd, ar_coefficients=None)

    # A flexible fit absorbs much of an autocorrelated noise, but little of its innovations.
    relative_sd = np.sqrt(noise_model.compute_variances(subset.observations))[order]
    yield Progress(0.85)
    standardized_residuals = model.compute_residuals(observations) / relative_sd
    yield Progress(0.9)
    innovations = compute_innovations(standardized_residuals, positions, autocorrelation.rho)[0]
    yield Progress(0.95)
    residual_dof = len(observations) - model.effective_dof
    weighted_noise_sd = relative_sd * np.sqrt(observations.weights * (innovations @ innovations) / residual_dof)
    return ReferenceFit(model, weighted_noise_sd, compute_ar_coefficients(autocorrelation.rho, positions))


def _select_across_families(
    observations: Observations, noise_model: NoiseModel, families: Sequence[ModelFamily]
) -> Job[FittedModel]:
    """Return the reference model of the first family, unless another has a BIC lower by `REQUIRED_BIC_MARGIN`.

    Progress runs from 0 to 0.8. If every family fails, the error of the first is raised.
    """
    scored_models, errors = [], []
    for family_index, family in enumerate(families):
        start, end = 0.8 * family_index / len(families), 0.8 * (family_index + 1) / len(families)
        try:
            fit_path = yield from scale_progress(family.fit(observations), start, end)
            bic, model = _select_within_path(fit_path, noise_model)
            scored_models.append((bic + (REQUIRED_BIC_MARGIN if family_index else 0.0), model))
        except InputError as error:
            errors.append(error)
    if not scored_models:
        raise errors[0]
    return min(scored_models, key=lambda scored_model: scored_model[0])[1]


def _select_within_path(fit_path: FitPath, noise_model: NoiseModel) -> tuple[float, FittedModel]:
    """Return the minimum BIC of `fit_path`, and a model somewhat more complex than the one that attains it.

    The extra complexity keeps weak terms of the true function from being counted as noise.

    Raises:
        UnidentifiableNoiseError: Even the most complex model allowed underfits.
    """

    def get_model(path_index: int) -> FittedModel:
        return fit_path.get_model(fit_path.complexity_indices[path_index])

    observations, row_count = fit_path.observations, len(fit_path.observations)
    candidate_count = max(int(np.count_nonzero(fit_path.effective_dof <= compute_max_reference_dof(row_count))), 1)
    effective_dof = fit_path.effective_dof[:candidate_count]
    roundoff_rss = estimate_roundoff_mse(observations) * observations.total_weight + 1e-300
    rss = fit_path.rss[:candidate_count].clip(min=roundoff_rss)
    # Autocorrelation along x reduces the effective number of rows.
    autocorrelation = noise_model.autocorrelation
    x_autocorrelation = autocorrelation if autocorrelation and autocorrelation.is_along_x else None
    effective_row_count = row_count / (x_autocorrelation.variance_inflation if x_autocorrelation else 1)
    bic = effective_row_count * np.log(rss) + effective_dof * np.log(row_count)
    best_index, last_index = int(bic.argmin()), candidate_count - 1
    if rss[best_index] == roundoff_rss:
        return bic[best_index], get_model(best_index)

    variances = rss / (row_count - effective_dof)
    is_saturated = np.unique(observations.x[:, :MAX_SATURATION_TEST_ROWS], axis=1).shape[1] <= effective_dof[-1]
    if not is_saturated and best_index == last_index > 0 and variances[best_index] < 0.8 * variances[best_index - 1]:
        raise UnidentifiableNoiseError(
            f"the fit is still improving with {describe_reference_model(get_model(last_index))}, "
            f"the most that {row_count:,} rows allow."
        )
    target_dof = 1.25 * effective_dof[best_index] + 3
    target_index = int(np.searchsorted(effective_dof, target_dof)) if len(observations.x) == 1 else best_index + 1
    for path_index in (min(target_index, last_index), last_index):
        model = get_model(path_index)
        if x_autocorrelation or not _has_residual_structure(model):
            return bic[best_index], model
    raise UnidentifiableNoiseError(
        f"even with {describe_reference_model(model)}, neighbouring rows agree with each other more than with "
        "the curve, so what the curve misses would be counted as noise."
    )


def _has_residual_structure(model: FittedModel) -> bool:
    """Return whether the residuals, sorted by any feature, have a lag-1 autocorrelation above 0.1 and 3 SE."""
    subsample = model.observations.subsample(MAX_RESIDUAL_TEST_ROWS)
    # Shuffling breaks ties in x at random. In file order, a drift over time would be mistaken for lack of fit.
    subsample = subsample[np.random.default_rng(0).permutation(len(subsample))]
    residuals = model.compute_residuals(subsample) * np.sqrt(subsample.weights)
    residuals /= np.abs(residuals).max() or 1.0
    for feature in subsample.x:
        sorted_residuals = residuals[np.argsort(feature, kind="stable")]
        lag_products = sorted_residuals[1:] * sorted_residuals[:-1]
        if lag_products.sum() > max(3 * np.linalg.norm(lag_products), 0.1 * residuals @ residuals):
            return True
    return False


def _iterate_blocks(observations: Observations, column_count: int) -> Iterator[tuple[slice, Observations]]:
    """Yield the slice and the observations of each block of rows, sized for a basis of `column_count` columns."""
    return (
        (row_slice, observations[row_slice]) for row_slice in iterate_row_blocks(0, len(observations), column_count)
    )


def _estimate_row_noise_sd(model: FittedModel) -> Job[FloatArray]:
    """Estimate the weighted noise SD of each row from its leverage-corrected residual, preserving unequal variances.

    A row that the model nearly interpolates gets the pooled estimate.
    """
    observations, column_count = model.observations, model.column_count
    pooled_sd = np.sqrt(model.rss / (len(observations) - model.effective_dof))
    shrinkage_factors = np.ones(column_count)
    if model.family.capabilities.is_penalized:
        blocks = _iterate_blocks(observations, column_count)
        block_norms = [model.compute_whitened_jacobian(block.x) ** 2 @ block.weights for _, block in blocks]
        shrinkage_factors = np.sum(block_norms, axis=0)
    noise_sd = np.empty(len(observations))
    for row_slice, block in _iterate_blocks(observations, column_count):
        sqrt_weights = np.sqrt(block.weights)
        # The diagonal of (I − S)², where S is the smoother matrix.
        variance_factors = 1 - (2 - shrinkage_factors) @ (model.compute_whitened_jacobian(block.x) * sqrt_weights) ** 2
        absolute_residuals = np.abs(model.compute_residuals(block)) * sqrt_weights
        row_sd = absolute_residuals / np.sqrt(variance_factors.clip(min=MIN_RESIDUAL_VARIANCE_FACTOR))
        noise_sd[row_slice] = np.where(variance_factors > MIN_RESIDUAL_VARIANCE_FACTOR, row_sd, pooled_sd)
        yield Progress(row_slice.stop / len(observations))
    return noise_sd


def estimate_bias_variance(
    fit_path: FitPath, reference: ReferenceFit, repetition_count: int
) -> Job[BiasVarianceDecomposition]:
    """Estimate the bias and variance of the candidates of `fit_path`, after refitting them to the rows of `reference`.

    The components are averages over the observed x, and an estimate of squared bias can be negative. They have a closed
    form, so `repetition_count` sets only the number of fits that are sampled for plotting.
    """
    observations = reference.model.observations
    fit_path = yield from scale_progress(fit_path.refit(observations), 0, 0.2)
    filter_factors, total_weight = fit_path.filter_factors, observations.total_weight
    path_columns, reference_columns = slice(filter_factors.shape[1]), slice(filter_factors.shape[1], None)
    column_count = filter_factors.shape[1] + reference.model.column_count
    job = _accumulate_joint_moments(fit_path, reference, column_count)
    gram, covariance, noise_coefficients = yield from scale_progress(job, 0.2, 0.7)
    cross_gram, squared_norms = gram[path_columns, reference_columns], gram.diagonal()[path_columns]
    path_covariance = covariance[path_columns, path_columns]
    reference_covariance = covariance[reference_columns, reference_columns]

    # The weighted sum of squared differences between the reference and each candidate's fit to the reference.
    distance_ss = np.zeros(len(filter_factors))
    for row_slice, block in _iterate_blocks(observations, column_count):
        fitted_noise = (filter_factors * noise_coefficients[path_columns]) @ compute_path_basis(fit_path, block.x)
        differences = reference.model.compute_residuals(block) - fit_path.compute_residuals(block) - fitted_noise
        distance_ss += differences**2 @ block.weights
        yield Progress(0.7 + 0.3 * row_slice.stop / len(observations))

    # The noise in the reference inflates that distance, except for the part of it that the candidate reproduces.
    reference_noise_ss = (gram * covariance)[reference_columns, reference_columns].sum()
    projected_variances = np.vecdot(cross_gram @ reference_covariance, cross_gram)
    reproduced_noise_ss = (2 * filter_factors - filter_factors**2 * squared_norms) @ projected_variances
    squared_bias = (distance_ss - (reference_noise_ss - reproduced_noise_ss)) / total_weight

    column_variances = path_covariance.diagonal() / total_weight
    variance = (filter_factors**2 * squared_norms) @ column_variances
    noise_variance = float(reference.weighted_noise_sd @ reference.weighted_noise_sd / total_weight)
    prediction_error = noise_variance + squared_bias + variance
    training_error = prediction_error - 2 * filter_factors @ column_variances

    def compute_squared_bias_correction(filtered_basis: FloatArray, x: FloatArray) -> FloatArray:
        bias_jacobian = cross_gram.T @ filtered_basis - reference.model.compute_whitened_jacobian(x)
        return propagate_covariance(bias_jacobian, reference_covariance)

    ensemble = LinearEnsemble(
        fit_path=fit_path,
        observed_noise_coefficients=noise_coefficients[path_columns],
        covariance=path_covariance,
        sampled_noise_coefficients=_draw_multivariate_normal(path_covariance, min(repetition_count, MAX_STORED_FITS)),
        true_function=reference.model.predict,
        squared_bias_correction=compute_squared_bias_correction,
    )
    return BiasVarianceDecomposition(
        fit_path=fit_path,
        noise_variance=noise_variance,
        estimated_components=ErrorComponents(squared_bias, variance, prediction_error, training_error),
        repetition_count=len(ensemble.sampled_noise_coefficients),
        ensemble=ensemble,
        reference_model=reference.model,
    )


def _accumulate_joint_moments(
    fit_path: FitPath, reference: ReferenceFit, column_count: int
) -> Job[tuple[FloatArray, FloatArray, FloatArray]]:
    """Accumulate the moments of D, the path basis stacked on the reference basis, with `column_count` columns in all.

    Returns:
        The Gram matrix D·W·Dᵀ, the covariance of D·W·ε, and D·W·r for the residuals r of the reference.
    """
    model, ar_coefficients = reference.model, reference.ar_coefficients
    gram, noise_coefficients = np.zeros((column_count, column_count)), np.zeros(column_count)
    accumulator = CovarianceAccumulator(column_count)
    for row_slice, block in _iterate_blocks(model.observations, column_count):
        sqrt_weights = np.sqrt(block.weights)
        basis = np.vstack([compute_path_basis(fit_path, block.x), model.compute_whitened_jacobian(block.x)])
        basis *= sqrt_weights
        gram += basis @ basis.T
        noise_coefficients += basis @ (model.compute_residuals(block) * sqrt_weights)
        block_ar_coefficients = None if ar_coefficients is None else ar_coefficients[row_slice]
        accumulator.add(basis * reference.weighted_noise_sd[row_slice], block_ar_coefficients)
        yield Progress(row_slice.stop / len(model.observations))
    return gram, accumulator.covariance, noise_coefficients


def _draw_multivariate_normal(covariance: FloatArray, sample_count: int) -> FloatArray:
    """Draw reproducible zero-mean samples, shape (sample_count, len(covariance)). `covariance` may be singular."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    standard_normal = np.random.default_rng(0).standard_normal((sample_count, len(eigenvalues)))
    return np.asarray((standard_normal * np.sqrt(eigenvalues.clip(min=0))) @ eigenvectors.T)

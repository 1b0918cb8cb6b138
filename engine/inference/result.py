"""The final fit: the selected model under its noise model, with the uncertainty of its parameters and predictions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy from scipy.special import chdtrc

from engine.arrays import BoolArray, FloatArray, IntArray, iterate_row_blocks, select_rows
from engine.data.dataset import Dataset
from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.distributions import compute_t_p_value
from engine.expressions.nodes import Call, NumberLiteral
from engine.formatting import join_sentences
from engine.inference.bootstrap import fit_bootstrap_models
from engine.inference.covariance import FitUncertainty, estimate_uncertainty, fit_gls, should_use_gls
from engine.inference.misspecification import estimate_squared_bias, inflate_for_residual_autocorrelation
from engine.inference.odr import OdrProblem, fit_odr
from engine.model_selection.model_comparison import ModelUncertainty, SelectedModel
from engine.models.base import Equation, FittedModel, ModelFamily, ParameterEstimates
from engine.noise.model import Autocorrelation, NoiseModel
from engine.noise.variance_functions import EffectiveVariance, KnownVariance
from engine.progress import Job, scale_progress

MAX_IRLS_ITERATIONS = 100
ODR_NOT_CONVERGED_NOTE = (
    "Orthogonal distance regression did not settle, as happens when a curve misses the rows by far more than their "
    "uncertainties. So the uncertainty of x only weights the rows."
)


@dataclass(frozen=True, eq=False)
class FitResult:
    """The final model, with its noise model and its uncertainty.

    `predict` and `build_equation` give y in its original units. All else is on the scale of the fit, which may be
    log y. An argument `x` has shape (feature_count, point_count).
    """

    dataset: Dataset
    row_mask: BoolArray | None
    """The dataset's rows that were fitted, or None for all."""
    observations: Observations
    """The fitted rows, with the weights of the fit."""
    model: FittedModel
    rss: float
    """The weighted residual sum of squares."""
    noise_model: NoiseModel
    uncertainty: FitUncertainty
    model_uncertainty: ModelUncertainty | None = None
    bootstrap_models: tuple[FittedModel, ...] = ()
    """The refits to resampled responses that give the bands, if `model` has no Jacobian."""

    @property
    def family_key(self) -> str:
        """The key of the model's family."""
        return self.model.family.key

    @property
    def degree(self) -> int | None:
        """The degree of a polynomial in untransformed x and y, or None for any other model."""
        return self.model.polynomial_degree if self.dataset.column_settings.y_scale == "linear" else None

    @property
    def table_row_indices(self) -> IntArray:
        """The index in the table of each row of `observations`."""
        indices = self.dataset.table_row_indices
        return select_rows(np.arange(self.dataset.table.row_count) if indices is None else indices, self.row_mask)

    @property
    def residual_dof(self) -> float:
        """The number of rows minus the model's effective degrees of freedom."""
        return len(self.observations) - self.model.effective_dof

    @property
    def residual_sd(self) -> float:
        """The residual standard deviation of a row of weight 1, or NaN for a saturated model."""
        return (self.rss / self.residual_dof) ** 0.5 if self.residual_dof >= 0.5 else np.nan

    @property
    def r_squared(self) -> float:
        """The weighted coefficient of determination, or NaN if y is constant."""
        total_ss = self.observations.total_ss
        return 1 - self.rss / total_ss if total_ss else np.nan

    @property
    def chi_squared_p_value(self) -> float:
        """The p-value of the χ² goodness-of-fit test. It applies only if σ is absolute, so that `rss` is χ²."""
        return float(chdtrc(self.residual_dof, self.rss))

    @property
    def parameters(self) -> ParameterEstimates:
        """The model's parameters, including derived ones."""
        return self.model.parameters

    @cached_property
    def standard_errors(self) -> FloatArray:
        """The standard error of each parameter."""
        jacobian = self.parameters.parameter_jacobian
        # Each gradient is normalized first, since its square could overflow or underflow.
        scales = np.abs(jacobian).max(axis=1, initial=0) + 1e-300
        with np.errstate(all="ignore"):
            return np.asarray(scales * np.sqrt(self.uncertainty.propagate_variance(jacobian.T / scales)))

    @property
    def covariance(self) -> FloatArray:
        """The covariance matrix of the parameters."""
        jacobian, unscaled_covariance = self.parameters.parameter_jacobian, self.uncertainty.unscaled_covariance
        with np.errstate(all="ignore"):
            left_factor = jacobian if unscaled_covariance is None else jacobian @ unscaled_covariance
            covariance: FloatArray = left_factor @ jacobian.T * self.uncertainty.covariance_scale
        return covariance

    @property
    def p_values(self) -> FloatArray:
        """The two-sided p-value of each parameter's t test against zero. It is NaN for a fixed parameter."""
        with np.errstate(all="ignore"):
            t_statistics = np.where(self.standard_errors > 0, self.parameters.values / self.standard_errors, np.nan)
        return compute_t_p_value(self.uncertainty.dof, t_statistics)

    def compute_confidence_intervals(self, confidence_level: float) -> FloatArray:
        """Compute the parameters' lower and upper limits, of shape (2, parameter_count). A limit can be infinite."""
        with np.errstate(invalid="ignore"):
            half_widths = self.standard_errors * self.uncertainty.compute_critical_value(confidence_level)
            return self.model.compute_confidence_intervals(half_widths)

    @cached_property
    def x_range(self) -> FloatArray:
        """The observed minimum and maximum of each feature, of shape (2, feature_count)."""
        return np.array([self.observations.x.min(axis=1), self.observations.x.max(axis=1)])

    def predict(self, x: FloatArray) -> FloatArray:
        """Return the fitted values at `x`, in the original units of y."""
        return self.dataset.to_original_scale(self.model.predict(x))

    def build_equation(self) -> Equation:
        """Build the equation of the model, for y in its original units."""
        equation = self.model.build_equation()
        if self.dataset.column_settings.y_scale == "linear":
            return equation
        return replace(equation, expression=Call("^", (NumberLiteral(10.0), equation.expression)))

    def compute_variance_and_leverage(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute the variance of the fitted values at `x`, and the leverage that a row of weight 1 would have there.

        The variance includes any squared bias and model uncertainty.
        """
        variance, leverage = np.empty((2, x.shape[1]))
        for block in iterate_row_blocks(
            0, len(variance), len(self.bootstrap_models) or int(self.model.effective_dof) + 1
        ):
            jacobian = self.model.compute_whitened_jacobian(x[:, block])
            variance[block] = self.uncertainty.propagate_variance(jacobian)
            with np.errstate(over="ignore", invalid="ignore"):
                leverage[block] = np.einsum("kn,kn->n", jacobian, jacobian)
            if self.bootstrap_models:
                variance[block], leverage[block] = self._compute_bootstrap_variance_and_leverage(x[:, block])
        if squared_bias := self.uncertainty.squared_bias:
            variance += squared_bias * (self._predict_relative_variance(x) if self.noise_model.is_weighted else 1)
        if self.model_uncertainty:
            variance += self.model_uncertainty.compute_variance(x)
        return variance, leverage

    def _compute_bootstrap_variance_and_leverage(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Estimate the results of `compute_variance_and_leverage` from the predictions of `bootstrap_models`.

        The variance is their mean squared deviation from `model`, which includes the smoothing bias. The leverage is
        their variance relative to the noise variance, as it is exactly for least squares or an average of rows.
        """
        deviations = np.array([model.predict(x) for model in self.bootstrap_models]) - self.model.predict(x)
        relative_variance = 1 if self.noise_model.is_weighted else self._predict_relative_variance(x)
        noise_variance = self.uncertainty.reading_variance + self.uncertainty.between_level_variance
        leverage = deviations.var(axis=0) / np.fmax(noise_variance * relative_variance, 1e-300)
        return self.uncertainty.variance_inflation * (deviations**2).mean(axis=0), leverage

    @cached_property
    def max_leverage(self) -> float:
        """The largest leverage that a row of weight 1 has at any observed x."""
        return float(self.compute_variance_and_leverage(self.observations.x)[1].max())

    def is_extrapolation(self, x: FloatArray, leverage: FloatArray) -> BoolArray:
        """Return a mask of the points of `x` that are outside the observed range.

        With several features, it also marks the points whose `leverage` exceeds `max_leverage` (Cook 1979).
        """
        x_min, x_max = self.x_range[:, :, None]
        is_outside = np.asarray(((x < x_min) | (x > x_max)).any(axis=0))
        return is_outside if len(x) == 1 else is_outside | ~(leverage <= self.max_leverage * (1 + 1e-9))

    def compute_reading_variance(
        self, x: FloatArray, reading_count: int = 1, reading_sigma: float | None = None
    ) -> FloatArray:
        """Compute the variance of the mean of `reading_count` new readings at each point of `x`.

        `reading_sigma` is the σ of one reading on the scale of the σ column. It is ignored without such a column.
        """
        with np.errstate(all="ignore"):
            if reading_sigma and self.dataset.column_settings.weighting == "sigma":
                sigmas = np.full(x.shape[1], reading_sigma)
                relative_variance = self.dataset.convert_sigma_to_fit_scale(sigmas, self.model.predict(x)) ** 2
            else:
                relative_variance = self._predict_relative_variance(x)
            unit_variance = self.uncertainty.between_level_variance + self.uncertainty.reading_variance / reading_count
            return unit_variance * relative_variance

    def _predict_relative_variance(self, x: FloatArray) -> FloatArray:
        return self.noise_model.variance_function.predict_variance(x, self.noise_model.pilot_model)


def _refit_by_irls(
    selected_model: SelectedModel, model: FittedModel, observations: Observations, noise_model: NoiseModel
) -> Job[FittedModel]:
    """Refit `model` by iteratively reweighted least squares, for weights that depend on the fitted values."""
    # With many rows, the last digits of the weights have no effect that would repay further passes.
    tolerance = 1e-10 if len(observations) < 10_000 else 1e-3
    for _ in range(MAX_IRLS_ITERATIONS):
        reweighted = noise_model.apply_weights(observations, model)
        if np.abs(reweighted.weights / model.observations.weights - 1).max() < tolerance:
            break
        model = yield from selected_model.fit(reweighted)
    return model


def _refit_by_odr(
    selected_model: SelectedModel,
    model: FittedModel,
    observations: Observations,
    variance_function: EffectiveVariance,
    x_sigma: FloatArray,
) -> Job[tuple[FittedModel, EffectiveVariance]]:
    """Refit `model` by orthogonal distance regression, or keep it if that diverges. `uses_odr` records which."""
    y_variance = variance_function.y_variance
    if isinstance(y_variance, KnownVariance):
        y_variance = KnownVariance(observations)
    y_variances = variance_function.y_variance_scale * y_variance.compute_row_variances(observations, model)
    odr_model = yield from fit_odr(OdrProblem(observations, x_sigma, y_variances), model, selected_model.fit)
    return odr_model or model, replace(variance_function, y_variance=y_variance, uses_odr=odr_model is not None)


def _refit_by_gls(
    selected_model: SelectedModel, model: FittedModel, subset: RowSubset, autocorrelation: Autocorrelation
) -> Job[FittedModel]:
    """Refit `model` by generalized least squares.

    Shifting y along the Jacobian by the change in the coefficients makes weighted least squares reproduce that fit.
    """
    observations = subset.observations
    coefficient_shift = (yield from fit_gls(model, subset, autocorrelation)).coefficient_shift
    y_shifts = [
        coefficient_shift @ model.compute_whitened_jacobian(observations.x[:, block])
        for block in iterate_row_blocks(0, len(observations), len(coefficient_shift))
    ]
    return (yield from selected_model.fit(replace(observations, y=observations.y + np.concatenate(y_shifts))))


def _fit_under_noise_model(
    dataset: Dataset, subset: RowSubset, selected_model: SelectedModel
) -> Job[tuple[FittedModel, Observations, NoiseModel]]:
    """Fit `selected_model` to `subset` by the method that its noise model calls for.

    Returns:
        The model, the observations with the final weights, and the noise model updated for these rows and this fit.
    """
    observations, noise_model = subset.observations, selected_model.noise_model
    if isinstance(noise_model.variance_function, KnownVariance):
        noise_model = replace(noise_model, variance_function=KnownVariance(observations))
    model = yield from selected_model.fit(noise_model.apply_weights(observations))
    if isinstance(noise_model.variance_function, EffectiveVariance) and dataset.x_sigma is not None:
        model, variance_function = yield from _refit_by_odr(
            selected_model, model, observations, noise_model.variance_function, dataset.x_sigma[subset.row_indices]
        )
        noise_model = replace(noise_model, variance_function=variance_function, pilot_model=model)
    elif noise_model.variance_function.depends_on_fit and not noise_model.is_estimated:
        model = yield from _refit_by_irls(selected_model, model, observations, noise_model)
        noise_model = replace(noise_model, pilot_model=model)
    observations = replace(observations, explicit_weights=model.observations.explicit_weights)
    if noise_model.autocorrelation and should_use_gls(model, noise_model):
        weighted_subset = replace(subset, observations=observations)
        model = yield from _refit_by_gls(selected_model, model, weighted_subset, noise_model.autocorrelation)
    return model, observations, noise_model


def fit_selected_model(
    dataset: Dataset,
    subset: RowSubset,
    selected_model: SelectedModel,
    *,
    absolute_sigma: bool,
    adjust_for_misspecification: bool,
    reference_family: ModelFamily | None = None,
) -> Job[FitResult]:
    """Fit the final model, and estimate its uncertainty.

    Args:
        dataset: The dataset that `subset` belongs to.
        subset: The rows to fit.
        selected_model: The family, complexity and noise model.
        absolute_sigma: Whether the dataset's σ of y or of x is the true noise SD. It is ignored if there is neither.
        adjust_for_misspecification: Whether to widen the intervals for a pattern in the residuals.
        reference_family: A more flexible family, with which that adjustment estimates the bias if it finds no pattern.
    """
    fit_job = _fit_under_noise_model(dataset, subset, selected_model)
    model, observations, noise_model = yield from scale_progress(fit_job, 0, 0.7)
    # A generalized fit holds shifted responses, so its residuals must be taken from the observed ones.
    uses_gls = should_use_gls(model, noise_model)
    rss = float(model.compute_residuals(observations) ** 2 @ observations.weights) if uses_gls else model.rss
    fitted_subset = replace(subset, observations=observations if uses_gls else model.observations)

    absolute_sigma = absolute_sigma and (dataset.column_settings.weighting == "sigma" or dataset.x_sigma is not None)
    uncertainty_job = estimate_uncertainty(model, fitted_subset, noise_model, absolute_sigma=absolute_sigma)
    uncertainty = yield from scale_progress(uncertainty_job, 0.7, 0.9)
    has_correlated_noise = uncertainty.between_level_variance or noise_model.gls_statistics
    if adjust_for_misspecification and not absolute_sigma and not has_correlated_noise:
        uncertainty = inflate_for_residual_autocorrelation(uncertainty, model, fitted_subset, noise_model)
        if reference_family and uncertainty.variance_inflation == 1:
            squared_bias = yield from scale_progress(estimate_squared_bias(model, reference_family), 0.9, 1)
            uncertainty = replace(uncertainty, squared_bias=squared_bias)
    if isinstance(noise_model.variance_function, EffectiveVariance) and not noise_model.variance_function.uses_odr:
        uncertainty = replace(uncertainty, note=join_sentences(uncertainty.note, ODR_NOT_CONVERGED_NOTE))
    bootstrap_models: tuple[FittedModel, ...] = ()
    if not model.family.capabilities.has_jacobian and np.isfinite(uncertainty.reading_variance):
        bootstrap_job = fit_bootstrap_models(model, fitted_subset, noise_model, uncertainty)
        bootstrap_models = yield from scale_progress(bootstrap_job, 0.9, 1)

    row_mask = None
    if len(subset) < len(dataset.observations):
        row_mask = np.zeros(len(dataset.observations), bool)
        row_mask[subset.row_indices] = True
    return FitResult(
        dataset=dataset,
        row_mask=row_mask,
        observations=observations,
        model=model,
        rss=rss,
        noise_model=noise_model,
        uncertainty=uncertainty,
        model_uncertainty=selected_model.model_uncertainty,
        bootstrap_models=bootstrap_models,
    )

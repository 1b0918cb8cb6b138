"""The evidence for the noise model: the magnitude of the residuals and their autocorrelation."""

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.graph.node import node
from engine.inference.misspecification import compute_autocorrelations, compute_residuals_sorted_by_x
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Band, Bars, Chart, Line, ReferenceLine, compute_limits, has_wide_dynamic_range
from engine.presentation.data.fitted_rows import get_final_model_slice, get_fitted_row_keys
from engine.presentation.data.scatter import ScatterGroup, build_scatter_layers, compute_scatter_limits

MAX_LAG = 30
MAX_AUTOCORRELATION_ROW_COUNT = 200_000


@node(key="noise_size")
def plot_absolute_residuals(context: Context) -> Chart:
    """Plot the absolute residuals against the predictor in view, with the SD that the noise model predicts."""
    fit_result, predictor_slice = pipeline.get_fit_result(context), get_final_model_slice(context)
    point_layers = build_scatter_layers(
        predictor_slice.to_axis_positions(fit_result.observations.x),
        np.abs(fit_result.model.compute_residuals(fit_result.observations)),
        [ScatterGroup("train", "Rows", np.ones(len(fit_result.observations), bool))],
        get_fitted_row_keys(context),
        (predictor_slice.is_log, False),
    )
    grid = predictor_slice.build_grid()
    sd = np.sqrt(fit_result.compute_reading_variance(predictor_slice.to_predictor_values(grid)))
    label = f"Fitted SD {predictor_slice.fixed_predictors_text}".strip()
    sd_line = Line(grid, sd, "fit", label, has_markers=bool(predictor_slice.predictor.levels))
    x_limits, (_, y_max) = compute_scatter_limits(point_layers, sd)
    is_log_y = predictor_slice.is_log and bool(np.isfinite(sd).all()) and has_wide_dynamic_range(sd)
    y_limits = compute_limits(sd.min() / 10, y_max, is_log=True) if is_log_y else (-0.03 * y_max, y_max)
    return Chart(
        "The size of the noise",
        predictor_slice.build_axis(x_limits),
        Axis("|Residual|", y_limits, is_log=is_log_y),
        (*point_layers, sd_line),
    )


def _get_ordered_residuals(context: Context) -> tuple[FloatArray, str]:
    """Return the residuals in the order that their autocorrelation applies to, and the name of that order."""
    fit_result = pipeline.get_fit_result(context)
    observations, noise_model = fit_result.observations, fit_result.noise_model
    if len(observations.x) == 1 and (
        not noise_model.autocorrelation or noise_model.autocorrelation.x_ranks is not None
    ):
        residuals = compute_residuals_sorted_by_x(fit_result.model, observations, noise_model)
        if len(residuals) >= 10:
            return residuals, "x"
    return pipeline.get_diagnostics(context).standardized_residuals, "the file"


@node(key="autocorrelation")
def plot_autocorrelation(context: Context) -> Chart | None:
    """Plot the correlogram of the residuals, with the band of ±2/√n for white noise and any fitted AR(1) model."""
    residuals, order_name = _get_ordered_residuals(context)
    row_count = min(len(residuals), MAX_AUTOCORRELATION_ROW_COUNT)
    if (max_lag := min(MAX_LAG, row_count // 3)) < 2:
        return None
    lags, correlations = np.arange(1.0, max_lag + 1), compute_autocorrelations(residuals[:row_count], max_lag)
    x_limits, threshold = (0.4, max_lag + 0.6), 2 / row_count**0.5
    autocorrelation = pipeline.get_fit_result(context).noise_model.autocorrelation
    return Chart(
        "Autocorrelation",
        Axis(f"Rows apart in {order_name}", x_limits, has_integer_ticks=True),
        Axis("Correlation", compute_limits(correlations, -threshold, 1.0)),
        (
            Band(np.array(x_limits), np.full(2, -threshold), np.full(2, threshold), "noise", "Chance"),
            ReferenceLine(0, "quiet"),
            Bars(lags, correlations, "train", "Residuals", width=0.5),
            *([Line(lags, autocorrelation.rho**lags, "fit", "Fitted")] if autocorrelation else []),
        ),
    )

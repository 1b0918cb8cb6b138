"""Plots of the final model and its residual diagnostics."""

import re
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from engine import limits, pipeline
from engine.arrays import BoolArray, FloatArray, select_rows
from engine.data.predictors import Predictor
from engine.data.user_input import PredictionQuery, parse_query
from engine.errors import require
from engine.formatting import capitalize_first, format_number, format_percent, format_with_uncertainty
from engine.graph.node import node
from engine.inference.prediction import predict_with_intervals
from engine.inference.result import FitResult
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Annotation,
    Axis,
    Band,
    Chart,
    ExtrapolationShading,
    Layer,
    Line,
    Points,
    ReferenceLine,
    compute_limits,
)
from engine.plotting.rich_text import parse_markup
from engine.plotting.styles import ROLE_CYCLE, GroupRole, SeriesRole
from engine.presentation.data.fitted_rows import (
    get_final_model_slice,
    get_fitted_line_numbers,
    get_fitted_row_keys,
)
from engine.presentation.data.scatter import (
    PredictorSlice,
    ScatterGroup,
    build_outlier_rings,
    build_response_axis,
    build_response_layers,
    build_scatter_layers,
    compute_scatter_limits,
    get_excluded_scatter_group,
)
from engine.presentation.inference.equation_annotation import build_equation_annotations
from engine.presentation.model_selection.plots import build_predicted_vs_observed_chart, build_true_function_lines

EFFECTIVE_DOSE_PATTERN = re.compile(r"ec(\d[\d.]*)")
"""Matches parameter names such as "ec50"."""


@dataclass(frozen=True, eq=False)
class CategorySeries:
    """The fitted rows at one level of a categorical predictor, or all of them if `group_role` is None."""

    group_role: GroupRole | None
    row_mask: BoolArray
    """Shape (len(dataset.observations),)."""
    predictor_slice: PredictorSlice


@node
def get_category_series(context: Context) -> list[CategorySeries]:
    """Return a series for each level of the first categorical predictor that is not on the axis, or else one series."""
    fit_result, full_slice = pipeline.get_fit_result(context), get_final_model_slice(context)
    row_count = len(fit_result.dataset.observations)
    is_fitted = np.ones(row_count, bool) if fit_result.row_mask is None else fit_result.row_mask
    return [
        CategorySeries(role, is_fitted & level_mask, level_slice)
        for role, level_mask, level_slice in full_slice.split_by_category()
    ] or [CategorySeries(None, is_fitted, full_slice)]


@node
def get_final_model_point_layers(context: Context) -> list[Layer]:
    """Return the scatter layers of the fitted rows, by category, and of the excluded rows."""
    groups = [
        ScatterGroup(series.group_role or "train", "" if series.group_role else "Data", series.row_mask)
        for series in get_category_series(context)
    ]
    return build_response_layers(
        get_final_model_slice(context),
        [*groups, get_excluded_scatter_group(context)],
        None if pipeline.get_simulation(context) else pipeline.get_dataset(context).row_keys,
    )


def _build_curve(context: Context, series: CategorySeries, grid: FloatArray) -> tuple[list[Band], Line, BoolArray]:
    """Return the bands and the line of `series` at the positions `grid`, and a mask of the extrapolated positions."""
    fit_result, settings = pipeline.get_fit_result(context), context.read_project(lambda project: project.inference)
    predictor_slice = series.predictor_slice
    role: SeriesRole = series.group_role or "fit"
    predictions = predict_with_intervals(fit_result, predictor_slice.to_predictor_values(grid), settings)
    level = format_percent(settings.confidence_level)
    confidence_band = Band(
        grid,
        predictions.confidence_lower,
        predictions.confidence_upper,
        role,
        f"{level} confidence",
        opacity=0.25,
        series_key="confidence",
    )
    line = Line(grid, predictions.y, role, has_markers=bool(predictor_slice.predictor.levels))
    if series.group_role:  # The prediction bands of several categories would obscure each other.
        return [confidence_band], line, predictions.is_extrapolated
    prediction_band = Band(
        grid,
        predictions.prediction_lower,
        predictions.prediction_upper,
        role,
        f"{level} prediction" + (f" (mean of {settings.reading_count})" if settings.reading_count > 1 else ""),
        opacity=0.14,
        series_key="prediction",
    )
    label = capitalize_first(f"{fit_result.model.name} {predictor_slice.fixed_predictors_text}".strip())
    return [prediction_band, confidence_band], replace(line, label=label), predictions.is_extrapolated


def _build_extrapolation_shading(
    predictor_slice: PredictorSlice, grid: FloatArray, is_interpolated: BoolArray
) -> list[Layer]:
    """Return a layer that shades the positions of `grid` that are not `is_interpolated`, if there are any."""
    if predictor_slice.predictor.levels or is_interpolated.all():
        return []
    data_range = (
        predictor_slice.observed_range
        if predictor_slice.has_single_predictor
        else compute_limits(grid[is_interpolated], margin=0)
    )
    return [ExtrapolationShading(data_range if is_interpolated.any() else (grid[0], grid[0]))]


def _build_outlier_layers(context: Context, predictor_slice: PredictorSlice, grid: FloatArray) -> list[Layer]:
    """Return rings around the outliers and the curve that is fitted without them, if there are any."""
    if not (inlier_fit := pipeline.get_inlier_fit_result(context)):
        return []
    indices, y = inlier_fit.noise_model.outlier_indices, inlier_fit.predict(predictor_slice.to_predictor_values(grid))
    return [
        *build_outlier_rings(predictor_slice, indices),
        Line(grid, y, "test", "Without it" if len(indices) == 1 else "Without them", series_key="clean"),
    ]


def _build_tied_degree_lines(context: Context, predictor_slice: PredictorSlice, grid: FloatArray) -> list[Line]:
    """Return the curves of the degrees that validate about as well as the selected one."""
    x, to_original_scale = predictor_slice.to_predictor_values(grid), predictor_slice.dataset.to_original_scale
    return [
        Line(
            grid,
            to_original_scale(pipeline.get_tied_fit_path(context).get_model(degree).predict(x)),
            role,
            f"Degree {degree}",
        )
        for degree, role in zip(pipeline.get_tied_degrees(context), ROLE_CYCLE, strict=False)
    ]


def _build_parameter_annotation(name: str, value: float, standard_error: float) -> Annotation:
    estimate, match = format_with_uncertainty(value, standard_error), EFFECTIVE_DOSE_PATTERN.fullmatch(name)
    return Annotation(name, parse_markup(f"EC_{{{match[1]}}} = {estimate}") if match else f"{name} = {estimate}")


def _build_estimate_annotations(fit_result: FitResult) -> list[Annotation]:
    """Return annotations of R² and, for a family without a complexity path, of each parameter."""
    annotations = [Annotation("R²", f"R² = {format_number(fit_result.r_squared)}")]
    if not fit_result.model.family.capabilities.has_path:
        values, errors = fit_result.parameters.values.tolist(), fit_result.standard_errors.tolist()
        annotations += map(_build_parameter_annotation, fit_result.parameters.names, values, errors, strict=True)
    return annotations


def _read_extrapolation_limit(context: Context, predictor: Predictor) -> float | None:
    """Return the value of `predictor` that the user extends the curve to, if any."""
    text = context.read_view(lambda view: view.extrapolation_limit_text)
    if not text or predictor.levels:
        return None
    limit = float(parse_query(PredictionQuery(text=text), [replace(predictor, first_feature_index=0)])[0, 0])
    require(
        abs(limit) <= limits.MAX_MAGNITUDE,
        f"The curve cannot be extended to “{text}”. Type a value of {predictor.name}.",
    )
    return limit


@node(key="final_model")
def plot_final_model(context: Context) -> Chart:
    """Plot the final model with its confidence and prediction bands over the data, extended as the view requests."""
    fit_result, predictor_slice = pipeline.get_fit_result(context), get_final_model_slice(context)
    point_layers = get_final_model_point_layers(context)
    margin = context.read_view(lambda view: view.extrapolation_percent) / 100
    limit = _read_extrapolation_limit(context, predictor_slice.predictor)
    grid, is_extended = predictor_slice.build_extended_grid(margin, limit), margin != 0 or limit is not None
    bands_by_series, fit_lines, extrapolation_masks = zip(
        *(_build_curve(context, series, grid) for series in get_category_series(context)), strict=True
    )
    bands, is_interpolated = list(chain(*bands_by_series)), ~np.logical_and.reduce(extrapolation_masks)
    lines = [*(_build_tied_degree_lines(context, predictor_slice, grid) if is_extended else []), *fit_lines]

    x_limits, (y_min, y_max) = compute_scatter_limits(point_layers)
    band_edges = [edge[is_interpolated] for band in bands for edge in (band.y_lower, band.y_upper)]
    # Extrapolated curves can diverge. Clipping at one data range shows that they do, without flattening the data.
    curve_y = np.concatenate([*(line.y for line in lines), *band_edges])
    y_limits = compute_limits(y_min, y_max, curve_y.clip(y_min - (y_max - y_min), y_max + (y_max - y_min)), margin=0.01)
    return Chart(
        f"Final model: {fit_result.model.name}",
        predictor_slice.build_axis(compute_limits(*x_limits, grid, margin=0), grid if is_extended else grid[:0]),
        build_response_axis(fit_result.dataset, y_limits, point_layers),
        (
            *_build_extrapolation_shading(predictor_slice, grid, is_interpolated),
            *bands,
            *point_layers,
            *(build_true_function_lines(context, grid)[:1] if predictor_slice.has_single_predictor else []),
            *_build_outlier_layers(context, predictor_slice, grid),
            *lines,
        ),
        annotations=(*build_equation_annotations(context), *_build_estimate_annotations(fit_result)),
    )


def _build_diagnostic_layers(context: Context, x: FloatArray, y: FloatArray, *, is_log_x: bool = False) -> list[Layer]:
    """Return the scatter layers of one point per fitted row, by category, with rings around the influential rows."""
    indices, is_fitted = (
        pipeline.get_diagnostics(context).influential_indices,
        pipeline.get_fit_result(context).row_mask,
    )
    groups = [
        ScatterGroup(series.group_role or "train", "", select_rows(series.row_mask, is_fitted))
        for series in get_category_series(context)
    ]
    return [
        *build_scatter_layers(x, y, groups, get_fitted_row_keys(context), (is_log_x, False)),
        Points(x[indices], y[indices], "flag", "Influential", is_highlight=True),
    ]


def _build_residual_chart(
    context: Context, x_name: str, x: FloatArray, predictor_slice: PredictorSlice | None = None
) -> Chart:
    """Plot the standardized residuals against `x`, on the axis of `predictor_slice` or else on a linear axis."""
    residuals = pipeline.get_diagnostics(context).standardized_residuals
    layers = _build_diagnostic_layers(context, x, residuals, is_log_x=bool(predictor_slice and predictor_slice.is_log))
    x_limits, y_limits = compute_scatter_limits(layers, np.array([-2.0, 2.0]))
    return Chart(
        f"Residuals by {x_name}",
        predictor_slice.build_axis(x_limits)
        if predictor_slice
        else Axis(x_name.capitalize(), x_limits, has_integer_ticks=bool((x[:99] % 1 == 0).all())),
        Axis("Standardised residual", y_limits),
        (ReferenceLine(0, "quiet"), *layers),
    )


@node(key="residuals_by_x")
def plot_residuals_vs_predictor(context: Context) -> Chart:
    """Plot the standardized residuals against the predictor in view."""
    predictor_slice = get_final_model_slice(context)
    positions = predictor_slice.to_axis_positions(predictor_slice.observations.x)
    return _build_residual_chart(context, predictor_slice.predictor.name, positions, predictor_slice)


@node(key="residuals_by_fit")
def plot_residuals_vs_fitted(context: Context) -> Chart:
    """Plot the standardized residuals against the fitted values."""
    return _build_residual_chart(context, "fitted value", pipeline.get_diagnostics(context).fitted_values)


@node(key="residuals_by_order")
def plot_residuals_vs_order(context: Context) -> Chart:
    """Plot the standardized residuals against the line numbers of the file."""
    chart = _build_residual_chart(context, "line of the file", get_fitted_line_numbers(context).astype(np.float64))
    return replace(chart, title="Residuals in file order")


@node(key="final_predicted_observed")
def plot_predicted_vs_observed(context: Context) -> Chart | None:
    """Plot the fitted against the observed values, if there are several predictors."""
    fit_result = pipeline.get_fit_result(context)
    if len(fit_result.dataset.predictors) == 1:
        return None
    observed = fit_result.dataset.to_original_scale(fit_result.observations.y)
    layers = _build_diagnostic_layers(context, observed, pipeline.get_diagnostics(context).fitted_values)
    return build_predicted_vs_observed_chart("Predicted against observed", fit_result.dataset.y_title, layers)


@node(key="normal_quantiles")
def plot_normal_qq(context: Context) -> Chart:
    """Plot the quantiles of the standardized residuals against those of the standard normal distribution."""
    diagnostics = pipeline.get_diagnostics(context)
    x, y = diagnostics.normal_quantiles, diagnostics.residual_quantiles
    diagonal = np.array(compute_limits(x))
    return Chart(
        "Normal Q–Q plot",
        Axis("Normal quantile", compute_limits(x)),
        Axis("Standardised residual", compute_limits(x, y)),
        (Line(diagonal, diagonal, "truth", "Normal noise"), Points(x, y, "train", "Residuals")),
    )

"""Plots of the fits, residuals, accuracies and parameters of all groups, and the control chart of runs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.formatting import capitalize_first, join_with_and
from engine.graph.node import node
from engine.models.base import FittedModel
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Chart, Line, Points, ReferenceLine, build_log_axis, compute_limits
from engine.presentation.calibration.plots import plot_accuracy
from engine.presentation.data.fitted_rows import get_final_model_slice, get_fitted_row_keys
from engine.presentation.data.scatter import PredictorSlice, compute_scatter_limits
from engine.presentation.file_names import PlotNode
from engine.presentation.groups.accessors import format_grouping_title, get_fit_results
from engine.presentation.groups.scatter_plots import (
    MAX_DISTINCT_GROUP_STYLE_COUNT,
    assign_group_roles,
    build_group_scatter_chart,
    build_group_scatter_layers,
    get_group_slice,
    plot_grouped_data,
)
from engine.presentation.inference.plots import plot_final_model, plot_residuals_vs_predictor
from engine.presentation.inference.tables import format_confidence_level
from engine.presentation.model_selection.plots import plot_data

GROUP_CURVE_POINT_COUNT = 120


def _select_common_slice(context: Context) -> PredictorSlice:
    """Return the slice that defines the x axis of all groups. It is logarithmic if that of most groups is."""
    slices = [get_final_model_slice(context.for_group(name)) for name in pipeline.get_fitted_group_names(context)]
    log_slices = [predictor_slice for predictor_slice in slices if predictor_slice.is_log]
    return log_slices[0] if 2 * len(log_slices) > len(slices) else replace(slices[0], is_log=False)


def _predict_on_grid(model: FittedModel, predictor_slice: PredictorSlice) -> tuple[FloatArray, FloatArray]:
    """Return axis positions that span the rows of `model`, and its predictions there in the units of the file."""
    model_slice = replace(predictor_slice, observations=model.observations)
    positions = model_slice.build_grid(point_count=GROUP_CURVE_POINT_COUNT)
    return positions, model_slice.dataset.to_original_scale(model.predict(model_slice.to_predictor_values(positions)))


def _build_group_fit_chart(context: Context, title: str, models: Mapping[str, FittedModel]) -> Chart:
    """Return a chart of the rows of all groups, with a line for each of `models`, which are keyed by group name."""
    common_slice, roles = _select_common_slice(context), assign_group_roles(context)
    slices = {name: replace(get_group_slice(context.for_group(name)), is_log=common_slice.is_log) for name in models}
    lines = [Line(*_predict_on_grid(model, slices[name]), roles[name]) for name, model in models.items()]
    if len(roles) > MAX_DISTINCT_GROUP_STYLE_COUNT:
        # A single layer, with a NaN after each curve, is drawn much faster than one layer per group.
        x = np.concatenate([np.append(line.x, np.nan) for line in lines])
        y = np.concatenate([np.append(line.y, np.nan) for line in lines])
        lines = [Line(x, y, "fit", "Curves", is_faint=True)]
    return build_group_scatter_chart(context, title, common_slice, lines)


@node(key="all_curves")
def plot_group_fits(context: Context) -> Chart | None:
    """Plot the final model of each group over the data."""
    if not pipeline.get_group_columns(context):
        return None
    models = {name: fit_result.model for name, fit_result in get_fit_results(context).items()}
    return _build_group_fit_chart(context, f"One curve for each {format_grouping_title(context)}", models)


@node(key="compared_curves")
def plot_group_comparison(context: Context) -> Chart | None:
    """Plot the fit of each group in the common form, and the single fit to all groups pooled."""
    if not pipeline.get_group_columns(context):
        return None
    comparison = pipeline.get_group_comparison(context)
    estimates = zip(comparison.group_names, comparison.reported_fit.estimates, strict=True)
    chart = _build_group_fit_chart(
        context,
        f"Sharing {join_with_and(comparison.shared_parameter_titles)}" if comparison.shared_fit else "Separate curves",
        {name: estimate.model for name, estimate in estimates},
    )
    x, y = _predict_on_grid(comparison.pooled_fit.estimates[0].model, _select_common_slice(context))
    return replace(chart, layers=(*chart.layers, Line(x, y, "truth", "One curve for all")))


def _build_residual_points(group_context: Context) -> Points:
    """Return the standardized residuals of one group's final model, along the predictor in view."""
    x = get_final_model_slice(group_context).to_axis_positions(pipeline.get_fit_result(group_context).observations.x)
    residuals = pipeline.get_diagnostics(group_context).standardized_residuals
    return Points(x, residuals, "train", row_keys=get_fitted_row_keys(group_context))


@node(key="all_residuals")
def plot_group_residuals(context: Context) -> Chart | None:
    """Plot the standardized residuals of all groups against the predictor in view."""
    if not pipeline.get_group_columns(context):
        return None
    common_slice, names = _select_common_slice(context), pipeline.get_fitted_group_names(context)
    points_by_group = {name: [_build_residual_points(context.for_group(name))] for name in names}
    points = build_group_scatter_layers(context, points_by_group, (common_slice.is_log, False))
    x_limits, y_limits = compute_scatter_limits(points, np.array([-2.0, 2.0]))
    return Chart(
        "Residuals of all groups",
        common_slice.build_axis(x_limits, *(layer.x for (layer,) in points_by_group.values())),
        Axis("Standardised residual", y_limits),
        (ReferenceLine(0, "quiet"), *points),
    )


def _merge_axes(*axes: Axis) -> Axis:
    """Return the first of `axes`, with limits that contain those of all of them."""
    return replace(axes[0], limits=compute_limits(*(np.array(axis.limits) for axis in axes), margin=0))


@node(key="all_accuracies")
def plot_group_accuracies(context: Context) -> Chart | None:
    """Overlay the accuracy plots of all groups. The acceptance limits are drawn only if all groups have the same."""
    charts = {name: chart for name, chart in pipeline.map_groups(context, plot_accuracy).items() if chart}
    if not charts:
        return None
    x_axis = _merge_axes(*(chart.x_axis for chart in charts.values()))
    points_by_group = {
        name: [layer for layer in chart.layers if isinstance(layer, Points) and not layer.is_highlight]
        for name, chart in charts.items()
    }
    all_layers = [layer for chart in charts.values() for layer in chart.layers]
    limit_lines = {(layer.x.tobytes(), layer.y.tobytes()): layer for layer in all_layers if isinstance(layer, Line)}
    if highlights := [layer for layer in all_layers if isinstance(layer, Points) and layer.is_highlight]:
        x, y = np.concatenate([layer.x for layer in highlights]), np.concatenate([layer.y for layer in highlights])
        highlights = [replace(highlights[0], x=x, y=y)]
    return Chart(
        "Accuracy of the standards and QCs",
        x_axis,
        _merge_axes(*(chart.y_axis for chart in charts.values())),
        (
            ReferenceLine(100, "quiet"),
            *(limit_lines.values() if len(limit_lines) == 1 else ()),
            *build_group_scatter_layers(context, points_by_group, (x_axis.is_log, False)),
            *highlights,
        ),
    )


@node(key="parameter_by_group")
def plot_parameter_by_group(context: Context) -> Chart | None:
    """Plot one parameter by group, with confidence intervals: the one in view, or else that with the lowest p-value."""
    if not (pipeline.get_group_columns(context) and (all_contrasts := pipeline.get_contrasts(context))):
        return None
    viewed_title = context.read_view(lambda view: view.control_chart_quantity)
    contrasts = min(
        all_contrasts,
        key=lambda entry: (entry.parameter_title != viewed_title, np.fmin.reduce(entry.p_value, initial=1)),
    )
    names, roles = pipeline.get_group_comparison(context).group_names, assign_group_roles(context)
    title, (values, lower, upper) = contrasts.parameter_title, contrasts.value
    layer_count = len(names) if len(roles) <= MAX_DISTINCT_GROUP_STYLE_COUNT else 1
    points = [
        Points(subset.astype(float), values[subset], roles[names[subset[0]]], error_bars=(lower[subset], upper[subset]))
        for subset in np.split(np.arange(len(names)), layer_count)
    ]
    is_log = values.min() > 0 and values.max() > 30 * values.min()
    return Chart(
        f"{title}, with its {format_confidence_level(context)} interval",
        Axis(format_grouping_title(context), (-0.5, len(names) - 0.5), category_labels=tuple(names)),
        build_log_axis(title, values, lower, upper) if is_log else Axis(title, compute_limits(values, lower, upper)),
        (ReferenceLine(values[contrasts.reference_index], "quiet"), *points),
    )


@node(key="control_chart")
def plot_control_chart(context: Context) -> Chart | None:
    """Plot one quantity over the runs: the one in view, or else that whose drift has the lowest p-value."""
    if not ((timeline := pipeline.get_timeline(context)) and (control_charts := pipeline.get_control_charts(context))):
        return None
    viewed_name = context.read_view(lambda view: view.control_chart_quantity)
    control_chart = min(control_charts, key=lambda entry: (entry.quantity_name != viewed_name, entry.slope_p_value))
    times, values, is_outside = control_chart.times, control_chart.values, control_chart.is_out_of_control
    lower_limit, upper_limit = control_chart.control_limits
    return Chart(
        "Control chart",
        Axis(
            "Date" if timeline.time_encoding else "Run",
            compute_limits(times, margin=0.03),
            time_encoding=timeline.time_encoding,
            has_integer_ticks=not timeline.time_encoding,
        ),
        Axis(capitalize_first(control_chart.quantity_name), compute_limits(values, lower_limit, upper_limit)),
        (
            ReferenceLine(control_chart.center_line, "quiet", "Mean"),
            ReferenceLine(lower_limit, "flag", "Control limits", series_key="limits"),
            ReferenceLine(upper_limit, "flag", series_key="limits"),
            Line(times, values, "train", "Runs", has_markers=True),
            Line(times, control_chart.trend_line, "fit", "Trend"),
            Points(times[is_outside], values[is_outside], "flag", "Outside the limits", is_highlight=True),
        ),
    )


ALL_GROUPS_PLOTS: tuple[PlotNode, ...] = (
    plot_group_fits,
    plot_group_residuals,
    plot_group_accuracies,
    plot_group_comparison,
    plot_parameter_by_group,
    plot_control_chart,
)
"""The plots that are exported for all groups together. Each gives None if the data have no groups."""
ALL_GROUPS_VARIANTS: frozendict[PlotNode, PlotNode] = frozendict(
    {
        plot_data: plot_grouped_data,
        plot_final_model: plot_group_fits,
        plot_residuals_vs_predictor: plot_group_residuals,
        plot_accuracy: plot_group_accuracies,
    }
)
"""The plot of all groups that corresponds to a plot of one group."""


def with_all_groups_variant(plot: PlotNode) -> PlotNode:
    """Return a node that gives `plot`, or its variant for all groups if it has one and all groups are in view."""
    return pipeline.make_group_switch(plot, ALL_GROUPS_VARIANTS[plot]) if plot in ALL_GROUPS_VARIANTS else plot

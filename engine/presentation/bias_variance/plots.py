"""Plots of bias and variance against model complexity, and against the position along x."""

from collections.abc import Sequence

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.bias_variance.decomposition import BiasVarianceDecomposition
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Axis,
    Band,
    Bars,
    Chart,
    ExtrapolationShading,
    Layer,
    Line,
    Points,
    ReferenceLine,
    build_cursor_line,
    build_line_collection,
    compute_limits,
)
from engine.plotting.styles import SeriesRole
from engine.presentation.bias_variance.labels import get_displayed_model_name, get_reference_fit_caveat
from engine.presentation.bias_variance.pointwise import (
    format_cursor_label,
    get_cursor_position,
    get_decomposition_at_cursor,
    get_displayed_complexity_index,
    get_evaluation_grid,
    get_pointwise_decomposition,
)
from engine.presentation.model_selection.axes import (
    build_complexity_axis,
    compute_error_limits,
    get_log_response_suffix,
    overlay_pinned_lines,
)

MAX_PLOTTED_FIT_COUNT = 30


def _build_component_bar_chart(context: Context, decomposition: BiasVarianceDecomposition) -> Chart:
    """Return a bar chart of noise, squared bias and variance, for a family with a single candidate."""
    roles: tuple[SeriesRole, ...] = ("noise", "bias", "variance")
    errors = np.array([decomposition.noise_variance, decomposition.squared_bias[0], decomposition.variance[0]])
    return Chart(
        f"The error of {get_displayed_model_name(context)}",
        Axis("Part of the error", (-0.6, 2.6), category_labels=("Noise", "Bias²", "Variance")),
        Axis(f"Expected squared error{get_log_response_suffix(context)}", (0, 1.1 * max(errors) or 1.0)),
        tuple(Bars(np.array([float(index)]), errors[[index]], role) for index, role in enumerate(roles)),
        get_reference_fit_caveat(context),
    )


def _build_component_layers(
    decomposition: BiasVarianceDecomposition,
    positions: FloatArray,
    squared_bias: FloatArray,
    total_error: FloatArray,
    *,
    is_stacked: bool,
) -> list[Layer]:
    """Return layers for the error components, as stacked bands or as lines. Arrays have shape (candidate_count,)."""
    components, standard_errors = decomposition.estimated_components, decomposition.standard_errors
    is_nested = decomposition.fit_path.family.capabilities.is_nested

    def build_line(values: FloatArray, standard_error: FloatArray | None, role: SeriesRole, label: str) -> Line:
        """Return a line that has markers and error bars only if the positions are discrete degrees."""
        bounds = None if standard_error is None or not is_nested else (values - standard_error, values + standard_error)
        return Line(positions, values, role, label, has_markers=is_nested, error_bars=bounds)

    if is_stacked:
        noise = np.full(len(positions), decomposition.noise_variance)
        layers: list[Layer] = [
            Band(positions, 0 * noise, noise, "noise", "Noise", 0.25),
            Band(positions, noise, noise + squared_bias, "bias", "Bias²", 0.65),
            Band(positions, noise + squared_bias, total_error, "variance", "Variance", 0.45),
        ]
    else:
        layers = [
            ReferenceLine(decomposition.noise_variance, "noise", "Noise"),
            build_line(squared_bias, standard_errors.squared_bias if standard_errors else None, "bias", "Bias²"),
            build_line(
                components.variance, standard_errors.variance if standard_errors else None, "variance", "Variance"
            ),
        ]
    layers += [
        build_line(
            total_error,
            standard_errors.prediction_error if standard_errors else None,
            "total",
            "Error on a fresh label",
        ),
        Line(positions, components.training_error.clip(min=0), "train", "Expected training error"),
    ]
    if exact := decomposition.exact_components:
        curves = (
            [exact.prediction_error] if is_stacked else [exact.squared_bias, exact.variance, exact.prediction_error]
        )
        layers.append(
            Points(np.tile(positions, len(curves)), np.concatenate(curves), "truth", "Exact", has_small_markers=True)
        )
    return layers


@node(key="bias_variance")
def plot_bias_variance(context: Context) -> Chart:
    """Plot the components of the expected error against the complexity of the family in view."""
    decomposition = pipeline.get_bias_variance(context)
    capabilities, components = decomposition.fit_path.family.capabilities, decomposition.estimated_components
    if not capabilities.has_path:
        return _build_component_bar_chart(context, decomposition)
    is_stacked, is_log = context.read_view(lambda view: (view.is_stacked, view.is_log_scale))
    x_axis, positions = build_complexity_axis(decomposition.fit_path)
    squared_bias = components.squared_bias.clip(min=0)
    total_error = decomposition.noise_variance + squared_bias + components.variance
    best_index = decomposition.complexity_indices.index(decomposition.best_complexity_index)
    layers = (
        build_cursor_line(positions[decomposition.complexity_indices.index(get_displayed_complexity_index(context))]),
        *_build_component_layers(decomposition, positions, squared_bias, total_error, is_stacked=is_stacked),
        Points(positions[[best_index]], total_error[[best_index]], "fit", "Best", is_highlight=True),
    )
    y_limits = compute_error_limits(
        total_error, [squared_bias, components.variance, components.training_error], is_log=is_log, max_error_ratio=4
    )
    y_axis = Axis(f"Expected squared error{get_log_response_suffix(context)}", y_limits, is_log=is_log)
    repetitions_text = f", {decomposition.repetition_count:,} repetitions" if decomposition.standard_errors else ""
    title = f"Bias and variance by {'degree' if capabilities.is_nested else 'flexibility'}{repetitions_text}"
    return overlay_pinned_lines(context, Chart(title, x_axis, y_axis, layers, get_reference_fit_caveat(context)))


def _build_pointwise_chart(context: Context, title: str, y_axis: Axis, layers: Sequence[Layer]) -> Chart:
    """Return a chart of `layers` along the evaluation grid, with the cursor and with extrapolation shaded."""
    grid = get_evaluation_grid(context)
    predictor_slice = grid.predictor_slice
    shading = [] if predictor_slice.predictor.levels else [ExtrapolationShading(predictor_slice.observed_range, "")]
    return Chart(
        f"{title} {predictor_slice.fixed_predictors_text}".strip(),
        predictor_slice.build_axis((grid.positions[0], grid.positions[-1]), grid.positions),
        y_axis,
        (*shading, build_cursor_line(get_cursor_position(context)), *layers),
        get_reference_fit_caveat(context),
    )


def _get_true_function_label(context: Context) -> str:
    return "Truth" if pipeline.get_simulation(context) else "Reference"


@node(key="repeated_fits")
def plot_repeated_fits(context: Context) -> Chart:
    """Plot fits of the candidate in view to different training sets, their mean, and the true function."""
    decomposition, grid = get_pointwise_decomposition(context), get_evaluation_grid(context)
    dataset = grid.predictor_slice.dataset
    predictions = dataset.to_original_scale(decomposition.predictions[:MAX_PLOTTED_FIT_COUNT])
    true_values, is_log = dataset.to_original_scale(decomposition.true_values), dataset.column_settings.y_scale == "log"
    layers = (
        build_line_collection(grid.positions, predictions, "variance", f"{len(predictions)} fits"),
        Line(grid.positions, dataset.to_original_scale(decomposition.mean_prediction), "fit", "Average fit"),
        Line(*grid.select_reliable_points(true_values), "truth", _get_true_function_label(context)),
    )
    y_limits = compute_limits(
        grid.mask_extrapolation(np.quantile(predictions, [0.05, 0.95], axis=0)),
        grid.select_reliable_points(grid.mask_extrapolation(true_values))[1],
        margin=0.2,
        is_log=is_log,
    )
    title = f"Repeated fits of {get_displayed_model_name(context)}"
    return _build_pointwise_chart(context, title, Axis(dataset.y_title, y_limits, is_log=is_log), layers)


@node(key="bias_variance_by_position")
def plot_pointwise_bias_variance(context: Context) -> Chart:
    """Plot the squared bias and the variance of the candidate in view along x."""
    decomposition, grid = get_pointwise_decomposition(context), get_evaluation_grid(context)
    squared_bias = decomposition.squared_bias.clip(min=0)
    layers = (
        Line(*grid.select_reliable_points(squared_bias), "bias", "Bias²"),
        Line(grid.positions, decomposition.variance, "variance", "Variance"),
    )
    _, max_error = compute_limits(
        grid.select_reliable_points(grid.mask_extrapolation(squared_bias))[1],
        grid.mask_extrapolation(decomposition.variance),
        1e-9 * pipeline.get_bias_variance(context).noise_variance,
        margin=0,
    )
    y_axis = Axis(f"Squared error{get_log_response_suffix(context)}", (-0.03 * max_error, 1.6 * max_error))
    title = f"Where {get_displayed_model_name(context)} errs"
    return overlay_pinned_lines(context, _build_pointwise_chart(context, title, y_axis, layers))


def build_histogram_bars(values: FloatArray, role: SeriesRole, label: str) -> Bars:
    """Return a histogram of the finite `values`, with √len(values) bins but at least 5 and at most 30."""
    counts, edges = np.histogram(values, int(np.clip(np.sqrt(len(values)), 5, 30)), compute_limits(values, margin=1e-6))
    return Bars((edges[1:] + edges[:-1]) / 2, counts.astype(np.float64), role, label, 0.92 * float(edges[1] - edges[0]))


def build_histogram_chart(
    title: str, x_title: str, bars: Bars, reference_lines: Sequence[ReferenceLine], caveat: str = ""
) -> Chart:
    """Return a chart whose axes contain the histogram `bars` and the vertical `reference_lines`."""
    x_limits = compute_limits(bars.x - bars.width, bars.x + bars.width, *(line.position for line in reference_lines))
    y_axis = Axis("Count", (0, 1.1 * bars.y.max()), has_integer_ticks=True)
    return Chart(title, Axis(x_title, x_limits), y_axis, (bars, *reference_lines), caveat)


@node(key="predictions_at_x")
def plot_prediction_histogram(context: Context) -> Chart:
    """Plot a histogram of the predictions of the repeated fits at the cursor."""
    decomposition, dataset = get_decomposition_at_cursor(context), pipeline.get_dataset(context)
    predictions = dataset.to_original_scale(decomposition.predictions[:, 0])
    mean, true_value = dataset.to_original_scale(np.append(decomposition.mean_prediction, decomposition.true_values))
    return build_histogram_chart(
        f"Predictions at {format_cursor_label(context)}",
        f"Predicted {dataset.y_title}",
        build_histogram_bars(predictions[np.isfinite(predictions)], "variance", "Predictions"),
        [
            ReferenceLine(mean, "fit", "Average fit", is_vertical=True),
            ReferenceLine(true_value, "truth", _get_true_function_label(context), is_vertical=True),
        ],
        get_reference_fit_caveat(context),
    )

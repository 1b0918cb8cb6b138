"""Plots of the data, the validation curve, the polynomial in view, and the stability of the selected degree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.formatting import capitalize_first
from engine.graph.node import node
from engine.model_selection.validation_curve import Metric, compute_error_bars, convert_mse_to_metric
from engine.models.base import FittedModel
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Axis,
    Bars,
    Chart,
    Layer,
    Line,
    Points,
    ReferenceLine,
    ValueRange,
    build_cursor_line,
    compute_limits,
)
from engine.plotting.styles import SeriesRole
from engine.presentation.data.filtered_rows import get_filtered_out_points
from engine.presentation.data.scatter import (
    PredictorSlice,
    ScatterGroup,
    build_outlier_rings,
    build_predictor_slice,
    build_response_axis,
    build_response_layers,
    build_scatter_layers,
    compute_scatter_limits,
    get_data_point_layers,
    get_excluded_scatter_group,
    get_training_slice,
    get_visible_split_groups,
    should_use_log_x,
)
from engine.presentation.model_selection.axes import (
    build_degree_axis,
    compute_error_limits,
    format_metric_title,
    get_test_exposure_caveat,
    narrow_limits_to_minimum,
)

METRIC_LABELS: frozendict[Metric, str] = frozendict({"mse": "MSE", "rmse": "RMSE", "r2": "R²"})


def _build_linear_grid(x_limits: ValueRange, point_count: int) -> FloatArray:
    """Return equally spaced points across the data. The negative margin removes the padding of `x_limits`."""
    return np.linspace(*compute_limits(*x_limits, margin=-0.028), point_count)


def build_true_function_lines(context: Context, positions: FloatArray) -> list[Line]:
    """Return the lines of a simulation's true functions at the x axis `positions`. Loaded data have none."""
    simulation, x = pipeline.get_simulation(context), get_training_slice(context).to_predictor_values(positions)
    if not simulation:
        return []
    lines = [Line(positions, simulation.true_function.evaluate_or_nan(x), "truth", "Truth")]
    if simulation.test_formula:
        lines += [Line(positions, simulation.test_true_function.evaluate_or_nan(x), "test", "Truth for the test set")]
    return lines


@node(key="data")
def plot_data(context: Context) -> Chart:
    """Plot the visible rows, colored by their part of the split, and the true function of a simulation."""
    filtered_out_points = get_filtered_out_points(context)
    points, predictor_slice = [*filtered_out_points, *get_data_point_layers(context)], get_training_slice(context)
    x_limits, has_single_predictor = compute_scatter_limits(points)[0], predictor_slice.has_single_predictor
    lines = build_true_function_lines(context, _build_linear_grid(x_limits, 301)) if has_single_predictor else []
    _, y_limits = compute_scatter_limits(points, *(line.y for line in lines))
    return Chart(
        "The data and their split",
        predictor_slice.build_axis(x_limits, *(layer.x for layer in filtered_out_points)),
        build_response_axis(predictor_slice.dataset, y_limits, points),
        (*points, *lines),
    )


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """The error of every degree on one part of the split. The arrays have shape (degree_count,)."""

    role: SeriesRole
    label: str
    mse: FloatArray
    standard_error: FloatArray
    baseline_mse: float
    """The MSE of predicting the training mean on the same rows, which defines R²."""


@node
def get_error_curves(context: Context) -> list[ErrorCurve]:
    """Return the training and validation curves, followed by the test curve once the test set is open."""
    curve, test = pipeline.get_validation_curve(context), pipeline.get_polynomial_test_scores(context)
    scores = curve.validation_scores
    return [
        ErrorCurve("train", "Training", curve.training_mse, curve.training_standard_error, curve.baseline_training_mse),
        ErrorCurve("validation", "Validation", scores.mse, scores.standard_error, curve.baseline_validation_mse),
        *([ErrorCurve("test", "Test", test.scores.mse, test.scores.standard_error, test.baseline_mse)] if test else []),
    ]


def _compute_noise_floor(context: Context) -> float | None:
    """Return the expected MSE of the true function, or None unless the data are simulated with noise."""
    if not (simulation := pipeline.get_simulation(context)) or not simulation.sigma:
        return None
    weights = simulation.compute_weights(simulation.build_evaluation_grid())
    return simulation.sigma**2 if weights is None else float(1 / weights.mean())


def _build_error_axis(
    context: Context, error_curves: Sequence[ErrorCurve], noise_floor: float | None, selected_index: int
) -> Axis:
    """Return the y axis of the validation curve, which always shows the held-out errors at `selected_index`."""
    validation_curve = pipeline.get_validation_curve(context)
    scores, baseline_mse = validation_curve.validation_scores, validation_curve.baseline_validation_mse
    metric, is_log = context.read_view(lambda view: (view.metric, view.is_log_scale and view.metric != "r2"))
    # The limits are converted with the validation baseline, so for R² each curve is first rescaled to that baseline.
    errors: list[FloatArray | float] = [
        *(
            curve.mse * baseline_mse / (curve.baseline_mse or 1) if metric == "r2" else curve.mse
            for curve in error_curves
        ),
        noise_floor or np.nan,
    ]
    limits = compute_error_limits(scores.mse, errors, is_log=is_log)
    min_mse, max_mse = limits if is_log else narrow_limits_to_minimum(limits, scores, errors)
    for curve in error_curves[1:]:
        error_bar_end = curve.mse[selected_index] + 1.2 * curve.standard_error[selected_index]
        max_mse = max(max_mse, float(np.nan_to_num(error_bar_end, posinf=0)))
    lower, upper = compute_limits(
        convert_mse_to_metric(metric, np.array([min_mse, max_mse]), baseline_mse), margin=0, is_log=is_log
    )
    return Axis(format_metric_title(context), (lower or -0.02 * upper, upper), is_log=is_log)


@node(key="sweep")
def plot_validation_curve(context: Context) -> Chart:
    """Plot the training, validation and test scores against the degree, with error bars of one standard error."""
    validation_curve, error_curves = pipeline.get_validation_curve(context), get_error_curves(context)
    metric, noise_floor = context.read_view(lambda view: view.metric), _compute_noise_floor(context)
    degrees, baseline_mse = np.array(validation_curve.degrees, float), validation_curve.baseline_validation_mse
    selected_index = validation_curve.degrees.index(pipeline.get_selected_degree(context))
    layers: list[Layer] = [build_cursor_line(pipeline.get_viewed_degree(context))]
    for curve in error_curves:
        scores, *error_bars = compute_error_bars(metric, curve.mse, curve.standard_error, curve.baseline_mse)
        layers.append(Line(degrees, scores, curve.role, curve.label, has_markers=True, error_bars=tuple(error_bars)))
    if noise_floor:
        noise_score = convert_mse_to_metric(metric, np.array(noise_floor), baseline_mse)
        layers.append(ReferenceLine(float(noise_score), "noise", "Noise floor"))
    if pipeline.is_sealed(context):
        # This line has no points. It only adds an entry to the legend.
        layers.append(Line(degrees, degrees * np.nan, "test", "Test (sealed)", has_markers=True))
    scores = convert_mse_to_metric(metric, validation_curve.validation_scores.mse, baseline_mse)
    return Chart(
        "Error by degree, ± one standard error",
        build_degree_axis(validation_curve.degrees),
        _build_error_axis(context, error_curves, noise_floor, selected_index),
        (
            *layers,
            Points(degrees[[selected_index]], scores[[selected_index]], "fit", "Chosen degree", is_highlight=True),
        ),
        get_test_exposure_caveat(context),
    )


def build_fit_chart(context: Context, model: FittedModel) -> Chart:
    """Return a chart of `model` over the visible rows. Each level of a categorical predictor has a color and a line."""
    predictor_slice = build_predictor_slice(context, model.observations, is_log=should_use_log_x(model))
    dataset, categories = predictor_slice.dataset, predictor_slice.split_by_category()
    points, scatter_groups = get_data_point_layers(context), get_visible_split_groups(context)
    if categories:
        is_visible = np.logical_or.reduce([group.row_mask for group in scatter_groups])
        scatter_groups = [ScatterGroup(role, "", is_visible & row_mask) for role, row_mask, _ in categories]
    if categories or predictor_slice.is_log != get_training_slice(context).is_log:
        points = build_response_layers(
            predictor_slice, [*scatter_groups, get_excluded_scatter_group(context)], dataset.row_keys
        )
    x_limits, y_limits = compute_scatter_limits(points)
    positions, is_categorical = predictor_slice.build_grid(), bool(predictor_slice.predictor.levels)
    if not predictor_slice.is_log and not is_categorical:
        positions = np.union1d(positions, _build_linear_grid(x_limits, 201))

    def build_model_line(line_slice: PredictorSlice, role: SeriesRole, label: str = "") -> Line:
        predictions = model.predict(line_slice.to_predictor_values(positions))
        return Line(positions, dataset.to_original_scale(predictions), role, label, has_markers=is_categorical)

    model_lines = [build_model_line(category_slice, role) for role, _, category_slice in categories] or [
        build_model_line(predictor_slice, "fit", capitalize_first(predictor_slice.fixed_predictors_text or model.name))
    ]
    return Chart(
        f"The fit of {model.name}",
        predictor_slice.build_axis(x_limits),
        build_response_axis(dataset, y_limits, points),
        (*points, *build_true_function_lines(context, positions), *model_lines),
    )


def _get_displayed_polynomial(context: Context) -> FittedModel:
    return pipeline.get_validation_curve(context).fit_path.get_model(pipeline.get_viewed_degree(context))


@node(key="fit")
def plot_polynomial_fit(context: Context) -> Chart:
    """Plot the polynomial in view over the data, and highlight the outliers."""
    chart = build_fit_chart(context, _get_displayed_polynomial(context))
    highlights = build_outlier_rings(get_training_slice(context), pipeline.get_noise_model(context).outlier_indices)
    return replace(chart, layers=(*chart.layers, *highlights))


@node
def get_polynomial_residuals(context: Context) -> FloatArray:
    """Return the residuals of the polynomial in view on all rows of the dataset, shape (row_count,)."""
    return _get_displayed_polynomial(context).compute_residuals(pipeline.get_dataset(context).observations)


@node(key="residuals")
def plot_polynomial_residuals(context: Context) -> Chart:
    """Plot the residuals of the polynomial in view against the predictor in view."""
    predictor_slice, model = get_training_slice(context), _get_displayed_polynomial(context)
    points = build_scatter_layers(
        predictor_slice.to_axis_positions(predictor_slice.dataset.observations.x),
        get_polynomial_residuals(context),
        get_visible_split_groups(context),
        None if pipeline.get_simulation(context) else predictor_slice.dataset.row_keys,
        (predictor_slice.is_log, False),
    )
    x_limits, y_limits = compute_scatter_limits(points, np.zeros(1))
    return Chart(
        f"Residuals of {model.name}",
        predictor_slice.build_axis(x_limits),
        Axis("Residual", y_limits),
        (ReferenceLine(0, "quiet"), *points),
    )


def build_predicted_vs_observed_chart(title: str, y_title: str, points: list[Layer]) -> Chart:
    """Return a chart of `points` and the identity line, on equal axes. `y_title` is the name of the response."""
    limits = compute_limits(*map(np.array, compute_scatter_limits(points)), margin=0)
    line = Line(np.array(limits), np.array(limits), "truth", "Perfect prediction")
    return Chart(title, Axis(f"Observed {y_title}", limits), Axis(f"Predicted {y_title}", limits), (*points, line))


@node(key="predicted_observed")
def plot_polynomial_predicted_vs_observed(context: Context) -> Chart | None:
    """Plot the predictions of the polynomial in view against the responses, if there are several predictors."""
    dataset, degree = pipeline.get_dataset(context), pipeline.get_viewed_degree(context)
    if len(dataset.predictors) == 1:
        return None
    points = build_scatter_layers(
        dataset.to_original_scale(dataset.observations.y),
        dataset.to_original_scale(dataset.observations.y - get_polynomial_residuals(context)),
        get_visible_split_groups(context),
    )
    return build_predicted_vs_observed_chart(f"Predictions of degree {degree}", dataset.y_title, points)


@node(key="stability")
def plot_degree_stability(context: Context) -> Chart:
    """Plot the percentage of simulated samples that select each degree."""
    stability, selected_degree = pipeline.get_degree_stability(context), pipeline.get_selected_degree(context)
    degrees, percentages = np.array(stability.degrees, float), 100 * stability.selection_frequencies
    is_selected = degrees == selected_degree
    return Chart(
        f"Winners of {stability.selection_counts.sum():,} other samples",
        build_degree_axis(stability.degrees),
        Axis("Wins (%)", (0, max(1.1 * percentages.max(), 10))),
        (
            Bars(degrees[~is_selected], percentages[~is_selected], "quiet", "Other degrees"),
            Bars(degrees[is_selected], percentages[is_selected], "fit", f"Chosen: degree {selected_degree}"),
        ),
    )

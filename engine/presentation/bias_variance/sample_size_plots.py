"""Plots of bias, variance and error against the number of training rows."""

from collections.abc import Sequence

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.formatting import capitalize_first
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Chart, Heatmap, Layer, Line, ReferenceLine, compute_limits
from engine.presentation.bias_variance.labels import get_displayed_model_name, get_reference_fit_caveat
from engine.presentation.model_selection.axes import build_degree_axis, overlay_pinned_lines

ERROR_RATIO_THRESHOLDS = (1.02, 1.1, 1.25, 1.5, 2.0)
"""The boundaries between the opacity levels of the heatmap, as multiples of its minimum error."""


def _build_sample_size_grid(context: Context) -> FloatArray:
    """Return log-spaced sample sizes, up to a power of ten that is at least ten times the training row count."""
    row_count = len(pipeline.get_folded_observations(context).training_observations)
    max_sample_size = max(10.0 ** np.ceil(np.log10(row_count) + 1), 10_000)
    return np.geomspace(pipeline.get_bias_variance_by_sample_size(context).sample_sizes[0], max_sample_size, 120)


def _build_sample_size_chart(
    context: Context, title: str, sample_sizes: FloatArray, y_axis: Axis, layers: Sequence[Layer]
) -> Chart:
    """Return a chart of `layers` over `sample_sizes`, with a vertical line at the current training row count."""
    row_count = len(pipeline.get_folded_observations(context).training_observations)
    return Chart(
        title,
        Axis("Training rows", (sample_sizes[0], sample_sizes[-1]), is_log=True),
        y_axis,
        (*layers, ReferenceLine(row_count, "validation", f"Now: {row_count:,} rows", is_vertical=True)),
        get_reference_fit_caveat(context),
    )


@node(key="bias_variance_by_size")
def plot_bias_variance_by_sample_size(context: Context) -> Chart:
    """Plot the error components of the candidate in view against the sample size, on log axes."""
    decomposition, sample_sizes = pipeline.get_bias_variance_by_sample_size(context), _build_sample_size_grid(context)
    complexity_indices = decomposition.complexity_indices
    path_index = min(pipeline.get_viewed_complexity_index(context), complexity_indices[-1]) - complexity_indices[0]
    squared_bias, variance = (values[:, path_index].clip(min=0) for values in decomposition.interpolate(sample_sizes))
    total_error = decomposition.noise_variance + squared_bias + variance
    max_error = min(compute_limits(total_error, margin=0, is_log=True)[1], 100 * total_error[-1] or 1.0)
    y_limits = compute_limits(max_error, np.fmax(variance[-1], 1e-9 * max_error), is_log=True)
    is_bias_visible = (squared_bias[len(sample_sizes) // 2 :] > y_limits[0]).any()
    chart = _build_sample_size_chart(
        context,
        f"{capitalize_first(get_displayed_model_name(context))} with more or fewer rows",
        sample_sizes,
        Axis("Expected squared error", y_limits, is_log=True),
        [
            ReferenceLine(decomposition.noise_variance, "noise", "Noise"),
            Line(
                sample_sizes, squared_bias, "bias", "Bias²" if is_bias_visible else "Bias² (about zero, so off scale)"
            ),
            Line(sample_sizes, variance, "variance", "Variance"),
            Line(sample_sizes, total_error, "total", "Error on a fresh label"),
        ],
    )
    return overlay_pinned_lines(context, chart)


def _build_error_heatmap(errors: FloatArray, min_error: float, sample_sizes: FloatArray, y_axis: Axis) -> Heatmap:
    """Return a heatmap of `errors`, shape (candidate_count, size_count), that is darkest near `min_error`."""
    opacities = np.linspace(0.8, 0.06, len(ERROR_RATIO_THRESHOLDS) + 1)
    level_indices = np.searchsorted(min_error * np.array(ERROR_RATIO_THRESHOLDS), errors)
    return Heatmap(
        errors,
        np.where(np.isnan(errors), 0, opacities[level_indices]),
        (sample_sizes[0], sample_sizes[-1]),
        y_axis.limits,
        "variance",
        "Expected error",
        tuple(zip([*(f"≤ {ratio:g}×" for ratio in ERROR_RATIO_THRESHOLDS), "More"], opacities, strict=True)),
    )


@node(key="error_map")
def plot_error_heatmap(context: Context) -> Chart | None:
    """Plot the expected error by sample size and complexity, if the family in view has a complexity path."""
    decomposition, sample_sizes = pipeline.get_bias_variance_by_sample_size(context), _build_sample_size_grid(context)
    capabilities, indices = pipeline.get_viewed_family(context).capabilities, decomposition.complexity_indices
    if not capabilities.has_path:
        return None
    squared_bias, variance = decomposition.interpolate(sample_sizes)
    errors = (decomposition.noise_variance + squared_bias.clip(min=0) + variance).T
    comparable_errors = np.nan_to_num(errors, nan=np.inf)
    min_error_by_size = comparable_errors.min(axis=0)
    min_error = max(min_error_by_size.min(), 1e-14 * np.nanmax(errors[0]), 1e-300)
    # Of candidates that are tied up to round-off error, the simplest is the best.
    best_indices = indices[0] + (comparable_errors <= min_error_by_size + 1e-9 * min_error).argmax(axis=0)
    best_line = Line(
        sample_sizes,
        np.where(np.isfinite(min_error_by_size), best_indices, np.nan),
        "fit",
        "Best degree" if capabilities.is_nested else "Best",
    )
    y_axis = build_degree_axis(indices) if capabilities.is_nested else Axis("Flexibility", (-0.5, len(indices) - 0.5))
    layers = _build_error_heatmap(errors, min_error, sample_sizes, y_axis), best_line
    return _build_sample_size_chart(context, "Error as a multiple of the lowest", sample_sizes, y_axis, layers)


@node(key="learning_curve")
def plot_learning_curve(context: Context) -> Chart | None:
    """Plot the training and validation MSE of the candidate in view on subsamples, if the data are loaded."""
    if pipeline.get_simulation(context):
        return None
    curve, fit_path = pipeline.get_learning_curve(context), pipeline.get_viewed_fit_path(context)
    path_index = fit_path.complexity_indices.index(pipeline.get_viewed_complexity_index(context))
    training_mse, validation_mse = curve.training_mse[:, path_index], curve.validation_mse[:, path_index]
    _, max_mse = compute_limits(training_mse, validation_mse[validation_mse <= 4 * validation_mse[-1]], 0.0, margin=0.1)
    return Chart(
        f"Learning curve of {get_displayed_model_name(context)}",
        Axis("Rows in the subsample", compute_limits(curve.sample_sizes, is_log=True), is_log=True),
        Axis("Median MSE", (-0.02 * max_mse, max_mse)),
        (
            Line(curve.sample_sizes, training_mse, "train", "Training", has_markers=True),
            Line(curve.sample_sizes, validation_mse, "validation", "Validation", has_markers=True),
        ),
    )

"""Axes, caveats and overlays that the plots of error against model complexity share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.formatting import capitalize_first
from engine.model_selection.validation_curve import Metric
from engine.models.base import FitPath
from engine.models.scores import HeldOutScores
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Chart, Line, ValueRange, compute_limits
from engine.test_set.status import EXPOSED_LABEL

METRIC_TITLES: frozendict[Metric, str] = frozendict(
    {"mse": "mean squared error", "rmse": "root mean squared error", "r2": "R²"}
)
MAX_UPPER_EXTENT_RATIO = 8
"""Maximum extent of an axis above the minimum error, as a multiple of its extent below it."""


def build_degree_axis(degrees: range) -> Axis:
    """Return an axis with integer ticks that spans `degrees`."""
    return Axis("Polynomial degree", (degrees[0] - 0.5, degrees[-1] + 0.5), has_integer_ticks=True)


def build_complexity_axis(fit_path: FitPath) -> tuple[Axis, FloatArray]:
    """Return an axis of model complexity, and the position of each candidate on it, shape (candidate_count,).

    The position is the degree for a nested family, and otherwise the effective degrees of freedom.
    """
    if fit_path.family.capabilities.is_nested:
        return build_degree_axis(fit_path.complexity_indices), np.array(fit_path.complexity_indices, float)
    limits = compute_limits(fit_path.effective_dof, margin=0.03, is_log=True)
    return Axis("Effective terms", limits, is_log=True), fit_path.effective_dof


def get_log_response_suffix(context: Context) -> str:
    """Return the suffix for the title of an error axis if y is fitted on a log scale, and otherwise ""."""
    return " of log10 y" if pipeline.get_dataset(context).column_settings.y_scale == "log" else ""


def format_metric_title(context: Context) -> str:
    """Return the axis title for the metric in view, such as "Weighted mean squared error"."""
    title = METRIC_TITLES[context.read_view(lambda view: view.metric)] + get_log_response_suffix(context)
    return f"Weighted {title}" if pipeline.get_noise_model(context).is_weighted else capitalize_first(title)


def compute_error_limits(
    errors: FloatArray, other_errors: Sequence[FloatArray | float], *, is_log: bool, max_error_ratio: float = 12
) -> ValueRange:
    """Return limits for an error axis that show the minimum of `errors`, and leave extreme values off scale.

    Args:
        errors: The error of each candidate, simplest first, shape (candidate_count,).
        other_errors: Further values to show, unless they are extreme.
        is_log: Whether the axis is logarithmic.
        max_error_ratio: The largest multiple of the minimum error that a linear axis shows.
    """
    values = np.hstack([errors, *other_errors])
    min_error, simplest_error = float(np.nanmin(errors)), float(errors[0])
    if is_log:
        is_visible = (values <= 1e3 * simplest_error) & (values >= 1e-4 * min_error)
        return compute_limits(values[is_visible], min_error, is_log=True)
    # A minimum that is zero up to round-off error gives no scale.
    cutoff = min(2.5 * simplest_error, max_error_ratio * min_error if min_error > 1e-14 * simplest_error else np.inf)
    upper = float(max(values[values <= cutoff].max(initial=0), 1.25 * min_error))
    return -0.02 * upper, 1.07 * upper or 1.0


def narrow_limits_to_minimum(
    limits: ValueRange, scores: HeldOutScores, other_errors: Sequence[FloatArray | float]
) -> ValueRange:
    """Narrow the `limits` of a linear axis to the minimum MSE in `scores` and the `other_errors` that are near it.

    On noisy data, where all errors are similar, the result excludes zero.
    """
    min_index = int(np.nan_to_num(scores.mse, nan=np.inf).argmin())
    min_mse, standard_error = float(scores.mse[min_index]), float(np.nan_to_num(scores.standard_error[min_index]))
    values = np.hstack([min_mse - standard_error, min_mse + standard_error, *other_errors])
    lower = compute_limits(values, margin=0)[0]
    if not lower < min_mse or min_mse < 1e-14 * scores.mse[0]:
        return limits
    # Half of the candidates up to the minimum stay visible, as far as `limits` include them.
    median_mse = min(float(np.sort(scores.mse[: min_index + 1])[min_index // 2]), limits[1])
    cutoff = min_mse + MAX_UPPER_EXTENT_RATIO * (min_mse - lower)
    upper = max(float(values[values <= cutoff].max()), 2 * min_mse - lower, median_mse)
    return (0.0, 1.07 * upper) if lower < upper / 4 else compute_limits(lower, upper, margin=0.07)


def get_test_exposure_caveat(context: Context) -> str:
    """Return a warning if the test scores are displayed and were exposed before the model was selected."""
    # The status is read last, because it has to wait for the model selection.
    is_displayed = pipeline.has_test_set(context) and not pipeline.is_sealed(context)
    return EXPOSED_LABEL if is_displayed and pipeline.get_test_set_status(context) == "spent" else ""


def overlay_pinned_lines(context: Context, chart: Chart) -> Chart:
    """Return `chart` with a faint copy of the lines of each pinned chart that has the same axis titles."""
    lines = [
        layer
        for pinned_chart in context.read_view(lambda view: view.pinned_charts)
        if (pinned_chart.x_axis.title, pinned_chart.y_axis.title) == (chart.x_axis.title, chart.y_axis.title)
        for layer in pinned_chart.layers
        if isinstance(layer, Line) and not layer.is_faint
    ]
    faint_lines = [
        Line(line.x, line.y, line.role, "" if index else "Pinned", is_faint=True) for index, line in enumerate(lines)
    ]
    return replace(chart, layers=(*chart.layers, *faint_lines))

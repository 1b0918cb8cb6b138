"""Plots for two tutorials: simple estimators of a mean, and the selection bias of a validation score."""

import numpy as np

from engine import pipeline
from engine.bias_variance.estimators import build_mean_estimators
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Bars, Chart, Line, Points, ReferenceLine, compute_limits
from engine.plotting.styles import ROLE_CYCLE
from engine.presentation.bias_variance.plots import build_histogram_bars, build_histogram_chart
from engine.presentation.model_selection.axes import overlay_pinned_lines

MAX_PLOTTED_STUDY_COUNT = 3000


@node(key="estimator_distributions")
def plot_estimator_distributions(context: Context) -> Chart:
    """Plot the sampling density of each estimator of the mean. The constant estimator is a vertical line."""
    population = context.read_project(lambda project: project.population)
    constant_estimator, *random_estimators = build_mean_estimators(population)
    densities = [
        Line(*estimator.compute_sampling_density(), role, estimator.name)
        for estimator, role in zip(random_estimators, ROLE_CYCLE[1:], strict=False)
    ]
    chart = Chart(
        "Sampling distributions of four estimators of a mean",
        # Each density spans ±4 SD, and the slice limits that to ±3 SD.
        Axis("Estimate", compute_limits(constant_estimator.expected_value, *(line.x[20:-20] for line in densities))),
        Axis("Probability density", (0, 1.1 * densities[-1].y.max())),
        (
            ReferenceLine(constant_estimator.expected_value, ROLE_CYCLE[0], constant_estimator.name, is_vertical=True),
            *densities,
            ReferenceLine(population.mean, "truth", "True mean μ", is_vertical=True),
        ),
    )
    return overlay_pinned_lines(context, chart)


@node(key="estimator_errors")
def plot_estimator_errors(context: Context) -> Chart:
    """Plot the squared bias, variance and MSE of each estimator of the mean as grouped bars."""
    estimators = build_mean_estimators(context.read_project(lambda project: project.population))
    positions, mse = np.arange(float(len(estimators))), np.array([estimator.mse for estimator in estimators])
    return Chart(
        "Their errors",
        Axis("Estimator", (-0.5, 3.5), category_labels=("5", "First", "Mean", "+ 1/√n")),
        Axis("Squared error", (0, 1.1 * mse.max())),
        (
            Bars(
                positions - 0.26, np.array([estimator.squared_bias for estimator in estimators]), "bias", "Bias²", 0.24
            ),
            Bars(positions, np.array([estimator.variance for estimator in estimators]), "variance", "Variance", 0.24),
            Bars(positions + 0.26, mse, "total", "Total", 0.24),
        ),
    )


@node(key="peeking")
def plot_selection_bias(context: Context) -> Chart:
    """Plot the test MSE of the selected degree against its validation MSE, for each simulated study."""
    selection_bias = pipeline.get_selection_bias(context)
    validation_mse, test_mse = selection_bias.validation_mse, selection_bias.test_mse
    limits = compute_limits(np.quantile([validation_mse, test_mse], [0, 0.97], axis=1))
    layers = (
        Points(
            validation_mse[:MAX_PLOTTED_STUDY_COUNT], test_mse[:MAX_PLOTTED_STUDY_COUNT], "test", "One simulated study"
        ),
        Line(np.array(limits), np.array(limits), "truth", "No optimism"),
        Points(validation_mse.mean(keepdims=True), test_mse.mean(keepdims=True), "fit", "Mean", is_highlight=True),
    )
    title = f"The winner's two scores in {len(test_mse):,} studies"
    return Chart(title, Axis("Winning validation MSE", limits), Axis("Test MSE of the same fit", limits), layers)


@node(key="optimism")
def plot_optimism_histogram(context: Context) -> Chart:
    """Plot a histogram of test MSE minus validation MSE, with the tails trimmed if there are more than 50 studies."""
    selection_bias = pipeline.get_selection_bias(context)
    differences = selection_bias.test_mse - selection_bias.validation_mse
    lower, upper = np.quantile(differences, [0.02, 0.96])
    trimmed_differences = differences[(lower <= differences) & (differences <= upper)]
    return build_histogram_chart(
        "Optimism of the winning score",
        "Test MSE − validation MSE",
        build_histogram_bars(
            trimmed_differences if len(differences) > 50 else differences, "test", "Studies, less the extremes"
        ),
        [
            ReferenceLine(0, "truth", "No optimism", is_vertical=True),
            ReferenceLine(selection_bias.optimism, "fit", "Mean", is_vertical=True),
        ],
    )

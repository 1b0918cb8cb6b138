"""The plots of a single dataset, grouped by analysis. Listing a plot here makes it available for export."""

from collections.abc import Iterable, Iterator

from engine.pipeline.context import Evaluator
from engine.plotting.chart import Chart
from engine.presentation.bias_variance import (
    family_plots,
    plots as bias_variance_plots,
    sample_size_plots,
    tutorial_plots,
)
from engine.presentation.calibration import plots as calibration_plots
from engine.presentation.figures.styled_plots import build_styled_node
from engine.presentation.file_names import PlotNode, get_file_stem
from engine.presentation.inference import plots as inference_plots, predictions
from engine.presentation.model_selection import comparison_plots, gallery_plots, plots as model_selection_plots
from engine.presentation.noise import plots as noise_plots

DATA_PLOTS: tuple[PlotNode, ...] = (model_selection_plots.plot_data,)
SWEEP_PLOTS: tuple[PlotNode, ...] = (
    model_selection_plots.plot_validation_curve,
    model_selection_plots.plot_polynomial_fit,
    model_selection_plots.plot_polynomial_residuals,
    model_selection_plots.plot_polynomial_predicted_vs_observed,
)
GALLERY_PLOTS: tuple[PlotNode, ...] = gallery_plots.PANEL_PLOTS
MODEL_COMPARISON_PLOTS: tuple[PlotNode, ...] = (
    comparison_plots.plot_model_comparison,
    comparison_plots.plot_candidate_fit,
)
NOISE_PLOTS: tuple[PlotNode, ...] = (noise_plots.plot_absolute_residuals, noise_plots.plot_autocorrelation)
STABILITY_PLOTS: tuple[PlotNode, ...] = (model_selection_plots.plot_degree_stability,)
FINAL_MODEL_PLOTS: tuple[PlotNode, ...] = (inference_plots.plot_final_model, inference_plots.plot_predicted_vs_observed)
DIAGNOSTIC_PLOTS: tuple[PlotNode, ...] = (
    inference_plots.plot_residuals_vs_predictor,
    inference_plots.plot_residuals_vs_fitted,
    inference_plots.plot_residuals_vs_order,
    inference_plots.plot_normal_qq,
    predictions.plot_x_residuals,
    predictions.plot_back_calculated_standards,
)
CALIBRATION_PLOTS: tuple[PlotNode, ...] = (
    calibration_plots.plot_accuracy,
    calibration_plots.plot_samples_on_curve,
    calibration_plots.plot_precision_profile,
)
BIAS_VARIANCE_PLOTS: tuple[PlotNode, ...] = (
    bias_variance_plots.plot_bias_variance,
    family_plots.plot_bias_variance_by_family,
    bias_variance_plots.plot_repeated_fits,
    bias_variance_plots.plot_pointwise_bias_variance,
    bias_variance_plots.plot_prediction_histogram,
    sample_size_plots.plot_bias_variance_by_sample_size,
    sample_size_plots.plot_error_heatmap,
    sample_size_plots.plot_learning_curve,
)
TUTORIAL_PLOTS: tuple[PlotNode, ...] = (
    tutorial_plots.plot_estimator_distributions,
    tutorial_plots.plot_estimator_errors,
    tutorial_plots.plot_selection_bias,
    tutorial_plots.plot_optimism_histogram,
)
ALL_PLOTS = (
    DATA_PLOTS
    + SWEEP_PLOTS
    + GALLERY_PLOTS
    + MODEL_COMPARISON_PLOTS
    + STABILITY_PLOTS
    + FINAL_MODEL_PLOTS
    + NOISE_PLOTS
    + DIAGNOSTIC_PLOTS
    + CALIBRATION_PLOTS
    + BIAS_VARIANCE_PLOTS
    + TUTORIAL_PLOTS
)


def iterate_available_charts(evaluator: Evaluator, plots: Iterable[PlotNode]) -> Iterator[tuple[str, Chart]]:
    """Yield the file stem and the styled chart of each of `plots`.

    Plots that do not apply to the data, or that raise an `InputError`, are skipped.
    """
    for plot in plots:
        if isinstance(outcome := evaluator.get_outcome(build_styled_node(plot)), Chart):
            yield get_file_stem(plot), outcome

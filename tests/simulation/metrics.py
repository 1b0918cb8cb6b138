"""The accuracy and the interval coverage of the default analysis on simulated datasets."""

import numpy as np
from scipy.special import ndtr

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.pipeline.context import Evaluator, Request
from tests.support.factories import make_project_from_tables, make_table, open_test_set, with_fixed_degree

MAX_LEVEL_COUNT = 12
MAX_STANDARDIZED_RMSE = 1.5
"""A fit counts as accurate if its RMS error, in standard deviations of the noise, is below this."""


def make_default_evaluator(x, y):
    """Return an evaluator with the default settings and an opened test set, as `analyze` creates it."""
    project = make_project_from_tables(make_table(x=x, y=y), columns=ColumnSettings(x=("x",), y="y"))
    return open_test_set(Evaluator(Request(project)))


def build_evaluation_grid(x):
    """Return the levels of `x` and their midpoints, or an even grid if there are more than `MAX_LEVEL_COUNT`."""
    levels = np.unique(x)
    if len(levels) > MAX_LEVEL_COUNT:
        return np.linspace(*np.quantile(x, [0.02, 0.98]), 9)
    return np.union1d(levels, (levels[1:] + levels[:-1]) / 2)


def is_slope_covered(evaluator, design, x):
    """Return whether the 95% interval of a straight line's slope covers the truth, whichever model was selected."""
    request = Request(with_fixed_degree(evaluator.request.project, 1), evaluator.request.log)
    fit_result = Evaluator(request, evaluator.cache).get(pipeline.get_fit_result)
    lower, upper = fit_result.compute_confidence_intervals(0.95)[:, 1]
    true_slope, _ = np.polyfit(x, design.true_function(x), 1)
    return lower <= true_slope <= upper


def is_test_mse_covered(evaluator, design, x):
    """Return whether the interval of the test MSE covers the selected model's expected squared error at `x`."""
    scores = evaluator.get(pipeline.get_selected_test_scores)
    selected = evaluator.get(pipeline.get_selected_model)
    model = selected.fit_path.get_model(selected.complexity_index)
    path_index = selected.fit_path.complexity_indices.index(selected.complexity_index)
    expected_mse = np.mean((model.predict(x[None]) - design.true_function(x)) ** 2 + design.noise_sd(x) ** 2)
    return scores.mse_lower[path_index] <= expected_mse <= scores.mse_upper[path_index]


def run_trial(design, rng):
    """Analyze one dataset from `design`, and return its contribution to each metric.

    The values for the confidence and prediction bands have one element for each point of the evaluation grid.
    """
    x, y = design.draw_data(rng)
    evaluator = make_default_evaluator(x, y)
    fit_result = evaluator.get(pipeline.get_fit_result)
    x_grid = build_evaluation_grid(x)
    true_y, noise_sd = design.true_function(x_grid), design.noise_sd(x_grid)
    predictions = predict_with_intervals(fit_result, x_grid[None], InferenceSettings())
    lower, upper = predictions.prediction_lower, predictions.prediction_upper
    standardized_rmse = np.sqrt(np.mean(((predictions.y - true_y) / noise_sd) ** 2))
    trial = {
        "polynomial_rate": fit_result.degree is not None,
        "true_degree_rate": fit_result.degree == design.true_degree,
        "accurate_fit_rate": standardized_rmse < MAX_STANDARDIZED_RMSE,
        "confidence_coverage": (predictions.confidence_lower <= true_y) & (true_y <= predictions.confidence_upper),
        "prediction_coverage": ndtr((upper - true_y) / noise_sd) - ndtr((lower - true_y) / noise_sd),
        "width_ratio": (upper - lower) / (2 * 1.96 * noise_sd),
    }
    if design.rho:
        trial["slope_coverage"] = is_slope_covered(evaluator, design, x)
        trial["test_mse_coverage"] = is_test_mse_covered(evaluator, design, x)
    return trial


def estimate_metrics(design, trial_count, seed=0):
    """Return the metrics of `design` by name, from `trial_count` simulated datasets.

    All are percentages except "width_ratio", which is the largest factor, over the evaluation grid, by which the
    median prediction interval is too wide or too narrow.
    """
    trials = [run_trial(design, np.random.default_rng([seed, index])) for index in range(trial_count)]
    percentages = {name: 100 * np.mean([trial[name] for trial in trials], axis=0) for name in trials[0]}
    width_ratios = np.median([trial["width_ratio"] for trial in trials], axis=0)
    return percentages | {
        "confidence_coverage": percentages["confidence_coverage"].mean(),
        "min_confidence_coverage": percentages["confidence_coverage"].min(),
        "min_prediction_coverage": percentages["prediction_coverage"].min(),
        "max_prediction_coverage": percentages["prediction_coverage"].max(),
        "width_ratio": max(width_ratios.max(), 1 / width_ratios.min()),
    }

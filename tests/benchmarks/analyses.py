"""The analyses that follow model selection: bias–variance decomposition, selection stability and diagnostics."""

from dataclasses import replace
from functools import partial

import numpy as np
import statsmodels.api as sm
from mlxtend.evaluate import bias_variance_decomp
from numpy.polynomial import Polynomial
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.data.simulation import SimulationSettings
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.examples import EXAMPLES
from engine.settings.project import Project
from tests.benchmarks.datasets import generate_sine_data
from tests.benchmarks.timing import compare_speed
from tests.support.factories import NO_TEST_SPLIT, make_project

DEMO_SIMULATION = SimulationSettings()
X_GRID = np.linspace(-1, 1, 201)
CONSECUTIVE_RUN_COUNT = 20


def prepare_evaluation(project, node):
    """Select the model of `project`, and return a function that evaluates `node` from a copy of that cache."""
    evaluator = Evaluator(Request(project))
    evaluator.get(pipeline.get_selected_model)
    return lambda: Evaluator(evaluator.request, dict(evaluator.cache)).get(node)


def decompose_with_lstsq(*, resample_inputs=False):
    """Return the mean and variance of the demo's predictions over 300 repetitions, for degrees 0 to 9."""
    rng = np.random.default_rng(0)
    predictions = np.empty((10, 300, len(X_GRID)))
    grid_design = np.vander(X_GRID, 10, increasing=True)
    x = np.linspace(-1, 1, 24)
    for repetition_index in range(300):
        if resample_inputs:
            x = rng.uniform(-1, 1, 24)
        design = np.vander(x, 10, increasing=True)
        y = 1 + x - 1.5 * x**2 + rng.normal(0, 0.3, 24)
        for degree in range(10):
            coefficients = np.linalg.lstsq(design[:, : degree + 1], y)[0]
            predictions[degree, repetition_index] = grid_design[:, : degree + 1] @ coefficients
    return predictions.mean(axis=1), predictions.var(axis=1)


def decompose_with_mlxtend():
    """Run mlxtend's decomposition of the demo with 300 repetitions, for degrees 0 to 9."""
    training, validation, _ = DEMO_SIMULATION.draw_observations(np.random.default_rng(8))
    for degree in range(10):
        estimator = make_pipeline(PolynomialFeatures(degree), LinearRegression())
        bias_variance_decomp(estimator, training.x.T, training.y, validation.x.T, validation.y, "mse", 300, 0)


def measure_bias_variance():
    """Yield the results for the bias–variance decomposition."""

    def prepare_decomposition(**settings):
        return prepare_evaluation(Project(**settings), pipeline.get_bias_variance)

    lstsq_name = "a loop of `lstsq`"
    decompose_demo = prepare_decomposition()
    total = compare_speed(
        f"The demo's bias–variance, 300 repetitions, run {CONSECUTIVE_RUN_COUNT} times in a row",
        lstsq_name,
        decompose_with_lstsq,
        lambda: [decompose_demo() for _ in range(CONSECUTIVE_RUN_COUNT)],
        min_speedup=80,
    )
    yield replace(total, actual_value=total.actual_value / CONSECUTIVE_RUN_COUNT)
    yield compare_speed(
        "The same, once, with cold caches", lstsq_name, decompose_with_lstsq, decompose_demo, min_speedup=80
    )
    yield compare_speed(
        "The same", "mlxtend", decompose_with_mlxtend, prepare_decomposition(), min_speedup=1000, is_baseline_slow=True
    )
    yield compare_speed(
        "The same with redrawn inputs",
        lstsq_name,
        partial(decompose_with_lstsq, resample_inputs=True),
        prepare_decomposition(resampling=ResamplingSettings(resample_inputs=True)),
        min_speedup=10,
    )
    large_simulation = replace(DEMO_SIMULATION, training_row_count=1000)
    resampling = ResamplingSettings(repetition_count=10_000)
    yield compare_speed(
        "10,000 repetitions × 1,000 rows × degrees 0–20",
        "drawing the noise",
        lambda: np.random.default_rng(0).normal(0, 0.3, (10_000, 1000)),
        prepare_decomposition(simulation=large_simulation, max_degree=20, resampling=resampling),
        min_speedup=1 / 2,
    )


def bootstrap_selection_with_numpy(x, y):
    """Select a degree from 0 to 10 by holdout validation in each of 1,000 wild bootstrap samples."""
    rng = np.random.default_rng(0)
    fitted_y = Polynomial.fit(x, y, 4)(x)
    for _ in range(1000):
        resampled_y = fitted_y + (y - fitted_y) * rng.choice([-1, 1], len(y))
        training_indices, validation_indices = np.split(rng.permutation(len(y)), [424])
        models = [
            Polynomial.fit(x[training_indices], resampled_y[training_indices], degree, full=True)[0]
            for degree in range(11)
        ]
        np.argmin([np.mean((model(x[validation_indices]) - resampled_y[validation_indices]) ** 2) for model in models])


def measure_selection_stability():
    """Return the result for the stability of the selected degree."""
    project = run_to_completion(next(example for example in EXAMPLES if "Lung" in example.name).load())
    x, y = (column.values for column in project.table.columns)
    return compare_speed(
        "1,000 fresh samples of 606 rows, degrees 0–10",
        "a loop of `Polynomial.fit`",
        partial(bootstrap_selection_with_numpy, x, y),
        prepare_evaluation(project, pipeline.get_degree_stability),
        min_speedup=50,
        is_baseline_slow=True,
    )


def measure_diagnostics():
    """Return the result for the final fit with its residual diagnostics."""
    x, y = generate_sine_data(10**6)
    project = make_project(x, y, split=NO_TEST_SPLIT, selection=SelectionSettings(degree=10))
    return compare_speed(
        "Final fit and diagnostics, 1,000,000 rows, degree 10",
        "statsmodels OLS and summary",
        lambda: sm.OLS(y, np.vander(x, 11)).fit().summary(),
        prepare_evaluation(project, pipeline.get_diagnostics),
        min_speedup=1,
    )


def run_benchmarks():
    """Yield the results of this module."""
    yield from measure_bias_variance()
    yield measure_selection_stability()
    yield measure_diagnostics()

"""Inverse prediction, against root finding with SciPy."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from engine import pipeline
from engine.calibration.curve import build_calibration_curve
from engine.inference.settings import InferenceSettings
from engine.model_selection.settings import SelectionSettings
from engine.progress import run_to_completion
from tests.benchmarks.datasets import generate_sine_data
from tests.benchmarks.timing import compare_speed
from tests.support.factories import make_evaluator


def invert_with_brentq(coefficients, readings):
    """Return the x in [0, 10] of each reading, for a polynomial with `coefficients` in descending powers."""
    return [brentq(lambda x, y=y: np.polyval(coefficients, x) - y, 0, 10) for y in readings]


def invert_with_polysweep(fit_result, readings):
    """Return the x of each reading, with its interval."""
    return run_to_completion(build_calibration_curve(fit_result).invert(readings, InferenceSettings()))


def run_benchmarks():
    """Yield the results for a large file of readings and for one 96-well plate."""
    x = np.linspace(0, 10, 40)
    _, perturbation = generate_sine_data(len(x))
    y = x + x**3 / 50 + perturbation / 10
    fit_result = make_evaluator(x, y, selection=SelectionSettings(degree=3)).get(pipeline.get_fit_result)
    coefficients = np.polyfit(x, y, 3)
    for reading_count, min_speedup in ((100_000, 20), (96, 2)):
        readings = np.linspace(1, 29, reading_count)
        yield compare_speed(
            f"Inverting {reading_count:,} readings, with intervals",
            "a loop of `brentq`, without",
            partial(invert_with_brentq, coefficients, readings),
            partial(invert_with_polysweep, fit_result, readings),
            min_speedup=min_speedup,
            is_baseline_slow=reading_count > 1000,
        )

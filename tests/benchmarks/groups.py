"""Calibration of many small groups, each with a 4PL and its unknowns, against a loop of SciPy calls."""

import numpy as np
from scipy.optimize import brentq, curve_fit

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.groups.settings import GroupSettings
from engine.models.settings import ModelSettings
from engine.pipeline.context import Context, Evaluator, Request
from tests.benchmarks.datasets import evaluate_4pl
from tests.benchmarks.timing import BenchmarkResult, measure_seconds
from tests.support.factories import make_project_from_tables, make_table

DOSES = np.repeat(np.geomspace(4, 8000, 8), 2)
UNKNOWN_COUNT = 8


def generate_plates(plate_count):
    """Return x, shape (24,), and y, shape (plate_count, 24): 16 standards, then 8 unknowns whose x is NaN."""
    rng = np.random.default_rng(0)
    true_x = np.hstack([np.tile(DOSES, (plate_count, 1)), rng.uniform(30, 1500, (plate_count, UNKNOWN_COUNT))])
    ec50s = rng.uniform(150, 400, (plate_count, 1))
    y = evaluate_4pl(true_x, 0.05, 3.1, ec50s, 1.15) + rng.normal(0, 0.02, true_x.shape)
    return np.append(DOSES, [np.nan] * UNKNOWN_COUNT), y


def calibrate_plate_with_scipy(responses):
    """Return the x of the unknowns of the plate with `responses`."""
    standard_y, unknown_y = responses[: len(DOSES)], responses[len(DOSES) :]
    initial_values = [responses.min(), responses.max(), np.median(DOSES), 1]
    parameters, _ = curve_fit(evaluate_4pl, DOSES, standard_y, initial_values)
    return [brentq(lambda x, y=y: evaluate_4pl(x, *parameters) - y, 1e-3, 1e6) for y in unknown_y]


def calibrate_with_scipy(y):
    """Return the x of the unknowns of each plate, which is a row of `y`."""
    return [calibrate_plate_with_scipy(responses) for responses in y]


def calibrate_with_polysweep(x, y, weighting="auto"):
    """Return the x of the unknowns of each plate, which is a row of `y`."""
    project = make_project_from_tables(
        make_table(plate=np.repeat(np.arange(len(y)), len(x)), conc=np.tile(x, len(y)), od=y.ravel()),
        columns=ColumnSettings(x=("conc",), y="od", weighting=weighting),
        model=ModelSettings(family_key="4pl"),
        grouping=GroupSettings(group_by=("plate",)),
    )
    samples_by_plate = pipeline.map_groups(Context(Evaluator(Request(project))), pipeline.get_samples)
    return [samples.back_calculation.x[len(DOSES) :] for samples in samples_by_plate.values()]


def run_benchmarks():
    """Check that both implementations agree on 3 plates, and yield the result for 200."""
    x, y = generate_plates(3)
    np.testing.assert_allclose(calibrate_with_polysweep(x, y, "none"), calibrate_with_scipy(y), rtol=1e-4)
    x, y = generate_plates(200)
    yield BenchmarkResult(
        "200 groups of 24 rows: a 4PL with its noise model, and every row's x with its interval",
        "a loop of `curve_fit` and `brentq`, without",
        *measure_seconds(lambda: calibrate_with_scipy(y), lambda: calibrate_with_polysweep(x, y), round_count=3),
        min_speedup=1,
    )

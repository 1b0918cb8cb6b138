"""Run time and peak memory of `analyze` on files with millions of rows."""

import sys
import tempfile
from functools import partial

from engine.cli import run_analyze_command
from tests.benchmarks.datasets import X_SAMPLERS, write_dataset
from tests.benchmarks.timing import BenchmarkResult, measure_peak_megabytes, measure_seconds, run_python

ALL_ANALYSIS_OPTIONS = ("--bias-variance", "--predict", "0.5", "--invert", "0.5")
BASELINE_SCRIPT = (
    "import sys, numpy, pandas; frame = pandas.read_csv(sys.argv[1]); "
    "numpy.polynomial.Polynomial.fit(frame.x, frame.y, 20, full=True)"
)
DESCRIPTIONS_BY_DATASET_KIND = frozendict(
    even="`analyze` with no options on 2,000,000 rows, whole process",
    saturating="The same where a named curve wins",
    autocorrelated="The same on a logger's file, whose neighbours share their noise",
)
DATA_MEGABYTES = 160
"""The size of two float64 columns of 10,000,000 rows."""


def measure_default_analysis(dataset_kind, description):
    """Return the result for a whole `analyze` process, against a script that fits one polynomial."""
    with tempfile.TemporaryDirectory() as directory:
        path = write_dataset(directory, 2_000_000, dataset_kind)
        run_baseline = partial(run_python, "-c", BASELINE_SCRIPT, path)
        run_polysweep = partial(run_python, "main.py", "analyze", path)
        durations = measure_seconds(run_baseline, run_polysweep, round_count=3)
    return BenchmarkResult(description, "`read_csv` and one fit", *durations, min_speedup=1 / 1.25)


def measure_all_analyses(x_distribution):
    """Yield the growth in run time from 1,000,000 to 10,000,000 rows, and the peak memory for the latter."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [write_dataset(directory, row_count, x_distribution) for row_count in (10**6, 10**7)]
        commands = [partial(run_analyze_command, [str(path), *ALL_ANALYSIS_OPTIONS]) for path in paths]
        durations = measure_seconds(*commands, round_count=2)
        description = f"Every analysis of 10,000,000 rows, {x_distribution} x"
        yield BenchmarkResult(description, "1,000,000 rows", *durations, min_speedup=1 / 12)
        if sys.platform != "win32":
            peak = measure_peak_megabytes("main.py", "analyze", paths[-1], *ALL_ANALYSIS_OPTIONS)
            yield BenchmarkResult("Its peak memory", "x and y", DATA_MEGABYTES, peak, min_speedup=1 / 6, unit="MB")


def run_benchmarks():
    """Yield the results of this module."""
    for dataset_kind, description in DESCRIPTIONS_BY_DATASET_KIND.items():
        yield measure_default_analysis(dataset_kind, description)
    for x_distribution in X_SAMPLERS:
        yield from measure_all_analyses(x_distribution)

"""Growth of the run time of `analyze` with the size of its input, and the time to reject an input over a limit.

Each `prepare_*` function writes input files of a given size in `directory`, and returns the arguments of `analyze`.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from engine import limits
from engine.cli import run_analyze_command
from engine.errors import InputError
from tests.benchmarks.datasets import write_dataset
from tests.benchmarks.timing import BenchmarkResult, measure_seconds

STANDARD_X = np.repeat([0.0, 1, 2, 5, 10, 20, 50, 100], 3)
SIZE_FACTOR = 10
MAX_TIME_FACTOR = 12


def write_frame(directory, frame):
    """Write `frame` to a new CSV file in `directory`, and return its path."""
    path = directory / f"table-{len(list(directory.iterdir()))}.csv"
    frame.to_csv(path, index=False, float_format="%.6g")
    return path


def generate_assay(unknown_count, seed=0):
    """Return a data frame of standards on a saturating curve, and `unknown_count` rows of unknowns in duplicate."""
    rng = np.random.default_rng(seed)
    true_x = np.append(STANDARD_X, np.repeat(rng.uniform(2, 80, unknown_count // 2), 2))
    is_standard = np.arange(len(true_x)) < len(STANDARD_X)
    return pd.DataFrame(
        {
            "name": [f"S{row_index // 2}" for row_index in range(len(true_x))],
            "type": np.where(is_standard, "standard", "unknown"),
            "conc": np.where(is_standard, true_x, np.nan),
            "signal": 0.05 + 3 * true_x / (40 + true_x) + rng.normal(0, 0.01, len(true_x)),
        }
    )


def prepare_unknowns(directory, unknown_count):
    return [write_frame(directory, generate_assay(unknown_count))]


def prepare_groups(directory, group_count):
    plates = pd.concat(generate_assay(8, seed=index).assign(plate=f"P{index}") for index in range(group_count))
    return [write_frame(directory, plates), "--by", "plate"]


def prepare_files(directory, file_count):
    paths = [write_frame(directory, generate_assay(8, seed)) for seed in range(file_count)]
    return [*paths, "--by", "File", "--model", "4pl"]


def prepare_computed_columns(directory, column_count):
    options = [f"--column=c{index}=y * {index + 1} + x" for index in range(column_count)]
    return [write_dataset(directory, 20_000), "--x", "x", "--y", "y", *options]


def prepare_stacked_columns(directory, column_count):
    x = np.linspace(0, 1, 500)
    columns = {f"y{index}": x + np.random.default_rng(index).normal(0, 0.1, len(x)) for index in range(column_count)}
    return [write_frame(directory, pd.DataFrame({"x": x} | columns)), *(f"--stack={name}" for name in columns)]


def prepare_formula(directory, parameter_count):
    formula = " + ".join(f"a{index}*sin({index + 1}*x)" for index in range(parameter_count))
    return [write_dataset(directory, 500), "--formula", formula]


def prepare_rows(directory, row_count):
    return [write_dataset(directory, row_count, "saturating")]


def add_options(prepare, *options):
    """Return a variant of `prepare` that appends `options` to the arguments."""
    return lambda directory, size: [*prepare(directory, size), *options]


def add_output(prepare, option, file_name):
    """Return a variant of `prepare` whose arguments also write `file_name` with the export `option`."""
    return lambda directory, size: [*prepare(directory, size), option, directory / file_name, "--overwrite"]


GROWTH_CASES = (
    ("unknowns", prepare_unknowns, 1000),
    ("unknowns, into a workbook", add_output(prepare_unknowns, "--results", "results.xlsx"), 500),
    ("unknowns, into a report", add_output(prepare_unknowns, "--report", "report.html"), 200),
    ("groups, each with the curve that suits it", prepare_groups, 5),
    ("groups, into a workbook", add_output(prepare_groups, "--results", "results.xlsx"), 3),
    ("groups, into a report", add_output(prepare_groups, "--report", "report.html"), 2),
    ("files, stacked", prepare_files, 10),
    ("computed columns", prepare_computed_columns, 8),
    ("columns, stacked", prepare_stacked_columns, 10),
    ("parameters in a formula", prepare_formula, 3),
    ("rows through a filter", add_options(prepare_rows, "--where", "x > 1"), 50_000),
    ("rows with a typed formula", add_options(prepare_rows, "--formula", "a*x/(b + x)"), 50_000),
    ("rows with a spline", add_options(prepare_rows, "--model", "spline"), 50_000),
    ("rows, saved as a project", add_output(prepare_rows, "--save", "saved.polysweep"), 50_000),
    ("rows, into every figure", add_output(prepare_rows, "--figures", "figures"), 5_000),
)
"""Each case's description, its `prepare` function and the smaller of its two sizes."""
OVER_LIMIT_CASES = (
    ("groups", prepare_groups, limits.MAX_GROUPS + 1),
    ("computed columns", prepare_computed_columns, limits.MAX_TRANSFORMS + 1),
    ("parameters in a formula", prepare_formula, limits.MAX_FORMULA_PARAMETERS + 1),
)


def build_command(arguments):
    """Return a function that runs `analyze` with `arguments` in this process."""
    return partial(run_analyze_command, list(map(str, arguments)))


def assert_rejected(run_command):
    """Call `run_command`, which must raise `InputError`."""
    try:
        run_command()
    except InputError:
        return
    raise AssertionError(f"{run_command} exceeds a limit, but raised no InputError")


def run_benchmarks():
    """Yield the results for `GROWTH_CASES` and `OVER_LIMIT_CASES`."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for description, prepare, small_size in GROWTH_CASES:
            large_size = SIZE_FACTOR * small_size
            commands = [build_command(prepare(directory, size)) for size in (small_size, large_size)]
            durations = measure_seconds(*commands, round_count=2)
            yield BenchmarkResult(
                f"{large_size:,} {description}", f"{small_size:,}", *durations, min_speedup=1 / MAX_TIME_FACTOR
            )
        for description, prepare, size in OVER_LIMIT_CASES:
            run_command = build_command(prepare(directory, size))
            (duration,) = measure_seconds(partial(assert_rejected, run_command), round_count=1)
            yield BenchmarkResult(f"Refusing {size:,} {description}", "a second", 1.0, duration, min_speedup=1)

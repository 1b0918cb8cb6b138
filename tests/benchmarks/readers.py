"""Loading of large text files, against `pandas.read_csv` on the same numbers."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from engine.data.readers import read_file
from engine.progress import run_to_completion
from tests.benchmarks.datasets import ROWS_PER_CHUNK
from tests.benchmarks.timing import BenchmarkResult, measure_peak_megabytes, measure_seconds

ROW_COUNT = 5_000_000
BASELINE_NAME = "`read_csv`"
PANDAS_SCRIPT = "import sys; import pandas; pandas.read_csv(sys.argv[1])"
POLYSWEEP_SCRIPT = (
    "import sys; from pathlib import Path; from engine.data.readers import read_file; "
    "from engine.progress import run_to_completion; run_to_completion(read_file(Path(sys.argv[1])))"
)


def load_table(path):
    """Read the file at `path` with Polysweep."""
    return run_to_completion(read_file(path))


def write_variants(directory):
    """Write the same rows as a clean file, an instrument export and a malformed file, and return the three paths."""
    paths = [directory / f"{name}.csv" for name in ("clean", "export", "malformed")]
    rng = np.random.default_rng(0)
    with paths[0].open("w") as clean_file, paths[1].open("w") as export_file, paths[2].open("w") as malformed_file:
        clean_file.write("x,y\n")
        export_file.write("Logger 7\nInterval;0,5\nChannels;2\n\nx;y\n[s];[mV]\n")
        malformed_file.write("x,y\n")
        for chunk_index in range(ROW_COUNT // ROWS_PER_CHUNK):
            values = rng.normal(0, 100, 2 * ROWS_PER_CHUNK).tolist()
            text = "%.6f,%.6f\n" * ROWS_PER_CHUNK % tuple(values)
            clean_file.write(text)
            export_file.write(text.replace(",", ";").replace(".", ","))
            malformed_file.write(text + "1.5,NA\n2.5,\n")
            if chunk_index == 20:
                malformed_file.write('1,2,3\n4,"5\n')
        export_file.write("\nMean;0,01\nEnd of export\n")
    return paths


def measure_variants(paths):
    """Yield the results for the `paths` from `write_variants`. The baseline always reads the clean file."""
    loaders = [partial(load_table, path) for path in paths]
    baseline_seconds, *durations = measure_seconds(partial(pd.read_csv, paths[0]), *loaders)
    cases = (
        (f"Load {ROW_COUNT:,} rows", 1 / 1.5),
        ("The same with a preamble, a footer and decimal commas", 1 / 2),
        ("The same with missing cells and bad lines throughout", 1 / 2),
    )
    for (description, min_speedup), duration in zip(cases, durations, strict=True):
        yield BenchmarkResult(description, BASELINE_NAME, baseline_seconds, duration, min_speedup)


def measure_unit_suffixes(directory):
    """Return the result for a file in which every x is followed by its unit."""
    path, row_count = directory / "units.csv", ROW_COUNT // 10
    values = np.random.default_rng(0).normal(0, 100, 2 * row_count)
    path.write_text("x,y\n" + "%.3f mg,%.4f\n" * row_count % tuple(values))
    return BenchmarkResult(
        f"Load {row_count:,} rows with units in their cells",
        f"{BASELINE_NAME} and `removesuffix`",
        *measure_seconds(
            lambda: pd.read_csv(path)["x"].str.removesuffix(" mg").astype(float), partial(load_table, path)
        ),
        min_speedup=1 / 3,
    )


def run_benchmarks():
    """Yield the results of this module."""
    with tempfile.TemporaryDirectory() as directory:
        paths = write_variants(Path(directory))
        yield from measure_variants(paths)
        yield measure_unit_suffixes(Path(directory))
        if sys.platform != "win32":
            peaks = [measure_peak_megabytes("-c", script, paths[0]) for script in (PANDAS_SCRIPT, POLYSWEEP_SCRIPT)]
            yield BenchmarkResult("Peak memory of the load", BASELINE_NAME, *peaks, min_speedup=1 / 1.5, unit="MB")

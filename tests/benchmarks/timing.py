"""Measurement of run time and peak memory, and the format of the results."""

import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

from tests.support.paths import REPOSITORY_ROOT

PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
"""A child process inherits its parent's peak memory, so the measured command is started by this small script."""


@dataclass(frozen=True)
class BenchmarkResult:
    """A measurement of Polysweep and of a baseline. `str` formats it as a row of a Markdown table."""

    description: str
    baseline_name: str
    baseline_value: float
    actual_value: float
    min_speedup: float
    """The target for `speedup`. A value of 1 / 2 allows twice the baseline's time or memory."""
    unit: str = "s"

    @property
    def speedup(self):
        """The ratio of the baseline's value to Polysweep's."""
        return self.baseline_value / self.actual_value

    def _format_value(self, value):
        value, unit = (1000 * value, "ms") if self.unit == "s" and value < 1 else (value, self.unit)
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    def __str__(self):
        if self.min_speedup > 1:
            decimal_count = 1 if self.speedup < 100 else 0
            ratio_text = f"{self.speedup:,.{decimal_count}f}× faster"
            target_text = f"{self.min_speedup:,g}×"
        else:
            ratio_text = f"{1 / self.speedup:.2f}× of it"
            target_text = f"at most {1 / self.min_speedup:.3g}×"
        if self.speedup < self.min_speedup:
            target_text += ", **missed**"
        baseline_text = f"{self.baseline_name}: {self._format_value(self.baseline_value)}"
        cells = self.description, self._format_value(self.actual_value), baseline_text, ratio_text, target_text
        return f"| {' | '.join(cells)} |"


def measure_seconds(*functions, round_count=5):
    """Return the minimum run time of each of `functions` over `round_count` rounds.

    The calls are interleaved, so that load on the machine affects all functions equally.
    """
    durations = np.empty((round_count, len(functions)))
    for round_index, function_index in np.ndindex(durations.shape):
        start_time = time.perf_counter()
        functions[function_index]()
        durations[round_index, function_index] = time.perf_counter() - start_time
    return durations.min(axis=0).tolist()


def compare_speed(description, baseline_name, run_baseline, run_polysweep, *, min_speedup, is_baseline_slow=False):
    """Time `run_baseline` and `run_polysweep`, and return a `BenchmarkResult`.

    If `is_baseline_slow`, the baseline runs only once: timing noise is small relative to a long run.
    """
    if is_baseline_slow:
        durations = measure_seconds(run_baseline, round_count=1) + measure_seconds(run_polysweep, round_count=9)
    else:
        durations = measure_seconds(run_baseline, run_polysweep, round_count=7)
    return BenchmarkResult(description, baseline_name, *durations, min_speedup)


def run_python(*arguments):
    """Run the interpreter with `arguments` in the repository's root, and discard its standard output."""
    subprocess.run([sys.executable, *map(str, arguments)], cwd=REPOSITORY_ROOT, check=True, stdout=subprocess.DEVNULL)


def measure_peak_megabytes(*arguments):
    """Run the interpreter with `arguments`, and return its peak resident set size in MB."""
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, *map(str, arguments)]
    max_rss = int(subprocess.run(command, cwd=REPOSITORY_ROOT, check=True, capture_output=True).stdout)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return max_rss * bytes_per_unit / 1e6

"""`./run bench [NAME...]` times Polysweep against baseline implementations, and prints Markdown tables."""

import compileall
import importlib
import sys

BENCHMARK_NAMES = (
    "validation_curves",
    "analyses",
    "nonlinear_models",
    "calibration",
    "groups",
    "readers",
    "transforms",
    "export",
    "figures",
    "window",
    "large_files",
    "growth",
)
"""The modules of this package that define `run_benchmarks`, a generator of `BenchmarkResult`."""
TABLE_HEADER = "| Job | Polysweep | Against | Result | Target |\n|---|---|---|---|---|"


def main(names):
    """Print a table for each benchmark in `names`."""
    if unknown_names := set(names) - set(BENCHMARK_NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown_names)}. Choose among {', '.join(BENCHMARK_NAMES)}.")
    # The baseline libraries are byte-compiled, as an installed Polysweep would be.
    for package in ("engine", "gui", "resources"):
        compileall.compile_dir(package, quiet=1)
    for name in names:
        print(f"\n### {name.replace('_', ' ').capitalize()}\n\n{TABLE_HEADER}")
        for result in importlib.import_module(f"tests.benchmarks.{name}").run_benchmarks():
            print(result, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or BENCHMARK_NAMES)

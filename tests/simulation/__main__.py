"""`./run study [FILE_COUNT] [KEYWORD...]` prints the study as a Markdown table.

With keywords, only the designs whose name contains one of them are simulated.
"""

import sys

from threadpoolctl import threadpool_limits

from tests.simulation.designs import DESIGNS
from tests.simulation.metrics import estimate_metrics

DEFAULT_FILE_COUNT = 200
METRIC_LABELS = frozendict(
    true_degree_rate="true degree",
    polynomial_rate="a polynomial",
    accurate_fit_rate="within 1.5 SD of the truth",
    confidence_coverage="the confidence band covers",
    min_confidence_coverage="the confidence band at least",
    min_prediction_coverage="the prediction band covers at least",
    max_prediction_coverage="and at most",
    width_ratio="its width is right within",
    slope_coverage="the slope's interval covers",
    test_mse_coverage="the test interval covers",
)


def format_metric(name, value, target_range):
    """Return the metric's label and `value`, with a mark if the rounded value is outside `target_range`."""
    decimal_count, unit = (2, "×") if name == "width_ratio" else (0, "%")
    lower, upper = target_range
    mark = "" if lower <= round(value, decimal_count) <= upper else " **missed**"
    return f"{METRIC_LABELS[name]} {value:.{decimal_count}f}{unit}{mark}"


def main(arguments):
    """Print a table row for each design that the command-line `arguments` select."""
    threadpool_limits(1)
    keywords = [argument for argument in arguments if not argument.isdecimal()]
    file_count = next((int(argument) for argument in arguments if argument.isdecimal()), DEFAULT_FILE_COUNT)
    print(f"| Design | Default runs on {file_count} files |\n|---|---|")
    for design in DESIGNS:
        if not keywords or any(keyword in design.name for keyword in keywords):
            metrics = estimate_metrics(design, file_count)
            texts = [format_metric(name, metrics[name], limits) for name, limits in design.target_ranges.items()]
            print(f"| {design.name} | {'; '.join(texts)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Coverage of the intervals of unknowns under default settings, in simulated analytical runs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pytest

from engine import pipeline
from tests.support.evaluators import make_default_evaluator

RUN_COUNT = int(os.environ.get("POLYSWEEP_LAB_RUNS", 10))
UNKNOWN_COUNT = 20
READINGS_PER_UNKNOWN = 3
UNKNOWN_ROW_COUNT = UNKNOWN_COUNT * READINGS_PER_UNKNOWN


@dataclass(frozen=True)
class AssayDesign:
    """The standards of an assay, its true response to x, and the SD of a reading as a function of that response."""

    levels: Sequence[float]
    replicate_count: int
    true_function: Callable
    noise_sd_function: Callable


DESIGNS = {
    "homoscedastic_line": AssayDesign(np.arange(1.0, 7), 3, lambda x: 0.02 + 0.1 * x, lambda _: 0.005),
    "lc_ms": AssayDesign(
        [1, 2, 5, 20, 100, 250, 800, 1000], 2, lambda x: 8e-4 + 0.0105 * x * (1 - 1e-4 * x), lambda y: 0.035 * y
    ),
    "elisa": AssayDesign(
        2000 / 3.0 ** np.arange(7), 3, lambda x: 0.05 + 3.05 / (1 + (250 / x) ** 1.15), lambda y: 0.03 * y
    ),
    "qpcr": AssayDesign(10.0 ** np.arange(1, 7), 3, lambda x: 38 - 3.32 * np.log10(x), lambda _: 0.15),
}


def simulate_run(design, rng):
    """Return an evaluator of one run, and the true x of its unknowns, which are log-uniform over the levels."""
    standard_x = np.repeat(design.levels, design.replicate_count)
    true_x = np.exp(rng.uniform(np.log(min(design.levels)), np.log(max(design.levels)), UNKNOWN_COUNT))
    true_y = design.true_function(np.append(standard_x, true_x.repeat(READINGS_PER_UNKNOWN)))
    x = np.append(standard_x, np.full(UNKNOWN_ROW_COUNT, np.nan))
    y = true_y + design.noise_sd_function(true_y) * rng.normal(size=len(true_y))
    label_columns = {
        "Type": ["Standard"] * len(standard_x) + ["Unknown"] * UNKNOWN_ROW_COUNT,
        "Name": [""] * len(standard_x) + [f"U{index // READINGS_PER_UNKNOWN}" for index in range(UNKNOWN_ROW_COUNT)],
    }
    return make_default_evaluator(x, y, extra_columns=label_columns), true_x


def compute_coverage(intervals, true_x):
    """Return the fraction of the last `len(true_x)` intervals that contain their true value."""
    return np.mean((intervals.lower[-len(true_x) :] <= true_x) & (true_x <= intervals.upper[-len(true_x) :]))


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_intervals_of_unknowns_have_nominal_coverage(design):
    """Accept 90% to 98%, widened by two standard errors. The coverage of one run has an SD of about 0.06."""
    rng = np.random.default_rng(14)
    reading_coverages, mean_coverages = [], []
    for _ in range(RUN_COUNT):
        evaluator, true_x = simulate_run(design, rng)
        back_calculation = evaluator.get(pipeline.get_samples).back_calculation
        reading_coverages.append(compute_coverage(back_calculation, true_x.repeat(READINGS_PER_UNKNOWN)))
        replicate_means = evaluator.get(pipeline.get_replicate_means)
        assert len(replicate_means.lower) == UNKNOWN_COUNT
        mean_coverages.append(compute_coverage(replicate_means, true_x))

    expected = pytest.approx(0.94, abs=0.04 + 2 * 0.06 / RUN_COUNT**0.5)
    assert np.mean(reading_coverages) == expected
    assert np.mean(mean_coverages) == expected

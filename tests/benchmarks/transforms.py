"""Transforms of a large table, against the same operations in pandas."""

from functools import partial

import numpy as np
import pandas as pd

from engine.data.transforms.definitions import ComputeColumn, ConditionFilter
from engine.data.transforms.runner import apply_transforms
from engine.progress import run_to_completion
from tests.benchmarks.timing import compare_speed
from tests.support.factories import make_table

ROW_COUNT = 1_000_000
FILTER_CASES = (
    (f"{ROW_COUNT:,} rows through a ratio and a filter on a number", "ratio < 0.3", lambda frame: frame["ratio"] < 0.3),
    ("The same with a filter on text", 'type = "standard"', lambda frame: frame["type"] == "standard"),
)
"""Each case's description, its condition as a formula, and the same condition as a pandas indexer."""


def transform_with_pandas(frame, compute_mask):
    """Add the ratio column, and return the rows that `compute_mask` selects."""
    return frame.assign(ratio=frame["area"] / frame["internal"]).loc[compute_mask]


def transform_with_polysweep(table, condition):
    """Add the ratio column, and return the rows that satisfy `condition`."""
    transforms = ComputeColumn("ratio", "area / internal"), ConditionFilter(condition)
    return run_to_completion(apply_transforms([table], transforms))


def run_benchmarks():
    """Yield the results for `FILTER_CASES`."""
    rng = np.random.default_rng(0)
    columns = {
        "amount": rng.uniform(0, 100, ROW_COUNT),
        "area": rng.lognormal(8, 1, ROW_COUNT),
        "internal": rng.normal(2e4, 1e3, ROW_COUNT),
        "type": rng.choice(["blank", "standard", "unknown"], ROW_COUNT),
    }
    table = make_table(**columns)
    frame = pd.DataFrame(columns).astype({"type": "category"})
    for description, condition, compute_mask in FILTER_CASES:
        yield compare_speed(
            description,
            "pandas",
            partial(transform_with_pandas, frame, compute_mask),
            partial(transform_with_polysweep, table, condition),
            min_speedup=1 / 2,
        )

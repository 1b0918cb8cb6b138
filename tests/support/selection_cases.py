"""Data sets and splits for the model selection tests."""

import numpy as np

from engine.splits.splitters import SplitSettings

LEAVE_ONE_OUT_SPLIT = SplitSettings(scheme="loo", test_fraction=0)


def make_noisy_sine(seed, row_count=80):
    """Return x and y. Each x is a multiple of 2**-20, so that shifting it by 2**30 is exact."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2**20, row_count) / 2**20
    return x, np.sin(4 * x) + 0.2 * rng.normal(size=row_count)


def make_noisy_decay(row_count):
    """Return x and y = 1 + 5 exp(-1.5 x), with a noise SD of 0.02."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, row_count)
    return x, 1 + 5 * np.exp(-1.5 * x) + rng.normal(size=row_count) / 50

"""Design points and subsamples of observations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine.data.observations import Observations, assign_design_points


@pytest.mark.parametrize(
    "levels",
    [[3.0], np.arange(500) / 10, 1.7e9 + np.arange(99.0), 10.0 ** np.arange(-9, 9)],
    ids=["single level", "decimals", "timestamps", "powers of ten"],
)
def test_design_points_are_numbered_in_ascending_order(levels):
    level_indices = np.random.default_rng(5).permutation(np.resize(np.arange(len(levels)), 40_000))
    x = np.take(levels, level_indices)
    assert_array_equal(assign_design_points(x[None]), level_indices)


@pytest.fixture
def periodic_subsample():
    """Return a quarter of a data set whose x has period 4, and whose y is the row index."""
    return Observations(np.resize([1.0, 2, 3, 4], (1, 7200)), np.arange(7200.0)).subsample(1800)


def test_subsample_of_periodic_x_is_balanced(periodic_subsample):
    assert_allclose(np.unique_counts(periodic_subsample.x).counts, 450, atol=60)


def test_subsample_preserves_row_order(periodic_subsample):
    assert (np.diff(periodic_subsample.y) > 0).all()

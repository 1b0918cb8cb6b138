"""Detection of replicated designs, and shuffling of split labels."""

import numpy as np
from numpy.testing import assert_allclose

from engine.splits.units import draw_shuffled_labels, is_replicated_design


def test_replicated_design_is_distinguished_from_incidental_ties():
    rng = np.random.default_rng(0)
    duplicated_x = np.tile(rng.normal(size=20_000), 2)[None]
    continuous_x = rng.normal(size=(1, 40_000))
    rounded_x = np.round(rng.gamma(3, 1.5, (1, 606)))
    assert is_replicated_design(duplicated_x)
    assert not is_replicated_design(continuous_x)
    assert not is_replicated_design(rounded_x)


def test_shuffled_labels_have_exact_counts():
    label_counts = [60_000, 30_001, 9_999]
    labels = draw_shuffled_labels(np.random.default_rng(2), label_counts)
    assert np.bincount(labels).tolist() == label_counts


def test_shuffled_labels_are_evenly_distributed():
    labels = draw_shuffled_labels(np.random.default_rng(2), [60_000, 30_001, 9_999])
    fraction_by_decile = (labels.reshape(10, -1) == 0).mean(axis=1)
    assert_allclose(fraction_by_decile, 0.6, atol=0.02)

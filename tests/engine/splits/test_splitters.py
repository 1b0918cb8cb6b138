"""Assignment of rows to folds, the validation set and the test set."""

from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.errors import InputError
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import EXCLUDED, TEST, VALIDATION, SplitSettings
from tests.support.factories import make_evaluator


def compute_split(x, extra_columns=None, **split_fields):
    """Return the split of a data set with the predictor `x`, under `SplitSettings(**split_fields)`."""
    evaluator = make_evaluator(x, np.zeros(len(x)), extra_columns=extra_columns, split=SplitSettings(**split_fields))
    return evaluator.get(pipeline.get_split)


@pytest.mark.parametrize(
    ("row_count", "expected_description"),
    [
        (49, "Leaving out one of 49 rows at a time; too few rows for a test set."),
        (50, "10-fold cross-validation of 40 rows; 10 more form the test set."),
    ],
)
def test_automatic_scheme_depends_on_row_count(row_count, expected_description):
    assert compute_split(range(row_count)).description == expected_description


def test_automatic_scheme_counts_replicates_as_one_unit():
    assert compute_split(np.repeat(np.arange(49), 3)).method == "loo"


@pytest.mark.parametrize("scheme", ["auto", "holdout", "kfold", "ordered"])
def test_rows_of_one_unit_share_label(scheme):
    unit_ids = np.random.default_rng(1).permutation(np.repeat(np.arange(60), 3))
    replicate_split = compute_split(unit_ids, scheme=scheme)
    group_split = compute_split(range(180), {"g": unit_ids}, scheme=scheme, group_column="g")
    for split in (replicate_split, group_split):
        assert len(set(zip(unit_ids, split.split_labels, strict=True))) == 60
        assert (split.split_labels == TEST).sum() == 36


def test_ordered_split_uses_row_order():
    assert compute_split(range(5), scheme="ordered").split_labels.tolist() == [0, 0, 0, VALIDATION, TEST]


def test_ordered_split_uses_order_column():
    split = compute_split(range(5), {"t": [5, 4, 3, 2, 1]}, scheme="ordered", order_column="t")
    assert split.split_labels.tolist() == [TEST, VALIDATION, 0, 0, 0]


def test_role_column_determines_labels():
    split = compute_split(range(4), {"r": ["Train", "train", "TEST", "training"]}, role_column="r")
    assert split.method == "loo"
    assert split.split_labels.tolist() == [0, 0, TEST, 0]


def test_test_set_is_independent_of_scheme():
    splits = [compute_split(range(100), scheme=scheme) for scheme in ("auto", "holdout", "kfold", "loo")]
    assert len({tuple(split.split_labels == TEST) for split in splits}) == 1


def test_exclusion_changes_only_its_own_label():
    evaluator = make_evaluator(range(60), range(60), split=SplitSettings())
    original_labels = evaluator.get(pipeline.get_split).split_labels

    evaluator = Evaluator(Request(replace(evaluator.request.project, exclusions=(Exclusion(7, "spilt"),))))
    labels = evaluator.get(pipeline.get_split).split_labels
    assert np.flatnonzero(labels != original_labels).tolist() == [5]
    assert labels[5] == EXCLUDED
    assert evaluator.get(pipeline.get_dataset).list_skipped_rows()[0].reason == "excluded: spilt"


@pytest.mark.parametrize(
    ("row_count", "split_settings", "extra_columns", "expected_message"),
    [
        (5, SplitSettings(scheme="kfold", fold_count=6), {}, "6 folds need"),
        (5, SplitSettings(scheme="holdout", test_fraction=0.8), {}, "leave none"),
        (3, SplitSettings(role_column="r"), {"r": ["train", "x", "test"]}, "Line 3"),
    ],
)
def test_invalid_split_is_rejected(row_count, split_settings, extra_columns, expected_message):
    evaluator = make_evaluator(range(row_count), range(row_count), split=split_settings, extra_columns=extra_columns)
    with pytest.raises(InputError, match=expected_message):
        evaluator.get(pipeline.get_fit_result)

"""The assignment of rows to the test set is stable under missing values and reordering."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.splits.splitters import TEST, SplitSettings
from tests.support.factories import make_evaluator, open_test_set
from tests.support.sealed_data import ROW_COUNT, X, make_noisy_parabola


def find_test_line_numbers(x, y):
    evaluator = make_evaluator(x, y, split=SplitSettings())
    is_test = evaluator.get(pipeline.get_split).split_labels == TEST
    return set(evaluator.get(pipeline.get_dataset).line_numbers[is_test])


@pytest.mark.parametrize("x", [X, np.repeat(X[:60], 2)], ids=["distinct_rows", "replicates"])
def test_missing_response_does_not_reassign_other_rows(x):
    y = np.random.default_rng(1).normal(size=len(x))
    test_line_numbers = find_test_line_numbers(x, y)
    for missing_x in x[:20]:
        is_missing = x == missing_x
        missing_line_numbers = set(np.flatnonzero(is_missing) + 2)
        assert find_test_line_numbers(x, np.where(is_missing, np.nan, y)) == test_line_numbers - missing_line_numbers


@pytest.mark.parametrize(
    "split",
    [SplitSettings(), SplitSettings(scheme="holdout"), SplitSettings(group_column="g", test_fraction=0.2)],
    ids=["default", "holdout", "grouped"],
)
def test_scores_are_independent_of_row_order(split):
    rng = np.random.default_rng(0)
    unrounded_x, y = make_noisy_parabola(rng)
    # Rounding makes ties in x.
    x = np.round(unrounded_x**3, 2)
    group_labels = np.array([f"g{row_index % 25}" for row_index in range(ROW_COUNT)])

    def compute_scores(order):
        group_column = {"g": group_labels[order]}
        sealed = make_evaluator(x[order], y[order], extra_columns=group_column, split=split, max_degree=4)
        opened = open_test_set(sealed)
        validation_mse = opened.get(pipeline.get_validation_curve).validation_scores.mse
        return validation_mse, opened.get(pipeline.get_polynomial_test_scores).scores.mse

    expected = compute_scores(np.arange(ROW_COUNT))
    for _ in range(3):
        assert_allclose(compute_scores(rng.permutation(ROW_COUNT)), expected)

"""Isolation of the sealed test set from computed columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.column_settings import find_column
from engine.data.transforms.definitions import ComputeColumn, ConditionFilter
from engine.pipeline.context import Evaluator, Request
from engine.presentation.data.preview import get_table_preview
from engine.settings.view import View
from engine.splits.splitters import TEST, SplitSettings
from tests.support.factories import make_project_from_tables, make_table

X = np.r_[0, 0, 0, 1:98]
"""100 rows, of which the first three are blanks."""


def make_transformed_project(y, *transforms, **settings):
    return make_project_from_tables(make_table(x=X, y=y), transforms=transforms, **settings)


@pytest.mark.parametrize(
    "split_settings",
    [SplitSettings(), SplitSettings(scheme="ordered"), SplitSettings(has_replicates=True)],
    ids=["random", "ordered", "replicates"],
)
@pytest.mark.parametrize("filters", [[], [ConditionFilter("y > median(y) - 20")]], ids=["unfiltered", "filtered"])
def test_aggregate_omits_sealed_responses(split_settings, filters):
    y = np.arange(100) + np.random.default_rng(0).normal(size=100)
    transforms = ComputeColumn("c", "y - mean(y)"), ComputeColumn("u", "x - mean(x)"), *filters
    evaluator = Evaluator(Request(make_transformed_project(y, *transforms, split=split_settings)))
    table = evaluator.get(pipeline.get_table)
    is_withheld = evaluator.get(pipeline.get_aggregate_assignment).test_mask

    test_line_numbers = table.line_numbers[evaluator.get(pipeline.get_split).split_labels == TEST]
    assert len(test_line_numbers) > 10
    assert is_withheld[test_line_numbers - 2].all()
    assert_allclose(find_column(table, "c").values, find_column(table, "y").values - y[~is_withheld].mean())
    # Predictors are not sealed, so their mean includes all rows.
    assert_allclose(find_column(table, "u").values, find_column(table, "x").values - X.mean())


@pytest.mark.parametrize("seed", range(12))
def test_aggregated_blanks_are_never_in_test_set(seed):
    y = np.random.default_rng(0).normal(size=100)
    project = make_transformed_project(y, ComputeColumn("net", "y - mean(y, x = 0)"), split=SplitSettings(seed=seed))
    evaluator = Evaluator(Request(project))
    assert_allclose(find_column(evaluator.get(pipeline.get_table), "net").values, y - y[:3].mean())
    assert TEST not in evaluator.get(pipeline.get_split).split_labels[:3]
    assert evaluator.get(pipeline.get_test_set_status) == "sealed"


def test_sort_order_does_not_reveal_sealed_values():
    project = make_transformed_project(np.arange(100.0) ** 2, ComputeColumn("root", "sqrt(y)"))
    preview = Evaluator(Request(project, view=View(sort_column="root"))).get(get_table_preview)
    is_sealed = [preview.format_cell(row_index, 2) == "sealed" for row_index in range(100)]
    assert is_sealed == [False] * 80 + [True] * 20
    sealed_line_numbers = [preview.get_line_number(row_index) for row_index in range(80, 100)]
    assert sealed_line_numbers == sorted(sealed_line_numbers)

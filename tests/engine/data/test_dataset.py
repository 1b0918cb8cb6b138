"""Conversion of a table to a dataset: skipped rows, dates, validation and exclusions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.data.source import DataSource
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from tests.support.factories import make_evaluator, make_project_from_tables
from tests.support.readers import parse_table
from tests.support.transforms import make_evaluator_from_text


def list_skip_reasons(evaluator):
    return [(row.line, row.reason) for row in evaluator.get(pipeline.get_dataset).list_skipped_rows()]


def test_row_with_empty_x_is_skipped():
    evaluator = make_evaluator_from_text("x,y\n1,2\n2,4\n,5\n4,8\n5,10\n")
    assert list_skip_reasons(evaluator) == [(4, "x is empty")]
    assert_allclose(evaluator.get(pipeline.get_fit_result).parameters.values, [0, 2], atol=1e-14)


def test_row_with_empty_sigma_is_skipped():
    sigma = [1, 1, np.nan, 1, 1]
    evaluator = make_evaluator(range(5), [1, 2, 3, 4, 6], extra_columns={"sigma": sigma}, weighting="sigma")
    assert list_skip_reasons(evaluator) == [(4, "sigma is empty")]


def test_dates_are_converted_to_days_since_first_date():
    text = "day,y\n" + "".join(f"2024-03-{day:02},{5 + 2 * day}\n" for day in range(10, 20))
    evaluator = make_evaluator_from_text(text, prediction_query=PredictionQuery("2024-03-20 12:00"))
    assert evaluator.get(pipeline.get_dataset).notes[-1] == "“day” is counted in days since 2024-03-10."
    assert_allclose(evaluator.get(pipeline.get_fit_result).parameters.values, [25, 2])
    assert_allclose(evaluator.get(pipeline.get_predictions).y, [46])


@pytest.mark.parametrize(
    ("x", "y", "settings", "expected_message"),
    [
        ([1], [1], {}, "Only one row"),
        ([1, 2], [np.nan, np.inf], {}, "No row has"),
        ([3] * 5, range(5), {}, "same value in every row"),
        ([1, 2, 3], [1, 1e300, 2], {}, "Line 3: “y” is beyond the limit"),
        ([1e-300, 2e-300, 3e-300], range(3), {}, "smaller than the limit"),
        ([0, 1, 2], range(3), {"weighting": "1/x"}, "Line 2: “x” gives a weight"),
        (range(3), range(3), {"weighting": "sigma", "extra_columns": {"sigma": [1, 1, -1]}}, "Line 4: “sigma”"),
        (np.eye(30), range(30), {"max_degree": 4}, "Too many terms at degree 4: 46,376"),
    ],
)
def test_invalid_data_is_rejected(x, y, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_evaluator(x, y, **settings).get(pipeline.get_fit_result)


def test_constant_y_is_fitted_with_degree_zero():
    assert make_evaluator(range(30), [0.1] * 30).get(pipeline.get_fit_result).parameters.values.tolist() == [0.1]


def test_excluded_row_needs_no_valid_weight():
    evaluator = make_evaluator([0, 1, 2, 3, 4], [9, 2, 4, 6, 8], weighting="1/x", exclusions=(Exclusion(2, "blank"),))
    assert_allclose(evaluator.get(pipeline.get_fit_result).parameters.values, [0, 2], atol=1e-14)


def test_exclusions_are_remapped_on_reload():
    exclusions = (Exclusion(3, "moved"), Exclusion(5, "corrected"))
    project = make_project_from_tables(parse_table("x,y\n1,1\n2,9\n3,3\n4,8\n"), exclusions=exclusions)
    modified_source = DataSource(parse_table("x,y\n0,0\n1,1\n2,9\n3,3\n4,4\n"))
    reloaded_project = project.with_reloaded_sources({project.sources[0]: modified_source})
    assert reloaded_project.exclusions == (Exclusion(4, "moved"),)

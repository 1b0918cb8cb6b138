"""The tables of predictions, inverse predictions and back-calculated standards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.calibration.settings import AssaySettings
from engine.data.source import load_text_source
from engine.data.user_input import PredictionQuery
from engine.presentation.inference import predictions
from engine.progress import run_to_completion
from tests.support.evaluators import make_fixed_degree_evaluator
from tests.support.outputs import get_table_columns

QUERY_CSV = """\
sample,signal,rack
U1,3,A
#2,4,A
U3,OVER,B
# the lamp was changed
U4,,B
U5,5,B
"""


def test_non_monotonic_curve_is_noted_in_every_row():
    x = np.arange(11.0)
    evaluator = make_fixed_degree_evaluator(x, 10 * x - x**2, 2, inverse_query=PredictionQuery("16\n26\n25\n0"))
    reading_notes = get_table_columns(evaluator.get(predictions.tabulate_inverse_predictions))["Note"]
    standard_notes = get_table_columns(evaluator.get(predictions.tabulate_back_calculated_standards))["Note"]
    assert reading_notes[1:3] == [
        "one of several roots; the curve is not monotonic",
        "no root: above the fitted range; the curve is not monotonic",
    ]
    assert all("not monotonic" in note for note in reading_notes + standard_notes)
    assert "turns at x = 5" in evaluator.get(predictions.summarize_monotonicity)


@pytest.mark.parametrize("max_degree", [None, 1])
def test_insignificant_slope_gives_unbounded_interval(max_degree):
    evaluator = make_fixed_degree_evaluator(
        range(6), [0, 1, -1, 1, -1, 0.5], 1, max_degree=max_degree, inverse_query=PredictionQuery("0.08")
    )
    note_column = evaluator.get(predictions.tabulate_inverse_predictions).columns[-1]
    assert note_column.name == "Note"
    assert list(note_column.values) == ["the interval is open"]


def test_back_calculation_matches_inverse_prediction():
    x = np.arange(1.0, 11)
    y = 16 * x - x**2 + np.resize([-0.4, 0.4, 0.1], 10)
    query = PredictionQuery("\n".join(map(str, y)))
    evaluator = make_fixed_degree_evaluator(x, y, 2, inverse_query=query, assay=AssaySettings(show_x_residuals=True))
    roots = evaluator.get(pipeline.get_inverse_predictions)
    standards = get_table_columns(evaluator.get(predictions.tabulate_back_calculated_standards))
    for row_index, back_calculated_x in enumerate(standards["Found"]):
        root_x = roots.x[roots.reading_indices == row_index]
        assert back_calculated_x in root_x if len(root_x) else np.isnan(back_calculated_x)
    assert standards["Note"][0].startswith("extrapolated")
    assert_allclose(evaluator.get(predictions.plot_x_residuals).layers[1].y, standards["Found"] - x)


def test_percent_errors_reveal_unweighted_misfit_at_lowest_standard():
    x = np.array([1, 2, 5, 10, 50, 100, 500, 1000])
    y = x * (1 - 0.0001 * x) * [1.02, 0.98, 1.01, 0.99, 1.03, 0.97, 1.03, 0.99]

    def compute_absolute_percent_errors(weighting):
        evaluator = make_fixed_degree_evaluator(x, y, 2, weighting=weighting)
        return abs(evaluator.get(predictions.get_back_calculation_percent_errors))

    assert compute_absolute_percent_errors("none")[0] == pytest.approx(138, abs=0.5)
    assert compute_absolute_percent_errors("1/x2").max() < 3.5


def test_time_series_is_not_back_calculated():
    years = np.arange(1958.0, 2002)
    evaluator = make_fixed_degree_evaluator(years, 315 + 1.3 * (years - 1958) + np.sin(years), 1)
    assert evaluator.get(predictions.tabulate_back_calculated_standards) is None


@pytest.mark.parametrize(
    ("query_field", "table_node", "result_column"),
    [
        pytest.param("inverse_query", predictions.tabulate_inverse_predictions, "x", id="inverse"),
        pytest.param("prediction_query", predictions.tabulate_predictions, "y", id="forward"),
    ],
)
def test_query_file_rows_are_preserved_in_order(query_field, table_node, result_column):
    query = PredictionQuery(source=run_to_completion(load_text_source(QUERY_CSV, "unknowns.csv")))
    evaluator = make_fixed_degree_evaluator(range(9), range(9), 1, **{query_field: query})
    columns = get_table_columns(evaluator.get(table_node))
    assert columns["Line"] == [2, 3, 4, 5, 6, 7]
    assert columns["sample"] == ["U1", "#2", "U3", "", "U4", "U5"]
    assert columns["rack"] == ["A", "A", "B", "", "B", "B"]
    assert columns["signal"][2] == "OVER"
    assert_allclose(columns[result_column], [3, 4, np.nan, np.nan, np.nan, 5])
    assert columns["Note"] == [
        "",
        "",
        "no value: signal is not a number",
        "no value: a comment",
        "no value: signal is empty",
        "",
    ]

"""No output reveals or depends on the responses of a sealed test set."""

import re

import numpy as np
import pytest

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.cli.output.summary import format_json_summary
from engine.data.dataset import Exclusion
from engine.data.transforms.definitions import ComputeColumn
from engine.data.user_input import PredictionQuery
from engine.export.report.contents import collect_workbook_tables
from engine.export.spreadsheets import convert_chart_to_result_table, iterate_csv_chunks
from engine.pipeline.context import Evaluator, Request
from engine.presentation.data.preview import get_table_preview
from engine.presentation.figures import catalog
from engine.presentation.model_selection import plots
from engine.splits.splitters import TEST, SplitSettings
from tests.support.factories import make_evaluator, make_project_from_tables, make_table
from tests.support.sealed_data import ROW_COUNT, X, Y, edit_project, make_sealed_evaluator
from tests.support.selection_cases import make_noisy_sine

TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d)?")
Y_COLUMN_INDEX = 1


def make_querying_evaluator(y, transforms):
    """Return an evaluator of `X` and `y` with both prediction queries set, so that every output is available."""
    project = make_project_from_tables(
        make_table(x=X, y=y),
        transforms=transforms,
        prediction_query=PredictionQuery("0.5"),
        inverse_query=PredictionQuery("0.2"),
        max_degree=4,
        resampling=ResamplingSettings(selection_repetition_count=20, repetition_count=20),
    )
    return Evaluator(Request(project.with_resolved_columns()))


def collect_outputs(evaluator):
    """Return the axes of every chart, and the lines of every export without the data checksum and timestamps."""
    charts = [chart for _, chart in catalog.iterate_available_charts(evaluator, catalog.ALL_PLOTS)]
    tables = [*map(convert_chart_to_result_table, charts), *collect_workbook_tables(evaluator)]
    text = "".join(chunk for table in tables for _, chunk in iterate_csv_chunks(table))
    text += format_json_summary(evaluator, include_bias_variance=True)
    text = TIME_OF_DAY.sub("", text.replace(evaluator.get(pipeline.get_table).checksum, ""))
    return [(chart.x_axis, chart.y_axis) for chart in charts], text.split("\n")


def get_test_mask(evaluator):
    return evaluator.get(pipeline.get_split).split_labels == TEST


@pytest.fixture(params=[(), (ComputeColumn("y", "y - mean(y)"),)], ids=["untransformed", "with_aggregate"])
def transforms(request):
    return request.param


def test_exports_are_independent_of_test_responses(transforms):
    original = make_querying_evaluator(Y, transforms)
    perturbed = make_querying_evaluator(np.where(get_test_mask(original), -1e6, Y), transforms)
    assert collect_outputs(perturbed) == collect_outputs(original)


def test_preview_masks_exactly_test_responses(transforms):
    evaluator = make_querying_evaluator(Y, transforms)
    preview = evaluator.get(get_table_preview)
    is_masked = [preview.format_cell(row_index, Y_COLUMN_INDEX) == "sealed" for row_index in range(ROW_COUNT)]
    assert is_masked == get_test_mask(evaluator).tolist()


@pytest.mark.parametrize("scheme", ["auto", "holdout", "loo", "ordered"])
def test_estimates_are_independent_of_test_responses(scheme):
    x, y = make_noisy_sine(seed=0)
    split = SplitSettings(scheme=scheme)
    original = make_evaluator(x, y, split=split)
    perturbed = make_evaluator(x, np.where(get_test_mask(original), 1e6, y), split=split)

    def collect_estimates(evaluator):
        return {
            "degree_by_rule": evaluator.get(pipeline.get_criteria).degree_by_rule,
            "validation_mse": evaluator.get(pipeline.get_validation_curve).validation_scores.mse.tolist(),
            "parameters": evaluator.get(pipeline.get_fit_result).parameters.values.tolist(),
            "noise_variance": evaluator.get(pipeline.get_bias_variance).noise_variance,
        }

    assert collect_estimates(perturbed) == collect_estimates(original)


def test_invalid_split_settings_keep_cell_mask():
    sealed = make_sealed_evaluator()
    invalid = edit_project(sealed, split=SplitSettings(fold_count=500, seed=1))
    assert invalid.get(pipeline.get_cell_mask) == sealed.get(pipeline.get_cell_mask)


def test_excluded_test_row_stays_masked():
    sealed = make_sealed_evaluator()
    row_index = int(get_test_mask(sealed).argmax())
    line_number = row_index + 2
    evaluator = edit_project(sealed, exclusions=(Exclusion(line_number, "spilt"),))
    preview = evaluator.get(get_table_preview)
    assert preview.format_split_label(row_index) == "excluded"
    assert preview.format_cell(row_index, Y_COLUMN_INDEX) == "sealed"
    assert Y[row_index] not in np.concatenate([layer.y for layer in evaluator.get(plots.plot_data).layers])

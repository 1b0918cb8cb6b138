"""The test sets of a grouped project: each group has its own seal."""

from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.transforms.definitions import ComputeColumn
from engine.errors import NoGroupSelectedError
from engine.groups.settings import GroupSettings
from engine.presentation.data.preview import get_table_preview
from engine.presentation.groups.plots import plot_group_fits
from engine.presentation.groups.scatter_plots import plot_grouped_data
from engine.project.archive import SavedProject
from engine.project.document import Document
from engine.test_set.exposure_log import ExposureLog
from tests.support.factories import with_fixed_degree
from tests.support.grouped_data import make_grouped_evaluator, make_grouped_lines, make_grouped_project, write_frame
from tests.support.outputs import run_analyze_json


def make_document(project):
    document = Document()
    document.load_project(SavedProject(project, ExposureLog()))
    return document


def get_hidden_row_mask(evaluator):
    return evaluator.get(get_table_preview).cell_mask.row_mask


@pytest.fixture
def frame():
    return make_grouped_lines((2, 3), rows_per_group=80)


@pytest.fixture
def document(frame):
    return make_document(make_grouped_project(frame))


def test_split_requires_selected_group(document):
    with pytest.raises(NoGroupSelectedError):
        document.make_evaluator().get(pipeline.get_split)


def test_overview_hides_test_rows_of_every_group(document):
    evaluator = document.make_evaluator()
    is_hidden = get_hidden_row_mask(evaluator)
    assert is_hidden[:80].any()
    assert is_hidden[80:].any()
    visible_line_numbers = np.flatnonzero(~is_hidden) + 2
    for chart in (evaluator.get(plot_grouped_data), evaluator.get(plot_group_fits)):
        plotted_row_keys = np.concatenate([layer.row_keys for layer in chart.layers if hasattr(layer, "row_keys")])
        assert sorted(plotted_row_keys) == list(visible_line_numbers)


def test_selection_in_one_group_does_not_spend_another(document):
    evaluator = document.make_evaluator()
    # Fit every group first, so that the edit must invalidate cached results.
    evaluator.get(plot_group_fits)
    document.open_test_set(evaluator.for_group("b").get(pipeline.get_seal))
    document.view = replace(document.view, group="a")
    document.edit("Degree", lambda project: with_fixed_degree(project, 3))

    evaluator = document.make_evaluator(evaluator.cache).for_group(None)
    assert [evaluator.for_group(name).get(pipeline.get_test_set_status) for name in "ab"] == ["sealed", "opened"]
    assert [evaluator.for_group(name).get(pipeline.get_selected_degree) for name in "ab"] == [3, 1]
    assert [seal.group for seal in evaluator.get(pipeline.get_unopened_seals)] == ["a"]
    # Applied to new data, the project keeps the user's degree and drops the one that opening the test set locked.
    reapplied = document.project.apply_to_sources(document.project.sources)
    assert [reapplied.for_group(name).selection.degree for name in "ab"] == [3, None]


def test_grouping_preserves_pooled_test_rows():
    project = make_grouped_project(make_grouped_lines(rows_per_group=80).iloc[7:-13])
    document = make_document(replace(project, grouping=GroupSettings()))
    expected = get_hidden_row_mask(document.make_evaluator())
    document.edit("Group", lambda _: project)
    assert (get_hidden_row_mask(document.make_evaluator()) == expected).all()
    for name in "abc":
        assert document.make_evaluator().for_group(name).get(pipeline.get_test_set_status) == "sealed"


def test_response_aggregate_excludes_sealed_rows(frame):
    evaluator = make_grouped_evaluator(
        frame, transforms=(ComputeColumn("net", "y - mean(y)"),), columns=ColumnSettings(x=("x",), y="net")
    )
    for name in "ab":
        table = evaluator.for_group(name).get(pipeline.get_table)
        is_hidden = evaluator.for_group(name).get(pipeline.get_cell_mask).row_mask
        assert is_hidden.any()
        assert find_column(table, "net").values[~is_hidden].mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("options", [[], ["--same-form"], ["--share", "slope"]], ids=["separate", "common", "shared"])
def test_analyze_saves_every_test_set_as_opened(frame, tmp_path, options):
    project_path = tmp_path / "p.polysweep"
    summary = run_analyze_json(write_frame(frame, tmp_path), "--by", "kind", "--save", project_path, *options)
    assert [group["sweep"]["seal"] for group in summary["groups"]] == ["opened", "opened"]
    assert run_analyze_json(project_path) == summary

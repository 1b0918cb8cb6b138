"""The status of a test set after changes to the project."""

import pytest

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.data.simulation import SimulationSettings
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.model_selection import plots, summaries
from engine.presentation.model_selection.tables import tabulate_sweep_criteria
from engine.project.snapshot import build_saved_project
from engine.settings.view import View
from engine.splits.splitters import SplitSettings
from tests.support.factories import open_test_set
from tests.support.sealed_data import edit_project, make_sealed_evaluator


def get_status(evaluator):
    return evaluator.get(pipeline.get_test_set_status)


@pytest.fixture
def sealed_evaluator():
    return make_sealed_evaluator()


def test_view_change_does_not_spend_test_set(sealed_evaluator):
    evaluator = edit_project(open_test_set(sealed_evaluator), View(degree=7, metric="r2"), max_degree=8)
    assert get_status(evaluator) == "opened"


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"selection": SelectionSettings(degree=5)}, id="degree"),
        pytest.param({"split": SplitSettings(seed=1)}, id="split"),
        pytest.param({"through_origin": True}, id="through_origin"),
        pytest.param({"exclusions": (Exclusion(2, "odd"),)}, id="exclusion"),
    ],
)
def test_change_after_opening_spends_test_set_permanently(sealed_evaluator, changes):
    edited = edit_project(open_test_set(sealed_evaluator), **changes)
    reverted = Evaluator(Request(sealed_evaluator.request.project, edited.get(pipeline.get_seal).log))
    assert get_status(reverted) == "spent"
    assert "test set already seen" in reverted.get(plots.plot_validation_curve).caveat
    assert "test set already seen" in reverted.get(summaries.summarize_test_set)
    assert "test set already seen" in reverted.get(tabulate_sweep_criteria).columns[5].name


def test_new_split_seed_marks_test_set_as_redrawn(sealed_evaluator):
    redrawn = edit_project(sealed_evaluator, split=SplitSettings(seed=1))
    assert get_status(redrawn) == "redrawn"
    assert redrawn.get(pipeline.get_polynomial_test_scores) is None
    assert [event.kind for event in redrawn.get(pipeline.get_seal).history] == ["split", "split", "redrawn"]


def test_restoring_split_seed_does_not_reseal_test_set(sealed_evaluator):
    redrawn = edit_project(sealed_evaluator, split=SplitSettings(seed=1))
    assert get_status(edit_project(redrawn, split=SplitSettings())) == "redrawn"


def test_opening_redrawn_test_set_spends_it(sealed_evaluator):
    redrawn = edit_project(sealed_evaluator, split=SplitSettings(seed=1))
    assert get_status(open_test_set(redrawn)) == "spent"


@pytest.mark.parametrize(
    "split_options", [{"fold_count": 4}, {"scheme": "holdout"}, {"scheme": "loo"}, {"test_fraction": 0.1}], ids=str
)
def test_split_without_new_test_rows_stays_sealed(sealed_evaluator, split_options):
    assert get_status(edit_project(sealed_evaluator, split=SplitSettings(**split_options))) == "sealed"


def test_simulation_is_identified_by_seed():
    opened = open_test_set(Evaluator(Request()))
    assert get_status(edit_project(opened, simulation=SimulationSettings(training_row_count=50))) == "spent"
    assert get_status(edit_project(opened, simulation=SimulationSettings(seed=9))) == "sealed"


def test_saved_project_omits_events_of_other_data(sealed_evaluator):
    simulation_log = open_test_set(Evaluator(Request())).get(pipeline.get_seal).log
    merged_log = simulation_log.merge(sealed_evaluator.get(pipeline.get_seal).log)
    saved_project = build_saved_project(Evaluator(Request(sealed_evaluator.request.project, merged_log)))
    assert [event.kind for event in saved_project.log.events] == ["split"]

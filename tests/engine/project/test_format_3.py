"""Format 3 stores the selected model, so that a saved result does not change when the method does."""

import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.groups.settings import GroupSettings
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.model_selection import degree_sweep, selection
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings
from engine.noise.model import NoiseModel
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.archive import DOCUMENT_MEMBER, SavedProject, open_project
from engine.project.document import Document
from engine.test_set.exposure_log import ExposureLog
from tests.support.fit_cases import (
    DOSES,
    PROJECT_FACTORIES,
    compute_sigmoid,
    make_damped_wave,
    make_default_project,
    make_weighted_sigmoid,
)

PROJECT_DIRECTORY = Path(__file__).parents[2] / "data" / "projects"


def make_document(project):
    document = Document()
    document.load_project(SavedProject(project, ExposureLog()))
    return document


def save_document(document, path):
    run_to_completion(document.make_save_job(path)(document.make_evaluator()))
    return path


def open_document(path):
    document = Document()
    document.load_project(run_to_completion(open_project(path)), path)
    return document


def summarize_fit(evaluator):
    fit_result = evaluator.get(pipeline.get_fit_result)
    predictions = predict_with_intervals(fit_result, fit_result.observations.x, InferenceSettings())
    bounds = predictions.prediction_lower, predictions.y, predictions.prediction_upper
    return evaluator.get(pipeline.get_selected_model).fingerprint, np.array(bounds)


def assert_same_fit(actual, expected, tolerance=1e-10):
    """Allow for the last digits of an iterative fit, whose starting values a change of method may move."""
    assert actual[0] == expected[0]
    np.testing.assert_allclose(actual[1], expected[1], rtol=tolerance)


@pytest.fixture
def change_method(monkeypatch):
    """Simulate an upgrade, after which the method finds constant noise, and compares no other family."""

    def apply_change():
        monkeypatch.setattr(degree_sweep, "estimate_noise_model", lambda *_: NoiseModel())
        monkeypatch.setattr(selection, "list_default_families", lambda *_: [])

    return apply_change


@pytest.mark.parametrize("make_project", PROJECT_FACTORIES)
def test_saved_result_survives_a_change_of_method(make_project, tmp_path, change_method):
    document = make_document(make_project(np.random.default_rng(0)))
    expected = summarize_fit(document.make_evaluator())
    path = save_document(document, tmp_path / "first.polysweep")
    assert_same_fit(summarize_fit(open_document(path).make_evaluator()), expected, tolerance=0)
    change_method()
    assert_same_fit(summarize_fit(open_document(path).make_evaluator()), expected)
    resaved_path = save_document(open_document(path), tmp_path / "second.polysweep")
    assert_same_fit(summarize_fit(open_document(resaved_path).make_evaluator()), expected)


@pytest.mark.parametrize("is_opened_before_saving", [True, False])
def test_test_set_stays_opened_after_a_change_of_method(tmp_path, change_method, is_opened_before_saving):
    document = make_document(make_damped_wave(np.random.default_rng(0)))
    if is_opened_before_saving:
        document.open_test_set(document.make_evaluator().get(pipeline.get_seal))
    path = save_document(document, tmp_path / "wave.polysweep")
    change_method()
    document = open_document(path)
    document.open_test_set(document.make_evaluator().get(pipeline.get_seal))
    assert document.make_evaluator().get(pipeline.get_test_set_status) == "opened"
    assert document.make_evaluator().get(pipeline.get_fit_result).family_key == "spline"


@pytest.mark.parametrize(
    "changes",
    [
        {"saved_selections": ()},
        {"exclusions": (Exclusion(5, "spilled"),)},
        {"max_degree": 4},
        {"selection": SelectionSettings(rule="bic")},
    ],
    ids=["select again", "exclusion", "maximum degree", "rule"],
)
def test_changed_input_selects_anew(tmp_path, change_method, changes):
    path = save_document(make_document(make_weighted_sigmoid(np.random.default_rng(0))), tmp_path / "run.polysweep")
    change_method()
    document = open_document(path)
    document.edit("Change", lambda project: replace(project, **changes))
    assert document.make_evaluator().get(pipeline.get_fit_result).family_key == "polynomial"
    document.undo()
    assert document.make_evaluator().get(pipeline.get_fit_result).family_key == "4pl"


@pytest.mark.parametrize("use_common_form", [False, True])
def test_each_group_keeps_its_model(tmp_path, change_method, use_common_form):
    rng, x = np.random.default_rng(0), np.tile(DOSES, 3)
    project = make_default_project(x, compute_sigmoid(x) * rng.normal(1, 0.04, len(x)), day=np.repeat(list("abc"), 24))
    document = make_document(
        replace(project, grouping=GroupSettings(group_by=("day",), use_common_form=use_common_form))
    )
    expected = {group: summarize_fit(document.make_evaluator().for_group(group)) for group in "abc"}
    path = save_document(document, tmp_path / "days.polysweep")
    change_method()
    for group in "abc":
        assert_same_fit(summarize_fit(open_document(path).make_evaluator().for_group(group)), expected[group])


def make_polynomial_groups(degrees):
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 30)
    y = np.concatenate([x**degree + rng.normal(0, 0.02, len(x)) for degree in degrees])
    project = make_default_project(np.tile(x, len(degrees)), y, day=np.repeat(list(map(str, degrees)), len(x)))
    return replace(project, model=ModelSettings(family_key="polynomial"))


def test_common_form_is_not_kept_once_it_is_turned_off(tmp_path):
    grouping = GroupSettings(group_by=("day",))
    project = replace(make_polynomial_groups([1, 2, 3]), grouping=replace(grouping, use_common_form=True))
    document = open_document(save_document(make_document(project), tmp_path / "days.polysweep"))
    document.edit("Separate forms", lambda project: replace(project, grouping=grouping))
    evaluator = document.make_evaluator()
    assert [evaluator.for_group(group).get(pipeline.get_fit_result).degree for group in "123"] == [1, 2, 3]


@pytest.fixture
def two_response_document():
    """Return a document with a line in y, a cubic in z and a test set."""
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 80)
    return make_document(make_default_project(x, x + rng.normal(0, 0.05, 80), z=x**3 + rng.normal(0, 0.02, 80)))


def select_response(document, name):
    document.edit("Response", lambda project: replace(project, columns=replace(project.columns, y=name)))


def lock_model(document):
    document.open_test_set(document.make_evaluator().get(pipeline.get_seal))


def test_locked_model_is_not_kept_as_the_automatic_one(two_response_document, tmp_path):
    lock_model(two_response_document)
    select_response(two_response_document, "z")
    document = open_document(save_document(two_response_document, tmp_path / "locked.polysweep"))
    assert document.make_evaluator().get(pipeline.get_fit_result).degree == 1
    document.edit("Automatic", lambda project: replace(project, selection=SelectionSettings()))
    assert document.make_evaluator().get(pipeline.get_fit_result).degree == 3


def test_later_lock_takes_precedence_over_the_stored_model(two_response_document, tmp_path):
    document = open_document(save_document(two_response_document, tmp_path / "line.polysweep"))
    select_response(document, "z")
    lock_model(document)
    select_response(document, "y")
    assert document.make_evaluator().get(pipeline.get_fit_result).degree == 3


def test_damaged_selection_is_dropped_and_reported(tmp_path):
    document = make_document(make_weighted_sigmoid(np.random.default_rng(0)))
    path, damaged_path = save_document(document, tmp_path / "run.polysweep"), tmp_path / "damaged.polysweep"
    with ZipFile(path) as source, ZipFile(damaged_path, "w") as target:
        members = {name: source.read(name) for name in source.namelist()}
        record = json.loads(members[DOCUMENT_MEMBER])
        record["project"]["selections"][0]["model"]["complexity"] = 99
        for name, content in (members | {DOCUMENT_MEMBER: json.dumps(record)}).items():
            target.writestr(name, content)
    assert not run_to_completion(open_project(path)).is_reselected
    saved = run_to_completion(open_project(damaged_path))
    assert saved.is_reselected
    assert_same_fit(summarize_fit(Evaluator(Request(saved.project))), summarize_fit(document.make_evaluator()))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format-2-sealed", True),
        ("format-2-stated-settings", False),
        ("format-2-simulation-sealed", False),
        ("format-1-sealed", False),
    ],
)
def test_only_automatic_choices_of_format_2_are_reported(name, expected, tmp_path):
    path = PROJECT_DIRECTORY / f"{name}.polysweep"
    assert run_to_completion(open_project(path)).is_reselected is expected
    resaved_path = save_document(open_document(path), tmp_path / "resaved.polysweep")
    assert not run_to_completion(open_project(resaved_path)).is_reselected

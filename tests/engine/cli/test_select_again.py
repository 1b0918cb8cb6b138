"""The `--select-again` option of `analyze`, which discards the selected models that a project file stores."""

from dataclasses import replace

import numpy as np
import pytest

from engine.progress import run_to_completion
from engine.project.archive import open_project, save_project
from tests.support.command_line import run_analysis, run_failing_analysis

TRUE_DEGREE, STORED_DEGREE = 1, 3
ROWS_PER_GROUP = 20


def get_degrees(output):
    return [result["model"]["degree"] for result in output["groups"] or [output]]


def overwrite_stored_degrees(project_path):
    """Store `STORED_DEGREE` for every group, as a version with another selection method might have."""
    saved = run_to_completion(open_project(project_path))
    selections = tuple(
        replace(selection, stored_model=replace(selection.stored_model, complexity_index=STORED_DEGREE))
        for selection in saved.project.saved_selections
    )
    project = replace(saved.project, saved_selections=selections)
    run_to_completion(save_project(replace(saved, project=project), project_path))


@pytest.fixture
def data_path(tmp_path):
    x = np.linspace(1, 10, 2 * ROWS_PER_GROUP)
    # Unlike random noise, this pattern cannot favor a higher degree by chance.
    y = 1 + 2 * x + np.resize([0.1, -0.1, -0.1, 0.1], len(x))
    batches = np.repeat(["a", "b"], ROWS_PER_GROUP)
    path = tmp_path / "data.csv"
    np.savetxt(path, np.column_stack([x, y, batches]), fmt="%s", delimiter=",", header="x,y,batch", comments="")
    return path


@pytest.fixture
def make_project_file(data_path):
    def save_analysis(*arguments):
        path = data_path.with_suffix(".polysweep")
        run_analysis(data_path, "--model", "polynomial", "--test-fraction", 0, *arguments, "--save", path)
        return path

    return save_analysis


@pytest.mark.parametrize(("group_column", "group_count"), [("none", 1), ("batch", 2)])
def test_stored_models_are_discarded(make_project_file, group_column, group_count):
    project_path = make_project_file("--by", group_column)
    expected = run_analysis(project_path)
    overwrite_stored_degrees(project_path)
    assert get_degrees(run_analysis(project_path)) == [STORED_DEGREE] * group_count

    actual = run_analysis(project_path, "--select-again")

    assert get_degrees(actual) == [TRUE_DEGREE] * group_count
    assert actual == expected


def test_project_file_is_unchanged_without_save(make_project_file):
    overwrite_stored_degrees(project_path := make_project_file())
    expected_content = project_path.read_bytes()
    run_analysis(project_path, "--select-again")
    assert project_path.read_bytes() == expected_content


def test_save_stores_new_selection(make_project_file):
    overwrite_stored_degrees(project_path := make_project_file())
    run_analysis(project_path, "--select-again", "--save", project_path)
    (selection,) = run_to_completion(open_project(project_path)).project.saved_selections
    assert selection.stored_model.complexity_index == TRUE_DEGREE


def test_fixed_degree_is_kept(make_project_file):
    assert get_degrees(run_analysis(make_project_file("--degree", 2), "--select-again")) == [2]


def test_opened_test_set_is_not_spent(make_project_file):
    output = run_analysis(make_project_file("--test-fraction", 0.25), "--select-again")
    assert output["sweep"]["seal"] == "opened"


@pytest.mark.parametrize("source", ["demo", "data file", "method"])
def test_option_requires_project(data_path, make_project_file, source):
    arguments = [] if source == "demo" else [data_path]
    if source == "method":
        arguments += ["--method", make_project_file()]
    assert "--select-again needs a saved project as FILE" in run_failing_analysis(*arguments, "--select-again")

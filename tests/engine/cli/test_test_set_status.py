"""The effect of `analyze` on the test set of a saved project."""

import pytest

from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.archive import save_project
from engine.project.snapshot import build_saved_project
from tests.support.command_line import run_analysis
from tests.support.paths import PROJECTS_DIRECTORY

SEALED_PROJECT_PATH = PROJECTS_DIRECTORY / "format-1-sealed.polysweep"


def get_test_set_status(*arguments):
    return run_analysis(*arguments)["sweep"]["seal"]


@pytest.fixture
def demo_path(tmp_path):
    path = tmp_path / "demo.polysweep"
    run_to_completion(save_project(build_saved_project(Evaluator(Request())), path))
    return path


@pytest.fixture
def sealed_path(tmp_path):
    path = tmp_path / "sealed.polysweep"
    path.write_bytes(SEALED_PROJECT_PATH.read_bytes())
    return path


def test_project_stays_sealed_without_save(demo_path):
    expected_content = demo_path.read_bytes()
    summary = run_analysis(demo_path)
    assert (summary["sweep"]["seal"], summary["sweep"]["test_mse"], summary["model"]) == ("sealed", None, None)
    assert demo_path.read_bytes() == expected_content


def test_save_opens_test_set(demo_path):
    assert get_test_set_status(demo_path, "--save", demo_path) == "opened"
    assert get_test_set_status(demo_path) == "opened"
    assert get_test_set_status(demo_path, "--degree", 5) == "spent"


def test_new_split_seed_spends_test_set(sealed_path):
    assert get_test_set_status(sealed_path, "--seed", 5) == "spent"
    assert get_test_set_status(sealed_path) == "sealed"


def test_other_response_leaves_test_set_sealed(sealed_path):
    assert get_test_set_status(sealed_path, "--y", "other", "--degree", 1) == "sealed"
    assert get_test_set_status(sealed_path) == "sealed"


def test_saved_fit_to_all_rows_spends_test_set(sealed_path):
    assert get_test_set_status(sealed_path, "--test-fraction", 0, "--save", sealed_path) is None
    assert get_test_set_status(sealed_path, "--test-fraction", 0.2) == "spent"

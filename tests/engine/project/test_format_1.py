"""Compatibility with the project files of version 1.0, whose results are recorded in format-1.json."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from tests.support.outputs import run_analyze_json
from tests.support.paths import PROJECTS_DIRECTORY
from tests.support.project_files import open_document, resave_project

EXPECTED = json.loads((PROJECTS_DIRECTORY / "format-1.json").read_text(encoding="utf-8"))


def assert_numbers_match(summary, expected):
    """Assert that the numbers in the JSON `summary` of `analyze` equal the recorded ones."""
    model = summary["model"] or {}
    roots = [root for reading in summary["inverses"] or () for root in reading["solutions"]]
    actual = {
        "validation_mse": summary["sweep"]["validation_mse"],
        "test_interval": summary["sweep"]["test_interval"],
        "coefficients": model.get("coefficients"),
        "standard_errors": model.get("standard_errors"),
        "predictions": [[row["y"], row["low"], row["high"]] for row in summary["predictions"] or ()],
        "inverses": [[root["x"], root["low"], root["high"]] for root in roots],
    }
    if not expected["inverses"] and all(root["extrapolated"] for root in roots):
        # Version 1.0 did not search for roots outside the range of the data.
        del actual["inverses"]
    for key, values in actual.items():
        assert_allclose(np.array(values, float), np.array(expected[key], float), rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("is_resaved", [False, True], ids=["original", "resaved"])
@pytest.mark.parametrize("name", EXPECTED)
def test_project_gives_recorded_results(name, is_resaved, tmp_path):
    expected = EXPECTED[name]
    path = PROJECTS_DIRECTORY / f"{name}.polysweep"
    if is_resaved:
        path = resave_project(path, tmp_path / "new.polysweep")

    summary = run_analyze_json(path)
    assert summary["sweep"]["seal"] == expected["seal"]
    assert summary["sweep"]["selected_degree"] == expected["degree"]
    assert summary["sweep"]["rule"] == expected["rule"]
    assert_numbers_match(summary, expected)

    evaluator = open_document(path).make_evaluator()
    split_labels = evaluator.get(pipeline.get_split).split_labels[:120].tolist()
    assert " ".join(map(str, split_labels)) == expected["part"]
    messages = [event.message for event in evaluator.log.events]
    assert messages[: len(expected["events"])] == expected["events"]


@pytest.mark.parametrize("name", ["sealed", "sealed-after-two-splits"])
def test_test_rows_stay_sealed_for_another_response(name):
    document = open_document(PROJECTS_DIRECTORY / f"format-1-{name}.polysweep")
    expected_mask = document.make_evaluator().get(pipeline.get_cell_mask).row_mask
    document.edit("y", lambda project: replace(project, columns=replace(project.columns, y="other")))
    assert document.make_evaluator().get(pipeline.get_test_set_status) == "sealed"
    assert (document.make_evaluator().get(pipeline.get_cell_mask).row_mask == expected_mask).all()


def test_fitted_rows_cannot_become_sealed():
    summary = run_analyze_json(PROJECTS_DIRECTORY / "format-1-no-test-set.polysweep", "--test-fraction", "0.2")
    assert summary["sweep"]["seal"] == "spent"

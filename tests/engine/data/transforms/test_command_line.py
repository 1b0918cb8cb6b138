"""Transforms that are specified by command-line options."""

import json

import pytest

from engine.cli import run_analyze_command
from engine.errors import InputError
from tests.support.paths import CASES_DIRECTORY
from tests.support.transforms import WIDE_CSV


def analyze_to_json(*arguments):
    return json.loads(run_analyze_command([*map(str, arguments), "--json"]))


@pytest.mark.parametrize(
    ("options", "expected_y_mean"),
    [
        (["--where", "r > 5", "--column", "r=Value/2", "--stack", "a", "--stack", "b"], (10 + 15 + 5.5 + 15.5) / 4),
        (["--stack", "a", "--stack", "c", "--column", "c=2a"], 30),
        (["--stack", "a", "--stack", "b", "--where", "b > 0"], 20.5),
    ],
)
def test_transforms_are_applied_in_dependency_order(tmp_path, options, expected_y_mean):
    path = tmp_path / "wide.csv"
    path.write_text(WIDE_CSV)
    assert analyze_to_json(path, *options)["data"]["y_mean"] == pytest.approx(expected_y_mean)


def test_saved_transforms_reproduce_model(tmp_path):
    project_path = tmp_path / "plate.polysweep"
    result = analyze_to_json(
        CASES_DIRECTORY / "lab" / "elisa-plate.xlsx",
        *("--plate", CASES_DIRECTORY / "lab" / "elisa-layout.csv"),
        *("--column", 'Net=Value - mean(Value, Type = "blank")'),
        *("--degree", 2),
        *("--save", project_path),
    )
    assert (result["data"]["x"], result["data"]["y"]) == (["Amount"], "Net")
    assert analyze_to_json(project_path)["model"] == result["model"]


@pytest.fixture
def sparse_csv_path(tmp_path):
    path = tmp_path / "gaps.csv"
    path.write_text("x,y,blank\n1,2,1\n2,,\n3,6,\n4,8,\n5,11,\n")
    return path


def test_fill_down_of_response_is_rejected(sparse_csv_path):
    with pytest.raises(InputError, match="cannot be carried down"):
        run_analyze_command([str(sparse_csv_path), "--fill", "y"])


def test_response_may_be_computed_from_filled_column(sparse_csv_path):
    assert "net" in run_analyze_command([str(sparse_csv_path), "--fill", "blank", "--column", "net=y-blank"])

"""Detection of groups, and the independent analysis of each."""

from dataclasses import replace

import numpy as np
import pytest
from pandas import DataFrame, read_csv
from scipy.optimize import curve_fit

from engine import limits, pipeline
from engine.cli import run_analyze_command
from engine.data.column_settings import ColumnSettings, find_column
from engine.data.dataset import Exclusion
from engine.data.transforms.definitions import ComputeColumn
from engine.errors import InputError
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.groups.plots import plot_group_fits
from tests.support.grouped_data import make_grouped_evaluator, make_grouped_lines, write_frame
from tests.support.outputs import run_analyze_json
from tests.support.paths import LAB_DIRECTORY

ANALYTES_PATH = LAB_DIRECTORY / "five-analytes.csv"


def compute_logistic(x, bottom, top, ec50, hill_slope):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill_slope)


def make_logistic_groups(group_count):
    """Return a frame with duplicate standards at 8 doses for each group. The groups differ in their EC50."""
    rng = np.random.default_rng(0)
    doses = np.repeat(np.geomspace(4, 8000, 8), 2)
    # Each plate also has 8 unknowns, which the frame omits.
    x = np.hstack([np.tile(doses, (group_count, 1)), rng.uniform(30, 1500, (group_count, 8))])
    y = compute_logistic(x, 0.05, 3.1, rng.uniform(150, 400, (group_count, 1)), 1.15) + rng.normal(0, 0.02, x.shape)
    group_numbers = np.repeat(np.arange(group_count), len(doses))
    return DataFrame({"kind": group_numbers, "x": np.tile(doses, group_count), "y": y[:, : len(doses)].ravel()})


@pytest.fixture(scope="module")
def analytes_summary():
    return run_analyze_json(ANALYTES_PATH, "--model", "polynomial")


def test_analytes_are_grouped_automatically(analytes_summary):
    assert [group["name"] for group in analytes_summary["groups"]] == list(read_csv(ANALYTES_PATH).Component.unique())
    assert "Each Component has its own standards" in " ".join(analytes_summary["data"]["notes"])


def test_group_results_match_filtered_analysis(analytes_summary):
    expected = run_analyze_json(ANALYTES_PATH, "--model", "polynomial", "--where", 'Component = "Valproate"')
    assert expected["groups"] is None
    for key in ("model", "samples", "limits", "sweep"):
        assert analytes_summary["groups"][3][key] == expected[key]


def test_grouping_can_be_disabled():
    assert run_analyze_json(ANALYTES_PATH, "--by", "none", "--degree", "1")["model"]["rows"] == 80


def test_replicate_sets_of_standards_are_not_grouped(tmp_path):
    frame = read_csv(LAB_DIRECTORY / "lcms-run.csv")
    frame["Set"] = np.where(frame.index < 20, "early", "late")
    assert run_analyze_json(write_frame(frame, tmp_path), "--degree", "1")["groups"] is None


def test_group_detection_is_independent_of_column_name(tmp_path):
    frame = read_csv(ANALYTES_PATH).rename(columns={"Component": "Wirkstoff"})
    assert run_analyze_json(write_frame(frame, tmp_path), "--degree", "1")["by"] == ["Wirkstoff"]


def test_grouping_is_suggested_for_experimental_conditions():
    assert "add --by" in run_analyze_command([str(LAB_DIRECTORY / "conditions.csv"), "--degree", "1"])


def test_failure_is_confined_to_its_group(tmp_path):
    # Groups a and b have 12 rows each, and group c has one.
    path = write_frame(make_grouped_lines().iloc[:25], tmp_path)
    summary = run_analyze_json(path, "--by", "kind")
    failures = [group["failed"] for group in summary["groups"]]
    assert [failure and failure[:12] for failure in failures] == [None, None, "Only one row"]
    assert summary["comparison"]["df"] == [2, 20]
    assert "c cannot be fitted" in run_analyze_command([str(path), "--by", "kind"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "sort"], "has no column “sort”"),
        (["--x", "x", "--by", "x"], "is x or y"),
        (["--share", "slope"], "need groups"),
        (["--by", "kind", "--share", "bend"], "no “bend” to share. It has intercept, slope"),
        (["--by", "kind", "--share", "slope", "--model", "spline"], "no parameters to share"),
    ],
)
def test_invalid_options_raise(tmp_path, options, message):
    path = write_frame(make_grouped_lines(), tmp_path)
    with pytest.raises(InputError, match=message):
        run_analyze_json(path, *options)


def test_group_count_above_limit_raises():
    group_count = limits.MAX_GROUPS + 1
    frame = DataFrame({"kind": np.arange(group_count), "x": np.arange(group_count), "y": np.ones(group_count)})
    with pytest.raises(InputError, match="Too many groups by “kind”: 1,001"):
        make_grouped_evaluator(frame).get(plot_group_fits)


def test_aggregate_is_per_group_unless_its_condition_names_group():
    frame = make_grouped_lines()
    transforms = (
        ComputeColumn("net", "y - mean(y, x = 1)"),
        ComputeColumn("relative", 'y - mean(y, x = 1 and kind = "a")'),
    )
    table = make_grouped_evaluator(frame, transforms=transforms).for_group("c").get(pipeline.get_table)
    assert find_column(table, "net").values == pytest.approx(frame.y[24:] - frame.y[24])
    assert find_column(table, "relative").values == pytest.approx(frame.y[24:] - frame.y[0])


def test_exclusion_invalidates_only_its_group():
    original = make_grouped_evaluator(make_grouped_lines())
    fit_results = {name: original.for_group(name).get(pipeline.get_fit_result) for name in "ab"}
    project = replace(original.request.project, exclusions=(Exclusion(3, "spilt"),))
    edited = Evaluator(Request(project), original.cache)
    assert len(edited.for_group("a").get(pipeline.get_fit_result).observations) == 11
    assert edited.for_group("b").get(pipeline.get_fit_result) is fit_results["b"]


def test_batched_fits_match_curve_fit():
    frame = make_logistic_groups(15)
    evaluator = make_grouped_evaluator(
        frame, model=ModelSettings(family_key="4pl"), columns=ColumnSettings(x=("x",), y="y", weighting="none")
    )
    for group_number, group_frame in frame.groupby("kind"):
        expected, _ = curve_fit(compute_logistic, group_frame.x, group_frame.y, [0, 3, 250, 1])
        fit_result = evaluator.for_group(str(group_number)).get(pipeline.get_fit_result)
        assert fit_result.parameters.values[:4] == pytest.approx(expected, rel=1e-4)
    assert (pipeline.get_validation_curve, "0") not in evaluator.cache


def test_method_file_adapts_grouping_to_file_count(tmp_path):
    data_directory = tmp_path / "days"
    data_directory.mkdir()
    for day in range(2):
        make_grouped_lines((2, 3), seed=day).to_csv(data_directory / f"{day}.csv", index=False)
    data_path = data_directory / "0.csv"
    single_file_method = tmp_path / "method.polysweep"
    multi_file_method = tmp_path / "all.polysweep"

    run_analyze_json(data_path, "--by", "kind", "--degree", "1", "--save", single_file_method)
    summary = run_analyze_json(data_directory, "--method", single_file_method, "--save", multi_file_method)
    assert summary["by"] == ["kind", "File"]
    assert run_analyze_json(data_path, "--method", multi_file_method)["by"] == ["kind"]


def test_figure_export_includes_every_scope(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.export.figures.renderer.render_figure", lambda *_: b"")
    path = write_frame(make_grouped_lines(), tmp_path)
    output_directory = tmp_path / "figures"
    run_analyze_command([str(path), "--by", "kind", "--figures", str(output_directory)])
    stems = {figure_path.stem for figure_path in output_directory.iterdir()}
    assert stems >= {"all-curves", "compared-curves", "a-final-model", "c-sweep"}

"""The samples of an analytical run: their types, results and flags."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.data.sample_types import SAMPLE_TYPES
from engine.errors import InputError
from engine.model_selection.settings import SelectionSettings
from engine.presentation.calibration import plots, tables
from engine.splits.splitters import TEST, SplitSettings
from tests.support.evaluators import make_default_evaluator
from tests.support.outputs import get_table_columns, run_analyze_json

RUN_CSV = """\
Sample Name,Sample Type,conc,Dilution,area,Vial
B,Blank,,1,0.02,1
DB,Double blank,,1,,2
S1,Standard,1,1,2.01,3
S2,Standard,2,1,3.98,4
S3,Standard,5,1,10.04,5
S4,Standard,10,1,19.97,6
S5,Standard,20,1,40.02,7
S6,Standard,40,1,79.99,8
DQC,QC,150,10,30.6,9
A,Unknown,0,1:10,20,10
A,Unknown,0,1:10,22,11
Low,Unknown,,,0.01,12
High,Unknown,,2x,100,13
Over,Unknown,,1,OVER,14
Odd,Unknown,,lots,10,15
"""
POLISH_RUN_CSV = RUN_CSV.replace("Standard", "Wzorzec")
RUN_OPTIONS = ("--x", "conc", "--y", "area", "--degree", "1", "--weights", "none")


def analyze_csv(directory, text, *options):
    """Write `text` to a file in `directory`, and return the JSON summary of `analyze`."""
    path = directory / "run.csv"
    path.write_text(text, encoding="utf-8")
    return run_analyze_json(path, *options)


def index_samples_by_name(summary):
    return {sample["name"]: sample for sample in summary["samples"]}


def make_large_run_evaluator(**settings):
    """Return an evaluator of 60 standards, enough for a test set, and one unknown."""
    x = np.arange(1.0, 61)
    type_column = {"Type": ["Standard"] * 60 + ["Unknown"]}
    y = x + np.sin(x) / 10
    return make_default_evaluator(np.append(x, np.nan), np.append(y, 7), extra_columns=type_column, **settings)


@pytest.fixture(scope="module")
def run_summary(tmp_path_factory):
    return analyze_csv(tmp_path_factory.mktemp("run"), RUN_CSV, *RUN_OPTIONS)


@pytest.mark.parametrize(
    ("labels", "expected_types"),
    [
        (["Standard", "Quality Control", "Double Blank", "Unknown"], ["standard", "qc", "blank", "unknown"]),
        (["STD", "qc", "BLANK", "Sample"], ["standard", "qc", "blank", "unknown"]),
        (["Cal", "Check Standard", "Calibration Blank", "Analyte"], ["standard", "qc", "blank", "unknown"]),
        (["Std-01", "LQC_1", "MatrixBlank", "Subj101"], ["standard", "qc", "blank", "unknown"]),
        (["standard", "Spike", "NTC", "UNKN"], ["standard", "unknown", "blank", "unknown"]),
    ],
)
def test_common_type_labels_are_recognized(labels, expected_types):
    type_column = {"Kind": labels[:1] * 3 + labels[1:]}
    evaluator = make_default_evaluator([1, 2, 3, 2.5, 0, np.nan], [1, 2, 3.1, 2.5, 0, 2], extra_columns=type_column)
    dataset = evaluator.get(pipeline.get_dataset)
    assert [SAMPLE_TYPES[code] for code in dataset.sample_types.row_type_codes[2:]] == expected_types
    assert dataset.used_row_count == 3
    assert dataset.list_skipped_rows() == []
    assert dataset.skipped_row_count == 0


@pytest.mark.parametrize(
    "labels",
    [
        ("standard", "automatic"),
        ("standard", "control"),
        ("standard", "premium", "unknown"),
        ("standard",),
        ("sample", "blank"),
    ],
    ids="-".join,
)
def test_unrelated_categories_are_not_sample_types(labels):
    x = np.append(np.arange(1.0, 60), np.nan)
    type_column = {"Type": list(np.resize(labels, 60))}
    evaluator = make_default_evaluator(x, np.sin(np.arange(60)), extra_columns=type_column, split=SplitSettings())
    assert evaluator.get(pipeline.get_dataset).used_row_count == 59
    assert evaluator.get(pipeline.has_test_set)
    assert not evaluator.get(pipeline.has_samples)


def test_only_standards_are_fitted(run_summary):
    assert run_summary["data"]["rows_used"] == 6
    assert run_summary["data"]["rows_left_out"] == []


def test_every_row_is_listed(run_summary):
    assert [sample["line"] for sample in run_summary["samples"]] == list(range(2, 17))


def test_unreliable_results_are_flagged(run_summary):
    assert {name: sample["flag"] for name, sample in index_samples_by_name(run_summary).items() if sample["flag"]} == {
        "DB": "no reading",
        "Low": "below the detection limit; below the lowest standard",
        "High": "above the highest standard",
        "Over": "no reading",
        "Odd": "the dilution cannot be read",
    }


def test_results_include_dilution_factor(run_summary):
    samples = index_samples_by_name(run_summary)
    assert_allclose([samples[name]["result"] for name in ("DQC", "A", "High")], [153, 110, 100], rtol=1e-3)


def test_diluted_qc_passes(run_summary):
    qc = index_samples_by_name(run_summary)["DQC"]
    assert qc["type"] == "qc"
    assert qc["accuracy"] == pytest.approx(102, abs=0.1)
    assert run_summary["acceptance"]["passed"]


@pytest.mark.parametrize(("sample_name", "key"), [("A", "accuracy"), ("Odd", "result"), ("Over", "x")])
def test_undefined_value_is_null(run_summary, sample_name, key):
    assert index_samples_by_name(run_summary)[sample_name][key] is None


def test_replicate_mean_matches_inverse_prediction_of_mean_reading(tmp_path):
    summary = analyze_csv(tmp_path, RUN_CSV, *RUN_OPTIONS, "--invert", "21", "--readings", "2")
    replicate_mean = summary["replicates"][0]
    (root,) = summary["inverses"][0]["solutions"]
    assert (replicate_mean["name"], replicate_mean["count"]) == ("A", 2)
    actual = [replicate_mean[key] for key in ("result", "low", "high")]
    assert_allclose(actual, [10 * root[key] for key in ("x", "low", "high")])
    assert replicate_mean["cv"] == pytest.approx(100 * 2**0.5 / 21, rel=1e-3)


def test_detected_columns_can_be_overridden(tmp_path):
    options = ("--sample-type", "none", "--sample-name", "Vial", "--dilution", "none")
    summary = analyze_csv(tmp_path, RUN_CSV, *RUN_OPTIONS, *options)
    assert summary["data"]["rows_used"] == 9
    for sample in summary["samples"]:
        assert sample["result"] == sample["x"]
        assert sample["name"] == str(sample["line"] - 1)


def test_type_column_without_standards_raises(tmp_path):
    with pytest.raises(InputError, match="No row of “Sample Type” says “standard”"):
        analyze_csv(tmp_path, POLISH_RUN_CSV, *RUN_OPTIONS, "--sample-type", "Sample Type")


def test_custom_type_label_is_recognized(tmp_path):
    summary = analyze_csv(tmp_path, POLISH_RUN_CSV, *RUN_OPTIONS, "--type-label", "Wzorzec=standard")
    assert summary["data"]["rows_used"] == 6


def test_untyped_row_without_x_is_unknown(tmp_path):
    summary = analyze_csv(tmp_path, "T,volts\n-10,1.0\n0,2.01\n10,2.99\n20,4.0\n,2.5\n", "--degree", "1")
    assert [sample["type"] for sample in summary["samples"]] == ["standard"] * 4 + ["unknown"]
    assert summary["samples"][-1]["x"] == pytest.approx(5, abs=0.01)
    assert summary["limits"] is None
    assert summary["acceptance"] is None


def test_named_blank_at_zero_is_standard(tmp_path):
    text = "Solution,conc,abs\nBlank,0,0.002\nStd 1,1,0.101\nStd 2,2,0.199\nStd 3,4,0.402\nSample 1,,0.3\n"
    summary = analyze_csv(tmp_path, text, "--degree", "1")
    assert [sample["type"] for sample in summary["samples"]] == ["standard"] * 4 + ["unknown"]


def test_interval_of_unknown_uses_its_sigma(tmp_path):
    standard_lines = "".join(f"{x},{2 * x + (-1) ** x / 10},0.1\n" for x in range(1, 9))
    options = ("--x", "x", "--y", "y", "--sigma", "s", "--degree", "1", "--invert", "9", "--reading-sigma", "0.4")
    summary = analyze_csv(tmp_path, f"x,y,s\n{standard_lines},9,0.1\n,9,0.4\n", *options)
    precise, imprecise = summary["samples"][-2:]
    (root,) = summary["inverses"][0]["solutions"]
    assert (imprecise["low"], imprecise["high"]) == pytest.approx((root["low"], root["high"]))
    assert precise["high"] - precise["low"] < (imprecise["high"] - imprecise["low"]) / 3


def test_run_has_no_test_set_by_default():
    assert not make_large_run_evaluator().get(pipeline.has_test_set)


def test_sealed_standards_are_hidden():
    evaluator = make_large_run_evaluator(split=SplitSettings(test_fraction=0.2))
    is_test = evaluator.get(pipeline.get_split).split_labels == TEST
    sealed_y = evaluator.get(pipeline.get_dataset).observations.y[is_test]
    tabulated_y = get_table_columns(evaluator.get(tables.tabulate_samples))["y"]
    plotted_y = np.concatenate([layer.y for layer in evaluator.get(plots.plot_samples_on_curve).layers[1:]])
    assert (len(sealed_y), len(tabulated_y)) == (12, 49)
    assert not np.isin(sealed_y, [*tabulated_y, *plotted_y]).any()


def test_calibrated_range_omits_excluded_standard():
    levels = [1, 2, 5, 10, 20, 50, 80, 100]
    evaluator = make_default_evaluator(
        [*levels, np.nan], [*levels, 1.5], exclusions=(Exclusion(2, "a bubble"),), selection=SelectionSettings(degree=1)
    )
    assert evaluator.get(pipeline.get_sample_flags)[-1] == "below the lowest standard"


def test_constant_model_omits_calibration_results(tmp_path):
    summary = analyze_csv(tmp_path, RUN_CSV, "--x", "conc", "--y", "area", "--degree", "0")
    assert summary["model"]["degree"] == 0
    assert summary["samples"] is None
    assert summary["limits"] is None

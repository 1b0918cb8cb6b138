"""Calibration through `analyze`: sample types, dilutions, detection limits and inverse prediction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.command_line import run_analysis, run_text_analysis, write_columns

X = np.repeat([1.0, 2, 5, 10, 20, 50], 2)
Y = 1 + 2 * X + np.resize([0.02, -0.01, -0.03, 0.02, 0.01], len(X))


def write_assay(
    directory, type_labels=("Standard", "QC", "Blank", "Unknown"), dilution_header="Dilution", dilution="10"
):
    """Write the standards, a QC, a blank and a diluted unknown whose response of 15 corresponds to x = 7."""
    standard_label, *sample_labels = type_labels
    columns = {
        "Type": [standard_label] * len(X) + sample_labels,
        "Conc": [*X, 4, "", ""],
        "Area": [*Y, 9.5, 1.0, 15.0],
        dilution_header: ["1"] * (len(X) + 2) + [dilution],
    }
    return write_columns(directory, **columns)


@pytest.mark.parametrize(
    "type_labels", ["SQBU", ("STND", "CHK", "Zero", "UNKN"), ("CalStd", "QCStd", "CalBlk", "Sample")]
)
def test_abbreviated_sample_types_are_recognized(tmp_path, type_labels):
    summary = run_analysis(write_assay(tmp_path, type_labels))
    assert [sample["type"] for sample in summary["samples"][-4:]] == ["standard", "qc", "blank", "unknown"]
    assert summary["data"]["rows_used"] == len(X)


@pytest.mark.parametrize(
    ("header", "dilution", "expected_factor"),
    [
        ("Sample Dilution", "1:1,000", 1000),
        ("Dil_Factor (1:x)", "1:2,5", 2.5),
        ("Total Dil.", "1+9", 10),
        ("Multiplier", "20", 20),
    ],
)
def test_dilution_is_applied(tmp_path, header, dilution, expected_factor):
    *_, unknown = run_analysis(write_assay(tmp_path, dilution_header=header, dilution=dilution))["samples"]
    assert unknown["result"] == pytest.approx(7 * expected_factor, rel=0.002)


def test_quantification_limit_is_at_least_detection_limit(tmp_path):
    """Use a sigmoid, whose precision improves abruptly after its plateau near zero."""
    x = np.repeat([0, 1, 2, 4, 8, 15, 30], 3)
    y = 0.5 + 7.3 / (1 + (x / 3) ** 3) + np.resize([0.5, -0.6, 0.1, -0.3], len(x))
    limits = run_analysis(write_columns(tmp_path, x=x, y=y), "--model", "4pl")["limits"]
    assert 0 < limits["decision"] < limits["detection"] <= limits["quantification"]


def test_only_non_monotonic_curve_has_warning(tmp_path):
    options = "--degree", 2, "--predict", 3
    assert "the curve is not monotonic" in run_text_analysis(write_columns(tmp_path, x=X, y=Y - 0.03 * X**2), *options)
    assert "monotonic" not in run_text_analysis(write_columns(tmp_path, x=X, y=Y), *options)


@pytest.mark.parametrize("weighting", ["none", "1/x2", "1/y"])
@pytest.mark.parametrize(
    "model_options",
    ["--degree 2", "--model spline", "--model power", "--x-scale log --y-scale log", "--degree 1 --x-sigma u"],
)
def test_saved_inverse_interval_matches_prediction_band(tmp_path, model_options, weighting):
    data_path = write_columns(tmp_path, x=X, y=Y, u=X / 100)
    project_path = tmp_path / "saved.polysweep"
    options = "--x", "x", "--y", "y", *model_options.split(), "--weights", weighting
    summary = run_analysis(data_path, *options, "--invert", 15, "--save", project_path)
    assert run_analysis(project_path) == summary

    (solution,) = summary["inverses"][0]["solutions"]
    predict_options = [f"--predict={solution[key]}" for key in ("x", "low", "high")]
    estimate, lower, upper = run_analysis(data_path, "--method", project_path, *predict_options)["predictions"]
    assert_allclose([estimate["y"], lower["high"], upper["low"]], 15, rtol=1e-6)


@pytest.mark.parametrize(
    ("first_row", "options"),
    [(("Standard", 0, 0), []), (("Blank", 0, 0), []), (("Standard", 10, 20), ["--through-origin"])],
)
def test_qc_is_excluded_from_two_point_calibration(tmp_path, first_row, options):
    sample_types, x, y = zip(first_row, ("Standard", 10, 20), ("QC", 5, 11), ("Unknown", "", 6), strict=True)
    path = write_columns(tmp_path, Type=sample_types, Conc=x, Area=y)
    *_, qc, unknown = run_analysis(path, *options)["samples"]
    assert_allclose([qc["accuracy"], unknown["x"]], [110, 3])


def test_text_summary_counts_flagged_unknowns(tmp_path):
    text = run_text_analysis(write_columns(tmp_path, Conc=[*X, ""], Area=[*Y, 500]))
    assert "Of 1 unknown, 1 is above the highest standard." in text

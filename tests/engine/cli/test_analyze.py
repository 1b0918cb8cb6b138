"""The input files, output and error messages of the `analyze` command."""

import numpy as np
import pytest

from tests.support.command_line import run_analysis, run_failing_analysis, run_text_analysis, write_columns

COLUMN_OPTIONS = ("--x", "dose", "--y", "signal")
METHOD_OPTIONS = ("--x", "dose", "--column", "twice=2*signal", "--y", "twice", "--rule", "bic", "--predict", 1)


def write_power_law(path, exponent, separator=","):
    """Write 60 rows of signal = dose ** `exponent` plus noise, and return `path`."""
    noise = np.random.default_rng(exponent).normal(size=60) / 100
    rows = [("n", "dose", "signal")]
    rows += [(index, index / 30, (index / 30) ** exponent + noise[index]) for index in range(60)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows))
    return path


@pytest.fixture
def data_path(tmp_path):
    """Write a file with decimal commas, a categorical column, an invalid cell and glob characters in its name."""
    rng = np.random.default_rng(0)
    lines = [
        f"{'ab'[index % 2]};{index / 10};{1 + 0.2 * index + index % 2 + rng.normal() / 100};0.5"
        for index in range(1, 61)
    ]
    path = tmp_path / "run[1].csv"
    path.write_text("\n".join(["kind;dose;signal;sd", *lines, "a;7;n/a;1"]).replace(".", ","))
    return path


@pytest.fixture
def daily_paths(tmp_path):
    return write_power_law(tmp_path / "days/a.csv", 1), write_power_law(tmp_path / "days/b.csv", 2, separator=";")


@pytest.fixture
def linear_path(tmp_path):
    return write_power_law(tmp_path / "1.csv", 1)


@pytest.fixture
def cubic_path(tmp_path):
    return write_power_law(tmp_path / "2.csv", 3, separator=";")


@pytest.fixture
def project_path(tmp_path):
    return tmp_path / "p.polysweep"


def test_demo_json_summary():
    summary = run_analysis("--bias-variance", "--predict", "-1e-1", "--invert", "9")
    assert (summary["sweep"]["selected_degree"], summary["sweep"]["seal"]) == (2, "opened")
    assert summary["sweep"]["test_mse"][2] == pytest.approx(0.096278, abs=5e-7)
    assert summary["bias_variance"]["noise"] == pytest.approx(0.09)
    assert summary["predictions"][0]["y"] == pytest.approx(np.polyval(summary["model"]["coefficients"][::-1], -0.1))
    assert summary["inverses"] == [{"y": 9, "solutions": []}]


def test_demo_text_summary():
    assert "Degree 2 has the lowest validation error (validation MSE 0.0973)." in run_text_analysis()


def test_weighted_fit_with_categorical_predictor(data_path):
    column_options = "--x", 2, "--x", "kind", "--y", "signal", "--sigma", "sd"
    summary = run_analysis(data_path, *column_options, "--rule", "bic", "--predict", "3,b")
    assert summary["data"]["rows_left_out"] == [{"line": 62, "reason": "signal: “n/a” is not a finite number"}]
    assert summary["model"]["terms"] == ["1", "dose", "kind=b"]
    assert summary["model"]["coefficients"] == pytest.approx([1, 2, 1], abs=0.01)
    assert summary["predictions"][0]["x"] == [3, "b"]
    assert summary["predictions"][0]["y"] == pytest.approx(8, abs=0.01)


def test_model_is_reported_when_bias_variance_is_unavailable(tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("x,y\n1,2\n2,4.1\n3,5.9\n4,8\n")
    summary = run_analysis(path, "--bias-variance")
    assert (summary["bias_variance"], summary["model"]["degree"]) == (None, 1)
    assert "cannot separate noise from bias" in summary["data"]["notes"][-1]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--x", "mass"], "no column “mass”"),
        (["--y", "kind"], "y must be numbers"),
        (["--max-degree", 41], "limit of 40"),
        (["--folds", "many"], "--folds"),
        (["--test-fraction", 1], "test share"),
        (["--sigma", "sd", "--weights", "1/x"], "not both"),
        (["--predict", "nan"], "not a number"),
        (["--dpi", 10**6], "resolution"),
    ],
)
def test_invalid_option_is_rejected(data_path, options, expected_message):
    assert expected_message in run_failing_analysis(data_path, *options)


@pytest.mark.parametrize("option", ["--header-line", "--first-line", "--last-line", "--keep-line"])
def test_huge_line_number_is_rejected(tmp_path, option):
    path = write_columns(tmp_path, x=np.arange(5.0), y=np.arange(5.0) ** 2)
    assert "No file has so many lines" in run_failing_analysis(path, option, "1e50")


def test_ambiguous_decimal_mark_error_names_option(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("x\ty\n1\t1,234\n2\t2,345\n3\t3,456\n")
    assert "--decimal ," in run_failing_analysis(path)
    assert run_analysis(path, "--decimal", ",")["data"]["y_mean"] == pytest.approx(2.345)


def test_reader_option_is_rejected_for_project(data_path, project_path):
    run_analysis(data_path, "--save", project_path)
    assert "--method p.polysweep" in run_failing_analysis(project_path, "--sheet", "Later")


def test_reader_option_requires_data_file():
    assert "need a data file" in run_failing_analysis("--decimal", ",")


def test_multiple_files_are_concatenated(daily_paths):
    first_path, second_path = daily_paths
    summary = run_analysis(first_path, "--x", "dose", second_path, "--y", "signal")
    assert summary["data"]["rows_used"] == 120
    assert run_analysis(first_path.parent, *COLUMN_OPTIONS) == summary


def test_project_cannot_be_concatenated_with_data(linear_path, project_path):
    run_analysis(linear_path, "--save", project_path)
    assert "p.polysweep is a project" in run_failing_analysis(linear_path, project_path)


def test_method_applies_only_data_independent_settings(linear_path, cubic_path, project_path):
    data_options = "--separator", ",", "--exclude", 5, "--invert", 1
    original = run_analysis(linear_path, *METHOD_OPTIONS, *data_options, "--save", project_path)
    actual = run_analysis(cubic_path, "--method", project_path)
    assert actual == run_analysis(cubic_path, *METHOD_OPTIONS)
    assert (original["sweep"]["selected_degree"], actual["sweep"]["selected_degree"]) == (1, 3)


def test_method_applies_fixed_degree(linear_path, cubic_path, project_path):
    run_analysis(linear_path, *METHOD_OPTIONS, "--save", project_path)
    run_analysis(linear_path, *METHOD_OPTIONS, "--degree", 2, "--save", project_path, "--overwrite")
    assert run_analysis(cubic_path, "--method", project_path)["sweep"]["selected_degree"] == 2


def test_method_requires_data_file(linear_path, project_path):
    run_analysis(linear_path, *METHOD_OPTIONS, "--save", project_path)
    assert "needs a data file" in run_failing_analysis("--method", project_path)


def test_method_file_is_never_overwritten(linear_path, cubic_path, project_path):
    run_analysis(linear_path, *METHOD_OPTIONS, "--save", project_path)
    message = run_failing_analysis(cubic_path, "--method", project_path, "--save", project_path, "--overwrite")
    assert "source data" in message


def test_data_file_is_never_overwritten(data_path):
    assert "source data" in run_failing_analysis(data_path, "--report", data_path, "--overwrite")


def test_concatenated_data_file_is_never_overwritten(daily_paths):
    assert "source data" in run_failing_analysis(*daily_paths, "--report", daily_paths[1], "--overwrite")


def test_existing_output_requires_overwrite_option(data_path, project_path, tmp_path):
    output_directory = tmp_path / "new/figures"
    options = "--figures", output_directory, "--format", "svg", "--save", project_path
    run_analysis(data_path, *options)
    assert {"sweep.svg", "final-model.svg"} < {path.name for path in output_directory.iterdir()}
    assert "--overwrite" in run_failing_analysis(data_path, *options)


def test_saved_project_is_independent_of_data_file(data_path, project_path):
    expected = run_analysis(data_path, "--save", project_path)
    data_path.unlink()
    assert run_analysis(project_path) == expected

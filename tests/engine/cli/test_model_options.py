"""The options of `analyze` that specify the model and its weights."""

import re

import numpy as np
import pytest

from tests.support.command_line import run_analysis, run_failing_analysis, write_columns

X = np.repeat([1.0, 2, 5, 10, 20, 50], 2)
Y = 1 + 2 * X + np.resize([0.02, -0.01, -0.03, 0.02, 0.01], len(X))
CATEGORICAL_FORMULA_OPTIONS = ("--x", "x", "--x", "k", "--y", "y", "--formula", "a + b*x + c*k")

DOSES = np.repeat([0, *np.geomspace(0.03, 10, 7)], 2)
SIGMOID_Y = 0.1 + 3 * DOSES**1.5 / (1 + DOSES**1.5)


def analyze_with_x_sigma(directory, y, *options):
    """Return the summary of a fit of `y` to `DOSES`, which have an uncertainty."""
    path = write_columns(directory, x=DOSES, y=y, u=0.01 + DOSES / 100)
    return run_analysis(path, "--x", "x", "--y", "y", "--x-sigma", "u", "--weights", "1/y", *options)


@pytest.fixture
def line_path(tmp_path):
    return write_columns(tmp_path, x=X, y=Y)


def test_number_may_start_with_minus_sign(line_path):
    summary = run_analysis(line_path, "--through", "-1,-2", "--predict", "-1e0")
    assert summary["predictions"][0]["y"] == pytest.approx(-2)


def test_formula_may_start_with_minus_sign(line_path):
    options = "--formula", "-a*x + b", "--fix", "a=-2e0", "--where", "-x < -1", "--weights", "none"
    parameters = run_analysis(line_path, *options)["model"]["parameters"]
    assert parameters["b"]["value"] == pytest.approx(np.mean((Y - 2 * X)[X > 1]))


def test_option_is_not_parsed_as_value(line_path):
    assert "expected one argument" in run_failing_analysis(line_path, "--through", "--additive")


def test_binary_category_in_formula_is_predictor(tmp_path):
    y = 1 + 2 * X + np.resize([0, 3], len(X))
    path = write_columns(tmp_path, x=X, k=np.resize(["p", "q"], len(X)), y=y)
    parameters = run_analysis(path, *CATEGORICAL_FORMULA_OPTIONS)["model"]["parameters"]
    assert parameters["c"]["value"] == pytest.approx(3)


def test_three_level_category_in_formula_is_rejected(tmp_path):
    path = write_columns(tmp_path, x=X, k=np.resize(["p", "q", "r"], len(X)), y=Y)
    assert "too many categories" in run_failing_analysis(path, *CATEGORICAL_FORMULA_OPTIONS)


@pytest.mark.parametrize("model_options", [["--model", "power"], ["--formula", "a*x^b"]])
def test_decreasing_power_law_is_rejected_at_zero(tmp_path, model_options):
    x = np.arange(20.0)
    path = write_columns(tmp_path, x=x, y=5 + 10 * np.exp(-x / 5))
    assert "no value at x = 0" in run_failing_analysis(path, *model_options)


@pytest.mark.parametrize("degree", [2, 3])
def test_misspecified_model_with_x_sigma_does_not_diverge(tmp_path, degree):
    summary = analyze_with_x_sigma(tmp_path, SIGMOID_Y, "--degree", degree, "--predict", 1)
    assert summary["predictions"][0]["y"] == pytest.approx(1.6, rel=0.5)


def test_effective_variance_fallback_is_reported(tmp_path):
    report_path = tmp_path / "report.html"
    summary = analyze_with_x_sigma(tmp_path, SIGMOID_Y, "--degree", 2, "--report", report_path)
    assert "only weights the rows" in " ".join(summary["model"]["notes"])
    assert "by effective-variance least squares" in report_path.read_text(encoding="utf-8")


def test_orthogonal_distance_regression_is_reported(tmp_path):
    report_path = tmp_path / "report.html"
    y = 1 + 2 * DOSES + np.random.default_rng(0).normal(0, 0.05, len(DOSES))
    summary = analyze_with_x_sigma(tmp_path, y, "--degree", 1, "--report", report_path)
    assert not summary["model"]["notes"]
    assert "by orthogonal distance regression" in report_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("sigma", "expected_message"), [(1e-40, "outside the limits of 1e-60"), (0.0, "not positive and finite")]
)
def test_invalid_sigma_is_rejected(tmp_path, sigma, expected_message):
    path = write_columns(tmp_path, x=np.arange(5.0), y=np.arange(5.0) ** 2, s=np.array([1, 1, sigma, 1, 1]))
    message = run_failing_analysis(path, "--x", "x", "--y", "y", "--sigma", "s")
    assert re.search(f"Line 4: .*{expected_message}", message)

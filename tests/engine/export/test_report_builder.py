"""The sections and the text of the report."""

import html
import re

import numpy as np
import openpyxl
import pytest

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.export.report.builder import build_report
from engine.export.report.contents import collect_workbook_tables
from engine.export.report.workbook import save_workbook
from engine.export.spreadsheets import iterate_csv_chunks
from engine.groups.settings import GroupSettings
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.settings.report import OPTIONAL_SECTION_TITLES, ReportSettings
from engine.splits.splitters import TEST
from tests.support.factories import make_evaluator, make_project

X = np.linspace(1, 20, 40)
NOISE = np.random.default_rng(0).normal(size=40)
CHECKSUM_OR_TIME_PATTERN = re.compile(r"[0-9a-f]{64}|\d\d:\d\d(:\d\d)?")


def extract_report_text(evaluator):
    """Return the report's text with normalized whitespace, without rendering its figures."""
    markup = " ".join(element for element in build_report(evaluator).elements if isinstance(element, str))
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def extract_exported_text(evaluator):
    """Return the text of the report and of the workbook's result tables, without checksums and times."""
    _, *tables = collect_workbook_tables(evaluator)
    table_text = "".join(text for table in tables for _, text in iterate_csv_chunks(table))
    return CHECKSUM_OR_TIME_PATTERN.sub("", extract_report_text(evaluator) + table_text)


@pytest.fixture
def grouped_evaluator():
    x = np.tile(X[::5], 2)
    y = x * np.repeat([1, 3], 8) + NOISE[:16] / 10
    dyes = ["red"] * 8 + ["<b>"] * 8
    return make_evaluator(x, y, extra_columns={"dye": dyes}, grouping=GroupSettings(group_by=("dye",)), max_degree=1)


def test_optional_sections_are_omitted_by_default():
    text = extract_report_text(make_evaluator(X[:12], (X + NOISE)[:12]))
    assert not [title for title in OPTIONAL_SECTION_TITLES.values() if title in text]


def test_requested_sections_are_included():
    report_settings = ReportSettings().with_sections("choice", "diagnostics")
    text = extract_report_text(make_evaluator(X[:12], (X + NOISE)[:12], report=report_settings))
    for expected_text in ("Choice of curve", "What each rule picks", "Covariance of"):
        assert expected_text in text


def test_export_is_independent_of_sealed_responses():
    x = np.linspace(0, 1, 200)
    y = x + np.random.default_rng(0).normal(size=200)
    report_settings = ReportSettings().with_sections("data", "choice", "diagnostics")
    evaluator = Evaluator(Request(make_project(x, y, report=report_settings)))
    expected = extract_exported_text(evaluator)
    assert "has not been opened" in expected

    is_test = evaluator.get(pipeline.get_split).split_labels == TEST
    shifted_project = make_project(x, y + 100 * is_test, report=report_settings)
    assert extract_exported_text(Evaluator(Request(shifted_project))) == expected


def test_centered_equation_is_distinguished_from_raw_coefficients():
    text = extract_report_text(make_evaluator(2000 + X, np.sin(X / 5), selection=SelectionSettings(degree=4)))
    assert text.index("Equation, in the form to calculate with") < text.index("Coefficients of the plain powers")


def test_excluded_level_is_not_counted():
    x = np.repeat(np.arange(1.0, 9), 2)
    exclusions = Exclusion(16, "spilt"), Exclusion(17, "spilt")
    report_settings = ReportSettings().with_sections("data")
    text = extract_report_text(make_evaluator(x, x + NOISE[:16] / 50, exclusions=exclusions, report=report_settings))
    for expected_text in ("x: 1 to 7", "14 fitted; 2 left out", "7 levels", "spilt"):
        assert expected_text in text
    assert "8 levels" not in text


def test_overview_precedes_group_sections(grouped_evaluator):
    text = extract_report_text(grouped_evaluator)
    assert text.index("The groups differ") < text.index("dye red")
    assert text.count("Final model") == text.count("Each dye was fitted separately") == 2
    assert "<b>" in text


def test_single_group_report_omits_other_groups(grouped_evaluator):
    text = extract_report_text(grouped_evaluator.for_group("red"))
    assert text.count("Final model") == 1
    assert "<b>" not in text


def test_workbook_has_parameters_of_every_group(grouped_evaluator, tmp_path):
    path = tmp_path / "results.xlsx"
    run_to_completion(save_workbook(collect_workbook_tables(grouped_evaluator), path))
    rows = openpyxl.load_workbook(path)["Parameters"].values
    slopes = {group: value for group, name, value, *_ in rows if name == "x"}
    assert slopes == pytest.approx({"red": 1, "<b>": 3}, abs=0.03)

"""The content of the report, workbook and figure files that `analyze` writes."""

import re
from hashlib import sha256

import openpyxl
import pytest
from pypdf import PdfReader

from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.archive import save_project
from engine.project.snapshot import build_saved_project
from engine.settings.appearance import (
    AppearanceSettings,
    AxisStyle,
    FigureLayout,
    FigureOptions,
    FigurePanel,
    PlotStyle,
)
from engine.settings.project import Project
from tests.support.command_line import run_analysis, run_text_analysis
from tests.support.paths import LAB_DIRECTORY

LCMS_PATH = LAB_DIRECTORY / "lcms-run.csv"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("output")


@pytest.fixture(scope="module")
def summary(output_directory):
    column_options = "--column", "Ratio=`Analyte Area`/`IS Area`", "--y", "Ratio"
    output_options = "--report", output_directory / "report.pdf", "--results", output_directory / "results.xlsx"
    metadata_options = "--analyst", "A. <Chemist>", "--notes", "=New column"
    return run_analysis(LCMS_PATH, *column_options, *output_options, *metadata_options)


@pytest.fixture(scope="module")
def page_texts(summary, output_directory):
    return [" ".join(page.extract_text().split()) for page in PdfReader(output_directory / "report.pdf").pages]


@pytest.fixture(scope="module")
def workbook(summary, output_directory):
    return openpyxl.load_workbook(output_directory / "results.xlsx")


def test_report_has_at_most_three_numbered_pages(page_texts):
    assert len(page_texts) <= 3
    for page_number, text in enumerate(page_texts, start=1):
        assert f"Page {page_number} of {len(page_texts)}" in text


def test_first_report_page_has_main_results(page_texts):
    checksum = sha256(LCMS_PATH.read_bytes()).hexdigest()
    for expected_text in (checksum, "The run passes", "Coefficients", "A. <Chemist>", "=New column"):
        assert expected_text in page_texts[0]


def test_report_sections_are_in_order(page_texts):
    text = " ".join(page_texts[1:])
    assert text.index("Subj101") < text.index("Method") < text.index("Recipe") < text.index("Signatures")


def test_report_lists_every_sample(page_texts, summary):
    text = " ".join(page_texts[1:])
    assert all(sample["name"] in text for sample in summary["samples"])


def test_report_omits_resampling_sections(page_texts):
    assert not re.search("Bias|Stability", " ".join(page_texts))


def test_workbook_matches_json_summary(workbook, summary):
    sample_columns = {name: values for name, *values in zip(*workbook["Samples"].values, strict=True)}
    assert sample_columns["Result"] == pytest.approx([sample["result"] for sample in summary["samples"]], rel=1e-15)
    _, *coefficients = (row[1] for row in workbook["Coefficients"].values)
    assert coefficients == pytest.approx(summary["model"]["coefficients"], rel=1e-15)
    assert {"Degree sweep", "Recipe"} < set(workbook.sheetnames)


def test_workbook_has_no_formula_cells(workbook):
    assert dict(workbook["Summary"].values)["Notes"] == "=New column"
    assert not [cell for sheet in workbook for row in sheet for cell in row if cell.data_type == "f"]


def test_figures_use_project_appearance(tmp_path):
    panels = FigurePanel("fit", has_residual_plot=True), FigurePanel("sweep"), FigurePanel("fit", "No such group")
    layout = FigureLayout(name="Main result", panels=panels, options=FigureOptions(file_format="svg", width_mm=127))
    style = PlotStyle(plot_key="fit", y_axis=AxisStyle(title="Signal"))
    project = Project(appearance=AppearanceSettings(plot_styles=(style,), figure_layouts=(layout,)))
    project_path = tmp_path / "a.polysweep"
    run_to_completion(save_project(build_saved_project(Evaluator(Request(project))), project_path))

    run_text_analysis(project_path, "--figures", tmp_path)

    svg = (tmp_path / "figure-main-result.svg").read_text(encoding="utf-8")
    for expected_text in ('width="360pt"', ">Signal<", ">Residual<", ">c<", "these data give no"):
        assert expected_text in svg
    assert "Signal" in PdfReader(tmp_path / "fit.pdf").pages[0].extract_text()

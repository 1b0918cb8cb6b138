"""The page layout of the report, and the subprocess that writes it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from pypdf import PdfReader

from engine.export.report.builder import build_report
from engine.export.report.html_elements import ReportDocument, render_table
from engine.export.report.writer import save_report_in_subprocess
from engine.presentation.result_table import ResultColumn, ResultTable
from engine.progress import run_to_completion
from tests.support.factories import make_evaluator


def make_document(*elements):
    return ReportDocument("Title", "Footer", elements)


def render_pdf_pages(document, path):
    run_to_completion(save_report_in_subprocess(document, path))
    return PdfReader(path).pages


def find_image_right_edges(page):
    """Return the x coordinate, in points, of the right edge of each image on the PDF `page`."""
    right_edges = []

    def visit_operator(operator, _operands, transform, _text_matrix):
        if operator == b"Do":
            width, _, _, _, left_edge, _ = transform
            right_edges.append(left_edge + width)

    page.extract_text(visitor_operand_before=visit_operator)
    return right_edges


@pytest.mark.skipif(sys.platform != "linux", reason="Qt uses fontconfig only on Linux")
def test_pdf_layout_is_independent_of_installed_fonts(tmp_path, monkeypatch):
    text = "The weighted <b>least squares</b> fit of <i>y</i> on 1,234 rows. " * 300
    document = make_document("<h2>Heading</h2>", f"<p>{text}</p>")

    def extract_layout(file_name):
        return [
            page.extract_text(extraction_mode="layout") for page in render_pdf_pages(document, tmp_path / file_name)
        ]

    expected_layout = extract_layout("system.pdf")
    font_directory, configuration_path = tmp_path / "fonts", tmp_path / "fonts.conf"
    font_directory.mkdir()
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"), font_directory)
    configuration_path.write_text(
        f"<fontconfig><dir>{font_directory}</dir><cachedir>{tmp_path}</cachedir>"
        '<alias binding="same"><family>Arial</family><prefer><family>STIXGeneral</family></prefer></alias></fontconfig>'
    )
    monkeypatch.setenv("FONTCONFIG_FILE", str(configuration_path))
    assert extract_layout("substituted.pdf") == expected_layout


def test_numbers_in_wide_table_are_not_wrapped(tmp_path):
    values = -np.random.default_rng(0).uniform(1, 9, (14, 3)) * 1e-11
    columns = [ResultColumn(f"A long name {index}", cells, significant_digits=12) for index, cells in enumerate(values)]
    pages = render_pdf_pages(make_document(render_table(ResultTable("Wide", columns))), tmp_path / "report.pdf")
    words = pages[0].extract_text().split()
    assert all(column.format_cell(row_index) in words for column in columns for row_index in range(3))


def test_table_header_is_never_orphaned(tmp_path):
    # One of these row counts ends its table exactly at the bottom of a page.
    tables = [ResultTable("Long", [ResultColumn("Head", ["row"] * row_count)]) for row_count in range(55, 72)]
    elements = [render_table(table).replace("<h3>", '<h3 class="new-page">') for table in tables]
    for page in render_pdf_pages(make_document(*elements), tmp_path / "report.pdf"):
        # Qt simulates a missing bold face by drawing the text twice.
        assert not re.search("Head(?!(Head)? row)", " ".join(page.extract_text().split()))


def test_html_has_page_numbers_for_printing():
    assert 'content: "Page " counter(page) " of " counter(pages)' in make_document().to_html()


@pytest.mark.skipif(sys.platform == "win32", reason="the offscreen platform cannot be configured on Windows")
def test_pdf_image_fits_page_at_72_dpi(tmp_path, monkeypatch):
    screen = {"name": "s", "x": 0, "y": 0, "width": 1440, "height": 900, "logicalDpi": 72, "logicalBaseDpi": 72}
    (tmp_path / "screen.json").write_text(json.dumps({"screens": [screen]}))
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen:configfile=screen.json")
    monkeypatch.chdir(tmp_path)
    x = np.linspace(1, 20, 40)
    document = build_report(make_evaluator(x, x + np.random.default_rng(0).normal(size=40)))
    page = render_pdf_pages(document, tmp_path / "report.pdf")[0]
    right_edges = find_image_right_edges(page)
    assert right_edges
    assert 0.9 < max(right_edges) / page.mediabox.width < 0.94


def test_subprocess_imports_nothing_from_working_directory(tmp_path, monkeypatch):
    for module_name in ("signal", "pickle", "numpy"):
        (tmp_path / f"{module_name}.py").write_text("raise SystemExit('imported from the working directory')")
    monkeypatch.chdir(tmp_path)
    assert render_pdf_pages(make_document("<p>Text</p>"), tmp_path / "report.pdf")


def test_canceled_export_leaves_no_process_or_file(tmp_path, monkeypatch):
    processes, start_process = [], subprocess.Popen

    def record_process(*arguments, **keywords):
        processes.append(start_process(*arguments, **keywords))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    job = save_report_in_subprocess(make_document(), tmp_path / "report.pdf")
    next(job)
    job.close()
    assert processes[0].returncode
    assert not list(tmp_path.iterdir())

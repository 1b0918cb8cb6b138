"""Column names that resemble markup or formulas are exported as literal text."""

import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest

from engine.export.figures.encoder import render_figure
from engine.export.report.builder import build_report
from engine.export.spreadsheets import convert_chart_to_result_table, iterate_csv_chunks
from engine.pipeline.context import Evaluator, Request
from engine.presentation.model_selection.plots import plot_polynomial_fit
from engine.settings.appearance import FigureOptions
from tests.support.factories import NO_TEST_SPLIT, make_project_from_tables, make_table

COLUMN_NAMES = ("p<0.05", "<script>", "$a_$", "=1+1", "_µm²")


def make_evaluator_with_x_name(name):
    x = np.arange(12.0)
    table = make_table(**{name: x, "y": np.sqrt(x)})
    return Evaluator(Request(make_project_from_tables(table, split=NO_TEST_SPLIT, max_degree=3)))


@pytest.mark.parametrize("name", COLUMN_NAMES)
def test_name_is_literal_in_svg(name):
    chart = make_evaluator_with_x_name(name).get(plot_polynomial_fit)
    assert name in ElementTree.fromstring(render_figure(chart, FigureOptions(file_format="svg"))).itertext()


@pytest.mark.parametrize("name", COLUMN_NAMES)
def test_name_is_literal_in_csv(name):
    chart = make_evaluator_with_x_name(name).get(plot_polynomial_fit)
    _, text = next(iterate_csv_chunks(convert_chart_to_result_table(chart)))
    header = next(csv.reader(io.StringIO(text)))
    assert header[1] == (f"'{name}" if name.startswith("=") else name)


def test_name_is_escaped_in_self_contained_report():
    evaluator = make_evaluator_with_x_name("<script>")
    html = build_report(evaluator).to_html()
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    # Base64 image data can contain any sequence of letters.
    assert "http" not in html[: html.index("<img")] + html[html.rindex("</table>") :]
    checksum = evaluator.request.project.table.checksum
    for expected_text in (checksum, "cross-validation of 12 observations", "Valid range", "Method"):
        assert expected_text in html

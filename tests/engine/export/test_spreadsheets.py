"""Export of result tables as Excel workbooks and as delimited text."""

from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from engine.errors import InputError
from engine.export.report.workbook import save_workbook
from engine.export.spreadsheets import iterate_csv_chunks
from engine.presentation.result_table import ResultColumn, ResultTable
from engine.progress import run_to_completion

TEXT_VALUES = ["=1+1", "007", "https://example.invalid", "<r><t>x</t></r>", "{=A1}", "µ"]


@pytest.fixture
def workbook(tmp_path):
    """Return a workbook of tables whose titles Excel forbids: invalid, duplicated and reserved."""
    columns = [ResultColumn("=A", TEXT_VALUES), ResultColumn("n", [1.5, 2, np.nan, np.inf, -np.inf, 1e-300])]
    table = ResultTable("'a/b' [c]" + "d" * 40, columns)
    path = tmp_path / "results.xlsx"
    run_to_completion(save_workbook([table, table, replace(table, title="History")], path))
    return openpyxl.load_workbook(path)


def test_sheet_names_are_unique(workbook):
    assert len(set(workbook.sheetnames)) == 3


def test_text_is_stored_as_strings(workbook):
    actual = [(cell.value, cell.data_type) for cell in workbook.active["A"]]
    assert actual == [(text, "s") for text in ["=A", *TEXT_VALUES]]


def test_non_finite_numbers_are_converted(workbook):
    assert [cell.value for cell in workbook.active["B"][1:]] == [1.5, 2, None, "∞", "−∞", 1e-300]


def test_table_over_excel_row_limit_is_rejected(tmp_path):
    table = ResultTable("t", [ResultColumn("x", range(2**20))])
    with pytest.raises(InputError, match="Too many rows"):
        run_to_completion(save_workbook([table], tmp_path / "results.xlsx"))
    assert not list(tmp_path.iterdir())


def test_decimal_mark_applies_only_to_numbers():
    table = ResultTable("t", [ResultColumn("a.b", ["1.5", "x"]), ResultColumn("n", np.array([1.25e-7, np.nan]))])
    _, text = next(iterate_csv_chunks(table, "\t", ","))
    assert text == "a.b\tn\r\n1.5\t1,25e-07\r\nx\t\r\n"

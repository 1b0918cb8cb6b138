"""The report, the workbook and text that is copied to the clipboard."""

import openpyxl
import pytest
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QApplication

from gui.views.result_table import ResultTableWidget

EXACT_LINE_CSV = "x,y\n" + "".join(f"{x},{0.5 + 1.25 * x}\n" for x in range(1, 9))


@pytest.fixture
def german_locale():
    QLocale.setDefault(QLocale("de_DE"))
    yield
    QLocale.setDefault(QLocale.system())


def test_exports_include_report_settings(driver, tmp_path):
    driver.load_file("line.csv", EXACT_LINE_CSV)
    driver.select_tabs("Final model")
    driver.click_button("Add to the report")
    driver.enter_text("Analyst", "Ada")
    driver.click_button("Choice of curve")

    driver.file_dialog_result = tmp_path / "report.html"
    driver.click_button("HTML")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    for expected in ("Analyst: Ada", "What each rule picks", "data:image/png"):
        assert expected in html

    driver.trigger_action("All tables", "tables.xlsx")
    summary_sheet = openpyxl.load_workbook(tmp_path / "tables.xlsx")["Summary"]
    assert dict(summary_sheet.values)["Analyst"] == "Ada"

    # The exports add no undo step.
    driver.trigger_action("Undo")
    assert driver.controller.project.report.optional_sections == ()


def test_copied_text_uses_locale_decimal_separator(driver, german_locale):
    driver.load_file("line.csv", EXACT_LINE_CSV)
    driver.select_tabs("Final model")
    driver.click_button("Excel")
    assert QApplication.clipboard().text() == "=0,5+1,25*A2"

    driver.find_visible_widgets(ResultTableWidget)[0].copy_table()
    driver.wait_until_idle()
    assert "\t1,25\t" in QApplication.clipboard().text()

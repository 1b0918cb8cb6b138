"""The controls that determine how a file or pasted text is parsed."""

import shutil

from openpyxl import Workbook
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QApplication, QListWidget, QMenu, QPushButton

from tests.support.paths import CASES_DIRECTORY

CSV_WITH_COMMENT = "batch,x,y\n1,1,2\n1,2,4\n//2,3,6\n2,4,8\n2,5,11\n"
SPREADSHEET_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
EXCEL_CLIPBOARD_XML = (
    f'<Workbook xmlns="{SPREADSHEET_NAMESPACE}" xmlns:ss="{SPREADSHEET_NAMESPACE}"><Worksheet><Table>'
    f'<Row><Cell><Data ss:Type="Number">1</Data></Cell><Cell><Data ss:Type="Number">{1 / 3}</Data></Cell></Row>'
    f'<Row><Cell><Data ss:Type="Number">2</Data></Cell><Cell><Data ss:Type="Number">{2 / 3}</Data></Cell></Row>'
    "</Table></Worksheet></Workbook>\0"
)


def load_case_file(driver, file_name):
    shutil.copy(CASES_DIRECTORY / file_name, driver.directory)
    driver.load_file(file_name)


def get_columns_by_name(driver):
    return {column.name: column for column in driver.controller.project.table.columns}


def test_table_is_selected_by_title(driver):
    load_case_file(driver, "titled-blocks.txt")
    driver.select_option("Table", "2 · Analyte 2: blue")
    assert get_columns_by_name(driver)["Area"].values[0] == 4100


def test_tables_with_same_header_are_stacked(driver):
    load_case_file(driver, "titled-blocks.txt")
    driver.select_option("Table", "2 · Analyte 2: blue")
    driver.click_button("Stack all with this header")
    assert get_columns_by_name(driver)["Table"].labels == ("Analyte 1: red", "Analyte 2: blue")


def test_workbook_sheet_is_selectable(driver, tmp_path):
    workbook = Workbook()
    for sheet, y_name in ((workbook.active, "first"), (workbook.create_sheet("Later"), "second")):
        sheet.append(["x", y_name])
        for x in range(9):
            sheet.append([x, x * x])
    workbook.save(tmp_path / "book.xlsx")
    driver.load_file("book.xlsx")
    driver.select_option("Sheet", "Later")
    assert driver.find_plot("data").chart.y_axis.title == "second"


def test_encoding_is_selectable(driver):
    load_case_file(driver, "shift-jis.csv")
    driver.click_button("How the file is read")
    driver.select_option("Encoding", "Japanese (Shift-JIS)")
    assert "吸光度" in get_columns_by_name(driver)


def test_separator_round_trip_preserves_weighting(driver):
    driver.load_file("line.csv", "dose;signal\n" + "".join(f"{x};{2 * x},{x % 7}\n" for x in range(1, 13)))
    driver.select_option("Weights", "1/x²")
    driver.click_button("How the file is read")
    driver.select_option("Separator", "Comma")
    assert "signal" not in driver.controller.project.table.column_index_by_name

    driver.select_option("Separator", "Semicolon")
    assert driver.controller.project.columns.weighting == "1/x2"
    assert driver.notification_text == ""


def test_skipped_line_is_restored_while_checked(driver):
    driver.load_file("run.csv", CSV_WITH_COMMENT)
    driver.click_button("How the file is read")
    driver.check_item("Bring back lines", "Line 4: a comment")
    assert get_columns_by_name(driver)["x"].values.tolist() == [1, 2, 3, 4, 5]

    driver.find_widget(QListWidget, "Bring back lines").item(0).setCheckState(Qt.CheckState.Unchecked)
    driver.wait_until_idle()
    assert get_columns_by_name(driver)["x"].values.tolist() == [1, 2, 4, 5]


def test_column_kind_is_selectable(driver):
    driver.load_file("run.csv", CSV_WITH_COMMENT)
    driver.click_button("How the file is read")
    menu = driver.find_widget(QPushButton, "Column kinds").menu()
    menu.aboutToShow.emit()
    first_column_menu = menu.findChild(QMenu)
    next(action for action in first_column_menu.actions() if action.text() == "Text").trigger()
    driver.wait_until_idle()
    assert get_columns_by_name(driver)["batch"].labels == ("1", "2")


def test_excel_paste_has_full_precision(driver):
    mime_data = QMimeData()
    mime_data.setText("1\t0.3\n2\t0.7\n")
    mime_data.setData('application/x-qt-windows-mime;value="XML Spreadsheet"', EXCEL_CLIPBOARD_XML.encode())
    QApplication.clipboard().setMimeData(mime_data)
    driver.click_button("Paste")
    QApplication.clipboard().clear()
    assert get_columns_by_name(driver)["Column 2"].values.tolist() == [1 / 3, 2 / 3]


def test_ambiguous_decimal_separator_is_resolved_by_button(driver):
    QApplication.clipboard().setText("x\ty\n1\t1,234\n2\t2,345\n3\t3,456\n")
    driver.click_button("Paste")
    assert "1,234" in driver.notification_text

    driver.click_button("1,234 is 1.234")
    assert not driver.notification_text
    assert driver.controller.project.table.columns[1].values[0] == 1.234

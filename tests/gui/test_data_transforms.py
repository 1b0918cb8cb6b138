"""Adding and editing transforms on the Data tab."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.support.paths import LAB_DIRECTORY


def add_area_ratio(driver):
    driver.load_lab_file("lcms-run.csv")
    driver.add_transform("Ratio", "Analyte Area ÷")


def test_ratio_becomes_y_column(driver):
    add_area_ratio(driver)
    assert driver.controller.project.columns.y == "Ratio"
    assert float(driver.read_preview_column("Ratio")[3]) == pytest.approx(2695 / 234488, rel=1e-5)


def test_formula_with_unknown_column_is_rejected(driver):
    add_area_ratio(driver)
    driver.click_button("Step 1")
    driver.enter_text("Formula", "Analyte Area / Nothing")
    assert "no column “Nothing”" in driver.notification_text


def test_removal_of_edited_transform_is_undoable(driver):
    add_area_ratio(driver)
    driver.click_button("Step 1")
    driver.enter_text("Formula", "100 Analyte Area / IS Area")
    driver.enter_text("Name", "Percent")
    assert driver.controller.project.columns.y == "Percent"

    driver.click_button("Remove step 1")
    assert driver.controller.project.transforms == ()
    assert driver.controller.project.columns.y == "Analyte Area"

    driver.trigger_action("Undo")
    assert float(driver.read_preview_column("Percent")[3]) == pytest.approx(269500 / 234488, rel=1e-5)


def test_column_name_is_autocompleted(driver):
    driver.load_lab_file("conditions.csv")
    driver.add_transform("Keep rows where")
    line_edit = driver.find_widget(QLineEdit, "Condition")
    QTest.keyClicks(line_edit, "1 < dos")
    QTest.keyClick(QApplication.activePopupWidget(), Qt.Key.Key_Tab)
    assert line_edit.text() == "1 < `Dose (µM)`"

    QTest.keyClick(line_edit, Qt.Key.Key_Return)
    driver.wait_until_idle()
    assert min(map(float, driver.read_preview_column("Dose (µM)"))) == 3


def test_filtered_rows_are_shown_on_request(driver):
    driver.load_lab_file("conditions.csv")
    driver.add_transform("Keep some labels", "Condition")
    driver.check_item("Labels to keep", "Control")
    driver.add_transform("Keep a range", "Dose")
    driver.enter_text("To", "10")
    assert "48 of 63 rows are filtered out" in driver.visible_text

    driver.click_button("Show filtered rows")
    assert driver.read_preview_column("Role").count("filtered") == 48
    layers = driver.find_plot("data").canvas.chart.layers
    assert [len(layer.x) for layer in layers if layer.label == "Filtered out"] == [48]


def test_blank_is_subtracted_from_plate_with_pasted_layout(driver):
    driver.load_lab_file("elisa-plate.xlsx")
    layout_lines = (LAB_DIRECTORY / "elisa-layout.csv").read_text().splitlines()[1:]
    QApplication.clipboard().setText("\n".join("\t".join(line.split(",")[1:]) for line in layout_lines))
    driver.add_transform("Read as a plate", "Paste")
    driver.add_transform("Subtract the blank", "Rows where Type is blank")
    columns = driver.controller.project.columns
    assert (columns.x, columns.y) == (("Amount",), "Net Value")
    assert driver.read_preview_column("Net Value")[0] == "2.889"


def test_done_button_commits_pending_text(driver):
    driver.load_lab_file("conditions.csv")
    driver.add_transform("Column from a formula")
    driver.find_widget(QLineEdit, "Formula").setText("Response / 100")
    driver.click_button("Done")
    assert driver.read_preview_column("New column")[0] == "0.1421"


def test_suggestion_stacks_replicate_columns(driver):
    driver.load_lab_file("elisa-standards.csv")
    driver.click_button("Stack the replicates")
    assert driver.controller.project.columns.y == "Value"
    assert len(driver.read_preview_column("Value")) == 24
    assert not driver.has_button("Stack the replicates")

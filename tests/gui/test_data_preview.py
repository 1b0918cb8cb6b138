"""The table of data on the Data tab, and the exclusion of rows through it and through the plot."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.support.line_data import LINE_CSV


def click_column_header(driver, column_name):
    header = driver.find_data_preview().table_view.horizontalHeader()
    column_index = driver.preview_column_names.index(column_name)
    position = QPoint(header.sectionViewportPosition(column_index) + 12, 8)
    QTest.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=position)
    driver.wait_until_idle()


def exclude_row(driver, row_index):
    driver.find_data_preview().table_view.selectRow(row_index)
    driver.click_button("Exclude or include")


def test_simulated_data_has_single_role_column(driver):
    driver.select_tabs("Data")
    assert driver.preview_column_names == ["Line", "Role", "x", "y"]


def test_simulated_values_have_six_significant_digits(driver):
    driver.select_tabs("Data")
    assert driver.read_preview_column("x")[1] == "-0.913043"


def test_stacked_readings_are_excluded_individually_in_sorted_table(driver):
    driver.load_lab_file("elisa-standards.csv")
    driver.add_transform("Stack columns")
    # The second click sorts in descending order.
    click_column_header(driver, "Value")
    click_column_header(driver, "Value")
    assert driver.read_preview_column("Value")[:3] == ["2.943", "2.663", "2.654"]

    exclude_row(driver, 1)
    driver.click_plot("data", 2000, 2.943)
    assert driver.read_preview_column("Role")[:3] == ["excluded", "excluded", "training"]


def test_test_set_values_are_masked(driver, tmp_path):
    (tmp_path / "line.csv").write_text(LINE_CSV)
    driver.drop_files("line.csv")
    assert driver.read_preview_column("y").count("sealed") == 12


def test_exclusions_follow_their_rows_after_reload(driver, tmp_path):
    driver.load_file("line.csv", LINE_CSV)
    points = driver.find_plot("data").chart.layers[1]
    clicked_line_number = points.row_keys[5]
    driver.click_plot("data", points.x[5], points.y[5])
    exclude_row(driver, 0)
    driver.select_tabs("Left out")
    expected = {"Line": [2, clicked_line_number], "Reason": ["excluded: a bubble"] * 2}
    assert driver.read_table("left_out_table") == expected

    driver.enter_text("Top degree", "3")
    (tmp_path / "line.csv").write_text(LINE_CSV.replace("x,y\n", "x,y\n-1,-2\n"))
    driver.trigger_action("Reload")
    assert driver.read_table("left_out_table")["Line"] == [3, clicked_line_number + 1]
    assert driver.controller.project.max_degree == 3

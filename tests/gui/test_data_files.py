"""Opening, stacking and reloading data files, and which settings apply to the new data."""

from dataclasses import replace

import pytest

from engine import pipeline
from engine.data.dataset import Exclusion
from tests.support.line_data import LINE_CSV, format_line_csv


@pytest.fixture
def data_directory(tmp_path):
    """Return the directory "days", with two data files of 10 rows and three files that must be ignored."""
    directory = tmp_path / "days"
    directory.mkdir()
    for file_name in ("b.csv", "a.csv", ".hidden.csv", "~$lock.xlsx", "notes.pdf"):
        distinct_slope = len(file_name) + ord(file_name[0])
        (directory / file_name).write_text(format_line_csv(slope=distinct_slope, row_count=10))
    return directory


def load_file_with_edited_settings(driver):
    """Load a file, set `max_degree` to 3 and exclude one row."""
    driver.load_file("monday.csv", format_line_csv())
    exclusions = (Exclusion(4, "spilt"),)
    driver.controller.apply_edit("Change", lambda project: replace(project, max_degree=3, exclusions=exclusions))
    driver.wait_until_idle()


def test_reload_updates_readings_file(driver, tmp_path):
    driver.load_file("day.csv", format_line_csv(row_count=12))
    driver.select_tabs("Final model", "x from y")
    driver.file_dialog_result = tmp_path / "day.csv"
    driver.click_button("From a file")
    (tmp_path / "day.csv").write_text(format_line_csv(slope=5, row_count=12))
    driver.trigger_action("Reload")
    readings = driver.controller.document.make_evaluator().get(pipeline.get_readings)
    assert readings[:2].tolist() == [4.9, 10.1]


def test_export_does_not_overwrite_source_file(driver, tmp_path):
    driver.load_file("line.csv", LINE_CSV)
    driver.select_tabs("Left out")
    driver.file_dialog_result = tmp_path / "line.csv"
    driver.click_button("Save CSV")
    assert "source data" in driver.notification_text
    assert (tmp_path / "line.csv").read_text() == LINE_CSV


@pytest.mark.parametrize(
    "open_files",
    [
        pytest.param(lambda driver: driver.drop_files("days/b.csv", "days/a.csv"), id="drop"),
        pytest.param(lambda driver: driver.trigger_action("Open a folder", "days"), id="directory-dialog"),
        pytest.param(lambda driver: driver.trigger_action("Open data", "days/a.csv", "days/b.csv"), id="file-dialog"),
    ],
)
def test_multiple_files_are_stacked_in_name_order(driver, data_directory, open_files):
    open_files(driver)
    assert [table.name for table in driver.controller.project.tables] == ["a.csv", "b.csv"]
    assert driver.controller.document.make_evaluator().get(pipeline.get_table).row_count == 20


def test_empty_file_in_directory_is_reported(driver, data_directory):
    driver.trigger_action("Open data", "days/a.csv", "days/b.csv")
    (data_directory / "empty.csv").write_text("")
    driver.trigger_action("Open a folder", "days")
    assert "empty.csv" in driver.notification_text
    assert len(driver.controller.project.tables) == 2


def test_settings_carry_over_only_to_file_with_same_columns(driver):
    load_file_with_edited_settings(driver)
    driver.load_file("tuesday.csv", format_line_csv(slope=3, header="X,Y"))
    project = driver.controller.project
    assert (project.table.name, project.max_degree, project.exclusions) == ("tuesday.csv", 3, ())
    assert driver.notification_text == ""

    driver.load_file("other.csv", format_line_csv(header="dose,signal"))
    assert driver.controller.project.max_degree is None


@pytest.mark.parametrize(("action_text", "data_path"), [("To new files", "days/tuesday.csv"), ("To a folder", "days")])
def test_project_settings_are_applied_to_new_data(driver, tmp_path, action_text, data_path):
    load_file_with_edited_settings(driver)
    driver.trigger_action("Save", "method")
    (tmp_path / "days").mkdir()
    (tmp_path / "days/tuesday.csv").write_text(format_line_csv(slope=3).replace(",", ";"))

    driver.trigger_action("New")
    driver.trigger_action(action_text, "method.polysweep", data_path)
    project = driver.controller.project
    assert (project.table.name, project.max_degree, project.exclusions) == ("tuesday.csv", 3, ())
    assert driver.controller.path is None
    assert driver.test_set_status_text == "Test set sealed"

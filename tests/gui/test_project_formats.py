"""The notification that opening a project of an older format has selected its model again."""

import shutil
from pathlib import Path

import pytest

PROJECT_DIRECTORY = Path(__file__).parents[1] / "data" / "projects"
RESELECTION_MESSAGE = (
    "This project does not hold the model that was selected when it was saved, so what it left automatic was "
    "selected again. Saving will keep this model."
)


@pytest.fixture(autouse=True)
def project_files(tmp_path):
    """Copy the project files to the driver's directory."""
    for file_stem in ("format-2-sealed", "format-2-stated-settings"):
        shutil.copy(PROJECT_DIRECTORY / f"{file_stem}.polysweep", tmp_path)


def open_project(driver, file_stem):
    driver.load_file(f"{file_stem}.polysweep")
    assert driver.controller.path.stem == file_stem


def test_reselection_is_reported_until_dismissed(driver):
    open_project(driver, "format-2-sealed")
    assert driver.notification_text == RESELECTION_MESSAGE
    driver.select_tabs("Final model")
    assert driver.notification_text == RESELECTION_MESSAGE

    driver.click_button("Dismiss")
    assert driver.notification_text == ""
    driver.select_tabs("Data")
    driver.enter_text("Top degree", "4")
    assert driver.notification_text == ""


def test_project_without_automatic_choices_reports_nothing(driver):
    open_project(driver, "format-2-stated-settings")
    assert driver.notification_text == ""


def test_resaved_project_reports_nothing(driver):
    open_project(driver, "format-2-sealed")
    driver.trigger_action("Save as", "resaved")
    driver.trigger_action("New")
    open_project(driver, "resaved")
    assert driver.notification_text == ""


def test_notification_does_not_carry_over_to_next_project(driver):
    open_project(driver, "format-2-sealed")
    open_project(driver, "format-2-stated-settings")
    assert driver.notification_text == ""

"""The "Select again" button, which discards the model that a project file stores."""

from pathlib import Path

import pytest
from PySide6.QtWidgets import QPushButton

LAB_DIRECTORY = Path(__file__).parents[1] / "data" / "cases" / "lab"
NOTICE_TEXT = "The model is the one that was saved with the project."


def is_reselection_offered(driver):
    is_button_visible = any(button.text() == "Select again" for button in driver.find_visible_widgets(QPushButton))
    assert (NOTICE_TEXT in driver.visible_text) == is_button_visible
    return is_button_visible


def save_and_reopen(driver, data_file_name, tab_title):
    """Load a data file, save it as a project, and open that in a new window at `tab_title`."""
    driver.load_file(LAB_DIRECTORY / data_file_name)
    driver.select_tabs(tab_title)
    assert not is_reselection_offered(driver)
    driver.trigger_action("Save as", "saved.polysweep")
    driver.close_window()
    driver.open_window()
    driver.load_file("saved.polysweep")
    driver.select_tabs(tab_title)


@pytest.mark.parametrize(
    ("data_file_name", "tab_title"),
    [("thermistor.csv", "Degree sweep"), ("five-analytes.csv", "Final model")],
    ids=["one-dataset", "all-groups"],
)
def test_reselection_is_undoable(driver, data_file_name, tab_title):
    save_and_reopen(driver, data_file_name, tab_title)
    assert is_reselection_offered(driver)
    assert driver.find_widget(QPushButton, "Select again").toolTip()

    driver.click_button("Select again")
    assert not is_reselection_offered(driver)
    assert driver.controller.project.saved_selections == ()

    driver.trigger_action("Undo")
    assert is_reselection_offered(driver)


@pytest.mark.parametrize("weighting", ["1/y²", "1/σ², from a column"], ids=["valid", "missing-column"])
def test_changed_weights_hide_button(driver, weighting):
    save_and_reopen(driver, "thermistor.csv", "Degree sweep")
    assert is_reselection_offered(driver)

    driver.click_button("Noise and scales")
    driver.select_option("Weights", weighting)
    assert not is_reselection_offered(driver)


def test_button_follows_group_in_view(driver):
    save_and_reopen(driver, "five-analytes.csv", "Final model")
    driver.select_option("Show", "Valproate")
    driver.select_tabs("Degree sweep")
    assert is_reselection_offered(driver)

    driver.controller.update_view(degree=3)
    driver.wait_until_idle()
    driver.click_button("Choose the viewed degree")
    assert not is_reselection_offered(driver)

    driver.select_option("Show", "Phenytoin")
    assert is_reselection_offered(driver)
    driver.select_option("Show", "All groups")
    assert is_reselection_offered(driver)

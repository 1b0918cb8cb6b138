"""Saving projects, and the prompts that protect unsaved changes."""

import threading

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from engine import pipeline
from engine.progress import run_to_completion
from engine.project.archive import open_project
from engine.project.document import Document
from tests.support.gui_driver import StandardButton, run_event_loop, wait_until
from tests.support.line_data import LINE_CSV, format_line_csv


@pytest.fixture
def export_release_event(driver, tmp_path):
    """Start an export, and yield the event that lets it write report.html and finish."""
    release_event = threading.Event()

    def export_report(task):
        while not release_event.wait(0.005):
            task.report_progress()
        (tmp_path / "report.html").write_text("done")

    driver.controller.export_executor.submit("Exporting", export_report)
    yield release_event
    release_event.set()


def read_project_file(driver, file_stem):
    return run_to_completion(open_project(driver.directory / f"{file_stem}.polysweep"))


def open_test_set_externally(path):
    """Open the test set of the project file at `path` and save it, as a second window would."""
    document = Document()
    document.load_project(run_to_completion(open_project(path)), path)
    document.open_test_set(document.make_evaluator().get(pipeline.get_seal))
    run_to_completion(document.make_save_job(path)(document.make_evaluator()))


def test_corrupt_project_file_does_not_replace_current_project(driver):
    driver.enter_text("Noise σ", "0,5")
    driver.load_file("broken.polysweep", "not a zip")
    assert "damaged" in driver.notification_text
    assert driver.controller.project.simulation.sigma == 0.5


def test_discarding_unsaved_changes_requires_confirmation(driver):
    driver.load_file("line.csv", LINE_CSV)
    driver.enter_text("Top degree", "4")
    driver.message_box_result = StandardButton.Cancel
    driver.trigger_action("New")
    assert not driver.window.close()
    assert len(driver.message_box_texts) == 2
    assert driver.controller.project.max_degree == 4

    driver.message_box_result = StandardButton.Save
    driver.trigger_action("New", "saved")
    assert driver.controller.project.table is None
    driver.load_file("saved.polysweep")
    assert driver.controller.project.max_degree == 4


def test_replacing_edited_simulation_requires_confirmation(driver):
    driver.enter_text("Training", "31")
    driver.message_box_result = StandardButton.Cancel
    driver.load_file("line.csv", format_line_csv())
    assert len(driver.message_box_texts) == 1
    assert driver.controller.project.simulation.training_row_count == 31
    assert driver.controller.project.table is None


def test_loading_data_is_not_undoable_after_save(driver):
    driver.load_file("line.csv", format_line_csv())
    driver.trigger_action("Save", "work")
    assert not driver.find_action("Undo").isEnabled()
    assert not driver.controller.is_modified


def test_save_commits_pending_line_edit(driver):
    line_edit = driver.find_widget(QLineEdit, "Top degree")
    line_edit.setFocus()
    QTest.keyClicks(line_edit, "4")
    driver.trigger_action("Save", "typed")
    assert read_project_file(driver, "typed").project.max_degree == 4


def test_save_commits_pending_multiline_text(driver):
    driver.select_tabs("Final model", "x from y")
    driver.find_widget(QPlainTextEdit, "Readings to convert").setPlainText("0.75")
    driver.trigger_action("Save", "typed")
    assert read_project_file(driver, "typed").project.inverse_query.text == "0.75"


def test_save_conflict_loses_no_data(driver, tmp_path):
    driver.load_file("line.csv", format_line_csv())
    driver.trigger_action("Save", "original")
    open_test_set_externally(tmp_path / "original.polysweep")
    driver.enter_text("Top degree", "4")

    # Cancel leaves the file unchanged.
    driver.message_box_result = StandardButton.Cancel
    driver.trigger_action("Save")
    assert "another window" in driver.message_box_texts[-1]
    assert read_project_file(driver, "original").project.max_degree is None

    # Save writes to another file.
    driver.message_box_result = StandardButton.Save
    driver.trigger_action("Save", "copy")
    assert read_project_file(driver, "original").project.max_degree is None
    assert read_project_file(driver, "copy").project.max_degree == 4

    # Discard overwrites the settings, but merges the exposure log.
    open_test_set_externally(tmp_path / "copy.polysweep")
    driver.enter_text("Top degree", "5")
    driver.message_box_result = StandardButton.Discard
    driver.trigger_action("Save")
    project_file = read_project_file(driver, "copy")
    assert project_file.project.max_degree == 5
    assert "opened" in [event.kind for event in project_file.log.events]
    assert driver.test_set_status_text == "Test set opened"


def test_save_is_independent_of_running_export(driver, export_release_event, tmp_path):
    driver.file_dialog_result = tmp_path / "first"
    driver.find_action("Save").trigger()
    wait_until(lambda: driver.controller.path)
    assert driver.controller.export_executor.pending_tasks

    driver.file_dialog_result = tmp_path / "second"
    driver.find_action("Save as").trigger()
    driver.trigger_action("Cancel the work")
    assert (tmp_path / "second.polysweep").exists()
    assert not (tmp_path / "report.html").exists()


def test_close_can_wait_for_running_export(driver, export_release_event, tmp_path):
    driver.message_box_result = StandardButton.Cancel
    assert not driver.window.close()
    driver.message_box_result = StandardButton.Save
    assert not driver.window.close()
    run_event_loop(120)
    assert driver.window.isVisible()
    assert driver.message_box_texts == ["An export is still being written."] * 2

    export_release_event.set()
    wait_until(driver.window.isHidden)
    assert (tmp_path / "report.html").exists()

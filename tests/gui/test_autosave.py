"""Autosave and the recovery of unsaved changes."""

from engine.progress import run_to_completion
from engine.project.archive import open_project
from tests.support.gui_driver import wait_until


def autosave_edit(driver):
    """Set `training_row_count` to 77, and make the autosave timer fire immediately."""
    driver.enter_text("Training", "77")
    driver.window.autosave_manager.timer.start(0)


def test_autosave_of_open_window_is_not_offered_for_recovery(driver):
    autosave_edit(driver)
    wait_until(driver.window.autosave_manager.autosave_path.exists)
    driver.window.autosave_manager.offer_recovery()
    assert not driver.notification_text


def test_orphaned_autosave_is_recovered(driver):
    autosave_edit(driver)
    autosave_path = driver.window.autosave_manager.autosave_path
    wait_until(autosave_path.exists)
    # Simulates a crash: closing the window does not delete the renamed file.
    autosave_path.rename(autosave_path.with_stem("orphan"))
    driver.reopen_window()

    driver.window.autosave_manager.offer_recovery()
    driver.enter_text("Seed", "3")
    driver.click_button("Recover it")
    assert driver.controller.project.simulation.training_row_count == 77
    assert driver.window.isWindowModified()


def test_failed_autosave_offers_manual_save(driver, tmp_path):
    app_data_path = tmp_path / "state"
    app_data_path.write_text("This file prevents the creation of the autosave directory.")
    autosave_edit(driver)
    wait_until(lambda: "No spare copy" in driver.notification_text)

    driver.file_dialog_result = tmp_path / "manual-save"
    driver.click_button("Save now")
    saved_project = run_to_completion(open_project(tmp_path / "manual-save.polysweep")).project
    assert saved_project.simulation.training_row_count == 77
    assert driver.notification_text == ""
    app_data_path.unlink()

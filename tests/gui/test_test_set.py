"""The status of the test set in the status bar."""


def test_reopened_example_has_sealed_test_set(driver):
    for action_text in ("New", "A drifting process", "New", "A drifting process"):
        driver.trigger_action(action_text)
        assert driver.test_set_status_text == "Test set sealed"
        driver.select_tabs("Degree sweep")
        driver.click_button("Open the test set")
        assert driver.test_set_status_text == "Test set opened"


def test_exporting_simulated_data_exposes_test_set(driver, tmp_path):
    driver.file_dialog_result = tmp_path / "rows"
    driver.click_button("Save the data as CSV")
    assert driver.test_set_status_text.startswith("Spent")

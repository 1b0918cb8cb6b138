"""The script behind `./run pictures`, which captures the manual's screenshots from the real window."""

import os

from resources import MANUAL_DIRECTORY
from tests.support.gui_driver import open_standalone_driver, run_event_loop
from tests.support.paths import LAB_DIRECTORY

OUTPUT_DIRECTORY = MANUAL_DIRECTORY / "pictures"


def save_screenshot(driver, file_stem):
    """Wait for the window to repaint, and save it as a PNG file in `OUTPUT_DIRECTORY`."""
    run_event_loop(300)
    driver.wait_until_idle()
    driver.window.grab().save(str(OUTPUT_DIRECTORY / f"{file_stem}.png"))


def open_example(driver, example_name):
    """Open an example and hide its lesson."""
    driver.trigger_action(example_name)
    driver.click_button("Hide")


def capture_simulation(driver):
    driver.select_tabs("Bias–variance")
    save_screenshot(driver, "bias-variance")
    driver.select_tabs("Degree sweep", "Gallery")
    driver.click_button("Open the test set")
    save_screenshot(driver, "sweep")


def capture_model_fitting(driver):
    driver.load_file(LAB_DIRECTORY / "lcms-run.csv")
    save_screenshot(driver, "data")
    open_example(driver, "An impact")
    save_screenshot(driver, "rivals")
    open_example(driver, "A dose–response")
    save_screenshot(driver, "model")


def capture_calibration(driver):
    open_example(driver, "A lab run")
    save_screenshot(driver, "samples")


def capture_group_comparison(driver):
    driver.load_file(LAB_DIRECTORY / "conditions.csv")
    driver.click_button("One curve for each Condition")
    driver.select_tabs("Compare")
    save_screenshot(driver, "compare")
    driver.select_tabs("Figure")
    driver.select_option("Replicates", "Mean ± SD")
    driver.click_button("Add panel")
    driver.click_button("Fit")
    save_screenshot(driver, "figure")


def main():
    os.environ.setdefault("QT_SCALE_FACTOR", "1.25")
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    with open_standalone_driver() as driver:
        driver.window.resize(1280, 800)
        capture_simulation(driver)
        capture_model_fitting(driver)
        capture_calibration(driver)
        capture_group_comparison(driver)


if __name__ == "__main__":
    main()

"""Opening the built-in examples."""

import pytest

from engine.project.examples import EXAMPLES


@pytest.mark.parametrize(
    ("example_name", "plot_key"),
    [("Calibration demo", "gallery_fourth"), ("A line against", "bias_variance_by_size"), ("A lab run", "accuracy")],
)
def test_example_opens_with_its_lesson(driver, example_name, plot_key):
    lesson = next(example.lesson for example in EXAMPLES if example.name.startswith(example_name))
    driver.trigger_action(example_name)
    assert plot_key in driver.visible_plot_keys
    assert lesson in driver.visible_text

    driver.click_button("Hide")
    assert lesson not in driver.visible_text

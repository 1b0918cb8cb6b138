"""The Bias–variance tab."""

from PySide6.QtWidgets import QSlider


def test_viewing_family_does_not_change_model_settings(driver):
    driver.trigger_action("A decay")
    driver.click_table_row("kinds_table", "Curve", "Spline")
    assert "the spline" in driver.find_plot("repeated_fits").chart.title

    driver.click_button("By degree")
    initial_title = driver.find_plot("repeated_fits").chart.title
    driver.find_widget(QSlider, "View degree").setValue(39)
    driver.wait_until_idle()
    assert driver.find_plot("repeated_fits").chart.title != initial_title
    assert driver.find_plot("bias_variance").chart.x_axis.title == "Effective terms"

    driver.select_option("View curve", "Exponential")
    assert "The exponential has no bias" in driver.visible_text
    assert driver.controller.project.model.family_key == "auto"

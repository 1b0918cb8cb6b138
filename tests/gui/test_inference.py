"""The Final model tab."""

import numpy as np
import pytest


def test_extrapolation_limit_is_parsed_as_date(driver):
    driver.trigger_action("CO₂")
    driver.select_tabs("Final model")
    driver.enter_text("Extend to", "2030-01-01")
    x_axis = driver.find_plot("final_model").chart.x_axis
    expected_timestamp = np.datetime64("2030-01-01", "s").astype(float)
    assert x_axis.time_encoding.to_timestamp(x_axis.limits[1]) == pytest.approx(expected_timestamp)

    driver.enter_text("Extend to", "soon")
    assert "soon" in driver.notification_text

"""The model comparison and the suggested corrections on the Degree sweep tab."""

import numpy as np
import pytest

from engine import pipeline


def open_validation_curve(driver, x, y):
    data_lines = (f"{x_value:.6g},{y_value:.6g}\n" for x_value, y_value in zip(x, y, strict=True))
    driver.load_file("data.csv", "x,y\n" + "".join(data_lines))
    driver.select_tabs("Degree sweep")


def get_selected_family_key(driver):
    # The controller holds this result only while a page that subscribes to it is visible.
    return driver.controller.document.make_evaluator().get(pipeline.get_selected_model).family.key


def test_comparison_initially_shows_selected_model(driver):
    driver.trigger_action("An impact")
    assert driver.visible_plot_keys == {"rivals", "rival_fit"}
    assert driver.find_plot("rival_fit").chart.title == "The fit of the spline"


def test_viewed_candidate_is_selected_only_by_button(driver):
    driver.trigger_action("An impact")
    driver.click_table_row("rivals_table", "Curve", "Polynomial")
    assert "degree" in driver.find_plot("rival_fit").chart.title
    assert get_selected_family_key(driver) == "spline"

    driver.click_button("Choose this curve")
    assert driver.controller.project.model.family_key == "polynomial"
    assert get_selected_family_key(driver) == "polynomial"

    driver.trigger_action("Undo")
    driver.select_tabs("Other curves")
    candidates = driver.controller.get_result(pipeline.get_model_comparison).alternatives
    spline = next(candidate for candidate in candidates if candidate.family.key == "spline")
    driver.click_plot("rivals", spline.validation_curve.fit_path.effective_dof[spline.path_index], spline.mse)
    assert driver.find_plot("rival_fit").chart.title == "The fit of the spline"
    assert driver.has_button("This curve is chosen")


def test_outlier_is_excluded_only_by_button(driver):
    x = np.arange(1.0, 21)
    y = 2 + 3 * x + np.random.default_rng(1).normal(size=20)
    y[11] *= 10
    open_validation_curve(driver, x, y)
    assert "Line 13 looks like a gross error" in driver.visible_text
    outlier_layer = driver.find_plot("fit").chart.layers[-1]
    assert outlier_layer.x.tolist() == [12]
    assert not driver.controller.project.exclusions

    driver.click_button("Exclude it")
    assert [exclusion.reason for exclusion in driver.controller.project.exclusions] == ["a gross error"]
    assert "looks like a gross error" not in driver.visible_text
    assert not driver.has_button("Exclude it")
    driver.select_tabs("Final model")
    assert driver.read_table("coefficient_table")["Coefficient"][1] == pytest.approx(3, abs=0.15)


def test_ordered_split_is_suggested_for_autocorrelated_noise(driver):
    rng = np.random.default_rng(0)
    x = np.arange(200)
    noise = np.zeros(200)
    for row_index in range(1, 200):
        noise[row_index] = 0.9 * noise[row_index - 1] + rng.normal()
    open_validation_curve(driver, x, 0.1 * x + noise)
    assert "share their noise" in driver.visible_text

    driver.click_button("Split in order")
    assert driver.controller.project.split.scheme == "ordered"
    assert not driver.has_button("Split in order")
    x_by_role = {layer.role: layer.x for layer in driver.find_plot("fit").chart.layers}
    assert x_by_role["train"].max() < x_by_role["validation"].min()

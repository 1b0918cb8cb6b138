"""Complete workflows that span several tabs."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pandas import read_csv
from pypdf import PdfReader
from PySide6.QtWidgets import QApplication, QSlider

from engine import pipeline
from engine.plotting.chart import Line


def format_instrument_export():
    """Return triplicate standards at 8 levels, with a preamble, a row of units, decimal commas and a footer."""
    rng = np.random.default_rng(0)
    amounts = np.repeat([1, 2, 5, 10, 50, 100, 500, 1000], 3)
    areas = 2 * amounts * (1 - 1e-4 * amounts) * (1 + 0.01 * rng.normal(size=24))
    data_lines = [f"{amount};{area:.4f}".replace(".", ",") for amount, area in zip(amounts, areas, strict=True)]
    return "\n".join(["Instrument;LC 7", "Run;12", "", "Amount;Area", "ng;mAU", *data_lines, "End of report"])


def remove_whitespace(text):
    return "".join(text.split())


def get_layer_labels(driver, node_key):
    return [layer.label for layer in driver.find_plot(node_key).chart.layers]


def test_data_file_to_exported_figure(driver, reference_data, tmp_path):
    driver.file_dialog_result = reference_data / "real/auto.csv"
    driver.click_button("Load a file")
    driver.select_option("x", "horsepower")
    driver.select_option("y", "mpg")
    driver.select_tabs("Degree sweep")
    driver.window.apply_to_active_plot(lambda plot: plot.export_button.click())
    driver.file_dialog_result = tmp_path / "figure"
    driver.click_button("Save")
    assert "Polynomial degree" in PdfReader(tmp_path / "figure.pdf").pages[0].extract_text()
    assert driver.controller.project.columns.x == ("horsepower",)


def test_instrument_export_to_calibration_report(driver, tmp_path):
    driver.load_file("export.txt", format_instrument_export())
    assert "leaving out one of 8 levels at a time" in driver.visible_text
    driver.select_option("Weights", "1/x²")
    driver.select_tabs("Degree sweep")
    assert "Degree 2 is the lowest that no higher one beats" in driver.visible_text
    driver.select_tabs("Final model", "Standards")
    assert max(map(abs, driver.read_table("standards_table")["Error (%)"])) < 3

    driver.select_tabs("x from y")
    driver.enter_text("Readings", "3")
    driver.set_plain_text("Readings to convert", "39.92\n9000")
    inverse_table = driver.read_table("inverse_table")
    assert inverse_table["95% low"][0] < 20 < inverse_table["95% high"][0] < 20.5
    assert inverse_table["Note"] == ["", "no root: above the fitted range"]

    driver.click_button("Excel")
    assert QApplication.clipboard().text().endswith("*A2^2")

    driver.trigger_action("Report as PDF", "report.pdf")
    report_text = "".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages)
    for expected in ("export.txt", "39.92", "Rows left out", "weights were 1/x²"):
        # A line can break after a slash as well as at a space.
        assert remove_whitespace(expected) in remove_whitespace(report_text)


def test_simulation_from_validation_curve_to_bias_variance(driver):
    assert driver.window.windowTitle() == "Polysweep"
    driver.select_tabs("Degree sweep")
    driver.click_plot("sweep", 7, 0.3)
    assert driver.find_plot("fit").chart.title == "The fit of degree 7"
    assert "Test" not in get_layer_labels(driver, "sweep")

    driver.click_button("Open the test set")
    assert "Test MSE 0.0963" in driver.visible_text
    driver.find_widget(QSlider, "View degree").setValue(5)
    driver.wait_until_idle()
    assert "Test set opened" in driver.visible_text
    driver.click_button("Choose the viewed degree")
    driver.trigger_action("Undo")
    assert "Test MSE 0.0963 (95% interval 0.0921 to 0.101) on 4,000 rows; test set already seen." in driver.visible_text

    driver.select_tabs("Bias–variance")
    initial_variance = driver.read_table("bias_variance_table")["Variance"][9]
    driver.click_button("Pin the curves")
    driver.enter_text("Training size", "240")
    assert driver.read_table("bias_variance_table")["Variance"][9] < initial_variance / 8
    assert "Pinned" in get_layer_labels(driver, "bias_variance")


def test_unstable_example_to_exported_slides(driver, tmp_path):
    driver.trigger_action("Lung capacity")
    driver.select_tabs("Degree sweep", "Stability")
    driver.select_option("Curve", "Polynomial")
    assert "The winner is largely luck" in driver.visible_text

    driver.select_tabs("Final model")
    driver.find_widget(QSlider, "Extend the range").setValue(15)
    driver.wait_until_idle()
    layers = driver.find_plot("final_model").chart.layers
    extrapolated_values = [layer.y[-1] for layer in layers if isinstance(layer, Line)]
    assert np.ptp(extrapolated_values) > 20

    output_directory = tmp_path / "slides"
    output_directory.mkdir()
    driver.trigger_action("Export all", output_directory)
    driver.select_option("Size", "Slide (16:9)")
    driver.click_button("Save")
    assert PdfReader(output_directory / "final-model.pdf").pages[0].mediabox.width == pytest.approx(720)
    assert len(list(output_directory.iterdir())) >= 18


def test_multiple_regression_to_reopened_project(driver, reference_data):
    data_path = reference_data / "real/auto_raw.csv"
    driver.load_file(data_path)
    driver.select_option("y", "mpg")
    driver.select_option("x", "horsepower")
    driver.click_button("More predictors")
    for column_name in ("weight", "year", "origin"):
        driver.check_item("Also use", column_name)
    driver.check_item("Treat as categories", "origin")
    driver.select_option("Weights", "None")
    driver.click_button("More on polynomials")
    assert "take 1, 6, 18, 40 terms" in driver.visible_text
    driver.select_tabs("Left out")
    assert len(driver.read_table("left_out_table")["Line"]) == 5

    driver.select_tabs("Degree sweep")
    driver.click_button("Noise and scales")
    driver.select_option("Shared noise", "None")
    driver.select_tabs("Final model")
    driver.click_button("Open the test set")
    assert driver.controller.get_result(pipeline.get_seal).selection.degree == 2
    formula = "mpg ~ (horsepower + weight + year + C(origin))**2 + I(horsepower**2) + I(weight**2) + I(year**2)"
    expected_coefficients = smf.ols(formula, read_csv(data_path, na_values="?")).fit().params
    coefficient_table = driver.read_table("coefficient_table")
    assert sorted(coefficient_table["Coefficient"]) == pytest.approx(sorted(expected_coefficients), rel=1e-5)

    driver.trigger_action("Save", "cars.polysweep")
    driver.reopen_window()
    driver.load_file("cars.polysweep")
    driver.select_tabs("Final model")
    assert driver.read_table("coefficient_table") == coefficient_table
    assert "Test set opened" in driver.visible_text
    assert not driver.window.isWindowModified()

"""Calibration from raw instrument files, checked against the true values that the files were simulated from."""

import shutil
import subprocess

import numpy as np
import pytest
from pandas import read_csv
from PySide6.QtWidgets import QAbstractButton, QApplication

from tests.support.paths import CASES_DIRECTORY, LAB_DIRECTORY

STEINHART_HART_COEFFICIENTS = frozendict(A=1.129148e-3, B=2.34125e-4, C=8.76741e-8)
"""The true coefficients of thermistor.csv."""


def read_rows_by_key(driver, node_key, key_column_name):
    return {row[key_column_name]: row for row in driver.read_table_rows(node_key)}


def open_lcms_samples(driver):
    """Load the LC-MS run, fit its area ratio and select the Samples tab."""
    driver.load_lab_file("lcms-run.csv")
    driver.click_button("Fit Analyte Area ÷ IS Area")
    assert set(driver.read_preview_column("Role")) == {"blank", "training", "QC", "unknown"}
    driver.select_tabs("Samples")


def fit_thermistor(driver):
    """Fit the Steinhart–Hart equation with uncertainties in x and y, and select the Final model tab."""
    driver.load_lab_file("thermistor.csv")
    driver.click_button("Weight by u(R) (Ω) and u(T) (K)")
    driver.select_option("x", "R (Ω)")
    driver.select_tabs("Degree sweep")
    driver.select_option("Curve", "Steinhart–Hart")
    driver.select_tabs("Final model")


def test_lcms_run_passes_with_one_failed_standard(driver):
    open_lcms_samples(driver)
    assert "The run passes: 15 of 16 standards at 8 levels and 6 of 6 QCs" in driver.visible_text
    assert "precise rows count more" in driver.visible_text
    samples = read_rows_by_key(driver, "samples_table", "Sample Name")
    assert len(samples) == 55
    assert [name for name, sample in samples.items() if "fails" in sample["Flag"]] == ["STD3_b"]


def test_excluded_standard_is_flagged(driver):
    open_lcms_samples(driver)
    driver.click_button("Exclude STD3_b")
    assert "failed acceptance" in driver.controller.project.exclusions[0].reason
    assert "Excluded, and counted as not passing: STD3_b" in driver.visible_text
    samples = read_rows_by_key(driver, "samples_table", "Sample Name")
    assert {name: sample["Flag"] for name, sample in samples.items() if sample["Flag"]} == {
        "Subj105": "below the lowest standard",
        "Subj118": "above the highest standard",
        "STD3_b": "excluded; fails: outside ±15%",
    }


def test_lcms_unknowns_match_true_concentrations(driver):
    open_lcms_samples(driver)
    driver.click_button("Exclude STD3_b")
    unknowns = [sample for sample in driver.read_table_rows("samples_table") if sample["Type"] == "unknown"]
    assert len(unknowns) == 30
    driver.select_tabs("Unknowns")
    assert driver.read_table("unknowns_table")["Result"] == [sample["Result"] for sample in unknowns]
    for sample in unknowns:
        # Inverts the true quadratic response at the measured ratio.
        expected = np.roots([-0.0105e-4, 0.0105, 0.0008 - sample["Ratio"]]).min() * sample["Dilution Factor"]
        assert sample["Result"] == pytest.approx(expected, rel=0.15 if sample["Flag"] else 0.05)
        assert sample["Result low"] < expected < sample["Result high"]


def test_elisa_replicate_means_match_true_concentrations(driver):
    driver.load_lab_file("elisa-plate.xlsx")
    driver.file_dialog_result = LAB_DIRECTORY / "elisa-layout.csv"
    driver.click_button("Load the plate's layout")
    driver.select_tabs("Samples", "Replicates")
    assert "limits for ligand binding" in driver.visible_text

    samples = read_rows_by_key(driver, "replicates_table", "Sample")
    expected = dict(read_csv(LAB_DIRECTORY / "elisa-truth.csv").values)
    assert len(samples) == len(expected) == 24
    assert {name: sample["Mean"] for name, sample in samples.items()} == pytest.approx(expected, rel=0.1)
    covered_count = sum(sample["95% low"] < expected[name] < sample["95% high"] for name, sample in samples.items())
    assert covered_count >= 21


def test_thermistor_intervals_cover_true_coefficients(driver):
    fit_thermistor(driver)
    columns = driver.controller.project.columns
    assert (columns.y, columns.y_sigma, columns.x_sigma) == ("T_bath (°C)", "u(T) (K)", "u(R) (Ω)")
    parameters = read_rows_by_key(driver, "coefficient_table", "Parameter")
    for name, expected in STEINHART_HART_COEFFICIENTS.items():
        assert parameters[name]["95% low"] < expected < parameters[name]["95% high"]


@pytest.mark.skipif(not shutil.which("cc"), reason="the C compiler cc is not on PATH")
def test_thermistor_c_code_predicts_true_temperatures(driver, tmp_path):
    fit_thermistor(driver)
    driver.click_button("C")
    resistances = np.array([700, 10_000, 90_000])
    print_statements = "".join(f'printf("%.9g ", model({resistance}));' for resistance in resistances)
    source = f"#include <stdio.h>\n{QApplication.clipboard().text()}\nint main(void) {{ {print_statements} }}"
    (tmp_path / "firmware.c").write_text(source, encoding="utf-8")
    output = subprocess.check_output("cc firmware.c -o firmware -lm && ./firmware", shell=True, cwd=tmp_path)

    a, b, c = STEINHART_HART_COEFFICIENTS.values()
    log_resistances = np.log(resistances)
    expected_celsius = 1 / (a + b * log_resistances + c * log_resistances**3) - 273.15
    assert np.array(output.split(), float) == pytest.approx(expected_celsius, abs=0.03)


def test_thermistor_residuals_are_plotted_in_x_units(driver):
    fit_thermistor(driver)
    driver.click_button("Residuals in x's units")
    driver.select_tabs("Residuals")
    residuals = driver.find_plot("residuals_in_x").chart.layers[1]
    assert 0 < np.abs(residuals.y / residuals.x).max() < 0.002


def test_samples_tab_is_visible_only_for_calibration_data(driver):
    assert "Samples" not in driver.visible_tab_titles
    open_lcms_samples(driver)
    assert "Samples" in driver.visible_tab_titles
    driver.trigger_action("New")
    assert "Samples" not in driver.visible_tab_titles


def test_assay_settings_update_results(driver):
    driver.load_lab_file("lcms-run.csv")
    driver.add_transform("Ratio", "Analyte Area ÷")
    driver.select_tabs("Samples")
    driver.select_option("Assay", "Ligand binding")
    driver.click_button("Edit the limits")
    driver.enter_text("Tolerance", "40")
    assert "16 of 16 standards at 8 levels and 6 of 6 QCs are within your limits" in driver.visible_text
    assert not any(button.text().startswith("Exclude") for button in driver.find_visible_widgets(QAbstractButton))
    driver.enter_text("Levels", "9")
    assert "The run fails your limits: there are only 8 levels of standards (9 are needed)" in driver.visible_text

    driver.select_option("Dilutions", "None")
    assert "Result" not in driver.read_table("samples_table")

    driver.select_tabs("Limits")
    default_detection_limit = driver.read_table("limits_table")["Detection"][0]
    driver.enter_text("Error rate", "1")
    assert driver.read_table("limits_table")["Detection"][0] > 1.3 * default_detection_limit

    driver.select_option("Sample types", "Level")
    assert "No row of “Level” says “standard”" in driver.notification_text
    driver.click_button("Other words for types")
    driver.enter_text("Standard is", "L1, L2, L4, L5")
    assert "8 standards, 6 QCs" in driver.visible_text


def test_readings_file_is_inverted_at_fixed_covariate(driver, tmp_path):
    driver.load_file(CASES_DIRECTORY / "inverse-with-covariate.csv")
    driver.select_option("y", "signal")
    driver.select_option("x", "conc")
    driver.click_button("More predictors")
    driver.check_item("Also use", "temp")
    driver.select_tabs("Final model", "x from y")
    assert "Give a value for every predictor but the one to find" in driver.visible_text

    driver.enter_text("Hold temp", "25")
    driver.file_dialog_result = tmp_path / "readings.csv"
    driver.file_dialog_result.write_text("sample,signal\nU1,11\n#2,OVER\nMean,11\n", encoding="utf-8")
    driver.click_button("From a file")
    table = driver.read_table("inverse_table")
    assert table["sample"] == ["U1", "#2", "Mean"]
    assert table["conc"] == pytest.approx([4.229, np.nan, 4.229], abs=0.05, nan_ok=True)
    assert table["Note"][1] == "no value: signal is not a number"

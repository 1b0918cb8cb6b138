"""One model for each analyte, condition or day, checked against the values that the data were simulated from."""

import re

import numpy as np
import pytest
from pandas import read_csv

from engine.export.figures.preview import get_figure_preview
from tests.support.daily_runs import write_daily_runs
from tests.support.paths import LAB_DIRECTORY

TRUE_SLOPES = frozendict(Carbamazepine=0.0105, Lamotrigine=0.004, Phenytoin=0.02, Valproate=0.0011, Topiramate=0.05)
"""The linear coefficient of each analyte in five-analytes.csv."""


def fit_analytes_with_common_form(driver):
    driver.load_lab_file("five-analytes.csv")
    assert "Each Component has its own standards" in driver.visible_text
    driver.select_tabs("Final model")
    driver.click_button("All take one form")


def compare_conditions(driver):
    driver.load_lab_file("conditions.csv")
    assert "Compare" not in driver.visible_tab_titles
    driver.click_button("One curve for each Condition")
    driver.select_tabs("Compare")


def compute_true_concentration(sample):
    """Invert the analyte's true quadratic response at the area ratio of `sample`, a row of the samples table."""
    slope = TRUE_SLOPES[sample["Component"]]
    return np.roots([-slope * 1e-4, slope, 0.0008 - sample["Area Ratio"]]).min() * sample["Dilution Factor"]


def test_analyte_calibrations_match_true_values(driver):
    fit_analytes_with_common_form(driver)
    assert "All 5 calibrations pass" in driver.visible_text
    slopes = {row["Component"]: row["slope"] for row in driver.read_table_rows("groups_table")}
    assert slopes == pytest.approx(dict(TRUE_SLOPES), rel=0.03)

    driver.select_tabs("Samples")
    unknowns = [sample for sample in driver.read_table_rows("all_samples_table") if sample["Type"] == "unknown"]
    assert len(unknowns) == 150
    covered_count = 0
    for sample in unknowns:
        expected = compute_true_concentration(sample)
        covered_count += sample["Result low"] < expected < sample["Result high"]
        assert sample["Flag"] or sample["Result"] == pytest.approx(expected, rel=0.08)
    assert covered_count / len(unknowns) > 0.95


def test_ungrouping_clears_selected_group(driver):
    fit_analytes_with_common_form(driver)
    driver.select_tabs("Samples")
    driver.select_option("Show", "Valproate")
    assert "The run passes" in driver.visible_text
    assert len(driver.read_table("samples_table")["Line"]) == 55

    driver.select_tabs("Degree sweep", "Data")
    driver.select_option("One curve for", "All rows together")
    assert driver.controller.view.group is None
    assert "Compare" not in driver.visible_tab_titles
    assert not driver.notification_text


def test_drift_is_estimated_from_daily_files(driver, tmp_path):
    write_daily_runs(tmp_path / "days")
    driver.trigger_action("Open a folder", "days")
    driver.select_tabs("Drift")
    interval_match = re.search(r"the slope falls by \S+% a day \(95% interval (\S+) to (\S+)%", driver.visible_text)
    lower_bound, upper_bound = map(float, interval_match.groups())
    assert lower_bound < 0.6 < upper_bound
    assert "the dates in their names" in driver.visible_text

    driver.select_option("Follow", "QC at 400 (% of nominal)")
    y_axis = driver.find_plot("control_chart").chart.y_axis
    assert y_axis.title.startswith("QC at 400")
    assert y_axis.limits[0] < 100 < y_axis.limits[1]


def test_conditions_are_compared_with_reference_group(driver):
    compare_conditions(driver)
    assert "The groups differ: each needs its own curve" in driver.visible_text
    driver.check_item("Share between the groups", "slope in log x")
    assert "The groups differ in slope in log x" in driver.visible_text
    driver.select_option("Against", "Drug A")
    driver.select_tabs("Differences and ratios")
    assert set(driver.read_table("contrasts_table")["Condition"]) == {"Control", "Drug B"}


def test_click_on_combined_plot_excludes_row_from_its_group(driver):
    compare_conditions(driver)
    driver.select_option("Show", "Control")
    assert driver.find_plot("final_model").chart
    driver.select_option("Show", "All groups")

    data = read_csv(LAB_DIRECTORY / "conditions.csv")
    row_index = data["Response (%)"].idxmax()
    driver.click_plot("all_curves", data["Dose (µM)"][row_index], data["Response (%)"][row_index])
    # Line numbers start at 1 and count the header.
    assert [exclusion.row_key for exclusion in driver.controller.project.exclusions] == [row_index + 2]
    assert driver.read_table("groups_table")["Rows"] == [21, 20, 21]


def test_figure_is_faceted_by_group(driver):
    compare_conditions(driver)
    driver.select_tabs("Figure")
    driver.click_button("One panel for each")
    cells = driver.controller.get_result(get_figure_preview).grid.cells
    assert [cell.title for cell in cells] == ["Control", "Drug A", "Drug B"]


def test_failed_group_does_not_block_other_test_sets(driver):
    rng = np.random.default_rng(0)
    data_lines = [f"{group},{x},{slope * x + rng.normal()}" for group, slope in (("a", 1), ("b", 2)) for x in range(80)]
    driver.load_file("data.csv", "\n".join(["kind,x,y", "<b>c,1,1", *data_lines]))
    driver.select_option("One curve for", "kind")
    driver.select_tabs("Final model")
    assert "2 of 3 groups have a curve; <b>c cannot be fitted" in driver.visible_text
    assert not driver.notification_text
    assert max(driver.read_table("groups_table")["Rows"][1:]) < 80

    driver.click_button("Freeze all")
    assert driver.read_table("groups_table")["Rows"][1:] == [80, 80]
    driver.click_button("Next group")
    assert "Only one row has values" in driver.notification_text
    driver.click_button("Next group")
    assert driver.test_set_status_text == "Test set opened"

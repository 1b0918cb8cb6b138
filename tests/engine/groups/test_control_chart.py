"""The order of runs, and the test for drift across them."""

import numpy as np
import pytest

from engine.groups.control_chart import (
    compute_control_chart,
    compute_natural_sort_ranks,
    find_significant_drifts,
    parse_dates_from_names,
)
from tests.support.daily_runs import write_daily_runs
from tests.support.outputs import run_analyze_json

SECONDS_PER_DAY = 86400


def test_drift_is_detected_across_numbered_files(tmp_path):
    data_directory = write_daily_runs(tmp_path / "days", 12, 0.01, "day{number}.csv")
    drift = run_analyze_json(data_directory, "--degree", "1")["drift"]
    (slope,) = (quantity for quantity in drift["quantities"] if quantity["drifts"])
    assert drift["per"] == "run"
    assert slope["name"] == "slope"
    assert slope["runs"] == [f"day{number}.csv" for number in range(1, 13)]
    assert slope["low"] < -0.01 * slope["mean"] < slope["high"]


def test_drift_test_has_nominal_false_positive_rate():
    rng = np.random.default_rng(0)
    run_names = list("abcdefghij")
    days = np.arange(10.0)
    has_drift = []
    for _ in range(400):
        charts = [compute_control_chart("", run_names, days, values, 0.95) for values in rng.normal(size=(5, 10))]
        has_drift.append(bool(find_significant_drifts(charts, 0.95)))
    assert 0.02 < np.mean(has_drift) < 0.08


@pytest.mark.parametrize(
    ("names", "expected_day_count"),
    [
        pytest.param(["a_20261130.csv", "b_20261202.csv"], 2, id="year_first"),
        pytest.param(["01.11.2026.csv", "02.11.2026.csv"], 1, id="day_first"),
        pytest.param(["11-01-2026", "11-02-2026"], 1, id="month_first"),
    ],
)
def test_dates_are_parsed_from_names(names, expected_day_count):
    assert np.diff(parse_dates_from_names(names)) == expected_day_count * SECONDS_PER_DAY


def test_undated_name_disables_date_parsing():
    assert parse_dates_from_names(["2026-11-30.csv", "spare.csv"]) is None


def test_natural_sort_orders_numbers_by_value():
    assert compute_natural_sort_ranks(["day10", "day2", "day9"]).tolist() == [3, 1, 2]

"""Automatic selection of the x and y columns."""

import numpy as np
import pytest

from engine.data.column_detection import detect_columns
from engine.data.readers import read_file
from engine.progress import run_to_completion
from tests.support.factories import make_table
from tests.support.paths import CASES_DIRECTORY

RNG = np.random.default_rng(0)
ROW_NUMBERS = np.arange(1, 13)
LEVELS = np.repeat([1, 5, 25, 125], 3)
CONSTANT = np.ones(12)
SPARSE = np.array([1, 5, *[np.nan] * 10])


def draw_noise():
    return RNG.normal(size=12)


@pytest.mark.parametrize(
    ("relative_path", "expected_x", "expected_y"),
    [
        ("default-constant-y.csv", "minutes", "volts"),
        ("level-written-once.txt", "Amount", "OD"),
        ("inverse-with-covariate.csv", "conc", "signal"),
        ("lab/conditions.csv", "Dose (µM)", "Response (%)"),
        ("lab/lcms-run.csv", "Nominal Conc (ng/mL)", "Analyte Area"),
        ("lab/five-analytes.csv", "Nominal Conc (ng/mL)", "Area Ratio"),
        ("lab/thermistor.csv", "T_bath (°C)", "R (Ω)"),
    ],
)
def test_columns_are_detected_in_synthetic_file(relative_path, expected_x, expected_y):
    detection = detect_columns(run_to_completion(read_file(CASES_DIRECTORY / relative_path)))
    assert (detection.x, detection.y) == (expected_x, expected_y)


def test_metadata_columns_are_ignored():
    table = run_to_completion(read_file(CASES_DIRECTORY / "settings-beside-rows.csv"))
    detection = detect_columns(table)
    assert (detection.x, detection.y) == (table.columns[-2].name, table.columns[-1].name)


@pytest.mark.parametrize(
    ("relative_path", "expected_x", "expected_y"),
    [
        ("curves/dnase.csv", "conc", "density"),
        ("curves/ryegrass.csv", "conc", "rootl"),
        ("real/co2_monthly.csv", "decimal_year", "co2_ppm"),
        ("real/fev_6to17.txt", "age", "fev"),
        ("calibration/pearson-york.csv", "x", "y"),
    ],
)
def test_columns_are_detected_in_public_file(reference_data, relative_path, expected_x, expected_y):
    detection = detect_columns(run_to_completion(read_file(reference_data / relative_path)))
    assert (detection.x, detection.y) == (expected_x, expected_y)


@pytest.mark.parametrize(
    ("values_by_name", "expected_x", "expected_y"),
    [
        ({"Messung": ROW_NUMBERS, "a": draw_noise(), "b": draw_noise()}, "a", "b"),
        ({"SampleID": 7 * ROW_NUMBERS + 1000, "a": draw_noise(), "b": draw_noise()}, "a", "b"),
        ({"a": ROW_NUMBERS, "b": draw_noise()}, "a", "b"),
        ({"a": ROW_NUMBERS, "b": ROW_NUMBERS}, "a", "b"),
        ({"day": ROW_NUMBERS, "mass": draw_noise(), "length": draw_noise()}, "day", "mass"),
        ({"load (kg)": ROW_NUMBERS, "sag": draw_noise(), "b": draw_noise()}, "load (kg)", "sag"),
        ({"a": draw_noise(), "note": SPARSE, "setting": CONSTANT, "SD": draw_noise(), "b": draw_noise()}, "a", "b"),
        ({"Dilution": LEVELS, "IS area": draw_noise(), "Area": draw_noise(), "Conc": SPARSE}, "Conc", "Area"),
        ({"Dilution": LEVELS, "OD": draw_noise()}, "Dilution", "OD"),
        ({"Calc. conc": draw_noise(), "Peak": draw_noise(), "Conc": LEVELS}, "Conc", "Peak"),
        ({"time": draw_noise(), "concentration": draw_noise()}, "time", "concentration"),
        ({"absorbance": draw_noise(), "concentration": draw_noise()}, "concentration", "absorbance"),
        ({"area": draw_noise(), "price": draw_noise()}, "area", "price"),
        ({"y": draw_noise(), "x": draw_noise()}, "x", "y"),
    ],
)
def test_columns_are_detected_in_table(values_by_name, expected_x, expected_y):
    detection = detect_columns(make_table(**values_by_name))
    assert (detection.x, detection.y) == (expected_x, expected_y)


@pytest.fixture(scope="module")
def indexed_table():
    return make_table(index=ROW_NUMBERS, a=draw_noise(), b=draw_noise())


def test_explanation_names_skipped_column(indexed_table):
    explanation = detect_columns(indexed_table).explanation
    assert explanation == "“a” is taken as x and “b” as y, passing over “index” (a row number)."


def test_explanation_names_fallback_column(indexed_table):
    explanation = detect_columns(indexed_table, reserved_columns=["a"]).explanation
    assert "“index” (though it is a row number) is taken as x" in explanation

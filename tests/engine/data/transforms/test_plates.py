"""Unpivoting of a microplate with its layout."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from engine.cli import run_analyze_command
from engine.data.column_settings import find_column
from engine.data.readers import read_file
from engine.data.source import load_file_source, load_text_source
from engine.data.transforms.definitions import UnpivotPlate
from engine.data.transforms.plates import reload_as_plate_layout
from engine.data.transforms.runner import apply_transforms
from engine.errors import InputError
from engine.progress import run_to_completion
from tests.support.instrument_exports import TAB, format_lines, format_plate_header, make_well_row_template
from tests.support.paths import CASES_DIRECTORY
from tests.support.readers import get_column_names
from tests.support.transforms import format_cells, transform_text

LAYOUT_CSV = ",1,2,3\n" + "".join(
    f"{letter},{number}00 pg/mL,{number}00pg/mL,{number}A\n" for number, letter in enumerate("ABCDEFGH", 1)
)
PLATE_HEADER = format_plate_header(TAB)
READINGS_TEMPLATE = make_well_row_template(TAB)
OTHER_VALUES_TEMPLATE = make_well_row_template(TAB, "{b}")
WELL_IDS_TEMPLATE = make_well_row_template(TAB, "STD{i}")
READINGS_GRID = f"\t{PLATE_HEADER}\n" + format_lines(f"{{row}}\t{READINGS_TEMPLATE}", 8)
PLATE_EXPORTS = frozendict(
    {
        "several grids": f"Reader\t7\n\nRead 450\n{READINGS_GRID}\nRead 620\n{READINGS_GRID.replace('0.', '9.')}",
        "followed by a longer table": f"{READINGS_GRID}\nWell\tTime\tOD\n" + format_lines("A{i}\t{i}\t{b}", 96),
        "embedded layout, two lines per row": (
            f"Layout\n\t{PLATE_HEADER}\n"
            + format_lines(f"{{row}}\t{WELL_IDS_TEMPLATE}\tWell ID\n\t{OTHER_VALUES_TEMPLATE}\tConc", 8)
            + f"\nResults\n\t{PLATE_HEADER}\n"
            + format_lines(f"{{row}}\t{READINGS_TEMPLATE}\t450\n\t{OTHER_VALUES_TEMPLATE}\tBlank 450", 8)
        ),
        "temperature column, two adjacent grids": (
            f"Plate:\tOne\t1.3\n\tTemperature\t{PLATE_HEADER}\t\t{PLATE_HEADER}\n"
            + format_lines(f"\t24.5\t{READINGS_TEMPLATE}\t\t{OTHER_VALUES_TEMPLATE}", 1)
            + format_lines(f"\t\t{READINGS_TEMPLATE}\t\t{OTHER_VALUES_TEMPLATE}", 7, start=2)
            + "\n~End\n"
        ),
    }
)


def make_unpivot_transform(layout_job):
    """Return the transform for the layout that `layout_job` loads as a data source."""
    layout_source = run_to_completion(layout_job)
    return UnpivotPlate(run_to_completion(reload_as_plate_layout(layout_source)))


def analyze_plate(directory, export_text, layout_text):
    """Write both files to `directory`, fit a line from the command line, and return the JSON output."""
    export_path, layout_path = directory / "plate.txt", directory / "layout.csv"
    export_path.write_text(export_text)
    layout_path.write_text(layout_text)
    return json.loads(run_analyze_command([str(export_path), "--plate", str(layout_path), "--degree", "1", "--json"]))


def test_elisa_plate_is_unpivoted_to_one_row_per_well():
    plate_path = CASES_DIRECTORY / "lab" / "elisa-plate.xlsx"
    transform = make_unpivot_transform(load_file_source(CASES_DIRECTORY / "lab" / "elisa-layout.csv"))
    plate_table = run_to_completion(read_file(plate_path))
    table = run_to_completion(apply_transforms([plate_table], (transform,)))

    assert get_column_names(table) == ["Well", "Sample", "Type", "Amount", "Value"]
    expected_readings = pd.read_excel(plate_path, header=5, index_col=0, engine="openpyxl")
    assert_allclose(find_column(table, "Value").values, expected_readings.to_numpy().ravel())
    rows = list(zip(*(format_cells(table, name) for name in get_column_names(table)), strict=True))
    assert rows[12] == ("B1", "Standard 666.7", "standard", "666.7", "2.344")
    assert rows[84] == ("H1", "blank", "blank", "0", "0.048")
    assert rows[95] == ("H12", "S24", "unknown", "", "1.338")


@pytest.mark.parametrize(
    "layout_text",
    ["\t\t\n\tpat\tpat\n\t0,5\tBlank\n", ";2;3\nC;0,5;Blank\nB;pat;pat\n", "A,,,\nB,-,pat,pat\nC,empty,0.5,Blank\n"],
    ids=["unlabeled layout", "labeled layout", "layout with row labels"],
)
@pytest.mark.parametrize(
    "readings_text",
    [",1,2,3\nA,.1,.2,.3\nB,.4,.5,.6\nC,.7,.8,.9\n", ".1,.2,.3\n.4,.5,.6\n.7,.8,.9\n"],
    ids=["labeled readings", "unlabeled readings"],
)
def test_grid_labels_are_optional(layout_text, readings_text):
    table = transform_text(readings_text, make_unpivot_transform(load_text_source(layout_text, "layout")))
    assert format_cells(table, "Well") == ["B2", "B3", "C2", "C3"]
    assert format_cells(table, "Amount") == ["", "", "0.5", "0"]
    assert_allclose(find_column(table, "Value").values, [0.5, 0.6, 0.8, 0.9])


@pytest.mark.parametrize("export_text", PLATE_EXPORTS.values(), ids=list(PLATE_EXPORTS))
def test_first_grid_of_readings_is_selected(tmp_path, export_text):
    result = analyze_plate(tmp_path, export_text, LAYOUT_CSV)
    assert result["model"]["coefficients"] == pytest.approx([0.05, 0.00137])
    unknowns = [sample for sample in result["samples"] if sample["type"] == "unknown"]
    assert [round(sample["x"]) for sample in unknowns] == list(range(100, 900, 100))
    assert "\t0.187\t" in export_text.split("\n")[unknowns[0]["line"] - 1]


def test_layout_with_mixed_units_is_rejected(tmp_path):
    with pytest.raises(InputError, match="ng/mL and pg/mL"):
        analyze_plate(tmp_path, READINGS_GRID, LAYOUT_CSV.replace("800 pg", "0.8 ng"))

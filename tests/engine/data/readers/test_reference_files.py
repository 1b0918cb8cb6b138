"""Reading of complete files: instrument exports, regression cases and public data sets."""

import json

import numpy as np
import pytest

from engine.cli import run_analyze_command
from engine.data.readers import read_file
from engine.data.table import AmbiguousInputError, ReadOptions
from engine.errors import InputError
from engine.progress import run_to_completion
from tests.support.instrument_exports import INSTRUMENT_EXPORTS
from tests.support.paths import CASES_DIRECTORY
from tests.support.readers import force_block_parsing, get_column_names, read_content

EXPECTED_BY_CASE = json.loads((CASES_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def get_column(table, name_or_number):
    """Return the column that a command-line option such as `--x` refers to."""
    if name_or_number.isdecimal():
        return table.columns[table.find_column_index_by_number(int(name_or_number))]
    return table.columns[table.column_index_by_name[name_or_number]]


def select_usable_y(x_column, y_column):
    """Return the y values of the rows in which neither x nor y is missing."""
    return y_column.values[~np.isnan(x_column.values + y_column.values)]


@pytest.mark.parametrize("uses_blocks", [False, True], ids=["cell parser", "block parser"])
@pytest.mark.parametrize("export", INSTRUMENT_EXPORTS.values(), ids=list(INSTRUMENT_EXPORTS))
def test_synthetic_instrument_export_is_read(monkeypatch, export, uses_blocks):
    if uses_blocks:
        force_block_parsing(monkeypatch, 3000)
    table = read_content(export.text, required_columns=export.required_columns)
    assert get_column_names(table)[: len(export.expected_column_names)] == export.expected_column_names
    assert table.row_count == export.expected_row_count
    assert (len(table.table_titles) or 1) == export.expected_table_count


@pytest.mark.parametrize(
    "file_name",
    [
        "flag-column.csv",
        "titled-blocks.txt",
        "results-under-rows.txt",
        "conditions-under-header.xlsx",
        "four-header-lines.csv",
        "shift-jis.csv",
        "wanted-table-is-smaller.txt",
        "position-after-empty-column.csv",
    ],
)
def test_regression_case_yields_expected_rows(file_name):
    path, expected = CASES_DIRECTORY / file_name, EXPECTED_BY_CASE[file_name]
    arguments = expected["args"]
    options = dict(zip(arguments[::2], arguments[1::2], strict=True))
    x_name, y_name = options["--x"], options["--y"]

    table = read_content(path.read_bytes(), required_columns=[x_name, y_name], encoding=options.get("--encoding"))
    y = select_usable_y(get_column(table, x_name), get_column(table, y_name))
    assert len(y) == expected["rows_used"]
    assert y.sum() == pytest.approx(expected["y_sum"])

    result = json.loads(run_analyze_command([str(path), *arguments, "--json"]))
    assert result["data"]["rows_used"] == expected["rows_used"]


def test_metadata_in_adjacent_columns_drops_no_rows():
    table = read_content((CASES_DIRECTORY / "settings-beside-rows.csv").read_bytes())
    assert table.row_count == 30
    assert table.columns[-1].values.sum() == pytest.approx(34.78)


def test_packed_jcamp_spectrum_is_rejected():
    with pytest.raises(InputError, match="packed JCAMP"):
        read_content((CASES_DIRECTORY / "packed-spectrum.jdx").read_bytes())


def test_uncompressed_jcamp_spectrum_is_read():
    assert read_content("##TITLE=a\n##XYPOINTS=(XY..XY)\n400, 0.5\n401, 0.75\n402, 1.5\n##END=\n").row_count == 3


@pytest.mark.parametrize("file_name", ["elisa-plate.xlsx", "elisa-layout.csv"])
def test_plate_is_read_as_grid(file_name):
    table = read_content((CASES_DIRECTORY / "lab" / file_name).read_bytes())
    assert get_column_names(table)[1:] == [str(number) for number in range(1, 13)]
    assert table.columns[0].labels == tuple("ABCDEFGH")


def test_public_instrument_exports_are_read(reference_data):
    directory = reference_data / "instruments"
    for file_name, expected in json.loads((directory / "expected.json").read_text()).items():
        columns = run_to_completion(read_file(directory / file_name)).columns
        x_column, y_column = columns[expected["x_column"] - 1], columns[expected["y_column"] - 1]
        y = select_usable_y(x_column, y_column)
        assert (y_column.name, len(y)) == (expected["y_name"], expected["rows_used"]), file_name
        assert (x_column.ambiguity, y_column.ambiguity) == (None, None), file_name
        assert y.sum() == pytest.approx(expected["y_sum"], rel=1e-12), file_name


@pytest.mark.parametrize(
    ("file_name", "expected_row_count", "expected_kinds", "expected_unparsed_count"),
    [
        ("auto.csv", 392, ["number"] * 8 + ["text"], 0),
        ("auto_raw.csv", 397, ["number"] * 8 + ["text"], 5),
        ("co2_monthly.csv", 820, ["date", "number", "number"], 0),
        ("co2_datahub_bad_header.csv", 820, ["date"] + ["number"] * 6, 0),
        ("fev_6to17.txt", 606, ["number", "number", "number", "text", "number"], 0),
    ],
)
def test_public_dataset_is_read(reference_data, file_name, expected_row_count, expected_kinds, expected_unparsed_count):
    table = run_to_completion(read_file(reference_data / "real" / file_name, ReadOptions(short_header="left")))
    assert (table.row_count, table.skipped_rows) == (expected_row_count, ())
    assert [column.kind for column in table.columns] == expected_kinds
    assert sum(len(column.unparsed_cells) for column in table.columns) == expected_unparsed_count


def test_public_dataset_with_short_header_is_ambiguous(reference_data):
    with pytest.raises(AmbiguousInputError, match="6 names"):
        run_to_completion(read_file(reference_data / "real" / "co2_datahub_bad_header.csv"))


@pytest.mark.parametrize(
    ("problem_name", "expected_row_count"), [("Norris", 36), ("NoInt2", 3), ("Longley", 16), ("Wampler1", 21)]
)
def test_nist_data_is_selected_over_certified_values(reference_data, problem_name, expected_row_count):
    table = read_content((reference_data / "nist" / f"{problem_name}.dat").read_bytes())
    assert (table.row_count, table.columns[0].name) == (expected_row_count, "y")

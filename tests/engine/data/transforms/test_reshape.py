"""Stacking of columns and of files, and filling down of empty cells."""

from io import StringIO

import pandas as pd
import pytest

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.data.dataset import Exclusion
from engine.data.transforms.definitions import FillDown, StackColumns
from engine.data.transforms.runner import apply_transforms
from engine.errors import InputError
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from tests.support.factories import make_project_from_tables
from tests.support.readers import parse_table
from tests.support.transforms import WIDE_CSV, format_cells, make_evaluator_from_text, transform_text

STACK_REPLICATES = StackColumns(("a", "b"))


@pytest.fixture
def stacked_table():
    return transform_text(WIDE_CSV, STACK_REPLICATES)


@pytest.fixture
def evaluator_with_excluded_reading(stacked_table):
    exclusion = Exclusion(int(stacked_table.row_keys[5]), "why")
    return make_evaluator_from_text(WIDE_CSV, STACK_REPLICATES, exclusions=(exclusion,))


def test_stacked_columns_match_pandas_melt(stacked_table):
    expected = pd.read_csv(StringIO(WIDE_CSV), dtype=str).melt("x").to_numpy().T.tolist()
    assert [format_cells(stacked_table, name) for name in ("x", "Series", "Value")] == expected


def test_row_location_includes_source_column(stacked_table):
    assert stacked_table.format_row_location(stacked_table.row_keys[5]) == "Line 4 (b)"


def test_single_stacked_reading_can_be_excluded(evaluator_with_excluded_reading):
    skipped_rows = evaluator_with_excluded_reading.get(pipeline.get_dataset).list_skipped_rows()
    assert [row.reason for row in skipped_rows] == ["Value: “OVER” is not a finite number (b)", "excluded: why (b)"]


def test_exclusion_is_independent_of_stacking_order(evaluator_with_excluded_reading):
    project = evaluator_with_excluded_reading.request.project.with_transforms((StackColumns(("b", "a")),))
    dataset = Evaluator(Request(project)).get(pipeline.get_dataset)
    assert dataset.observations.y[dataset.excluded_indices].tolist() == [31]


def test_line_exclusion_applies_to_all_its_readings():
    evaluator = make_evaluator_from_text(WIDE_CSV, STACK_REPLICATES, exclusions=(Exclusion(2, "all"),))
    assert evaluator.get(pipeline.get_dataset).used_row_count == 3


@pytest.fixture
def stacked_files():
    tables = [
        parse_table("Conc,Area,Id\n1,10,7\n,11,8\n", "a.csv"),
        parse_table("id;AREA;conc;Note\nu;20,5;;z\nv;21,5;2;z\nw;22,5;;z\n", "b.csv"),
    ]
    return run_to_completion(apply_transforms(tables, (FillDown("Conc"),)))


def test_files_are_stacked_by_column_name(stacked_files):
    assert format_cells(stacked_files, "Area") == ["10", "11", "20.5", "21.5", "22.5"]
    assert format_cells(stacked_files, "Id") == ["7", "8", "u", "v", "w"]
    assert "a.csv has no column “Note”." in stacked_files.notes


def test_stacked_rows_record_source_file(stacked_files):
    assert format_cells(stacked_files, "File") == ["a.csv"] * 2 + ["b.csv"] * 3
    assert stacked_files.format_row_location(stacked_files.row_keys[3]) == "Line 3 of b.csv"


def test_fill_down_stops_at_file_boundary(stacked_files):
    assert format_cells(stacked_files, "Conc") == ["1", "1", "", "2", "2"]


@pytest.mark.parametrize(
    "incompatible_text",
    ["t,volts\n1,2\n2,3\n", "x,y,z\nµg,V,s\n1,2,3\n2,3,4\n", "x,z\n1,2\n2,3\n"],
    ids=["different names", "different unit", "missing response"],
)
def test_incompatible_file_is_rejected(incompatible_text):
    table = parse_table("x,y,z\nmg,V,s\n1,2,5\n2,3,4\n")
    incompatible_table = parse_table(incompatible_text, "odd.csv")
    project = make_project_from_tables(table, incompatible_table, table, columns=ColumnSettings(x=("x",), y="y"))
    with pytest.raises(InputError, match=r"odd\.csv does not fit"):
        Evaluator(Request(project)).get(pipeline.get_dataset)

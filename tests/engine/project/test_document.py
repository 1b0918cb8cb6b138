"""The status of a document's test set across edits, reloads and restarts."""

from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.data.dataset import Exclusion
from engine.data.source import DataSource
from engine.data.transforms.definitions import ConditionFilter, StackColumns
from engine.model_selection.settings import SelectionSettings
from engine.settings.project import Project
from engine.splits.splitters import SplitSettings
from tests.support.document_driver import NUMERIC_COLUMNS, TOTAL_TRANSFORM, DocumentDriver


@pytest.fixture
def driver(tmp_path):
    driver = DocumentDriver(tmp_path)
    assert driver.get_status() == "sealed"
    return driver


def test_fitting_test_rows_spends_test_set(driver):
    assert driver.edit_project(split=SplitSettings(test_fraction=0)) is None
    driver.document.undo()
    assert driver.get_status() == "spent"
    assert driver.reopen_project() == "spent"


def test_column_change_keeps_same_rows_sealed(driver):
    cell_mask = driver.evaluate(pipeline.get_cell_mask)
    assert cell_mask.column_names == set(NUMERIC_COLUMNS)
    for x, y in [("a", "c"), ("b", "a"), ("c", "b")]:
        assert driver.select_columns(x, y) == "sealed"
        assert driver.evaluate(pipeline.get_cell_mask) == cell_mask


def test_responses_have_separate_seals(driver):
    assert driver.open_test_set() == "opened"
    assert driver.evaluate(pipeline.get_cell_mask).column_names == {"c"}
    assert driver.select_columns("a", "c") == "sealed"
    assert driver.open_test_set() == "opened"
    assert driver.select_columns("a", "b") == "opened"
    assert driver.select_columns("b", "a") == "spent"


def test_opening_computed_response_exposes_its_inputs(driver):
    driver.edit_project(transforms=(TOTAL_TRANSFORM,))
    assert driver.select_columns("a", "total") == "sealed"
    assert driver.open_test_set() == "opened"
    assert driver.select_columns("a", "c") == "spent"


def test_data_are_identified_by_values(driver):
    driver.open_test_set()
    driver.lines.insert(5, "")
    assert driver.reload_file() == "opened"

    driver.header = "a,b,other,batch"
    assert driver.reload_file() == "opened"

    driver.lines += driver.generate_lines(1)
    assert driver.reload_file() == "spent"

    driver.rng.shuffle(driver.lines)
    driver.write_file()
    driver.load_file()
    assert driver.get_status() == "spent"

    driver.lines = driver.generate_lines(70)
    assert driver.reload_file() == "sealed"


def test_rows_keep_their_test_assignment(driver):
    original_responses = driver.get_test_responses()
    status = driver.edit_project(transforms=(ConditionFilter("a > 100000"),), exclusions=(Exclusion(5, "spilt"),))
    assert status == "sealed"
    assert driver.get_test_responses() < original_responses

    driver.edit_project(transforms=(), exclusions=())
    driver.lines = driver.generate_lines(30) + driver.lines[::-1]
    assert driver.reload_file() == "sealed"
    assert driver.reopen_project() == "sealed"
    assert len(driver.get_test_responses() - original_responses) == 6
    assert driver.get_test_responses() > original_responses


def test_disjoint_row_subsets_have_separate_seals(tmp_path):
    driver = DocumentDriver(tmp_path, row_count=200)
    lower_filter, upper_filter = ConditionFilter("a < 500000"), ConditionFilter("a > 500000")
    assert driver.get_status() == "sealed"
    for row_filter in (lower_filter, upper_filter):
        assert driver.edit_project(transforms=(row_filter,)) == "sealed"
        assert driver.open_test_set() == "opened"
    assert driver.edit_project(transforms=(lower_filter,)) == "opened"
    assert driver.edit_project(transforms=()) == "spent"


def test_stacking_preserves_exposure(driver):
    driver.open_test_set()
    status = driver.edit_project(transforms=(StackColumns(("b", "c")),), columns=ColumnSettings(x=("a",), y="Value"))
    assert status == "spent"


def test_query_from_data_file_omits_sealed_responses(driver):
    driver.edit_project(inverse_query=driver.make_file_query(), selection=SelectionSettings(degree=1))
    readings = driver.evaluate(pipeline.get_readings)
    assert np.count_nonzero(np.isfinite(readings)) == 56
    assert driver.get_test_responses().isdisjoint(readings)
    driver.open_test_set()
    assert np.isfinite(driver.evaluate(pipeline.get_readings)).all()


def test_test_rows_are_masked_while_columns_are_invalid(tmp_path):
    driver = DocumentDriver(tmp_path)
    assert driver.select_columns("a", "batch") == "failed"
    assert driver.evaluate(pipeline.get_cell_mask).row_mask.sum() == 14
    assert driver.select_columns("a", "b") == "sealed"


def test_simulated_example_reseals_only_its_own_test_set(driver):
    driver.open_test_set()
    for _ in range(2):
        driver.document.load_resealed_project(Project())
        assert driver.get_status() == "sealed"
        assert driver.open_test_set() == "opened"
    driver.load_file()
    assert driver.get_status() != "sealed"


def test_example_with_data_is_resealed_on_each_load(driver):
    project = driver.document.project
    example_project = replace(project, sources=(DataSource(project.table),))
    for _ in range(2):
        driver.document.load_resealed_project(example_project)
        assert driver.get_status() == "sealed"
        assert driver.open_test_set() == "opened"

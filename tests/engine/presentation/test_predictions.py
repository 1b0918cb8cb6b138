"""The table of inverse predictions for a file of readings, when the model has a second predictor."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.calibration.settings import FixedPredictor
from engine.data.column_settings import ColumnSettings
from engine.data.source import DataSource
from engine.data.user_input import PredictionQuery
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.inference.predictions import tabulate_inverse_predictions
from tests.support.factories import make_project_from_tables, make_table


def compute_table_columns(project):
    table = Evaluator(Request(project)).get(tabulate_inverse_predictions)
    return {column.name: column.values for column in table.columns}


@pytest.fixture
def project():
    concentrations = np.repeat([1.0, 2, 5, 10, 20, 50], 2)
    temperatures = np.resize([20.0, 25, 30], len(concentrations))
    readings = make_table(signal=[13.0, 14, 13, 23], temp=[20, 30, np.nan, 20])
    return make_project_from_tables(
        make_table(conc=concentrations, temp=temperatures, signal=1 + 2 * concentrations + 0.1 * temperatures),
        columns=ColumnSettings(x=("conc", "temp"), y="signal"),
        selection=SelectionSettings(degree=1),
        inverse_query=PredictionQuery(source=DataSource(readings)),
    )


def test_second_predictor_is_read_per_row(project):
    columns = compute_table_columns(project)
    assert_allclose(columns["conc"], [5, 5, np.nan, 10])
    assert columns["Note"][2] == "no value: temp is empty"


def test_fixed_predictor_overrides_file(project):
    columns = compute_table_columns(replace(project, fixed_predictors=(FixedPredictor("temp", "20"),)))
    assert_allclose(columns["conc"], [5, 5.5, 5, 10])

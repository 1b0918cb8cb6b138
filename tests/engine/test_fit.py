"""`fit_dataset` is a pure function with a picklable result, and the graph gives what it gives."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.data.transforms.definitions import ComputeColumn
from engine.fit import fit_dataset
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.model_selection.settings import FitSettings
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import TEST
from tests.support.factories import with_fixed_degree
from tests.support.fit_cases import PROJECT_FACTORIES, make_damped_wave, make_weighted_line


def compute_intervals(fit_result):
    predictions = predict_with_intervals(fit_result, fit_result.observations.x, InferenceSettings())
    return np.array([predictions.prediction_lower, predictions.y, predictions.prediction_upper])


@pytest.mark.parametrize("make_project", PROJECT_FACTORIES)
def test_result_matches_the_graph_and_survives_pickling(make_project):
    project = make_project(np.random.default_rng(0))
    evaluator = Evaluator(Request(project))
    expected = compute_intervals(evaluator.get(pipeline.get_fit_result))
    arguments = pickle.loads(pickle.dumps((evaluator.get(pipeline.get_split_dataset), project.fit_settings)))
    fit = pickle.loads(pickle.dumps(fit_dataset(*arguments)))
    np.testing.assert_array_equal(compute_intervals(fit.result), expected)
    assert fit.selected_model.fingerprint == evaluator.get(pipeline.get_selected_model).fingerprint


def test_result_on_a_transformed_table_survives_pickling():
    project = replace(make_weighted_line(np.random.default_rng(0)), transforms=(ComputeColumn("root", "sqrt(y - 10)"),))
    fit = Evaluator(Request(project)).get(pipeline.get_dataset_fit)
    root_columns = [copy.result.dataset.table.columns[-1] for copy in (fit, pickle.loads(pickle.dumps(fit)))]
    assert dict(root_columns[0].unparsed_cells) == root_columns[1].unparsed_cells != {}


def test_test_rows_have_no_influence():
    observations = Evaluator(Request(make_damped_wave(np.random.default_rng(0)))).get(pipeline.get_split_dataset)
    dataset, is_test = observations.dataset, observations.split.split_labels == TEST
    assert is_test.any()
    corrupted = replace(dataset.observations, y=np.where(is_test, np.nan, dataset.observations.y))
    actual = fit_dataset(replace(observations, dataset=replace(dataset, observations=corrupted)), FitSettings())
    expected = fit_dataset(observations, FitSettings())
    np.testing.assert_array_equal(compute_intervals(actual.result), compute_intervals(expected.result))


def test_fixing_a_degree_reuses_the_noise_model_and_the_sweep():
    project = make_weighted_line(np.random.default_rng(0))
    before = Evaluator(Request(project))
    first = before.get(pipeline.get_dataset_fit)
    assert first.degree_sweep.validation_curve is before.get(pipeline.get_validation_curve)
    second = Evaluator(Request(with_fixed_degree(project, 2)), before.cache).get(pipeline.get_dataset_fit)
    assert (first.result.degree, second.result.degree) == (1, 2)
    assert second.degree_sweep.noise_model is first.degree_sweep.noise_model
    assert second.degree_sweep.validation_curve is first.degree_sweep.validation_curve

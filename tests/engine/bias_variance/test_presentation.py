"""The plots and summaries of the bias–variance decomposition."""

import json

import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.cli.output.summary import format_json_summary
from engine.data.simulation import SimulationSettings
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.bias_variance import plots, summaries
from engine.presentation.figures import catalog
from engine.progress import run_to_completion
from engine.project.examples import EXAMPLES
from engine.settings.project import Project
from tests.support.bias_variance_cases import DECAY_SIMULATION
from tests.support.evaluators import make_simulation_evaluator
from tests.support.factories import make_evaluator


@pytest.mark.parametrize("family_key", ["spline", "exponential"])
@pytest.mark.parametrize("data_source", ["fixed_inputs", "resampled_inputs", "file"])
def test_outputs_describe_selected_family(family_key, data_source):
    model = ModelSettings(family_key=family_key)
    evaluator = make_simulation_evaluator(
        DECAY_SIMULATION, model=model, repetition_count=20, resample_inputs=data_source == "resampled_inputs"
    )
    if data_source == "file":
        observations = evaluator.get(pipeline.get_folded_observations).observations[:60]
        evaluator = make_evaluator(observations.x[0], observations.y, model=model)

    charts = [chart for chart in map(evaluator.get, catalog.BIAS_VARIANCE_PLOTS) if chart]
    assert sum(family_key in chart.title for chart in charts) >= 3
    assert family_key in evaluator.get(summaries.summarize_sample_size_effect)
    summary = json.loads(format_json_summary(evaluator, include_bias_variance=True))["bias_variance"]
    assert summary["model"] == family_key
    assert len(summary["variance"]) == len(evaluator.get(pipeline.get_selected_model).fit_path.complexity_indices)


def test_reference_fit_is_evaluated_only_at_design_points():
    example = next(example for example in EXAMPLES if "replicates" in example.name)
    evaluator = Evaluator(Request(run_to_completion(example.load())))
    reference = evaluator.get(plots.plot_repeated_fits).layers[-1]
    assert reference.x.tolist() == [1, 2, 5, 10, 50, 100, 500, 1000]
    assert_allclose(reference.y, 0.3 + 2.5 * reference.x * (1 - 1.5e-4 * reference.x), rtol=0.04)
    assert evaluator.get(plots.get_cursor_position) == 500


@pytest.mark.parametrize("resample_inputs", [False, True])
def test_monte_carlo_error_is_not_reported_as_bias(resample_inputs):
    evaluator = make_simulation_evaluator(SimulationSettings(), resample_inputs=resample_inputs)
    assert "Degree 2 is the best trade: no bias +" in evaluator.get(summaries.summarize_bias_variance)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        pytest.param(SelectionSettings(degree=5), "degree 5 because it is fixed", id="fixed_degree"),
        pytest.param(SelectionSettings(rule="bic"), "The sweep chose degree 5", id="bic"),
    ],
)
def test_suboptimal_selected_degree_is_explained(selection, expected):
    evaluator = Evaluator(Request(Project(selection=selection)))
    assert expected in evaluator.get(summaries.summarize_bias_variance_notes)

"""Degenerate data give either a valid result or an `InputError` in every plot, table and summary."""

import json
import os
from dataclasses import replace
from inspect import isfunction

import numpy as np
import pytest

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.cli.output.summary import format_json_summary
from engine.data.simulation import PRESET_FORMULAS, SimulationSettings
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.export.code.formatter import get_equation_formatter
from engine.export.report.methods import summarize_methods
from engine.graph.node import Node
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.plotting.chart import Chart
from engine.plotting.scale import AxisScale
from engine.plotting.scene import build_scene
from engine.presentation import suggestions
from engine.presentation.bias_variance import summaries as bias_variance_summaries, tables as bias_variance_tables
from engine.presentation.data import tables as data_tables
from engine.presentation.figures import catalog
from engine.presentation.inference import predictions, summaries as inference_summaries, tables as inference_tables
from engine.presentation.model_selection import (
    comparison_plots,
    summaries as model_selection_summaries,
    tables as model_selection_tables,
)
from engine.presentation.noise import plots as noise_plots, summaries as noise_summaries, tables as noise_tables
from engine.settings.project import Project
from engine.settings.view import View
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_project, open_test_set

PRESENTATION_MODULES = (
    suggestions,
    model_selection_summaries,
    noise_plots,
    predictions,
    comparison_plots,
    inference_tables,
    bias_variance_summaries,
    bias_variance_tables,
    inference_summaries,
    data_tables,
    model_selection_tables,
    noise_summaries,
    noise_tables,
)
PRESENTATION_MEMBERS = {name: value for module in PRESENTATION_MODULES for name, value in vars(module).items()}
NODES = (
    *catalog.ALL_PLOTS,
    *(value for module in PRESENTATION_MODULES for value in vars(module).values() if isinstance(value, Node)),
    *(
        Node(value)
        for name, value in PRESENTATION_MEMBERS.items()
        if name.startswith(("summarize_", "tabulate_")) and isfunction(value) and value.__code__.co_argcount == 1
        if value.__code__.co_varnames[0] == "context"
    ),
    get_equation_formatter,
    summarize_methods,
)
SEED_COUNT = int(os.environ.get("POLYSWEEP_FUZZ", 60))


def choose_option(rng, *options):
    """Return one of `options` at random. Unlike `rng.choice`, this preserves their types."""
    return options[rng.integers(len(options))]


def draw_column(rng, row_count):
    """Return values that may be tied, heavy-tailed, partly non-finite, extremely scaled or far from zero."""
    row_indices = np.arange(row_count)
    candidates = [
        rng.normal(size=row_count),
        rng.uniform(1, 2, row_count),
        row_indices * 3 // row_count,
        row_indices % 2,
        np.append(np.ones(row_count - 1), 2),
        rng.lognormal(0, 8, row_count),
        np.where(row_indices % 5 == 4, rng.choice([np.nan, np.inf]), row_indices),
    ]
    values = candidates[rng.choice(len(candidates), p=[0.3, 0.2, 0.15, 0.1, 0.07, 0.1, 0.08])]
    return values * rng.choice([1, 1, 1, 1, 1e-40, 1e40]) if rng.random() < 0.75 else values + 1e9


def draw_simulated_project(rng, common_settings):
    simulation = SimulationSettings(
        formula=choose_option(rng, *PRESET_FORMULAS.values(), "0", "sqrt(x + 1)"),
        sigma=choose_option(rng, 0.0, 0.3, 1e20),
        noise_kind=choose_option(rng, "gaussian", "growing"),
        is_weighted=choose_option(rng, False, True),
        training_row_count=choose_option(rng, 2, 3, 12),
        validation_row_count=choose_option(rng, 1, 20),
        test_row_count=choose_option(rng, 0, 1, 20),
        x_max=choose_option(rng, 1.0, 1e10),
    )
    settings = common_settings | {"max_degree": choose_option(rng, None, 0, 3)}
    return Project(simulation=simulation, **settings)


def draw_table_project(rng, common_settings):
    row_count = choose_option(rng, 2, 3, 4, 7, 15, 30, 60)
    predictor_count = choose_option(rng, 1, 1, 1, 2)
    x = [draw_column(rng, row_count) for _ in range(predictor_count)]
    scheme = choose_option(rng, "auto", "auto", "holdout", "loo", "ordered") if row_count > 7 else "auto"
    settings = common_settings | {
        "split": SplitSettings(scheme=scheme, has_replicates=None if scheme == "auto" else False),
        "prediction_query": PredictionQuery(", ".join([choose_option(rng, "0.5", "1e300")] * predictor_count)),
        "model": ModelSettings(family_key=choose_option(rng, "auto", "auto", "polynomial")),
        "correlation": choose_option(rng, "auto", "auto", "none"),
    }
    if predictor_count > 1:
        settings["max_degree"] = choose_option(rng, None, 1, 4)
    y = choose_option(rng, draw_column(rng, row_count), draw_column(rng, row_count), x[0], np.zeros(row_count))
    weighting = choose_option(rng, "auto", "auto", "auto", "none", "sigma", "1/y2")
    return make_project(x, y, extra_columns={"sigma": rng.lognormal(0, 3, row_count)}, weighting=weighting, **settings)


def draw_project(rng):
    common_settings = {
        "max_degree": choose_option(rng, None, None, 1, 4, 25),
        "selection": SelectionSettings(
            rule=choose_option(rng, None, None, None, "aicc", "one-se", "paired"),
            skip_inadmissible=choose_option(rng, True, True, False),
        ),
        "resampling": ResamplingSettings(
            repetition_count=5, selection_repetition_count=3, resample_inputs=choose_option(rng, False, True)
        ),
        "inverse_query": PredictionQuery("1\n1e300"),
    }
    if rng.random() < 0.2:
        return draw_simulated_project(rng, common_settings)
    return draw_table_project(rng, common_settings)


def assert_presentable(outcome):
    """Assert that a text contains no NaN, and that a chart has content and finite axes."""
    if isinstance(outcome, str | InputError):
        assert " nan" not in str(outcome)
    if isinstance(outcome, Chart):
        assert build_scene(outcome).primitives
        for axis in (outcome.x_axis, outcome.y_axis):
            assert -np.inf < axis.limits[0] < axis.limits[1] < np.inf, outcome.title
            AxisScale(axis).compute_ticks((0, 1), 30, is_vertical=False)


def assert_consistent_summary(evaluator):
    """Assert that the JSON summary's training MSE never increases with degree, and its RSS matches the residuals."""
    request = Request(replace(evaluator.request.project, inverse_query=PredictionQuery()), evaluator.request.log)
    summary = json.loads(format_json_summary(Evaluator(request, evaluator.cache), include_bias_variance=False))
    training_mse = np.array(summary["sweep"]["train_mse"], float)
    assert (np.diff(training_mse) <= 0).all()

    fit_result = evaluator.get(pipeline.get_fit_result)
    observations = fit_result.observations
    expected_rss = fit_result.model.compute_residuals(observations) ** 2 @ observations.weights
    uncentered_ss = observations.y**2 @ observations.weights
    assert summary["model"]["rss"] == pytest.approx(expected_rss, rel=1e-3, abs=1e-20 * uncentered_ss)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_degenerate_data_give_valid_results(seed):
    project = draw_project(np.random.default_rng(seed))
    view = View(
        metric=["mse", "rmse", "r2"][seed % 3], is_log_scale=seed % 2 == 0, extrapolation_percent=50 * (seed % 4)
    )
    opened_evaluator = open_test_set(Evaluator(Request(project)))
    evaluator = Evaluator(replace(opened_evaluator.request, view=view), opened_evaluator.cache)
    for node in NODES:
        assert_presentable(evaluator.get_outcome(node))
    assert_consistent_summary(evaluator)


@pytest.mark.parametrize(
    ("x", "y", "settings", "expected_message"),
    [
        ([1, np.nan], [1, 2], {}, "Only one row has values"),
        ([3, 3, 3], [1, 2, 3], {}, "has the same value in every row"),
        ([1, 2, 1e290], [1, 2, 3], {}, "Line 4: “x” is beyond the limit"),
        ([1e-70, 2e-70, 3e-70], [1, 2, 3], {}, "Use smaller units"),
        ([0, 1, 2], [1, 2, 3], {"weighting": "1/x"}, "Line 2: “x” gives a weight that is not positive"),
        (
            [1, 2, 3],
            [1, 2, 3],
            {"weighting": "sigma", "extra_columns": {"sigma": [1, 0, 1]}},
            "Line 3: “sigma” gives a weight",
        ),
        ([1, 2], [1, 2], {"split": SplitSettings(scheme="holdout")}, "leave none of the 2 rows to train on"),
        ([1, 2, 3], [1, 2, 4], {"selection": SelectionSettings(degree=3)}, "Degree 3 cannot be fitted"),
        ([1, 2, 3], [1, 2, 4], {"through_origin": True, "max_degree": 0}, "starts at degree 1"),
        ([1, 2, 3], [1, 2, 4], {"model": ModelSettings(family_key="spline")}, "distinct values"),
        (
            [[1, 2, 3, 4], [2, 1, 5, 3]],
            [1, 2, 4, 3],
            {"model": ModelSettings(family_key="4pl")},
            "takes one numeric predictor",
        ),
    ],
)
def test_unusable_data_are_rejected(x, y, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Evaluator(Request(make_project(x, y, **settings))).get(pipeline.get_fit_result)

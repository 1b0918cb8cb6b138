"""The plots of the degree sweep."""

from dataclasses import replace

import numpy as np
import pytest

from engine.pipeline.context import Evaluator, Request
from engine.plotting.chart import Points
from engine.presentation.model_selection import plots
from engine.settings.view import View
from tests.support.factories import make_evaluator, open_test_set


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2"])
def test_y_axis_resolves_validation_errors_of_noisy_data(metric):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 600)
    request = make_evaluator(x, 3 * x + 0.8 * x**2 + rng.normal(size=600)).request
    chart = Evaluator(replace(request, view=View(metric=metric))).get(plots.plot_validation_curve)
    # The score of degree 0 may lie outside the axis limits.
    scores = next(layer.y for layer in chart.layers if layer.role == "validation")[1:]
    lower_limit, upper_limit = chart.y_axis.limits
    assert lower_limit < scores.min() < scores.max() < upper_limit
    assert np.ptp(scores) > 0.15 * (upper_limit - lower_limit)


def test_sealed_test_set_appears_only_in_legend():
    chart = Evaluator(Request()).get(plots.plot_validation_curve)
    (test_layer,) = (layer for layer in chart.layers if layer.role == "test")
    assert test_layer.label == "Test (sealed)"
    assert np.isnan(test_layer.y).all()


def test_large_test_set_is_subsampled():
    chart = open_test_set(Evaluator(Request())).get(plots.plot_polynomial_fit)
    (test_points,) = (layer for layer in chart.layers if isinstance(layer, Points) and layer.role == "test")
    assert test_points.label == "Test (200 of 4,000)"
    assert len(test_points.x) == 200

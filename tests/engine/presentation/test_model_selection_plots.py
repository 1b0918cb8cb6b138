"""The plots of model selection."""

import numpy as np

from engine.plotting.scene import MarkerSet, build_scene
from engine.presentation.model_selection.plots import plot_validation_curve
from tests.support.factories import make_evaluator


def test_extreme_validation_errors_are_marked_off_scale():
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=30)
    chart = make_evaluator(x, np.log(x) + rng.normal(size=30) / 3).get(plot_validation_curve)
    assert chart.y_axis.limits[1] < 5
    marker_sets = [primitive for primitive in build_scene(chart).primitives if isinstance(primitive, MarkerSet)]
    assert any(marker_set.is_hollow and marker_set.marker == "triangle" for marker_set in marker_sets)

"""The mapping from data coordinates to positions on an axis, and the tick labels."""

import numpy as np
import pytest

from engine.data.predictors import TimeEncoding
from engine.plotting.chart import Axis
from engine.plotting.scale import AxisScale
from engine.plotting.scene import build_scene
from engine.plotting.style_overrides import apply_style
from engine.plotting.ticks import generate_ticks
from engine.presentation.model_selection.plots import plot_data
from engine.settings.appearance import PlotStyle
from tests.support.charts import LOG_AXIS_STYLE, make_dose_response_chart
from tests.support.factories import make_evaluator

YEAR_ENCODING = TimeEncoding(-371174400, "years")


def generate_tick_labels(limits, available_width, **axis_options):
    ticks = generate_ticks(Axis("", limits, **axis_options), *limits, available_width, is_vertical=False)
    return [label for _, label in ticks]


@pytest.fixture
def log_chart():
    return apply_style(make_dose_response_chart(), PlotStyle(x_axis=LOG_AXIS_STYLE))


def test_log_axis_with_zero_has_equal_decades(log_chart):
    scale = AxisScale(log_chart.x_axis)
    x = np.array([0, 0.1, 1, 10, 100])
    positions = scale.normalize(x)
    assert 0 < positions[0] < scale.break_position < positions[1] < positions[-1] < 1
    assert np.ptp(np.diff(positions[1:])) < 1e-12
    assert [scale.denormalize(position) for position in positions] == pytest.approx(x, abs=1e-9)
    assert [label for _, label in scale.compute_ticks((0, 1), 30, is_vertical=False)] == ["0", "0.1", "1", "10", "100"]


def test_line_is_densely_sampled_on_log_axis(log_chart):
    scale = AxisScale(log_chart.x_axis)
    positions = scale.normalize(log_chart.layers[2].x)
    assert np.diff(positions[positions > scale.break_position]).max() < 0.02


def test_large_x_offset_loses_no_precision():
    chart = make_evaluator(50_000_000 + 10.0 * np.arange(50), np.arange(50)).get(plot_data)
    assert np.ptp(np.diff(build_scene(chart).primitives[0].x)) < 1e-9
    assert generate_tick_labels(chart.x_axis.limits, 40) == ["50,000,000", "50,000,200", "50,000,400"]


@pytest.mark.parametrize(
    ("limits", "available_width", "axis_options", "expected"),
    [
        ((110, 170), 40, {"is_log": True}, ["110", "120", "130", "140", "150", "160", "170"]),
        ((1e-6, 100), 20, {"is_log": True}, ["10⁻⁶", "10⁻³", "10⁰"]),
        ((50, 2e5), 40, {"is_log": True}, ["100", "1,000", "10,000", "100,000"]),
        ((-0.5, 3.5), 40, {"has_integer_ticks": True}, ["0", "1", "2", "3"]),
        ((0, 4e-30), 20, {}, ["0", "2×10⁻³⁰", "4×10⁻³⁰"]),
        ((0, 43), 30, {"time_encoding": YEAR_ENCODING}, ["1960", "1970", "1980", "1990", "2000"]),
    ],
)
def test_tick_labels_suit_axis_range(limits, available_width, axis_options, expected):
    assert generate_tick_labels(limits, available_width, **axis_options) == expected

"""The effect of a user's plot style on a chart."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from engine.data.predictors import TimeEncoding
from engine.errors import InputError
from engine.plotting.chart import Axis, Chart, Line, Points, compute_limits
from engine.plotting.rich_text import parse_markup, to_html
from engine.plotting.scene import FilledPolygon, MarkerSet, build_scene
from engine.plotting.style_overrides import apply_style, parse_axis_limit
from engine.plotting.styles import GroupRole, get_role_style
from engine.presentation.data.scatter import build_density_heatmap
from engine.settings.appearance import AppearanceSettings, AxisStyle, PlotStyle, SeriesStyle
from tests.support.charts import DOSES, LOG_AXIS_STYLE, extract_svg_texts, make_dose_response_chart


@pytest.fixture
def chart():
    return make_dose_response_chart()


@pytest.mark.parametrize("replicate_display", ["sd", "sem", "interval"])
def test_replicates_become_means_with_error_bars(chart, replicate_display):
    replicates = chart.layers[1].y.reshape(-1, 3)
    means, sems = replicates.mean(axis=1), stats.sem(replicates, axis=1)
    half_widths = {"sd": replicates.std(axis=1, ddof=1), "sem": sems, "interval": stats.t.ppf(0.975, 2) * sems}
    lower, upper = means - half_widths[replicate_display], means + half_widths[replicate_display]

    styled_chart = apply_style(chart, PlotStyle(replicate_display=replicate_display))

    points = styled_chart.layers[1]
    assert np.allclose([points.y, *points.error_bars], [means, lower, upper])
    y_min, y_max = styled_chart.y_axis.limits
    assert y_min < lower.min() < upper.max() < y_max


def test_single_replicate_has_no_error_bar(chart):
    points = Points(np.array([1.0, 1, 2]), np.array([1.0, 3, 5]), "train", "Data")
    (means,) = apply_style(replace(chart, layers=(points,)), PlotStyle(replicate_display="sd")).layers
    assert means.label == "Data, mean ± SD"
    assert means.y.tolist() == [2, 5]
    assert np.isnan(means.error_bars[0]).tolist() == [False, True]


def test_excluded_points_are_not_averaged(chart):
    x, y = np.array([1.0, 1, 2]), np.array([1.0, 3, 5])
    layers = Points(x, y, "train", "Data"), Points(x, y, "flag", "Excluded")
    _, excluded_points = apply_style(replace(chart, layers=layers), PlotStyle(replicate_display="sd")).layers
    assert excluded_points is layers[1]


def test_log_axis_caveat_counts_negative_points(chart):
    negative_count = sum(np.sum(layer.y < 0) for layer in chart.layers if isinstance(layer, Points))
    caveat = apply_style(chart, PlotStyle(y_axis=LOG_AXIS_STYLE)).caveat
    assert caveat == f"{negative_count} points have no place on the log axis"


def test_density_heatmap_is_rebinned_for_log_axis():
    x = np.append(np.random.default_rng(0).uniform(1, 1000, 20_000), np.full(5000, 100.0))
    heatmap = build_density_heatmap(x, np.zeros(len(x)))
    chart = Chart("", Axis("x", compute_limits(x)), Axis("y", (-1, 1)), (heatmap,))
    (log_heatmap,) = apply_style(chart, PlotStyle(x_axis=LOG_AXIS_STYLE)).layers
    peak_column_index = log_heatmap.values.sum(axis=0).argmax()
    assert peak_column_index / heatmap.values.shape[1] == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize(
    ("axis_style", "expected_limits"),
    [(AxisStyle(lower_limit=0, upper_limit=50), (0, 50)), (AxisStyle(lower_limit=500), (500, 550))],
)
def test_axis_limits_are_applied(chart, axis_style, expected_limits):
    assert apply_style(chart, PlotStyle(y_axis=axis_style)).y_axis.limits == expected_limits


def test_positive_lower_limit_removes_log_axis_break(chart):
    style = PlotStyle(x_axis=AxisStyle(is_log=True, lower_limit=1))
    assert apply_style(chart, style).x_axis.linear_threshold is None


def test_reversed_axis_limits_are_rejected():
    with pytest.raises(InputError, match="start below"):
        AxisStyle(lower_limit=2, upper_limit=1)


def test_time_axis_stays_linear_with_date_limit(chart):
    axis = Axis("Day", (0, 30), time_encoding=TimeEncoding(0, "days"))
    style = PlotStyle(x_axis=AxisStyle(is_log=True, lower_limit=parse_axis_limit(axis, "1970-01-11")))
    assert apply_style(replace(chart, x_axis=axis), style).x_axis == replace(axis, limits=(10, 30))


def test_hidden_group_appears_only_in_legend(chart):
    style = PlotStyle(hidden_series_keys=("group Drug A",), visible_annotation_keys=("ec50",))
    scene = build_scene(apply_style(chart, style))
    assert [(entry.label, entry.is_hidden) for entry in scene.legend_entries] == [
        ("Control", False),
        ("Drug A", True),
        ("Drug B", False),
        ("95% confidence", False),
    ]
    expected_styles = {get_role_style(GroupRole(index, "")) for index in (0, 2)}
    assert {primitive.style for primitive in scene.primitives} == expected_styles
    assert [text for text, _ in scene.annotations] == ["EC50 = 1", "EC50 = 9"]


def test_band_series_is_hidden_for_all_groups(chart):
    band_key = build_scene(chart).legend_entries[-1].series.key
    scene = build_scene(apply_style(chart, PlotStyle(hidden_series_keys=(band_key,))))
    assert [isinstance(primitive, FilledPolygon) for primitive in scene.primitives] == [False] * 6


def test_series_style_is_independent_of_label_or_layer_order(chart):
    original_chart = replace(chart, layers=(Line(DOSES, DOSES, "fit", "Degree 2"),))
    new_chart = replace(chart, layers=(Line(DOSES, DOSES, "truth", "Truth"), Line(DOSES, DOSES, "fit", "Degree 5")))
    series_key = build_scene(original_chart).legend_entries[0].series.key
    style = PlotStyle(series_styles=(SeriesStyle(key=series_key, color="#123456"),))
    assert build_scene(apply_style(new_chart, style)).primitives[-1].style.light_theme_color == "#123456"


@pytest.mark.parametrize("group_names", [("A", "B"), ("B", "C")])
def test_group_style_is_matched_by_name(group_names):
    style = PlotStyle(series_styles=(SeriesStyle(key="group B", marker="cross"),))
    scene = build_scene(apply_style(make_dose_response_chart(group_names), style))
    markers = [primitive.marker for primitive in scene.primitives if isinstance(primitive, MarkerSet)]
    assert markers.index("cross") == group_names.index("B")


def test_global_series_style_applies_to_every_plot():
    series_style = SeriesStyle(key="group A", is_global=True, label="Vehicle")
    appearance = AppearanceSettings().with_plot_style(PlotStyle(plot_key="fit").with_series_style(series_style))
    assert appearance.get_plot_style("residuals").get_series_style("group A") == series_style
    reset_style = appearance.get_plot_style("fit").with_defaults({"group A"})
    assert appearance.with_plot_style(reset_style) == AppearanceSettings()


def test_default_group_styles_are_distinct():
    assert len({get_role_style(GroupRole(index, "")) for index in range(200)}) == 200


def test_markup_is_converted_to_html():
    assert to_html(parse_markup(r"EC_{50} <\muM^{-1}> a_b")) == "EC<sub>50</sub> &lt;μM<sup>−1</sup>&gt; a_b"


def test_only_custom_titles_are_parsed_as_markup(chart):
    chart = replace(chart, x_axis=Axis(r"C_{max} \mu", (0, 1)))
    styled_chart = apply_style(chart, PlotStyle(y_axis=AxisStyle(title="V_{max}")))
    # Charts are pickled for the subprocess that writes the report.
    unpickled_chart = pickle.loads(pickle.dumps(styled_chart))
    assert {r"C_{max} \mu", "V", "max"} <= set(extract_svg_texts(unpickled_chart))

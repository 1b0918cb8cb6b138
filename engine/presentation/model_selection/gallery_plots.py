"""A gallery of polynomial fits in ascending order of degree, which illustrates underfitting and overfitting."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.graph.node import Node
from engine.model_selection.validation_curve import ValidationCurve
from engine.pipeline.context import Context
from engine.plotting.chart import Chart
from engine.presentation.model_selection.plots import build_fit_chart

PANEL_KEYS = ("gallery_first", "gallery_second", "gallery_third", "gallery_fourth")
MAX_COMPARABLE_ERROR_RATIO = 1.1
"""A degree underfits or overfits if its validation MSE exceeds this multiple of the selected degree's."""


def _select_gallery_degrees(degrees: range, selected_degree: int) -> list[int]:
    """Return a degree for each panel, ascending: the selected, the lowest, the highest, and those halfway between."""
    midpoints = min(selected_degree // 2, selected_degree - 1), (selected_degree + degrees[-1]) // 2
    degrees_by_priority = dict.fromkeys((selected_degree, degrees[0], degrees[-1], *midpoints, *degrees))
    return sorted([degree for degree in degrees_by_priority if degree in degrees][: len(PANEL_KEYS)])


def _format_panel_title(curve: ValidationCurve, degree: int, selected_degree: int) -> str:
    if degree == selected_degree:
        return f"Degree {degree}: chosen"
    mse, selected_mse = curve.validation_scores.mse[[curve.degrees.index(degree), curve.degrees.index(selected_degree)]]
    if np.isnan(mse) or mse <= MAX_COMPARABLE_ERROR_RATIO * selected_mse:
        return f"Degree {degree}"
    return f"Degree {degree}: {'underfits' if degree < selected_degree else 'overfits'}"


def _build_panel_chart(context: Context, panel_index: int) -> Chart | None:
    """Return the chart of the panel at `panel_index`, or None if there are too few degrees to fill it.

    The panels have no legend, since all use the same styles. For a simulation they show only the training rows.
    """
    validation_curve, selected_degree = pipeline.get_validation_curve(context), pipeline.get_selected_degree(context)
    degrees = _select_gallery_degrees(validation_curve.degrees, selected_degree)
    if panel_index >= len(degrees):
        return None
    chart = build_fit_chart(context, validation_curve.fit_path.get_model(degrees[panel_index]))
    layers = tuple(
        replace(layer, label="")
        for layer in chart.layers
        if not pipeline.get_simulation(context) or layer.role in ("train", "truth", "fit")
    )
    return replace(
        chart, title=_format_panel_title(validation_curve, degrees[panel_index], selected_degree), layers=layers
    )


def _build_panel_node(panel_index: int) -> Node[Chart | None]:
    def plot_panel(context: Context) -> Chart | None:
        return _build_panel_chart(context, panel_index)

    return Node(plot_panel, key=PANEL_KEYS[panel_index])


PANEL_PLOTS = tuple(map(_build_panel_node, range(len(PANEL_KEYS))))
"""The node of each panel."""

"""Plots with the style overrides of the project applied."""

from functools import cache

from engine.graph.node import Node
from engine.pipeline.context import Context
from engine.plotting.chart import Chart
from engine.plotting.style_overrides import apply_style


def apply_project_style(context: Context, chart: Chart | None, plot_key: str) -> Chart | None:
    """Return `chart` in the style that the project stores under `plot_key`. None is passed through."""
    return chart and apply_style(
        chart, context.read_project(lambda project: project.appearance.get_plot_style(plot_key))
    )


@cache
def build_styled_node(plot: Node[Chart | None]) -> Node[Chart | None]:
    """Return the node that applies the project's style to `plot`. Every call with that `plot` returns the same node."""
    return Node(lambda context: apply_project_style(context, plot(context), plot.key), key=plot.key)

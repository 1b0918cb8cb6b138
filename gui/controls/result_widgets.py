"""Plots and tables in the forms that several tabs use."""

from functools import partial

from PySide6.QtWidgets import QWidget

from engine.graph.node import Node
from engine.presentation.file_names import PlotNode
from engine.presentation.result_table import ResultTable
from gui.controller import PRIORITY_HIGH, Controller
from gui.views.data_preview import toggle_picked_exclusion
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.widgets.factories import create_box

type TableNode = Node[ResultTable | None]
"""A graph node that returns a table, or None if the table does not apply."""


def create_exclusion_plot(
    controller: Controller, plot_node: PlotNode, page: QWidget, priority: int = PRIORITY_HIGH
) -> PlotWidget:
    """Return a plot in which clicking a point excludes its row, or includes it again."""
    plot = PlotWidget(controller, plot_node, page, priority)
    plot.point_picked.connect(partial(toggle_picked_exclusion, controller, page))
    return plot


def create_table_page(controller: Controller, table_node: TableNode, page: QWidget) -> QWidget:
    """Return the content of a `page` that holds one table."""
    return create_box(ResultTableWidget(controller, table_node, page))

"""The detail tabs of the Samples tab, for one group or for all groups."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QTabWidget, QWidget

from engine.presentation.calibration import tables
from engine.presentation.result_table import ResultTable
from gui.controller import PRIORITY_HIGH, Controller
from gui.controls.result_widgets import TableNode
from gui.views.tab_layout import create_detail_tabs

SAMPLE_TABLE_NODES: Mapping[str, TableNode] = frozendict(
    {
        "All rows": tables.tabulate_samples,
        "Unknowns": tables.tabulate_unknowns,
        "Replicates": tables.tabulate_replicate_means,
        "Levels": tables.tabulate_accuracy_by_level,
        "Limits": tables.tabulate_detection_limits,
    }
)
"""The tables of one group, by tab title."""


def create_sample_table_tabs(
    controller: Controller,
    table_nodes: Mapping[str, TableNode],
    create_page: Callable[[Controller, TableNode, QWidget], QWidget],
    page: QWidget,
    priority: int = PRIORITY_HIGH,
) -> QTabWidget:
    """Return a tab for each of `table_nodes`, which `create_page` fills. A tab is hidden while its table is None."""
    tabs = create_detail_tabs({title: partial(create_page, controller, node) for title, node in table_nodes.items()})

    def update_tab_visibility(tab_index: int, table: ResultTable | None) -> None:
        tabs.setTabVisible(tab_index, table is not None)

    for tab_index, node in enumerate(table_nodes.values()):
        controller.subscribe(node, partial(update_tab_visibility, tab_index), page, priority)
    return tabs

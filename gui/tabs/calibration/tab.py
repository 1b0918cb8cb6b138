"""The Samples tab: whether a lab run is accepted, and the result for each of its rows."""

from PySide6.QtWidgets import QWidget

from engine.presentation.calibration import plots, summaries, tables
from gui.controller import Controller
from gui.controls.calibration_controls import create_samples_sidebar
from gui.controls.result_widgets import TableNode, create_exclusion_plot, create_table_page
from gui.controls.sample_tables import SAMPLE_TABLE_NODES, create_sample_table_tabs
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import (
    LazyPage,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
    create_widget_row,
)
from gui.widgets.factories import create_box


def _create_detail_page(controller: Controller, table_node: TableNode, page: QWidget) -> QWidget:
    """Return the page for a table. The detection limits also have a summary and the precision profile."""
    if table_node is not tables.tabulate_detection_limits:
        return create_table_page(controller, table_node, page)
    table_with_summary = create_box(
        (ResultTableWidget(controller, table_node, page), 1),
        create_summary_label(controller, summaries.summarize_detection_limits, page),
        spacing=3,
    )
    return create_widget_row((table_with_summary, 4), (PlotWidget(controller, plots.plot_precision_profile, page), 3))


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Samples tab for one group."""
    sidebar = create_samples_sidebar(controller, page, is_single_group=True)
    plot_row = create_widget_row(
        create_exclusion_plot(controller, plots.plot_accuracy, page),
        create_exclusion_plot(controller, plots.plot_samples_on_curve, page),
    )
    headline = create_summary_label(controller, summaries.summarize_run_acceptance, page, "headline")
    notes = create_summary_label(controller, summaries.summarize_run_notes, page)
    detail_tabs = create_sample_table_tabs(controller, SAMPLE_TABLE_NODES, _create_detail_page, page)
    splitter = create_vertical_splitter(plot_row, detail_tabs, top_percent=50)
    return create_tab_layout(controller, sidebar, headline, notes, (splitter, 1))

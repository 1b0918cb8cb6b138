"""The Final model and Samples tabs while all groups are in view."""

from functools import partial

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.presentation.groups import plots, summaries, tables
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.controls.calibration_controls import create_samples_sidebar
from gui.controls.group_controls import add_common_form_check_box
from gui.controls.model_controls import add_model_family_controls
from gui.controls.model_selection_controls import add_predictor_selector
from gui.controls.noise_controls import add_weighting_controls
from gui.controls.report_controls import add_report_controls
from gui.controls.result_widgets import TableNode, create_exclusion_plot
from gui.controls.sample_tables import SAMPLE_TABLE_NODES, create_sample_table_tabs
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import (
    LazyPage,
    create_detail_tabs,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
)
from gui.widgets.factories import create_box
from gui.widgets.form_panel import FormPanel


def _create_group_table_page(controller: Controller, table_node: TableNode, page: QWidget) -> QWidget:
    """Return a table whose first column names a group. Activating a row brings that group into view."""
    table = ResultTableWidget(controller, table_node, page)

    def view_group(index: QModelIndex) -> None:
        controller.update_view(group=table.table_model.get_cell_text(index.row(), 0))

    table.table_view.activated.connect(view_group)
    table.table_view.doubleClicked.connect(view_group)
    return create_box(table)


def _add_open_test_sets_button(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    button = panel.add_button(
        "Freeze all, open the test sets",
        "Fixes each group's curve, and scores it once on rows that had no say in the choice. This cannot be undone.",
        lambda: controller.open_test_sets(controller.get_result(pipeline.get_unopened_seals) or ()),
        "primary",
    )
    button.hide()
    controller.subscribe(
        pipeline.get_unopened_seals, lambda seals: button.setVisible(bool(seals)), page, PRIORITY_MEDIUM
    )


def create_inference_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Final model tab for all groups."""
    sidebar = FormPanel()
    sidebar.add_heading("For all groups")
    add_common_form_check_box(controller, sidebar)
    add_weighting_controls(controller, sidebar)
    add_predictor_selector(controller, sidebar)
    add_model_family_controls(controller, sidebar, page)
    _add_open_test_sets_button(controller, sidebar, page)
    add_report_controls(controller, sidebar, page)
    detail_tabs = create_detail_tabs(
        {
            "Groups": partial(_create_group_table_page, controller, tables.tabulate_group_overview),
            "Parameters": partial(_create_group_table_page, controller, tables.tabulate_grouped_parameters),
            "Residuals": partial(create_exclusion_plot, controller, plots.plot_group_residuals),
        }
    )
    return create_tab_layout(
        controller,
        sidebar,
        create_summary_label(controller, summaries.summarize_group_overview, page, "headline"),
        create_summary_label(controller, summaries.summarize_group_overview_notes, page),
        (create_vertical_splitter(create_exclusion_plot(controller, plots.plot_group_fits, page), detail_tabs), 1),
    )


def create_calibration_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Samples tab for all groups."""
    sidebar = create_samples_sidebar(controller, page, is_single_group=False)
    table_nodes = {
        title: tables.tabulate_grouped_samples if title == "All rows" else tables.build_concatenated_table_node(node)
        for title, node in SAMPLE_TABLE_NODES.items()
    }
    detail_tabs = create_sample_table_tabs(controller, table_nodes, _create_group_table_page, page, PRIORITY_MEDIUM)
    headline = create_summary_label(controller, summaries.summarize_group_overview, page, "headline")
    plot = create_exclusion_plot(controller, plots.plot_group_accuracies, page)
    return create_tab_layout(
        controller, sidebar, headline, (create_vertical_splitter(plot, detail_tabs, top_percent=45), 1)
    )

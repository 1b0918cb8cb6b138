"""The Data tab, where data are simulated or loaded, transformed and split."""

from functools import cache, partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from engine.presentation.groups import data_summaries, scatter_plots
from gui.actions import file_actions
from gui.bindings import ProjectBinding, observe_value
from gui.clipboard import read_clipboard_text
from gui.controller import Controller
from gui.controls.model_selection_controls import add_polynomial_controls
from gui.controls.result_widgets import create_exclusion_plot
from gui.tabs.data.simulation_controls import add_simulation_controls
from gui.views.data_preview import DataPreviewWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import (
    LazyPage,
    create_detail_tabs,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
)
from gui.widgets.factories import create_box, create_button
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
lazy from engine.presentation.groups.tables import tabulate_omitted_rows_for_view
lazy from gui.tabs.data.file_controls import add_file_controls

FILE_CONTROLS_DELAY_MS = 700


def _schedule_file_controls(
    controller: Controller, file_panel: FormPanel, sidebar: FormPanel, suggestion_area: QWidget
) -> None:
    """Fill `file_panel` after a delay, or as soon as data are loaded. The window opens on a simulation."""

    @cache
    def add_controls_once() -> None:
        add_file_controls(controller, file_panel, suggestion_area)
        sidebar.restore_tab_order()

    observe_value(
        ProjectBinding(controller),
        lambda project: bool(project.table),
        lambda has_table: add_controls_once() if has_table else None,
    )
    QTimer.singleShot(FILE_CONTROLS_DELAY_MS, file_panel, lambda: add_controls_once())


def _create_sidebar(controller: Controller, page: QWidget, suggestion_area: QWidget) -> FormPanel:
    sidebar = FormPanel()
    form = FormBuilder(ProjectBinding(controller), sidebar)
    load_button = create_button(
        "Load a file…",
        "A CSV, text or Excel file, or a project. You can also drop it on the window.",
        lambda: file_actions.prompt_and_open_files(controller, page),
    )
    paste_button = create_button(
        "Paste",
        "Use a range that you copied from a spreadsheet.",
        lambda: file_actions.paste_data(controller, page, read_clipboard_text()),
    )
    simulate_button = create_button(
        "Simulate", "Draw data from a formula instead.", lambda: file_actions.create_project(controller, page)
    )
    sidebar.add_row(create_box((load_button, 1), paste_button, simulate_button, is_horizontal=True, spacing=4))
    add_simulation_controls(controller, form.add_conditional_section(lambda project: not project.table).panel)
    file_panel = sidebar.add_subpanel()
    _schedule_file_controls(controller, file_panel, sidebar, suggestion_area)
    form.bind_visibility(lambda project: project.table, [file_panel, simulate_button, suggestion_area])
    add_polynomial_controls(controller, sidebar, page)
    return sidebar


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Data tab."""
    suggestion_area = QWidget(page)
    sidebar = _create_sidebar(controller, page, suggestion_area)
    plot = create_exclusion_plot(controller, scatter_plots.plot_data_for_view, page)
    detail_tabs = create_detail_tabs(
        {
            "Rows": partial(DataPreviewWidget, controller),
            "Left out": lambda detail_page: ResultTableWidget(controller, tabulate_omitted_rows_for_view, detail_page),
        }
    )
    return create_tab_layout(
        controller,
        sidebar,
        create_summary_label(controller, data_summaries.summarize_data_for_view, page, "headline"),
        create_summary_label(controller, data_summaries.summarize_data_notes_for_view, page),
        suggestion_area,
        (create_vertical_splitter(plot, detail_tabs, top_percent=60), 1),
    )

"""The Compare tab: whether the groups need separate curves, and how their parameters differ."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from engine.groups.settings import GroupSettings
from engine.presentation.groups import plots, summaries, tables
from engine.presentation.groups.summaries import ComparisonOptions, get_comparison_options
from gui.bindings import Accessor, LatestResult, ProjectBinding, ResultAwareBinding, ViewBinding
from gui.controller import Controller
from gui.controls.model_controls import add_model_family_controls
from gui.controls.noise_controls import add_weighting_controls
from gui.controls.result_widgets import create_table_page
from gui.views.plot_widget import PlotWidget
from gui.views.tab_layout import (
    LazyPage,
    create_detail_tabs,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
    create_widget_row,
)
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options


def _add_comparison_controls(form: FormBuilder[GroupSettings], options: LatestResult[ComparisonOptions]) -> None:
    """Add the list of shared parameters and the selector of the reference group."""

    def get_shared_titles(grouping: GroupSettings) -> tuple[str, ...]:
        return tuple(map(options.value.get_parameter_title, grouping.shared_parameters))

    form.panel.add_heading("In common")
    form.add_check_list(
        "Share between the groups",
        Accessor(get_shared_titles, lambda grouping, titles: replace(grouping, shared_parameters=titles)),
        "A ticked parameter has one value for all groups. A shared slope gives parallel lines.",
        lambda grouping: list(dict.fromkeys((*options.value.parameter_titles, *get_shared_titles(grouping)))),
    )
    form.panel.add_heading("Differences")
    form.add_combo_box(
        "Against",
        "reference_group",
        "The group that the others are compared with, such as the control.",
        lambda _: build_name_options(options.value.group_names),
        if_unlisted="select-first",
    )


def _create_sidebar(controller: Controller, page: LazyPage) -> FormPanel:
    sidebar = FormPanel()
    options = LatestResult(controller, get_comparison_options, ComparisonOptions(), page)
    project_form = FormBuilder(ResultAwareBinding(ProjectBinding(controller), options), sidebar)
    _add_comparison_controls(project_form.for_field("grouping"), options)
    FormBuilder(ResultAwareBinding(ViewBinding(controller), options), sidebar).add_combo_box(
        "Plot",
        "control_chart_quantity",
        "The parameter to plot for each group. Automatic takes the one that differs most plainly.",
        lambda _: build_name_options(options.value.parameter_titles, none_text="Automatic"),
        if_unlisted="select-first",
    )
    sidebar.add_heading("For all groups")
    add_weighting_controls(controller, sidebar)
    add_model_family_controls(controller, sidebar, page)
    return sidebar


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Compare tab."""
    plot_row = create_widget_row(
        (PlotWidget(controller, plots.plot_group_comparison, page), 3),
        (PlotWidget(controller, plots.plot_parameter_by_group, page), 2),
    )
    detail_tabs = create_detail_tabs(
        {
            "Tests": partial(create_table_page, controller, tables.tabulate_nested_f_tests),
            "Differences and ratios": partial(create_table_page, controller, tables.tabulate_contrasts),
        }
    )
    return create_tab_layout(
        controller,
        _create_sidebar(controller, page),
        create_summary_label(controller, summaries.summarize_group_comparison, page, "headline"),
        create_summary_label(controller, summaries.summarize_group_comparison_notes, page),
        (create_vertical_splitter(plot_row, detail_tabs, top_percent=62), 1),
    )

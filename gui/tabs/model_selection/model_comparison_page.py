"""The Degree sweep tab's comparison of model families: their errors, the fit of one, and their ranking."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.model_selection.model_comparison import CandidateModel
from engine.model_selection.settings import SelectionSettings
from engine.plotting.hit_test import HitResult
from engine.plotting.styles import GroupRole
from engine.presentation.inference import summaries
from engine.presentation.model_selection import comparison_plots
from engine.settings.project import Project
from gui.controller import PRIORITY_LOW, Controller
from gui.controls.result_widgets import create_exclusion_plot
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import LazyPage, create_summary_label, create_widget_row
from gui.widgets.factories import create_box, create_button


def _select_candidate(candidate: CandidateModel, project: Project) -> Project:
    """Select the family of `candidate` with its x scale, and release any fixed degree or model."""
    return replace(
        project,
        model=project.model.with_family_key(candidate.family.key),
        columns=replace(project.columns, x_scale="log") if candidate.family.x_scale == "log" else project.columns,
        selection=SelectionSettings(rule=project.selection.rule, skip_inadmissible=project.selection.skip_inadmissible),
    )


def create_comparison_plots(controller: Controller, page: LazyPage) -> QWidget:
    """Return the plot of every candidate's error, beside the fit of the candidate in view."""

    def view_picked_candidate(hit: HitResult) -> None:
        comparison = controller.get_result(pipeline.get_model_comparison)
        roles = controller.get_result(comparison_plots.get_candidate_roles)
        if comparison and roles and isinstance(hit.role, GroupRole) and hit.role in roles:
            candidate = comparison.candidates[roles.index(hit.role)]
            controller.update_view(candidate_key=candidate.family.id, complexity_index=None)

    error_plot = PlotWidget(controller, comparison_plots.plot_model_comparison, page, PRIORITY_LOW)
    error_plot.point_picked.connect(view_picked_candidate)
    fit_plot = create_exclusion_plot(controller, comparison_plots.plot_candidate_fit, page, PRIORITY_LOW)
    # `get_result` returns only the results of nodes that have a subscriber.
    for node in (pipeline.get_model_comparison, comparison_plots.get_candidate_roles):
        controller.subscribe(node, lambda _: None, page, PRIORITY_LOW)
    return create_widget_row((error_plot, 4), (fit_plot, 3))


def create_comparison_table(controller: Controller, page: LazyPage) -> QWidget:
    """Return the ranking of the candidates, above the button that selects the one in view."""

    def view_candidate(model_index: QModelIndex) -> None:
        candidates = controller.get_result(comparison_plots.get_ranked_candidates) or []
        if 0 <= model_index.row() < len(candidates):
            controller.update_view(candidate_key=candidates[model_index.row()].family.id, complexity_index=None)

    def select_viewed_candidate() -> None:
        if candidate := controller.get_result(comparison_plots.get_displayed_candidate):
            controller.apply_edit(f"Choose {candidate.model.name}", partial(_select_candidate, candidate))

    def update_select_button(_: object) -> None:
        candidate = controller.get_result(comparison_plots.get_displayed_candidate)
        if candidate and (selected_model := controller.get_result(pipeline.get_selected_model)):
            is_selected = candidate.family.id == selected_model.family.id
            select_button.setText("This curve is chosen" if is_selected else "Choose this curve")
            select_button.setEnabled(not is_selected)

    table = ResultTableWidget(controller, comparison_plots.tabulate_model_comparison, page, PRIORITY_LOW)
    table.table_view.selectionModel().currentRowChanged.connect(view_candidate)
    select_button = create_button(
        "Choose this curve", "Make the curve in view the final model.", select_viewed_candidate
    )
    for node in (
        comparison_plots.get_ranked_candidates,
        comparison_plots.get_displayed_candidate,
        pipeline.get_selected_model,
    ):
        controller.subscribe(node, update_select_button, page, PRIORITY_LOW)
    summary = create_summary_label(controller, summaries.summarize_model_comparison, page, priority=PRIORITY_LOW)
    footer = create_box(select_button, (summary, 1), is_horizontal=True, spacing=10)
    return create_box((table, 1), footer, spacing=4)

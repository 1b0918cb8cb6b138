"""The Figure tab's controls for the list of panels, and for the plot and style of the selected one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import get_args

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QListWidget, QToolButton

from engine.plotting.chart import Chart
from engine.plotting.grid import find_panels_sharing_axis, format_panel_label
from engine.presentation.figures.panels import PLOTS_BY_KEY, RESIDUAL_PLOTS_BY_KEY, get_plot_title
from engine.settings.appearance import AxisName, PlotStyle
from engine.settings.project import Project
from gui.bindings import Accessor, Binding, FieldBinding, ProjectBinding, observe_value, replace_field
from gui.controller import Controller
from gui.dialogs.style_binding import StyleBinding
from gui.dialogs.style_dialog import StyleDialog, add_replicate_style_control, create_log_axis_check_box
from gui.tabs.figures.figure_binding import FigureEditorState
from gui.views.figure_preview import FigurePreviewWidget
from gui.widgets.factories import create_box, create_link_button, set_tooltip
from gui.widgets.form_panel import BLANK_CAPTION
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options


def create_edit_button(
    binding: Binding[FigureEditorState],
    text: str,
    tooltip: str,
    edit: Callable[[FigureEditorState], FigureEditorState],
    enabled_if: Callable[[FigureEditorState], bool] = lambda _: True,
) -> QToolButton:
    """Return a link button that applies `edit`, and that is enabled only while `enabled_if` holds."""
    button = create_link_button(text, tooltip, lambda: binding.update_value(text, edit))
    observe_value(binding, enabled_if, button.setEnabled)
    return button


def _format_panel_titles(state: FigureEditorState) -> list[str]:
    """Return each panel's letter, plot title and group."""
    titles = (
        ", ".join(filter(None, [get_plot_title(panel.plot_key), panel.group_name])) for panel in state.layout.panels
    )
    return [
        f"{format_panel_label(index, state.layout.panel_label_style)}  {title}" for index, title in enumerate(titles)
    ]


def _create_panel_list(binding: Binding[FigureEditorState]) -> QListWidget:
    list_widget = QListWidget()
    set_tooltip(list_widget, "Panels", "Row by row. The controls below change the one that is selected.")

    def show_panels(titles_and_index: tuple[list[str], int]) -> None:
        titles, panel_index = titles_and_index
        with QSignalBlocker(list_widget):
            if titles != [list_widget.item(index).text() for index in range(list_widget.count())]:
                list_widget.clear()
                list_widget.addItems(titles)
                list_widget.setFixedHeight(10 + min(max(len(titles), 2), 4) * list_widget.sizeHintForRow(0))
            list_widget.setCurrentRow(panel_index)

    observe_value(binding, lambda state: (_format_panel_titles(state), state.panel_index), show_panels)
    list_widget.currentRowChanged.connect(
        lambda index: binding.update_value("Panel", lambda state: replace(state, panel_index=max(index, 0)))
    )
    return list_widget


def add_panel_list(form: FormBuilder[FigureEditorState]) -> None:
    """Add the list of panels, with the buttons that add, remove and reorder them."""
    form.panel.add_heading("Panels")
    form.add_row(_create_panel_list(form.binding))
    create_button = partial(create_edit_button, form.binding)
    buttons = (
        create_button("Add panel", "Add a panel, and choose its plot below.", FigureEditorState.with_new_panel),
        create_button(
            "Remove",
            "Remove this panel.",
            FigureEditorState.without_selected_panel,
            enabled_if=lambda state: len(state.layout.panels) > 1,
        ),
        None,
        create_button(
            "Up",
            "Move this panel earlier.",
            lambda state: state.with_panel_moved(-1),
            enabled_if=lambda state: state.panel_index > 0,
        ),
        create_button(
            "Down",
            "Move it later.",
            lambda state: state.with_panel_moved(1),
            enabled_if=lambda state: state.panel_index < len(state.layout.panels) - 1,
        ),
    )
    form.add_row(create_box(*buttons, is_horizontal=True, spacing=0))


def add_selected_panel_controls(form: FormBuilder[FigureEditorState]) -> None:
    """Add the controls for the plot, the group and the residual strip of the selected panel."""
    form.add_combo_box(
        "Plot",
        Accessor(lambda state: state.selected_panel.plot_key, FigureEditorState.with_plot),
        "What the panel shows.",
        [(plot_key, get_plot_title(plot_key)) for plot_key in PLOTS_BY_KEY],
    )
    update_view_button = create_link_button(
        "Show it as its tab does",
        "A panel keeps the score, degree and predictor that its tab showed when it was added. Take the present ones.",
        lambda: form.binding.update_value("Panel", lambda state: state.with_plot(state.selected_panel.plot_key)),
    )
    form.add_row(
        create_box(update_view_button, None, is_horizontal=True),
        BLANK_CAPTION,
        visible_if=lambda state: state.selected_panel.view != state.plot_view,
    )
    panel_form = form.for_field(Accessor(lambda state: state.selected_panel, FigureEditorState.with_selected_panel))
    group_rows = panel_form.add_combo_box(
        "Group",
        "group_name",
        "Whatever is picked above the tabs, or always this one group.",
        lambda _: build_name_options(form.binding.get_value().group_names, none_text="All in view"),
    )
    per_group_button = create_edit_button(
        form.binding,
        "One panel for each",
        "Replace this panel with one for each group.",
        FigureEditorState.with_panel_per_group,
        enabled_if=lambda state: state.selected_panel.group_name is None,
    )
    group_rows += form.add_row(create_box(per_group_button, None, is_horizontal=True), BLANK_CAPTION)
    form.bind_visibility(lambda state: state.group_names or state.selected_panel.group_name, group_rows)
    panel_form.add_check_box(
        "Residuals in a strip below",
        "has_residual_plot",
        "On the same x axis as the fit.",
        visible_if=lambda panel: panel.plot_key in RESIDUAL_PLOTS_BY_KEY,
    )


def _create_style_binding(
    controller: Controller, binding: Binding[FigureEditorState], preview: FigurePreviewWidget
) -> StyleBinding:
    """Return a binding of the style of the selected panel's plot, which is that plot's style in every tab."""

    def get_style(project: Project) -> PlotStyle:
        return project.appearance.get_plot_style(binding.get_value().selected_panel.plot_key)

    def set_style(project: Project, style: PlotStyle) -> Project:
        appearance, state, rendered = project.appearance, binding.get_value(), preview.rendered_preview
        for axis_name in get_args(AxisName):
            is_log = style.get_axis_style(axis_name).is_log
            if rendered and is_log != appearance.get_plot_style(style.plot_key).get_axis_style(axis_name).is_log:
                # The panels that share the axis change too, or their previous scale would override this one.
                for panel in find_panels_sharing_axis(rendered.grid, state.layout, state.panel_index, axis_name):
                    shared_style = appearance.get_plot_style(panel.plot_key)
                    appearance = appearance.with_plot_style(
                        replace_field(shared_style, f"{axis_name}_axis.is_log", is_log)
                    )
        return replace(project, appearance=replace(appearance.with_plot_style(style), figure_layouts=state.figures))

    def get_chart() -> Chart | None:
        cells = preview.rendered_preview.grid.cells if preview.rendered_preview else ()
        panel_index = binding.get_value().panel_index
        return cells[panel_index].chart if panel_index < len(cells) else None

    plot_style_binding = FieldBinding(ProjectBinding(controller), Accessor(get_style, set_style))
    style_binding = StyleBinding(controller, plot_style_binding, get_chart, preview)
    binding.changed.connect(style_binding.emit_if_changed)
    return style_binding


def add_panel_style_controls(
    controller: Controller, form: FormBuilder[FigureEditorState], preview: FigurePreviewWidget
) -> None:
    """Add the commonest style controls for the selected panel, and the button that opens the others."""
    style_binding = _create_style_binding(controller, form.binding, preview)
    style_form = FormBuilder(style_binding, form.panel)
    add_replicate_style_control(style_form)
    log_axis_boxes = [create_log_axis_check_box(style_form, axis_name) for axis_name in get_args(AxisName)]
    dialog_button = create_link_button(
        "Style…",
        "Limits, titles, series, the legend and labels of this panel's plot.",
        lambda: StyleDialog.open_for_plot(preview, lambda: style_binding),
    )
    form.add_row(create_box(*log_axis_boxes, None, dialog_button, is_horizontal=True, spacing=12))

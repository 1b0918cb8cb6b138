"""The Data tab's controls for loaded data: the columns, the split and the read options."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from engine.data.column_settings import ColumnSettings
from engine.settings.project import Project
from gui.bindings import Accessor, ProjectBinding
from gui.controller import Controller
from gui.controls.calibration_controls import add_sample_type_controls
from gui.controls.group_controls import add_group_controls
from gui.controls.noise_controls import add_scale_controls, add_weighting_controls
from gui.tabs.data.read_option_controls import add_read_option_controls, add_table_selection_controls
from gui.tabs.data.split_controls import add_split_controls
from gui.tabs.data.suggestion_bar import create_suggestion_bar
from gui.tabs.data.transform_controls import add_transform_controls
from gui.tabs.data.transform_editor import TransformEditor
from gui.tabs.data.transform_menu import create_transform_menu_button
from gui.widgets.factories import create_box, create_label, set_content_widget
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.options import list_column_names, make_column_options


def _swap_x_and_y(columns: ColumnSettings) -> ColumnSettings:
    """Exchange the first predictor with the response, and their uncertainty columns likewise."""
    y_sigma = columns.y_sigma if columns.weighting == "sigma" else None
    predictors = tuple(filter(None, (columns.y, *columns.x[1:])))
    return replace(
        columns,
        x=predictors,
        y=next(iter(columns.x), None),
        weighting="sigma" if columns.x_sigma else "auto" if y_sigma else columns.weighting,
        y_sigma=columns.x_sigma,
        x_sigma=None if len(predictors) > 1 else y_sigma,
    )


def _set_x_column(project: Project, name: str | None) -> Project:
    """Make `name` the first predictor. If it is the response, x and y are swapped."""
    columns = project.columns
    if name == columns.y:
        return replace(project, columns=_swap_x_and_y(columns))
    predictors = tuple(dict.fromkeys((str(name), *columns.x[1:])))
    return replace(project, columns=replace(columns, x=predictors))


def _set_y_column(project: Project, name: str | None) -> Project:
    """Make `name` the response. If it is a predictor, the previous response replaces it there."""
    columns = project.columns
    if columns.x == (name,):
        return replace(project, columns=_swap_x_and_y(columns))
    predictors = tuple(filter(None, (columns.y if predictor == name else predictor for predictor in columns.x)))
    return replace(project, columns=replace(columns, y=name, x=predictors))


def _has_extra_columns(project: Project) -> bool:
    """Return whether the table has columns besides x and y, which grouping and sample types require."""
    return len(project.transformed_columns) > 2 or len(project.sources) > 1


def _list_additional_predictors(project: Project) -> list[str]:
    return [name for name in list_column_names(project) if name not in (project.columns.y, *project.columns.x[:1])]


def _add_column_controls(controller: Controller, form: FormBuilder[Project]) -> None:
    form.add_combo_box(
        "x",
        Accessor(lambda project: next(iter(project.columns.x), None), _set_x_column),
        "The predictor: numbers, dates or categories.",
        make_column_options(),
    )
    form.add_combo_box(
        "y",
        Accessor(lambda project: project.columns.y, _set_y_column),
        "The response that the curve should predict.",
        make_column_options("number"),
    )
    group_panel = form.add_conditional_section(_has_extra_columns).panel
    add_scale_controls(form)
    add_weighting_controls(controller, form.panel)
    add_group_controls(controller, group_panel, form.add_conditional_section(_has_extra_columns).panel, form.panel)
    section = form.add_collapsible_section(
        "More predictors", "Add predictors, with all their interactions.", lambda project: len(project.columns.x) > 1
    )
    section.add_check_list(
        "Also use",
        "columns.x",
        "Each predictor is crossed with all the others, so the terms multiply quickly.",
        _list_additional_predictors,
    )
    section.add_check_list(
        "Treat as categories",
        "columns.categorical",
        "For numbers that are only labels, such as a batch. Text is always categories.",
        lambda project: [name for name in list_column_names(project, "number") if name in project.columns.x],
    )


def add_file_controls(controller: Controller, panel: FormPanel, suggestion_area: QWidget) -> None:
    """Add all controls for loaded data to `panel`, and the buttons of the suggested edits to `suggestion_area`."""
    editor = TransformEditor(controller, panel)
    form = FormBuilder(ProjectBinding(controller), panel)
    set_content_widget(suggestion_area, create_suggestion_bar(editor, panel))
    add_table_selection_controls(controller, panel)
    menu_button = create_transform_menu_button(editor, panel)
    panel.add_row(create_box(create_label("Columns", "heading"), None, menu_button, is_horizontal=True))
    add_transform_controls(editor, panel)
    _add_column_controls(controller, form)
    add_sample_type_controls(form.add_conditional_section(_has_extra_columns))
    add_split_controls(controller, form)
    add_read_option_controls(controller, panel)

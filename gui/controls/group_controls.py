"""The controls that partition the rows into groups, and that give all groups a common form."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.groups.settings import GroupSettings
from engine.models.settings import AUTOMATIC_KEY, POLYNOMIAL_KEY
from engine.settings.project import Project
from gui.bindings import Accessor, LatestResult, ProjectBinding, ResultAwareBinding
from gui.controller import Controller
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, Options
from gui.widgets.options import list_column_names


def _set_group_columns(project: Project, column_names: tuple[str, ...] | None) -> Project:
    """Set `group_by`. Turning grouping off also resets the other group settings."""
    grouping = GroupSettings() if column_names == () else project.grouping
    return replace(project, grouping=replace(grouping, group_by=column_names))


def _set_common_form(project: Project, use_common_form: bool) -> Project:
    """Set `use_common_form`. Groups that have no common form cannot share parameters."""
    shared_parameters = project.grouping.shared_parameters if use_common_form else ()
    grouping = replace(project.grouping, use_common_form=use_common_form, shared_parameters=shared_parameters)
    return replace(project, grouping=grouping)


def _list_candidate_columns(project: Project) -> list[str]:
    """Return the columns that can define groups: all but x and y."""
    return [name for name in list_column_names(project) if name not in (*project.columns.x, project.columns.y)]


def _build_grouping_options(project: Project, active_columns: tuple[str, ...]) -> Options[tuple[str, ...] | None]:
    """Return the values offered for `group_by`. `active_columns` are those that define the current groups."""
    group_by = project.grouping.group_by
    automatic_text = f"Automatic: {', '.join(active_columns) or 'all rows'}" if group_by is None else "Automatic"
    return [
        (None, automatic_text),
        ((), "All rows together"),
        *([(group_by, ", ".join(group_by))] if group_by and len(group_by) > 1 else []),
        *(((name,), name) for name in _list_candidate_columns(project)),
    ]


def add_group_controls(controller: Controller, panel: FormPanel, advanced_panel: FormPanel, page: QWidget) -> None:
    """Add the selector of the grouping column to `panel`, and the list for several columns to `advanced_panel`."""
    active_columns = LatestResult(controller, pipeline.get_group_columns, (), page)
    binding = ResultAwareBinding(ProjectBinding(controller), active_columns)

    def get_group_columns(project: Project) -> tuple[str, ...]:
        return active_columns.value if project.grouping.group_by is None else project.grouping.group_by

    FormBuilder(binding, panel).add_combo_box(
        "One curve for",
        Accessor(lambda project: project.grouping.group_by, _set_group_columns),
        "Fit one curve for each analyte, condition, plate or file. Automatic does so where each has its own standards.",
        lambda project: _build_grouping_options(project, active_columns.value),
    )
    advanced_form = FormBuilder(binding, advanced_panel).add_conditional_section(lambda _: active_columns.value)
    section = advanced_form.add_collapsible_section("Group by several columns", "As for each analyte in each file.")
    section.add_check_list(
        "One curve for each",
        Accessor(get_group_columns, _set_group_columns),
        "Each combination of these columns' values is a group.",
        _list_candidate_columns,
    )


def add_common_form_check_box(controller: Controller, panel: FormPanel) -> None:
    """Add the check box for a common form. It is hidden for a named curve, which all groups have in common anyway."""
    FormBuilder(ProjectBinding(controller), panel).add_check_box(
        "All take one form of curve",
        Accessor(lambda project: project.grouping.has_common_form, _set_common_form),
        "Otherwise each group takes its own best. Groups that share a parameter always take one form.",
        visible_if=lambda project: project.model.family_key in (AUTOMATIC_KEY, POLYNOMIAL_KEY),
    )

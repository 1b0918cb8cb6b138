"""The buttons under the Data tab's headline, which apply the edits that the table suggests."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from engine.data.column_detection import is_plate_table
from engine.data.suggestions import UncertaintyColumns, suggest_internal_standard_ratio, suggest_uncertainty_columns
from engine.data.transforms.definitions import StackColumns
from engine.data.transforms.runner import preview_schema
from engine.formatting import join_with_and
from engine.presentation.groups.data_summaries import get_suggested_group_columns
from engine.settings.project import Project
from gui.bindings import ProjectBinding, observe_value, replace_field
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.controls.suggestion_buttons import Suggestion, SuggestionButtons
from gui.tabs.data.transform_editor import TransformEditor
from gui.tabs.data.transform_menu import PLATE_LAYOUT_TOOLTIP, prompt_plate_layout
from gui.widgets.factories import create_box

MAX_SUGGESTION_COUNT = 3
MAX_BUTTON_TEXT_LENGTH = 40


def _build_suggestion(name: str, tooltip: str, on_accept: Callable[[], object]) -> Suggestion:
    text = name if len(name) <= MAX_BUTTON_TEXT_LENGTH else f"{name[: MAX_BUTTON_TEXT_LENGTH - 1]}…"
    return Suggestion(name, text, f"{tooltip} You can undo this.", on_accept)


def _set_uncertainty_columns(uncertainties: UncertaintyColumns, project: Project) -> Project:
    weighting = "sigma" if uncertainties.y_sigma else project.columns.weighting
    columns = replace(
        project.columns, weighting=weighting, y_sigma=uncertainties.y_sigma, x_sigma=uncertainties.x_sigma
    )
    return replace(project, columns=columns)


def _suggest_weighting(controller: Controller, uncertainties: UncertaintyColumns) -> Suggestion:
    columns = controller.project.columns
    pairs = (uncertainties.y_sigma, columns.y), (uncertainties.x_sigma, columns.x[0])
    variable_by_sigma = {sigma: variable for sigma, variable in pairs if sigma}
    clauses = [f"“{sigma}” as the σ of “{variable}”" for sigma, variable in variable_by_sigma.items()]
    return _build_suggestion(
        f"Weight by {join_with_and(list(variable_by_sigma))}",
        f"Take {join_with_and(clauses)}.",
        partial(controller.apply_edit, "Use the uncertainties", partial(_set_uncertainty_columns, uncertainties)),
    )


def _suggest_grouping(controller: Controller, column_name: str) -> Suggestion:
    return _build_suggestion(
        f"One curve for each {column_name}",
        "All rows now make one curve. Fit several, and compare.",
        lambda: controller.apply_edit(
            f"Group by {column_name}", lambda project: replace_field(project, "grouping.group_by", (column_name,))
        ),
    )


def _iterate_suggestions(editor: TransformEditor, page: QWidget) -> Iterator[Suggestion]:
    """Yield the suggestions for the current table, the most important first."""
    controller, project = editor.controller, editor.controller.project
    if not (project.table and project.transformed_columns and project.columns.x):
        return
    table = preview_schema(project.tables, project.transforms)
    columns, y_name = project.columns, str(project.columns.y)
    if is_plate_table(table, y_name):
        yield _build_suggestion(
            "Load the plate's layout…", PLATE_LAYOUT_TOOLTIP, partial(prompt_plate_layout, editor, page)
        )
        return
    if columns.detected and columns.detected.replicate_columns and columns.detected.get_notes(columns.x[0], y_name):
        yield _build_suggestion(
            "Stack the replicates",
            "Fit all of these columns together.",
            partial(editor.add_transform, StackColumns(columns.detected.replicate_columns)),
        )
    if ratio := suggest_internal_standard_ratio(table, columns):
        yield _build_suggestion(
            f"Fit {ratio.label}", "Divide by the internal standard.", partial(editor.add_transform, ratio.transform)
        )
    if uncertainties := suggest_uncertainty_columns(table, columns):
        yield _suggest_weighting(controller, uncertainties)
    if group_columns := controller.get_result(get_suggested_group_columns):
        yield _suggest_grouping(controller, group_columns[0])


def create_suggestion_bar(editor: TransformEditor, page: QWidget) -> QWidget:
    """Return a row of buttons that follows the table and the column settings."""
    suggestion_buttons = SuggestionButtons(MAX_SUGGESTION_COUNT)
    bar = create_box(*suggestion_buttons.buttons, None, is_horizontal=True)

    def refresh_buttons(_: object) -> None:
        suggestion_buttons.set_suggestions(_iterate_suggestions(editor, page))

    observe_value(
        ProjectBinding(editor.controller),
        lambda project: (project.sources, project.transforms, project.columns, project.grouping),
        refresh_buttons,
    )
    editor.controller.subscribe(get_suggested_group_columns, refresh_buttons, page, PRIORITY_MEDIUM)
    return bar

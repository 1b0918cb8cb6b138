"""The grid in which the parameters of a nonlinear model are fixed, bounded or given initial values."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QGridLayout, QWidget

from engine.errors import InputError
from engine.models.nonlinear.catalog import get_model_definition
from engine.models.nonlinear.custom_formula import parse_custom_formula
from engine.models.nonlinear.definition import ModelDefinition
from engine.models.settings import FORMULA_KEY, ParameterConstraint
from engine.settings.project import Project
from gui.bindings import Accessor, observe_value, replace_field
from gui.widgets.converters import FLOAT_CONVERTER, TextConverter
from gui.widgets.factories import ElidedLabel, create_label, format_tooltip
from gui.widgets.forms import FormBuilder

type ConstraintCell = tuple[str, float | None]
"""A parameter's name and a value. The name makes a line edit discard rejected text when its parameter changes."""

CONSTRAINT_COLUMNS = (
    ("fixed_value", "Fixed", "Hold it at this value."),
    ("lower_bound", "From", "The lowest value that it may take."),
    ("upper_bound", "To", "The highest value that it may take."),
    ("initial_value", "Start", "Also look for it near this value. No start is needed."),
)
"""For each column: the field of `ParameterConstraint`, the heading and the tooltip."""
CONSTRAINT_CELL_CONVERTER = TextConverter[ConstraintCell](
    lambda text: ("", FLOAT_CONVERTER.to_optional().parse(text)),
    lambda cell: FLOAT_CONVERTER.to_optional().format(cell[1]),
)


def find_model_definition(project: Project) -> ModelDefinition | None:
    """Return the definition of the model whose parameters can be constrained, if there is one."""
    with suppress(InputError):
        if project.model.constrained_family_key == FORMULA_KEY:
            return parse_custom_formula(project.model.formula, project.predictor_names)
        return get_model_definition(project.model.family_key)
    return None


def _get_constraint(project: Project, parameter_index: int) -> ParameterConstraint:
    """Return the constraint on a parameter. It is empty if there is none, and unnamed if there is no such parameter."""
    definition = find_model_definition(project)
    if definition is None or parameter_index >= len(definition.parameter_names):
        return ParameterConstraint("")
    empty_constraint = ParameterConstraint(definition.parameter_names[parameter_index])
    with suppress(InputError):
        constraints = definition.resolve_constraints(project.model.constraints)
        return next((other for other in constraints if other.name == empty_constraint.name), empty_constraint)
    return empty_constraint


def _get_cell(parameter_index: int, field_name: str, project: Project) -> ConstraintCell:
    constraint = _get_constraint(project, parameter_index)
    return constraint.name, getattr(constraint, field_name)


def _set_cell(parameter_index: int, field_name: str, project: Project, cell: tuple[str, Any]) -> Project:
    if (definition := find_model_definition(project)) is None:
        return project
    constraints = [_get_constraint(project, index) for index in range(len(definition.parameter_names))]
    constraints[parameter_index] = replace(constraints[parameter_index], **{field_name: cell[1]})
    nonempty = [constraint for constraint in constraints if constraint != ParameterConstraint(constraint.name)]
    return replace_field(project, "model.constraints", definition.resolve_constraints(nonempty))


def _create_row(form: FormBuilder[Project], parameter_index: int) -> list[QWidget]:
    """Return the caption and the line edits for the parameter at `parameter_index`."""
    line_edits = (
        form.create_line_edit(
            heading,
            Accessor(partial(_get_cell, parameter_index, field_name), partial(_set_cell, parameter_index, field_name)),
            tooltip,
            CONSTRAINT_CELL_CONVERTER,
        )
        for field_name, heading, tooltip in CONSTRAINT_COLUMNS
    )
    return [ElidedLabel(""), *line_edits]


def add_constraint_grid(form: FormBuilder[Project]) -> None:
    """Add a row for each parameter of the model. Rows are created on demand, and reused when the model changes."""
    container = QWidget()
    grid = QGridLayout(container)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setSpacing(3)
    grid.setColumnStretch(0, 5)
    for column_index, (_, heading, _) in enumerate(CONSTRAINT_COLUMNS, 1):
        grid.addWidget(create_label(heading, "muted"), 0, column_index)
        grid.setColumnStretch(column_index, 4)
    rows: list[list[QWidget]] = []

    def show_parameters(definition: ModelDefinition | None) -> None:
        parameters = definition.parameters if definition else ()
        for parameter_index in range(len(rows), len(parameters)):
            rows.append(_create_row(form, parameter_index))
            for column_index, widget in enumerate(rows[-1]):
                widget.setMinimumWidth(30)
                grid.addWidget(widget, parameter_index + 1, column_index)
        for parameter_index, row in enumerate(rows):
            for widget in row:
                widget.setVisible(parameter_index < len(parameters))
        for (caption, *line_edits), parameter in zip(rows, parameters, strict=False):
            caption.setProperty("text", parameter.name)
            caption.setToolTip(format_tooltip(": ".join(filter(None, (parameter.name, parameter.description)))))
            for line_edit, (_, heading, _) in zip(line_edits, CONSTRAINT_COLUMNS, strict=True):
                line_edit.setAccessibleName(f"{heading}: {parameter.name}")
        container.setVisible(bool(parameters))

    form.add_row(container)
    observe_value(form.binding, find_model_definition, show_parameters)

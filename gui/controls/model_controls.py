"""The controls for the model family: its selector, a custom formula, parameter constraints and extra candidates."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QWidget

from engine import pipeline
from engine.arrays import FloatArray
from engine.data.user_input import parse_number
from engine.errors import InputError
from engine.models.nonlinear.catalog import MODEL_CATALOG, compute_example_values, get_model_definition
from engine.models.nonlinear.custom_formula import parse_custom_formula
from engine.models.registry import NONPARAMETRIC_FAMILIES
from engine.models.settings import AUTOMATIC_KEY, FORMULA_KEY, POLYNOMIAL_KEY
from engine.settings.project import Project
from gui.bindings import Accessor, ProjectBinding, observe_value, replace_field
from gui.controller import Controller
from gui.controls.constraint_grid import add_constraint_grid, find_model_definition
from gui.widgets.converters import TextConverter
from gui.widgets.factories import create_box, create_button, create_label, format_tooltip, set_label_text
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, toggle_item
from gui.widgets.thumbnails import THUMBNAIL_SIZE, create_thumbnail_icon

FAMILY_OPTIONS = (
    (AUTOMATIC_KEY, "Automatic"),
    (POLYNOMIAL_KEY, "Polynomial"),
    *((key, family.title) for key, family in NONPARAMETRIC_FAMILIES.items()),
    (FORMULA_KEY, "Own formula"),
    *((definition.key, definition.title) for definition in MODEL_CATALOG),
)
TEXT_ICONS = frozendict({AUTOMATIC_KEY: "✦", FORMULA_KEY: "f(x)"})
"""The icons of the options that have no characteristic curve, by family key."""
EQUATIONS = frozendict({definition.key: f"y = {definition.formula}" for definition in MODEL_CATALOG})
"""The equations of the catalog's models, by family key."""
PERCENT_LIST_CONVERTER = TextConverter(
    lambda text: tuple(parse_number(token.removesuffix("%")) for token in text.replace(",", " ").split()),
    lambda percentages: ", ".join(f"{percentage:g}" for percentage in percentages),
)


def _compute_icon_curve(family_key: str) -> FloatArray:
    """Return the y values of a curve that is typical of the family."""
    x = np.linspace(0.005, 1, 50)
    if family_key == POLYNOMIAL_KEY:
        return (x - 0.1) * (x - 0.55) * (x - 0.9)
    if family_key in NONPARAMETRIC_FAMILIES:
        return x + 0.3 * np.sin(14 * x**2)
    return compute_example_values(get_model_definition(family_key), x)


def _set_family_key(project: Project, family_key: str) -> Project:
    """Select a family, and release a degree or model that was fixed for the previous one."""
    if family_key == project.model.family_key:
        return project
    return replace(
        project, model=project.model.with_family_key(family_key), selection=project.selection.with_degree(None)
    )


def _set_formula(project: Project, formula: str) -> Project:
    """Set the custom formula, and drop the constraints on parameters that it does not have."""
    parameter_names = parse_custom_formula(formula, project.predictor_names).parameter_names if formula else ()
    constraints = project.model.constraints
    if project.model.constrained_family_key == FORMULA_KEY:
        constraints = tuple(constraint for constraint in constraints if constraint.name in parameter_names)
    return replace(project, model=replace(project.model, formula=formula, constraints=constraints))


def _set_ecx_percentages(project: Project, percentages: tuple[float, ...]) -> Project:
    # Called only for its validation, which raises InputError.
    get_model_definition(project.model.family_key).with_ecx_parameters(percentages)
    return replace_field(project, "model.ecx_percentages", percentages)


def _set_extra_family(project: Project, title: str, is_included: bool) -> Project:
    family_keys = toggle_item(project.model.extra_family_keys, get_model_definition(title).key, is_included)
    return replace_field(project, "model.extra_family_keys", family_keys)


def _add_family_selector(form: FormBuilder[Project]) -> None:
    _, combo_box = FormBuilder(form.binding, form.panel.add_subpanel(caption_width=0)).add_combo_box(
        "Curve",
        Accessor(lambda project: project.model.family_key, _set_family_key),
        "Automatic keeps the polynomial unless another curve is clearly better. No curve needs starting values.",
        FAMILY_OPTIONS,
    )
    assert isinstance(combo_box, QComboBox)

    def decorate_items() -> None:
        for index, (family_key, _) in enumerate(FAMILY_OPTIONS):
            icon = create_thumbnail_icon(TEXT_ICONS.get(family_key) or _compute_icon_curve(family_key))
            combo_box.setItemIcon(index, icon)
        for definition in MODEL_CATALOG:
            index = combo_box.findText(definition.title)
            combo_box.setItemData(index, format_tooltip(definition.formula), Qt.ItemDataRole.ToolTipRole)

    combo_box.setIconSize(THUMBNAIL_SIZE)
    combo_box.setMaxVisibleItems(len(FAMILY_OPTIONS))
    combo_box.model().rowsInserted.connect(decorate_items)
    # Drawing the icons is deferred, so that it does not delay the tab's first paint.
    QTimer.singleShot(0, combo_box, decorate_items)

    equation_label = create_label(object_name="muted", word_wrap=True)
    equation_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    form.add_row(equation_label)
    observe_value(
        form.binding,
        lambda project: EQUATIONS.get(project.model.family_key, ""),
        partial(set_label_text, equation_label),
    )


def _add_formula_editor(form: FormBuilder[Project]) -> None:
    section = form.add_conditional_section(
        lambda project: project.model.formula or project.model.family_key == FORMULA_KEY
    )
    line_edit = form.create_line_edit(
        "Formula",
        Accessor(lambda project: project.model.formula, _set_formula),
        "A curve in x (or x1, x2, …, or the columns' names). Every other name is a parameter. "
        "It stays a rival when another curve is chosen, until you clear it.",
        placeholder="a*exp(-k*x) + c",
    )
    parameters_label = create_label(object_name="muted", word_wrap=True)
    section.panel.add_rows(line_edit, parameters_label)

    def show_parameters(_: object) -> None:
        try:
            definition = parse_custom_formula(line_edit.text(), form.binding.get_value().predictor_names)
            message = f"Parameters: {', '.join(definition.parameter_names)}"
        except InputError as error:
            message = str(error) if line_edit.text() else ""
        set_label_text(parameters_label, message)

    line_edit.textChanged.connect(show_parameters)
    observe_value(form.binding, lambda project: project.predictor_names, show_parameters)
    observe_value(
        form.binding,
        lambda project: project.model.family_key == FORMULA_KEY and not project.model.formula,
        lambda is_formula_missing: line_edit.setFocus() if is_formula_missing else None,
    )


def _add_reselection_button(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the button that discards the models stored in the project file. It is visible while one of them applies."""
    button = create_button(
        "Select again",
        "Discard the saved model of every group, and select from the data again. You can undo this.",
        partial(controller.apply_edit, "Select again", lambda project: replace(project, saved_selections=())),
    )
    notice = create_box(
        create_label("The model is the one that was saved with the project.", "muted", word_wrap=True), button
    )
    panel.add_row(notice)
    notice.hide()
    controller.subscribe(pipeline.has_stored_model, notice.setVisible, page)


def add_model_family_controls(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the family selector, the formula editor, and a collapsed section for constraints and extra candidates."""
    form = FormBuilder(ProjectBinding(controller), panel)
    _add_family_selector(form)
    _add_formula_editor(form)
    _add_reselection_button(controller, panel, page)
    section = form.add_collapsible_section(
        "Parameters and rivals",
        "Fix or bound the curve's parameters, and add curves to compare.",
        lambda project: project.model.constraints or project.model.ecx_percentages or project.model.extra_family_keys,
    )
    add_constraint_grid(section)
    section.add_line_edit(
        "ECx for x =",
        Accessor(lambda project: project.model.ecx_percentages, _set_ecx_percentages),
        "Also report the doses that give these percentages of the full effect.",
        PERCENT_LIST_CONVERTER,
        placeholder="10, 90",
        visible_if=lambda project: (definition := find_model_definition(project)) and definition.ecx_formula,
    )
    section.add_custom_check_list(
        "Always compare with",
        "Curves that suit the data are scored anyway. Those ticked here are scored whether they suit or not.",
        get_items=lambda _: [definition.title for definition in MODEL_CATALOG],
        get_checked_items=lambda project: [
            definition.title for definition in MODEL_CATALOG if definition.key in project.model.extra_family_keys
        ],
        set_checked=_set_extra_family,
    )

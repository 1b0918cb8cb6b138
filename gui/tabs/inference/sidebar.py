"""The Final model tab's controls: the test set, the intervals, extrapolation, the equation and the report."""

from functools import partial
from typing import get_args

from PySide6.QtWidgets import QWidget

from engine.errors import InputError
from engine.export.code.formatter import CodeLanguage, get_equation_formatter
from engine.settings.project import Project
from engine.settings.view import View
from gui.actions import export_actions
from gui.bindings import ProjectBinding, ViewBinding, observe_value
from gui.controller import PRIORITY_HIGH, Controller
from gui.controls.model_selection_controls import add_predictor_selector, add_test_set_controls
from gui.controls.report_controls import add_report_controls
from gui.widgets.converters import FLOAT_CONVERTER, INTEGER_CONVERTER, PERCENT_CONVERTER
from gui.widgets.factories import create_box, create_button, create_label, set_label_text
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder

EXTRAPOLATION_PERCENTAGES = range(0, 301, 5)


def _has_known_sigma(project: Project) -> bool:
    return project.columns.weighting == "sigma" if project.table else project.simulation.has_weights


def _add_interval_controls(form: FormBuilder[Project]) -> None:
    form.panel.add_heading("Intervals")
    form.add_line_edit(
        "Level", "inference.confidence_level", "How often such an interval holds the true value.", PERCENT_CONVERTER
    )
    form.add_line_edit(
        "Readings",
        "inference.reading_count",
        "How many new readings you average. More narrow the prediction and inverse intervals.",
        INTEGER_CONVERTER,
    )
    form.add_line_edit(
        "Reading's σ",
        "inference.reading_sigma",
        "The standard deviation of a new reading, on the scale of the σ column.",
        FLOAT_CONVERTER.to_optional(),
        placeholder="as the nearest rows",
        visible_if=_has_known_sigma,
    )
    form.add_check_box(
        "σ is absolute",
        "inference.absolute_sigma",
        "Take the σ column as the true noise, instead of scaling it to the residuals.",
        visible_if=_has_known_sigma,
    )


def _add_extrapolation_controls(form: FormBuilder[View]) -> None:
    form.panel.add_heading("Beyond the data")
    slider = form.create_slider(
        "Extend the range",
        "extrapolation_percent",
        "Draws the curve past the data, with the degrees that validate nearly as well. Where they part, trust none.",
        EXTRAPOLATION_PERCENTAGES,
    )
    readout = create_label()
    readout.setFixedWidth(readout.fontMetrics().horizontalAdvance("300% "))
    observe_value(form.binding, lambda view: f"{view.extrapolation_percent}%", readout.setText)
    form.add_row(create_box((slider, 1), readout, is_horizontal=True), "Extend by")
    limit_edit = form.create_line_edit(
        "Extend to",
        "extrapolation_limit_text",
        "Draws the curve as far as this value of x, or this date.",
        placeholder="a value of x",
    )
    form.add_row(limit_edit, "or to")


def _copy_equation(controller: Controller, language: CodeLanguage) -> None:
    try:
        if formatter := controller.get_result(get_equation_formatter):
            inputs_note = "" if language == "LaTeX" else f": {formatter.describe_inputs(language)}"
            code = formatter.generate_code(language, export_actions.get_decimal_separator())
            export_actions.copy_text(controller, code, f"Copied as {language}{inputs_note}.")
    except InputError as error:
        controller.report_error(error)


def _add_copy_buttons(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    panel.add_heading("Copy the equation")
    buttons = [
        create_button(
            language,
            f"Copy the equation as {language}, checked against the fitted curve.",
            partial(_copy_equation, controller, language),
        )
        for language in get_args(CodeLanguage)
    ]
    panel.add_row(create_box(*buttons, is_horizontal=True, spacing=3))
    panel.add_row(note_label := create_label(object_name="muted", word_wrap=True))
    controller.subscribe(
        get_equation_formatter, lambda formatter: set_label_text(note_label, formatter.equation.note), page
    )


def create_sidebar(controller: Controller, page: QWidget) -> FormPanel:
    """Return the controls of the Final model tab."""
    panel = FormPanel()
    form = FormBuilder(ProjectBinding(controller), panel)
    add_test_set_controls(controller, panel, page, status_priority=PRIORITY_HIGH)
    form.add_check_box(
        "Refit on all the simulated rows",
        "inference.refit_simulation",
        "A simulation keeps its training fit unless you ask for this.",
        visible_if=lambda project: not project.table,
    )
    _add_interval_controls(form)
    _add_extrapolation_controls(FormBuilder(ViewBinding(controller), panel))
    panel.add_heading("Show")
    add_predictor_selector(controller, panel)
    form.add_check_box(
        "Residuals in x's units",
        "assay.show_x_residuals",
        "Under Residuals, also show how far the x found from each row's y is from its own.",
        visible_if=lambda project: len(project.predictor_names) == 1,
    )
    _add_copy_buttons(controller, panel, page)
    add_report_controls(controller, panel, page)
    return panel

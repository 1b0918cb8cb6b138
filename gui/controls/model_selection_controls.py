"""The controls for the degree sweep, its plots and the test set that several tabs share."""

import re

from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.data.user_input import parse_number
from engine.errors import InputError
from engine.presentation.model_selection import summaries
from engine.settings.view import View
from gui.bindings import ProjectBinding, ViewBinding
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.views.tab_layout import create_summary_label
from gui.widgets.converters import FLOAT_CONVERTER, INTEGER_CONVERTER, TextConverter
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options
lazy from engine.test_set.seal import TestSetSeal

POINT_CONVERTER = TextConverter[tuple[float, ...]](
    lambda text: tuple(parse_number(token) for token in re.split(";" if ";" in text else ",", text) if token.strip()),
    lambda point: "; ".join(map(FLOAT_CONVERTER.format, point)),
)
"""Coordinates are separated by semicolons, or by commas if the text has no semicolon."""


def add_polynomial_controls(controller: Controller, panel: FormPanel, page: QWidget, *degree_notes: QWidget) -> None:
    """Add the controls for the polynomial family. `degree_notes` go below the maximum degree."""
    form = FormBuilder(ProjectBinding(controller), panel)
    panel.add_heading("Polynomials")
    form.add_line_edit(
        "Top degree",
        "max_degree",
        "The sweep fits every degree up to this one.",
        INTEGER_CONVERTER.to_optional(),
        placeholder="automatic",
    )
    panel.add_rows(*degree_notes)
    section = form.add_collapsible_section(
        "More on polynomials",
        "Force a point, drop products of predictors, or allow any degree.",
        lambda project: project.through_origin or project.model.fixed_point or project.model.is_additive,
    )
    section.add_check_box(
        "Through the origin", "through_origin", "Fit no constant, so that the curve is 0 where every predictor is 0."
    )
    section.add_line_edit(
        "Through",
        "model.fixed_point",
        "A point that the curve must pass through: x and then y, with a semicolon between them.",
        POINT_CONVERTER,
        placeholder="x; y",
    )
    section.add_check_box(
        "No products of predictors",
        "model.is_additive",
        "Each predictor has a curve of its own, and the curves add up.",
        visible_if=lambda project: len(project.predictor_names) > 1,
    )
    section.add_check_box(
        "Skip unsupported degrees",
        "selection.skip_inadmissible",
        "The rules pass over a degree that could swing between the levels of x, or that leaves too few rows.",
        visible_if=lambda project: project.table,
    )
    section.add_row(create_summary_label(controller, summaries.summarize_term_counts, page, priority=PRIORITY_MEDIUM))
    add_predictor_selector(controller, panel)


def add_predictor_selector(controller: Controller, panel: FormPanel) -> None:
    """Add the selector of the predictor on the horizontal axis. It is visible only with several predictors."""
    FormBuilder(ViewBinding(controller), panel).add_combo_box(
        "Plot along",
        "x_axis_predictor",
        "The predictor on the horizontal axis. Curves hold the others at their medians or commonest categories.",
        lambda _: build_name_options(controller.project.predictor_names),
        if_unlisted="select-first",
        visible_if=lambda _: len(controller.project.predictor_names) > 1,
    )


def add_log_scale_check_box(form: FormBuilder[View]) -> list[QWidget]:
    """Add the check box that plots errors on a logarithmic axis, and return its row."""
    return form.add_check_box("Log scale", "is_log_scale", "Shows small and huge errors together.")


def add_test_set_controls(controller: Controller, panel: FormPanel, page: QWidget, status_priority: int) -> None:
    """Add the status of the test set, computed at `status_priority`, and the button that opens it."""
    panel.add_heading("Test set")
    panel.add_row(create_summary_label(controller, summaries.summarize_test_set_status, page, priority=status_priority))
    button = panel.add_button(
        "Open the test set",
        "Fixes the chosen curve, and scores it once on rows that had no say in the choice. This cannot be undone.",
        controller.open_test_set,
        "primary",
    )

    def update_button(seal: TestSetSeal) -> None:
        button.setText(f"Freeze {seal.model_name}, open the test set")
        button.setVisible(seal.can_be_opened)

    controller.subscribe(pipeline.get_seal, update_button, page, PRIORITY_MEDIUM)
    controller.results_changed.connect(
        lambda: button.setEnabled(not isinstance(controller.outcomes.get(pipeline.get_seal), InputError))
    )

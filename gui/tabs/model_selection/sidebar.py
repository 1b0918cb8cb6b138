"""The Degree sweep tab's controls: the model family, the selection rule, the test set and the plotted metric."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.model_selection.criteria import RULE_LABELS, SelectionCriteria
from engine.model_selection.settings import SelectionRule, SelectionSettings
from engine.model_selection.validation_curve import Metric
from engine.models.settings import AUTOMATIC_KEY, POLYNOMIAL_KEY
from engine.presentation.model_selection import summaries
from engine.settings.project import Project
from gui.bindings import ViewBinding, observe_value
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.controls.complexity_slider import ComplexitySlider
from gui.controls.model_controls import add_model_family_controls
from gui.controls.model_selection_controls import (
    add_log_scale_check_box,
    add_polynomial_controls,
    add_test_set_controls,
)
from gui.controls.noise_controls import add_noise_override_controls
from gui.views.tab_layout import create_summary_label
from gui.widgets.factories import create_box, create_label
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.inputs import create_radio_buttons

METRIC_OPTIONS: tuple[tuple[Metric, str, str], ...] = (
    ("mse", "MSE", "Mean squared error."),
    ("rmse", "RMSE", "Root mean squared error, in the units of y."),
    ("r2", "R²", "On held-out rows, the improvement on predicting the training mean. It can be negative."),
)
RULE_TOOLTIPS: frozendict[SelectionRule, str] = frozendict(
    {
        "paired": "The lowest degree whose validation error is not clearly above the best one's, fold by fold.",
        "validation": "The degree that predicts held-out rows best.",
        "one-se": "The lowest degree within one standard error of the best: simpler, and hardly worse.",
        "aicc": "Training error with a penalty for each term, corrected for small samples.",
        "bic": "Like AICc, with a penalty that grows with the number of rows.",
        "f-test": "The lowest degree that no higher one beats significantly. The most reliable for few rows.",
    }
)


def _set_rule(rule: SelectionRule, project: Project) -> Project:
    """Set the selection rule, and release any fixed degree or model."""
    return replace(
        project, selection=SelectionSettings(rule=rule, skip_inadmissible=project.selection.skip_inadmissible)
    )


def _fix_degree(degree: int, project: Project) -> Project:
    """Fix the degree. This also selects the polynomial, unless the family is automatic."""
    model = (
        project.model if project.model.family_key == AUTOMATIC_KEY else project.model.with_family_key(POLYNOMIAL_KEY)
    )
    return replace(project, model=model, selection=project.selection.with_degree(degree))


def _add_rule_buttons(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add a radio button for each selection rule, with the degree that it selects."""

    def select_rule(rule: SelectionRule) -> None:
        controller.apply_edit("Change the rule", partial(_set_rule, rule))
        controller.update_view(degree=None)

    def show_degrees(criteria: SelectionCriteria) -> None:
        for rule, degree_label in degree_labels.items():
            degree_label.setText(f"degree {criteria.degree_by_rule[rule]}")

    buttons = create_radio_buttons(
        panel, [(rule, text, RULE_TOOLTIPS[rule]) for rule, text in RULE_LABELS.items()], select_rule
    )
    degree_labels = {rule: create_label(object_name="muted") for rule in buttons}
    for rule, button in buttons.items():
        panel.add_row(create_box((button, 1), degree_labels[rule], is_horizontal=True))
    controller.subscribe(pipeline.get_criteria, show_degrees, page)
    controller.subscribe(pipeline.get_rule, lambda rule: buttons[rule].setChecked(True), page)


def _add_degree_controls(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the slider for the degree in view, and the button that overrides the rule with that degree."""

    def fix_viewed_degree() -> None:
        if (degree := controller.get_result(pipeline.get_viewed_degree)) is not None:
            controller.apply_edit(f"Choose degree {degree}", partial(_fix_degree, degree))

    def update_button(_: object) -> None:
        degree = controller.get_result(pipeline.get_viewed_degree)
        is_polynomial_selected = not controller.get_result(pipeline.get_selected_candidate)
        is_selected = is_polynomial_selected and degree == controller.get_result(pipeline.get_selected_degree)
        button.setText(f"Degree {degree} is chosen" if is_selected else f"Choose degree {degree} instead")
        button.setEnabled(not is_selected)

    slider = ComplexitySlider(
        panel,
        "Look at any degree's fit. Looking does not choose it, and the test set stays sealed.",
        readout_width=20,
        on_moved=lambda degree: controller.update_view(degree=degree),
    )
    button = panel.add_button(
        "Choose the viewed degree",
        "Overrule the rule with the degree in view. Click a rule to follow it again.",
        fix_viewed_degree,
    )
    controller.subscribe(
        pipeline.get_viewed_degree_and_range, lambda degree_and_range: slider.set_complexity(*degree_and_range), page
    )
    controller.subscribe(pipeline.get_selected_degree, update_button, page)
    controller.subscribe(pipeline.get_viewed_degree, update_button, page)
    controller.subscribe(pipeline.get_selected_candidate, update_button, page, PRIORITY_MEDIUM)


def create_sidebar(controller: Controller, page: QWidget) -> FormPanel:
    """Return the controls of the Degree sweep tab."""
    panel = FormPanel()
    add_model_family_controls(controller, panel, page)
    panel.add_heading("Choose the degree by")
    _add_rule_buttons(controller, panel, page)
    _add_degree_controls(controller, panel, page)
    add_test_set_controls(controller, panel, page, status_priority=PRIORITY_MEDIUM)
    panel.add_heading("Show")
    view_form = FormBuilder(ViewBinding(controller), panel)
    view_form.add_segmented_buttons("Score", "metric", METRIC_OPTIONS)
    (log_scale_box,) = add_log_scale_check_box(view_form)
    observe_value(view_form.binding, lambda view: view.metric != "r2", log_scale_box.setEnabled)
    add_polynomial_controls(
        controller, panel, page, create_summary_label(controller, summaries.summarize_skipped_degrees, page)
    )
    add_noise_override_controls(controller, panel)
    return panel

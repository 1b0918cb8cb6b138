"""The controls for the scales of the fit, the weights and the correlation of the noise."""

from engine.data.column_settings import Weighting
from engine.model_selection.settings import CorrelationMode
from engine.settings.project import Project
from gui.bindings import Accessor, ProjectBinding, replace_field
from gui.controller import Controller
from gui.widgets.factories import create_box
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, Options
from gui.widgets.options import make_column_options

WEIGHTING_OPTIONS: Options[Weighting] = (
    ("auto", "Automatic"),
    ("none", "None"),
    ("sigma", "1/σ², from a column"),
    ("1/x", "1/x"),
    ("1/x2", "1/x²"),
    ("1/y", "1/y"),
    ("1/y2", "1/y²"),
)
CORRELATION_OPTIONS: Options[CorrelationMode] = (
    ("auto", "Automatic"),
    ("replicates", "Replicates only"),
    ("none", "None"),
)
IS_LOG_X = Accessor[Project, bool](
    lambda project: project.columns.x_scale == "log",
    lambda project, is_log: replace_field(project, "columns.x_scale", "log" if is_log else None),
)
IS_LOG_Y = Accessor[Project, bool](
    lambda project: project.columns.y_scale == "log",
    lambda project, is_log: replace_field(project, "columns.y_scale", "log" if is_log else "linear"),
)


def add_scale_controls(form: FormBuilder[Project]) -> None:
    """Add the check boxes that fit in the logarithm of x and of y, side by side."""
    units_note = "Plots and results stay in the file's units."
    log_x_box = form.create_check_box("Log x", IS_LOG_X, f"Fit in the logarithm of x. {units_note}")
    log_y_box = form.create_check_box("Log y", IS_LOG_Y, f"Fit the logarithm of y. {units_note}")
    form.add_row(create_box(log_x_box, log_y_box, None, is_horizontal=True, spacing=12), "Fit on")


def _uses_sigma_columns(project: Project) -> bool:
    return project.columns.weighting == "sigma" or bool(project.columns.x_sigma)


def add_weighting_controls(controller: Controller, panel: FormPanel) -> None:
    """Add the selector of the weights, and those of the uncertainty columns while they are in use."""
    form = FormBuilder(ProjectBinding(controller), panel)
    form.add_combo_box(
        "Weights",
        "columns.weighting",
        "How far each row is trusted. Automatic finds the size of the noise from the residuals.",
        WEIGHTING_OPTIONS,
    )
    form.add_combo_box(
        "σ column",
        "columns.y_sigma",
        "Each row's standard deviation.",
        make_column_options("number"),
        visible_if=_uses_sigma_columns,
    )
    form.add_combo_box(
        "σ of x",
        "columns.x_sigma",
        "Each row's standard uncertainty in x, if x is measured too.",
        make_column_options("number", none_text="x is exact"),
        visible_if=_uses_sigma_columns,
    )


def add_noise_override_controls(controller: Controller, panel: FormPanel) -> None:
    """Add a collapsed section that overrides the automatic noise model. It is visible only for loaded data."""
    form = FormBuilder(ProjectBinding(controller), panel).add_conditional_section(lambda project: project.table)
    section = form.add_collapsible_section("Noise and scales", "Override what was found from the data.")
    add_weighting_controls(controller, section.panel)
    add_scale_controls(section)
    section.add_combo_box(
        "Shared noise",
        "correlation",
        "Which rows may share their noise. Automatic looks among neighbours and replicates, and the intervals allow "
        "for what it finds.",
        CORRELATION_OPTIONS,
    )

"""The buttons that export the report and the workbook, and the controls for the report's contents."""

from functools import partial

from PySide6.QtWidgets import QWidget

from engine.settings.report import OPTIONAL_SECTION_TITLES, OptionalSection, ReportSettings
from gui.actions import export_actions
from gui.bindings import Accessor, ProjectBinding
from gui.controller import Controller
from gui.widgets.factories import create_box, create_button, create_label
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder

REPORT_TOOLTIP = "The answer on page one, then the samples, the method and the history."
SECTION_TOOLTIPS: frozendict[OptionalSection, str] = frozendict(
    {
        "data": "A plot of the data, by their part in the split.",
        "choice": "The sweep over degrees, what each rule picks, and the other curves that were tried.",
        "stability": "How often another sample would give the same choice.",
        "diagnostics": "The residuals, the noise, the most influential rows and the covariance of the parameters.",
        "bias-variance": "The error split into bias, variance and noise.",
        "figures": "The figures that you made on the Figure tab.",
    }
)


def _make_section_accessor(section: OptionalSection) -> Accessor[ReportSettings, bool]:
    """Return the accessor for whether the report includes `section`."""
    return Accessor(
        lambda report: section in report.optional_sections,
        lambda report, is_included: report.with_sections(section) if is_included else report.without_section(section),
    )


def add_report_controls(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the export buttons, and a collapsed section for the analyst, the notes and the optional sections."""
    panel.add_heading("Report")
    export_report = partial(export_actions.export_report, controller, page)
    export_workbook = partial(export_actions.export_workbook, controller, page)
    buttons = (
        create_button("PDF…", REPORT_TOOLTIP, partial(export_report, ".pdf")),
        create_button("HTML…", REPORT_TOOLTIP, partial(export_report, ".html")),
        create_button("Workbook…", "Every table in one Excel workbook, with all its digits.", export_workbook),
    )
    panel.add_row(create_box(*buttons, is_horizontal=True, spacing=3))
    project_form = FormBuilder(ProjectBinding(controller), panel).add_collapsible_section(
        "Add to the report",
        "Your name, your notes, and further sections.",
        lambda project: project.report != ReportSettings(),
    )
    form: FormBuilder[ReportSettings] = project_form.for_field("report")
    form.add_line_edit("Analyst", "analyst", "Your name, for page one and the line to sign on.")
    form.add_line_edit("Notes", "notes", "Anything that a reader should know, such as the instrument or the batch.")
    form.add_row(create_label("Further sections", "muted"))
    for section, title in OPTIONAL_SECTION_TITLES.items():
        form.add_check_box(title, _make_section_accessor(section), SECTION_TOOLTIPS[section])

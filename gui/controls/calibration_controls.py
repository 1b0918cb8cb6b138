"""The controls of a lab run: its columns, its acceptance criteria, and the exclusion of failing standards."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from engine.calibration.settings import CHROMATOGRAPHY_CRITERIA, CRITERIA_PRESET_NAMES, AcceptanceCriteria
from engine.data.sample_types import SAMPLE_TYPE_DISPLAY_NAMES, SAMPLE_TYPES, SampleType, SampleTypeOverride
from engine.formatting import capitalize_first
from engine.presentation.calibration.summaries import (
    MAX_SUGGESTION_COUNT,
    ExclusionSuggestion,
    summarize_calibration_model,
)
from engine.presentation.groups import summaries
from engine.settings.project import Project
from gui.bindings import Accessor, LatestResult, ProjectBinding, ResultAwareBinding, replace_field
from gui.controller import Controller
from gui.controls.report_controls import add_report_controls
from gui.controls.suggestion_buttons import Suggestion, SuggestionButtons
from gui.views.tab_layout import create_summary_label
from gui.widgets.converters import INTEGER_CONVERTER, PERCENT_CONVERTER, TextConverter
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, Options

MAX_SAMPLE_NAME_LENGTH = 24
"""The number of characters of a sample's name that fit on a button."""
ROUNDED_PERCENT_CONVERTER = TextConverter(PERCENT_CONVERTER.parse, lambda fraction: f"{100 * fraction:.3g}%")
ACCEPTANCE_FIELDS = (
    ("Tolerance ±", "tolerance", "How far a standard or a QC may be from its nominal value."),
    ("At the lowest ±", "lloq_tolerance", "The tolerance at the level of the lowest standard."),
    ("At the highest ±", "uloq_tolerance", "The tolerance at the level of the highest standard."),
    (
        "CV",
        "max_cv",
        "The most that a level's replicates may scatter. At the two ends it widens as the tolerance does.",
    ),
    ("Standards", "min_standard_pass_fraction", "The share of the standards that must pass."),
    (
        "Levels",
        "min_passing_level_count",
        "How many levels of standards must pass. One passes if half of its standards do.",
    ),
    ("QCs", "min_qc_pass_fraction", "The share of all the QCs that must pass."),
    ("QCs a level", "min_qc_pass_fraction_per_level", "The share of the QCs that must pass at each level."),
)
"""For each line edit: the label, the field of `AcceptanceCriteria` and the tooltip."""


def _build_column_options(project: Project) -> Options[str | None]:
    return [(None, "Automatic"), ("", "None"), *((column.name, column.title) for column in project.transformed_columns)]


def _add_type_column_selector(form: FormBuilder[Project]) -> None:
    form.add_combo_box(
        "Sample types",
        "assay.type_column",
        "The column that says standard, QC, blank or unknown. Only the standards are fitted.",
        _build_column_options,
    )


def _format_type_labels(sample_type: SampleType, project: Project) -> str:
    """Return the user's labels for `sample_type`, separated by commas."""
    mappings = project.assay.sample_type_mappings
    return ", ".join(mapping.label for mapping in mappings if mapping.sample_type == sample_type)


def _set_type_labels(sample_type: SampleType, project: Project, text: str) -> Project:
    """Map the comma-separated labels in `text`, and no others, to `sample_type`."""
    labels = [label.strip() for label in text.split(",") if label.strip()]
    other_mappings = (
        mapping
        for mapping in project.assay.sample_type_mappings
        if mapping.sample_type != sample_type and mapping.label not in labels
    )
    mappings = (*other_mappings, *(SampleTypeOverride(label, sample_type) for label in labels))
    return replace_field(project, "assay.sample_type_mappings", mappings)


def _add_type_label_edits(form: FormBuilder[Project]) -> None:
    for sample_type, display_name in zip(SAMPLE_TYPES, SAMPLE_TYPE_DISPLAY_NAMES, strict=True):
        form.add_line_edit(
            f"{capitalize_first(display_name)} is",
            Accessor(partial(_format_type_labels, sample_type), partial(_set_type_labels, sample_type)),
            f"The labels that mean “{display_name}”, parted by commas.",
            placeholder="the usual words",
        )


def add_sample_type_controls(form: FormBuilder[Project]) -> None:
    """Add the controls that identify a lab run. The Data tab has them, since the Samples tab is hidden until then."""
    section = form.add_collapsible_section(
        "Lab run",
        "For a lab run: say which rows are standards, QCs, blanks and unknowns.",
        lambda project: project.assay.type_column,
    )
    _add_type_column_selector(section)
    _add_type_label_edits(section)


def _add_assay_column_controls(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the selectors of the columns that hold the sample types, names and dilution factors."""
    panel.add_heading("Columns")
    panel.add_row(create_summary_label(controller, summaries.summarize_sample_columns_for_view, page))
    form = FormBuilder(ProjectBinding(controller), panel)
    _add_type_column_selector(form)
    form.add_combo_box(
        "Names",
        "assay.name_column",
        "The column of sample names. Unknowns of one name are replicates.",
        _build_column_options,
    )
    form.add_combo_box(
        "Dilutions",
        "assay.dilution_column",
        "The column of factors that the results are multiplied by.",
        _build_column_options,
    )
    section = form.add_collapsible_section(
        "Other words for types",
        "Say what the labels in the column of sample types mean, where they are not the usual words.",
        lambda project: project.assay.sample_type_mappings,
    )
    _add_type_label_edits(section)


def _add_exclusion_buttons(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add a button for each failing standard whose exclusion is suggested."""
    suggestion_buttons = SuggestionButtons(MAX_SUGGESTION_COUNT)
    panel.add_rows(*suggestion_buttons.buttons)

    def exclude_standard(suggestion: ExclusionSuggestion, displayed: tuple[ExclusionSuggestion, ...]) -> None:
        # The buttons of the previous fit stay on screen until the new suggestions arrive, and must do nothing.
        if controller.get_result(summaries.get_exclusion_suggestions_for_view) == displayed:
            controller.apply_edit(
                f"Exclude {suggestion.sample_name}",
                lambda project: replace(project, exclusions=(*project.exclusions, suggestion.exclusion)),
            )

    def show_suggestions(suggestions: tuple[ExclusionSuggestion, ...]) -> None:
        suggestion_buttons.set_suggestions(
            Suggestion(
                name=f"Exclude {suggestion.sample_name}",
                text=f"Exclude {suggestion.sample_name[:MAX_SAMPLE_NAME_LENGTH]} {suggestion.accuracy_text}",
                tooltip=f"Refit without it, and record that it {suggestion.exclusion.reason}.",
                on_accept=partial(exclude_standard, suggestion, suggestions),
            )
            for suggestion in suggestions
        )

    controller.subscribe(summaries.get_exclusion_suggestions_for_view, show_suggestions, page)


def _add_criteria_edits(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add a line edit for each criterion. Until one is edited, they show the default preset for the fitted model."""
    default_criteria = LatestResult(controller, summaries.get_default_criteria_for_view, CHROMATOGRAPHY_CRITERIA, page)
    effective_criteria = Accessor[Project, AcceptanceCriteria](
        lambda project: project.assay.acceptance_criteria or default_criteria.value,
        lambda project, criteria: replace_field(project, "assay.acceptance_criteria", criteria),
    )
    binding = ResultAwareBinding(ProjectBinding(controller), default_criteria)
    form = FormBuilder(binding, panel).for_field(effective_criteria)
    for label, field_name, tooltip in ACCEPTANCE_FIELDS:
        converter = INTEGER_CONVERTER if field_name == "min_passing_level_count" else ROUNDED_PERCENT_CONVERTER
        form.add_line_edit(label, field_name, tooltip, converter)


def _add_acceptance_controls(controller: Controller, panel: FormPanel, page: QWidget) -> None:
    """Add the selector of the ICH M10 preset, the suggested exclusions, and a collapsed section for the criteria."""
    panel.add_heading("Acceptance")
    form = FormBuilder(ProjectBinding(controller), panel)
    form.add_combo_box(
        "Assay",
        "assay.acceptance_criteria",
        "ICH M10's limits for a kind of assay. Automatic takes ligand binding for a sigmoid, and else chromatography.",
        [(None, "Automatic"), *((criteria, name.capitalize()) for criteria, name in CRITERIA_PRESET_NAMES.items())],
        if_unlisted=lambda _: "Your own",
    )
    _add_exclusion_buttons(controller, panel, page)
    section = form.add_collapsible_section(
        "Edit the limits",
        "The tolerances, and how many standards and QCs must meet them.",
        expand_if=lambda project: project.assay.acceptance_criteria not in (None, *CRITERIA_PRESET_NAMES),
    )
    _add_criteria_edits(controller, section.panel, page)


def create_samples_sidebar(controller: Controller, page: QWidget, *, is_single_group: bool) -> FormPanel:
    """Return the controls of the Samples tab. For a single group, they include a summary of its curve."""
    panel = FormPanel()
    _add_acceptance_controls(controller, panel, page)
    if is_single_group:
        panel.add_heading("Curve")
        panel.add_row(create_summary_label(controller, summarize_calibration_model, page))
    panel.add_heading("Limits of detection")
    FormBuilder(ProjectBinding(controller), panel).add_line_edit(
        "Error rate",
        "assay.alpha",
        "How often a blank is found above the decision limit, and a sample at the detection limit below it.",
        PERCENT_CONVERTER,
    )
    _add_assay_column_controls(controller, panel, page)
    add_report_controls(controller, panel, page)
    return panel

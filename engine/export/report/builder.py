"""Assembly of the report: metadata, results, samples, method, signatures and the optional sections.

With groups, an overview comes first, and then the same sections for each group.
"""

from dataclasses import replace

from engine import __version__, pipeline
from engine.export.report import contents
from engine.export.report.html_elements import (
    ReportDocument,
    ReportImage,
    render_heading,
    render_metadata_table,
    render_paragraph,
    render_signature_lines,
    render_status_banner,
)
from engine.export.report.metadata import format_current_time, list_dataset_metadata, list_source_metadata
from engine.export.report.sections import (
    MAIN_FIGURE_OPTIONS,
    MAX_AUDIT_ROW_COUNT,
    ReportElements,
    build_optional_sections,
    build_report_images,
    build_required_sections,
    build_titled_section,
    render_summaries,
    render_tables,
)
from engine.pipeline.context import Context, Evaluator
from engine.plotting.grid import resolve_figure_options
from engine.presentation.figures.panels import build_figure_grid
from engine.presentation.groups import plots, summaries, tables
from engine.settings.project import Project
from engine.settings.report import OPTIONAL_SECTION_TITLES

MAX_REPORTED_GROUP_COUNT = 31
"""With more groups than a month of daily runs, the report has only the overview."""


def _build_data_preparation_elements(evaluator: Evaluator) -> ReportElements:
    yield render_paragraph(" ".join(pipeline.get_full_table(evaluator).notes))
    yield from render_tables(evaluator, *contents.DATA_PREPARATION_TABLES)


def _build_signature_section(project: Project) -> ReportElements:
    return [
        render_paragraph(project.note, is_muted=True),
        render_heading("Signatures"),
        render_signature_lines([f"Analyst: {project.report.analyst}".removesuffix(": "), "Reviewer"]),
    ]


def _build_single_fit_body(evaluator: Evaluator) -> ReportElements:
    return [
        *build_required_sections(evaluator, _build_data_preparation_elements(evaluator)),
        *_build_signature_section(evaluator.request.project),
        *build_optional_sections(evaluator),
    ]


def _build_group_overview(evaluator: Evaluator) -> ReportElements:
    headline = contents.join_summaries(evaluator, summaries.summarize_group_overview)
    yield render_status_banner(headline, is_failure=not pipeline.are_all_runs_accepted(evaluator))
    yield render_summaries(evaluator, summaries.summarize_group_overview_notes)
    yield from build_report_images(evaluator, plots.plot_group_fits, options=MAIN_FIGURE_OPTIONS)
    yield from render_tables(evaluator, tables.tabulate_group_overview)
    if contents.should_compare_groups(evaluator):
        yield render_heading("Comparison")
        yield render_summaries(evaluator, *contents.GROUP_COMPARISON_SUMMARIES)
        yield from render_tables(evaluator, *contents.GROUP_COMPARISON_TABLES)
    if pipeline.get_timeline(evaluator):
        yield render_heading("Drift")
        yield render_summaries(evaluator, *contents.DRIFT_SUMMARIES)
        yield from build_report_images(evaluator, plots.plot_control_chart)
        yield from render_tables(evaluator, tables.tabulate_drift)


def _build_grouped_body(evaluator: Evaluator) -> ReportElements:
    yield from _build_group_overview(evaluator)
    groups = pipeline.get_fitted_group_names(evaluator)
    if len(groups) > MAX_REPORTED_GROUP_COUNT:
        yield render_paragraph(
            f"The workbook has the results of each of the {len(groups):,} groups. Pick one for its report."
        )
        groups = ()
    data_preparation = [
        *_build_data_preparation_elements(evaluator),
        *render_tables(evaluator, tables.tabulate_grouped_omitted_rows, max_row_count=MAX_AUDIT_ROW_COUNT),
    ]
    yield from build_titled_section("Preparation of the data", data_preparation)
    yield from _build_signature_section(evaluator.request.project)
    for group in groups:
        group_evaluator = evaluator.for_group(group)
        yield render_heading(group, level=1, has_page_break=True)
        yield render_metadata_table(list_dataset_metadata(group_evaluator))
        yield from build_required_sections(group_evaluator)
        yield from build_optional_sections(group_evaluator)


def _build_figures_section(evaluator: Evaluator) -> ReportElements:
    """Yield the figures that are saved in the project, if the report settings request them."""
    project = evaluator.request.project
    if "figures" in project.report.optional_sections and project.appearance.figure_layouts:
        yield render_heading(OPTIONAL_SECTION_TITLES["figures"])
        for layout in project.appearance.figure_layouts:
            options = replace(resolve_figure_options(layout), file_format="png", dpi=300)
            yield render_heading(layout.name, level=3)
            yield ReportImage(build_figure_grid(Context(evaluator), layout), options, layout.name)


def build_report(evaluator: Evaluator) -> ReportDocument:
    """Return the report on the group in view, or on all groups. Its figures are not yet rendered."""
    report_settings, timestamp = evaluator.request.project.report, format_current_time()
    subject = pipeline.get_full_table(evaluator).name + (f": {evaluator.group}" if evaluator.group else "")
    user_items = ("Analyst", report_settings.analyst), ("Notes", report_settings.notes)
    build_body = _build_grouped_body if pipeline.is_all_groups_view(evaluator) else _build_single_fit_body
    elements = (
        render_heading(subject, level=1),
        render_paragraph(f"Report by Polysweep {__version__}, {timestamp}", is_muted=True),
        render_metadata_table([*list_source_metadata(evaluator), *list_dataset_metadata(evaluator), *user_items]),
        *build_body(evaluator),
        *_build_figures_section(evaluator),
    )
    return ReportDocument(f"Polysweep report: {subject}", f"{subject}, {timestamp}", elements)

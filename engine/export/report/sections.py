"""The sections of a report that describe one fit."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from engine import pipeline
from engine.errors import InputError
from engine.export.code.formatter import get_equation_formatter
from engine.export.report import contents, tables
from engine.export.report.contents import TableNode, join_summaries
from engine.export.report.html_elements import (
    CONTENT_WIDTH_MM,
    MAX_TABLE_ROW_COUNT,
    ReportElement,
    ReportImage,
    render_equation,
    render_heading,
    render_paragraph,
    render_status_banner,
    render_table,
)
from engine.export.report.methods import summarize_methods
from engine.graph.node import Node
from engine.pipeline.context import Context, Evaluator
from engine.presentation.bias_variance.family_plots import plot_bias_variance_by_family
from engine.presentation.bias_variance.plots import plot_bias_variance
from engine.presentation.bias_variance.summaries import summarize_bias_variance, summarize_bias_variance_notes
from engine.presentation.bias_variance.tables import tabulate_bias_variance
from engine.presentation.calibration.plots import plot_accuracy
from engine.presentation.calibration.summaries import (
    summarize_detection_limits,
    summarize_run_acceptance,
    summarize_sample_columns,
)
from engine.presentation.calibration.tables import tabulate_detection_limits, tabulate_replicate_means
from engine.presentation.data.tables import tabulate_omitted_rows
from engine.presentation.figures import catalog
from engine.presentation.figures.panels import build_figure_grid
from engine.presentation.file_names import PlotNode
from engine.presentation.inference.plots import plot_final_model, plot_predicted_vs_observed
from engine.presentation.inference.predictions import tabulate_back_calculated_standards
from engine.presentation.inference.summaries import (
    summarize_model_comparison,
    summarize_selected_model,
    summarize_selection_notes,
)
from engine.presentation.inference.tables import tabulate_coefficients, tabulate_covariance
from engine.presentation.model_selection.plots import plot_validation_curve
from engine.presentation.model_selection.summaries import (
    summarize_degree_stability,
    summarize_family_stability,
    summarize_split,
)
from engine.settings.appearance import FigureLayout, FigureOptions, FigurePanel
from engine.settings.report import OPTIONAL_SECTION_TITLES, OptionalSection

type ReportElements = Iterable[ReportElement]

DEFAULT_FIGURE_OPTIONS = FigureOptions(
    file_format="png", width_mm=CONTENT_WIDTH_MM, height_mm=56, dpi=200, font_size=8, has_title=True
)
MAIN_FIGURE_OPTIONS = replace(DEFAULT_FIGURE_OPTIONS, height_mm=90, has_title=False)
MAX_STANDARD_ROW_COUNT, MAX_AUDIT_ROW_COUNT = 100, 200
"""The rows listed of the back-calculated standards, and of the omitted rows and the exposure log."""
MAX_COVARIANCE_PARAMETER_COUNT = 8
"""The covariance matrix of a model with more parameters is only in the workbook."""


def render_summaries(evaluator: Evaluator, *summary_nodes: Node[str]) -> str:
    """Render the results of `summary_nodes` as one paragraph."""
    return render_paragraph(join_summaries(evaluator, *summary_nodes))


def render_tables(
    evaluator: Evaluator, *table_nodes: TableNode, max_row_count: int = MAX_TABLE_ROW_COUNT
) -> ReportElements:
    """Render the first `max_row_count` rows of each of `table_nodes` that applies to the data."""
    return (render_table(table, max_row_count) for table in contents.iterate_available_tables(evaluator, table_nodes))


def build_report_images(
    evaluator: Evaluator, *plots: PlotNode, options: FigureOptions = DEFAULT_FIGURE_OPTIONS
) -> ReportElements:
    """Yield an image for each of `plots` that applies to the data."""
    return (ReportImage(chart, options, chart.title) for _, chart in catalog.iterate_available_charts(evaluator, plots))


def build_titled_section(title: str, elements: ReportElements) -> ReportElements:
    """Return `elements` under a heading, or nothing if they are all empty."""
    nonempty_elements = list(filter(None, elements))
    return [render_heading(title), *nonempty_elements] if nonempty_elements else []


def _build_fit_image(evaluator: Evaluator) -> ReportImage:
    """Return the fit above its residuals. A model of several predictors is plotted as predicted against observed."""
    has_one_predictor = len(pipeline.get_dataset(evaluator).predictors) == 1
    should_plot_curve = has_one_predictor or evaluator.get_outcome(plot_predicted_vs_observed) is None
    plot = plot_final_model if should_plot_curve else plot_predicted_vs_observed
    layout = FigureLayout(panels=(FigurePanel(plot.key, has_residual_plot=True),), options=MAIN_FIGURE_OPTIONS)
    return ReportImage(build_figure_grid(Context(evaluator), layout), layout.options, "The fitted curve and the data")


def _build_equation_elements(evaluator: Evaluator) -> ReportElements:
    if not pipeline.get_fit_result(evaluator).model.family.capabilities.has_equation:
        return
    formatter = get_equation_formatter(evaluator)
    if formatter.equation.note:
        yield render_heading("Equation, in the form to calculate with", level=3)
    yield render_equation(formatter.html)
    yield render_paragraph(formatter.equation.note, is_muted=True)
    if pieces := tables.tabulate_spline_pieces(evaluator):
        yield render_paragraph(f"The workbook lists the spline's {pieces.row_count} pieces.", is_muted=True)


def _should_list_samples(evaluator: Evaluator) -> bool:
    """Return whether the data are an assay run. Standards alone are one only if they have an acceptance verdict."""
    return pipeline.has_samples(evaluator) and (
        pipeline.has_verdict(evaluator) or pipeline.get_sample_entries(evaluator).has_non_standard_samples
    )


def _build_results_section(evaluator: Evaluator) -> ReportElements:
    """Yield a banner with the run's acceptance, or else with the selected model, and then the final model."""
    is_accepted = pipeline.is_run_accepted(evaluator)
    headline = summarize_selected_model if is_accepted is None else summarize_run_acceptance
    yield render_status_banner(join_summaries(evaluator, headline), is_failure=is_accepted is False)
    summaries = contents.OUTLIER_SUMMARIES + (
        contents.CALIBRATION_SUMMARIES if _should_list_samples(evaluator) else (summarize_detection_limits,)
    )
    yield render_summaries(evaluator, *(summary for summary in summaries if summary is not headline))
    yield render_heading("Final model")
    yield _build_fit_image(evaluator)
    yield from _build_equation_elements(evaluator)
    yield from render_tables(evaluator, tabulate_coefficients)
    yield render_summaries(evaluator, *(summary for summary in contents.MODEL_SUMMARIES if summary is not headline))


def _build_samples_section(evaluator: Evaluator) -> ReportElements:
    """Yield the samples of an assay run, or else the back-calculated standards, and then the requested predictions."""
    if _should_list_samples(evaluator):
        yield render_heading("Samples", has_page_break=True)
        yield render_summaries(evaluator, summarize_sample_columns)
        yield from render_tables(
            evaluator, tabulate_replicate_means, tables.tabulate_condensed_samples, *contents.CALIBRATION_TABLES
        )
        yield from build_report_images(evaluator, plot_accuracy)
    else:
        yield from render_tables(
            evaluator,
            tabulate_back_calculated_standards,
            tabulate_detection_limits,
            max_row_count=MAX_STANDARD_ROW_COUNT,
        )
    for outcome in map(evaluator.get_outcome, contents.PREDICTION_TABLES):
        yield render_paragraph(str(outcome)) if isinstance(outcome, InputError) else render_table(outcome)


def build_required_sections(evaluator: Evaluator, data_preparation: ReportElements = ()) -> ReportElements:
    """Return the results, the samples and the method. `data_preparation` follows the methods paragraph."""
    return [
        *_build_results_section(evaluator),
        *_build_samples_section(evaluator),
        render_heading("Method"),
        render_paragraph(summarize_methods(evaluator)),
        *data_preparation,
        *render_tables(
            evaluator, tabulate_omitted_rows, tables.tabulate_exposure_log, max_row_count=MAX_AUDIT_ROW_COUNT
        ),
    ]


def _build_data_section(evaluator: Evaluator) -> ReportElements:
    return [render_summaries(evaluator, summarize_split), *build_report_images(evaluator, *catalog.DATA_PLOTS)]


def _build_model_selection_section(evaluator: Evaluator) -> ReportElements:
    return [
        render_summaries(evaluator, summarize_selected_model, summarize_selection_notes, summarize_model_comparison),
        *build_report_images(evaluator, plot_validation_curve, *catalog.MODEL_COMPARISON_PLOTS),
        *render_tables(evaluator, *contents.MODEL_SELECTION_TABLES),
    ]


def _build_stability_section(evaluator: Evaluator) -> ReportElements:
    return [
        render_summaries(evaluator, summarize_degree_stability, summarize_family_stability),
        *build_report_images(evaluator, *catalog.STABILITY_PLOTS),
    ]


def _build_diagnostics_section(evaluator: Evaluator) -> ReportElements:
    yield from build_report_images(evaluator, *catalog.DIAGNOSTIC_PLOTS, *catalog.NOISE_PLOTS)
    has_covariance = len(pipeline.get_fit_result(evaluator).parameters.names) <= MAX_COVARIANCE_PARAMETER_COUNT
    table_nodes = (table for table in contents.DIAGNOSTIC_TABLES if has_covariance or table is not tabulate_covariance)
    yield from render_tables(evaluator, *table_nodes)


def _build_bias_variance_section(evaluator: Evaluator) -> ReportElements:
    return [
        render_paragraph("This section explains the error. It had no part in the choice of the curve.", is_muted=True),
        render_summaries(evaluator, summarize_bias_variance, summarize_bias_variance_notes),
        *build_report_images(evaluator, plot_bias_variance, plot_bias_variance_by_family),
        *render_tables(evaluator, tabulate_bias_variance),
    ]


OPTIONAL_SECTION_BUILDERS: frozendict[OptionalSection, Callable[[Evaluator], ReportElements]] = frozendict(
    {
        "data": _build_data_section,
        "choice": _build_model_selection_section,
        "stability": _build_stability_section,
        "diagnostics": _build_diagnostics_section,
        "bias-variance": _build_bias_variance_section,
    }
)
"""Lacks "figures", which belongs to the project and not to one fit."""


def build_optional_sections(evaluator: Evaluator) -> ReportElements:
    """Yield the sections that the report settings request, except those that have no content."""
    for section in evaluator.request.project.report.optional_sections:
        if build_section := OPTIONAL_SECTION_BUILDERS.get(section):
            yield from build_titled_section(OPTIONAL_SECTION_TITLES[section], build_section(evaluator))

"""The summaries and tables that the report and the workbook share, and the sheets of the workbook."""

from collections.abc import Iterable, Iterator

from engine import __version__, pipeline
from engine.export.code.formatter import format_equation_text
from engine.export.report import tables
from engine.export.report.metadata import MetadataItem, format_current_time, list_dataset_metadata, list_source_metadata
from engine.export.report.methods import summarize_methods
from engine.formatting import join_sentences
from engine.graph.node import Node
from engine.pipeline.context import Evaluator
from engine.presentation.bias_variance.tables import tabulate_bias_variance
from engine.presentation.calibration.summaries import (
    summarize_detection_limits,
    summarize_run_acceptance,
    summarize_run_notes,
)
from engine.presentation.calibration.tables import (
    tabulate_accuracy_by_level,
    tabulate_detection_limits,
    tabulate_replicate_means,
    tabulate_samples,
)
from engine.presentation.data.tables import tabulate_omitted_rows
from engine.presentation.groups.summaries import (
    summarize_drift,
    summarize_drift_notes,
    summarize_group_comparison,
    summarize_group_comparison_notes,
    summarize_group_overview,
    summarize_group_overview_notes,
)
from engine.presentation.groups.tables import (
    build_concatenated_table_node,
    tabulate_contrasts,
    tabulate_drift,
    tabulate_group_overview,
    tabulate_grouped_omitted_rows,
    tabulate_grouped_parameters,
    tabulate_nested_f_tests,
)
from engine.presentation.inference.predictions import tabulate_back_calculated_standards
from engine.presentation.inference.summaries import (
    summarize_fit_notes,
    summarize_goodness_of_fit,
    summarize_outlier_effect,
    summarize_outliers,
    summarize_residual_pattern,
    summarize_selected_model,
)
from engine.presentation.inference.tables import tabulate_coefficients, tabulate_covariance, tabulate_influential_rows
from engine.presentation.model_selection.comparison_plots import tabulate_model_comparison
from engine.presentation.model_selection.tables import tabulate_selection_rules, tabulate_sweep_criteria
from engine.presentation.noise.tables import tabulate_weighting_comparison
from engine.presentation.result_table import ResultColumn, ResultTable

type TableNode = Node[ResultTable | None]
type TableNodes = tuple[TableNode, ...]

MODEL_SUMMARIES = summarize_selected_model, summarize_goodness_of_fit, summarize_residual_pattern, summarize_fit_notes
OUTLIER_SUMMARIES = summarize_outliers, summarize_outlier_effect
CALIBRATION_SUMMARIES = summarize_run_acceptance, summarize_run_notes, summarize_detection_limits
GROUP_COMPARISON_SUMMARIES = summarize_group_comparison, summarize_group_comparison_notes
DRIFT_SUMMARIES = summarize_drift, summarize_drift_notes

GROUP_COMPARISON_TABLES: TableNodes = tabulate_nested_f_tests, tabulate_contrasts
CALIBRATION_TABLES: TableNodes = tabulate_accuracy_by_level, tabulate_detection_limits
PREDICTION_TABLES: TableNodes = tables.tabulate_requested_predictions, tables.tabulate_requested_inverse_predictions
MODEL_SELECTION_TABLES: TableNodes = tabulate_sweep_criteria, tabulate_selection_rules, tabulate_model_comparison
DIAGNOSTIC_TABLES: TableNodes = tabulate_weighting_comparison, tabulate_influential_rows, tabulate_covariance
DATA_PREPARATION_TABLES: TableNodes = tables.tabulate_source_files, tables.tabulate_transform_log


def join_summaries(evaluator: Evaluator, *summary_nodes: Node[str]) -> str:
    """Join the distinct results of `summary_nodes`. A node that raises `InputError` contributes its message."""
    return join_sentences(*dict.fromkeys(str(evaluator.get_outcome(summary_node)) for summary_node in summary_nodes))


def iterate_available_tables(evaluator: Evaluator, table_nodes: Iterable[TableNode]) -> Iterator[ResultTable]:
    """Yield the result of each of `table_nodes` that applies to the data and has rows."""
    outcomes = map(evaluator.get_outcome, table_nodes)
    return (outcome for outcome in outcomes if isinstance(outcome, ResultTable) and outcome.row_count)


def should_compare_groups(evaluator: Evaluator) -> bool:
    """Return whether the records include the comparison of groups.

    The analytes or days of a lab run are compared only if the user set shared parameters or a reference group.
    """
    grouping = evaluator.request.project.grouping
    return len(pipeline.get_fitted_group_names(evaluator)) > 1 and bool(
        grouping.shared_parameters or grouping.reference_group or not pipeline.get_full_sample_types(evaluator)
    )


def _build_summary_table(evaluator: Evaluator, result_items: Iterable[MetadataItem]) -> ResultTable:
    """Return the workbook's first sheet: the metadata, with `result_items` after those of the data."""
    report_settings = evaluator.request.project.report
    items = [
        *list_source_metadata(evaluator),
        *list_dataset_metadata(evaluator),
        *result_items,
        ("Analyst", report_settings.analyst),
        ("Notes", report_settings.notes),
        ("Written", f"{format_current_time()}, by Polysweep {__version__}"),
    ]
    names, texts = zip(*((name, text) for name, text in items if text), strict=True)
    return ResultTable("Summary", [ResultColumn("Item", names), ResultColumn("Value", texts)])


def _list_fit_table_nodes(evaluator: Evaluator) -> list[TableNode]:
    """Return the tables about one fit that follow its parameters in the workbook."""
    has_bias_variance = "bias-variance" in evaluator.request.project.report.optional_sections
    return [
        tables.tabulate_spline_pieces,
        tabulate_samples,
        tabulate_replicate_means,
        *CALIBRATION_TABLES,
        *PREDICTION_TABLES,
        tabulate_back_calculated_standards,
        *MODEL_SELECTION_TABLES,
        *DIAGNOSTIC_TABLES,
        *([tabulate_bias_variance] if has_bias_variance else []),
        tables.tabulate_exposure_log,
    ]


def _collect_grouped_tables(evaluator: Evaluator) -> list[ResultTable]:
    """Return the sheets for all groups. Each per-group table becomes one sheet, with a column for the group."""
    has_comparison = should_compare_groups(evaluator)
    result_items = [
        ("Verdict", join_summaries(evaluator, summarize_group_overview, summarize_group_overview_notes)),
        ("Comparison", join_summaries(evaluator, *GROUP_COMPARISON_SUMMARIES) if has_comparison else ""),
        ("Drift", join_summaries(evaluator, *DRIFT_SUMMARIES) if pipeline.get_timeline(evaluator) else ""),
    ]
    table_nodes = [
        tabulate_group_overview,
        tabulate_grouped_parameters,
        *(GROUP_COMPARISON_TABLES if has_comparison else ()),
        tabulate_drift,
        *map(build_concatenated_table_node, [tables.tabulate_equation, *_list_fit_table_nodes(evaluator)]),
        *DATA_PREPARATION_TABLES,
        tabulate_grouped_omitted_rows,
    ]
    return [_build_summary_table(evaluator, result_items), *iterate_available_tables(evaluator, table_nodes)]


def collect_workbook_tables(evaluator: Evaluator) -> list[ResultTable]:
    """Return the workbook's sheets in order: a summary, and then every table that applies to the data in view."""
    if pipeline.is_all_groups_view(evaluator):
        return _collect_grouped_tables(evaluator)
    result_items = [
        ("Verdict", join_summaries(evaluator, *CALIBRATION_SUMMARIES, *OUTLIER_SUMMARIES)),
        ("Curve", join_summaries(evaluator, *MODEL_SUMMARIES)),
        ("Equation", "\n".join(format_equation_text(evaluator)).strip()),
        ("Method", summarize_methods(evaluator)),
    ]
    table_nodes = (
        tabulate_coefficients,
        *_list_fit_table_nodes(evaluator),
        *DATA_PREPARATION_TABLES,
        tabulate_omitted_rows,
    )
    return [_build_summary_table(evaluator, result_items), *iterate_available_tables(evaluator, table_nodes)]

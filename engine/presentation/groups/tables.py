"""Tables of all groups together: concatenated per-group tables, an overview, comparisons and drift."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress

import numpy as np

from engine import pipeline
from engine.formatting import capitalize_first, join_sentences, join_with_and
from engine.graph.node import Node, node
from engine.groups.control_chart import find_significant_drifts
from engine.inference.result import FitResult
from engine.pipeline.context import Context, read_confidence_level
from engine.presentation.calibration.summaries import summarize_run_acceptance
from engine.presentation.calibration.tables import get_sample_result_columns, tabulate_samples
from engine.presentation.data.tables import build_omitted_rows_table, tabulate_omitted_rows
from engine.presentation.groups.accessors import (
    format_grouping_title,
    get_fit_results,
    get_group_names,
)
from engine.presentation.inference.summaries import summarize_outliers, summarize_residual_pattern
from engine.presentation.inference.tables import build_interval_columns, format_confidence_level, tabulate_coefficients
from engine.presentation.result_table import CellValue, ResultColumn, ResultTable

ACCEPTANCE_LABELS = frozendict({True: "passes", False: "fails", None: ""})
"""The label for each result of `is_run_accepted`."""


def _concatenate_column(template: ResultColumn, tables: Mapping[str, ResultTable]) -> ResultColumn:
    """Return `template` with the values of the column of that name in each of `tables`, or blanks where it has none."""
    blank = "" if template.is_text else np.nan
    parts = [
        {column.name: column for column in table.columns}.get(template.name)
        or ResultColumn(template.name, [blank] * table.row_count, significant_digits=1)
        for table in tables.values()
    ]
    if not isinstance(digits := template.significant_digits, int):
        digits = [part.get_significant_digits(index) for part in parts for index in range(len(part.values))]
    return replace(template, values=[value for part in parts for value in part.values], significant_digits=digits)


def _concatenate_tables(context: Context, tables: Mapping[str, ResultTable]) -> ResultTable:
    """Stack `tables`, which are keyed by group name, matching their columns by name.

    A column of group names comes first, and replaces any other column with the same values.
    """
    group_names = [name for name, table in tables.items() for _ in range(table.row_count)]
    templates = {column.name: column for table in tables.values() for column in table.columns}
    columns = [
        column
        for template in templates.values()
        if (column := _concatenate_column(template, tables)).values != group_names
    ]
    heading = format_grouping_title(context)
    group_column = ResultColumn("Group" if any(column.name == heading for column in columns) else heading, group_names)
    row_masks = [
        np.zeros(table.row_count, bool) if table.flagged_row_mask is None else table.flagged_row_mask
        for table in tables.values()
    ]
    return ResultTable(
        next(iter(tables.values())).title, [group_column, *columns], flagged_row_mask=np.concatenate(row_masks)
    )


@cache
def build_concatenated_table_node(table_node: Node[ResultTable | None]) -> Node[ResultTable | None]:
    """Return the node that stacks the results of `table_node` for all groups. It gives None if all are empty."""

    def tabulate_all_groups(context: Context) -> ResultTable | None:
        tables = {
            name: table for name, table in pipeline.map_groups(context, table_node).items() if table and table.row_count
        }
        return _concatenate_tables(context, tables) if tables else None

    return Node(tabulate_all_groups, key=f"all_{table_node.key}")


@node(key="results_table")
def tabulate_sample_results(context: Context) -> ResultTable | None:
    """Tabulate the results for the samples of one group, without the columns of the source file."""
    return ResultTable("Samples", get_sample_result_columns(context)) if pipeline.has_samples(context) else None


@node(key="parameters_table")
def tabulate_parameters(context: Context) -> ResultTable | None:
    """Tabulate the parameters of one group, under headings that are the same for every model family."""
    if not (table := tabulate_coefficients(context)):
        return None
    name_column, value_column, *other_columns = table.columns
    return ResultTable(
        "Parameters", [replace(name_column, name="Parameter"), replace(value_column, name="Value"), *other_columns]
    )


tabulate_grouped_parameters = build_concatenated_table_node(tabulate_parameters)
tabulate_grouped_samples = build_concatenated_table_node(tabulate_samples)


@node(key="all_left_out")
def tabulate_grouped_omitted_rows(context: Context) -> ResultTable:
    """Tabulate the lines that the reader skipped, which belong to no group, and then each group's omitted rows."""
    skipped_table = build_omitted_rows_table(pipeline.get_full_table(context).skipped_rows)
    return _concatenate_tables(context, {"": skipped_table} | pipeline.map_groups(context, tabulate_omitted_rows))


tabulate_omitted_rows_for_view = pipeline.make_group_switch(tabulate_omitted_rows, tabulate_grouped_omitted_rows)


@node
def summarize_group_warnings(context: Context) -> str:
    """Return the notes on outliers, run acceptance and residual patterns for one group's row of the overview."""
    acceptance_text = "" if pipeline.is_run_accepted(context) is None else summarize_run_acceptance(context)
    return join_sentences(summarize_outliers(context), acceptance_text, summarize_residual_pattern(context))


def _build_overview_column(
    group_names: Sequence[str],
    heading: str,
    values_by_group: Mapping[str, CellValue],
    description: str = "",
    significant_digits: int = 4,
) -> ResultColumn:
    """Return a column with a cell for each of `group_names`, which is blank if `values_by_group` has no value."""
    blank = "" if isinstance(next(iter(values_by_group.values()), ""), str) else np.nan
    return ResultColumn(
        heading, [values_by_group.get(name, blank) for name in group_names], description, significant_digits
    )


def _iterate_parameter_columns(
    group_names: Sequence[str], fit_results: Mapping[str, FitResult]
) -> Iterator[ResultColumn]:
    """Yield a column of estimates and a column of standard errors for each parameter that any group has."""
    values, errors = defaultdict[str, dict[str, float]](dict), defaultdict[str, dict[str, float]](dict)
    for name, fit_result in fit_results.items():
        titles = fit_result.model.format_parameter_titles().values()
        for title, value, error in zip(titles, fit_result.parameters.values, fit_result.standard_errors, strict=True):
            values[title][name], errors[title][name] = value, error
    for title in values:
        yield _build_overview_column(group_names, title, values[title], significant_digits=5)
        yield _build_overview_column(
            group_names, f"± {title.removesuffix(' term')}", errors[title], f"The standard error of {title}.", 2
        )


@node(key="groups_table")
def tabulate_group_overview(context: Context) -> ResultTable:
    """Tabulate the verdict, model and parameters of each group, or the reason why it could not be fitted."""
    group_names, error_messages = get_group_names(context), pipeline.get_group_errors(context)
    fit_results, verdicts = get_fit_results(context), pipeline.map_groups(context, pipeline.is_run_accepted)
    verdict_labels = {name: ACCEPTANCE_LABELS[is_accepted] for name, is_accepted in verdicts.items()}
    verdict_labels |= dict.fromkeys(error_messages, "no curve")
    build_column = partial(_build_overview_column, group_names)
    verdict_column = build_column("Verdict", verdict_labels, "Whether the standards and QCs are within their limits.")
    columns = [
        ResultColumn(format_grouping_title(context), list(group_names)),
        *([verdict_column] if any(verdict_labels.values()) else []),
        build_column("Curve", {name: capitalize_first(result.model.name) for name, result in fit_results.items()}),
        *_iterate_parameter_columns(group_names, fit_results),
        build_column(
            "Rows", {name: len(result.observations) for name, result in fit_results.items()}, "How many are fitted."
        ),
        build_column("R²", {name: result.r_squared for name, result in fit_results.items()}, significant_digits=5),
        build_column("Note", pipeline.map_groups(context, summarize_group_warnings) | error_messages),
    ]
    is_flagged = [label in ("fails", "no curve") for label in verdict_column.values]
    return ResultTable("Groups", columns, flagged_row_mask=np.array(is_flagged))


@node(key="tests_table")
def tabulate_nested_f_tests(context: Context) -> ResultTable:
    """Tabulate the pooled, shared and separate fits, with an F test of each against the separate fits."""
    comparison = pipeline.get_group_comparison(context)
    shared_title = f"Shared {join_with_and(comparison.shared_parameter_titles)}"
    fits = {
        "One curve for all": comparison.pooled_fit,
        **({shared_title: comparison.shared_fit} if comparison.shared_fit else {}),
        "Separate curves": comparison.separate_fit,
    }
    tests = [comparison.compute_f_test(fit, comparison.separate_fit) for fit in fits.values()]
    aicc = np.array([comparison.compute_aicc(fit) for fit in fits.values()])
    columns = [
        ResultColumn("Fit", list(fits)),
        ResultColumn("Parameters", [round(fit.effective_dof) for fit in fits.values()]),
        ResultColumn("RSS", [fit.rss for fit in fits.values()], "The weighted residual sum of squares.", 5),
        ResultColumn("ΔAICc", aicc - np.fmin.reduce(aicc), "Above the best fit's. A lead of 6 is clear.", 3),
        ResultColumn(
            "F", [test.f_statistic for test in tests], "Against separate curves, by the extra sum of squares."
        ),
        ResultColumn("df", [f"{test.dof[0]:.0f}, {test.dof[1]:.0f}" if test.dof[0] else "" for test in tests], "Of F."),
        ResultColumn("p", [test.p_value for test in tests], "If it is small, this fit is too simple.", 2),
    ]
    best_index = int(np.nanargmin(aicc)) if np.isfinite(aicc).any() else None
    return ResultTable("One curve, or one for each?", columns, best_index)


@node(key="contrasts_table")
def tabulate_contrasts(context: Context) -> ResultTable | None:
    """Tabulate the difference and ratio of each parameter between each group and the reference group."""
    all_contrasts, names = pipeline.get_contrasts(context), pipeline.get_group_comparison(context).group_names
    if not all_contrasts:
        return None
    level_text, reference_index = format_confidence_level(context), all_contrasts[0].reference_index
    group_indices = np.delete(np.arange(len(names)), reference_index)
    # Each has shape (3, row_count): the estimates, and the lower and upper bounds of their intervals.
    values, differences, ratios = (
        np.hstack([getattr(contrasts, field_name)[:, group_indices] for contrasts in all_contrasts])
        for field_name in ("value", "difference", "ratio")
    )
    p_values = np.concatenate([contrasts.p_value[group_indices] for contrasts in all_contrasts])
    columns = [
        ResultColumn("Parameter", [contrasts.parameter_title for contrasts in all_contrasts for _ in group_indices]),
        ResultColumn(format_grouping_title(context), [names[index] for index in group_indices] * len(all_contrasts)),
        ResultColumn("Value", values[0]),
        ResultColumn("Difference", differences[0], f"Its value, less that of {names[reference_index]}."),
        *build_interval_columns(
            differences[1], differences[2], level_text, "The confidence interval of the difference.", 4
        ),
        ResultColumn("p", p_values, "Against no difference, each by itself.", 2),
        ResultColumn("Ratio", ratios[0], f"Its value, divided by that of {names[reference_index]}."),
        *build_interval_columns(ratios[1], ratios[2], "Ratio", f"The {level_text} interval of the ratio (Fieller).", 4),
    ]
    return ResultTable(f"Against {names[reference_index]}", columns)


@node(key="drift_table")
def tabulate_drift(context: Context) -> ResultTable | None:
    """Tabulate the drift and control limits of each quantity over the runs, and flag the significant drifts."""
    charts, timeline = pipeline.get_control_charts(context), pipeline.get_timeline(context)
    if not (charts and timeline):
        return None
    slopes, half_widths = np.array([(chart.slope, chart.slope_half_width) for chart in charts]).T
    percentages = [
        100 * chart.slope / abs(chart.center_line) if chart.has_constant_sign else np.nan for chart in charts
    ]
    columns = [
        ResultColumn("Quantity", [chart.quantity_name for chart in charts]),
        ResultColumn("Mean", [chart.center_line for chart in charts]),
        ResultColumn(f"% a {timeline.unit}", percentages, "The change, as a share of the mean.", 2),
        ResultColumn("p", [chart.slope_p_value for chart in charts], "Against no drift, each quantity by itself.", 2),
        ResultColumn(f"Change a {timeline.unit}", slopes, "The slope of a straight line through the runs.", 3),
        *build_interval_columns(
            slopes - half_widths,
            slopes + half_widths,
            format_confidence_level(context),
            "The confidence interval of the change.",
            3,
        ),
        ResultColumn("Lower limit", [chart.control_limits[0] for chart in charts], "Three SDs below the mean."),
        ResultColumn("Upper limit", [chart.control_limits[1] for chart in charts], "Three SDs above the mean."),
        ResultColumn(
            "Outside the limits", [", ".join(compress(chart.run_names, chart.is_out_of_control)) for chart in charts]
        ),
    ]
    drifts = find_significant_drifts(charts, read_confidence_level(context))
    return ResultTable("Drift", columns, flagged_row_mask=np.array([chart in drifts for chart in charts]))

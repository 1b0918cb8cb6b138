"""Output about groups: the results of each, their comparison, and their drift over time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.cli.output.data import build_skipped_rows_json
from engine.cli.output.formats import JsonObject, TextBlock
from engine.errors import InputError
from engine.groups.comparison import GroupComparison
from engine.groups.contrasts import ParameterContrasts
from engine.groups.control_chart import find_significant_drifts
from engine.models.base import JointFit
from engine.pipeline.context import Evaluator
from engine.presentation.groups import data_summaries, summaries, tables

GROUP_JSON_KEYS = ("by", "groups", "comparison", "drift")
"""The top-level keys that are null without groups."""
FIT_JSON_KEYS = (
    "noise",
    "sweep",
    "rivals",
    "bias_variance",
    "model",
    "predictions",
    "inverses",
    "samples",
    "replicates",
    "acceptance",
    "limits",
)
"""The keys besides `data` that describe one fit."""


def _build_group_json(
    evaluator: Evaluator, group: str, build_fit_json: Callable[[Evaluator], JsonObject]
) -> JsonObject:
    """Return the name and labels of `group`, with its results or else the reason why it has none."""
    labels = pipeline.get_groups(evaluator).labels_by_group[group]
    identity = {"name": group, "labels": dict(zip(pipeline.get_group_columns(evaluator), labels, strict=True))}
    try:
        # A sealed group's results omit the final model, but a failure to fit it still fails the group.
        pipeline.get_fit_result(evaluator.for_group(group))
        return identity | {"failed": None} | build_fit_json(evaluator.for_group(group))
    except InputError as error:
        return identity | {"failed": str(error), "data": None} | dict.fromkeys(FIT_JSON_KEYS)


def _build_f_test_json(comparison: GroupComparison, reduced_fit: JointFit, full_fit: JointFit) -> JsonObject:
    test = comparison.compute_f_test(reduced_fit, full_fit)
    return {"f": test.f_statistic, "df": [int(dof) if dof % 1 == 0 else dof for dof in test.dof], "p": test.p_value}


def _build_contrasts_json(contrasts: ParameterContrasts, groups: list[str]) -> list[JsonObject]:
    """Return the difference and ratio of one parameter between each group and the reference group."""
    estimate_keys = "value", "low", "high"
    return [
        {
            "parameter": contrasts.parameter_title,
            "group": group,
            "reference": groups[contrasts.reference_index],
            "p": contrasts.p_value[group_index],
            "difference": dict(zip(estimate_keys, contrasts.difference[:, group_index], strict=True)),
            "ratio": dict(zip(estimate_keys, contrasts.ratio[:, group_index], strict=True)),
        }
        for group_index, group in enumerate(groups)
        if group_index != contrasts.reference_index
    ]


def _build_comparison_json(evaluator: Evaluator) -> JsonObject | None:
    if isinstance(comparison := evaluator.get_outcome(pipeline.get_group_comparison), InputError):
        return None
    pooled_fit, shared_fit, separate_fit = comparison.pooled_fit, comparison.shared_fit, comparison.separate_fit
    sentences = summaries.summarize_group_comparison(evaluator), summaries.summarize_group_comparison_notes(evaluator)
    return _build_f_test_json(comparison, shared_fit or pooled_fit, separate_fit) | {
        "description": " ".join(sentences),
        "form": comparison.form.name,
        "shared": comparison.shared_parameter_names,
        "fits": {
            key: fit and {"rss": fit.rss, "terms": fit.effective_dof, "aicc": comparison.compute_aicc(fit)}
            for key, fit in (("one", pooled_fit), ("shared", shared_fit), ("separate", separate_fit))
        },
        "one_against_shared": shared_fit and _build_f_test_json(comparison, pooled_fit, shared_fit),
        "contrasts": [
            row
            for contrasts in pipeline.get_contrasts(evaluator)
            for row in _build_contrasts_json(contrasts, comparison.group_names)
        ],
    }


def _build_drift_json(evaluator: Evaluator) -> JsonObject | None:
    control_charts, timeline = pipeline.get_control_charts(evaluator), pipeline.get_timeline(evaluator)
    if not (control_charts and timeline):
        return None
    drifting_charts = find_significant_drifts(control_charts, evaluator.request.project.inference.confidence_level)
    return {
        "found": bool(drifting_charts),
        "description": summaries.summarize_drift(evaluator),
        "per": timeline.unit,
        "quantities": [
            {
                "name": chart.quantity_name,
                "mean": chart.center_line,
                "limits": chart.control_limits,
                "drifts": chart in drifting_charts,
                "change": chart.slope,
                "low": chart.slope - chart.slope_half_width,
                "high": chart.slope + chart.slope_half_width,
                "p": chart.slope_p_value,
                "runs": chart.run_names,
                "times": chart.times,
                "values": chart.values,
            }
            for chart in control_charts
        ],
    }


def _list_grouping_notes(evaluator: Evaluator) -> list[str]:
    """Return how the groups were formed, and why the comparison or its reference group is missing."""
    comparison = evaluator.get_outcome(pipeline.get_group_comparison)
    notes = [
        data_summaries.summarize_grouping(evaluator),
        data_summaries.summarize_automatic_grouping(evaluator),
        data_summaries.summarize_grouped_data_notes(evaluator),
        f"There is no comparison. {comparison}" if isinstance(comparison, InputError) else "",
    ]
    reference_group = evaluator.request.project.grouping.reference_group
    if reference_group and reference_group not in pipeline.get_fitted_group_names(evaluator):
        notes.append(f"No group “{reference_group}” has a curve, so the first is the reference.")
    return list(filter(None, notes))


def _build_pooled_data_json(evaluator: Evaluator, fitted_groups: list[JsonObject]) -> JsonObject:
    """Combine the `data` objects of `fitted_groups` into one."""
    group_data, columns = [group["data"] for group in fitted_groups], pipeline.get_column_settings(evaluator)
    row_counts = [
        len(pipeline.get_fit_result(evaluator.for_group(group["name"])).observations) for group in fitted_groups
    ]
    ungrouped_rows = build_skipped_rows_json(pipeline.get_full_table(evaluator).skipped_rows)
    return {
        "rows_used": sum(data["rows_used"] for data in group_data),
        "rows_left_out": ungrouped_rows + [row for data in group_data for row in data["rows_left_out"]],
        "y_mean": np.average([data["y_mean"] for data in group_data], weights=row_counts),
        "suspects": [line for data in group_data for line in data["suspects"]],
        "notes": _list_grouping_notes(evaluator),
        "x": columns.x,
        "y": columns.y,
    }


def build_groups_json(evaluator: Evaluator, build_fit_json: Callable[[Evaluator], JsonObject]) -> JsonObject:
    """Return the top-level object, with the result of `build_fit_json` for each group.

    `data` and `samples` cover all groups, and the other keys of one fit are None.

    Raises:
        InputError: If no group could be fitted.
    """
    names = pipeline.get_groups(evaluator).row_indices_by_group
    groups = [_build_group_json(evaluator, name, build_fit_json) for name in names]
    if not (fitted_groups := [group for group in groups if not group["failed"]]):
        raise InputError(groups[0]["failed"])
    samples = [sample | {"group": group["name"]} for group in fitted_groups for sample in group["samples"] or ()]
    return {
        "data": _build_pooled_data_json(evaluator, fitted_groups),
        **dict.fromkeys(FIT_JSON_KEYS),
        "samples": samples or None,
        "by": pipeline.get_group_columns(evaluator),
        "groups": groups,
        "comparison": _build_comparison_json(evaluator),
        "drift": _build_drift_json(evaluator),
    }


def _format_group_section(evaluator: Evaluator, group: str, format_fit: Callable[[Evaluator], str]) -> str:
    try:
        text = format_fit(evaluator.for_group(group))
    except InputError as error:
        text = str(error)
    return f"\n{group}\n{'=' * len(group)}\n{text}"


def build_groups_text(evaluator: Evaluator, format_fit: Callable[[Evaluator], str]) -> list[TextBlock]:
    """Return the result of `format_fit` for each group, and then the overview, which stays visible in a terminal.

    Many groups get one table of all samples instead, unless predictions or optional sections were requested.
    """
    groups, project = pipeline.get_fitted_group_names(evaluator), evaluator.request.project
    has_few_groups, overview = len(groups) <= pipeline.MAX_DETAILED_GROUPS, tables.tabulate_group_overview(evaluator)
    has_queries = project.prediction_query.has_input or project.inverse_query.has_input
    blocks: list[TextBlock | InputError] = [*_list_grouping_notes(evaluator)]
    if has_few_groups or has_queries or project.report.optional_sections:
        blocks += [_format_group_section(evaluator, group, format_fit) for group in groups]
    else:
        blocks.append(evaluator.get(tables.build_concatenated_table_node(tables.tabulate_sample_results)))
    # The overview's notes already give the first reasons.
    unlisted_errors = list(pipeline.get_group_errors(evaluator).items())[summaries.MAX_FAILURE_REASON_COUNT :]
    blocks += [
        "\nAll groups\n==========",
        summaries.summarize_group_overview(evaluator),
        summaries.summarize_group_overview_notes(evaluator),
        # The last column, "Note", is too wide for a terminal.
        replace(overview, columns=overview.columns[:-1]),
        *(f"{group}: {reason}" for group, reason in unlisted_errors),
        evaluator.get_outcome(summaries.summarize_group_comparison),
        evaluator.get_outcome(summaries.summarize_group_comparison_notes),
        evaluator.get_outcome(tables.tabulate_nested_f_tests),
        evaluator.get_outcome(tables.tabulate_contrasts) if has_few_groups else None,
        evaluator.get_outcome(summaries.summarize_drift),
        evaluator.get_outcome(tables.tabulate_drift),
    ]
    return [block for block in blocks if not isinstance(block, InputError)]


def format_grouping_hint(evaluator: Evaluator) -> str:
    """Return a suggestion to use `--by`, or "" if no column appears to define groups."""
    names = data_summaries.get_suggested_group_columns(evaluator)
    return f"All rows make one curve. For one for each “{names[0]}”, add --by with that name." if names else ""

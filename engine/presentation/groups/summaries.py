"""Text summaries of all groups together: their fits, their comparison, and drift between runs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice

from engine import pipeline
from engine.calibration.settings import CHROMATOGRAPHY_CRITERIA, AcceptanceCriteria
from engine.errors import InputError
from engine.formatting import capitalize_first, format_number, format_percent, join_sentences, join_with_and
from engine.graph.node import node
from engine.groups.comparison import GroupComparison
from engine.groups.control_chart import ControlChart, find_significant_drifts
from engine.noise.variance_functions import CONSTANT_VARIANCE
from engine.pipeline.context import Context, read_confidence_level
from engine.presentation.calibration.summaries import (
    MAX_SUGGESTION_COUNT,
    ExclusionSuggestion,
    get_exclusion_suggestions,
    summarize_sample_columns,
)
from engine.presentation.groups.accessors import get_fit_results, get_group_names

MAX_LISTED_NAME_COUNT = 3
"""Maximum number of items that a sentence lists. Further items are only counted."""
MAX_FAILURE_REASON_COUNT = 2
"""Maximum number of groups whose error message the overview quotes."""


def _format_truncated_list(items: Sequence[str]) -> str:
    """Return a phrase such as "A, B, C and 4 more"."""
    omitted_count = len(items) - MAX_LISTED_NAME_COUNT
    return join_with_and([*items[:MAX_LISTED_NAME_COUNT], *([f"{omitted_count:,} more"] if omitted_count > 0 else [])])


def _format_group_list(context: Context, names: Sequence[str]) -> str:
    """Return a truncated list of the group `names`. A numeric name is prefixed with its column, as in "Run 3"."""
    return _format_truncated_list(
        [
            f"{pipeline.get_group_columns(context)[0]} {name}" if name.replace(".", "").isdecimal() else name
            for name in names
        ]
    )


def _format_p_value(p_value: float) -> str:
    """Return a phrase such as "p = 0.03", with no-break spaces."""
    text = "p < 0.0001" if p_value < 1e-4 else f"p = {format_number(p_value, 2)}"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


@dataclass(frozen=True)
class ComparisonOptions:
    """The choices that the controls of the group comparison offer."""

    group_names: tuple[str, ...] = ()
    parameter_titles: tuple[str, ...] = ()
    """The titles of the parameters that the groups can share."""
    comparison: GroupComparison | None = None

    def get_parameter_title(self, requested_name: str) -> str:
        """Return the title of the parameter that the user called `requested_name`, or that name if it is unknown."""
        if self.comparison:
            with suppress(InputError):
                return self.comparison.parameter_titles[self.comparison.resolve_parameter_name(requested_name)]
        return requested_name


@node
def get_comparison_options(context: Context) -> ComparisonOptions:
    """Return the options of the comparison. They stay available if the shared fit fails, so that it can be undone."""
    comparison = pipeline.get_unconstrained_group_comparison(context)
    return ComparisonOptions(tuple(comparison.group_names), comparison.shareable_parameter_titles, comparison)


@node
def summarize_grouped_sample_columns(context: Context) -> str:
    """Describe the sample types of the full table, or else the sample columns of the first group that has any."""
    if sample_types := pipeline.get_full_sample_types(context):
        return sample_types.description
    return next(filter(None, pipeline.map_groups(context, summarize_sample_columns).values()), "")


@node
def get_grouped_exclusion_suggestions(context: Context) -> tuple[ExclusionSuggestion, ...]:
    """Return the first exclusion suggestion of each group, with the group's name appended to the sample's."""
    return tuple(
        replace(suggestions[0], sample_name=f"{suggestions[0].sample_name}, {group_name}")
        for group_name, suggestions in pipeline.map_groups(context, get_exclusion_suggestions).items()
        if suggestions
    )[:MAX_SUGGESTION_COUNT]


@node
def get_first_group_default_criteria(context: Context) -> AcceptanceCriteria:
    """Return the default acceptance criteria of the first group that has any, or else those of chromatography."""
    return next(iter(pipeline.map_groups(context, pipeline.get_default_criteria).values()), CHROMATOGRAPHY_CRITERIA)


summarize_sample_columns_for_view = pipeline.make_group_switch(
    summarize_sample_columns, summarize_grouped_sample_columns
)
get_exclusion_suggestions_for_view = pipeline.make_group_switch(
    get_exclusion_suggestions, get_grouped_exclusion_suggestions
)
get_default_criteria_for_view = pipeline.make_group_switch(
    pipeline.get_default_criteria, get_first_group_default_criteria
)


def _format_success_count(group_count: int, fitted_count: int, verdicts: Sequence[bool | None]) -> str:
    """Return a clause that counts the accepted runs, or the fitted groups if all `verdicts` are None."""
    if any(is_accepted is not None for is_accepted in verdicts):
        accepted_count = verdicts.count(True)
        return (
            f"{'All' if accepted_count == group_count else f'{accepted_count:,} of'} {group_count:,} calibrations pass"
        )
    if fitted_count < group_count:
        return f"{fitted_count:,} of {group_count:,} groups have a curve"
    return "Both groups have a curve" if group_count == 2 else f"All {group_count:,} groups have a curve"


@node
def summarize_group_overview(context: Context) -> str:
    """Count the groups that succeed, and name those that are rejected, cannot be fitted or have outliers."""
    group_count, fitted_names = len(get_group_names(context)), pipeline.get_fitted_group_names(context)
    verdicts = pipeline.map_groups(context, pipeline.is_run_accepted)
    rejected_names = [name for name, is_accepted in verdicts.items() if is_accepted is False]
    outlier_names = [
        name
        for name in fitted_names
        if len(pipeline.get_selected_model(context.for_group(name)).noise_model.outlier_indices)
    ]
    rejected_text, failed_text, outlier_text = (
        _format_group_list(context, names)
        for names in (rejected_names, list(pipeline.get_group_errors(context)), outlier_names)
    )
    clauses = [
        _format_success_count(group_count, len(fitted_names), list(verdicts.values())),
        rejected_text and f"{rejected_text} {'fails' if len(rejected_names) == 1 else 'fail'}",
        failed_text and f"{failed_text} cannot be fitted",
        outlier_text and f"there seems to be a gross error in {outlier_text}",
    ]
    return f"{'; '.join(filter(None, clauses))}."


def _summarize_model_counts(context: Context) -> str:
    """State how many groups have each final model, most frequent first."""
    counts = Counter(fit_result.model.name for fit_result in get_fit_results(context).values())
    if len(counts) == 1:
        return f"{'Both take' if counts.total() == 2 else 'Each takes'} {next(iter(counts))}."
    clauses = [f"{count:,} {'takes' if count == 1 else 'take'} {name}" for name, count in counts.most_common()]
    return f"{capitalize_first(_format_truncated_list(clauses))}."


@node
def summarize_group_overview_notes(context: Context) -> str:
    """Return notes on failed groups, the selected models, shared parameters and sealed test sets."""
    failures = islice(pipeline.get_group_errors(context).items(), MAX_FAILURE_REASON_COUNT)
    notes = [*(f"{name}: {reason}" for name, reason in failures), _summarize_model_counts(context)]
    if context.read_project(lambda project: project.grouping.shared_parameters):
        shared_titles = pipeline.get_group_comparison(context).shared_parameter_titles
        notes.append(f"They are fitted together, and share {join_with_and(shared_titles)}.")
    if sealed_count := sum(pipeline.map_groups(context, pipeline.is_sealed).values()):
        notes.append(f"In {sealed_count:,} of them, a test set is still sealed and not fitted.")
    return " ".join(notes)


@node
def summarize_group_comparison(context: Context) -> str:
    """State the conclusion of the F test of whether the groups differ, in the shared parameters if there are any."""
    comparison = pipeline.get_group_comparison(context)
    f_test, shared_text = comparison.primary_f_test, join_with_and(comparison.shared_parameter_titles)
    if not f_test.p_value >= 0:  # The p-value is NaN.
        return "The curves pass through every row, so there is no noise to test their differences against."
    if f_test.p_value < 1 - read_confidence_level(context):
        conclusion = (
            f"The groups differ in {shared_text}"
            if comparison.shared_fit
            else "The groups differ: each needs its own curve"
        )
    else:
        conclusion = (
            f"The groups can share {shared_text}"
            if comparison.shared_fit
            else "One curve fits all the groups about as well"
        )
    return (
        f"{conclusion} (F = {format_number(f_test.f_statistic)} on {f_test.dof[0]:.0f} and {f_test.dof[1]:.0f} df, "
        f"{_format_p_value(f_test.p_value)})."
    )


def _summarize_comparison_weights(comparison: GroupComparison) -> str:
    """Describe how `comparison` weights the rows within each group, and the groups relative to each other."""
    noise_model = comparison.groups[0].noise_model
    if not noise_model.is_estimated:
        return "" if noise_model.variance_function is CONSTANT_VARIANCE else "The weights are those that you stated."
    weights_text = "All take the same weights" if noise_model.is_weighted else "Rows have equal weights"
    if any(group.relative_variance != 1 for group in comparison.groups):
        return f"{weights_text} along the curve, and each group counts by its own noise, which differs."
    return f"{weights_text} along the curve."


@node
def summarize_group_comparison_notes(context: Context) -> str:
    """Return notes on the common form, the weights, autocorrelation, and the groups that the comparison omits."""
    comparison = pipeline.get_group_comparison(context)
    model_names = {result.model.name for result in pipeline.map_groups(context, pipeline.get_fit_result).values()}
    omitted_names = [name for name in get_group_names(context) if name not in comparison.group_names]
    return join_sentences(
        f"They are compared as {comparison.form.name}, the one form that suits them best together, "
        "though not each one's own."
        if model_names - {comparison.form.name}
        else f"They are compared as {comparison.form.name}.",
        _summarize_comparison_weights(comparison),
        "The tests and intervals allow roughly for noise that neighbouring rows share."
        if comparison.autocorrelation_factors != (1, 1)
        else "",
        f"Left out, for lack of a curve of that form: {_format_group_list(context, omitted_names)}."
        if omitted_names
        else "",
    )


def _format_drift_rate(control_chart: ControlChart, time_unit: str, confidence_level: float) -> str:
    """Return a clause with the slope per `time_unit`, in percent of the mean if the values do not change sign."""
    scale, suffix = (100 / abs(control_chart.center_line), "%") if control_chart.has_constant_sign else (1.0, "")
    rate, lower, upper = (
        format_number(scale * (abs(control_chart.slope) + sign * control_chart.slope_half_width), 2)
        for sign in (0, -1, 1)
    )
    return (
        f"the {control_chart.quantity_name} {'rises' if control_chart.slope > 0 else 'falls'} "
        f"by {rate}{suffix} a {time_unit} ({format_percent(confidence_level)} interval {lower} to {upper}{suffix}, "
        f"{_format_p_value(control_chart.slope_p_value)})"
    )


@node
def summarize_drift(context: Context) -> str:
    """State the most significant drift, or else the runs outside the control limits. Return "" without runs."""
    control_charts, timeline = pipeline.get_control_charts(context), pipeline.get_timeline(context)
    if not (control_charts and timeline):
        return ""
    confidence_level = read_confidence_level(context)
    if drifts := find_significant_drifts(control_charts, confidence_level):
        other_names = [control_chart.quantity_name for control_chart in drifts[1:]]
        return join_sentences(
            f"There is a drift: {_format_drift_rate(drifts[0], timeline.unit, confidence_level)}.",
            f"Also drifting: {_format_truncated_list(other_names)}." if other_names else "",
        )
    violations = [
        f"{run_name} ({control_chart.quantity_name})"
        for control_chart in control_charts
        for run_name in compress(control_chart.run_names, control_chart.is_out_of_control)
    ]
    violations_text = f", but outside the control limits: {_format_truncated_list(violations)}" if violations else ""
    return f"No drift is found over {len(timeline.times):,} runs{violations_text}."


@node
def summarize_drift_notes(context: Context) -> str:
    """Explain how the runs are ordered, fitted and tested. Return "" if the groups are not runs."""
    if not (timeline := pipeline.get_timeline(context)):
        return ""
    return (
        f"The runs go by {timeline.source_description}. "
        f"{capitalize_first(pipeline.get_group_comparison(context).form.name)} is fitted to each. "
        "The control limits lie three SDs from the mean, "
        f"and the verdict allows for testing {len(pipeline.get_control_charts(context)):,} quantities."
    )

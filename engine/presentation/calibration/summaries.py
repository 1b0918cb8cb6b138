"""Sentences on an analytical run: its acceptance, its unknowns and its detection limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine import pipeline
from engine.arrays import BoolArray
from engine.calibration.acceptance import PassCount, RunAcceptance
from engine.calibration.flags import flag_out_of_range
from engine.calibration.settings import CRITERIA_PRESET_NAMES
from engine.data.dataset import Exclusion
from engine.data.sample_types import STANDARD, UNKNOWN
from engine.formatting import format_number, format_percent, join_sentences, join_with_and, lowercase_first
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.noise.summaries import summarize_noise_model

MAX_LISTED_NAME_COUNT = 2
MAX_SUGGESTION_COUNT = 6


def _format_truncated_list[T](items: Sequence[T], format_item: Callable[[T], str]) -> str:
    """List the first `MAX_LISTED_NAME_COUNT` of `items` and count the remainder, as in "a, b and 3 more"."""
    remainder = [f"{len(items) - MAX_LISTED_NAME_COUNT:,} more"] if len(items) > MAX_LISTED_NAME_COUNT else []
    return join_with_and([*map(format_item, items[:MAX_LISTED_NAME_COUNT]), *remainder])


def _format_unknown_count(is_unknown: BoolArray) -> str:
    return f"{is_unknown.sum():,} unknown{'s' if is_unknown.sum() != 1 else ''}"


def _get_row_key(context: Context, sample_index: int) -> int:
    row_index = pipeline.get_sample_entries(context).row_indices[sample_index]
    return int(pipeline.get_dataset(context).table.row_keys[row_index])


def _format_sample_name(context: Context, sample_index: int) -> str:
    """Return the sample's name if it is unique, and otherwise its location in the file."""
    sample_table = pipeline.get_sample_entries(context)
    name_index = int(sample_table.name_indices[sample_index])
    if sample_table.unique_names[name_index] and np.count_nonzero(sample_table.name_indices == name_index) == 1:
        return sample_table.unique_names[name_index]
    return lowercase_first(pipeline.get_dataset(context).table.format_row_location(_get_row_key(context, sample_index)))


def _format_accuracy(context: Context, sample_index: int) -> str:
    accuracy = pipeline.get_samples(context).accuracy[sample_index]
    return "with no value" if np.isnan(accuracy) else f"at {100 * accuracy:.1f}%"


def _format_pass_count(count: PassCount, noun: str) -> str:
    return f"{count.pass_count:,} of {count.total_count:,} {noun}"


def _describe_unmet_criteria(acceptance: RunAcceptance) -> list[str]:
    """Return a clause for each count of passing samples or levels that is below its required value."""
    counts = {
        "standards": acceptance.standards,
        "levels of standards": acceptance.standard_levels,
        "QCs": acceptance.qcs,
        "levels of QCs": acceptance.qc_levels,
    }
    return [
        f"there are only {count.total_count:,} {noun} ({count.required_count:,} are needed)"
        if count.pass_count == count.total_count
        else f"only {_format_pass_count(count, noun)} pass ({count.required_count:,} must)"
        for noun, count in counts.items()
        if not count.is_sufficient
    ]


def _describe_acceptance(context: Context, acceptance: RunAcceptance) -> str:
    """Return a clause on how many samples pass and, if the run has a verdict, on whether it is accepted."""
    standards = _format_pass_count(acceptance.standards, "standards")
    if not pipeline.has_verdict(context):
        return f"{standards} are found within the usual limits (±{format_percent(acceptance.criteria.tolerance)})"
    subject = "The run" if pipeline.get_sample_entries(context).has_non_standard_samples else "The calibration"
    preset_name = CRITERIA_PRESET_NAMES.get(acceptance.criteria)
    criteria_name = f"ICH M10's limits for {preset_name}" if preset_name else "your limits"
    if not acceptance.is_accepted:
        return f"{subject} fails {criteria_name}: {join_with_and(_describe_unmet_criteria(acceptance))}"
    qc_clause = f" and {_format_pass_count(acceptance.qcs, 'QCs')}" if acceptance.qcs.total_count else ""
    return (
        f"{subject} passes: {standards} at {acceptance.standard_levels.pass_count:,} levels{qc_clause} "
        f"are within {criteria_name}"
    )


@node
def summarize_run_acceptance(context: Context) -> str:
    """State whether the run passes and which samples fail, or count its unknowns if no criteria apply."""
    if not pipeline.has_samples(context):
        return ""
    if not (acceptance := pipeline.get_acceptance(context)):
        is_unknown = pipeline.get_sample_entries(context).sample_type == UNKNOWN
        count = np.count_nonzero(is_unknown & ~np.isnan(pipeline.get_samples(context).back_calculation.x))
        return f"Of {_format_unknown_count(is_unknown)}, {count:,} {'is' if count == 1 else 'are'} read off the curve."
    if not (failing_indices := pipeline.get_failing_entry_indices(context)):
        return f"{_describe_acceptance(context, acceptance)}."
    failures = _format_truncated_list(
        failing_indices, lambda index: f"{_format_sample_name(context, index)} {_format_accuracy(context, index)}"
    )
    return (
        f"{_describe_acceptance(context, acceptance)}; "
        f"{failures} {'is' if len(failing_indices) == 1 else 'are'} outside them."
    )


def _summarize_out_of_range_unknowns(context: Context) -> str:
    """Count the unknowns that are below the detection limits or outside the range of the standards."""
    samples, calibration = pipeline.get_samples(context), pipeline.get_calibration(context)
    is_unknown = samples.sample_table.sample_type == UNKNOWN
    flag_masks = flag_out_of_range(
        calibration, pipeline.get_detection_limits(context), samples.back_calculation.x, samples.sample_table.reading
    )
    clauses = [
        f"{count:,} {'is' if count == 1 else 'are'} {flag}"
        for flag, mask in flag_masks.items()
        if (count := np.count_nonzero(mask & is_unknown))
    ]
    return f"Of {_format_unknown_count(is_unknown)}, {join_with_and(clauses)}." if clauses else ""


def _summarize_accepted_range(context: Context) -> str:
    """State the range of the passing levels, if the failure of the lowest or highest standard narrows it."""
    if not (acceptance := pipeline.get_acceptance(context)) or not pipeline.has_verdict(context):
        return ""
    samples, levels = pipeline.get_samples(context), acceptance.levels
    is_standard = levels.sample_type == STANDARD
    is_accepted = levels.is_accepted[is_standard]
    if not is_accepted.any() or (is_accepted[0] and is_accepted[-1]):
        return ""
    lower, upper = levels.nominal[is_standard][is_accepted][[0, -1]]
    unknown_x = samples.back_calculation.x[samples.sample_table.sample_type == UNKNOWN]
    count = np.count_nonzero((unknown_x < lower) | (unknown_x > upper))
    return f"The levels that pass run from {lower:g} to {upper:g}" + (
        f", and {count:,} of the unknowns' readings {'lies' if count == 1 else 'lie'} outside that." if count else "."
    )


@node
def summarize_run_notes(context: Context) -> str:
    """Report out-of-range unknowns, a narrowed range, imprecise levels, and excluded or sealed samples."""
    if not pipeline.has_samples(context):
        return ""
    acceptance, sample_table = pipeline.get_acceptance(context), pipeline.get_sample_entries(context)
    notes = [_summarize_out_of_range_unknowns(context), _summarize_accepted_range(context)]
    if acceptance and (levels := acceptance.levels.nominal[acceptance.levels.exceeds_cv_limit].tolist()):
        level_list = _format_truncated_list(levels, "{:g}".format)
        notes.append(f"The CV is above its limit at the level{'s' * (len(levels) > 1)} of {level_list}.")
    if acceptance and (indices := np.flatnonzero(sample_table.is_excluded & ~np.isnan(acceptance.tolerance)).tolist()):
        name_list = _format_truncated_list(indices, lambda index: _format_sample_name(context, index))
        notes.append(f"Excluded, and counted as not passing: {name_list}.")
    if sealed_count := pipeline.get_dataset(context).table.row_count - len(sample_table.row_indices):
        notes.append(f"{sealed_count:,} rows of the test set are not listed until it is opened.")
    return join_sentences(*notes)


@node
def summarize_sample_columns(context: Context) -> str:
    """State which columns give the sample types, names and dilutions."""
    if not pipeline.has_samples(context):
        return ""
    dataset = pipeline.get_dataset(context)
    columns = {"names": pipeline.get_name_column(context), "dilutions": pipeline.get_dilution_column(context)}
    clauses = [f"“{column.name}” gives the {role}" for role, column in columns.items() if column]
    return join_sentences(
        dataset.sample_types.description
        if dataset.sample_types
        else f"Rows that have a value of {dataset.column_settings.x[0]} are standards, and any others are unknowns.",
        f"{join_with_and(clauses)}." if clauses else "",
    )


@node
def summarize_calibration_model(context: Context) -> str:
    """Name the model that the samples are quantified with, and describe its noise model."""
    return (
        f"The samples are read off the final model: {pipeline.get_fit_result(context).model.name}. "
        f"{summarize_noise_model(context)}"
    )


@node
def summarize_detection_limits(context: Context) -> str:
    """State the decision, detection and quantification limits, or why they are undefined."""
    if not pipeline.has_samples(context) or not (limits := pipeline.get_detection_limits(context)):
        return ""
    if np.isnan(limits.ich_detection_limit) and np.isnan(limits.critical_reading):
        return "The fit leaves no estimate of the noise, so there are no limits."
    if np.isnan(limits.critical_reading):
        return "The curve has no value for a blank, so it gives no limit of decision or detection."
    if np.isnan(limits.detection_limit):
        return "The band is so wide that no amount is sure to be told from a blank, so there is no detection limit."
    limit_by_name = {
        "decision": limits.decision_limit,
        "detection": limits.detection_limit,
        "quantification": limits.quantification_limit,
    }
    phrases = [f"{format_number(limit, 3)} for {name}" for name, limit in limit_by_name.items() if not np.isnan(limit)]
    alpha = format_percent(context.read_project(lambda project: project.assay.alpha))
    return f"At an error rate of {alpha}, the limits are {join_with_and(phrases)}."


@dataclass(frozen=True)
class ExclusionSuggestion:
    """A failing standard, and the exclusion that is recorded if the user accepts the suggestion."""

    sample_name: str
    accuracy_text: str
    """A phrase such as "at 127.0%"."""
    exclusion: Exclusion


def _suggest_exclusion(context: Context, sample_index: int, tolerance: float) -> ExclusionSuggestion:
    accuracy_text = _format_accuracy(context, sample_index)
    reason = f"failed acceptance {accuracy_text}, against a limit of 100 ± {format_percent(tolerance)}"
    return ExclusionSuggestion(
        _format_sample_name(context, sample_index),
        accuracy_text,
        Exclusion(_get_row_key(context, sample_index), reason),
    )


@node
def get_exclusion_suggestions(context: Context) -> tuple[ExclusionSuggestion, ...]:
    """Return suggestions for at most `MAX_SUGGESTION_COUNT` failing standards, the worst first."""
    if not pipeline.has_samples(context) or not (acceptance := pipeline.get_acceptance(context)):
        return ()
    sample_table = pipeline.get_sample_entries(context)
    is_fitted = (sample_table.sample_type == STANDARD) & ~np.isnan(sample_table.reading)
    indices = [index for index in pipeline.get_failing_entry_indices(context) if is_fitted[index]]
    return tuple(
        _suggest_exclusion(context, index, acceptance.tolerance[index]) for index in indices[:MAX_SUGGESTION_COUNT]
    )

"""Text summaries of how the rows are grouped. None of them needs a fitted model."""

from dataclasses import dataclass

from engine import pipeline
from engine.data.partitions import suggest_group_columns
from engine.data.transformed_table import to_transformed_table
from engine.errors import InputError
from engine.formatting import join_sentences, join_with_and
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.groups.accessors import get_group_names
from engine.presentation.model_selection import summaries

MAX_NOTE_COUNT = 3
"""Maximum number of notes on the table's transforms that a summary includes."""


def _is_grouping_specified(context: Context) -> bool:
    """Return whether the user has chosen the grouping columns, or chosen to have none."""
    return context.read_project(lambda project: project.grouping.group_by is not None)


@node
def get_suggested_group_columns(context: Context) -> tuple[str, ...]:
    """Return up to two columns that appear to identify groups, if loaded data are ungrouped only by default."""
    if pipeline.get_simulation(context) or pipeline.get_group_columns(context) or _is_grouping_specified(context):
        return ()
    dataset = pipeline.get_dataset(context)
    reserved_names = (
        *context.read_project(lambda project: project.reserved_columns),
        dataset.sample_types and dataset.sample_types.column.name,
    )
    return tuple(name for name in suggest_group_columns(dataset) if name not in reserved_names)[:2]


@node
def summarize_automatic_grouping(context: Context) -> str:
    """Explain why the rows are grouped, or return "" unless the grouping was detected automatically."""
    if not (column_names := pipeline.get_group_columns(context)) or _is_grouping_specified(context):
        return ""
    return f"Each {join_with_and(list(column_names))} has its own standards, so each gets its own curve."


@dataclass(frozen=True)
class GroupOptions:
    """The entries of the group selector, and the note that is displayed beside it."""

    group_names: tuple[str, ...] = ()
    note: str = ""


@node
def get_group_options(context: Context) -> GroupOptions:
    """Return the options of the group selector, which are empty if the groups cannot be determined."""
    try:
        group_names = get_group_names(context)
    except InputError:
        return GroupOptions()
    return GroupOptions(
        group_names,
        summarize_automatic_grouping(context)
        or f"One curve for each {join_with_and(list(pipeline.get_group_columns(context)))}.",
    )


@node
def summarize_grouping(context: Context) -> str:
    """State the numbers of rows and groups, and name the grouping columns."""
    group_count, row_count = len(get_group_names(context)), pipeline.get_full_table(context).row_count
    columns_text = join_with_and([f"“{name}”" for name in pipeline.get_group_columns(context)])
    return f"{row_count:,} rows make {group_count:,} group{'s' if group_count > 1 else ''} by {columns_text}."


@node
def summarize_grouped_data_notes(context: Context) -> str:
    """Return the notes on column detection, transforms, sample types and hidden test rows."""
    columns, sample_types = pipeline.get_column_settings(context), pipeline.get_full_sample_types(context)
    has_sealed_group = any(pipeline.map_groups(context, pipeline.is_sealed).values())
    return join_sentences(
        *(columns.detected.get_notes(columns.x[0], str(columns.y)) if columns.detected else []),
        *to_transformed_table(pipeline.get_full_table(context)).notes[:MAX_NOTE_COUNT],
        sample_types.description if sample_types else "",
        "Each group's test rows are hidden until its test set is opened." if has_sealed_group else "",
    )


@node
def summarize_grouped_data_size(context: Context) -> str:
    """State the name of the table, and its numbers of rows and groups."""
    table = pipeline.get_full_table(context)
    return f"{table.name}: {table.row_count:,} rows, {len(get_group_names(context)):,} groups"


summarize_data_for_view = pipeline.make_group_switch(summaries.summarize_split, summarize_grouping)
summarize_data_notes_for_view = pipeline.make_group_switch(summaries.summarize_data_notes, summarize_grouped_data_notes)
summarize_data_size_for_view = pipeline.make_group_switch(summaries.summarize_data_size, summarize_grouped_data_size)

"""Access to the values that several plots, tables and summaries of all groups need."""

from engine import pipeline
from engine.pipeline.context import Context
lazy from engine.inference.result import FitResult


def get_group_names(context: Context) -> tuple[str, ...]:
    """Return the names of all groups, including those that cannot be fitted."""
    return tuple(pipeline.get_groups(context).row_indices_by_group)


def format_grouping_title(context: Context) -> str:
    """Return the names of the grouping columns, as the title of an axis or a table column."""
    return ", ".join(pipeline.get_groups(context).column_names)


def get_fit_results(context: Context) -> dict[str, FitResult]:
    """Return the final model of each group that has one, by group name. Raise `InputError` if no group has one."""
    return {name: pipeline.get_fit_result(context.for_group(name)) for name in pipeline.get_fitted_group_names(context)}

"""Application, preview and ordering of a sequence of transforms."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine import limits
from engine.data.column_settings import find_column
from engine.data.table import AmbiguousInputError, Column, Table
from engine.data.transformed_table import TransformedTable, take_table_rows, to_transformed_table
from engine.data.transforms.column_evaluator import AggregateScope
from engine.data.transforms.definitions import (
    ComputeColumn,
    FillDown,
    RowFilter,
    StackColumns,
    Transform,
    Transforms,
    UnpivotPlate,
    is_incomplete,
)
from engine.data.transforms.reshape import stack_files
from engine.errors import InputError, require
from engine.progress import Job, Progress

PREVIEW_ROW_COUNT = 200
"""The number of leading rows of each table on which transforms are previewed."""
UNRESTRICTED_SCOPE = AggregateScope()
"""A scope without groups, exclusions or test rows."""


def _combine_tables(tables: Sequence[Table]) -> TransformedTable:
    return stack_files(tables) if len(tables) > 1 else to_transformed_table(tables[0])


def _count_passing_rows(table: TransformedTable) -> int:
    return table.row_count if table.filter_mask is None else int(np.count_nonzero(table.filter_mask))


def _apply_and_log(transform: Transform, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
    """Apply `transform` and add it to `transform_log`. Raise InputError if it leaves no row, or computes no value."""
    result = transform.apply(table, scope)
    log_entry = f"{transform}."
    if isinstance(transform, RowFilter):
        require(_count_passing_rows(result), "No row is left.")
        log_entry = f"{transform}: {_count_passing_rows(result):,} of {_count_passing_rows(table):,}."
    elif isinstance(transform, ComputeColumn):
        column = find_column(result, transform.name)
        if np.isnan(column.values).all():
            reason = column.unparsed_cells.get(0, "no text")
            raise InputError(f"No row can be computed. In the first, the cause is: {reason}.")
    return replace(result, transform_log=(*result.transform_log, log_entry))


def _drop_filtered_rows(table: TransformedTable) -> TransformedTable:
    """Return the rows of `table` that pass its `filter_mask`, with `table` itself as their `unfiltered_table`."""
    if table.filter_mask is None:
        return table
    filtered_table = take_table_rows(replace(table, filter_mask=None), np.flatnonzero(table.filter_mask))
    note = f"{table.row_count - filtered_table.row_count:,} of {table.row_count:,} rows are filtered out."
    return replace(filtered_table, unfiltered_table=table, notes=(*table.notes, note))


def apply_transforms(
    tables: Sequence[Table], transforms: Transforms, scope: AggregateScope = UNRESTRICTED_SCOPE
) -> Job[Table]:
    """Stack `tables`, apply each complete transform in order, and drop the rows that are filtered out.

    A single table without transforms is returned as is.

    Raises:
        InputError: If the tables cannot be stacked, or a transform fails. The message names the transform.
    """
    transforms = tuple(transform for transform in transforms if not is_incomplete(transform))
    if len(tables) == 1 and not transforms:
        return tables[0]
    limits.require_at_most(len(transforms), limits.MAX_TRANSFORMS, "steps in the recipe")
    table = _combine_tables(tables)
    for index, transform in enumerate(transforms):
        yield Progress(index / len(transforms))
        try:
            table = _apply_and_log(transform, table, scope)
        except AmbiguousInputError:
            raise
        except InputError as error:
            raise InputError(f"In the step “{str(transform)[:100]}”: {error}") from error
    return _drop_filtered_rows(table)


def _copy_preview_rows(table: Table) -> Table:
    """Return a copy of the first `PREVIEW_ROW_COUNT` rows that does not keep the arrays of `table` alive."""
    row_count = min(table.row_count, PREVIEW_ROW_COUNT)

    def copy_column(column: Column) -> Column:
        texts = {index: column.unparsed_cells[index] for index in range(row_count) if index in column.unparsed_cells}
        return replace(column, values=column.values[:row_count].copy(), unparsed_cells=texts)

    columns = tuple(map(copy_column, table.columns))
    return replace(table, columns=columns, line_numbers=table.line_numbers[:row_count].copy())


def _build_preview_table(tables: Sequence[Table], transforms: Transforms) -> TransformedTable:
    """Apply `transforms` to the first rows of `tables`, skipping any that fail or are incomplete.

    If the tables cannot be stacked, only the first is used.
    """
    previews = [_copy_preview_rows(table) for table in tables]
    preview = to_transformed_table(previews[0])
    with suppress(InputError):
        preview = _combine_tables(previews)
    for transform in transforms[: limits.MAX_TRANSFORMS]:
        with suppress(InputError):
            preview = preview if is_incomplete(transform) else transform.apply(preview, UNRESTRICTED_SCOPE)
    return preview


def preview_schema(tables: Sequence[Table], transforms: Transforms) -> Table:
    """Return a table with the columns that `transforms` produce, computed quickly from the first rows of `tables`.

    Transforms that fail are skipped. A single table without transforms is returned as is.
    """
    return tables[0] if len(tables) == 1 and not transforms else _build_preview_table(tables, transforms)


def validate_transform(tables: Sequence[Table], preceding_transforms: Transforms, transform: Transform) -> None:
    """Raise InputError if `transform` cannot be applied to a preview of `tables` after `preceding_transforms`."""
    if not is_incomplete(transform):
        transform.apply(_build_preview_table(tables, preceding_transforms), UNRESTRICTED_SCOPE)


def _order_greedily(table: TransformedTable, transforms: Sequence[Transform]) -> list[Transform]:
    """Order `transforms` by repeatedly applying the first that succeeds. Those that never succeed are omitted."""
    for index, transform in enumerate(transforms):
        with suppress(InputError):
            remaining_transforms = [*transforms[:index], *transforms[index + 1 :]]
            return [transform, *_order_greedily(transform.apply(table, UNRESTRICTED_SCOPE), remaining_transforms)]
    return []


def order_transforms_by_dependency(
    tables: Sequence[Table],
    existing_transforms: Transforms,
    new_transforms: Sequence[Transform],
    stack_transform: StackColumns | None,
) -> Transforms:
    """Return `existing_transforms` followed by `new_transforms`, with each deferred until its input columns exist.

    `stack_transform` is inserted at the earliest index at which it removes no column that a later transform needs.
    Transforms that fail in every order come last, so that applying them reports the error.
    """
    limits.require_at_most(len(existing_transforms) + len(new_transforms), limits.MAX_TRANSFORMS, "steps in the recipe")
    preview = _build_preview_table(tables, existing_transforms)
    orders = [list(new_transforms)]
    if stack_transform:
        # Plate and fill transforms lead `new_transforms`, and must precede stacking.
        min_index = sum(isinstance(transform, UnpivotPlate | FillDown) for transform in new_transforms)
        orders = [
            [*new_transforms[:index], stack_transform, *new_transforms[index:]]
            for index in range(min_index, len(new_transforms) + 1)
        ]
    best_order = max((_order_greedily(preview, order) for order in orders), key=len)
    return (*existing_transforms, *best_order, *(transform for transform in orders[0] if transform not in best_order))

"""The transforms. Each is an immutable setting with an `apply` method, and a `__str__` that describes it to the user.

A filter only updates the table's `filter_mask`. `apply_transforms` drops the rows after the last transform.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import BoolArray
from engine.data.column_settings import find_column
from engine.data.source import DataSource
from engine.data.transformed_table import TransformedTable, factorize_cells, with_column
from engine.data.transforms.column_evaluator import AggregateScope, ColumnEvaluator
from engine.data.transforms.plates import unpivot_plate
from engine.data.transforms.reshape import SERIES_COLUMN_NAME, VALUE_COLUMN_NAME, fill_down, stack_columns
from engine.errors import require
from engine.expressions.lexer import quote_column_name, quote_string_literal
from engine.expressions.parser import AGGREGATE_CALL_PATTERN


def _with_filter(table: TransformedTable, row_mask: BoolArray) -> TransformedTable:
    """Return `table` with its `filter_mask` restricted to `row_mask`."""
    return replace(table, filter_mask=row_mask if table.filter_mask is None else table.filter_mask & row_mask)


@dataclass(frozen=True)
class ComputeColumn:
    """A transform that computes the column `name` from `formula`."""

    name: str
    formula: str

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Return `table` with the computed column, which replaces any column of the same name."""
        require(self.name.strip(), "The computed column needs a name.")
        evaluator = ColumnEvaluator(self.formula, table, scope)
        column = evaluator.evaluate_column(self.name)
        return with_column(evaluator.get_annotated_table(), column)

    def __str__(self) -> str:
        return f"{self.name} = {self.formula}"


@dataclass(frozen=True)
class ConditionFilter:
    """A filter by the formula `condition`."""

    condition: str

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Filter out the rows of `table` where `condition` is false or undefined."""
        evaluator = ColumnEvaluator(self.condition, table, scope)
        row_mask = evaluator.evaluate_condition() == 1
        return _with_filter(evaluator.get_annotated_table(), row_mask)

    def __str__(self) -> str:
        return f"Keep rows where {self.condition}"


@dataclass(frozen=True)
class LabelFilter:
    """A filter by the text of the cells in `column`."""

    column: str
    labels: tuple[str, ...]
    """The exact texts to keep. "" matches an empty cell."""

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Filter out the rows of `table` whose text in `column` is not among `labels`."""
        texts, text_indices = factorize_cells(find_column(table, self.column))
        return _with_filter(table, np.isin(texts, self.labels)[text_indices])

    def __str__(self) -> str:
        return f"Keep rows where {self.column} is {' or '.join(label or 'empty' for label in self.labels)}"


@dataclass(frozen=True)
class RangeFilter:
    """A filter by inclusive bounds on `column`. Each bound is a number or a date as typed, or "" for no bound."""

    column: str
    low: str = ""
    high: str = ""

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Filter out the rows of `table` whose value in `column` is missing or outside the bounds."""
        comparisons = [
            f"{quote_column_name(self.column)} {operator} {quote_string_literal(bound)}"
            for operator, bound in self._list_bounds()
        ]
        return ConditionFilter(" and ".join(comparisons)).apply(table, scope)

    def _list_bounds(self) -> list[tuple[str, str]]:
        """Return `(operator, bound)` for each bound that is specified."""
        return [(operator, bound) for operator, bound in (("≥", self.low), ("≤", self.high)) if bound]

    def __str__(self) -> str:
        bounds_text = " and ".join(f"{operator} {bound}" for operator, bound in self._list_bounds())
        return f"Keep rows where {self.column} {bounds_text}"


@dataclass(frozen=True)
class StackColumns:
    """A transform that reshapes `columns` from wide to long format."""

    columns: tuple[str, ...]

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Return `table` with one row for each cell of `columns`."""
        return stack_columns(table, self.columns)

    def __str__(self) -> str:
        return f"Stack {', '.join(self.columns)} as {SERIES_COLUMN_NAME} and {VALUE_COLUMN_NAME}"


@dataclass(frozen=True)
class FillDown:
    """A transform that forward-fills `column`."""

    column: str

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Return `table` with each empty cell of `column` copied from the nearest nonempty cell above it."""
        return fill_down(table, self.column)

    def __str__(self) -> str:
        return f"Carry {self.column} down over empty cells"


@dataclass(frozen=True)
class UnpivotPlate:
    """A transform that joins a grid of microplate readings with `layout`, a grid of the wells' contents."""

    layout: DataSource

    def apply(self, table: TransformedTable, scope: AggregateScope) -> TransformedTable:
        """Return a table with one row for each well of `table` that `layout` uses."""
        return unpivot_plate(table, self.layout.table)

    def __str__(self) -> str:
        return f"Read as a plate, with the layout in {self.layout.table.name}"


RowFilter = ConditionFilter | LabelFilter | RangeFilter
Transform = ComputeColumn | ConditionFilter | LabelFilter | RangeFilter | StackColumns | FillDown | UnpivotPlate
Transforms = tuple[Transform, ...]


def is_incomplete(transform: Transform) -> bool:
    """Return whether `transform` lacks a required setting, as it does when just added. It is then skipped."""
    match transform:
        case (
            ComputeColumn(formula="")
            | ConditionFilter(condition="")
            | LabelFilter(labels=())
            | RangeFilter(low="", high="")
            | StackColumns(columns=())
        ):
            return True
    return False


def has_aggregate(transforms: Transforms) -> bool:
    """Return whether `transforms` may call an aggregate function, which makes a row's values depend on other rows."""
    formulas = [
        transform.formula if isinstance(transform, ComputeColumn) else transform.condition
        for transform in transforms
        if isinstance(transform, ComputeColumn | ConditionFilter)
    ]
    return any(AGGREGATE_CALL_PATTERN.search(formula) for formula in formulas)

"""Evaluation of a formula in each row of a table, with numbers, dates, text, conditions and aggregates."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.cell_text import format_cell
from engine.data.column_settings import find_column
from engine.data.row_groups import assign_groups, split_rows_by_group
from engine.data.row_keys import is_key_in
from engine.data.table import AmbiguousInputError, Column
from engine.data.transformed_table import (
    EMPTY_ROW_KEYS,
    DerivedColumn,
    LazyUnparsedCells,
    TransformedTable,
    build_text_column,
    factorize_cells,
    get_source_columns,
    is_computed,
)
from engine.data.transforms.comparisons import coerce_string_literal, compare_columns
from engine.data.transforms.reshape import concatenate_columns
from engine.errors import InputError, require
from engine.expressions.evaluator import BOOLEAN_FUNCTIONS, COMPARISON_FUNCTIONS, ELEMENTWISE_FUNCTIONS
from engine.expressions.nodes import Call, Expression, Identifier, NumberLiteral, StringLiteral, walk_expression
from engine.expressions.parser import AGGREGATE_NAMES, is_condition, parse_expression

UNIT_SUFFIX_PATTERN = re.compile(r"\s+[(\[].*[)\]]$")
MAX_REFERENCE_ROW_FRACTION = 0.25
"""An aggregate whose condition selects at most this fraction of the rows is over reference rows, such as blanks."""
AGGREGATE_FUNCTIONS: Mapping[str, Callable[[FloatArray], float]] = frozendict(
    mean=np.mean,
    median=np.median,
    sum=np.sum,
    count=len,
    lowest=np.min,
    highest=np.max,
    sd=lambda values: float(np.std(values, ddof=1)) if len(values) > 1 else np.nan,
)
UNDEFINED_RESULT_REASONS = frozendict(
    {
        "/": "division by zero",
        "sqrt": "the square root of a negative number",
        "^": "a power that has no value, or is too large",
        **dict.fromkeys(("ln", "log10", "log2"), "the logarithm of zero or a negative number"),
        **dict.fromkeys(("asin", "acos", "acosh", "atanh"), "a number outside the function's range"),
        **dict.fromkeys(AGGREGATE_NAMES, "a summary has no row that meets its condition and may be used"),
    }
)
"""The reason to report when a function's result is not finite although its arguments are."""


@dataclass(frozen=True, eq=False)
class AggregateScope:
    """The rows that an aggregate function such as `mean` may use."""

    group_columns: tuple[str, ...] = ()
    """An aggregate is computed separately for each group of rows that are equal in these columns."""
    excluded_keys: IntArray = field(default_factory=lambda: EMPTY_ROW_KEYS)
    """The keys of the rows that every aggregate omits."""
    test_keys: IntArray = field(default_factory=lambda: EMPTY_ROW_KEYS)
    """The keys of the test rows, which an aggregate omits only if it depends on the response."""
    response_source_columns: frozenset[str] = frozenset()
    """The measured columns that the response is computed from."""


def _to_number_column(values: FloatArray) -> Column:
    return Column("", "number", np.asarray(values, float))


class ColumnEvaluator:
    """Evaluates one formula over a table.

    Each subexpression evaluates to a `Column` with the rows of the table, or with one row if it is constant.

    Attributes:
        has_response_aggregate: Whether an aggregate that depends on the response has been evaluated.
        reference_row_keys: The keys of the reference rows of such aggregates, including those of earlier transforms.
    """

    def __init__(self, formula: str, table: TransformedTable, scope: AggregateScope) -> None:
        self.formula, self.table, self.scope = formula, table, scope
        self.expression = parse_expression(formula, table.column_index_by_name)
        self.has_response_aggregate = False
        self.reference_row_keys = table.reference_row_keys
        self._values_by_expression_id: dict[int, FloatArray] = {}

    def evaluate_column(self, name: str) -> DerivedColumn:
        """Return the formula's values as a column `name`. Infinite values become NaN."""
        result = self._evaluate(self.expression)
        values = np.broadcast_to(result.values, self.table.row_count)
        values = values.copy() if np.isfinite(values).all() else np.where(np.isinf(values), np.nan, values)
        reasons = LazyUnparsedCells(values, lambda row_index: self._explain_missing_value(self.expression, row_index))
        return DerivedColumn(
            name,
            result.kind,
            values,
            labels=result.labels,
            unparsed_cells={} if result.kind == "text" else reasons,
            formula=self.formula,
            source_columns=self._collect_source_columns(self.expression),
        )

    def evaluate_condition(self) -> FloatArray:
        """Return the formula's truth values, shape (row_count,): 1, 0, or NaN where it is undefined."""
        return np.broadcast_to(self._evaluate_boolean(self.expression), self.table.row_count)

    def get_annotated_table(self) -> TransformedTable:
        """Return the table, updated with `has_response_aggregate` and `reference_row_keys`."""
        return replace(
            self.table,
            has_response_aggregate=self.table.has_response_aggregate or self.has_response_aggregate,
            reference_row_keys=self.reference_row_keys,
        )

    def _find_column(self, name: str) -> Column:
        """Return the column `name`. A unit may be omitted, as in `Dose` for `Dose (µM)`, if the match is unique."""
        try:
            return find_column(self.table, name)
        except AmbiguousInputError:
            raise
        except InputError as error:
            matching_names = [
                column.name
                for column in self.table.columns
                if UNIT_SUFFIX_PATTERN.sub("", column.name).casefold() == name.casefold()
            ]
            if len(matching_names) == 1:
                return find_column(self.table, matching_names[0])
            raise InputError(f'{error} Put text in "double quotes", and a name with signs in `backticks`.') from None

    def _list_referenced_columns(self, expression: Expression) -> list[Column]:
        return [self._find_column(node.name) for node in walk_expression(expression) if isinstance(node, Identifier)]

    def _collect_source_columns(self, expression: Expression) -> frozenset[str]:
        """Return the names of the measured columns that `expression` depends on."""
        return frozenset().union(*map(get_source_columns, self._list_referenced_columns(expression)))

    def _evaluate(self, expression: Expression) -> Column:
        if isinstance(expression, NumberLiteral):
            return _to_number_column(np.array([expression.value]))
        if isinstance(expression, StringLiteral):
            return build_text_column("", [expression.value])
        if isinstance(expression, Identifier):
            return self._find_column(expression.name)
        assert isinstance(expression, Call), f"expression {expression!r} cannot occur in a column formula"
        with np.errstate(all="ignore"):
            return self._evaluate_call(expression.function_name, expression.arguments)

    def _evaluate_numeric(self, expression: Expression) -> FloatArray:
        """Evaluate `expression`, which must not be text. Dates evaluate to seconds since the Unix epoch."""
        column = self._evaluate(expression)
        require(column.kind != "text", f"“{column.name or ' '.join(column.labels)}” is text, and a number is needed.")
        return column.values

    def _evaluate_boolean(self, expression: Expression) -> FloatArray:
        """Evaluate `expression`, which must be a condition or have only the values 0, 1 and NaN."""
        column = self._evaluate(expression)
        require(
            is_condition(expression)
            or (column.kind == "number" and np.isin(np.nan_to_num(column.values), (0, 1)).all()),
            'A condition is needed, such as Dose > 0 or Type = "Standard".',
        )
        return column.values

    def _evaluate_call(self, function_name: str, arguments: tuple[Expression, ...]) -> Column:
        if function_name in AGGREGATE_NAMES:
            return self._evaluate_aggregate(function_name, *arguments)
        if function_name in (*COMPARISON_FUNCTIONS, "in"):
            return _to_number_column(self._evaluate_comparison(function_name, arguments))
        if function_name == "if":
            return self._evaluate_if(*arguments)
        if function_name == "missing":
            return _to_number_column(ELEMENTWISE_FUNCTIONS[function_name](self._evaluate(arguments[0]).values))
        if function_name == "contains":
            return _to_number_column(self._evaluate_contains(*arguments))
        evaluate_operand = self._evaluate_boolean if function_name in BOOLEAN_FUNCTIONS else self._evaluate_numeric
        return _to_number_column(ELEMENTWISE_FUNCTIONS[function_name](*map(evaluate_operand, arguments)))

    def _evaluate_comparison(self, operator: str, arguments: tuple[Expression, ...]) -> FloatArray:
        """Compare `arguments`, after coercing string literals to the kind of the first argument that is not one."""
        evaluated_arguments = [(argument, self._evaluate(argument)) for argument in arguments]
        kinds = [column.kind for argument, column in evaluated_arguments if not isinstance(argument, StringLiteral)]
        operands = [
            coerce_string_literal(argument.value, kinds[0]) if isinstance(argument, StringLiteral) and kinds else column
            for argument, column in evaluated_arguments
        ]
        if operands[0].kind == "text" and all(isinstance(argument, StringLiteral) for argument in arguments[1:]):
            # Comparing each distinct text once is faster than comparing each row.
            texts, text_indices = factorize_cells(operands[0])
            return compare_columns(operator, [build_text_column("", texts), *operands[1:]])[text_indices]
        return compare_columns(operator, operands)

    def _evaluate_contains(self, argument: Expression, substring: Expression) -> FloatArray:
        """Return 1 where the text of `argument` contains `substring`, ignoring case, and 0 elsewhere."""
        if not isinstance(substring, StringLiteral):
            raise InputError('contains takes a column and some text, as in contains(Name, "QC").')
        texts, text_indices = factorize_cells(self._evaluate(argument))
        indicators: FloatArray = np.array([substring.value.casefold() in text.casefold() for text in texts], float)
        return indicators[text_indices]

    def _evaluate_if(self, condition: Expression, true_branch: Expression, false_branch: Expression) -> Column:
        """Select between two branches of the same kind. A branch that is "" suits any kind, and gives an empty cell."""
        condition_values = self._evaluate_boolean(condition)
        branches = [self._evaluate(true_branch), self._evaluate(false_branch)]
        kinds = {branch.kind for branch in branches if not np.isnan(branch.values).all()}
        require(len(kinds) < 2, "The two results of if(…) must both be numbers, or both be text.")
        # Concatenation gives the branches a common kind and common labels.
        combined = concatenate_columns("", branches)
        values = ELEMENTWISE_FUNCTIONS["if"](condition_values, *np.split(combined.values, [len(branches[0].values)]))
        return Column("", combined.kind, values, labels=combined.labels)

    def _evaluate_aggregate(
        self, function_name: str, argument: Expression, condition: Expression | None = None
    ) -> Column:
        """Aggregate the finite values of `argument` within each group, and repeat the result in the group's rows."""
        is_count = function_name == "count"
        if is_count and not condition and is_condition(argument):
            condition = argument
        column = self._evaluate(argument)
        values = np.broadcast_to(column.values if is_count else self._evaluate_numeric(argument), self.table.row_count)
        included_mask = self._select_aggregated_rows(np.isfinite(values), argument, condition)
        aggregates = np.full(self.table.row_count, 0.0 if is_count else np.nan)
        for row_indices in self._split_rows_by_scope(condition):
            if len(group_values := values[row_indices[included_mask[row_indices]]]):
                aggregates[row_indices] = AGGREGATE_FUNCTIONS[function_name](group_values)
        return Column("", "number" if function_name in ("count", "sd", "sum") else column.kind, aggregates)

    def _select_aggregated_rows(
        self, finite_mask: BoolArray, argument: Expression, condition: Expression | None
    ) -> BoolArray:
        """Return a mask of the rows in `finite_mask` that meet `condition`, pass the filters and are not excluded.

        An aggregate that depends on the response also omits the test rows, and is recorded in `has_response_aggregate`
        and `reference_row_keys`.
        """
        row_keys = self.table.row_keys
        included_mask = finite_mask & ~is_key_in(row_keys, self.scope.excluded_keys)
        if self.table.filter_mask is not None:
            included_mask &= self.table.filter_mask
        if condition:
            included_mask &= self._evaluate_boolean(condition) == 1
        is_condition_on_response = condition is not None and self._is_response_dependent(condition)
        if is_condition_on_response or self._is_response_dependent(argument):
            self.has_response_aggregate = True
            is_small_subset = included_mask.sum() <= MAX_REFERENCE_ROW_FRACTION * self.table.row_count
            if condition and not is_condition_on_response and is_small_subset:
                reference_keys = np.union1d(self.reference_row_keys, row_keys[included_mask])
                self.reference_row_keys = reference_keys.astype(np.int64, copy=False)
            included_mask &= ~is_key_in(row_keys, self.scope.test_keys)
        return included_mask

    def _is_response_dependent(self, expression: Expression) -> bool:
        return bool(self._collect_source_columns(expression) & self.scope.response_source_columns)

    def _split_rows_by_scope(self, condition: Expression | None) -> list[IntArray]:
        """Return the row indices of each group in the scope.

        A group column is ignored if a later transform creates it, or if `condition` selects a reference group by it.
        """
        condition_names = {column.name for column in self._list_referenced_columns(condition)} if condition else set()
        group_keys = [
            find_column(self.table, name).values
            for name in self.scope.group_columns
            if name in self.table.column_index_by_name and name not in condition_names
        ]
        return split_rows_by_group(assign_groups(group_keys)) if group_keys else [np.arange(self.table.row_count)]

    def _evaluate_cell(self, expression: Expression, row_index: int) -> float:
        """Return the value of `expression` in one row. Only this method caches subexpressions, to save memory."""
        if id(expression) not in self._values_by_expression_id:
            self._values_by_expression_id[id(expression)] = self._evaluate(expression).values
        values = self._values_by_expression_id[id(expression)]
        # A constant has only one row.
        return float(values[row_index % len(values)])

    def _explain_missing_value(self, expression: Expression, row_index: int) -> str:
        """Return why `expression` has no value at `row_index`, from its innermost subexpression that has none."""
        if isinstance(expression, Identifier):
            column = self._find_column(expression.name)
            text = format_cell(column, row_index)
            if is_computed(column):
                return text
            return f"{column.name} is “{text}”" if text else f"{column.name} is empty"
        if not isinstance(expression, Call):
            return "the formula leaves it empty"
        arguments = () if expression.function_name in AGGREGATE_NAMES else expression.arguments
        if expression.function_name == "if" and not np.isnan(is_true := self._evaluate_cell(arguments[0], row_index)):
            arguments = (arguments[1] if is_true else arguments[2],)
        for argument in arguments:
            if not np.isfinite(self._evaluate_cell(argument, row_index)):
                return self._explain_missing_value(argument, row_index)
        return UNDEFINED_RESULT_REASONS.get(expression.function_name, "a result that is too large")

"""The comparison operators of a column formula, for numbers, dates and text."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from engine.arrays import FloatArray
from engine.data.cell_text import UNIX_EPOCH
from engine.data.table import Column, ValueKind
from engine.data.transformed_table import build_text_column, factorize_cells
from engine.data.transforms.reshape import parse_number_or_nan
from engine.errors import InputError, require
from engine.expressions.evaluator import ELEMENTWISE_FUNCTIONS


def coerce_string_literal(literal: str, kind: ValueKind) -> Column:
    """Return `literal` as a one-row column of `kind`, or as text if it is empty or not the number that `kind` requires.

    Raises:
        InputError: If `kind` is "date" and `literal` is not an ISO 8601 date or time.
    """
    if kind == "date" and literal:
        is_time_of_day = literal[2:3] == ":"
        try:
            timestamp = datetime.fromisoformat(f"1970-01-01 {literal}" if is_time_of_day else literal)
        except ValueError:
            raise InputError(f'“{literal}” is no date. Write it as "2026-03-31" or "2026-03-31 14:30".') from None
        return Column("", "date", np.array([(timestamp.replace(tzinfo=None) - UNIX_EPOCH).total_seconds()]))
    if kind == "number" and not np.isnan(number := parse_number_or_nan(literal)):
        return Column("", "number", np.array([number]))
    return build_text_column("", [literal])


def _rank_alphabetically(columns: Sequence[Column]) -> list[FloatArray]:
    """Return each cell's rank among the texts of all `columns`, ignoring case. An empty cell ranks first."""
    factorizations = [factorize_cells(column) for column in columns]
    sorted_texts = sorted({text.strip().casefold() for texts, _ in factorizations for text in texts})
    rank_by_text = {text: float(rank) for rank, text in enumerate(sorted_texts)}
    return [
        np.array([rank_by_text[text.strip().casefold()] for text in texts])[text_indices]
        for texts, text_indices in factorizations
    ]


def compare_columns(operator: str, operands: Sequence[Column]) -> FloatArray:
    """Apply the comparison `operator` to each row of `operands`, which are compared as text if any is text.

    The result is 1 or 0, or NaN where an ordering operator has a missing operand.

    Raises:
        InputError: If an ordering operator is applied to a mixture of text and other kinds.
    """
    text_operand_names = [operand.name or " ".join(operand.labels) for operand in operands if operand.kind == "text"]
    values = _rank_alphabetically(operands) if text_operand_names else [operand.values for operand in operands]
    if operator in ("=", "!=", "in"):
        # A missing value is unequal to every value, so `Amount != 1000` keeps the rows that have no amount.
        return np.nan_to_num(ELEMENTWISE_FUNCTIONS[operator](*values), nan=operator == "!=")
    require(
        len(text_operand_names) in (0, len(operands)),
        f"“{''.join(text_operand_names)}” is text, so {operator} cannot compare it to a number.",
    )
    return ELEMENTWISE_FUNCTIONS[operator](*values)

"""Classification of cells by their text, and inference of a column's type from its cells."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.data.readers.dates import (
    DIGIT_TEMPLATE_TRANSLATION,
    is_time_of_day,
    match_date_template,
    parse_in_all_orders,
)
from engine.data.readers.numerals import UNIT_PATTERN, parse_numeral
from engine.data.table import ValueKind

# A cell type is one character, so the `cell_types` of a row form a string that is cheap to compare and search.
NUMBER_CELL = "n"
QUANTITY_CELL = "q"
"""A number with a unit or a currency symbol."""
DATE_CELL = "d"
TEXT_CELL = "w"
MISSING_CELL = "m"
"""A missing-value marker such as "n/a", or a censored value such as "<0.05"."""
EMPTY_CELL = "_"
VALUE_CELL_TYPES = NUMBER_CELL + QUANTITY_CELL + DATE_CELL

COMMON_MISSING_MARKERS = ("NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "None", "?", "-", "--", ".", "#N/A")
_MISSING_LABEL_PATTERN = re.compile(r"n/a|#n/a|#nv|<na>|nan|nat|null|\\n|\?+|[-–—.*]+|#[\w/]+[!?]|#{3,}", re.IGNORECASE)
"""Matches the markers that mean a missing value even in a text column."""
_MISSING_VALUE_PATTERN = re.compile(
    rf"{_MISSING_LABEL_PATTERN.pattern}|n\.?[ad]\.?|n/d|k\.a\.|-nan|none|nil|missing|\(?(?:blank|empty)\)|no data"
    r"|undet(?:ermined|\.)?|no (?:c[tq]|peak)|n/f|over(?:flow)?|ovrflw|invalid"
    r"|bdl|lod|loq|err(?:or)?|-?9\.#(?:ind|qnan|inf)9*|[<>≤≥].{1,12}",
    re.IGNORECASE,
)
"""Matches the digit templates that mean a missing value among numbers or dates."""


@dataclass(frozen=True)
class ColumnType:
    """How the cells of a column are parsed."""

    kind: ValueKind
    unit: str = ""
    """The unit that is written in the cells of a number column, such as "%" or "mg"."""
    is_time_of_day: bool = False
    """Whether a date column holds times without dates."""


def classify_cell(cell: str) -> str:
    """Return the cell type of `cell`. A cell of 400 characters or more is always text."""
    return classify_digit_template(cell.translate(DIGIT_TEMPLATE_TRANSLATION)) if len(cell) < 400 else TEXT_CELL


@lru_cache(maxsize=4096)
def classify_digit_template(template: str) -> str:
    """Return the cell type of all cells with this digit `template`."""
    if not template:
        return EMPTY_CELL
    if match_date_template(template):
        return DATE_CELL
    # A trailing comma is more likely a separator than a decimal mark.
    if (numeral := parse_numeral(template)) and not template.endswith(","):
        return QUANTITY_CELL if numeral.unit else NUMBER_CELL
    return MISSING_CELL if _MISSING_VALUE_PATTERN.fullmatch(template) else TEXT_CELL


def classify_cells(cells: Iterable[str]) -> str:
    """Return a string with the cell type of each of `cells`."""
    return "".join(map(classify_cell, cells))


def count_value_cells(cell_types: str) -> int:
    """Return the number of numbers, quantities and dates in `cell_types`."""
    return cell_types.count(NUMBER_CELL) + cell_types.count(QUANTITY_CELL) + cell_types.count(DATE_CELL)


def find_missing_labels(labels: Sequence[str]) -> set[str]:
    """Return the labels that mean a missing value in a text column with these `labels`.

    The rules are stricter than for numbers: "None" can name a treatment, "-" is a category if "+" is one, and "NA" is
    a region code if the other labels are short uppercase codes.
    """
    missing_labels = set(filter(_MISSING_LABEL_PATTERN.fullmatch, labels))
    if "+" in labels:
        missing_labels.discard("-")
    other_labels = [label for label in labels if label not in missing_labels and label != "NA"]
    if not (other_labels and all(2 <= len(label) <= 4 and label.isupper() for label in other_labels)):
        missing_labels.add("NA")
    return missing_labels


def infer_column_type(cells: Iterable[str], kind: ValueKind | None = None) -> ColumnType:
    """Return the type of a column from a sample of its `cells`.

    Unless `kind` is specified, it is decided by a majority vote of the cells that are neither empty nor missing.
    """
    cells_by_type: defaultdict[str, list[str]] = defaultdict(list)
    for cell in cells:
        cells_by_type[classify_cell(cell)].append(cell)
    number_count = len(cells_by_type[NUMBER_CELL])
    unit, unit_cell_count = _infer_unit(cells_by_type[QUANTITY_CELL], number_count)
    date_cells = cells_by_type[DATE_CELL]
    time_count = sum(is_time_of_day(cell.translate(DIGIT_TEMPLATE_TRANSLATION)) for cell in date_cells)
    has_mostly_times = 2 * time_count > len(date_cells)
    if kind:
        return ColumnType(kind, unit if kind == "number" else "", has_mostly_times and kind == "date")

    vote_count = sum(len(cells_by_type[cell_type]) for cell_type in VALUE_CELL_TYPES + TEXT_CELL)
    if not vote_count and set(cells_by_type[MISSING_CELL]) - find_missing_labels(cells_by_type[MISSING_CELL]):
        return ColumnType("text")  # Categories such as "none", "<18" and ">65".
    if 2 * (number_count + unit_cell_count) >= vote_count:
        return ColumnType("number", unit)
    if date_cells and 2 * (~np.isnan(parse_in_all_orders(date_cells))).any(axis=0).sum() >= vote_count:
        return ColumnType("date", is_time_of_day=has_mostly_times)
    return ColumnType("text")


def _infer_unit(quantity_cells: Sequence[str], unitless_count: int) -> tuple[str, int]:
    """Return the most common unit in `quantity_cells` and its frequency, or `("", 0)` if the column has no unit.

    `unitless_count` is the number of cells in the column that are numbers without a unit.
    """
    unit_counts = Counter(numeral.unit for numeral in map(parse_numeral, quantity_cells) if numeral)
    unit, cell_count = max(sorted(unit_counts.items()), key=lambda item: item[1], default=("", 0))
    # The suffixes of labels such as "10a" and "10b", or "1 low" and "2 high", are not units.
    is_label_suffix = len(unit_counts) > 1 and unit.isalpha() and (len(unit) == 1 or not UNIT_PATTERN.fullmatch(unit))
    is_rare = cell_count < unitless_count and (unit.isalpha() or 4 * cell_count < unitless_count)
    return ("", 0) if is_label_suffix or is_rare else (unit, cell_count)

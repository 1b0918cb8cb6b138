"""Common computed columns, instantiated for a table's columns so that the user can select them from a menu."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.table import Column
from engine.data.transformed_table import get_source_columns, make_unique_name
from engine.data.transforms.definitions import ComputeColumn
from engine.data.transforms.runner import PREVIEW_ROW_COUNT
from engine.expressions.lexer import quote_column_name, quote_string_literal

BLANK_LABEL_PATTERN = re.compile(r"blan[kc]|blk|background|leer", re.IGNORECASE)
"""Matches inside words, unlike the pattern that classifies samples, because a false match only adds a menu item."""
CONTROL_LABEL_PATTERN = re.compile(r"(?<!quality )control|ctrl|vehicle|untreated|dmso|reference", re.IGNORECASE)
INTERNAL_STANDARD_PATTERN = re.compile(r"(?<![a-z])(is|istd|internal|ref\w*)(?![a-z])", re.IGNORECASE)
MAX_BASELINE_LABELS = 8
"""The number of labels of each column that are offered as baselines."""


@dataclass(frozen=True)
class TransformPreset:
    """A computed column with its menu label."""

    label: str
    transform: ComputeColumn


@dataclass(frozen=True)
class Baseline:
    """A reference value for the response, with its menu label: another column, or the mean response of some rows."""

    label: str
    formula: str


def _has_repeated_levels(column: Column) -> bool:
    """Return whether at most half of the values in the preview rows of `column` are distinct."""
    values = column.values[:PREVIEW_ROW_COUNT]
    return len(np.unique(values)) <= len(values) / 2


@dataclass(frozen=True)
class PresetBuilder:
    """Builds the presets for a table with these `columns`, of which `x` and `y` name the predictor and the response."""

    columns: Sequence[Column]
    x: str
    y: str

    def list_categorical_columns(self) -> list[str]:
        """Return the names of the text columns, followed by those of the other columns whose values repeat.

        Columns that share a source with y are omitted, because a list of their values would expose test responses.
        """
        y_sources = frozenset().union(*(get_source_columns(column) for column in self.columns if column.name == self.y))
        return [column.name for column in self.columns if column.kind == "text"] + [
            column.name
            for column in self.columns
            if column.kind != "text" and not get_source_columns(column) & y_sources and _has_repeated_levels(column)
        ]

    def build_ratio(self, denominator_name: str) -> TransformPreset:
        """Return the preset that divides y by the column `denominator_name`."""
        formula = f"{quote_column_name(self.y)} / {quote_column_name(denominator_name)}"
        return self._build_preset(f"{self.y} ÷ {denominator_name}", "Ratio", formula)

    def build_ratios(self) -> list[TransformPreset]:
        """Return presets that divide y by each other numeric column, with internal standards first."""
        names = sorted(self._list_numeric_columns()[1:], key=lambda name: not INTERNAL_STANDARD_PATTERN.search(name))
        return [self.build_ratio(name) for name in names]

    def build_logarithms(self) -> list[TransformPreset]:
        """Return presets for the base-10 and natural logarithms of each numeric column."""
        return [
            self._build_preset(f"{function}({name})", f"{function} {name}", f"{function}({quote_column_name(name)})")
            for function in ("log10", "ln")
            for name in self._list_numeric_columns()
        ]

    def build_reciprocals(self) -> list[TransformPreset]:
        """Return presets for the reciprocal of each numeric column."""
        return [
            self._build_preset(f"1 ÷ {name}", f"1/{name}", f"1 / {quote_column_name(name)}")
            for name in self._list_numeric_columns()
        ]

    def build_blank_subtractions(self) -> list[TransformPreset]:
        """Return presets that subtract each candidate blank from y."""
        return [
            self._build_preset(blank.label, f"Net {self.y}", f"{quote_column_name(self.y)} - {blank.formula}")
            for blank in self._iterate_baselines(BLANK_LABEL_PATTERN)
        ]

    def build_control_percentages(self) -> list[TransformPreset]:
        """Return presets that express y as a percentage of each candidate control."""
        return [
            self._build_preset(control.label, "% of control", f"100 * {quote_column_name(self.y)} / {control.formula}")
            for control in self._iterate_baselines(CONTROL_LABEL_PATTERN)
        ]

    def _build_preset(self, label: str, column_name: str, formula: str) -> TransformPreset:
        """Return a preset for a new column, adding a number to `column_name` if it is already in use."""
        unique_name = make_unique_name(column_name, [column.name for column in self.columns])
        return TransformPreset(label, ComputeColumn(unique_name, formula))

    def _list_numeric_columns(self) -> list[str]:
        """Return the names of the numeric columns, with y first and x second."""
        names = [column.name for column in self.columns if column.kind == "number"]
        return sorted(names, key=lambda name: (name != self.y, name != self.x))

    def _iterate_baselines(self, pattern: re.Pattern[str]) -> Iterator[Baseline]:
        """Yield a baseline for each label and column that matches `pattern`, then one for the zero or lowest x."""
        quoted_x, quoted_y = quote_column_name(self.x), quote_column_name(self.y)
        for column in sorted(self.columns, key=lambda column: len(column.labels)):
            quoted_name = quote_column_name(column.name)
            for label in list(filter(pattern.search, column.labels))[:MAX_BASELINE_LABELS]:
                formula = f"mean({quoted_y}, {quoted_name} = {quote_string_literal(label)})"
                yield Baseline(f"Rows where {column.name} is {label}", formula)
            if column.kind == "number" and pattern.search(column.name) and column.name != self.y:
                yield Baseline(f"The column {column.name}", quoted_name)
        for column in self.columns:
            if column.name == self.x and column.kind == "number" and 0 in column.values:
                yield Baseline(f"Rows where {self.x} is 0", f"mean({quoted_y}, {quoted_x} = 0)")
            elif column.name == self.x and column.kind != "text":
                yield Baseline(f"Rows with the lowest {self.x}", f"mean({quoted_y}, {quoted_x} = min({quoted_x}))")

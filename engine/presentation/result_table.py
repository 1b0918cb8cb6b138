"""A table of results, which the window, the report, the terminal and the spreadsheet exports all render."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.arrays import BoolArray
from engine.formatting import format_number

type CellValue = str | float | int


@dataclass(frozen=True, eq=False)
class ResultColumn:
    """One column of a `ResultTable`, with its values at full precision."""

    name: str
    values: Sequence[CellValue] | NDArray[Any]
    description: str = ""
    """An explanation of the column for the user."""
    significant_digits: int | Sequence[int] = 4
    """The display precision of floats: one count for the column, or one for each row."""

    def get_significant_digits(self, row_index: int) -> int:
        """Return the display precision of the cell at `row_index`."""
        digits = self.significant_digits
        return digits if isinstance(digits, int) else digits[row_index]

    def format_cell(self, row_index: int) -> str:
        """Return the value at `row_index` as text, rounded if it is a float."""
        if isinstance(value := self.values[row_index], float | np.floating):
            return format_number(float(value), self.get_significant_digits(row_index))
        return str(value)

    @property
    def is_text(self) -> bool:
        """Whether the first value is a string."""
        return len(self.values) > 0 and isinstance(self.values[0], str)


@dataclass(frozen=True, eq=False)
class ResultTable:
    """A titled table of one or more equally long columns."""

    title: str
    columns: Sequence[ResultColumn]
    highlighted_row_index: int | None = None
    """A row to emphasize, such as that of the selected model."""
    flagged_row_mask: BoolArray | None = None
    """Further rows to emphasize, such as those of failing samples. Shape (row_count,)."""

    def is_highlighted(self, row_index: int) -> bool:
        """Return whether the row at `row_index` is the highlighted row or is flagged."""
        is_flagged = self.flagged_row_mask is not None and bool(self.flagged_row_mask[row_index])
        return is_flagged or row_index == self.highlighted_row_index

    @property
    def row_count(self) -> int:
        """The length of each column."""
        return len(self.columns[0].values)

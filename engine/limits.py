"""Documented limits on input size and computational cost. They are checked before a computation starts."""

from engine.errors import InputError

# Readers and transforms
MAX_ROWS = 25_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
MAX_FILE_BYTES = 4_000_000_000
MAX_LINE_LENGTH = 4_000_000
"""The maximum number of characters in a line of a text file."""
MAX_QUOTED_CELL_LINES = 50
"""The maximum number of lines that one quoted cell may span."""
MAX_NON_NUMERIC_LINES = 3_000
"""The number of non-numeric lines after which the search for tables in a file stops."""
MAX_FILES = 1_000
MAX_TRANSFORMS = 100
MAX_FILTER_LABELS = 1_000
MAX_PLATE_LINES = 10_000
MAX_EXCLUSIONS_PER_EDIT = 10_000

# Analysis
MAX_DEGREE = 40
MAX_TERMS = 2_000
MAX_FOLDS = 1_000
MAX_GROUPS = 1_000
MAX_SAMPLE_TYPE_LABELS = 2_000
MAX_STANDARDS = 10_000
"""The row count above which a dataset is treated as a calibration only if it has sample types."""
MAX_INVERSION_DESIGN_POINTS = 5_000
"""The maximum number of distinct combinations of the other predictors in one inverse prediction."""
MAX_REPETITIONS = 100_000
MAX_FORMULA_LENGTH = 2_000
MAX_FORMULA_DEPTH = 50
MAX_FORMULA_PARAMETERS = 50
MAX_FORMULA_PREDICTORS = 20
MAX_SWEEP_OPERATIONS = 2 * 10**12
"""The limit on row_count × term_count², which is proportional to the run time of a degree sweep."""
MAX_FOLD_MATRIX_ELEMENTS = 250_000_000
"""The limit on fold_count × term_count², which is proportional to the memory use of k-fold cross-validation."""
MAX_SIMULATION_OPERATIONS = 10**12
"""The limit on repetition_count × training_row_count × term_count in a Monte Carlo simulation."""
MAX_MAGNITUDE = 1e60
"""The maximum absolute data value. The standard error of an MSE involves fourth powers, which must not overflow."""

# Figures and files
MAX_FIGURE_PIXELS = 120_000_000
MAX_PANELS = 26
MAX_FIGURES = 50
MAX_PROJECT_TEXT_BYTES = 200_000_000
MAX_PROJECT_ARRAY_BYTES = 5_000_000_000
MAX_EXPORTED_CELLS = 5_000_000
"""The maximum number of cells copied to the clipboard or written to a workbook."""


def require_at_most(count: float, limit: float, plural_noun: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `plural_noun` names the counted items, such as "rows"."""
    if count > limit:
        raise InputError(f"Too many {plural_noun}: {round(count):,}, and the limit is {limit:,.0f}.")


def require_table_size(row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table of this shape exceeds `MAX_ROWS`, `MAX_COLUMNS` or `MAX_CELLS`."""
    require_at_most(row_count, MAX_ROWS, "rows")
    require_at_most(column_count, MAX_COLUMNS, "columns")
    require_at_most(row_count * column_count, MAX_CELLS, "cells (rows × columns)")

"""What the user is looking at. It changes figures, but no result, and so is neither undone nor saved."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from engine.settings.appearance import PlotViewSettings


class SweepPage(StrEnum):
    """The pages of the Degree sweep tab."""

    FIT = "Fit"
    GALLERY = "Gallery"
    MODEL_COMPARISON = "Other curves"
    TABLE = "Table"
    STABILITY = "Stability"
    NOISE = "Noise"
    WEIGHTINGS = "Weightings"


class BiasVariancePage(StrEnum):
    """The pages of the Bias–variance tab."""

    DEGREE = "By degree"
    POSITION = "By position"
    SAMPLE_SIZE = "By sample size"
    FAMILY = "By kind of curve"
    ESTIMATORS = "Simple estimators"
    SELECTION_BIAS = "The price of peeking"


@dataclass(frozen=True, kw_only=True)
class View(PlotViewSettings):
    """The state of the window that plots and tables depend on."""

    group: str | None = None
    """The group that every tab works on. None stands for all groups, or for a table that has none."""
    control_chart_quantity: str | None = None
    """None is the quantity that drifts most."""
    sweep_page: SweepPage | None = None
    """None shows the selected model: the polynomial's fit, or another family's in the model comparison."""
    bias_variance_page: BiasVariancePage = BiasVariancePage.DEGREE
    is_note_hidden: bool = False
    """Whether an example's note was dismissed."""
    sort_column: str | None = None
    """The column by which the Data tab sorts the rows. None is the file's order."""
    is_sort_descending: bool = False
    shows_filtered_rows: bool = False
    """Whether the rows that a filter removes are drawn, faintly."""
    pinned_charts: tuple[Any, ...] = ()
    """Charts whose curves stay on screen for comparison."""
    figure_index: int = 0
    """Which of the project's figures is being edited."""

"""A row of aligned plots."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from gui.timers import CallbackTimer
from gui.views.plot_widget import PlotWidget

Y_AXIS_WIDTH_LINES = 3
"""The approximate width of a labeled y axis, in line heights."""


class PlotRow(QWidget):
    """Shows `plots` side by side. A plot omits its y axis labels if the plot to its left has the same y axis."""

    def __init__(self, plots: Sequence[PlotWidget]) -> None:
        super().__init__()
        self._plots, self._layout = plots, QHBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        # The timer coalesces the redraws of all plots into one alignment.
        align_timer = CallbackTimer(self, self._align_plots)
        for plot in plots:
            self._layout.addWidget(plot, 1)
            plot.is_compact = True
            plot.canvas.redrawn.connect(align_timer.start)

    def _align_plots(self) -> None:
        """Share equal y axes, and give all plot areas the same width and all titles the same height."""
        plots = [plot for plot in self._plots if plot.chart and not plot.isHidden()]
        for left_plot, plot in pairwise(plots):
            plot.canvas.set_y_axis_shared(left_plot.canvas.y_axis_state == plot.canvas.y_axis_state)
        axis_widths = [
            0 if plot.canvas.is_y_axis_shared else Y_AXIS_WIDTH_LINES * plot.canvas.fontMetrics().height()
            for plot in plots
        ]
        for plot, axis_width in zip(plots, axis_widths, strict=True):
            self._layout.setStretchFactor(plot, max(self.width() - sum(axis_widths), 0) // len(plots) + axis_width)
        title_height = max((_measure_text_height(plot.title_label) for plot in plots), default=0)
        for plot in plots:
            plot.title_label.setMinimumHeight(title_height)


def _measure_text_height(label: QLabel) -> int:
    """Return the height of the text of `label`, wrapped at the label's current width."""
    return label.fontMetrics().boundingRect(0, 0, label.width(), 0, Qt.TextFlag.TextWordWrap, label.text()).height()

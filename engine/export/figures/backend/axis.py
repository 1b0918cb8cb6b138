"""The layout and drawing of one axis, with its ticks, tick labels and title. Lengths are in font sizes."""

import numpy as np

from engine.export.figures.backend.canvas import LINE_HEIGHT, BoundingBox, FigureCanvas
from engine.plotting.chart import Axis
from engine.plotting.rich_text import split_text_runs
from engine.plotting.scale import AxisScale

TICK_LENGTH = 0.36
TICK_LABEL_PADDING = 0.3
TITLE_PADDING = 0.35
MIN_VERTICAL_LABEL_SPACE = 7.3
"""The minimum length assumed when selecting y ticks, so that even a residual plot gets more than one."""
SEGMENT_SEPARATOR = (np.nan, np.nan)


class AxisLayout:
    """An axis of a given length, measured so that margins can be allocated before it is drawn.

    Attributes:
        decoration_size: The distance that the ticks, tick labels and title extend outward from the axis line.
        tick_label_overflow: The distance that the tick labels of a horizontal axis extend beyond its right end.
    """

    def __init__(self, canvas: FigureCanvas, axis: Axis, length: float, *, is_vertical: bool, has_labels: bool) -> None:
        self._canvas = canvas
        self._scale = AxisScale(axis)
        self._is_vertical = is_vertical
        label_space = max(length * 1.15, MIN_VERTICAL_LABEL_SPACE) if is_vertical else length * 1.1
        self._ticks = [
            (position, [split_text_runs(label)] if has_labels and label else [])
            for position, label in self._scale.compute_ticks((0, 1), label_space, is_vertical=is_vertical)
        ]
        self._title = canvas.wrap_text(axis.title, max(length + 1.5, 7.5)) if has_labels else []

        label_widths = [canvas.measure_text_width(label) for _, label in self._ticks]
        label_size = max(label_widths, default=0) if is_vertical else 1.0
        self._title_offset = TICK_LENGTH + (TICK_LABEL_PADDING + label_size + TITLE_PADDING if has_labels else 0)
        self.decoration_size = self._title_offset + LINE_HEIGHT * len(self._title)
        overflows = (
            width / 2 - (1 - position) * length for (position, _), width in zip(self._ticks, label_widths, strict=True)
        )
        self.tick_label_overflow = max([0.0, *overflows])

    def _list_vertices(self, length: float) -> list[tuple[float, float]]:
        """Return the (normalized position, outward offset) vertices of the axis line, break mark and ticks."""
        vertices = [(0.0, 0.0), (1.0, 0.0), SEGMENT_SEPARATOR]
        if (break_position := self._scale.break_position) and 0 < break_position < 1:
            # The break mark is a gap in the axis line with a slanted stroke at each end.
            gap_start, gap_end = break_position - 0.2 / length, break_position + 0.2 / length
            vertices[1:1] = [(gap_start, 0.0), SEGMENT_SEPARATOR, (gap_end, 0.0)]
            slant = 0.12 / length
            for position in (gap_start, gap_end):
                vertices += [(position - slant, 0.3), (position + slant, -0.3), SEGMENT_SEPARATOR]
        for position, _ in self._ticks:
            vertices += [(position, 0.0), (position, TICK_LENGTH), SEGMENT_SEPARATOR]
        for position in self._scale.compute_minor_ticks((0, 1)):
            vertices += [(position, 0.0), (position, TICK_LENGTH / 2), SEGMENT_SEPARATOR]
        return vertices

    def draw(self, box: BoundingBox, left_margin: float = 0.0) -> None:
        """Draw the axis along the left or bottom edge of the plot area `box`.

        The title of a vertical axis starts `left_margin` to the left of `box`, which aligns the titles of a column.
        """
        canvas = self._canvas
        positions, offsets = np.transpose(self._list_vertices(box.height if self._is_vertical else box.width))
        label_offset = TICK_LENGTH + TICK_LABEL_PADDING
        if self._is_vertical:
            canvas.draw_axis_lines(box.left - offsets, box.bottom + box.height * positions)
            for position, label in self._ticks:
                canvas.draw_text(label, box.left - label_offset, box.bottom + position * box.height + 0.56, "right")
            canvas.draw_text(
                self._title, box.left - left_margin, box.bottom + box.height / 2, "center", is_vertical=True
            )
        else:
            canvas.draw_axis_lines(box.left + box.width * positions, box.bottom - offsets)
            for position, label in self._ticks:
                canvas.draw_text(label, box.left + position * box.width, box.bottom - label_offset + 0.1, "center")
            canvas.draw_text(self._title, box.left + box.width / 2, box.bottom - self._title_offset, "center")

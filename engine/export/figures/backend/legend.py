"""The layout and drawing of legends and annotations. Lengths are in font sizes."""

from dataclasses import dataclass, replace

import numpy as np

from engine.export.figures.backend.canvas import LINE_HEIGHT, BoundingBox, FigureCanvas, TextLines
from engine.plotting.scene import FilledPolygon, LegendEntry, MarkerSet, Polyline, Primitive, Scene, build_error_bars
from engine.settings.appearance import Corner

HANDLE_LENGTH = 2.4
SHORT_HANDLE_LENGTH = 1.1
"""The length of a handle without a line, in a horizontal legend."""
HANDLE_TEXT_PADDING = 0.4
ENTRY_SPACING = 1.1
CORNER_PADDING = 0.6
"""The distance from the edge of the plot area to a legend or annotation in one of its corners."""


@dataclass(frozen=True)
class _MeasuredEntry:
    """A legend entry with its wrapped label and its total width."""

    handles: list[Primitive]
    label: TextLines
    handle_length: float
    width: float


class Legend:
    """A legend whose `width` and `height` are known before it is drawn.

    A horizontal legend wraps its entries into as few centered rows as fit in `max_width`. A vertical legend has one
    entry per row.
    """

    def __init__(
        self, canvas: FigureCanvas, entries: list[LegendEntry], max_width: float, *, is_horizontal: bool
    ) -> None:
        self._canvas = canvas
        self._is_horizontal = is_horizontal
        measured_entries = [self._measure_entry(entry, max_width) for entry in entries]
        self._rows = (
            _balance_rows(measured_entries, max_width) if is_horizontal else [[entry] for entry in measured_entries]
        )
        self.width = max(map(_compute_row_width, self._rows), default=0.0)
        self.height = sum(map(_compute_row_height, self._rows))

    def _measure_entry(self, entry: LegendEntry, max_width: float) -> _MeasuredEntry:
        """Wrap the label of `entry` so that the entry fits in `max_width`, and measure it."""
        has_line = any(isinstance(handle, Polyline) for handle in entry.handles)
        handle_length = SHORT_HANDLE_LENGTH if self._is_horizontal and not has_line else HANDLE_LENGTH
        label = self._canvas.wrap_text(entry.label, max_width - HANDLE_LENGTH - HANDLE_TEXT_PADDING)
        width = handle_length + HANDLE_TEXT_PADDING + self._canvas.measure_text_width(label)
        return _MeasuredEntry(entry.handles, label, handle_length, width)

    def draw(self, left: float, top: float) -> None:
        """Draw the legend with its top left corner at (`left`, `top`)."""
        for row in self._rows:
            x = left + (self.width - _compute_row_width(row)) / 2 if self._is_horizontal else left
            for entry in row:
                for handle in entry.handles:
                    self._draw_handle(handle, x + entry.handle_length / 2, top - 0.58)
                self._canvas.draw_text(entry.label, x + entry.handle_length + HANDLE_TEXT_PADDING, top, "left")
                x += entry.width + ENTRY_SPACING
            top -= _compute_row_height(row)

    def _draw_handle(self, handle: Primitive, center_x: float, center_y: float) -> None:
        """Draw a line, marker or swatch in the style of `handle`, with opacity and size clamped for legibility."""
        draw = self._canvas.draw_legend_handle
        match handle:
            case Polyline():
                x = center_x + HANDLE_LENGTH / 2 * np.array([-1, 1])
                draw(replace(handle, x=x, y=np.full(2, center_y), opacity=max(handle.opacity, 0.6)))
            case MarkerSet():
                x, y = np.array([center_x]), np.array([center_y])
                draw(replace(handle, x=x, y=y, size=min(max(handle.size, 0.8), 1.6)))
                if handle.has_error_bar:
                    draw(build_error_bars(x, y - 0.5, y + 0.5, handle.style, cap_half_width=0.22))
            case FilledPolygon():
                x = center_x + SHORT_HANDLE_LENGTH / 2 * np.array([-1, -1, 1, 1])
                draw(replace(handle, x=x, y=center_y + 0.36 * np.array([-1, 1, 1, -1])))


def _wrap_entries(entries: list[_MeasuredEntry], max_width: float) -> list[list[_MeasuredEntry]]:
    """Distribute `entries` greedily into rows of at most `max_width`. Every row has at least one entry."""
    rows: list[list[_MeasuredEntry]] = []
    for entry in entries:
        if not rows or _compute_row_width([*rows[-1], entry]) > max_width:
            rows.append([])
        rows[-1].append(entry)
    return rows


def _balance_rows(entries: list[_MeasuredEntry], max_width: float) -> list[list[_MeasuredEntry]]:
    """Wrap `entries` into rows of similar width, by reducing `max_width` for as long as no row is added."""
    rows = _wrap_entries(entries, max_width)
    while max_width > 1:
        max_width *= 0.95
        if len(narrower_rows := _wrap_entries(entries, max_width)) != len(rows):
            break
        rows = narrower_rows
    return rows


def _compute_row_width(row: list[_MeasuredEntry]) -> float:
    return sum(entry.width + ENTRY_SPACING for entry in row) - ENTRY_SPACING


def _compute_row_height(row: list[_MeasuredEntry]) -> float:
    return LINE_HEIGHT * max(len(entry.label) for entry in row) + 0.1


def compute_corner_position(box: BoundingBox, corner: Corner, width: float, height: float) -> tuple[float, float]:
    """Return the (left, top) position of a block of `width` and `height` in a `corner` of `box`."""
    left = box.left + CORNER_PADDING if corner.endswith("left") else box.right - CORNER_PADDING - width
    return left, box.top if corner.startswith("top") else box.bottom + CORNER_PADDING + height


def draw_annotations(canvas: FigureCanvas, scene: Scene, box: BoundingBox) -> None:
    """Draw the annotations of `scene` as one left-aligned block in a corner of the plot area `box`."""
    paragraphs = [canvas.wrap_text(text, box.width - 2 * CORNER_PADDING) for text, _ in scene.annotations]
    width = max(map(canvas.measure_text_width, paragraphs), default=0)
    left, top = compute_corner_position(box, scene.annotation_corner, width, LINE_HEIGHT * sum(map(len, paragraphs)))
    for lines, (_, style) in zip(paragraphs, scene.annotations, strict=True):
        canvas.draw_text(lines, left, top, "left", color=canvas.get_color(style))
        top -= LINE_HEIGHT * len(lines)

"""A drawing surface on a matplotlib figure. Lengths are in font sizes, with the origin at the bottom left."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from engine.arrays import FloatArray
from engine.plotting.rich_text import TextRun, split_text_runs
from engine.plotting.scene import FilledPolygon, MarkerSet, Polyline, Primitive, Raster
from engine.plotting.styles import RenderStyle
from engine.settings.appearance import MM_PER_INCH, FigureOptions, MarkerShape

POINTS_PER_INCH = 72
REFERENCE_FONT_SIZE = 7
"""The font size, in points, for which line widths and marker sizes are specified. They scale with the font size."""
MATPLOTLIB_MARKERS: frozendict[MarkerShape, tuple[str, float]] = frozendict(
    {
        "circle": ("o", 3.5),
        "square": ("s", 3.1),
        "triangle": ("^", 3.9),
        "triangle-down": ("v", 3.9),
        "diamond": ("D", 3.0),
        "cross": ("X", 3.7),
    }
)
"""The matplotlib code of each marker, and the size in points that gives all markers the same visual weight."""
MAX_VECTOR_MARKER_COUNT = 5000
"""Larger marker sets are rasterized, which keeps PDF and SVG files small."""
LINE_HEIGHT = 1.25
TEXT_ASCENT = 0.92
"""The distance from the top of a line of text to its baseline."""
SCRIPT_FONT_SCALE = 0.72
SCRIPT_BASELINE_OFFSETS = frozendict({0: 0.0, 1: 0.38, -1: -0.2})
"""The upward shift of the baseline for each script level."""
MAX_LINE_COUNT = 4

type HorizontalAlignment = Literal["left", "center", "right"]
type TextLines = list[list[TextRun]]
"""Wrapped text: the runs of each line."""


@dataclass(frozen=True)
class BoundingBox:
    """A rectangle on the canvas."""

    left: float
    bottom: float
    width: float
    height: float

    @property
    def right(self) -> float:
        """The x coordinate of the right edge."""
        return self.left + self.width

    @property
    def top(self) -> float:
        """The y coordinate of the top edge."""
        return self.bottom + self.height


class FigureCanvas:
    """A matplotlib `figure` of the size in `options`, with methods that measure and draw text and primitives.

    `width` and `height` are the size of the figure in font sizes.
    """

    def __init__(self, options: FigureOptions) -> None:
        self.options = options
        size_inches = np.array([options.width_mm, options.height_mm]) / MM_PER_INCH
        if options.file_format in ("png", "tiff"):
            # matplotlib truncates the pixel size, so round it first and add an epsilon.
            size_inches = (np.round(size_inches * options.dpi) + 1e-6) / options.dpi
        self.figure = Figure(figsize=(size_inches[0], size_inches[1]), facecolor="white")
        self.width, self.height = map(float, size_inches * POINTS_PER_INCH / options.font_size)
        self._size_scale = options.font_size / REFERENCE_FONT_SIZE
        self._transform = Affine2D().scale(options.font_size / POINTS_PER_INCH) + self.figure.dpi_scale_trans
        self._delimited_widths: dict[str, float] = {}

    def get_color(self, style: RenderStyle | None) -> str:
        """Return the light-theme or grayscale color of `style`, or black if `style` is None."""
        return style.get_color("grey" if self.options.is_grayscale else "light") if style else "black"

    def _measure_delimited_width(self, text: str) -> float:
        """Return the cached width of `text` between two vertical bars."""
        if text not in self._delimited_widths:
            width, _, _ = text_to_path.get_text_width_height_descent(f"|{text}|", FontProperties(), ismath=False)
            self._delimited_widths[text] = width / self.options.font_size
        return self._delimited_widths[text]

    def _measure_advance(self, run: TextRun) -> float:
        """Return the advance width of `run`. It is measured between bars, because matplotlib ignores outer spaces."""
        text, level = run
        advance = self._measure_delimited_width(text) - self._measure_delimited_width("")
        return advance * (SCRIPT_FONT_SCALE if level else 1)

    def measure_text_width(self, lines: TextLines) -> float:
        """Return the width of the widest of `lines`."""
        return max((sum(map(self._measure_advance, line)) for line in lines), default=0.0)

    def _find_line_end(self, text: str, start: int, max_width: float) -> int:
        """Return the end index of the line of `text` that begins at `start`. It contains at least one character."""
        end = len(text)
        while end > start + 1 and (width := self.measure_text_width([split_text_runs(text, start, end)])) > max_width:
            estimated_length = int((end - start) * max_width / width) + 1
            end = start + max(min(estimated_length, end - start - 1), 1)
            if (space_index := text.rfind(" ", start + 1, end + 1)) >= 0:
                end = space_index
        return end

    def wrap_text(self, text: str, max_width: float = np.inf) -> TextLines:
        """Wrap `text` at spaces, or inside a word that is wider than `max_width`.

        Text beyond `MAX_LINE_COUNT` lines is replaced by an ellipsis.
        """
        lines: TextLines = []
        start = 0
        while start < len(text) and len(lines) < MAX_LINE_COUNT:
            end = self._find_line_end(text, start, max_width)
            lines.append(split_text_runs(text, start, end))
            start = len(text) - len(text[end:].lstrip())
        if start < len(text):
            lines[-1].append(("…", 0))
        return lines

    def draw_text(
        self,
        lines: TextLines,
        x: float,
        y: float,
        alignment: HorizontalAlignment,
        *,
        is_vertical: bool = False,
        font_scale: float = 1,
        **text_properties: Any,
    ) -> None:
        """Draw `lines` of text.

        Args:
            lines: The wrapped text.
            x: The x coordinate of the anchor, which is on the top edge of the text (the left edge if `is_vertical`).
            y: The y coordinate of the anchor.
            alignment: The position of the anchor along that edge.
            is_vertical: Whether the text is rotated to read upward.
            font_scale: The font size, relative to that of the figure.
            text_properties: Further properties of matplotlib's `Text`.
        """
        text_properties.update(
            transform=self._transform, rotation=90 * is_vertical, rotation_mode="anchor", va="baseline", zorder=5
        )
        anchor_fraction = {"left": 0, "center": 0.5, "right": 1}[alignment]
        for line_index, line in enumerate(lines):
            # matplotlib aligns a single run itself, so it stays aligned if an SVG viewer substitutes the font.
            run_alignment = alignment if len(line) == 1 else "left"
            run_offset = 0 if len(line) == 1 else -self.measure_text_width([line]) * anchor_fraction
            for text, level in line:
                baseline_offset = LINE_HEIGHT * line_index + TEXT_ASCENT - SCRIPT_BASELINE_OFFSETS[level]
                x_offset, y_offset = (baseline_offset, run_offset) if is_vertical else (run_offset, -baseline_offset)
                font_size = font_scale * (SCRIPT_FONT_SCALE if level else 1) * self.options.font_size
                self.figure.text(x + x_offset, y + y_offset, text, ha=run_alignment, size=font_size, **text_properties)
                run_offset += self._measure_advance((text, level))

    def draw_axis_lines(self, x: FloatArray, y: FloatArray) -> None:
        """Draw the thin black line segments of an axis and its ticks. A NaN coordinate separates segments."""
        line_width = 0.6 * self._size_scale
        self.figure.add_artist(
            Line2D(
                x,
                y,
                color="black",
                linewidth=line_width,
                solid_capstyle="projecting",
                transform=self._transform,
                zorder=4,
            )
        )

    def _build_artist(self, primitive: Polyline | MarkerSet | FilledPolygon, **properties: Any) -> Line2D | Polygon:
        """Return the matplotlib artist for `primitive`, with the additional artist `properties`."""
        color = self.get_color(primitive.style)
        translucent_color = to_rgba(color, primitive.opacity)
        if isinstance(primitive, FilledPolygon):
            vertices = np.column_stack([primitive.x, primitive.y])
            return Polygon(vertices, facecolor=translucent_color, linewidth=0, **properties)
        if isinstance(primitive, Polyline):
            return Line2D(
                primitive.x,
                primitive.y,
                color=translucent_color,
                linewidth=1.05 * self._size_scale * primitive.line_width,
                linestyle=(0, primitive.dash_pattern) if primitive.dash_pattern else "-",
                solid_capstyle="butt",
                **properties,
            )
        marker_code, marker_size = MATPLOTLIB_MARKERS[primitive.marker]
        return Line2D(
            primitive.x,
            primitive.y,
            linestyle="none",
            marker=marker_code,
            markersize=marker_size * self._size_scale * primitive.size,
            markerfacecolor="none" if primitive.is_hollow else translucent_color,
            markeredgecolor=color,
            markeredgewidth=0.8 * self._size_scale * primitive.is_hollow,
            rasterized=len(primitive.x) > MAX_VECTOR_MARKER_COUNT,
            **properties,
        )

    def _build_image(self, raster: Raster) -> FloatArray:
        """Return the RGBA pixels of `raster`, with shape (height, width, 4)."""
        # Some viewers always interpolate images, so upsample to about 400 pixels to keep the cell edges sharp.
        cell_shape = [max(400 // cell_count, 1) for cell_count in raster.opacity.shape]
        opacity = np.kron(raster.opacity, np.ones(cell_shape))
        pixels = np.full((*opacity.shape, 4), to_rgba(self.get_color(raster.style)))
        pixels[..., 3] = opacity
        return pixels

    def draw_legend_handle(self, primitive: Polyline | MarkerSet | FilledPolygon) -> None:
        """Draw `primitive`, which is in canvas coordinates, without clipping."""
        self.figure.add_artist(self._build_artist(primitive, transform=self._transform, zorder=5))

    def draw_primitives(self, primitives: list[Primitive], box: BoundingBox) -> None:
        """Draw `primitives`, which are in normalized coordinates, scaled and clipped to `box`."""
        bounds = box.left / self.width, box.bottom / self.height, box.width / self.width, box.height / self.height
        axes = self.figure.add_axes(bounds)
        axes.set_axis_off()
        for primitive in primitives:
            if isinstance(primitive, Raster):
                pixels = self._build_image(primitive)
                extent = (primitive.x[0], primitive.x[1], primitive.y[0], primitive.y[1])
                axes.imshow(pixels, extent=extent, origin="lower", aspect="auto", interpolation="none", zorder=2)
            else:
                axes.add_artist(self._build_artist(primitive, zorder=2))
        axes.set(xlim=(0, 1), ylim=(0, 1))

"""The pens, brushes and pyqtgraph items that draw the primitives of a scene."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, override

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QPen
from PySide6.QtWidgets import QGraphicsPathItem

from engine.plotting.scene import EMPTY_ARRAY, PAN_LIMITS, FilledPolygon, MarkerSet, Polyline, Primitive, Raster
from engine.plotting.styles import RenderStyle
from engine.settings.appearance import MarkerShape
from gui.theme import get_current_theme, get_scale_factor

MARKER_SYMBOLS: frozendict[MarkerShape, str] = frozendict(
    {"circle": "o", "square": "s", "triangle": "t1", "triangle-down": "t", "diamond": "d", "cross": "x"}
)
"""The pyqtgraph symbol for each marker shape."""
LINE_WIDTH, MARKER_SIZE, MARKER_OUTLINE_WIDTH = 2.0, 8.0, 1.6
MAX_WIDE_LINE_POINTS = 1000
"""A polyline with more points is one device pixel wide, which Qt draws about a hundred times faster."""
ITEM_BOUNDING_RECT = QRectF(QPointF(PAN_LIMITS[0], PAN_LIMITS[0]), QPointF(PAN_LIMITS[1], PAN_LIMITS[1]))


def create_pen(primitive: Polyline | MarkerSet, pixel_ratio: float) -> QPen:
    """Return a cosmetic pen for a line or a marker's outline. `pixel_ratio` converts line widths to device pixels."""
    if isinstance(primitive, MarkerSet) and not primitive.is_hollow:
        return QPen(Qt.PenStyle.NoPen)
    width = LINE_WIDTH * primitive.line_width * pixel_ratio if isinstance(primitive, Polyline) else MARKER_OUTLINE_WIDTH
    is_hairline = isinstance(primitive, Polyline) and len(primitive.x) > MAX_WIDE_LINE_POINTS
    pen = QPen(
        get_current_theme().get_color(primitive.style, primitive.opacity),
        1.0 if is_hairline else width * get_scale_factor(),
        c=Qt.PenCapStyle.FlatCap,
    )
    pen.setCosmetic(True)
    if isinstance(primitive, Polyline) and primitive.dash_pattern:
        pen.setDashPattern(primitive.dash_pattern)
    return pen


def create_brush(primitive: MarkerSet | FilledPolygon) -> QBrush:
    """Return the brush that fills `primitive`, which is empty for hollow markers."""
    is_hollow = isinstance(primitive, MarkerSet) and primitive.is_hollow
    return QBrush() if is_hollow else QBrush(get_current_theme().get_color(primitive.style, primitive.opacity))


def get_marker_size(markers: MarkerSet) -> float:
    """Return the size of `markers` in pixels, adjusted so that all shapes look about equally large."""
    shape_factor = {"circle": 1.0, "square": 0.9}.get(markers.marker, 1.2)
    return round(MARKER_SIZE * get_scale_factor() * markers.size * shape_factor, 1)


class _FixedBoundsMixin:
    """Skips the computation of an item's bounds, which is of no use because the whole viewport is always repainted."""

    def boundingRect(self) -> QRectF:  # noqa: N802
        return ITEM_BOUNDING_RECT


class _CurveItem(_FixedBoundsMixin, pg.PlotCurveItem):  # type: ignore[misc]
    """Draws a `Polyline`."""


class _ScatterItem(_FixedBoundsMixin, pg.ScatterPlotItem):  # type: ignore[misc]
    """Draws a `MarkerSet`."""

    @override
    def mouseClickEvent(self, event: object) -> None:
        """Ignore clicks. The inherited handler creates an object for every point, and never frees them."""


ITEM_FACTORIES: frozendict[type, Callable[[], Any]] = frozendict(
    {
        Polyline: partial(_CurveItem, antialias=True, connect="finite"),
        MarkerSet: partial(_ScatterItem, antialias=True),
        FilledPolygon: QGraphicsPathItem,
        Raster: partial(pg.ImageItem, axisOrder="row-major"),
    }
)
"""For each type of primitive, a function that creates an empty graphics item."""


@lru_cache(256)
def _get_marker_pen_and_brush(
    style: RenderStyle, is_hollow: bool, opacity: float, *_cache_key: object
) -> tuple[QPen, QBrush]:
    """Return a cached pen and brush, because pyqtgraph renders a symbol again for every new pen or brush object.

    `_cache_key` must hold the global state that they depend on: the theme and the scale factor.
    """
    markers = MarkerSet(EMPTY_ARRAY, EMPTY_ARRAY, style, "circle", is_hollow=is_hollow, opacity=opacity)
    return create_pen(markers, 1), create_brush(markers)


def update_item(item: Any, primitive: Primitive, pixel_ratio: float) -> None:
    """Set the data and the style of an `item` from `ITEM_FACTORIES` to those of `primitive`."""
    x, y, theme = primitive.x, primitive.y, get_current_theme()
    if isinstance(primitive, Polyline):
        item.setData(x, y, pen=create_pen(primitive, pixel_ratio), connect="finite", antialias=True)
    elif isinstance(primitive, MarkerSet):
        is_valid = ~np.isnan(x + y)
        pen, brush = _get_marker_pen_and_brush(
            primitive.style, primitive.is_hollow, primitive.opacity, theme, get_scale_factor()
        )
        symbol, size = MARKER_SYMBOLS[primitive.marker], get_marker_size(primitive)
        item.setData(x=x[is_valid], y=y[is_valid], symbol=symbol, size=size, pen=pen, brush=brush)
    elif isinstance(primitive, FilledPolygon):
        item.setPath(pg.arrayToQPath(x, y))
        item.setPen(QPen(Qt.PenStyle.NoPen))
        item.setBrush(create_brush(primitive))
    else:
        rgba = np.full((*primitive.opacity.shape, 4), theme.get_color(primitive.style).getRgb(), np.uint8)
        rgba[..., 3] = 255 * primitive.opacity
        item.setImage(rgba, autoLevels=False)
        item.setRect(QRectF(QPointF(x[0], y[0]), QPointF(x[1], y[1])))

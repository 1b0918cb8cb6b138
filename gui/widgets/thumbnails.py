"""Icons that show the shape of a curve."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap

from engine.arrays import FloatArray
from gui.theme import DARK_THEME, LIGHT_THEME

THUMBNAIL_SIZE = QSize(30, 18)
THUMBNAIL_PIXEL_RATIO = 3
"""Device pixels per logical pixel, which is enough for the icon to be sharp on any screen."""
THUMBNAIL_COLORS = frozendict(
    {QIcon.Mode.Normal: DARK_THEME.primary_color, QIcon.Mode.Selected: LIGHT_THEME.base_color}
)
"""These are legible in both themes, so an icon needs no redrawing when the theme changes."""


def create_thumbnail_icon(content: FloatArray | str) -> QIcon:
    """Return an icon of `content`: a short text, or the y values of a curve at evenly spaced x."""
    icon = QIcon()
    for mode, color in THUMBNAIL_COLORS.items():
        pixmap = QPixmap(THUMBNAIL_SIZE * THUMBNAIL_PIXEL_RATIO)
        pixmap.setDevicePixelRatio(THUMBNAIL_PIXEL_RATIO)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(color), 1.5, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            if isinstance(content, str):
                painter.drawText(QRect(QPoint(), THUMBNAIL_SIZE), Qt.AlignmentFlag.AlignCenter, content)
            else:
                x = np.linspace(2, THUMBNAIL_SIZE.width() - 3, len(content))
                y = np.interp(content, (content.min(), content.max()), (THUMBNAIL_SIZE.height() - 2, 2))
                painter.drawPolyline([QPointF(*point) for point in zip(x, y, strict=True)])
        icon.addPixmap(pixmap, mode)
    return icon

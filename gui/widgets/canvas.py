"""The interactive plot area and its axes, drawn by pyqtgraph."""

from dataclasses import replace
from itertools import chain
from typing import Any, override

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QTextOption
from PySide6.QtWidgets import QGraphicsScene, QGraphicsView, QWidget

from engine.plotting.chart import Axis, Chart, ValueRange
from engine.plotting.rich_text import to_html
from engine.plotting.scale import AxisScale
from engine.plotting.scene import PAN_LIMITS, Scene
from gui.theme import get_current_theme
from gui.widgets.factories import set_content_widget
from gui.widgets.plot_items import ITEM_FACTORIES, update_item

MAX_TITLE_LINES = 1.8
"""An axis title is elided at this multiple of the axis length, so that it fits on two wrapped lines."""


class _AxisItem(pg.AxisItem):  # type: ignore[misc]
    """An axis with a title that wraps, and an optional break mark."""

    break_position: float | None = None
    """The normalized position of the break mark, if any."""
    tick_state: object = None
    """The inputs from which the canvas last computed the ticks."""
    _title_state: object = None

    def __init__(self, orientation: str, view_box: Any) -> None:
        super().__init__(orientation, linkView=view_box, maxTickLength=5)
        # These make pyqtgraph draw exactly the ticks that it is given.
        self.enableAutoSIPrefix(False)
        self.setStyle(hideOverlappingLabels=False, textFillLimits=[(0, 2.0)], maxTextLevel=0, tickAlpha=255)
        self.setTicks([[]])

    def set_title(self, title: str, font: QFont, available_length: int) -> int:
        """Show `title` within `available_length` pixels, and return its number of lines: 0, 1 or 2."""
        metrics, theme = QFontMetrics(font), get_current_theme()
        line_count = 1 if metrics.horizontalAdvance(title) <= available_length else 2
        if metrics.horizontalAdvance(title) > MAX_TITLE_LINES * available_length:
            title = metrics.elidedText(title, Qt.TextElideMode.ElideRight, int(MAX_TITLE_LINES * available_length))
        state = to_html(title), font.pointSizeF(), theme, available_length if line_count > 1 else None
        if state != self._title_state:
            self._title_state = state
            self.setPen(theme.muted_text_color)
            self.setTextPen(theme.text_color)
            self.setTickFont(font)
            self.label.setFont(font)
            self.label.setTextWidth(available_length + 8 if line_count > 1 else -1)
            self.label.document().setDefaultTextOption(QTextOption(Qt.AlignmentFlag.AlignHCenter))
            self.setLabel(to_html(title), color=theme.text_color)
            self.resizeEvent()
        return line_count if title else 0

    @override
    def paint(self, painter: QPainter, *arguments: Any) -> None:
        """Paint the axis, and then the break mark as a gap between two slashes."""
        super().paint(painter, *arguments)
        if self.break_position is None or not self.range[0] < self.break_position < self.range[1]:
            return
        fraction = (self.break_position - self.range[0]) / (self.range[1] - self.range[0])
        is_vertical, width, height = self.orientation == "left", self.geometry().width(), self.geometry().height()
        painter.translate(QPointF(width - 1, (1 - fraction) * height) if is_vertical else QPointF(fraction * width, 1))
        painter.rotate(90 * is_vertical)
        painter.fillRect(QRectF(-3, -2, 6, 4), QColor(get_current_theme().base_color))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self.pen())
        painter.drawLines([QLineF(offset - 2, 5, offset + 2, -5) for offset in (-3, 3)])


def _create_graphics_view(view_box: Any, x_axis_item: _AxisItem, y_axis_item: _AxisItem) -> Any:
    """Return a `pg.GraphicsView` that shows `view_box` between its two axes."""
    view = pg.GraphicsView(background=None)
    view.setAntialiasing(True)
    # A cached background would keep its color after a change of theme.
    view.setCacheMode(QGraphicsView.CacheModeFlag.CacheNone)
    view.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
    view.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
    view.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
    view.setAcceptDrops(False)
    layout = pg.GraphicsLayout()
    layout.setContentsMargins(2, 8, 16, 7)
    layout.setSpacing(0)
    layout.addItem(y_axis_item, row=0, col=0)
    layout.addItem(view_box, row=0, col=1)
    layout.addItem(x_axis_item, row=1, col=1)
    view.setCentralItem(layout)
    return view


class PlotCanvas(QWidget):
    """Draws a scene that can be zoomed and panned.

    The view box works in normalized coordinates, in which the chart's axis limits are 0 and 1. The chart's axes
    determine only the ticks and the titles.
    """

    clicked = Signal(object)
    """Carries a `QPointF` in normalized coordinates."""
    hovered = Signal(object)
    """Carries a `QPointF` in normalized coordinates, or None outside the plot area."""
    double_clicked = Signal()
    axis_double_clicked = Signal()
    redrawn = Signal()
    """The chart, the zoom or the size changed."""

    def __init__(self) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.is_y_axis_shared = False
        """Whether the y axis is unlabeled, because the plot to the left has the same one."""
        self._scene = Scene()
        self._items_by_primitive_type: dict[type, list[Any]] = {}
        self.view_box = pg.ViewBox(enableMenu=False, defaultPadding=0)
        lower, upper = PAN_LIMITS
        self.view_box.setLimits(xMin=lower, xMax=upper, yMin=lower, yMax=upper, minXRange=1e-4, minYRange=1e-4)
        self.axis_items = _AxisItem("bottom", self.view_box), _AxisItem("left", self.view_box)
        self.graphics_view = _create_graphics_view(self.view_box, *self.axis_items)
        set_content_widget(self, self.graphics_view)
        self.reset_zoom()
        self.view_box.sigRangeChanged.connect(self._update_axes)
        self.view_box.sigResized.connect(self._update_axes)
        self.graphics_view.scene().sigMouseClicked.connect(self._handle_click)
        self.graphics_view.scene().sigMouseMoved.connect(lambda point: self.hovered.emit(self._normalize_point(point)))

    @property
    def y_axis_state(self) -> object:
        """The y axis with its visible range. Two canvases can share an axis if these are equal."""
        return self.chart and (self.chart.y_axis, list(self.view_box.viewRange()[1]))

    def draw_chart(self, chart: Chart, scene: Scene) -> None:
        """Draw `scene`, which was built from `chart`. The zoom is kept unless the axes have changed."""
        has_new_axes = not self.chart or (self.chart.x_axis, self.chart.y_axis) != (chart.x_axis, chart.y_axis)
        self.chart, self._scene = chart, scene
        # Reusing items is several times faster than replacing them.
        unused_items = {primitive_type: list(items) for primitive_type, items in self._items_by_primitive_type.items()}
        for z_value, primitive in enumerate(scene.primitives):
            if unused_items.get(type(primitive)):
                item = unused_items[type(primitive)].pop(0)
            else:
                item = ITEM_FACTORIES[type(primitive)]()
                self.view_box.addItem(item, ignoreBounds=True)
                self._items_by_primitive_type.setdefault(type(primitive), []).append(item)
            update_item(item, primitive, self.devicePixelRatioF())
            item.setZValue(z_value)
            item.show()
        for item in chain.from_iterable(unused_items.values()):
            item.hide()
        if has_new_axes:
            self.reset_zoom()
        self._update_axes()

    def reset_zoom(self) -> None:
        """Show the chart's own axis limits."""
        self.view_box.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)

    def get_zoomed_chart(self) -> Chart | None:
        """Return the chart with the visible ranges as its axis limits, or None if it is neither zoomed nor panned."""
        if not self.chart or np.allclose(self.view_box.viewRange(), [[0, 1], [0, 1]]):
            return None
        x_axis, y_axis = (
            replace(axis, limits=(AxisScale(axis).denormalize(lower), AxisScale(axis).denormalize(upper)))
            for axis, (lower, upper) in zip(
                (self.chart.x_axis, self.chart.y_axis), self.view_box.viewRange(), strict=True
            )
        )
        return replace(self.chart, x_axis=x_axis, y_axis=y_axis)

    def set_y_axis_shared(self, is_shared: bool) -> None:
        """Hide the title and the tick labels of the y axis if `is_shared`, and otherwise show them."""
        if is_shared != self.is_y_axis_shared:
            self.is_y_axis_shared = is_shared
            self._update_axes()

    @override
    def changeEvent(self, event: QEvent) -> None:
        is_restyled = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange, QEvent.Type.FontChange)
        # Qt can send these events before __init__ has set the chart.
        if is_restyled and (chart := getattr(self, "chart", None)):
            self.draw_chart(chart, self._scene)

    def _update_axes(self) -> None:
        if not self.chart:
            return
        self.redrawn.emit()
        (x_item, y_item), (x_range, y_range) = self.axis_items, self.view_box.viewRange()
        width, height = self.graphics_view.size().toTuple()
        self._update_axis(x_item, self.chart.x_axis, x_range, width - (30 if self.is_y_axis_shared else 70))
        self._update_axis(y_item, self.chart.y_axis, y_range, height - 3 * self.fontMetrics().height())

    def _update_axis(self, item: _AxisItem, axis: Axis, visible_range: ValueRange, length: int) -> None:
        """Set the ticks, title and thickness of `item` for a normalized `visible_range` over `length` pixels."""
        metrics, line_height, theme = self.fontMetrics(), self.fontMetrics().height(), get_current_theme()
        # Titles that differ only in their subscripts compare equal, so the state includes the markup.
        state = axis, to_html(axis.title), list(visible_range), length, theme, line_height, self.is_y_axis_shared
        if state == item.tick_state:
            return
        item.tick_state = state

        scale, title, is_vertical = AxisScale(axis), axis.title, item.orientation == "left"
        font_size = 0.86 * line_height
        ticks = scale.compute_ticks(visible_range, length / font_size, is_vertical=is_vertical)
        if is_vertical and self.is_y_axis_shared:
            ticks, title = [(position, "") for position, _ in ticks], ""
        item.break_position = scale.break_position
        item.setTicks([ticks, [(position, "") for position in scale.compute_minor_ticks(visible_range)]])
        title_height = line_height * item.set_title(title, self.font(), length + (line_height if is_vertical else 0))
        if is_vertical:
            tick_label_width = max((metrics.horizontalAdvance(label) for _, label in ticks), default=0)
            item.setWidth(8 if self.is_y_axis_shared else max(tick_label_width, 24) + title_height + 16)
        else:
            item.setHeight(line_height + title_height + 9)

    def _normalize_point(self, scene_point: QPointF) -> QPointF | None:
        """Return `scene_point` in normalized coordinates, or None if it is outside the plot area."""
        is_inside = self.view_box.sceneBoundingRect().contains(scene_point)
        return self.view_box.mapSceneToView(scene_point) if is_inside else None

    def _handle_click(self, event: Any) -> None:
        point = self._normalize_point(event.scenePos())
        if event.double() and point is None:
            self.axis_double_clicked.emit()
        elif event.double():
            self.reset_zoom()
            self.double_clicked.emit()
        elif event.button() == Qt.MouseButton.LeftButton and point is not None:
            self.clicked.emit(point)

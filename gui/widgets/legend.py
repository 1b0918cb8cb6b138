"""A clickable plot legend."""

from typing import override

from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QStaticText, QTransform
from PySide6.QtWidgets import QWidget

from engine.plotting.rich_text import to_html
from engine.plotting.scene import FilledPolygon, LegendEntry, MarkerSet, Polyline, Primitive
from gui.theme import get_current_theme, get_scale_factor
from gui.widgets.factories import format_tooltip
from gui.widgets.plot_items import MARKER_SYMBOLS, create_brush, create_pen, get_marker_size

ENTRY_SPACING, SWATCH_TEXT_SPACING = 12, 5
MAX_UNTRUNCATED_ENTRIES, MAX_LINE_COUNT = 12, 2
"""A flow layout with more entries is truncated after this many lines, to leave space for the plot."""


class LegendWidget(QWidget):
    """Shows a swatch and a label for each entry, in a flow layout or in one column."""

    entry_toggled = Signal(object)
    """Carries the `LegendEntry` that was clicked, whose series is to be hidden or shown again."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[LegendEntry] = []
        self.entry_rects: list[QRectF] = []
        """The bounds of each of `_displayed_entries`."""
        self._labels: list[QStaticText] = []
        self._overflow_entries: list[LegendEntry] = []
        """The "and more" entry if the legend is truncated, and otherwise empty."""
        self._max_column_width: int | None = None
        self.setMouseTracking(True)
        self.setToolTip(format_tooltip("Click a series to hide it, and again to show it."))

    def set_entries(self, entries: list[LegendEntry], max_column_width: int | None = None) -> None:
        """Show `entries` in one column of at most `max_column_width` pixels, or with None in a flow layout."""
        previous_layout_key = self._get_layout_key()
        self.entries, self._max_column_width = entries, max_column_width
        if self._get_layout_key() != previous_layout_key:
            self.setAccessibleName("Legend: " + ", ".join(entry.label for entry in entries))
            self._update_layout()
        self.update()

    @property
    def _displayed_entries(self) -> list[LegendEntry]:
        return self.entries[: len(self.entry_rects) - len(self._overflow_entries)] + self._overflow_entries

    def _get_layout_key(self) -> object:
        """Return a value that changes whenever `set_entries` needs a new layout."""
        return [(to_html(entry.label), len(entry.handles)) for entry in self.entries], self._max_column_width

    def _get_swatch_width(self, entry: LegendEntry) -> float:
        is_wide = self._max_column_width or any(isinstance(handle, Polyline) for handle in entry.handles)
        return (24 if is_wide else 13) * get_scale_factor()

    def _prepare_label(self, entry: LegendEntry, available_width: float) -> tuple[QStaticText, float]:
        """Return the label of `entry`, wrapped if it exceeds `available_width`, and the total width of the entry."""
        indent = self._get_swatch_width(entry) + SWATCH_TEXT_SPACING
        label = QStaticText(f"<p style='white-space:pre'>{to_html(entry.label)}</p>")
        label.setTextFormat(Qt.TextFormat.RichText)
        label.prepare(QTransform(), self.font())
        if indent + label.size().width() > available_width:
            label.setText(to_html(entry.label))
            label.setTextWidth(max(available_width - indent, 40))
            label.prepare(QTransform(), self.font())
        return label, indent + label.size().width()

    def _update_layout(self) -> None:
        """Lay out all entries, and then truncate a flow layout that is too long."""
        self._overflow_entries = []
        self._lay_out_entries(self.entries)
        line_tops = sorted({rect.top() for rect in self.entry_rects})
        if (
            not self._max_column_width
            and len(self.entries) > MAX_UNTRUNCATED_ENTRIES
            and len(line_tops) > MAX_LINE_COUNT
        ):
            fitting_count = sum(rect.top() < line_tops[MAX_LINE_COUNT] for rect in self.entry_rects)
            self._overflow_entries = [LegendEntry("and more", [])]
            self._lay_out_entries(self.entries[: fitting_count - 1] + self._overflow_entries)

    def _lay_out_entries(self, entries: list[LegendEntry]) -> None:
        """Compute the label and the bounds of each of `entries`, and fit the widget to them."""
        self._labels, self.entry_rects = [], []
        available_width = self._max_column_width or self.width()
        left = top = bottom = 0.0
        for label, width in (self._prepare_label(entry, available_width) for entry in entries):
            if self._max_column_width or left + width > available_width:
                left, top = 0, bottom
            self._labels.append(label)
            self.entry_rects.append(QRectF(left, top, width, label.size().height()))
            left, bottom = left + width + ENTRY_SPACING, max(bottom, self.entry_rects[-1].bottom())
        if self._max_column_width:
            self.setFixedSize(int(max((rect.right() + 2 for rect in self.entry_rects), default=0)), int(bottom))
        else:
            self.setFixedHeight(int(bottom))

    def _find_clickable_entry(self, position: QPointF) -> LegendEntry | None:
        """Return the entry at `position`, if it stands for a series."""
        entries_with_rects = zip(self._displayed_entries, self.entry_rects, strict=True)
        return next((entry for entry, rect in entries_with_rects if rect.contains(position) and entry.series), None)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if not self._max_column_width and event.size().width() != event.oldSize().width():
            self._update_layout()

    @override
    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._update_layout()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        entry = self._find_clickable_entry(event.position())
        self.setCursor(Qt.CursorShape.PointingHandCursor if entry else Qt.CursorShape.ArrowCursor)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (entry := self._find_clickable_entry(event.position())):
            self.entry_toggled.emit(entry)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        swatch_height = 10 * get_scale_factor()
        swatch_offset = (self.fontMetrics().height() - swatch_height) / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for entry, label, rect in zip(self._displayed_entries, self._labels, self.entry_rects, strict=True):
                painter.setOpacity(0.4 if entry.is_hidden else 1)
                swatch = QRectF(rect.left(), rect.top() + swatch_offset, self._get_swatch_width(entry), swatch_height)
                for handle in entry.handles:
                    self._paint_handle(painter, handle, swatch)
                label_left, center_y = swatch.right() + SWATCH_TEXT_SPACING, swatch.center().y()
                painter.setPen(QColor(get_current_theme().muted_text_color))
                painter.drawStaticText(QPointF(label_left, rect.top()), label)
                if entry.is_hidden:
                    painter.drawLine(QLineF(label_left, center_y, rect.right(), center_y))

    def _paint_handle(self, painter: QPainter, handle: Primitive, swatch: QRectF) -> None:
        center = swatch.center()
        if isinstance(handle, FilledPolygon):
            painter.fillRect(swatch, create_brush(handle))
        elif isinstance(handle, Polyline):
            pen = create_pen(handle, self.devicePixelRatioF())
            pen.setColor(get_current_theme().get_color(handle.style, max(handle.opacity, 0.6)))
            painter.setPen(pen)
            painter.drawLine(QLineF(swatch.left(), center.y(), swatch.right(), center.y()))
        elif isinstance(handle, MarkerSet):
            size = min(max(get_marker_size(handle), 0.5 * swatch.height()), 1.1 * swatch.height())
            painter.save()
            painter.translate(center)
            if handle.has_error_bar:
                painter.setPen(get_current_theme().get_color(handle.style))
                painter.drawLines([QLineF(0, -size, 0, size), *(QLineF(-3, y, 3, y) for y in (-size, size))])
            drawSymbol(painter, MARKER_SYMBOLS[handle.marker], size, create_pen(handle, 1), create_brush(handle))
            painter.restore()

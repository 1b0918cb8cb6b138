"""A plot canvas together with its legend and annotations."""

from typing import override

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QLabel, QWidget

from engine.plotting.chart import Chart
from engine.plotting.rich_text import to_html
from engine.plotting.scene import Scene, build_scene
from gui.theme import get_current_theme
from gui.widgets.canvas import PlotCanvas
from gui.widgets.factories import create_box, set_content_widget
from gui.widgets.legend import LegendWidget

CORNER_MARGIN = 10


class ChartView(QWidget):
    """Draws a chart, with the legend above, beside or inside the canvas, as the chart's style specifies."""

    legend_entry_toggled = Signal(object)
    """Carries the `LegendEntry` that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.canvas, self._scene = PlotCanvas(), Scene()
        self._top_legend, self._side_legend, self._inset_legend = self._legends = [LegendWidget() for _ in range(3)]
        self.legend = self._top_legend
        """The legend that is in use. The other two are hidden."""
        self.annotation_label = QLabel(self.canvas, textFormat=Qt.TextFormat.RichText, margin=3)
        self.annotation_label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._inset_legend.setParent(self.canvas)
        row = create_box((self.canvas, 1), create_box(self._side_legend, None), is_horizontal=True, spacing=1)
        set_content_widget(self, create_box(self._top_legend, (row, 1), spacing=1))
        for legend in self._legends:
            legend.entry_toggled.connect(self.legend_entry_toggled)
        for widget in (self._side_legend, self._inset_legend, self.annotation_label):
            widget.hide()
        self.canvas.view_box.sigResized.connect(self._update_legend_and_annotations)

    def draw_chart(self, chart: Chart) -> None:
        """Replace the displayed chart with `chart`."""
        self._scene, location = build_scene(chart), chart.style.legend_location
        self.legend = {"above": self._top_legend, "right": self._side_legend}.get(location, self._inset_legend)
        for legend in self._legends:
            legend.setVisible(legend is self.legend and location != "none")
        self.canvas.draw_chart(chart, self._scene)
        self._update_legend_and_annotations()

    @override
    def changeEvent(self, event: QEvent) -> None:
        # Qt can send these events before __init__ has finished.
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and hasattr(self, "annotation_label"):
            self._update_legend_and_annotations()

    def _update_legend_and_annotations(self) -> None:
        if not (chart := self.canvas.chart):
            return
        max_column_width = None if self.legend is self._top_legend else max(self.width() // 2, 80)
        self.legend.set_entries(self._scene.legend_entries, max_column_width)
        if self.legend is self._inset_legend:
            self._move_to_corner(self.legend, chart.style.legend_location)

        label = self.annotation_label
        label.setVisible(bool(self._scene.annotations))
        if self._scene.annotations:
            # Without word wrap, the size hint is the width of the longest line.
            label.setWordWrap(False)
            label.setText(_format_annotations(self._scene))
            width = min(label.sizeHint().width(), int(self.canvas.view_box.width()) - 2 * CORNER_MARGIN)
            label.setWordWrap(True)
            label.resize(width, label.heightForWidth(width))
            self._move_to_corner(label, self._scene.annotation_corner)

    def _move_to_corner(self, widget: QWidget, corner: str) -> None:
        """Move `widget` into a `corner` of the plot area, such as "top left"."""
        area = self.canvas.view_box.sceneBoundingRect().toRect()
        area.adjust(CORNER_MARGIN, 0, -CORNER_MARGIN, -CORNER_MARGIN)
        widget.move(
            area.left() if corner.endswith("left") else area.right() - widget.width(),
            area.top() if corner.startswith("top") else area.bottom() - widget.height(),
        )


def _format_annotations(scene: Scene) -> str:
    """Return the annotations of `scene` as HTML, each on its own line and in the color of its series."""
    theme = get_current_theme()
    return "<br>".join(
        f"<font color='{theme.get_color(style).name() if style else theme.text_color}'>{to_html(text)}</font>"
        for text, style in scene.annotations
    )

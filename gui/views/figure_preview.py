"""A preview of a composed figure, rendered as it will be exported."""

from typing import override

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from engine.export.figures.preview import FigurePreview, get_figure_preview
from engine.plotting.chart import Chart
from engine.settings.appearance import MM_PER_INCH
from gui.actions import figure_actions
from gui.actions.export_actions import get_exportable_figure
from gui.controller import Controller
from gui.views.plot_widget import ExportableWidget
from gui.widgets.factories import create_label, set_content_widget
from gui.widgets.stale_overlay import StaleOverlay

PREVIEW_MARGIN = 12


class FigurePreviewWidget(ExportableWidget):
    """Shows the current figure while `page` is visible, initially at its physical size."""

    def __init__(self, controller: Controller, page: QWidget) -> None:
        super().__init__()
        self.controller = controller
        self.rendered_preview: FigurePreview | None = None
        self._image = QImage()
        self._zoom: float | None = 1.0
        self.image_label = create_label("Drawing…", "preview")
        self.image_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.image_label.setAccessibleName("Preview")
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setWidget(self.image_label)
        set_content_widget(self, scroll_area)
        StaleOverlay(self, controller, get_figure_preview)
        controller.subscribe(get_figure_preview, self._show_preview, page)

    @property
    @override
    def chart(self) -> Chart | None:
        return self.rendered_preview.grid.cells[0].chart if self.rendered_preview else None

    def set_zoom(self, zoom: float | None) -> None:
        """Show the figure at `zoom` times its physical size, or with None fit it to the widget."""
        self._zoom = zoom
        self._update_pixmap()

    @override
    def export_figure(self) -> None:
        if preview := get_exportable_figure(self.controller, get_figure_preview):
            figure_actions.export_figure(self.controller, self, preview.layout.file_stem, preview.grid, preview.options)

    @override
    def copy_figure(self) -> None:
        if preview := get_exportable_figure(self.controller, get_figure_preview):
            figure_actions.copy_figure(self.controller, preview.grid, preview.options)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._zoom is None:
            self._update_pixmap()

    def _show_preview(self, preview: FigurePreview) -> None:
        self.rendered_preview, self._image = preview, QImage.fromData(preview.png_bytes)
        self._update_pixmap()

    def _update_pixmap(self) -> None:
        if not self.rendered_preview:
            return
        options, pixel_ratio = self.rendered_preview.options, self.devicePixelRatioF()
        if self._zoom:
            pixels_per_mm = self._zoom * self.screen().physicalDotsPerInch() / MM_PER_INCH
            # The extra pixel of height ensures that the width determines the scale.
            size = QSize(round(pixels_per_mm * options.width_mm), round(pixels_per_mm * options.height_mm) + 1)
        else:
            size = self.size() - QSize(2 * PREVIEW_MARGIN, 2 * PREVIEW_MARGIN)
        image = self._image.scaled(
            size * pixel_ratio, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
        image.setDevicePixelRatio(pixel_ratio)
        self.image_label.setPixmap(QPixmap.fromImage(image))

"""The dialog that exports figures. The code that renders the file also renders its preview."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from PySide6.QtCore import QSettings, QSize, Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QWidget

from engine.errors import InputError
from engine.export.figures.encoder import list_font_families, render_figure
from engine.export.figures.preview import to_png_options
from engine.plotting.chart import Chart
from engine.plotting.rich_text import MARKUP_HELP_TEXT
from engine.plotting.style_overrides import apply_style
from engine.project.serialization import from_record, to_record
from engine.settings.appearance import FigureOptions, PlotStyle
from gui.bindings import Accessor, Binding, replace_field
from gui.dialogs.figure_option_controls import (
    FigureOptionsState,
    add_format_and_preset_controls,
    add_length_edit,
    add_rendering_controls,
    add_width_controls,
)
from gui.widgets.factories import create_box, create_button, create_label, set_content_widget
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.workers import SerialExecutor

PREVIEW_WIDTH, PREVIEW_HEIGHT = 560, 430
PREVIEW_MARGIN = 12


def load_figure_options() -> FigureOptions:
    """Return the options of the last export from the application's settings, or the defaults."""
    with suppress(ValueError, TypeError):
        options: FigureOptions = from_record(FigureOptions, json.loads(str(QSettings().value("figure", "{}"))))
        return options
    return FigureOptions()


@dataclass(frozen=True, kw_only=True)
class ExportDialogState(FigureOptionsState):
    """The values of the export dialog's controls."""

    style: PlotStyle
    use_current_zoom: bool


def _set_title(state: ExportDialogState, title: str) -> ExportDialogState:
    """Set the plot's title, and show it in the figure unless it is empty."""
    return replace_field(replace_field(state, "options.has_title", bool(title)), "style.title", title)


class ExportDialog(QDialog):
    """Edits figure options beside a preview. It is the `Binding` of its own controls.

    Args:
        parent: A widget in the window that the dialog belongs to.
        chart: The chart to export, or only a sample if `style_binding` is None.
        on_save: Exports a chart, and returns False if the user cancels.
        zoomed_chart: The chart with the axis limits that are on screen, if the user has zoomed.
        style_binding: Receives the titles that are typed here. If it is None, the dialog exports all figures.
        on_copy: Copies a chart to the clipboard. If it is None, there is no Copy button.
    """

    changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        chart: Chart,
        on_save: Callable[[Chart, FigureOptions], bool],
        zoomed_chart: Chart | None = None,
        style_binding: Binding[PlotStyle] | None = None,
        on_copy: Callable[[Chart], None] | None = None,
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("Export figure" if style_binding else "Export all figures")
        self._chart, self._zoomed_chart, self._style_binding = chart, zoomed_chart, style_binding
        self.executor = SerialExecutor(self)
        self._state = ExportDialogState(
            options=load_figure_options(),
            use_inches=QSettings().value("inches") == "yes",
            style=chart.style,
            use_current_zoom=bool(zoomed_chart),
        )
        self.preview_label = create_label("Drawing…", "preview")
        self.preview_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview_label.setMinimumSize(PREVIEW_WIDTH + 2 * PREVIEW_MARGIN, PREVIEW_HEIGHT + 2 * PREVIEW_MARGIN)
        self.preview_label.setAccessibleName("Preview")
        self.error_label = create_label(object_name="caveat", word_wrap=True)
        self.save_button = create_button(
            "Save…",
            "Choose where to write.",
            lambda: self.accept() if on_save(self.chart, self._state.options) else None,
            "primary",
        )
        buttons = [create_button("Cancel", "Close without exporting.", self.reject)]
        if on_copy:
            buttons.append(create_button("Copy", "Copy the figure as an image.", lambda: on_copy(self.chart)))
        body = create_box(
            create_box(self._create_form(), None), (self.preview_label, 1), is_horizontal=True, spacing=16
        )
        footer = create_box((self.error_label, 1), *buttons, self.save_button, is_horizontal=True)
        set_content_widget(self, create_box((body, 1), footer, margin=14, spacing=12))
        self.finished.connect(self._release_resources)
        self._render_preview()

    @property
    def chart(self) -> Chart:
        """The chart to export, with the titles and the zoom that the controls specify."""
        chart = apply_style(self._chart, self._state.style) if self._style_binding else self._chart
        if not (self._zoomed_chart and self._state.use_current_zoom):
            return chart
        return replace(
            chart,
            x_axis=replace(self._zoomed_chart.x_axis, title=chart.x_axis.title),
            y_axis=replace(self._zoomed_chart.y_axis, title=chart.y_axis.title),
        )

    def get_value(self) -> ExportDialogState:
        """Return the current state."""
        return self._state

    def update_value(
        self, label: str, edit: Callable[[ExportDialogState], ExportDialogState], merge_id: object = None
    ) -> bool:
        """Apply `edit`, store the options for the next export and redraw. Return whether the edit was valid."""
        try:
            self._state = edit(self._state)
        except InputError as error:
            self._set_error(error)
            return False
        if self._style_binding and self._style_binding.get_value() != self._state.style:
            self._style_binding.update_value(label, lambda _: self._state.style)
        QSettings().setValue("figure", json.dumps(to_record(self._state.options)))
        QSettings().setValue("inches", "yes" if self._state.use_inches else "no")
        self.changed.emit()
        self._render_preview()
        return True

    def _create_form(self) -> FormPanel:
        form = FormBuilder(self, FormPanel())
        form.panel.setFixedWidth(290)
        add_format_and_preset_controls(form)
        add_width_controls(form)
        add_length_edit(form, "Height", "height_mm", "The file has exactly this height.")
        add_rendering_controls(form)
        if self._style_binding:
            self._add_single_plot_controls(form)
        return form.panel

    def _add_single_plot_controls(self, form: FormBuilder[ExportDialogState]) -> None:
        """Add the controls for the titles and the zoom. The default titles are their placeholders."""
        unstyled_chart = self._chart.unstyled_chart or self._chart
        form.add_line_edit(
            "Title",
            Accessor(lambda state: state.style.title, _set_title),
            f"Shown above the plot. {MARKUP_HELP_TEXT}",
            placeholder=unstyled_chart.title,
        )
        form.add_line_edit("x axis", "style.x_axis.title", MARKUP_HELP_TEXT, placeholder=unstyled_chart.x_axis.title)
        form.add_line_edit("y axis", "style.y_axis.title", MARKUP_HELP_TEXT, placeholder=unstyled_chart.y_axis.title)
        (zoom_box,) = form.add_check_box(
            "Only the current zoom", "use_current_zoom", "Otherwise the figure shows its full range."
        )
        zoom_box.setEnabled(bool(self._zoomed_chart))

    def _set_error(self, error: Exception | None) -> None:
        """Show `error` and disable saving, or clear it if it is None."""
        self.error_label.setText(str(error or ""))
        self.save_button.setEnabled(error is None)

    def _render_preview(self) -> None:
        """Render the preview in the background, at twice the displayed resolution."""
        chart, pixel_ratio = self.chart, self.devicePixelRatioF()

        def show_preview(result: tuple[bytes, list[str]]) -> None:
            png_data, font_families = result
            pixmap = QPixmap()
            pixmap.loadFromData(png_data)
            pixmap = pixmap.scaled(
                QSize(PREVIEW_WIDTH, PREVIEW_HEIGHT) * pixel_ratio,
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            pixmap.setDevicePixelRatio(pixel_ratio)
            self.preview_label.setPixmap(pixmap)
            self._state = replace(self._state, installed_fonts=tuple(font_families))
            self.changed.emit()

        self._set_error(None)
        self.executor.cancel_all()
        png_options = to_png_options(self._state.options, 2 * pixel_ratio * max(PREVIEW_WIDTH, PREVIEW_HEIGHT))
        self.executor.submit(
            "", lambda _: (render_figure(chart, png_options), list_font_families()), show_preview, self._set_error
        )

    def _release_resources(self) -> None:
        self.executor.shut_down()
        self.deleteLater()

"""One plot on a tab: its title, its commands and its chart."""

from dataclasses import replace
from typing import override

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QCursor, QResizeEvent
from PySide6.QtWidgets import QApplication, QMenu, QSizePolicy, QToolTip, QWidget

from engine.formatting import capitalize_first
from engine.plotting.chart import Chart
from engine.plotting.rich_text import RichText, to_html
from engine.plotting.scene import LegendEntry
from engine.plotting.style_overrides import can_use_log_scale, with_log_scale
from engine.presentation.figures.styled_plots import build_styled_node
from engine.presentation.file_names import PlotNode, get_file_stem
from engine.settings.appearance import AxisName, PlotStyle
from engine.settings.project import Project
from gui import bindings
from gui.actions.export_actions import export_result_table, get_exportable_figure
from gui.controller import PRIORITY_HIGH, Controller
from gui.timers import CallbackTimer
from gui.widgets.chart_view import ChartView
from gui.widgets.factories import (
    add_context_action,
    create_box,
    create_label,
    create_link_button,
    format_tooltip,
    set_content_widget,
    set_label_text,
)
from gui.widgets.legend import LegendWidget
from gui.widgets.stale_overlay import StaleOverlay
lazy from engine.export.spreadsheets import convert_chart_to_result_table
lazy from engine.plotting.hit_test import HitResult, find_nearest_point
lazy from gui.actions import figure_actions
lazy from gui.dialogs.style_binding import StyleBinding
lazy from gui.dialogs.style_dialog import StyleDialog

PICK_RADIUS_PIXELS = 9
MIN_LINK_WIDTH_LINES, MAX_LINK_WIDTH_LINES = 16, 28
"""Bounds, in line heights, on the plot width below which the header's links collapse into a menu."""


class ExportableWidget(QWidget):
    """The interface of the widgets that the main window's Export figure and Copy figure commands act on."""

    @property
    def chart(self) -> Chart | None:
        """The displayed chart, or the first of several. None until one has been drawn."""
        raise NotImplementedError

    def export_figure(self) -> None:
        """Let the user save the figure to a file."""
        raise NotImplementedError

    def copy_figure(self) -> None:
        """Put the figure on the clipboard as an image."""
        raise NotImplementedError


class PlotWidget(ExportableWidget):
    """Shows the chart of a graph node in the project's style, and is hidden while the node returns None.

    Args:
        controller: Evaluates the node.
        chart_node: Returns the unstyled chart.
        page: The node is evaluated only while this widget is visible.
        priority: The priority of the subscription.
        show_caveat: False omits the chart's own caveat, where the page already states it. Exports always include it.
    """

    point_picked = Signal(object)
    """Carries the `HitResult` of a single click."""

    def __init__(
        self,
        controller: Controller,
        chart_node: PlotNode,
        page: QWidget,
        priority: int = PRIORITY_HIGH,
        *,
        show_caveat: bool = True,
    ) -> None:
        super().__init__()
        self.controller, self.chart_node, self._should_show_caveat = controller, chart_node, show_caveat
        self.is_compact = False
        """Whether the header's links are collapsed into a menu at every width."""
        self._styled_node = build_styled_node(chart_node)
        style_accessor = bindings.Accessor[Project, PlotStyle](
            lambda project: project.appearance.get_plot_style(chart_node.key),
            lambda project, style: replace(project, appearance=project.appearance.with_plot_style(style)),
        )
        self._style_binding = bindings.FieldBinding(bindings.ProjectBinding(controller), style_accessor)
        self._create_children()
        self._create_context_menu()
        self.setMinimumSize(150, 150)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.stale_overlay = StaleOverlay(self, controller, self._styled_node)

        self._pending_pick: HitResult | None = None
        self._pick_timer = CallbackTimer(self, lambda: self.point_picked.emit(self._pending_pick))
        self.canvas.clicked.connect(self._handle_click)
        self.canvas.double_clicked.connect(self._pick_timer.stop)
        self.canvas.axis_double_clicked.connect(self.open_style_dialog)
        self.canvas.hovered.connect(self._update_tooltip)
        self.chart_view.legend_entry_toggled.connect(self._toggle_series)
        controller.subscribe(self._styled_node, self._show_chart, page, priority)

    def _create_children(self) -> None:
        self.title_label = create_label(object_name="title", word_wrap=True)
        self.caveat_label = create_label(object_name="caveat", word_wrap=True)
        self.chart_view = ChartView()
        self.canvas = self.chart_view.canvas
        self.export_button = create_link_button(
            "Export…", "Save this figure as PDF, SVG, PNG or TIFF (Ctrl+E).", self.export_figure
        )
        style_button = create_link_button(
            "Style…", "Log axes, limits, titles, error bars, colours and labels.", self.open_style_dialog
        )
        self._link_box = create_box(style_button, self.export_button, is_horizontal=True, spacing=0)
        self._overflow_button = create_link_button("⋯", "Style, export or copy this plot.", self._show_overflow_menu)
        self._overflow_button.setFixedWidth(self.fontMetrics().height() + 3)
        self._overflow_button.setObjectName("overflow")
        self._overflow_button.setAccessibleName("More for this plot")
        header = create_box((self.title_label, 1), self._link_box, self._overflow_button, is_horizontal=True, spacing=2)
        set_content_widget(self, create_box(header, self.caveat_label, (self.chart_view, 1), spacing=1))
        self.caveat_label.hide()
        self._overflow_button.hide()

    def _create_context_menu(self) -> None:
        for text, callback, shortcut in (
            ("Style…", self.open_style_dialog, ""),
            ("Log x axis", lambda: self._toggle_log_scale("x"), ""),
            ("Log y axis", lambda: self._toggle_log_scale("y"), ""),
            ("Export figure…", self.export_figure, ""),
            ("Copy figure", self.copy_figure, "Ctrl+C"),
            ("Save its numbers as CSV…", self.export_chart_data, ""),
            ("Zoom in", lambda: self.canvas.view_box.scaleBy((0.7, 0.7)), "+"),
            ("Reset zoom", self.canvas.reset_zoom, "0"),
        ):
            add_context_action(self, text, callback, shortcut)
        _, self._log_x_action, self._log_y_action, *_ = self.actions()

    @property
    @override
    def chart(self) -> Chart | None:
        return self.canvas.chart

    @property
    def legend(self) -> LegendWidget:
        """The legend that is in use."""
        return self.chart_view.legend

    def open_style_dialog(self) -> None:
        """Open the dialog that edits this plot's style."""
        StyleDialog.open_for_plot(
            self, lambda: StyleBinding(self.controller, self._style_binding, lambda: self.chart, self)
        )

    @override
    def export_figure(self) -> None:
        if chart := get_exportable_figure(self.controller, self._styled_node):
            file_stem, zoomed_chart = get_file_stem(self.chart_node), self.canvas.get_zoomed_chart()
            figure_actions.open_export_dialog(
                self.controller, self._style_binding, self, file_stem, chart, zoomed_chart
            )

    @override
    def copy_figure(self) -> None:
        if chart := get_exportable_figure(self.controller, self._styled_node):
            figure_actions.copy_figure(self.controller, self.canvas.get_zoomed_chart() or chart)

    def export_chart_data(self) -> None:
        """Let the user save the plotted values as a CSV file."""
        if chart := get_exportable_figure(self.controller, self._styled_node):
            export_result_table(
                self.controller, self, get_file_stem(self.chart_node), lambda _: convert_chart_to_result_table(chart)
            )

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_link_visibility()

    def _update_link_visibility(self) -> None:
        """Replace the header's links with the overflow button if the title needs their space."""
        metrics, title = self.title_label.fontMetrics(), self.chart.title if self.chart else ""
        line_height = metrics.height()
        header_width = metrics.horizontalAdvance(title) + self._link_box.sizeHint().width() + line_height
        required_width = min(max(header_width, MIN_LINK_WIDTH_LINES * line_height), MAX_LINK_WIDTH_LINES * line_height)
        is_collapsed = self.is_compact or self.width() < required_width
        self._link_box.setVisible(not is_collapsed)
        self._overflow_button.setVisible(is_collapsed)

    def _show_overflow_menu(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(self.actions())
        menu.popup(self._overflow_button.mapToGlobal(self._overflow_button.rect().bottomLeft()))

    def _show_chart(self, chart: Chart | None) -> None:
        self.setVisible(chart is not None)
        if not chart:
            return
        is_rich_text = isinstance(chart.title, RichText)
        self.title_label.setTextFormat(Qt.TextFormat.RichText if is_rich_text else Qt.TextFormat.PlainText)
        self.title_label.setText(to_html(chart.title) if is_rich_text else chart.title)
        # Styling can append to the caveat, and that part is always shown.
        omitted_caveat = "" if self._should_show_caveat else (chart.unstyled_chart or chart).caveat
        set_label_text(self.caveat_label, capitalize_first(chart.caveat.removeprefix(omitted_caveat).lstrip("; ")))
        self.canvas.graphics_view.setAccessibleName(f"Plot: {chart.title}")
        for action, axis in ((self._log_x_action, chart.x_axis), (self._log_y_action, chart.y_axis)):
            action.setCheckable(True)
            action.setChecked(bool(axis.is_log))
            action.setEnabled(can_use_log_scale(axis))
        self.chart_view.draw_chart(chart)
        self._update_link_visibility()

    def _toggle_series(self, entry: LegendEntry) -> None:
        if series := entry.series:
            self._style_binding.update_value(
                entry.label,
                lambda style: style.with_series_visibility(series.key, series.key in style.hidden_series_keys),
            )

    def _toggle_log_scale(self, axis_name: AxisName) -> None:
        if chart := self.chart:
            self._style_binding.update_value(
                f"Log {axis_name}",
                lambda style: with_log_scale(style, chart, axis_name, not chart.get_axis(axis_name).is_log),
            )

    def _run_hit_test(self, point: QPointF) -> HitResult:
        """Return what lies within `PICK_RADIUS_PIXELS` of `point`, which is in normalized coordinates."""
        assert self.chart
        x_tolerance, y_tolerance = (PICK_RADIUS_PIXELS * size for size in self.canvas.view_box.viewPixelSize())
        return find_nearest_point(self.chart, (point.x(), point.y()), (x_tolerance, y_tolerance))

    def _handle_click(self, point: QPointF) -> None:
        if self.controller.get_result(self._styled_node):
            self._pending_pick = self._run_hit_test(point)
            # Picking a row opens a dialog, which must not intercept the second click of a double click.
            self._pick_timer.start(QApplication.doubleClickInterval() if self._pending_pick.row_key else 0)

    def _update_tooltip(self, point: QPointF | None) -> None:
        if point is None or not self.chart:
            QToolTip.hideText()
        else:
            tooltip = format_tooltip(self._run_hit_test(point).tooltip).replace("\n", "<br>")
            QToolTip.showText(QCursor.pos(), tooltip.replace("<qt>", "<qt><p style='white-space:pre'>"), self.canvas)

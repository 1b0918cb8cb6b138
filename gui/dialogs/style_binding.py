"""The state that the style controls edit, and its binding to the project."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from PySide6.QtCore import QObject, Signal

from engine.plotting.chart import Axis, Chart
from engine.plotting.series import PlotSeries, list_editable_series
from engine.plotting.styles import GroupRole
from engine.settings.appearance import PlotStyle, SeriesStyle
from gui.bindings import Binding
from gui.controller import Controller

EMPTY_CHART = Chart("", Axis("", (0, 1), category_labels=("",)), Axis("", (0, 1), category_labels=("",)), ())
"""Stands in until a chart is computed. Its axes are categorical, so that they offer no limits or log scale."""


@dataclass(frozen=True)
class StyleEditorState:
    """A plot's style, the chart that it is applied to, and the series that is being edited."""

    style: PlotStyle
    chart: Chart
    selected_series_key: str = ""

    @property
    def unstyled_chart(self) -> Chart:
        """The chart before `style` was applied."""
        return self.chart.unstyled_chart or self.chart

    @property
    def series(self) -> list[PlotSeries]:
        """The series that can be hidden."""
        return list_editable_series(self.chart)

    @property
    def stylable_series(self) -> list[PlotSeries]:
        """The series whose color, marker and line style can be changed."""
        return [series for series in self.series if series.role]

    @property
    def selected_series(self) -> PlotSeries:
        """The series with `selected_series_key`, or else the first, or else an empty placeholder."""
        default_series = next(iter(self.stylable_series), PlotSeries("", "", None))
        return next(
            (series for series in self.stylable_series if series.key == self.selected_series_key), default_series
        )

    @property
    def selected_series_style(self) -> SeriesStyle:
        """The style of the selected series."""
        series = self.selected_series
        return self.style.get_series_style(series.key, is_global=isinstance(series.role, GroupRole))

    def with_series_style(self, series_style: SeriesStyle) -> Self:
        """Return a copy whose style includes `series_style`."""
        return replace(self, style=self.style.with_series_style(series_style))


class StyleBinding(QObject):
    """Binds a `StyleEditorState`, made of the style in `plot_style_binding` and the chart that `get_chart` returns."""

    changed = Signal()

    def __init__(
        self,
        controller: Controller,
        plot_style_binding: Binding[PlotStyle],
        get_chart: Callable[[], Chart | None],
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._plot_style_binding, self._get_chart = plot_style_binding, get_chart
        self._selected_series_key = ""
        self._last_state = self.get_value()
        controller.results_changed.connect(self.emit_if_changed)

    def emit_if_changed(self) -> None:
        """Emit `changed` if the state differs from the last one emitted."""
        if (state := self.get_value()) != self._last_state:
            self._last_state = state
            self.changed.emit()

    def get_value(self) -> StyleEditorState:
        """Return the current state."""
        chart = self._get_chart() or EMPTY_CHART
        return StyleEditorState(self._plot_style_binding.get_value(), chart, self._selected_series_key)

    def update_value(
        self, label: str, edit: Callable[[StyleEditorState], StyleEditorState], merge_id: object = None
    ) -> bool:
        """Apply `edit` to the style and the selected series, and return whether it was valid."""

        def edit_style(_: PlotStyle) -> PlotStyle:
            new_state = edit(self.get_value())
            self._selected_series_key = new_state.selected_series_key
            return new_state.style

        is_valid = self._plot_style_binding.update_value(label, edit_style, merge_id)
        self.emit_if_changed()
        return is_valid

"""The dialog for a plot's style. Every change is an undoable edit of the project, and is drawn at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args, override

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QColorDialog, QDialog, QTabWidget, QWidget

from engine.plotting.rich_text import MARKUP_HELP_TEXT
from engine.plotting.series import resolve_series_style
from engine.plotting.style_overrides import (
    can_use_log_scale,
    format_axis_limit,
    has_replicates,
    parse_axis_limit,
    with_log_scale,
)
from engine.plotting.styles import COLOR_NAMES
from engine.settings.appearance import (
    AxisName,
    Corner,
    LegendLocation,
    LineStyleName,
    MarkerShape,
    ReplicateDisplay,
)
from gui.bindings import Accessor, observe_value
from gui.dialogs.style_binding import StyleBinding, StyleEditorState
from gui.widgets.converters import TextConverter
from gui.widgets.factories import create_box, create_button, create_label, set_content_widget
from gui.widgets.form_panel import BLANK_CAPTION, FormPanel
from gui.widgets.forms import FormBuilder, Options

REPLICATE_DISPLAY_OPTIONS: Options[ReplicateDisplay] = (
    ("each", "Every reading"),
    ("sd", "Mean ± SD"),
    ("sem", "Mean ± SEM"),
    ("interval", "Mean, 95% interval"),
)
LIMIT_TOOLTIP = "Leave it empty to follow the data."
DIALOG_WIDTH = 300


def _build_options(values: Sequence[str | None]) -> Options[str | None]:
    """Return `values` as options with capitalized texts. None is displayed as "Automatic"."""
    return [(value, (value or "automatic").capitalize()) for value in values]


def create_log_axis_check_box(form: FormBuilder[StyleEditorState], axis_name: AxisName) -> QCheckBox:
    """Return the check box that makes an axis logarithmic. It is disabled if the axis cannot be."""
    check_box = form.create_check_box(
        f"Log {axis_name}",
        Accessor(
            lambda state: bool(state.chart.get_axis(axis_name).is_log),
            lambda state, is_log: replace(state, style=with_log_scale(state.style, state.chart, axis_name, is_log)),
        ),
        "Only the axis changes, and not the fit. Zero gets a place of its own.",
    )
    observe_value(
        form.binding, lambda state: can_use_log_scale(state.unstyled_chart.get_axis(axis_name)), check_box.setEnabled
    )
    return check_box


def add_replicate_style_control(form: FormBuilder[StyleEditorState]) -> None:
    """Add the selector of how replicates are drawn. It is visible only if the chart has replicates."""
    form.add_combo_box(
        "Replicates",
        "style.replicate_display",
        "Shows readings at the same x as their mean with an error bar. The fit still uses every one.",
        REPLICATE_DISPLAY_OPTIONS,
        visible_if=lambda state: any(map(has_replicates, state.unstyled_chart.layers)),
    )


def _add_axis_controls(form: FormBuilder[StyleEditorState], axis_name: AxisName) -> None:
    axis_path = f"style.{axis_name}_axis"
    form.panel.add_heading("Horizontal axis" if axis_name == "x" else "Vertical axis")
    title_edit = form.create_line_edit(f"{axis_name} title", f"{axis_path}.title", MARKUP_HELP_TEXT)
    observe_value(
        form.binding, lambda state: state.unstyled_chart.get_axis(axis_name).title, title_edit.setPlaceholderText
    )
    form.add_row(title_edit, "Title")
    # A limit is a number or a date, depending on the axis of the current chart.
    converter = TextConverter(
        lambda text: parse_axis_limit(form.binding.get_value().chart.get_axis(axis_name), text),
        lambda limit: format_axis_limit(form.binding.get_value().chart.get_axis(axis_name), limit),
    ).to_optional()
    limits_box = create_box(
        form.create_line_edit(f"{axis_name} from", f"{axis_path}.lower_limit", LIMIT_TOOLTIP, converter, "auto"),
        create_label("to"),
        form.create_line_edit(f"{axis_name} to", f"{axis_path}.upper_limit", LIMIT_TOOLTIP, converter, "auto"),
        is_horizontal=True,
    )
    form.add_row(
        limits_box, "From", visible_if=lambda state: not state.unstyled_chart.get_axis(axis_name).category_labels
    )
    form.add_row(create_log_axis_check_box(form, axis_name))


def _add_axes_page(form: FormBuilder[StyleEditorState]) -> None:
    _add_axis_controls(form, "x")
    _add_axis_controls(form, "y")
    add_replicate_style_control(form)
    form.add_row(create_label(MARKUP_HELP_TEXT, "muted", word_wrap=True))


def _set_series_visible(state: StyleEditorState, label: str, is_visible: bool) -> StyleEditorState:
    series_key = next(series.key for series in state.series if series.label == label)
    return replace(state, style=state.style.with_series_visibility(series_key, is_visible))


def _add_series_page(form: FormBuilder[StyleEditorState]) -> None:
    series_form = form.for_field(
        Accessor(lambda state: state.selected_series_style, StyleEditorState.with_series_style)
    )

    def prompt_color() -> None:
        state = form.binding.get_value()
        initial_color = QColor(resolve_series_style(state.selected_series, state.style).light_theme_color)
        if (color := QColorDialog.getColor(initial_color, form.panel)).isValid():
            series_form.binding.update_value("Colour", lambda series_style: replace(series_style, color=color.name()))

    form.add_custom_check_list(
        "Shown",
        "A click on the legend does the same.",
        get_items=lambda state: [series.label for series in state.series],
        get_checked_items=lambda state: [
            series.label for series in state.series if series.key not in state.style.hidden_series_keys
        ],
        set_checked=_set_series_visible,
    )
    form.add_combo_box(
        "Series",
        "selected_series_key",
        "The one that the controls below change. A group changes in every plot.",
        lambda state: [(series.key, series.label) for series in state.stylable_series],
        if_unlisted="select-first",
    )
    series_form.add_line_edit("Name", "label", MARKUP_HELP_TEXT, placeholder="automatic")
    series_form.add_combo_box(
        "Colour",
        "color",
        "The named colours are distinct for colour-blind readers.",
        [("", "Automatic"), *COLOR_NAMES.items()],
        if_unlisted=str,
    )
    series_form.add_row(create_button("Another colour…", "Choose any colour.", prompt_color), BLANK_CAPTION)
    series_form.add_combo_box("Marker", "marker", "For its points.", _build_options([None, *get_args(MarkerShape)]))
    series_form.add_combo_box("Line", "line_style", "For its curve.", _build_options([None, *get_args(LineStyleName)]))


def _set_annotation_visible(state: StyleEditorState, key: str, is_visible: bool) -> StyleEditorState:
    return replace(state, style=state.style.with_annotation_visibility(key, is_visible))


def _add_labels_page(form: FormBuilder[StyleEditorState]) -> None:
    form.add_line_edit("Plot title", "style.title", MARKUP_HELP_TEXT, placeholder="automatic")
    form.add_combo_box(
        "Legend",
        "style.legend_location",
        "Above or to the right, it never covers data.",
        _build_options(get_args(LegendLocation)),
    )
    annotation_rows = form.add_custom_check_list(
        "Write on the plot",
        "These follow the fit when the data change.",
        get_items=lambda state: list(dict.fromkeys(annotation.key for annotation in state.chart.annotations)),
        get_checked_items=lambda state: state.style.visible_annotation_keys,
        set_checked=_set_annotation_visible,
    )
    annotation_rows += form.add_combo_box(
        "Corner", "style.annotation_corner", "Automatic is the emptiest one.", _build_options([None, *get_args(Corner)])
    )
    form.bind_visibility(lambda state: state.chart.annotations, annotation_rows)


def _reset_style(state: StyleEditorState) -> StyleEditorState:
    return replace(state, style=state.style.with_defaults({series.key for series in state.series}))


class StyleDialog(QDialog):
    """A modeless tool window. It covers the tab's sidebar, so that the plot stays visible and interactive."""

    def __init__(self, plot: QWidget, binding: StyleBinding) -> None:
        super().__init__(plot, Qt.WindowType.Tool)
        self.setObjectName("style")
        tabs = QTabWidget()
        tabs.tabBar().setAccessibleName("Parts of the style")
        for title, add_controls in (
            ("Axes", _add_axes_page),
            ("Series", _add_series_page),
            ("Legend, labels", _add_labels_page),
        ):
            panel = FormPanel()
            tabs.addTab(create_box(panel, None, margin=6), title)
            add_controls(FormBuilder(binding, panel))
        footer = create_box(
            create_button(
                "Reset", "Back to the automatic style.", partial(binding.update_value, "Style", _reset_style)
            ),
            None,
            create_button("Close", "Keep it.", self.close),
            is_horizontal=True,
        )
        set_content_widget(self, create_box(tabs, footer, margin=8))
        observe_value(binding, lambda state: f"Style: {state.chart.title}", self.setWindowTitle)
        self.resize(DIALOG_WIDTH, self.heightForWidth(DIALOG_WIDTH))
        self.move(plot.window().mapToGlobal(QPoint(0, 90)))
        plot.installEventFilter(self)

    @classmethod
    def open_for_plot(cls, plot: QWidget, create_binding: Callable[[], StyleBinding]) -> None:
        """Show the dialog of `plot`, which is created on first use, and close that of any other plot."""
        for other_dialog in plot.window().findChildren(cls):
            other_dialog.close()
        dialog = plot.findChild(cls) or cls(plot, create_binding())
        dialog.show()
        dialog.activateWindow()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Close the dialog when its plot is hidden, unless the window is only being minimized."""
        if event.type() == QEvent.Type.Hide and not event.spontaneous():
            self.close()
        return False

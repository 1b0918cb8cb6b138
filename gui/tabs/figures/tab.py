"""The Figure tab, which arranges plots as lettered panels and previews them at their printed size."""

from dataclasses import replace
from typing import get_args

from PySide6.QtWidgets import QWidget

from engine.plotting.grid import format_panel_label, resolve_figure_options
from engine.settings.appearance import FigureLayout, PanelLabelStyle
from gui.bindings import Accessor, Binding, observe_value, replace_field
from gui.controller import Controller
from gui.dialogs.figure_option_controls import (
    LENGTH_CONVERTER,
    add_format_and_preset_controls,
    add_rendering_controls,
    add_width_controls,
)
from gui.tabs.figures.figure_binding import FigureBinding, FigureEditorState
from gui.tabs.figures.panel_controls import (
    add_panel_list,
    add_panel_style_controls,
    add_selected_panel_controls,
    create_edit_button,
)
from gui.views.figure_preview import FigurePreviewWidget
from gui.views.tab_layout import LazyPage, create_tab_layout
from gui.widgets.factories import create_box, create_button, create_label
from gui.widgets.form_panel import BLANK_CAPTION, FormPanel
from gui.widgets.forms import FormBuilder, Options

ZOOM_OPTIONS = (
    (1.0, "True size", "As large as it will be printed."),
    (2.0, "2×", "Twice as large as it will be printed."),
    (None, "Fit", "As large as the window allows."),
)
SHARED_AXES_TOOLTIP = "Panels that show the same quantity get the same axis, and neighbours label it once."
SELECTED_LAYOUT = Accessor[FigureEditorState, FigureLayout](lambda state: state.layout, FigureEditorState.with_layout)


def _add_figure_selector(form: FormBuilder[FigureEditorState]) -> None:
    form.add_combo_box(
        "Figure",
        Accessor(lambda state: state.figure_index, FigureEditorState.with_figure_index),
        "A project holds any number of figures.",
        lambda state: [(index, figure.name) for index, figure in enumerate(state.figures)],
    )
    new_button = create_edit_button(
        form.binding, "New figure", "Start another figure.", FigureEditorState.with_new_figure
    )
    delete_button = create_edit_button(
        form.binding,
        "Delete",
        "Delete this figure.",
        FigureEditorState.without_selected_figure,
        enabled_if=lambda state: len(state.figures) > 1,
    )
    form.add_row(create_box(new_button, delete_button, None, is_horizontal=True, spacing=0), BLANK_CAPTION)


def _build_column_count_options(layout: FigureLayout) -> Options[int | None]:
    max_column_count = max(len(layout.panels), layout.column_count or 0)
    return [(None, "Automatic"), *((count, str(count)) for count in range(1, max_column_count + 1))]


def _format_label_examples(label_style: PanelLabelStyle) -> str:
    return ", ".join(format_panel_label(index, label_style) for index in range(3)).strip(", ") or "None"


def _add_arrangement_controls(form: FormBuilder[FigureLayout]) -> None:
    section = form.add_collapsible_section(
        "Arrangement", "Columns, letters and shared axes.", lambda layout: layout.column_count
    )
    section.add_combo_box("Columns", "column_count", "How many panels stand side by side.", _build_column_count_options)
    section.add_combo_box(
        "Letters",
        "panel_label_style",
        "How the panels are marked.",
        [(label_style, _format_label_examples(label_style)) for label_style in get_args(PanelLabelStyle)],
    )
    section.add_check_box("Share x axes", "share_x", SHARED_AXES_TOOLTIP)
    section.add_check_box("Share y axes", "share_y", SHARED_AXES_TOOLTIP)


def _get_custom_height(state: FigureEditorState) -> float | None:
    """Return the height in the displayed unit, or None if it follows from the panels."""
    return state.options.height_mm / state.mm_per_unit if state.layout.has_custom_height else None


def _set_custom_height(state: FigureEditorState, height: float | None) -> FigureEditorState:
    state = state.with_layout(replace(state.layout, has_custom_height=height is not None))
    return state if height is None else replace_field(state, "options.height_mm", height * state.mm_per_unit)


def _add_output_controls(form: FormBuilder[FigureEditorState]) -> None:
    section = form.add_collapsible_section("Name, size and type", "The figure's name, exact size and font.")
    section.for_field(SELECTED_LAYOUT).add_line_edit("Figure name", "name", "Its file is named after it.")
    add_width_controls(section)
    section.add_line_edit(
        "Height",
        Accessor(_get_custom_height, _set_custom_height),
        "Leave it empty to follow the panels.",
        LENGTH_CONVERTER.to_optional(),
        placeholder="automatic",
    )
    add_rendering_controls(section)


def _format_headline(state: FigureEditorState) -> str:
    options = resolve_figure_options(state.layout)
    width, height = (round(length_mm / state.mm_per_unit, 2) for length_mm in (options.width_mm, options.height_mm))
    unit = "in" if state.use_inches else "mm"
    return f"{state.layout.name}: {width:g} × {height:g} {unit}, {options.font_size:g}-point text"


def _create_header(binding: Binding[FigureEditorState], preview: FigurePreviewWidget) -> QWidget:
    """Return the figure's name and size, above the buttons that zoom, copy and export it."""
    headline = create_label(object_name="headline", word_wrap=True)
    observe_value(binding, _format_headline, headline.setText)
    observe_value(binding, lambda state: state.zoom_factor, preview.set_zoom)
    zoom_form = FormBuilder(binding, FormPanel())
    toolbar = create_box(
        *zoom_form.add_segmented_buttons("", "zoom_factor", ZOOM_OPTIONS),
        None,
        create_button("Copy", "Copy the figure as an image (Ctrl+Shift+C).", preview.copy_figure),
        create_button(
            "Export…", "Save the figure as PDF, SVG, PNG or TIFF (Ctrl+E).", preview.export_figure, "primary"
        ),
        is_horizontal=True,
    )
    return create_box(headline, toolbar, spacing=4)


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Figure tab."""
    preview = FigurePreviewWidget(controller, page)
    form = FormBuilder(FigureBinding(controller, page), FormPanel())
    _add_figure_selector(form)
    add_format_and_preset_controls(form)
    add_panel_list(form)
    add_selected_panel_controls(form)
    add_panel_style_controls(controller, form, preview)
    _add_arrangement_controls(form.for_field(SELECTED_LAYOUT))
    _add_output_controls(form)
    return create_tab_layout(controller, form.panel, _create_header(form.binding, preview), (preview, 1))

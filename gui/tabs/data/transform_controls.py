"""The Data tab's list of transforms, and the controls of the one that is open."""

from dataclasses import replace
from functools import partial
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QLineEdit, QListWidget, QSizePolicy, QWidget

from engine.data.transforms.definitions import (
    ComputeColumn,
    ConditionFilter,
    LabelFilter,
    RangeFilter,
    RowFilter,
    StackColumns,
    Transform,
    Transforms,
)
from gui.bindings import ProjectBinding, ViewBinding, observe_value
from gui.tabs.data.transform_editor import TransformBinding, TransformEditor
from gui.widgets.factories import create_box, create_label, create_link_button
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, toggle_item
from gui.widgets.formula_completer import FormulaCompleter

EMPTY_LABEL_TEXT = "(empty)"
MAX_TRANSFORM_TEXT_WIDTH = 215
"""In pixels."""
EDITABLE_TRANSFORM_TYPES = (ComputeColumn, ConditionFilter, LabelFilter, RangeFilter, StackColumns)


def _add_transform_form[S: Transform](editor: TransformEditor, panel: FormPanel, placeholder: S) -> FormBuilder[S]:
    """Return a builder for a subpanel that is visible while a transform of the type of `placeholder` is open."""
    form = FormBuilder(TransformBinding(editor, placeholder), panel.add_subpanel(caption_width=0))
    form.bind_visibility(lambda transform: transform is not placeholder, [form.panel])
    return form


def _add_expression_edit[S: Transform](
    editor: TransformEditor, form: FormBuilder[S], label: str, field_name: str, tooltip: str, example: str
) -> None:
    """Add a line edit that completes column and function names, with an `example` below it."""
    line_edit = form.create_line_edit(label, field_name, tooltip, placeholder=label)
    FormulaCompleter(line_edit, lambda: [column.name for column in editor.get_input_columns()])
    form.panel.add_rows(line_edit, create_label(f"Such as {example}", "muted", word_wrap=True))


def _add_expression_forms(editor: TransformEditor, panel: FormPanel) -> None:
    column_form = _add_transform_form(editor, panel, ComputeColumn("", ""))
    column_form.add_line_edit("Name", "name", "What the column is called. The name of an existing column replaces it.")
    _add_expression_edit(
        editor,
        column_form,
        "Formula",
        "formula",
        "Columns, numbers, + − * / ^, ln, log10, sqrt, if(condition, then, else), and summaries such as mean.",
        example='OD - mean(OD, Type = "blank")',
    )
    _add_expression_edit(
        editor,
        _add_transform_form(editor, panel, ConditionFilter("")),
        "Condition",
        "condition",
        "Rows are kept where this holds. Use = != < <= > >=, and, or, not, and text in double quotes.",
        example='Dose > 0 and Type != "QC"',
    )


def _set_label_checked(label_filter: LabelFilter, text: str, is_checked: bool) -> LabelFilter:
    label = "" if text == EMPTY_LABEL_TEXT else text
    return replace(label_filter, labels=toggle_item(label_filter.labels, label, is_checked))


def _add_check_list_forms(editor: TransformEditor, panel: FormPanel) -> None:
    _add_transform_form(editor, panel, LabelFilter("", ())).add_custom_check_list(
        "Labels to keep",
        "Only rows with a ticked label are kept.",
        get_items=lambda transform: [
            label or EMPTY_LABEL_TEXT for label in editor.available_labels if transform.column
        ],
        get_checked_items=lambda transform: [label or EMPTY_LABEL_TEXT for label in transform.labels],
        set_checked=_set_label_checked,
    )
    _add_transform_form(editor, panel, StackColumns(())).add_check_list(
        "Columns to stack",
        "columns",
        "Their numbers go under each other as Value, and their names become Series.",
        lambda _: [column.name for column in editor.get_input_columns() if column.kind == "number"],
    )


def _add_range_form(editor: TransformEditor, panel: FormPanel) -> None:
    form = _add_transform_form(editor, panel, RangeFilter(""))
    for label, field_name, extreme in (("From", "low", "lowest"), ("To", "high", "highest")):
        tooltip = f"The {extreme} value to keep: a number, or a date such as 2026-03-31."
        form.add_line_edit(label, field_name, tooltip, placeholder=f"the {extreme}")


def _create_editor_card(editor: TransformEditor) -> QWidget:
    """Return the box that holds a form for each type of transform, and shows that of the current one."""
    panel = FormPanel(caption_width=0)
    _add_expression_forms(editor, panel)
    _add_check_list_forms(editor, panel)
    _add_range_form(editor, panel)
    done_button = create_link_button("Done", "Close these controls.", lambda: editor.commit_and_select(None))
    card = create_box(panel, create_box(None, done_button, is_horizontal=True), spacing=2, margin=8)
    card.setObjectName("card")
    card.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

    def show_current_transform() -> None:
        card.setVisible(editor.current_transform is not None)
        inputs = [child for child in panel.findChildren(QWidget) if isinstance(child, QLineEdit | QListWidget)]
        if visible_inputs := [widget for widget in inputs if widget.isVisible()]:
            # A computed column has a default name, so the focus goes to its formula.
            visible_inputs[-1 if isinstance(editor.current_transform, ComputeColumn) else 0].setFocus()

    editor.current_transform_changed.connect(show_current_transform)
    card.hide()
    return card


def _create_transform_row(editor: TransformEditor, index: int, transform: Transform) -> QWidget:
    """Return the buttons that open or close, and that remove, the `transform` at `index`."""
    is_editable = isinstance(transform, EDITABLE_TRANSFORM_TYPES)
    open_button = create_link_button(
        f"Step {index + 1}",
        f"{transform}. Click to change it." if is_editable else f"{transform}.",
        lambda: editor.commit_and_select(index if is_editable and editor.current_index != index else None),
    )
    text = open_button.fontMetrics().elidedText(
        f"{index + 1}. {transform}", Qt.TextElideMode.ElideRight, MAX_TRANSFORM_TEXT_WIDTH
    )
    open_button.setText(text.replace("&", "&&"))
    open_button.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    remove_button = create_link_button(
        f"Remove step {index + 1}", "Remove this step.", partial(editor.remove_transform, index)
    )
    remove_button.setText("✕")
    return create_box(open_button, None, remove_button, is_horizontal=True, spacing=0)


def add_transform_controls(editor: TransformEditor, panel: FormPanel) -> None:
    """Add the list of transforms, the controls of the current one, and the check box that shows filtered rows."""
    controller = editor.controller
    transform_list = create_box(spacing=0)

    def show_transforms(transforms: Transforms) -> None:
        for old_row in transform_list.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old_row.hide()
            old_row.deleteLater()
        for index, transform in enumerate(transforms):
            cast(QLayout, transform_list.layout()).addWidget(_create_transform_row(editor, index, transform))
        transform_list.setVisible(bool(transforms))

    panel.add_row(transform_list)
    observe_value(ProjectBinding(controller), lambda project: project.transforms, show_transforms)
    panel.add_row(_create_editor_card(editor))
    FormBuilder(ViewBinding(controller), panel).add_check_box(
        "Show filtered rows faintly",
        "shows_filtered_rows",
        "Draw the rows that the filters remove, and list them in the table. They are not fitted.",
        visible_if=lambda _: any(isinstance(transform, RowFilter) for transform in editor.transforms),
    )

"""Controls that each display and edit one field of a binding's settings."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit, QListWidget, QListWidgetItem, QWidget

from gui.bindings import Binding, FieldBinding, FieldReference, observe_value, resolve_field
from gui.widgets.converters import TEXT_CONVERTER, TextConverter
from gui.widgets.factories import create_box, create_button, create_label, set_tooltip
from gui.widgets.form_panel import FormPanel
from gui.widgets.inputs import ComboBox, Slider

type Options[V] = Sequence[tuple[V, str]]
"""The items of a combo box, as (value, text)."""
type Condition[S] = Callable[[S], object]
"""A function of the settings whose result is tested for truth."""

MAX_VISIBLE_OPTION_COUNT = 20
MAX_VISIBLE_LIST_ITEM_COUNT = 8


def toggle_item[T](items: tuple[T, ...], item: T, is_included: bool) -> tuple[T, ...]:
    """Return `items` with `item` appended if it is missing, or removed, according to `is_included`."""
    return tuple(dict.fromkeys((*items, item))) if is_included else tuple(other for other in items if other != item)


class FormBuilder[S]:
    """Builds controls for the settings in a `binding`, and adds them to a `panel`.

    The `add_` methods append a row and return its widgets. The `create_` methods return a control for the caller to
    lay out. Their common parameters are:

    label: The caption and the accessible name, which also identifies the edit in the undo history.
    field: The dotted path of the bound field, or an `Accessor`. An invalid path raises `ValueError` at once.
    tooltip: The tooltip and the accessible description.
    visible_if: If given, the row is visible only while this condition holds.
    """

    def __init__(self, binding: Binding[S], panel: FormPanel) -> None:
        self.binding, self.panel = binding, panel

    def for_field[V](self, field: FieldReference[S, V]) -> FormBuilder[V]:
        """Return a builder for the same panel, whose paths are relative to `field`."""
        return FormBuilder(FieldBinding(self.binding, field), self.panel)

    def bind_visibility(self, condition: Condition[S], widgets: Sequence[QWidget]) -> None:
        """Show `widgets` only while `condition` holds."""
        for widget in widgets:
            observe_value(self.binding, lambda settings: bool(condition(settings)), widget.setVisible)

    def add_row(self, widget: QWidget, label: str = "", visible_if: Condition[S] | None = None) -> list[QWidget]:
        """Add any `widget` as a row."""
        row = self.panel.add_row(widget, label)
        if visible_if:
            self.bind_visibility(visible_if, row)
        return row

    def add_conditional_section(self, visible_if: Condition[S]) -> FormBuilder[S]:
        """Return a builder for a nested panel that is visible only while `visible_if` holds."""
        subpanel = FormPanel()
        self.add_row(subpanel, visible_if=visible_if)
        return FormBuilder(self.binding, subpanel)

    def add_collapsible_section(
        self, title: str, tooltip: str, expand_if: Condition[S] = lambda _: False
    ) -> FormBuilder[S]:
        """Return a builder for a collapsed panel of rarely used controls. It expands when `expand_if` becomes true."""
        subpanel = self.panel.add_collapsible_panel(title, tooltip)
        observe_value(
            self.binding,
            lambda settings: bool(expand_if(settings)),
            lambda should_expand: subpanel.set_expanded(True) if should_expand else None,
        )
        return FormBuilder(self.binding, subpanel)

    def create_line_edit(
        self,
        label: str,
        field: FieldReference[S, Any],
        tooltip: str,
        converter: TextConverter[Any] = TEXT_CONVERTER,
        placeholder: str = "",
    ) -> QLineEdit:
        """Return a line edit that commits when editing finishes. Rejected text is kept, and marked as invalid."""
        field_binding = FieldBinding(self.binding, field)
        line_edit = QLineEdit(placeholderText=placeholder)
        set_tooltip(line_edit, label, tooltip)

        def set_invalid(is_invalid: bool) -> None:
            if bool(line_edit.property("invalid")) != is_invalid:
                line_edit.setProperty("invalid", is_invalid)
                line_edit.style().polish(line_edit)

        def show_value(value: object) -> None:
            line_edit.setText(converter.format(value))
            set_invalid(False)

        def commit_text() -> None:
            if line_edit.text() != converter.format(field_binding.get_value()) or line_edit.property("invalid"):
                # Parsing is part of the edit, so that the binding reports a syntax error like any other.
                set_invalid(not field_binding.update_value(label, lambda _: converter.parse(line_edit.text())))

        line_edit.editingFinished.connect(commit_text)
        observe_value(field_binding, lambda value: value, show_value)
        return line_edit

    def add_line_edit(
        self,
        label: str,
        field: FieldReference[S, Any],
        tooltip: str,
        converter: TextConverter[Any] = TEXT_CONVERTER,
        placeholder: str = "",
        *,
        visible_if: Condition[S] | None = None,
    ) -> list[QWidget]:
        """Add a line edit, as `create_line_edit` returns it."""
        return self.add_row(self.create_line_edit(label, field, tooltip, converter, placeholder), label, visible_if)

    def add_combo_box(
        self,
        label: str,
        field: FieldReference[S, Any],
        tooltip: str,
        options: Options[object] | Callable[[S], Options[object]],
        *,
        if_unlisted: Literal["select-none", "select-first"] | Callable[[Any], str] = "select-none",
        visible_if: Condition[S] | None = None,
    ) -> list[QWidget]:
        """Add a combo box, whose `options` are constant or a function of the settings.

        `if_unlisted` applies while the field's value is not among the options. The combo box then selects no item or
        its first one, or it gains an item for the value, with the text `if_unlisted(value)`.
        """
        field_binding = FieldBinding(self.binding, field)
        combo_box = ComboBox(label, tooltip)
        combo_box.setMaxVisibleItems(MAX_VISIBLE_OPTION_COUNT)

        def get_options(current_value: object) -> Options[object]:
            items = options(self.binding.get_value()) if callable(options) else options
            if callable(if_unlisted) and all(value != current_value for value, _ in items):
                return [*items, (current_value, if_unlisted(current_value))]
            return items

        def refresh_items(_: object = None) -> None:
            items = get_options(current_value := field_binding.get_value())
            matching_indices = (index for index, (value, _) in enumerate(items) if value == current_value)
            combo_box.clear()
            combo_box.addItems([text for _, text in items])
            combo_box.setCurrentIndex(next(matching_indices, 0 if if_unlisted == "select-first" else -1))

        def handle_activation(index: int) -> None:
            field_binding.update_value(label, lambda value: get_options(value)[index][0])
            # A rejected edit emits no signal, and the previous item must be selected again.
            refresh_items()

        combo_box.activated.connect(handle_activation)
        observe_value(field_binding, lambda value: (get_options(value), value), refresh_items)
        return self.add_row(combo_box, label, visible_if)

    def create_check_box(self, label: str, field: FieldReference[S, bool], tooltip: str) -> QCheckBox:
        """Return a check box whose text is `label`."""
        field_binding = FieldBinding(self.binding, field)
        check_box = QCheckBox(label)
        set_tooltip(check_box, label, tooltip)
        check_box.clicked.connect(lambda is_checked: field_binding.set_value(label, is_checked))
        observe_value(field_binding, bool, check_box.setChecked)
        return check_box

    def add_check_box(
        self, label: str, field: FieldReference[S, bool], tooltip: str, *, visible_if: Condition[S] | None = None
    ) -> list[QWidget]:
        """Add a check box that spans the row."""
        return self.add_row(self.create_check_box(label, field, tooltip), visible_if=visible_if)

    def add_segmented_buttons[V](
        self, label: str, field: FieldReference[S, V], options: Sequence[tuple[V, str, str]]
    ) -> list[QWidget]:
        """Add mutually exclusive buttons side by side, for `options` of the form (value, text, tooltip)."""
        field_binding = FieldBinding(self.binding, field)
        buttons = {
            value: create_button(text, tooltip, partial(field_binding.set_value, label, value))
            for value, text, tooltip in options
        }
        for button in buttons.values():
            button.setCheckable(True)
            button.setAutoExclusive(True)
        button_row = create_box(*buttons.values(), is_horizontal=True, spacing=3)
        observe_value(field_binding, lambda value: buttons[value], lambda button: button.setChecked(True))
        return self.add_row(button_row, label)

    def add_check_list(
        self,
        label: str,
        field: FieldReference[S, tuple[str, ...]],
        tooltip: str,
        get_items: Callable[[S], Sequence[str]],
    ) -> list[QWidget]:
        """Add a list of checkable items, for a `field` that holds the texts of the checked ones."""
        accessor = resolve_field(self.binding, field)

        def set_checked(settings: S, item: str, is_checked: bool) -> S:
            return accessor.setter(settings, toggle_item(accessor.getter(settings), item, is_checked))

        return self.add_custom_check_list(label, tooltip, get_items, accessor.getter, set_checked)

    def add_custom_check_list(
        self,
        label: str,
        tooltip: str,
        get_items: Callable[[S], Sequence[str]],
        get_checked_items: Callable[[S], Sequence[str]],
        set_checked: Callable[[S, str, bool], S],
    ) -> list[QWidget]:
        """Add a list of checkable items. `set_checked(settings, item, is_checked)` returns the new settings."""
        list_widget = QListWidget()
        # The grid sets the row height. Its cells are wider than any sidebar, so that each holds a whole row.
        list_widget.setGridSize(QSize(1000, list_widget.fontMetrics().height() + 5))
        list_widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        set_tooltip(list_widget, label, tooltip)

        def show_items(items: Sequence[str]) -> None:
            list_widget.clear()
            list_widget.addItems(items)
            visible_count = min(max(len(items), 1), MAX_VISIBLE_LIST_ITEM_COUNT)
            list_widget.setFixedHeight(12 + visible_count * list_widget.gridSize().height())

        def show_check_states(state: tuple[Sequence[str], Sequence[str]]) -> None:
            items, checked_items = state
            with QSignalBlocker(list_widget):
                for index, item in enumerate(items):
                    check_state = Qt.CheckState.Checked if item in checked_items else Qt.CheckState.Unchecked
                    list_widget.item(index).setCheckState(check_state)

        def handle_toggle(list_item: QListWidgetItem) -> None:
            item, is_checked = list_item.text(), list_item.checkState() == Qt.CheckState.Checked
            self.binding.update_value(label, lambda settings: set_checked(settings, item, is_checked))

        observe_value(self.binding, get_items, show_items)
        observe_value(
            self.binding, lambda settings: (get_items(settings), get_checked_items(settings)), show_check_states
        )
        list_widget.itemChanged.connect(handle_toggle)
        return [*self.add_row(create_label(label, "muted")), *self.add_row(list_widget)]

    def create_slider(self, label: str, field: FieldReference[S, int], tooltip: str, values: Sequence[int]) -> Slider:
        """Return a slider with one position for each of the ascending `values`. A whole drag is one undo step."""
        field_binding = FieldBinding(self.binding, field)
        slider = Slider(label, tooltip, len(values) - 1)
        drag_id = object()

        def start_drag() -> None:
            nonlocal drag_id
            drag_id = object()

        slider.sliderPressed.connect(start_drag)
        slider.valueChanged.connect(
            lambda position: field_binding.set_value(label, values[position], slider.isSliderDown() and drag_id)
        )
        observe_value(field_binding, partial(bisect_left, values), slider.set_position)
        return slider

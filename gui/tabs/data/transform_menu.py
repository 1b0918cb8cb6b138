"""The menu that adds a transform. It is rebuilt for the current table each time it opens."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from engine.data.column_detection import find_replicate_columns
from engine.data.source import DataSource, load_text_source
from engine.data.transformed_table import make_unique_name
from engine.data.transforms.definitions import (
    ComputeColumn,
    ConditionFilter,
    FillDown,
    LabelFilter,
    RangeFilter,
    StackColumns,
    Transform,
    UnpivotPlate,
)
from engine.data.transforms.plates import reload_as_plate_layout
from engine.data.transforms.presets import PresetBuilder, TransformPreset
from engine.data.transforms.runner import preview_schema
from gui.actions import file_actions
from gui.clipboard import read_clipboard_text
from gui.tabs.data.transform_editor import TransformEditor
from gui.widgets.factories import create_link_button, format_tooltip
from gui.widgets.inputs import clear_menu
from gui.widgets.options import list_column_names

MAX_MENU_ITEM_COUNT = 60
PLATE_LAYOUT_TOOLTIP = "In the layout, a number is a standard's amount, and a word is a sample's name or “blank”."


def _load_plate_layout(editor: TransformEditor, source: DataSource) -> None:
    """Read `source` as a plate layout in the background, and apply it. It replaces any previous layout."""

    def apply_layout(layout: DataSource) -> None:
        if indices := [index for index, other in enumerate(editor.transforms) if isinstance(other, UnpivotPlate)]:
            editor.replace_transform(indices[0], lambda: UnpivotPlate(layout))
        else:
            editor.add_transform(UnpivotPlate(layout))

    file_actions.submit_read(editor.controller, lambda _: reload_as_plate_layout(source), apply_layout)


def prompt_plate_layout(editor: TransformEditor, parent: QWidget) -> None:
    """Ask for the file of a plate layout, and apply it."""
    file_actions.prompt_and_read_source(
        editor.controller, parent, "The plate's layout", partial(_load_plate_layout, editor)
    )


def _paste_plate_layout(editor: TransformEditor) -> None:
    read_source = partial(load_text_source, read_clipboard_text(), "the pasted grid")
    file_actions.submit_read(editor.controller, read_source, partial(_load_plate_layout, editor))


def _add_action(menu: QMenu, text: str, tooltip: str, on_triggered: Callable[[], object]) -> None:
    action = menu.addAction(text.replace("&", "&&"))
    action.setToolTip(format_tooltip(tooltip))
    action.triggered.connect(lambda: on_triggered())


def _add_submenu(menu: QMenu, title: str, *, is_enabled: bool = True) -> QMenu:
    submenu = menu.addMenu(title)
    submenu.setToolTipsVisible(True)
    submenu.setEnabled(is_enabled)
    return submenu


def _add_preset_submenu(
    editor: TransformEditor, menu: QMenu, title: str, presets: Sequence[TransformPreset], has_row_condition: bool
) -> None:
    """Add a submenu of `presets`. With `has_row_condition`, a last item opens the first preset for editing."""
    submenu = _add_submenu(menu, title, is_enabled=bool(presets))
    for preset in presets[:MAX_MENU_ITEM_COUNT]:
        _add_action(submenu, preset.label, str(preset.transform), partial(editor.add_transform, preset.transform))
    if has_row_condition and presets:
        open_first_preset = partial(editor.add_transform, presets[0].transform, keep_open=True)
        _add_action(submenu, "Other rows…", "Change the formula's condition.", open_first_preset)


def _add_column_submenu(
    editor: TransformEditor, menu: QMenu, title: str, names: Sequence[str], build_transform: Callable[[str], Transform]
) -> None:
    """Add a submenu of column `names`, each of which adds `build_transform(name)`."""
    submenu = _add_submenu(menu, title, is_enabled=bool(names))
    for name in names:
        _add_action(submenu, name, f"{title} {name}.", partial(editor.add_transform, build_transform(name)))


def _add_computed_column_items(editor: TransformEditor, menu: QMenu, preset_builder: PresetBuilder) -> None:
    project = editor.controller.project
    has_response = bool(project.columns.y)
    for title, presets, has_row_condition in (
        ("Ratio", preset_builder.build_ratios() if has_response else [], False),
        ("Subtract the blank", preset_builder.build_blank_subtractions() if has_response else [], True),
        ("Percent of control", preset_builder.build_control_percentages() if has_response else [], True),
        ("Logarithm", preset_builder.build_logarithms(), False),
        ("Reciprocal", preset_builder.build_reciprocals(), False),
    ):
        _add_preset_submenu(editor, menu, title, presets, has_row_condition)
    empty_column = ComputeColumn(make_unique_name("New column", list_column_names(project)), "")
    _add_action(
        menu, "Column from a formula…", "Compute a column from the others.", partial(editor.add_transform, empty_column)
    )


def _add_filter_items(editor: TransformEditor, menu: QMenu, categorical_names: Sequence[str]) -> None:
    ordered_names = list_column_names(editor.controller.project, "number", "date")
    _add_column_submenu(editor, menu, "Keep some labels of", categorical_names, lambda name: LabelFilter(name, ()))
    _add_column_submenu(editor, menu, "Keep a range of", ordered_names, RangeFilter)
    _add_action(menu, "Keep rows where…", "Type a condition.", partial(editor.add_transform, ConditionFilter("")))


def _add_reshape_items(editor: TransformEditor, menu: QMenu, parent: QWidget) -> None:
    project = editor.controller.project
    y_name = project.columns.y or ""
    replicate_names = find_replicate_columns(preview_schema(project.tables, project.transforms), y_name)
    stack = StackColumns(tuple(replicate_names) if len(replicate_names) > 1 else ())
    _add_action(
        menu,
        "Stack columns…",
        "For replicates, or conditions, that stand side by side.",
        partial(editor.add_transform, stack, keep_open=True),
    )
    other_names = [name for name in list_column_names(project) if name != y_name]
    _add_column_submenu(editor, menu, "Carry down over empty cells", other_names, FillDown)
    plate_menu = _add_submenu(menu, "Read as a plate")
    _add_action(plate_menu, "Layout from a file…", PLATE_LAYOUT_TOOLTIP, partial(prompt_plate_layout, editor, parent))
    _add_action(plate_menu, "Paste the layout", PLATE_LAYOUT_TOOLTIP, partial(_paste_plate_layout, editor))


def create_transform_menu_button(editor: TransformEditor, parent: QWidget) -> QToolButton:
    """Return the button that opens the menu of transforms."""
    menu = QMenu(parent, toolTipsVisible=True)

    def open_menu() -> None:
        project = editor.controller.project
        x_name, y_name = next(iter(project.columns.x), ""), project.columns.y or ""
        preset_builder = PresetBuilder(project.transformed_columns, x_name, y_name)
        clear_menu(menu)
        _add_computed_column_items(editor, menu, preset_builder)
        menu.addSeparator()
        _add_filter_items(editor, menu, preset_builder.list_categorical_columns())
        menu.addSeparator()
        _add_reshape_items(editor, menu, parent)
        menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    button = create_link_button(
        "Shape ▾", "Compute a column, filter the rows, stack columns, or read a plate.", open_menu
    )
    return button

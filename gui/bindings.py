"""Two-way bindings between controls and immutable settings.

A `Binding` holds a frozen dataclass, such as the project or the view. A control names one of its fields by a dotted
path, as in "split.seed". Where the control converts the value, or an edit has further effects, it passes an
`Accessor` instead.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from operator import attrgetter
from typing import Any, Protocol

from PySide6.QtCore import QObject, Signal, SignalInstance
from PySide6.QtWidgets import QWidget

from engine.graph.node import Node
from engine.settings.project import Project
from engine.settings.view import View
from gui.controller import PRIORITY_HIGH, Controller


class Binding[S](Protocol):
    """A source of immutable settings of type `S`, which controls read, observe and replace."""

    @property
    def changed(self) -> SignalInstance:
        """The signal that is emitted when the settings may have changed."""

    def get_value(self) -> S:
        """Return the current settings."""

    def update_value(self, label: str, edit: Callable[[S], S], merge_id: object = None) -> bool:
        """Replace the settings with `edit(settings)`, and return False if that raises an `InputError`.

        Args:
            label: The name of the control, for the undo history.
            edit: Returns the new settings.
            merge_id: Consecutive edits with the same `merge_id` form one undo step.
        """


@dataclass(frozen=True)
class Accessor[S, V]:
    """The pair of functions that read a value from settings, and return a copy of the settings with a new value."""

    getter: Callable[[S], V]
    setter: Callable[[S, V], S]


type FieldReference[S, V] = str | Accessor[S, V]
"""A dotted path of dataclass fields, or a custom accessor."""


def replace_field[S](settings: S, path: str, value: object) -> S:
    """Return a copy of the nested dataclass `settings` in which the field at the dotted `path` is `value`."""
    name, _, subpath = path.partition(".")
    new_value = replace_field(getattr(settings, name), subpath, value) if subpath else value
    return replace(settings, **{name: new_value})  # type: ignore[type-var]


def resolve_field[S, V](binding: Binding[S], field: FieldReference[S, V]) -> Accessor[S, V]:
    """Return the accessor for a `field` of the settings in `binding`.

    Raises:
        ValueError: If a component of the path is not a dataclass field. A property is not one, as it cannot be written.
    """
    if isinstance(field, Accessor):
        return field
    owner: Any = binding.get_value()
    for name in field.split("."):
        if not is_dataclass(owner) or name not in {declared.name for declared in fields(owner)}:
            raise ValueError(f"Invalid field path {field!r}: {type(owner).__name__} has no field {name!r}.")
        owner = getattr(owner, name)
    return Accessor(attrgetter(field), lambda settings, value: replace_field(settings, field, value))


def observe_value[S, V](binding: Binding[S], select: Callable[[S], V], callback: Callable[[V], object]) -> None:
    """Call `callback` with `select(settings)` at once, and again whenever that value changes."""
    last_value = select(binding.get_value())

    def handle_change() -> None:
        nonlocal last_value
        if (value := select(binding.get_value())) != last_value:
            last_value = value
            callback(value)

    callback(last_value)
    binding.changed.connect(handle_change)


class ProjectBinding:
    """Binds the project. Every update is an undoable edit."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self.changed = controller, controller.changed

    def get_value(self) -> Project:
        """Return the project as it applies to the group in view."""
        return self._controller.project

    def update_value(self, label: str, edit: Callable[[Project], Project], merge_id: object = None) -> bool:
        """Apply `edit` through the controller, and return whether it was valid."""
        return self._controller.apply_edit(f"Change “{label}”", edit, merge_id)


class ViewBinding:
    """Binds the view, which is neither saved nor part of the undo history."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self.changed = controller, controller.changed

    def get_value(self) -> View:
        """Return the current view."""
        return self._controller.view

    def update_value(self, label: str, edit: Callable[[View], View], merge_id: object = None) -> bool:
        """Apply `edit` to the view, and return True."""
        self._controller.refresh_ui(view=edit(self._controller.view))
        return True


class FieldBinding[S, V]:
    """Binds one `field` of the settings in a `parent` binding."""

    def __init__(self, parent: Binding[S], field: FieldReference[S, V]) -> None:
        self._parent, self.changed = parent, parent.changed
        self._accessor = resolve_field(parent, field)

    def get_value(self) -> V:
        """Return the value of the field."""
        return self._accessor.getter(self._parent.get_value())

    def update_value(self, label: str, edit: Callable[[V], V], merge_id: object = None) -> bool:
        """Apply `edit` to the field, and return whether the parent accepted the result."""
        getter, setter = self._accessor.getter, self._accessor.setter
        return self._parent.update_value(label, lambda settings: setter(settings, edit(getter(settings))), merge_id)

    def set_value(self, label: str, value: V, merge_id: object = None) -> bool:
        """Set the field to `value`, and return whether the parent accepted it."""
        return self.update_value(label, lambda _: value, merge_id)


class LatestResult[T](QObject):
    """The most recent result of a graph node, for controls whose options depend on the data.

    Unlike `Controller.get_result`, `value` stays available while the node is recomputed. It is `initial_value` until
    the first result arrives, and is updated only while `page` is visible.
    """

    changed = Signal()

    def __init__(
        self, controller: Controller, node: Node[T], initial_value: T, page: QWidget, priority: int = PRIORITY_HIGH
    ) -> None:
        super().__init__(page)
        self.value = initial_value
        controller.subscribe(node, self._handle_result, page, priority)

    def _handle_result(self, value: T) -> None:
        self.value = value
        self.changed.emit()


class ResultAwareBinding[S](QObject):
    """Wraps a `binding` so that its controls are also refreshed when `result` changes."""

    changed = Signal()

    def __init__(self, binding: Binding[S], result: LatestResult[Any]) -> None:
        super().__init__(result)
        self.get_value, self.update_value = binding.get_value, binding.update_value
        binding.changed.connect(self.changed)
        result.changed.connect(self.changed)

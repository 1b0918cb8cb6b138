"""Editing of the project's transforms, one of which can be open in the Data tab's controls."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from engine.data.table import Column
from engine.data.transforms.definitions import LabelFilter, Transform, Transforms, is_incomplete
from engine.data.transforms.runner import apply_transforms, preview_schema, validate_transform
from engine.data.transforms.settings_updates import list_filter_labels, select_derived_columns
from engine.errors import InputError
from engine.progress import run_to_completion
from engine.settings.project import Project
from gui.bindings import ProjectBinding, observe_value
from gui.controller import Controller


def _splice_transforms(project: Project, index: int, *replacements: Transform) -> Project:
    """Return `project` with `replacements` instead of the transform at `index`, and its columns updated to match."""
    preceding, following = project.transforms[:index], project.transforms[index + 1 :]
    for transform in replacements:
        validate_transform(project.tables, preceding, transform)
    updated = project.with_transforms((*preceding, *replacements, *following))
    columns = select_derived_columns(updated.columns, project.transformed_columns, updated.transformed_columns)
    return replace(updated, columns=columns).with_resolved_columns()


class TransformEditor(QObject):
    """Adds, replaces and removes transforms, and tracks the current one, which is open for editing."""

    changed = Signal()
    """The project changed, or another transform was opened."""
    current_transform_changed = Signal()

    def __init__(self, controller: Controller, parent: QWidget) -> None:
        super().__init__(parent)
        self.controller = controller
        self.current_index: int | None = None
        self.available_labels: list[str] = []
        """The labels that the current transform can keep, if it is a `LabelFilter`."""
        observe_value(
            ProjectBinding(controller),
            lambda project: (project.sources, len(project.transforms)),
            lambda _: self._set_current_index(None),
        )
        controller.changed.connect(self.changed)

    @property
    def transforms(self) -> Transforms:
        """The project's transforms."""
        return self.controller.project.transforms

    @property
    def current_transform(self) -> Transform | None:
        """The transform that is open for editing, if any."""
        return None if self.current_index is None else self.transforms[self.current_index]

    def get_input_columns(self) -> tuple[Column, ...]:
        """Return the columns that the current transform can refer to."""
        if self.current_index is None:
            return ()
        return preview_schema(self.controller.project.tables, self.transforms[: self.current_index]).columns

    def commit_and_select(self, index: int | None) -> None:
        """Commit pending text, and open the transform at `index`, or none. Rejected text keeps its transform open."""
        focus_widget = QApplication.focusWidget()
        if self.current_transform and isinstance(focus_widget, QLineEdit):
            focus_widget.editingFinished.emit()
            if focus_widget.property("invalid"):
                return
        if index is None:
            self._close_transform()
        else:
            self._set_current_index(index)

    def add_transform(self, transform: Transform, *, keep_open: bool = False) -> None:
        """Append `transform`, and open it if it is incomplete or `keep_open` is set."""
        self._close_transform()
        is_added = self.controller.apply_edit(
            "Add a step", lambda project: _splice_transforms(project, len(project.transforms), transform)
        )
        if is_added and (keep_open or is_incomplete(transform)):
            self._set_current_index(len(self.transforms) - 1)

    def replace_transform(self, index: int, build_transform: Callable[[], Transform]) -> bool:
        """Replace the transform at `index`, and return False if building or validating it raises an `InputError`."""
        return self.controller.apply_edit(
            "Change a step", lambda project: _splice_transforms(project, index, build_transform())
        )

    def remove_transform(self, index: int) -> None:
        """Remove the transform at `index`."""
        self.controller.apply_edit("Remove a step", lambda project: _splice_transforms(project, index))

    def _set_current_index(self, index: int | None) -> None:
        self.current_index = index
        if isinstance(transform := self.current_transform, LabelFilter):
            try:
                table = run_to_completion(apply_transforms(self.controller.project.tables, self.transforms[:index]))
                labels = [*list_filter_labels(table, transform.column), *transform.labels]
                self.available_labels = list(dict.fromkeys(labels))
            except InputError as error:
                self.available_labels = list(transform.labels)
                self.controller.report_error(error)
        self.changed.emit()
        self.current_transform_changed.emit()

    def _close_transform(self) -> None:
        """Close the current transform, and remove it if it is still incomplete."""
        if self.current_index is not None and is_incomplete(self.transforms[self.current_index]):
            self.remove_transform(self.current_index)
        self._set_current_index(None)


class TransformBinding[S: Transform]:
    """Binds the editor's current transform if it has the type of `placeholder`, and `placeholder` otherwise."""

    def __init__(self, editor: TransformEditor, placeholder: S) -> None:
        self._editor, self._placeholder, self.changed = editor, placeholder, editor.changed

    def get_value(self) -> S:
        """Return the current transform, or the placeholder."""
        transform = self._editor.current_transform
        return transform if isinstance(transform, type(self._placeholder)) else self._placeholder

    def update_value(self, label: str, edit: Callable[[S], S], merge_id: object = None) -> bool:
        """Apply `edit` to the current transform, and return whether it was valid. The placeholder ignores edits."""
        if self._editor.current_index is None or self.get_value() is self._placeholder:
            return True
        return self._editor.replace_transform(self._editor.current_index, lambda: edit(self.get_value()))

"""The open project: its undo history, its exposure log, and whether they are saved.

The window and `analyze` both work through a `Document`. Every evaluator that it makes adds to its log.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import RLock

from engine import pipeline
from engine.data.source import DataSource
from engine.errors import InputError
from engine.files import FileSignature, get_file_signature
from engine.graph.cache import ResultCache
from engine.graph.evaluator import ProgressCallback
from engine.pipeline.context import Evaluator, Request
from engine.progress import Job
from engine.project.archive import SavedProject, open_project, save_project
from engine.project.snapshot import build_saved_project, filter_project_log
from engine.settings.project import Project
from engine.settings.view import View
from engine.test_set.exposure_log import ExposureLog
lazy from engine.test_set.seal import TestSetSeal

type ProjectEdit = Callable[[Project], Project]
type EvaluatorFactory = Callable[[ResultCache | None, ProgressCallback | None], Evaluator]

MAX_UNDO_STEPS = 500


@dataclass(frozen=True)
class UndoEntry:
    """One undoable change of the project."""

    label: str
    before: Project
    after: Project
    merge_id: object = None


class Document:
    """The mutable state around an immutable `Project`. The exposure log only grows: undo does not reach it."""

    def __init__(self) -> None:
        self.project, self.log, self.view = Project(), ExposureLog(), View()
        self.path: Path | None = None
        self.generation = 0
        """Counts the projects loaded, so that a late result for an earlier one can be told apart."""
        self.undo_stack: list[UndoEntry] = []
        self.redo_stack: list[UndoEntry] = []
        self._recoverable_state: SavedProject | None = SavedProject(self.project, self.log)
        """What a file holds or could give again. None for work that exists nowhere else."""
        self._file_signature: FileSignature | None = None
        self._lock = RLock()
        """Evaluators and save jobs report from other threads."""

    @property
    def request(self) -> Request:
        """The present project, log and view."""
        return Request(self.project, self.log, self.view)

    @property
    def is_modified(self) -> bool:
        """Whether closing would lose work. Having only looked at a split does not count."""
        saved = self._recoverable_state
        if not saved or self.project != saved.project:
            return True
        unsaved_events = set(filter_project_log(self.project, self.log).events) - set(saved.log.events)
        return any(event.kind != "split" for event in unsaved_events)

    @property
    def is_modified_externally(self) -> bool:
        """Whether another window or program has written the project's file since this one read or wrote it."""
        return self.path is not None and get_file_signature(self.path) not in (None, self._file_signature)

    def load_project(self, saved: SavedProject, path: Path | None = None, *, is_recoverable: bool = True) -> None:
        """Replace the project and clear the undo history. Rows that were exposed stay exposed.

        Args:
            saved: The project and its log.
            path: The project file that it was read from, if any.
            is_recoverable: Whether it could be loaded again, as a file can and pasted text cannot.
        """
        with self._lock:
            self.generation += 1
            self.project, self.view = saved.project, View(metric=self.view.metric)
            self.log = self.log.merge_project_log(saved.log)
            self.undo_stack, self.redo_stack = [], []
            self.path, self._file_signature = path, saved.file_signature
            state = SavedProject(self.project, saved.log if path else self.log)
            self._recoverable_state = state if is_recoverable else None

    def load_resealed_project(self, project: Project) -> None:
        """Load an example or a new simulation with its test set sealed again, as for another class."""
        with self._lock:
            self.log = self.log.without_data(Evaluator(Request(project)).get(pipeline.get_data_id))
            self.load_project(SavedProject(project, ExposureLog()))

    def edit(self, label: str, edit: ProjectEdit, merge_id: object = None) -> bool:
        """Apply `edit` and return whether it changed anything. Consecutive edits with one `merge_id` undo together."""
        return self._edit_group(self.view.group, label, edit, merge_id)

    def _edit_group(self, group: str | None, label: str, edit: ProjectEdit, merge_id: object) -> bool:
        before, after = self.project, self.project.apply_edit(group, edit)
        if after == before:
            return False
        if merge_id and self.undo_stack and self.undo_stack[-1].merge_id is merge_id and not self.redo_stack:
            before = self.undo_stack.pop().before
        self.undo_stack = [*self.undo_stack[1 - MAX_UNDO_STEPS :], UndoEntry(label, before, after, merge_id)]
        self.project, self.redo_stack = after, []
        return True

    def undo(self) -> None:
        """Revert the last edit, if there is one."""
        if self.undo_stack:
            self.redo_stack.append(self.undo_stack.pop())
            self.project = self.redo_stack[-1].before

    def redo(self) -> None:
        """Repeat the last undone edit, if there is one."""
        if self.redo_stack:
            self.undo_stack.append(self.redo_stack.pop())
            self.project = self.undo_stack[-1].after

    def apply_reloaded_sources(self, project: Project, reloaded: Mapping[DataSource, DataSource]) -> Project:
        """Return `project` on the `reloaded` sources. Returning to earlier read options restores their columns."""
        updated = project.with_reloaded_sources(reloaded)
        if not updated.has_same_tables(project):
            for entry in reversed(self.undo_stack):
                if entry.before.has_same_tables(updated):
                    return updated.with_column_settings(entry.before)
        return updated

    def make_evaluator_factory(self, *, use_latest_log: bool = False) -> EvaluatorFactory:
        """Return a function that makes evaluators of the present request, later or on another thread.

        With `use_latest_log`, each takes the log as it is when the evaluator is made.
        """
        request, on_log_changed = self.request, partial(self._merge_log, self.generation)
        return lambda cache, on_progress: Evaluator(
            replace(request, log=self.log) if use_latest_log else request, cache, on_progress, on_log_changed
        )

    def make_evaluator(self, cache: ResultCache | None = None) -> Evaluator:
        """Return an evaluator of the present request."""
        return self.make_evaluator_factory()(cache, None)

    def _merge_log(self, generation: int, log: ExposureLog) -> None:
        with self._lock:
            if generation == self.generation:
                self.log = self.log.merge(log)

    def open_test_set(self, *seals: TestSetSeal) -> None:
        """Lock the model of each of `seals` and open its test set. The locks are one undo step."""
        merge_id = object()
        for seal in seals:
            if seal.can_be_opened:
                label = f"Freeze {seal.model_name if len(seals) == 1 else 'all curves'}"
                lock = partial(Project.with_locked_selection, selection=seal.selection)
                self._edit_group(seal.group, label, lock, merge_id)
                self._merge_log(self.generation, seal.record_opening())
                self.view = replace(self.view, degree=None)

    def make_save_job(self, path: Path) -> Callable[[Evaluator], Job[None]]:
        """Return a function that saves an evaluator's project to `path`, later or on another thread."""
        return partial(self._save, path.resolve(), self.generation)

    def _save(self, path: Path, generation: int, evaluator: Evaluator) -> Job[None]:
        if generation == self.generation and path == self.path and self.is_modified_externally:
            # The user may replace the other window's settings, but the rows that it exposed stay exposed.
            with suppress(InputError):
                evaluator = evaluator.with_merged_log((yield from open_project(path)).log)
        yield from save_project(build_saved_project(evaluator), path)
        with self._lock:
            if generation == self.generation:
                self.path, self._file_signature = path, get_file_signature(path)
                self._recoverable_state = SavedProject(evaluator.request.project, evaluator.log)

"""Autosave of unsaved changes, and their recovery after a crash."""

import logging
from functools import partial
from pathlib import Path
from secrets import token_hex

from PySide6.QtCore import QLockFile, QObject
from PySide6.QtWidgets import QWidget

from engine.project.archive import PROJECT_SUFFIX, SavedProject, open_project, save_project
from engine.project.snapshot import build_saved_project
from gui.actions.file_actions import confirm_unsaved_changes, save_document
from gui.controller import Controller, Notification
from gui.paths import get_app_data_directory
from gui.timers import CallbackTimer
from gui.workers import SerialExecutor, TaskHandle

AUTOSAVE_DELAY_MS = 2000
DELAY_MS_PER_MILLION_CELLS = 3000
"""Added to `AUTOSAVE_DELAY_MS`, so that large tables are written less often."""


def _create_lock_file(autosave_path: Path) -> QLockFile:
    """Return the lock for `autosave_path`. It becomes stale only when its process ends, never with age."""
    lock_file = QLockFile(str(autosave_path.with_suffix(".lock")))
    lock_file.setStaleLockTime(0)
    return lock_file


class AutosaveManager(QObject):
    """Keeps a copy of the project at `autosave_path` while it has unsaved changes.

    The window locks its autosave file, and deletes it on closing. An unlocked file was therefore left by a crash.
    """

    def __init__(self, controller: Controller, window: QWidget) -> None:
        super().__init__(window)
        self.controller, self.main_window, self.executor = controller, window, SerialExecutor(self)
        self.autosave_path = get_app_data_directory() / "recovery" / f"{token_hex(8)}{PROJECT_SUFFIX}"
        self._lock_file = _create_lock_file(self.autosave_path)
        self._autosaved_state: object = None
        """The project and log last written, False if there were no unsaved changes, or None if unknown."""
        self._has_reported_failure = False
        self._dismiss_notification = partial(controller.set_persistent_notification, None)
        self.timer = CallbackTimer(self, self._submit_autosave)
        controller.changed.connect(self._schedule_autosave)

    def offer_recovery(self) -> None:
        """Offer to recover the newest autosave file that no running window has locked, if there is one."""
        paths = sorted(self.autosave_path.parent.glob(f"*{PROJECT_SUFFIX}"), key=lambda path: -path.stat().st_mtime)
        orphan_path = next((path for path in paths if _create_lock_file(path).tryLock(0)), None)
        if not orphan_path:
            return

        def load_recovered_project(saved: SavedProject) -> None:
            self.controller.document.load_project(saved, is_recoverable=False)
            self._dismiss_notification()
            self.controller.refresh_ui()
            self._lock_file.tryLock(0)
            orphan_path.replace(self.autosave_path)

        def recover_file() -> None:
            self.controller.read_executor.submit(
                "Recovering",
                lambda task: task.run_job(open_project(orphan_path)),
                lambda saved: confirm_unsaved_changes(
                    self.controller, self.main_window, partial(load_recovered_project, saved)
                ),
            )

        def discard_file() -> None:
            orphan_path.unlink(missing_ok=True)
            self._dismiss_notification()

        actions = ("Recover it", recover_file), ("Discard it", discard_file), ("Later", self._dismiss_notification)
        self.controller.set_persistent_notification(
            Notification("Polysweep did not close normally last time, and there is unsaved work.", actions)
        )

    def shut_down(self) -> None:
        """Stop autosaving, and delete the autosave file and its lock."""
        self.timer.stop()
        self.executor.shut_down(wait=True)
        self.autosave_path.unlink(missing_ok=True)
        self._lock_file.unlock()

    def _schedule_autosave(self) -> None:
        if not self.timer.isActive():
            cell_count = sum(table.row_count * len(table.columns) for table in self.controller.project.tables)
            self.timer.start(AUTOSAVE_DELAY_MS + DELAY_MS_PER_MILLION_CELLS * cell_count // 10**6)

    def _submit_autosave(self) -> None:
        """Write the autosave file in the background, or delete it if there are no unsaved changes."""
        request, create_evaluator = self.controller.request, self.controller.create_evaluator_factory()
        unsaved_state = self.controller.is_modified and (request.project, request.log)

        def update_file(task: TaskHandle) -> None:
            if not unsaved_state:
                self.autosave_path.unlink(missing_ok=True)
                return
            self.autosave_path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self._lock_file.isLocked():
                self._lock_file.tryLock(0)
            saved = build_saved_project(create_evaluator(task), select_models=False)
            task.run_job(save_project(saved, self.autosave_path))

        if unsaved_state != self._autosaved_state:
            self._autosaved_state = unsaved_state
            self.executor.submit("", update_file, self._handle_success, self._handle_failure)

    def _handle_success(self, _result: None) -> None:
        self._has_reported_failure = False

    def _handle_failure(self, error: Exception) -> None:
        """Log `error`, and retry after the next edit. Notify the user of only the first in a series of failures."""
        logging.getLogger("polysweep").warning("No spare copy: %s", error)
        self._autosaved_state = None
        if not self._has_reported_failure:
            self._has_reported_failure = True
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"No spare copy of your work could be kept, so a crash would lose it ({str(cause).rstrip('.')})."
            save_now = partial(save_document, self.controller, self.main_window, on_saved=self._dismiss_notification)
            self.controller.set_persistent_notification(
                Notification(message, (("Save now", save_now), ("Dismiss", self._dismiss_notification)))
            )

"""Worker threads with progress and cancellation. This is the only threading code in the GUI."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from time import monotonic
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from engine.progress import Job, run_to_completion
from gui.timers import call_periodically

PAINT_DELAY_MS = 10
"""The time that the GUI thread is given to paint a result before a worker continues."""
PAINT_TIMEOUT_SECONDS = 0.15
PROGRESS_DELAY_SECONDS = 0.15
"""A task that finishes within this time shows no progress bar."""


def configure_interpreter(parent: QObject) -> None:
    """Tune thread switching, and confine garbage collection to a timer on the GUI thread, which `parent` owns."""
    # With the default interval, a worker's many small numpy calls keep the GIL from the GUI thread for whole frames.
    sys.setswitchinterval(0.0002)
    # A collection on a worker thread can destroy Qt objects there, which crashes.
    gc.disable()
    module_count = 0

    def collect_garbage() -> None:
        nonlocal module_count
        # Objects created by imports never become garbage, and traversing them would stall the GUI thread.
        if module_count != len(sys.modules):
            module_count = len(sys.modules)
            gc.freeze()
        counts, thresholds = gc.get_count(), gc.get_threshold()
        due_generations = [generation for generation in (1, 2) if counts[generation] > thresholds[generation]]
        gc.collect(max(due_generations, default=0))

    call_periodically(parent, collect_garbage, interval_ms=1000)


class TaskCanceledError(Exception):
    """Raised on the worker thread to unwind a canceled task."""


class TaskHandle:
    """The state of one task, and its channel to the GUI thread. The methods are called on the worker thread."""

    def __init__(self, executor: SerialExecutor, status_text: str) -> None:
        self.executor, self.status_text, self.progress_fraction = executor, status_text, 0.0
        self.is_canceled, self.start_time = False, monotonic()

    def report_progress(self, fraction: float | None = None, status_text: str | None = None) -> None:
        """Update the completed `fraction` and the `status_text`, where given.

        Raises:
            TaskCanceledError: If the task has been canceled.
        """
        if self.is_canceled:
            raise TaskCanceledError
        self.progress_fraction = self.progress_fraction if fraction is None else fraction
        self.status_text = status_text or self.status_text

    def post_callback(self, callback: Callable[[], None]) -> None:
        """Queue `callback` for the GUI thread. It is dropped if the task is canceled before it runs."""
        if not self.is_canceled:
            self.executor.callback_posted.emit((self, callback))

    def post_and_wait_for_paint(self, callback: Callable[[], None]) -> None:
        """Post `callback`, and block until its effect is painted or `PAINT_TIMEOUT_SECONDS` have passed.

        Painting takes twice as long while a worker competes for the GIL.
        """
        painted = Event()

        def call_and_release_worker() -> None:
            callback()
            # Given the bound method, PySide would destroy its timer on whichever thread frees the event, and crash.
            QTimer.singleShot(PAINT_DELAY_MS, self.executor, lambda: painted.set())

        self.post_callback(call_and_release_worker)
        deadline = monotonic() + PAINT_TIMEOUT_SECONDS
        while not (painted.wait(0.003) or self.is_canceled or monotonic() > deadline):
            pass

    def run_job[T](self, job: Job[T]) -> T:
        """Run `job` and return its result. Each of its steps reports progress and checks for cancellation."""
        return run_to_completion(job, self.report_progress)


class SerialExecutor(QObject):
    """Runs tasks in submission order on one worker thread, and delivers their outcomes on the GUI thread."""

    callback_posted = Signal(object)
    """Carries a task and its callback from the worker thread to the GUI thread."""
    task_failed = Signal(object)
    """Carries the exception of a task that has no `on_error` callback."""
    task_finished = Signal()
    """A task succeeded or failed. It is not emitted for a canceled task."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread_pool = ThreadPoolExecutor(max_workers=1)
        self._is_shut_down = False
        self.pending_tasks: list[TaskHandle] = []
        """The tasks whose outcome has not been delivered yet, oldest first."""
        self.callback_posted.connect(self._run_posted_callback, Qt.ConnectionType.QueuedConnection)

    @property
    def long_running_task(self) -> TaskHandle | None:
        """The oldest task that has been pending for more than `PROGRESS_DELAY_SECONDS`, if any."""
        return next(
            (task for task in self.pending_tasks if monotonic() - task.start_time > PROGRESS_DELAY_SECONDS), None
        )

    def submit[T](
        self,
        status_text: str,
        function: Callable[[TaskHandle], T],
        on_success: Callable[[T], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """Queue a task, unless the executor has been shut down.

        Args:
            status_text: The initial description of the task in the status bar.
            function: Runs on the worker thread.
            on_success: Receives the result of `function` on the GUI thread.
            on_error: Receives the exception of `function` on the GUI thread. By default, `task_failed` is emitted.
        """
        if self._is_shut_down:
            return
        task = TaskHandle(self, status_text)
        self.pending_tasks.append(task)

        def deliver_outcome(callback: Callable[[Any], object] | None, outcome: object) -> None:
            self.pending_tasks.remove(task)
            self.task_finished.emit()
            if callback:
                callback(outcome)

        def run_task() -> None:
            try:
                # This raises if the task was canceled while it was queued.
                task.report_progress()
                task.post_callback(partial(deliver_outcome, on_success, function(task)))
            except Exception as error:
                task.post_callback(partial(deliver_outcome, on_error or self.task_failed.emit, error))

        self._thread_pool.submit(run_task)

    def cancel_all(self) -> None:
        """Cancel all pending tasks. The running one stops at its next progress report."""
        for task in self.pending_tasks:
            task.is_canceled = True
        self.pending_tasks.clear()

    def shut_down(self, *, wait: bool = False) -> None:
        """Cancel all pending tasks and accept no more. With `wait`, block until the worker thread has exited."""
        self._is_shut_down = True
        self.cancel_all()
        self._thread_pool.shutdown(wait=wait, cancel_futures=True)

    def _run_posted_callback(self, message: tuple[TaskHandle, Callable[[], None]]) -> None:
        # A callback posted just before the cancellation is already in Qt's event queue, so check again here.
        task, callback = message
        if not task.is_canceled:
            callback()

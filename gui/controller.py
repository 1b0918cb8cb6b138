"""The state of the window: the engine's document, with signals, worker threads and the latest results."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, override

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.errors import InputError, NoGroupSelectedError
from engine.graph.cache import ResultCache, copy_finished_results
from engine.graph.node import Node
from engine.graph.streaming import Outcomes, stream_outcomes
from engine.pipeline.context import Evaluator, Request
from engine.project.document import Document, EvaluatorFactory, ProjectEdit
from engine.settings.project import Project
from engine.settings.view import View
from gui.timers import CallbackTimer
from gui.workers import PAINT_DELAY_MS, SerialExecutor, TaskHandle
lazy from engine.test_set.seal import TestSetSeal

DEBOUNCE_INTERVAL_MS = 350
PRIORITY_HIGH, PRIORITY_MEDIUM, PRIORITY_LOW, PRIORITY_IDLE = PRIORITIES = tuple(range(4))
"""The order in which subscribed nodes are evaluated. `PRIORITY_IDLE` starts only after the plots are painted."""


@dataclass(frozen=True)
class Notification:
    """A message for the notification bar."""

    message: str
    actions: tuple[tuple[str, Callable[[], object]], ...] = ()
    """The label and the callback of each button."""


@dataclass(eq=False)
class Subscription:
    """A `callback` that receives each new result of `node` while `widget` is visible."""

    node: Node[Any]
    callback: Callable[[Any], object]
    widget: QWidget
    priority: int
    last_outcome: object = ...
    """The result that was last delivered. It starts as `...`, because None is a valid result."""


class Controller(QObject):
    """Applies edits to the document, and evaluates the nodes that visible widgets subscribe to.

    Evaluation, reading, exporting and saving each have their own executor, so that none waits for another.
    """

    changed = Signal()
    """The project, the view or the file path changed."""
    results_changed = Signal()
    """A result, its staleness or a notification changed."""
    data_loaded = Signal()
    """New data were read from a file or the clipboard."""
    status_message_posted = Signal(str)
    commit_requested = Signal()
    """Editors must commit pending text, because the project is about to be saved, exported or closed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.document = Document()
        self.notification: Notification | None = None
        """Cleared by the next edit."""
        self.persistent_notification: Notification | None = None
        """Kept across edits, until one of its actions clears it."""
        self.outcomes: Outcomes = {}
        """The results, partial results and `InputError`s that have arrived for the current request."""
        self.executors = [SerialExecutor(self) for _ in range(4)]
        self.compute_executor, self.read_executor, self.export_executor, self.save_executor = self.executors
        self.write_executors = self.export_executor, self.save_executor
        for executor in self.executors:
            executor.task_failed.connect(self.report_error)
        for executor in self.write_executors:
            executor.task_finished.connect(self._refresh_if_test_rows_exposed)
        self._cancellation_notification = Notification(
            "Cancelled, so some results are out of date or incomplete.", (("Resume", self.refresh_ui),)
        )
        self._cache: ResultCache = {}
        self._displayed_log = self.document.log
        self._subscriptions: list[Subscription] = []
        self._evaluation_timer = CallbackTimer(self, self._start_evaluation)
        """Coalesces all requests for evaluation that arrive within one iteration of the event loop."""

    @property
    def request(self) -> Request:
        """The current project, exposure log and view."""
        return self.document.request

    @property
    def project(self) -> Project:
        """The project, with the settings of the group in view."""
        return self.document.project.for_group(self.document.view.group)

    @property
    def view(self) -> View:
        """The display state, which is neither saved nor undoable."""
        return self.document.view

    @property
    def path(self) -> Path | None:
        """The project file, or None if the project has none."""
        return self.document.path

    @property
    def generation(self) -> int:
        """A counter that increases whenever another project is loaded."""
        return self.document.generation

    @property
    def is_modified(self) -> bool:
        """Whether the project has unsaved changes."""
        return self.document.is_modified

    @property
    def is_idle(self) -> bool:
        """Whether no evaluation is scheduled and no task is pending."""
        return not self._evaluation_timer.isActive() and not any(executor.pending_tasks for executor in self.executors)

    @property
    def first_visible_error(self) -> InputError | None:
        """The first error among the outcomes of visible subscriptions, other than a `NoGroupSelectedError`."""
        outcomes = map(self.outcomes.get, self._list_visible_nodes())
        errors = (outcome for outcome in outcomes if isinstance(outcome, InputError))
        return next((error for error in errors if not isinstance(error, NoGroupSelectedError)), None)

    def refresh_ui(self, view: View | None = None) -> None:
        """Switch to `view` if given, mark all results as stale, and update the widgets from the document."""
        self.document.view = view or self.document.view
        self.notification, self.outcomes = None, {}
        self.schedule_evaluation()
        self.changed.emit()
        self.results_changed.emit()

    def apply_edit(self, label: str, edit: ProjectEdit, merge_id: object = None) -> bool:
        """Apply `edit` to the project and return True, or report its `InputError` and return False.

        Args:
            label: Describes the edit in the Undo and Redo menu items.
            edit: Returns the new project.
            merge_id: Consecutive edits with the same `merge_id`, such as those of one drag, form one undo step.
        """
        try:
            has_changed = self.document.edit(label, edit, merge_id)
        except InputError as error:
            self.report_error(error)
            return False
        if has_changed:
            self.refresh_ui()
        else:
            self.set_notification(None)
        return True

    def undo(self) -> None:
        """Revert the last edit."""
        self.document.undo()
        self.refresh_ui()

    def redo(self) -> None:
        """Repeat the last undone edit."""
        self.document.redo()
        self.refresh_ui()

    def update_view(self, **changes: Any) -> None:
        """Set the fields of the view that are named in `changes`."""
        if (view := replace(self.view, **changes)) != self.view:
            self.refresh_ui(view)

    def open_test_set(self) -> None:
        """Lock the selected model of the group in view, and open its test set. Do nothing if the seal is stale."""
        if seal := self.get_result(pipeline.get_seal):
            self.open_test_sets([seal])

    def open_test_sets(self, seals: Sequence[TestSetSeal]) -> None:
        """Lock the model of each of `seals`, and open its test set."""
        self.document.open_test_set(*seals)
        self.refresh_ui()

    def create_debounce_timer(self, editor: QObject, commit: Callable[[], object]) -> QTimer:
        """Return a timer that calls `commit` after a pause in typing, or at once on `commit_requested`.

        `editor` owns the timer, and must restart it at each keystroke.
        """
        timer = CallbackTimer(editor, commit, DEBOUNCE_INTERVAL_MS)
        self.commit_requested.connect(timer.flush)
        return timer

    def report_error(self, error: BaseException) -> None:
        """Show `error` in the notification bar. Log it too, unless it is an `InputError` or a `MemoryError`."""
        text = str(error)
        if isinstance(error, MemoryError):
            text = "There is not enough memory for this. Your work is unchanged."
        elif not isinstance(error, InputError):
            logging.getLogger("polysweep").error("Unexpected error", exc_info=error)
            text = f"Polysweep met an unexpected error ({error!r}). Your work is unchanged. Help, About names the log."
        self.set_notification(Notification(text))

    def set_notification(self, notification: Notification | None) -> None:
        """Show `notification` until the next edit, or clear the current one with None."""
        if self.notification is self._cancellation_notification and notification is not self.notification:
            # The Resume button is about to disappear, so resume without it.
            self.schedule_evaluation()
        self.notification = notification
        self.results_changed.emit()

    def set_persistent_notification(self, notification: Notification | None) -> None:
        """Show `notification` whenever there is no other notification or error, or clear the current one with None."""
        self.persistent_notification = notification
        self.results_changed.emit()

    def get_result[T](self, node: Node[T]) -> T | None:
        """Return the result of `node` for the current request, or None if it has failed or has not arrived yet."""
        outcome = self.outcomes.get(node)
        return None if isinstance(outcome, InputError) else outcome

    def is_stale(self, node: Node[Any]) -> bool:
        """Return whether `node` has no result for the current request."""
        return node not in self.outcomes or isinstance(self.outcomes[node], InputError)

    def subscribe[T](
        self, node: Node[T], callback: Callable[[T], object], widget: QWidget, priority: int = PRIORITY_HIGH
    ) -> None:
        """Evaluate `node` whenever `widget` is visible, and call `callback` with each new result."""
        self._subscriptions.append(Subscription(node, callback, widget, priority))
        widget.installEventFilter(self)
        self.schedule_evaluation()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and not event.spontaneous():
            self.schedule_evaluation()
        return False

    def schedule_evaluation(self) -> None:
        """Cancel the running evaluation, and start a new one when control returns to the event loop."""
        self.compute_executor.cancel_all()
        self._evaluation_timer.start(0)

    def cancel_tasks(self) -> None:
        """Cancel all tasks except saves, and offer to resume an interrupted evaluation."""
        cancelable_executors = (self.compute_executor, self.read_executor, self.export_executor)
        if any(executor.pending_tasks for executor in cancelable_executors):
            self.status_message_posted.emit("Cancelled.")
        if self.compute_executor.pending_tasks:
            self.set_notification(self._cancellation_notification)
        for executor in cancelable_executors:
            executor.cancel_all()

    def create_evaluator_factory(self) -> Callable[[TaskHandle], Evaluator]:
        """Return a function that gives a task on another executor an evaluator of the current request.

        The evaluator starts from a copy of the finished results, so it shares no cache with the compute executor.
        """
        return partial(_create_evaluator, self.document.make_evaluator_factory(), copy_finished_results(self._cache))

    def _list_visible_nodes(self, priorities: Sequence[int] = PRIORITIES) -> list[Node[Any]]:
        """Return the distinct nodes of the visible subscriptions that have one of `priorities`, in that order."""
        nodes = (
            subscription.node
            for priority in priorities
            for subscription in self._subscriptions
            if subscription.priority == priority and subscription.widget.isVisible()
        )
        return list(dict.fromkeys(nodes))

    def _start_evaluation(self) -> None:
        """Evaluate the visible nodes, in two passes if some can wait until the plots are painted.

        A busy worker slows painting. The first pass therefore ends with the `PRIORITY_LOW` nodes if any is visible,
        and otherwise with the `PRIORITY_HIGH` nodes.
        """
        factory = self.document.make_evaluator_factory(use_latest_log=True)
        all_nodes = self._list_visible_nodes()
        last_priority = PRIORITY_LOW if self._list_visible_nodes([PRIORITY_LOW]) else PRIORITY_HIGH
        first_pass_nodes = self._list_visible_nodes(range(last_priority + 1))
        is_first_pass = first_pass_nodes != all_nodes and any(node not in self.outcomes for node in first_pass_nodes)

        def evaluate_nodes(task: TaskHandle) -> None:
            stream_outcomes(
                _create_evaluator(factory, self._cache, task),
                first_pass_nodes if is_first_pass else all_nodes,
                lambda outcomes: task.post_and_wait_for_paint(partial(self._deliver_outcomes, outcomes)),
            )

        self.compute_executor.submit(
            "Working", evaluate_nodes, lambda _: self._evaluation_timer.start(PAINT_DELAY_MS) if is_first_pass else None
        )

    def _refresh_if_test_rows_exposed(self) -> None:
        """Refresh if an export has exposed test rows, or a save has found that another window did."""
        if any(event.reveals_test_rows for event in set(self.document.log.events) - set(self._displayed_log.events)):
            self.refresh_ui()

    def _deliver_outcomes(self, outcomes: Outcomes) -> None:
        """Store a batch of `outcomes`, and pass each new result to its visible subscribers."""
        self.outcomes |= outcomes
        if self.document.log is not self._displayed_log:
            self._displayed_log = self.document.log
            self.changed.emit()
        for subscription in self._subscriptions:
            outcome = outcomes.get(subscription.node, subscription.last_outcome)
            is_new_result = outcome is not subscription.last_outcome and not isinstance(outcome, InputError)
            if is_new_result and subscription.widget.isVisible():
                subscription.last_outcome = outcome
                subscription.callback(outcome)
        self.results_changed.emit()


def _create_evaluator(factory: EvaluatorFactory, cache: ResultCache, task: TaskHandle) -> Evaluator:
    """Return an evaluator that reports its progress to `task`, and stops when `task` is canceled."""
    return factory(cache, lambda node, progress: task.report_progress(progress.fraction, node.status_text))

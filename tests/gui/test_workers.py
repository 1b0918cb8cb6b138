"""`SerialExecutor` and `TaskHandle`: ordering, progress, errors, cancellation and shutdown."""

import threading
from concurrent.futures import Future

import pytest
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from engine.progress import Progress
from gui.workers import SerialExecutor, TaskCanceledError
from tests.support.gui_driver import wait_until

TIMEOUT_SECONDS = 30
"""Bounds every wait, so that a failing test does not hang. No passing test depends on its value."""


class Breakpoint:
    """Suspends a task on the worker thread until the test resumes it."""

    def __init__(self):
        self._reached, self._resumed = threading.Event(), threading.Event()

    def suspend_worker(self):
        self._reached.set()
        assert self._resumed.wait(TIMEOUT_SECONDS)

    def wait_until_reached(self):
        """Block without running the event loop, so that posted callbacks stay queued."""
        assert self._reached.wait(TIMEOUT_SECONDS)

    def resume_worker(self):
        self._resumed.set()


@pytest.fixture
def executor(application):
    parent = QObject()
    executor = SerialExecutor(parent)
    yield executor
    executor.shut_down(wait=True)


@pytest.fixture
def task_breakpoint(executor):
    """Yield a breakpoint, and resume the worker before the teardown of `executor` waits for it."""
    task_breakpoint = Breakpoint()
    yield task_breakpoint
    task_breakpoint.resume_worker()


def drain_executor(executor):
    """Run the event loop until everything that earlier tasks posted, canceled or not, has reached the GUI thread."""
    results = []
    executor.submit("", lambda _: None, results.append)
    wait_until(lambda: results, TIMEOUT_SECONDS)


def test_task_runs_on_worker_thread_and_result_arrives_on_gui_thread(executor):
    threads = []
    executor.submit(
        "", lambda _: threading.current_thread(), lambda worker: threads.extend([worker, threading.current_thread()])
    )
    drain_executor(executor)
    worker_thread, delivery_thread = threads
    assert worker_thread is not threading.main_thread()
    assert delivery_thread is threading.main_thread()


def test_results_arrive_in_submission_order(executor, task_breakpoint):
    results = []
    executor.submit("", lambda _: task_breakpoint.suspend_worker(), lambda _: results.append("slow"))
    for index in range(20):
        executor.submit("", lambda _, index=index: index, results.append)
    task_breakpoint.wait_until_reached()
    QApplication.processEvents()
    assert (results, len(executor.pending_tasks)) == ([], 21)

    task_breakpoint.resume_worker()
    drain_executor(executor)
    assert (results, executor.pending_tasks) == (["slow", *range(20)], [])


@pytest.mark.parametrize("method_name", ["post_callback", "post_and_wait_for_paint"])
def test_posted_callbacks_run_on_gui_thread_before_result(executor, method_name):
    calls = []

    def record_call(name):
        calls.append((name, threading.current_thread()))

    def post_callbacks(task):
        getattr(task, method_name)(lambda: record_call("first"))
        getattr(task, method_name)(lambda: record_call("second"))
        return "result"

    executor.submit("", post_callbacks, record_call)
    drain_executor(executor)
    assert calls == [(name, threading.main_thread()) for name in ("first", "second", "result")]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ({"fraction": 0.75}, (0.75, "Reading")),
        ({"fraction": 0.0}, (0.0, "Reading")),
        ({"status_text": "Parsing"}, (0.25, "Parsing")),
    ],
)
def test_progress_report_updates_only_given_fields(executor, task_breakpoint, report, expected):
    def report_progress(task):
        task.report_progress(0.25)
        task.report_progress(**report)
        task_breakpoint.suspend_worker()

    executor.submit("Reading", report_progress)
    task_breakpoint.wait_until_reached()
    (task,) = executor.pending_tasks
    assert (task.progress_fraction, task.status_text) == expected


def test_job_reports_progress_and_returns_result(executor, task_breakpoint):
    def run_steps():
        yield Progress(0.5)
        task_breakpoint.suspend_worker()
        return "result"

    results = []
    executor.submit("", lambda task: task.run_job(run_steps()), results.append)
    task_breakpoint.wait_until_reached()
    assert executor.pending_tasks[0].progress_fraction == 0.5

    task_breakpoint.resume_worker()
    drain_executor(executor)
    assert results == ["result"]


@pytest.mark.parametrize(("age_seconds", "is_long_running"), [(0.1, False), (0.2, True)])
def test_task_is_long_running_after_progress_delay(executor, monkeypatch, age_seconds, is_long_running):
    monkeypatch.setattr("gui.workers.monotonic", lambda: 0.0)
    executor.submit("", lambda _: None)
    monkeypatch.setattr("gui.workers.monotonic", lambda: age_seconds)
    assert executor.long_running_task is (executor.pending_tasks[0] if is_long_running else None)


def test_error_is_signaled_and_later_tasks_still_run(executor):
    events = []
    executor.task_finished.connect(lambda: events.append("finished"))
    executor.task_failed.connect(lambda error: events.append(type(error)))
    executor.submit("", lambda _: 1 / 0, events.append)
    executor.submit("", lambda _: "result", events.append)
    wait_until(lambda: not executor.pending_tasks, TIMEOUT_SECONDS)
    assert events == ["finished", ZeroDivisionError, "finished", "result"]


def test_error_callback_replaces_error_signal(executor):
    signaled_errors, handled_errors = [], []
    executor.task_failed.connect(signaled_errors.append)
    executor.submit("", lambda _: 1 / 0, on_error=handled_errors.append)
    drain_executor(executor)
    assert ([type(error) for error in handled_errors], signaled_errors) == ([ZeroDivisionError], [])


def test_cancel_stops_running_job_at_next_step_without_error(executor, task_breakpoint):
    events = []

    def run_steps():
        try:
            task_breakpoint.suspend_worker()
            yield Progress(0.5)
            events.append("continued")
        finally:
            events.append("closed")

    executor.task_failed.connect(events.append)
    executor.submit("", lambda task: task.run_job(run_steps()), events.append)
    task_breakpoint.wait_until_reached()
    executor.cancel_all()
    assert executor.pending_tasks == []

    task_breakpoint.resume_worker()
    drain_executor(executor)
    assert events == ["closed"]


def test_cancel_drops_queued_callbacks_results_and_tasks(executor, task_breakpoint):
    events = []

    def post_and_suspend(task):
        task.post_callback(lambda: events.append("callback posted before the cancellation"))
        task_breakpoint.suspend_worker()
        task.post_callback(lambda: events.append("callback posted after the cancellation"))
        return "result of the running task"

    executor.submit("", lambda _: "result of a finished task", events.append)
    executor.submit("", post_and_suspend, events.append)
    executor.submit("", lambda _: events.append("start of a queued task"))
    task_breakpoint.wait_until_reached()
    executor.cancel_all()
    task_breakpoint.resume_worker()
    drain_executor(executor)
    assert events == []


def test_shut_down_returns_while_task_is_running(executor, task_breakpoint):
    worker_error = Future()

    def suspend_and_report(task):
        task_breakpoint.suspend_worker()
        try:
            task.report_progress()
        except TaskCanceledError as error:
            worker_error.set_result(error)

    executor.submit("", suspend_and_report)
    task_breakpoint.wait_until_reached()
    # Only this thread can resume the worker, so a shutdown that waited for it would make the task time out.
    executor.shut_down()
    task_breakpoint.resume_worker()
    assert isinstance(worker_error.result(TIMEOUT_SECONDS), TaskCanceledError)


def test_shut_down_with_wait_joins_worker_thread(executor):
    worker_thread = Future()

    def run_until_canceled(task):
        worker_thread.set_result(threading.current_thread())
        while True:
            task.report_progress()

    executor.submit("", run_until_canceled)
    thread = worker_thread.result(TIMEOUT_SECONDS)
    executor.shut_down(wait=True)
    assert not thread.is_alive()


def test_submit_after_shut_down_is_ignored(executor):
    executor.shut_down()
    executor.submit("", lambda _: None)
    assert executor.pending_tasks == []

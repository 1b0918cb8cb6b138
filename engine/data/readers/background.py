"""Blocking calls on worker threads, so that the job that waits for them can still be cancelled."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from engine.progress import Job, Progress

_POLL_INTERVAL_SECONDS = 0.05


def run_in_thread[T](function: Callable[[], T]) -> Future[T]:
    """Start `function` on a new thread, and return the future of its result."""
    executor = ThreadPoolExecutor(max_workers=1)
    future = executor.submit(function)
    executor.shutdown(wait=False)
    return future


def wait_for_future[T](future: Future[T], progress_fraction: float = 1) -> Job[T]:
    """Return the result of `future`, reporting `progress_fraction` at regular intervals until it is done."""
    while wait([future], timeout=_POLL_INTERVAL_SECONDS).not_done:
        yield Progress(progress_fraction)
    return future.result()

"""Progress reporting and cooperative cancellation.

A long computation is a generator, a `Job`. Each `yield` reports progress and is a cancellation point, and the
generator's return value is the result.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """A progress report that a `Job` yields."""

    fraction: float
    """The completed fraction of the job, from 0 to 1."""
    get_partial_result: Callable[[], object] | None = None
    """Returns the intermediate result, if the job provides one. It is valid only until the job is resumed."""


type Job[T] = Generator[Progress, None, T]


def run_to_completion[T](job: Job[T], on_progress: Callable[[float], None] = lambda _: None) -> T:
    """Run `job` and return its result. `on_progress` receives the completed fraction, and may raise to cancel."""
    try:
        while True:
            on_progress(next(job).fraction)
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        job.close()


def scale_progress[T](job: Job[T], start: float, end: float) -> Job[T]:
    """Run `job` as part of a larger job, mapping its progress from [0, 1] to [`start`, `end`]."""
    try:
        while True:
            yield Progress(start + (end - start) * next(job).fraction)
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        job.close()

"""Steps: the costly parts of a pure function, which its caller may cache, report on and cancel."""

from collections.abc import Callable, Generator
from typing import Any, Protocol, overload

import numpy as np

from engine.progress import Job, run_to_completion


class StepRunner(Protocol):
    """Calls `step` with the arguments and returns its result. `status_text` describes it to the user.

    A step is a pure function that returns its result or a `Job`. Repeating the last call of a step under the same
    `status_text` returns the same object at no cost, so each phase of a fit can call the steps that it needs.
    """

    @overload
    def __call__[**P, T](
        self, status_text: str, step: Callable[P, Job[T]], /, *arguments: P.args, **keywords: P.kwargs
    ) -> T: ...
    @overload
    def __call__[**P, T](
        self, status_text: str, step: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs
    ) -> T: ...


def is_same_value(new: object, old: object) -> bool:
    """Compare settings by value, and arrays by identity. Results that hold arrays compare by identity too."""
    return new is old or (not isinstance(new, np.ndarray) and not isinstance(old, np.ndarray) and new == old)


class StepCache:
    """The plain `StepRunner`, which runs each step to completion with no progress reports."""

    def __init__(self) -> None:
        self._last_calls: dict[object, tuple[tuple[object, ...], Any]] = {}

    def __call__(self, status_text: str, step: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of `step`, which is computed only if the arguments differ from its last call's."""
        key, values = (step, status_text), (*arguments, *keywords.values())
        if key not in self._last_calls or not all(map(is_same_value, values, self._last_calls[key][0], strict=True)):
            result = step(*arguments, **keywords)
            self._last_calls[key] = values, run_to_completion(result) if isinstance(result, Generator) else result
        return self._last_calls[key][1]

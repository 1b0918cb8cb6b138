"""Live delivery of results to a display."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from time import monotonic
from typing import Any

from engine.graph.evaluator import Evaluator, NotReadyError
from engine.graph.node import Node
from engine.progress import Progress

FIRST_BATCH_SECONDS = 0.04
"""Results that finish within this time are delivered together, so that the display is painted once."""
BATCH_INTERVAL_SECONDS = 0.07

Outcomes = dict[Node[Any], Any]
"""For each node its result, a partial result, or its `InputError`."""


def stream_outcomes(evaluator: Evaluator[Any], nodes: Iterable[Node[Any]], receive: Callable[[Outcomes], None]) -> None:
    """Evaluate `nodes` in order, and pass their outcomes to `receive` in batches.

    While a slow job offers partial results, the nodes that depend on it are also delivered with those.
    """
    pending, report_progress, batch = list(nodes), evaluator.on_progress, Outcomes()
    deadline = monotonic() + FIRST_BATCH_SECONDS

    def deliver_if_due(running_node: Node[Any], progress: Progress) -> None:
        nonlocal deadline, batch
        if report_progress:
            report_progress(running_node, progress)
        if monotonic() <= deadline:
            return
        if progress.get_partial_result and (preview := evaluator.make_preview(progress.get_partial_result)):
            for node in pending:
                with suppress(NotReadyError):
                    batch[node] = preview.get_outcome(node)
        if batch:
            receive(batch)
            deadline, batch = monotonic() + BATCH_INTERVAL_SECONDS, {}

    evaluator.on_progress = deliver_if_due
    try:
        while pending:
            outcome = evaluator.get_outcome(pending[0])
            batch[pending.pop(0)] = outcome
        receive(batch)
    finally:
        evaluator.on_progress = report_progress

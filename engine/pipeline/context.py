"""The dependency graph, specialized for a project: its request, its groups and its exposure log."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from engine.graph import evaluator as graph
from engine.graph.cache import ResultCache
from engine.settings.project import Project
from engine.settings.view import View
from engine.test_set.exposure_log import ExposureLog


@dataclass(frozen=True)
class Request:
    """Everything that nodes can read."""

    project: Project = field(default_factory=Project)
    log: ExposureLog = field(default_factory=ExposureLog)
    view: View = field(default_factory=View)


class Context(graph.Context[Request]):
    """A node's access to the request. The graph's scope is the name of a group."""

    _evaluator: Evaluator

    @property
    def group(self) -> str | None:
        """The group being evaluated. None stands for all groups, or for a table that has none."""
        return self.scope

    def for_group(self, group: str | None) -> Self:
        """Return a context that evaluates nodes for `group`."""
        return self.for_scope(group)

    def read_project[T](self, select: Callable[[Project], T]) -> T:
        """Return `select(project)`. The node becomes stale only when that value changes."""
        return self.read(lambda request: select(request.project))

    def read_view[T](self, select: Callable[[View], T]) -> T:
        """Return `select(view)`. The node becomes stale only when that value changes."""
        return self.read(lambda request: select(request.view))

    def with_view(self, view: View) -> Self:
        """Return a context for the same project in another `view`. Results that differ there are not cached."""
        return self.override_request(replace(self._evaluator.request, view=view, log=self.accumulated_log))

    @property
    def accumulated_log(self) -> ExposureLog:
        """The request's log with all that the evaluator has recorded so far. Reading it adds no dependency."""
        return self._evaluator.log


@dataclass
class _LogAccumulator:
    log: ExposureLog
    on_log_changed: Callable[[ExposureLog], None] | None

    def record(self, addition: ExposureLog) -> None:
        previous, self.log = self.log, self.log.merge(addition)
        if self.on_log_changed and self.log is not previous:
            self.on_log_changed(self.log)


class Evaluator(graph.Evaluator[Request]):
    """Answers a request for the group in view. Nodes emit additions to the exposure log, which it accumulates."""

    context_type = Context

    def __init__(
        self,
        request: Request,
        cache: ResultCache | None = None,
        on_progress: graph.ProgressCallback | None = None,
        on_log_changed: Callable[[ExposureLog], None] | None = None,
    ) -> None:
        self._accumulator = _LogAccumulator(request.log, on_log_changed)
        super().__init__(request, cache, on_progress, self._accumulator.record, request.view.group)

    @property
    def group(self) -> str | None:
        """The group being evaluated."""
        return self.scope

    @property
    def log(self) -> ExposureLog:
        """The request's log with all that the evaluated nodes have recorded."""
        return self._accumulator.log

    def for_group(self, group: str | None) -> Self:
        """Return an evaluator of the same request and cache for `group`."""
        return self.for_scope(group)

    def with_merged_log(self, log: ExposureLog) -> Evaluator:
        """Record `log`, and return an evaluator whose request includes it."""
        self.on_effect(log)
        request = replace(self.request, log=self.log)
        return Evaluator(request, self.cache, self.on_progress, self._accumulator.on_log_changed)


def read_confidence_level(context: Context) -> float:
    """Return the confidence level of the project, as a fraction."""
    return context.read_project(lambda project: project.inference.confidence_level)

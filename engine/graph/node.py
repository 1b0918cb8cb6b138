"""Nodes: functions of a context whose results an evaluator caches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, overload

from engine.progress import Job


class NodeResolver(Protocol):
    """A context or an evaluator."""

    def get[T](self, node: Node[T]) -> T:
        """Return the result of `node`."""


@dataclass(frozen=True, eq=False)
class Node[T]:
    """A cached function of a context. Calling it returns the cached result and records the dependency."""

    compute: Callable[..., Any]
    """Returns the result, or a `Job` that will."""
    status_text: str = ""
    """Shown in the status bar while it runs."""
    key: str = ""
    """Identifies it in saved files. Only nodes that are referred to there have one."""

    def __call__(self, context: NodeResolver) -> T:
        """Return this node's result, or raise its `InputError`."""
        return context.get(self)


@dataclass(frozen=True, kw_only=True)
class NodeDecorator:
    """Turns a function into a `Node`, as `@node` or as `@node(status_text=..., key=...)`."""

    status_text: str = ""
    key: str = ""

    @overload
    def __call__(self, *, status_text: str = "", key: str = "") -> NodeDecorator: ...
    @overload
    def __call__[T](self, compute: Callable[[Any], Job[T]]) -> Node[T]: ...
    @overload
    def __call__[T](self, compute: Callable[[Any], Job[T] | None]) -> Node[T | None]: ...
    @overload
    def __call__[T](self, compute: Callable[[Any], Job[T] | T]) -> Node[T]: ...
    def __call__(
        self, compute: Callable[[Any], Any] | None = None, *, status_text: str = "", key: str = ""
    ) -> NodeDecorator | Node[Any]:
        """Return the node of `compute`, or without it a decorator that applies `status_text` and `key`."""
        if compute is None:
            return NodeDecorator(status_text=status_text, key=key)
        return Node(compute, self.status_text, self.key)


node = NodeDecorator()


def make_lazy_node[T](import_node: Callable[[], Node[T]]) -> Node[T]:
    """Return a node that calls `import_node` only when its result is first needed, which defers the import."""
    return Node(lambda context: import_node()(context))

"""Cached results, each with the inputs that it was computed from."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from engine.graph.node import Node

type Scope = str | None
"""Names one of several evaluations of the same nodes, such as one for each group. None is outside them all."""


class Wildcard(Enum):
    """Stands in for a scope where the scope makes no difference."""

    ANY_SCOPE = "any scope"


ANY_SCOPE = Wildcard.ANY_SCOPE


class Dependency(NamedTuple):
    """One value that a node read."""

    source: Node[Any] | Callable[[Any], Any]
    """Another node, or a function that selects a setting from the request."""
    scope: Scope | Wildcard
    """The scope that it was read in, or ANY_SCOPE for the reader's own."""
    value: object
    is_scoped: bool


@dataclass(slots=True)
class CacheEntry:
    """The outcome of a node or a step."""

    value: Any = None
    """The result, the `InputError` that was raised, or the `Job` if it is unfinished."""
    dependencies: list[Dependency] = field(default_factory=list)
    arguments: tuple[object, ...] = ()
    """A step has these in place of dependencies."""
    effects: list[Any] = field(default_factory=list)
    """Emitted again whenever the entry is reused."""
    is_scoped: bool = False
    """Whether the value depends on the scope. If not, one entry serves all scopes."""


type CacheKey = tuple[Node[Any], Scope | Wildcard]
ResultCache = dict[CacheKey, CacheEntry]


def copy_finished_results(cache: ResultCache) -> ResultCache:
    """Return a copy of `cache` without its unfinished jobs, which is safe to use on another thread."""
    return {key: entry for key, entry in cache.copy().items() if not isinstance(entry.value, Generator)}

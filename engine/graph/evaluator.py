"""Evaluation of nodes for one request, with dependency tracking as in Salsa and Adapton."""

from collections.abc import Callable, Collection, Generator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache as memoize, partial
from typing import Any, Self

from engine.errors import InputError
from engine.graph.cache import ANY_SCOPE, CacheEntry, CacheKey, Dependency, ResultCache, Scope, copy_finished_results
from engine.graph.node import Node
from engine.progress import Progress
from engine.steps import StepRunner, is_same_value

type ProgressCallback = Callable[[Node[Any], Progress], None]

_get_step_node = memoize(Node[Any])


class NotReadyError(Exception):
    """A preview needs a result whose job has not finished."""


def _unwrap(outcome: Any) -> Any:
    if isinstance(outcome, InputError):
        raise outcome.with_traceback(None)
    return outcome


class Context[RequestT]:
    """A node's only access to the request and to other nodes. It records each read in the node's cache entry.

    Code outside any node makes one without an entry.
    """

    def __init__(
        self, evaluator: Evaluator[RequestT], entry: CacheEntry | None = None, *, is_own_scope: bool = True
    ) -> None:
        self._evaluator, self._entry, self._is_own_scope = evaluator, entry or CacheEntry(), is_own_scope

    @property
    def scope(self) -> Scope:
        """The scope being evaluated. A node that reads it, or depends on one that does, is cached for each scope."""
        self._entry.is_scoped |= self._is_own_scope
        return self._evaluator.scope

    def get[T](self, node: Node[T]) -> T:
        """Return the result of `node`, or raise its `InputError`."""
        entry = self._evaluator.resolve(node)
        scope = ANY_SCOPE if self._is_own_scope else self._evaluator.scope
        self._entry.dependencies.append(Dependency(node, scope, entry.value, entry.is_scoped))
        self._entry.is_scoped |= entry.is_scoped and self._is_own_scope
        result: T = _unwrap(entry.value)
        return result

    def read[T](self, select: Callable[[RequestT], T]) -> T:
        """Return `select(request)`. The node becomes stale only when that value changes."""
        value = select(self._evaluator.request)
        self._entry.dependencies.append(Dependency(select, ANY_SCOPE, value, False))
        return value

    @property
    def run_step(self) -> StepRunner:
        """Runs the steps of a pure function, reusing each step's last result while its arguments are unchanged."""
        return self._evaluator.run_step

    def emit(self, effect: object) -> None:
        """Pass `effect` to the evaluator's `on_effect`: now, and whenever this node's result is reused."""
        self._entry.effects.append(effect)
        self._evaluator.on_effect(effect)

    def for_scope(self, scope: Scope) -> Self:
        """Return a context that evaluates in `scope`, and records its reads for the same node."""
        return type(self)(self._evaluator.for_scope(scope), self._entry, is_own_scope=False)

    def override_request(self, request: RequestT) -> Self:
        """Return a context that answers `request`. Results that differ under it are computed but not cached."""
        self.read(lambda own_request: own_request)
        evaluator = self._evaluator.for_scope(self.scope).fork(request, self.emit)
        return type(self)(evaluator)

    def retain_scopes(self, scopes: Collection[str]) -> None:
        """Free the cached results of all named scopes but `scopes`."""
        cache = self._evaluator.cache
        for node, scope in list(cache):
            if isinstance(scope, str) and scope not in scopes:
                del cache[node, scope]


@dataclass
class _EvaluationState:
    """What an evaluator shares with its copies for other scopes."""

    on_progress: ProgressCallback | None
    can_run_jobs: bool = True
    resolved: ResultCache = field(default_factory=dict)
    """The entries that are known to be valid for this request."""
    running_key: CacheKey | None = None
    evaluators: dict[Scope, Any] = field(default_factory=dict)


class Evaluator[RequestT]:
    """Answers one request in one scope, reusing and updating `cache`.

    `on_progress` is called as work proceeds, and may raise to cancel. A cancelled job stays in the cache, and resumes
    if a later request needs it with the same inputs. `on_effect` receives whatever the nodes emit.
    """

    context_type: type[Context[Any]] = Context

    def __init__(
        self,
        request: RequestT,
        cache: ResultCache | None = None,
        on_progress: ProgressCallback | None = None,
        on_effect: Callable[[Any], None] = lambda _: None,
        scope: Scope = None,
    ) -> None:
        self.request, self.on_effect, self.scope = request, on_effect, scope
        self.cache = {} if cache is None else cache
        self._state = _EvaluationState(on_progress)

    @property
    def on_progress(self) -> ProgressCallback | None:
        """The callback, which all scopes share."""
        return self._state.on_progress

    @on_progress.setter
    def on_progress(self, callback: ProgressCallback | None) -> None:
        self._state.on_progress = callback

    def get[T](self, node: Node[T]) -> T:
        """Return the result of `node`, or raise its `InputError`."""
        result: T = _unwrap(self.get_outcome(node))
        return result

    def get_outcome[T](self, node: Node[T]) -> T | InputError:
        """Return the result of `node`, or its `InputError`."""
        outcome: T | InputError = self.resolve(node).value
        return outcome

    def for_scope(self, scope: Scope) -> Self:
        """Return an evaluator of the same request and cache in `scope`."""
        if scope == self.scope:
            return self
        if scope not in self._state.evaluators:
            self._state.evaluators[scope] = copy(self)
            self._state.evaluators[scope].scope = scope
        evaluator: Self = self._state.evaluators[scope]
        return evaluator

    def fork(self, request: RequestT, on_effect: Callable[[Any], None]) -> Self:
        """Return an evaluator of `request` that starts from a copy of the cache, and leaves this one unchanged."""
        forked = copy(self)
        forked.request, forked.on_effect, forked.cache = request, on_effect, copy_finished_results(self.cache)
        forked._state = _EvaluationState(self.on_progress, self._state.can_run_jobs)
        return forked

    def make_preview(self, get_partial_result: Callable[[], object]) -> Self | None:
        """Return an evaluator in which the running job has ended with its partial result, and no other job runs.

        Return None if that job belongs to another scope.
        """
        key = self._state.running_key
        if key is None or key[1] not in (self.scope, ANY_SCOPE):
            return None
        preview = copy(self)
        preview.cache = self.cache | {key: replace(self.cache[key], value=get_partial_result())}
        preview._state = _EvaluationState(None, can_run_jobs=False, resolved=dict(self._state.resolved))
        return preview

    def resolve(self, node: Node[Any]) -> CacheEntry:
        """Return a valid, finished cache entry for `node`, computing it if the cached one is stale."""
        resolved = self._state.resolved
        if entry := resolved.get((node, ANY_SCOPE)) or resolved.get((node, self.scope)):
            return entry
        key: CacheKey = (node, self.scope) if (node, self.scope) in self.cache else (node, ANY_SCOPE)
        entry = self.cache.get(key)
        if entry and all(map(self._is_unchanged, entry.dependencies)):
            for effect in entry.effects:
                self.on_effect(effect)
        else:
            entry = CacheEntry()
            self._compute(key, entry, partial(node.compute, self.context_type(self, entry)))
            key = node, self.scope if entry.is_scoped else ANY_SCOPE
        self.cache[key] = entry
        resolved[key] = self._finish_job(key)
        return resolved[key]

    def run_step(self, status_text: str, step: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of `step`, which is computed only if the arguments differ from its last call's."""
        key, values = (_get_step_node(step, status_text), self.scope), (*arguments, *keywords.values())
        if key not in self.cache or not all(map(is_same_value, values, self.cache[key].arguments, strict=True)):
            entry = CacheEntry(arguments=values)
            self._compute(key, entry, partial(step, *arguments, **keywords))
            self.cache[key] = entry
        return _unwrap(self._finish_job(key).value)

    def _is_unchanged(self, dependency: Dependency) -> bool:
        source, scope, value, is_scoped = dependency
        if not isinstance(source, Node):
            return is_same_value(source(self.request), value)
        entry = (self if scope is ANY_SCOPE else self.for_scope(scope)).resolve(source)
        return entry.is_scoped == is_scoped and is_same_value(entry.value, value)

    def _compute(self, stale_key: CacheKey, entry: CacheEntry, compute: Callable[[], Any]) -> None:
        if self.on_progress:
            self.on_progress(stale_key[0], Progress(0.0))
        # Dropping the stale result first keeps two copies of large data out of memory.
        self.cache.pop(stale_key, None)
        try:
            entry.value = compute()
        except InputError as error:
            entry.value = error.with_traceback(None)

    def _finish_job(self, key: CacheKey) -> CacheEntry:
        entry = self.cache[key]
        if not isinstance(entry.value, Generator):
            return entry
        if not self._state.can_run_jobs:
            raise NotReadyError
        while True:
            try:
                progress = next(entry.value)
            except StopIteration as stop:
                outcome = stop.value
                break
            except InputError as error:
                outcome = error.with_traceback(None)
                break
            except BaseException:
                del self.cache[key]
                raise
            self._state.running_key = key
            if self.on_progress:
                self.on_progress(key[0], progress)
        self.cache[key] = replace(entry, value=outcome)
        return self.cache[key]

"""The dependency graph on a toy request: caching, scopes, steps, effects, overrides and cancellation."""

from collections import Counter

import numpy as np
import pytest

from engine.errors import InputError
from engine.graph.cache import copy_finished_results
from engine.graph.evaluator import Context, Evaluator
from engine.graph.node import node
from engine.progress import Progress

CALL_COUNTS = Counter()


class CancelledError(Exception):
    pass


@pytest.fixture(autouse=True)
def reset_call_counts():
    CALL_COUNTS.clear()


@node
def get_parity(context):
    CALL_COUNTS["parity"] += 1
    return context.read(lambda request: request["number"]) % 2


@node
def get_parity_label(context):
    CALL_COUNTS["label"] += 1
    context.emit("labelled")
    return "odd" if get_parity(context) else "even"


@node
def get_scoped_label(context):
    CALL_COUNTS["scoped"] += 1
    return f"{context.scope}: {get_parity_label(context)}"


@node
def get_uppercase_label(context):
    return get_scoped_label(context).upper()


@node
def get_all_labels(context):
    CALL_COUNTS["all"] += 1
    return [get_scoped_label(context.for_scope(scope)) for scope in ("a", "b")]


@node
def get_reciprocal(context):
    CALL_COUNTS["reciprocal"] += 1
    if not (number := context.read(lambda request: request["number"])):
        raise InputError("number is 0")
    return 1 / number


def sum_range(stop):
    total = 0
    for value in range(stop):
        CALL_COUNTS["additions"] += 1
        total += value
        yield Progress((value + 1) / stop)
    return total


@node(status_text="Summing")
def get_sum(context):
    return sum_range(context.read(lambda request: request["number"]))


@node
def get_scaled_sum(context):
    number, factor = context.read(lambda request: (request["number"], request["factor"]))
    return factor * context.run_step("Summing", sum_range, number)


def make_canceller(fraction):
    def cancel(_, progress):
        if progress.fraction >= fraction:
            raise CancelledError

    return cancel


def test_unread_setting_makes_nothing_stale():
    first = Evaluator({"number": 3, "factor": 1})
    assert first.get(get_parity_label) == "odd"
    assert Evaluator({"number": 3, "factor": 2}, first.cache).get(get_parity_label) == "odd"
    assert CALL_COUNTS == {"parity": 1, "label": 1}


def test_equal_intermediate_result_stops_recomputation():
    cache = {}
    labels = [Evaluator({"number": number}, cache).get(get_parity_label) for number in (3, 5, 6)]
    assert labels == ["odd", "odd", "even"]
    assert CALL_COUNTS == {"parity": 3, "label": 2}


def test_arrays_compare_by_identity():
    @node
    def get_total(context):
        CALL_COUNTS["total"] += 1
        return context.read(lambda request: request).sum()

    cache, values = {}, np.arange(3)
    assert [Evaluator(request, cache).get(get_total) for request in (values, values, values.copy())] == [3, 3, 3]
    assert CALL_COUNTS["total"] == 2


def test_input_error_is_cached_until_its_input_changes():
    cache = {}
    for _ in range(2):
        with pytest.raises(InputError, match="number is 0"):
            Evaluator({"number": 0}, cache).get(get_reciprocal)
    assert Evaluator({"number": 4}, cache).get(get_reciprocal) == 0.25
    assert CALL_COUNTS["reciprocal"] == 2


def test_effects_are_emitted_again_on_reuse():
    cache, effects = {}, []
    for _ in range(2):
        Evaluator({"number": 1}, cache, on_effect=effects.append).get(get_scoped_label)
    assert effects == ["labelled", "labelled"]
    assert CALL_COUNTS["label"] == 1


def test_only_nodes_that_depend_on_the_scope_run_in_each():
    evaluator = Evaluator({"number": 1})
    assert [evaluator.for_scope(scope).get(get_uppercase_label) for scope in "ab"] == ["A: ODD", "B: ODD"]
    assert [evaluator.for_scope(scope).get(get_all_labels) for scope in "ab"] == [["a: odd", "b: odd"]] * 2
    assert CALL_COUNTS == {"parity": 1, "label": 1, "scoped": 2, "all": 1}


def test_node_becomes_scoped_when_its_dependency_does():
    @node
    def get_suffix(context):
        return (context.scope or "") if context.read(lambda request: request["is_scoped"]) else ""

    @node
    def get_name(context):
        return "name" + get_suffix(context)

    first = Evaluator({"is_scoped": False})
    assert first.get(get_name) == "name"
    second = Evaluator({"is_scoped": True}, first.cache)
    assert [second.for_scope(scope).get(get_name) for scope in (None, "a")] == ["name", "namea"]


def test_retain_scopes_frees_the_others():
    evaluator = Evaluator({"number": 1})
    evaluator.get(get_all_labels)
    Context(evaluator).retain_scopes(["b"])
    assert {scope for cached_node, scope in evaluator.cache if cached_node is get_scoped_label} == {"b"}


def test_cancelled_job_resumes_where_it_stopped():
    cache = {}
    with pytest.raises(CancelledError):
        Evaluator({"number": 10}, cache, make_canceller(0.5)).get(get_sum)
    assert not copy_finished_results(cache)
    assert Evaluator({"number": 10}, cache).get(get_sum) == 45
    assert CALL_COUNTS["additions"] == 10


def test_cancelled_job_restarts_on_other_inputs():
    cache = {}
    with pytest.raises(CancelledError):
        Evaluator({"number": 10}, cache, make_canceller(0.5)).get(get_sum)
    assert Evaluator({"number": 4}, cache).get(get_sum) == 6


def test_step_outlives_the_node_that_runs_it():
    cache, status_texts = {}, set()
    with pytest.raises(CancelledError):
        Evaluator({"number": 10, "factor": 1}, cache, make_canceller(0.5)).get(get_scaled_sum)
    resumed = Evaluator({"number": 10, "factor": 2}, cache, lambda running, _: status_texts.add(running.status_text))
    assert resumed.get(get_scaled_sum) == 90
    assert Evaluator({"number": 10, "factor": 3}, cache).get(get_scaled_sum) == 135
    assert CALL_COUNTS["additions"] == 10
    assert "Summing" in status_texts
    assert Evaluator({"number": 4, "factor": 3}, cache).get(get_scaled_sum) == 18


def test_override_leaves_the_cache_as_it_was():
    @node
    def get_label_pair(context):
        successor = {"number": context.read(lambda request: request["number"]) + 1}
        return get_parity_label(context), get_parity_label(context.override_request(successor))

    cache, effects = {}, []
    assert Evaluator({"number": 1}, cache, on_effect=effects.append).get(get_label_pair) == ("odd", "even")
    assert effects == ["labelled", "labelled"]
    assert Evaluator({"number": 1}, cache).get(get_parity_label) == "odd"
    assert CALL_COUNTS["label"] == 2
    assert Evaluator({"number": 2}, cache).get(get_label_pair) == ("even", "odd")

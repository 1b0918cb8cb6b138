"""Live delivery of results, on a simulated clock."""

from functools import partial
from types import SimpleNamespace

import pytest

from engine.errors import InputError
from engine.graph import streaming
from engine.graph.evaluator import Evaluator
from engine.graph.node import node
from engine.progress import Progress

CLOCK = SimpleNamespace(seconds=0.0)


@pytest.fixture(autouse=True)
def simulate_clock(monkeypatch):
    monkeypatch.setattr(streaming, "monotonic", lambda: CLOCK.seconds)


def count_slowly(stop):
    for value in range(1, stop):
        CLOCK.seconds += 1
        yield Progress(value / stop, partial(int, value))
    return stop


@node
def get_constant(_):
    return "constant"


@node
def get_error(_):
    raise InputError("invalid")


@node
def get_count(context):
    return count_slowly(context.read(lambda request: request))


@node
def get_stepped_count(context):
    return context.run_step("Counting", count_slowly, context.read(lambda request: request))


def stream(evaluator, *nodes):
    batches = []
    streaming.stream_outcomes(evaluator, nodes, batches.append)
    return batches


def test_quick_outcomes_arrive_in_one_batch():
    [batch] = stream(Evaluator(3), get_constant, get_error)
    assert batch[get_constant] == "constant"
    assert isinstance(batch[get_error], InputError)


@pytest.mark.parametrize("count_node", [get_count, get_stepped_count], ids=["job", "step"])
def test_dependents_follow_partial_results(count_node):
    @node
    def get_doubled(context):
        return 2 * count_node(context)

    evaluator = Evaluator(3)
    batches = stream(evaluator, get_constant, get_doubled)
    assert batches == [{get_constant: "constant", get_doubled: 2}, {get_doubled: 4}, {get_doubled: 6}]
    assert Evaluator(3, evaluator.cache).get(get_doubled) == 6


def test_no_job_runs_on_a_partial_result():
    stops = []

    def record_stop(stop):
        stops.append(stop)
        yield Progress(1.0)
        return stop

    @node
    def get_recorded(context):
        return record_stop(get_count(context))

    assert stream(Evaluator(3), get_recorded) == [{get_recorded: 3}]
    assert stops == [3]


def test_partial_results_of_another_scope_are_not_delivered():
    @node
    def get_scoped_count(context):
        return count_slowly(len(context.scope))

    @node
    def get_other_count(context):
        return get_scoped_count(context.for_scope("other"))

    assert stream(Evaluator(None), get_other_count) == [{get_other_count: 5}]


def test_progress_callback_is_called_and_restored():
    fractions = []

    def record_fraction(_, progress):
        fractions.append(progress.fraction)

    evaluator = Evaluator(2, on_progress=record_fraction)
    stream(evaluator, get_count)
    assert fractions == [0, 0.5]
    assert evaluator.on_progress is record_fraction

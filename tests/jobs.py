"""Small jobs, and checks that must hold of every trace, shared by the engine's tests."""

from collections import Counter, defaultdict
from itertools import pairwise

from mrlab import Cluster, mapreduce

TWO_LINES = ["work play good work", "good bad play play work"]
COUNTS = {"work": 3, "play": 3, "good": 2, "bad": 1}


def emit_words(line):
    for word in line.split():
        yield word, 1


def sum_values(key, values):
    yield key, sum(values)


def emit_record(record):
    yield record


def collect_values(key, values):
    yield key, list(values)


def count_words(lines=TWO_LINES, *, splits=None, reducers=None, **cluster):
    return mapreduce.run(
        lines, emit_words, sum_values, splits=splits, reducers=reducers, cluster=Cluster(**cluster)
    )


def check_trace(run):
    """Each attempt starts and ends once, no slot runs two at a time, and a dead node starts nothing."""
    events = run.trace.events
    assert [event.time for event in events] == sorted(event.time for event in events)
    starts = Counter((e.task, e.attempt) for e in run.trace.select("start"))
    assert starts == Counter((e.task, e.attempt) for e in run.trace.select("finish", "fail", "kill"))
    assert set(starts.values()) <= {1}
    crashes = {event.node: event.time for event in run.trace.select("crash")}
    by_slot, spans = defaultdict(list), {}
    for span in run.trace.spans():
        by_slot[span.start.node, span.start.detail["slot"]].append(span)
        spans[span.start.task, span.start.attempt] = span
        assert span.start.time < crashes.get(span.start.node, float("inf"))
        assert span.end.kind != "finish" or span.end.time <= crashes.get(span.start.node, float("inf"))
    for in_one_slot in by_slot.values():
        assert all(first.end.time <= second.start.time for first, second in pairwise(in_one_slot))
    for event in run.trace.select("split", "map", "spill", "merge", "shuffle", "reduce"):
        span = spans[event.task, event.attempt]
        assert span.start.time <= event.time <= min(span.end.time, crashes.get(event.node, float("inf")))
        assert event.time <= crashes.get(event.detail.get("source_node"), float("inf"))

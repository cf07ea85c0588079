"""Mistakes that would lose records silently raise errors, with and without the function's source."""

import functools
import inspect
from itertools import batched, islice

import pytest

import mrlab
from mrlab import joins, mapreduce, serving
from mrlab.runtime.guards import Guards
from mrlab.runtime.user_functions import get_guards

PAIRS = [("a", 4), ("a", 6), ("b", 1)]
TOTALS = [("a", 10), ("b", 1)]


def emit_pair(pair):
    yield pair


def sum_values(key, values):
    yield key, sum(values)


def count_then_sum(key, values):
    count = sum(1 for _ in values)
    yield key, sum(values) / count


def sum_in_loop(key, values):
    for _ in range(2):
        yield key, sum(values)


def count_in_comprehension(key, values):
    yield key, [list(values).count(number) for number in (4, 6)]


def copy_conditionally(key, values):
    if key == "b":
        values = list(values)
    yield key, sum(values) + sum(values)


def return_total(key, values):
    total = sum(values)
    if total > 5:
        return total
    yield key, total


def discard_total(key, values):
    sum(values)


def read_first_then_rest(key, values):
    total = next(values)
    for value in values:
        total += value
    yield key, total


def read_slices(key, values):
    total = 0
    while batch := list(islice(values, 3)):
        total += sum(batch)
    yield key, total


def read_batches(key, values):
    return [(key, sum(map(sum, batched(values, 3, strict=False))))]


def copy_then_reread(key, values):
    values = list(values)
    yield key, sum(values) * len(values) // len(values)


def filter_large_totals(key, values):
    if (total := sum(values)) > 5:
        return [(key, total)]
    return None


def return_empty_list(key, values):
    return []


def remove_source(function):
    scope = {"islice": islice, "batched": batched}
    exec(inspect.getsource(function), scope)
    return scope[function.__name__]


def make_class(function):
    return type("Reducer", (), {"reduce": staticmethod(function)})


def decorate(function):
    @functools.wraps(function)
    def call_function(key, values):
        return function(key, values)

    return call_function


@pytest.fixture(params=[lambda function: function, remove_source, make_class, decorate, functools.partial])
def convert(request):
    return request.param


@pytest.mark.parametrize("role", ["reducer", "combiner"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (count_then_sum, "second pass"),
        (sum_in_loop, "second pass"),
        (count_in_comprehension, "second pass"),
        (copy_conditionally, "second pass"),
        (return_total, "return value 10 would be discarded"),
        (discard_total, r"no output(?s:.*)return \[\]"),
    ],
)
def test_lost_records_raise_error(function, message, role, convert, tmp_path):
    functions = {"reducer": sum_values, role: convert(function)}
    with pytest.raises(mrlab.Error, match=message):
        mapreduce.run(PAIRS, emit_pair, **functions, splits=1, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (read_first_then_rest, TOTALS),
        (read_slices, TOTALS),
        (read_batches, TOTALS),
        (copy_then_reread, TOTALS),
        (filter_large_totals, [("a", 10)]),
        (return_empty_list, []),
    ],
)
def test_legal_reducer_runs(function, expected, convert):
    # Each key has its own task, so one task of the filter sees only None.
    run = mapreduce.run(PAIRS, emit_pair, convert(function), partitioner=lambda key, _: int(key == "b"))
    assert run.output == expected
    assert not any(name.startswith("_") for name in run.counters)


def test_filter_with_source_may_match_no_key():
    assert mapreduce.run([("b", 1)], emit_pair, filter_large_totals).output == []


def test_loop_may_resume_after_loop_with_break():
    def sum_after_marker(key, values):
        for value in values:
            if value == 4:
                break
        yield key, sum(values)

    run = mapreduce.run(PAIRS, emit_pair, sum_after_marker, reducers=1, value_order="map")
    assert run.output == [("a", 6), ("b", 0)]


def test_mapper_without_output_is_legal_only_in_map_only_job():
    def count_record(pair):
        mrlab.task().count("records")

    assert mapreduce.run(PAIRS, count_record).counters["records"] == 3
    with pytest.raises(mrlab.JobFailed, match="mapper count_record has neither"):
        mapreduce.run(PAIRS, count_record, sum_values)


def test_class_output_may_come_from_cleanup_but_not_from_its_return_value():
    class Accumulator:
        total = 0

        def reduce(self, key, values):
            self.total += sum(values)

        def cleanup(self):
            yield self.total

    class ReturningAccumulator(Accumulator):
        def cleanup(self):
            yield from ()
            return self.total

    assert mapreduce.run(PAIRS, emit_pair, Accumulator, reducers=1).output == [11]
    with pytest.raises(mrlab.JobFailed, match="return value 11"):
        mapreduce.run(PAIRS, emit_pair, ReturningAccumulator, reducers=1)


def test_generator_mapper_return_value_raises_error():
    def return_pair(pair):
        yield from ()
        return pair

    with pytest.raises(mrlab.JobFailed, match="would be discarded"):
        mapreduce.run(PAIRS, return_pair)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (count_then_sum, "second pass"),
        (return_total, "discarded"),
        (discard_total, "no output"),
        (remove_source(discard_total), "no output"),
    ],
)
def test_table_reducer_is_guarded(function, message, tmp_path):
    with pytest.raises(mrlab.Error, match=message):
        serving.build_table(PAIRS, emit_pair, function, output=tmp_path / "table")


def test_guards_reach_worker_processes():
    with pytest.raises(mrlab.JobFailed, match="second pass"):
        mapreduce.run(
            PAIRS, emit_pair, remove_source(count_then_sum), cluster=mrlab.Cluster(executor="processes")
        )


@pytest.mark.parametrize("function", [sum_values, copy_then_reread, joins.Aggregate(max).finish_partials])
def test_usual_reducer_needs_no_guard(function):
    assert get_guards("reducer", function) == Guards()

"""Mistakes that only a function's source reveals, and correct functions that resemble them."""

import functools

import pytest

from mrlab import dataflow, mapreduce
from mrlab.errors import Error, ShapeError


def run_reducer(reducer):
    return mapreduce.run([4, 6], lambda number: [("key", number)], reducer).output


def average_mapped_values(key, values):
    values = map(float, values)
    count = len(list(values))
    yield key, sum(values) / count


def average_generated_values(key, values):
    numbers = (float(value) for value in values)
    yield key, sum(numbers) / max(1, len([1 for _ in numbers]))


def sum_after_search(key, values):
    if any(value > 0 for value in values):
        yield key, sum(values)


@pytest.mark.parametrize("reducer", [average_mapped_values, average_generated_values, sum_after_search])
def test_second_pass_is_refused(reducer):
    with pytest.raises(ShapeError, match="second pass"):
        run_reducer(reducer)
    with pytest.raises(ShapeError, match="second pass"):
        dataflow.Context().parallelize([4, 6]).mapPartitionsWithIndex(reducer)


def sum_stored_values(key, values):
    values = map(int, values)
    values = list(values)
    if any(values):
        yield key, sum(values) * len(values) // 2


def sum_in_either_branch(key, values):
    numbers = map(int, values)
    if key is None:
        yield key, max(numbers)
    else:
        yield key, sum(numbers)


def sum_first_and_rest(key, values):
    numbers = map(int, values)
    for first in numbers:  # noqa: B007
        break
    yield key, first + sum(numbers)


def with_emit(function):
    @functools.wraps(function)
    def reducer(key, values):
        results = []
        function(key, values, results.append)
        return results

    return reducer


@with_emit
def sum_by_callback(key, values, emit):
    emit((key, sum(values)))


@pytest.mark.parametrize(
    "reducer", [sum_stored_values, sum_in_either_branch, sum_first_and_rest, sum_by_callback]
)
def test_single_pass_is_accepted(reducer):
    assert run_reducer(reducer) == [("key", 10)]


def sort_in_place(key, values):
    return list(values).sort()


@pytest.mark.parametrize("reducer", [sort_in_place, lambda key, values: print(key, sum(values))])
def test_reducer_that_returns_only_none_is_refused(reducer):
    with pytest.raises(Error, match="produces no output"):
        run_reducer(reducer)

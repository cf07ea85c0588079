"""Programs whose results NumPy would truncate, or whose return values the engine would ignore."""

import operator

import numpy as np
import pytest

import mrlab
from mrlab import pregel

STAR = [(0, 2), (1, 2)]
LARGE_ID = 2**60 + 1


def run_arrays(compute, initial, **options):
    return pregel.run(STAR, compute, initial, arrays=True, max_supersteps=2, workers=1, **options).output


def halve_in_place(vertices, messages):
    vertices.value[:] = vertices.value / 2


def assign_to_copy(vertices, messages):
    values = vertices.value.copy()
    values[vertices.id == 0] = 0.5


def assign_to_message_sum(vertices, messages):
    messages.sum()[0] = 0.5


def square_in_place(vertices, messages):
    vertices.value *= vertices.value


def sum_messages(vertices, messages):
    vertices.send_to_neighbors(vertices.value)
    if vertices.superstep:
        vertices.value = messages.sum()


def select_minimum(vertices, messages):
    vertices.send_to_neighbors(vertices.value)
    vertices.value = np.minimum(vertices.value, messages.min())


def assign_misspelled_attribute(vertices, messages):
    vertices.values = 5


@pytest.mark.parametrize(
    ("compute", "initial", "options", "message"),
    [
        (halve_in_place, 1, {}, r"(?s)cannot store 0\.5.*initial=1\.0"),
        (halve_in_place, True, {}, "bool cannot store 0.5"),
        (assign_to_copy, 1, {}, "cannot store 0.5"),
        (assign_to_message_sum, 1.0, {}, "cannot store 0.5"),
        (lambda vertices, _: vertices.value.fill(0.5), 1, {}, "cannot store 0.5"),
        (lambda vertices, _: np.put(vertices.value, 0, 0.5), 1, {}, "cannot store 0.5"),
        (lambda vertices, _: np.add.at(vertices.value, [0], 0.5), 1, {}, "cannot store 0.5"),
        (lambda vertices, _: np.full_like(vertices.id, np.inf), 1.0, {}, "cannot store inf"),
        (square_in_place, 2**20, {}, "overflows int64"),
        (sum_messages, 2**62, {}, "overflows int64"),
        (sum_messages, 2**62, {"combiner": operator.add}, "overflows int64"),
        (select_minimum, LARGE_ID, {}, "would be rounded"),
        (select_minimum, lambda vertex_id: np.inf if vertex_id else LARGE_ID, {}, "would be rounded"),
        (assign_misspelled_attribute, 1, {}, "cannot assign vertices.values"),
    ],
)
def test_lossy_array_operation_raises_error(compute, initial, options, message):
    with pytest.raises(mrlab.Error, match=message):
        run_arrays(compute, initial, **options)


def test_lossless_array_operations_keep_exact_values():
    def select_integer_minimum(vertices, messages):
        vertices.send_to_neighbors(vertices.value)
        vertices.value = np.minimum(vertices.value, messages.min(default=2**63 - 1))

    assert run_arrays(halve_in_place, 1.0)[0] == 0.25
    assert run_arrays(halve_in_place, 8)[0] == 2
    assert run_arrays(square_in_place, 3)[0] == 81
    assert run_arrays(sum_messages, np.int8(100))[2] == 200
    assert run_arrays(sum_messages, 2**62 - 1)[2] == 2**63 - 2
    assert run_arrays(select_integer_minimum, lambda vertex_id: LARGE_ID + vertex_id)[2] == LARGE_ID


def test_integer_aggregator_does_not_overflow_across_workers():
    def contribute(vertices, messages):
        vertices.aggregate("total", vertices.value.sum())
        vertices.vote_to_halt()

    options = {"aggregators": {"total": operator.add}, "workers": 3, "partitioner": "range"}
    assert pregel.run(STAR, contribute, 2**62, arrays=True, **options).aggregated["total"] == 3 * 2**62


def yield_value(vertex, messages):
    yield 1


def yield_step(step):
    yield step.halt()


def send_and_aggregate(vertex, messages):
    vertex.send_to_neighbors(1)
    vertex.aggregate("total", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compute": yield_value}, "returns or yields"),
        ({"compute": yield_value, "arrays": True}, "returns or yields"),
        ({"compute": lambda vertex, messages: 0}, "returned 0"),
        ({"master": yield_step}, "generator function"),
        ({"master": lambda step: step.superstep > 0}, "master returned True"),
        ({"combiner": yield_value}, "generator function"),
        ({"combiner": lambda one, other: None}, "combiner returned None"),
        ({"aggregators": {"total": lambda one, other: None}}, "aggregator 'total' returned None"),
    ],
)
def test_unused_or_missing_return_value_raises_error(options, message):
    defaults = {"compute": send_and_aggregate, "aggregators": {"total": operator.add}}
    with pytest.raises(mrlab.Error, match=message):
        pregel.run(STAR, initial=0, max_supersteps=3, workers=1, **(defaults | options))

import itertools
from itertools import batched
from itertools import islice as take

import pytest

from mrlab.errors import ShapeError
from mrlab.runtime.iterator_guards import guard_generator, guard_iterator, needs_generator_guard


def read_header_then_rows(values):
    return next(values, None), next(values, None), list(values)


def read_slices(values):
    slices = []
    while batch := list(itertools.islice(values, 2)):
        slices.append(batch)
    return slices


def read_head(values):
    return list(take(values, 3))


def read_head_then_tail(values):
    return read_head(values), list(values)


def read_explicit_iterator(values):
    iterator = iter(values)
    return next(iterator, None), next(iterator, None), list(iterator)


@pytest.mark.parametrize("length", range(6))
@pytest.mark.parametrize(
    "read",
    [
        read_header_then_rows,
        read_slices,
        read_head_then_tail,
        read_explicit_iterator,
        lambda values: list(batched(values, 2, strict=False)),
        lambda values: list(itertools.zip_longest(values, values)),
        lambda values: [list(copy) for copy in itertools.tee(values)],
    ],
)
def test_single_pass_matches_plain_iterator(read, length):
    assert read(guard_iterator(range(length), "values")) == read(iter(range(length)))


def test_second_pass_raises_error_unless_source_is_empty():
    values, empty = guard_iterator([4, 6], "the partition"), guard_iterator([], "the partition")
    assert (sum(1 for _ in values), sum(empty), sum(empty)) == (2, 0, 0)
    with pytest.raises(ShapeError, match="second pass over the partition"):
        sum(values)


def yield_then_return(value):
    yield 1
    return value


def test_generator_return_value_raises_error_unless_empty():
    for value in (None, [], ()):
        assert list(guard_generator(yield_then_return(value), "f")) == [1]
    for value in (0, [2]):
        with pytest.raises(ShapeError, match="would be discarded"):
            list(guard_generator(yield_then_return(value), "f"))


def test_guard_is_skipped_only_if_source_has_no_return_value():
    def yield_nested_result():
        def get_one():
            return 1

        yield get_one()
        return

    scope = {}
    exec("def generate(): yield 1", scope)
    assert not needs_generator_guard(yield_nested_result)
    assert needs_generator_guard(yield_then_return)
    assert needs_generator_guard(scope["generate"])

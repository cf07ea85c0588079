"""Checks on the operators whose user code may produce any number of records, such as flatMap."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, islice, repeat
from operator import length_hint
from types import GeneratorType
from typing import Any

from mrlab.dataflow.call_site import CallSite
from mrlab.errors import ShapeError
from mrlab.runtime import task_context as context
from mrlab.runtime.iterator_guards import guard_generator, guard_iterator, needs_generator_guard

CHECK_INTERVAL_RECORDS = 4096


def get_guarded_type(function: Callable[..., Any]) -> type | None:
    """Return the type of the results of `function` that need `guard_result`, or None if none does."""
    is_safe = inspect.isgeneratorfunction(function) and not needs_generator_guard(function)
    return None if is_safe else GeneratorType


def guard_result(call_site: CallSite, generator: Any) -> Iterable[Any]:
    """Make `generator` raise ShapeError if it returns a value, which a generator expression cannot do."""
    if generator.__name__ == "<genexpr>":
        return generator  # type: ignore[no-any-return]
    return guard_generator(generator, f"The function {generator.__name__} in {call_site.operator}")


def apply_to_partition(
    call_site: CallSite, function: Callable[..., Any], index: int, records: Iterable[Any]
) -> Iterable[Any]:
    """Call `function(index, records)`, where a second pass or a discarded return value is an error."""
    output: Iterable[Any] = function(index, guard_iterator(records, "the partition"))
    if not isinstance(output, Iterable) and not hasattr(output, "__getitem__"):
        message = f"The function given to {call_site.operator} returned {output!r}, not an iterable."
        raise call_site.set_error_location(ShapeError(message, hint="Try returning a list, or using yield."))
    return guard_result(call_site, output) if isinstance(output, GeneratorType) else output


def limit_expansion(
    call_site: CallSite, transform: Callable[[Iterator[Any]], Iterable[Any]], records: Iterable[Any]
) -> Iterator[Any]:
    """Return `transform(records)`, limited to `MAX_YIELDS` results between two input records.

    As many more are allowed as `transform` has read, so that it may buffer its whole partition.
    """
    # Only itertools objects run for each record. Python code runs once for each check interval.
    input_counter = repeat(True, sys.maxsize)
    output = iter(transform(compress(records, input_counter)))

    def generate_chunks() -> Iterator[Iterable[Any]]:
        previous_input_count = output_count = 0
        for first_record in output:
            input_count = sys.maxsize - length_hint(input_counter)
            output_count = output_count + CHECK_INTERVAL_RECORDS if input_count == previous_input_count else 0
            previous_input_count = input_count
            if output_count > context.MAX_YIELDS + input_count:
                raise call_site.set_error_location(context.make_unbounded_output_error())
            yield (first_record,)
            yield islice(output, CHECK_INTERVAL_RECORDS - 1)

    return chain.from_iterable(generate_chunks())

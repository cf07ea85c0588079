"""The user's functions in a Pregel job."""

from collections.abc import Callable, Mapping
from typing import Any

from mrlab.pregel.routing import Combiner
from mrlab.runtime.job_code import JobCode


class PregelCode(JobCode):
    compute: Callable[..., Any]
    combiner: Combiner | None
    master: Callable[[Any], Any] | None
    partitioner: Callable[[Any, int], int] | None
    aggregators: Mapping[str, Combiner]


class LoadCode(JobCode):
    """Serialized separately, so that a superstep does not deserialize every vertex's initial value."""

    initial: Any  # a value, or a function from a vertex id to a value

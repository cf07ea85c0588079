"""The user's functions in a MapReduce job. Each input's mapper has the key `get_mapper_label(input_name)`."""

from collections.abc import Callable
from typing import Any

from mrlab.runtime.job_code import JobCode
from mrlab.shuffle.partitioners import Partitioner


class MapReduceCode(JobCode):
    reducer: object | None  # a function, a class or an instance, which `UserFunction` adapts
    combiner: object | None
    partitioner: Partitioner | None
    sort_key: Callable[[Any], Any] | None
    group_key: Callable[[Any], Any] | None

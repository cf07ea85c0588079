"""The user's functions in one stage of a dataflow job."""

from collections.abc import Callable, Mapping
from typing import Any

from mrlab.runtime.job_code import JobCode


class StageCode(JobCode):
    functions: Mapping[int, Callable[..., Any]]  # by the serial number of the lineage node

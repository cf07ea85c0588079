from contextlib import ExitStack

import pytest

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskDescription
from mrlab.storage.records import Extent
from mrlab.storage.store import ScratchStore


@pytest.fixture
def context(tmp_path):
    """A task context with no inputs, and with `tmp_path` as its scratch directory."""
    description = TaskDescription(
        "task", 0, None, [], Extent(0), ScratchStore(str(tmp_path)), 0, *[False] * 4
    )
    with ExitStack() as resources:
        yield TaskContext(description, resources)

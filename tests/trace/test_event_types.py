"""The declared detail types: mypy enforces them, and real events conform to them."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path
from types import UnionType
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from mrlab import Cluster
from mrlab.trace import event_kinds
from mrlab.trace.events import AnyEvent
from mrlab.trace.identifiers import TaskId
from tests.conftest import skip_or_fail
from tests.golden.test_traces import FAULTS, SCENARIOS

DETAIL_TYPES = {
    kind.name: kind.detail_type
    for kind in vars(event_kinds).values()
    if isinstance(kind, event_kinds.EventKind)
}
# A comment gives the text of the error that is expected on its line.
SNIPPET = """
from mrlab.cluster.event_recorder import EventRecorder
from mrlab.cluster.plan import PlannerContext
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.trace import event_kinds
from mrlab.trace.events import Event, Trace

def write(task: TaskContext, planner: PlannerContext, recorder: EventRecorder) -> None:
    task.record_step(event_kinds.SPILL, TaskMetrics(), run="spill-0")
    task.record_step(event_kinds.SPILL, TaskMetrics(), rnu="spill-0")  # keyword argument "rnu"
    task.record_step(event_kinds.SPILL, TaskMetrics(), final=True)  # keyword argument "final"
    task.record_step("spill", TaskMetrics())  # incompatible type "str"
    planner.record_event(event_kinds.REPLAY, superstep=1)  # Missing named argument "workers"
    recorder.record_event(0, event_kinds.STRAGGLER, slowdown="2")  # Argument "slowdown"

def read(trace: Trace, unknown: Event) -> None:
    trace.select(event_kinds.MERGE)[0].detail["final"]
    trace.select(event_kinds.MERGE)[0].detail["fianl"]  # "fianl" is not a valid TypedDict key
    unknown.detail["final"]  # has no key "final"
    for event in trace:
        if event.kind == "spill":
            event.detail["run"], event.detail.get("files")
            event.detail["final"]  # has no key "final"
            event.detail.get("flies")  # has no key "flies"
"""


def matches_annotation(value, annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(matches_annotation(value, argument) for argument in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(matches_annotation(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(
            matches_annotation(key, arguments[0]) and matches_annotation(item, arguments[1])
            for key, item in value.items()
        )
    return isinstance(value, int | float if annotation is float else annotation)


def test_mypy_rejects_undeclared_fields_in_reads_and_writes(tmp_path):
    if importlib.util.find_spec("mypy") is None:
        skip_or_fail("install mypy")
    snippet_path = tmp_path / "snippet.py"
    snippet_path.write_text(SNIPPET)
    command = [sys.executable, "-m", "mypy", snippet_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    errors = {
        int(number): text for number, text in re.findall(r"snippet\.py:(\d+): error: (.*)", result.stdout)
    }
    lines = enumerate(SNIPPET.splitlines(), start=1)
    expected = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    assert errors.keys() == expected.keys(), result.stdout + result.stderr
    for number, text in expected.items():
        assert text in errors[number]


def test_event_union_matches_kind_constants():
    members = [get_args(member) for member in get_args(AnyEvent.__value__)]
    assert {get_args(kind)[0]: detail_type for detail_type, kind in members} == DETAIL_TYPES


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_golden_events_conform_to_declared_types(scenario):
    for fault_list in FAULTS.values():
        trace = SCENARIOS[scenario](Cluster(faults=fault_list)).trace
        assert trace.select(event_kinds.START) == trace.select("start") != []
        for event in trace:
            detail_type = DETAIL_TYPES[event.kind]
            annotations = get_type_hints(detail_type)
            assert detail_type.__required_keys__ <= event.detail.keys() <= annotations.keys(), event.line()
            for name, value in event.detail.items():
                assert matches_annotation(value, annotations[name]), (name, event.line())
            if event.task:
                task_id = TaskId.parse(event.task)
                assert (str(task_id), task_id.qualified_stage) == (event.task, event.stage)


@pytest.mark.parametrize("name", [None, "", "map", "map-", "map-x", "map-01", "3"])
def test_task_id_rejects_malformed_name(name):
    with pytest.raises(ValueError, match="is not a task name"):
        TaskId.parse(name)

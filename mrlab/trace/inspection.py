"""Extract the records at one step of a run from its trace."""

from typing import Any

from mrlab.errors import UsageError
from mrlab.trace.events import Event, Trace

EVENT_KIND_BY_STEP = {
    step: step for step in ("split", "map", "combine", "spill", "merge", "shuffle", "reduce", "skip")
}
EVENT_KIND_BY_STEP["fetch"] = "shuffle"


def get_step_records(trace: Trace, step: str, task: str | None, sample: bool) -> list[Any]:
    """Return the records at `step` of the successful attempt of `task`, or of all tasks if it is None.

    Raises UsageError for an unknown step or task, or if the trace has only samples and `sample` is false.
    """
    if step not in EVENT_KIND_BY_STEP:
        raise UsageError(f"There is no step {step!r}. The steps are {', '.join(EVENT_KIND_BY_STEP)}.")
    tasks = [f"{stage}-{i}" for stage, count in trace.setup.stages.items() for i in range(count)]
    if task is not None and task not in tasks:
        raise UsageError(f"This run has no task {task!r}. Its tasks go from {tasks[0]} to {tasks[-1]}.")
    successful_attempts, task_indexes = (
        trace.get_successful_attempts(),
        {name: i for i, name in enumerate(tasks)},
    )
    events = [
        e
        for e in trace.select(EVENT_KIND_BY_STEP[step], task=task)
        if successful_attempts.get(e.task or "") == e.attempt
    ]
    # Skip intermediate merge passes, which repeat the pairs of the final one.
    events = sorted(
        (e for e in events if e.kind != "merge" or e.detail["final"]),
        key=lambda e: task_indexes[e.task or ""],
    )
    if not sample and any(len(_get_traced_records(event)) < event.records for event in events):
        raise UsageError(
            f"This run is too large for its trace to hold every record at the {step} step.",
            hint="Pass sample=True for the first few of each task, or run the job on a few hundred records.",
        )
    return [record for event in events for record in _get_traced_records(event)]


def _get_traced_records(event: Event) -> list[Any]:
    return event.data.get("records", [])

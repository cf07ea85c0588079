"""Run a query as a chain of MapReduce jobs, each of which writes DFS files for the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from mrlab.cluster.plan import Planner, PlannerContext
from mrlab.cluster.stages import Stage, Task
from mrlab.sql.engines.operators import iter_leaves
from mrlab.sql.engines.task import QueryTask
from mrlab.sql.engines.task_spec import StoredOutput
from mrlab.sql.plans import Exchange
from mrlab.storage.dfs import FileSystem, TemporaryDfsDirectory, default_filesystem
from mrlab.trace import event_kinds


def plan_job_chain(job: PlannerContext, stages: Sequence[Stage]) -> Planner:
    """Yield `stages` one MapReduce job at a time, committing each output to the DFS of `job`."""
    outputs: dict[int, list[StoredOutput]] = {}  # by operator id of the exchange
    with TemporaryDfsDirectory(_resolve_filesystem(job)) as workspace:
        for name, group in groupby(stages, lambda stage: stage.name.partition(".")[0]):
            job_stages = [
                replace(stage, tasks=[_attach_stored_inputs(task, outputs) for task in stage.tasks])
                for stage in group
            ]
            yield job_stages
            if exchange := _get_task_body(job_stages[-1].tasks[0]).exchange:
                outputs[exchange.operator_id] = _commit_output(job, job_stages[-1], name, workspace)
                for stage in job_stages:
                    job.drop_stage(stage.name)


def _commit_output(
    job: PlannerContext, stage: Stage, name: str, workspace: TemporaryDfsDirectory
) -> list[StoredOutput]:
    """Each task's file gets its first replica on the node that wrote it."""
    task_outputs = [job.outputs[job.qualify_name(task.name)] for task in stage.tasks]
    parts = [
        (
            f"part-{index:05}.arrow",
            partial(job.scratch_directory().open_file, output.block.content),
            output.attempt.slot.node,
        )
        for index, output in enumerate(task_outputs)
    ]
    files = workspace.put_directory(name, parts, job.live_nodes, job.cluster.racks)
    replica_nodes = [list(file.blocks[0].nodes) for file in files]
    job.record_event(event_kinds.STORE, stage.name, folder=f"{workspace.path}/{name}", nodes=replica_nodes)
    return [
        StoredOutput(file, output.block.records) for file, output in zip(files, task_outputs, strict=True)
    ]


def _attach_stored_inputs(task: Task, outputs: Mapping[int, list[StoredOutput]]) -> Task:
    """Return `task` with its input files: one partition of a stored output, and all of a broadcast."""
    body, stored = _get_task_body(task), {}
    for leaf, partition in iter_leaves(body.pipeline, body.partition):
        if isinstance(leaf, Exchange) and leaf.kind == "store":
            (partition_output,) = stored[leaf.operator_id] = [outputs[leaf.operator_id][partition]]
            task = replace(task, input_range=(partition_output.file, 0, partition_output.file.size))
        elif isinstance(leaf, Exchange) and leaf.kind == "broadcast":
            stored[leaf.operator_id] = outputs[leaf.operator_id]
            task = replace(
                task, side_files=(*task.side_files, *(output.file for output in outputs[leaf.operator_id]))
            )
    return replace(task, body=replace(body, stored_inputs=stored))


def _get_task_body(task: Task) -> QueryTask:
    assert isinstance(task.body, QueryTask)
    return task.body


def _resolve_filesystem(job: PlannerContext) -> FileSystem:
    """Return the DFS to use. Remote workers cannot read the default one, which is on the driver's disk."""
    cluster = job.cluster
    return cluster.dfs or (FileSystem(storage=cluster.storage) if cluster.storage else default_filesystem())

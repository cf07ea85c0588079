"""The scheduler's one rule of recovery, on graphs of tasks that no real engine shapes."""

import random
import zlib
from dataclasses import dataclass

import pytest

from mrlab import Cluster
from mrlab.cluster.jobs import Submission
from mrlab.cluster.plan import Plan
from mrlab.cluster.stages import Stage, Task
from mrlab.cluster.workload import Workload
from mrlab.faults import Chaos, Crash, Preempt
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds
from tests.jobs import check_trace


def compute_checksum_block(context):
    """A block that depends on its task's name and on every input."""
    inputs = context.task_description.inputs
    context.record_step(
        event_kinds.SHUFFLE, TaskMetrics(fetches=[(index, 1) for index in range(len(inputs))])
    )
    value = zlib.crc32(repr((context.task_description.task, inputs)).encode())
    return Block(value, 1, 1, value)


@dataclass(eq=False)
class Scripted(Plan):
    script: object
    restarts: bool = False
    name = engine = "scripted"
    seed = size = 0
    files = ()
    serializer = RecordSerializer()
    code = Extent(0, serialize_closure({}, serializer))

    def plan_stages(self, job):
        return self.script(job)

    def describe_settings(self):
        return {}

    def with_settings(self):
        return self

    def handle_task_losses(self, job, tasks):
        return (
            ([task.name for make_stage in job.stages.values() for task in make_stage.tasks], "restart")
            if self.restarts
            else None
        )


def run_script(script, *faults, restarts=False, **cluster):
    result = Workload(
        [Submission(Scripted(script, restarts))], Cluster(faults=faults, executor="inline", **cluster)
    ).execute_jobs()
    check_trace(result)
    return result


def make_stage(name, narrow=None, width=4, **options):
    needs = [(f"{narrow}-{i}",) if narrow else () for i in range(width)]
    return Stage(
        name,
        [Task(f"{name}-{i}", compute_checksum_block, narrow_dependencies=needs[i]) for i in range(width)],
        **options,
    )


def get_rerun_tasks(result):
    return sorted(event.task for event in result.trace.select("start") if event.detail["why"] == "rerun")


@pytest.mark.parametrize(("checkpoint", "expected"), [("node", ["a-1", "b-1", "c-1"]), ("durable", ["c-1"])])
def test_only_the_lost_partition_is_recomputed_from_its_checkpoint(checkpoint, expected):
    def make_chain(job):
        yield [
            make_stage("a"),
            make_stage("b", "a", output=checkpoint),
            make_stage("c", "b"),
            make_stage("d", parents=("c",)),
        ]

    assert get_rerun_tasks(run_script(make_chain, Crash(after="c-1"))) == expected


def test_persisted_blocks_are_recomputed_only_if_lost():
    persisted = {}

    def script(job):
        yield [make_stage("a", persisted_blocks=dict(persisted)), make_stage("b", parents=("a",))]
        persisted.update({f"a-{i}": job.persist_block(f"a-{i}") for i in range(4)})

    run_script(script)
    assert {event.stage for event in run_script(script).trace.select("start")} == {"b"}
    assert get_rerun_tasks(run_script(script, Crash(node=persisted["a-2"].node, at=1))) == ["a-2"]


def test_a_planner_can_restart_everything():
    def script(job):
        yield [make_stage("a"), make_stage("b", parents=("a",))]

    assert get_rerun_tasks(run_script(script, Preempt("b-0"), restarts=True)) == [f"a-{i}" for i in range(4)]


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_give_the_same_blocks_under_chaos(seed):
    answers = []

    def script(job):
        rng, names = random.Random(seed), []
        for _ in range(rng.randint(1, 5)):
            batch = []
            for _ in range(rng.randint(1, 3)):
                narrow, wide = (
                    rng.choice([None, *names[-2:]]),
                    rng.sample(names, min(len(names), rng.randint(0, 2))),
                )
                names.append(f"s{len(names)}")
                batch.append(
                    make_stage(
                        names[-1], narrow, parents=tuple(wide), output=rng.choice(["node"] * 4 + ["durable"])
                    )
                )
            yield batch
            answers.append(job.get_stage_outputs(names[-1]))
            if rng.random() < 0.4:
                job.drop_stage(rng.choice(names))

    run_script(script)
    clean, answers = answers, []
    assert run_script(
        script, Chaos(), seed=seed, nodes=1 + seed % 5, slots=1 + seed % 2, restarts=seed % 7 == 0
    ).trace.select("kill", "fail")
    assert answers == clean

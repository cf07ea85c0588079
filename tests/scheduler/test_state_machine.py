"""The scheduler alone: events in, commands out, with no driver, clock or engine."""

import random

import pytest

from mrlab.scheduler import messages
from mrlab.scheduler.policies import AttemptStatus, PendingTask, Slot, latest_finisher, nearest_first
from mrlab.scheduler.state_machine import Scheduler
from mrlab.trace.reasons import LossReason, StartReason


def define_stage(name, task_count, parents=(), is_durable=False):
    tasks = [(PendingTask(f"{name}-{index}"), ()) for index in range(task_count)]
    return messages.StageDefinition(name, tasks, parents, is_durable, {})


class Harness:
    """A scheduler with one slot on each node, running `map_count` maps and then `reduce_count` reducers."""

    def __init__(self, node_count, map_count=2, reduce_count=1, cascade=True):
        slots = [Slot(node, 0, 0) for node in range(node_count)]
        self.scheduler = Scheduler(slots, nearest_first, latest_finisher, cascade)
        self.now, self.attempts = 0.0, {}
        stages = [define_stage("map", map_count), define_stage("reduce", reduce_count, ("map",), True)]
        self.post_event(messages.StagesAdded("job", stages, ["reduce"]))

    def post_event(self, event):
        commands = list(self.scheduler.handle_event(self.now, event))
        for command in commands:
            if isinstance(command, messages.LaunchAttempt):
                self.attempts[command.attempt.task] = command.attempt
        return commands

    def offer_slots(self):
        commands = self.post_event(messages.ResourceOffer())
        launches = [command for command in commands if isinstance(command, messages.LaunchAttempt)]
        return [(launch.attempt.task, launch.attempt.slot.node, launch.reason) for launch in launches]

    def finish_task(self, task, checksum=0):
        return self.post_event(messages.AttemptFinished(self.attempts[task], checksum))

    def lose_node(self, node):
        return self.post_event(messages.NodeUnresponsive(node)) + self.post_event(messages.NodeLost(node))


def test_reducer_starts_only_after_every_map_has_finished():
    harness = Harness(node_count=3)
    assert harness.offer_slots() == [("map-0", 0, StartReason.FIRST), ("map-1", 1, StartReason.FIRST)]
    assert harness.finish_task("map-0") == [messages.RegisterOutput(harness.attempts["map-0"])]
    assert harness.offer_slots() == []
    harness.finish_task("map-1")
    assert harness.offer_slots() == [("reduce-0", 2, StartReason.FIRST)]


def test_node_loss_reruns_its_finished_map():
    harness = Harness(node_count=3)
    harness.offer_slots()
    harness.finish_task("map-0")
    assert harness.lose_node(0) == [
        messages.UnregisterOutput(harness.attempts["map-0"], LossReason.NODE_LOST),
        messages.RecordRecovery("map-0"),
    ]
    assert harness.offer_slots() == [("map-0", 2, StartReason.RERUN)]


def test_lost_output_that_nothing_requires_is_not_recomputed():
    harness = Harness(node_count=2, map_count=1)
    for task in ("map-0", "reduce-0"):
        harness.offer_slots()
        harness.finish_task(task)
    assert harness.lose_node(0) == [
        messages.UnregisterOutput(harness.attempts["map-0"], LossReason.NODE_LOST)
    ]
    assert harness.offer_slots() == []


@pytest.mark.parametrize(("is_fatal", "expected_attempt_count"), [(False, 4), (True, 1)])
def test_failures_abort_the_job_and_preemptions_do_not_count(is_fatal, expected_attempt_count):
    harness = Harness(node_count=1, map_count=1)
    for _ in range(5):
        harness.offer_slots()
        harness.post_event(messages.AttemptPreempted(harness.attempts["map-0"], "service"))
    responses = []
    for _ in range(expected_attempt_count):
        assert harness.offer_slots() == [("map-0", 0, StartReason.RETRY)]
        responses.append(harness.post_event(messages.AttemptFailed(harness.attempts["map-0"], is_fatal)))
    assert [list(map(type, commands)) for commands in responses] == [
        *[[]] * (expected_attempt_count - 1),
        [messages.AbortJob],
    ]


def test_speculative_attempt_that_finishes_first_kills_the_straggler():
    harness = Harness(node_count=2)
    harness.offer_slots()
    harness.now = 4.0
    harness.finish_task("map-0")
    straggler = harness.attempts["map-1"]
    commands = harness.post_event(messages.Heartbeat({straggler: AttemptStatus("map-1", 1, 4.0, 0.1)}))
    duplicate = messages.Attempt("map-1", 1, Slot(0, 0, 0), 4.0)
    assert commands == [
        messages.RecordSpeculation(straggler, 0.1),
        messages.LaunchAttempt(duplicate, StartReason.SPECULATIVE, 0),
    ]
    assert harness.finish_task("map-1") == [
        messages.RegisterOutput(duplicate),
        messages.KillAttempt(straggler, LossReason.DUPLICATE_FINISHED),
    ]


@pytest.mark.parametrize(
    ("cascade", "checksum", "is_invalidated"), [(True, 1, True), (True, 0, False), (False, 1, False)]
)
def test_recomputed_output_with_another_checksum_invalidates_its_readers(cascade, checksum, is_invalidated):
    harness = Harness(node_count=3, map_count=1, reduce_count=2, cascade=cascade)
    for task in ("map-0", "reduce-0"):
        harness.offer_slots()
        harness.finish_task(task)
    harness.post_event(messages.FetchFailed(harness.attempts["reduce-1"], harness.attempts["map-0"]))
    harness.offer_slots()
    invalidation = messages.UnregisterOutput(harness.attempts["reduce-0"], LossReason.INPUT_CHANGED)
    assert (invalidation in harness.finish_task("map-0", checksum)) == is_invalidated


@pytest.mark.parametrize("seed", range(30))
def test_random_schedule_finishes_and_never_launches_without_inputs(seed):
    generator = random.Random(seed)
    harness = Harness(node_count=5, map_count=6, reduce_count=3)
    running, outputs, lost_nodes = set(), set(), set()

    def apply_commands(commands):
        for command in commands:
            match command:
                case messages.LaunchAttempt(attempt):
                    assert attempt.slot.node not in lost_nodes | {other.slot.node for other in running}
                    assert attempt.task not in outputs
                    assert attempt.task.startswith("map") or outputs >= {f"map-{i}" for i in range(6)}
                    running.add(attempt)
                case messages.RegisterOutput(attempt):
                    running.remove(attempt)
                    outputs.add(attempt.task)
                case messages.KillAttempt(attempt):
                    running.remove(attempt)
                case messages.UnregisterOutput(attempt):
                    outputs.remove(attempt.task)

    while not outputs >= {"reduce-0", "reduce-1", "reduce-2"}:
        apply_commands(harness.post_event(messages.ResourceOffer()))
        attempt, draw = generator.choice(sorted(running)), generator.random()
        if draw < 0.15 and len(lost_nodes) < 4:
            lost_nodes.add(node := generator.choice(sorted(set(range(5)) - lost_nodes)))
            apply_commands(harness.lose_node(node))
        elif draw < 0.3:
            apply_commands(harness.post_event(messages.AttemptPreempted(attempt, "service")))
        else:
            apply_commands(harness.post_event(messages.AttemptFinished(attempt, 0)))
    assert harness.scheduler.graph.has_reached_goals("job") and not running

"""Splits a lineage into stages.

Operators with narrow dependencies are fused into one stage. A stage ends where records are stored: at a
shuffle dependency, a broadcast, a cache or a checkpoint.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mrlab.dataflow.call_site import make_driver_error
from mrlab.dataflow.evaluator import Apply, Instruction
from mrlab.dataflow.inputs import BlockSource, Fetch, Load, Read, StageKey
from mrlab.dataflow.lineage import Dataset, Node, StorageState, sort_topologically
from mrlab.dataflow.region import SubtaskDefinition
from mrlab.dataflow.task_body import ShuffleSink, StorageSink
from mrlab.errors import UsageError
from mrlab.runtime.parallelism import MAX_FETCHES

MAX_SUBTASKS = 512
MAX_TASK_INSTRUCTIONS, MAX_JOB_INSTRUCTIONS = 50_000, 2_000_000  # partitions computed


@dataclass(eq=False)
class StageDefinition:
    """A stage before it is named: the program of each task, and the sink for its records."""

    node: Node
    kind: str  # shuffle, broadcast, cache, checkpoint, phase, result or region
    partitions: Sequence[int]
    sink: Any = None
    programs: list[list[Instruction]] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)  # the lineage nodes whose functions it calls
    # Empty unless the stage is a pipelined region.
    subtasks: list[SubtaskDefinition] = field(default_factory=list)
    reads: list[list[BlockSource]] = field(default_factory=list)  # the blocks that each task reads
    parents: list[StageKey] = field(default_factory=list)

    @property
    def key(self) -> StageKey:
        return self.node.dataset.id, self.kind

    @property
    def is_final(self) -> bool:
        """Whether the stage computes the action's result."""
        return (self.subtasks[0].stage[1] if self.subtasks else self.kind) == "result"

    def set_programs(self, programs: list[list[Instruction]]) -> None:
        """Set `programs`, one per task, and derive the stage's reads and parents from them."""
        pipelined_stages = {
            subtask.stage for subtask in self.subtasks if isinstance(subtask.sink, ShuffleSink)
        }
        self.programs = programs
        self.reads = [_get_block_sources(program, pipelined_stages) for program in programs]
        self.parents = list(dict.fromkeys(key for sources in self.reads for key, _ in sources))


def _get_block_sources(program: list[Instruction], pipelined_stages: set[StageKey]) -> list[BlockSource]:
    instructions = [
        instruction
        for instruction in program
        if isinstance(instruction, (Load, Fetch)) and instruction.stage not in pipelined_stages
    ]
    return list(
        dict.fromkeys(
            (instruction.stage, instruction.partition if isinstance(instruction, Load) else None)
            for instruction in instructions
        )
    )


class StagePlanner:
    """Creates the stage definitions of one job, like Spark's `DAGScheduler`."""

    def __init__(self, storage_states: Mapping[Dataset, StorageState], phases: Collection[Dataset]) -> None:
        self.storage_states, self.phases = storage_states, phases
        self.definitions: dict[StageKey, StageDefinition] = {}
        self.uncompiled: list[StageDefinition] = []
        self.registered: set[tuple[Node, StageDefinition]] = set()
        self.instruction_count = 0

    def compile_partition(self, stage: StageDefinition, partition: int) -> list[Instruction]:
        """Return the instructions for `partition` of `stage`, following narrow dependencies to the inputs."""
        program: list[Instruction] = []
        pending = [(stage.node, partition, stage.kind, stage.node)]
        while pending:
            node, index, current_kind, reader = pending.pop()
            if kind := self.get_storage_kind(node, current_kind):
                key = self.get_or_create_stage(node, kind).key  # a stage boundary
                if kind == "shuffle":
                    program.append(Fetch(key, index, reader.dataset.id))
                else:
                    program.append(Load(key, None if kind == "broadcast" else index))
            elif (checkpoint_splits := self.storage_states[node.dataset].checkpoint_splits) is not None:
                program.append(Read(node.dataset.id, index, checkpoint_splits[index]))
            else:
                reads = node.get_parent_partitions(index)
                if current_kind != "shuffle":  # the sink calls a shuffle node's function
                    program.append(self._make_apply_instruction(stage, node, index, len(reads)))
                if node.splits is not None:
                    program.append(Read(node.dataset.id, index, node.splits[index]))
                pending += [(parent, parent_index, "", node) for parent, parent_index in reads]
            self._check_size(program)
        return program[::-1]

    def get_storage_kind(self, node: Node, current_kind: str) -> str | None:
        """Return the next way after `current_kind` in which the records of `node` are stored, or None.

        A node can have several: for example, its checkpoint is written from its cache.
        """
        state = self.storage_states[node.dataset]
        layers = {
            "phase": node.dataset in self.phases,
            "checkpoint": state.checkpoint_directory is not None and state.checkpoint_splits is None,
            "cache": state.is_cached,
            "broadcast" if node.edge == "broadcast" else "shuffle": node.edge is not None,
        }
        kinds = [kind for kind, is_enabled in layers.items() if is_enabled]
        return next(iter(kinds[kinds.index(current_kind) + 1 :] if current_kind in kinds else kinds), None)

    def get_or_create_stage(self, node: Node, kind: str) -> StageDefinition:
        """Return the stage that stores `node` as `kind`.

        Raises `UsageError` if a shuffle exceeds `MAX_FETCHES`.
        """
        if (key := (node.dataset.id, kind)) not in self.definitions:
            stage = self.definitions[key] = StageDefinition(node, kind, range(node.num_partitions))
            level = self.storage_states[node.dataset].level
            if kind == "shuffle" and node.num_partitions * node.fanout > MAX_FETCHES:
                raise node.dataset.call_site.make_error(
                    UsageError,
                    f"A shuffle from {node.num_partitions:,} partitions to {node.fanout:,} would make too "
                    "many fetches.",
                    f"The limit is {MAX_FETCHES:,}. Try fewer partitions.",
                )
            if kind == "shuffle":
                stage.sink = ShuffleSink(
                    node.dataset.id,
                    self._register_function(stage, node),
                    str(node.edge),
                    node.dataset.call_site,
                )
            elif kind == "cache":
                stage.sink = StorageSink(kind, node.dataset.id, not level.useMemory, level.replication > 1)
            else:
                stage.sink = StorageSink(kind, node.dataset.id, kind == "checkpoint", kind == "checkpoint")
            self.uncompiled.append(stage)
        return self.definitions[key]

    def compile_stages(
        self, results: Sequence[StageDefinition], is_skipped: Callable[[StageDefinition], bool]
    ) -> None:
        """Compile `results` and all their ancestors.

        A stage for which `is_skipped` is true gets empty programs.
        """
        self.uncompiled += results
        while self.uncompiled:
            stage = self.uncompiled.pop()
            skipped = is_skipped(stage)
            stage.set_programs(
                [
                    [] if skipped else self.compile_partition(stage, partition)
                    for partition in stage.partitions
                ]
            )

    def get_ancestors(self, final_stages: Sequence[StageDefinition]) -> list[StageDefinition]:
        """Return `final_stages` and all their ancestors, parents first."""
        return sort_topologically(
            final_stages, lambda stage: [self.definitions[key] for key in stage.parents]
        )

    def create_regions(self, final_stages: Sequence[StageDefinition]) -> None:
        """Merge each consumer that leads to `final_stages` with its pipelined producers into one region."""
        order = self.get_ancestors(final_stages)
        reader_counts = Counter(key for stage in order for key in stage.parents)
        pipelined: set[StageDefinition] = set()

        def get_pipelined_parents(consumer: StageDefinition) -> list[StageDefinition]:
            """A queued batch can be read only once, so a shuffle with two readers stays blocking."""
            fetches = [
                [instruction for instruction in program if isinstance(instruction, Fetch)]
                for program in consumer.programs
            ]
            fetch_counts = Counter((fetch.stage, fetch.partition) for task in fetches for fetch in task)
            reread = {key for (key, _), count in fetch_counts.items() if count > 1}
            for task in fetches:
                reread |= {key for key, count in Counter(fetch.stage for fetch in task).items() if count > 1}
            producers = [self.definitions[key] for key in dict.fromkeys(key for key, _ in fetch_counts)]
            uncomputed = [stage for stage in producers if not self.storage_states[stage.node.dataset].blocks]
            return [
                stage for stage in uncomputed if reader_counts[stage.key] == 1 and stage.key not in reread
            ]

        for stage in reversed(order):
            if stage not in pipelined and get_pipelined_parents(stage):
                pipelined.update(self._make_region(stage, get_pipelined_parents))

    def _make_region(
        self,
        consumer: StageDefinition,
        get_pipelined_parents: Callable[[StageDefinition], list[StageDefinition]],
    ) -> list[StageDefinition]:
        members = sort_topologically([consumer], get_pipelined_parents)[::-1]
        region = StageDefinition(
            consumer.node, "region", [0], nodes=[node for stage in members for node in stage.nodes]
        )
        while region.key in self.definitions:  # an RDD can end both a cache stage and the result stage
            region.kind += "'"
        for stage in members:
            sink = StorageSink("buffer", consumer.node.dataset.id) if stage is consumer else stage.sink
            region.subtasks += [
                SubtaskDefinition(stage.key, *task, sink)
                for task in zip(stage.partitions, stage.programs, strict=True)
            ]
        if len(region.subtasks) > MAX_SUBTASKS:
            raise UsageError(
                f"A pipelined region has {len(region.subtasks):,} subtasks, and the limit is {MAX_SUBTASKS}.",
                hint="Use fewer partitions, or pipelined=False.",
            )
        region.set_programs([[instruction for subtask in region.subtasks for instruction in subtask.program]])
        consumer.set_programs(
            [[Load(region.key, 0, subtask_index)] for subtask_index in range(len(consumer.partitions))]
        )
        self.definitions[region.key] = region
        return members

    def _check_size(self, program: list[Instruction]) -> None:
        self.instruction_count += 1
        if len(program) > MAX_TASK_INSTRUCTIONS or self.instruction_count > MAX_JOB_INSTRUCTIONS:
            raise make_driver_error(
                UsageError,
                f"One task may compute {MAX_TASK_INSTRUCTIONS:,} partitions "
                f"and one job {MAX_JOB_INSTRUCTIONS:,}, and this job exceeds a limit.",
                "An RDD that is used twice is computed twice: in a loop, try cache().",
            )

    def _make_apply_instruction(
        self, stage: StageDefinition, node: Node, index: int, input_count: int
    ) -> Apply:
        dataset, arity = node.dataset, input_count + (node.splits is not None)
        function_id = self._register_function(stage, node)
        return Apply(dataset.id, index, function_id, arity, dataset.call_site, dataset.is_internal)

    def _register_function(self, stage: StageDefinition, node: Node) -> int:
        if (node, stage) not in self.registered:
            self.registered.add((node, stage))
            stage.nodes.append(node)
        return node.function_id

"""The plan of one action: converts stage definitions into the scheduler's stages and tasks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from mrlab.cluster.plan import Plan, Planner, PlannerContext
from mrlab.cluster.stages import PersistedBlock, Stage, Task
from mrlab.dataflow.caching import CacheEntry, select_evictions
from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.conf import Settings
from mrlab.dataflow.description import describe_stage
from mrlab.dataflow.environment import TaskEnvironment
from mrlab.dataflow.inputs import BlockSource, Read
from mrlab.dataflow.job_code import StageCode
from mrlab.dataflow.lineage import Dataset, Node, StorageState, sort_topologically
from mrlab.dataflow.region import RegionBody
from mrlab.dataflow.run import DataflowRun
from mrlab.dataflow.stages import StageDefinition, StagePlanner
from mrlab.dataflow.task_body import DataflowBlock, ResultSink, TaskBody
from mrlab.errors import ShippingError
from mrlab.runtime.tasks import Block
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.records import Extent
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds
from mrlab.trace.identifiers import TaskId

REUSABLE_STAGE_KINDS = ("shuffle", "broadcast", "cache")


@dataclass(frozen=True)
class JobRequest:
    """The parameters of an action, and the state of the context when it started."""

    node: Node | None  # the RDD whose partitions are the result
    partitions: Sequence[int]
    storage_states: Mapping[Dataset, StorageState]
    operators: list[dict[str, Any]]
    splits: Sequence[InputSplit]  # of every source in the lineage
    materialized: Collection[Dataset]  # the original run does not plan the ancestors of these
    cache_entries: Sequence[CacheEntry]  # every cached partition, the least recently used first
    sink: ResultSink = field(default_factory=ResultSink)
    record_limit: int | None = None  # stop once the result has this many records
    phases: Sequence[Node] = ()
    environment: TaskEnvironment = field(default_factory=TaskEnvironment)
    file_registry: object = None  # keeps the added files on disk for a what_if


@dataclass(eq=False)
class DataflowPlan(Plan):
    """The stages of one job, and the blocks that it leaves for later jobs."""

    name: str
    seed: int
    serializer: RecordSerializer
    request: JobRequest
    settings: Settings
    # Only the original run updates the context. A what_if must not change caches or accumulators, or deliver
    # results again.
    is_original: bool = True
    listener: Callable[[PlannerContext, StageDefinition, int, Block], None] | None = None

    def __post_init__(self) -> None:
        self.engine, self.run_type, self.code = "dataflow", DataflowRun, Extent(0)
        request = self.request
        self.stage_planner = StagePlanner(request.storage_states, [node.dataset for node in request.phases])
        phase_stages = [self.stage_planner.get_or_create_stage(node, "phase") for node in request.phases]
        results = [
            StageDefinition(request.node, "result", wave, request.sink)
            for wave in self._get_result_waves()
            if request.node
        ]
        self.stage_planner.compile_stages(
            results, self._is_materialized if self.is_original else lambda _: False
        )
        if self.settings.pipelined:
            self.stage_planner.create_regions(phase_stages + results)
        # A checkpoint needs all of its partitions, even if the action does not.
        checkpoints = [
            stage
            for stage in self.stage_planner.get_ancestors(phase_stages + results)
            if stage.kind == "checkpoint"
        ]
        self.target_stages = checkpoints + phase_stages + results
        self.stage_names = self._assign_stage_names()
        self.definitions = {name: stage for stage, name in self.stage_names.items()}
        self.stages = {stage: self._build_stage(stage) for stage in self.stage_names}
        splits = request.splits
        self.files = list({split.file.path: split.file for split in splits if split.file}.values())
        self.size = sum(split.size for split in {id(split): split for split in splits}.values())
        self.task_outputs: list[tuple[StageDefinition, int, Block]] = []
        self.result_sizes: dict[str, int] = {}
        self.result_bytes = 0
        self.persisted_blocks: dict[StageDefinition, dict[int, PersistedBlock]] = {}
        self.cache_entries: list[CacheEntry] = []
        self.evicted: list[CacheEntry] = []

    def plan_stages(self, job: PlannerContext) -> Planner:
        """Yield each target stage with its unsubmitted ancestors, and then persist the reusable outputs."""
        submitted: set[StageDefinition] = set()
        for target_stage in self.target_stages:
            stages = [
                stage for stage in self.stage_planner.get_ancestors([target_stage]) if stage not in submitted
            ]
            submitted.update(stages)
            if stages:
                yield [self.stages[stage] for stage in stages]
            if target_stage.kind == "result" and self._has_enough_records():
                break
        self._persist_outputs(job, [stage for stage in self.stage_names if stage in submitted])

    def handle_task_output(self, job: PlannerContext, task: str, block: Block) -> None:
        """Record `block` as an output of `task`. Raises `UsageError` if the result exceeds its size limit."""
        task_id = TaskId.parse(task)
        stage_name, index = task_id.stage, task_id.index
        self.task_outputs.append((self.definitions[stage_name], index, block))
        if self.definitions[stage_name].kind == "result":
            self.result_bytes += block.size - self.result_sizes.get(task, 0)
            self.result_sizes[task] = block.size
            self.request.sink.check_result_size(self.result_bytes)
        if self.listener:
            self.listener(job, *self.task_outputs[-1])

    def get_accumulator_updates(self) -> list[dict[int, Any]]:
        """Return the updates to apply: once per result task, and once per completion of any other task."""
        counted_blocks = {
            (stage, index) if stage.is_final else number: block
            for number, (stage, index, block) in enumerate(self.task_outputs)
        }
        return [
            self.serializer.loads(block.accumulator_updates)
            for block in counted_blocks.values()
            if isinstance(block, DataflowBlock) and block.accumulator_updates
        ]

    def get_stage_sizes(self) -> dict[str, int]:
        return {name: len(stage.partitions) for stage, name in self.stage_names.items()}

    def describe_settings(self) -> dict[str, Any]:
        stages = [
            describe_stage(stage, name, self.stages[stage].parents, self._get_storage_state(stage))
            for stage, name in self.stage_names.items()
        ]
        return asdict(self.settings) | {"operators": self.request.operators, "stages": stages}

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings.apply_changes(settings), is_original=False)

    def _is_materialized(self, stage: StageDefinition) -> bool:
        return stage.kind in REUSABLE_STAGE_KINDS and stage.node.dataset in self.request.materialized

    def _assign_stage_names(self) -> dict[StageDefinition, str]:
        """Number the ancestors of materialized stages last, so that a what_if renames no other stage."""
        stages = self.stage_planner.definitions
        all_stages = self.stage_planner.get_ancestors(self.target_stages)
        recent_stages = sort_topologically(
            self.target_stages,
            lambda stage: () if self._is_materialized(stage) else map(stages.__getitem__, stage.parents),
        )
        numbers = {stage: number for number, stage in enumerate(dict.fromkeys(recent_stages + all_stages))}
        return {stage: f"{'region' if stage.subtasks else 'stage'}{numbers[stage]}" for stage in all_stages}

    def _get_result_waves(self) -> list[Sequence[int]]:
        """Return the partitions of each result stage.

        `take` scans 1 partition, then 4, then 16, and so on.
        """
        partitions, waves, start = self.request.partitions, [], 0
        if self.request.record_limit is None or self.settings.pipelined or not partitions:
            return [partitions]
        while start < len(partitions):
            waves.append(partitions[start : (start := 4 * start + 1)])
        return waves

    def _has_enough_records(self) -> bool:
        record_counts = {
            (stage, index): block.records
            for stage, index, block in self.task_outputs
            if stage.kind == "result"
        }
        return (
            self.request.record_limit is not None and sum(record_counts.values()) >= self.request.record_limit
        )

    def _get_storage_state(self, stage: StageDefinition) -> StorageState:
        return (
            self.request.storage_states[stage.node.dataset]
            if stage.kind in REUSABLE_STAGE_KINDS
            else StorageState()
        )

    def _build_stage(self, stage: StageDefinition) -> Stage:
        name, state = self.stage_names[stage], self._get_storage_state(stage)
        full_dependencies = dict.fromkeys(
            key for reads in stage.reads for key, partition in reads if partition is None
        )
        input_indexes: dict[BlockSource, range] = {}
        input_count = 0
        for key in full_dependencies:
            input_indexes[key, None] = range(
                input_count, input_count := input_count + len(self.stage_planner.definitions[key].partitions)
            )
        tasks = [
            self._build_task(stage, index, reads, input_indexes, input_count)
            for index, reads in enumerate(stage.reads)
        ]
        durable = stage.kind == "phase" or getattr(stage.sink, "replicated", False)
        return Stage(
            name,
            tasks,
            parents=tuple(self.stage_names[self.stage_planner.definitions[key]] for key in full_dependencies),
            output="result" if stage.kind == "result" else "durable" if durable else "node",
            persisted_blocks={f"{name}-{index}": persisted for index, persisted in state.blocks.items()},
            lost_checksums={f"{name}-{index}": checksum for index, checksum in state.lost_checksums.items()},
            code=self._serialize_code(stage),
        )

    def _build_task(
        self,
        stage: StageDefinition,
        index: int,
        reads: list[BlockSource],
        full_dependencies: dict[Any, range],
        input_count: int,
    ) -> Task:
        narrow_reads = [read for read in reads if read[1] is not None]
        input_indexes = full_dependencies | {
            read: range(i, i + 1) for i, read in enumerate(narrow_reads, input_count)
        }
        environment = self.request.environment
        body: Any = (
            RegionBody(stage.subtasks, input_indexes, self.settings, environment)
            if stage.subtasks
            else TaskBody(
                stage.programs[index],
                input_indexes,
                stage.partitions[index],
                stage.sink,
                self.settings,
                environment,
            )
        )
        split = next(
            (read.split for read in stage.programs[index] if isinstance(read, Read) and read.split.file), None
        )
        return Task(
            f"{self.stage_names[stage]}-{index}",
            body,
            input_range=(split.file, *split.byte_range) if split and split.file else None,
            narrow_dependencies=tuple(
                f"{self.stage_names[self.stage_planner.definitions[key]]}-{partition}"
                for key, partition in narrow_reads
            ),
        )

    def _serialize_code(self, stage: StageDefinition) -> Extent:
        """Serialize the functions of `stage`.

        Parents go first, so the classes of its input are registered.
        """
        functions = {node.function_id: node.function for node in stage.nodes}
        if (key := tuple(functions)) not in stage.node.serialized_code:
            # Use a copy, so that an unserializable class does not break later jobs.
            trial_serializer = RecordSerializer(dict(self.serializer.classes))
            try:
                code = serialize_closure(StageCode(functions=functions), trial_serializer)
            # A class or module-level function references an unserializable object.
            except ShippingError as error:
                raise CallSite.capture().attach_location(error) from None
            self.serializer.merge_classes(trial_serializer)
            stage.node.serialized_code[key] = Extent(len(code), code)
        return stage.node.serialized_code[key]

    def _persist_outputs(self, job: PlannerContext, stages: list[StageDefinition]) -> None:
        """Persist the blocks of `stages` that later actions can reuse, and select the cache evictions."""
        for stage in (stage for stage in stages if stage.kind in (*REUSABLE_STAGE_KINDS, "checkpoint")):
            blocks = {
                index: job.persist_block(f"{self.stage_names[stage]}-{index}") for index in stage.partitions
            }
            self.persisted_blocks[stage] = {
                index: persisted for index, persisted in blocks.items() if persisted
            }
        read_partitions = {
            (key[0], partition)
            for stage, task, _ in self.task_outputs
            for key, partition in stage.reads[task]
            if key[1] == "cache"
        }
        caches = {
            stage.key[0]: blocks for stage, blocks in self.persisted_blocks.items() if stage.kind == "cache"
        }
        current_entries = {
            (rdd, index): CacheEntry(rdd, index, persisted.node, persisted.block.size)
            for rdd, blocks in caches.items()
            for index, persisted in blocks.items()
            if not persisted.block.content.on_disk
        }
        retained = [
            entry
            for entry in self.request.cache_entries
            if entry.rdd not in caches or current_entries.get(entry[:2]) == entry
        ]
        retained.sort(key=lambda entry: entry[:2] in read_partitions)
        retained_set = set(retained)
        new_entries = [entry for entry in current_entries.values() if entry not in retained_set]
        self.evicted = select_evictions(retained, new_entries, self.settings.cache_size)
        evicted = set(self.evicted)
        self.cache_entries = [entry for entry in retained + new_entries if entry not in evicted]
        for entry in self.evicted:
            job.record_event(
                event_kinds.EVICT,
                rdd=entry.rdd,
                partition=entry.partition,
                holder=entry.node,
                size=entry.size,
            )
        if not self.is_original:
            self.persisted_blocks.clear()

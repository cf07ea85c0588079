"""A MapReduce job as stages of tasks, for the scheduler."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from mrlab.cluster.plan import Plan, Planner, PlannerContext
from mrlab.cluster.stages import Stage, Task
from mrlab.errors import UsageError
from mrlab.mapreduce.map_task import MapOnlyTask, MapTask
from mrlab.mapreduce.reduce_task import ReduceTask
from mrlab.mapreduce.settings import Settings
from mrlab.runtime.guards import check_job_output
from mrlab.runtime.parallelism import MAX_FETCHES, MAX_SPLITS, get_default_split_count, get_default_task_count
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.ordering import Ordering
from mrlab.shuffle.partitioners import RangePartitioner
from mrlab.storage.inputs import allocate_splits
from mrlab.storage.records import Extent
from mrlab.storage.splits import InputSource, InputSplit
from mrlab.trace.events import Trace
from mrlab.trace.identifiers import split_qualified_name
lazy from mrlab.mapreduce.sample_task import SAMPLE_SPLIT_COUNT, SampleTask

ATTEMPT_COUNTERS = {"start": "TOTAL_LAUNCHED_{}", "fail": "NUM_FAILED_{}", "kill": "NUM_KILLED_{}"}
LOCALITY_COUNTERS = {"node": "DATA_LOCAL_MAPS", "rack": "RACK_LOCAL_MAPS", "remote": "OTHER_LOCAL_MAPS"}


@dataclass(eq=False)
class MapReducePlan(Plan):
    name: str
    seed: int
    code: Extent
    serializer: RecordSerializer
    input_sources: list[tuple[InputSource, str | None]]  # each with the name of its input
    settings: Settings
    function_names: dict[str, str | None]
    ranges: list[Any] | None  # the forms of a range partitioner's boundaries, if they were given
    samples_ranges: bool
    scratch_owner: object = field(repr=False)  # the scratch files of the input live as long as this does

    def __post_init__(self) -> None:
        self.engine = "mapreduce"
        self.files = [input_source.file for input_source, _ in self.input_sources if input_source.file]
        self.size = sum(input_source.estimated_uncompressed_size for input_source, _ in self.input_sources)
        self.reducers = self._count_reducers()
        if len(self.splits) > MAX_SPLITS or len(self.splits) * self.reducers > MAX_FETCHES:
            raise UsageError(
                f"{len(self.splits):,} maps and {self.reducers:,} reducers are too many: the limits are "
                f"{MAX_SPLITS:,} maps, and {MAX_FETCHES:,} for maps times reducers."
            )

    def plan_stages(self, job: PlannerContext) -> Planner:
        settings, reducers, boundaries = self.settings, self.reducers, self.ranges
        if not reducers:
            bodies = [MapOnlyTask(split, name, settings, i) for i, (split, name) in enumerate(self.splits)]
            yield [Stage("map", self._create_map_tasks(bodies), output="result")]
            return
        if self.samples_ranges:
            sample_splits = self._create_splits(
                allocate_splits(SAMPLE_SPLIT_COUNT, [input_source for input_source, _ in self.input_sources])
            )
            sampler = Task("sample-0", SampleTask(sample_splits, reducers, settings.skip_bad_records))
            yield [Stage("sample", [sampler], output="durable")]
            (boundaries,) = job.get_stage_outputs("sample")
        maps = self._create_map_tasks(
            [MapTask(split, name, settings, reducers, boundaries) for split, name in self.splits]
        )
        reduces = [Task(f"reduce-{i}", ReduceTask(i, reducers, settings)) for i in range(reducers)]
        yield [Stage("map", maps), Stage("reduce", reduces, parents=("map",), output="result")]
        check_job_output([output.counters for output in job.outputs.values()])

    @cached_property
    def splits(self) -> list[tuple[InputSplit, str | None]]:
        input_sources = [input_source for input_source, _ in self.input_sources]
        blocks = [
            len(input_source.file.block_starts) if input_source.file and input_source.is_splittable else 0
            for input_source in input_sources
        ]
        if self.settings.splits is None and sum(blocks) > 1:
            return self._create_splits([max(1, count) for count in blocks])
        return self._create_splits(
            allocate_splits(self.settings.splits or get_default_split_count(self.size), input_sources)
        )

    def get_stage_sizes(self) -> dict[str, int]:
        sizes = {
            "sample": int(self.samples_ranges and self.reducers > 0),
            "map": len(self.splits),
            "reduce": self.reducers,
        }
        return {stage: size for stage, size in sizes.items() if size}

    def describe_settings(self) -> dict[str, Any]:
        buffer_size = (
            None
            if self.settings.buffer_records and not self.settings.buffer_size
            else self.settings.buffer_bytes
        )
        actual = {"splits": len(self.splits), "reducers": self.reducers, "buffer_size": buffer_size}
        return asdict(self.settings) | actual | self.function_names

    def with_settings(self, **settings: Any) -> Self:
        for name in settings.keys() & self.function_names:
            raise UsageError(f"what_if replays the same code. For another {name}, run a new job.")
        return super().with_settings(**settings)

    def get_job_counters(self, trace: Trace) -> dict[str, int]:
        counters: Counter[str] = Counter(FAILED_SHUFFLE=len(trace.select("fetch_failure")))
        for event in trace.select(*ATTEMPT_COUNTERS):
            if (stage := split_qualified_name(event.stage or "")[1]) in ("map", "reduce"):
                counters[ATTEMPT_COUNTERS[event.kind].format(f"{stage.upper()}S")] += 1
            if event.kind == "start" and (locality := event.detail["locality"]):
                counters[LOCALITY_COUNTERS[locality]] += 1
        return counters

    def _count_reducers(self) -> int:
        requested, names = self.settings.reducers, self.function_names
        if requested is None and self.ranges is not None:
            requested = len(self.ranges) + 1
        reducers = (
            (get_default_task_count(self.size) if names["reducer"] else 0) if requested is None else requested
        )
        if not reducers and (unused := [role for role, name in names.items() if name and role != "mapper"]):
            raise UsageError(
                f"A map-only job has no shuffle, so its {unused[0]} would never run. "
                f"Give the job {'at least one reducer' if names['reducer'] else 'a reducer, or reducers='}."
            )
        if self.ranges is not None:
            RangePartitioner(self.ranges).normalize_boundaries(Ordering(), reducers)
        return reducers

    def _create_splits(self, counts: list[int]) -> list[tuple[InputSplit, str | None]]:
        return [
            (split, name)
            for (input_source, name), n in zip(self.input_sources, counts, strict=True)
            for split in input_source.get_splits(n)
        ]

    def _create_map_tasks(self, bodies: list[Any]) -> list[Task]:
        return [
            Task(f"map-{i}", body, body.split.file and (body.split.file, *body.split.byte_range))
            for i, body in enumerate(bodies)
        ]

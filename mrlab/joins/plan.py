"""Each strategy as stages of tasks, for the scheduler."""

from collections.abc import Generator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

from mrlab.cluster.plan import Planner, PlannerContext
from mrlab.cluster.stages import Stage, Task
from mrlab.errors import UsageError
from mrlab.joins import map_side
from mrlab.joins.buckets import Layout, check_layouts
from mrlab.joins.reduce_side import DivertTask, MergeTask, SpreadTask, TagTask
from mrlab.joins.results import JoinRun
from mrlab.joins.routing import Shards
from mrlab.joins.sampling import SampleTask, compute_shard_count, find_hot_key_fractions
from mrlab.joins.settings import BUCKETED, MAP_SIDE, JoinSettings
from mrlab.mapreduce.plan import MapReducePlan
from mrlab.runtime.parallelism import get_default_split_count, get_default_task_count
from mrlab.shuffle.keys import normalize_key
from mrlab.storage.inputs import allocate_splits
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds
from mrlab.trace.events import Trace

MAX_RECORDED_KEYS = 10


@dataclass(eq=False)
class JoinPlan(MapReducePlan):
    join: JoinSettings
    layouts: dict[str, Layout | None]  # how each side is bucketed, if it is
    title: str | None

    def __post_init__(self) -> None:
        if self.join.strategy in BUCKETED:
            check_layouts(self.join.strategy, self.layouts)
        super().__post_init__()
        self.engine, self.run_type = "join", JoinRun
        self.name = self.title or f"{self.join.how.capitalize()} join by {self.join.strategy}"

    def plan_stages(self, job: PlannerContext) -> Planner:
        if self.join.strategy in BUCKETED:
            yield self.plan_bucketed_join()
        elif self.join.strategy in MAP_SIDE:
            yield self.plan_broadcast_join()
        else:
            shards = yield from self.choose_shards(job)
            yield self.plan_shuffle_join(shards)

    def plan_bucketed_join(self) -> list[Stage]:
        kind = map_side.MapMergeTask if self.join.strategy == "map_merge" else map_side.PartitionedHashTask
        pairs = enumerate(zip(self.get_side_splits("left"), self.get_side_splits("right"), strict=True))
        maps = self._create_map_tasks([kind(i, self.join, left, right) for i, (left, right) in pairs])
        return [Stage("map", maps, output="result")]

    def plan_broadcast_join(self) -> list[Stage]:
        indexed = self.join.strategy == "broadcast_index"
        first, kind = (
            ("index", map_side.BroadcastIndexTask) if indexed else ("pack", map_side.BroadcastHashTask)
        )
        pack = Task(f"{first}-0", map_side.PackTask(self.get_side_splits("right"), self.join))
        maps = self._create_map_tasks(
            [kind(i, self.join, split) for i, split in enumerate(self.get_side_splits("left"))]
        )
        return [Stage(first, [pack], output="durable"), Stage("map", maps, parents=(first,), output="result")]

    def plan_shuffle_join(self, shards: Shards) -> list[Stage]:
        join, settings, reducers = self.join, self.settings, self.reducers
        kind = {"sort_merge": TagTask, "hot_split": DivertTask}.get(join.strategy, SpreadTask)
        tag = partial(kind, settings=settings, reducers=reducers, boundaries=None, join=join, shards=shards)
        # A stage for each side: beside the right's quick maps, the left's would be taken for stragglers.
        lefts = self.create_stage_tasks("map", [tag(split, "left") for split in self.get_side_splits("left")])
        rights = self.create_stage_tasks(
            "right", [tag(split, "right") for split in self.get_side_splits("right")]
        )
        sources = tuple(task.name for task in lefts + rights)
        merge = partial(MergeTask, reducers=reducers, settings=settings, how=join.how, sources=sources)
        reduces = [Task(f"reduce-{i}", merge(i)) for i in range(reducers)]
        stages = [Stage("map", lefts), Stage("right", rights)]
        stages.append(Stage("reduce", reduces, parents=("map", "right"), output="result"))
        if kind is DivertTask and shards.hot_key_counts:
            needs = [(left.name, *sources[len(lefts) :]) for left in lefts]
            hot = [
                Task(f"hot-{i}", map_side.HotTask(i, join), narrow_dependencies=dependencies)
                for i, dependencies in enumerate(needs)
            ]
            stages.append(Stage("hot", hot, output="result"))
        return stages

    def choose_shards(self, job: PlannerContext) -> Generator[list[Stage], None, Shards]:
        """Return the hot keys and their shard counts. This may run a sampling stage."""
        join, reducers = self.join, self.reducers
        max_shards = min(join.shards or reducers, reducers)
        if join.strategy == "sort_merge":
            return Shards({})
        if join.hot_keys is not None:
            found, counts = "named", dict.fromkeys(join.hot_keys, max_shards)
        elif join.strategy == "sharded":
            job.record_event(event_kinds.HOT_KEYS, found="all", shards=[max_shards], treatment="scatter")
            return Shards({}, max_shards)
        else:
            samplers = self.create_stage_tasks(
                "sample", [SampleTask(split) for split in self.get_side_splits("left")]
            )
            yield [Stage("sample", samplers, output="durable")]
            estimates = (
                estimate
                for data in job.get_stage_outputs("sample")
                for estimate in self.serializer.loads(data)
            )
            fractions = find_hot_key_fractions(estimates, reducers).items()
            found, counts = (
                "sampled",
                {
                    key: min(max_shards, compute_shard_count(fraction, reducers))
                    for key, fraction in fractions
                },
            )
        job.record_event(
            event_kinds.HOT_KEYS,
            data={"keys": list(counts)[:MAX_RECORDED_KEYS]},
            found=found,
            keys=len(counts),
            shards=list(counts.values())[:MAX_RECORDED_KEYS],
            treatment={"skewed": "deal", "sharded": "scatter", "hot_split": "divert"}[join.strategy],
        )
        return Shards({normalize_key(key): count for key, count in counts.items()})

    def create_stage_tasks(self, stage: str, bodies: list[Any]) -> list[Task]:
        return [replace(task, name=f"{stage}-{i}") for i, task in enumerate(self._create_map_tasks(bodies))]

    def get_side_splits(self, name: str) -> list[InputSplit]:
        return [split for split, side in self.splits if side == name]

    @cached_property
    def splits(self) -> list[tuple[InputSplit, str | None]]:
        if self.join.strategy in BUCKETED:
            return self._create_splits([1] * len(self.input_sources))
        left, right = (
            [input_source for input_source, side in self.input_sources if side == name]
            for name in ("left", "right")
        )
        default_counts = [
            get_default_split_count(sum(input_source.estimated_uncompressed_size for input_source in side))
            for side in (left, right)
        ]
        if self.join.strategy == "hot_split":  # hot rows stay in their splits, so only splits can spread them
            default_counts[0] = max(default_counts[0], self.reducers)
        blocks = sum(len(input_source.file.block_starts) for input_source in left if input_source.file)
        split_count = self.settings.splits or max(default_counts[0], blocks)
        return self._create_splits(
            allocate_splits(split_count, left) + allocate_splits(default_counts[1], right)
        )

    def get_stage_sizes(self) -> None:  # type: ignore[override]
        """The stages may depend on what a sample finds."""

    def describe_settings(self) -> dict[str, Any]:
        named = self.join.hot_keys
        sizes = {
            "splits": len(self.get_side_splits("left")),
            "hot_keys": named if named is None else len(named),
        }
        return super().describe_settings() | vars(self.join) | sizes

    def with_settings(self, **settings: Any) -> Self:
        own = {
            setting.name: settings.pop(setting.name)
            for setting in fields(JoinSettings)
            if setting.name in settings
        }
        plan = replace(self, join=replace(self.join, **own))
        return MapReducePlan.with_settings(plan, **settings)

    def get_job_counters(self, trace: Trace) -> dict[str, int]:
        """To Hadoop, whatever is not a reducer is a map."""
        events = [event if event.stage == "reduce" else replace(event, stage="map") for event in trace]
        return super().get_job_counters(Trace(trace.setup, events))

    def _count_reducers(self) -> int:
        if self.join.strategy in MAP_SIDE:
            return 0
        if self.settings.reducers == 0:
            raise UsageError(
                f'{self.join.strategy} needs a reducer. For none, try strategy="broadcast_hash".'
            )
        return self.settings.reducers or get_default_task_count(self.size)

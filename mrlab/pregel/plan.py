"""The plan of a Pregel job: its graph and serialized code, which can be rerun on any cluster."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from mrlab.cluster.config import Cluster
from mrlab.cluster.plan import Plan, Planner, PlannerContext
from mrlab.errors import UsageError
from mrlab.pregel.graph import Graph
from mrlab.pregel.graph_partition import WorkerConfig
from mrlab.pregel.layout import GraphLayout, layout_cache
from mrlab.pregel.master import Master
from mrlab.pregel.partitioning import PARTITIONERS, partition_by_function
from mrlab.pregel.results import PregelRun
from mrlab.pregel.settings import CUSTOM_PARTITIONER, Settings
from mrlab.pregel.supersteps import SuperstepPlanner
from mrlab.runtime.tasks import Block
from mrlab.runtime.user_functions import forbid_unstable_hash
from mrlab.serialization.closure_serializer import deserialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds
from mrlab.trace.events import Trace
from mrlab.trace.reasons import LossReason

MAX_TRACED_VERTICES, MAX_TRACED_EDGES = 100, 600  # up to this size, every vertex is traced
SAMPLED_VERTICES = 1


@dataclass(eq=False)
class PregelPlan(Plan):
    name: str
    seed: int
    code: Extent
    initial: Extent
    serializer: RecordSerializer
    graph: Graph
    settings: Settings
    uses_arrays: bool
    function_names: dict[str, Any]
    scratch_owner: object = field(repr=False)

    def __post_init__(self) -> None:
        self.engine, self.files, self.run_type = "pregel", [], PregelRun
        self.size = 4 * (len(self.graph) + len(self.graph.sources))
        self.planners: dict[PlannerContext, SuperstepPlanner] = {}

    def plan_stages(self, job: PlannerContext) -> Planner:
        layout, graph = self._get_layout(job.cluster), self.graph
        is_small = len(graph) <= MAX_TRACED_VERTICES and len(graph.sources) <= MAX_TRACED_EDGES
        traced_vertex_limit = 2 * MAX_TRACED_VERTICES if is_small else SAMPLED_VERTICES
        configs = [
            WorkerConfig(
                layout.stored, worker, self.settings, self.initial, self.uses_arrays, traced_vertex_limit
            )
            for worker in range(layout.stored.workers)
        ]
        sizes = np.diff(layout.stored.starts).tolist()
        job.record_event(
            event_kinds.PARTITION, method=self.settings.partitioner, sizes=sizes, edge_cut=layout.edge_cut
        )
        master = Master(job, self.code, self.seed, self.settings.max_supersteps)
        self.planners[job] = SuperstepPlanner(job, master, configs, self.settings, self.initial)
        try:
            yield from self.planners[job].plan_stages()
        finally:
            del self.planners[job]

    def handle_task_output(self, job: PlannerContext, task: str, block: Block) -> None:
        self.planners[job].handle_task_output(task)

    def handle_task_losses(
        self, job: PlannerContext, tasks: Mapping[str, LossReason]
    ) -> tuple[list[str], LossReason] | None:
        return self.planners[job].handle_task_losses(tasks)

    def describe_settings(self) -> dict[str, Any]:
        graph = {"vertices": len(self.graph), "edges": len(self.graph.sources), "arrays": self.uses_arrays}
        return asdict(self.settings) | graph | self.function_names

    def with_settings(self, **settings: Any) -> Self:
        if callable(partitioner := settings.get("partitioner")) or partitioner == CUSTOM_PARTITIONER:
            raise UsageError(
                "what_if cannot add code to a job. Pass a partitioner function to pregel.run instead."
            )
        return super().with_settings(**settings)

    def get_job_counters(self, trace: Trace) -> dict[str, int]:
        counters, computed = Counter[str](), set()
        for event in trace.select("partition", "superstep", "compute"):
            if event.kind == "partition":
                counters["EDGE_CUT"] += event.detail["edge_cut"]
            elif event.kind == "superstep":
                counters["SUPERSTEPS"] += not event.detail["again"]
            else:
                counters["REDONE_COMPUTATIONS"] += event.records * (event.task in computed)
                computed.add(event.task)
        return counters

    def _get_layout(self, cluster: Cluster) -> GraphLayout:
        graph, method, workers = (
            self.graph,
            self.settings.partitioner,
            self.settings.get_worker_count(cluster),
        )
        if method == CUSTOM_PARTITIONER:
            function = forbid_unstable_hash(deserialize_closure(self.code.read_bytes())[0]["partitioner"])
            return GraphLayout(
                graph, partition_by_function(function, graph.ids, workers), workers, cluster.storage, None
            )
        layout = layout_cache.get(graph)
        if layout is None or layout.cache_key != (method, workers, cluster.storage):
            owners = PARTITIONERS[method](graph, workers)
            layout = layout_cache[graph] = GraphLayout(graph, owners, workers, cluster.storage, method)
        return layout

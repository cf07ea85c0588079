"""Split a physical plan into stages at its exchanges. The three engines diverge here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from mrlab.cluster.stages import Stage, Task
from mrlab.sql.engines.operators import iter_leaves
from mrlab.sql.engines.task import QueryTask
from mrlab.sql.expressions import Column
from mrlab.sql.plans import Exchange, PlanNode, Scan, Schema, Values
from mrlab.sql.sources.base import TableSplit

SHUFFLE_KINDS = ("shuffle", "gather")


def insert_job_boundaries(node: PlanNode) -> PlanNode:
    """Return `node` with a "store" exchange between consecutive shuffles.

    A MapReduce job has one shuffle, so its reducers store their output for the next job.
    """
    node = node.replace_inputs(*map(insert_job_boundaries, node.inputs))
    if isinstance(node, Exchange) and node.kind in SHUFFLE_KINDS and _is_reduce_stage(node.input):
        reason = "A job has only one shuffle, so this one ends here, and the next reads its output."
        return node.replace_inputs(
            Exchange(node.inputs, "store", node.sender_count, node.sender_count, reason=reason)
        )
    return node


def _is_reduce_stage(node: PlanNode) -> bool:
    return any(isinstance(leaf, Exchange) and leaf.kind in SHUFFLE_KINDS for leaf, _ in iter_leaves(node))


def get_storage_medium(engine: str, kind: str) -> str:
    """Return where `engine` stores the output of an exchange of `kind`: "memory", "dfs" or "disk"."""
    if engine == "mpp":
        return "memory"
    if engine == "mapreduce" and kind not in SHUFFLE_KINDS:
        return "dfs"  # a job's output, which the next job maps over or broadcasts
    return "disk"


@dataclass
class StageBuilder:
    """Builds the stages of a query in topological order."""

    engine: str
    memory_bytes: int
    splits: Mapping[str, Sequence[TableSplit]]
    stages: list[Stage] = field(default_factory=list)
    load_stages: dict[str, Stage] = field(default_factory=dict)  # by table
    stage_attributes: dict[str, dict[str, Any]] = field(default_factory=dict)  # by stage name, for the trace
    job_count: int = 0

    def add_load_stage(self, table: str, schema: Schema, key: str | None, partition_count: int) -> None:
        """Add a stage that loads `table` into `partition_count` partitions by the column `key`.

        This is schema on write: it converts every column of `schema`, even if the query does not use it.
        """
        fields = {name: Column(type, name) for name, type in schema.items()}
        scan, splits = Scan((), table, table, fields, len(fields), operator_id=-1), self.splits[table]
        partition_keys = (fields[key],) if key is not None else ()
        exchange = Exchange((scan,), "load", len(splits), partition_count, partition_keys)
        bodies = [
            QueryTask(scan, partition, split, {}, exchange, "table", self.memory_bytes)
            for partition, split in enumerate(splits)
        ]
        self.load_stages[table] = self._add_stage(f"load{len(self.load_stages) + 1}", bodies, [], "durable")
        self.stage_attributes[self.load_stages[table].name] = {"table": table, "key": key}

    def build_stage(
        self, node: PlanNode, task_count: int, exchange: Exchange | None, columns: tuple[str, ...] = ()
    ) -> Stage:
        """Add the stage with root `node` and `task_count` tasks after its ancestors, and return it.

        The stage writes to `exchange`. If that is None, it writes `columns` as the query result.
        """
        medium = get_storage_medium(self.engine, exchange.kind if exchange else "gather")
        parents = self._build_parent_stages(node)
        input_indices, start = dict[int, range](), 0
        for parent in (
            unique_parents := list(
                {parent_stage.name: parent_stage for parent_stage in parents.values()}.values()
            )
        ):
            index_range = range(start, start := start + len(parent.tasks))
            input_indices |= {
                operator_id: index_range for operator_id, sender in parents.items() if sender is parent
            }
        pipeline, output_exchange = _prune_upstream_stages(node), exchange and exchange.replace_inputs()
        bodies = [
            QueryTask(
                pipeline,
                partition,
                self._get_split(node, partition),
                input_indices,
                output_exchange,
                medium,
                self.memory_bytes,
                columns,
            )
            for partition in range(task_count)
        ]
        output: Any = "result" if exchange is None else "durable" if medium == "dfs" else "node"
        stage = self._add_stage(
            self._make_stage_name(node, ends_job=output != "node"), bodies, unique_parents, output
        )
        self.stage_attributes[stage.name] = {
            "top": (exchange or node).operator_id,
            "medium": medium if exchange else "result",
        }
        return stage

    def _build_parent_stages(self, node: PlanNode) -> dict[int, Stage]:
        exchanges = [leaf for leaf, _ in iter_leaves(node) if isinstance(leaf, Exchange)]
        if self.engine == "mapreduce":  # Earlier jobs are numbered first, and then this job's maps.
            exchanges.sort(key=lambda exchange: exchange.kind in SHUFFLE_KINDS)
            for earlier in (
                leaf for e in exchanges if e.kind in SHUFFLE_KINDS for leaf, _ in iter_leaves(e.input)
            ):
                if isinstance(earlier, Exchange):
                    self._get_sender_stage(earlier)
        scans = [leaf for leaf, _ in iter_leaves(node) if isinstance(leaf, Scan) and self.load_stages]
        senders = {e.operator_id: self._get_sender_stage(e) for e in exchanges}
        # An earlier job is not a parent stage: it has finished, and its output is read from the DFS.
        senders = {
            n: stage for n, stage in senders.items() if self.stage_attributes[stage.name]["medium"] != "dfs"
        }
        return senders | {s.operator_id: self.load_stages[s.table] for s in scans}

    def _get_sender_stage(self, exchange: Exchange) -> Stage:
        existing_stages = (
            stage
            for stage in self.stages
            if self.stage_attributes[stage.name].get("top") == exchange.operator_id
        )
        return next(existing_stages, None) or self.build_stage(
            exchange.input, exchange.sender_count, exchange
        )

    def _get_split(self, node: PlanNode, partition: int) -> TableSplit | None:
        scans = [
            (leaf, leaf_partition)
            for leaf, leaf_partition in iter_leaves(node, partition)
            if isinstance(leaf, Scan)
        ]
        return self.splits[scans[0][0].table][scans[0][1]] if scans and not self.load_stages else None

    def _make_stage_name(self, node: PlanNode, ends_job: bool) -> str:
        if self.engine != "mapreduce":
            return f"stage{len(self.stages) - len(self.load_stages) + 1}"
        name = f"job{self.job_count + 1}.{'reduce' if _is_reduce_stage(node) else 'map'}"
        self.job_count += ends_job
        same_name_count = sum(stage.name.startswith(name) for stage in self.stages)
        return f"{name}{same_name_count + 1}" if same_name_count else name

    def _add_stage(
        self,
        name: str,
        bodies: list[QueryTask],
        parents: list[Stage],
        output: Literal["node", "durable", "result"],
    ) -> Stage:
        task_count = [
            Task(f"{name}-{i}", body, getattr(body.split, "input_range", None))
            for i, body in enumerate(bodies)
        ]
        self.stages.append(Stage(name, task_count, tuple(parent.name for parent in parents), output))
        return self.stages[-1]


def _prune_upstream_stages(node: PlanNode) -> PlanNode:
    """Return `node` without the subplans below its exchanges, which its tasks do not need."""
    if isinstance(node, Exchange):
        return node.replace_inputs(Values((), 0, {Column(type, id): [] for id, type in node.schema.items()}))
    return node.replace_inputs(*map(_prune_upstream_stages, node.inputs))

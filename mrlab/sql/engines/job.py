"""A query as a job for the scheduler: optimise the logical plan, insert exchanges and build the stages."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from mrlab.cluster.plan import Plan, Planner, PlannerContext
from mrlab.errors import UsageError
from mrlab.runtime.parallelism import get_default_task_count
from mrlab.runtime.task_failure import TaskFailure
from mrlab.runtime.tasks import Block
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.sql.binder.interfaces import BoundQuery
from mrlab.sql.datatypes import get_type_name
from mrlab.sql.engines.job_chain import plan_job_chain
from mrlab.sql.engines.stages import StageBuilder, insert_job_boundaries
from mrlab.sql.errors import OutOfMemory, format_suggestion
from mrlab.sql.optimiser.columns import prune_columns
from mrlab.sql.optimiser.estimates import Estimator
from mrlab.sql.optimiser.exchanges import ExchangePlanner
from mrlab.sql.optimiser.filters import find_join_keys, push_filters
from mrlab.sql.optimiser.join_order import order_joins
from mrlab.sql.plan_description import describe_plan
from mrlab.sql.plans import PlanNode, Scan
from mrlab.sql.results import QueryRun
from mrlab.sql.settings import MAX_STAGE_TASKS, Settings
from mrlab.sql.sources.base import TableSource
from mrlab.storage.formats.columns import find_column
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds
from mrlab.trace.events import Trace
from mrlab.trace.reasons import LossReason

PARTITION_BYTES = 64_000_000  # input bytes per task, which bounds the size of a join's partitions
MPP_QUERY_MEMORY_MULTIPLIER = 4  # The exchanges of an MPP query may total this multiple of `memory=`.


@dataclass(eq=False)
class QueryPlan(Plan):
    name: str
    seed: int
    code: Extent
    serializer: RecordSerializer
    query: str
    bound_query: BoundQuery
    sources: Mapping[str, TableSource]
    settings: Settings
    nodes: int
    job_builder: object = field(repr=False)

    def __post_init__(self) -> None:
        self.engine, self.run_type, settings = "sql", QueryRun, self.settings
        scans = [node for node in self.bound_query.plan.walk() if isinstance(node, Scan)]
        self._validate_table_options(scans)
        used_sources = {scan.table: self.sources[scan.table] for scan in scans}
        self.files = [file for source in used_sources.values() for file in source.files]
        self.size = sum(source.size for source in used_sources.values())
        # An MPP database partitions every table over all nodes, so every node runs every query.
        min_partitions = min(self.nodes, MAX_STAGE_TASKS) if settings.engine == "mpp" else 1
        self.partition_count = settings.partitions or max(min_partitions, _compute_task_count(self.size))
        splits = {
            table: source.get_splits(settings.splits or _compute_task_count(source.size))
            for table, source in used_sources.items()
        }
        self.stage_builder = StageBuilder(settings.engine, settings.memory_bytes, splits)
        self.estimator = Estimator(used_sources)
        layout: dict[str, tuple[int, str | None]] = {
            table: (len(table_splits), None) for table, table_splits in splits.items()
        }
        for table, source in used_sources.items() if settings.engine == "mpp" else ():
            key = self._get_partitioning_column(table)
            layout[table] = self.partition_count if key is not None else 1, key
            self.stage_builder.add_load_stage(table, source.schema, key, self.partition_count)
        distributed_plan = ExchangePlanner(
            settings, self.estimator, self.partition_count, layout
        ).plan_exchanges(self.optimise_plan())
        self.physical_plan = self._assign_operator_ids(
            insert_job_boundaries(distributed_plan.node)
            if settings.engine == "mapreduce"
            else distributed_plan.node
        )
        self.stage_builder.build_stage(
            self.physical_plan,
            distributed_plan.task_count,
            None,
            tuple(column.id for column in self.bound_query.columns),
        )

    def optimise_plan(self) -> PlanNode:
        """Return the logical plan after applying the enabled optimiser rules."""
        plan, is_rule_enabled = self.bound_query.plan, self.settings.is_rule_enabled
        plan = push_filters(plan) if is_rule_enabled("push_filters") else find_join_keys(plan)
        if is_rule_enabled("reorder_joins"):
            plan = order_joins(plan, self.estimator)
        if is_rule_enabled("prune_columns"):
            plan = prune_columns(plan, {column.id for column in self.bound_query.columns})
        return plan

    def plan_stages(self, job: PlannerContext) -> Planner:
        """Return the planner for `job`: one MapReduce job at a time, or else the loads and then the query."""
        if self.settings.engine == "mapreduce":
            return plan_job_chain(job, self.stage_builder.stages)
        loads = list(self.stage_builder.load_stages.values())
        return filter(None, [loads, self.stage_builder.stages[len(loads) :]])

    def handle_task_output(self, job: PlannerContext, task: str, block: Block) -> None:
        """Raise JobFailed if the in-memory outputs of the MPP `job` exceed the query's limit."""
        if self.settings.engine == "mpp":
            buffered_bytes = sum(
                output.counters.get("MEMORY_BYTES_HELD", 0) for output in job.outputs.values()
            )
            if buffered_bytes > (limit := MPP_QUERY_MEMORY_MULTIPLIER * self.settings.memory_bytes):
                raise TaskFailure.from_exception(OutOfMemory.make_mpp_error("The query", limit)).to_error()

    def handle_task_losses(
        self, job: PlannerContext, tasks: Mapping[str, LossReason]
    ) -> tuple[list[str], LossReason] | None:
        """After `tasks` of `job` are lost, return the tasks that an MPP restart reruns, and the reason.

        MapReduce and dataflow return None, because they rerun only the lost tasks.
        """
        if self.settings.engine != "mpp":
            return None
        task, reason = next(iter(tasks.items()))
        is_loading = task.startswith("load")
        stages = [stage for stage in self.stage_builder.stages if stage.name.startswith("load") == is_loading]
        job.record_event(
            event_kinds.RESTART, what="load" if is_loading else "query", after=task, reason=reason
        )
        return [task.name for stage in stages for task in stage.tasks], LossReason.QUERY_RESTARTED

    def get_stage_sizes(self) -> dict[str, int]:
        """Return the task count of each stage."""
        return {stage.name: len(stage.tasks) for stage in self.stage_builder.stages}

    def get_job_counters(self, trace: Trace) -> dict[str, int]:
        """Return the nonzero counts of MapReduce jobs and of the restarts in `trace`."""
        counters = {
            "QUERY_RESTARTS": len(trace.select("restart")),
            "MAPREDUCE_JOBS": self.stage_builder.job_count,
        }
        return {name: count for name, count in counters.items() if count}

    def describe_settings(self) -> dict[str, Any]:
        """Return the settings, the plans and the stages as JSON values for the trace."""
        return asdict(self.settings) | {
            "without": list(self.settings.without),
            "partitions": self.partition_count,
            "query": self.query,
            "columns": self.bound_query.names,
            "types": [get_type_name(column.type) for column in self.bound_query.columns],
            "written": describe_plan(self.bound_query.plan),
            "optimised": describe_plan(self.physical_plan, self.estimator),
            "stages": {
                name: attributes | {"tasks": self.get_stage_sizes()[name]}
                for name, attributes in self.stage_builder.stage_attributes.items()
            },
        }

    def _assign_operator_ids(self, root: PlanNode) -> PlanNode:
        counter = itertools.count()

        def assign_id(node: PlanNode) -> PlanNode:
            operator_id = next(counter)
            return node.replace_inputs(*map(assign_id, node.inputs), operator_id=operator_id)

        return assign_id(root)

    def _get_partitioning_column(self, table: str) -> str | None:
        columns, configured = list(self.sources[table].schema), self.settings.partition_by.get(table)
        return (
            next(iter(columns), None)
            if configured is None
            else columns[find_column(str(configured), columns, table)]
        )

    def _validate_table_options(self, scans: list[Scan]) -> None:
        tables = [scan.table for scan in scans]
        names = [name.lower() for name in [*tables, *(scan.alias for scan in scans)]]
        forced = self.settings.join if isinstance(self.settings.join, Mapping) else {}
        unknown_names = [
            ("join", name) for name in forced if not isinstance(name, str) or name.lower() not in names
        ]
        for option, name in unknown_names + [
            ("partition_by", n) for n in self.settings.partition_by if n not in tables
        ]:
            hint = format_suggestion(str(name), tables, "query's tables")
            raise UsageError(f"{option}= names {name!r}, which the query does not read. {hint}")


def _compute_task_count(size: int) -> int:
    return min(MAX_STAGE_TASKS, max(get_default_task_count(size), size // PARTITION_BYTES))

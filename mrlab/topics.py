"""`mrlab.source`: the stable topic names by which lessons display engine source code.

Learners' copies of the lessons contain these names, so a topic is never renamed or removed.
When its code moves, change the right-hand side of its row.
"""

from collections.abc import Callable

from mrlab.errors import UsageError
from mrlab.validation import suggest_name
from mrlab.viz.source import Source, read_source
lazy from mrlab import pregel, serving
lazy from mrlab.dataflow import CopyingCollector, LinearCollector
lazy from mrlab.dataflow.region import Subtask
lazy from mrlab.dataflow.stages import StagePlanner
lazy from mrlab.joins import matching, routing
lazy from mrlab.joins.matching import merge_join
lazy from mrlab.mapreduce.map_task import MapTask
lazy from mrlab.mapreduce.reduce_task import ReduceTask
lazy from mrlab.pregel.algorithms import propagate_reachable_ids
lazy from mrlab.pregel.supersteps import SuperstepPlanner
lazy from mrlab.scheduler.policies import latest_finisher, nearest_first
lazy from mrlab.scheduler.state_machine import Scheduler
lazy from mrlab.scheduler.task_graph import TaskGraph
lazy from mrlab.serving.index import index_document
lazy from mrlab.serving.table import binary_search
lazy from mrlab.shuffle.merge import merge_in_passes
lazy from mrlab.sql.engines.job import QueryPlan
lazy from mrlab.sql.kernels.evaluation import Evaluator
lazy from mrlab.sql.optimiser.exchanges import ExchangePlanner
lazy from mrlab.storage.dfs import choose_rack_aware_node
lazy from mrlab.unix import stand_ins
lazy from mrlab.workflow import Workflow

# Each value is a function, so that a lookup imports only the engine that defines the topic.
TOPICS: dict[str, Callable[[], object]] = {
    "uniq": lambda: stand_ins.uniq,
    "external-sort": lambda: stand_ins.sort_externally,
    "map-task": lambda: MapTask.__call__,
    "reduce-task": lambda: ReduceTask.__call__,
    "spill": lambda: MapTask.spill_buffer,
    "multi-pass-merge": lambda: merge_in_passes,
    "replica-placement": lambda: choose_rack_aware_node,
    "task-placement": lambda: nearest_first,
    "node-loss": lambda: Scheduler._handle_node_lost,
    "speculation": lambda: latest_finisher,
    "reduce-side-join": lambda: merge_join,
    "step-invalidation": lambda: Workflow.get_run_reason,
    "hash-join": lambda: matching.probe_right_side,
    "map-side-merge-join": lambda: matching.merge_sorted_inputs,
    "hot-key-replication": lambda: routing.make_replicating_mapper,
    "inverted-index": lambda: index_document,
    "binary-search": lambda: binary_search,
    "stage-planning": lambda: StagePlanner.compile_partition,
    "backpressure": lambda: Subtask.send_records,
    "lineage-recovery": lambda: TaskGraph.update_required_tasks,
    "transitive-closure": lambda: propagate_reachable_ids,
    "checkpoint-recovery": lambda: SuperstepPlanner.handle_task_losses,
    "single-threaded-pagerank": lambda: pregel.pagerank_on_one_thread,
    "join-strategy": lambda: ExchangePlanner.choose_join_strategy,
    "row-evaluation": lambda: Evaluator.evaluate_row_by_row,
    "query-restart": lambda: QueryPlan.handle_task_losses,
    "copying-collector": lambda: CopyingCollector,
    "linear-collector": lambda: LinearCollector,
    "atomic-publish": lambda: serving.KeyValueStore.publish,
}


def source(topic: object) -> Source:
    """Return the source code for `topic`, which a notebook displays with syntax highlighting.

    `topic` is a key of `TOPICS`, such as "node-loss", or a function, class or module.
    Raises `UsageError` if the name is unknown or the object has no Python source.
    """
    if not isinstance(topic, str):
        return read_source(topic)
    if topic not in TOPICS:
        suggestion = suggest_name(topic, TOPICS)
        hint = f" Did you mean {suggestion!r}?" if suggestion else ""
        raise UsageError(f"Unknown topic {topic!r}.{hint} The topics are: {', '.join(sorted(TOPICS))}.")
    return read_source(TOPICS[topic]())

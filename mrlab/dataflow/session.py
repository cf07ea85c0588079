"""The driver state that a context keeps between actions, and job submission."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from mrlab.cluster.config import Cluster
from mrlab.cluster.job_builder import submit_plan
from mrlab.cluster.stages import PersistedBlock
from mrlab.dataflow.caching import CacheEntry
from mrlab.dataflow.call_site import CallSite, make_driver_error
from mrlab.dataflow.conf import Settings
from mrlab.dataflow.description import describe_operators
from mrlab.dataflow.environment import TaskEnvironment
from mrlab.dataflow.file_registry import FileRegistry
from mrlab.dataflow.lineage import (
    Dataset,
    Node,
    StorageState,
    find_materialized_datasets,
    get_live_parents,
    sort_topologically,
)
from mrlab.dataflow.plan import DataflowPlan, JobRequest
from mrlab.dataflow.run import DataflowRun
from mrlab.dataflow.sources import PICKLE_HEADER, PickleSplit, add_length_prefix
from mrlab.dataflow.task_body import ResultSink
from mrlab.dataflow.variables import Accumulator
from mrlab.errors import InputError, JobFailed, OutputError, UsageError
from mrlab.runtime.process_state import draw_job_seed
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.globbing import split_alternatives
from mrlab.storage.inputs import InputStager, make_write_error
from mrlab.storage.output import OutputCommitter, PartFile
from mrlab.storage.scratch_directory import ScratchDirectory
from mrlab.trace.run import Run


class Session:
    """The datasets, accumulators and cache entries of one context."""

    def __init__(self, cluster: Cluster, settings: Settings, app_name: str | None = None) -> None:
        self.cluster, self.settings, self.app_name = cluster, settings, app_name
        # Shared by all jobs, because each may read an earlier job's blocks.
        self.serializer = RecordSerializer()
        self.dataset_ids, self.variable_ids = count(), count()
        # Weak references: when an RDD is garbage-collected, its blocks and their files are deleted.
        self.datasets: WeakValueDictionary[int, Dataset] = WeakValueDictionary()
        self.accumulators: WeakValueDictionary[int, Accumulator] = WeakValueDictionary()
        self.cache_entries: list[CacheEntry] = []
        self.scratch = ScratchDirectory(cluster.storage)
        self.last_run: DataflowRun | None = None
        self.observers: list[Callable[[DataflowRun], object]] = []
        self.job_description: str | None = None
        self.local_properties: dict[str, str | None] = {}
        self.executor_variables: dict[str, str] = {}
        self.file_registry = FileRegistry(cluster.storage)
        self.stopped = False

    def create_dataset(self, is_internal: bool = False) -> Dataset:
        """Return a new dataset with the next RDD id and the current call site."""
        self.check_running()
        dataset = Dataset(next(self.dataset_ids), CallSite.capture(), is_internal)
        self.datasets[dataset.id] = dataset
        return dataset

    def check_running(self) -> None:
        """Raise `UsageError` if the context has been stopped."""
        if self.stopped:
            raise make_driver_error(
                UsageError, "This context has been stopped.", "Create a new context, and new RDDs from it."
            )

    def create_stager(self, encoding: str = "utf-8") -> InputStager:
        """Return a stager for input in `encoding`. Pass it to `seal_stager` after staging records."""
        stager = InputStager(self.cluster.storage, self.cluster.dfs, encoding)
        stager.serializer.merge_classes(self.serializer)
        return stager

    def seal_stager(self, stager: InputStager) -> None:
        """Seal `stager`, and register the classes of its records with the session's serializer."""
        stager.finish_staging()
        self.serializer.merge_classes(stager.serializer)

    def prepare_output(self, path: Any) -> OutputCommitter:
        """Return the committer for the output directory `path`. Raises `OutputError` if it exists."""
        destination = OutputCommitter.from_path(path, False, self.cluster.dfs)
        if destination.has_output():
            raise make_driver_error(
                OutputError,
                f"The output {destination.path} exists already, and a job never overwrites its output path.",
                "Pass a new directory, or remove this one first.",
            )
        destination.check_output_specs()
        return destination

    def run_job(
        self,
        node: Node | None,
        partitions: Sequence[int] = (),
        *,
        record_limit: int | None = None,
        sink: ResultSink | None = None,
        destination: OutputCommitter | None = None,
        phases: Sequence[Node] = (),
        listener: Callable[..., None] | None = None,
    ) -> DataflowRun:
        """Compute `partitions` of `node`, and `phases`, as one job. Return its Run, or raise `JobFailed`.

        The job stops early once the result has `record_limit` records. `sink` writes the result,
        `destination` commits it to a directory, and `listener` is called with each task's output.
        """
        self.check_running()
        lineage = sort_topologically([*phases, *filter(None, [node])], get_live_parents)
        self.cache_entries = [entry for entry in self.cache_entries if self._is_cached(entry)]
        storage_states = {ancestor.dataset: ancestor.dataset.storage_state for ancestor in lineage}
        operators = describe_operators(lineage)
        splits = [
            split
            for ancestor in lineage
            for split in storage_states[ancestor.dataset].checkpoint_splits or ancestor.splits or ()
        ]
        materialized = (
            frozenset()
            if self.cluster.faults or self.settings.pipelined
            else find_materialized_datasets(lineage)
        )
        environment = TaskEnvironment(
            dict(self.local_properties), self.executor_variables, self.file_registry.get_files()
        )
        request = JobRequest(
            node,
            partitions,
            storage_states,
            operators,
            splits,
            materialized,
            self.cache_entries,
            sink or ResultSink(),
            record_limit,
            phases,
            environment,
            self.file_registry,
        )
        action = CallSite.capture().operator
        name, seed = (
            self.job_description or (f"{self.app_name}: {action}" if self.app_name else action),
            draw_job_seed(),
        )
        plan = DataflowPlan(name, seed, self.serializer, request, self.settings, listener=listener)
        faults = [fault for fault in self.cluster.faults if _is_fault_applicable(fault.task_name, plan)]
        cluster = replace(self.cluster, faults=faults)
        try:
            run = submit_plan(plan, cluster, destination)
        except JobFailed as error:
            self.last_run = error.run
            raise
        assert isinstance(run, DataflowRun)
        run.trace.setup.notes += [
            f"{fault!r} hit nothing in this run." for fault in self.cluster.faults if fault not in faults
        ]
        self.last_run = run
        self._apply_job_results(plan, run)
        for observer in self.observers:
            observer(run)
        return run

    def remove_node_blocks(self, node: int) -> None:
        """Unregister every block on `node`, except those with a replica on another node."""
        for dataset in list(self.datasets.values()):
            if (state := dataset.storage_state).level.replication == 1:
                _set_blocks(
                    dataset, {i: persisted for i, persisted in state.blocks.items() if persisted.node != node}
                )

    def stop(self) -> None:
        """Unregister all blocks, and delete the session's files."""
        self.stopped = True
        for dataset in list(self.datasets.values()):
            dataset.storage_state = StorageState()
        self.scratch.remove_store()
        self.file_registry.release()

    def _is_cached(self, entry: CacheEntry) -> bool:
        return entry.rdd in self.datasets and entry.partition in self.datasets[entry.rdd].storage_state.blocks

    def _apply_job_results(self, plan: DataflowPlan, run: Run) -> None:
        for accumulator_updates in plan.get_accumulator_updates():
            for accumulator_id, total in accumulator_updates.items():
                if (accumulator := self.accumulators.get(accumulator_id)) is not None:
                    accumulator.add(total)
        for stage, blocks in plan.persisted_blocks.items():
            if stage.kind == "checkpoint":
                self._commit_checkpoint(stage.node.dataset, list(blocks.values()))
            else:
                _set_blocks(stage.node.dataset, blocks)
        for entry in plan.evicted:
            if dataset := self.datasets.get(entry.rdd):
                _evict_partition(dataset, entry.partition)
        self.cache_entries = plan.cache_entries
        plan.persisted_blocks.clear()
        for crash in run.trace.select("crash"):
            self.remove_node_blocks(crash.node or 0)

    def _commit_checkpoint(self, dataset: Dataset, blocks: list[PersistedBlock]) -> None:
        """Commit `blocks` to the checkpoint directory of `dataset`, which truncates its lineage."""
        committer = OutputCommitter.from_path(
            dataset.storage_state.checkpoint_directory or "", False, self.cluster.dfs
        )
        parts = [
            PartFile(f"part-{i:05d}", f"part-{i:05d}", persisted.node) for i, persisted in enumerate(blocks)
        ]
        with ExitStack() as cleanup:
            staging = ScratchDirectory(self.cluster.storage)
            store = staging()
            cleanup.callback(staging.remove_store)
            try:
                for part, persisted in zip(parts, blocks, strict=True):
                    with store.create_file(part.scratch_name) as stream:
                        stream.write(PICKLE_HEADER)
                        stream.writelines(
                            add_length_prefix(frame.extent.read_bytes())
                            for frame in persisted.block.content.frame_lists[0]
                        )
                committer.commit_job(store, parts, list(range(self.cluster.nodes)), self.cluster.racks)
            except OSError as error:
                raise make_write_error(error, f"The checkpoint {committer.path}") from None
        files = self.find_files(committer.path) if parts else []
        dataset.storage_state = replace(
            dataset.storage_state, checkpoint_splits=[PickleSplit(file, True) for file in files]
        )

    def find_files(self, paths: Any) -> list[Any]:
        """Return the files of `paths`: a file, a directory or a glob, or several separated by commas.

        Raises `InputError` if one matches no file, and `UsageError` if `paths` is not a path.
        """
        self.check_running()
        if not isinstance(paths, str | bytes | os.PathLike):
            hint = 'To read several, join their names with commas: ",".join(map(str, paths))'
            raise make_driver_error(
                UsageError, f"The input must be a path, not a {type(paths).__name__}.", hint
            )
        text = os.fsdecode(paths)
        patterns = [text] if os.path.exists(re.sub("^file:(//)?", "", text)) else split_alternatives(text)
        try:
            return [
                source.file for path in patterns for source in self.create_stager().stage_input(path, None)
            ]
        except InputError as error:
            raise CallSite.capture().attach_location(error) from None


def _set_blocks(dataset: Dataset, blocks: dict[int, PersistedBlock]) -> None:
    state = dataset.storage_state
    checksums = {
        **state.lost_checksums,
        **{index: persisted.block.checksum for index, persisted in state.blocks.items()},
    }
    lost_checksums = {index: checksum for index, checksum in checksums.items() if index not in blocks}
    dataset.storage_state = replace(state, blocks=blocks, lost_checksums=lost_checksums)


def _evict_partition(dataset: Dataset, partition: int) -> None:
    """Move `partition` to the node's disk if the storage level allows it, or else drop it."""
    blocks = dict(dataset.storage_state.blocks)
    persisted = blocks.pop(partition)
    if dataset.storage_state.level.useDisk:
        on_disk = replace(persisted.block.content, on_disk=True)
        blocks[partition] = replace(persisted, block=replace(persisted.block, content=on_disk))
    _set_blocks(dataset, blocks)


def _is_fault_applicable(task: str | None, plan: DataflowPlan) -> bool:
    """Return False if `task` is a dataflow task name that `plan` may not run.

    A context's faults apply to all its actions, and not every action has the task that a fault names.
    """
    task_match = re.fullmatch(r"((?:stage|region)\d+)-(\d+)", task or "")
    if not task_match:
        return True
    required_stages = plan.target_stages[
        : next(
            (i for i, stage in enumerate(plan.target_stages) if stage.kind == "result"),
            len(plan.target_stages),
        )
        + 1
    ]
    return any(
        plan.stage_names[stage] == task_match[1] and int(task_match[2]) < len(stage.partitions)
        for stage in plan.stage_planner.get_ancestors(required_stages)
    )

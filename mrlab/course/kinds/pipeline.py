"""Exercises whose answer is a multi-job pipeline, from logs to a served table."""

import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrlab.cluster.config import Cluster
from mrlab.cluster.costs import Costs
from mrlab.cluster.faults import Chaos
from mrlab.cluster.workload import Workload
from mrlab.course import mistakes
from mrlab.course.billing import Bill, bill, get_fetch_events
from mrlab.course.kinds.base import Kind, get_check_metadata, set_check_metadata, take_cluster
from mrlab.course.model import Case, Mistake, Outcome, Variation
from mrlab.errors import InputError, OutputError
from mrlab.storage.dfs import FileSystem
from mrlab.trace.run import Run

NODE_COUNT = 6
COSTS = Costs(task_startup=1, record=0.005)  # High per record, because the input is scaled down.
OTHER_CLUSTER = Mistake(
    "other-cluster",
    "A job or a context was not given the cluster, so it has another filesystem than the rest of the night's "
    "work. Give each one `cluster=cluster`.",
)


class Pipeline(Kind):
    """The answer is `program(logs, folder, cluster)`, which may use any engines. An input is a list of lines.

    The lines are stored at `logs` in the cluster's filesystem. The program builds a table in the directory
    `folder`, and the result is what a store serves after publishing it.
    """

    parts = ("program",)
    max_shrink_attempts = 6

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        from mrlab import FileSystem, serving

        filesystem = FileSystem(nodes=NODE_COUNT)
        blocks = options.pop("blocks", 1)
        filesystem.put("logs/today.log", data, block_size=1 + sum(len(line) + 1 for line in data) // blocks)
        cluster = take_cluster({"nodes": NODE_COUNT, "costs": COSTS, "dfs": filesystem} | options)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, bill() as job_bill:
            output_directory, store = Path(scratch, "table"), serving.KeyValueStore(Path(scratch, "store"))
            try:
                options["program"]("dfs://logs", output_directory, cluster)
            except InputError as error:
                if _used_other_filesystem(error, filesystem) or any(
                    _ran_on_other_cluster(run, cluster) for run in job_bill.runs
                ):
                    error.code, error.hint = OTHER_CLUSTER.name, ""  # the original hint would mislead
                raise
            if not output_directory.exists() or not job_bill.runs:
                raise OutputError(
                    "No table was built.", hint="End with serving.build_table(..., output=folder)."
                )
            store.publish(output_directory)
            served = dict(store.snapshot().pairs())
        reason = _find_bypass_reason(job_bill, cluster, served)
        set_check_metadata(
            job_bill.longest, seconds=job_bill.seconds, bytes=job_bill.shuffled_bytes, bypass=reason
        )
        return served, job_bill.longest

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        """Few, as each runs several jobs. The second varies two settings, which `diagnose` separates."""
        baseline = Variation("plainly")
        return [
            baseline,
            Variation("on more blocks, in another process", mistakes.VALUE_ORDER, {"blocks": 3}, hash_seed=1),
            baseline.but("under faults", mistakes.SIDE_EFFECT, faults=[Chaos()]),
        ]

    def diagnose(self, case: Case) -> Mistake | None:
        if case.variation.hash_seed and case.is_correct(case.rerun(replace(case.variation, hash_seed=0))):
            return mistakes.HASH_ORDER
        return (mistakes.MISTAKES_BY_ERROR_CODE | {OTHER_CLUSTER.name: OTHER_CLUSTER}).get(
            case.outcome.error_code
        )

    def bypassed(self, outcome: Outcome, parts: Collection[str]) -> str | None:
        return get_check_metadata(outcome.run).get("bypass")


def _ran_on_other_cluster(run: Run, cluster: Cluster) -> bool:
    run_cluster = run.replay.cluster if isinstance(run.replay, Workload) else cluster
    return (run_cluster.dfs, run_cluster.faults, run_cluster.costs) != (
        cluster.dfs,
        cluster.faults,
        cluster.costs,
    )


def _used_other_filesystem(error: InputError, filesystem: FileSystem) -> bool:
    """Return whether `error` reports a missing path that exists in `filesystem`."""
    try:
        return bool(error.path and filesystem.find(error.path))
    except InputError:
        return False


def _find_bypass_reason(job_bill: Bill, cluster: Cluster, served: dict[Any, Any]) -> str | None:
    for run in job_bill.runs:
        if _ran_on_other_cluster(run, cluster):
            return f"The job `{run.trace.setup.name}` ran on another cluster. Give it `cluster=cluster`."
    if not any(run.trace.setup.blocks for run in job_bill.runs):
        return "No job read the logs from the filesystem."
    # One shuffle cleans and one builds the table. Without a third, the last job must do the counting.
    shuffle_count = sum(len({event.stage for event in get_fetch_events(run)}) for run in job_bill.runs)
    item_count = sum(len(value) for value in served.values() if isinstance(value, Collection))
    if shuffle_count < 3 and job_bill.runs[-1].counters["MAP_OUTPUT_RECORDS"] <= item_count:
        return "The table's contents were worked out in the driver."
    return None

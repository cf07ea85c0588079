"""The Run of an action."""

import statistics
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mrlab.errors import UsageError
from mrlab.formatting import pluralize_noun
from mrlab.trace import event_kinds
from mrlab.trace.explanation import Explanation
from mrlab.trace.reasons import StartReason
from mrlab.trace.run import Run


class DataflowRun(Run):
    """The Run of an action. `output` is what the result tasks returned: for `count()`, one number each."""

    def computed(self, again: bool = False) -> list[tuple[str, int, int]]:
        """Return (operator, RDD id, partition) for each partition of a finished attempt, in time order.

        With `again=True`, return only the recomputations of lost or invalidated partitions.
        """
        start_reasons = {
            (event.task, event.attempt): event.detail["why"] for event in self.trace.select(event_kinds.START)
        }
        finished = {(event.task, event.attempt) for event in self.trace.select("finish")}
        return [
            (event.detail["operator"], event.detail["rdd"], event.detail["partition"])
            for event in self.trace.select(event_kinds.OPERATOR)
            if (event.task, event.attempt) in finished
            and (not again or start_reasons[event.task, event.attempt] == StartReason.RERUN)
        ]

    def stages(self) -> list[str]:
        """Return one line per stage: its task count, whether it was skipped, its operators and its sink."""
        settings, skipped_stages = self.trace.setup.settings, self._find_skipped_stages()
        names = {operator["rdd"]: operator["operator"] for operator in settings["operators"]}
        lines = []
        for stage in (
            operator for operator in settings["stages"] if operator["name"] in self.trace.setup.stages
        ):
            chain = " → ".join(
                [*(names[rdd] for rdd in stage["operators"]), f"[{stage['edge'] or stage['kind']}]"]
            )
            task_count = self.trace.setup.stages[stage["name"]]
            skipped = ", skipped" if stage["name"] in skipped_stages else ""
            lines.append(
                f"{stage['name']} ({task_count} {pluralize_noun('task', task_count)}{skipped}): {chain}"
            )
        return lines

    def _find_skipped_stages(self) -> set[str]:
        """Return the names of the stages in which no attempt started."""
        return self.trace.setup.stages.keys() - {event.stage for event in self.trace.select("start")}

    def records(self, step: Any, task: str | None = None, *, sample: bool = False) -> list[Any]:
        """Return the output of the operator `step`, an RDD or a name, or the data at "spill" or "merge".

        `task` selects one task. Raises `UsageError` if `step` is unknown or ambiguous, or if the trace has
        only a sample of the records and `sample` is False.
        """
        if step in ("spill", "merge"):
            return super().records(step, task, sample=sample)
        operators = self.trace.setup.settings["operators"]
        identifier = step if isinstance(step, str) else step.id()
        rdds = [
            operator["rdd"]
            for operator in operators
            if identifier in (operator["rdd"], operator["operator"], operator["name"])
        ]
        if len(rdds) != 1:
            operator_names = ", ".join(operator["operator"] for operator in operators[:20])
            raise UsageError(
                f"{step!r} must name exactly one of this run's operators ({operator_names}). Pass the RDD."
            )
        committed_attempts = self.trace.get_successful_attempts()
        events = [
            event
            for event in self.trace.select(event_kinds.OPERATOR, task=task)
            if committed_attempts.get(event.task or "") == event.attempt
        ]
        latest_events = {
            event.detail["partition"]: event for event in events if event.detail["rdd"] == rdds[0]
        }
        if not sample and any(
            len(event.data.get("records", ())) < event.records for event in latest_events.values()
        ):
            raise UsageError(
                "The trace does not contain all of these records. Pass sample=True for the first few."
            )
        return [
            record
            for index in sorted(latest_events)
            for record in latest_events[index].data.get("records", ())
        ]

    def explain(self) -> str:
        """Return the general explanation of the run, followed by its stages, shuffles, spills and skew."""
        if not self.trace.select("start"):
            return Explanation("The RDD has no partitions, so there was nothing to run.")
        return Explanation("\n\n".join([super().explain(), *self._explain_dataflow()]))

    def _explain_dataflow(self) -> Iterator[str]:
        trace, counters = self.trace, self.counters
        stages = self.stages()
        yield "\n".join(["Its stages:", *stages[:12], *[f"and {len(stages) - 12} more"] * (len(stages) > 12)])
        if self._find_skipped_stages() and not self.failure:
            yield (
                "A stage is skipped when an earlier action has stored its output, or that of a later stage."
            )
        if counters["SHUFFLE_RECORDS"]:
            yield (
                f"{counters['SHUFFLE_RECORDS']:,} records ({counters['SHUFFLE_WRITE_BYTES']:,} bytes) "
                "were written to local disks for shuffles."
            )
        if counters["SPILLED_RECORDS"]:
            yield (
                "An operator exceeded its buffer and spilled to disk. Try more partitions, or a larger "
                "buffer_size."
            )
        if recomputed := self.computed(again=True):
            yield (
                f"Lost partitions were recomputed from the lineage, {len(recomputed):,} in total. "
                "A checkpoint truncates the lineage."
            )
        if evicted := trace.select("evict"):
            yield (
                f"{len(evicted):,} cached partitions did not fit in memory. Try MEMORY_AND_DISK, or "
                "unpersist()."
            )
        yield from self._explain_skew()

    def _explain_skew(self) -> Iterator[str]:
        committed_attempts, record_counts = (
            self.trace.get_successful_attempts(),
            dict[str | None, Counter[str | None]](),
        )
        for event in self.trace.select("shuffle"):
            if committed_attempts.get(event.task or "") == event.attempt:
                record_counts.setdefault(event.stage, Counter())[event.task] += event.records
        for stage, counts_by_task in record_counts.items():
            (task, max_count), *others = counts_by_task.most_common()
            if others and max_count > max(
                100, 3 * statistics.median(record_count for _, record_count in others)
            ):
                yield (
                    f"{stage} is skewed: {task} fetched {max_count:,} of its "
                    f"{counts_by_task.total():,} records. "
                    "If the cause is a hot key, try reduceByKey instead of groupByKey, or broadcastJoin "
                    "instead of join."
                )

"""The text of `Run.explain()`. Every sentence is derived from the trace."""

import reprlib
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping

from mrlab.formatting import format_count, format_fixed_duration
from mrlab.trace import event_kinds
from mrlab.trace.events import AnyEvent, Span, Trace, get_loss_reason
from mrlab.trace.reasons import LossReason, StartReason
from mrlab.trace.usage import compute_usage

SKEW_HINTS = {
    "mapreduce": "a combiner, or salt that key and aggregate the partial results in a second job",
    "sql": "a broadcast join, or filter that key out and process it separately",
    "join": 'strategy="skewed", "sharded" or "hot_split", or a map-side join',
}
KILL_DESCRIPTIONS: dict[LossReason | None, str] = {
    LossReason.PREEMPTED: "preempted",
    LossReason.NODE_LOST: "node lost",
    LossReason.DUPLICATE_FINISHED: "another attempt finished first",
    LossReason.FETCH_FAILED: "fetch failed",
    LossReason.INPUT_CHANGED: "input changed",
    LossReason.QUERY_RESTARTED: "query restarted",
    LossReason.JOB_ENDED: "still running when the job ended",
}


class Explanation(str):
    """Text that a notebook shows as paragraphs, and not as a quoted string."""

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(paragraph, 110) if "\n" not in paragraph else paragraph
            for paragraph in self.split("\n\n")
        )


def explain(trace: Trace, counters: Mapping[str, int], failure: str | None) -> Explanation:
    """Return paragraphs on the critical path, stragglers, skew, crashes and data costs in `trace`.

    `counters` are the run's counters, and `failure` is its error message if it failed.
    """
    analyzer = TraceAnalyzer(trace)
    paragraphs = [
        f"The job failed after {format_fixed_duration(trace.events[-1].time)}.\n{failure}"
        if failure
        else analyzer.describe_critical_path(),
        *analyzer.describe_stragglers(),
        *analyzer.describe_skew(),
        *analyzer.describe_crashes(),
        *analyzer.describe_speculation(),
        *analyzer.describe_wasted_time(),
        *_describe_data_costs(trace, counters),
        *trace.setup.notes,
    ]
    return Explanation("\n\n".join(paragraphs))


class TraceAnalyzer:
    """Each `describe_*` method produces the paragraphs on one aspect of a run's performance."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.spans = trace, trace.spans()
        successful_attempts = trace.get_successful_attempts()
        self.successful_spans: defaultdict[str, list[Span]] = defaultdict(list)  # by stage
        for span in self.spans:
            if successful_attempts.get(span.start.task or "") == span.start.attempt:
                self.successful_spans[span.start.stage or ""].append(span)
        self.inputs: dict[str | None, AnyEvent] = {
            event.task: event
            for event in trace.select("split", "reduce")
            if successful_attempts.get(event.task or "") == event.attempt
        }

    def describe_critical_path(self) -> str:
        """Walk back from the last task to finish, to the latest earlier task of each other stage."""
        chain: list[Span] = []
        stages: set[str | None] = set()
        for span in sorted(
            (s for spans in self.successful_spans.values() for s in spans), key=lambda s: -s.end.time
        ):
            if not chain or (span.end.time <= chain[-1].start.time and span.start.stage not in stages):
                chain.append(span)
                stages.add(span.start.stage)
        path = ", then ".join(
            f"{span.start.task} (node {span.start.node}, "
            f"{format_fixed_duration(span.start.time)} to {format_fixed_duration(span.end.time)})"
            for span in reversed(chain[:6])
        )
        text = (
            f"The job took {format_fixed_duration(self.trace.events[-1].time)} "
            f"on the {self.trace.setup.clock} clock. "
        )
        text += (
            f"Its critical path, the tasks that determined its duration, is {'… ' * (len(chain) > 6)}{path}."
        )
        setup = self.trace.setup
        stage, tasks = max(setup.stages.items(), key=lambda item: item[1], default=("", 0))
        if tasks > (slots := setup.nodes * setup.slots):
            text += (
                f" The {tasks:,} {stage} tasks ran in waves on {format_count(slots, 'slot')}, so more "
                "nodes would help."
            )
        return text

    def describe_stragglers(self) -> Iterator[str]:
        for event in {event.node: event for event in self.trace.select(event_kinds.STRAGGLER)}.values():
            affected_spans = [
                span for span in self.spans if span.start.node == event.node and span.end.time > event.time
            ]
            if not affected_spans or event.detail["slowdown"] == 1:
                continue
            slowest_span = max(affected_spans, key=lambda span: span.duration)
            text = (
                f"Node {event.node} was a slow node, a straggler: it took "
                f"{event.detail['slowdown']:g} times as long for the same work"
            )
            text += f", and ran {slowest_span.start.task} for {format_fixed_duration(slowest_span.duration)}."
            if slowest_span.end.kind == "finish" and not self._get_speculation_events(slowest_span):
                speculation_enabled = self.trace.setup.cluster.get("speculation")
                text += (
                    " No speculative attempt was launched: that requires a free slot, a finished task to "
                    "compare with, and an expected time saving."
                    if speculation_enabled
                    else " Try speculation=True: a speculative attempt on another node might finish first."
                )
            yield text

    def describe_skew(self) -> Iterator[str]:
        for stage, spans in self.successful_spans.items():
            largest_span = max(spans, key=self._get_input_record_count)
            if len(spans) < 2 or not self._is_skewed(largest_span):
                continue
            task, record_count, total = (
                largest_span.start.task,
                self._get_input_record_count(largest_span),
                sum(map(self._get_input_record_count, spans)),
            )
            text = f"The {stage} stage is skewed: {task} got {record_count:,} of its {total:,} records"
            heavy_keys = self.inputs[task].data.get("heavy", [])
            if heavy_keys and heavy_keys[0][1] * 2 > record_count:
                yield (
                    f"{text}, and {heavy_keys[0][1]:,} of them belong to one hot key, "
                    f"{reprlib.repr(heavy_keys[0][0])}. "
                    "All of a key's values go to one reducer, so neither more reducers nor a "
                    "speculative attempt can help. "
                    f"Try {SKEW_HINTS.get(self.trace.setup.engine, SKEW_HINTS['mapreduce'])}."
                )
            elif self.inputs[task].kind == "reduce":
                yield f"{text}. No single key dominates, so try another partitioner."
            else:
                yield f"{text}. Try more splits, or a splittable file format."

    def describe_crashes(self) -> Iterator[str]:
        for crash in self.trace.select(event_kinds.CRASH):
            text = f"Node {crash.node} crashed at {format_fixed_duration(crash.time)}"
            node_lost_events = [event for event in self.trace.select("dead") if event.node == crash.node]
            text += (
                f", and was declared lost at {format_fixed_duration(node_lost_events[0].time)}."
                if node_lost_events
                else "."
            )
            running = [
                s.start.task
                for s in self.spans
                if s.start.node == crash.node and s.end.kind == "kill" and s.end.time >= crash.time
            ]
            lost = [
                e.task
                for e in self.trace.select(event_kinds.LOSE)
                if e.node == crash.node and e.detail["reason"] != LossReason.INPUT_CHANGED
            ]
            if running:
                text += f" It was running {_format_task_list(running)}."
            if lost:
                text += (
                    f" The finished output of {_format_task_list(lost)} was stored only there, and was lost."
                )
            yield text if running or lost else f"{text} The crash hit nothing that the job still needed."
        if replications := self.trace.select("replicate"):
            yield (
                f"The filesystem created {format_count(len(replications), 'new replica')} to replace "
                "lost or corrupt ones."
            )
        if changed := [
            e.task
            for e in self.trace.select(event_kinds.LOSE)
            if e.detail["reason"] == LossReason.INPUT_CHANGED
        ]:
            yield (
                f"A recomputed task produced different output, so {_format_task_list(changed)} "
                "had to run again too. Make the code deterministic to avoid that."
            )

    def describe_speculation(self) -> Iterator[str]:
        speculative_spans = [
            span for span in self.spans if span.start.detail["why"] == StartReason.SPECULATIVE
        ]
        for speculative_span in speculative_spans[:3]:
            task, node = speculative_span.start.task, speculative_span.start.node
            if speculative_span.end.kind == "finish":
                yield (
                    f"A speculative attempt of {task} on node {node} finished first, at "
                    f"{format_fixed_duration(speculative_span.end.time)}."
                )
            else:
                cause = (
                    ": it had the same input, and started later"
                    if get_loss_reason(speculative_span.end) == LossReason.DUPLICATE_FINISHED
                    else ""
                )
                yield f"A speculative attempt of {task} on node {node} did not help{cause}."
        if len(speculative_spans) > 3:
            yield (
                f"In all, {sum(span.end.kind == 'finish' for span in speculative_spans)} "
                f"of {len(speculative_spans)} "
                "speculative attempts finished first."
            )

    def describe_wasted_time(self) -> Iterator[str]:
        usage = compute_usage(self.trace)
        if usage.services:
            yield f"With its services, the cluster was busy for {usage.utilisation:.0%} of its time."
        if usage.wasted:
            successful_attempts = self.trace.get_successful_attempts()
            tasks_by_outcome: defaultdict[str, list[str | None]] = defaultdict(list)
            for end in (
                span.end
                for span in self.spans
                if successful_attempts.get(span.end.task or "") != span.end.attempt
            ):
                reason = get_loss_reason(end)
                kill_description = KILL_DESCRIPTIONS.get(reason, f"killed by a {reason}")
                tasks_by_outcome[
                    {"finish": "finished, and later lost", "fail": "failed"}.get(end.kind, kill_description)
                ].append(end.task)
            wasted_fraction = usage.wasted / (usage.wasted + usage.useful)
            task_lists = "; ".join(
                f"{_format_task_list(tasks)} ({outcome})" for outcome, tasks in tasks_by_outcome.items()
            )
            yield (
                f"{format_fixed_duration(usage.wasted)} of task time, "
                f"{wasted_fraction:.0%} of the total, was wasted on "
                f"attempts of {task_lists}."
            )

    def _get_speculation_events(self, span: Span) -> list[AnyEvent]:
        return self.trace.select("speculation", task=span.start.task)

    def _get_input_record_count(self, span: Span) -> int:
        event = self.inputs.get(span.start.task)
        return int(
            event.detail["input"] if event and event.kind == "reduce" else event.records if event else 0
        )

    def _is_skewed(self, span: Span) -> bool:
        """Return whether `span` both read far more records and ran longer than its stage's median."""
        others = [other for other in self.successful_spans[span.start.stage or ""] if other is not span]
        record_counts = [self._get_input_record_count(other) for other in others]
        is_slower = span.duration > 1.2 * statistics.median(other.duration for other in others)
        return is_slower and self._get_input_record_count(span) > max(
            100, 2 * statistics.median(record_counts)
        )


def _describe_data_costs(trace: Trace, counters: Mapping[str, int]) -> Iterator[str]:
    mapped, groups = counters["MAP_OUTPUT_RECORDS"], counters["REDUCE_INPUT_GROUPS"]
    shuffled = counters["REDUCE_INPUT_RECORDS"]
    if counters["COMBINE_INPUT_RECORDS"] and shuffled < mapped:
        yield f"The combiner reduced the {mapped:,} mapped pairs to {shuffled:,}."
    elif (
        groups
        and mapped > 5 * groups
        and not counters["COMBINE_INPUT_RECORDS"]
        and trace.setup.engine not in ("join", "sql")
    ):
        yield (
            f"All {mapped:,} pairs crossed the shuffle, for {format_count(groups, 'key')}. If partial "
            "results can be merged, try a combiner."
        )
    if intermediate_merges := [
        event for event in trace.select(event_kinds.MERGE) if not event.detail["final"]
    ]:
        yield (
            "There were more sorted runs than merge_factor allows in one merge, which cost "
            f"{format_count(len(intermediate_merges), 'extra pass')} over the disk. "
            "Try a bigger buffer or merge_factor."
        )
    local_count, remote_count = (
        counters["DATA_LOCAL_MAPS"],
        counters["RACK_LOCAL_MAPS"] + counters["OTHER_LOCAL_MAPS"],
    )
    if local_count or remote_count:
        yield f"{local_count:,} of {local_count + remote_count:,} map attempts read their input locally."
    if skipped := counters["MAP_SKIPPED_RECORDS"] + counters["REDUCE_SKIPPED_GROUPS"]:
        yield f'{format_count(skipped, "bad record")} had to be skipped. run.records("skip") lists them.'


def _format_task_list(tasks: list[str | None]) -> str:
    names = [str(task) for task in dict.fromkeys(tasks)]
    return ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3:,} more"

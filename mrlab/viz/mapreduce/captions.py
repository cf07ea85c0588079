"""The phases of a MapReduce run, and the captions of the events inside its attempts."""

from collections import Counter
from pathlib import PurePath

from mrlab.formatting import format_count, format_duration, format_size
from mrlab.trace.details import MergeDetail, ShuffleDetail
from mrlab.trace.events import AnyEvent, Event, Trace
from mrlab.trace.identifiers import qualify_name, split_qualified_name
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.formatting import format_repr, format_values, join_names
from mrlab.viz.mapreduce.calls import UserCall, split_into_calls
from mrlab.viz.mapreduce.records import RecordView
from mrlab.viz.mapreduce.volumes import VolumeView
from mrlab.viz.scene import Scene
from mrlab.viz.steps import MAX_UNSAMPLED_EVENTS, StepSequence

PHASES = ("sample", "split", "map", "combine", "spill", "merge", "shuffle", "sort", "reduce", "output")
MAX_RECORDS, MAX_TASKS = 200, 24  # a larger run is drawn as bars, not as records


class MapReduceCaptionFormatter(CaptionFormatter):
    EMIT_VERB = "yielded"
    COMBINER_ACTION = "ran on each key's values"

    def __init__(self, trace: Trace, hide_future: bool = False) -> None:
        super().__init__(trace, hide_future)
        self.has_no_reducer = self.setup.settings.get("reducer", "unknown") is None
        self.is_small = self._is_small_run()
        self.calls = split_into_calls(trace) if self.is_small else {}

    def _is_small_run(self) -> bool:
        if sum(self.setup.stages.values()) > MAX_TASKS or len(self.trace) > MAX_UNSAMPLED_EVENTS:
            return False
        events = self.trace.select("split", "map", "reduce")
        record_counts: Counter[tuple[str, int | None]] = Counter()
        for event in events:
            record_counts[event.kind, event.attempt] += event.records
        return max(record_counts.values(), default=0) <= MAX_RECORDS and all(
            len(event.data.get("records", ())) >= event.records for event in events
        )

    def get_phases(self) -> list[str]:
        return list(PHASES)

    def get_phase(self, event: AnyEvent) -> str:
        if event.kind in ("commit", "success"):
            return "output"
        if event.kind == "merge" and event.stage == "reduce":
            return "sort"
        return event.kind if event.kind in PHASES else ""

    def get_phase_aliases(self) -> dict[str, str]:
        return {"merge": "sort", "fetch": "shuffle"}

    def build_data_view(self, sequence: StepSequence) -> Scene:
        return RecordView(sequence, self.calls).scene if self.is_small else VolumeView(sequence).scene

    def format_summary(self) -> str:
        maps, reducers = (self.setup.stages.get(stage, 0) for stage in ("map", "reduce"))
        return (
            f"{format_count(maps, 'map')}, {format_count(reducers, 'reducer') if reducers else 'no reducer'}"
        )

    def format_initial_caption(self) -> str:
        splits = format_count(self.setup.stages.get("map", 0), "split")
        return f"The input is divided into {splits}, one for each map task. Nothing has run yet."

    def format_captions(self, event: AnyEvent) -> list[str]:
        calls = self.calls.get(id(event))
        if not calls:
            return [self.format_caption(event)]
        if event.kind == "reduce":
            return [self._format_reduce_call(event, call) for call in calls]
        captions = [self._format_map_call(event, call) for call in calls]
        captions[-1] += " Now the buffer is full." * bool(event.kind == "map" and event.detail.get("full"))
        return captions

    def _format_map_call(self, event: AnyEvent, call: UserCall) -> str:
        output, record = format_values(call.records) or "nothing", format_repr(call.argument, 48)
        if call.input_index is None:
            return f"{event.task}'s mapper yielded {output} during setup or cleanup."
        if call.resumed:
            return f"{event.task}'s mapper continued with {record}, and yielded {output}."
        return f"{event.task}'s mapper got {record} and yielded {output}."

    def _format_reduce_call(self, event: AnyEvent, call: UserCall) -> str:
        output = format_values(call.records, max_count=4) or "nothing"
        if call.input_index is None:
            return f"{event.task}'s reducer yielded {output} during setup or cleanup."
        if self.has_no_reducer:
            return f"{event.task} has no reducer to call, so it forwarded {output}."
        key, values = format_repr(call.argument[0], 36), format_repr(call.argument[1], 48)
        return f"{event.task}'s reducer got {key} with the values {values}, and yielded {output}."

    def format_caption(self, event: AnyEvent) -> str:
        if event.kind == "success":
            return f"Every part is committed, so the job succeeded. It took {format_duration(event.time)}."
        action = self._describe_action(event)
        return f"{event.task}{action}." if action else super().format_caption(event)

    def _describe_action(self, event: AnyEvent) -> str | None:
        """Return the text that follows the task's name in the caption of `event`, or None for the default."""
        pairs, records = format_count(event.records, "pair"), format_count(event.records, "record")
        job, stage = split_qualified_name(event.stage or "")
        map_only = not self.setup.stages.get(qualify_name(job, "reduce"))
        match event.kind:
            case "sample":
                return " mapped a few records, to choose key ranges that balance the reducers"
            case "split":
                path = event.detail.get("file")
                origin = PurePath(path).name if path else event.detail.get("input")
                amount = f"{records} ({format_size(event.bytes)})" if origin and event.bytes else records
                return f" opened its split: {amount}{f' of {origin}' if origin else ''}"
            case "map" if map_only:
                return f"'s mapper {self.EMIT_VERB} {records}, directly into the output"
            case "map" if event.detail.get("full"):
                return f"'s mapper {self.EMIT_VERB} {pairs}, which filled its buffer"
            case "map":
                return f"'s mapper {self.EMIT_VERB} {pairs}, which did not fill its buffer"
            case "combine":
                timing = "during a merge" if event.detail["during"] == "merge" else "before the spill"
                change = f"{format_count(event.detail['input'], 'pair')} became {event.records:,}"
                return f"'s combiner {self.COMBINER_ACTION} {timing}: {change}"
            case "spill":
                return (
                    f" wrote {pairs} to its node's disk as {event.detail['run']}, sorted by "
                    "reducer and by key"
                )
            case "merge":
                return _describe_merge(event)
            case "shuffle":
                return self._describe_fetch(event)
            case "reduce" if self.has_no_reducer:
                return f" has no reducer to call, so it forwarded {pairs} in order"
            case "reduce":
                return (
                    f"'s reducer was called for {format_count(event.detail['groups'], 'key')}, "
                    f"and yielded {records}"
                )
            case "skip":
                examples = format_values(event.data.get("records", []), max_count=3)
                return f" skipped {format_count(event.records, 'bad record')}: {examples}"
            case "finish" if stage == "map" and not map_only:
                return (
                    f" finished. Its output, {pairs}, waits on node {event.node}'s local disk to be fetched"
                )
        return None

    def _describe_fetch(self, event: Event[ShuffleDetail]) -> str:
        detail, amount = event.detail, f"{format_count(event.records, 'pair')} ({format_size(event.bytes)})"
        if not detail.get("source"):
            remote = format_size(detail.get("remote_bytes", 0))
            return (
                f" fetched its partition of every map's output: {amount}, "
                f"of which {remote} crossed the network"
            )
        if not event.records:
            return f" asked {detail['source']} for its partition, which was empty"
        node = detail["source_node"]
        route = "from its own node's disk" if node == event.node else f"over the network from node {node}"
        amount = format_values(event.data["records"], max_count=4) if self.is_small else amount
        return f" fetched its partition of {detail['source']}'s output {route}: {amount}"


def _describe_merge(event: Event[MergeDetail]) -> str:
    inputs, pairs = event.detail["inputs"], format_count(event.records, "pair")
    names = join_names(inputs) if len(inputs) <= 4 else format_count(len(inputs), "sorted run")
    if not event.detail["final"]:
        return f" merged {names} into {event.detail['run']}, an extra pass that leaves fewer runs to merge"
    if (event.stage or "").endswith("map"):
        return f" merged {names} into one sorted file of {pairs}"
    if len(inputs) < 2:
        return f" has {'only one sorted run' if inputs else 'no pairs at all'}, so there is nothing to merge"
    names = f"the runs from {names}" if len(inputs) <= 4 else names
    return f" merged {names} into one sorted stream of {pairs}. Equal keys are now neighbours"

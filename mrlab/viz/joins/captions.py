"""The phases of a join, and the captions of its join-specific events."""

from mrlab.formatting import format_count, format_size
from mrlab.trace.details import HotKeysDetail
from mrlab.trace.events import AnyEvent, Event, Trace
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.formatting import format_repr, format_values, join_names
from mrlab.viz.joins.flow import JoinFlowView
from mrlab.viz.joins.traffic import get_join_tasks
from mrlab.viz.mapreduce.captions import MapReduceCaptionFormatter
from mrlab.viz.scene import Scene
from mrlab.viz.steps import StepSequence

STRATEGY_SUMMARIES = {
    "sort_merge": "Both sides are shuffled by key, and each reducer merges them.",
    "broadcast_hash": "Every map copies the whole right side into a hash table.",
    "broadcast_index": "Every map copies an index of the right side to its disk.",
    "partitioned_hash": "Each map loads one bucket of the right side into a hash table.",
    "map_merge": "Each map merges two sorted buckets.",
    "skewed": "A hot key's left rows are spread, and its right rows copied.",
    "sharded": "Left rows go to random shards, and right rows to every shard.",
    "hot_split": "Hot keys skip the shuffle, and get a map-side join of their own.",
}
PHASES = {
    "sample": ("sample", "hot_keys"),
    "map": ("map", "spill", "divert", "pack", "index"),
    "shuffle": ("shuffle",),
    "broadcast": ("broadcast",),
    "join": ("join",),
    "output": ("success",),
}


class JoinCaptionFormatter(CaptionFormatter):
    def __init__(self, trace: Trace, hide_future: bool = False) -> None:
        super().__init__(trace, hide_future)
        self.strategy = self.setup.settings["strategy"]
        self.has_shuffle = "reduce" in self.setup.stages
        self.mapreduce_formatter = MapReduceCaptionFormatter(trace)

    def get_phases(self) -> list[str]:
        return list(PHASES)

    def get_phase(self, event: AnyEvent) -> str:
        if event.kind == "split":
            return "map" if self.has_shuffle and event.stage in ("map", "right") else ""
        return next((phase for phase, kinds in PHASES.items() if event.kind in kinds), "")

    def get_phase_aliases(self) -> dict[str, str]:
        return {"reduce": "join", "fetch": "shuffle"}

    def build_data_view(self, sequence: StepSequence) -> Scene:
        return JoinFlowView(sequence).scene

    def format_summary(self) -> str:
        if self.has_shuffle:
            return f"reduce-side, {format_count(self.setup.stages['reduce'], 'reducer')}"
        return f"map-side, {format_count(len(get_join_tasks(self.trace)), 'map')}"

    def format_initial_caption(self) -> str:
        return f"{STRATEGY_SUMMARIES[self.strategy]} Nothing has run yet."

    def format_captions(self, event: AnyEvent) -> list[str]:
        """Omit commits, reducer calls and empty fetches, since the view shows only where rows move."""
        is_omitted = event.kind in ("commit", "reduce") or (
            event.kind in ("shuffle", "merge") and not event.records
        )
        return [] if is_omitted else [self.format_caption(event)]

    def format_caption(self, event: AnyEvent) -> str:
        if event.kind == "hot_keys":
            return _describe_hot_keys(event)
        action = self._describe_action(event)
        return f"{event.task} {action}." if action else self.mapreduce_formatter.format_caption(event)

    def _describe_action(self, event: AnyEvent) -> str | None:
        rows = format_count(event.records, "row")
        match event.kind:
            case "split":
                side = "right" if event.detail["input"] == "right" else "left"
                source = f"the {side} side's hot keys" if event.stage == "hot" else f"the {side} side"
                return f"is reading {rows} of {source}"
            case "sample":
                return f"sampled the keys of {rows}, and estimated each key's frequency"
            case "map":
                return f"put {rows} into the shuffle, each tagged so that right rows sort before left ones"
            case "divert":
                return f"diverted {rows} with hot keys from the shuffle to a file on local disk"
            case "pack":
                return (
                    f"packed the right side's {rows} into one file "
                    f"({format_size(event.bytes)}) for the maps to copy"
                )
            case "index":
                return f"built an index of the right side's {rows} on disk ({format_size(event.bytes)})"
            case "collect":
                return f"fetched the {rows} with hot keys that {event.detail['source']} had diverted"
            case "broadcast":
                return (
                    f"fetched its own copy of {format_count(event.records, 'right row')} "
                    f"({format_size(event.bytes)})"
                )
            case "build":
                return f"loaded {format_count(event.records, 'right row')} into a hash table in memory"
            case "lookup":
                return f"looked up {format_count(event.records, 'key')} in the index, which stayed on disk"
            case "scan":
                return f"read {format_count(event.records, 'right row')} while merging with the left ones"
            case "shuffle" if event.detail.get("source") and event.records:
                return f"fetched {rows} from {event.detail['source']}"
            case "join":
                right_rows = format_count(event.detail["right"] + event.detail["copied"], "right row")
                examples = format_values(event.data.get("records", [])[: event.records], max_count=2)
                suffix = f": {examples}" if 0 < event.records == len(event.data.get("records", ())) else ""
                left_rows = format_count(event.detail["left"], "left row")
                return f"joined {left_rows} and {right_rows} into {rows}{suffix}"
        return None


def _describe_hot_keys(event: Event[HotKeysDetail]) -> str:
    detail = event.detail
    if detail["found"] == "all":
        return (
            f"No hot key was named, so every key is spread over "
            f"{format_count(detail['shards'][0], 'reducer')}."
        )
    source = "The sample shows" if detail["found"] == "sampled" else "The caller named"
    if not detail["keys"]:
        return f"{source} no hot key, so this is a plain sort-merge join."
    keys = [f"key {format_repr(key, 24)}" for key in event.data["keys"][:3]]
    if detail["treatment"] != "divert":
        keys = [
            f"{key} (over {format_count(n, 'reducer')})"
            for key, n in zip(keys, detail["shards"], strict=False)
        ]
    keys += ["others"] * (detail["keys"] > len(keys))
    treatment = "bypass the shuffle" if detail["treatment"] == "divert" else "be spread"
    return f"{source} {format_count(detail['keys'], 'hot key')}, which will {treatment}: {join_names(keys)}."

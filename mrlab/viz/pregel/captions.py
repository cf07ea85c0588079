"""The phases of a Pregel run, and the captions of its computations, barriers and recoveries."""

from typing import Any

from mrlab.formatting import format_count, format_size, pluralize_noun
from mrlab.trace.details import ComputeDetail, RollbackDetail, SuperstepDetail
from mrlab.trace.events import AnyEvent, Event, Trace
from mrlab.trace.identifiers import TaskId
from mrlab.trace.reasons import HaltReason, LossReason, StartReason
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.formatting import join_names
from mrlab.viz.pregel.graph_view import VertexGraphView
from mrlab.viz.pregel.labels import format_compact, get_stage_type
from mrlab.viz.pregel.traffic_view import TrafficView
from mrlab.viz.scene import Scene
from mrlab.viz.steps import MAX_UNSAMPLED_EVENTS, StepSequence

MAX_VERTICES, MAX_EDGES, MAX_WORKERS = 28, 120, 8  # a larger run is drawn as charts
MAX_SHAPES = 4000  # vertex computations plus messages; each is a shape in the browser
MAX_PHASES = 30
HALT_CAPTIONS = {
    HaltReason.ALL_HALTED: (
        "Every vertex has voted to halt and no message is waiting, so the computation is over."
    ),
    HaltReason.MASTER: "The master ended the computation.",
    HaltReason.MAX_SUPERSTEPS: (
        "The job has reached max_supersteps, so it stops here although it has not halted."
    ),
}


class PregelCaptionFormatter(CaptionFormatter):
    def __init__(self, trace: Trace, hide_future: bool = False) -> None:
        super().__init__(trace, hide_future)
        self.workers = self.setup.stages.get("load", 0)
        self.supersteps = sum(get_stage_type(stage) == "superstep" for stage in self.setup.stages)
        self.finished = {(event.task, event.attempt) for event in trace.select("finish")}
        self.is_small = self._is_small_run()

    def _is_small_run(self) -> bool:
        settings, events = self.setup.settings, self.trace.select("load", "compute")
        if settings["vertices"] > MAX_VERTICES or settings["edges"] > MAX_EDGES:
            return False
        if self.workers > MAX_WORKERS or any(len(e.data.get("records", ())) < e.records for e in events):
            return False
        if sum(e.records + (e.detail["sent"] if e.kind == "compute" else 0) for e in events) > MAX_SHAPES:
            return False
        ids = {repr(record["id"]) for event in events for record in event.data.get("records", ())}
        return 0 < len(ids) <= MAX_VERTICES

    def get_phases(self) -> list[str]:
        ends = {self.get_phase(event): position for position, event in enumerate(self.trace)}
        return sorted(filter(None, ends), key=ends.__getitem__)

    def get_phase(self, event: AnyEvent) -> str:
        if event.kind in ("compute", "superstep"):
            # Phase names are displayed in one row, so only the first includes the word "superstep".
            number = event.detail["superstep"]
            return "supersteps" if self.supersteps > MAX_PHASES else str(number or "superstep 0")
        if event.kind in ("rollback", "replay", "load"):
            return event.kind
        return "output" if event.kind in ("halt", "success") else ""

    def get_color_group(self, stage: str) -> str:
        name = get_stage_type(stage)
        return f"{'odd' if int(stage[-1]) % 2 else 'even'} superstep" if name == "superstep" else name

    def get_phase_aliases(self) -> dict[str, str]:
        numbered = {f"superstep {number}": str(number) for number in range(self.supersteps)}
        return numbered | {"rollback": "replay", "replay": "rollback"}

    def build_data_view(self, sequence: StepSequence) -> Scene:
        return (VertexGraphView if self.is_small else TrafficView)(
            sequence, self.workers, self.finished
        ).scene

    def format_summary(self) -> str:
        vertices = self.setup.settings["vertices"]
        return (
            f"{vertices:,} {'vertex' if vertices == 1 else 'vertices'}, "
            f"{format_count(self.workers, 'worker')}"
        )

    def format_initial_caption(self) -> str:
        edges = format_count(self.setup.settings["edges"], "directed edge")
        return f"The job has {self.format_summary()} and {edges}. Nothing has run yet."

    def format_captions(self, event: AnyEvent) -> list[str]:
        """Omit the task events that every worker repeats in every superstep."""
        is_routine = event.kind in (
            "finish",
            "receive",
            "commit",
            "output",
            "lose",
            "recovery",
            "start",
            "drop",
        )
        is_routine |= event.kind == "kill" and event.detail["reason"] == LossReason.ROLLBACK
        is_routine |= event.kind == "compute" and not event.records and not event.data.get("rewired")
        if event.kind == "start" and event.detail["why"] == StartReason.SPECULATIVE:
            is_routine = False
        return [] if is_routine and len(self.trace) <= MAX_UNSAMPLED_EVENTS else [self.format_caption(event)]

    def format_caption(self, event: AnyEvent) -> str:
        worker = f"Worker {TaskId.parse(event.task).index}" if event.task else ""
        if event.kind in ("load", "compute") and (event.task, event.attempt) not in self.finished:
            vertices = _format_vertex_count(event.records)
            return f"{worker} processed {vertices}, but this attempt's work will be discarded."
        match event.kind:
            case "partition":
                method = (
                    "by the job's own function"
                    if event.detail["method"] == "function"
                    else f"by {event.detail['method']}"
                )
                cut = f"{event.detail['edge_cut']:,} of the {self.setup.settings['edges']:,} edges"
                return f"The vertices are assigned to the workers {method}, and {cut} cross between workers."
            case "load":
                return f"{worker} loaded {_format_vertex_count(event.records)} on node {event.node}."
            case "receive":
                return (
                    f"{worker} received {format_count(event.records, 'message')} "
                    f"({format_size(event.bytes)})."
                )
            case "compute":
                summary = self._describe_computation(event)
                return f"Superstep {event.detail['superstep']}, {worker.lower()}: {summary}."
            case "superstep":
                return _describe_barrier(event)
            case "checkpoint":
                return (
                    f"Before superstep {event.detail['superstep']}, {worker.lower()} saved "
                    f"its values, its unread messages and the aggregators ({format_size(event.bytes)}) "
                    "to replicated storage."
                )
            case "rollback" | "replay":
                return _describe_recovery(event)
            case "fetch_failure":
                return (
                    f"{worker} could not fetch its input from node "
                    f"{event.detail['source_node']}: no response."
                )
            case "halt":
                return HALT_CAPTIONS[event.detail["reason"]]
        return super().format_caption(event)

    def _describe_computation(self, event: Event[ComputeDetail]) -> str:
        if not event.records:
            return "no vertex is active, so there is nothing to do"
        if self.is_small and event.records <= 2:
            return "; ".join(map(_describe_vertex, event.data["records"]))
        detail = event.detail
        return (
            f"{_format_vertex_count(event.records)} ran, {detail['changed']:,} changed value and "
            f"{event.records - detail['awake']:,} voted to halt. "
            f"They sent {format_count(detail['sent'], 'message')}"
        )


def _format_vertex_count(number: int) -> str:
    return "1 vertex" if number == 1 else f"{number:,} vertices"


def _describe_vertex(record: dict[str, Any]) -> str:
    before, after, inbox, outbox = (record[name] for name in ("before", "after", "inbox", "outbox"))
    actions = []
    if inbox:
        messages = ", ".join(format_compact(message, 12) for message in inbox[:3])
        actions.append(f"read {messages if len(inbox) <= 3 else format_count(len(inbox), 'message')}")
    is_unchanged = repr(before) == repr(after)
    actions.append(
        f"kept {format_compact(after, 16)}"
        if is_unchanged
        else f"changed from {format_compact(before, 16)} to {format_compact(after, 16)}"
    )
    actions.append(f"sent {format_count(len(outbox), 'message') if outbox else 'nothing'}")
    actions.append("voted to halt" if record["halted"] else "stays active")
    return f"vertex {format_compact(record['id'], 16)} {join_names(actions)}"


def _describe_barrier(event: Event[SuperstepDetail]) -> str:
    detail = event.detail
    if detail["again"]:
        return f"Barrier: superstep {detail['superstep']} is complete again, so recovery continues."
    text = f"Barrier: every worker has finished superstep {detail['superstep']}."
    if detail["sent"]:
        combined = f", combined into {detail['combined']:,}," * (detail["combined"] < detail["sent"])
        text += f" The {format_count(detail['sent'], 'message')} sent in it{combined} can now be read."
        text += f" {detail['crossing']:,} went to another worker." * (detail["combined"] > 1)
    else:
        text += " No messages were sent."
    totals = [
        f"{format_compact(name, 16)} is {format_compact(value, 16)}"
        for name, value in event.data.get("aggregated", [])
    ]
    return text + (f" Aggregated: {join_names(totals[:3])}." if totals else "")


def _describe_recovery(event: Event[RollbackDetail]) -> str:
    number, workers = event.detail["superstep"], event.detail["workers"]
    origin = f"the checkpoint before superstep {number}" if number else "the input, as there is no checkpoint"
    lost = f"{pluralize_noun('Worker', len(workers))} {join_names([str(worker) for worker in workers[:6]])}"
    if event.kind == "rollback":
        return f"{lost} failed with the node. Rollback: every worker returns to {origin}."
    return (
        f"{lost} failed with the node. Only lost partitions are replayed, from logged messages and {origin}."
    )

"""The data of the Timeline view: a lane per slot, a bar per attempt, and the node faults."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from mrlab.trace import event_kinds
from mrlab.trace.details import DemandDetail
from mrlab.trace.events import AnyEvent, Event, get_reason
from mrlab.trace.reasons import LossReason, StartReason
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.scene import NEVER
from mrlab.viz.steps import CaptionSource, StepSequence
from mrlab.viz.theme import get_series_color

MAX_MARKERS, MAX_LANES_WITH_MARKERS = 2000, 8
MARKER_SYMBOLS = {"spill": "▲", "merge": "■", "shuffle": "●"}
LABEL_SUFFIXES = {
    StartReason.FIRST: "",
    StartReason.RETRY: " retry",
    StartReason.RERUN: " rerun",
    StartReason.SPECULATIVE: " speculative",
}
NON_LOCAL_INPUT_LABELS = {"rack": ("→", "rack-local input"), "remote": ("⇒", "off-rack input")}


class BarStyle(NamedTuple):
    """The style of one kind of bar. The symbol and the hatching convey its meaning without color."""

    name: str
    fill: str
    stroke: str
    symbol: str = ""
    hatched: bool = False
    dashed: bool = False


class Bar(NamedTuple):
    lane: int
    start: float
    end: float
    label: str
    final_style: int  # index into `Timeline.styles`, from `outcome_time` on
    running_style: int  # index into `Timeline.styles`, before `outcome_time`
    outcome_time: float  # can exceed `end`, because an output can be lost after its attempt ended
    start_step: int  # the steps order events that have equal times
    end_step: int
    note: str = ""


class NodeFault(NamedTuple):
    """A node's faulty state, from `time` on."""

    node: int
    time: float
    label: str
    color: str


class TimelineMarker(NamedTuple):
    lane: int
    time: float
    symbol: str


@dataclass
class Timeline:
    nodes: int
    slots: int
    duration: float
    styles: list[BarStyle] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    faults: list[NodeFault] = field(default_factory=list)
    markers: list[TimelineMarker] = field(default_factory=list)
    marker_labels: dict[str, str] = field(default_factory=dict)  # symbol -> event kind

    def register_style(self, style: BarStyle) -> int:
        """Add `style` to `styles` if it is new, and return its index."""
        if style not in self.styles:
            self.styles.append(style)
        return self.styles.index(style)

    def get_running_bars(self, time: float, step: int) -> dict[int, Bar]:
        """Return each lane's bar at `time` and `step`. An attempt overrides a reservation that it borrows."""
        return {
            bar.lane: bar
            for bar in self.bars
            if (bar.start, bar.start_step) <= (time, step) < (bar.end, bar.end_step)
        }


def build_timeline(sequence: StepSequence) -> Timeline:
    """Return the timeline of `sequence`."""
    trace, setup = sequence.formatter.trace, sequence.formatter.setup
    steps = {id(event): step for step, event in sequence}
    timeline = Timeline(setup.nodes, setup.slots, round(trace.events[-1].time, 6) if trace.events else 0)
    _add_services(timeline, trace.select(event_kinds.DEMAND), steps)
    lanes = _add_attempts(timeline, sequence.formatter, steps)
    timeline.faults = [
        NodeFault(event.node, round(event.time, 6), *state)
        for event in trace.select("crash", "dead", "straggler")
        if event.node is not None and (state := get_node_state(event))
    ]
    if (
        setup.nodes * setup.slots <= MAX_LANES_WITH_MARKERS
        and len(marker_events := trace.select(*MARKER_SYMBOLS)) <= MAX_MARKERS
    ):
        timeline.markers = [
            TimelineMarker(lanes[event.task, event.attempt], round(event.time, 6), MARKER_SYMBOLS[event.kind])
            for event in marker_events
        ]
        timeline.marker_labels = {MARKER_SYMBOLS[event.kind]: event.kind for event in marker_events}
    for event in trace.select("rollback") if setup.nodes * setup.slots <= MAX_LANES_WITH_MARKERS else ():
        failed_nodes = {
            fault.node for fault in timeline.faults if fault.color == "bad" and fault.time <= event.time
        }
        live_nodes = (node for node in range(setup.nodes) if node not in failed_nodes)
        timeline.markers += [
            TimelineMarker(node * setup.slots, round(event.time, 6), "↺") for node in live_nodes
        ]
        timeline.marker_labels["↺"] = "rollback"
    return timeline


def get_node_state(event: AnyEvent) -> tuple[str, str] | None:
    """Return the label and the color that `event` gives its node, or None if it is not a node fault."""
    if event.kind == "straggler":
        return f"▼ {event.detail['slowdown']:g}\N{MULTIPLICATION SIGN} slower", "warn"
    return {"crash": ("✕ crashed", "bad"), "dead": ("✕ node lost", "bad")}.get(event.kind)


def _add_attempts(
    timeline: Timeline, formatter: CaptionSource, steps: dict[int, int]
) -> dict[tuple[str | None, int | None], int]:
    trace = formatter.trace
    losses: dict[tuple[str | None, int | None], list[AnyEvent]] = defaultdict(list)
    for event in trace.select("lose"):
        losses[event.task, event.node].append(event)
    groups = list(dict.fromkeys(map(formatter.get_color_group, trace.setup.stages)))

    @cache
    def get_running_style(stage: str, is_speculative: bool, locality: str) -> int:
        group = formatter.get_color_group(stage)
        color = get_series_color(groups.index(group) if group in groups else len(groups))
        symbol, locality_label = NON_LOCAL_INPUT_LABELS.get(locality, ("", ""))
        name = escape_unprintable(
            f"{'speculative ' * is_speculative}{group}{f', {locality_label}' * bool(locality_label)}"
        )
        return timeline.register_style(BarStyle(name, f"{color}-soft", color, symbol, dashed=is_speculative))

    lanes, accepted_attempts, rollbacks = {}, trace.get_successful_attempts(), trace.select("rollback")
    for span in trace.spans():
        start, end = span.start, span.end
        lane = lanes[start.task, start.attempt] = (start.node or 0) * timeline.slots + start.detail["slot"]
        is_speculative = start.detail["why"] == StartReason.SPECULATIVE
        running_style = get_running_style(
            start.stage or "task", is_speculative, start.detail["locality"] or ""
        )
        label = escape_unprintable(start.task or "") + LABEL_SUFFIXES[start.detail["why"]]
        outcome = end
        if end.kind == "finish":
            outcome = next(
                (loss for loss in losses.get((end.task, end.node), ()) if loss.time >= end.time), end
            )
        if outcome.kind == "finish" and accepted_attempts[start.task or ""] != start.attempt:
            outcome = next((event for event in rollbacks if event.time >= end.time), outcome)
        waste_style, note = _describe_wasted_work(outcome)
        final_style = timeline.register_style(waste_style) if waste_style else running_style
        start_time, end_time, outcome_time = round(start.time, 6), round(end.time, 6), round(outcome.time, 6)
        start_step, end_step = steps[id(start)], steps[id(end)]
        timeline.bars.append(
            Bar(
                lane,
                start_time,
                end_time,
                label,
                final_style,
                running_style,
                outcome_time,
                start_step,
                end_step,
                note,
            )
        )
    return lanes


def _describe_wasted_work(outcome: AnyEvent) -> tuple[BarStyle | None, str]:
    """Return the bar style and the tooltip note for work wasted by `outcome`; (None, "") for a success."""
    if outcome.kind == "finish":
        return None, ""
    reason = truncate_text(escape_unprintable(get_reason(outcome)), 80)
    if outcome.kind == "rollback" or reason == LossReason.ROLLBACK:
        return BarStyle("rolled back", "warn-soft", "warn", "↺", hatched=True), "discarded in a rollback"
    if outcome.kind == "lose":
        return BarStyle("output lost", "warn-soft", "warn", "∅", hatched=True), f"output lost: {reason}"
    if outcome.kind == "fail":
        return BarStyle("failed", "bad-soft", "bad", "!", hatched=True), f"failed: {reason}"
    if reason == LossReason.PREEMPTED:
        return BarStyle("preempted", "bad-soft", "bad", "◆", hatched=True), reason
    if reason == LossReason.DUPLICATE_FINISHED:
        style = BarStyle("duplicate killed", "plain", "muted", "✕", hatched=True)
        return style, "killed: another attempt finished first"
    return BarStyle("killed", "bad-soft", "bad", "✕", hatched=True), f"killed: {reason}"


def _add_services(timeline: Timeline, demands: list[Event[DemandDetail]], steps: dict[int, int]) -> None:
    # service -> (lane, is used) -> the event that began that state
    open_intervals: dict[str, dict[tuple[int, bool], Event[DemandDetail]]] = defaultdict(dict)
    busy = BarStyle("used by a service", "plain", "muted")
    idle = BarStyle("reserved", "page", "line", dashed=True)

    def close_interval(service: str, lane: int, is_used: bool, time: float, step: int) -> None:
        start_event = open_intervals[service].pop((lane, is_used))
        style_index = timeline.register_style(busy if is_used else idle)
        label, end = escape_unprintable(service) if is_used else "", round(time, 6)
        if start_event.time < time:
            bar = Bar(
                lane,
                round(start_event.time, 6),
                end,
                label,
                style_index,
                style_index,
                end,
                steps[id(start_event)],
                step,
            )
            timeline.bars.append(bar)

    for event in demands:
        service = event.detail["service"]
        state = {node * timeline.slots + slot: False for node, slot in event.detail["reserved"]}
        state |= {node * timeline.slots + slot: True for node, slot in event.detail["used"]}
        for lane, is_used in sorted(open_intervals[service].keys() - state.items()):
            close_interval(service, lane, is_used, event.time, steps[id(event)])
        for lane_state in state.items():
            open_intervals[service].setdefault(lane_state, event)
    for service, lane_states in open_intervals.items():
        for lane, is_used in list(lane_states):
            close_interval(service, lane, is_used, timeline.duration, NEVER)

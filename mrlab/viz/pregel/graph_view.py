"""The Data view of a small graph: vertices on their workers, and messages on edges and in inboxes."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any, Literal

from mrlab.trace.details import ComputeDetail, LoadDetail
from mrlab.trace.events import AnyEvent, Event
from mrlab.viz.formatting import truncate_text
from mrlab.viz.pregel.labels import format_compact
from mrlab.viz.pregel.layout import CARD_HEIGHT, GAP, HEIGHT, VertexLayout
from mrlab.viz.pregel.panels import (
    PANEL_WIDTH,
    STRIP_HEIGHT,
    draw_barrier_panel,
    draw_superstep_strip,
    make_heading,
)
from mrlab.viz.scene import CHARACTER_WIDTH_EM, Scene, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.theme import get_series_color

TOKEN_HEIGHT, INBOX_ROWS = 17, 3
BARRIER_HEIGHT = 150
MAX_WEIGHT_LABELS = 30
LEGEND = """Click a vertex to see its inbox,
its value and its outbox.

A vertex shows its id and its value.
A grey, dashed one has halted.

A message waits on its edge
until the barrier delivers it."""


@dataclass(frozen=True, eq=False)
class VertexState:
    """A vertex between two supersteps."""

    value: Any
    edges: dict[Any, Any]
    halted: bool = False
    compute_record: dict[str, Any] | None = None  # its record from the last superstep in which it ran
    superstep: int = -1


@dataclass
class WorkerState:
    node: int | None = None
    completed_supersteps: int | None = None  # None if the worker has no vertex values
    lost: bool = False
    # By `completed_supersteps`, then by vertex.
    vertex_states: dict[int, dict[int, VertexState]] = field(default_factory=dict)


class VertexGraphView:
    def __init__(
        self, sequence: StepSequence, workers: int, finished: set[tuple[str | None, int | None]]
    ) -> None:
        self.workers = [WorkerState() for _ in range(workers)]
        events = [(s, e) for s, e in sequence if e.task is None or (e.task, e.attempt) in finished]
        self._collect_graph(events)
        self.scene = scene = Scene(
            self.layout.width + GAP + PANEL_WIDTH, HEIGHT + GAP + STRIP_HEIGHT, key_noun="vertex"
        )
        scene.keys = [
            {
                "name": f"vertex {format_compact(vertex_id)}",
                "description": "Its edges and messages are highlighted.",
            }
            for vertex_id in self.ids
        ]
        self.delivered_superstep = 0  # the superstep whose messages are in the inboxes
        self.drawn_signatures: dict[Hashable, str] = {}
        self.sent: dict[int, list[Shape]] = defaultdict(list)  # undelivered messages, by sender
        self.weights: dict[
            tuple[frozenset[int], str], Shape
        ] = {}  # opposite edges of equal weight share a label
        self.drawn_inputs: dict[int, tuple[object, ...]] = {}  # by vertex, as of its last redraw
        x = self.layout.width + GAP
        draw_barrier_panel(scene, sequence, workers, x, BARRIER_HEIGHT)
        draw_superstep_strip(scene, sequence, workers, HEIGHT + GAP)
        self.panel = Shape(x, BARRIER_HEIGHT + GAP, PANEL_WIDTH, HEIGHT - BARRIER_HEIGHT - GAP, fill="card")
        scene.add_shape(replace(self.panel, text=LEGEND, text_color="muted", font_size=12))
        self._draw_step(0)
        for step, step_events in groupby(events, key=lambda entry: entry[0]):
            if sum(self._apply_event(event) for _, event in step_events):
                self._draw_step(step)

    def _collect_graph(self, events: list[tuple[int, AnyEvent]]) -> None:
        """Collect every vertex and edge that exists at any step, so that the layout never changes."""
        owners: dict[Any, int] = {}
        self.initial_states: dict[Any, VertexState] = {}
        self.inboxes: dict[tuple[int, Any], list[tuple[int, list[Any]]]] = defaultdict(list)
        edges = []
        for step, event in events:
            if event.kind == "load":
                for record in event.data.get("records", ()):
                    owners[record["id"]] = event.detail["worker"]
                    self.initial_states[record["id"]] = VertexState(record["value"], record["edges"])
                    edges += [(record["id"], target) for target in record["edges"]]
            elif event.kind == "compute":
                for record in event.data.get("records", ()):
                    owners[record["id"]] = event.detail["worker"]
                    self.inboxes[event.detail["superstep"], record["id"]].append((step, record["inbox"]))
            edges += [
                (vertex_id, t) for vertex_id, targets in event.data.get("rewired", ()) for t in targets or ()
            ]
        self.ids, self.owners = list(owners), list(owners.values())
        self.vertex_indexes = vertex_indexes = {vertex_id: index for index, vertex_id in enumerate(owners)}
        members = [[v for v, owner in enumerate(self.owners) if owner == w] for w in range(len(self.workers))]
        drawable = dict.fromkeys(
            (vertex_indexes[a], vertex_indexes[b])
            for a, b in edges
            if a in vertex_indexes and b in vertex_indexes
        )
        self.layout = VertexLayout(members, drawable)
        self.weighted = len(drawable) <= MAX_WEIGHT_LABELS and any(
            weight != 1 for state in self.initial_states.values() for weight in state.edges.values()
        )

    def _apply_event(self, event: AnyEvent) -> bool:
        """Update the worker states for `event`, and return whether the scene may need redrawing."""
        if event.kind in ("load", "compute"):
            worker = self.workers[event.detail["worker"]]
            completed_supersteps = event.detail["superstep"] + 1 if event.kind == "compute" else 0
            worker.vertex_states[completed_supersteps] = self._compute_vertex_states(
                event, worker.vertex_states.get(completed_supersteps - 1, {})
            )
            worker.node, worker.completed_supersteps, worker.lost = event.node, completed_supersteps, False
        elif event.kind == "superstep":
            self.delivered_superstep = max(self.delivered_superstep, event.detail["superstep"] + 1)
        elif event.kind == "crash":
            for worker in (worker for worker in self.workers if worker.node == event.node):
                worker.completed_supersteps, worker.lost = None, True
        elif event.kind in ("rollback", "replay"):
            self.delivered_superstep = (
                event.detail["superstep"] if event.kind == "rollback" else self.delivered_superstep
            )
            for worker in (worker for worker in self.workers if worker.lost or event.kind == "rollback"):
                worker.completed_supersteps = event.detail["superstep"] or None
        else:
            return False
        return True

    def _compute_vertex_states(
        self,
        event: Event[LoadDetail, Literal["load"]] | Event[ComputeDetail, Literal["compute"]],
        before: dict[int, VertexState],
    ) -> dict[int, VertexState]:
        records = event.data.get("records", ())
        if event.kind == "load":
            return {
                self.vertex_indexes[record["id"]]: self.initial_states[record["id"]] for record in records
            }
        after = dict(before)
        for record in records:
            vertex = self.vertex_indexes[record["id"]]
            edges = before[vertex].edges if vertex in before else {}
            after[vertex] = VertexState(
                record["after"], edges, record["halted"], record, event.detail["superstep"]
            )
        for vertex_id, edges in event.data.get("rewired", ()):
            if self.vertex_indexes.get(vertex_id) in after:
                vertex = self.vertex_indexes[vertex_id]
                after[vertex] = replace(after[vertex], edges=edges)
                if edges is False:
                    del after[vertex]
        return after

    def _replace_if_changed(self, region: Hashable, step: int, shapes: list[Shape]) -> bool:
        """Replace the shapes of `region` only if they differ, so that only changes are animated."""
        signature = repr(
            [(s.x, s.y, s.text, s.right_text, s.fill, s.stroke, s.tooltip, s.keys) for s in shapes]
        )
        if changed := self.drawn_signatures.get(region) != signature:
            self.drawn_signatures[region] = signature
            self.scene.replace_shapes(region, step, *shapes)
        return changed

    def _draw_step(self, step: int) -> None:
        for index, worker in enumerate(self.workers):
            self._replace_if_changed(("card", index), step, self._make_worker_card(index, worker))
        arriving = defaultdict(list)
        for token in chain.from_iterable(self.sent.values()):
            arriving[token.keys[1]].append(token)
        for vertex, owner in enumerate(self.owners):
            worker = self.workers[owner]
            state = (
                None
                if worker.completed_supersteps is None
                else worker.vertex_states[worker.completed_supersteps].get(vertex)
            )
            inbox = self._get_inbox(vertex, worker, step) if state else []
            drawing_inputs = (
                state,
                worker.completed_supersteps,
                self.delivered_superstep,
                id(inbox) if inbox else None,
            )
            if self.drawn_inputs.get(vertex) == drawing_inputs:
                continue
            self.drawn_inputs[vertex] = drawing_inputs
            outline = state or (
                self.initial_states.get(self.ids[vertex]) if worker.completed_supersteps is None else None
            )
            self._replace_if_changed(
                ("edges", vertex), step, self._make_edges(vertex, outline.edges if outline else {})
            )
            self._replace_if_changed(
                ("vertex", vertex), step, self._make_vertex(vertex, state, bool(inbox)) if outline else []
            )
            self._replace_if_changed(
                ("inbox", vertex), step, self._make_inbox_tokens(vertex, inbox, arriving[vertex])
            )
            self._replace_if_changed(("panel", vertex), step, self._make_detail_panel(vertex, state, inbox))
            compute_record = (
                state.compute_record if state and state.superstep >= self.delivered_superstep else None
            )
            self._draw_outbox(vertex, compute_record["outbox"] if compute_record else [], step)

    def _make_worker_card(self, index: int, worker: WorkerState) -> list[Shape]:
        card, color = self.layout.cards[index], get_series_color(index)
        is_lost = worker.lost and worker.completed_supersteps is None
        status = "✕ lost" if is_lost else "" if worker.node is None or worker.lost else f"node {worker.node}"
        if worker.completed_supersteps is not None and worker.completed_supersteps < self.delivered_superstep:
            status = f"↺ replaying {worker.completed_supersteps}"
        frame = Shape(
            card.x,
            card.y,
            card.w,
            CARD_HEIGHT,
            fill="bad-soft" if is_lost else "card",
            layer=0,
            dashed=is_lost,
        )
        frame.stroke, frame.node = "bad" if is_lost else color, None if worker.lost else worker.node
        title = make_heading(
            card.x, card.y + (0 if card.edge_direction > 0 else CARD_HEIGHT - 24), card.w, f"worker {index}"
        )
        return [
            frame,
            title,
            replace(
                title,
                text="",
                right_text=status,
                bold=False,
                font_size=12,
                text_color="bad" if is_lost else "muted",
            ),
        ]

    def _make_edges(self, vertex: int, edges: dict[Any, Any]) -> list[Shape]:
        shapes = []
        for target, weight in edges.items():
            if (edge := (vertex, self.vertex_indexes.get(target, -1))) in self.layout.paths:
                shapes.append(self.layout.make_arrow(edge))
                if self.weighted:
                    shapes.append(self._make_weight_label(edge, weight))
        return shapes

    def _make_weight_label(self, edge: tuple[int, int], weight: Any) -> Shape:
        if (name := (frozenset(edge), repr(weight))) not in self.weights:
            label = self._make_edge_token(edge, 0.55, weight)
            self.weights[name] = replace(label, fill="page", stroke="", text_color="muted", layer=2)
        return replace(self.weights[name])

    def _make_edge_token(self, edge: tuple[int, int], preferred_fraction: float, message: Any) -> Shape:
        """Return a token on `edge` that overlaps no other, or a dot with a tooltip if no position is free."""
        others = [other for other in chain(self.weights.values(), *self.sent.values()) if other.text]
        token, positions = (
            self._make_token(0, 0, message, keys=edge),
            self.layout.get_label_positions(edge, preferred_fraction),
        )
        for x, y in positions:
            left, top = x + token.x, y + token.y
            if not any(abs(top - o.y) < TOKEN_HEIGHT and -token.w - 1 < left - o.x < o.w + 1 for o in others):
                return replace(token, x=left, y=top)
        x, y = positions[0]
        return replace(token, x=x - 4, y=y - 4, w=8, h=8, text="", tooltip=token.text, layer=1)

    def _make_vertex(self, vertex: int, state: VertexState | None, has_messages: bool) -> list[Shape]:
        box, color = self.layout.vertices[vertex], get_series_color(self.owners[vertex])
        max_characters, is_inactive = (
            int((box.w - 4) / (13 * CHARACTER_WIDTH_EM)),
            state is None or (state.halted and not has_messages),
        )
        value = format_compact(state.value, max_characters) if state else "?"
        compute_record = (
            state.compute_record if state and state.superstep >= self.delivered_superstep else None
        )
        if has_changed := compute_record is not None and repr(compute_record["before"]) != repr(
            compute_record["after"]
        ):
            change = f"{format_compact(compute_record['before'])} → {value}" if compute_record else ""
            value = change if len(change) <= max_characters else value
        body = Shape(
            box.x,
            box.y,
            box.w,
            box.h,
            f"{format_compact(self.ids[vertex], max_characters)}\n{value}",
            monospace=True,
        )
        body.centered, body.dashed, body.bold = True, is_inactive, not is_inactive
        body.key, body.keys = vertex, (vertex,)
        body.fill = "plain" if is_inactive and not has_changed else f"{color}-soft"
        body.stroke = "muted" if is_inactive else color
        return [body]

    def _make_token(self, x: float, y: float, message: Any, max_characters: int = 7, **style: Any) -> Shape:
        text = format_compact(message, max_characters)
        width = len(text) * 11 * CHARACTER_WIDTH_EM + 8
        token = Shape(
            x - width / 2,
            y - TOKEN_HEIGHT / 2,
            width,
            TOKEN_HEIGHT - 1,
            text,
            font_size=11,
            monospace=True,
            centered=True,
            **style,
        )
        token.fill, token.stroke, token.layer = "warn-soft", "warn", 4
        return token

    def _draw_outbox(self, vertex: int, outbox: list[tuple[Any, Any]], step: int) -> None:
        box = self.layout.vertices[vertex]
        start = Shape(box.center_x - 16, box.y + box.h / 2, start_step=step, end_step=step + 1)
        self.sent[vertex] = tokens = []
        for target, message in outbox:
            tokens.append(self._make_edge_token((vertex, self.vertex_indexes.get(target, -1)), 0.28, message))
            tokens[-1].origins = (start,)
        self.scene.replace_shapes(("outbox", vertex), step, *tokens)
        self.scene.shapes += [start] * bool(tokens)

    def _get_inbox(self, vertex: int, worker: WorkerState, step: int) -> list[Any]:
        """Return the unread messages of `vertex`, taken from the record of its next computation."""
        if worker.completed_supersteps is None or worker.completed_supersteps > self.delivered_superstep:
            return []
        computations = self.inboxes.get((worker.completed_supersteps, self.ids[vertex]), [])
        return next(
            (inbox for compute_step, inbox in computations if compute_step >= step),
            computations[-1][1] if computations else [],
        )

    def _make_inbox_tokens(self, vertex: int, inbox: list[Any], arriving: list[Shape]) -> list[Shape]:
        box = self.layout.vertices[vertex]
        rows = (
            inbox
            if len(inbox) <= INBOX_ROWS
            else [*inbox[: INBOX_ROWS - 1], f"+{len(inbox) - INBOX_ROWS + 1}"]
        )
        outer, max_characters = (
            box.y + box.h / 2 - box.edge_direction * (box.h / 2 + 11),
            int(box.w / (11 * CHARACTER_WIDTH_EM)) - 1,
        )
        tokens = [
            self._make_token(
                box.center_x,
                outer - box.edge_direction * row * (TOKEN_HEIGHT + 1),
                message,
                max_characters,
                keys=(vertex,),
            )
            for row, message in enumerate(rows)
        ]
        unmatched = list(arriving)
        for token in tokens:  # The last token takes the remaining origins, which were combined or overflow.
            matching = [candidate for candidate in unmatched if candidate.text == token.text][
                :1
            ] or unmatched[:1]
            token.origins = tuple(unmatched if token is tokens[-1] else matching)
            unmatched = [candidate for candidate in unmatched if candidate not in token.origins]
        return tokens

    def _make_detail_panel(self, vertex: int, state: VertexState | None, inbox: list[Any]) -> list[Shape]:
        lines = [f"vertex {format_compact(self.ids[vertex])}", ""]
        if state and (compute_record := state.compute_record):
            outbox = [
                f"{format_compact(message, 12)} to {format_compact(target, 10)}"
                for target, message in compute_record["outbox"]
            ]
            lines += [
                f"In superstep {state.superstep}:",
                *_format_list("inbox", [format_compact(m) for m in compute_record["inbox"]], 2),
            ]
            lines += [
                f"value  {format_compact(compute_record['before'], 10)} "
                f"→ {format_compact(compute_record['after'])}",
                *_format_list("outbox", outbox, 3),
            ]
            lines += ["It voted to halt." if compute_record["halted"] else "It stays active.", ""]
        else:
            lines += [f"value  {format_compact(state.value)}" if state else "No worker holds it now.", ""]
        lines += _format_list("unread", [format_compact(message) for message in inbox], 2) if inbox else []
        lines += [""] * (14 - len(lines))
        text = "\n".join(truncate_text(line, 31) for line in lines)
        return [
            replace(
                self.panel, text=text, font_size=12, monospace=True, layer=5, keys=(vertex,), on_demand=True
            )
        ]


def _format_list(label: str, items: list[str], maximum: int) -> list[str]:
    rows = items if len(items) <= maximum else [*items[: maximum - 1], ", ".join(items[maximum - 1 :])]
    return [f"{'' if index else label:7}{row}" for index, row in enumerate(rows or ["(empty)"])]

"""The dynamic shapes of the operator graph: records, cached partitions and recomputed lineage."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mrlab.formatting import format_count
from mrlab.trace import event_kinds
from mrlab.trace.details import LoadDetail, OperatorDetail, ShuffleDetail, TurnDetail
from mrlab.trace.events import AnyEvent, Event, get_loss_reason
from mrlab.trace.reasons import LossReason, StartReason
from mrlab.viz.dataflow.graph import OperatorGraph, PartitionId
from mrlab.viz.dataflow.layout import (
    BOX_HEADER_HEIGHT,
    BOX_WIDTH,
    ROW_HEIGHT,
    CellId,
    GraphLayout,
    format_partition_range,
)
from mrlab.viz.formatting import format_label, format_repr, truncate_text
from mrlab.viz.mapreduce.cards import NodeBadges
from mrlab.viz.scene import Scene, Shape
from mrlab.viz.steps import StepSequence

# (label, colour, fill), by descending priority: a box of several partitions shows only the first state.
STATE_STYLES = {
    "lost": ("∅ lost", "bad", "bad-soft"),
    "needs recompute": ("↺ to recompute", "warn", "warn-soft"),
    "recomputing": ("↺ recomputing", "warn", "warn-soft"),
    "running": ("▸ running", "accent", "well"),
    "waiting": ("", "line", "well"),
    "evicted": ("evicted", "warn", "well"),
    "recached": ("★ cached again", "warn", "well"),
    "cached": ("★ cached", "good", "well"),
    "saved": ("■ checkpoint", "good", "well"),
    "recomputed": ("↺ recomputed", "warn", "well"),
    "done": ("", "muted", "well"),
    "reused": ("✓ output kept", "good", "well"),
    "skipped": ("not needed", "muted", "card"),
}
MAX_UNTHROTTLED_EVENTS, MAX_BOX_REDRAWS = 800, 2500
STATE_BY_STAGE_KIND = {"cache": "cached", "checkpoint": "saved"}


class PartitionStatus(NamedTuple):
    state: str = "waiting"
    node: int | None = None
    records: int | None = None
    sample: Sequence[Any] = ()


INITIAL_STATUS = PartitionStatus()


class OperatorGraphView:
    def __init__(self, sequence: StepSequence, graph: OperatorGraph) -> None:
        self.graph, self.scene, self.badges = graph, Scene(key_noun="record"), NodeBadges(sequence)
        trace = sequence.formatter.trace
        started = {event.stage for event in trace.select("start")}
        skipped_stages = set() if trace.select("abort") else set(graph.stages) - started
        max_record_count = max((event.records for event in trace.select("operator")), default=0)
        self.layout = GraphLayout(
            graph, self.scene, skipped_stages, 6 if sequence.formatter.hide_future else max_record_count
        )
        self.samples = {
            (e.task, e.attempt, e.detail["rdd"], e.detail["partition"]): e.data.get("records", ())
            for e in trace.select(event_kinds.OPERATOR)
            if "region" in (e.stage or "")
        }
        self.statuses: dict[PartitionId, PartitionStatus] = {}
        # For each box: its partition count by state, its "records", and how many partitions are "counted".
        self.cell_counts = {
            (rdd, cell): Counter(waiting=len(graph.visible_operators[rdd].get_cell_partitions(cell)))
            for rdd, cell in self.layout.boxes
        }
        self.states: dict[CellId, str] = {}
        self.running: Counter[str | None] = Counter()
        self.chips: dict[CellId, list[tuple[Any, Shape]]] = {}
        self.totals: dict[CellId, tuple[int, int]] = {}  # (sample size, record count) as last drawn
        self.keys: dict[str, int] = {}
        self.changed: set[CellId] = set(self.layout.boxes)
        self.step = 0
        if not (sequence.formatter.hide_future or trace.select("abort")):
            self._mark_skipped(
                {
                    partition_id
                    for event in trace.select("start")
                    for partition_id in graph.get_computed_partitions(event)
                }
            )
        self._set_initial_states()
        # A large run is redrawn only every `stride` steps, to bound the data sent to the browser.
        self.stride = (
            1
            + (len(trace) > MAX_UNTHROTTLED_EVENTS)
            * len(sequence.steps)
            * len(self.layout.boxes)
            // MAX_BOX_REDRAWS
        )
        last_drawn_step = -self.stride
        for step, event in sequence:
            if step != self.step and self.step >= last_drawn_step + self.stride:
                self._draw_changed_cells()
                last_drawn_step = self.step
            self.step = step
            self._apply_event(event)
        self._draw_changed_cells()

    def _mark_skipped(self, computed: set[PartitionId]) -> None:
        """Mark the partitions that no task computes, upstream of a cache or a reused shuffle output."""
        partition_ids = (
            (o.rdd, index) for o in self.graph.visible_operators.values() for index in range(o.partitions)
        )
        self._update_partitions(
            [partition_id for partition_id in partition_ids if partition_id not in computed], state="skipped"
        )

    def _set_initial_states(self) -> None:
        for stage in self.graph.stages.values():
            if stage["kind"] == "cache" or stage["rdd"] in stage["operators"]:
                self._update_partitions(
                    [(stage["rdd"], partition) for partition in stage["lost"]], state="lost"
                )
                for partition, node, records in stage["reused"]:
                    changes = (
                        {"state": "cached", "records": records}
                        if stage["kind"] == "cache"
                        else {"state": "reused"}
                    )
                    self._update_partitions([(stage["rdd"], partition)], node=node, **changes)
        for operator in self.graph.visible_operators.values():
            if operator.checkpoint == "saved":
                self._update_partitions(
                    [(operator.rdd, index) for index in range(operator.partitions)], state="saved"
                )

    def _apply_event(self, event: AnyEvent) -> None:
        graph = self.graph
        match event.kind:
            case "start":
                self.running[event.task] += 1
                if event.detail["why"] != StartReason.SPECULATIVE:
                    state = "recomputing" if event.detail["why"] == StartReason.RERUN else "running"
                    self._update_partitions(
                        graph.get_computed_partitions(event),
                        state=state,
                        node=event.node,
                        records=None,
                        sample=(),
                    )
            case "operator":
                partition_id = event.detail["rdd"], event.detail["partition"]
                self._update_partitions([partition_id], records=event.records, sample=self._get_sample(event))
            case "turn":
                for rdd, partition, record_count in event.detail["made"]:
                    sample = self.samples.get((event.task, event.attempt, rdd, partition), ())
                    self._update_partitions(
                        [(rdd, partition)], records=record_count, sample=sample[:record_count]
                    )
                self._draw_subtask_turn(event)
            case "shuffle" | "load" if event.detail.get("source") and self.stride == 1:
                self._draw_fetch(event)
            case "finish":
                self.running[event.task] -= 1
                for partition_id in graph.get_computed_partitions(event):
                    was_recomputed = self.statuses.get(partition_id, INITIAL_STATUS).state == "recomputing"
                    self._update_partitions(
                        [partition_id], state="recomputed" if was_recomputed else "done", node=event.node
                    )
                    if partition_id[0] < 0:  # a placeholder has no `operator` event with its count
                        self._update_partitions([partition_id], records=event.records)
                if stored := STATE_BY_STAGE_KIND.get(graph.stages[event.stage or ""]["kind"]):
                    partition_id = graph.get_output_partition(event.task or "")
                    is_recached = (
                        stored == "cached"
                        and self.statuses.get(partition_id, INITIAL_STATUS).state == "recomputed"
                    )
                    self._update_partitions(
                        [partition_id], state="recached" if is_recached else stored, node=event.node
                    )
            case "kill" | "fail":
                self.running[event.task] -= 1
                if not self.running[event.task] and get_loss_reason(event) != LossReason.DUPLICATE_FINISHED:
                    self._update_partitions(
                        graph.get_computed_partitions(event),
                        state="waiting",
                        node=None,
                        records=None,
                        sample=(),
                    )
            case "lose" | "recovery":
                self._apply_loss(event)
            case "evict":
                self._update_partitions([(event.detail["rdd"], event.detail["partition"])], state="evicted")

    def _get_sample(self, event: Event[OperatorDetail]) -> Sequence[Any]:
        """Return the event's records only if they will be shown, since reading them decodes them."""
        operator = self.graph.operators[event.detail["rdd"]]
        is_visible = self.layout.is_detailed and operator.cell_count == operator.partitions
        return event.data.get("records", ()) if is_visible else ()

    def _apply_loss(self, event: AnyEvent) -> None:
        stage, output = (
            self.graph.stages[event.stage or ""],
            self.graph.get_output_partition(event.task or ""),
        )
        if event.kind == "recovery":
            self._update_partitions(
                self.graph.get_computed_partitions(event),
                state="needs recompute",
                node=None,
                records=None,
                sample=(),
            )
        elif stage["kind"] in STATE_BY_STAGE_KIND or output[0] in stage["operators"]:
            self._update_partitions([output], state="lost", sample=())

    def _update_partitions(self, partition_ids: Iterable[PartitionId], **changes: Any) -> None:
        for partition_id in partition_ids:
            if cell := self._get_cell(partition_id):
                old = self.statuses.get(partition_id, INITIAL_STATUS)
                self.statuses[partition_id] = new = old._replace(**changes)
                counts = self.cell_counts[cell]
                counts[old.state] -= 1
                counts[new.state] += 1
                counts["records"] += (new.records or 0) - (old.records or 0)
                counts["counted"] += (new.records is not None) - (old.records is not None)
                self.changed.add(cell)

    def _get_cell(self, partition_id: PartitionId) -> CellId | None:
        operator = self.graph.visible_operators.get(partition_id[0])
        return (
            (operator.rdd, operator.get_cell_index(partition_id[1]))
            if operator and partition_id[1] < operator.partitions
            else None
        )

    def _draw_changed_cells(self) -> None:
        for cell in sorted(self.changed):
            self._draw_cell(cell)
        self.changed.clear()

    def _draw_cell(self, cell: CellId) -> None:
        layout, operator, counts = self.layout, self.graph.visible_operators[cell[0]], self.cell_counts[cell]
        state = next(state for state in STATE_STYLES if counts[state])
        (label, color, fill), box = STATE_STYLES[state], layout.boxes[cell]
        frame = replace(box, fill=fill, stroke=color, dashed=state in ("waiting", "evicted", "skipped"))
        name = Shape(
            box.x + 2,
            box.y + 2,
            62,
            18,
            format_partition_range(operator, cell[1]),
            bold=True,
            font_size=12,
            layer=5,
        )
        footer = Shape(
            box.x,
            box.y + box.h - 18,
            BOX_WIDTH,
            17,
            label,
            text_color=color,
            font_size=11,
            layer=5,
            bold=True,
        )
        if counts["counted"] and not label:
            footer.text, footer.bold = format_count(counts["records"], "record"), False
        elif counts["counted"]:
            amount = f"{counts['records']:,}"
            footer.right_text = amount if len(label) + len(amount) <= 15 else ""
        self.scene.replace_shapes(("footer", cell), self.step, footer)
        if self.states.get(cell) != state:
            self.states[cell] = state
            highlighted_links = [
                layout.links[source, cell]
                for source in layout.sources[cell]
                if state in ("needs recompute", "recomputing")
            ]
            highlights = [
                replace(c, y=c.y - 1, y2=(c.y2 or 0) - 1, h=5, fill="warn", opacity=1)
                for c in highlighted_links
            ]
            self.scene.replace_shapes(("box", cell), self.step, frame, name, *highlights)
        if layout.is_detailed:
            frame.keys, name.key = layout.lineages[cell], layout.key_indexes[cell]
            name.tooltip = "Click to highlight this partition's lineage"
            first = self.statuses.get((cell[0], operator.get_cell_partitions(cell[1])[0]), INITIAL_STATUS)
            is_single_partition = operator.cell_count == operator.partitions
            self._draw_badge(cell, first.node if is_single_partition and state != "saved" else None)
            self._draw_records(
                cell,
                first.sample if is_single_partition else (),
                counts["records"] if is_single_partition else 0,
            )

    def _draw_badge(self, cell: CellId, node: int | None) -> None:
        box = self.layout.boxes[cell]
        template = Shape(box.x + BOX_WIDTH - 66, box.y + 3, 62, 16, font_size=11, start_step=self.step)
        badges = [] if node is None else self.badges.make_badges(node, template)
        starts = [badge.start_step for badge in badges]
        self.scene.replace_shapes(("badge", cell), self.step, *badges)
        for badge, start_step in zip(badges, starts, strict=True):
            badge.start_step = start_step

    def _draw_records(self, cell: CellId, records: Sequence[Any], total: int) -> None:
        """Draw `records` in `cell`. A new one animates from source records with its key, or else its row."""
        layout, box, previous_chip_count = self.layout, self.layout.boxes[cell], len(self.chips.get(cell, ()))
        if self.totals.get(cell) == (len(records), total):
            return
        self.totals[cell] = len(records), total
        source_chips = [chip for source in layout.sources[cell] for chip in self.chips.get(source, [])]
        self.chips[cell] = []
        for row, record in enumerate(records[: layout.row_count]):
            key = self._get_key_index(record)
            overflow_label = (
                f"+{total - layout.row_count:,}"
                if row == layout.row_count - 1 and total > layout.row_count
                else ""
            )
            text = truncate_text(_format_record(record), 17 - len(overflow_label) - bool(overflow_label))
            chip = Shape(
                box.x + 3,
                box.y + BOX_HEADER_HEIGHT + row * ROW_HEIGHT,
                BOX_WIDTH - 6,
                ROW_HEIGHT - 2,
                text,
                overflow_label,
                monospace=True,
                font_size=11,
            )
            chip.fill, chip.layer, chip.tooltip = f"{layout.get_color(cell[0])}-soft", 6, format_repr(record)
            chip.key, chip.keys = key, (key, *layout.lineages[cell])
            same_key_chips = [shape for chip_key, shape in source_chips if chip_key == key]
            if row >= previous_chip_count:
                chip.origins = tuple(
                    same_key_chips[:4] or [shape for _, shape in source_chips[row : row + 1]]
                )
            self.chips[cell].append((key, chip))
        self.scene.replace_shapes(("records", cell), self.step, *(chip for _, chip in self.chips[cell]))

    def _get_key_index(self, record: Any) -> int:
        name = format_label(record[0] if isinstance(record, tuple) and len(record) == 2 else record)
        if name not in self.keys:
            self.keys[name] = len(self.scene.keys)
            self.scene.keys.append(
                {"name": name, "description": "It is highlighted wherever it is a record, or a record's key."}
            )
        return self.keys[name]

    def _draw_fetch(self, event: Event[ShuffleDetail] | Event[LoadDetail]) -> None:
        source = self._get_cell(self.graph.get_output_partition(event.detail["source"]))
        targets = {self._get_cell(partition_id) for partition_id in self.graph.get_computed_partitions(event)}
        if event.kind == "shuffle":
            targets = {cell for cell in targets if cell and cell[1] == event.detail["partition"]} or targets
        for ends in self.layout.links:
            if ends[0] == source and ends[1] in targets and event.records:
                self._draw_transfer(ends, event.records)

    def _draw_subtask_turn(self, event: Event[TurnDetail]) -> None:
        if cell := self._get_cell((event.detail["rdd"], event.detail["partition"])):
            subtask_cells = [
                subtask_cell
                for rdd, i, _ in event.detail["made"]
                if (subtask_cell := self._get_cell((rdd, i)))
            ]
            boxes = [self.layout.boxes[subtask_cell] for subtask_cell in subtask_cells]
            left, top = min(box.x for box in boxes) - 3, min(box.y for box in boxes) - 3
            right, bottom = max(b.x + b.w for b in boxes) + 3, max(b.y + b.h for b in boxes) + 3
            highlight = Shape(left, top, right - left, bottom - top, fill="accent", opacity=0.45, layer=1)
            self.scene.add_shape(replace(highlight, start_step=self.step, transient=True))
            for source, target in self.layout.links:
                consumer = self.graph.visible_operators[target[0]]
                consumer_partitions = consumer.get_cell_partitions(target[1])
                sent = sum(
                    records for partition, records in event.detail["sent"] if partition in consumer_partitions
                )
                if source == cell and sent:
                    self._draw_transfer((source, target), sent)

    def _draw_transfer(self, ends: tuple[CellId, CellId], records: int) -> None:
        """Highlight the edge `ends` for one step, and animate the record count along it."""
        curve = self.layout.links[ends]
        arrival = curve.y2 or 0
        highlight = replace(curve, y=curve.y - 1, y2=arrival - 1, h=4, fill="accent", opacity=1, keys=())
        highlight.start_step, highlight.transient = self.step, True
        self.scene.add_shape(highlight)
        text = f"{records:,}"
        width = 14 + 7 * len(text)
        style: dict[str, Any] = {
            "centered": True,
            "font_size": 11,
            "start_step": self.step,
            "transient": True,
            "layer": 7,
        }
        start = self.scene.add_shape(Shape(curve.x, curve.y - 9, width, 18, **style))
        batch_label = Shape(
            curve.x + curve.w - width, arrival - 9, width, 18, text, origins=(start,), **style
        )
        batch_label.fill, batch_label.stroke = "well", "accent"
        self.scene.add_shape(batch_label)


def _format_record(record: Any) -> str:
    """Return the `repr` of `record`, with a `ResultIterable` shortened to a list."""
    return format_repr(record).replace("ResultIterable([", "[").replace("]))", "])")

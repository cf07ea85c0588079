"""The Cluster view: racks of nodes, the attempts in their slots, and the blocks on their disks."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from mrlab.formatting import format_count, format_size
from mrlab.trace import event_kinds
from mrlab.trace.events import AnyEvent, Trace
from mrlab.viz.formatting import escape_unprintable, join_names, truncate_text
from mrlab.viz.scene import CHARACTER_WIDTH_EM, TEXT_PADDING, Scene, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.theme import get_series_color
from mrlab.viz.timeline import get_node_state

WIDTH, GAP, ROW_HEIGHT = 880, 12, 24
MAX_ITEMS_PER_DISK = 18  # more are counted, not drawn
MAX_OUTPUTS = 600
# A `finish` event is drawn too, if it is in `ClusterView.outputs`.
DRAWN_EVENT_KINDS = {"crash", "dead", "straggler", "lose", "corrupt", "replicate", "shuffle"}


class ClusterView:
    """Builds the Cluster view of `sequence` in `scene`."""

    def __init__(self, sequence: StepSequence) -> None:
        self.setup = setup = sequence.formatter.setup
        self.scene = Scene(WIDTH, key_noun="block")
        self.is_detailed = setup.nodes <= 24 and setup.slots <= 8
        full_trace = sequence.formatter.trace
        trace = Trace(
            setup, full_trace.select("finish", "commit", "checkpoint", "phase", "write", "cache", "store")
        )
        replicated = {event.task for event in trace.select("commit", "checkpoint", "phase")}
        replicated |= {
            event.task for event in trace.select(event_kinds.WRITE) if event.detail.get("to") == "dfs"
        }
        # Any other output stays on its node.
        self.outputs = [event for event in trace.select("finish") if event.task not in replicated]
        if not self.is_detailed or len(self.outputs) > MAX_OUTPUTS:
            self.outputs = []
        self.cache_tasks = {
            (event.detail["rdd"], event.detail["partition"]): event.task or ""
            for event in trace.select(event_kinds.CACHE)
        }
        self.node_boxes: list[Shape] = []
        self.items: dict[tuple[int, str], Shape] = {}
        self.item_positions: dict[int, dict[str, int]] = defaultdict(dict)  # node -> item name -> position
        self.valid_items: dict[int, set[str]] = defaultdict(set)
        self.free_slots: dict[int, list[Shape]] = defaultdict(list)
        self.failed_nodes: set[int] = set()
        self.blocks = {str(block["block"]): index for index, block in enumerate(setup.blocks)}
        self.labels = _build_block_labels(
            setup.blocks, {event.detail["folder"] for event in trace.select(event_kinds.STORE)}
        )
        self.in_memory = bool(self.cache_tasks) or "memory" in (
            event.detail.get("to") for event in trace.select(event_kinds.WRITE)
        )
        self._lay_out_racks(sequence)
        store_steps = {event.detail["folder"]: step for step, event in sequence if event.kind == "store"}
        blocks_by_step = defaultdict(list)
        for block in setup.blocks:
            self._add_block_key(block)
            blocks_by_step[store_steps.get(_get_directory(block), 0)].append(block)
        self._store_replicas(blocks_by_step.pop(0, []), 0)
        output_ids = set(map(id, self.outputs))
        for step, event in sequence:
            if event.kind == "store":
                self._store_replicas(blocks_by_step.pop(step, []), step)
            elif event.kind in ("drop", "evict"):
                for node, name in _find_freed_outputs(event, self.item_positions, self.cache_tasks):
                    self._remove_item(node, name, step)
            elif event.node is not None and (event.kind in DRAWN_EVENT_KINDS or id(event) in output_ids):
                self._draw_event(event, event.node, step)

    def _lay_out_racks(self, sequence: StepSequence) -> None:
        setup = self.setup
        racks = [range(rack, setup.nodes, setup.racks) for rack in range(min(setup.racks, setup.nodes))]
        racks_per_row = min(
            len(racks), 4 if len(racks[0]) <= 2 or len(racks) > 4 else 1 if self.is_detailed else 2
        )
        is_vertical = len(racks[0]) <= 2  # stack a small rack's nodes vertically
        rack_width = min((WIDTH - GAP * (racks_per_row - 1)) / racks_per_row, 420 if is_vertical else WIDTH)
        self.scene.width = racks_per_row * (rack_width + GAP) - GAP
        gap = GAP if self.is_detailed else 5
        rows = 2 if is_vertical else 1
        nodes_per_row = max(
            1, min(math.ceil(len(racks[0]) / rows), int(rack_width // (150 if self.is_detailed else 64)))
        )
        width = (rack_width - gap) / nodes_per_row - gap
        peak_counts = self._count_peak_items(sequence)
        self.shows_counts = max(peak_counts.values(), default=0) > MAX_ITEMS_PER_DISK or not self.is_detailed
        max_label_length = max(
            map(len, [*self.labels.values(), *(event.task or "" for event in self.outputs)]), default=0
        )
        self.item_width = min(
            width - 16, (min(max_label_length, 16) + 2) * 12 * CHARACTER_WIDTH_EM + 2 * TEXT_PADDING
        )
        self.items_per_row = max(1, int((width - 12) // (self.item_width + 4)))
        disk_rows = math.ceil(max(peak_counts.values(), default=0) / self.items_per_row)
        if self.is_detailed:
            self.disk_top = 34 + setup.slots * (ROW_HEIGHT + 6) + 20
            height = self.disk_top + (min(disk_rows, 1) if self.shows_counts else disk_rows) * ROW_HEIGHT + 6
            height -= 0 if peak_counts else 20
        else:
            self.disk_top, height = 34, 36 + 14 * bool(peak_counts)
        rack_height = 30 + math.ceil(len(racks[0]) / nodes_per_row) * (height + gap)
        node_positions = {}
        for rack_index, nodes in enumerate(racks):
            x, y = (
                rack_index % racks_per_row * (rack_width + GAP),
                rack_index // racks_per_row * (rack_height + GAP),
            )
            self.scene.add_shape(Shape(x, y, rack_width, rack_height, fill="card", stroke="line", layer=0))
            self.scene.add_shape(
                Shape(x + 6, y + 3, 90, 24, f"RACK {rack_index}", text_color="muted", font_size=12, bold=True)
            )
            for index, node in enumerate(nodes):
                node_positions[node] = (
                    x + gap + index % nodes_per_row * (width + gap),
                    y + 30 + index // nodes_per_row * (height + gap),
                )
            self.scene.height = y + rack_height
        for node in range(setup.nodes):
            self._draw_node(node, Shape(*node_positions[node], width, height), has_disk=bool(peak_counts))

    def _count_peak_items(self, sequence: StepSequence) -> Counter[int]:
        """Return the maximum number of replicas and task outputs that each node stores at one time."""
        item_positions: dict[int, dict[str, int]] = defaultdict(dict)
        for block in self.setup.blocks:
            for node in block["nodes"]:
                item_positions[node][str(block["block"])] = 0
        peaks = Counter({node: len(disk) for node, disk in item_positions.items()})
        output_ids = set(map(id, self.outputs))
        for event in sequence.formatter.trace.select("drop", "evict", "replicate", "finish"):
            if event.kind in ("drop", "evict"):
                for node, name in _find_freed_outputs(event, item_positions, self.cache_tasks):
                    del item_positions[node][name]
            elif event.node is not None and (event.kind == "replicate" or id(event) in output_ids):
                name = event.detail["block"] if event.kind == "replicate" else event.task or ""
                item_positions[event.node][name] = 0
                peaks[event.node] = max(peaks[event.node], len(item_positions[event.node]))
        return peaks

    def _draw_node(self, node: int, box: Shape, has_disk: bool) -> None:
        box.fill, box.stroke, box.layer, box.node, box.tooltip = "well", "muted", 1, node, f"node {node}"
        self.node_boxes.append(self.scene.add_shape(box))
        x, y, w, slots = box.x, box.y, box.w, self.setup.slots
        if self.is_detailed:
            self.scene.add_shape(Shape(x + 3, y + 4, 70, ROW_HEIGHT, f"node {node}", font_size=15, bold=True))
            if has_disk:
                storage_label = "in memory or on disk" if self.in_memory else "on its disk"
                self.scene.add_shape(
                    Shape(
                        x + 3, y + self.disk_top - 20, 60, 18, storage_label, text_color="muted", font_size=11
                    )
                )
        else:
            self.scene.add_shape(Shape(x - 2, y + 1, 30, 16, str(node), font_size=11, bold=True))
        for slot in range(slots):
            if self.is_detailed:
                lane = Shape(
                    x + 8, y + 34 + slot * (ROW_HEIGHT + 6), w - 16, ROW_HEIGHT + 2, "free slot", dashed=True
                )
                self.free_slots[node].append(lane)
            else:
                lane = Shape(x + 3 + slot * (w - 6) / slots, y + 18, (w - 6) / slots, 14, font_size=0)
            lane.stroke, lane.text_color, lane.lane = "line", "muted", node * slots + slot
            self.scene.add_shape(lane)

    def _add_block_key(self, block: dict[str, Any]) -> None:
        replica_noun = "erasure-coded fragments" if block.get("coded") else "replicas"
        nodes = join_names([str(node) for node in block["nodes"] if node is not None])
        readers = f" It is read by {join_names(block['tasks'][:6])}." if block.get("tasks") else ""
        description = (
            f"{format_size(block['bytes'])} of {block['file']}. "
            f"Its {replica_noun} were placed on nodes {nodes}.{readers}"
        )
        self.scene.keys.append(
            {
                "name": escape_unprintable(f"block {block['block']}"),
                "description": escape_unprintable(description),
            }
        )

    def _store_replicas(self, blocks: list[dict[str, Any]], step: int) -> None:
        for block in blocks:
            for node in block["nodes"]:
                if node is not None:
                    self._store_item(node, str(block["block"]), step)

    def _draw_event(self, event: AnyEvent, node: int, step: int) -> None:
        match event.kind:
            case "crash" | "dead" | "straggler":
                self._draw_node_fault(event, node, step)
            case "finish":
                self._store_item(node, event.task or "", step)
            case "lose":
                self._store_item(node, event.task or "", step, symbol="✕")
            case "corrupt":
                self._store_item(node, str(event.detail["block"]), step, symbol="!")
            case "replicate":
                name = str(event.detail["block"])
                origins = [
                    self.items[source, name]
                    for source in event.detail["sources"]
                    if (source, name) in self.items
                ]
                self._store_item(node, name, step, origins=tuple(origins))
            case "shuffle" if (source_node := event.detail.get("source_node")) is not None and (
                origin := self.items.get((source_node, event.detail.get("source", "")))
            ):
                box = self.node_boxes[node]
                fetch_label = Shape(
                    box.x + box.w - 130,
                    box.y + self.disk_top - 21,
                    122,
                    19,
                    f"↓ {truncate_text(origin.text, 12)}",
                    font_size=12,
                )
                fetch_label.fill, fetch_label.stroke = "plain", "accent"
                fetch_label.origins, fetch_label.layer = (origin,), 5
                self.scene.replace_shapes(("fetch", step), step, fetch_label)
                fetch_label.end_step = step + 1

    def _draw_node_fault(self, event: AnyEvent, node: int, step: int) -> None:
        state = get_node_state(event)
        if state is None or (event.kind == "straggler" and node in self.failed_nodes):
            return
        (label, color), box = state, self.node_boxes[node]
        if event.kind != "straggler":
            self.failed_nodes.add(node)
            for lane in self.free_slots.pop(node, []):
                self.scene.add_shape(replace(lane, text="", start_step=step))
                lane.end_step = step
        overlay = Shape(box.x, box.y, box.w, box.h, fill=f"{color}-soft", stroke=color, layer=4)
        overlay.opacity = 0.6 if node in self.failed_nodes else 0.3
        text = (
            label
            if self.is_detailed and box.w > 200
            else label.replace("node ", "")
            if self.is_detailed
            else label[0]
        )
        label_shape = Shape(
            box.x,
            box.y + 2,
            box.w,
            28 if self.is_detailed else 14,
            right_text=text,
            text_color=color,
            font_size=12,
            layer=5,
        )
        self.scene.replace_shapes(("state", node), step, overlay, label_shape)

    def _store_item(
        self, node: int, name: str, step: int, symbol: str = "", origins: tuple[Shape, ...] = ()
    ) -> None:
        """Add the replica or task output `name` to `node`, or mark it as lost or corrupt with `symbol`."""
        if node >= len(self.node_boxes) or (symbol and name not in self.valid_items[node]):
            return
        box, disk, valid_items = self.node_boxes[node], self.item_positions[node], self.valid_items[node]
        (valid_items.discard if symbol else valid_items.add)(name)
        if self.shows_counts:
            disk[name] = 0
            self._draw_item_count(node, step)
            return
        if name not in disk:
            disk[name] = min(set(range(len(disk) + 1)) - set(disk.values()))
        row, column = divmod(disk[name], self.items_per_row)
        x, y = box.x + 8 + column * (self.item_width + 4), box.y + self.disk_top + row * ROW_HEIGHT
        label = truncate_text(
            escape_unprintable(f"{symbol} {self.labels.get(name, name)}".strip()),
            round((self.item_width - 2 * TEXT_PADDING) / (12 * CHARACTER_WIDTH_EM)),
        )
        item = Shape(
            x,
            y,
            self.item_width,
            ROW_HEIGHT - 4,
            label,
            font_size=12,
            monospace=True,
            centered=True,
            origins=origins,
        )
        if (key := self.blocks.get(name)) is not None:
            item.fill, item.stroke, item.key, item.keys = (
                f"{get_series_color(key)}-soft",
                get_series_color(key),
                key,
                (key,),
            )
        else:
            item.fill, item.stroke, item.tooltip = (
                "plain",
                "line",
                escape_unprintable(f"the output of {name}"),
            )
        if symbol:
            item.fill, item.stroke, item.dashed = "bad-soft", "bad", True
        self.items[node, name] = item
        self.scene.replace_shapes(("disk", node, name), step, item)

    def _remove_item(self, node: int, name: str, step: int) -> None:
        del self.item_positions[node][name]
        self.valid_items[node].discard(name)
        if self.shows_counts:
            self._draw_item_count(node, step)
        else:
            self.scene.replace_shapes(("disk", node, name), step)

    def _draw_item_count(self, node: int, step: int) -> None:
        box, valid_items = self.node_boxes[node], self.valid_items[node]
        blocks = len(valid_items & self.blocks.keys())
        counts = {"block": blocks, "output": len(valid_items) - blocks}
        text = ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
        total = Shape(box.x + 5 * self.is_detailed - 2, box.y + self.disk_top, box.w, 14, text)
        total.font_size = 13 if self.is_detailed and box.w > 170 else 10
        self.scene.replace_shapes(("disk", node), step, total)


def _get_directory(block: dict[str, Any]) -> str:
    return str(block["file"]).rpartition("/")[0]


def _build_block_labels(blocks: list[dict[str, Any]], written_directories: set[str]) -> dict[str, str]:
    """Return a short label for each block. Files that the run wrote are distinguished by directory."""
    labels, is_single_file = {}, len({block["file"] for block in blocks}) == 1
    for block in blocks:
        name, path = str(block["block"]), PurePosixPath(block["file"])
        labels[name] = f"block {name.rpartition('#')[2]}" if is_single_file else name[-16:]
        if _get_directory(block) in written_directories:
            labels[name] = f"{path.parent.name}/{path.stem}"
    return labels


def _find_freed_outputs(
    event: AnyEvent, item_positions: dict[int, dict[str, int]], cache_tasks: dict[tuple[int, int], str]
) -> list[tuple[int, str]]:
    """Return the (node, name) of each output that a `drop` or `evict` event removes."""
    stored_items = [(node, name) for node, disk in item_positions.items() for name in disk]
    if event.kind == "drop":
        return [(node, name) for node, name in stored_items if name.startswith(f"{event.stage}-")]
    assert event.kind == "evict"
    task = cache_tasks.get((event.detail["rdd"], event.detail["partition"]))
    return [(node, name) for node, name in stored_items if name == task]

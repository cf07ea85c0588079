"""The Data view of a large run: bars for the record counts at each step, and ribbons for the shuffle."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from mrlab.formatting import format_count, format_size, get_text_width
from mrlab.trace.details import ShuffleDetail
from mrlab.trace.events import AnyEvent, Event
from mrlab.trace.identifiers import TaskId
from mrlab.viz.formatting import format_label, format_repr, truncate_text
from mrlab.viz.mapreduce.calls import KeyIndexer, is_pair
from mrlab.viz.mapreduce.cards import HEADER_HEIGHT, NodeBadges, draw_heading, get_status_label
from mrlab.viz.scene import CHARACTER_WIDTH_EM, NEVER, TEXT_PADDING, Scene, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.theme import get_series_color

MAX_ROWS, GROUP_COUNT = 16, 8  # over MAX_ROWS tasks are drawn as GROUP_COUNT groups
COLUMN_WIDTH, SHUFFLE_WIDTH, BAR_HEIGHT, SAMPLE_HEIGHT = 118, 120, 26, 19
# For each column: (title, note, unit, scale name). Columns with the same scale name use one scale.
COLUMNS = {
    "map": {
        "split": ("split", "input read", "record", "input"),
        "map": ("map", "pairs yielded", "pair", "mapped"),
        "combine": ("combine", "pairs left", "pair", "mapped"),
        "spill": ("spill", "sorted files", "spill", "files"),
        "merge": ("merge", "into one file", "pair", "mapped"),
    },
    "reduce": {
        "shuffle": ("fetch", "and sort", "pair", "fetched"),
        "keys": ("reduce", "a call for each key", "key", "fetched"),
        "reduce": ("output", "records written", "record", "fetched"),
    },
}
STREAMING_NOTES = {"map": "lines printed", "keys": "lines, key by key"}  # a program is started only once


@dataclass(eq=False)
class TaskRow:
    """One task, or a range of tasks if a stage has more than `MAX_ROWS`."""

    side: str
    index: int
    tasks: list[str]
    frame: Shape = field(default_factory=Shape)
    totals: dict[str, int] = field(default_factory=dict)
    # The running total, by column and then by step.
    history: dict[str, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    status_events: list[tuple[int, AnyEvent]] = field(default_factory=list)
    samples: dict[str, AnyEvent] = field(default_factory=dict)

    def add_amount(self, column: str, step: int, amount: int) -> None:
        self.history[column][step] = self.totals[column] = self.totals.get(column, 0) + amount


def _get_surviving_attempts(
    attempts: dict[int | None, dict[str, int]], loss: AnyEvent
) -> dict[int | None, dict[str, int]]:
    """Return `attempts` without the one that `loss` ends. A `lose` event also removes finished attempts."""
    return {
        attempt: sums
        for attempt, sums in attempts.items()
        if attempt != loss.attempt and not (loss.kind == "lose" and "finish" in sums)
    }


def get_column_increments(event: AnyEvent) -> dict[str, int]:
    """Return the amount that `event` adds to each of its task's columns."""
    match event.kind:
        case "split" | "map" | "shuffle":
            return {event.kind: event.records}
        case "combine" if event.detail["during"] == "spill":
            return {"combine": event.records}
        case "spill" | "finish":
            return {event.kind: 1}
        case "merge" if event.stage == "map" and event.detail["final"]:
            return {"merge": event.records}
        case "reduce":
            return {"keys": event.detail["groups"], "reduce": event.records}
    return {}


class VolumeView:
    def __init__(self, sequence: StepSequence) -> None:
        self.setup = sequence.formatter.setup
        self.scene = Scene()
        self.badges = NodeBadges(sequence)
        self.index_key = KeyIndexer()
        self.reducer_row_by_key: dict[int, TaskRow] = {}  # for the keys that are shown
        self.rows = {side: self._make_rows(side) for side in COLUMNS if self.setup.stages.get(side)}
        self.row_of = {task: row for rows in self.rows.values() for row in rows for task in row.tasks}
        self.flows: dict[tuple[TaskRow, TaskRow], dict[str | None, tuple[int, int]]] = defaultdict(dict)
        self._accumulate_totals(sequence)
        maximum = max(map(len, self.rows.values()), default=1)
        self.scene.height = HEADER_HEIGHT + max(420, maximum * 28)
        for side in self.rows:
            self._draw_side(side)
        self._draw_ribbons()
        for index, key in enumerate(self.index_key.keys):
            reducer_row = self.reducer_row_by_key.get(index)
            description = (
                f"Every map sent its pairs with this key to {_format_row_name(reducer_row)}. "
                if reducer_row
                else ""
            )
            self.scene.keys.append(
                {"name": format_repr(key, 40), "description": f"{description}A large run keeps only samples."}
            )

    def _make_rows(self, side: str) -> list[TaskRow]:
        tasks = self.setup.stages[side]
        rows = [TaskRow(side, index, []) for index in range(tasks if tasks <= MAX_ROWS else GROUP_COUNT)]
        for task in range(tasks):
            rows[task * len(rows) // tasks].tasks.append(f"{side}-{task}")
        return rows

    def _accumulate_totals(self, sequence: StepSequence) -> None:
        """Record each row's totals by step. A task counts once, by its furthest surviving attempt."""
        attempts: dict[str, dict[int | None, dict[str, int]]] = defaultdict(dict)
        counted: dict[str, dict[str, int]] = defaultdict(dict)
        for step, event in sequence:
            task = event.task or ""
            if (row := self.row_of.get(task)) is None:
                continue
            if event.kind in ("fail", "kill", "lose"):
                surviving_attempts = attempts[task] = _get_surviving_attempts(attempts[task], event)
                for name, displayed_total in counted[task].items():
                    counted[task][name] = maximum = max(
                        (s.get(name, 0) for s in surviving_attempts.values()), default=0
                    )
                    row.add_amount(name, step, maximum - displayed_total)
            for name, amount in get_column_increments(event).items():
                sums, displayed_totals = attempts[task].setdefault(event.attempt, {}), counted[task]
                sums[name] = total = sums.get(name, 0) + amount
                if (increment := total - displayed_totals.get(name, 0)) >= 0:
                    displayed_totals[name] = total
                    row.add_amount(name, step, increment)
                if name not in row.samples and event.data:
                    row.samples[name] = event
            if len(row.tasks) == 1 and get_status_label(event):
                row.status_events.append((step, event))
            if event.kind == "shuffle":
                self._record_flows(event, row, step)

    def _record_flows(self, event: Event[ShuffleDetail], row: TaskRow, step: int) -> None:
        maps, bands = self.rows["map"], event.detail.get("bands", [])
        if source := event.detail.get("source"):
            self.flows[self.row_of[source], row].setdefault(f"{source} {event.task}", (step, event.bytes))
        for band, amount in enumerate(bands):
            source_row = maps[band * len(maps) // len(bands)]
            self.flows[source_row, row].setdefault(f"{band} {event.task}", (step, amount))

    def _draw_side(self, side: str) -> None:
        rows, left = self.rows[side], self.scene.width + SHUFFLE_WIDTH * (side == "reduce")
        has_shuffle = "reduce" in self.rows
        optional = {"combine", "merge"} if has_shuffle else {"combine", "merge", "spill"}
        names = [n for n in COLUMNS[side] if n not in optional or any(row.history[n] for row in rows)]
        pitch = (self.scene.height - HEADER_HEIGHT + 6) / len(rows)
        # A task's name goes above its bars in a tall row, and otherwise beside them.
        margin, top = (8, 32) if pitch >= 70 else (168, max(2, (pitch - 4 - BAR_HEIGHT) / 2))
        column = COLUMN_WIDTH if has_shuffle else 400
        self.scene.width = left + margin + len(names) * (column + 8)
        if side == "reduce":
            draw_heading(self.scene, left - SHUFFLE_WIDTH, SHUFFLE_WIDTH, "shuffle", "width shows bytes")
        scales: Counter[str] = Counter()
        for row in rows:
            height = pitch - (6 if pitch > 40 else 4)
            row.frame = Shape(left, HEADER_HEIGHT + row.index * pitch, self.scene.width - left, height)
            self._draw_card(row, is_tall=margin == 8)
            for name in names:
                scale = COLUMNS[side][name][3]
                scales[scale] = max([scales[scale], *row.history[name].values()])
        for index, name in enumerate(names):
            title, note, noun, scale = COLUMNS[side][name]
            if self.setup.engine == "streaming":
                note = STREAMING_NOTES.get(name, note)
            if name == "map" and not has_shuffle:
                note, noun = "records written", "record"
            x = left + margin + index * (column + 8)
            draw_heading(self.scene, x, column, title, note)
            for row in rows:
                track = Shape(x, row.frame.y + top, column, min(BAR_HEIGHT, row.frame.h - 4))
                self._draw_bar(row, name, track, noun, scales[scale])
                if name in row.samples and len(row.tasks) == 1:
                    self._draw_samples(row, name, track)

    def _draw_card(self, row: TaskRow, is_tall: bool) -> None:
        frame, name = row.frame, _format_row_name(row)
        frame.fill, frame.stroke, frame.layer = "card", "line", 0
        y = frame.y + (5 if is_tall else (frame.h - 22) / 2)
        title = Shape(frame.x + 2, y, 90, 22, name, font_size=15 if is_tall else 13, bold=True)
        self.scene.shapes += [frame, title]
        badge_template = Shape(
            frame.x + (22 + 9.6 * len(name) if is_tall else 92), y + 1, 70, 20, font_size=11
        )
        line = Shape(frame.x, y, frame.w - 2, 22, font_size=12)
        if is_tall and len(row.tasks) == 1:
            self.scene.replace_shapes(frame, 0, replace(line, right_text="waiting", text_color="muted"))
        displayed_attempt = None
        badges: list[Shape] = []
        for step, event in row.status_events:
            if event.kind in ("start", "finish") and event.attempt != displayed_attempt:
                for badge in badges:
                    badge.end_step = min(badge.end_step, step)
                displayed_attempt, badges = (
                    event.attempt,
                    self.badges.make_badges(event.node or 0, replace(badge_template, start_step=step)),
                )
                self.scene.shapes += badges
            if is_tall and (event.attempt == displayed_attempt or event.kind == "lose"):
                label, color = get_status_label(event) or ("", "")
                self.scene.replace_shapes(frame, step, replace(line, right_text=label, text_color=color))

    def _draw_bar(self, row: TaskRow, name: str, track: Shape, noun: str, maximum: int) -> None:
        color = get_series_color(row.index) if row.side == "reduce" else "muted"
        self.scene.add_shape(replace(track, fill="well", stroke="line", layer=1))
        for step, total in row.history[name].items():
            bar = replace(track, w=max(3, track.w * total / (maximum or 1)), fill=color, opacity=0.3)
            bars = [bar] if total else []
            if name == "spill" and maximum <= 12:  # few enough to draw each file
                file_width = track.w / maximum
                bars = [
                    replace(bar, x=track.x + n * file_width, w=file_width - 2 * (n < maximum - 1))
                    for n in range(total)
                ]
            label = format_count(total, noun)
            label = label if len(label) * 7.2 <= track.w - TEXT_PADDING else f"{total:,}"
            self.scene.replace_shapes((row, name), step, *bars, replace(track, text=label))

    def _draw_samples(self, row: TaskRow, name: str, track: Shape) -> None:
        event = row.samples[name]
        label, records = self._get_sample(name, event)
        max_samples = int((row.frame.y + row.frame.h - track.y - BAR_HEIGHT - 19) // SAMPLE_HEIGHT)
        if max_samples < 1 or not records:
            return
        y, max_characters = (
            track.y + BAR_HEIGHT + 2,
            int((track.w - 2 * TEXT_PADDING) / (12 * CHARACTER_WIDTH_EM)),
        )
        shapes = [Shape(track.x - 4, y, track.w, 15, label, text_color="muted", font_size=11)]
        reducer = TaskId.parse(row.tasks[0]).index if row.side == "reduce" else None
        reducers = event.data.get("partitions") or [reducer] * len(records)
        for index, (record, reducer) in enumerate(zip(records[:max_samples], reducers, strict=False)):
            is_key_value = name != "split" and is_pair(record)
            value = (
                truncate_text(format_label(record[1]).replace(", ", ","), max_characters // 2)
                if is_key_value
                else ""
            )
            text = truncate_text(
                format_label(record[0] if is_key_value else record),
                max_characters - get_text_width(value) - bool(value),
            )
            chip = Shape(track.x, y + 17 + index * SAMPLE_HEIGHT, track.w, SAMPLE_HEIGHT - 2, text, value)
            chip.font_size, chip.monospace, chip.tooltip, chip.fill, chip.stroke = (
                12,
                True,
                format_repr(record),
                "well",
                "line",
            )
            if is_key_value and reducer is not None:
                reducer_row, key = self.row_of[f"reduce-{reducer}"], self.index_key(record[0])
                if name != "reduce":  # a reducer may yield a key that it never got
                    self.reducer_row_by_key[key] = reducer_row
                if self.reducer_row_by_key.get(key) is reducer_row:
                    chip.key, chip.keys = key, (key,)
                chip.fill, chip.stroke = (
                    f"{get_series_color(reducer_row.index)}-soft",
                    get_series_color(reducer_row.index),
                )
            shapes.append(chip)
        # Hide the samples while the total is 0, that is, from a loss until the work is redone.
        for has_any, totals in groupby(row.history[name].items(), key=lambda entry: entry[1] > 0):
            copies = [replace(shape) for shape in shapes if has_any]
            self.scene.replace_shapes((row, name, "samples"), next(totals)[0], *copies)

    def _get_sample(self, name: str, event: AnyEvent) -> tuple[str, list[Any]]:
        if name != "keys":
            records = event.data.get("records", [])
            return "the first few", [
                record for record in records if not (isinstance(record, str) and not record)
            ]
        heavy_keys = event.data.get("heavy", [])
        # A combiner leaves about one value per map.
        if heavy_keys and heavy_keys[0][1] > self.setup.stages["map"]:
            return "most values", [(key, f"{values:,}") for key, values in heavy_keys]
        # The last group of a sample may be truncated.
        return "the first few", event.data.get("groups", [])[:-1]

    def _draw_ribbons(self) -> None:
        flows = {rows: sum(amount for _, amount in parts.values()) for rows, parts in self.flows.items()}
        loads: Counter[TaskRow] = Counter()
        for (source, target), amount in flows.items():
            loads.update({source: amount, target: amount})
        scale = min(((row.frame.h - 10) / load for row, load in loads.items() if load), default=0)
        ends = {row: row.frame.y + (row.frame.h - load * scale) / 2 for row, load in loads.items()}
        for source, target in sorted(flows, key=lambda rows: (rows[0].index, rows[1].index)):
            if amount := flows[source, target]:
                x, thickness = source.frame.x + source.frame.w, amount * scale
                ribbon = Shape(
                    x, ends[source], SHUFFLE_WIDTH, max(thickness, 0.6), y2=ends[target], opacity=0.45
                )
                ribbon.fill, ribbon.tooltip = (
                    get_series_color(target.index),
                    f"{_format_row_name(source)} to {_format_row_name(target)}: {format_size(amount)}",
                )
                ribbon.start_step = min(
                    (step for step, _ in self.flows[source, target].values()), default=NEVER
                )
                ribbon.keys = tuple(
                    key for key, reducer_row in self.reducer_row_by_key.items() if reducer_row is target
                )
                self.scene.add_shape(ribbon)
                ends[source] += thickness
                ends[target] += thickness


def _format_row_name(row: TaskRow) -> str:
    return row.tasks[0] if len(row.tasks) == 1 else f"{row.tasks[0]}…{TaskId.parse(row.tasks[-1]).index}"

"""A join's Data view: the two inputs, the join tasks, and the rows that move between them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from mrlab.formatting import format_count, get_text_width
from mrlab.trace import event_kinds
from mrlab.trace.details import JoinDetail, SplitDetail
from mrlab.trace.events import Event, get_loss_reason
from mrlab.trace.identifiers import TaskId
from mrlab.trace.reasons import LossReason
from mrlab.viz.formatting import format_label, format_repr, truncate_text
from mrlab.viz.joins.traffic import ROW_STYLES, count_input_rows, get_join_tasks, is_transferred
from mrlab.viz.mapreduce.calls import KeyIndexer, is_pair
from mrlab.viz.mapreduce.cards import HEADER_HEIGHT, NodeBadges, draw_heading, get_status_label
from mrlab.viz.scene import CHARACTER_WIDTH_EM, NEVER, TEXT_PADDING, Scene, Shape
from mrlab.viz.steps import StepSequence, sample_evenly

SIDE_WIDTH, GAP, LABEL_WIDTH = 180, 140, 104
TASKS_LEFT = SIDE_WIDTH + GAP
LINE_HEIGHT, TITLE_HEIGHT, BAR_ROW_HEIGHT = 21, 28, 30
MAX_ROWS, MAX_TASKS = 24, 20  # beyond these, rows become bars, and only some tasks are drawn
SIDES = ("left", "right")


@dataclass
class JoinAttempt:
    """An attempt that reached its `join` event, with the steps of its arrivals, its join and its loss."""

    join: Event[JoinDetail]
    join_step: int
    arrival_steps: dict[str, int] = field(default_factory=dict)
    fetch_steps: dict[str, int] = field(default_factory=dict)  # by source task
    end_step: int = NEVER


class JoinFlowView:
    def __init__(self, sequence: StepSequence) -> None:
        self.sequence, self.trace = sequence, sequence.formatter.trace
        self.scene, self.index_key, self.badges = Scene(), KeyIndexer(), NodeBadges(sequence)
        self.attempts = self._collect_attempts()
        self.splits = {side: self._get_splits(side) for side in SIDES}
        self.is_small = self._is_small_run()
        self.readers: dict[tuple[str, str], set[str]] = defaultdict(set)  # the tasks that read each row
        for side, splits in self.splits.items() if self.is_small else ():
            for split in splits:
                for row in split.data.get("records", ()):
                    self.readers[side, format_repr(row)].add(split.task or "")
        self.max_input_rows = max(
            [
                1,
                *(
                    count_input_rows(attempt.join)
                    for attempts in self.attempts.values()
                    for attempt in attempts
                ),
            ]
        )
        self.sources: dict[tuple[str, str], Shape] = {}  # the chip of each input row
        tasks = self._select_tasks()
        heights = [self._get_card_height(task) for task in tasks]
        self.chip_width, self.result_width = (
            self._get_column_width(ROW_STYLES, 120, 170),
            self._get_column_width(["records"], 150, 250),
        )
        self.scene.width = TASKS_LEFT + LABEL_WIDTH + 2 * self.chip_width + self.result_width + 24
        self.scene.height = HEADER_HEIGHT + max(sum(heights) + 6 * len(tasks), self._get_inputs_height(), 300)
        self._draw_headings(len(tasks))
        self.boxes = self._draw_sides()
        self.ribbon_start_y = {side: box.y + 4 for side, box in self.boxes.items()}
        self.scale = self._compute_ribbon_scale(tasks, heights)
        y = (self.scene.height + HEADER_HEIGHT - sum(heights) - 6 * len(tasks)) / 2
        for task, height in zip(tasks, heights, strict=True):
            self._draw_task(task, Shape(TASKS_LEFT, y, self.scene.width - TASKS_LEFT - 2, height, layer=1))
            y += height + 6
        description = "Its rows from both sides must reach one task: shuffled, broadcast or read locally."
        self.scene.keys = [
            {"name": format_repr(key, 40), "description": description} for key in self.index_key.keys
        ]

    def _collect_attempts(self) -> dict[str, list[JoinAttempt]]:
        attempts: dict[str, list[JoinAttempt]] = defaultdict(list)
        arrivals: dict[tuple[str, int | None], dict[str, int]] = defaultdict(dict)
        fetches: dict[tuple[str, int | None], dict[str, int]] = defaultdict(dict)
        superseded = {
            (e.task, e.attempt)
            for e in self.trace.select(event_kinds.KILL)
            if e.detail["reason"] == LossReason.DUPLICATE_FINISHED
        }
        for step, event in self.sequence:
            task = event.task or ""
            if (task, event.attempt) in superseded:
                continue
            if event.kind == "shuffle":
                arrivals[task, event.attempt] |= {str(name): step for name in ROW_STYLES}
                fetches[task, event.attempt][event.detail.get("source", "")] = step
            elif event.kind in ("split", "broadcast"):
                input_name = event.detail["input"] if event.kind == "split" else None
                arrivals[task, event.attempt][input_name or "copied"] = step
            elif event.kind == "join":
                attempt = JoinAttempt(
                    event, step, {str(name): step for name in ROW_STYLES} | arrivals[task, event.attempt]
                )
                attempt.fetch_steps = fetches[task, event.attempt]
                for earlier in attempts[task]:
                    earlier.end_step = min(
                        earlier.end_step, *attempt.arrival_steps.values(), *attempt.fetch_steps.values()
                    )
                attempts[task].append(attempt)
            elif event.kind in ("kill", "fail", "lose"):
                for attempt in attempts.get(task, ()):
                    if attempt.join.attempt == event.attempt or event.kind == "lose":
                        attempt.end_step = min(attempt.end_step, step)
        return attempts

    def _get_splits(self, side: str) -> list[Event[SplitDetail]]:
        successful_attempts = self.trace.get_successful_attempts()
        reads = [
            e for e in self.trace.select(event_kinds.SPLIT) if e.detail["input"] == side and e.stage != "hot"
        ]
        reads = [event for event in reads if successful_attempts.get(event.task or "") == event.attempt]
        return sorted(reads, key=lambda event: TaskId.parse(event.task).index)

    def _is_small_run(self) -> bool:
        joins = [attempts[-1].join for attempts in self.attempts.values()]
        reads = [*self.splits["left"], *self.splits["right"]]
        is_fully_traced = all(len(event.data.get("records", ())) == event.records for event in reads + joins)
        lines = sum(max(1, _count_lines(join)) for join in joins)
        return is_fully_traced and sum(e.records for e in reads) <= MAX_ROWS and lines <= 2 * MAX_ROWS

    def _get_column_width(self, kinds: Iterable[str], min_width: int, max_width: int) -> float:
        """Return the width of the widest row, so that the scene scales up; or `max_width` for bars."""
        if not self.is_small:
            return max_width
        joins = [attempt.join for attempts in self.attempts.values() for attempt in attempts]
        rows = (row for join in joins for kind in kinds for row in join.data.get(kind, ()))
        character_count = max(
            (get_text_width(format_label(row[0]) + format_label(row[1])) + 5 for row in rows), default=0
        )
        return max(min_width, min(max_width, character_count * 12 * CHARACTER_WIDTH_EM + 3 * TEXT_PADDING))

    def _select_tasks(self) -> list[str]:
        tasks = get_join_tasks(self.trace)
        loads = {task: count_input_rows(attempts[-1].join) for task, attempts in self.attempts.items()}
        selected = {*sample_evenly(tasks, MAX_TASKS), max(loads, key=loads.__getitem__, default="")}
        return [task for task in tasks if task in selected]

    def _get_card_height(self, task: str) -> float:
        if not self.is_small:
            return BAR_ROW_HEIGHT
        # With `hide_future`, all cards have the maximum height, so that size does not reveal the outcome.
        attempts = (
            self.attempts.values() if self.sequence.formatter.hide_future else [self.attempts.get(task, [])]
        )
        return (
            max([3, *(_count_lines(attempt.join) for task_attempts in attempts for attempt in task_attempts)])
            * LINE_HEIGHT
            + 8
        )

    def _get_inputs_height(self) -> float:
        return sum(self._get_side_height(side) + 16 for side in SIDES)

    def _get_side_height(self, side: str) -> float:
        return TITLE_HEIGHT + 4 + LINE_HEIGHT * max(1, len(self._get_visible_rows(side)))

    def _get_visible_rows(self, side: str) -> list[Any]:
        rows = [row for event in self.splits[side] for row in event.data.get("records", ()) if is_pair(row)]
        return rows if self.is_small else rows[:5]

    def _draw_headings(self, tasks: int) -> None:
        total = len(get_join_tasks(self.trace))
        note = "L left · R right · R⁺ copy" + f" · {tasks} of {total:,} tasks" * (tasks < total)
        draw_heading(
            self.scene, 0, SIDE_WIDTH, "input", "key and value" if self.is_small else "the first few rows"
        )
        draw_heading(self.scene, SIDE_WIDTH - 10, GAP + 20, "moved", "dashed: read locally")
        draw_heading(self.scene, TASKS_LEFT + LABEL_WIDTH, 2 * self.chip_width, "join", note)
        draw_heading(
            self.scene,
            TASKS_LEFT + LABEL_WIDTH + 2 * self.chip_width + 12,
            self.result_width if self.is_small else 80,
            "output",
            "key and (left, right)" if self.is_small else "rows joined",
        )

    def _draw_sides(self) -> dict[str, Shape]:
        boxes, y = {}, (self.scene.height + HEADER_HEIGHT - self._get_inputs_height()) / 2 + 6
        for side in SIDES:
            box = Shape(
                1, y, SIDE_WIDTH - 1, self._get_side_height(side), fill="card", stroke="line", layer=1
            )
            rows = format_count(sum(event.records for event in self.splits[side]), "row")
            self.scene.shapes += [
                box,
                Shape(2, y + 2, SIDE_WIDTH - 4, TITLE_HEIGHT - 4, f"{side} side", rows, bold=True),
            ]
            for line, row in enumerate(self._get_visible_rows(side)):
                chip = self._add_chip(6, y + TITLE_HEIGHT + line * LINE_HEIGHT, SIDE_WIDTH - 11, side, row)
                self.sources.setdefault((side, format_repr(row)), chip)
            self._highlight_splits(side, box)
            boxes[side], y = box, y + box.h + 16
        return boxes

    def _highlight_splits(self, side: str, box: Shape) -> None:
        """Highlight a split's rows during each step whose event belongs to the task that reads it."""
        frames, line = {}, 0
        for split in self.splits[side]:
            rows = Shape(
                3,
                box.y + TITLE_HEIGHT - 2 + line * LINE_HEIGHT,
                SIDE_WIDTH - 5,
                split.records * LINE_HEIGHT + 2,
            )
            frames[split.task] = rows if self.is_small else box
            line += split.records
        for step, event in dict(iter(self.sequence)).items():
            if event.task in frames and event.kind in ("split", "map", "spill", "divert", "pack", "index"):
                highlight = replace(frames[event.task], fill="accent", opacity=0.7 if self.is_small else 0.2)
                self.scene.add_shape(replace(highlight, start_step=step, transient=True, layer=1))

    def _add_chip(self, x: float, y: float, w: float, row_kind: str, row: Any, **visibility: Any) -> Shape:
        color, mark = next((style for name, style in ROW_STYLES.items() if name == row_kind), ("hue2", ""))
        text = truncate_text(
            f"{mark} {format_label(row[0])}  {format_label(row[1])}".lstrip(),
            int((w - 2 * TEXT_PADDING) / (12 * CHARACTER_WIDTH_EM)),
        )
        key = self.index_key(row[0])
        chip = Shape(
            x,
            y,
            w,
            LINE_HEIGHT - 2,
            text,
            fill=f"{color}-soft",
            stroke=color,
            tooltip=format_repr(row),
            **visibility,
        )
        return self.scene.add_shape(
            replace(chip, font_size=12, monospace=True, key=key, keys=(key,), layer=4)
        )

    def _compute_ribbon_scale(self, tasks: list[str], heights: list[float]) -> float:
        """Return the pixels per row at which the ribbons fit the boxes at both ends."""
        joins = [self.attempts[task][-1].join for task in tasks if self.attempts.get(task)]
        sent = {
            side: sum(j.detail[w] for j in joins for w in ROW_STYLES if _get_side(w) == side)
            for side in SIDES
        }
        scale_limits = [(self.boxes[side].h - 8) / rows for side, rows in sent.items() if rows]
        return min([6, (max(heights, default=BAR_ROW_HEIGHT) - 4) / self.max_input_rows, *scale_limits])

    def _draw_task(self, task: str, card: Shape) -> None:
        self.scene.add_shape(replace(card, fill="card", stroke="line"))
        self.scene.add_shape(Shape(card.x, card.y + 4, LABEL_WIDTH, 22, task, bold=True))
        # The node and status go below the name on a tall card, and at the right end of a bar's card.
        badge = Shape(card.x + 6, card.y + 27, 66, 18, font_size=11)
        state = Shape(card.x, card.y + 47, LABEL_WIDTH, 18, font_size=11)
        if not self.is_small:
            badge = replace(badge, x=card.x + card.w - 72, y=card.y + 6)
            state = replace(state, x=badge.x - 96, y=badge.y)
        events = [(step, e) for step, e in self.sequence if e.task == task and get_status_label(e)]
        starts = [(step, e.node or 0) for step, e in events if e.kind in ("start", "finish")]
        for (step, node), (end_step, _) in zip(starts, [*starts[1:], (NEVER, 0)], strict=False):
            self.scene.shapes += self.badges.make_badges(
                node, replace(badge, start_step=step, end_step=end_step)
            )
        for step, event in events:
            if get_loss_reason(event) != LossReason.DUPLICATE_FINISHED and (
                status_label := get_status_label(event)
            ):
                self.scene.replace_shapes(
                    task,
                    step,
                    replace(state, text=truncate_text(status_label[0], 16), text_color=status_label[1]),
                )
        ribbon_start_y = dict(self.ribbon_start_y)
        for attempt in self.attempts.get(task, ()):
            self.ribbon_start_y = dict(ribbon_start_y)  # every attempt's ribbons start at the same y
            self._draw_ribbons(task, card, attempt)
            (self._draw_rows if self.is_small else self._draw_bar)(card, attempt)

    def _draw_ribbons(self, task: str, card: Shape, attempt: JoinAttempt) -> None:
        y2 = card.y + (card.h - count_input_rows(attempt.join) * self.scale) / 2
        for row_kind, (color, _) in ROW_STYLES.items():
            if rows := attempt.join.detail[row_kind]:
                side, thickness = _get_side(row_kind), rows * self.scale
                ribbon = Shape(SIDE_WIDTH, self.ribbon_start_y[side], GAP, max(thickness, 1), y2=y2, layer=0)
                arrivals = (
                    self._get_arrival_step(attempt, row_kind, row)
                    for row in attempt.join.data.get(row_kind, ())
                )
                ribbon.start_step, ribbon.end_step = (
                    min(arrivals, default=attempt.arrival_steps[row_kind]),
                    attempt.end_step,
                )
                if is_transferred(task, row_kind):
                    ribbon.fill, ribbon.opacity, ribbon.tooltip = (
                        color,
                        0.5,
                        f"{format_count(rows, 'row')} sent to {task}",
                    )
                else:
                    ribbon.stroke, ribbon.dashed, ribbon.h = color, True, max(thickness - 2, 2)
                    ribbon.tooltip = f"{task} read {format_count(rows, 'row')} itself"
                self.scene.add_shape(ribbon)
                self.ribbon_start_y[side] += thickness
                y2 += thickness

    def _get_arrival_step(self, attempt: JoinAttempt, row_kind: str, row: Any) -> int:
        """Return the step of the fetch from the task that read `row`, or else of the last fetch."""
        last = attempt.arrival_steps[row_kind]
        readers = self.readers[_get_side(row_kind), format_repr(row)]
        return max((attempt.fetch_steps.get(task, last) for task in readers), default=last)

    def _draw_rows(self, card: Shape, attempt: JoinAttempt) -> None:
        lines = dict.fromkeys(SIDES, 0)
        for row_kind in ROW_STYLES:
            side = _get_side(row_kind)
            for row in attempt.join.data.get(row_kind, ()):
                x, y = (
                    card.x + LABEL_WIDTH + self.chip_width * SIDES.index(side),
                    card.y + 5 + LINE_HEIGHT * lines[side],
                )
                chip = self._add_chip(
                    x,
                    y,
                    self.chip_width - 6,
                    row_kind,
                    row,
                    start_step=self._get_arrival_step(attempt, row_kind, row),
                    end_step=attempt.end_step,
                )
                chip.origins = tuple(filter(None, [self.sources.get((side, format_repr(row)))]))
                lines[side] += 1
        for line, row in enumerate(attempt.join.data.get("records", ())):
            x, y = card.x + LABEL_WIDTH + 2 * self.chip_width + 12, card.y + 5 + LINE_HEIGHT * line
            self._add_chip(
                x,
                y,
                self.result_width,
                "joined",
                row,
                start_step=attempt.join_step,
                end_step=attempt.end_step,
            )

    def _draw_bar(self, card: Shape, attempt: JoinAttempt) -> None:
        x, y, available_width = card.x + LABEL_WIDTH, card.y + 5, 2 * self.chip_width - 64
        for row_kind, (color, mark) in ROW_STYLES.items():
            if rows := attempt.join.detail[row_kind]:
                length = max(2, available_width * rows / self.max_input_rows)
                bar = Shape(
                    x, y, length, 20, mark * (length > 26), fill=f"{color}-soft", stroke=color, font_size=11
                )
                bar.start_step, bar.end_step, bar.tooltip = (
                    attempt.arrival_steps[row_kind],
                    attempt.end_step,
                    f"{mark}: {format_count(rows, 'row')}",
                )
                x += self.scene.add_shape(bar).w
        total = Shape(
            x,
            y,
            64,
            20,
            f"{count_input_rows(attempt.join):,}",
            start_step=max(attempt.arrival_steps.values()),
            end_step=attempt.end_step,
        )
        result = format_count(attempt.join.records, "row")
        self.scene.add_shape(total)
        self.scene.add_shape(
            replace(
                total,
                x=card.x + LABEL_WIDTH + 2 * self.chip_width + 6,
                text=result,
                start_step=attempt.join_step,
            )
        )


def _get_side(row_kind: str) -> str:
    return "left" if row_kind == "left" else "right"


def _count_lines(join: Event[JoinDetail]) -> int:
    return int(max(join.detail["left"], join.detail["right"] + join.detail["copied"], join.records))

"""The Data view of a query: a strip per stage, with its tasks and its operators' output row counts."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from mrlab.formatting import format_count, pluralize_noun
from mrlab.trace.details import ComputeDetail
from mrlab.trace.events import AnyEvent, Event, get_loss_reason, is_speculative_start
from mrlab.trace.reasons import LossReason
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.scene import Scene, Shape, make_link
from mrlab.viz.sql.plan_tree import PlanNode, parse_plan
from mrlab.viz.theme import get_series_color

if TYPE_CHECKING:
    from mrlab.viz.steps import StepSequence

MARGIN, SIDEBAR_WIDTH, BOX_WIDTH, BOX_HEIGHT, GAP = 8, 124, 226, 40, 12
MAX_VISIBLE_ROWS = 8  # of boxes, in the player's height
CHIP_WIDTH, MAX_CHIPS = 27, 8
MEDIUM_LABELS = {"disk": "to disk", "dfs": "to the DFS", "memory": "in memory", "table": "", "result": ""}
STYLES = {  # a task's symbol, fill and stroke
    "waiting": ("", "well", "line"),
    "start": ("▶", "warn-soft", "warn"),
    "finish": ("✓", "plain", "good"),
    "lost": ("✕", "bad-soft", "bad"),
}


def _format_row_count(number: int) -> str:
    """
    >>> _format_row_count(9999), _format_row_count(57_869), _format_row_count(2_999_671)
    ('9,999', '58k', '3.0M')
    """
    return (
        f"{number:,}"
        if number < 10_000
        else f"{number / 1e3:.0f}k"
        if number < 999_500
        else f"{number / 1e6:.1f}M"
    )


class StagesView:
    def __init__(self, sequence: StepSequence) -> None:
        self.settings = sequence.formatter.setup.settings
        self.stages = self.settings["stages"]
        self.plan = parse_plan(self.settings["optimised"], self.stages)
        # The scene is scaled to fit, so fewer columns give larger text.
        lengths = Counter(node.stage for node in self.plan)
        rows = sum(-(-max(1, lengths[name]) // 3) for name in self.stages)
        self.column_count = min(max(2, *lengths.values()), 3 if rows <= MAX_VISIBLE_ROWS else 4)
        self.scene = Scene(2 * MARGIN + SIDEBAR_WIDTH + self.column_count * (BOX_WIDTH + GAP), MARGIN)
        self.boxes: dict[int | str, tuple[Shape, str]] = {}  # (box, detail), by operator number or load stage
        self.task_chip_tops: dict[str, float] = {}
        self.states = {name: dict[str, tuple[str, int | None]]() for name in self.stages}
        self.rows_by_task: dict[str, Counter[int | str]] = {}  # only tasks whose output exists
        self.totals: Counter[int | str] = Counter()
        for position, name in enumerate(self.stages):
            self._lay_out_stage(name, get_series_color(position))
        computed: dict[tuple[str | None, int | None], Event[ComputeDetail]] = {}
        restarts, footer_y = 0, self.scene.height
        for step, event in sequence:
            if event.kind == "restart":
                restarts, self.scene.height = restarts + 1, footer_y + 24
                label = f"✕ {format_count(restarts, 'restart')}. {sequence.formatter.format_caption(event)}"
                note = Shape(
                    MARGIN, footer_y, self.scene.width - 2 * MARGIN, 20, label, text_color="bad", font_size=12
                )
                self.scene.replace_shapes("restart", step, note)
            elif event.kind == "compute":
                computed[event.task, event.attempt] = event
            elif event.task and event.kind in ("start", "finish", "fail", "kill", "lose"):
                self._apply_event(step, event, computed.get((event.task, event.attempt)))

    def _lay_out_stage(self, name: str, color: str) -> None:
        stage_settings, scene, top = self.stages[name], self.scene, self.scene.height
        stage_operators = (
            self._sort_operators(self.plan[stage_settings["top"]]) if "top" in stage_settings else []
        )
        chip_rows = 2 if MAX_CHIPS // 2 < stage_settings["tasks"] <= MAX_CHIPS else 1
        height = max(
            -(-len(stage_operators) // self.column_count) * (BOX_HEIGHT + 4) + 4, 27 + 21 * chip_rows
        )
        strip = Shape(MARGIN, top, scene.width - 2 * MARGIN, height, fill="card", stroke="line", layer=0)
        scene.shapes += [strip, Shape(MARGIN, top + 2, SIDEBAR_WIDTH, 20, name, text_color=color, bold=True)]
        self.task_chip_tops[name], scene.height = top + 24, top + height + 4
        self._draw_tasks(name, 0)
        if not stage_operators:
            label = (
                escape_unprintable(f"Load {stage_settings['table']}"),
                escape_unprintable(f"typed, by {stage_settings['key']}"),
            )
            self._draw_box(name, 0, top, color, *label, None, "")
        for index, operator in enumerate(stage_operators):
            title = operator.title + f" {MEDIUM_LABELS[stage_settings['medium']]}" * operator.is_exchange
            senders = [node for node in operator.inputs if node.is_exchange]
            detail = f"◂ {' + '.join(node.stage for node in senders)}" if senders else operator.detail
            tooltip = f"{title} {operator.detail}\n{operator.rationale}".strip()
            fill = color if operator.is_exchange else ""
            box = self._draw_box(operator.number, index, top, fill, title, detail, operator.estimate, tooltip)
            if index % self.column_count and stage_operators[index - 1] in operator.inputs:
                scene.add_shape(
                    make_link(self.boxes[stage_operators[index - 1].number][0], box, stroke="muted")
                )

    def _sort_operators(self, top: PlanNode) -> list[PlanNode]:
        """Return the operators of the stage rooted at `top`, in post-order."""
        return [
            *(
                node
                for child in top.inputs[::-1]
                if not child.is_exchange
                for node in self._sort_operators(child)
            ),
            top,
        ]

    def _draw_box(
        self,
        key: int | str,
        index: int,
        top: float,
        color: str,
        title: str,
        detail: str,
        estimate: int | None,
        tooltip: str,
    ) -> Shape:
        row, column = divmod(index, self.column_count)
        x, y = MARGIN + SIDEBAR_WIDTH + column * (BOX_WIDTH + GAP), top + 4 + row * (BOX_HEIGHT + 4)
        fill = f"{color}-soft" if color else "well"
        box = self.scene.add_shape(
            Shape(x, y, BOX_WIDTH, BOX_HEIGHT, fill=fill, stroke=color or "line", layer=1, tooltip=tooltip)
        )
        estimate_label = "" if estimate is None else f"est. {_format_row_count(estimate)}"
        self.scene.add_shape(
            Shape(
                x,
                y + 2,
                BOX_WIDTH,
                19,
                truncate_text(title, 27 - len(estimate_label)),
                bold=True,
                tooltip=tooltip,
            )
        )
        self.scene.add_shape(
            Shape(
                x,
                y + 2,
                BOX_WIDTH,
                19,
                right_text=estimate_label,
                text_color="muted",
                font_size=12,
                tooltip=tooltip,
            )
        )
        self.boxes[key] = box, detail
        self._draw_rows(key, 0)
        return box

    def _draw_rows(self, key: int | str, step: int) -> None:
        (box, detail), total = self.boxes[key], self.totals[key]
        is_known = any(key in counts for counts in self.rows_by_task.values())
        rows = f"{_format_row_count(total)} {pluralize_noun('row', total)}" * is_known
        line = Shape(box.x, box.y + 20, BOX_WIDTH, 18, font_size=12, tooltip=box.tooltip)
        label = replace(line, text=truncate_text(detail, 31 - len(rows)), text_color="muted")
        self.scene.replace_shapes(("rows", key), step, label, replace(line, right_text=rows))

    def _draw_tasks(self, stage: str, step: int) -> None:
        states, tasks, y = self.states[stage], self.stages[stage]["tasks"], self.task_chip_tops[stage]
        if tasks > MAX_CHIPS:
            done = sum(state == "finish" for state, _ in states.values())
            shapes = [Shape(MARGIN, y, SIDEBAR_WIDTH, 18, f"{done} of {tasks} done", font_size=12)]
        else:
            shapes = []
            for index in range(tasks):
                state, node = states.get(task := f"{stage}-{index}", ("waiting", None))
                symbol, fill, stroke = STYLES[state]
                chip = Shape(
                    MARGIN + 6 + index % 4 * (CHIP_WIDTH + 2),
                    y + index // 4 * 21,
                    CHIP_WIDTH,
                    19,
                    symbol,
                    font_size=11,
                )
                chip.fill, chip.stroke, chip.centered, chip.node = fill, stroke, True, node
                chip.tooltip = task + f" on node {node}" * (node is not None)
                shapes.append(chip)
        self.scene.replace_shapes(("tasks", stage), step, *shapes)

    def _apply_event(self, step: int, event: AnyEvent, computed: Event[ComputeDetail] | None) -> None:
        task, stage = event.task or "", event.stage or ""
        if get_loss_reason(event) in (
            LossReason.DUPLICATE_FINISHED,
            LossReason.JOB_ENDED,
        ) or is_speculative_start(event):
            return
        self.states[stage][task] = event.kind if event.kind in STYLES else "lost", event.node
        self._draw_tasks(stage, step)
        previous, current = self.rows_by_task.pop(task, Counter()), Counter[int | str]()
        if event.kind == "finish" and computed:
            # An exchange shows what was sent, which is known as soon as its own stage ends.
            top = self.stages[stage].get("top", stage)
            rows = {int(number): row_count for number, row_count in computed.detail["rows"].items()}
            current.update(
                {n: row_count for n, row_count in rows.items() if n >= 0 and not self.plan[n].is_exchange}
            )
            current[top] = event.records
            self.rows_by_task[task] = current
        self.totals.subtract(previous)
        self.totals.update(current)
        for key in dict.fromkeys([*previous, *current]):
            self._draw_rows(key, step)

"""The Data view of a shared cluster: each job's progress and wasted work, and each service's slots."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby

from mrlab.formatting import format_count, format_duration
from mrlab.trace import event_kinds
from mrlab.trace.details import DemandDetail, StartDetail
from mrlab.trace.events import AnyEvent, Event, Trace
from mrlab.trace.identifiers import TaskId, split_qualified_name
from mrlab.trace.reasons import LossReason
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.mapreduce.captions import MapReduceCaptionFormatter
from mrlab.viz.scene import NEVER, Scene, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.theme import get_series_color

WIDTH, LABEL_WIDTH, TRACK_WIDTH, TITLE_HEIGHT, ROW_HEIGHT, GAP = 900, 110, 500, 32, 28, 8
MAX_CELLS, MAX_ROWS = 24, 3  # above these, tasks share cells and stages share one row
# In priority order, because a cell that represents several tasks shows only one symbol.
STATE_SYMBOLS = {"preempted": "◆", "stopped": "✕", "running": "▸", "waiting": "", "done": "✓"}


class SharedClusterCaptionFormatter(CaptionFormatter):
    default_view = "timeline"

    def __init__(self, trace: Trace, hide_future: bool = False) -> None:
        super().__init__(trace, hide_future)
        self.task_formatter = MapReduceCaptionFormatter(trace)  # formats the task events

    def build_data_view(self, sequence: StepSequence) -> Scene:
        return JobsView(sequence).scene

    def format_caption(self, event: AnyEvent) -> str:
        return self.task_formatter.format_caption(event) if event.task else super().format_caption(event)


@dataclass(eq=False)
class StageRow:
    """The tasks of one stage."""

    y: float
    color: str
    cells: list[Counter[str]]  # per cell, the task count of each state
    records: dict[str, int] = field(default_factory=dict)  # per finished task


class JobsView:
    """Builds a card per job and per service of `sequence` in `scene`."""

    def __init__(self, sequence: StepSequence) -> None:
        self.scene, self.setup = Scene(WIDTH), sequence.formatter.setup
        self.titles: dict[str, Shape] = {}
        self.task_cells: dict[str, tuple[StageRow, int]] = {}  # the row and the cell of each task
        self.states: dict[str, str] = {}
        # task -> attempt -> start event
        self.running: dict[str, dict[int | None, Event[StartDetail]]] = defaultdict(dict)
        self.stopped_counts, self.wasted_seconds = Counter[str](), defaultdict[str, float](float)
        self.demands: dict[str, Event[DemandDetail]] = {}
        self.occupied_slots: set[tuple[int | None, int]] = set()  # slots in which a job's task runs
        self.started_jobs: set[str] = set()
        self.drawn_states: dict[object, object] = {}
        trace = sequence.formatter.trace
        # A job is complete at its last commit, even if a node is lost later.
        self.completion_steps = {
            TaskId.parse(event.task).job: step for step, event in sequence if event.kind == "commit"
        }
        self.failure_step = len(sequence.steps) - 1 if trace.select("abort") else NEVER
        self.started_tasks = {event.task for event in trace.select("start")}
        self.rows = {
            job: self._add_job(job, get_series_color(index))
            for index, job in enumerate(self.setup.settings["jobs"])
        }
        for service in dict.fromkeys(event.detail["service"] for event in trace.select(event_kinds.DEMAND)):
            self._add_card(service, "service", 1)
        legend = "▸ running    ✓ done    ◆ preempted    ✕ lost or failed    dashed: waiting, or idle"
        self.scene.add_shape(Shape(0, self.scene.height, WIDTH, 18, legend, text_color="muted", font_size=12))
        self.scene.height += 18
        for job in self.rows:
            self._draw_job(job, 0, 0)
        for step, entries in groupby(sequence, key=lambda entry: entry[0]):
            events, time = [event for _, event in entries], sequence.steps[step].time
            for event in events:
                self._apply_event(event)
            updated_jobs = {TaskId.parse(event.task).job for event in events if event.task}
            for job in self.rows:
                if job in updated_jobs or job not in self.started_jobs or step == self.failure_step:
                    self._draw_job(job, step, time)
            self.started_jobs |= updated_jobs
            for service, demand in self.demands.items():
                self._draw_service(service, demand, step)

    def _add_card(self, name: str, note: str, rows: int) -> float:
        top, height = self.scene.height, TITLE_HEIGHT + rows * ROW_HEIGHT + 2
        self.scene.add_shape(Shape(0, top, WIDTH, height, fill="card", stroke="line", layer=0))
        self.titles[name] = Shape(2, top + 4, WIDTH - 4, 24, font_size=12)
        text = f"{truncate_text(escape_unprintable(name), 24)} · {note}"
        self.scene.add_shape(replace(self.titles[name], text=text, font_size=15, bold=True))
        self.scene.height += height + GAP
        return top + TITLE_HEIGHT

    def _add_job(self, job: str, color: str) -> list[StageRow]:
        stages = {
            split_qualified_name(stage)[1]: self._list_required_tasks(stage, tasks)
            for stage, tasks in self.setup.stages.items()
            if split_qualified_name(stage)[0] == job
        }
        stages = {stage: tasks for stage, tasks in stages.items() if tasks}
        if len(stages) > MAX_ROWS:
            stages = {
                format_count(len(stages), "stage"): [task for tasks in stages.values() for task in tasks]
            }
        top = self._add_card(job, f"priority {self.setup.settings['jobs'][job]['priority']}", len(stages))
        rows: list[StageRow] = []
        for stage, tasks in stages.items():
            row = StageRow(top + len(rows) * ROW_HEIGHT, color, [Counter() for _ in tasks[:MAX_CELLS]])
            self.scene.add_shape(Shape(2, row.y, LABEL_WIDTH, ROW_HEIGHT - 6, truncate_text(stage, 13)))
            for index, task in enumerate(tasks):
                self.task_cells[task] = row, index * len(row.cells) // len(tasks)
                self._set_task_state(task, "waiting")
            rows.append(row)
        return rows

    def _list_required_tasks(self, stage: str, count: int) -> list[str]:
        """Return the tasks of `stage` that must run. An RDD job may reuse an earlier job's output."""
        tasks = (f"{stage}-{index}" for index in range(count))
        return [task for task in tasks if task in self.started_tasks or self.failure_step < NEVER]

    def _set_task_state(self, task: str, state: str) -> None:
        row, cell = self.task_cells[task]
        if task in self.states:
            row.cells[cell][self.states[task]] -= 1
        row.cells[cell][state] += 1
        self.states[task] = state

    def _apply_event(self, event: AnyEvent) -> None:
        task = event.task or ""
        if event.kind == "demand":
            self.demands[event.detail["service"]] = event
        elif event.kind == "start":
            self.running[task][event.attempt] = event
            self.occupied_slots.add((event.node, event.detail["slot"]))
            self._set_task_state(task, "running")
        elif event.kind == "lose" and task in self.task_cells:
            self.task_cells[task][0].records.pop(task, None)
            self._set_task_state(task, "stopped")
        elif event.kind in ("finish", "fail", "kill"):
            start, job = self.running[task].pop(event.attempt), TaskId.parse(task).job
            self.occupied_slots.discard((start.node, start.detail["slot"]))
            if event.kind == "finish":
                self.task_cells[task][0].records[task] = event.records
                self._set_task_state(task, "done")
                return
            self.stopped_counts[job] += 1
            self.wasted_seconds[job] += event.time - start.time
            if not self.running[task] and self.states[task] != "done":
                self._set_task_state(
                    task, "preempted" if event.detail["reason"] == LossReason.PREEMPTED else "stopped"
                )

    def _update_drawn_state(self, group_id: object, state: object) -> bool:
        """Record `state` for `group_id`, and return whether it differs from the previous state."""
        previous_state, self.drawn_states[group_id] = self.drawn_states.get(group_id), state
        return previous_state != state

    def _draw_job(self, job: str, step: int, time: float) -> None:
        states = {state for row in self.rows[job] for state in self._draw_row(row, step)}
        arrival = self.setup.settings["jobs"][job]["at"]
        text, color = ("▸ running", "accent") if "running" in states else ("waiting", "warn")
        if states <= {"done"} or (
            self.failure_step == NEVER and step >= self.completion_steps.get(job, NEVER)
        ):
            text, color = "✓ done", "good"
        elif step >= self.failure_step:
            text, color = "✕ not finished", "bad"
        elif states == {"waiting"} and time <= arrival:
            text, color = f"arrives at {format_duration(arrival)}", "muted"
        if stopped := self.stopped_counts[job]:
            text = (
                f"{format_count(stopped, 'attempt')} stopped, "
                f"{format_duration(self.wasted_seconds[job])} wasted · {text}"
            )
        if self._update_drawn_state(job, text):
            self.scene.replace_shapes(job, step, replace(self.titles[job], right_text=text, text_color=color))

    def _draw_row(self, row: StageRow, step: int) -> list[str]:
        states = [next(state for state in STATE_SYMBOLS if cell[state]) for cell in row.cells]
        for index, state in enumerate(states):
            if self._update_drawn_state((row, index), state):
                color = "bad" if state in ("preempted", "stopped") else row.color
                fill = "well" if state in ("waiting", "running") else f"{color}-soft"
                cell = _make_cell(
                    index, len(states), row.y, STATE_SYMBOLS[state], fill, color, state == "waiting"
                )
                self.scene.replace_shapes((row, index), step, cell)
        tasks, records = sum(cell.total() for cell in row.cells), sum(row.records.values())
        text = f"{len(row.records):,} of {tasks:,} done, {format_count(records, 'record')} out"
        if self._update_drawn_state(row, text):
            self.scene.replace_shapes(
                row, step, Shape(2, row.y, WIDTH - 4, ROW_HEIGHT - 6, right_text=text, font_size=12)
            )
        return states

    def _draw_service(self, service: str, demand: Event[DemandDetail], step: int) -> None:
        used, reserved = (
            {tuple(slot) for slot in slots} for slots in (demand.detail["used"], demand.detail["reserved"])
        )
        lent = len((reserved - used) & self.occupied_slots)
        slot_counts = {"in use": len(used), "lent to jobs": lent, "idle": len(reserved - used) - lent}
        if not self._update_drawn_state(service, slot_counts):
            return
        title, x = self.titles[service], float(LABEL_WIDTH)
        y = title.y - 4 + TITLE_HEIGHT
        text = ", ".join(f"{count:,} {state}" for state, count in slot_counts.items())
        shapes = [
            replace(title, right_text=f"{format_count(len(reserved), 'slot')} reserved", text_color="muted")
        ]
        shapes.append(Shape(2, y, WIDTH - 4, ROW_HEIGHT - 6, "slots", text, font_size=12))
        for (state, count), fill in zip(slot_counts.items(), ("plain", "warn-soft", "well"), strict=True):
            if width := count and TRACK_WIDTH * count / sum(slot_counts.values()):
                bar = _make_cell(0, 1, y, state * (width > 90), fill, "muted", state == "idle")
                shapes.append(replace(bar, x=x, w=max(1, width - 3)))
                x += width
        self.scene.replace_shapes(service, step, *shapes)


def _make_cell(
    index: int, cell_count: int, y: float, text: str, fill: str, stroke: str, dashed: bool
) -> Shape:
    pitch = min(TRACK_WIDTH / cell_count, 2 * ROW_HEIGHT)
    box = Shape(LABEL_WIDTH + index * pitch, y, pitch - 3, ROW_HEIGHT - 6, text, font_size=12, centered=True)
    return replace(box, fill=fill, stroke=stroke, dashed=dashed)

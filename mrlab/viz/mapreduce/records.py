"""The Data view of a small run: every record as a chip, from its input line to the output."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from mrlab.formatting import get_text_width
from mrlab.trace.identifiers import TaskId
from mrlab.trace.reasons import StartReason
from mrlab.viz.formatting import format_repr, join_names, truncate_text
from mrlab.viz.mapreduce.calls import UserCall
from mrlab.viz.mapreduce.cards import HEADER_HEIGHT, NodeBadges, draw_heading, get_status_label
from mrlab.viz.mapreduce.stacks import AttemptCard, ChipStack, StackBuilder
from mrlab.viz.scene import CHARACTER_WIDTH_EM, LINE_HEIGHT, NEVER, TEXT_PADDING, Scene, Shape, make_link
from mrlab.viz.steps import StepSequence

FONT_SIZE, CHIP_HEIGHT, LABEL_HEIGHT, CARD_HEADER_HEIGHT, TAB_WIDTH, GAP, SHUFFLE_WIDTH = (
    14,
    24,
    19,
    33,
    24,
    14,
    84,
)
COLUMNS = {
    "map": {
        "split": ("split", "input records"),
        "buffer": ("map", "into a buffer"),
        "combine": ("combine", "key by key"),
        "spill": ("spill", "sorted, on disk"),
        "pass": ("merge", "extra passes"),
        "recombine": ("combine", "while merging"),
        "merge": ("merge", "into one file"),
        "output": ("map", "into the output"),
    },
    "reduce": {
        "fetch": ("fetch", "from each map"),
        "recombine": ("combine", "while merging"),
        "pass": ("merge", "extra passes"),
        "merge": ("sort", "by merging"),
        "reduce": ("reduce", "a key's values"),
        "output": ("output", "one part each"),
    },
}


@dataclass
class Column:
    x: float
    width: float
    max_characters: int  # per chip


class RecordView:
    def __init__(self, sequence: StepSequence, calls: dict[int, list[UserCall]]) -> None:
        self.setup = sequence.formatter.setup
        self.builder = StackBuilder(sequence, calls)
        self.badges = NodeBadges(sequence)
        self.scene = Scene()
        self.tabs: dict[tuple[ChipStack, int], Shape] = {}
        sides = [side for side in COLUMNS if self.setup.stages.get(side)]
        rows = {side: self._assign_rows(side) for side in sides}
        columns = {side: self._lay_out_columns(side) for side in sides}
        heights = {
            side: [
                max(
                    [self._lay_out_card(card, columns[side]) for card in row], default=CARD_HEADER_HEIGHT + 60
                )
                for _, row in rows[side]
            ]
            for side in sides
        }
        if sequence.formatter.hide_future and "reduce" in heights:
            heights["reduce"] = [max(heights["reduce"])] * len(heights["reduce"])
        max_height = max(
            (sum(row_heights) + GAP * (len(row_heights) - 1) for row_heights in heights.values()), default=0
        )
        self.scene.height = HEADER_HEIGHT + max_height
        for side in sides:
            spare_height = (max_height - sum(heights[side]) - GAP * (len(rows[side]) - 1)) / len(rows[side])
            y: float = HEADER_HEIGHT
            for (task, row), height in zip(rows[side], heights[side], strict=True):
                self._draw_row(task, row, columns[side], y, height + min(spare_height, 60))
                y += height + spare_height + GAP
        for card in self.builder.cards.values():
            self._draw_links(card)
        self._describe_keys()

    def _assign_rows(self, side: str) -> list[tuple[str, list[AttemptCard]]]:
        """Return a row per task, which a retry reuses. A concurrent speculative attempt gets another row."""
        rows = []
        for task in (f"{side}-{index}" for index in range(self.setup.stages[side])):
            task_rows: list[list[AttemptCard]] = []
            for card in (card for (name, _), card in self.builder.cards.items() if name == task):
                if free_row := next(
                    (row for row in task_rows if row[-1].get_discard_step() <= card.start_step), None
                ):
                    free_row[-1].end_step = card.start_step
                    free_row.append(card)
                else:
                    task_rows.append([card])
            rows += [(task, row) for row in task_rows or [[]]]
        return rows

    def _lay_out_columns(self, side: str) -> dict[str, Column]:
        stacks = defaultdict(list)
        for card in self.builder.cards.values():
            for stack in card.stacks if card.start.stage == side else []:
                stacks[stack.column].append(stack)
        has_shuffle = bool(self.setup.stages.get("reduce"))
        default_columns = (
            {"split", "buffer", "spill"}
            if side == "map" and has_shuffle
            else {"split", "fetch", "reduce", "output"}
        )
        if side == "reduce":
            draw_heading(self.scene, self.scene.width, SHUFFLE_WIDTH, "shuffle", "by key")
        x, columns = self.scene.width + 8 + SHUFFLE_WIDTH * (side == "reduce"), {}
        for name, heading in COLUMNS[side].items():
            if name in stacks or name in default_columns:
                chips = [chip for stack in stacks[name] for chip in stack.chips]
                max_characters = max(
                    [
                        8,
                        *(
                            get_text_width(chip.text)
                            + get_text_width(chip.right_text)
                            + bool(chip.right_text)
                            for chip in chips
                        ),
                    ]
                )
                max_characters = min(
                    max_characters,
                    (14 if max_characters <= 28 and len(chips) <= 4 else 26) if name == "split" else 20,
                )
                tabs = TAB_WIDTH * any(stack.partitions for stack in stacks[name])
                columns[name] = Column(
                    x,
                    max_characters * FONT_SIZE * CHARACTER_WIDTH_EM + 2 * TEXT_PADDING + tabs,
                    max_characters,
                )
                draw_heading(self.scene, x, columns[name].width, *heading)
                x += columns[name].width + GAP
        self.scene.width = x - GAP + 8
        return columns

    def _lay_out_card(self, card: AttemptCard, columns: dict[str, Column]) -> float:
        """Position the chips of `card` relative to its top, and return its height."""
        column_bottoms: dict[str, float] = defaultdict(lambda: CARD_HEADER_HEIGHT)
        for stack in card.stacks:
            if stack.column == "buffer":  # align a buffer with its combiner output and its spill
                aligned_columns = ("buffer", "combine", "spill")
                column_bottoms |= dict.fromkeys(
                    aligned_columns, max(column_bottoms[name] for name in aligned_columns)
                )
            column, y = columns[stack.column], column_bottoms[stack.column] + LABEL_HEIGHT
            self.tabs[stack, -1] = Shape(
                column.x - 4,
                y - LABEL_HEIGHT,
                column.width,
                LABEL_HEIGHT - 1,
                text_color="muted",
                font_size=11,
            )
            for chip in stack.chips:
                _fit_chip_text(
                    chip,
                    column.max_characters,
                    max_lines=3 if len(stack.chips) <= 6 else 2 if len(stack.chips) <= 12 else 1,
                )
                chip.x, chip.y, chip.w = column.x, y, column.width - TAB_WIDTH * bool(stack.partitions)
                y += chip.h + 2
            column_bottoms[stack.column] = y + 2
        return max([CARD_HEADER_HEIGHT + 54, *column_bottoms.values()]) + 6

    def _draw_row(
        self, task: str, row: list[AttemptCard], columns: dict[str, Column], y: float, height: float
    ) -> None:
        first, *_, last = columns.values()
        frame = Shape(
            first.x - 8, y, last.x + last.width - first.x + 16, height, fill="card", stroke="line", layer=0
        )
        is_speculative = bool(row) and row[0].start.detail["why"] == StartReason.SPECULATIVE
        frame.start_step, frame.dashed = row[0].start_step if is_speculative else 0, is_speculative
        title = Shape(
            frame.x + 2, y + 5, 90, 24, task, font_size=15, bold=True, start_step=frame.start_step, layer=5
        )
        line = Shape(frame.x, y + 5, frame.w - 2, 24, font_size=12)
        self.scene.shapes += [frame, title]
        self.scene.replace_shapes(
            frame, frame.start_step, replace(line, right_text="waiting", text_color="muted")
        )
        for index, card in enumerate(row):
            badge_template = Shape(
                frame.x + 22 + 9.6 * len(task),
                y + 6,
                76,
                22,
                font_size=12,
                start_step=card.start_step,
                end_step=card.end_step,
            )
            self.scene.shapes += self.badges.make_badges(card.start.node or 0, badge_template)
            for step, event in card.status_events.items():
                label, color = get_status_label(event) or ("", "")
                label = (
                    f"speculative {label}" if card.start.detail["why"] == StartReason.SPECULATIVE else label
                )
                if step < card.end_step:
                    self.scene.replace_shapes(
                        frame, step, replace(line, right_text=label, text_color=color, layer=5)
                    )
            overlay = replace(
                frame,
                stroke="bad",
                opacity=0.5,
                layer=4,
                start_step=card.get_discard_step(),
                end_step=card.end_step,
            )
            self.scene.add_shape(overlay)
            for stack in card.stacks:
                self._draw_stack(
                    stack, card, y, preview_step=card.start_step if index or is_speculative else 0
                )
            if card.start_step < 2 + sum(self.setup.stages.values()) and not (index or is_speculative):
                self._draw_initial_input(card)

    def _draw_initial_input(self, card: AttemptCard) -> None:
        """Show the split's records from step 0, since the input exists before the job starts."""
        for stack in card.stacks:
            if stack.column == "split":
                for chip in stack.chips:
                    self.scene.add_shape(
                        replace(chip, start_step=0, end_step=chip.start_step, fill="well", dashed=True)
                    )

    def _draw_stack(self, stack: ChipStack, card: AttemptCard, y: float, preview_step: int) -> None:
        label = self.tabs.pop((stack, -1))
        for (start_step, text), (end_step, _) in pairwise([*stack.labels.items(), (card.end_step, "")]):
            self.scene.add_shape(
                replace(label, y=label.y + y, text=text, start_step=start_step, end_step=end_step)
            )
        for chip in stack.chips:
            chip.y += y
            chip.end_step, chip.preview_step = (
                card.end_step,
                NEVER if stack.column == "split" else preview_step,
            )
            self.scene.add_shape(chip)
        for reducer, pairs in groupby(
            zip(stack.partitions, stack.chips, strict=False), key=lambda pair: pair[0]
        ):
            chips = [chip for _, chip in pairs]
            top, bottom = chips[0], chips[-1]
            tab = Shape(
                top.x + top.w + 2,
                top.y,
                TAB_WIDTH - 2,
                bottom.y + bottom.h - top.y,
                f"r{reducer}",
                font_size=11,
            )
            tab.fill, tab.stroke, tab.centered, tab.tooltip = "plain", "line", True, f"for reduce-{reducer}"
            tab.start_step, tab.end_step, tab.layer = top.start_step, card.end_step, 4
            self.tabs[stack, reducer] = self.scene.add_shape(tab)

    def _draw_links(self, card: AttemptCard) -> None:
        """Link each chip to its origins, and each fetch to the partition that it copied."""
        for stack in card.stacks:
            for chip in stack.chips:
                for origin in chip.origins:
                    keys = chip.keys if origin.key is None else origin.keys
                    end_step = min(chip.end_step, origin.end_step)
                    style = {
                        "stroke": chip.stroke,
                        "start_step": chip.start_step,
                        "end_step": end_step,
                        "keys": keys,
                    }
                    preview_step = max(chip.preview_step, 0 if origin.key is None else origin.preview_step)
                    self.scene.add_shape(
                        make_link(origin, chip, transient=True, preview_step=preview_step, **style)
                    )
            reducer = TaskId.parse(card.start.task).index
            if stack.source and stack.chips and (tab := self.tabs.get((stack.source, reducer))):
                top, x = stack.chips[0], tab.x + tab.w
                ribbon = Shape(x, tab.y, top.x - x, tab.h, y2=top.y, fill="muted", opacity=0.25, layer=1)
                ribbon.start_step, ribbon.end_step = top.start_step, min(card.end_step, tab.end_step)
                self.scene.add_shape(ribbon)

    def _describe_keys(self) -> None:
        cards = self.builder.finished.values()
        for index, key in enumerate(self.builder.index_key.keys):
            yield_counts, results = {}, {}
            for card in cards:
                task = card.start.task or ""
                mapped = (
                    card.get_column_chips("buffer") or card.get_column_chips("output")
                    if card.start.stage == "map"
                    else []
                )
                if amount := sum(index in chip.keys for chip in mapped):
                    yield_counts[task] = amount
                if any(index in chip.keys for chip in card.get_column_chips("reduce")):
                    results[task] = [
                        truncate_text(c.tooltip, 40)
                        for c in card.get_column_chips("output")
                        if index in c.keys
                    ][:3]
            amounts = [
                f"{_format_frequency(amount)} by {task}" for task, amount in sorted(yield_counts.items())
            ]
            description = f"Yielded {join_names(amounts)}." if amounts else "No finished map yielded it."
            for task, records in results.items():
                description += f" {task} received it, and wrote {join_names(records) or 'nothing'}."
            self.scene.keys.append({"name": format_repr(key, 40), "description": description})


def _format_frequency(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _fit_chip_text(chip: Shape, max_characters: int, max_lines: int) -> None:
    """Truncate the text of `chip` to `max_characters`. An input record wraps to `max_lines` instead."""
    chip.font_size, chip.monospace, chip.h = FONT_SIZE, True, CHIP_HEIGHT - 2
    if chip.key is None and get_text_width(chip.text) > max_characters:
        lines = textwrap.wrap(chip.text, max_characters, max_lines=max_lines, placeholder="…")
        lines = [chip.text] if lines == ["…"] else lines
        chip.text = "\n".join(truncate_text(line, max_characters) for line in lines)
        chip.h += (len(lines) - 1) * FONT_SIZE * LINE_HEIGHT
    else:
        chip.right_text = truncate_text(
            chip.right_text, max(max_characters // 2, max_characters - 1 - get_text_width(chip.text))
        )
        chip.text = truncate_text(
            chip.text, max_characters - get_text_width(chip.right_text) - bool(chip.right_text)
        )

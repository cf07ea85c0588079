"""Group a small run's records into stacks of chips (one shape per record), and link each to its origins."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mrlab.formatting import format_count
from mrlab.trace.details import CombineDetail, MapDetail, MergeDetail, ShuffleDetail, SpillDetail, StartDetail
from mrlab.trace.events import AnyEvent, Event
from mrlab.viz.formatting import format_label, format_repr, truncate_text
from mrlab.viz.mapreduce.calls import KeyIndexer, UserCall, is_pair
from mrlab.viz.scene import NEVER, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.theme import get_series_color


@dataclass(eq=False)
class ChipStack:
    """The records of one split, buffer, spill, merge or fetch."""

    column: str
    labels: dict[int, str]  # the label above the stack, by its first step
    chips: list[Shape] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)  # the reducer of each chip
    source: ChipStack | None = None  # for a fetch, the file that it came from


@dataclass(eq=False)
class AttemptCard:
    """One attempt and the stacks of records that it processed."""

    start: Event[StartDetail]
    start_step: int
    end_step: int = NEVER  # when a later attempt reuses its row
    status_events: dict[int, AnyEvent] = field(default_factory=dict)  # start, end and output loss, by step
    stacks: list[ChipStack] = field(default_factory=list)
    runs: dict[str, ChipStack] = field(default_factory=dict)
    pending_chips: list[Shape] = field(default_factory=list)  # the input of its next step

    def get_column_chips(self, name: str) -> list[Shape]:
        """Return the chips of all stacks in the column `name`."""
        return [chip for stack in self.stacks if stack.column == name for chip in stack.chips]

    def get_discard_step(self) -> int:
        """Return the step at which the attempt failed, was killed or lost its output; otherwise `NEVER`."""
        return min(
            (s for s, event in self.status_events.items() if event.kind in ("fail", "kill", "lose")),
            default=NEVER,
        )


class StackBuilder:
    def __init__(self, sequence: StepSequence, calls: dict[int, list[UserCall]]) -> None:
        self.settings = sequence.formatter.setup.settings
        self.group_noun = "key" if sequence.formatter.setup.engine == "streaming" else "call"
        self.calls = calls
        self.index_key = KeyIndexer()
        self.cards: dict[tuple[str | None, int | None], AttemptCard] = {}
        self.finished: dict[str | None, AttemptCard] = {}
        self.files: dict[AttemptCard, ChipStack] = {}  # the last file that each map attempt wrote
        for step, event in sequence:
            if event.kind == "start" and event.stage in ("map", "reduce"):
                self.cards[event.task, event.attempt] = AttemptCard(event, step)
            card = (
                self.finished.get(event.task)
                if event.kind == "lose"
                else self.cards.get((event.task, event.attempt))
            )
            if card:
                self._apply_event(card, event, step)
        self._apply_group_colors()

    def _apply_group_colors(self) -> None:
        """Give one colour to all keys that a `group_key` sends to the same reducer call."""
        cards = self.cards.values()
        groups = {
            key: group for card in cards for group in card.get_column_chips("reduce") for key in group.keys
        }
        for chip in (chip for card in cards for stack in card.stacks for chip in stack.chips):
            if chip.key is not None and (group := groups.get(chip.key)):
                chip.fill, chip.stroke = group.fill, group.stroke

    def _apply_event(self, card: AttemptCard, event: AnyEvent, step: int) -> None:
        records = event.data.get("records", [])
        match event.kind:
            case "start" | "finish" | "fail" | "kill" | "lose":
                card.status_events[step] = event
                if event.kind == "finish":
                    self.finished[event.task] = card
            case "split":
                chips = [
                    Shape(
                        text=format_label(r),
                        tooltip=format_repr(r),
                        fill="plain",
                        stroke="line",
                        start_step=step,
                    )
                    for r in records
                ]
                card.stacks.append(ChipStack("split", {step: format_count(len(records), "record")}, chips))
            case "map":
                self._add_map_output(card, event, step)
            case "combine":
                self._add_combine_output(card, event, step)
            case "spill":
                self._add_sorted_run(card, event, step, "spill", card.pending_chips)
            case "merge":
                self._add_merged_run(card, event, step)
            case "shuffle":
                self._add_fetch(card, event, step)
            case "reduce":
                self._add_reduce_output(card, event, step)

    def _make_chip(self, record: Any, step: int, origins: Iterable[Shape] = ()) -> Shape:
        key, value = (record[0], format_label(record[1])) if is_pair(record) else (record, "")
        key_index = self.index_key(key)
        chip = Shape(
            text=format_label(key),
            right_text=value,
            tooltip=format_repr(record),
            start_step=step,
            origins=tuple(origins),
        )
        chip.key, chip.keys, chip.fill, chip.stroke = (
            key_index,
            (key_index,),
            f"{get_series_color(key_index)}-soft",
            get_series_color(key_index),
        )
        return chip

    def _make_moved_chips(self, records: list[Any], step: int, input_chips: list[Shape]) -> list[Shape]:
        """Return chips for unchanged `records`, each with an equal chip from `input_chips` as its origin."""
        unmatched: dict[int | None, list[Shape]] = defaultdict(list)
        for chip in input_chips:
            unmatched[chip.key].append(chip)
        chips = [self._make_chip(record, step) for record in records]
        for chip in chips:
            if same_key := unmatched[chip.key]:
                origin = next((other for other in same_key if other.tooltip == chip.tooltip), same_key[0])
                same_key.remove(origin)
                chip.origins = (origin,)
        return chips

    def _add_map_output(self, card: AttemptCard, event: Event[MapDetail], first_step: int) -> None:
        map_only = self.settings.get("reducers") == 0
        stack, inputs = ChipStack("output" if map_only else "buffer", {}), card.get_column_chips("split")
        capacity = None if map_only else self.settings.get("buffer_records")
        for step, call in enumerate(self.calls.get(id(event), []), first_step):
            origins = [] if call.input_index is None else [inputs[call.input_index]]
            chips = [self._make_chip(record, step, origins) for record in call.records]
            for origin in origins:
                origin.keys = tuple({*origin.keys, *(key for chip in chips for key in chip.keys)})
            stack.chips += chips
            buffered_count = len(stack.chips)
            stack.labels[step] = (
                f"{buffered_count} of {capacity}"
                if capacity
                else format_count(buffered_count, "record" if map_only else "pair")
            )
        if stack.labels:
            stack.labels[max(stack.labels)] += ": full" * bool(event.detail.get("full"))
            card.stacks.append(stack)
        card.pending_chips = stack.chips

    def _add_combine_output(self, card: AttemptCard, event: Event[CombineDetail], step: int) -> None:
        is_during_merge = event.detail["during"] == "merge"
        input_values = defaultdict(list)
        for key, value in event.data.get("before", []):
            input_values[self.index_key(key)].append(format_label(value))
        chips = [self._make_chip(record, step) for record in event.data.get("records", [])]
        for chip in chips:
            chip.origins = (
                ()
                if is_during_merge
                else tuple(other for other in card.pending_chips if other.key == chip.key)
            )
            chip.right_text = f"{truncate_text(','.join(input_values[chip.keys[0]]), 7)}→{chip.right_text}"
        label = f"{event.detail['input']} → {format_count(event.records, 'pair')}"
        card.stacks.append(ChipStack("recombine" if is_during_merge else "combine", {step: label}, chips))
        card.pending_chips = chips

    def _add_merged_run(self, card: AttemptCard, event: Event[MergeDetail], step: int) -> None:
        input_chips = [
            chip for name in event.detail["inputs"] if name in card.runs for chip in card.runs[name].chips
        ]
        input_chips = input_chips or card.get_column_chips("fetch")
        # Only the merge event names the combiner's input.
        if card.stacks and card.stacks[-1].column == "recombine":
            for chip in card.pending_chips:
                chip.origins = tuple(other for other in input_chips if other.key == chip.key)
            input_chips = card.pending_chips
        self._add_sorted_run(card, event, step, "merge" if event.detail["final"] else "pass", input_chips)

    def _add_sorted_run(
        self,
        card: AttemptCard,
        event: Event[SpillDetail] | Event[MergeDetail],
        step: int,
        column: str,
        input_chips: list[Shape],
    ) -> None:
        on_map_side = event.stage == "map"
        label = (
            event.detail["run"] if on_map_side or column == "pass" else format_count(event.records, "pair")
        )
        stack = ChipStack(
            column, {step: label}, self._make_moved_chips(event.data.get("records", []), step, input_chips)
        )
        if on_map_side:
            stack.partitions = event.data.get("partitions", [])
            self.files[card] = stack
        card.stacks.append(stack)
        card.runs[event.detail["run"]] = stack
        card.pending_chips = stack.chips

    def _add_fetch(self, card: AttemptCard, event: Event[ShuffleDetail], step: int) -> None:
        source = event.detail.get("source")
        map_cards = [self.finished.get(source)] if source else list(self.finished.values())
        files = [self.files[map_card] for map_card in map_cards if map_card in self.files]
        chips = self._make_moved_chips(
            event.data.get("records", []), step, [chip for file in files for chip in file.chips]
        )
        name = source or "all maps"
        label = f"from {name}" if chips else f"{name}: none"
        stack = ChipStack("fetch", {step: label}, chips, source=files[0] if source and files else None)
        card.stacks.append(stack)
        card.runs[source or ""] = stack
        card.pending_chips = card.get_column_chips("fetch")

    def _add_reduce_output(self, card: AttemptCard, event: AnyEvent, first_step: int) -> None:
        groups, output, stream = ChipStack("reduce", {}), ChipStack("output", {}), iter(card.pending_chips)
        for step, call in enumerate(self.calls.get(id(event), []), first_step):
            if call.input_index is None:
                output.chips += [self._make_chip(record, step) for record in call.records]
                output.labels[step] = format_count(len(output.chips), "record")
                continue
            key, values = call.argument
            group = self._make_chip(
                (key, values), step, [chip for _, chip in zip(values, stream, strict=False)]
            )
            group.right_text = f"[{','.join(map(format_label, values))}]"
            group.keys = tuple({*group.keys, *(key for chip in group.origins for key in chip.keys)})
            groups.chips.append(group)
            for record in call.records:
                # A reducer may yield any key. Its output is still highlighted with the input key.
                result = Shape(
                    text=format_label(record),
                    tooltip=format_repr(record),
                    start_step=step,
                    origins=(group,),
                    bold=True,
                )
                if is_pair(record):
                    result.text, result.right_text = format_label(record[0]), format_label(record[1])
                result.key, result.keys = group.key, group.keys
                output.chips.append(result)
            groups.labels[step] = format_count(len(groups.chips), self.group_noun)
            output.labels[step] = format_count(len(output.chips), "record")
        card.stacks += [groups, output]

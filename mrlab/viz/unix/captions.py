"""Captions for a Streaming run, whose trace cannot attribute an output line to an input line."""

from mrlab.formatting import format_count
from mrlab.trace.events import AnyEvent
from mrlab.viz.formatting import format_repr, format_values
from mrlab.viz.mapreduce.calls import UserCall
from mrlab.viz.mapreduce.captions import MapReduceCaptionFormatter


class StreamingCaptionFormatter(MapReduceCaptionFormatter):
    EMIT_VERB = "printed"
    COMBINER_ACTION = "read the sorted lines"

    def _format_map_call(self, event: AnyEvent, call: UserCall) -> str:
        if call.input_index is not None:
            return f"{event.task} wrote the line {format_repr(call.argument, 60)} to its mapper's stdin."
        return (
            f"{event.task}'s mapper printed {format_count(len(call.records), 'line')}, "
            f"each split into a key and "
            f"a value: {format_values(call.records, max_count=3)}."
        )

    def _format_reduce_call(self, event: AnyEvent, call: UserCall) -> str:
        if call.input_index is None:
            return (
                f"By the end of its input, {event.task}'s reducer had printed "
                f"{format_values(call.records, 4)}."
            )
        key, values = call.argument
        return (
            f"{event.task} wrote {format_count(len(values), 'line')} with "
            f"the key {format_repr(key, 36)} to its reducer's "
            "stdin. Nothing marks where a key ends."
        )

    def _describe_action(self, event: AnyEvent) -> str | None:
        if event.kind == "reduce":
            read, printed = (
                format_count(event.detail["input"], "sorted line"),
                format_count(event.records, "line"),
            )
            return f"'s reducer read {read}, and printed {printed}"
        return super()._describe_action(event)

"""The `Run` of a Pregel job: the final vertex values and per-superstep statistics."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Final

lazy import pandas as pd

from mrlab.errors import UsageError
from mrlab.pregel.graph import sort_ids
from mrlab.trace import event_kinds
from mrlab.trace.details import SuperstepDetail
from mrlab.trace.events import AnyEvent, Event
from mrlab.trace.explanation import Explanation, TraceAnalyzer
from mrlab.trace.reasons import HaltReason
from mrlab.trace.run import Run

COLUMNS: Final = ("active", "changed", "awake", "sent", "combined", "crossing", "crossing_bytes")
HALT_DESCRIPTIONS = {
    HaltReason.ALL_HALTED: "Then every vertex had voted to halt, and no message was pending.",
    HaltReason.MASTER: "Then the master halted it.",
    HaltReason.MAX_SUPERSTEPS: "Then it reached max_supersteps.",
}


def _get_coordinates(event: AnyEvent) -> dict[str, int]:
    """Return the superstep and worker of a `compute` event, or the worker of a `load` event."""
    if event.kind == "compute":
        return {"superstep": event.detail["superstep"], "worker": event.detail["worker"]}
    assert event.kind == "load"
    return {"worker": event.detail["worker"]}


class PregelRun(Run):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        halts, notes = self.trace.select(event_kinds.HALT), self.trace.setup.notes
        self.ending: HaltReason | None = halts[-1].detail["reason"] if halts else None
        if self.ending == HaltReason.MAX_SUPERSTEPS:
            detail = halts[-1].detail
            note = (
                f"The job was stopped at max_supersteps={detail['supersteps']}, with vertices active "
                f"({detail['awake']:,}) or messages unread ({detail['messages']:,}), so its values may "
                "not be final."
            )
            notes += [note] * (note not in notes)

    @cached_property
    def output(self) -> dict[Any, Any]:  # type: ignore[override]
        """Each vertex's final value, sorted by id."""
        values = dict(iter(self))
        ids = sort_ids(list(values))
        return dict(zip(ids, map(values.__getitem__, ids), strict=True))

    @property
    def aggregated(self) -> dict[str, Any]:
        """The aggregator values at the last barrier."""
        barriers = self._get_barrier_events()
        return dict(barriers[-1].data.get("aggregated", [])) if barriers else {}

    def to_pandas(self) -> pd.DataFrame:
        """Return the output as a DataFrame with the columns `vertex` and `value`."""
        return pd.DataFrame(list(self.output.items()), columns=["vertex", "value"])

    def supersteps(self) -> pd.DataFrame:
        """Return a DataFrame with each superstep's vertex counts, message counts and aggregator values."""
        rows = [
            dict(event.data.get("aggregated", [])) | {name: event.detail[name] for name in COLUMNS}
            for event in self._get_barrier_events()
        ]
        columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
        return pd.DataFrame(rows, columns=list(columns)).rename_axis("superstep")

    def records(self, step: str, task: str | None = None, *, sample: bool = False) -> list[Any]:
        """Return the traced vertices of `step` ("load" or "compute"), optionally for one `task`.

        Raises `UsageError` for another `step`, or if the trace has only a sample and `sample` is False.
        """
        if step not in ("load", "compute"):
            raise UsageError(f'A Pregel run has no step {step!r}. Its steps are "load" and "compute".')
        attempts = self.trace.get_successful_attempts()
        events = [
            event
            for event in self.trace.select(step, task=task)
            if attempts.get(event.task or "") == event.attempt
        ]
        if not sample and any(len(event.data.get("records", ())) < event.records for event in events):
            raise UsageError(
                "This graph is too large for the trace to record every vertex.",
                hint="Pass sample=True for one vertex per worker, or use at most 100 vertices and 600 edges.",
            )
        events.sort(key=lambda event: tuple(_get_coordinates(event).values()))
        return [
            _get_coordinates(event) | record for event in events for record in event.data.get("records", ())
        ]

    def explain(self) -> str:
        analyzer = TraceAnalyzer(self.trace)
        opening = [f"The job failed after {self.duration:,.1f} s.\n{self.failure}"] if self.failure else []
        paragraphs = [
            *self._explain_supersteps(),
            *self._explain_traffic(),
            *analyzer.describe_stragglers(),
            *analyzer.describe_crashes(),
            *self._explain_recoveries(),
        ]
        return Explanation(
            "\n\n".join([*opening, *paragraphs, *analyzer.describe_speculation(), *self.trace.setup.notes])
        )

    def __repr__(self) -> str:
        setup = self.trace.setup
        ending = "failed after" if self.failure else "took"
        limit = ", stopped at max_supersteps" * (self.ending == HaltReason.MAX_SUPERSTEPS)
        return (
            f"<Run {setup.name!r}: {self.counters['SUPERSTEPS']:,} supersteps{limit}; "
            f"{ending} {self.duration:,.2f} s on the {setup.clock} clock>"
        )

    def _get_barrier_events(self) -> list[Event[SuperstepDetail]]:
        return list(
            {event.detail["superstep"]: event for event in self.trace.select(event_kinds.SUPERSTEP)}.values()
        )

    def _explain_supersteps(self) -> Iterator[str]:
        if not (barriers := self._get_barrier_events()) or not self.ending:
            return
        yield (
            f"The job took {self.duration:,.1f} s on the {self.trace.setup.clock} clock, for "
            f"{len(barriers):,} supersteps. {HALT_DESCRIPTIONS[self.ending]} Vertices ran "
            f"{self.counters['VERTEX_COMPUTATIONS']:,} times in all: {barriers[0].detail['active']:,} in the "
            f"first superstep, and {barriers[-1].detail['active']:,} in the last."
        )
        spans = [
            spans
            for stage, spans in TraceAnalyzer(self.trace).successful_spans.items()
            if stage.startswith("superstep")
        ]
        longest = sum(max(span.duration for span in stage) * len(stage) for stage in spans)
        if longest and (idle := 1 - sum(span.duration for stage in spans for span in stage) / longest) > 0.1:
            yield (
                f"Each superstep lasts as long as its slowest worker, so workers spent {idle:.0%} of the "
                "supersteps' time waiting at barriers."
            )

    def _explain_traffic(self) -> Iterator[str]:
        counters, settings = self.counters, self.trace.setup.settings
        sent, combined_count = counters["MESSAGES_SENT"], counters["MESSAGES_AFTER_COMBINING"]
        if not sent or not settings["edges"]:
            return
        text = f"Vertices sent {sent:,} messages"
        text += f", which the combiner reduced to {combined_count:,}." if combined_count < sent else "."
        text += (
            f" {counters['MESSAGES_BETWEEN_WORKERS']:,} went to another worker, with "
            f"{counters['EDGE_CUT'] / settings['edges']:.0%} of the edges cut by the partitioning."
        )
        if settings["partitioner"] == "hash" and counters["EDGE_CUT"] * 2 > settings["edges"]:
            text += ' Hash partitioning ignores edges: try partitioner="locality".'
        if not settings["combiner"] and sent > 2 * counters["VERTEX_COMPUTATIONS"]:
            text += " If a vertex needs only the sum, minimum or maximum of its messages, try a combiner."
        if counters["SPILLED_MESSAGES"]:
            text += f" {counters['SPILLED_MESSAGES']:,} spilled to disk, exceeding buffer_size."
        yield text

    def _explain_recoveries(self) -> Iterator[str]:
        for event in self.trace.select(event_kinds.ROLLBACK, event_kinds.REPLAY)[:5]:
            number = event.detail["superstep"]
            origin = f"the checkpoint before superstep {number}" if number else "the input"
            subject = "every worker went" if event.kind == "rollback" else "only the lost workers went"
            yield f"At {event.time:,.1f} s {subject} back to {origin}."
        if recomputed_count := self.counters["REDONE_COMPUTATIONS"]:
            settings = self.trace.setup.settings
            options = ["checkpoint_every="] * (not settings["checkpoint_every"])
            options += ['recovery="confined"'] * (settings["recovery"] == "rollback")
            advice = f" To repeat less after a crash, try {' or '.join(options)}." if options else ""
            noun = "run" if recomputed_count == 1 else "runs"
            yield f"{recomputed_count:,} {noun} of a vertex had to be repeated.{advice}"

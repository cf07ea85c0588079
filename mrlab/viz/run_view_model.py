"""The view model of one run: its steps, timeline, scenes and counters."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from mrlab.formatting import format_count, format_duration
from mrlab.trace.comparison import compare
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.cluster_view import ClusterView
from mrlab.viz.counter_series import CounterSeries
from mrlab.viz.formatting import escape_unprintable
from mrlab.viz.scene import Scene
from mrlab.viz.steps import MAX_UNSAMPLED_EVENTS, StepSequence
from mrlab.viz.timeline import Timeline, build_timeline
lazy from mrlab.viz.dataflow.captions import DataflowCaptionFormatter
lazy from mrlab.viz.joins.captions import JoinCaptionFormatter
lazy from mrlab.viz.mapreduce.captions import MapReduceCaptionFormatter
lazy from mrlab.viz.pregel.captions import PregelCaptionFormatter
lazy from mrlab.viz.shared_cluster import SharedClusterCaptionFormatter
lazy from mrlab.viz.sql.captions import QueryCaptionFormatter
lazy from mrlab.viz.unix.captions import StreamingCaptionFormatter

if TYPE_CHECKING:
    from mrlab.trace.run import Run

MAX_COMPARED_RECORDS = 100_000  # comparing larger outputs would delay the response to a click


def _get_formatter_type(engine: str) -> type[CaptionFormatter]:
    """Return the caption formatter class of `engine`, importing only that engine's views."""
    match engine:
        case "mapreduce":
            return MapReduceCaptionFormatter
        case "streaming":
            return StreamingCaptionFormatter
        case "join":
            return JoinCaptionFormatter
        case "dataflow":
            return DataflowCaptionFormatter
        case "sql":
            return QueryCaptionFormatter
        case "pregel":
            return PregelCaptionFormatter
        case "shared":
            return SharedClusterCaptionFormatter
    return CaptionFormatter


class RunViewModel:
    """The display data of `run`, shown as `label` and compared with `original`, if any.

    With `hide_future`, the layout does not depend on hidden steps.
    """

    def __init__(
        self, run: Run, label: str, original: RunViewModel | None = None, hide_future: bool = False
    ) -> None:
        self.run = run
        self.label = escape_unprintable(label)
        self.original = original
        self.setup = run.trace.setup
        self.formatter = _get_formatter_type(self.setup.engine)(run.trace, hide_future)
        self.sequence = StepSequence(self.formatter)

    @cached_property
    def timeline(self) -> Timeline:
        return build_timeline(self.sequence)

    @cached_property
    def scenes(self) -> dict[str, Scene]:
        data = self.formatter.build_data_view(self.sequence)
        return ({"data": data} if data else {}) | {"cluster": ClusterView(self.sequence).scene}

    @cached_property
    def counter_series(self) -> CounterSeries:
        return CounterSeries(self.sequence, self.run.counters)

    @property
    def has_data_view(self) -> bool:
        return type(self.formatter) is not CaptionFormatter

    @property
    def title(self) -> str:
        return escape_unprintable(self.setup.name)

    @property
    def subtitle(self) -> str:
        return escape_unprintable(
            f"{self.formatter.format_summary()} "
            f"· {format_count(self.setup.nodes, 'node')} · {self.setup.clock} clock"
        )

    @cached_property
    def outcome(self) -> str:
        """The duration or failure of the run, and how it differs from `original`."""
        duration = self.timeline.duration
        if self.run.failure:
            return f"failed after {format_duration(duration)}"
        if self.original is None or self.original.run.failure:
            return format_duration(duration)
        duration_change = duration - self.original.timeline.duration
        difference = (
            f"{format_duration(abs(duration_change))} {'slower' if duration_change > 0 else 'faster'}"
            if abs(duration_change) >= 5e-4
            else "no slower"
        )
        if self.original.setup.clock != self.setup.clock:
            difference = f"{self.setup.clock} clock"
        summary = f"{format_duration(duration)} · {difference}"
        runs = [self.original.run, self.run]
        if any(
            sum(event.records for event in run.trace.select("commit")) > MAX_COMPARED_RECORDS for run in runs
        ):
            return summary
        return f"{summary} · {'same' if compare(*runs).same_output else 'different'} output"

    def to_json(self, live: bool = False) -> dict[str, Any]:
        """Return the data for the browser, as `RunViewModel` in `static/types.d.ts`.

        If `live`, a long run's explanation is omitted to shorten start-up, and the browser requests it later.
        """
        defer_explanation = live and len(self.run.trace) > MAX_UNSAMPLED_EVENTS
        return {
            "label": self.label,
            "title": self.title,
            "subtitle": self.subtitle,
            "clock": self.setup.clock,
            "outcome": self.outcome,
            "failure": self.run.failure,
            "notes": self.setup.notes,
            "explanation": None if defer_explanation else str(self.run.explain()),
            "forkable": self.run.can_rerun,
            "steps": [
                [round(step.time, 6), step.caption, step.phase, step.fault_symbol]
                for step in self.sequence.steps
            ],
            "phases": list(self.sequence.phase_ends.items()),
            "timeline": vars(self.timeline),
            "scenes": {view: scene.to_json() for view, scene in self.scenes.items()},
            "counters": self.counter_series.to_json(),
        }

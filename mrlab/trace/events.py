"""The events of a run, from which every view, explanation and grade is derived.

`docs/trace.md` lists the event kinds and their fields.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast, overload

from mrlab.trace import details, event_kinds
from mrlab.trace.event_kinds import EventKind
from mrlab.trace.reasons import LossReason, StartReason

if TYPE_CHECKING:
    import pandas as pd

ATTEMPT_END_KINDS = ("finish", "fail", "kill")
EVENT_COLUMNS = ("time", "kind", "stage", "task", "attempt", "node", "records", "bytes", "pid", "seconds")

# Declared covariant, which the `class Event[...]` syntax cannot infer for mutable attributes.
Detail_co = TypeVar("Detail_co", bound=details.EmptyDetail, default=details.EmptyDetail, covariant=True)
Kind_co = TypeVar("Kind_co", bound=str, default=Any, covariant=True)


@dataclass(slots=True)
class Event(Generic[Detail_co, Kind_co]):
    """One trace entry. Under the virtual clock, only `pid` and `seconds` are measured values.

    A plain `Event` annotation gives access to no field of `detail`. To read one, use `Event[MergeDetail]`
    or the like, or use `AnyEvent` and test `kind`.
    """

    time: float
    kind: Kind_co
    stage: str | None = None
    task: str | None = None
    attempt: int | None = None
    node: int | None = None
    records: int = 0
    bytes: int = 0
    pid: int | None = None
    seconds: float | None = None
    detail: Detail_co = field(default_factory=cast("Any", dict))  # plain JSON values
    data: Mapping[str, list[Any]] = field(default_factory=dict)  # the user's own records, or a sample

    def line(self) -> str:
        """Return the event as one line of text, without the measured fields.

        >>> Event(3.5, "spill", "map", "map-0", 0, node=1, records=3, detail={"run": "spill-0"}).line()
        't=3.5 node 1 spill map-0 attempt 0 records=3 run=spill-0'
        """
        tokens = [f"t={self.time:.3f}".rstrip("0").rstrip(".")]
        if self.node is not None:
            tokens.append(f"node {self.node}")
        tokens.append(self.kind)
        if self.task is not None:
            tokens.append(self.task)
        if self.attempt is not None:
            tokens.append(f"attempt {self.attempt}")
        records = 0 if self.kind == "split" else self.records  # not yet known when a split is opened
        fields = {"records": records or None, "bytes": self.bytes or None, **self.detail}
        tokens += [f"{name}={value}" for name, value in fields.items() if value is not None]
        return " ".join(tokens)


# A tagged union: a test of `event.kind` narrows `event.detail`.
type AnyEvent = (
    Event[details.StartDetail, Literal["start"]]
    | Event[details.FailureDetail, Literal["fail"]]
    | Event[details.FailureDetail, Literal["abort"]]
    | Event[details.LossDetail, Literal["kill"]]
    | Event[details.LossDetail, Literal["lose"]]
    | Event[details.EmptyDetail, Literal["commit"]]
    | Event[details.EmptyDetail, Literal["finish"]]
    | Event[details.EmptyDetail, Literal["crash"]]
    | Event[details.EmptyDetail, Literal["dead"]]
    | Event[details.EmptyDetail, Literal["recovery"]]
    | Event[details.EmptyDetail, Literal["drop"]]
    | Event[details.EmptyDetail, Literal["success"]]
    | Event[details.FetchFailureDetail, Literal["fetch_failure"]]
    | Event[details.StragglerDetail, Literal["straggler"]]
    | Event[details.SpeculationDetail, Literal["speculation"]]
    | Event[details.PreemptionDetail, Literal["preemption"]]
    | Event[details.CorruptDetail, Literal["corrupt"]]
    | Event[details.ReplicateDetail, Literal["replicate"]]
    | Event[details.DemandDetail, Literal["demand"]]
    | Event[details.SplitDetail, Literal["split"]]
    | Event[details.SpillDetail, Literal["spill"]]
    | Event[details.MergeDetail, Literal["merge"]]
    | Event[details.ShuffleDetail, Literal["shuffle"]]
    | Event[details.LoadDetail, Literal["load"]]
    | Event[details.ComputeDetail, Literal["compute"]]
    | Event[details.CheckpointDetail, Literal["checkpoint"]]
    | Event[details.ScanDetail, Literal["scan"]]
    | Event[details.MapDetail, Literal["map"]]
    | Event[details.CombineDetail, Literal["combine"]]
    | Event[details.ReduceDetail, Literal["reduce"]]
    | Event[details.StatusDetail, Literal["status"]]
    | Event[details.EmptyDetail, Literal["skip"]]
    | Event[details.EmptyDetail, Literal["sample"]]
    | Event[details.HotKeysDetail, Literal["hot_keys"]]
    | Event[details.DivertDetail, Literal["divert"]]
    | Event[details.BuildDetail, Literal["build"]]
    | Event[details.JoinDetail, Literal["join"]]
    | Event[details.BroadcastDetail, Literal["broadcast"]]
    | Event[details.FetchDetail, Literal["collect"]]
    | Event[details.EmptyDetail, Literal["pack"]]
    | Event[details.EmptyDetail, Literal["index"]]
    | Event[details.EmptyDetail, Literal["lookup"]]
    | Event[details.PartitionDetail, Literal["cache"]]
    | Event[details.PartitionDetail, Literal["buffer"]]
    | Event[details.PartitionDetail, Literal["phase"]]
    | Event[details.OperatorDetail, Literal["operator"]]
    | Event[details.TurnDetail, Literal["turn"]]
    | Event[details.EvictDetail, Literal["evict"]]
    | Event[details.SendDetail, Literal["send"]]
    | Event[details.ResultDetail, Literal["result"]]
    | Event[details.VariableDetail, Literal["variable"]]
    | Event[details.DeliverDetail, Literal["deliver"]]
    | Event[details.EmptyDetail, Literal["sort"]]
    | Event[details.EmptyDetail, Literal["spool"]]
    | Event[details.PartitioningDetail, Literal["partition"]]
    | Event[details.FetchDetail, Literal["receive"]]
    | Event[details.SuperstepDetail, Literal["superstep"]]
    | Event[details.RollbackDetail, Literal["rollback"]]
    | Event[details.RollbackDetail, Literal["replay"]]
    | Event[details.HaltDetail, Literal["halt"]]
    | Event[details.OutputDetail, Literal["output"]]
    | Event[details.WriteDetail, Literal["write"]]
    | Event[details.StoreDetail, Literal["store"]]
    | Event[details.RestartDetail, Literal["restart"]]
)


def get_loss_reason(event: AnyEvent) -> LossReason | None:
    """Return the reason of a `kill` or `lose` event, and None for any other kind."""
    return event.detail["reason"] if event.kind in ("kill", "lose") else None


def get_reason(event: AnyEvent) -> str:
    """Return the loss reason or error summary of an event that has one, and otherwise an empty string."""
    return event.detail["reason"] if event.kind in ("kill", "lose", "fail", "abort") else ""


def get_remote_bytes(event: AnyEvent) -> int:
    """Return the bytes that the step `event` fetched from other nodes, or 0 if it fetched none."""
    return cast("details.FetchDetail", event.detail).get("remote_bytes", 0)


def is_speculative_start(event: AnyEvent) -> bool:
    """Return whether `event` is the start of a speculative attempt."""
    return event.kind == "start" and event.detail["why"] == StartReason.SPECULATIVE


@dataclass(slots=True)
class Span:
    """An attempt from its start to its end: one bar on the timeline."""

    start: Event[details.StartDetail]
    end: AnyEvent

    @property
    def duration(self) -> float:
        return self.end.time - self.start.time


@dataclass(slots=True)
class Setup:
    """The job's settings and the cluster's configuration, as plain JSON values."""

    name: str
    engine: str
    clock: str
    nodes: int
    slots: int
    racks: int
    settings: dict[str, Any] = field(default_factory=dict)
    stages: dict[str, int] = field(default_factory=dict)  # task count by stage, in execution order
    faults: list[str] = field(default_factory=list)
    cluster: dict[str, Any] = field(default_factory=dict)  # the cluster's remaining settings
    blocks: list[dict[str, Any]] = field(default_factory=list)  # of dfs:// inputs, when the run started
    notes: list[str] = field(default_factory=list)  # such as a fault that hit nothing


@dataclass(slots=True)
class Trace:
    """The events of one run, in order of time."""

    setup: Setup
    events: list[AnyEvent]

    def __iter__(self) -> Iterator[AnyEvent]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __repr__(self) -> str:
        return f"<Trace of {len(self):,} events: try .lines() or .to_pandas()>"

    @overload
    def select(self, *kinds: str, task: str | None = None) -> list[AnyEvent]: ...

    @overload
    def select[Detail: details.EmptyDetail](
        self, *kinds: EventKind[Detail, ...], task: str | None = None
    ) -> list[Event[Detail]]: ...

    def select(self, *kinds: str | EventKind[Any, ...], task: str | None = None) -> list[Any]:
        """Return the events that match `kinds` (default: all kinds) and `task` (default: all tasks).

        A kind is a name, or a constant from `event_kinds`, which also gives the type of `detail`.
        """
        names = [kind.name if isinstance(kind, EventKind) else kind for kind in kinds]
        return [e for e in self.events if (not names or e.kind in names) and task in (None, e.task)]

    def lines(self, *kinds: str, task: str | None = None) -> list[str]:
        """Return one line per event that `select(*kinds, task=task)` matches.

        Under the virtual clock, the lines are the same on every machine.
        """
        return [event.line() for event in self.select(*kinds, task=task)]

    def spans(self) -> list[Span]:
        """Return a `Span` for every attempt, in start order."""
        ends = {(end.task, end.attempt): end for end in self.select(*ATTEMPT_END_KINDS)}
        return [Span(start, ends[start.task, start.attempt]) for start in self.select(event_kinds.START)]

    def get_successful_attempts(self) -> dict[str, int]:
        """Return the number of each task's last finished attempt, whose output the job uses."""
        return {e.task: e.attempt for e in self.select("finish") if e.task and e.attempt is not None}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with one row per event, and an additional column per `detail` key."""
        import pandas as pd

        rows = [{name: getattr(e, name) for name in EVENT_COLUMNS} | dict(e.detail) for e in self.events]
        return pd.DataFrame(
            rows, columns=list(dict.fromkeys([*EVENT_COLUMNS, *(n for row in rows for n in row)]))
        )

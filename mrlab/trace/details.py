"""The type of `Event.detail` for each event kind. The keys are part of the saved format.

A loaded run holds plain strings in place of the enums, so compare a reason with `==`, never with `is`.
"""

from typing import Literal, NotRequired, TypedDict

from mrlab.trace.reasons import HaltReason, LossReason, StartReason


class EmptyDetail(TypedDict):
    """No fields. Every other detail type is a subtype of it."""


class FetchDetail(TypedDict, total=False):
    """The fields that `EventRecorder` adds to a step that fetched the output of other tasks."""

    source: str  # with `source_node`, if there was one fetch
    source_node: int | None  # None if the output is durable
    bands: list[int]  # if there were several: the bytes from each group of source tasks
    remote_bytes: int


# Attempts


class StartDetail(TypedDict):
    slot: int
    why: StartReason
    locality: str | None


class FailureDetail(TypedDict):
    reason: str  # the first line of the error


class LossDetail(TypedDict):
    reason: LossReason


# The cluster


class FetchFailureDetail(TypedDict):
    source: str
    source_node: int


class StragglerDetail(TypedDict):
    slowdown: float


class SpeculationDetail(TypedDict):
    progress: float


class PreemptionDetail(TypedDict):
    by: str


class CorruptDetail(TypedDict):
    block: str


class ReplicateDetail(TypedDict):
    block: str
    sources: list[int]
    rebuilt: bool


class DemandDetail(TypedDict):
    service: str
    used: list[list[int]]  # [node, slot] pairs
    reserved: list[list[int]]


# Kinds that several engines record, each with its own fields


class SplitDetail(TypedDict):
    input: NotRequired[str | None]  # MapReduce and joins
    file: NotRequired[str | None]
    start: NotRequired[int]
    end: NotRequired[int]
    rdd: NotRequired[int]  # dataflow
    partition: NotRequired[int]


class SpillDetail(TypedDict):
    run: NotRequired[str]  # MapReduce and dataflow
    files: NotRequired[int]  # SQL


class MergeDetail(TypedDict):
    run: str
    inputs: list[str]
    final: bool


class ShuffleDetail(FetchDetail):
    rdd: NotRequired[int]  # dataflow
    partition: NotRequired[int]
    exchange: NotRequired[str]  # SQL


class LoadDetail(FetchDetail):
    rdd: NotRequired[int]  # dataflow
    partition: NotRequired[int | None]
    store: NotRequired[str]
    worker: NotRequired[int]  # Pregel


class ComputeDetail(FetchDetail):
    superstep: NotRequired[int]  # Pregel
    worker: NotRequired[int]
    changed: NotRequired[int]
    awake: NotRequired[int]
    sent: NotRequired[int]
    to: NotRequired[list[int]]
    rows: NotRequired[dict[str, int]]  # SQL
    calls: NotRequired[int | None]


class CheckpointDetail(FetchDetail):
    rdd: NotRequired[int]  # dataflow
    partition: NotRequired[int]
    superstep: NotRequired[int]  # Pregel
    worker: NotRequired[int]


class BroadcastDetail(FetchDetail):
    rdd: NotRequired[int]  # dataflow
    partition: NotRequired[int]


class ScanDetail(FetchDetail):
    table: NotRequired[str]  # SQL
    columns: NotRequired[int]


# MapReduce and Streaming


class MapDetail(TypedDict):
    full: NotRequired[bool]  # both are absent in a map-only job
    buffered: NotRequired[int]


class CombineDetail(TypedDict):
    input: int
    during: str  # "spill" or "merge"


class ReduceDetail(TypedDict):
    groups: int
    input: int


class StatusDetail(TypedDict):
    message: str


# Joins


class HotKeysDetail(TypedDict):
    found: str  # "sampled", "named" or "all"
    keys: NotRequired[int]
    shards: list[int]
    treatment: str


class DivertDetail(TypedDict):
    input: str | None


class BuildDetail(TypedDict):
    keys: int


class JoinDetail(TypedDict):
    left: int
    right: int
    copied: int


# Dataflow


class PartitionDetail(TypedDict):
    rdd: int
    partition: int


class OperatorDetail(PartitionDetail):
    operator: str


class TurnDetail(PartitionDetail):
    received: int
    sent: list[list[int]]  # [partition, record count] pairs
    made: list[list[int]]  # [rdd, partition, record count] triples
    ended: bool


class EvictDetail(PartitionDetail):
    holder: int
    size: int


class SendDetail(TypedDict):
    partition: int
    edge: str


class ResultDetail(TypedDict):
    partition: int


class VariableDetail(TypedDict):
    variable: int


class DeliverDetail(TypedDict):
    phase: int
    messages: int
    results: int
    copies: NotRequired[int]  # both only if the client counts its copies
    sample: NotRequired[list[int]]


# Pregel


class PartitioningDetail(TypedDict):
    method: str
    sizes: list[int]
    edge_cut: int


class SuperstepDetail(TypedDict):
    superstep: int
    vertices: int
    active: int
    changed: int
    awake: int
    sent: int
    combined: int
    crossing: int
    crossing_bytes: int
    requests: int
    again: bool


class RollbackDetail(TypedDict):
    superstep: int
    workers: list[int]


class HaltDetail(TypedDict):
    reason: HaltReason
    supersteps: int
    awake: int
    messages: int


class OutputDetail(FetchDetail):
    worker: int


# SQL


class WriteDetail(TypedDict):
    to: str
    exchange: NotRequired[str]


class StoreDetail(TypedDict):
    folder: str
    nodes: list[list[int]]


class RestartDetail(TypedDict):
    what: Literal["query", "load"]
    after: str
    reason: LossReason

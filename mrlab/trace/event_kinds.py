"""Every event kind, with the type of its `detail`.

An event is recorded with one of these constants, so that mypy checks the keyword arguments against that type.
A new kind also needs a member in `mrlab.trace.events.AnyEvent`.
"""

from collections.abc import Callable

from mrlab.trace import details


class EventKind[Detail, **Fields]:
    """`name` is the value of `Event.kind`. `Fields` are the keyword parameters of `detail_type`."""

    def __init__(self, name: str, detail_type: Callable[Fields, Detail]) -> None:
        self.name, self.detail_type = name, detail_type


# Attempts
START = EventKind("start", details.StartDetail)
FAIL = EventKind("fail", details.FailureDetail)
ABORT = EventKind("abort", details.FailureDetail)
KILL = EventKind("kill", details.LossDetail)
LOSE = EventKind("lose", details.LossDetail)
COMMIT = EventKind("commit", details.EmptyDetail)
FINISH = EventKind("finish", details.EmptyDetail)

# The cluster
CRASH = EventKind("crash", details.EmptyDetail)
DEAD = EventKind("dead", details.EmptyDetail)
RECOVERY = EventKind("recovery", details.EmptyDetail)
DROP = EventKind("drop", details.EmptyDetail)
SUCCESS = EventKind("success", details.EmptyDetail)
FETCH_FAILURE = EventKind("fetch_failure", details.FetchFailureDetail)
STRAGGLER = EventKind("straggler", details.StragglerDetail)
SPECULATION = EventKind("speculation", details.SpeculationDetail)
PREEMPTION = EventKind("preemption", details.PreemptionDetail)
CORRUPT = EventKind("corrupt", details.CorruptDetail)
REPLICATE = EventKind("replicate", details.ReplicateDetail)
DEMAND = EventKind("demand", details.DemandDetail)

# Kinds that several engines record, each with its own fields
SPLIT = EventKind("split", details.SplitDetail)
SPILL = EventKind("spill", details.SpillDetail)
MERGE = EventKind("merge", details.MergeDetail)
SHUFFLE = EventKind("shuffle", details.ShuffleDetail)
LOAD = EventKind("load", details.LoadDetail)
COMPUTE = EventKind("compute", details.ComputeDetail)
CHECKPOINT = EventKind("checkpoint", details.CheckpointDetail)
BROADCAST = EventKind("broadcast", details.BroadcastDetail)
SCAN = EventKind("scan", details.ScanDetail)

# MapReduce and Streaming
MAP = EventKind("map", details.MapDetail)
COMBINE = EventKind("combine", details.CombineDetail)
REDUCE = EventKind("reduce", details.ReduceDetail)
STATUS = EventKind("status", details.StatusDetail)
SKIP = EventKind("skip", details.EmptyDetail)
SAMPLE = EventKind("sample", details.EmptyDetail)

# Joins
HOT_KEYS = EventKind("hot_keys", details.HotKeysDetail)
DIVERT = EventKind("divert", details.DivertDetail)
BUILD = EventKind("build", details.BuildDetail)
JOIN = EventKind("join", details.JoinDetail)
COLLECT = EventKind("collect", details.FetchDetail)
PACK = EventKind("pack", details.EmptyDetail)
INDEX = EventKind("index", details.EmptyDetail)
LOOKUP = EventKind("lookup", details.EmptyDetail)

# Dataflow
CACHE = EventKind("cache", details.PartitionDetail)
PHASE = EventKind("phase", details.PartitionDetail)
BUFFER = EventKind("buffer", details.PartitionDetail)
OPERATOR = EventKind("operator", details.OperatorDetail)
TURN = EventKind("turn", details.TurnDetail)
EVICT = EventKind("evict", details.EvictDetail)
SEND = EventKind("send", details.SendDetail)
RESULT = EventKind("result", details.ResultDetail)
VARIABLE = EventKind("variable", details.VariableDetail)
DELIVER = EventKind("deliver", details.DeliverDetail)
SORT = EventKind("sort", details.EmptyDetail)
SPOOL = EventKind("spool", details.EmptyDetail)

# Pregel
PARTITION = EventKind("partition", details.PartitioningDetail)
RECEIVE = EventKind("receive", details.FetchDetail)
SUPERSTEP = EventKind("superstep", details.SuperstepDetail)
ROLLBACK = EventKind("rollback", details.RollbackDetail)
REPLAY = EventKind("replay", details.RollbackDetail)
HALT = EventKind("halt", details.HaltDetail)
OUTPUT = EventKind("output", details.OutputDetail)

# SQL
WRITE = EventKind("write", details.WriteDetail)
STORE = EventKind("store", details.StoreDetail)
RESTART = EventKind("restart", details.RestartDetail)

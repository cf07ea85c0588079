"""Why an attempt started or was killed, an output was lost or a job halted. The values are saved in runs."""

from enum import StrEnum


class _Reason(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)  # an event's `detail` prints alike before and after it is saved


class StartReason(_Reason):
    """The `why` of a `start` event."""

    FIRST = "first"
    RETRY = "retry"  # every earlier attempt failed or was killed
    RERUN = "rerun"  # an earlier attempt finished, but its output was lost or invalidated
    SPECULATIVE = "backup"


class LossReason(_Reason):
    """The `reason` of a `kill` or `lose` event."""

    PREEMPTED = "preempted"
    NODE_LOST = "node lost"
    FETCH_FAILED = "fetch failed"
    DUPLICATE_FINISHED = "twin won"  # another attempt of the same task finished first
    INPUT_CHANGED = "input changed"  # an upstream block was recomputed with another checksum
    JOB_ENDED = "job ended"
    ROLLBACK = "rollback"  # Pregel returned to its last checkpoint
    QUERY_RESTARTED = "query restarted"  # an MPP query has no finer recovery
    # These reach the scheduler or a planner, but no event.
    FAILED = "failed"
    DROPPED = "dropped"
    REPLAY = "replay"


class HaltReason(_Reason):
    """The `reason` of Pregel's `halt` event."""

    ALL_HALTED = "halted"  # every vertex voted to halt, and no message is pending
    MASTER = "master"  # the master function called `halt()`
    MAX_SUPERSTEPS = "limit"

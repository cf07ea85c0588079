"""Exercises whose answer is a vertex program, and the mistakes that are particular to graphs."""

from collections.abc import Callable, Collection
from typing import Any

from mrlab.cluster.faults import Crash
from mrlab.course import mistakes
from mrlab.course.kinds.base import Kind, take_cluster
from mrlab.course.model import Case, Mistake, Variation
from mrlab.errors import JobFailed
from mrlab.trace import event_kinds
from mrlab.trace.reasons import HaltReason
from mrlab.trace.run import Run

NEVER_HALTS = Mistake(
    "never-halts",
    "The job ends only when every vertex has voted to halt and no message is waiting. "
    "Call `vertex.vote_to_halt()`, and send only when there is news.",
)
SAME_SUPERSTEP = Mistake(
    "message-in-same-superstep",
    "What is sent or aggregated in one superstep can be read only in the next, so `messages` is empty in "
    "superstep 0. Send in one superstep, and use what arrives in the one after.",
)
DANGLING_RANK = Mistake(
    "rank-lost-at-dangling-vertices",
    "A vertex with no out-edges has nobody to pass its rank to, so the ranks no longer add up to 1. "
    "Put that rank into an aggregator, and share it among all vertices in the next superstep.",
)
HALTED_TOO_SOON = Mistake(
    "halted-too-soon",
    "A vertex that has voted to halt runs again only if a message reaches it. One with no in-edges never "
    "does.",
)
TOO_MANY_MESSAGES = Mistake(
    "too-many-messages",
    "The result is right, but too many messages are sent. Send only what a neighbour may not know yet.",
)
MESSAGE_ORDER = Mistake(
    mistakes.VALUE_ORDER.name,
    "A vertex's messages arrive in no particular order, which changes with the partitioning. "
    "Use all of them, with an operation such as `min` or `sum`.",
)
NOT_HALTED = "NeverHalts"


class Pregel(Kind):
    """`parts` are the learner's options of `pregel.run`, and `given` are the exercise's.

    arrange  arrange(data) gives `graph` and more options, where the data is not simply a list of edges
    result   result(run) is checked instead of `run.output`
    """

    def __init__(
        self,
        *parts: str,
        optional: tuple[str, ...] = (),
        arrange: Callable[[Any], dict[str, Any]] | None = None,
        result: Callable[[Run], Any] | None = None,
        **given: Any,
    ) -> None:
        self.parts, self.optional = parts or ("compute",), optional
        self.arrange, self.result, self.given = arrange or (lambda data: {"graph": data}), result, given

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        from mrlab import pregel  # NumPy is slow to load, and other lessons' checks do not need it

        options = self.given | self.arrange(data) | options
        cluster, graph = take_cluster(options), pregel.conversion.as_graph(options.pop("graph"))
        if options.pop("without_combiner", False):
            options["combiner"] = None
        options.setdefault("max_supersteps", 3 * len(graph) + 20)
        run = pregel.run(graph, **options, cluster=cluster)
        if run.ending == HaltReason.MAX_SUPERSTEPS:
            last = run.trace.select(event_kinds.SUPERSTEP)[-1].detail
            raise JobFailed(
                f"It was still running after {last['superstep'] + 1} supersteps. Vertices that had not voted "
                f"to halt: {last['awake']}. Messages waiting: {last['combined']}.",
                run,
                NOT_HALTED,
            )
        return self.result(run) if self.result else run.output, run

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        has_combiner = "combiner" in parts
        baseline = Variation(
            "plainly", settings={"workers": 1} | ({"without_combiner": True} if has_combiner else {})
        )
        ranges = {} if "partitioner" in parts else {"partitioner": "range"}
        crash: dict[str, Any] = {"workers": 2, "checkpoint_every": 2, "faults": [Crash(after="superstep0-1")]}
        combined = baseline.but(
            "with the combiner", mistakes.DEPENDS_ON_GROUPING, workers=2, without_combiner=False
        )
        return [
            *baseline.repeats(),
            # Ranges keep the order in which messages arrive, and hashing does not.
            baseline.but("on two workers", mistakes.SHARED_STATE, workers=2, **ranges),
            baseline.but("with messages in another order", MESSAGE_ORDER, workers=3),
            baseline.but("with a crash", mistakes.SIDE_EFFECT, **crash),
            *[combined] * has_combiner,
        ]

    def diagnose(self, case: Case) -> Mistake | None:
        outcome = case.outcome
        if outcome.cause == NOT_HALTED:
            return NEVER_HALTS
        if not outcome.run or not case.is_baseline:
            return None
        barriers = outcome.run.trace.select("superstep")
        if not barriers and outcome.error_code == "empty-sequence":
            return SAME_SUPERSTEP
        computations = [
            (e.detail["superstep"], r)
            for e in outcome.run.trace.select(event_kinds.COMPUTE)
            for r in e.data.get("records", ())
        ]
        # The program set its value in superstep 0, and ignored the messages that arrived later.
        later_calls = [call for superstep, call in computations if superstep and call["inbox"]]
        changed_in_first_superstep = any(
            not superstep and call["after"] != call["before"] for superstep, call in computations
        )
        ignores_messages = later_calls and all(
            call["after"] == call["before"] and not call["outbox"] for call in later_calls
        )
        return (
            SAME_SUPERSTEP if ignores_messages and changed_in_first_superstep and not outcome.error else None
        )

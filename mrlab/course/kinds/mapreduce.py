"""Exercises whose answer is part of a MapReduce job."""

from collections.abc import Callable, Collection
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.faults import Preempt
from mrlab.course import mistakes
from mrlab.course.kinds import diagnosis, probes
from mrlab.course.kinds.base import Kind, count_records, take_cluster
from mrlab.course.model import Case, Mistake, Outcome, Variation
from mrlab.trace.run import Run


class MapReduce(Kind):
    """`parts` are the learner's options of `mapreduce.run` or of `Cluster`, and `given` are the exercise's.

    arrange  arrange(data) gives `input` and more options, where the data is not simply the input
    result   result(run) is checked instead of `run.output`
    one_key  whether the answer may send every record to a single key
    """

    def __init__(
        self,
        *parts: str,
        optional: tuple[str, ...] = (),
        arrange: Callable[[Any], dict[str, Any]] | None = None,
        result: Callable[[Run], Any] | None = None,
        one_key: bool = False,
        **given: Any,
    ) -> None:
        self.parts, self.optional, self.given = parts or ("mapper", "reducer"), optional, given
        self.arrange, self.result, self.one_key = arrange, result, one_key

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        options = self.given | (self.arrange(data) if self.arrange else {"input": data}) | options
        probe, cluster = options.pop("probe", None), take_cluster(options)
        if probe:
            return probes.run_probe(probe, options, cluster)
        run = mapreduce.run(**options, cluster=cluster)
        if options.get("group_key") and options.get("partitioner"):
            probes.validate_group_partitioning(run, options["group_key"])
        return self.result(run) if self.result else run.output, run

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        """Each differs in one setting from an earlier one, so the first failure identifies the cause."""
        fixed = {*self.given, *parts}
        has_shuffle = bool(fixed & {"reducer", "reducers"})
        if "buffer_size" in fixed:
            fixed.add("buffer_records")
        if not has_shuffle:
            fixed |= {"reducers", "value_order"}
        if "combiner" not in fixed:
            fixed |= {"combine", "buffer_records"}

        def filter_unfixed(**settings: Any) -> dict[str, Any]:
            return {name: value for name, value in settings.items() if name not in fixed}

        size = count_records(data)
        few_splits, many_splits, buffer = max(1, min(size, 2)), max(1, min(size, 5)), max(1, size // 6)
        baseline = Variation(
            "plainly", settings=filter_unfixed(splits=1, reducers=1, value_order="map", combine="never")
        )
        reducer_mistake = mistakes.WRONG_PARTITION_KEY if "partitioner" in fixed else mistakes.SHARED_STATE
        retries = [Preempt(f"{stage}-0", progress=1.0) for stage in ("map", "reduce")[: 1 + has_shuffle]]
        order, grouping = mistakes.VALUE_ORDER, mistakes.DEPENDS_ON_GROUPING
        return [
            *baseline.repeats(),
            baseline.but("with tasks retried", mistakes.SIDE_EFFECT, **filter_unfixed(faults=retries)),
            baseline.but("on two maps", mistakes.SHARED_STATE, **filter_unfixed(splits=few_splits)),
            baseline.but("on more maps", mistakes.SHARED_STATE, **filter_unfixed(splits=many_splits)),
            baseline.but("on two reducers", reducer_mistake, **filter_unfixed(reducers=2)),
            baseline.but("on more reducers", reducer_mistake, **filter_unfixed(reducers=5)),
            baseline.but(
                "with values reordered", order, **filter_unfixed(splits=few_splits, value_order="scrambled")
            ),
            baseline.but(
                "with values scrambled", order, **filter_unfixed(splits=many_splits, value_order="scrambled")
            ),
            baseline.but("with the combiner run once", grouping, **filter_unfixed(combine="auto")),
            baseline.but(
                "with the combiner on each map", grouping, **filter_unfixed(combine="auto", splits=few_splits)
            ),
            baseline.but(
                diagnosis.REPEATED_COMBINER,
                grouping,
                **filter_unfixed(combine="repeatedly", buffer_records=buffer),
            ),
            baseline.but(
                diagnosis.ALL_VARIED,
                grouping if "combiner" in fixed else order,
                **filter_unfixed(
                    splits=many_splits, reducers=3, value_order="scrambled", combine="repeatedly"
                ),
            ),
        ]

    def diagnose(self, case: Case) -> Mistake | None:
        return diagnosis.diagnose_mapreduce_case(case)

    def bypassed(self, outcome: Outcome, parts: Collection[str]) -> str | None:
        if self.one_key or "mapper" not in parts or not outcome.run:
            return None
        counters = outcome.run.counters
        if counters["REDUCE_INPUT_GROUPS"] == 1 < counters["REDUCE_OUTPUT_RECORDS"]:
            return "Every record went to one key, so a single call of the reducer did the shuffle's job."
        return None

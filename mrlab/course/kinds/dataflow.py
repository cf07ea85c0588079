"""Exercises whose answer is an RDD program."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from mrlab.cluster.faults import Chaos
from mrlab.course import mistakes
from mrlab.course.inspection import mutates_shared_state
from mrlab.course.kinds.base import Kind, get_check_metadata, set_check_metadata, take_cluster
from mrlab.course.model import Case, Mistake, Outcome, Variation
from mrlab.dataflow import RDD, Context
from mrlab.trace import event_kinds
from mrlab.trace.run import Run

LAZINESS = Mistake(
    "misread-laziness",
    "A transformation computes nothing and changes nothing: it returns a new RDD, which must be kept. "
    "Its function runs later, at an action, with whatever values its variables have by then.",
)
DATASET_IN_TASK = Mistake(
    "dataset-inside-task",
    "A function that runs in a task uses an RDD or the context, and those exist only in the driver. "
    "Join the two RDDs, or collect the small one and broadcast it.",
)
MAP_FOR_FLATMAP = Mistake(
    mistakes.MAP_FOR_FLATMAP.name,
    "`map` makes exactly one record of each, so a whole list became one record. "
    "`flatMap` makes a record of each item.",
)
SHARED_STATE = Mistake(
    mistakes.SHARED_STATE.name,
    "A task changes a variable of the driver's, but it has only a copy, and sees only its own partition. "
    "Let the records carry what must be shared, or use an accumulator.",
)
SIDE_EFFECT = Mistake(
    mistakes.SIDE_EFFECT.name,
    "The program assumes that each partition is computed once. A lost one is computed again, "
    "with all of its effects, such as adding to an accumulator in a transformation.",
)
VALUE_ORDER = Mistake(
    mistakes.VALUE_ORDER.name,
    "The result depends on the order of the records, which changes with how they are partitioned and "
    "fetched. Decide by something in the records, such as a time.",
)
MISTAKES_BY_ERROR_CODE = mistakes.MISTAKES_BY_ERROR_CODE | {
    **{mistake.name: mistake for mistake in (DATASET_IN_TASK, MAP_FOR_FLATMAP, LAZINESS)},
    "list-as-key": MAP_FOR_FLATMAP,
}
SINGLE_PARTITION = "on one partition"
DRIVER_VALUE_THRESHOLD = 12  # The driver may always collect this many: a count, a mean, a top ten.


@dataclass(frozen=True)
class Dataflow(Kind):
    """The answer is `program(sc, data)`, which returns an RDD. An input is a list, or a dict of named lists.

    The program gets each list as an RDD. The first is the large one, which must stay out of the driver.

    partitions  of each input, in the baseline run
    ordered     whether the order of an input's records is significant
    upset       upset(sc, result) is called between the program and the checked action, to inject a fault
    """

    partitions: int = 2
    ordered: bool = False
    upset: Callable[[Context, RDD], None] | None = None
    parts = ("program",)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        program, partitions = options.pop("program"), options.pop("partitions", self.partitions)
        step = -1 if options.pop("backwards", False) else 1
        sc = Context(f"local[{partitions}]", cluster=take_cluster(options), **options)
        sc.setCheckpointDir(sc._session.scratch().root)  # deleted with the context
        runs: list[Run] = []
        sc.on_run(runs.append)
        lists: Mapping[str, list[Any]] = data if isinstance(data, dict) else {"data": data}
        rdds = {name: sc.parallelize(records[::step]).setName(name) for name, records in lists.items()}
        large_rdd = next(iter(rdds.values()))
        answer = program(sc, rdds if isinstance(data, dict) else large_rdd)
        metadata = {"untouched": answer is large_rdd, "shares": mutates_shared_state(program)}
        if isinstance(answer, RDD):
            if self.upset:
                self.upset(sc, answer)
            answer = answer.collect()
        if not runs:
            return answer, None
        size = len(next(iter(lists.values())))
        set_check_metadata(
            runs[-1], **metadata, bypass=_find_bypass_reason(runs, answer, large_rdd.id(), size)
        )
        return answer, runs[-1]

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        baseline, grouping = Variation("plainly"), mistakes.DEPENDS_ON_GROUPING
        reordered = [baseline.but("with the records in another order", VALUE_ORDER, backwards=True)]
        return [
            *baseline.repeats(),
            baseline.but(SINGLE_PARTITION, grouping, partitions=1),
            baseline.but("on more partitions", grouping, partitions=5),
            *reordered * (not self.ordered),
            baseline.but("with tasks retried", mistakes.SIDE_EFFECT, faults=[Chaos()]),
        ]

    def diagnose(self, case: Case) -> Mistake | None:
        if case.outcome.error:
            return MISTAKES_BY_ERROR_CODE.get(case.outcome.error_code)
        metadata, result = get_check_metadata(case.outcome.run), case.outcome.result
        if "faults" in case.variation.settings:
            return SIDE_EFFECT
        if metadata.get("shares"):
            return SHARED_STATE
        if metadata.get("untouched"):
            return LAZINESS
        if result and isinstance(result, list) and all(isinstance(record, list) for record in result):
            return MAP_FOR_FLATMAP
        if case.is_baseline and case.is_correct(case.rerun(SINGLE_PARTITION)):
            folds = {"fold", "foldByKey", "aggregate", "aggregateByKey"} & set(
                _get_operator_names(case.outcome)
            )
            return mistakes.ZERO_NOT_NEUTRAL if folds else mistakes.DEPENDS_ON_GROUPING
        return None

    def bypassed(self, outcome: Outcome, parts: Collection[str]) -> str | None:
        return get_check_metadata(outcome.run).get("bypass") if outcome.run else "No action ran."


def count_shuffles(run: Run) -> int:
    """Return the number of shuffle stages in `run`."""
    return sum(stage["kind"] == "shuffle" for stage in run.trace.setup.settings["stages"])


def _get_operator_names(outcome: Outcome) -> list[str]:
    return (
        [operator["operator"] for operator in outcome.run.trace.setup.settings["operators"]]
        if outcome.run
        else []
    )


def _find_bypass_reason(runs: list[Run], answer: Any, large_rdd_id: int, input_size: int) -> str | None:
    """Return a reason if the traces of `runs` show that the driver or a single task did the work."""
    *earlier, last = runs
    operators = [operator for run in runs for operator in run.trace.setup.settings["operators"]]
    descendant_ids = {large_rdd_id}
    for operator in operators:
        if any(parent in descendant_ids for parent, _ in operator["inputs"]):
            descendant_ids.add(operator["rdd"])
    collecting_runs = [
        run for run in earlier if run.trace.setup.settings["operators"][-1]["rdd"] in descendant_ids
    ]
    result_rdd_id = last.trace.setup.settings["operators"][-1]["rdd"]
    if answer != last.output or result_rdd_id not in descendant_ids:
        return "The result was put together in the driver. Return an RDD that is computed from the data."
    if sum(_count_values(run.output) for run in collecting_runs) > max(
        DRIVER_VALUE_THRESHOLD, input_size // 2
    ):
        return "Most of the data was brought to the driver, as `collect()` does."
    single_partition_ids = {
        operator["rdd"]
        for operator in operators
        if operator["partitions"] == 1 and operator["rdd"] in descendant_ids - {large_rdd_id}
    }
    grouping_ids = {
        operator["rdd"] for operator in operators if operator["operator"] in ("groupBy", "groupByKey")
    }
    record_counts: dict[int, int] = {}
    for event in last.trace.select(event_kinds.OPERATOR):
        record_counts[event.detail["rdd"]] = record_counts.get(event.detail["rdd"], 0) + event.records
    is_gathered = any(record_counts.get(rdd, 0) >= input_size for rdd in single_partition_ids) or any(
        record_counts.get(rdd) == 1 for rdd in grouping_ids
    )
    return "All the records were gathered in one task." if is_gathered and len(answer) > 1 else None


def _count_values(value: Any) -> int:
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, (str, bytes)):
        return 1 + len(value) // 16
    return sum(map(_count_values, value)) if isinstance(value, Collection) else 1

"""Lesson 5's exercises."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import mrlab
from mrlab import datasets, faults, mapreduce
from mrlab.course import mistakes
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.base import Kind, take_cluster
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.lessons.mapreduce_exercises import count_words, split_at_spaces, sum_counts
from mrlab.course.model import Mistake, Variation
from mrlab.trace.run import Run

# With fewer users, an unbiased rule can put most of them in one group.
MIN_USERS_FOR_BALANCE_CHECK = 100


def generate_visitors(rng: Random, size: int) -> list[str]:
    users = [f"user{rng.randrange(10**5)}" for _ in range(1 + size // 2)]
    return [rng.choice(users) for _ in range(size)]


def is_balanced_assignment(expected: list[Any], actual: list[Any]) -> bool:
    groups = dict(actual)
    if Counter(user for user, _ in expected) != Counter(user for user, _ in actual):
        return False
    if any(group != groups[user] or group not in ("A", "B") for user, group in actual):
        return False
    return (
        len(groups) < MIN_USERS_FOR_BALANCE_CHECK
        or 0.25 < list(groups.values()).count("A") / len(groups) < 0.75
    )


two_groups = Exercise(
    name="two-groups",
    lesson=5,
    title="A coin that lands the same way on a retry",
    kind=MapReduce("mapper"),
    generate=generate_visitors,
    sizes=(2, 5, 400, 20, 40),
    reference=lambda users: [(user, "AB"[zlib.crc32(user.encode()) % 2]) for user in users],
    same=is_balanced_assignment,
    repeatable=True,
    graded_on=["robustness"],
    mistakes=[
        Mistake(
            "lopsided",
            "Each group needs about half of the users.",
            when=lambda case: (
                len(groups := dict(case.outcome.result)) >= MIN_USERS_FOR_BALANCE_CHECK
                and max(Counter(groups.values()).values()) >= 0.75 * len(groups)
            ),
        )
    ],
    hints=[
        "Tasks cannot tell each other what they drew, so the group has to follow from the name alone.",
        "`mrlab.stable_hash(user)` is a scrambled number that is the same on every machine. `hash` is not.",
    ],
)


def back_up_anything(running: Any, finished: Any) -> Any:
    return running[0]


backup_rule = Exercise(
    name="backup-rule",
    lesson=5,
    title="When to start a backup",
    kind=MapReduce(
        "speculation",
        mapper=split_at_spaces,
        reducer=sum_counts,
        combiner=sum_counts,
        splits=8,
        combine="auto",
        buffer_records=None,
        reducers=None,
    ),
    generate=lambda rng, size: datasets.zipf_lines(size, vocabulary=500),
    sizes=(16,),
    reference=lambda lines: count_words(" ".join(lines).split()),
    budgets=[
        Budget(
            "seconds wasted on the healthy cluster",
            lambda run: run.usage().wasted,
            limit=0,
            mistake=Mistake("needless-backup", "Nothing was wrong, and a backup was started all the same."),
            settings={"splits": 6},
            size=2_400,
        ),
        Budget.duration(limit=35, size=2_400, faults=[faults.Straggler(node=2, slowdown=10)]),
    ],
    starters={"speculation": back_up_anything},
    graded_on=["budget"],
    forbids=["latest_finisher"],
    seconds=5,
    hints=[
        "`finished` says how long a task of this stage normally takes.",
        "Return the oldest attempt once it has run, say, half as long again as that. Until then, `None`.",
    ],
)


class Billing(Kind):
    """An exercise kind whose result is the lines that the job wrote to its side-data directory."""

    parts = ("mapper",)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        cluster = take_cluster(options)
        with TemporaryDirectory() as directory:
            run = mapreduce.run(data, **options, side_data=Path(directory), cluster=cluster)
            files = [file for file in Path(directory).iterdir() if file.is_file()]
            return sorted(line for file in files for line in file.read_text().splitlines()), run

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        baseline, mistake = Variation("plainly", settings={"splits": min(2, len(data))}), mistakes.SIDE_EFFECT
        preemptions = [
            (f"preempted at {progress:.0%}", faults.Preempt("map-0", progress=progress))
            for progress in (1, 0.5)
        ]
        return [
            baseline,
            *(baseline.but(f"with a map {label}", mistake, faults=[fault]) for label, fault in preemptions),
            *(
                baseline.but(f"in chaos {seed}", mistake, faults=[faults.Chaos()], seed=seed)
                for seed in range(4)
            ),
        ]


def append_a_bill(order: str) -> Iterator[str]:
    with open(mrlab.task().side_data / "bills.txt", "a") as bills:
        bills.write(f"{order}\n")
    yield order


bill_once = Exercise(
    name="bill-once",
    lesson=5,
    title="Bill every order once",
    kind=Billing(),
    generate=lambda rng, size: [f"order{number}" for number in rng.sample(range(1000), size)],
    sizes=(1, 3, 8),
    reference=lambda orders: sorted(orders),
    starters={"mapper": append_a_bill},
    graded_on=["robustness"],
    mistakes=[
        Mistake(
            "at-most-once",
            "An order was never billed. A first attempt can be killed before it gets that far.",
            when=lambda case: not case.is_baseline and set(case.expected) > set(case.outcome.result),
        ),
        Mistake(
            mistakes.SIDE_EFFECT.name,
            "An order was billed twice, because a second attempt added to what the first had left.",
            when=lambda case: not case.is_baseline and set(case.expected) == set(case.outcome.result),
        ),
    ],
    hints=[
        "Find an action that leaves the folder the same whether it is done once or five times.",
        "Give each order a file of its own, and write it afresh.",
    ],
)

"""Lesson 10's exercises."""

import random
from collections import Counter
from operator import add
from random import Random
from typing import Any

from mrlab.course import mistakes
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.base import Function
from mrlab.course.kinds.dataflow import Dataflow
from mrlab.course.model import Mistake
from mrlab.dataflow import RDD, Context

type Lineage = dict[str, list[str]]


def generate_lineage(rng: Random, size: int) -> tuple[Lineage, list[str], str]:
    names = [f"p{number}" for number in range(size + 1)]
    parents = {name: rng.sample(names[max(0, i - 4) : i], min(i, 2)) for i, name in enumerate(names)}
    return parents, [name for name in names[:-1] if rng.random() < 0.35], names[-1]


def find_partitions_to_recompute(data: tuple[Lineage, list[str], str]) -> list[str]:
    parents, stored, target = data
    required = {target} - set(stored)
    for name in reversed(parents):  # `parents` is in topological order.
        if name in required:
            required.update(set(parents[name]) - set(stored))
    return sorted(required)


what_to_recompute = Exercise(
    name="what-to-recompute",
    lesson=10,
    title="What must be computed again?",
    kind=Function("function", call=lambda function, data: sorted(function(data[0], set(data[1]), data[2]))),
    generate=generate_lineage,
    reference=find_partitions_to_recompute,
    examples=[
        ({"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}, ["b"], "d"),
        ({"a": [], "b": ["a"]}, ["b"], "b"),
    ],
    sizes=(2, 4, 6, 9, 14),
    mistakes=[
        Mistake(
            "one-step-only",
            "A missing parent needs its own parents, and so on back.",
            gives=lambda data: sorted({data[2], *data[0][data[2]]} - set(data[1])),
        ),
        Mistake(
            "walks-past-stored",
            "What lies behind a stored partition is not needed, even if it is missing. Stop there.",
            gives=lambda data: [
                name for name in find_partitions_to_recompute((data[0], [], data[2])) if name not in data[1]
            ],
        ),
        Mistake(
            "wanted-is-stored",
            "The partition that is wanted may itself be stored. Then nothing has to be computed.",
            when=lambda case: case.data[2] in case.data[1] and bool(case.outcome.result),
        ),
    ],
    hints=["A stored partition needs nothing. Any other needs itself, and all that its parents need."],
)


def split_as_given(sc: Any, users: Any) -> Any:
    return users.map(lambda user: (user, random.choice("AB")))


def is_balanced_split(expected: list[tuple[int, str]], actual: list[tuple[int, str]]) -> bool:
    groups = Counter(group for _, group in actual)
    has_all_users = sorted(user for user, _ in actual) == sorted(user for user, _ in expected)
    is_balanced = len(actual) < 60 or min(groups["A"], groups["B"]) >= len(actual) / 4
    return has_all_users and groups.keys() <= {"A", "B"} and is_balanced


steady_split = Exercise(
    name="steady-split",
    lesson=10,
    title="An A/B split that survives a crash",
    kind=Dataflow(),
    generate=lambda rng, size: [10 * number for number in rng.sample(range(1000), size)],
    reference=lambda users: [(user, random.Random(user).choice("AB")) for user in users],
    sizes=(3, 12, 80),
    same=is_balanced_split,
    repeatable=True,
    starters={"program": split_as_given},
    graded_on=("robustness",),
    mistakes=[
        Mistake(
            "one-group-only",
            "Everybody lands in the same group. Ids have patterns: these are all multiples of ten. "
            "Scramble the id before you choose.",
            when=lambda case: len(case.data) >= 60 and len(set(dict(case.outcome.result).values())) == 1,
        ),
        Mistake(
            "group-by-position",
            "A user's group depends on which records came before it in its partition, as it does when they "
            "share one generator. Let it depend on the id alone.",
            when=lambda case: "partitions" in case.variation.settings and case.is_correct(case.outcome),
        ),
    ],
    hints=[
        "A seed for each partition survives a retry, but not another number of partitions.",
        "Let the user's id be the seed: `random.Random(user)`.",
    ],
)


def lose_all_nodes(sc: Context, result: RDD) -> None:
    result.count()
    for node in range(sc.cluster.nodes):
        sc.lose_node(node)


def rounds_as_given(sc: Any, heat: Any) -> Any:
    for _ in range(4):
        heat = heat.flatMap(lambda p: [(p[0] - 1, p[1] / 2), (p[0] + 1, p[1] / 2)]).reduceByKey(add)
    return heat.cache()


def diffuse_heat(heat: list[tuple[int, float]]) -> list[tuple[int, float]]:
    totals: dict[int, float] = {}
    for position, amount in heat:
        for offset, path_count in zip(range(-4, 5, 2), (1, 4, 6, 4, 1), strict=True):
            totals[position + offset] = totals.get(position + offset, 0) + amount * path_count / 16
    return list(totals.items())


cut_lineage = Exercise(
    name="cut-lineage",
    lesson=10,
    title="Losing every node, cheaply",
    kind=Dataflow(upset=lose_all_nodes),
    generate=lambda rng, size: [(position, float(rng.randint(1, 9))) for position in range(size)],
    reference=diffuse_heat,
    sizes=(1, 4, 30),
    starters={"program": rounds_as_given},
    graded_on=("budget",),
    budgets=[
        Budget(
            "stages that ran again",
            lambda run: len({event.stage for event in run.trace.select("start")}),
            2,
            Mistake(
                "cache-is-not-checkpoint",
                "The result is right, but the loop ran again after the loss. A cache lives on the nodes and "
                "goes with them. Only a checkpoint cuts the lineage.",
            ),
            size=10,
        )
    ],
    mistakes=[
        Mistake(
            "checkpoint-returns-none",
            "Your function returned `None`. Unlike `cache()`, `checkpoint()` only marks the RDD: "
            "call it on a line of its own, and then return the RDD.",
            when=lambda case: not case.outcome.error and case.outcome.result is None,
        )
    ],
    forbids=["localCheckpoint"],
    hints=["The grader's context has a checkpoint folder already.", "Which RDD does the last action need?"],
)

latest_page = Exercise(
    name="latest-page",
    lesson=10,
    title="The latest page, in any order",
    kind=Dataflow(),
    generate=lambda rng, size: [
        (rng.choice("abc"), (str(4 * time + 2), rng.choice(["/", "/map", "/fares"]))) for time in range(size)
    ],
    reference=lambda visits: list(
        {user: page for user, (_, page) in sorted(visits, key=_get_visit_time)}.items()
    ),
    mistakes=[
        mistakes.NUMBERS_AS_TEXT.with_wrong_reference(
            lambda visits: list({u: p for u, (_, p) in sorted(visits)}.items())
        )
    ],
    hints=["`lambda a, b: b` keeps whichever arrived last. Keep the one with the larger time, as a number."],
)


def _get_visit_time(visit: tuple[str, tuple[str, str]]) -> int:
    return int(visit[1][0])

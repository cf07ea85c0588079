"""Lesson 9's exercises."""

from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import groupby
from operator import add, itemgetter
from random import Random
from typing import Any

from mrlab.course import mistakes
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.dataflow import LAZINESS, Dataflow, count_shuffles
from mrlab.course.lessons.shuffle_exercises import compute_means, generate_readings
from mrlab.course.model import Case, Mistake

WORDS = ["tea", "jam", "egg", "fig", "ox", "oat"]
KEYS_NOT_UNIQUE = Mistake(
    "keys-not-unique",
    "A key can occur many times on either side, and a join pairs every one with every other. "
    "A dict keeps only the last.",
)
TOO_MUCH_SHUFFLED = Mistake(
    mistakes.SHUFFLES_EVERYTHING.name,
    "The result is right, but too many records are shuffled. `groupByKey` sends every value; "
    "`reduceByKey` and `aggregateByKey` send one total for each key and partition.",
)


def make_shuffle_budget(limit: int) -> Budget:
    return replace(Budget.shuffled(limit, partitions=4), mistake=TOO_MUCH_SHUFFLED)


def generate_lines(rng: Random, size: int) -> list[str]:
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, 4))) for _ in range(size)]


word_count = Exercise(
    name="rdd-word-count",
    lesson=9,
    title="Word count, as RDDs",
    kind=Dataflow(),
    generate=generate_lines,
    reference=lambda lines: list(Counter(" ".join(lines).split()).items()),
    examples=[["tea jam tea", "", "egg tea", "tea tea"]],
    budgets=[make_shuffle_budget(4 * len(WORDS))],
    hints=[
        "Three steps: lines to words, words to `(word, 1)`, and pairs to totals.",
        "A line gives many words, which takes `flatMap`. `reduceByKey(f)` folds a key's values with "
        "`f(a, b)`.",
    ],
)


def sieve_as_given(sc: Any, numbers: Any) -> Any:
    for prime in (2, 3, 5):
        numbers = numbers.filter(lambda n: n % prime != 0)  # noqa: B023
    return numbers


sieve = Exercise(
    name="rdd-sieve",
    lesson=9,
    title="Three filters in a loop",
    kind=Dataflow(),
    generate=lambda rng, size: rng.sample(range(1, 300), size),
    reference=lambda numbers: [n for n in numbers if n % 2 and n % 3 and n % 5],
    examples=[[4, 9, 25, 7]],
    starters={"program": sieve_as_given},
    graded_on=("result",),
    mistakes=[LAZINESS.with_wrong_reference(lambda numbers: [n for n in numbers if n % 5])],
    hints=[
        "When do the three functions run, and what is `prime` by then?",
        "A default argument is worked out when a function is made: `lambda n, prime=prime: ...`.",
    ],
)


def fold_pairwise_means(records: list[tuple[str, int]]) -> list[tuple[str, float]]:
    """Return the result of `reduceByKey(lambda a, b: (a + b) / 2)` on `records` in one partition."""
    by_station = groupby(sorted(records, key=itemgetter(0)), itemgetter(0))
    return [
        (key, reduce(lambda a, b: (a + b) / 2, [float(n) for _, n in group])) for key, group in by_station
    ]


def is_average_of_averages(case: Case) -> bool:
    return case.same(fold_pairwise_means(case.data), case.rerun("on one partition").result)


mean = Exercise(
    name="rdd-mean",
    lesson=9,
    title="The mean of each station, as RDDs",
    kind=Dataflow(),
    generate=generate_readings,
    reference=compute_means,
    examples=[[("harbour", 9), ("hill", 4), ("harbour", 10), ("harbour", 17), ("hill", -4)]],
    budgets=[make_shuffle_budget(12)],
    mistakes=[
        Mistake(
            mistakes.AVERAGE_OF_AVERAGES.name,
            "The mean of a mean and one more reading gives that reading as much weight as all before it. "
            "Carry `(total, count)` through `reduceByKey`, and divide afterwards with `mapValues`.",
            when=is_average_of_averages,
        ),
        Mistake(
            "tuples-joined",
            "Each mean is just the station's first reading. `+` joins two tuples end to end: "
            "add the totals and the counts separately.",
            gives=lambda records: list(dict(reversed(records)).items()),
        ),
    ],
    hints=["Sums and counts can be added in any grouping. Means cannot.", "Begin with `mapValues`."],
)


def generate_sales(rng: Random, size: int) -> list[tuple[str, int]]:
    return [(rng.choice(WORDS), rng.randint(1, 9)) for _ in range(size)]


def shares_as_given(sc: Any, sales: Any) -> Any:
    totals = sales.reduceByKey(add)
    largest = sales.reduceByKey(max)
    both = totals.map(lambda pair: (pair[0], float(pair[1]))).join(largest)
    return both.map(lambda pair: (pair[0], pair[1][1] / pair[1][0]))


def compute_largest_fractions(records: list[tuple[str, int]]) -> list[tuple[str, float]]:
    amounts = {item: [n for other, n in records if other == item] for item, _ in records}
    return [(item, max(values) / sum(values)) for item, values in amounts.items()]


one_shuffle = Exercise(
    name="rdd-one-shuffle",
    lesson=9,
    title="Four shuffles into one",
    kind=Dataflow(),
    generate=generate_sales,
    reference=compute_largest_fractions,
    starters={"program": shares_as_given},
    graded_on=("budget",),
    budgets=[
        Budget(
            "shuffles",
            count_shuffles,
            1,
            Mistake(
                "needless-shuffle",
                "The result is right, but the sales are shuffled more than once. Each `reduceByKey` or "
                "`join` shuffles, unless the keys are in place already. "
                "`map` forgets how keys are placed, and `mapValues` does not.",
            ),
            size=30,
        )
    ],
    hints=[
        "Print `toDebugString()`, and count the `<repartition>` edges.",
        "Either place the sales once with `partitionBy`, or carry both numbers through one `reduceByKey`.",
    ],
)


def generate_orders_and_tags(rng: Random, size: int) -> dict[str, list[Any]]:
    orders = [("tea" if rng.random() < 0.7 else rng.choice(WORDS), number) for number in range(size)]
    tags = [("tea", "hot"), ("tea", "drink"), ("jam", "sweet"), ("fig", "sweet"), ("fig", "fruit")]
    return {"orders": orders, "tags": rng.sample(tags, len(tags))}


def join_tags(data: dict[str, list[Any]]) -> list[tuple[int, str]]:
    return [(order, tag) for item, order in data["orders"] for other, tag in data["tags"] if other == item]


def tags_as_given(sc: Any, data: Any) -> Any:
    return data["orders"].join(data["tags"]).values()


hot_join = Exercise(
    name="rdd-hot-join",
    lesson=9,
    title="A join without a hot partition",
    kind=Dataflow(),
    generate=generate_orders_and_tags,
    reference=join_tags,
    starters={"program": tags_as_given},
    graded_on=("budget",),
    budgets=[
        Budget.largest_reducer(60, partitions=4),
        Budget(
            "records broadcast",
            lambda run: sum(event.records for event in run.trace.select("broadcast")),
            60,
            Mistake("large-side-broadcast", "Every task now fetches all the orders. Broadcast the tags."),
        ),
    ],
    mistakes=[
        KEYS_NOT_UNIQUE.with_wrong_reference(
            lambda data: join_tags(data | {"tags": list(dict(data["tags"]).items())})
        )
    ],
    hints=[
        "Which side is small? Only that one needs to move.",
        "Collect the tags into a dict of lists, broadcast it, and `flatMap` over the orders.",
    ],
)

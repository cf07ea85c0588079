"""Lesson 3's exercises."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random
from statistics import fmean
from typing import Any

from mrlab.course import mistakes
from mrlab.course.comparing import close, same_records
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Case, Mistake

type Pairs = Iterator[tuple[Any, Any]]


def generate_readings(rng: Random, size: int) -> list[tuple[str, int]]:
    stations = ["harbour", "hill", "mill"][: 1 + size // 4]
    return [(rng.choice(stations), rng.randint(-9, 30)) for _ in range(size)]


def compute_means(records: list[tuple[Any, float]]) -> list[tuple[Any, float]]:
    groups = defaultdict(list)
    for key, number in records:
        groups[key].append(number)
    return [(key, sum(numbers) / len(numbers)) for key, numbers in sorted(groups.items())]


def averages_partial_means(case: Case) -> bool:
    """Return whether the reducer received `(total, count)` pairs and took their unweighted mean."""
    events = case.outcome.run.trace.select("reduce") if case.outcome.run else []
    groups = [group for event in events for group in event.data["groups"]]
    unweighted = [
        (key, fmean(total / count for total, count in partial_sums)) for key, partial_sums in groups
    ]
    return same_records(unweighted, case.outcome.result)


def as_it_is(reading: tuple[str, int]) -> Pairs:
    station, degrees = reading
    yield station, degrees


def average(station: str, degrees: Iterator[float]) -> Pairs:
    yield station, fmean(degrees)


def still_averaging(station: str, values: Iterator[float]) -> Pairs:
    yield from average(station, values)


mean = Exercise(
    name="mean",
    lesson=3,
    title="A mean that can be combined",
    kind=MapReduce("mapper", "reducer", optional=("combiner",)),
    generate=generate_readings,
    reference=compute_means,
    examples=[
        [("harbour", 9), ("hill", 4), ("harbour", 10), ("harbour", 17), ("hill", -4)],
        [("mill", 0), ("mill", 2.5), ("mill", 2.5)],
    ],
    budgets=[Budget.shuffled(limit=24, splits=4)],
    starters={"mapper": as_it_is, "combiner": still_averaging, "reducer": still_averaging},
    mistakes=[
        Mistake(
            mistakes.AVERAGE_OF_AVERAGES.name,
            mistakes.AVERAGE_OF_AVERAGES.explanation,
            when=averages_partial_means,
        ),
        Mistake(
            "rounded-down",
            "`//` throws the fraction away. Divide with `/`.",
            gives=lambda records: [(key, mean // 1) for key, mean in compute_means(records)],
        ),
    ],
    hints=[
        "A mean has forgotten how many numbers it stands for. What would you need to merge two means?",
        "Let every value be a pair `(total, count)`, from the mapper onwards.",
        "The combiner adds up both halves and yields such a pair again. Only the reducer divides.",
    ],
)


def generate_requests(rng: Random, size: int) -> list[str]:
    pages = ["/", "/map", "/fares", "/tides", "/news"][: 1 + size // 4]
    return [
        f"10.0.0.{rng.randint(1, 2 + size // 5)} - - [01/Mar/2024:09:{n % 60:02}:00 +0000] "
        f'"GET {rng.choice(pages)} HTTP/1.1" 200 512'
        for n in range(size)
    ]


def count_visitors_by_page(lines: list[str]) -> list[tuple[str, int]]:
    visits = {(line.split()[6], line.split()[0]) for line in lines}
    pages = [page for page, _ in visits]
    return [(page, pages.count(page)) for page in sorted(set(pages))]


def visit(line: str) -> Pairs:
    fields = line.split()
    yield fields[6], fields[0]


def pass_on(page: str, visitors: Iterator[str]) -> Pairs:
    for visitor in visitors:
        yield page, visitor


def count_different(page: str, visitors: Iterator[str]) -> Pairs:
    yield page, len(set(visitors))


distinct_visitors = Exercise(
    name="distinct-visitors",
    lesson=3,
    title="The different visitors of each page",
    kind=MapReduce("mapper", "reducer", optional=("combiner",)),
    generate=generate_requests,
    reference=count_visitors_by_page,
    budgets=[Budget.shuffled(limit=10, splits=2)],
    starters={"mapper": visit, "combiner": pass_on, "reducer": count_different},
    graded_on=["budget"],
    hints=[
        "Counts of different visitors cannot be added: one visitor may turn up in both maps.",
        "A value can be a whole set. What must the mapper yield for a combiner of sets?",
    ],
)


def generate_scores(rng: Random, size: int) -> list[str]:
    names = ["ann", "bo", "cy", "di", "ed", "flo"]
    points = [rng.randrange(100) if size < 50 and n % 2 else rng.randrange(1000) for n in range(size)]
    return [f"{score} {rng.choice(names)}" for score in points]


def sort_by_score(lines: list[str]) -> list[tuple[int, str]]:
    return sorted((int(line.split()[0]), line.split()[1]) for line in lines)


def is_same_score_order(expected: list[Any], actual: list[Any]) -> bool:
    """Compare `expected` with `actual`, allowing equal scores in any order."""
    return same_records(expected, actual) and close([s for s, _ in expected], [s for s, _ in actual])


total_order = Exercise(
    name="total-order",
    lesson=3,
    title="Parts that are sorted as a whole",
    kind=MapReduce("mapper", "partitioner", reducers=4),
    generate=generate_scores,
    reference=sort_by_score,
    same=is_same_score_order,
    examples=[["999 ann", "9 bo", "250 cy", "0 di", "80 ed", "700 flo"]],
    budgets=[Budget.largest_reducer(limit=160, size=400)],
    mistakes=[
        Mistake(
            mistakes.NUMBERS_AS_TEXT.name,
            mistakes.NUMBERS_AS_TEXT.explanation,
            when=lambda case: any(isinstance(score, str) for score, _ in case.outcome.result),
        )
    ],
    hints=[
        "Each part is sorted already. What must be true of every key in part 0 and every key in part 1?",
        "Give each reducer an equal stretch of the scores from 0 to 999.",
    ],
)

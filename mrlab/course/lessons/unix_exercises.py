"""Lesson 1's exercises."""

from collections import Counter
from operator import eq
from random import Random
from typing import Any

from mrlab.course.comparing import same_records
from mrlab.course.definitions import Exercise
from mrlab.course.kinds.unix import Pipe, SortedLines
from mrlab.course.model import Mistake

PAGES = ["/", "/fares", "/map", "/news", "/route/404", "/tides"]


def format_request(page: str, status: int, size: int = 512) -> str:
    return f'10.0.0.1 - - [01/Mar/2024:09:00:00 +0000] "GET {page} HTTP/1.1" {status} {size}'


def generate_requests(rng: Random, size: int) -> list[str]:
    return [
        format_request(rng.choice(PAGES), rng.choice([200, 404, 404]), rng.choice([90, 404]))
        for _ in range(size)
    ]


def rank_pages(lines: list[str]) -> list[tuple[str, str]]:
    return [(str(n), page) for page, n in Counter(line.split()[6] for line in lines).most_common()]


def rank_missing_pages(lines: list[str]) -> list[tuple[str, str]]:
    return rank_pages([line for line in lines if line.split()[8] == "404"])


def is_same_ranking(expected: list[Any], actual: list[Any]) -> bool:
    """Compare `expected` with `actual`, allowing pages with equal counts in any order."""
    return same_records(expected, actual) and all(a[0] == b[0] for a, b in zip(expected, actual, strict=True))


missing_pages = Exercise(
    name="missing-pages",
    lesson=1,
    title="The pages that were not found",
    kind=Pipe(),
    generate=generate_requests,
    reference=rank_missing_pages,
    same=is_same_ranking,
    examples=[[format_request(page, 404) for page in ("/map", "/fares", "/map")]],
    sizes=(4, 12, 120),
    mistakes=[
        Mistake(
            "uniq-without-sort",
            "A page is listed twice. `uniq` compares only neighbouring lines, so `sort` must come before it.",
            when=lambda case: any(n > 1 for n in Counter(row[1] for row in case.outcome.result).values()),
        ),
        Mistake(
            "matches-any-field",
            "404 can also be a size, or part of an address. Test the ninth field alone: `$9 == 404`.",
            when=lambda case: any(
                is_same_ranking(rank_pages([line for line in case.data if text in line]), case.outcome.result)
                for text in ("404", " 404", " 404 ")
            ),
        ),
        Mistake(
            "every-line-passes",
            "Every request was counted. The test is `$9 == 404`: a single `=` sets the field.",
            when=lambda case: is_same_ranking(rank_pages(case.data), case.outcome.result),
        ),
        Mistake(
            "not-ranked",
            "The counts are right, but the largest is not first. End with `sort -rn`.",
            when=lambda case: same_records(case.expected, case.outcome.result),
        ),
    ],
    hints=[
        "The status is the ninth field. An awk program can begin with a test: `'$1 == \"x\" {print $2}'`.",
        "Only the first stage differs from the top-five pipeline, and `head` can go.",
    ],
)


def generate_page_sizes(rng: Random, size: int) -> dict[str, list[str]]:
    return {"lines": sorted(f"{rng.choice(PAGES)}\t{rng.randint(1, 900)}" for _ in range(size))}


def sum_sizes(data: dict[str, list[str]]) -> list[str]:
    sums = Counter[str]()
    for line in data["lines"]:
        sums[line.split()[0]] += int(line.split()[1])
    return [f"{page}\t{total}" for page, total in sums.items()]


def compute_running_totals(data: dict[str, list[str]]) -> list[str]:
    rows = [line.split() for line in sum_sizes(data)]
    return [f"{page}\t{sum(int(row[1]) for row in rows[: n + 1])}" for n, (page, _) in enumerate(rows)]


add_neighbours = Exercise(
    name="add-neighbours",
    lesson=1,
    title="Adding up neighbouring lines",
    kind=SortedLines(),
    generate=generate_page_sizes,
    reference=sum_sizes,
    same=eq,
    examples=[{"lines": ["/\t500", "/\t20", "/map\t7"]}, {"lines": []}],
    mistakes=[
        Mistake(
            "last-key-lost",
            "No change of key follows the last page, so its total must be yielded after the loop.",
            gives=lambda data: sum_sizes(data)[:-1],
        ),
        Mistake(
            "total-not-reset",
            "The total must start again from 0 for each page.",
            gives=compute_running_totals,
        ),
        Mistake(
            "output-without-input",
            "With no lines there is no page, so nothing should be yielded. On a cluster, a reducer "
            "may get none.",
            when=lambda case: not case.data["lines"] and bool(case.outcome.result),
        ),
    ],
    hints=[
        "Keep two variables: the page that you are on, and its total so far.",
        "When a line's page differs from the one you are on, that one is complete. What about the last?",
    ],
)


def generate_visitor_lists(rng: Random, size: int) -> dict[str, list[str]]:
    names = [letter + vowel for letter in "bdfjlmst" for vowel in "aio"][: 1 + size]
    return {day: sorted(rng.choices(names, k=size)) for day in ("yesterday", "today")}


def find_new_visitors(data: dict[str, list[str]]) -> list[str]:
    return sorted(set(data["today"]) - set(data["yesterday"]))


def filter_with_exhausted_iterator(data: dict[str, list[str]]) -> list[str]:
    yesterday = iter(data["yesterday"])
    return [name for name in data["today"] if name not in yesterday]


new_visitors = Exercise(
    name="new-visitors",
    lesson=1,
    title="Visitors who are new today",
    kind=SortedLines(),
    generate=generate_visitor_lists,
    reference=find_new_visitors,
    same=eq,
    examples=[
        {"yesterday": ["ann", "cy", "cy"], "today": ["ann", "ann", "bo", "bo", "cy", "di"]},
        {"yesterday": ["bo", "cy", "di", "ed", "flo"], "today": ["ann", "di"]},
        {"yesterday": [], "today": ["ann"]},
    ],
    mistakes=[
        Mistake(
            "repeats-kept",
            "A visitor who came twice today is listed twice. Skip a name that equals the one before it.",
            gives=lambda data: [name for name in data["today"] if name not in data["yesterday"]],
        ),
        Mistake(
            "iterator-used-up",
            "`name in yesterday` reads on until it finds the name, and what it has passed is gone. "
            "Both lists are sorted, so stop as soon as you are level with the name, or past it.",
            gives=filter_with_exhausted_iterator,
        ),
        Mistake(
            "tail-lost",
            "When yesterday's names run out, all that are left of today's are new.",
            gives=lambda data: [
                name for name in find_new_visitors(data) if name < max(data["yesterday"], default="")
            ],
        ),
    ],
    hints=[
        "Keep a finger on each list. `next(yesterday, None)` moves that one, and gives None at the end.",
        "For each of today's names, move yesterday's finger on for as long as it is behind. Then compare.",
    ],
)

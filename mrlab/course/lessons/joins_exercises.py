"""Lesson 6's exercises."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any

from mrlab.course import mistakes
from mrlab.course.comparing import same_records
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.joins import Tables
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Case, Mistake

type Data = dict[str, list[Any]]
USERS = ["ann", "bo", "cy", "di", "ed", "flo"]
FUNNEL = ["/products", "/basket", "/checkout"]


def join_nested_loops(left: list[Any], right: list[Any], outer: bool = False) -> list[Any]:
    """Return the nested-loop join of `left` and `right`; a left outer join if `outer` is set."""
    return [
        (key, (value, right_value))
        for key, value in left
        for right_value in [other for right_key, other in right if right_key == key] or [None] * outer
    ]


def keeps_one_row_per_key(case: Case) -> bool:
    """Return whether pairs are missing although every key, and every row of one side, is present."""
    expected, actual = Counter(case.expected), Counter(map(tuple, case.outcome.result))
    if case.outcome.error or actual - expected or not expected - actual:
        return False
    missing_keys = [key for key, _ in expected - actual]
    rows = [[(key, pair[side]) for key, pair in actual.elements() if key in missing_keys] for side in (0, 1)]
    return set(missing_keys) <= {key for key, _ in actual} and any(
        len(set(side)) == len(set(missing_keys)) for side in rows
    )


KEYS_NOT_UNIQUE = Mistake(
    "keys-not-unique",
    "The join keeps one row for each key, but a key may occur many times on either side. "
    "Keep a list of one side's rows, and pair each of them with each row of the other.",
    when=keeps_one_row_per_key,
)


def generate_orders_and_phones(rng: Random, size: int) -> Data:
    users = USERS[: 2 + size // 4]
    return {
        "orders": [(rng.choice(users), f"order-{n}") for n in range(size)],
        "phones": [(rng.choice(users), f"555-{n:04}") for n in range(1 + size // 2)],
    }


reduce_side_join = Exercise(
    name="reduce-side-join",
    lesson=6,
    title="Every order with every phone",
    kind=Tables("orders", "phones"),
    generate=generate_orders_and_phones,
    reference=lambda tables: join_nested_loops(tables["orders"], tables["phones"]),
    examples=[
        {
            "orders": [("ann", "order-0"), ("bo", "order-1"), ("ann", "order-2"), ("di", "order-3")],
            "phones": [("ann", "555-0100"), ("cy", "555-0101"), ("ann", "555-0102"), ("di", "555-0103")],
        }
    ],
    mistakes=[
        KEYS_NOT_UNIQUE,
        Mistake(
            "outer-for-inner",
            "An order whose user has no phone is in the result. An inner join leaves it out.",
            gives=lambda tables: join_nested_loops(tables["orders"], tables["phones"], outer=True),
        ),
    ],
    hints=[
        "Both mappers yield the user as the key. Tag each value with the table that it came from.",
        "The values come in any order, and only once. Sort them into two lists first.",
        "Two orders and two phones make four records: one loop inside another.",
    ],
)


def generate_visits(rng: Random, size: int) -> list[tuple[str, int, str]]:
    times, pages = rng.sample(range(1, 20 + 4 * size), size), ["/", "/help", *FUNNEL]
    return [(rng.choice(USERS[: 1 + size // 5]), time, rng.choice(pages)) for time in times]


def group_journeys(events: list[Any], time_key: Any = int) -> list[tuple[str, list[str]]]:
    pages: dict[str, list[str]] = {}
    for user, _, page in sorted(events, key=lambda event: time_key(event[1])):
        pages.setdefault(user, []).append(page)
    return list(pages.items())


def collect_pages(key: Any, pages: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    yield key[0] if isinstance(key, tuple) else key, list(pages)


journeys = Exercise(
    name="journeys",
    lesson=6,
    title="Each user's pages, sorted by the shuffle",
    kind=MapReduce("mapper", "group_key", "partitioner", optional=("sort_key",), reducer=collect_pages),
    generate=generate_visits,
    reference=group_journeys,
    examples=[[("ann", 10, "/basket"), ("bo", 4, "/"), ("ann", 9, "/products"), ("ann", 2, "/")]],
    mistakes=[
        Mistake(
            mistakes.VALUE_ORDER.name,
            "The pages are in the order of the input. The shuffle sorts keys and never values, "
            "so the time has to be part of the key.",
            gives=lambda events: group_journeys(events, time_key=lambda time: 0),
        ),
        Mistake(
            mistakes.NUMBERS_AS_TEXT.name,
            mistakes.NUMBERS_AS_TEXT.explanation,
            gives=lambda events: group_journeys(events, time_key=str),
        ),
        Mistake(
            "grouped-by-whole-key",
            "The reducer was called once for each click. `group_key` must leave the time out.",
            gives=lambda events: [(user, [page]) for user, _, page in events],
        ),
    ],
    budgets=[Budget.largest_reducer(limit=170, reducers=5)],
    hints=[
        "Let the key be `(user, time)`. Tuples sort by their first item, and then by their second.",
        "Both `group_key` and the partitioner must look at the user alone.",
        "For the partitioner: `mrlab.stable_hash(user) % reducers`.",
    ],
)


def generate_experiment(rng: Random, size: int) -> Data:
    users = rng.sample(USERS[: 2 + size // 5], min(5, 1 + size // 5))
    return {"events": generate_visits(rng, size), "variants": [(user, rng.choice("AB")) for user in users]}


def count_funnel_steps(tables: Data, in_order: bool = True) -> list[tuple[str, int]]:
    pages, results = dict(group_journeys(tables["events"])), []
    for user, variant in tables["variants"]:
        step_count, visited_pages = 0, pages.get(user, [])
        for page in visited_pages if in_order else sorted(set(visited_pages) & set(FUNNEL), key=FUNNEL.index):
            step_count += FUNNEL[step_count : step_count + 1] == [page]
        results.append((variant, step_count))
    return results


def count_steps_of_active_users(tables: Data) -> list[tuple[str, int]]:
    active = {user for user, _, _ in tables["events"]}
    return count_funnel_steps(tables | {"variants": [row for row in tables["variants"] if row[0] in active]})


def relies_on_input_order(case: Case) -> bool:
    events_in_input_order = [(user, n, page) for n, (user, _, page) in enumerate(case.data["events"])]
    return same_records(
        count_funnel_steps(case.data | {"events": events_in_input_order}), case.outcome.result
    )


funnel = Exercise(
    name="funnel",
    lesson=6,
    title="How far down the funnel",
    kind=Tables("events", "variants"),
    generate=generate_experiment,
    reference=count_funnel_steps,
    examples=[
        {
            "events": [
                *[("ann", 30, "/checkout"), ("ann", 10, "/products"), ("ann", 20, "/basket")],
                *[("bo", 5, "/basket"), ("bo", 7, "/products"), ("bo", 9, "/checkout"), ("di", 1, "/")],
            ],
            "variants": [("ann", "A"), ("bo", "B"), ("cy", "B")],
        }
    ],
    mistakes=[
        Mistake(
            "inner-for-outer",
            "Users who never clicked are missing, which flatters their variant. They reached step 0.",
            gives=count_steps_of_active_users,
        ),
        Mistake(mistakes.VALUE_ORDER.name, mistakes.VALUE_ORDER.explanation, when=relies_on_input_order),
        Mistake(
            "steps-in-any-order",
            "A step counts only if it comes after the one before it.",
            gives=lambda tables: count_funnel_steps(tables, in_order=False),
        ),
    ],
    hints=[
        "It is a join on the user, in which the clicks must also be put in order of time.",
        "Walk through the clicks, keeping the number of steps done. Each time, only one page can add to it.",
        "A user with clicks and no variant is not in the experiment. One with a variant and no clicks is.",
    ],
)

"""Lesson 12's exercises."""

from collections.abc import Callable
from random import Random
from typing import Any

from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.query import Parser, Query
from mrlab.course.model import Mistake

type Tables = dict[str, list[dict[str, Any]]]
type Rows = list[tuple[Any, ...]]
TIMEOUT_SECONDS = 10.0  # A worker's first query also imports the parser and Arrow.
SIZES = (2, 5, 12, 30)


def generate_ferry_tables(rng: Random, size: int) -> Tables:
    names = ["ann", "bo", "cy", "di", "ann", "ed"][: 2 + size // 4]
    riders = [{"id": number, "name": name} for number, name in enumerate(names)]
    rider_ids = [None, *range(len(names) - 1)]
    trips = [{"rider": rng.choice(rider_ids), "fare": rng.choice([2, 4, 5, 9, 10, 14])} for _ in range(size)]
    return {"riders": riders, "trips": trips}


def find_riders_without_trips(tables: Tables) -> Rows:
    active_rider_ids = {trip["rider"] for trip in tables["trips"]}
    return [(rider["id"], rider["name"]) for rider in tables["riders"] if rider["id"] not in active_rider_ids]


stay_at_homes = Exercise(
    name="stay-at-homes",
    lesson=12,
    title="Riders who never rode",
    kind=Query(),
    generate=generate_ferry_tables,
    reference=find_riders_without_trips,
    sizes=SIZES,
    seconds=TIMEOUT_SECONDS,
    mistakes=[
        Mistake(
            "not-in-null",
            "Every row is dropped, because a comparison with NULL is unknown and never true. That holds for "
            "`id NOT IN (0, NULL)`, and for `rider = NULL` too. Use NOT EXISTS, or IS NULL and IS NOT NULL.",
            gives=lambda t: (
                [] if any(trip["rider"] is None for trip in t["trips"]) else find_riders_without_trips(t)
            ),
        ),
        Mistake(
            "columns-swapped",
            "These are the right riders. Select `id` first, and then `name`.",
            gives=lambda tables: [row[::-1] for row in find_riders_without_trips(tables)],
        ),
    ],
    hints=["Ask, for each rider, whether a trip of theirs exists.", "Some trips have NULL for a rider."],
)


def count_expensive_trips(tables: Tables) -> Rows:
    rider_ids = [trip["rider"] for trip in tables["trips"] if trip["fare"] >= 10]
    return [(rider["id"], rider_ids.count(rider["id"])) for rider in tables["riders"]]


dear_trips = Exercise(
    name="dear-trips",
    lesson=12,
    title="A count for everybody, even when it is zero",
    kind=Query(),
    generate=generate_ferry_tables,
    reference=count_expensive_trips,
    sizes=SIZES,
    seconds=TIMEOUT_SECONDS,
    mistakes=[
        Mistake(
            "outer-rows-lost",
            "Riders with no such trip are missing. An inner join drops them, and so does a WHERE on the fare "
            "after a left join, since their fare is NULL. Put that test in the join's ON.",
            gives=lambda tables: [row for row in count_expensive_trips(tables) if row[1]],
        ),
        Mistake(
            "counted-the-padding",
            "A left join gives a rider with no match one row of NULLs, and `count(*)` counts it. "
            "Count a column of `trips`.",
            gives=lambda tables: [(rider, max(1, trips)) for rider, trips in count_expensive_trips(tables)],
        ),
    ],
    hints=["Which join keeps every rider?", "`count(column)` passes over NULLs, and `count(*)` does not."],
)


def get_fare_band(fare: int) -> str:
    return "short" if fare < 5 else "middle" if fare < 10 else "long"


def sum_fares_by_band(tables: Tables, get_band: Callable[[int], str] = get_fare_band) -> Rows:
    fares = [trip["fare"] for trip in tables["trips"]]
    return [
        (name, sum(f for f in fares if get_band(f) == name)) for name in sorted(set(map(get_band, fares)))
    ]


no_callbacks = Exercise(
    name="no-callbacks",
    lesson=12,
    title="Say it so that the engine can see it",
    kind=Query({"band": get_fare_band}),
    generate=generate_ferry_tables,
    reference=sum_fares_by_band,
    sizes=SIZES,
    seconds=TIMEOUT_SECONDS,
    starters={"query": "SELECT band(fare), sum(fare) FROM trips GROUP BY 1"},
    graded_on=["budget"],
    budgets=[
        Budget(
            "calls to Python",
            lambda run: run.counters["PYTHON_CALLS"],
            limit=0,
            mistake=Mistake("row-by-row", "The result is right, but Python is still called. Use CASE."),
        )
    ],
    mistakes=[
        Mistake(
            "edge-of-band",
            "A fare of exactly 5 or 10 belongs to the dearer band.",
            gives=lambda tables: sum_fares_by_band(tables, lambda fare: get_fare_band(fare - 1)),
        )
    ],
    hints=["`CASE WHEN ... THEN ... WHEN ... THEN ... ELSE ... END` takes the first branch that fits."],
)


def generate_gate_log(rng: Random, size: int) -> list[str]:
    def generate_line() -> str:
        gate, fare = rng.choice(["north", "south"]), rng.choice([0, 2, 5, 14, "?"])
        return rng.choice([f"gate={gate} fare={fare}", f"fare={fare} gate={gate} card=7", "# restarted"])

    return [generate_line() for _ in range(size)]


def parse_gate_log(lines: list[str]) -> Rows:
    records = [dict(word.split("=") for word in line.split()) for line in lines if not line.startswith("#")]
    return [(record["gate"], None if record["fare"] == "?" else int(record["fare"])) for record in records]


read_the_gates = Exercise(
    name="read-the-gates",
    lesson=12,
    title="A schema for a log that has none",
    kind=Parser({"gate": str, "fare": int}),
    generate=generate_gate_log,
    reference=parse_gate_log,
    examples=[["gate=north fare=2", "# restarted", "fare=? gate=south card=7", "gate=south fare=0"]],
    sizes=SIZES,
    seconds=TIMEOUT_SECONDS,
    mistakes=[
        Mistake(
            "unknown-as-zero",
            "An unknown fare is not a free trip: 0 would pull every average down. Use None, which is NULL.",
            gives=lambda lines: [(gate, fare or 0) for gate, fare in parse_gate_log(lines)],
        ),
        Mistake(
            "dropped-dirty-rows",
            "Somebody did pass the gate, so a count must include that line. Keep it, with None for the fare.",
            gives=lambda lines: [row for row in parse_gate_log(lines) if row[1] is not None],
        ),
    ],
    hints=["The fields come in any order, so put them in a dict first.", "Return None for a comment line."],
)

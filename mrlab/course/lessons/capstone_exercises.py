"""Lesson 14's exercises."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from random import Random
from typing import Any

from mrlab.cluster.faults import Chaos
from mrlab.course import mistakes
from mrlab.course.comparing import close
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.base import get_check_metadata
from mrlab.course.kinds.dataflow import Dataflow
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.kinds.pipeline import Pipeline
from mrlab.course.kinds.query import Query
from mrlab.course.kinds.release import GOOD, SCENARIOS, Release, format_release_status, has_normal_size
from mrlab.course.lessons import town
from mrlab.course.lessons.town import CELEBRITY
from mrlab.course.model import Case, Mistake

# The feedback for each flaw that the functions of `town` accept.
CLEANING_FLAWS = {
    "status": Mistake("failed-request-counted", "Only a request with the status 200 took effect."),
    "case": Mistake("names-not-normalised", "`Ann` and `ann` are one person, but two keys. Use lower case."),
    "self": Mistake("own-friend", "Nobody is their own friend. Skip those lines."),
    "direction": Mistake(
        "pair-not-ordered",
        "A friendship is one thing, whoever acted. Put its two names in alphabetical order, so that "
        "all of its events have one key.",
    ),
    "drops": Mistake("drops-ignored", "A friendship can end, and begin again. The latest event decides."),
    "text": mistakes.NUMBERS_AS_TEXT,
    "arrival": mistakes.VALUE_ORDER,
}
DIRTY_LINES = [
    *("1 add ann bo 500", "2 add Ann cy 200", "3 add di di 200", "4 add ed bo 200", "5 add bo cy"),
    *("6 add bo di 200", "7 drop bo di 200", "9 add cy di 200", "10 drop cy di 200"),
    *(
        "13 drop di ed 200",
        "12 add di ed 200",
        "14 add ann ed 200",
        "15 drop ann ed 200",
        "16 add ann ed 200",
    ),
]
COUNTING_FLAWS = {
    "known": Mistake("already-friends", "Two people who are friends already need no introduction."),
    "famous": Mistake("celebrity-counted", f"A friend with over {CELEBRITY} friends must not be counted."),
    "limit": Mistake("limit-off-by-one", f"Somebody with exactly {CELEBRITY} friends is no celebrity yet."),
    "banished": Mistake(
        "celebrity-removed",
        "A celebrity does not count as the friend in the middle, but may still be at either end.",
    ),
}
FORMER_FRIEND_FLAWS = {
    "former": Mistake(
        "former-friend-suggested",
        "Two people whose latest event is a `drop` are suggested to each other. The cleaning job knows who "
        "they are, but throws that away.",
    ),
    "late": Mistake(
        "filtered-after-ranking",
        "A former friend takes one of the three places, and is then struck out. Remove them before ranking.",
    ),
}
CELEBRITY_PAIRS = Mistake(
    mistakes.HOT_KEY.name,
    "The result is right, but it costs too much. A celebrity with n friends makes about n²/2 pairs, all in "
    "one task, and none of them counts. Leave the celebrity's circle out before any pair is made.",
)
EMPTY_RESULT = Mistake(
    "every-line-dropped",
    "Nothing came out at all, so some test may be turning every line away. The fields of a line are text: "
    'the status is `"200"`, which is not equal to the number `200`.',
    when=lambda case: case.is_baseline and case.outcome.result in ([], {}),
)
PAIR_REVERSED = Mistake(
    CLEANING_FLAWS["direction"].name,
    "A pair has its names the wrong way round, so its count may be split between two keys. Put them in "
    "alphabetical order: `combinations` keeps the order that it is given.",
    when=lambda case: any(one > other for (one, other), _ in case.outcome.result),
)


def make_flaw_mistakes(
    reference: Callable[..., Any], flaws: dict[str, Mistake], max_flaws: int
) -> list[Mistake]:
    """Return a mistake for each of `flaws`, detected by running `reference` with up to `max_flaws` of them.

    Of the smallest set of flaws that reproduces the answer's result, the first is reported.
    """

    def is_first_matching_flaw(flaw: str, case: Case) -> bool:
        flaw_sets = chain.from_iterable(combinations(flaws, size) for size in range(1, max_flaws + 1))
        matches = (
            flaw_set
            for flaw_set in flaw_sets
            if case.same(reference(case.data, flaw_set), case.outcome.result)
        )
        return not case.outcome.error and case.is_baseline and next(matches, [""])[0] == flaw

    return [replace(mistake, when=partial(is_first_matching_flaw, flaw)) for flaw, mistake in flaws.items()]


def read_event(line: str) -> Iterator[Any]:
    fields = line.split()
    if len(fields) == 5 and fields[1] in ("add", "drop"):
        yield (fields[2], fields[3]), fields[1]


def still_friends(pair: Any, events: Any) -> Iterator[Any]:
    if "add" in events:
        yield pair


clean_logs = Exercise(
    name="clean-logs",
    lesson=14,
    title="From raw logs to friendships",
    kind=MapReduce("mapper", "reducer", optional=("combiner", "group_key", "partitioner", "sort_key")),
    generate=town.logs,
    reference=town.friendships,
    examples=[DIRTY_LINES],
    sizes=(3, 14),
    starters={"mapper": read_event, "reducer": still_friends},
    mistakes=[*make_flaw_mistakes(town.friendships, CLEANING_FLAWS, max_flaws=5), EMPTY_RESULT],
    hints=[
        "The mapper can judge a line by itself: its fields, its status, its names. Which event is the "
        "latest can be known only in the reducer.",
        "Yield `(int(time), verb)` under the two names in order. `max(events)` is then the latest.",
    ],
)


def generate_friendships(rng: Random, size: int) -> list[town.Pair]:
    return town.friendships(town.logs(rng, size)) or [("ann", "bo")]


def make_star_edges(person: str, friend_count: int) -> list[town.Pair]:
    return [(min(person, name), max(person, name)) for name in town.NAMES[:friend_count]]


def to_tables(pairs: list[town.Pair]) -> dict[str, list[dict[str, str]]]:
    return {"friendships": [{"one": one, "other": other} for one, other in pairs]}


def find_celebrities(
    tables: Any, columns: Collection[str] = ("one", "other"), threshold: int = CELEBRITY
) -> list[Any]:
    friend_counts = Counter(row[column] for row in tables["friendships"] for column in columns)
    return [(person, count) for person, count in friend_counts.items() if count > threshold]


celebrities = Exercise(
    name="celebrities",
    lesson=14,
    title="Finding the celebrities",
    kind=Query(),
    generate=lambda rng, size: to_tables(generate_friendships(rng, size)),
    reference=find_celebrities,
    examples=[to_tables(make_star_edges("dee", CELEBRITY + 1) + make_star_edges("max", CELEBRITY))],
    sizes=(12, 30),
    mistakes=[
        Mistake(
            "one-column-counted",
            "Each friendship is one row, and a person may stand in either column. Count both.",
            when=lambda case: any(
                case.same(find_celebrities(case.data, [column]), case.outcome.result)
                for column in ("one", "other")
            ),
        ),
        replace(
            COUNTING_FLAWS["limit"], when=lambda case: any(n == CELEBRITY for _, n in case.outcome.result)
        ),
    ],
    hints=[
        "`SELECT one AS person FROM friendships UNION ALL SELECT other FROM friendships` has a row for each "
        "end of each friendship. Plain `UNION` would drop the repeats that you want to count.",
        "Put that in brackets after `FROM`, group by `person`, and keep the large groups with `HAVING`.",
    ],
)


def mutual_friends(sc: Any, friendships: Any) -> Any:
    links = friendships.flatMap(lambda pair: [pair, pair[::-1]])
    famous = set(links.groupByKey().filter(lambda link: len(link[1]) > CELEBRITY).keys().collect())
    paths = links.join(links).map(lambda path: (path[1], path[0]))
    between = paths.filter(lambda path: path[0][0] < path[0][1]).groupByKey()
    counts = between.mapValues(lambda friends: len(set(friends) - famous)).filter(lambda pair: pair[1])
    return counts.subtractByKey(friendships.map(lambda pair: (pair, None)))


def count_mutual_friends(pairs: list[town.Pair], flaws: Collection[str] = ()) -> list[tuple[town.Pair, int]]:
    return list(town.mutual_friends(pairs, flaws).items())


mutual = Exercise(
    name="mutual-friends",
    lesson=14,
    title="Mutual friends, in spite of a celebrity",
    kind=Dataflow(),
    generate=generate_friendships,
    reference=count_mutual_friends,
    examples=[
        [
            *make_star_edges("dee", CELEBRITY + 1),
            *make_star_edges("max", CELEBRITY),
            ("ann", "bo"),
            ("ann", "zed"),
        ]
    ],
    sizes=(12,),
    starters={"program": mutual_friends},
    graded_on=("budget",),
    budgets=[replace(Budget.shuffled(lambda pairs: 13 * len(pairs), size=120), mistake=CELEBRITY_PAIRS)],
    mistakes=[PAIR_REVERSED, *make_flaw_mistakes(count_mutual_friends, COUNTING_FLAWS, max_flaws=2)],
    hints=[
        "`links.groupByKey()` gives each person's circle of friends. Its size is known before any pair is.",
        "Drop the large circles, turn each other one into `itertools.combinations(sorted(circle), 2)`, "
        "and count those with `reduceByKey`.",
    ],
)


def simulate_releases(nights: list[str], rolls_back: bool = True) -> list[str]:
    statuses, served_night = [], 0
    for night, state in enumerate(nights, 1):
        swapped = has_normal_size(state)
        served_night = night if swapped and (state == GOOD or not rolls_back) else served_night
        statuses.append(format_release_status(night, swapped, served_night))
    return statuses


safe_release = Exercise(
    name="safe-release",
    lesson=14,
    title="A release that needs nobody awake",
    kind=Release(),
    generate=lambda rng, size: [GOOD, *rng.choices(SCENARIOS, k=size)],
    reference=simulate_releases,
    same=close,
    examples=[*([GOOD, night] for night in SCENARIOS), [*SCENARIOS, GOOD]],
    sizes=(3,),
    graded_on=("result",),
    mistakes=[
        Mistake(
            "no-monitor",
            "A table that has lost or gained many keys reached the site. Give `publish` a default monitor.",
            when=lambda case: any(
                not has_normal_size(state) and "swapped" in status
                for state, status in zip(case.data, case.outcome.result, strict=True)
            ),
        ),
        Mistake(
            "no-rollback",
            "The monitor cannot see every fault. Ask `site_is_well()` after the swap, and go back if not.",
            gives=lambda nights: simulate_releases(nights, rolls_back=False),
        ),
        Mistake(
            "rolled-back-too-far",
            "A release that was held back never went live, so a rollback throws away a good one. "
            "That is so even if the site is unwell that night.",
            when=lambda case: any(
                "held" in expected and "held" in actual and actual != expected
                for expected, actual in zip(case.expected, case.outcome.result, strict=True)
            ),
        ),
    ],
    hints=["`store.publish(folder, monitor=serving.Monitor())` raises `serving.ReleaseHeld` if it objects."],
)


def make_add_lines(person: str, names: Iterable[str]) -> list[str]:
    return [f"0 add {name} {person} 200" for name in names]


# With DIRTY_LINES, these inputs give each flaw a distinct result.
FORMER_FRIEND_LINES = [*make_add_lines("mo", town.NAMES[:5]), "6 add ann bo 200", "7 drop ann bo 200"]
CELEBRITY_LINES = [
    *make_add_lines("dee", town.NAMES[:9]),
    *make_add_lines("max", town.NAMES[7:]),
    *make_add_lines("zed", ["ann", "cy"]),
    *make_add_lines("una", ["bo", "di"]),
    "8 add una ed 200",
    "9 drop ed una 200",
]


def make_pipeline_budget(description: str, metric: str, limit: float) -> Budget:
    fault_settings = {"blocks": 3, "faults": [Chaos()]}
    over_budget = Mistake(
        mistakes.OVER_BUDGET.name,
        "The table is right, but the night costs too much. The run below is its longest job. Are a "
        "celebrity's pairs made, or page views shuffled, only to be thrown away later?",
    )
    return Budget(
        description, lambda run: get_check_metadata(run)[metric], limit, over_budget, fault_settings, size=200
    )


capstone = Exercise(
    name="capstone",
    lesson=14,
    title="People you may know, from the logs to the site",
    kind=Pipeline(),
    generate=town.logs,
    reference=town.suggestions_at_launch,
    same=close,
    examples=[FORMER_FRIEND_LINES, [*DIRTY_LINES, *CELEBRITY_LINES]],
    sizes=(8,),
    budgets=[
        make_pipeline_budget("bytes shuffled by all jobs", "bytes", 220_000),
        make_pipeline_budget("virtual seconds under faults", "seconds", 250),
    ],
    mistakes=[
        *make_flaw_mistakes(
            town.suggestions_at_launch, FORMER_FRIEND_FLAWS | CLEANING_FLAWS | COUNTING_FLAWS, max_flaws=2
        ),
        EMPTY_RESULT,
    ],
    seconds=10,
    hints=[
        "Start from a copy of `nightly` and `suggest`, once their parts pass their own checks.",
        "Let the cleaning job keep every pair, with its latest verb. The `add` pairs are the friendships.",
        "Subtract all of the pairs, and not only the friendships, before anything is ranked.",
    ],
)

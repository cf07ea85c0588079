"""Lesson 7's exercises."""

from collections import Counter
from random import Random

from mrlab.course import mistakes
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.joins import Tables, TwoJobs
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.lessons.joins_exercises import (
    KEYS_NOT_UNIQUE,
    Data,
    generate_orders_and_phones,
    join_nested_loops,
)
from mrlab.course.model import Case, Mistake
from mrlab.trace.run import Run

broadcast = Exercise(
    name="broadcast-join",
    lesson=7,
    title="A left join with no reducer",
    kind=MapReduce(
        "mapper", arrange=lambda tables: {"input": tables["orders"], "side_data": tables["phones"]}
    ),
    generate=generate_orders_and_phones,
    reference=lambda tables: join_nested_loops(tables["orders"], tables["phones"], outer=True),
    examples=[
        {
            "orders": [("ann", "order-0"), ("bo", "order-1")],
            "phones": [("ann", "555-0100"), ("cy", "555-0101"), ("ann", "555-0102")],
        }
    ],
    mistakes=[
        Mistake(
            "inner-for-outer",
            "Orders whose user has no phone are missing. A left join keeps them, with `None` for the phone.",
            gives=lambda tables: join_nested_loops(tables["orders"], tables["phones"]),
        ),
        KEYS_NOT_UNIQUE,
    ],
    hints=[
        "`setup` runs once in each map task. Build a dict from `mrlab.task().side_data` there.",
        "A user may have several phones, so let each of the dict's values be a list.",
    ],
)


def generate_likes_and_profiles(rng: Random, size: int) -> Data:
    others = [f"user-{n}" for n in range(1 + size // 4)]
    likes = [("star" if n % 2 == 0 else rng.choice(others), f"like-{n}") for n in range(size)]
    return {"likes": likes, "profiles": [(user, user.upper()) for user in ["star", *others]]}


def misses_salted_likes(case: Case) -> bool:
    expected, actual = Counter(case.expected), Counter(map(tuple, case.outcome.result))
    if not case.outcome.run or case.outcome.error or actual - expected:
        return False
    users = {user for table in case.data.values() for user, _ in table}
    is_salted = case.outcome.run.counters["REDUCE_INPUT_GROUPS"] > len(users)
    return is_salted and "star" in {user for user, _ in expected - actual}


spread = Exercise(
    name="spread-the-star",
    lesson=7,
    title="A join with one hot key",
    kind=Tables("likes", "profiles"),
    generate=generate_likes_and_profiles,
    reference=lambda tables: join_nested_loops(tables["likes"], tables["profiles"]),
    budgets=[
        Budget.largest_reducer(limit=150, size=400, reducers=8),
        Budget.shuffled(limit=600, size=400, reducers=8),
    ],
    mistakes=[
        Mistake(
            "other-side-not-copied",
            "Some of the star's likes found no profile. They are spread over several keys, "
            "so the profile must be sent to every one of those keys.",
            when=misses_salted_likes,
        ),
        Mistake(
            "salt-left-in",
            "The salt was only an address. Take it off the key before yielding a result.",
            when=lambda case: any(isinstance(key, tuple) for key, _ in case.outcome.result),
        ),
    ],
    hints=[
        "Let the key be `(user, salt)`. Everybody but the star has the salt 0.",
        "A like takes one salt, such as `mrlab.stable_hash(like) % 16`. The star's profile takes them all.",
    ],
)


def generate_plays(rng: Random, size: int) -> list[tuple[str, str]]:
    songs = [f"song-{n}" for n in range(1 + size // 50)]
    return [
        ("hit" if n % 3 else rng.choice(songs), f"fan-{rng.randrange(1 + size // 3)}") for n in range(size)
    ]


def overcounts_listeners(case: Case) -> bool:
    expected, actual = dict(case.expected), dict(case.outcome.result)
    has_same_keys = len(actual) == len(case.outcome.result) and actual.keys() == expected.keys()
    return has_same_keys and all(actual[song] >= listener_count for song, listener_count in expected.items())


def count_output_bytes(run: Run) -> int:
    return sum(event.bytes for event in run.trace.select("finish") if event.stage == "reduce")


different_fans = Exercise(
    name="different-fans",
    lesson=7,
    title="Different listeners, in two stages",
    kind=TwoJobs(),
    generate=generate_plays,
    reference=lambda pairs: list(Counter(song for song, _ in set(pairs)).items()),
    examples=[[("hit", "ann"), ("hit", "ann"), ("hit", "bo"), ("song-0", "bo"), ("hit", "ann")]],
    budgets=[
        Budget.largest_reducer(limit=260, size=600, reducers=8),
        Budget(
            "bytes passed to the second job", count_output_bytes, 2500, mistakes.HOT_KEY, {"reducers": 8}, 600
        ),
    ],
    mistakes=[
        Mistake(
            "counted-twice",
            "A listener was counted more than once. All plays of one song by one listener must meet at the "
            "same reducer, so the salt has to come from the listener, and the reducer must drop repeats.",
            when=overcounts_listeners,
        )
    ],
    hints=[
        "Counts of different listeners can be added only if no listener is in two of them.",
        "Work the salt out from the listener: `mrlab.stable_hash(listener) % 8`.",
        "The first reducer counts one share's different listeners. The second adds the shares up.",
    ],
)

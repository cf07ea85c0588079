"""An incorrect program for each mistake of lessons 6 and 7 is diagnosed, and unusual correct ones pass."""

import random
from itertools import product

import pytest

import mrlab
from mrlab import course

FUNNEL = ["/products", "/basket", "/checkout"]


def create_tagging_mapper(tag, salts=lambda key, row: [None]):
    return lambda record: [((record[0], salt), (tag, record[1:])) for salt in salts(*record[:2])]


def split_by_tag(values):
    values = list(values)
    return [[row for row_tag, row in values if row_tag == tag] for tag in "LR"]


def create_join_reducer(choose=product, name=lambda key: key[0]):
    return lambda key, values: [(name(key), (a[0], b[0])) for a, b in choose(*split_by_tag(values))]


def create_join_answer(reducer):
    return "reduce-side-join", {
        "orders_mapper": create_tagging_mapper("L"),
        "phones_mapper": create_tagging_mapper("R"),
        "reducer": reducer,
    }


def create_journeys_answer(
    key=lambda user, time: (user, time), group=lambda key: key[0], partition_key=lambda key: key[0]
):
    return "journeys", {
        "mapper": lambda click: [(key(*click[:2]), click[2])],
        "group_key": group,
        "partitioner": lambda key, reducers: mrlab.stable_hash(partition_key(key)) % reducers,
    }


def count_ordered_steps(pages):
    rest = iter(pages)
    return sum(step in rest for step in FUNNEL)


def create_funnel_answer(order=sorted, steps=count_ordered_steps, includes_idle_users=True):
    def reducer(key, values):
        events, variants = split_by_tag(values)
        if events or includes_idle_users:
            yield from ((variant, steps([page for _, page in order(events)])) for (variant,) in variants)

    return "funnel", {
        "events_mapper": create_tagging_mapper("L"),
        "variants_mapper": create_tagging_mapper("R"),
        "reducer": reducer,
    }


def create_broadcast_answer(find):
    def mapper(order):
        return [(order[0], (order[1], phone)) for phone in find(order[0], mrlab.task().side_data)]

    return "broadcast-join", {"mapper": mapper}


def create_salted_answer(likes, profiles, reducer=None):
    mappers = {
        "likes_mapper": create_tagging_mapper("L", likes),
        "profiles_mapper": create_tagging_mapper("R", profiles),
    }
    return "spread-the-star", mappers | {"reducer": reducer or create_join_reducer()}


def pick_random_salt(user, like):
    return [random.randrange(8) if user == "star" else 0]


def list_all_salts(user, profile):
    return range(8 if user == "star" else 1)


def create_fans_answer(salt, partial_aggregate=len, total=sum):
    return "different-fans", {
        "mapper": lambda play: [((play[0], salt(play[1])), play[1])],
        "reducer": lambda key, listeners: [(key[0], partial_aggregate(sorted(set(listeners))))],
        "second_mapper": lambda record: [record],
        "second_reducer": lambda song, partials: [(song, total(partials))],
    }


def salt_by_listener(listener):
    return mrlab.stable_hash(listener) % 8


PROGRAMS = [
    (
        "keys-not-unique",
        create_join_answer(create_join_reducer(lambda left, right: product(left, right[-1:]))),
    ),
    (
        "keys-not-unique",
        create_join_answer(create_join_reducer(lambda left, right: product(left[:1], right))),
    ),
    (
        "outer-for-inner",
        create_join_answer(create_join_reducer(lambda left, right: product(left, right or [(None,)]))),
    ),
    (
        None,
        create_join_answer(
            create_join_reducer(lambda left, right: [(a, b) for b in reversed(right) for a in left])
        ),
    ),
    ("value-order", create_journeys_answer(key=lambda user, time: (user, 0))),
    ("numbers-as-text", create_journeys_answer(key=lambda user, time: (user, str(time)))),
    ("grouped-by-whole-key", create_journeys_answer(group=lambda key: key)),
    ("wrong-partition-key", create_journeys_answer(partition_key=lambda key: key)),
    ("hot-key", create_journeys_answer(partition_key=lambda key: 0)),
    (
        None,
        create_journeys_answer(
            key=lambda user, time: (user, f"{time:09}"), partition_key=lambda key: key[0][::-1]
        ),
    ),
    ("inner-for-outer", create_funnel_answer(includes_idle_users=False)),
    ("value-order", create_funnel_answer(order=list)),
    (
        "steps-in-any-order",
        create_funnel_answer(steps=lambda pages: count_ordered_steps(p for p in FUNNEL if p in pages)),
    ),
    (None, create_funnel_answer()),
    ("keys-not-unique", create_broadcast_answer(lambda user, phones: [dict(phones).get(user)])),
    ("inner-for-outer", create_broadcast_answer(lambda user, phones: [p for u, p in phones if u == user])),
    (None, create_broadcast_answer(lambda user, phones: [p for u, p in phones if u == user] or [None])),
    ("hot-key", create_salted_answer(lambda *_: [0], lambda *_: [0])),
    ("other-side-not-copied", create_salted_answer(pick_random_salt, lambda *_: [0])),
    ("other-side-not-copied", create_salted_answer(lambda *_: [random.randrange(8)], lambda *_: [0])),
    ("shuffles-everything", create_salted_answer(lambda *_: [random.randrange(4)], lambda *_: range(4))),
    ("salt-left-in", create_salted_answer(pick_random_salt, list_all_salts, create_join_reducer(name=tuple))),
    (None, create_salted_answer(pick_random_salt, list_all_salts)),
    ("counted-twice", create_fans_answer(lambda listener: random.randrange(8))),
    ("hot-key", create_fans_answer(lambda listener: 0)),
    ("hot-key", create_fans_answer(salt_by_listener, list, lambda partials: sum(map(len, partials)))),
    (None, create_fans_answer(lambda listener: listener[-1])),
]


@pytest.mark.parametrize(("mistake", "program"), PROGRAMS, ids=[f"{p[0]}-{m}" for m, p in PROGRAMS])
def test_join_program_gets_expected_diagnosis(mistake, program):
    feedback = course.check(program[0], **program[1])
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake), str(feedback)

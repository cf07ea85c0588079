"""Worked solutions to lesson 6."""

import mrlab
from mrlab import course


def order_mapper(record):
    user, order = record
    yield user, ("order", order)


def phone_mapper(record):
    user, phone = record
    yield user, ("phone", phone)


def pair_reducer(user, values):
    rows = {"order": [], "phone": []}
    for tag, row in values:
        rows[tag].append(row)
    for order in rows["order"]:
        for phone in rows["phone"]:
            yield user, (order, phone)


print(
    course.check(
        "reduce-side-join", orders_mapper=order_mapper, phones_mapper=phone_mapper, reducer=pair_reducer
    )
)


def journey_mapper(click):
    user, time, page = click
    yield (user, time), page


def get_user(key):
    return key[0]


def journey_partitioner(key, reducers):
    return mrlab.stable_hash(get_user(key)) % reducers


print(course.check("journeys", mapper=journey_mapper, group_key=get_user, partitioner=journey_partitioner))

FUNNEL = ["/products", "/basket", "/checkout"]


def variant_mapper(record):
    user, variant = record
    yield (user, 0), ("variant", variant)  # Sorts before all of the user's clicks.


def event_mapper(event):
    user, time, page = event
    yield (user, 1, time), ("page", page)


def funnel_reducer(key, values):
    tag, variant = next(values)
    if tag == "variant":  # Otherwise the user is not in the experiment.
        step_count = 0
        for _, page in values:
            if step_count < len(FUNNEL) and page == FUNNEL[step_count]:
                step_count += 1
        yield variant, step_count


print(
    course.check(
        "funnel",
        events_mapper=event_mapper,
        variants_mapper=variant_mapper,
        reducer=funnel_reducer,
        group_key=get_user,
    )
)

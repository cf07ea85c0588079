"""Worked solutions to lesson 7."""

import mrlab
from mrlab import course


class PhoneLookup:
    def setup(self):
        self.phones = {}
        for user, phone in mrlab.task().side_data:
            self.phones.setdefault(user, []).append(phone)

    def map(self, record):
        user, order = record
        for phone in self.phones.get(user, [None]):
            yield user, (order, phone)


print(course.check("broadcast-join", mapper=PhoneLookup))

SALTS = 16  # More than the reducer count, because several salts may hash to one reducer.


def like_mapper(record):
    user, like = record
    yield (user, mrlab.stable_hash(like) % SALTS if user == "star" else 0), ("like", like)


def profile_mapper(record):
    user, profile = record
    for salt in range(SALTS if user == "star" else 1):
        yield (user, salt), ("profile", profile)


def star_reducer(key, values):
    user, _salt = key
    values = list(values)
    profiles = [row for tag, row in values if tag == "profile"]
    for like in (row for tag, row in values if tag == "like"):
        for profile in profiles:
            yield user, (like, profile)


print(
    course.check(
        "spread-the-star", likes_mapper=like_mapper, profiles_mapper=profile_mapper, reducer=star_reducer
    )
)


def play_mapper(play):
    song, listener = play
    yield (song, mrlab.stable_hash(listener) % 8), listener  # Each listener gets exactly one salt.


def share_reducer(key, listeners):
    yield key[0], len(set(listeners))


def share_mapper(share):
    yield share


def total_reducer(song, counts):
    yield song, sum(counts)


print(
    course.check(
        "different-fans",
        mapper=play_mapper,
        reducer=share_reducer,
        second_mapper=share_mapper,
        second_reducer=total_reducer,
    )
)

"""Worked solutions to lesson 10."""

import random
from operator import add

from mrlab import course


def to_recompute(parents, stored, wanted):
    required, pending = set(), [wanted]
    while pending:
        partition = pending.pop()
        if partition not in stored and partition not in required:
            required.add(partition)
            pending += parents[partition]
    return required


print(course.check("what-to-recompute", function=to_recompute))


def diffuse(sc, heat):
    for _ in range(4):
        heat = heat.flatMap(lambda p: [(p[0] - 1, p[1] / 2), (p[0] + 1, p[1] / 2)]).reduceByKey(add)
    heat.checkpoint()
    return heat


print(course.check("cut-lineage", program=diffuse))


def ab_split(sc, users):
    return users.map(lambda user: (user, random.Random(user).choice("AB")))


print(course.check("steady-split", program=ab_split))


def latest_page(sc, visits):
    timed = visits.mapValues(lambda visit: (int(visit[0]), visit[1]))
    return timed.reduceByKey(max).mapValues(lambda visit: visit[1])


print(course.check("latest-page", program=latest_page))

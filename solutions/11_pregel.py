"""Worked solutions to lesson 11."""

import math
import operator

from mrlab import course


def superstep(values, neighbors, inbox):
    values, outbox = dict(values), {}
    for vertex, messages in inbox.items():
        if max(messages) > values[vertex]:
            values[vertex] = max(messages)
            for target in neighbors[vertex]:
                outbox.setdefault(target, []).append(values[vertex])
    return values, outbox


print(course.check("one-superstep", function=superstep))


def count_followers(vertex, messages):
    vertex.value = sum(messages)  # 0 in superstep 0, which is final if no message arrives.
    if vertex.superstep == 0:
        vertex.send_to_neighbors(1)
    vertex.vote_to_halt()


print(course.check("followers", compute=count_followers, combiner=operator.add))


def rank(vertex, messages):
    if vertex.superstep > 0:
        received = sum(messages) + vertex.aggregated("stranded", 0) / vertex.num_vertices
        vertex.value = 0.15 / vertex.num_vertices + 0.85 * received
    if vertex.superstep == 4:
        vertex.vote_to_halt()
    elif vertex.neighbors:
        vertex.send_to_neighbors(vertex.value / len(vertex.neighbors))
    else:
        vertex.aggregate("stranded", vertex.value)


print(course.check("pagerank", compute=rank))


def lorry(vertex, messages):
    best = math.inf if vertex.id == 0 else max(messages, default=0)
    if best > vertex.value:
        vertex.value = best
        for town, capacity in vertex.edges.items():
            vertex.send(town, min(best, capacity))
    vertex.vote_to_halt()


print(course.check("heaviest-lorry", compute=lorry, combiner=max))


def place(vertex_id, workers):
    return vertex_id // 100 % workers


print(course.check("village-partitioner", partitioner=place))

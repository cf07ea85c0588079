"""Small graphs and vertex programs, and a single-process reference implementation of Pregel."""

import random
from collections import defaultdict
from types import SimpleNamespace

from mrlab import Cluster

# The example of the Pregel paper's figure 2.
PAPER_EDGES = [("a", "b"), ("b", "a"), ("b", "d"), ("c", "b"), ("c", "d"), ("d", "c")]
PAPER_VALUES = {"a": 3, "b": 6, "c": 2, "d": 1}


def make_inline_cluster(**settings):
    return Cluster(executor="inline", **settings)


def propagate_maximum(vertex, messages):
    best = max([vertex.value, *messages])
    if vertex.superstep == 0 or best > vertex.value:
        vertex.value = best
        vertex.send_to_neighbors(best)
    vertex.vote_to_halt()


def make_random_edges(seed, vertices=12, edges=30):
    rng = random.Random(seed)
    return [(rng.randrange(vertices), rng.randrange(vertices), rng.randint(1, 9)) for _ in range(edges)]


def run_reference_pregel(edges, compute, initial):
    """Return the final values, and the number of active vertices in each superstep."""
    out_edges = defaultdict(dict)
    for source, target, weight in sorted(edges, reverse=True):
        out_edges[source][target] = weight
        out_edges[target]
    values, unhalted, inboxes, active_counts, total = (
        {v: initial(v) for v in out_edges},
        set(out_edges),
        {},
        [],
        None,
    )
    while unhalted or inboxes:
        active, sent, contributions = sorted(unhalted | set(inboxes)), defaultdict(list), []
        for v in active:
            unhalted.add(v)
            vertex = SimpleNamespace(
                id=v,
                value=values[v],
                superstep=len(active_counts),
                edges=out_edges[v],
                send=lambda target, message, sent=sent: sent[target].append(message),
                send_to_neighbors=lambda message, v=v, sent=sent: [
                    sent[t].append(message) for t in out_edges[v]
                ],
                vote_to_halt=lambda v=v: unhalted.discard(v),
                aggregate=lambda name, value, contributions=contributions: contributions.append(value),
                aggregated=lambda name, default, total=total: default if total is None else total,
            )
            compute(vertex, inboxes.get(v, []))
            values[v] = vertex.value
        inboxes, total = dict(sent), sum(contributions) if contributions else None
        active_counts.append(len(active))
    return values, active_counts


def use_all_features(vertex, messages):
    """Use all state that a checkpoint must save: values, messages, aggregators, votes and mutations."""
    vertex.value = (vertex.value * 31 + sum(messages) + vertex.aggregated("total", 5)) % 1009
    if vertex.superstep < 5:
        if vertex.value % 3:
            vertex.send_to_neighbors(vertex.value)
        if vertex.value % 4 == 0 and vertex.edges:
            vertex.send(min(vertex.edges), vertex.edges.pop(min(vertex.edges)))
            vertex.edges[vertex.id] = 2
        vertex.aggregate("total", vertex.value)
    if vertex.value % 2 or vertex.superstep >= 5:
        vertex.vote_to_halt()

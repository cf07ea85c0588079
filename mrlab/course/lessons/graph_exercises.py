"""Lesson 11's exercises."""

import math
import operator
from collections import Counter
from random import Random
from typing import Any

from mrlab.course.comparing import close
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds import pregel as graph_mistakes
from mrlab.course.kinds.base import Function
from mrlab.course.kinds.pregel import Pregel
from mrlab.course.model import Case, Mistake
from mrlab.trace import event_kinds

type Edges = list[tuple[int, int]]
type Values = dict[str, int]
type MessagesByVertex = dict[str, list[int]]
ITERATIONS, DAMPING = 4, 0.85


def generate_edges(rng: Random, size: int) -> Edges:
    vertices = range(2 + size // 2)
    pairs = [(a, b) for a in vertices for b in vertices if a != b]
    return sorted(rng.sample(pairs, min(size, len(pairs))))


def get_vertices(graph: list[Any]) -> list[int]:
    return sorted({vertex for edge in graph for vertex in edge[:2]})


# One superstep, with no engine


def generate_superstep_state(rng: Random, size: int) -> tuple[Values, dict[str, list[str]], MessagesByVertex]:
    names = [f"v{number}" for number in range(1 + size)]
    values = {name: rng.randint(-3, 9) for name in names}
    neighbors = {
        name: rng.sample([n for n in names if n != name], rng.randint(0, min(2, size))) for name in names
    }
    recipients = rng.sample(names, 1 + size // 2)
    return (
        values,
        neighbors,
        {name: [rng.randint(-3, 12) for _ in range(rng.randint(1, 3))] for name in recipients},
    )


def run_superstep(
    data: tuple[Any, ...], delivers_immediately: bool = False
) -> tuple[Values, MessagesByVertex]:
    """Return the values and the outbox after one superstep on `data`: values, neighbors and inbox.

    `delivers_immediately` reproduces the bug of reading messages in the superstep that sent them.
    """
    initial_values, neighbors, inbox = data
    values = dict(initial_values)
    outbox: MessagesByVertex = {}
    for vertex in values:
        messages = inbox.get(vertex, []) + (outbox.get(vertex, []) if delivers_immediately else [])
        values[vertex] = max([initial_values[vertex], *messages])
        if values[vertex] > initial_values[vertex]:
            for target in neighbors[vertex]:
                outbox.setdefault(target, []).append(values[vertex])
    return values, outbox


def is_same_superstep(expected: Any, actual: Any) -> bool:
    """Compare `expected` with `actual`, ignoring message order and empty message lists."""
    outboxes = [
        {v: sorted(messages) for v, messages in side[1].items() if messages} for side in (expected, actual)
    ]
    return len(actual) == 2 and close(expected[0], actual[0]) and outboxes[0] == outboxes[1]


def sends_unchanged_values(case: Case) -> bool:
    values, outbox = case.outcome.result
    return close(values, case.expected[0]) and sum(map(len, outbox.values())) > sum(
        map(len, case.expected[1].values())
    )


superstep = Exercise(
    name="one-superstep",
    lesson=11,
    title="One superstep of the maximum value",
    kind=Function("function"),
    generate=generate_superstep_state,
    reference=run_superstep,
    same=is_same_superstep,
    examples=[({"a": 3, "b": 6, "c": 2}, {"a": ["b", "c"], "b": ["a"], "c": ["a"]}, {"a": [6, 2], "b": [3]})],
    mistakes=[
        Mistake(
            graph_mistakes.SAME_SUPERSTEP.name,
            "A vertex read a message that was sent in this same superstep. New messages go into the outbox, "
            "and stay there until the barrier.",
            when=lambda case: (
                close(run_superstep(case.data, delivers_immediately=True)[0], case.outcome.result[0])
                and not close(case.expected[0], case.outcome.result[0])
            ),
        ),
        Mistake(
            graph_mistakes.NEVER_HALTS.name,
            "A vertex whose value did not grow sent a message all the same. Round a cycle, such messages "
            "would wake each other for ever.",
            when=sends_unchanged_values,
        ),
    ],
    hints=[
        "Only the vertices in `inbox` run. Start from a copy of `values`, and an empty outbox.",
        "If `max(messages)` beats the vertex's value, keep it and append it to each neighbour's list.",
    ],
)


# The smallest vertex program that needs two supersteps


def count_in_degrees(graph: Edges) -> dict[int, int]:
    counts = Counter(target for _, target in graph)
    return {vertex: counts[vertex] for vertex in get_vertices(graph)}


followers = Exercise(
    name="followers",
    lesson=11,
    title="How many edges point at each vertex",
    kind=Pregel("compute", optional=("combiner",)),
    generate=generate_edges,
    reference=count_in_degrees,
    sizes=(1, 3, 8, 20),
    mistakes=[
        Mistake(
            graph_mistakes.SAME_SUPERSTEP.name,
            graph_mistakes.SAME_SUPERSTEP.explanation,
            gives=lambda graph: dict.fromkeys(get_vertices(graph), 0),
        ),
        Mistake(
            graph_mistakes.HALTED_TOO_SOON.name,
            graph_mistakes.HALTED_TOO_SOON.explanation + " Give it its value in superstep 0.",
            gives=lambda graph: {vertex: count or None for vertex, count in count_in_degrees(graph).items()},
        ),
    ],
    hints=[
        "A vertex cannot see its in-edges. Their other ends can.",
        "Send in superstep 0. Count in superstep 1.",
    ],
)


# PageRank


def compute_ranks(
    graph: Edges, iterations: int = ITERATIONS, drops_dangling_rank: bool = False
) -> dict[int, float]:
    vertices, out_degree = get_vertices(graph), Counter(source for source, _ in graph)
    rank = dict.fromkeys(vertices, 1 / len(vertices))
    for _ in range(iterations):
        dangling_rank = (
            0 if drops_dangling_rank else sum(rank[vertex] for vertex in vertices if not out_degree[vertex])
        )
        next_rank = dict.fromkeys(vertices, (1 - DAMPING + DAMPING * dangling_rank) / len(vertices))
        for source, target in graph:
            next_rank[target] += DAMPING * rank[source] / out_degree[source]
        rank = next_rank
    return rank


def divides_by_zero_degree(case: Case) -> bool:
    sources = {source for source, _ in case.data}
    return case.outcome.cause == "ZeroDivisionError" and sources != set(get_vertices(case.data))


def has_inactive_vertices(case: Case) -> bool:
    supersteps = case.outcome.run.trace.select(event_kinds.SUPERSTEP) if case.outcome.run else []
    return any(
        0 < event.detail["active"] < event.detail["vertices"] for event in supersteps[: ITERATIONS + 1]
    )


def leaking_rank(vertex: Any, messages: list[float]) -> None:
    if vertex.superstep > 0:
        vertex.value = 0.15 / vertex.num_vertices + 0.85 * sum(messages)
    if vertex.superstep == 4:
        vertex.vote_to_halt()
    elif vertex.neighbors:
        vertex.send_to_neighbors(vertex.value / len(vertex.neighbors))


pagerank = Exercise(
    name="pagerank",
    lesson=11,
    title="PageRank that loses nothing",
    kind=Pregel(
        "compute",
        optional=("combiner",),
        arrange=lambda graph: {"graph": graph, "initial": 1 / len(get_vertices(graph))},
        aggregators={"stranded": operator.add},
    ),
    generate=generate_edges,
    reference=compute_ranks,
    starters={"compute": leaking_rank},
    examples=[[(0, 1), (1, 0), (1, 2), (2, 0)], [(0, 1), (1, 0), (1, 2), (3, 1)]],
    sizes=(1, 3, 8, 20),
    mistakes=[
        Mistake(
            graph_mistakes.DANGLING_RANK.name,
            graph_mistakes.DANGLING_RANK.explanation,
            when=lambda case: (
                divides_by_zero_degree(case)
                or close(compute_ranks(case.data, drops_dangling_rank=True), case.outcome.result)
            ),
        ),
        Mistake(
            "rounds-off-by-one",
            f"Superstep 0 only sends. The ranks are updated in supersteps 1 to {ITERATIONS}.",
            when=lambda case: any(
                close(compute_ranks(case.data, ITERATIONS + offset), case.outcome.result)
                for offset in (-1, 1)
            ),
        ),
        Mistake(
            graph_mistakes.HALTED_TOO_SOON.name,
            graph_mistakes.HALTED_TOO_SOON.explanation + " In PageRank, stay awake until the last round.",
            when=has_inactive_vertices,
        ),
    ],
    hints=[
        'A vertex with no neighbours calls `vertex.aggregate("stranded", vertex.value)` in place of sending.',
        'One superstep on, add `vertex.aggregated("stranded", 0) / vertex.num_vertices` to what arrived.',
    ],
)


# Problems that the lessons do not cover


def generate_weighted_edges(rng: Random, size: int) -> list[tuple[int, int, int]]:
    return [(a, b, rng.randint(1, 9)) for a, b in sorted({(0, 1), *generate_edges(rng, size)})]


def compute_widest_paths(graph: list[tuple[int, int, int]]) -> dict[int, float]:
    widths = dict.fromkeys(get_vertices(graph), 0.0) | {0: math.inf}
    for _ in widths:
        for source, target, capacity in graph:
            widths[target] = max(widths[target], min(widths[source], capacity))
    return widths


heaviest_lorry = Exercise(
    name="heaviest-lorry",
    lesson=11,
    title="The heaviest lorry that can reach each town",
    kind=Pregel("compute", optional=("combiner",), initial=0),
    generate=generate_weighted_edges,
    reference=compute_widest_paths,
    valid=lambda graph: 0 in get_vertices(graph),
    examples=[[(0, 1, 3), (0, 2, 8), (1, 0, 4), (1, 3, 9), (2, 1, 6), (4, 3, 7)]],
    sizes=(1, 4, 10, 24),
    budgets=[
        Budget(
            "messages sent",
            lambda run: run.counters["MESSAGES_SENT"],
            lambda graph: 3 * len(graph),
            graph_mistakes.TOO_MANY_MESSAGES,
            size=80,
        )
    ],
    hints=[
        "This is shortest paths with other arithmetic. A route allows what its weakest bridge does.",
        "Offer each neighbour `min(vertex.value, limit)`, and keep the `max` of the offers.",
    ],
)


def generate_clustered_edges(rng: Random, size: int) -> Edges:
    """Return edges in which vertex 100 * v + h is house h of village v. Only house 0 links villages."""
    village_count = 4 * (1 + size // 12)
    internal_edges = {
        (100 * v + h, 100 * v + rng.randrange(8))
        for v in range(village_count)
        for h in range(8)
        for _ in range(3)
    }
    ring_edges = {(100 * v + h, 100 * v + (h + 1) % 8) for v in range(village_count) for h in range(8)}
    return sorted(
        internal_edges
        | ring_edges
        | {(100 * v, 100 * ((v + 1) % village_count)) for v in range(village_count)}
    )


def count_in_edges(vertex: Any, messages: list[int]) -> None:
    vertex.value = len(messages)
    if vertex.superstep == 0:
        vertex.send_to_neighbors(1)
    vertex.vote_to_halt()


def by_remainder(vertex_id: int, workers: int) -> int:
    return vertex_id % workers


FOUR_WORKERS = {"workers": 4}
keep_villages_together = Exercise(
    name="village-partitioner",
    lesson=11,
    title="A partitioner that keeps neighbours together",
    kind=Pregel("partitioner", compute=count_in_edges),
    generate=generate_clustered_edges,
    reference=count_in_degrees,
    sizes=(1, 12),
    starters={"partitioner": by_remainder},
    graded_on=("budget",),
    budgets=[
        Budget(
            "percentage of edges cut",
            lambda run: 100 * run.counters["EDGE_CUT"] / run.trace.setup.settings["edges"],
            10,
            Mistake("edges-cut", "Too many edges join two workers. Houses of one village belong together."),
            FOUR_WORKERS,
            size=24,
        ),
        Budget(
            "percentage of vertices on the fullest worker",
            lambda run: 100 * max(map(len, run.parts)) / run.trace.setup.settings["vertices"],
            35,
            Mistake("unbalanced", "One worker has far more than its share, and every barrier waits for it."),
            FOUR_WORKERS,
            size=24,
        ),
    ],
    hints=["`vertex_id // 100` is the village."],
)

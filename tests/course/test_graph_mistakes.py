"""An incorrect vertex program for each mistake is diagnosed, and unusual correct ones pass."""

import math

import pytest

from mrlab import course


def compute_without_halting(vertex, messages):
    if vertex.superstep == 0:
        vertex.send_to_neighbors(1)
    if vertex.superstep == 1:
        vertex.value = len(messages)


def read_messages_in_same_superstep(vertex, messages):
    if vertex.superstep == 0:
        vertex.send_to_neighbors(1)
        vertex.value = len(messages)
    vertex.vote_to_halt()


def halt_before_setting_value(vertex, messages):
    if vertex.superstep == 0:
        vertex.send_to_neighbors(1)
    else:
        vertex.value = len(messages)
    vertex.vote_to_halt()


def count_senders(vertex, messages):
    vertex.value = len(messages)
    if vertex.superstep == 0:
        for neighbor in vertex.neighbors:
            vertex.send(neighbor, 1)
    else:
        vertex.vote_to_halt()


def create_pagerank_program(redistributes_dangling=True, last=4, handles_dangling=True, halts_early=False):
    def rank(vertex, messages):
        if vertex.superstep:
            extra = vertex.aggregated("stranded", 0) / vertex.num_vertices * redistributes_dangling
            vertex.value = (1 - 0.85) / vertex.num_vertices + 0.85 * (math.fsum(messages) + extra)
        if vertex.superstep == last or halts_early:
            vertex.vote_to_halt()
        if vertex.superstep < last and (vertex.edges or not handles_dangling):
            vertex.send_to_neighbors(vertex.value / vertex.out_degree)
        elif vertex.superstep < last:
            vertex.aggregate("stranded", vertex.value)

    return rank


def create_widest_path_program(
    rounds=None, pick=lambda messages: max(messages, default=0), sends_only_changes=True
):
    def compute(vertex, messages):
        best = max(vertex.value, math.inf if vertex.id == 0 else pick(messages))
        if vertex.superstep < rounds if rounds else best > vertex.value or not sends_only_changes:
            for town, limit in vertex.edges.items():
                vertex.send(town, min(best, limit))
        vertex.value = best
        vertex.vote_to_halt()

    return compute


def deliver_immediately(values, neighbors, inbox):
    outbox = {}
    for vertex in values:
        best = max([values[vertex], *inbox.get(vertex, []), *outbox.get(vertex, [])])
        for target in neighbors[vertex] if best > values[vertex] else ():
            outbox.setdefault(target, []).append(best)
        values[vertex] = best
    return values, outbox


def run_superstep(values, neighbors, inbox, all_vertices_send=False):
    new = {v: max([value, *inbox.get(v, [])]) for v, value in values.items()}
    senders = [v for v in reversed(new) if all_vertices_send or new[v] != values[v]]
    return [new, {t: [new[v] for v in senders if t in neighbors[v]] for t in values}]


@pytest.mark.parametrize(
    ("exercise", "parts", "mistake"),
    [
        ("followers", {"compute": compute_without_halting}, "never-halts"),
        ("followers", {"compute": read_messages_in_same_superstep}, "message-in-same-superstep"),
        ("followers", {"compute": halt_before_setting_value}, "halted-too-soon"),
        ("followers", {"compute": count_senders, "combiner": lambda a, b: a + b}, "depends-on-grouping"),
        ("followers", {"compute": count_senders}, None),
        (
            "pagerank",
            {"compute": create_pagerank_program(redistributes_dangling=False)},
            "rank-lost-at-dangling-vertices",
        ),
        (
            "pagerank",
            {"compute": create_pagerank_program(handles_dangling=False)},
            "rank-lost-at-dangling-vertices",
        ),
        ("pagerank", {"compute": create_pagerank_program(last=3)}, "rounds-off-by-one"),
        ("pagerank", {"compute": create_pagerank_program(halts_early=True)}, "halted-too-soon"),
        ("pagerank", {"compute": create_pagerank_program()}, None),
        ("heaviest-lorry", {"compute": create_widest_path_program(sends_only_changes=False)}, "never-halts"),
        ("heaviest-lorry", {"compute": create_widest_path_program(pick=max)}, "message-in-same-superstep"),
        ("heaviest-lorry", {"compute": create_widest_path_program(rounds=14)}, "too-many-messages"),
        ("one-superstep", {"function": deliver_immediately}, "message-in-same-superstep"),
        ("one-superstep", {"function": lambda *arguments: run_superstep(*arguments, True)}, "never-halts"),
        ("one-superstep", {"function": run_superstep}, None),
        ("village-partitioner", {"partitioner": lambda vertex, workers: 0}, "unbalanced"),
        ("village-partitioner", {"partitioner": lambda vertex, workers: vertex // 3 % workers}, "edges-cut"),
        ("village-partitioner", {"partitioner": lambda vertex, workers: -(vertex // 100) % workers}, None),
    ],
)
def test_vertex_program_gets_expected_diagnosis(exercise, parts, mistake):
    feedback = course.check(exercise, **parts)
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake), str(feedback)

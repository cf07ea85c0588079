"""Lesson 11a's quizzes."""

from random import Random
from typing import Any

from mrlab.course.questions import Choice, Number, Predict, Quiz
from mrlab.trace import event_kinds
from mrlab.trace.details import SuperstepDetail
from mrlab.trace.run import Run

MAX_VALUE_PROGRAM = """
from mrlab import pregel

def spread_max(vertex, messages):
    best = max([vertex.value, *messages])
    if vertex.superstep == 0 or best > vertex.value:
        vertex.value = best
        vertex.send_to_neighbors(best)
    vertex.vote_to_halt()

edges = {edges}
first = {first}
run = pregel.run(edges, spread_max, initial=first.get, max_supersteps={limit})
"""


def generate_max_value_program(rng: Random, limit: int) -> str:
    """Use a ring with two chords, so that the maximum is still propagating after superstep 1."""
    ring = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "e"), ("e", "a")]
    edges = sorted([*ring, *rng.sample([("a", "c"), ("c", "a"), ("d", "b"), ("b", "e"), ("e", "d")], 2)])
    initial_values = dict(zip("abcde", rng.sample(range(1, 10), 5), strict=True))
    return MAX_VALUE_PROGRAM.format(edges=edges, first=initial_values, limit=limit)


def get_vertex_values(run: Run) -> list[Any]:
    return [value for _, value in sorted(run)]


def get_superstep_detail(run: Run, superstep: int) -> SuperstepDetail:
    return run.trace.select(event_kinds.SUPERSTEP)[superstep].detail


def generate_bfs_program(rng: Random) -> str:
    edges = [(vertex, vertex + 1) for vertex in range(rng.randint(3, 7))]
    return f"from mrlab import pregel\n\nrun = pregel.bfs({edges}, source=0)"


def generate_shortest_paths_program(rng: Random) -> str:
    edges = [(0, 1, rng.randint(1, 3)), (1, 2, rng.randint(1, 3)), (0, 2, rng.randint(7, 9)), (2, 3, 1)]
    return f"from mrlab import pregel\n\nrun = pregel.shortest_paths({edges}, source=0, max_supersteps=3)"


def generate_closure_program(rng: Random) -> str:
    edges = [(vertex, rng.randint(vertex + 1, min(vertex + 2, 5))) for vertex in range(5)]
    return f"from mrlab import pregel\n\nrun = pregel.transitive_closure({edges})"


by_hand = Quiz(
    name="superstep-by-hand",
    lesson=11,
    title="Play a superstep by hand",
    questions=[
        Predict(
            "values",
            "Play supersteps 0 and 1 on paper. What are the values of a, b, c, d and e then? "
            "Type them as a list, such as `[1, 2, 3, 4, 5]`.",
            program=lambda rng: generate_max_value_program(rng, limit=2),
            answer=get_vertex_values,
            wrong={
                "A value moves along one edge in each superstep. What is sent in superstep 1 waits for 2.": (
                    lambda run: get_vertex_values(run.what_if(max_supersteps=3))
                ),
                "Those are the values after superstep 0. In superstep 1 its messages are read.": (
                    lambda run: get_vertex_values(run.what_if(max_supersteps=1))
                ),
            },
            why="Each vertex takes the largest of its own first value and those of the vertices that point "
            "at it.",
        ),
        Predict(
            "outbox",
            "Here is another graph. How many messages are sent in superstep 1?",
            program=lambda rng: generate_max_value_program(rng, limit=2),
            answer=lambda run: get_superstep_detail(run, 1)["sent"],
            wrong={
                "That many are sent in superstep 0, when everybody sends.": lambda run: get_superstep_detail(
                    run, 0
                )["sent"]
            },
            why="Only a vertex whose value grew sends, once along each of its out-edges.",
        ),
        Predict(
            "awake",
            "And one more. How many vertices run in superstep 2?",
            program=lambda rng: generate_max_value_program(rng, limit=3),
            answer=lambda run: get_superstep_detail(run, 2)["active"],
            why="All have voted to halt, so only those run to which something was sent in superstep 1.",
        ),
    ],
)

supersteps = Quiz(
    name="supersteps",
    lesson=11,
    title="Thinking like a vertex",
    questions=[
        Choice(
            "against-reducer",
            "A reducer and a vertex are both called with all that was sent to one key. What does only the "
            "vertex have?",
            right="A value that it keeps from one round to the next",
            wrong={
                "A view of its neighbours' values": "It has none. It learns of them only from messages.",
                "Messages in the order in which they were sent": "Their order is not defined for either.",
                "The name of the machine that it runs on": "It addresses vertex ids, and never machines.",
            },
            why="So only news has to travel. A chain of jobs must carry every value and edge through each "
            "shuffle.",
        ),
        Choice(
            "who-runs",
            "Which vertices run in superstep 5?",
            right=[
                "One that halted in superstep 2, and was sent a message in 4",
                "One with no messages that has never voted to halt",
            ],
            wrong={
                "One that halted in superstep 2, and is sent a message in 5": "That message wakes it in 6.",
                "One that halted in superstep 4, and has no messages": "It sleeps until a message comes.",
            },
            why="A vertex runs if it is awake or has mail. An empty inbox alone does not spare it.",
        ),
        Choice(
            "ending",
            "Every vertex has just voted to halt, and one of them also sent a message. What happens?",
            right="There is another superstep, in which only the receiver runs",
            wrong={
                "The job ends, and the message is dropped": "The job ends only when no message is waiting.",
                "There is another superstep for every vertex": "A message wakes only the vertex that it is "
                "for.",
            },
            why="Both must hold at once: everybody has halted, and there is no mail.",
        ),
        Predict(
            "chain",
            "How many supersteps does this search take, counting superstep 0?",
            program=generate_bfs_program,
            answer=lambda run: run.counters["SUPERSTEPS"],
            wrong={"The source uses superstep 0 to send.": lambda run: run.counters["SUPERSTEPS"] - 1},
            why="Vertex k hears in superstep k. However many workers there are, news moves one edge at a "
            "time.",
        ),
    ],
)

algorithms = Quiz(
    name="graph-algorithms",
    lesson=11,
    title="Paths, closure and rank",
    questions=[
        Predict(
            "best-so-far",
            "Each road is (from, to, minutes). The job is stopped after superstep 2. What is town 3's value?",
            program=generate_shortest_paths_program,
            answer=lambda run: dict(run)[3],
            wrong={
                "That route has three roads, so town 3 would hear of it in superstep 3.": (
                    lambda run: dict(run.what_if(max_supersteps=9))[3]
                )
            },
            why="After superstep k, a town knows its best route of at most k roads.",
        ),
        Predict(
            "reach",
            "How many places are in the list that place 0 ends with?",
            program=generate_closure_program,
            answer=lambda run: len(dict(run)[0]),
            wrong={"That is only the place that it lies directly within.": lambda run: 1},
            why="All that can be reached by following edges, however many it takes.",
        ),
        Number(
            "rank",
            "A page is linked to by one with rank 0.4 and four links, and by one with rank 0.2 and one link. "
            "How much rank does it receive in this round, before the 0.85 is applied?",
            answer=0.3,
            wrong={0.6: "A page divides its rank among its links."},
            why="0.4 / 4 + 0.2 / 1. The lesser page gives more, because it links to nothing else.",
        ),
        Choice(
            "converged",
            "How does a PageRank job find out that it has converged?",
            right="An aggregator adds up how far the ranks moved",
            wrong={
                "No messages are left to be delivered": "Every page sends in every round, settled or not.",
                "It has had one superstep for each vertex": "The rounds needed depend on the tolerance.",
            },
            why="No one vertex can tell. Between supersteps the master sees the total, and halts the job.",
        ),
    ],
)

"""Lesson 14's quizzes and cards. The second quiz reviews the whole course."""

from random import Random

from mrlab.course.concepts import Card
from mrlab.course.lessons.town import NAMES
from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_pairs_program(rng: Random) -> str:
    circles = [sorted(rng.sample(NAMES, size)) for size in (2, 3, rng.randint(5, 9))]
    return f"""
        from itertools import combinations

        def mapper(circle):
            for pair in combinations(circle, 2):
                yield pair, 1

        circles = {circles}
        run = mapreduce.run(circles, mapper)
        """


def generate_latest_event_program(rng: Random) -> str:
    times = rng.sample(range(5, 15), 6)
    events = [
        (name, (time, rng.choice(["add", "drop"]))) for name, time in zip(NAMES[:3] * 2, times, strict=True)
    ]
    return f"""
        def reducer(name, events):
            if max(events)[1] == "add":
                yield name, "friend"

        events = {events}
        twice = events + events  # the log was copied in two times
        run = mapreduce.run(twice, lambda e: [e], reducer, cluster=Cluster(faults=[faults.Chaos()]))
        """


def generate_superstep_program(rng: Random) -> str:
    return f"""
        from mrlab import pregel

        def compute(vertex, messages):
            vertex.value = max([vertex.value, *messages])
            vertex.send_to_neighbors(vertex.value)

        edges = [(0, 1), (1, 2), (2, 3), (3, 0)]
        values = {rng.sample(range(1, 10), 4)}
        run = pregel.run(edges, compute, initial=lambda id: values[id], max_supersteps=2)
        """


shipping = Quiz(
    name="shipping",
    lesson=14,
    title="From logs to the site",
    questions=[
        Predict(
            "pairs",
            "How many pairs does the mapper yield in all?",
            program=generate_pairs_program,
            answer=lambda run: run.counters["MAP_OUTPUT_RECORDS"],
            why="A circle of n makes n(n - 1)/2 pairs, so the largest circle makes nearly all of them.",
        ),
        Predict(
            "latest",
            "Every event is logged twice, and the cluster is struck by faults. How many records come out?",
            program=generate_latest_event_program,
            answer=lambda run: len(run.output),
            why="One for each name whose latest event is `add`. A maximum ignores order and repeats, and "
            "only one attempt of each task counts.",
        ),
        Number(
            "tenfold",
            "The celebrity's following grows tenfold. About how many times as many pairs does the "
            "prototype make of it?",
            answer=100,
            tolerance=12,
            wrong={10: "That is how the input grows. Each new follower is paired with all the others."},
            why="Pairs grow with the square. That is why a job can pass every test, and fail a month later.",
        ),
        Choice(
            "more-nodes",
            "One task makes all the pairs of the celebrity's friends. What shortens the job most?",
            right="Leaving that circle out before its pairs are made",
            wrong={
                "Twice as many nodes": "One key still goes to one task, and the new nodes wait for it.",
                "A backup of that task": "The copy has the same work to do, and starts later.",
                "A combiner": "Each of those pairs occurs once, so there is nothing to combine.",
            },
            why="The cheapest work is that which is never done. Here the product's own rule allows it.",
        ),
        Choice(
            "half-the-logs",
            "One server's log did not arrive. Every task succeeds. What keeps the result off the site?",
            right="A comparison with the last release",
            wrong={
                "The table's checksums": "The files hold exactly what the job wrote.",
                "Running failed tasks again": "None failed.",
                "The `_SUCCESS` file": "It says that the job finished, and not that its input was whole.",
            },
            why="The engine answers for machines. For inputs and code you need a monitor, and a way back.",
        ),
        Order(
            "night",
            "Put one night's work in order.",
            steps=[
                "Find each pair's latest event",
                "Leave out the celebrities' circles",
                "Count mutual friends",
                "Keep each person's best three",
                "Compare the table with the one being served",
                "Swap",
            ],
            why="Each step leaves less for the next, and no visitor notices anything until the last.",
        ),
    ],
)

whole_course = Quiz(
    name="whole-course",
    lesson=14,
    title="The whole course, on one pipeline",
    questions=[
        Choice(
            "no-inserts",
            "Why should `top_three` not send each list straight to the site's database?",
            right=[
                "A round trip for each person would be far slower than writing a file",
                "Many reducers at once could swamp the database that visitors depend on",
                "The attempts that were lost would have left their rows behind",
            ],
            wrong={"A reducer cannot open a connection": "It can run any code, and that is the danger."},
            why="Files that are swapped in whole keep the job's promise of all or nothing (lesson 8).",
        ),
        Choice(
            "raw-first",
            "The logs were stored before anybody had decided what a valid line is. What did that buy?",
            right="Each reader applies its own rules, so a new question can be put to old data",
            wrong={
                "Nobody has to deal with bad lines": "Every reader has to. The work has only been moved.",
                "Queries run faster": "Parsing text on each read is slower than reading typed columns.",
            },
            why="This is schema on read (lesson 12). The rule about former friends needs `drop` events, "
            "which a table of friendships would have thrown away.",
        ),
        Choice(
            "as-jobs",
            "If each shuffle of `mutual_friends` were a MapReduce job of its own, what would change?",
            right=[
                "Temporary results would be copied to several nodes",
                "Mappers would read back what reducers had just written",
                "No job could start until the last task of the one before had committed",
            ],
            wrong={"The result would change under faults": "Both engines recover to the same result."},
            why="Those are the costs of materialising (lesson 9). We pay them once, after cleaning, "
            "for a result that is worth keeping.",
        ),
        Choice(
            "vertex-or-reducer",
            "A vertex gets all the messages sent to its id, as a reducer gets all the values of its key. "
            "What can the vertex do that the reducer cannot?",
            right="Keep its own state from one round to the next",
            wrong={
                "Read a neighbour's value directly": "It learns of others only through messages.",
                "Rely on the order of what arrives": "Neither can.",
            },
            why="So only news has to travel, and a vertex with none costs nothing (lesson 11).",
        ),
        Predict(
            "one-superstep",
            "Work supersteps 0 and 1 by hand. What are the values of vertices 0 to 3 then, as a list?",
            program=generate_superstep_program,
            answer=lambda run: list(dict(run.output).values()),
            why="Superstep 0 only sends. In superstep 1 each vertex keeps the larger of its own first value "
            "and that of the vertex before it.",
        ),
    ],
)

cards = [
    Card(
        14,
        "Derived data",
        "Data that a program makes from other data, and can make again.",
        "Only the logs are precious. The friendships, the counts and the table can all be thrown away.",
    ),
    Card(
        14,
        "Friends of friends",
        "Pairs who are two steps apart in a graph, ranked by how many paths join them.",
        "It is a join of the graph with itself, and the simplest recommender that works.",
    ),
    Card(
        14,
        "Join blow-up",
        "A key with n records on each side of a join gives n² results.",
        "Spreading that work over more tasks leaves it as large. Look for a reason not to do it.",
    ),
    Card(
        14,
        "Latest event wins",
        "Deciding a key's state by the times in its events, and not by the order in which they arrive.",
        "The result then survives merged logs, repeated lines and the shuffle.",
    ),
    Card(
        14,
        "Smoke test",
        "A quick try of the real service, just after a release.",
        "It catches what a monitor of totals cannot see, while a rollback is still one rename away.",
    ),
]

"""Lesson 10's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz
from mrlab.trace import event_kinds
from mrlab.trace.run import Run


def generate_node_loss_program(rng: Random) -> str:
    return f"""
        sc = mrlab.dataflow.Context(cluster=Cluster(nodes=4))
        squares = sc.range(80, numSlices={rng.choice([4, 8, 12])}).map(lambda n: n * n).cache()
        squares.count()  # the partitions spread evenly over the four nodes
        for node in {sorted(rng.sample(range(4), rng.randint(1, 2)))}:
            sc.lose_node(node)
        squares.count()
        run = sc.last_run
    """


def generate_checkpoint_program(rng: Random) -> str:
    rounds = rng.randint(4, 6)
    return f"""
        sc = mrlab.dataflow.Context("local[2]")
        numbers = sc.range(4)
        for round in range(1, {rounds + 1}):
            numbers = numbers.map(abs)
            if round == {rng.randint(1, rounds - 1)}:
                numbers.localCheckpoint()
        numbers.count()
        numbers.collect()
        run = sc.last_run
    """


def count_computed_maps(run: Run) -> int:
    return sum(event.detail["operator"] == "map" for event in run.trace.select(event_kinds.OPERATOR))


lineage = Quiz(
    name="lineage",
    lesson=10,
    title="Lineage and checkpoints",
    questions=[
        Choice(
            "instead",
            "A dataflow engine does not replicate its intermediate data. What does it keep instead?",
            right="How each partition was computed, and from which others",
            wrong={
                "A log of every record that was sent": "That would be as large as the data.",
                "A copy of each partition in the driver": "The driver could not hold them.",
            },
            why="A lineage is tiny, and with the input it is enough to make any partition again.",
        ),
        Predict(
            "lost",
            "How many partitions of `squares` does the second `count()` compute?",
            program=generate_node_loss_program,
            answer=count_computed_maps,
            wrong={
                "Those on the other nodes are still cached.": lambda run: run.trace.setup.stages["stage0"]
            },
            why="Only those that the lost nodes held.",
        ),
        Predict(
            "after-checkpoint",
            "Each `map` has two partitions. How many of those does the final `collect()` compute?",
            program=generate_checkpoint_program,
            answer=count_computed_maps,
            why="Two for each round after the checkpoint, which is where the lineage now begins.",
        ),
        Number(
            "wide",
            "One partition of a `groupByKey` is lost, and so is all the output of the 50 tasks before "
            "its shuffle. "
            "How many tasks must run to get it back?",
            answer=51,
            wrong={1: "Its input is gone too.", 2: "Any of the 50 may hold some of its keys."},
            why="Across a shuffle, one partition depends on every parent partition.",
        ),
        Choice(
            "worth-it",
            "Which RDD most deserves a checkpoint?",
            right="A small one that took an hour of shuffles to compute",
            wrong={
                "A huge one that is a quick filter of the input": "It is cheaper to make again.",
                "The input, read from the distributed filesystem": "That is replicated already.",
            },
            why="Weigh the cost of writing it against that of recomputing it.",
        ),
        Choice(
            "flink",
            "Which jobs resume from a saved copy of their operators' state, taken at intervals?",
            right="Flink's streaming jobs",
            wrong={
                "Flink's batch jobs": "They run the failed regions again, from stored exchanges.",
                "Spark's RDD jobs": "They follow the lineage, and save only what you ask them to.",
            },
            why="A stream has no end, so going back to its start would take longer every day.",
        ),
    ],
)

determinism = Quiz(
    name="determinism",
    lesson=10,
    title="When a second run differs",
    questions=[
        Choice(
            "sources",
            "Which of these can make a recomputed partition differ from the lost one?",
            right=[
                "Taking the first item of a set of strings",
                "Reading the clock",
                "Looking up a live price",
            ],
            wrong={
                "`random.Random(record).random()`": "The record is the seed, so the answer never changes."
            },
            why="Hash-table order, the clock, outside data and unseeded chance all do.",
        ),
        Order(
            "corruption",
            "With the cascade off, in what order do these lead to a record being counted twice?",
            steps=[
                "A task sends the record to group A at random",
                "Group A's task fetches it and finishes",
                "The first task's node dies, with its output",
                "The task runs again and sends the record to group B",
                "Group B's task fetches it and finishes",
            ],
            why="Two consumers read two different runs of one producer.",
        ),
        Choice(
            "cascade",
            "A recomputed partition differs from the lost one. What makes the result consistent again?",
            right="Running everything that was built from the old one again",
            wrong={
                "Recomputing it until it matches": "A random operator might never match.",
                "Running its parents again": "The trouble lies downstream, with those who read the old one.",
            },
            why=(
                "That is the cascade. The result is that of some run without a fault, though not the first "
                "one's."
            ),
        ),
        Choice(
            "spark",
            "Your own Spark function calls `random.random()`, and a node dies. What does Spark do?",
            right="It recomputes the lost partitions and carries on, perhaps with a wrong result",
            wrong={
                "It compares checksums and starts a cascade": "mrlab does. Do not count on that elsewhere.",
                "It refuses to run random code": "It does not look inside your function.",
            },
            why=(
                "Spark redoes later stages for operators that declare themselves indeterminate. Yours does "
                "not."
            ),
        ),
        Choice(
            "seed",
            "A sample must keep the same records when a partition is recomputed, and when the data is cut "
            "into more partitions. What should seed its generator?",
            right="Each record's own id",
            wrong={
                "The number of the partition": "That survives a retry, but other cuts move the records.",
                "The time at which the task starts": "A second attempt starts at another time.",
                "One `random.seed(1)` in the driver": "Tasks run in other processes, with their own dice.",
            },
            why="Then a record's fate depends on nothing but the record.",
        ),
        Choice(
            "cures",
            "Which of these changes make a function give the same answer when it is run again?",
            right=[
                "Passing in one time, read by the driver",
                "Reading a snapshot of the price list",
                "Sorting a set before taking its first item",
            ],
            wrong={
                "Rounding the clock to the hour": "A retry can fall in the next hour.",
                "Caching the function's output": "The cache is lost with its node, and then it runs again.",
            },
            why="Each makes the answer depend only on inputs that stay as they are.",
        ),
        Number(
            "counted-again",
            "An accumulator counts records inside a `map`. Of five cached partitions with 100 records each, "
            "two are lost and recomputed. What does it read?",
            answer=700,
            wrong={
                500: "Recomputing a partition repeats its effects.",
                1000: "The three that survived are not computed again.",
            },
            why="500 at first, and 200 more in the recovery.",
        ),
    ],
)

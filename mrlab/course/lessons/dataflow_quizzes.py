"""Lesson 9's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Predict, Quiz

NARROW = ["mapValues(abs)", "filter(lambda pair: pair[1])", "map(lambda pair: pair[::-1])"]
WIDE = ["reduceByKey(max)", "groupByKey().mapValues(len)", "repartition(2)"]


def generate_chain_program(rng: Random) -> str:
    steps = [rng.choice(NARROW), rng.choice(WIDE), NARROW[2], rng.choice(NARROW + WIDE)]
    lines = ['sc = mrlab.dataflow.Context("local[2]")', "pairs = sc.parallelize([(1, 5), (2, 6), (1, 7)])"]
    return "\n".join(
        [*lines, *(f"pairs = pairs.{step}" for step in steps), "pairs.collect()", "run = sc.last_run"]
    )


def generate_word_count_program(rng: Random) -> str:
    halves = [" ".join(rng.choices(["tea", "jam", "egg"], k=5)) for _ in range(2)]
    return f"""
        sc = mrlab.dataflow.Context()
        words = sc.parallelize({halves}, 2).flatMap(str.split)
        words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b).collect()
        run = sc.last_run
    """


def generate_join_program(rng: Random) -> str:
    step = rng.choice(["mapValues(abs)", "map(lambda pair: pair)", "filter(lambda pair: pair[1])"])
    return f"""
        sc = mrlab.dataflow.Context()
        prices = sc.parallelize([(1, 5), (2, 6)]).partitionBy(2).{step}
        stock = sc.parallelize([(1, 9), (2, 4)])
        prices.join(stock, 2).collect()
        run = sc.last_run
    """


rdds = Quiz(
    name="rdds",
    lesson=9,
    title="Laziness, stages and caching",
    questions=[
        Choice(
            "one-program",
            "Counting items and then ranking the counts takes two MapReduce jobs. What does it take in a "
            "dataflow engine?",
            right="One program, with two shuffles in it",
            wrong={
                "One program, with no shuffle at all": "Equal items must still meet, and counts be sorted.",
                "Two programs, with a folder between them": "That is the MapReduce way. Here steps chain.",
            },
            why="Operators follow each other in any order and number, and the engine plans them together.",
        ),
        Choice(
            "actions",
            "Which of these make tasks run?",
            right=["`count()`", "`take(3)`"],
            wrong={
                "`cache()`": "It only asks for partitions to be kept, once something computes them.",
                "`reduceByKey(add)`": "It needs a shuffle, but it returns an RDD, and so only plans one.",
            },
            why="An action returns a value to the driver, or writes files. All else only extends the plan.",
        ),
        Choice(
            "fused",
            "A task runs `lines.map(parse).filter(valid)` on a million lines. How many parsed lines wait "
            "between the two steps?",
            right="Only the one that is on its way through",
            wrong={
                "All of them, in the node's memory": "Narrow steps are fused, so nothing piles up.",
                "All of them, in a temporary file": "Files are written only where a stage ends.",
            },
            why="Within a stage each record goes through every step before the next is read.",
        ),
        Predict(
            "stages",
            "How many stages does this job have?",
            program=generate_chain_program,
            answer=lambda run: len(run.trace.setup.stages),
            wrong={"That is the number of shuffles.": lambda run: len(run.trace.setup.stages) - 1},
            why=(
                "One to begin with, and one more after each shuffle. Narrow steps join the stage that they "
                "are in."
            ),
        ),
        Predict(
            "shuffled",
            "How many records cross the shuffle?",
            program=generate_word_count_program,
            answer=lambda run: run.counters["SHUFFLE_RECORDS"],
            wrong={"`groupByKey` would send all ten. `reduceByKey` adds up first.": lambda run: 10},
            why="Each partition sends one total for each different word that it has.",
        ),
        Number(
            "twice",
            "`clean = lines.map(parse)` has 1,000 lines and no cache. How many times is `parse` called by "
            "`clean.count()` followed by `clean.collect()`?",
            answer=2000,
            wrong={1000: "That needs `cache()`. An RDD is a recipe, and each action follows it afresh."},
            why="Each action computes its whole lineage, back to a cache or a shuffle's output.",
        ),
        Choice(
            "cache",
            "A loop uses a cached RDD ten times. Halfway, one of its partitions is evicted. What happens?",
            right="That partition is computed again",
            wrong={
                "The next action fails with an error": "The RDD still knows how the partition was made.",
                "Later rounds go without its records": "A cache changes the time, and never the answer.",
                "Every partition is computed again": "The others are still in memory.",
            },
            why="A cache saves repeating work for as long as there is room. It is a hint, and no promise.",
        ),
        Choice(
            "skipped",
            "A second action on the result of `reduceByKey` skips the first stage, though nothing was "
            "cached. Why?",
            right="The shuffle's files are still on the nodes' disks",
            wrong={
                "Every RDD is kept in memory by default": "None is, until you call `cache()`.",
                "The driver remembers the last result": "The second stage does run again.",
            },
            why="Spark is not all in memory: it writes shuffles to local disks, and reuses them.",
        ),
        Choice(
            "copies",
            "The driver sets `bad = []`, and a task's function appends each bad record to it. What does the "
            "driver's list hold after the action?",
            right="Nothing",
            wrong={
                "Every bad record": "Each task appended to a copy of its own.",
                "Those of the last task to finish": "No task's copy is sent back.",
            },
            why="To get them, `filter` and `collect`. To count them, use an accumulator.",
        ),
    ],
)

graphs = Quiz(
    name="dataflow",
    lesson=9,
    title="Chained jobs, graphs and edges",
    questions=[
        Choice(
            "costs",
            "Five MapReduce jobs in a chain become one graph. What is saved?",
            right=[
                "Copying temporary results to several nodes",
                "Mappers that only read back what a reducer has just written",
            ],
            wrong={
                "Bringing equal keys together": "Each grouping still needs its shuffle.",
                "All writing to disk": "Blocking shuffles are written to local disks.",
            },
            why="The graph also need not wait for a whole job to end before the next step's mapper starts.",
        ),
        Number(
            "waiting",
            "Nine of a job's ten reducers finish after 2 minutes, and the tenth after 30. For how many "
            "minutes do the nine finished parts lie unread by the next job?",
            answer=28,
            wrong={0: "A job's output appears all at once, when its last task has finished."},
            why="The next job cannot start on any part until all are there, so one straggler holds it up.",
        ),
        Number(
            "replicated",
            "Five jobs run in a chain. Each writes 10 GB, which the filesystem keeps in three copies. How "
            "many GB are written only to be read by the next job?",
            answer=120,
            wrong={
                40: "Each of them is stored three times.",
                150: "The last job's output is the result, and deserves its replicas.",
            },
            why="Four temporary results, three times each. A graph would keep one copy, on local disks.",
        ),
        Choice(
            "start-up",
            "A workflow has thousands of tasks, each with a tenth of a second's work. Why is it so much "
            "quicker on Spark than as Hadoop jobs?",
            right="Its tasks go to processes that are already running",
            wrong={
                "Its shuffles never touch a disk": "They are written to local disks, as Hadoop's are.",
                "It compiles your functions to machine code": "On RDDs it calls them just as they are.",
            },
            why="Launching a process for each task can take far longer than a small task itself.",
        ),
        Choice(
            "no-sort",
            "Two large tables are joined with a hash table in each partition. What must the edges do?",
            right="Repartition both by the key",
            wrong={
                "Repartition both by the key, and sort them": "A sort-merge join needs order. This does not.",
                "Broadcast one of them to every task": "Neither is small enough for every task to hold.",
            },
            why="Equal keys must meet, in any order. MapReduce would sort them whether it helped or not.",
        ),
        Choice(
            "edge",
            "A billion clicks are joined to a table of 200 countries. Which edge should the countries take?",
            right="Broadcast",
            wrong={
                "Repartition without sorting": "Then the billion clicks must be repartitioned as well.",
                "Repartition and sort": "That moves the clicks, and sorts them for nothing.",
            },
            why="Every task gets the small side, and the large side stays where it is.",
        ),
        Predict(
            "join-shuffles",
            "How many shuffles does this job have, counting that of `partitionBy`?",
            program=generate_join_program,
            answer=lambda run: len(run.trace.setup.stages) - 1,
            why=(
                "`stock` must move. `prices` moves again only if a `map` made the planner forget where its "
                "keys are."
            ),
        ),
        Choice(
            "beside",
            "Which consumer can be placed so that none of its input crosses the network?",
            right="A `map` of one cached partition",
            wrong={
                "A `reduceByKey` after a shuffle": "It needs a share from every producer, wherever it runs.",
                "Any, if the scheduler sees the whole graph": "It can be beside only one node's producers.",
            },
            why="It has one producer, and the scheduler knows which node that ran on.",
        ),
    ],
)

pipelining = Quiz(
    name="pipelining",
    lesson=9,
    title="Pipelining",
    questions=[
        Choice(
            "early-start",
            "Where can an operator start on records while the one before it is still making more?",
            right=["Within one of Spark's stages", "Across a pipelined exchange in Flink"],
            wrong={
                "Across one of Spark's shuffles": "Those block: all is written before anything is read.",
                "Between two chained MapReduce jobs": "The second waits for the whole of the first.",
            },
            why="Those two behave like a Unix pipe, and the others like a temporary file.",
        ),
        Choice(
            "sort-waits",
            "In a pipelined region, which operator can pass on nothing until its producers have ended?",
            right="A sort",
            wrong={
                "A filter": "It decides about each record alone.",
                "A repartition": "Each record's key is enough to route it.",
            },
            why="The last record to arrive may be the smallest.",
        ),
        Choice(
            "back-pressure",
            "In a pipelined region, a consumer is far slower than its producer. What happens?",
            right="The producer pauses whenever the queue is full",
            wrong={
                "The queue grows until it holds the whole input": "That would be materialising, in memory.",
                "The oldest batches in the queue are dropped": "The result would be wrong.",
            },
            why="That is back-pressure. The region moves at the pace of its slowest operator.",
        ),
        Choice(
            "region-fails",
            "A consumer in a pipelined region fails. What runs again?",
            right="The whole region, producers too",
            wrong={
                "Only that consumer": "The batches that it had read were never stored.",
                "Only that consumer and its producers": "Other consumers would get their batches twice.",
            },
            why="A blocking exchange is a place to restart from. Pipelining gives that up.",
        ),
    ],
)

"""Lesson 11b's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz
from mrlab.trace import event_kinds


def generate_crash_program(rng: Random) -> str:
    every = rng.choice([3, 4])
    return f"""
        from mrlab import datasets, pregel

        crash = faults.Crash(node=1, after="superstep{every + rng.randint(0, 2)}-1")
        run = pregel.pagerank(
            datasets.web_graph(20, 2), iterations=7, checkpoint_every={every}, cluster=Cluster(faults=[crash])
        )
    """


rounds = Quiz(
    name="rounds",
    lesson=11,
    title="Jobs, rounds and barriers",
    questions=[
        Number(
            "repeated-jobs",
            "A search of 1,000 vertices takes 20 rounds, and only a few vertices change in each. Run as one "
            "MapReduce job for each round, how many vertex records are read in all?",
            answer=20_000,
            wrong={1000: "Pregel reads the graph once. A job remembers nothing of the one before."},
            why="Every job reads and writes the whole graph, however little of it changes.",
        ),
        Choice(
            "actors",
            "Vertices are much like actors: private state, and messages. What does Pregel add?",
            right="Rounds: a message is read in exactly the superstep after the one that sent it",
            wrong={
                "Memory that all vertices share": "There is none. Even an aggregator is a kind of message.",
                "Replies that arrive before the sender goes on": "A reply takes two supersteps, and nobody "
                "blocks.",
            },
            why="The barriers make a run repeatable, and give a moment at which everything can be saved.",
        ),
        Choice(
            "bundles",
            "Why can a worker send its vertices' messages in a few large bundles?",
            right="None of them will be read before the next superstep",
            wrong={
                "A vertex's neighbours are all on one worker": "They are usually spread over all of them.",
                "A combiner leaves one message for each worker": "At best it leaves one for each vertex.",
            },
            why="Vertices never query each other, so nobody is waiting for any one message.",
        ),
        Number(
            "slowest",
            "In each of 10 supersteps, seven workers need 1 second and the eighth needs 5. How many seconds "
            "does the job take?",
            answer=50,
            wrong={15: "That is the average worker's time. The barrier waits for the last."},
            why="No worker starts a superstep until all have finished the one before.",
        ),
    ],
)

at_scale = Quiz(
    name="pregel-at-scale",
    lesson=11,
    title="Recovery, partitioning and cost",
    questions=[
        Choice(
            "checkpoint",
            "What must a checkpoint hold?",
            right=[
                "Each vertex's value, and whether it has halted",
                "The messages that are still unread",
                "The aggregators",
            ],
            wrong={
                "Every message since the job began": "Those that were read have had their effect on the "
                "values."
            },
            why="It must hold all that the next superstep starts from. Values alone would lose the news in "
            "transit.",
        ),
        Predict(
            "back-to",
            "Which is the first superstep that has to be run again?",
            program=generate_crash_program,
            answer=lambda run: run.trace.select(event_kinds.ROLLBACK)[0].detail["superstep"],
            wrong={"That would be so only without checkpoints.": lambda run: 0},
            why="A checkpoint is taken before every so many supersteps, and the job returns to the latest.",
        ),
        Order(
            "rollback",
            "Put the life of a job that loses a node in order.",
            steps=[
                "Every worker saves a checkpoint",
                "A node stops",
                "The loss is noticed",
                "All workers return to the checkpoint",
                "The supersteps since then are repeated",
            ],
            why="The survivors go back too, because the messages that the lost worker needs were not kept.",
        ),
        Choice(
            "interval",
            "Why not take a checkpoint before every superstep?",
            right="Every run would pay for them, and few runs crash",
            wrong={
                "A recovery would have more supersteps to repeat": "It would have the fewest possible.",
                "Messages would be delivered twice": "They are saved with the values, and read once.",
            },
            why="The interval weighs a certain cost against a possible one.",
        ),
        Choice(
            "confined",
            "Confined recovery repeats only the lost worker's supersteps. What does it need?",
            right=[
                "A log of the messages that each worker has sent",
                "A vertex program that gives the same result each time",
            ],
            wrong={
                "A checkpoint before every superstep": "Any interval will do. It decides how long the logs "
                "grow."
            },
            why="The log stands in for the survivors, who have already acted on the lost worker's first "
            "answers.",
        ),
        Number(
            "hash-cut",
            "Vertices are hashed to 10 workers. About what percentage of the edges joins two different "
            "workers?",
            answer=90,
            tolerance=1,
            wrong={
                10: "That is the share that stays on one worker.",
                50: "That would be so for two workers.",
            },
            why="Wherever one end lands, the other joins it one time in ten. More workers cut more edges.",
        ),
        Choice(
            "why-hash",
            "Hashing cuts most edges, and the traffic soon outweighs the graph. Why is it still the default?",
            right="A good cut is hard to find, and many graphs have none",
            wrong={
                "A vertex must know which machine its neighbours are on": "It sends to ids, and never knows.",
                "Another partitioning would give other answers": "It changes only where the work is done.",
            },
            why="Hashing costs nothing, and at least it shares the vertices out evenly.",
        ),
        Choice(
            "cost",
            "A graph fits in one machine's memory, and 16 nodes rank it 8 times as fast as 1 node does. "
            "What follows?",
            right="Nothing yet about whether the cluster beats a good program on one thread",
            wrong={
                "The cluster is the quickest way to rank it": "One node of a cluster still pays for "
                "messages and barriers.",
                "One thread must be quicker": "It often is, but that too has to be measured.",
            },
            why="A system can scale well merely by sharing out its own overhead.",
        ),
    ],
)

"""Lesson 5's quizzes."""

from random import Random

from mrlab.course.lessons.mapreduce_quizzes import generate_word_count_program
from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_crash_program(rng: Random) -> str:
    nodes, waves, node = rng.choice([2, 3]), rng.choice([2, 3]), rng.randrange(2)
    return (
        f"crash = faults.Crash(after='map-{nodes * (waves - 1) + node}')  # the node that ran it\n"
        f"cluster = Cluster(nodes={nodes}, speculation=False, faults=[crash])\n"
        f"pairs = [('tea', 1)] * {nodes * waves}\n"
        f"run = mapreduce.run(pairs, lambda pair: [pair], splits={nodes * waves}, reducers=1, "
        f"cluster=cluster)"
    )


def generate_preemption_program(rng: Random) -> str:
    cluster = "cluster=Cluster(speculation=False, faults=[faults.Preempt('map-0', progress=0.5)])"
    return generate_word_count_program(
        rng, f"splits=1,\n{' ' * 20}{cluster}", lines=rng.choice([2, 4]), words=rng.randint(2, 4)
    )


stragglers = Quiz(
    name="stragglers",
    lesson=5,
    title="Slow tasks and dead nodes",
    questions=[
        Choice(
            "backup",
            "One task lags far behind the rest. In which case will a backup attempt help?",
            right="Its node has a failing disk",
            wrong={
                "It has ten times as many records as the others": "The backup gets the same records, later.",
                "Its code loops for ever on one of its records": (
                    "The backup runs the same code on that record."
                ),
                "Every slot of the cluster is in use": "Then a backup has nowhere to run.",
            },
            why="A backup changes the machine and nothing else, so it cures only what the machine caused.",
        ),
        Predict(
            "maps-again",
            "The maps are equally long, and a node runs one at a time. How many maps have to run a "
            "second time?",
            program=generate_crash_program,
            answer=lambda run: run.counters["TOTAL_LAUNCHED_MAPS"] - run.trace.setup.stages["map"],
            wrong={
                "Finished maps are not safe: their output was on that node's disk.": lambda run: 0,
                "The node's earlier maps had their output on the same disk.": lambda run: 1,
            },
            why="Every map that the node had finished, since no reducer had fetched from it yet.",
        ),
        Choice(
            "lost",
            "A node crashes while reducers are still fetching. Which of its work has to be done again?",
            right=["A map that it was running", "A map that it had finished, which a reducer still needs"],
            wrong={
                "A reducer that it had finished": "That output is in the replicated filesystem already.",
                "Writing the input blocks that it held": "Other nodes have replicas of those.",
            },
            why="What lived only on that node is lost: running attempts, and maps' output.",
        ),
        Number(
            "attempts",
            "A task is preempted twice. After that its code raises an error in every attempt. "
            "How many attempts has it made when the job fails?",
            answer=6,
            wrong={4: "Four failures end the job, but being killed is not held against a task."},
            hint="Kills and failures are counted apart.",
            why="Two kills, which do not count, and then four failures.",
        ),
    ],
)

retries = Quiz(
    name="retries",
    lesson=5,
    title="Retries, commits and preemption",
    questions=[
        Predict(
            "counted-once",
            "The map is killed halfway, and runs again. What do the counts in the output add up to?",
            program=generate_preemption_program,
            answer=lambda run: sum(count for _, count in run.output),
            wrong={
                "The mapper did yield that many, but the killed attempt's pairs were thrown away.": (
                    lambda run: 1.5 * sum(count for _, count in run.output)
                )
            },
            why="The number of words. Only one attempt of each task counts.",
        ),
        Choice(
            "guarantees",
            "A task sends an email for each record, and is run again if it is killed. Which of these hold?",
            right=["Each email is sent at least once", "Each record's output is committed exactly once"],
            wrong={
                "Each email is sent at most once": (
                    "That would take never trying again, and then some might not be sent."
                ),
                "Each record is processed exactly once": (
                    "The code may run many times. Only one attempt's output is kept."
                ),
            },
            why="Retrying risks duplicates, and not retrying risks gaps. Only the commit escapes both.",
        ),
        Choice(
            "safe-retry",
            "What must be true, for a retried task to leave the job's answer just as it would have been?",
            right=[
                "Its input has not changed",
                "The lost attempt's output is thrown away",
                "Its code is deterministic",
            ],
            wrong={
                "It runs on the same node as before": "That node may be dead, and any other will do.",
            },
            why="The framework sees to the input and the output. Determinism is up to you.",
        ),
        Order(
            "commit",
            "How does a job's output come to be?",
            steps=[
                "An attempt writes to a private file",
                "It is the first of its task to finish, and is accepted",
                "The last of the other tasks is accepted too",
                "A reader finds `_SUCCESS`",
            ],
            why="Nothing counts until it is whole, so a dead attempt leaves nothing to clean up after.",
        ),
        Choice(
            "idempotent",
            "Which of these can a task safely do to the outside world, given that it may run twice?",
            right=["Set order 17's state to “paid”", "Write the same bytes to a file named for order 17"],
            wrong={
                "Add 5 to the balance of order 17's customer": "A second attempt adds another 5.",
                "Send an email, but only in the first attempt": (
                    "If that attempt dies early, none is ever sent."
                ),
            },
            why="Doing them again changes nothing. They are idempotent.",
        ),
        Number(
            "risk",
            "Each task has a 1% chance of being preempted. In what percentage of runs does a job "
            "of 200 tasks "
            "lose at least one? A whole number will do.",
            answer=100 * (1 - 0.99**200),
            tolerance=1,
            wrong={
                200: "Chances do not add up like that. Start from the chance that no task is hit.",
                100 * 0.99**200: "That is how often no task at all is hit.",
            },
            hint="All 200 have to be lucky for the job to be untouched.",
            why="`1 - 0.99**200` is 87%. Starting the whole job again would hardly ever get it done.",
        ),
        Choice(
            "why-task-retry",
            "Suppose that machines never broke. Would a cluster that lends out its services' idle "
            "capacity still need to retry single tasks?",
            right="Yes: most large jobs would still lose a task to preemption",
            wrong={
                "No: starting the whole job again would do": (
                    "The new start is just as likely to lose a task."
                ),
                "No: preemption waits until a task has finished": (
                    "The service needs its capacity back at once."
                ),
            },
            why="At 5% an hour, 100 ten-minute tasks lose at least one in 57% of runs, with no fault in "
            "any machine.",
        ),
        Choice(
            "why-preempt",
            "Why would a company let its batch tasks be killed at any moment?",
            right="They can then use capacity that services reserve and leave idle",
            wrong={
                "It finds faulty machines before the services run into them": "Preemption says "
                "nothing about a "
                "machine's health. It is the scheduler's own decision.",
                "A task that is started again runs faster the second time": "It starts from nothing.",
                "It stops any one task from holding up the rest of its job": "That is what backups are for.",
            },
            why="Capacity can be lent out only if it can be taken back at once, and cheap "
            "retries allow that.",
        ),
    ],
)

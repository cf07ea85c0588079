"""Lesson 6's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz
from mrlab.trace.run import Run


def generate_join_program(rng: Random, how: str) -> str:
    left = ["a", "a", *rng.choices("abc", k=rng.randint(1, 3)), "d"]
    right = ["a", "a", *rng.sample("bce", 2)]
    return (
        f"left = {[(key, n) for n, key in enumerate(left)]}\n"
        f"right = {list(zip(right, 'wxyz', strict=True))}\n"
        f"run = mrlab.joins.run(left, right, how={how!r})"
    )


def generate_sessions_program(rng: Random) -> str:
    times = rng.sample(range(0, 130, 5), 6)
    return f"events = [('ann', (time, '/')) for time in {times}]\nrun = mrlab.joins.sessions(events, gap=20)"


def count_matched_rows(run: Run) -> int:
    return sum(None not in pair for _, pair in run)


reduce_side = Quiz(
    name="reduce-side-joins",
    lesson=6,
    title="Joins in the reducer",
    questions=[
        Choice(
            "full-scan",
            "MapReduce has no index, and reads all of its input. For which question is that a good bargain?",
            right="The average age of the readers of each page",
            wrong={
                "The age of user 4711": "An index would read one record, and the scan reads them all.",
                "Whether one given order has been paid": (
                    "That is one record, and somebody is waiting for it."
                ),
            },
            why="When most of the records are needed, reading them in order beats seeking each one.",
        ),
        Choice(
            "no-lookups",
            "Why does a batch job not ask the users database about each click as it goes?",
            right=[
                "Each question waits for a round trip over the network",
                "Thousands of tasks asking at once could swamp the database",
                "The database may change, so that a retry gives another answer",
            ],
            wrong={"A mapper cannot open a connection": "It is ordinary code, and can. It is only unwise."},
            why="So the job takes a copy of the table, and brings related records together by sorting.",
        ),
        Choice(
            "address",
            "How does a mapper get a click to the machine that will have that user's profile?",
            right="It yields the click with the user as its key",
            wrong={
                "It asks the NameNode where the profile is": (
                    "The NameNode knows of blocks, and nothing of what is in them."
                ),
                "It opens a connection to that reducer, and retries if need be": (
                    "Moving data, and coping with failures, is the framework's work."
                ),
            },
            why="The key is an address. The profile is sent to the same one, and the two meet there.",
        ),
        Number(
            "price",
            "A sort-merge join gets 1,000 clicks and 50 profiles. Only 200 of the clicks have a "
            "profile. How many records are shuffled?",
            answer=1050,
            wrong={
                200: "Nobody knows which records match until they have met.",
                1000: "The profiles have to travel too.",
            },
            why="All of both sides. That is the price of assuming nothing about them.",
        ),
        Predict(
            "inner-size",
            "How many records does this join give?",
            program=lambda rng: generate_join_program(rng, "inner"),
            answer=lambda run: len(run.output),
            wrong={
                "Keys repeat on the right too, and each left row is paired with each right row of its key.": (
                    lambda run: len({left for _, (left, _right) in run})
                )
            },
            why="For each key, the number of left rows times the number of right rows.",
        ),
        Predict(
            "full-size",
            "And how many does this one give?",
            program=lambda rng: generate_join_program(rng, "full"),
            answer=lambda run: len(run.output),
            wrong={
                "That is the inner join. A full join also keeps each row that has no partner.": (
                    count_matched_rows
                )
            },
            why="The matches, and one more record for each row of either side that has none.",
        ),
        Choice(
            "secondary-sort",
            "The key is `(user, time)`, and each user's clicks must reach one call of the reducer, in order. "
            "What looks at the user alone?",
            right=["The partitioner", "The grouping"],
            wrong={"The sort": "The sort must see the time, or the clicks would not be in order."},
            why="Partition and group by the user; sort by the whole key.",
        ),
        Choice(
            "profile-first",
            "What does a join's reducer gain if the profile is sure to come before the clicks?",
            right="It holds only the profile, however many clicks there are",
            wrong={
                "Fewer records are shuffled": "Every record of both sides is still shuffled.",
                "The maps need not sort": "It is their sort that puts the profile first.",
            },
            why="Otherwise it must keep every click that comes before the profile does.",
        ),
    ],
)

grouping = Quiz(
    name="grouping",
    lesson=6,
    title="Grouping and sorting",
    questions=[
        Number(
            "by-age",
            "Clicks are `(user, page)` and profiles are `(user, age)`. With reduce-side joins, how "
            "many jobs does it take to count each page's views by age?",
            answer=2,
            wrong={
                1: "A job groups by one key, and the count needs another key than the join.",
            },
            why="One groups by user, to join. The next groups by page and age, to count: a GROUP BY.",
        ),
        Predict(
            "sessions",
            "A session ends when more than 20 seconds pass. How many sessions are there?",
            program=generate_sessions_program,
            answer=lambda run: len(run.output),
            why="Sort the times, count the gaps of more than 20, and add one.",
        ),
        Choice(
            "funnel",
            "An A/B test asks how many visits got from the basket to the checkout under each design. "
            "Why does that need a shuffle?",
            right="One visit's clicks are scattered over many servers' logs",
            wrong={
                "The two designs' clicks must go to different reducers": (
                    "They may share one. It is each user's clicks that must meet."
                ),
                "A mapper cannot tell which page a click was for": (
                    "It can, but it cannot see what the same user did next."
                ),
            },
            why="Group by user and sort by time, and each visit can be followed down the funnel.",
        ),
        Number(
            "top-k",
            "40 maps read a million records each, and you want the top 5. If each map sends only what could "
            "matter, how many records does the one reducer get?",
            answer=200,
            wrong={40: "All five winners might be in one map.", 5: "No map knows what the others have."},
            why="Each map's own top 5: a record that is sixth in its own split cannot be fifth overall.",
        ),
        Order(
            "total-order",
            "Put the steps of a total-order sort in order.",
            steps=[
                "Sample the keys",
                "Choose a range for each reducer",
                "Send each record to its range",
                "Read the parts one after another",
            ],
            why="Each part is sorted by the shuffle, and the ranges put the parts in order.",
        ),
    ],
)

workflows = Quiz(
    name="workflows",
    lesson=6,
    title="Workflows",
    questions=[
        Choice(
            "ranking",
            "A second job reads lines of `page<TAB>count`, and its first five records are to be the "
            "top five. What does it need?",
            right=[
                "The count as its key, as a number",
                "Keys in descending order",
                "A single reducer, or ranges of keys",
            ],
            wrong={
                "The page as its key": "Then the shuffle would sort by page again.",
            },
            why="The shuffle sorts only keys, only upwards unless told otherwise, and only within each "
            "reducer.",
        ),
        Choice(
            "joined-by",
            "What connects one MapReduce job to the next?",
            right="The second reads the folder that the first wrote",
            wrong={
                "The first job's reducers send pairs to the second's maps": "The second has not started yet.",
                "The first job calls the second": "Neither knows that the other exists.",
            },
            why="To the framework they are separate jobs. A scheduler such as Airflow knows the graph.",
        ),
        Choice(
            "complete",
            "When may a step start to read a folder that another writes?",
            right="When the folder has its `_SUCCESS` file",
            wrong={
                "When its first part file appears": "Other parts may be missing, and the job may yet fail.",
                "When the earlier job's maps have finished": "Its reducers have written nothing yet.",
            },
            why="Only the output of a job that has succeeded as a whole is valid.",
        ),
        Number(
            "affected",
            "B and C both read A's output. D reads B's and C's, and E reads only C's. You fix a bug in B. "
            "How many steps must run?",
            answer=2,
            wrong={1: "D was made from B's wrong output.", 5: "A, C and E never saw anything that B made."},
            why="B, and D because its input has changed.",
        ),
        Choice(
            "undo",
            "Last night's release wrote nonsense. What makes it quick to undo?",
            right=["Jobs never change their input", "The earlier output was kept"],
            wrong={"Tasks are retried when they fail": "Nothing failed. The code did just what it said."},
            why="Put the old folder back now, and run the mended code on the same input later.",
        ),
    ],
)

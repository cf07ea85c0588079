"""Lesson 2's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_word_count_program(rng: Random, options: str, lines: int = 2, words: int = 4) -> str:
    text = [" ".join(rng.choices(["tea", "jam", "egg", "fig"], k=words)) for _ in range(lines)]
    return (
        "def mapper(line):\n    for word in line.split():\n        yield word, 1\n\n"
        "def add(word, counts):\n    yield word, sum(counts)\n\n"
        f"lines = {text!r}\nrun = mapreduce.run(lines, mapper, add, {options})"
    )


five_steps = Quiz(
    name="five-steps",
    lesson=2,
    title="The five steps",
    questions=[
        Order(
            "steps",
            "Put the life of a word in order.",
            steps=[
                "Its line is assigned to a split",
                "The mapper yields it with a 1",
                "The combiner adds it to its twins on that machine",
                "A reducer's node fetches it",
                "The reducer yields its total",
            ],
            why="Split, map, combine, shuffle, reduce. Only in the fourth does it leave its task.",
        ),
        Choice(
            "any-number",
            "A mapper is called on one record. How many pairs may it yield?",
            right="Any number, including none",
            wrong={
                "Exactly one": "Word count yields one for each word of the line.",
                "At least one": "A mapper filters by yielding nothing.",
            },
            why="One call for each record, and as many pairs as that record calls for.",
        ),
        Choice(
            "who-sorts",
            "A reducer meets its keys in order. Where were the pairs sorted?",
            right="Each map sorted its own, and the reducer merged them",
            wrong={
                "The reducer fetched them all, and then sorted them": (
                    "What it fetches is in order already."
                ),
                "One machine sorted all of them for everybody": (
                    "They would not fit, and the rest would wait for it."
                ),
            },
            why="The sorting is shared among the maps, and merging sorted lists is cheap.",
        ),
        Choice(
            "why-shuffle",
            "What does the shuffle promise?",
            right="All the values of one key reach the same reducer",
            wrong={
                "Every reducer gets the same number of pairs": "A key cannot be divided, so a "
                "common key makes "
                "its reducer busier than the rest.",
                "Every key has a reducer to itself": "There are usually far more keys than "
                "reducers. One reduce "
                "task handles many, one after another.",
                "A key's values arrive in the order of the input": "They arrive in whatever order the maps' "
                "outputs are fetched.",
            },
            why="The key is an address: that is how counts made on different machines get to meet.",
        ),
        Predict(
            "pairs-shuffled",
            "Each line goes to a map of its own. How many pairs cross to the reducers?",
            program=lambda rng: generate_word_count_program(rng, "combiner=add, splits=2"),
            answer=lambda run: run.counters["REDUCE_INPUT_RECORDS"],
            wrong={
                "You counted what the mappers yield, before the combiner.": lambda run: len(
                    run.records("map")
                ),
                "A combiner sees only its own map's pairs, so a word in both lines is sent twice.": (
                    lambda run: len(run.output)
                ),
            },
            why="Each map sends one pair for each different word in its own line.",
        ),
        Predict(
            "reducer-calls",
            "There is no combiner this time. How many times is `add` called, in all?",
            program=lambda rng: generate_word_count_program(rng, "splits=3, reducers=2", lines=3, words=2),
            answer=lambda run: run.counters["REDUCE_INPUT_GROUPS"],
            wrong={
                "You counted pairs. One call gets all the values of a key.": lambda run: len(
                    run.records("map")
                ),
                "You counted reduce tasks. Each calls `add` once for each key.": lambda run: len(run.parts),
            },
            why="Once for each different key, however many tasks there are.",
        ),
    ],
)

rules = Quiz(
    name="mapreduce-rules",
    lesson=2,
    title="The rules of the road",
    questions=[
        Choice(
            "sorted",
            "A job has three reducers and the default partitioner. What can you rely on?",
            right=["Each part is sorted by key", "No key appears in two parts"],
            wrong={
                "The parts, end to end, are sorted by key": (
                    "Hashing scatters neighbouring keys over all parts."
                ),
                "The parts are equally long": "The hash spreads keys only roughly evenly.",
            },
            why="A key has one reducer, and each reducer meets its own keys in order.",
        ),
        Choice(
            "how-many-tasks",
            "Tomorrow's input is ten times as large, and you change no setting on your Hadoop job. "
            "What grows?",
            right="The number of map tasks",
            wrong={
                "The number of reduce tasks": "That is a setting, whatever the input's size.",
                "The memory that each map task needs": (
                    "A map streams through its split, a record at a time."
                ),
            },
            why="More input makes more splits. Reducers are as many as you ask for.",
        ),
        Choice(
            "value-order",
            "A reducer takes the last of a user's values to be the latest page that they saw. Is that right?",
            right="No: the values come in no promised order",
            wrong={
                "Yes, if the log was in order of time": (
                    "Several maps read the log, and any may be fetched first."
                ),
                "Yes, because the shuffle sorts": "It sorts the keys, and not the values.",
            },
            why="Put the time in the value, and take the greatest.",
        ),
        Choice(
            "global-counter",
            "A mapper does `total += 1` on a global variable for each of 1,000 records, in four map tasks. "
            "`total` was 0. What is it in your notebook afterwards?",
            right="0",
            wrong={
                "1,000": "That would need all four tasks to share your variable, across machines.",
                "250": "Each task's own copy ends at about 250, but no copy is ever sent back.",
                "It differs from run to run": (
                    "That happens when threads share a variable. Tasks share nothing."
                ),
            },
            why="Each task changed a copy. Results leave a task only by being yielded.",
        ),
        Number(
            "second-pass",
            "A reducer's `values` are 3, 4 and 5. It computes `sum(values) + sum(values)`. What does it get?",
            answer=12,
            wrong={24: "That takes a list. These values stream past once, and then they are gone."},
            hint="What is left for the second `sum`?",
            why="The second `sum` finds nothing and gives 0, with no error to warn you.",
        ),
        Choice(
            "choose-a-key",
            "Records are `(buyer, shop, price)`. You want each shop's takings. What should the mapper yield?",
            right="`shop, price`",
            wrong={
                "`buyer, price`": "That brings together one buyer's purchases, from every shop.",
                "`(buyer, shop), price`": "That gives a total for each buyer in each shop. They never meet.",
                "`price, shop`": "That brings together the shops that happened to charge the same.",
            },
            why="Ask which records have to meet. What they have in common is the key.",
        ),
    ],
)

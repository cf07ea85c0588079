"""Lesson 3's quizzes."""

from mrlab.course.lessons.mapreduce_quizzes import generate_word_count_program
from mrlab.course.questions import Choice, Number, Order, Predict, Quiz

shuffle = Quiz(
    name="shuffle",
    lesson=3,
    title="Spills, merges and fetches",
    questions=[
        Choice(
            "why-sort",
            "Why does the shuffle group pairs by sorting them, and not with a dictionary?",
            right="Sorted runs can be merged from disk, in very little memory",
            wrong={
                "Sorting takes fewer steps than looking up a key": "While the keys fit in memory, "
                "the dictionary "
                "is the quicker of the two.",
                "A dictionary cannot hold several values for one key": "It can, in a list. The "
                "trouble is that "
                "all of it has to fit in memory.",
                "The job's whole output has to come out in order": "It does not: only each part is sorted.",
            },
            why="A merge holds one item from each run, so the data may be as large as the disk.",
        ),
        Order(
            "path",
            "A map fills its buffer several times. In what order do these happen to one of its pairs?",
            steps=[
                "It waits in the buffer",
                "It is written in a spill",
                "It is merged into the map's one file",
                "It is fetched by its reducer",
                "It is merged with other maps' pairs",
            ],
            why="Maps sort and merge their own pairs. Reducers only fetch and merge.",
        ),
        Predict(
            "spills",
            "How many spills does the one map write?",
            program=lambda rng: generate_word_count_program(
                rng, f"splits=1, buffer_records={rng.choice([4, 6, 7])}", lines=3, words=rng.choice([3, 5])
            ),
            answer=lambda run: len(run.trace.select("spill")),
            wrong={
                "What is left in the buffer at the end is spilled too.": (
                    lambda run: len(run.trace.select("spill")) - 1
                )
            },
            why="One each time that the buffer fills, and one more for what is left at the end.",
        ),
        Number(
            "passes",
            "A map has 100 spills, and merges ten files at a time until one is left. Counting the "
            "spill, how many times is each pair written?",
            answer=3,
            wrong={
                2: "One round of merges still leaves ten files.",
                11: "That is the number of merges, and a pair takes part in only two of them.",
            },
            why="In a spill, in one of ten larger files, and in the last. Ten times the spills would add "
            "one more.",
        ),
        Number(
            "fetches",
            "A job has 200 maps and 30 reducers. How many fetches does its shuffle make?",
            answer=6000,
            wrong={
                230: "Not one for each task, but one for each pair of a map and a reducer.",
                200: "A map's file has a stretch for every reducer, and each is fetched separately.",
                30: "A reducer's keys may be in any map's output, so it has to visit them all.",
            },
            hint="Who has to talk to whom?",
            why="Every reducer fetches from every map: 200 times 30.",
        ),
        Choice(
            "barrier",
            "All the maps but one have finished. Why can no reducer be called yet?",
            right="The last map may hold another value for any key",
            wrong={
                "The finished maps' files cannot be read until then": (
                    "They can, and Hadoop starts copying them."
                ),
                "The number of reducers is not known until then": "It is fixed before the first map starts, "
                "since the partitioner needs it.",
                "The last map has to sort the other maps' pairs": "Each map sorts only its own.",
            },
            why="A reducer is promised all of a key's values, so the slowest map holds everybody up.",
        ),
    ],
)

combiners = Quiz(
    name="combiners",
    lesson=3,
    title="Partitioners and combiners",
    questions=[
        Choice(
            "ranges",
            "The parts must be in order end to end, and about equally large. You know nothing of the "
            "keys. Which partitioner will do?",
            right="Ranges that are cut from a sample of the keys",
            wrong={
                "A hash of the key": "The parts would be even, but neighbouring keys would be scattered.",
                "An equal stretch of the alphabet for each reducer": (
                    "They would be in order, but some letters are far commoner."
                ),
            },
            why="Ranges keep the order, and the sample says where to cut them.",
        ),
        Choice(
            "how-often",
            "How many times may the framework run the combiner over a given pair's value?",
            right="Never, once or several times",
            wrong={
                "Exactly once, at the end of its map": (
                    "It runs on each spill, and may run again in a merge."
                ),
                "At least once": "The framework is free to skip it.",
            },
            why="It is only a saving, so the answer has to be the same in every case.",
        ),
        Choice(
            "safe",
            "Which of these reducers can also serve, unchanged, as the job's combiner?",
            right=["The sum of the values", "The greatest value"],
            wrong={
                "The mean of the values": "A mean of means forgets how many values each one stood for.",
                "How many values there are": "The reducer would then count the partial counts, not add them.",
                "The sum, if it is at least 100": (
                    "A map may drop a share of 60 that, with others, was enough."
                ),
            },
            why="Their answers do not depend on how the values are grouped, or on how often they "
            "are applied.",
        ),
        Predict(
            "small-buffer",
            "The map spills twice, which is too few for the combiner to run again in the merge. "
            "How many pairs are shuffled?",
            program=lambda rng: generate_word_count_program(
                rng, "combiner=add, splits=1, buffer_records=5", words=5
            ),
            answer=lambda run: run.counters["REDUCE_INPUT_RECORDS"],
            wrong={
                "The combiner sees one spill at a time, so a word in both is sent twice.": (
                    lambda run: len(run.output)
                ),
                "You counted what the mapper yields, before the combiner.": lambda run: len(
                    run.records("map")
                ),
            },
            why="Each spill keeps one pair for each of its own different words.",
        ),
        Number(
            "mean-of-means",
            "One map reads 2, 4 and 6 for a key, and another reads 20. A reducer that averages is "
            "also used as "
            "the combiner, once in each map. What does the job report?",
            answer=12,
            wrong={8: "That is the true mean. But the reducer gets only two values, one from each combiner."},
            hint="Work out what each map sends.",
            why="The maps send 4 and 20. The true mean is 8, and nothing warns you.",
        ),
        Choice(
            "hot-key",
            "A third of all pairs have the same key, and there is no combiner. What will even out "
            "the reducers?",
            right="No partitioner and no number of reducers will",
            wrong={
                "A better hash function": "Any function of the key sends all of that key to one place.",
                "Ten times as many reducers": "The others get less to do, and that one still gets its third.",
                "Key ranges chosen from a sample": "Ranges are cut between keys, and never inside one.",
            },
            why="A key is never divided. The program has to change: combine first, or use more keys.",
        ),
    ],
)

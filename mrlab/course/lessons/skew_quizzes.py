"""Lesson 7's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Predict, Quiz


def generate_broadcast_program(rng: Random) -> str:
    return (
        f"clicks = [(n % 5, '/') for n in range({rng.choice([40, 60, 80])})]\n"
        f"users = [(n, 'name') for n in range({rng.randint(5, 9)})]\n"
        f"run = mrlab.joins.run(clicks, users, 'broadcast_hash', splits={rng.randint(3, 6)})"
    )


def generate_sharded_program(rng: Random) -> str:
    return (
        f"likes = [('star', n) for n in range({rng.choice([20, 30, 40])})]\n"
        "profiles = [('star', 'Star'), ('ann', 'Ann'), ('bo', 'Bo')]\n"
        f"run = mrlab.joins.run(likes, profiles, 'sharded', hot_keys=['star'], reducers={rng.randint(3, 6)})"
    )


map_side = Quiz(
    name="map-side-joins",
    lesson=7,
    title="Joins with no shuffle",
    questions=[
        Choice(
            "no-shuffle",
            "What does a map-side join leave out?",
            right=["The sort", "The shuffle", "The reducers"],
            wrong={
                "Reading all of the large side": (
                    "Each map still scans its split, and writes one part of the output."
                ),
            },
            why="Each map has all that its rows could match, which takes some knowledge of the inputs.",
        ),
        Predict(
            "copies",
            "How many rows of `users` are loaded into hash tables, over all the maps?",
            program=generate_broadcast_program,
            answer=lambda run: run.counters["JOIN_COPIED_RECORDS"],
            wrong={"Every map needs all of them.": lambda run: run.counters["JOIN_RIGHT_RECORDS"]},
            why="Any click may be in any split, so every map loads the whole table.",
        ),
        Choice(
            "too-big",
            "When is a broadcast hash join a poor choice?",
            right=[
                "The small side does not fit in a map's memory",
                "A copy for each map comes to more than both sides together",
            ],
            wrong={
                "The large side is not sorted": "A hash table is asked in any order.",
                "The large side has a hot key": (
                    "Its rows stay in their splits, so no task gets more than its share."
                ),
            },
            why="Every map loads the whole small side, so that has to be really small.",
        ),
        Choice(
            "outer",
            "The right side is broadcast. Which joins can the maps give?",
            right=["Inner", "Left outer"],
            wrong={
                "Right outer": "A right row that has no partner in this split may have one in another.",
                "Full outer": "No one map knows which right rows have no partner anywhere.",
            },
            why="A left row is at one map, which has all that it could match. A right row is at every map.",
        ),
        Choice(
            "alike",
            "What must two sides have in common for a partitioned hash join?",
            right=["The key that they were bucketed by", "The hash function", "Bucket counts that match"],
            wrong={
                "The order within each bucket": "A hash table needs no order. A merge join does.",
                "The number of rows": "Any sizes will do, if each right bucket fits in memory.",
            },
            why="Then equal keys are in matching buckets. (To Hive, a multiple of the count matches too.)",
        ),
        Choice(
            "metadata",
            "Two folders each hold eight parts. How can an engine know that it may join part 3 with "
            "part 3 alone?",
            right="From a record of how each was partitioned, kept beside the data",
            wrong={
                "From their having equally many parts": (
                    "They may have been cut by other keys, or by other hashes."
                ),
                "By trying it, and seeing whether it fails": (
                    "It would not fail. It would lose matches in silence."
                ),
            },
            why="The join relies on what earlier jobs did, so they have to leave that as metadata.",
        ),
        Choice(
            "choose",
            "Both sides are far larger than memory, and so is each bucket. They were bucketed alike and "
            "sorted last night. Which join is cheapest?",
            right="`map_merge`",
            wrong={
                "`sort_merge`": "It works, but repeats last night's shuffle and sort.",
                "`partitioned_hash`": "It must hold a whole bucket in memory.",
                "`broadcast_hash`": "It must hold a whole side in memory.",
            },
            why="It reads both buckets once, in step, and holds only one key's rows.",
        ),
        Choice(
            "index",
            "The small side is a little too big for a hash table, and the large side is not bucketed. "
            "What still avoids a shuffle?",
            right="A read-only index of the small side on each map's disk",
            wrong={
                "More maps": "Each of them would still need the whole small side.",
                "A combiner": "A combiner shrinks a shuffle, and is no use without one.",
            },
            why="The pages that are used often stay in the operating system's cache, and the rest on disk.",
        ),
    ],
)

skew = Quiz(
    name="skew",
    lesson=7,
    title="Hot keys",
    questions=[
        Number(
            "more-reducers",
            "One key has 40% of the records. With 1,000 reducers and a plain join, at least what percentage "
            "does the busiest get?",
            answer=40,
            wrong={0.1: "That is a fair share, but all of one key's records go to one reducer."},
            why="No partitioner may divide a key, so more reducers only make the others idler.",
        ),
        Predict(
            "shuffled",
            "How many rows are shuffled, from both sides together?",
            program=generate_sharded_program,
            answer=lambda run: run.counters["REDUCE_INPUT_RECORDS"],
            wrong={
                "The star's profile has to be at every reducer that may get one of the likes.": (
                    lambda run: run.counters["JOIN_LEFT_RECORDS"] + run.counters["JOIN_RIGHT_RECORDS"]
                )
            },
            why="Each like once, Ann and Bo once, and the star's profile once for each reducer.",
        ),
        Choice(
            "backup",
            "The reducer with the hot key lags, and a backup of it starts on a healthy node. What happens?",
            right="The backup has just as much to do, and starts later",
            wrong={
                "The two share the key's records": "A backup repeats a whole task.",
                "The backup wins, because its node is healthy": "So is the first. The data is to blame.",
            },
            why="Backups cure slow machines, and not heavy keys.",
        ),
        Choice(
            "finding",
            "Which of these find out for themselves which keys are hot?",
            right=["`skewed`", "`hot_split`"],
            wrong={
                "`sharded`": "It takes no sample. You name the keys, or it spreads all of them.",
                "`partitioned_hash`": "A hot key is all in one bucket, so it suffers as `sort_merge` does.",
            },
            why="They pay for a sampling pass, unless you name the keys.",
        ),
        Choice(
            "salt",
            "A skewed join deals a hot key's clicks out over five reducers. What must happen to that "
            "key's profile?",
            right="It is copied to all five",
            wrong={
                "It goes to one of the five, at random": (
                    "The clicks at the other four would find no partner."
                ),
                "It is copied to every map": "The matching happens in the reducers.",
            },
            why="Split one side and copy the other, and every pair still meets exactly once.",
        ),
        Choice(
            "hot-split",
            "What does `hot_split`, after Hive, do with the rows of a hot key?",
            right="It keeps them out of the shuffle, and joins them map-side",
            wrong={
                "It gives them a reducer of their own": "That reducer would still have all of them.",
                "It joins only a sample of them": "The sample only finds the key. No row is dropped.",
            },
            why="The other side has few rows for the hot keys, so those can be broadcast.",
        ),
        Choice(
            "two-stage",
            "A hot key's values are scattered at random, and each share is reduced to a number or two. "
            "Which results can a second stage still get exactly?",
            right=["The sum", "The maximum", "The mean"],
            wrong={
                "The median": "The medians of the shares do not decide the median of the whole.",
                "The number of different values": "A value in several shares is counted in each.",
            },
            why="Partial results must merge, as a combiner's do. For the mean, keep a total and a count.",
        ),
    ],
)

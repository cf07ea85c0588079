"""Lesson 8's quizzes."""

from random import Random

from mrlab.course.lessons.serving_exercises import TERMS
from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_index_program(rng: Random, options: str = "") -> str:
    documents = [(name, " ".join(rng.choices(TERMS, k=4))) for name in range(1, rng.randint(3, 4))]
    return f"""
        def mapper(document):
            name, text = document
            for term in sorted(set(text.split())):
                yield term, name

        def reducer(term, names):
            yield term, sorted(names)

        documents = {documents}
        run = mapreduce.run(documents, mapper, reducer{options})
        """


indexes = Quiz(
    name="indexes",
    lesson=8,
    title="Search indexes",
    questions=[
        Choice(
            "derived",
            "What does a large batch workflow most often produce?",
            right="Files that another program will query, such as an index or a model",
            wrong={
                "A report for a manager to read": "That happens, but most output is read by programs.",
                "Changes to the records that it read": "A job leaves its input as it was.",
            },
            why="The output is derived data: built in one go, only read afterwards, and possible to build "
            "again.",
        ),
        Predict(
            "postings",
            "How many postings does this index hold, in all its lists together?",
            program=generate_index_program,
            answer=lambda run: sum(len(names) for _, names in run.output),
            wrong={
                "That is the number of terms, and a term may be in several documents.": lambda run: len(
                    run.output
                )
            },
            why="There is one posting for each different term of each document.",
        ),
        Number(
            "by-document",
            "An index has one segment, partitioned by document into 8 parts. How many parts must a search "
            "for one word ask?",
            answer=8,
            wrong={1: "That would be so if it were partitioned by term."},
            why="Any part may hold a document with that word. In return, a document's terms all lie "
            "in one part.",
        ),
        Choice(
            "delete",
            "A document is deleted from an index that grows by segments. What happens on disk at "
            "that moment?",
            right="It is marked as dead, and its postings stay where they are",
            wrong={
                "Its postings are cut out of the segment's files": "A segment is never changed.",
                "The whole index is built again": "That is the other strategy: simple, but dear for "
                "one document.",
            },
            why="Searches skip it from now on, and the next merge leaves it out.",
        ),
        Choice(
            "rebuild",
            "A few of a million documents change each day. What speaks for rebuilding the whole index "
            "all the same?",
            right="It is simple: the index depends on today's documents and nothing else",
            wrong={
                "It does less work than adding a segment": "It reads a million documents, to change a few.",
                "Segments would give other search results": (
                    "They give the same. There is just more to keep track of."
                ),
            },
            why="Rebuilding spends machine time, and spares you dead documents and merges.",
        ),
    ],
)

batch_outputs = Quiz(
    name="batch-outputs",
    lesson=8,
    title="Stores and releases",
    questions=[
        Choice(
            "harms",
            "Reducers insert their results straight into the database behind a web site. What goes wrong?",
            right=[
                "A request for each record slows the job",
                "The site's own queries have to wait",
                "Retried and failed tasks leave rows behind",
            ],
            wrong={"The shuffle stops grouping by key": "The shuffle has ended before any reducer runs."},
            why="It is slow, it overloads the database, and it gives up all-or-nothing output.",
        ),
        Predict(
            "retried",
            "A reducer writes all of its output, is preempted just before it commits, and runs again. "
            "How many records does the job's output have?",
            program=lambda rng: generate_index_program(
                rng, ', cluster=Cluster(faults=[faults.Preempt("reduce-0", 1.0)])'
            ),
            answer=lambda run: len(run.output),
            why="One for each term. The first attempt's file was thrown away, which no database "
            "would do for you.",
        ),
        Choice(
            "upsert",
            "The reducers now use `INSERT OR REPLACE`, so retries leave no duplicates. The job "
            "fails halfway. "
            "What do the site's visitors see?",
            right="New values for some keys, and old values for the rest",
            wrong={
                "All the old values": "Each row was committed by itself, and nothing takes it back.",
                "An error until the job is run again": "The database has no idea that there was a job.",
            },
            why="Writes that are safe to repeat cure duplicates, but not partial results.",
        ),
        Order(
            "release",
            "Put the steps of a safe release in order.",
            steps=[
                "Reducers write the table's files",
                "The job commits its output folder",
                "The server copies the files, and checks them",
                "The server swaps to the new version",
                "The oldest version is deleted",
            ],
            why="Until the swap, readers get the old version, so any earlier step can fail harmlessly.",
        ),
        Choice(
            "no-log",
            "Why does a read-only store need no write-ahead log?",
            right="Its files are never changed, so a crash cannot leave one half updated",
            wrong={
                "Its data is all in memory": "It is on disk, and may be far larger than memory.",
                "Its machines are replicated": "Replicas can crash in the middle of a write as well.",
            },
            why="A log repairs interrupted updates. An interrupted load is simply thrown away.",
        ),
        Choice(
            "human-error",
            "A bug has put wrong values into last night's release. What makes that easy to undo?",
            right=["The previous version's files are still there", "The job's input was not changed"],
            wrong={"The framework retries failed tasks": "No task failed. A retry would repeat the bug."},
            why="Swap back now, mend the code, and run it on the same input: tolerance of human error.",
        ),
        Choice(
            "monitor",
            "Every task of tonight's job succeeded, but half of its lists are empty. What could catch "
            "that before the swap?",
            right="A job that compares the output with yesterday's",
            wrong={
                "The checksums of the files": "They show that the bytes are those that the reducers wrote.",
                "The `_SUCCESS` file": "It says that the job finished, and not that it was right.",
            },
            why="Both releases are just files, so any number of other jobs can read them, a monitor among "
            "them.",
        ),
        Choice(
            "wiring",
            "One team writes a job. Another wants to run it hourly, on its own cluster and its own "
            "input. What must change in the mapper and the reducer?",
            right="Nothing",
            wrong={
                "The paths of the input and the output": (
                    "Those are given to the job, and its functions never see them."
                ),
                "The handling of that cluster's failures": (
                    "The framework retries, and the functions have no other effects."
                ),
            },
            why="As with a Unix tool, the logic is kept apart from the wiring.",
        ),
        Choice(
            "many-servers",
            "Twenty servers each swap atomically, one after another. Can a client see both versions?",
            right="Yes, for a short while, if it asks different servers",
            wrong={
                "No, because each swap is atomic": "Each is atomic on its own server only.",
                "Yes, mixed within a single value": "A value comes whole from one version's file.",
            },
            why="Voldemort works like this. The swap is atomic for a node, and not for the cluster.",
        ),
    ],
)

"""Lesson 13's quiz."""

from random import Random

from mrlab.course.questions import Choice, Number, Predict, Quiz
from mrlab.trace import event_kinds
from mrlab.trace.run import Run


def generate_stream_program(rng: Random, batch: int | None) -> str:
    return f"""
        numbers = mrlab.dataflow.Context().range({rng.choice([250, 330, 460])})
        evens = numbers.filter(lambda n: n % 2 == 0)
        run = mrlab.dataflow.stream([numbers, evens], lambda message: None, batch={batch})
    """


def count_messages(run: Run) -> int:
    return sum(event.detail["messages"] for event in run.trace.select(event_kinds.DELIVER))


streamed = Quiz(
    name="streamed-results",
    lesson=13,
    title="Messages, batches and bins",
    questions=[
        Choice(
            "why-phase",
            "Why does each message carry a phase number?",
            right="Results of several phases share one stream, and the client must tell them apart",
            wrong={
                "To say how many results it holds": "The list's length says that.",
                "To say which node sent it": "A phase runs on many nodes.",
            },
            why="The client keeps a bin for each phase, and appends to it.",
        ),
        Predict(
            "hundreds",
            "How many messages does the client get?",
            program=lambda rng: generate_stream_program(rng, 100),
            answer=count_messages,
            why="Each phase is cut into hundreds, and what is left over makes one more message.",
        ),
        Predict(
            "extremes",
            "And how many here?",
            program=lambda rng: generate_stream_program(rng, rng.choice([1, None])),
            answer=count_messages,
            why="`batch=1` gives a message for each result, and `batch=None` one for each phase.",
        ),
        Number(
            "copies",
            "A client runs `bin = bin + results` on 100 messages of one result each. How many items "
            "does it copy?",
            answer=5050,
            wrong={100: "Each `+` copies the old items too.", 10_000: "Close, but the bin starts empty."},
            hint="The first message copies 1 item, and the second 2.",
            why="1 + 2 + ... + 100.",
        ),
        Choice(
            "garbage",
            "At the end that client holds only N results. Why has it kept the memory manager so busy?",
            right="Each message made a new bin, and the old one was thrown away",
            wrong={
                "Every old bin is still in memory at the end": "Nothing refers to them, so they are freed.",
                "The server sent each result several times over": "Each result arrives once.",
            },
            why="The discarded lists add up to about N² / 2 items, just as the time does.",
        ),
        Choice(
            "cure",
            "Which clients take linear time, however the results are batched?",
            right=[
                "One that keeps the messages, and joins them at the end",
                "One that calls `bin.extend(results)`",
            ],
            wrong={
                "One that runs `bin = [*bin, *results]`": "That builds a new list too, just as `+` does.",
                "One that runs `bin = results + bin`": "In Python that copies both lists, in either order.",
            },
            why="Neither goes over the earlier results again for each message.",
        ),
        Number(
            "tenfold",
            "That client takes 2 seconds over 50,000 single results. About how many over 500,000?",
            answer=200,
            tolerance=20,
            wrong={
                20: "That would be linear. There are ten times the messages, each copying ten times as much."
            },
            why="Ten times the size is a hundred times the work.",
        ),
        Choice(
            "hundred-at-a-time",
            "With batches of 100, how does the copying client's work grow with the number of results?",
            right="Still with its square, but it is a hundred times smaller",
            wrong={
                "Linearly": "The number of messages still grows with the number of results.",
                "Not at all": "Every result is copied at least once.",
            },
            why="Batches hid the fault on the sizes that people tried. They did not remove it.",
        ),
        Choice(
            "which-test",
            "Which test would have shown the trouble before the old server was retired?",
            right="Timing a real client on both servers, at several sizes",
            wrong={
                "Comparing the bins that the two servers lead to": "They are the same, at every size.",
                "Checking each message against the documented format": "One result in a message is allowed.",
            },
            why="Only the cost differed, and it showed only on large results.",
        ),
        Choice(
            "compatible",
            "The new server kept to the documented format, and still broke its clients. How?",
            right="They depended on a habit of the old one that nobody had written down",
            wrong={
                "It sent different results": "The bins came out the same, only far later.",
                "It sent the phases in another order": "Binning by phase copes with any order.",
            },
            why="Whatever can be observed becomes part of an interface, the size of a batch included.",
        ),
        Choice(
            "riak",
            "How does a reduce phase in Riak differ from Hadoop's?",
            right=["There is no shuffle by key", "It is fed its own earlier output"],
            wrong={"It must wait for every map to end": "It is called as inputs arrive."},
            why="It folds one list a batch at a time, which is more like a combiner.",
        ),
    ],
)

"""Lesson 1's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Order, Predict, Quiz


def generate_pipeline_program(rng: Random, command: str) -> str:
    pages = rng.choices(["/", "/map", "/fares", "/tides"], k=rng.randint(6, 8))
    return f"pages = {[*pages, '/news', pages[0]]}\nrun = mrlab.unix.pipeline({command!r}, pages)"


unix_tools = Quiz(
    name="unix-tools",
    lesson=1,
    title="Pipes and sorting",
    questions=[
        Choice(
            "kinds",
            "Every night, a program reads the day's orders and writes suggestions for each shopper. "
            "What is it?",
            right="A batch job, judged by how much it gets through",
            wrong={
                "A service, judged by how soon it answers": "Nobody sends it a request and waits.",
                "A stream processor, judged by how far it lags": "That would handle each order as it came, "
                "and never reach the end of its input.",
            },
            why="Its input is complete before it starts, and nobody is waiting on any one record.",
        ),
        Order(
            "stages",
            "Put the stages of the top-five pipeline in order.",
            steps=["`awk '{print $7}'`", "`sort`", "`uniq -c`", "`sort -rn`", "`head -n 5`"],
            why="Pick the key, bring equal keys together, count them, rank the counts, and keep the "
            "first few.",
        ),
        Predict(
            "uniq-alone",
            "There is no `sort` here. How many lines come out?",
            program=lambda rng: generate_pipeline_program(rng, "uniq -c"),
            answer=lambda run: len(run.output),
            wrong={
                "That is the number of different pages, but `uniq` sees only neighbours.": lambda run: len(
                    {line.split()[1] for line in run.output}
                )
            },
            why="`uniq` starts a new count whenever a line differs from the one before it.",
        ),
        Predict(
            "top-count",
            "Which number stands at the start of the one line that comes out?",
            program=lambda rng: generate_pipeline_program(rng, "sort | uniq -c | sort -rn | head -n 1"),
            answer=lambda run: int(run.output[0].split()[0]),
            why="It is the count of the commonest page.",
        ),
        Choice(
            "blocking",
            "Which of these can print nothing until their input has ended?",
            right=["`sort`", "`wc -l`"],
            wrong={
                "`awk '{print $7}'`": "awk deals with each line by itself.",
                "`uniq -c`": "uniq can print a count as soon as a different line arrives.",
            },
            why="The very last line might sort first, and it changes the number of lines.",
        ),
        Choice(
            "working-set",
            "A log has ten billion lines, and 300 different pages. How much memory does a hash table need "
            "to count them?",
            right="Enough for 300 pages and their counts",
            wrong={
                "Enough for ten billion lines": "A line is forgotten once it has been counted.",
                "More than sorting does": "Sorting has to move every line, through memory or the disk.",
            },
            why="The working set follows the different keys, and not the records. Here the hash table wins.",
        ),
        Choice(
            "outgrown",
            "Now nearly every line has a different page, and they do not fit in memory. Why does "
            "`sort` cope?",
            right="It sorts what fits, writes that to disk, and merges the files",
            wrong={
                "It compresses the lines": "That would only put the trouble off.",
                "It keeps only the commonest pages": "It drops nothing, and cannot know which those are.",
            },
            why="A merge reads each file from start to end, and holds very little of any.",
        ),
    ],
)

unix_way = Quiz(
    name="unix-way",
    lesson=1,
    title="The Unix way",
    questions=[
        Choice(
            "uniform",
            "Why can `sort` read from a file, a pipe or a network socket, with no code for any of them?",
            right="Each is a file descriptor: bytes to be read in order",
            wrong={
                "The shell turns each into a file on disk first": "A pipe is a small buffer in memory.",
                "All three carry a description of their fields": "They carry bytes. Lines and fields are "
                "only a convention.",
            },
            why="One interface lets any program follow any other.",
        ),
        Choice(
            "convention",
            "A log's user names begin to have spaces in them. What does `awk '{print $7}'` do with "
            "those lines?",
            right="It prints another field, and reports nothing",
            wrong={
                "It stops with an error": "To awk a line is just fields, and any number of them will do.",
                "It still prints the page": "It counts spaces. It has no idea what a page is.",
            },
            why="Lines and fields are a convention, which every tool shares and none enforces.",
        ),
        Choice(
            "balkanisation",
            "Your calendar, your bank and your photo album each keep their data in a form of their "
            "own. What is lost?",
            right="The freedom to combine them in ways that their makers did not plan",
            wrong={
                "The accuracy of the data in each of them": (
                    "Each may be perfectly right, behind its own wall."
                ),
                "The ability of each to handle more data than fits in memory": (
                    "That depends on its algorithms, whatever its format."
                ),
            },
            why="With no common interface, each pair of programs needs its own converter: data "
            "balkanisation.",
        ),
        Choice(
            "principles",
            "Which of these follow McIlroy's principles?",
            right=[
                "Writing a new small program for a new job",
                "Printing plain lines, with no banner",
                "Scripting a dull chore that will be done only once",
            ],
            wrong={
                "Asking the user to confirm each file": "A program that wants a person cannot be a stage.",
                "Finishing the whole design before trying any of it": "The advice is to try it early, and to "
                "be ready to throw parts away.",
            },
            why="One job for each program, output that can be input, early trials, and tools for chores.",
        ),
        Choice(
            "wiring",
            "A script reads stdin and prints to stdout. What must change in it, to run on a hundred machines "
            "under Hadoop Streaming?",
            right="Nothing, if it can work on any share of the lines",
            wrong={
                "It must open the cluster's files itself": "The framework does that, as the shell did.",
                "It must send its lines to the right machine": "The framework routes each line by its key.",
            },
            why="The script holds the logic, and whoever starts it does the wiring.",
        ),
        Choice(
            "experiment",
            "A pipeline's first two stages take an hour, and you are still tinkering with the third. "
            "What makes that bearable?",
            right=[
                "The second stage's output can be saved, and read again and again",
                "No attempt can damage the input",
            ],
            wrong={
                "The pipe remembers what went through it last time": (
                    "A pipe keeps nothing. You have to write a file."
                ),
            },
            why="Input is left alone, and any stage's output can be looked at or kept.",
        ),
        Choice(
            "one-machine",
            "A log outgrows one machine, so `awk | sort | uniq -c` becomes a job on a cluster. Which "
            "stage does the framework supply?",
            right="`sort`",
            wrong={
                "`awk`": "Picking the key is your mapper's work.",
                "`uniq -c`": "Summing up each key is your reducer's work.",
            },
            why="Bringing equal keys together is the one step for which the machines have to talk.",
        ),
    ],
)

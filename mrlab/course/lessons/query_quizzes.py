"""Lesson 12's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_group_by_program(rng: Random) -> str:
    piers = [rng.choice("abc") for _ in range(8)]
    return f"""
        trips = {{"pier": {piers}}}
        run = mrlab.sql.run("SELECT pier, count(*) FROM trips GROUP BY pier", {{"trips": trips}})
    """


def generate_broadcast_program(rng: Random) -> str:
    trips, piers = rng.randint(4, 9) * 10, rng.randint(3, 9)
    return f"""
        tables = {{"trips": {{"pier": range({trips})}}, "piers": {{"pier": range({piers})}}}}
        query = "SELECT * FROM trips JOIN piers USING (pier)"
        run = mrlab.sql.run(query, tables, join={{"piers": "broadcast"}})
    """


queries = Quiz(
    name="queries",
    lesson=12,
    title="Declarative queries",
    questions=[
        Choice(
            "freedom",
            "Why can an optimiser improve a query, when it cannot improve your mapper and reducer?",
            right="A query says what is wanted in operators that it understands, and leaves the method open",
            wrong={
                "SQL is compiled, and Python is interpreted": "That would not change the steps.",
                "It runs every plan and keeps the quickest": "It estimates their costs, and runs only one.",
            },
            why="It knows which other plans give the same rows. Your function is a closed box.",
        ),
        Choice(
            "push-down",
            "A query joins trips to piers and keeps fares of 5 or more. Where does the optimiser test the"
            " fare?",
            right="Just after reading trips",
            wrong={
                "Just after the join, as the query is written": "Then it joins rows only to drop them.",
                "Just after reading piers, the smaller table": "That table has no fares to test.",
            },
            why="A row that is dropped early is never joined, shuffled or grouped.",
        ),
        Predict(
            "partial",
            "Two tasks read four trips each. With partial aggregation, how many rows are shuffled?",
            program=generate_group_by_program,
            answer=lambda run: run.counters["ROWS_EXCHANGED"],
            wrong={
                "That many would be sent with no partial aggregation.": lambda run: 8,
                "A pier that both tasks saw is sent twice.": lambda run: len(run.output),
            },
            why="Each task sends a row for each pier that it saw, as a combiner would.",
        ),
        Predict(
            "copies",
            "Two tasks read `trips`. How many rows do they receive from other tasks, in all?",
            program=generate_broadcast_program,
            answer=lambda run: run.counters["ROWS_EXCHANGED"],
            wrong={"Each task needs its own copy.": lambda run: len(run.output)},
            why="A broadcast sends the whole small table to every task, and the big one stays put.",
        ),
        Choice(
            "join-order",
            "Three tables are to be joined. Which two does the optimiser join first?",
            right="Those whose result looks smallest",
            wrong={
                "The two that the query names first": "Inner joins give the same rows in any order.",
                "The two largest, to get the worst over": "Their result would burden the next join too.",
            },
            why="Every row of the first result has to go through the second join.",
        ),
        Choice(
            "pruning",
            "A query uses 2 of a table's 40 columns. In which form is least of the table read?",
            right="Parquet",
            wrong={
                "CSV": "A line has to be read whole to find its fields.",
                "It makes no difference": "It does if each column is stored apart.",
            },
            why="The engine knows which columns a query names. Of a callback that takes a whole row it cannot"
            " tell.",
        ),
        Choice(
            "estimates",
            "A filter calls your Python function, which keeps one row in a thousand. What does the "
            "optimiser expect?",
            right="A fixed share, whatever the function",
            wrong={
                "One in a thousand, from reading its code": "It does not look inside a function.",
                "Nothing: it waits until the filter has run": "This plan is made before any task runs.",
            },
            why="Every choice above that filter then rests on a guess.",
        ),
        Choice(
            "spark-default",
            "By default, how does Spark SQL decide to broadcast one side of a join?",
            right="By a threshold on that side's size, and again once real sizes are known",
            wrong={
                "By a full cost-based search, as for RDD joins": "It is off by default; RDDs have none.",
                "It never does unless told to": "It does so for a side that is estimated at up to 10 MB.",
            },
            why="Estimates are often poor, so it leans on simple rules and on measured sizes.",
        ),
        Choice(
            "chains",
            "You write a join and a sum as a chain of DataFrame steps, and not as SQL. What do you give up?",
            right="Nothing: it becomes the same plan",
            wrong={
                "The optimiser, as steps must run in the order written": "Each step only adds to a plan.",
                "The ready-made join, which you must now write": "Join and group are steps that it knows.",
            },
            why="What counts is that the engine understands the operators, and not how they are spelt.",
        ),
        Choice(
            "windows",
            "Which rows must be in one task for `rank() OVER (PARTITION BY pier ORDER BY fare)`?",
            right="All those of one pier",
            wrong={
                "All those of one fare": "The fare only orders the rows, once they have met.",
                "All the rows of the table": "That is so only with no PARTITION BY.",
            },
            why="It is a shuffle by pier and a secondary sort by fare, which you did not have to write.",
        ),
        Choice(
            "columns",
            "Why is `fare * 2` quicker than a Python function that does the same?",
            right="One compiled loop runs over a whole column, with no call and no object for each row",
            wrong={
                "It is spread over more tasks": "Both run in the same tasks.",
                "It shuffles fewer rows": "Neither needs a shuffle.",
            },
            why="Values of one type that lie side by side also suit the processor's cache.",
        ),
        Choice(
            "callbacks-stay",
            "Callbacks are slow, and hide things from the optimiser. Why do batch engines keep them?",
            right="They let a job use any library",
            wrong={
                "SQL cannot join or group without them": "Those are operators of its own.",
                "Only a callback can run in parallel": "Every operator runs in many tasks.",
            },
            why="Parsing, language and images need code that no query language has built in.",
        ),
    ],
)

databases = Quiz(
    name="databases",
    lesson=12,
    title="Batch engines and MPP databases",
    questions=[
        Choice(
            "switch-engine",
            "A query has run as MapReduce jobs for years. What does it take to run it on a dataflow engine?",
            right="A change of setting",
            wrong={
                "Rewriting each join for the new engine": "The query never said how to join.",
                "Loading its files into the new engine": "Both read the same files.",
            },
            why="The plan is cut into stages in another way. Hand-written mappers and reducers would have to "
            "be ported.",
        ),
        Choice(
            "what-was-new",
            "Parallel databases had partitioned joins long before MapReduce. What did Hadoop add?",
            right=["Any code, on files in any format", "Many kinds of engine on the same files"],
            wrong={"Quicker joins": "A database that is built as one piece usually does those better."},
            why="It was less a better database than an operating system for a cluster.",
        ),
        Choice(
            "one-piece",
            "An MPP database is built as one piece, for SQL alone. What does that buy?",
            right=[
                "Storage that is laid out to suit the planner",
                "Charting tools for people who write no code",
            ],
            wrong={"Freedom to run any program on the data": "That is what it gives up."},
            why="Tables that were stored by their join key, for one, are joined with no shuffle.",
        ),
        Choice(
            "in-memory",
            "An engine keeps all rows between stages in memory. What does it risk?",
            right=["A query may not fit", "A crash loses the work so far"],
            wrong={"Wrong answers after a crash": "It starts again from its tables, and gets the same."},
            why="Going through the disk costs time in every run, and insures against both.",
        ),
        Number(
            "restarts",
            "A query has 10 tasks, and each is killed with probability 0.1. If any kill restarts the whole "
            "query, how many tries does it take on average? Answer to one decimal place.",
            answer=2.9,
            tolerance=0.06,
            wrong={1.1: "That is the number of tries for one task, which is all that a retry repeats."},
            hint="A try succeeds only if all ten tasks do.",
            why="A try succeeds with probability 0.9 to the power of 10, or 0.35, and 1 / 0.35 is about 2.9.",
        ),
        Choice(
            "when-restart",
            "When is restarting the whole query a sensible way to handle failures?",
            right=["When queries are short", "When tasks are seldom killed"],
            wrong={
                "When jobs run for hours on borrowed machines": "Then hardly any try would get to the end."
            },
            why="It spares every query the cost of saving its progress, and the rare restart loses little.",
        ),
        Choice(
            "why-retry",
            "Why was MapReduce built to repeat single tasks, when the databases of its day restarted?",
            right="Its tasks were often killed to make room",
            wrong={
                "Its machines broke down far more often than theirs": "Preemption was far commoner.",
                "Its jobs were too short to be worth restarting": "It is long jobs that cannot afford to.",
            },
            why="Work that can be killed cheaply can use whatever capacity more important work leaves idle.",
        ),
        Choice(
            "dirty",
            "One fare in a raw file is the word `lost`. Under schema on read, who finds out?",
            right="Whoever first runs a query that reads fares as numbers",
            wrong={
                "Whoever stores the file": "A filesystem takes any bytes. That is a database's way.",
                "Everybody who queries the file": "A query that never converts that column is not troubled.",
            },
            why="The work of making sense of data moves from its producer to each of its consumers.",
        ),
        Choice(
            "raw-first",
            "What does a company gain by putting its files in a data lake just as they come?",
            right=["All its data is soon in one place", "Each team can read it in its own way"],
            wrong={"Its queries never meet a bad value": "That is what schema on write gives."},
            why="Nobody has to agree on a model first, and the files may hold anything, from logs to "
            "pictures.",
        ),
        Order(
            "etl",
            "Put the steps by which raw records reach a warehouse in order.",
            steps=[
                "Dump the records in the distributed filesystem as they are",
                "Run batch jobs that clean them and give them columns",
                "Load the result into typed, partitioned tables",
                "Answer analysts' queries",
            ],
            why="Extract, transform, load. The raw files stay, in case the cleaning turns out to be wrong.",
        ),
        Choice(
            "same-files",
            "Your routes lie in the DFS, where SQL reads them. What must you do to run a graph algorithm "
            "on them?",
            right="Point the graph engine at those files",
            wrong={
                "Export them to the graph engine's own storage": "Engines on one filesystem share its files.",
                "Write the algorithm in SQL, or as MapReduce": "An engine there need use neither.",
            },
            why="HBase serves lookups and Impala analyses from one filesystem, and neither runs MapReduce.",
        ),
        Choice(
            "libraries",
            "Mahout runs on batch engines, and MADlib inside an MPP database. What do they share?",
            right="Ready-made algorithms for machine learning",
            wrong={
                "One optimiser, which both families have adopted": "They are libraries on top of an engine.",
                "A file format for moving data between the two": "Each works on the data where it is.",
            },
            why="A field's common algorithms get written once, on whichever engine holds the data.",
        ),
        Choice(
            "converging",
            "How have the two families moved towards each other?",
            right=["Batch engines gained optimisers", "Databases gained user functions"],
            wrong={"Batch engines gave up running your code": "Callbacks are still their great strength."},
            why="Each began with what the other lacked: any code on any files, or a planner that knows the "
            "query.",
        ),
    ],
)

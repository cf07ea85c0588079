"""Concept cards for lessons 9 to 13."""

from mrlab.course.concepts import Card

cards = [
    Card(
        9,
        "Materialisation",
        "Writing an intermediate result out in full, with replicas, before anything may read it.",
        "Recovery is easy. But each job waits for the last straggler before it, data is read back only to "
        "be passed on, and scratch data is stored three times.",
    ),
    Card(
        9,
        "Dataflow engine",
        "A system such as Spark, Tez or Flink, which takes a whole workflow as one graph of operators.",
        "Seeing it all, it can skip needless sorts, start-ups and replicated writes. In Spark a shuffle "
        "still goes to local disk, and still waits.",
    ),
    Card(
        9,
        "RDD",
        "Spark's resilient distributed dataset: a collection in partitions, described by the steps that "
        "make it.",
        "Steps are lazy. Nothing runs until an action asks for a result, and it runs again for the next "
        "action unless it is cached.",
    ),
    Card(
        9,
        "Stage",
        "A run of steps that need no shuffle between them, done by one task for each partition.",
        "Records flow through a stage without being stored. The cost lies at its edges.",
    ),
    Card(
        9,
        "Pipelining",
        "Letting an operator work on records while the one before it is still producing them.",
        "Results come sooner and less is stored. A sort breaks the pipeline, since its first output may be"
        " its last input.",
    ),
    Card(
        10,
        "Lineage",
        "The record of how each partition was derived, from which a lost one can be computed again.",
        "It stands in for replicating intermediate data. The longer the chain, the more a late loss costs.",
    ),
    Card(
        10,
        "Checkpoint",
        "A durable copy of the state of a computation, taken along the way.",
        "Recovery goes back only that far. You pay for it whether or not anything fails.",
    ),
    Card(
        10,
        "Determinism",
        "Giving the same output whenever the input is the same. Chance, clocks, outside data and the order"
        " of hash tables all spoil it.",
        "A recomputed partition must agree with the one that others have used. If not, their work must be "
        "redone, or the result is silently wrong.",
    ),
    Card(
        11,
        "Pregel",
        "A model for graphs in which one function runs for each vertex, round after round, reading "
        "messages and sending new ones.",
        "Vertices keep their state, so an iterative algorithm need not read and rewrite the whole graph in"
        " each round.",
    ),
    Card(
        11,
        "Superstep",
        "One round of a bulk synchronous parallel (BSP) computation. What is sent in it is read in the next.",
        "The barrier between rounds rules out races, which actors do not. It is also the place for a "
        "checkpoint, every so many rounds.",
    ),
    Card(
        11,
        "Vote to halt",
        "A vertex's notice that it has nothing to do until a message wakes it.",
        "Quiet parts of the graph cost nothing, and the job ends when all are halted with no message under"
        " way.",
    ),
    Card(
        11,
        "PageRank",
        "A score of importance, which each page passes on along its links until the scores settle.",
        "It is the classic job that must repeat until it converges.",
    ),
    Card(
        11,
        "COST",
        "The configuration that outperforms a single thread: how much hardware a system needs to beat one "
        "good loop.",
        "Messages between machines are dear. A graph that fits on one machine is often quickest there.",
    ),
    Card(
        12,
        "Declarative query",
        "A statement of the result that you want, in joins, filters and groups, which leaves the method to"
        " the engine.",
        "It is shorter, and can be rearranged and run on columns. A callback can do anything, but the "
        "engine cannot see into it.",
    ),
    Card(
        12,
        "Query optimiser",
        "The part of an engine that chooses the plan: which join method, in what order, and how early to "
        "filter.",
        "The plan can change with the data while the query stays as it is.",
    ),
    Card(
        12,
        "MPP database",
        "A massively parallel database, in which storage, planner and execution are designed together for "
        "SQL.",
        "It had parallel joins long before MapReduce. It typically restarts a whole query after a fault, "
        "which suits short queries.",
    ),
    Card(
        12,
        "Schema on read",
        "Storing data as it comes, and interpreting it when it is used. Schema on write checks and shapes "
        "it on the way in.",
        "Collecting becomes easy, and every reader inherits the work of cleaning.",
    ),
    Card(
        12,
        "Data lake",
        "One store of raw files from many sources, open to any kind of processing. The sushi principle "
        "says that raw is best.",
        "Data can be joined before anybody has agreed on a model, and several engines can share one copy.",
    ),
    Card(
        12,
        "ETL",
        "Extract, transform, load: taking data from where it arose, cleaning it, and putting it in a "
        "warehouse.",
        "Batch jobs are the usual bridge from raw files to tables.",
    ),
    Card(
        12,
        "Columnar storage",
        "Keeping the values of each column together, as Parquet does.",
        "A query reads only the columns that it names, and works on them in tight loops.",
    ),
    Card(
        13,
        "Streamed results",
        "Results sent to the client in many messages as they become ready, each marked with the phase that"
        " made it.",
        "The client can start early, and has to sort them into a bin for each phase.",
    ),
    Card(
        13,
        "Implicit interface",
        "Behaviour that was never promised, but on which users have come to depend, such as how many "
        "results share a message.",
        "A replacement can meet the whole specification, and still break them.",
    ),
    Card(
        13,
        "Quadratic accumulation",
        "Copying everything gathered so far each time that a little more is added.",
        "It goes unseen while messages are few and large. With one result in each, N results cost about N²"
        " steps.",
    ),
]

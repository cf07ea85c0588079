"""Concept cards for lessons 1 to 5."""

from mrlab.course.concepts import Card

cards = [
    Card(
        1,
        "Batch processing",
        "Working through a fixed, finite input to make an output, with nobody waiting on any one record.",
        "Success is measured in throughput. A service is judged by its response time, and a stream "
        "processor handles input that never ends.",
    ),
    Card(
        1,
        "Unix philosophy",
        "Build small tools with one purpose each, expect their output to feed other tools, try things "
        "early, and automate what you can.",
        "New jobs come from rearranging old parts, and you can stop the chain anywhere to look. MapReduce "
        "carries the habit over to a cluster.",
    ),
    Card(
        1,
        "Uniform interface",
        "One form of input and output for every program: in Unix, bytes behind a file descriptor, by "
        "custom a record to a line.",
        "Programs whose authors never met can be connected. Without it, data stays shut inside each "
        "application, which is called balkanisation.",
    ),
    Card(
        1,
        "Logic apart from wiring",
        "A program says what happens to records. Whoever runs it says where they come from and go.",
        "The same code can be tested on a file, placed in a pipe, or run on a thousand machines.",
    ),
    Card(
        1,
        "Sort-based aggregation",
        "Grouping by putting records in order, so that equal keys become neighbours and one pass can total"
        " them.",
        "A dictionary wins until the different keys outgrow memory. A sort then carries on, by merging "
        "runs from disk.",
    ),
    Card(
        1,
        "Working set",
        "The memory that a job needs at hand at once. For counting with a dictionary, that is an entry for"
        " each different key.",
        "It, and not the size of the input, decides whether one machine's memory will do.",
    ),
    Card(
        2,
        "MapReduce",
        "A way to run a job on many machines: you supply a mapper and a reducer, and the framework groups "
        "the pairs between them by key.",
        "Distribution, data movement and recovery are solved once, for every job that fits the pattern.",
    ),
    Card(
        2,
        "Split",
        "The share of the input that one map task reads. It ends between records.",
        "Splits are independent, so they set how many maps can work at once.",
    ),
    Card(
        2,
        "Mapper",
        "Your function from one record to any number of `(key, value)` pairs.",
        "Its choice of key decides which records will meet.",
    ),
    Card(
        2,
        "Reducer",
        "Your function from a key and all of its values to results. The values come as a stream, once, in "
        "no promised order.",
        "It is the only place where records from different splits can be seen together.",
    ),
    Card(
        2,
        "Partitioner",
        "The rule that picks a key's reducer. By default it is a hash of the key, modulo the number of "
        "reducers.",
        "Every map applies it alone and gets the same answer, so equal keys meet with no coordination.",
    ),
    Card(
        2,
        "Part file",
        "The output of one reducer, or of one map if there are no reducers.",
        "A reducer's part is in key order, but the parts end to end are not, unless each was given a range"
        " of keys.",
    ),
    Card(
        3,
        "Shuffle",
        "The exchange between the two phases: maps divide and sort their pairs by reducer, and each "
        "reducer fetches and merges its share from all of them.",
        "It is what brings a key's values together, and with maps times reducers transfers it tends to be "
        "the dearest step.",
    ),
    Card(
        3,
        "Spill",
        "A full buffer of pairs, sorted and written to the map's own disk.",
        "It ties a map's memory to the size of its buffer, and not to the size of its data.",
    ),
    Card(
        3,
        "Merge pass",
        "Reading a limited number of sorted runs side by side, to write one longer run.",
        "Each further pass copes with many times more data, so a small memory costs only a little extra "
        "writing.",
    ),
    Card(
        3,
        "Combiner",
        "A function that shrinks some of a key's values before the reducer sees them. It may run never, "
        "once or many times.",
        "It can remove most of the shuffle, but only for operations whose answer does not depend on the "
        "grouping.",
    ),
    Card(
        3,
        "Range partitioning",
        "Giving each reducer a stretch of keys, with the cuts usually chosen from a sample.",
        "The parts then form one sorted whole.",
    ),
    Card(
        4,
        "Distributed filesystem",
        "Files cut into blocks that are kept, several times over, on the disks of many ordinary machines. "
        "HDFS and GFS are examples.",
        "It is the common ground from which every job reads and to which it writes, as pipes are for Unix "
        "tools.",
    ),
    Card(
        4,
        "Shared-nothing",
        "A design in which each machine has its own disks and memory, and only a network joins them. In "
        "shared-disk, all use one storage system.",
        "It grows by adding cheap machines, and leaves failures for the software to handle.",
    ),
    Card(
        4,
        "NameNode",
        "The server that knows each file's blocks and where their replicas are. It stores none of the data.",
        "All of that is in its memory, so the number of files, more than their size, limits a cluster.",
    ),
    Card(
        4,
        "Replica",
        "One of the copies of a block. They are put on different nodes, in more than one rack.",
        "Copies outlive failures, and give the scheduler a choice of places to run.",
    ),
    Card(
        4,
        "Data locality",
        "Running a task on a node that has its input, or failing that in the same rack.",
        "Code is small and data is large. It is only a preference, as the right nodes may be busy.",
    ),
    Card(
        4,
        "Erasure coding",
        "Storing a block as fragments plus computed spares, of which any large enough subset restores it.",
        "It takes far less disk than copies do, but no node has the whole block, and repairs read much more.",
    ),
    Card(
        5,
        "Straggler",
        "A task that is still going long after its fellows have finished.",
        "A stage ends with its last task, so one slow machine can idle all the others.",
    ),
    Card(
        5,
        "Speculative execution",
        "Starting a backup attempt of a late task elsewhere, and keeping whichever finishes first.",
        "It cures a slow machine. It does nothing for a task that simply has more to do.",
    ),
    Card(
        5,
        "Heartbeat",
        "A regular message by which a node shows that it is alive.",
        "A crash announces nothing, so silence is the only sign of it, and noticing takes time.",
    ),
    Card(
        5,
        "Commit",
        "The moment at which one attempt's private output is accepted as its task's result.",
        "Attempts may die or run twice, and readers still see each task's output once.",
    ),
    Card(
        5,
        "At most, at least and exactly once",
        "Never retrying risks gaps. Retrying risks duplicates. Retrying while accepting only one result "
        "gives neither.",
        "Tasks run at least once. Only their committed output is exactly once, and side effects are not "
        "covered.",
    ),
    Card(
        5,
        "Idempotence",
        "The property of an action that leaves things the same whether it is done once or many times.",
        "It is what makes a side effect safe to retry.",
    ),
    Card(
        5,
        "Preemption",
        "Killing a task of low priority to give its place to more urgent work.",
        "Where it is routine, a large job nearly always loses some task, so it must recover task by task.",
    ),
    Card(
        5,
        "Overcommitment",
        "Lending out capacity that is reserved but idle.",
        "It keeps a cluster busy, at the price of preempting the borrowers now and then.",
    ),
]

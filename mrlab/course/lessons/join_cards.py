"""Concept cards for lessons 6 to 8."""

from mrlab.course.concepts import Card

cards = [
    Card(
        6,
        "Workflow",
        "Several jobs, each reading what earlier ones wrote, started in the right order by a scheduler.",
        "One round of map and reduce is seldom enough. Since every step leaves files, each can be examined"
        " or redone alone.",
    ),
    Card(
        6,
        "Sort-merge join",
        "A reduce-side join: both inputs are keyed by the join field, so that matching records arrive in "
        "one call of the reducer.",
        "It works on any inputs of any size. In return, all of both goes through the shuffle.",
    ),
    Card(
        6,
        "Secondary sort",
        "Putting more than the grouping key into the sort key, so that a group's values arrive in an order"
        " that you choose.",
        "If the one profile comes before the many events, the reducer need remember only the profile.",
    ),
    Card(
        6,
        "Full scan",
        "Reading all of an input from start to end, with no index.",
        "It is hopeless for finding one record, and the quickest way to use most of them.",
    ),
    Card(
        6,
        "Sessionisation",
        "Gathering one user's events, in order of time, and cutting them into visits.",
        "Funnels and A/B tests are questions about sequences, which a log has scattered over many servers.",
    ),
    Card(
        7,
        "Skew",
        "An uneven share of work, usually because a few hot keys own a large part of the records.",
        "The job waits for the reducer with the hot key, and more machines do not help.",
    ),
    Card(
        7,
        "Skewed join",
        "A join that scatters a hot key's records over several reducers, and gives each a copy of that "
        "key's other side.",
        "It trades some copying for balance. Hot keys may be found by sampling; a sharded join scatters "
        "without looking.",
    ),
    Card(
        7,
        "Two-stage aggregation",
        "Totalling a hot key in several random shares first, and then totalling the shares.",
        "No reducer sees all of the key's records, and the second stage is tiny.",
    ),
    Card(
        7,
        "Broadcast hash join",
        "A map-side join in which every map holds the whole small input as a dictionary, and looks up each"
        " record of its split in it.",
        "The large input is never shuffled. The small one must fit in each task's memory, or in an index "
        "on its disk.",
    ),
    Card(
        7,
        "Partitioned hash join",
        "A map-side join of inputs that were bucketed alike by the join key, so that a map pairs one "
        "bucket of each.",
        "Only one bucket has to fit in memory. Somebody must have written the inputs that way, and "
        "recorded that they did.",
    ),
    Card(
        7,
        "Map-side merge join",
        "A join of inputs that are bucketed alike and also sorted, made by stepping through both at once.",
        "It needs neither a shuffle nor a dictionary, so neither input has to be small.",
    ),
    Card(
        8,
        "Immutable output",
        "A job leaves its input alone and writes new files, which readers are switched to once they are "
        "complete.",
        "A bad run harms nothing that existed, and the live system is spared a flood of single writes.",
    ),
    Card(
        8,
        "Human fault tolerance",
        "Being able to recover from a programmer's mistake, by going back to the old code or the old output.",
        "Reverting a program does not mend a database that it has been changing. Here there is nothing to "
        "mend.",
    ),
    Card(
        8,
        "Inverted index",
        "For each term, the list of the documents that contain it: its postings.",
        "It is what a search engine looks things up in. It can be rebuilt whole, or grown by segments that"
        " are merged later.",
    ),
    Card(
        8,
        "Bulk load and swap",
        "Building a store's files in a job, copying them to the servers, and then switching over in one "
        "step.",
        "Files that never change need no write-ahead log, and the previous version is there to go back to.",
    ),
    Card(
        8,
        "Drift monitor",
        "A job that compares a new output with the last one, and objects if they differ too much.",
        "It can catch a bad build before anybody is served from it.",
    ),
]

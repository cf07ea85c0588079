"""Lesson 4's quizzes."""

from random import Random

from mrlab.course.questions import Choice, Number, Order, Predict, Quiz


def generate_dfs_program(rng: Random, cluster: str = "") -> str:
    return (
        f"fs = mrlab.FileSystem(nodes=4, block_size=100, replication={'4' if cluster else '3'})\n"
        f'fs.put("log", "123456789\\n" * {rng.randint(2, 7) * 10 + rng.randint(1, 9)})  # ten bytes a line\n'
        f'run = mapreduce.run("dfs://log", str.split, cluster=Cluster(nodes=4, dfs=fs{cluster}))'
    )


blocks = Quiz(
    name="blocks",
    lesson=4,
    title="Blocks, replicas and the NameNode",
    questions=[
        Choice(
            "shared-nothing",
            "A cluster has to scan ten times as much data in the same time. How does a shared-nothing "
            "design grow?",
            right="By adding ordinary machines, each with its own disks",
            wrong={
                "By buying a faster storage appliance": "That is how a shared-disk design has to grow.",
                "By adding NameNodes, to pass on more bytes": "No file's bytes go through the NameNode.",
            },
            why="Each machine brings both storage and the means to read it, so no one box serves every byte.",
        ),
        Number(
            "disk",
            "A file of 300 MB is stored in blocks of 128 MB, with three replicas. How many MB of "
            "disk is that?",
            answer=900,
            wrong={
                1152: "The last block is not padded. It takes only the 44 MB that it holds.",
                300: "Every byte is stored three times.",
            },
            why="Three copies of each byte, and a short last block stays short.",
        ),
        Choice(
            "namenode",
            "Which of these does the NameNode do?",
            right=[
                "It knows which blocks make up each file",
                "It orders copies of blocks that lack replicas",
            ],
            wrong={
                "It passes a file's bytes on to each reader": "Readers only ask it for addresses. "
                "If the data "
                "went through it, it would limit the whole cluster's speed.",
                "It keeps a spare replica of every block": "It holds no data at all.",
            },
            why="It holds the map of the filesystem, and none of the contents.",
        ),
        Choice(
            "small-files",
            "A cluster's disks are nearly empty, and yet it can take no more files. What is the "
            "likely cause?",
            right="A great many tiny files have filled the NameNode's memory",
            wrong={
                "Each tiny file has used up a whole block of disk space": "A block takes only the "
                "room that its "
                "bytes need.",
                "One file has grown larger than the largest single disk": "Its blocks go to many disks.",
                "There are more blocks than there are nodes to hold them": (
                    "A node holds any number of blocks."
                ),
            },
            why="Each file and block costs it about the same, whatever the size.",
        ),
        Choice(
            "racks",
            "Why are a block's three replicas not all kept in one rack?",
            right="One switch or power supply can take a whole rack away",
            wrong={
                "A rack has room for only two of them": "It has many nodes, and any could hold one.",
                "Writing to another rack is quicker": "It is slower, which is why only two racks are used.",
            },
            why="Copies help only if they do not fail together.",
        ),
        Order(
            "repair",
            "A node dies. What happens, in order?",
            steps=[
                "Its heartbeats stop",
                "The NameNode gives it up for dead",
                "Its blocks are found to be a replica short",
                "Surviving replicas are copied to other nodes",
            ],
            why="Nobody is told of a death. It is inferred from silence, and mended from the copies.",
        ),
        Choice(
            "checksum",
            "A disk returns wrong bytes for one replica, and reports no error. What does the reader get?",
            right="The right bytes, from another replica",
            wrong={
                "The wrong bytes": "They would not match the checksum that was stored with them.",
                "An error, until somebody replaces the disk": "The other replicas are still good.",
            },
            why="The checksum gives the bad replica away, and a good one is then copied in its place.",
        ),
    ],
)

locality = Quiz(
    name="locality",
    lesson=4,
    title="Locality and erasure coding",
    questions=[
        Choice(
            "in-and-out",
            "A Unix tool has standard input and standard output. What has a MapReduce job in their place?",
            right="Files in the distributed filesystem: it reads some, and writes new ones",
            wrong={
                "One file, which it rewrites in place": "A job never changes its input.",
                "Network connections to the jobs before and after it": (
                    "Those jobs need not be running at all."
                ),
            },
            why="Files are the uniform interface, so any job can read what any other wrote.",
        ),
        Predict(
            "maps",
            "How many map tasks does this job have?",
            program=generate_dfs_program,
            answer=lambda run: run.trace.setup.stages["map"],
            wrong={
                "The short last block gets a map too.": lambda run: run.trace.setup.stages["map"] - 1,
                "A map reads only one of a block's replicas.": lambda run: run.trace.setup.stages["map"] * 3,
            },
            why="One for each block, however many replicas or nodes there are.",
        ),
        Choice(
            "straddle",
            "A line begins in block 0 and ends in block 1. Which map gives it to the mapper?",
            right="The map of block 0, which reads on to the line's end",
            wrong={
                "Each gives its own half": "Half a line is not a record.",
                "Both give all of it": "Then it would be counted twice.",
            },
            why="A line belongs to the block in which it begins, so each is read exactly once.",
        ),
        Predict(
            "local-maps",
            "Look at the number of replicas. How many maps read their block from their own node's disk?",
            program=lambda rng: generate_dfs_program(rng, ", speculation=False"),
            answer=lambda run: run.counters["DATA_LOCAL_MAPS"],
            why="With four replicas on four nodes, any free slot is the right one, so all of the maps do.",
        ),
        Choice(
            "busy",
            "Every node that holds a map's block is busy, and another node is idle. What does "
            "the default do?",
            right="It runs the map there, and reads over the network",
            wrong={
                "It waits, as a map must run beside its block": "Locality is only a preference.",
                "It has the NameNode move a replica there first": "Replicas are not moved for a job's sake.",
                "It kills a task on a busy node to make room": (
                    "That would waste more than a remote read costs."
                ),
            },
            why="It prefers the node, then the rack, and then takes what there is.",
        ),
        Choice(
            "coding",
            "A folder is changed from three replicas to RS(6,3). What follows?",
            right=["It takes half the disk that it did", "A repair reads more than it rebuilds"],
            wrong={
                "It outlives fewer dead nodes than before": (
                    "It outlives any three, and three replicas only two."
                ),
                "More of its maps can be node-local": (
                    "No node holds a whole block any longer, so none can be."
                ),
            },
            why="1.5 bytes for each byte in place of 3, paid for on the network: six fragments "
            "to remake one.",
        ),
    ],
)

"""Hadoop Streaming: the mapper and the reducer are programs that read lines and print lines.

It uses MapReduce's tasks and shuffle. Read it in this order:

    job           validates and serializes the arguments of `run`
    properties    the -D options
    commands      resolves a command to a program, or reports why it cannot run
    pipe_process  one running program: its three pipes and its exit status
    scripts       adapters from programs to a mapper, a reducer and a partitioner
    combining     the adapter for a combiner
    keys          splitting lines into keys and values, key comparison and Hadoop's hash
    tasks         where the tasks differ from MapReduce's
"""

from mrlab.streaming.job import run

__all__ = ["run"]

"""MapReduce: a planner over the shared scheduler and shuffle.

Read it in this order:

    job            validates and serializes the arguments of `run`
    plan           creates the map stage and the reduce stage
    map_task       map, buffer, spill, merge; `map_runner` calls the mapper
    reduce_task    fetch, merge, reduce; `reduce_runner` calls the reducer

Both tasks sort with `mrlab.runtime.external_sorter`.
"""

from mrlab.mapreduce.job import run
from mrlab.shuffle.partitioners import RangePartitioner

__all__ = ["RangePartitioner", "run"]

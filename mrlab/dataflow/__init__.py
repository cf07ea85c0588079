"""The dataflow engine: PySpark's RDDs, planned as one graph over the scheduler that MapReduce uses.

Read it in this order:

    context, creation                the SparkContext, and source RDDs
    rdd/                             the operators, each of which adds a node to the lineage
    lineage                          the graph of narrow and shuffle dependencies
    stages                           splits the lineage into stages
    plan, session                    submit the stages, and keep blocks between actions
    evaluator, task_body             one task: a chain of iterators, and the sink for its records
    shuffle_writer, shuffle_reader   the map side and the reduce side of a shuffle
    region                           the same stages as pipelined subtasks
    call_site, hints                 errors that show the user's source line and a hint
"""

from mrlab.dataflow.conf import SparkConf, StorageLevel
from mrlab.dataflow.context import Context
from mrlab.dataflow.hashing import portable_hash
from mrlab.dataflow.rdd import RDD
from mrlab.dataflow.rdd.numeric import StatCounter
from mrlab.dataflow.receivers import ResultIterable
from mrlab.dataflow.spark_files import SparkFiles
from mrlab.dataflow.spark_session import SparkSession
from mrlab.dataflow.streaming import CopyingCollector, LinearCollector, growth_exponent, stream
from mrlab.dataflow.task_context import TaskContext
from mrlab.dataflow.variables import Accumulator, AccumulatorParam, Broadcast

# Lazy, because it imports the MapReduce engine, which a dataflow worker does not need.
lazy from mrlab.comparisons.materialization import two_ways

SparkContext = Context

__all__ = ["RDD", "Accumulator", "AccumulatorParam", "Broadcast", "Context", "ResultIterable", "SparkConf"]
__all__ += ["SparkContext", "StatCounter", "StorageLevel", "TaskContext", "portable_hash"]
__all__ += ["CopyingCollector", "LinearCollector", "growth_exponent", "stream", "two_ways"]
__all__ += ["SparkFiles", "SparkSession"]

"""Joins and grouping, built from MapReduce's tasks.

Read it in this order:

    matching      the local join algorithms: merge join, hash join and index join
    routing       mappers that tag each row, which determines its reducers
    reduce_side   the tasks of the joins that shuffle
    map_side      the tasks of the joins that do not
    plan          each strategy as stages of those tasks
    grouping      GROUP BY, two-stage aggregation, sessions, top-k and sorting, as ordinary jobs
"""

from mrlab.joins.buckets import Buckets, bucket
from mrlab.joins.grouping import Aggregate, group_by, sessions, top_k, total_sort, two_stage
from mrlab.joins.job import compare, run
from mrlab.joins.results import loads
from mrlab.joins.sampling import hot_keys
from mrlab.joins.settings import STRATEGIES, JoinRefused
from mrlab.joins.sides import keyed

__all__ = ["STRATEGIES", "Buckets", "JoinRefused", "bucket", "compare", "hot_keys", "keyed", "loads", "run"]
__all__ += ["Aggregate", "group_by", "sessions", "top_k", "total_sort", "two_stage"]

"""A StopIteration from a user function must fail the job, and not be treated as the end of the records."""

import pytest

from mrlab import JobFailed
from mrlab.dataflow import Context


def raise_stop_iteration(*arguments):
    return next(iter(()))


PROGRAMS = {
    "map": lambda rdd: rdd.map(raise_stop_iteration),
    "flatMap": lambda rdd: rdd.flatMap(raise_stop_iteration),
    "filter": lambda rdd: rdd.filter(raise_stop_iteration),
    "keyBy": lambda rdd: rdd.keyBy(raise_stop_iteration),
    "foreach": lambda rdd: rdd.foreach(raise_stop_iteration),
    "foreachPartition": lambda rdd: rdd.foreachPartition(raise_stop_iteration),
    "mapPartitions": lambda rdd: rdd.mapPartitions(raise_stop_iteration),
    "mapValues": lambda rdd: rdd.mapValues(raise_stop_iteration),
    "flatMapValues": lambda rdd: rdd.flatMapValues(raise_stop_iteration),
    "groupBy": lambda rdd: rdd.groupBy(raise_stop_iteration),
    "sortBy": lambda rdd: rdd.sortBy(raise_stop_iteration),
    "sortByKey": lambda rdd: rdd.sortByKey(numPartitions=1, keyfunc=raise_stop_iteration),
    "partitionBy": lambda rdd: rdd.partitionBy(2, raise_stop_iteration),
    "groupByKey": lambda rdd: rdd.groupByKey(2, raise_stop_iteration),
    "reduceByKey": lambda rdd: rdd.reduceByKey(raise_stop_iteration),
    "reduce": lambda rdd: rdd.reduce(raise_stop_iteration),
    "fold": lambda rdd: rdd.fold(0, raise_stop_iteration),
    "top": lambda rdd: rdd.top(2, raise_stop_iteration),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_stop_iteration_fails_job_with_user_source_line(name):
    cached = Context("local[1]").parallelize([(n % 2, n) for n in range(6)]).cache()
    assert cached.count() == 6
    with pytest.raises(JobFailed, match=r"(?s)StopIteration.*return next\(iter"):
        PROGRAMS[name](cached).collect()

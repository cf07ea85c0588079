import pytest

import mrlab
from mrlab import Cluster, pregel


def raise_stop_iteration(*arguments):
    return next(iter([]))


def send_and_aggregate(vertex, messages):
    if vertex.superstep == 0:
        vertex.send(1, "hello")
        vertex.aggregate("total", 1)
    vertex.vote_to_halt()


@pytest.mark.parametrize("role", ["compute", "initial", "combiner", "aggregators", "partitioner", "master"])
def test_stop_iteration_in_user_function_fails_job(role):
    options = {"compute": send_and_aggregate, "aggregators": {"total": max}}
    options[role] = {"total": raise_stop_iteration} if role == "aggregators" else raise_stop_iteration
    with pytest.raises(mrlab.Error, match="StopIteration"):
        pregel.run([(1, 2), (2, 3)], cluster=Cluster(executor="inline"), **options)

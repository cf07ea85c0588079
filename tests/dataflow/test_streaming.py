from operator import add

import pytest

import mrlab
from mrlab import Cluster, dataflow, faults
from mrlab.dataflow import Context, CopyingCollector, LinearCollector, growth_exponent, stream


def create_phases(size, **options):
    numbers = Context("local[3]", **options).range(size)
    return [numbers, numbers.map(lambda n: (n % 120, 1)).reduceByKey(add)]


@pytest.mark.parametrize(
    ("batch", "sizes"), [(1, [1] * 370), (100, [100, 100, 50, 100, 20]), (None, [250, 120])]
)
def test_messages_have_batch_size_and_collectors_agree_under_chaos(batch, sizes):
    messages, copying, linear = [], CopyingCollector(), LinearCollector()
    run = stream(create_phases(250, cluster=Cluster(faults=[faults.Chaos()])), messages.append, batch)
    run.what_if(faults.Crash(node=1, at=1))
    assert [len(results) for _, results in messages] == sizes
    for message in messages:
        copying(message)
        linear(message)
    assert copying.bins == linear.bins
    assert sorted(linear.bins[0]) == list(range(250))
    assert dict(linear.bins[1]) == {key: 2 + (key < 10) for key in range(120)}


def test_phase_is_delivered_before_next_phase_runs(tmp_path):
    numbers, marker, deliveries = Context("local[2]").range(4), tmp_path / "second phase", []
    stream(
        [numbers, numbers.map(lambda n: marker.touch())],
        lambda m: deliveries.append((m[0], marker.exists())),
        2,
    )
    assert deliveries == [(0, False), (0, False), (1, True), (1, True)]


@pytest.mark.parametrize(("collector_type", "exponent"), [(CopyingCollector, 2), (LinearCollector, 1)])
def test_collector_copy_count_has_expected_growth_exponent(collector_type, exponent):
    def count_copies(size):
        stream(create_phases(size)[:1], collector := collector_type(), batch=1)
        assert len(collector.bins[0]) == size
        return collector.copies

    sizes = [200, 400, 800, 1600]
    assert growth_exponent(sizes, list(map(count_copies, sizes))) == pytest.approx(exponent, abs=0.02)


@pytest.mark.parametrize(
    "arguments", [([], print), ([1], print), (create_phases(1), 5), (create_phases(1), print, 0)]
)
def test_invalid_stream_arguments_raise_error(arguments):
    with pytest.raises(mrlab.Error):
        stream(*arguments)


def test_two_ways_outputs_match_and_only_chained_jobs_have_materialization_costs():
    def sum_values(key, values):
        yield key, sum(values)

    steps = [
        (lambda line: ((word, 1) for word in line.split()), sum_values),
        (lambda pair: [(pair[1], 1)], sum_values),
    ]
    comparison = dataflow.two_ways(["a b a", "c b d"], steps, partitions=3)
    assert sorted(comparison.graph.output) == sorted(comparison.jobs[-1].output) == [(1, 2), (2, 2)]
    waiting, mappers, _, replicated, tasks, seconds = comparison.costs().values.tolist()
    assert waiting[0] > 3 and waiting[1] < 0.1
    assert (mappers, tasks) == ([3, 0], [12, 9])
    assert replicated == [3 * 4 * len("('a', 2)\n"), 0]
    assert seconds[0] > seconds[1]

import pytest

import mrlab
from mrlab import Batch, Cluster, Costs, Service
from tests.jobs import TWO_LINES, check_trace, count_words

SLOW = Cluster(nodes=8, costs=Costs(task_startup=60))


def test_overcommitment_raises_both_utilisation_and_preemptions():
    job = count_words(TWO_LINES * 20, splits=40)
    shared = mrlab.share([Batch("nightly", job), Service("web", reserved=6)], cluster=SLOW)
    means = shared.sweep(overcommit=[0, 0.5, 1], seeds=5).groupby("overcommit").mean()
    assert means.preemptions[0] == 0 == means.wasted[0]
    for column in ("utilisation", "preemptions", "wasted"):
        assert means[column][0] < means[column][0.5] < means[column][1]
    full = shared.what_if(overcommit=1)
    check_trace(full)
    assert full.output_of("nightly") == job.output
    assert full.usage().utilisation <= 1


def test_usage_worked_out_by_hand():
    free = Costs(
        task_startup=10,
        record=0,
        merge_record=0,
        disk_seek=0,
        disk_byte=0,
        fetch=0,
        rack_byte=0,
        network_byte=0,
    )
    work = [
        Batch("job", count_words(reducers=1)),
        Service("web", reserved=1, demand=[0, 1, 1, 1, 1, 1, 1, 1], period=4),
    ]
    run = mrlab.share(work, overcommit=1, cluster=Cluster(nodes=2, costs=free))
    usage = run.usage()
    # map-1 is preempted at 4 s; map-0, map-1 and the reducer then take turns on node 0.
    assert (run.duration, usage.useful, usage.wasted, usage.services, usage.preemptions) == (30, 30, 4, 26, 1)
    assert usage.utilisation == 1


def test_a_higher_priority_preempts_and_an_equal_one_waits():
    long, urgent = count_words(TWO_LINES * 8, splits=16), count_words(["now"])
    for priority, preemptions in [(1, 2), (0, 0)]:
        run = mrlab.share(
            [Batch("long", long), Batch("urgent", urgent, at=10, priority=priority)], cluster=SLOW
        )
        check_trace(run)
        assert len([e for e in run.trace.select("preemption") if e.time == 10]) == preemptions
        assert (run.output_of("long"), run.output_of("urgent")) == (long.output, [("now", 1)])


@pytest.mark.parametrize("extra", [Service("web", reserved=8), Service("job", reserved=1), "a string"])
def test_work_that_cannot_share_is_refused(extra):
    with pytest.raises(mrlab.Error):
        mrlab.share([Batch("job", count_words()), extra], cluster=SLOW)

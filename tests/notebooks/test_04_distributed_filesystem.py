from collections import Counter

import pytest

from mrlab.scheduler.policies import nearest_first


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("04")


def test_each_block_has_one_replica_in_one_rack_and_two_in_another(lesson):
    assert lesson.has_text("495 bytes long") and len(lesson.story) == 495
    assert [sorted(Counter(racks).values()) for racks in lesson.fs.blocks().racks] == [[1, 2]] * 4


def test_only_shared_nothing_storage_reduces_peak_load(lesson):
    appliance, spread = lesson.served.to_numpy()
    assert len(set(appliance)) == 1 and appliance[0] == spread[0] > 3 * spread[1] > 6 * spread[2]


def test_job_has_one_map_per_block_and_preserves_input(lesson):
    assert lesson.counted.counters["TOTAL_LAUNCHED_MAPS"] == len(lesson.home.blocks("ferry.txt"))
    assert lesson.home.read("ferry.txt") == lesson.story and lesson.home.exists("counts/_SUCCESS")


def test_small_files_increase_namenode_memory_but_not_disk_usage(lesson):
    large_file, small_files = lesson.archive.usage("whole"), lesson.archive.usage("crumbs")
    assert large_file.stored_bytes == small_files.stored_bytes
    assert small_files.namenode_bytes > 100 * large_file.namenode_bytes


def test_two_node_failures_leave_one_readable_replica(lesson):
    assert min(map(len, lesson.wounded.blocks().nodes)) == 1
    assert lesson.wounded.read("ferry.txt") == lesson.story
    assert lesson.mended.fsck().healthy


def test_corrupt_replica_is_detected_on_read_and_repaired(lesson):
    assert "The replica of ferry.txt#0 on node 2 failed its checksum." in lesson.rotten.log[:3]
    assert lesson.rotten.fsck().healthy


def test_crash_retries_task_and_triggers_replication(lesson):
    first, again = lesson.run.trace.select("start", task="map-0")
    assert (first.node, again.detail["why"]) == (1, "retry")
    assert lesson.run.trace.select("replicate")
    assert dict(lesson.run.output) == Counter(lesson.story.decode().split())


def test_locality_depends_on_replication_placement_and_erasure_coding(lesson):
    runs = [lesson.tripled, lesson.single, lesson.careless, lesson.coded_run]
    local = [run.counters["DATA_LOCAL_MAPS"] for run in runs]
    assert lesson.tripled.counters["TOTAL_LAUNCHED_MAPS"] > local[0] > local[1] > local[2] > local[3] == 0
    assert all(run.duration > lesson.tripled.duration for run in runs[1:])


def test_erasure_code_tolerates_any_three_failures_and_no_four(lesson):
    assert lesson.survived == {3: [True] * 84, 4: [False] * 126}
    assert lesson.coded_story().usage().overhead == pytest.approx(0.5, abs=0.01)
    assert len(lesson.rebuilt.sources) == 6


def test_rack_aware_solution_tolerates_any_rack_failure(lesson):
    def place_replica(candidates, holders, rack_of):
        return next(node for node in candidates if rack_of(node) not in map(rack_of, holders))

    assert all(map(lesson.blocks_lost_with, range(3)))
    lesson.submit_answer("build", place_replica)
    assert not any(map(lesson.blocks_lost_with, range(3)))
    assert max(lesson.held) * 9 / sum(lesson.held) <= 2


def test_rack_local_solution_is_faster_than_both_baselines(lesson):
    def place_task(waiting, free):
        choice = task, slot = nearest_first(waiting, free)
        return choice if not task.racks or slot.rack in task.racks else None

    strict = lesson.patient
    lesson.submit_answer("new-problem", place_task)
    assert lesson.patient.duration < 0.9 * min(strict.duration, lesson.single.duration)

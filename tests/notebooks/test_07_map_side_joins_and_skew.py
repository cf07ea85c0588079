import pytest

from mrlab import joins


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("07")


def test_broadcast_copies_small_side_once_per_map(lesson):
    assert lesson.broadcast.counters["JOIN_COPIED_RECORDS"] == 9
    assert lesson.has_text("Some maps had no click of Cy's")
    assert sum(7 not in dict(part) for part in lesson.broadcast.parts) == 2
    assert list(lesson.sent.broadcast_hash > lesson.sent.sort_merge) == [False, False, True, True]
    assert list(lesson.cramped.refused) == ["broadcast_hash"]


def test_buckets_align_only_with_compatible_counts(lesson):
    assert lesson.partitioned.counters["JOIN_COPIED_RECORDS"] == 0
    assert (lesson.homes["of 4"] % 2 == lesson.homes["of 2"]).all()
    assert (lesson.homes["of 4"] != lesson.homes["of 3"]).any()


def test_merge_join_returns_same_rows_in_key_order(lesson):
    assert set(lesson.merged.output) == set(lesson.partitioned.output)
    assert all(keys == sorted(keys) for keys in ([key for key, _ in part] for part in lesson.merged.parts))


def test_more_nodes_barely_reduce_hot_key_duration(lesson):
    assert max(joins.loads(lesson.plain).values()) > max(joins.loads(lesson.bigger).values()) > 9_800
    assert lesson.has_text("Less than a fifth off")
    assert lesson.bigger.duration > 0.8 * lesson.plain.duration


def test_skew_strategies_reduce_peak_load_and_duration(lesson):
    assert lesson.dealt.trace.select("hot_keys")[0].data["keys"] == [1]
    table = lesson.cures.to_pandas()
    assert (3 * table.busiest.drop("sort_merge") < table.busiest["sort_merge"]).all()
    assert (table.seconds.drop("sort_merge") < table.seconds["sort_merge"]).all()
    assert (table.copied["sharded"], table.shuffled.idxmin()) == (7 * 400, "hot_split")
    assert sum(user == 0 for (user, _salt), _ in lesson.two_jobs.first) == 8


def test_bucketed_joins_are_also_skewed_by_hot_key(lesson):
    busiest = lesson.everything.to_pandas().busiest
    assert list(busiest.index[busiest > 3000]) == ["sort_merge", "partitioned_hash", "map_merge"]

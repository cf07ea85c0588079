"""Serving tables, stores, indexes and workflow outputs that mrlab 0.1.0 wrote."""

import pytest

from mrlab import serving
from mrlab.workflow import Workflow

WORD_COUNTS = {"be": 2, "not": 1, "or": 1, "to": 2}
INCREMENTED_COUNTS = {word: count + 1 for word, count in WORD_COUNTS.items()}


def test_table_supports_scan_and_lookup(released):
    table = serving.Table(released / "serving/table")
    assert dict(table.items()) == {word: table[word] for word in WORD_COUNTS} == WORD_COUNTS


def test_table_values_keep_their_types(released, builtin_values):
    table = serving.Table(released / "serving/values")
    values = [table[index, "key"] for index in range(len(table))]
    assert values == builtin_values
    assert list(map(type, values)) == list(map(type, builtin_values))


def test_store_serves_rolls_back_and_publishes(released):
    store = serving.KeyValueStore(released / "serving/store")
    assert (store.version, dict(store.snapshot())) == (2, INCREMENTED_COUNTS)
    store.rollback()
    assert (store.version, dict(store.snapshot())) == (1, WORD_COUNTS)
    store.publish(released / "serving/values")
    assert (store.version, store.get((3, "key"))) == (3, 1.5)


@pytest.mark.parametrize("partitioning", ["term", "document"])
def test_index_answers_queries_before_and_after_merge(released, partitioning):
    index = serving.SearchIndex(released / f"serving/index-by-{partitioning}", by=partitioning, parts=2)
    expected = {"ferry": {"a", "b"}, "late": {"b"}, "cancelled": {"a"}, "bus": set(), '"night ferry"': {"b"}}

    def run_queries():
        return {query: {name for name, _ in index.search(query)} for query in expected}

    assert run_queries() == expected
    index.add({"d": "Tram"})
    index.merge()
    assert run_queries() == expected


def split_words(line):
    return [(word, 1) for word in line.split()]


def read_counts(released):
    lines = (released / "workflow/counts/part-r-00000").read_text().splitlines()
    return {word: int(count) for word, count in map(str.split, lines)}


def test_workflow_reruns_and_rolls_back_through_released_versions(released):
    workflow = Workflow(released / "workflow")
    workflow.job("play.txt", split_words, lambda word, _: [(word, 0)], output="counts", reducers=1)
    assert workflow.run().ran == ["counts"]
    assert read_counts(released) == dict.fromkeys(WORD_COUNTS, 0)
    for expected in (INCREMENTED_COUNTS, WORD_COUNTS):
        workflow.rollback("counts")
        assert read_counts(released) == expected

import random
import sqlite3

import pytest

from mrlab import Cluster, JobFailed, datasets, faults
from mrlab.errors import InputError, UsageError
from mrlab.serving import KeyValueStore, SearchIndex

DOCUMENTS = {"a": "Tea and jam", "b": "jam, then TEA, then more tea", "<c>": "Café"}


def search_sqlite(documents, query):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE texts USING fts5(text)")
    database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", documents.items())
    return sorted(name for (name,) in database.execute("SELECT rowid FROM texts(?)", [query]))


@pytest.mark.parametrize("seed", range(3))
def test_incremental_and_rebuilt_indexes_match_sqlite(tmp_path, seed):
    rng, texts = random.Random(seed), datasets.zipf_lines(80, vocabulary=25, seed=seed)
    layouts = rng.sample(["term", "document"], 2)
    incremental, documents = SearchIndex(tmp_path / "grown", layouts[0], 3, max_segments=3), {}
    rebuilt = SearchIndex(tmp_path / "rebuilt", layouts[1], 2)
    vocabulary = [*sorted(set(" ".join(texts).split())), "absent"]
    shapes = ["{}", "{} {}", '"{} {}"', '"{} {}" {}'] * 8
    queries = [shape.format(*rng.choices(vocabulary + ["la", "ma"] * 9, k=3)) for shape in shapes]
    for step in range(7):
        batch = {rng.randrange(25): texts.pop() for _ in range(8)}
        incremental.add(batch, Cluster(faults=[faults.Chaos()], seed=step))
        documents |= batch
        incremental.delete(deleted_name := rng.choice(list(documents)))
        del documents[deleted_name]
        assert len(incremental.segments) <= 3 and len(incremental) == len(documents)
    rebuilt.rebuild({99: "la absent"})
    rebuilt.rebuild(documents)
    answers = [rebuilt.search(query) for query in queries]
    assert [sorted(dict(hits)) for hits in answers] == [search_sqlite(documents, query) for query in queries]
    assert sum(map(bool, answers)) > 10 and answers == [incremental.search(query) for query in queries]
    incremental.merge()
    assert answers == [SearchIndex(tmp_path / "grown").search(query) for query in queries]
    assert len(list((tmp_path / "grown").glob("segment-*"))) == 1


def test_query_reads_one_part_by_term_and_all_parts_by_document(tmp_path):
    for by, expected_part_count in [("term", 1), ("document", 4)]:
        index = SearchIndex(tmp_path / by, by, 4)
        index.rebuild(DOCUMENTS)
        hits = index.search("tea")
        assert (list(dict(hits)), len(hits.parts_asked)) == (["b", "a"], expected_part_count)
    assert index.search("tea", limit=1) == hits[:1] and index.search(" ?") == []
    for view in (index, index.search("cafe\u0301")):
        assert "&lt;c&gt;" in view._repr_html_()


def test_deleted_postings_remain_on_disk_until_merge(tmp_path):
    def read_segment_files():
        return "".join(path.read_text() for path in tmp_path.glob("segment-*/part-*"))

    index = SearchIndex(tmp_path)
    index.add(DOCUMENTS)
    before = read_segment_files()
    index.delete("b")
    assert read_segment_files() == before and '"more"' in before and not index.search("more")
    index.merge()
    assert '"more"' not in read_segment_files()


def test_failed_update_leaves_index_unchanged(tmp_path):
    index = SearchIndex(tmp_path)
    index.rebuild(DOCUMENTS)
    before = index.search("tea")
    with pytest.raises(JobFailed):
        index.add({"a": "gone"}, Cluster(nodes=1, faults=[faults.Crash(node=0, at=1)]))
    for invalid in (["a text"], [("x", "one"), ("x", "two")], {"x": None}, "folder"):
        with pytest.raises(UsageError, match="not a document"):
            index.rebuild(invalid)
    with pytest.raises(UsageError, match="'z'"):
        index.delete("a", "z")
    with pytest.raises(UsageError, match="is by term"):
        SearchIndex(tmp_path, "document")
    with pytest.raises(InputError, match="contains a search index"):
        KeyValueStore(tmp_path)
    assert index.search("tea") == before and len(index) == 3


def test_two_handles_observe_same_deletions_and_merges(tmp_path):
    one, other = SearchIndex(tmp_path), SearchIndex(tmp_path)
    one.rebuild(DOCUMENTS)
    one.delete("<c>")
    other.delete("a")
    with pytest.raises(UsageError, match="no document named 'a'"):
        one.delete("a")
    other.add({"a": "tea"})
    other.merge()
    one.delete("a")
    assert (len(other), list(dict(other.search("tea")))) == (1, ["b"])

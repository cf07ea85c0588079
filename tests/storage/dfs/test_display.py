import re

from mrlab.storage.dfs import FileSystem


def get_replica_states(fs):
    table = re.search("<tbody>(.*)</tbody>", fs._repr_html_())[1]
    return sorted(re.findall(r'mr-chip mr-(\w+)"', table))


def test_html_shows_each_replica_state():
    fs = FileSystem()
    fs.put("a", b"x")
    first, second, _ = fs.blocks().nodes[0]
    fs.kill_node(first)
    fs.corrupt("a", node=second)
    assert get_replica_states(fs) == ["damaged", "dead", "good"]
    fs.read("a")
    assert get_replica_states(fs) == ["corrupt", "dead", "good"]
    assert 'title="under-replicated">1 of 3' in fs._repr_html_()
    fs.repair()
    assert get_replica_states(fs) == ["good"] * 3


def test_file_names_are_html_escaped():
    fs = FileSystem()
    fs.put('"><img src=x onerror=alert(1)>', b"x")
    assert "<img" not in fs._repr_html_()
    assert "&#34;&gt;&lt;img" in fs._repr_html_()


def test_truncated_html_includes_unhealthy_blocks():
    fs = FileSystem(block_size=1)
    fs.put("a", bytes(200))
    fs.corrupt("a", block=150)
    assert "Showing 24 of 200 blocks" in fs._repr_html_()
    assert "damaged" in get_replica_states(fs)

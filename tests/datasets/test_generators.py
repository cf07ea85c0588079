import hashlib
import re
import tracemalloc
from collections import Counter
from datetime import datetime
from ipaddress import ip_address

import pytest

from mrlab import datasets
from mrlab.errors import InputError, OutputError, UsageError
from mrlab.writing import write_atomically

# The same from Python 3.11, 3.12 and 3.13, and NumPy 1.26 and 2. The lessons' figures depend on them.
FINGERPRINTS = {
    "71731465e0d7": lambda seed: datasets.users(500, seed=seed),
    "b7ec98b1e3bf": lambda seed: datasets.clicks(2000, hot_share=0.3, seed=seed),
    "e95a756d47a4": lambda seed: datasets.web_log(2000, visitors=300, seed=seed),
    "68173fa2ae75": lambda seed: datasets.random_graph(seed=seed),
    "ceb41bdc24f7": lambda seed: datasets.web_graph(seed=seed),
    "fbf601fae60d": lambda seed: datasets.with_weights(datasets.grid_graph(), seed=seed),
    "b5b7ef8f8457": lambda seed: datasets.zipf_lines(5000, seed=seed),
}


@pytest.mark.parametrize("fingerprint", FINGERPRINTS)
def test_seed_determines_generated_data(fingerprint):
    generate = FINGERPRINTS[fingerprint]
    assert hashlib.sha256(repr(generate(7)).encode()).hexdigest().startswith(fingerprint)
    assert generate(8) != generate(7)


def test_word_frequencies_follow_zipf_law():
    counts = Counter(" ".join(datasets.zipf_lines(30_000, vocabulary=500)).split())
    assert len(counts) == 500
    ranked = [count for _, count in counts.most_common()]
    for rank in (2, 5, 20, 100):
        assert ranked[0] / ranked[rank - 1] == pytest.approx(rank, rel=0.1)


@pytest.mark.parametrize("size", [0, 5, 1000, 700_001])
def test_text_file_contains_all_complete_lines_within_size(tmp_path, size):
    text = datasets.write_zipf_text(tmp_path / "new" / "a.txt", size, vocabulary=300, seed=3).read_bytes()
    *written, next_line = datasets.zipf_lines(text.count(b"\n") + 1, vocabulary=300, seed=3)
    assert text.decode() == "".join(f"{line}\n" for line in written)
    assert len(text) <= size < len(text) + len(next_line) + 1


def test_large_file_covers_vocabulary_in_constant_memory(tmp_path):
    peaks = []
    for size in (1_000_000, 77_000_000):
        tracemalloc.start()
        path = datasets.write_zipf_text(tmp_path / "a.txt", size, overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
    words = set()
    with path.open() as file:
        while lines := file.readlines(1 << 20):
            words.update("".join(lines).split())
    path.unlink()
    assert len(words) > 99_990


def test_existing_file_is_not_replaced_without_overwrite(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(OutputError, match="overwrite=True"):
        datasets.write_zipf_text(tmp_path / "mine.txt", 100)
    with pytest.raises(OutputError, match="cannot be written"):
        datasets.write_zipf_text(tmp_path / "mine.txt" / "a.txt", 100)
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_interrupted_write_leaves_only_original_file(tmp_path):
    def generate_chunks():
        yield b"half"
        raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "a", generate_chunks())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_web_log_is_in_combined_format_and_time_order():
    combined = re.compile(r'(\S+) - - \[(.+?)\] "GET (/\S*) HTTP/1.1" \d{3} \d+ "[^"]+" "[^"]+"')
    lines = datasets.web_log(3000, visitors=400)
    addresses, timestamps, pages = zip(*(combined.fullmatch(line).groups() for line in lines), strict=True)
    times = [datetime.strptime(timestamp, "%d/%b/%Y:%H:%M:%S %z") for timestamp in timestamps]
    assert times == sorted(times)
    assert not any(ip_address(address).is_global for address in addresses)
    assert list(pages) == [line.split()[6] for line in lines]
    assert Counter(pages).most_common(1)[0][0] == "/"


def test_hot_share_changes_only_user_ids():
    even, hot = datasets.clicks(10_000), datasets.clicks(10_000, hot_share=0.5)
    assert {user for user, _ in even} == set(dict(datasets.users()))
    assert max(Counter(user for user, _ in even).values()) < 150
    assert Counter(user for user, _ in hot)[0] == pytest.approx(5050, rel=0.03)
    assert [click for _, click in hot] == [click for _, click in even]


@pytest.mark.parametrize("seed", range(5))
def test_graphs_have_requested_edge_count_without_self_loops_or_duplicates(seed):
    for edges in datasets.random_graph(40, 200, seed=seed), datasets.web_graph(40, 5, seed=seed):
        assert len(set(edges)) == len(edges) == 200
        assert all(source != target and {source, target} <= set(range(40)) for source, target in edges)


def test_web_graph_has_hubs():
    assert Counter(target for _, target in datasets.web_graph(1000, 5))[0] > 400


def test_grid_graph_connects_exactly_adjacent_vertices():
    coordinates = dict(enumerate((row, column) for row in range(3) for column in range(4)))
    neighbours = [
        (a, b)
        for a, (r, c) in coordinates.items()
        for b, (s, d) in coordinates.items()
        if abs(r - s) + abs(c - d) == 1
    ]
    assert datasets.grid_graph(3, 4) == neighbours


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.zipf_lines(-1), "lines must be an integer from 0"),
        (lambda: datasets.zipf_lines(1e3), "not 1000.0"),
        (lambda: datasets.zipf_lines(vocabulary=0), "vocabulary must be"),
        (lambda: datasets.users(10**9), "to 10,000,000"),
        (lambda: datasets.users(seed=None), "seed must be"),
        (lambda: datasets.clicks(hot_share=50), "0.5 for half"),
        (lambda: datasets.clicks(users=datasets.users(1)), "users must be an integer"),
        (lambda: datasets.random_graph(3, 7), "With 3 vertices, edges must be .* to 6"),
        (lambda: datasets.web_graph(4, 4), "With 4 vertices, links"),
        (lambda: datasets.grid_graph(10**5, 10**5), "columns must be"),
    ],
)
def test_invalid_argument_raises_usage_error(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_unknown_file_error_lists_bundled_files():
    with pytest.raises(InputError, match=r"no bundled file named '\.\./LICENSE'.*\n.*ferry\.txt"):
        datasets.path("../LICENSE")

"""The user functions and the input generators that the benchmarks share."""

import random
import string
from bisect import bisect_right

TWO_LINES = ["work play good work", "good bad play play work"]
LETTERS = string.ascii_letters + string.digits


def map_words(line):
    for word in line.split():
        yield word, 1


def sum_counts(word, counts):
    yield word, sum(counts)


def split_key(line):
    yield line[:10], line[10:]


def write_unsorted(path, lines, seed=0):
    """Lines of 100 bytes, each starting with a random 10-character key."""
    generator, table = random.Random(seed), bytes(ord(LETTERS[i % len(LETTERS)]) for i in range(256))
    with open(path, "wb") as file:
        for start in range(0, lines, 100_000):
            block = bytearray(generator.randbytes(100 * min(100_000, lines - start)).translate(table))
            block[99::100] = b"\n" * (len(block) // 100)
            file.write(block)


def compute_boundaries(parts):
    letters = sorted(LETTERS)
    return [letters[len(letters) * i // parts] for i in range(1, parts)]


def make_range_partitioner(boundaries):
    return lambda key: bisect_right(boundaries, key)

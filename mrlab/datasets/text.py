"""Synthetic text of any size, with Zipf-distributed word frequencies as in natural language."""

import os
import shutil
from collections.abc import Iterator
from itertools import count, islice, product
from pathlib import Path

from mrlab.datasets.sampling import compute_zipf_cdf, validate_count, validate_seed
from mrlab.errors import OutputError
from mrlab.writing import write_atomically

SYLLABLES = [consonant + vowel for vowel in "aeiou" for consonant in "lmnstdrbvfjw"]
WORDS_PER_LINE = 12
MAX_VOCABULARY = 250_000  # Above this, the rarest words get no entry in the lookup table.
TABLE_SIZE = 1 << 22


def zipf_lines(lines: int = 1_000, *, vocabulary: int = 10_000, seed: int = 0) -> list[str]:
    """Return `lines` lines of 12 words, drawn with `seed` from `vocabulary` words by Zipf's law.

    Raises UsageError if an argument is not an integer in range.

    >>> zipf_lines(1, vocabulary=5)
    ['la la la la ma la na la ma la la ta']
    """
    line_count = validate_count("lines", lines)
    chunks = _generate_chunks(
        validate_count("vocabulary", vocabulary, 1, MAX_VOCABULARY), validate_seed(seed)
    )
    return list(islice((line for chunk in chunks for line in chunk.decode().splitlines()), line_count))


def write_zipf_text(
    path: str | os.PathLike[str],
    size: int,
    *,
    vocabulary: int = 100_000,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write as many complete lines as fit in `size` bytes to `path`, and return its absolute path.

    `vocabulary` and `seed` are as for `zipf_lines`. Memory use is independent of `size`. Raises UsageError
    for an invalid integer, and OutputError if `path` cannot be written, or exists and `overwrite` is false.
    """
    size = validate_count("size", size, maximum=10**12)
    chunks = _generate_chunks(
        validate_count("vocabulary", vocabulary, 1, MAX_VOCABULARY), validate_seed(seed)
    )
    file = Path(path).expanduser().absolute()
    if file.exists() and not overwrite:
        raise OutputError(f"{file} already exists.", hint="Choose another path, or pass overwrite=True.")
    free_bytes = shutil.disk_usage(next(directory for directory in file.parents if directory.is_dir())).free
    if size > free_bytes:
        raise OutputError(
            f"size={size:,} exceeds the {free_bytes:,} bytes that are free for {file}.",
            hint="Reduce size, or choose a path on another disk.",
        )
    return write_atomically(file, _truncate_at_line_end(chunks, size))


def generate_words(word_count: int) -> list[str]:
    """Return `word_count` distinct pronounceable words, shortest first, as frequent words tend to be.

    >>> generate_words(62)[::20]
    ['la', 've', 'to', 'lala']
    """
    syllable_sequences = (parts for length in count(1) for parts in product(SYLLABLES, repeat=length))
    return ["".join(parts) for parts in islice(syllable_sequences, word_count)]


def _generate_chunks(vocabulary: int, seed: int) -> Iterator[bytes]:
    """Yield an infinite sequence of encoded chunks of 4,096 lines."""
    import numpy as np

    # Each word fills table entries in proportion to its frequency, so a draw is one lookup.
    end_indexes = (np.array(compute_zipf_cdf(vocabulary)) * TABLE_SIZE).astype(np.int64)
    lookup_table = np.repeat(np.arange(vocabulary, dtype=np.int32), np.diff(end_indexes, prepend=0))
    # Encode each word twice, with a trailing space and with a newline, zero-padded to a fixed width.
    words = generate_words(vocabulary)
    encoded_words = np.array([word + ending for ending in " \n" for word in words], dtype=np.bytes_)
    # NumPy guarantees a seed's raw bits across versions, but not its distributions.
    bit_generator = np.random.PCG64(seed)
    while True:
        table_indexes = bit_generator.random_raw((4096, WORDS_PER_LINE)) & np.uint64(TABLE_SIZE - 1)
        word_indexes = lookup_table.take(table_indexes.astype(np.int64))
        word_indexes[:, -1] += vocabulary
        yield encoded_words.take(word_indexes).tobytes().translate(None, delete=b"\0")


def _truncate_at_line_end(chunks: Iterator[bytes], remaining_bytes: int) -> Iterator[bytes]:
    """Yield `chunks` up to the last line ending within `remaining_bytes`."""
    for chunk in chunks:
        if len(chunk) > remaining_bytes:
            yield chunk[: chunk.rfind(b"\n", 0, remaining_bytes) + 1]
            return
        remaining_bytes -= len(chunk)
        yield chunk

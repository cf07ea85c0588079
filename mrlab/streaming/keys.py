"""Hadoop's text keys: bytes that are split from a line, and compared and hashed whole or by field.

Lines are held as text, so that the player can show them. Bytes that are not UTF-8 are preserved with
"surrogateescape".
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from mrlab.errors import UsageError

SPEC = re.compile(r"-k ?([1-9]\d*)(?:\.([1-9]\d*))?([nr]*)(?:,([1-9]\d*)(?:\.(\d+))?([nr]*))?|-([nr]+)")
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)", re.ASCII)
NOT_MARKS = bytes(byte for byte in range(256) if byte not in b"\t\n")
LONG_DIGITS = 19
INVERTED_BYTES = {byte: 255 - byte for byte in range(256)}


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_byte_string(text: str) -> str:
    """One character for each byte, so that Python compares as `LC_ALL=C sort` does."""
    return text if text.isascii() else to_bytes(text).decode("latin-1")


def split_blocks(blocks: Iterable[str]) -> Iterator[str]:
    """A block is many lines, with a line feed between each and the next."""
    return chain.from_iterable(block.split("\n") for block in blocks)


def _has_one_tab_per_line(block: str) -> bool:
    marks = to_bytes(block).translate(None, NOT_MARKS)
    return marks == b"\t\n" * (len(marks) // 2) + b"\t"


@dataclass(frozen=True)
class KeyValueSplitter:
    r"""Splits lines into keys and values. With too few separators, the whole line is the key.

    >>> list(KeyValueSplitter(".", 2).split_pairs(["11.12.1.2\n11.12"]))
    [('11.12', '1.2'), ('11.12', '')]
    """

    separator: str = "\t"
    fields: int = 1

    def split_pairs(self, blocks: Iterable[str]) -> Iterator[tuple[str, str]]:
        return chain.from_iterable(map(self._split_block, blocks))

    def _split_block(self, block: str) -> Iterator[tuple[str, str]]:
        if self.fields > 1:
            return map(self._split_line, block.split("\n"))
        if self.separator == "\t" and _has_one_tab_per_line(block):  # the usual case needs only one split
            halves = iter(block.replace("\n", "\t").split("\t"))
            return zip(halves, halves, strict=True)
        return map(itemgetter(0, 2), map(str.partition, block.split("\n"), repeat(self.separator)))

    def _split_line(self, line: str) -> tuple[str, str]:
        parts = line.split(self.separator, self.fields)
        return self.separator.join(parts[: self.fields]), "".join(parts[self.fields :])


@dataclass(frozen=True)
class KeyFieldSpec:
    """One `-k` option: from a character of one field to a character of another, counting from 1."""

    first: int = 1
    first_character: int = 1
    last: int = 0  # 0 is the end of the key
    last_character: int = 0  # 0 is the end of that field
    flags: str = ""

    def extract_text(self, key: str, separator: str) -> str | None:
        """Return the part of `key` that this option selects, or None if the key has too few fields."""
        fields = key.split(separator)
        if self.first > len(fields):
            return None

        def get_field_offset(field: int) -> int:
            return sum(len(earlier) + len(separator) for earlier in fields[: field - 1])

        end = len(key)
        if 0 < self.last <= len(fields):
            end = get_field_offset(self.last) + (self.last_character or len(fields[self.last - 1]))
        return key[get_field_offset(self.first) + self.first_character - 1 : end]

    def get_sort_key(self, key: str, separator: str) -> tuple[int, Any]:
        part, is_reversed = self.extract_text(key, separator), "r" in self.flags
        if part is None:
            return (1 if is_reversed else -1), 0
        if "n" in self.flags:
            number = Decimal(found[0] if (found := NUMBER.match(part)) else 0)
            return 0, number.copy_negate() if is_reversed else number
        # The last character outranks every byte, so that "ab" comes before "a".
        return 0, part.translate(INVERTED_BYTES) + chr(256) if is_reversed else part


def parse_spans(options: str, name: str) -> tuple[KeyFieldSpec, ...]:
    """
    >>> parse_spans("-k2,2nr", "it")
    (KeyFieldSpec(first=2, first_character=1, last=2, last_character=0, flags='nr'),)
    """
    if unparsed := SPEC.sub("", options).strip():
        raise UsageError(
            f"{name}={options} holds {unparsed!r}, which is not a key option.",
            hint="Each is -k FIELD[.CHAR][,FIELD[.CHAR]], counted from 1, then n for numbers or r to "
            'reverse: "-k1,1 -k2,2nr".',
        )
    found = SPEC.findall(options)
    global_flags = "".join(match[-1] for match in found)
    spans = [
        KeyFieldSpec(int(first), int(start or 1), int(last or 0), int(end or 0), flags + more or global_flags)
        for first, start, flags, last, end, more, _ in found
        if first
    ]
    return tuple(spans or [KeyFieldSpec(flags=global_flags)] * bool(global_flags))


def compute_hadoop_hash(data: bytes, code: int) -> int:
    """Java's `31 * code + byte`, over signed bytes, without the sign bit.

    >>> compute_hadoop_hash(b"work", 0)
    3655441
    """
    for byte in memoryview(data).cast("b"):
        code = (31 * code + byte) & 0x7FFFFFFF
    return code


@dataclass(frozen=True)
class KeyRules:
    """The job's comparator and partitioner. Without spans, each takes the whole key."""

    separator: str = "\t"
    sort_by: tuple[KeyFieldSpec, ...] = ()
    partition_by: tuple[KeyFieldSpec, ...] = ()
    offset_keys: bool = False  # IdentityMapper's keys are LongWritable, which sorts and hashes as a number

    def compute_sort_keys(self, keys: list[str]) -> list[Any]:
        if self.offset_keys and not self.sort_by:
            return [key.zfill(LONG_DIGITS) for key in keys]
        byte_keys = keys if all(map(str.isascii, keys)) else list(map(to_byte_string, keys))
        if not self.sort_by:
            return byte_keys
        # Hadoop leaves keys that tie in no particular order. A checksum does so, and repeatably.
        separator = to_byte_string(self.separator)
        return [
            (
                *(span.get_sort_key(byte_key, separator) for span in self.sort_by),
                zlib.crc32(to_bytes(key)),
                byte_key,
            )
            for key, byte_key in zip(keys, byte_keys, strict=True)
        ]

    def get_partition(self, key: str, reducers: int) -> int:
        """
        >>> [KeyRules().get_partition(word, 2) for word in ("bad", "good", "play", "work")]
        [0, 0, 1, 0]
        """
        if self.partition_by:
            return (
                compute_hadoop_hash("".join(self.get_partition_fields(key)).encode("latin-1"), 0) % reducers
            )
        return (
            int(key) & 0x7FFFFFFF if self.offset_keys else compute_hadoop_hash(to_bytes(key), 1)
        ) % reducers

    def get_partition_fields(self, key: str) -> tuple[str, ...]:
        """Return the parts of `key` that determine its partition."""
        if not self.partition_by:
            return (key,)
        return tuple(
            span.extract_text(to_byte_string(key), to_byte_string(self.separator)) or ""
            for span in self.partition_by
        )

"""Lesson 2's exercises."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from mrlab.course import mistakes
from mrlab.course.definitions import Exercise
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Mistake

WORDS = "listen silent tinsel night thing tea eat ate the a on no jam ferry tide diet edit good dog god"
WORD_TEMPLATES = ("{}", "{}", "{}", "{},", "{}!", "({})", "{}'s", "{}-{}")


def generate_sentences(rng: Random, size: int) -> list[str]:
    def generate_word() -> str:
        token = rng.choice(WORD_TEMPLATES).format(*rng.sample(WORDS.split(), 2))
        return token.capitalize() if rng.random() < 0.3 else token

    return [" ".join(generate_word() for _ in range(rng.randint(1, 4))) for _ in range(size)]


def extract_words(lines: list[str]) -> list[str]:
    return re.findall("[a-z]+", " ".join(lines).lower())


def count_words(words: list[str]) -> list[tuple[str, int]]:
    return sorted(Counter(words).items())


def split_at_spaces(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


def sum_counts(key: Any, counts: Iterator[int]) -> Iterator[tuple[Any, int]]:
    yield key, sum(counts)


def nothing(*_: object) -> Iterator[Any]:
    yield from ()


words = Exercise(
    name="words",
    lesson=2,
    title="A mapper that knows what a word is",
    kind=MapReduce("mapper", reducer=sum_counts),
    generate=generate_sentences,
    reference=lambda lines: count_words(extract_words(lines)),
    examples=[["Tea, tea!", "", "jam"]],
    starters={"mapper": split_at_spaces},
    mistakes=[
        Mistake(
            "punctuation-kept",
            "Splitting at spaces leaves the commas on the words. Look for runs of letters instead.",
            gives=lambda lines: count_words(" ".join(lines).lower().split()),
        ),
        Mistake(
            "capitals-lost",
            "`[a-z]` does not match a capital. Put the line in lower case first.",
            gives=lambda lines: count_words(re.findall("[a-z]+", " ".join(lines))),
        ),
    ],
    hints=[
        "`line.lower()` comes first.",
        'Loop over `re.findall("[a-z]+", ...)`, and yield a 1 for each word.',
    ],
)


def find_anagram_groups(lines: list[str]) -> list[list[str]]:
    distinct_words = set(extract_words(lines))
    groups = {
        tuple(sorted(other for other in distinct_words if Counter(other) == Counter(word)))
        for word in distinct_words
    }
    return sorted(list(group) for group in groups if len(group) > 1)


anagrams = Exercise(
    name="anagrams",
    lesson=2,
    title="Families of anagrams",
    kind=MapReduce("mapper", "reducer"),
    generate=generate_sentences,
    reference=find_anagram_groups,
    examples=[["Silent night,", "one thing: listen!", "good dog", "night"]],
    starters={"mapper": nothing, "reducer": nothing},
    mistakes=[
        Mistake(
            "word-repeated",
            "A word that occurs twice reaches the reducer twice, and is not its own anagram. Use a set.",
            when=lambda case: any(len(set(f)) < len(f) for f in case.outcome.result if isinstance(f, list)),
        )
    ],
    hints=[
        "Words that must meet need the same key. What do `listen` and `silent` turn into, if you sort them?",
        "Yield `sorted(set(words))` from the reducer, but only if that has two words or more.",
    ],
)


def generate_station_lines(rng: Random, size: int) -> list[str]:
    stations = ["harbour", "hill", "mill"][: 1 + size // 4]
    return [f"{rng.choice(stations)} {n % 24:02}:00 {rng.randint(-12, 25)}" for n in range(size)]


def make_range_reference(
    compute_range: Callable[[list[str]], int],
) -> Callable[[list[str]], list[tuple[str, int]]]:
    def compute_ranges(lines: list[str]) -> list[tuple[str, int]]:
        readings = defaultdict(list)
        for station, _, degrees in map(str.split, lines):
            readings[station].append(degrees)
        return [(station, compute_range(texts)) for station, texts in sorted(readings.items())]

    return compute_ranges


temperature_range = Exercise(
    name="temperature-range",
    lesson=2,
    title="From the coldest reading to the warmest",
    kind=MapReduce("mapper", "reducer"),
    generate=generate_station_lines,
    reference=make_range_reference(lambda texts: max(map(int, texts)) - min(map(int, texts))),
    examples=[["mill 06:00 9", "hill 06:00 -7", "mill 12:00 14", "hill 12:00 -2"]],
    mistakes=[
        mistakes.NUMBERS_AS_TEXT.with_wrong_reference(
            make_range_reference(lambda texts: int(max(texts)) - int(min(texts)))
        ),
        mistakes.ZERO_NOT_NEUTRAL.with_wrong_reference(
            make_range_reference(lambda ts: max(0, *map(int, ts)) - min(0, *map(int, ts)))
        ),
    ],
    hints=[
        "The station is the key. `line.split()` gives text, so the degrees need `int`.",
        "You need both the least and the greatest value, and the values go past only once.",
    ],
)

"""Worked solutions to lesson 2."""

import re

from mrlab import course


def degrees_mapper(line):
    station, _time, degrees = line.split()
    yield station, int(degrees)  # As strings, "9" would compare greater than "14".


def range_reducer(station, readings):
    # Find both extremes in one pass. Start from a reading, because 0 may be outside the range.
    coldest = warmest = next(readings)
    for degrees in readings:
        coldest, warmest = min(coldest, degrees), max(warmest, degrees)
    yield station, warmest - coldest


print(course.check("temperature-range", mapper=degrees_mapper, reducer=range_reducer))


def vocabulary_mapper(line):
    for word in re.findall("[a-z]+", line.lower()):
        yield word, 1


print(course.check("words", mapper=vocabulary_mapper))


def anagram_mapper(line):
    for word in re.findall("[a-z]+", line.lower()):
        yield "".join(sorted(word)), word


def anagram_reducer(letters, words):
    group = sorted(set(words))
    if len(group) > 1:
        yield group


print(course.check("anagrams", mapper=anagram_mapper, reducer=anagram_reducer))

"""Worked solutions to lesson 8."""

from collections import defaultdict

from mrlab import course


def term_mapper(document):
    name, text = document
    for term in set(text.split()):
        yield term, name


def postings_reducer(term, names):
    yield term, sorted(names)


print(course.check("postings", mapper=term_mapper, reducer=postings_reducer))


def merge_segments(segments):
    merged = defaultdict(list)
    for postings, deleted in segments:
        for term, names in postings.items():
            merged[term] += [name for name in names if name not in deleted]
    return {term: sorted(names) for term, names in merged.items() if names}


print(course.check("merge-segments", function=merge_segments))


def release_mapper(record):
    release, shopper, suggestions = record
    yield shopper, (release, suggestions)


def left_empty_reducer(shopper, values):
    releases = dict(values)
    if releases.get("old") and not releases.get("new"):
        yield shopper, releases["old"]


print(course.check("left-empty", mapper=release_mapper, reducer=left_empty_reducer))

"""Lesson 8's exercises."""

from random import Random
from typing import Any

from mrlab.course.definitions import Exercise
from mrlab.course.kinds.base import Function
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Mistake

TERMS = ["boat", "bus", "ferry", "late", "tide"]
type Segment = tuple[dict[str, list[int]], set[int]]


def generate_documents(rng: Random, size: int) -> list[tuple[int, str]]:
    return [
        (document_id, " ".join(rng.choices(TERMS, k=3)))
        for document_id in rng.sample(range(1, 60 + size), size)
    ]


def build_inverted_index(
    documents: list[tuple[int, str]], collect_terms: Any = set
) -> list[tuple[str, list[int]]]:
    postings = [
        (term, document_id) for document_id, text in documents for term in collect_terms(text.split())
    ]
    return [
        (term, sorted(document_id for other, document_id in postings if other == term))
        for term in dict(postings)
    ]


postings = Exercise(
    name="postings",
    lesson=8,
    title="An inverted index",
    kind=MapReduce("mapper", "reducer"),
    generate=generate_documents,
    reference=build_inverted_index,
    examples=[[(7, "late ferry"), (12, "late late bus")]],
    mistakes=[
        Mistake(
            "repeated-postings",
            "A document that uses a term twice is listed twice. Drop the repeats, best of all in the mapper.",
            gives=lambda documents: build_inverted_index(documents, list),
        ),
        Mistake(
            "sort-gives-none",
            "`names.sort()` sorts a list in place, and gives None. `sorted(names)` gives the list.",
            gives=lambda documents: [(term, None) for term, _ in build_inverted_index(documents)],
        ),
        Mistake(
            "postings-not-sorted",
            "The right documents, in the order in which they happened to arrive. Sort each list.",
            when=lambda case: (
                {t: sorted(document_ids) for t, document_ids in case.outcome.result} == dict(case.expected)
            ),
        ),
    ],
    hints=["The term is the key: it is what a searcher will know.", "The reducer yields one sorted list."],
)


def generate_segments(rng: Random, size: int) -> tuple[list[Segment]]:
    segments: list[Segment] = []
    for _ in range(1 + size // 5):
        documents = [
            (document_id, " ".join(rng.sample(TERMS, 2))) for document_id in rng.sample(range(1, 7), 2)
        ]
        for index, deleted_ids in segments:  # An update marks the old version as deleted.
            deleted_ids.update(
                document_id
                for document_id, _ in documents
                if any(document_id in document_ids for document_ids in index.values())
            )
        segments.append(
            (
                dict(build_inverted_index(documents)),
                {document_id for document_id, _ in documents if rng.random() < 0.2},
            )
        )
    return (segments,)


def merge_postings(segments: list[Segment], keep_empty: bool = False) -> dict[str, list[int]]:
    terms = {
        term: sorted(
            document_id
            for index, deleted_ids in segments
            for document_id in index.get(term, [])
            if document_id not in deleted_ids
        )
        for index, _ in segments
        for term in index
    }
    return {term: document_ids for term, document_ids in terms.items() if document_ids or keep_empty}


merge_segments = Exercise(
    name="merge-segments",
    lesson=8,
    title="Merging segments",
    kind=Function(),
    generate=generate_segments,
    reference=lambda data: merge_postings(*data),
    same=lambda expected, actual: bool(expected == actual),
    examples=[([({"bus": [1], "late": [1, 2]}, {1}), ({"late": [1]}, set())],)],
    mistakes=[
        Mistake(
            "dead-documents-kept",
            "Documents that were marked deleted are still listed. A merge is when they really go.",
            gives=lambda data: merge_postings([(index, set()) for index, _ in data[0]]),
        ),
        Mistake(
            "dead-everywhere",
            "A mark belongs to its own segment. An updated document is dead in the old one, and "
            "alive in the new.",
            gives=lambda data: merge_postings(
                [(index, {n for _, deleted_ids in data[0] for n in deleted_ids}) for index, _ in data[0]]
            ),
        ),
        Mistake(
            "lists-replaced",
            "A term may be in several segments. Each list has replaced the last, and they must be pooled.",
            gives=lambda data: {
                term: document_ids for index, _ in data[0] for term, document_ids in index.items()
            },
        ),
        Mistake(
            "empty-terms-kept",
            "A term whose documents are all dead should go too, or the index differs from a rebuilt one.",
            gives=lambda data: merge_postings(data[0], keep_empty=True),
        ),
    ],
    hints=["Filter each segment's lists by that segment's own dead set, and then pool them by term."],
)


def generate_releases(rng: Random, size: int) -> list[tuple[str, int, list[int]]]:
    return [
        (release, user, rng.sample(range(100, 120), rng.choice([0, 1, 2])))
        for release in rng.sample(["old", "new"], 2)
        for user in rng.sample(range(size + 1), size)
    ]


def find_emptied_users(records: list[Any], missing: Any = ()) -> list[tuple[int, list[int]]]:
    new = {user: items for release, user, items in records if release == "new"}
    return [
        (user, items)
        for release, user, items in records
        if release == "old" and items and not new.get(user, missing)
    ]


left_empty = Exercise(
    name="left-empty",
    lesson=8,
    title="A monitor of your own",
    kind=MapReduce("mapper", "reducer"),
    generate=generate_releases,
    reference=find_emptied_users,
    examples=[[("old", 1, [101]), ("old", 2, [102]), ("old", 3, [103]), ("new", 1, []), ("new", 3, [104])]],
    mistakes=[
        Mistake(
            "missing-key-ignored",
            "A shopper who is not in the new release at all has lost their suggestions too.",
            gives=lambda records: find_emptied_users(records, missing=["something"]),
        ),
        Mistake(
            "nothing-to-lose",
            "A shopper who had no suggestions before has lost nothing, and would raise a false alarm.",
            when=lambda case: any(not items for _, items in case.outcome.result),
        ),
    ],
    hints=[
        "Make the shopper the key, so that both releases meet. Keep the release's name in the value.",
        "The two values come in either order, and either may be absent. `dict(values)` copes with both.",
    ],
)

"""An inverted index: for each term, the documents that contain it and its positions in them.

An index is a list of immutable segments, each a table that one job wrote. A key is `(part, term)`, and
the empty term lists the documents. Deleting a document only records a tombstone in the catalog.
"""

import math
import os
import re
import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from mrlab.cluster.config import Cluster
from mrlab.display import render_html
from mrlab.errors import UsageError
from mrlab.serving.catalog import Catalog, CatalogState
from mrlab.serving.table import Table, encode_key, get_part_index, read_pairs, run_table_job
from mrlab.trace.reports.serving import IndexPartReport, IndexReport, SearchReport, SegmentReport
from mrlab.trace.run import Run
from mrlab.validation import validate_choice, validate_integer

type DocumentName = str | int
type Postings = dict[DocumentName, list[int]]  # for each document, the positions of a term in it
DOCUMENT_LIST_TERM = ""


def tokenize_text(text: str) -> list[str]:
    """Return the words of `text`, normalized and case-folded.

    >>> tokenize_text("Tea, or CAFÉ?")
    ['tea', 'or', 'café']
    """
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def index_document(by: str, parts: int, document: tuple[DocumentName, str]) -> Iterator[tuple[Any, Any]]:
    """Map `document` to its postings. `by` selects whether the term or the document name is partitioned."""
    name, text = document
    positions = defaultdict(list)
    for position, term in enumerate(tokenize_text(text)):
        positions[term].append(position)
    for term, term_positions in positions.items():
        yield (get_part_index(term if by == "term" else name, parts), term), [name, term_positions]
    yield (get_part_index(name, parts), DOCUMENT_LIST_TERM), [name, []]


def collect_postings(key: tuple[int, str], postings: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    yield key, sorted(postings, key=lambda posting: encode_key(posting[0]))


def read_live_postings(deleted_documents: set[DocumentName], line: str) -> Iterator[tuple[Any, Any]]:
    """The mapper of a merge: yield the postings in `line`, except those of `deleted_documents`."""
    for key, postings in read_pairs(line):
        yield from ((key, posting) for posting in postings if posting[0] not in deleted_documents)


def get_key_part(key: tuple[int, str], parts: int) -> int:
    """The partitioner: return the part index that the mapper put in `key`."""
    return key[0]


@dataclass
class Segment:
    number: int
    table: Table
    deleted_documents: set[DocumentName]

    def get_postings(self, term: str, parts: Iterable[int]) -> Postings:
        """Return the postings of `term` in `parts`, without the deleted documents."""
        matches = (posting for part in parts for posting in self.table.parts[part].get((part, term), []))
        return {name: positions for name, positions in matches if name not in self.deleted_documents}

    def list_documents(self) -> list[DocumentName]:
        return list(self.get_postings(DOCUMENT_LIST_TERM, range(len(self.table.parts))))

    def build_report(self) -> SegmentReport:
        parts = [
            IndexPartReport(
                part.footer["keys"] - (part.get((index, DOCUMENT_LIST_TERM)) is not None),
                partial(self._read_terms, index),
            )
            for index, part in enumerate(self.table.parts)
        ]
        return SegmentReport(self.number, len(self.list_documents()), self.deleted_documents, parts)

    def _read_terms(self, part_index: int, limit: int) -> list[tuple[str, list[DocumentName]]]:
        entries = self.table.parts[part_index].items()
        terms = ((term, postings) for (_, term), postings in entries if term != DOCUMENT_LIST_TERM)
        return [(term, [name for name, _ in postings]) for term, postings in islice(terms, limit)]


class SearchResults(list[tuple[DocumentName, float]]):
    """`(document, score)` pairs in descending order of score, with the parts that the query read."""

    query: str
    parts_asked: list[int]
    parts: int
    segments: int

    def _repr_html_(self) -> str:
        return render_html(SearchReport(self.query, self, self.parts_asked, self.parts, self.segments))


class SearchIndex:
    """Opens or creates the index in `folder`.

    by            "term" (the default) or "document": how postings are partitioned
    parts         the number of partitions, by default 2
    max_segments  the segment count above which `add` merges segments

    Raises `UsageError` if `by` or `parts` differs from that of an existing index.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        by: str | None = None,
        parts: int | None = None,
        max_segments: int = 10,
    ) -> None:
        validate_choice("by", "term" if by is None else by, ("term", "document"))
        layout = {
            "by": by or "term",
            "parts": 2 if parts is None else validate_integer("parts", parts, 1, 100),
        }
        self.max_segments = validate_integer("max_segments", max_segments, 1)
        self.catalog = Catalog(folder, "search index", "segment-", layout | {"dead": {}, "documents": 0})
        self._names_by_segment: dict[int, set[DocumentName]] = {}  # a cache, since segments are immutable
        state = self.catalog.read_state()
        self.by: str = state["by"]
        self.parts: int = state["parts"]
        if by not in (None, self.by) or parts not in (None, self.parts):
            raise UsageError(
                f"The index in {folder} is by {self.by}, in {self.parts} parts. "
                "Omit by= and parts=, or use a new directory."
            )

    @property
    def segments(self) -> list[Segment]:
        return self.catalog.read_consistently(self._open_segments)

    def __len__(self) -> int:
        return int(self.catalog.read_state()["documents"])

    def rebuild(self, documents: Any, cluster: Cluster | None = None) -> Run:
        """Replace the index with `documents`, a dict or `(name, text)` pairs. Return the run on `cluster`."""
        documents = _validate_documents(documents)
        with self.catalog.open_transaction() as state:
            state |= {"kept": [], "dead": {}, "documents": 0}
            return self._write_segment(state, documents, cluster)

    def add(self, documents: Any, cluster: Cluster | None = None) -> Run:
        """Index `documents` as a new segment, replacing any of the same name. Return the run on `cluster`."""
        documents = _validate_documents(documents)
        with self.catalog.open_transaction() as state:
            self._mark_deleted(state, set(documents))
            run = self._write_segment(state, documents, cluster)
        if len(self.segments) > self.max_segments:  # merge the smaller half, to rewrite large segments rarely
            self.merge(max(2, len(self.segments) - self.max_segments // 2), cluster)
        return run

    def delete(self, *names: DocumentName) -> None:
        """Mark the documents `names` as deleted. If one is unknown, raise `UsageError` and delete none."""
        with self.catalog.open_transaction() as state:
            if unknown := set(names) - self._mark_deleted(state, set(names)):
                raise UsageError(
                    f"The index has no document named {min(unknown, key=repr)!r}. None was deleted."
                )

    def merge(self, count: int | None = None, cluster: Cluster | None = None) -> Run:
        """Merge the `count` smallest segments, or all, and drop their deleted documents.

        Returns the run on `cluster`. Raises `UsageError` if the index has no segment.
        """
        with self.catalog.open_transaction() as state:
            segments = sorted(self._open_segments(state), key=lambda segment: len(segment.list_documents()))
            selected = {
                f"segment-{segment.number}": segment
                for segment in segments[: count and validate_integer("count", count, 1)]
            }
            if not selected:
                raise UsageError("There is no segment to merge. Call add or rebuild first.")
            for segment in selected.values():
                state["kept"].remove(segment.number)
                state["dead"].pop(str(segment.number), None)
            directories = {name: segment.table.directory for name, segment in selected.items()}
            mappers = {
                name: partial(read_live_postings, segment.deleted_documents)
                for name, segment in selected.items()
            }
            return self._run_segment_job(
                state, directories, mappers, f"Merge {len(selected)} segments", cluster
            )

    def search(self, query: str, limit: int | None = None) -> SearchResults:
        """Return up to `limit` documents with every word and "quoted phrase" of `query`, ranked by tf-idf."""
        if not isinstance(query, str):
            raise UsageError(f"query must be a string, not {query!r}.")
        documents, segments = self.catalog.read_consistently(
            lambda state: (state["documents"], self._open_segments(state))
        )
        phrases = [tokenize_text(quoted) for quoted in query.split('"')[1::2]]
        parts_by_term = {term: self.get_parts_for_term(term) for term in sorted(tokenize_text(query))}
        postings_by_term = {
            term: {
                name: positions
                for segment in segments
                for name, positions in segment.get_postings(term, parts).items()
            }
            for term, parts in parts_by_term.items()
        }
        hits = SearchResults(
            (
                name,
                sum(
                    len(postings[name]) * math.log(1 + documents / len(postings))
                    for postings in postings_by_term.values()
                ),
            )
            for name in min(postings_by_term.values(), key=len, default={})
            if all(name in postings for postings in postings_by_term.values())
            and all(
                _are_consecutive([postings_by_term[term][name] for term in phrase])
                for phrase in phrases
                if phrase
            )
        )
        hits.sort(key=lambda hit: (-hit[1], encode_key(hit[0])))
        del hits[len(hits) if limit is None else validate_integer("limit", limit, 0) :]
        hits.query, hits.parts, hits.segments = query, self.parts, len(segments)
        hits.parts_asked = sorted({part for parts in parts_by_term.values() for part in parts})
        return hits

    def get_parts_for_term(self, term: str) -> list[int]:
        """Return the indexes of the parts that may contain postings of `term`."""
        return [get_part_index(term, self.parts)] if self.by == "term" else list(range(self.parts))

    def __repr__(self) -> str:
        return f"<SearchIndex by {self.by}: {len(self):,} documents, {len(self.segments)} segments>"

    def _repr_html_(self) -> str:
        segments = [segment.build_report() for segment in self.segments]
        return render_html(IndexReport(self.by, len(self), self.parts, segments))

    def _open_segments(self, state: CatalogState) -> list[Segment]:
        return [
            Segment(number, self.catalog.get_table(number), set(state["dead"].get(str(number), [])))
            for number in state["kept"]
        ]

    def _mark_deleted(self, state: CatalogState, names: set[DocumentName]) -> set[DocumentName]:
        marked: set[DocumentName] = set()
        segments = self._open_segments(state)
        self._names_by_segment = {
            segment.number: self._names_by_segment.get(segment.number) or set(segment.list_documents())
            for segment in segments
        }
        for segment in segments:
            if matches := (names & self._names_by_segment[segment.number]) - segment.deleted_documents:
                state["dead"].setdefault(str(segment.number), []).extend(sorted(matches, key=encode_key))
                marked.update(matches)
        state["documents"] -= len(marked)
        return marked

    def _write_segment(
        self, state: CatalogState, documents: dict[DocumentName, str], cluster: Cluster | None
    ) -> Run:
        state["documents"] += len(documents)
        mapper = partial(index_document, self.by, self.parts)
        return self._run_segment_job(state, list(documents.items()), mapper, f"Index by {self.by}", cluster)

    def _run_segment_job(
        self, state: CatalogState, input: Any, mapper: Any, name: str, cluster: Cluster | None
    ) -> Run:
        options = {"output": self.catalog.allocate_directory(state)[1], "name": name, "cluster": cluster}
        return run_table_job(input, mapper, collect_postings, get_key_part, self.parts, **options)


def _are_consecutive(position_lists: list[list[int]]) -> bool:
    """Return whether one position can be chosen from each list so that they are consecutive.

    >>> _are_consecutive([[0, 7], [3, 8]]), _are_consecutive([[8], [7]])
    (True, False)
    """
    starts = (
        {position - offset for position in positions} for offset, positions in enumerate(position_lists)
    )
    return bool(set.intersection(*starts))


def _validate_documents(documents: Any) -> dict[DocumentName, str]:
    items = documents.items() if isinstance(documents, Mapping) else documents
    validated: dict[DocumentName, str] = {}
    for item in items if isinstance(items, Iterable) and not isinstance(items, str) else [items]:
        match item:
            case [str() | int() as name, str() as text] if name not in validated:
                validated[name] = text
            case _:
                raise UsageError(
                    f"{reprlib.repr(item)} is not a document: a unique name (a string or an integer) "
                    "and its text.",
                    hint="Pass {name: text}, or dict(enumerate(texts)) for a list of texts.",
                )
    return validated

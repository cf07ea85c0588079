"""Render a search index, with a row per segment and a box per part, and a query's results."""

from mrlab.formatting import format_count
from mrlab.trace.reports.serving import (
    DocumentName,
    IndexPartReport,
    IndexReport,
    SearchReport,
    SegmentReport,
)
from mrlab.viz.formatting import format_label, truncate_text
from mrlab.viz.html import (
    BLUE,
    BORDER_COLOR,
    MONOSPACE_STYLE,
    RED,
    Content,
    render_bar,
    render_highlight,
    render_muted,
    render_panel,
    render_table,
    render_tag,
)

MAX_TERMS, MAX_POSTINGS, MAX_PARTS, MAX_HITS = 10, 5, 8, 10


def render_index(index: IndexReport) -> str:
    """Return HTML with the first terms and postings of each part of `index`."""
    segments = index.segments
    rows = [[_render_segment_label(segment), _render_parts(segment)] for segment in segments]
    return render_panel(
        f"A search index, partitioned by {index.partitioned_by}",
        f"{format_count(index.document_count, 'document')} · {format_count(len(segments), 'segment')} · "
        f"{format_count(index.part_count, 'part')}",
        render_table(["", "each term, and the documents that contain it"], ["130px", "1fr"], rows)
        if rows
        else "",
    )


def render_search(search: SearchReport) -> str:
    """Return HTML with the top hits of `search` and the parts that it queried."""
    hits = search.hits
    queried_parts = ", ".join(map(str, search.queried_parts)) or "none"
    rows = [
        [format_label(name), render_bar(0, score / hits[0][1]), f"{score:.2f}"]
        for name, score in hits[:MAX_HITS]
    ]
    return render_panel(
        [
            render_tag("span", truncate_text(search.query, 80), MONOSPACE_STYLE + "; font-size: 15px"),
            f": {format_count(len(hits), 'document')}",
        ],
        f"queried {len(search.queried_parts)} of {format_count(search.part_count, 'part')} ({queried_parts}) "
        f"in {format_count(search.segment_count, 'segment')}",
        render_table(["document", "score", ""], ["2fr", "2fr", "1fr"], rows) if rows else "",
        render_muted(f"and {len(hits) - MAX_HITS:,} more") if len(hits) > MAX_HITS else "",
    )


def _render_segment_label(segment: SegmentReport) -> Content:
    deleted = (
        render_highlight(f"{len(segment.deleted_documents):,} marked deleted")
        if segment.deleted_documents
        else ""
    )
    return [
        render_tag("b", f"segment {segment.number}"),
        render_muted(format_count(segment.document_count, "document")),
        deleted,
    ]


def _render_parts(segment: SegmentReport) -> Content:
    boxes = [
        _render_part(number, part, segment.deleted_documents)
        for number, part in enumerate(segment.parts[:MAX_PARTS])
    ]
    grid = "display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 8px"
    hidden_count = len(segment.parts) - MAX_PARTS
    return [
        render_tag("div", boxes, grid),
        render_muted(f"and {format_count(hidden_count, 'more part')}") if hidden_count > 0 else "",
    ]


def _render_part(number: int, part: IndexPartReport, deleted: set[DocumentName]) -> Content:
    terms = part.read_terms(MAX_TERMS)
    max_term_length = max((len(term) for term, _ in terms), default=0)
    lines = [
        render_tag(
            "div",
            [
                render_highlight(truncate_text(term, 16).ljust(min(max_term_length, 16)), BLUE),
                _render_postings(postings, deleted),
            ],
            MONOSPACE_STYLE,
        )
        for term, postings in terms
    ]
    hidden_count = part.term_count - len(terms)
    style = f"border: 1px solid {BORDER_COLOR}; border-radius: 6px; padding: 5px 9px; overflow: hidden"
    return render_tag(
        "div",
        [
            render_muted(f"part {number}"),
            lines,
            render_muted(f"and {hidden_count:,} more") if hidden_count else "",
        ],
        style,
    )


def _render_postings(postings: list[DocumentName], deleted: set[DocumentName]) -> Content:
    names = [
        [" ", render_tag("s", format_label(name), f"color: {RED}") if name in deleted else format_label(name)]
        for name in postings[:MAX_POSTINGS]
    ]
    return [" ", names, " …" * (len(postings) > MAX_POSTINGS)]

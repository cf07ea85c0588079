"""Synthetic graphs, as lists of directed `(source, target)` edges between vertices numbered from 0."""

from collections.abc import Iterable

from mrlab.datasets.sampling import MAX_RECORDS, RandomStream, validate_count

type Edge = tuple[int, int]


def random_graph(vertices: int = 100, edges: int = 500, *, seed: int = 0) -> list[Edge]:
    """Return `edges` distinct edges between `vertices` vertices, sampled uniformly with `seed`.

    There are no self-loops, and a vertex may be isolated. Raises UsageError if an argument is not an integer
    in range.

    >>> random_graph(3, 6)
    [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]
    """
    vertices = validate_count("vertices", vertices, 1)
    max_edges = vertices * (vertices - 1)
    edges = validate_count(f"With {vertices:,} vertices, edges", edges, maximum=min(max_edges, MAX_RECORDS))
    stream = RandomStream("random graph", seed)
    edge_indexes: set[int] = set()
    # Floyd's algorithm takes one draw per edge at any density.
    for last_index in range(max_edges - edges, max_edges):
        index = stream.draw_integer(last_index + 1)
        edge_indexes.add(last_index if index in edge_indexes else index)
    pairs = (divmod(index, vertices - 1) for index in sorted(edge_indexes))
    return [(source, other + (other >= source)) for source, other in pairs]


def web_graph(vertices: int = 100, links: int = 5, *, seed: int = 0) -> list[Edge]:
    """Return `links` distinct out-edges for each of `vertices` vertices, sampled with `seed`.

    Targets follow Zipf's law, so low-numbered vertices are hubs. Raises UsageError if an argument is not an
    integer in range.

    >>> len(web_graph(10, links=3))
    30
    """
    vertices = validate_count("vertices", vertices, 2)
    # Rejection sampling of rare targets becomes slow as `links` approaches `vertices`.
    max_links = min(vertices // 2, MAX_RECORDS // vertices)
    links = validate_count(f"With {vertices:,} vertices, links", links, 1, max_links)
    draw_target = RandomStream("web graph", seed).make_zipf_sampler(vertices)
    edges: list[Edge] = []
    for source in range(vertices):
        targets: set[int] = set()
        while len(targets) < links:
            if (target := draw_target()) != source:
                targets.add(target)
        edges += [(source, target) for target in sorted(targets)]
    return edges


def grid_graph(rows: int = 10, columns: int = 10) -> list[Edge]:
    """Return the edges, in both directions, of a `rows` by `columns` grid numbered in row-major order.

    Its diameter is large, so a traversal takes many supersteps. Raises UsageError if an argument is not an
    integer in range.

    >>> grid_graph(1, 3)
    [(0, 1), (1, 0), (1, 2), (2, 1)]
    """
    rows = validate_count("rows", rows, 1, MAX_RECORDS // 4)
    columns = validate_count(f"With {rows:,} rows, columns", columns, 1, MAX_RECORDS // 4 // rows)
    horizontal = [(vertex, vertex + 1) for vertex in range(rows * columns) if (vertex + 1) % columns]
    vertical = [(vertex, vertex + columns) for vertex in range((rows - 1) * columns)]
    return sorted(edge for one, other in horizontal + vertical for edge in [(one, other), (other, one)])


def with_weights(edges: Iterable[Edge], *, heaviest: int = 9, seed: int = 0) -> list[tuple[int, int, int]]:
    """Return `edges` as `(source, target, weight)`, with integer weights from 1 to `heaviest`.

    `seed` determines the weights. Raises UsageError if `heaviest` or `seed` is not an integer in range.
    """
    heaviest, stream = validate_count("heaviest", heaviest, 1), RandomStream("weights", seed)
    return [(source, target, 1 + stream.draw_integer(heaviest)) for source, target in edges]

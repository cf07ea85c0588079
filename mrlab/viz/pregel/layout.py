"""The layout of a small graph: two rows of worker cards, with the edges routed between the rows."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from mrlab.viz.scene import Shape

CARD_HEIGHT, ROW_GAP, GAP = 126, 130, 10
VERTEX_HEIGHT, PITCH, MIN_WIDTH = 40, 66, 750
HEIGHT = 2 * CARD_HEIGHT + ROW_GAP
CURVE_POINTS = 24

type Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    w: float
    h: float
    edge_direction: int  # 1 (down) in the top row, and -1 (up) in the bottom row

    @property
    def center_x(self) -> float:
        return self.x + self.w / 2

    @property
    def port_y(self) -> float:
        """The y of the side at which edges start and end."""
        return self.y + self.h if self.edge_direction > 0 else self.y


class VertexLayout:
    """Positions and edge paths by vertex index. `members` lists the vertices of each worker."""

    def __init__(self, members: list[list[int]], edges: Collection[tuple[int, int]]) -> None:
        top_row_size = math.ceil(len(members) / 2)
        rows = [members[:top_row_size], members[top_row_size:]]
        slot_counts = [[max(2, len(vertices)) for vertices in row] for row in rows]
        self.width = max(MIN_WIDTH, *(PITCH * sum(row) + GAP * len(row) for row in slot_counts))
        self.cards: list[Box] = []
        self.vertices: dict[int, Box] = {}
        for row, weights, edge_direction in zip(rows, slot_counts, (1, -1), strict=True):
            x, top = 0.0, 0 if edge_direction > 0 else CARD_HEIGHT + ROW_GAP
            for vertices, weight in zip(row, weights, strict=True):
                card = Box(
                    x, top, (self.width + GAP) * weight / sum(weights) - GAP, CARD_HEIGHT, edge_direction
                )
                self.cards.append(card)
                self._position_vertices(card, vertices)
                x += card.w + GAP
        # Two edges between the same vertices share one line, with a head at each end.
        lines = self._route_edges(list(dict.fromkeys((min(edge), max(edge)) for edge in edges)))
        self.paths = {(a, b): lines[a, b] if a <= b else lines[b, a][::-1] for a, b in edges}

    def _position_vertices(self, card: Box, vertices: list[int]) -> None:
        pitch, y = (
            card.w / max(1, len(vertices)),
            card.y + (CARD_HEIGHT - VERTEX_HEIGHT - 4 if card.edge_direction > 0 else 4),
        )
        width = min(pitch - 8, 104)
        for index, vertex in enumerate(vertices):
            self.vertices[vertex] = Box(
                card.x + (index + 0.5) * pitch - width / 2, y, width, VERTEX_HEIGHT, card.edge_direction
            )

    def _route_edges(self, edges: list[tuple[int, int]]) -> dict[tuple[int, int], list[Point]]:
        """Return each edge's path. Each end gets its own port, ordered so that edges do not cross there."""
        ends = defaultdict(list)
        for edge in edges:
            for side in (0, 1):
                near_box, far_box = self.vertices[edge[side]], self.vertices[edge[1 - side]]
                x_offset, is_same_row = (
                    far_box.center_x - near_box.center_x,
                    near_box.edge_direction == far_box.edge_direction,
                )
                sort_key = (math.copysign(1e6, x_offset) - x_offset) if is_same_row else x_offset
                ends[edge[side]].append((sort_key, side, edge))
        ports = {}
        for vertex, vertex_ends in ends.items():
            box = self.vertices[vertex]
            gap = min(26, (box.w - 8) / len(vertex_ends))
            for index, (_, side, edge) in enumerate(sorted(vertex_ends)):
                ports[edge, side] = box.center_x + (index - (len(vertex_ends) - 1) / 2) * gap, box.port_y
        return {edge: self._make_curve(edge, ports[edge, 0], ports[edge, 1]) for edge in edges}

    def _make_curve(self, edge: tuple[int, int], start: Point, end: Point) -> list[Point]:
        arc_height = 0.0
        if start[1] == end[1]:
            arc_height = min(ROW_GAP * 0.62, 16 + abs(end[0] - start[0]) * 0.11)
            arc_height *= self.vertices[edge[0]].edge_direction
        path = []
        for fraction in (n / CURVE_POINTS for n in range(CURVE_POINTS + 1)):
            # Cosine easing makes both ends steep, so that arrowheads do not overlap the vertices.
            x_fraction = 0.1 * fraction + 0.9 * (1 - math.cos(math.pi * fraction)) / 2
            y_offset = (end[1] - start[1]) * fraction + arc_height * math.sin(math.pi * fraction)
            path.append((start[0] + (end[0] - start[0]) * x_fraction, start[1] + y_offset))
        return path

    def get_label_positions(self, edge: tuple[int, int], preferred_fraction: float) -> list[Point]:
        """Return points on `edge`, by distance from `preferred_fraction` of its length.

        If the edge is not drawn, return points next to its sender.
        """
        if edge in self.paths:
            point_indexes = sorted(
                range(3, CURVE_POINTS - 2), key=lambda n: abs(n - preferred_fraction * CURVE_POINTS)
            )
            return [self.paths[edge][n] for n in point_indexes]
        sender = self.vertices[edge[0]]
        x_offset = (self.vertices[edge[1]].center_x - sender.center_x) / 8 if edge[1] in self.vertices else 0
        return [
            (sender.center_x + x_offset, sender.port_y + distance * sender.edge_direction)
            for distance in range(20, 120, 18)
        ]

    def make_arrow(self, edge: tuple[int, int]) -> Shape:
        """Return a polyline along `edge`, with an arrowhead at its target."""
        *_, (x0, y0), (x1, y1) = path = self.paths[edge]
        angle = math.atan2(y0 - y1, x0 - x1)
        head_points = [
            (x1 + 11 * math.cos(angle + rotation), y1 + 11 * math.sin(angle + rotation))
            for rotation in (0.4, -0.4)
        ]
        points = [*path, head_points[0], (x1, y1), head_points[1]]
        return Shape(
            points=tuple((round(x, 1), round(y, 1)) for x, y in points), stroke="muted", keys=edge, layer=1
        )

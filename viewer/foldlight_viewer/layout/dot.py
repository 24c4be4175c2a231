"""Placement by Graphviz, which is neither thread-safe nor interruptible: call it in a child."""

from __future__ import annotations

from collections import Counter

import pygraphviz

from foldlight_viewer.layout.geometry import (
    BOX_GAP,
    ROW_GAP,
    Curve,
    Geometry,
    Point,
    Structure,
    bend,
)

_INCH = 72


def _source(structure: Structure) -> str:
    sizes, edges, tops, bottoms = structure
    count = len(sizes)
    lines = [
        f"digraph {{ ranksep={ROW_GAP / _INCH}; nodesep={BOX_GAP / _INCH}; nslimit=3; mclimit=0.6;",
        'node [shape=box fixedsize=true label="" width=0.02 height=0.02]; edge [dir=none];',
        *(f"{i} [width={w / _INCH} height={h / _INCH}];" for i, (w, h) in enumerate(sizes)),
    ]
    for rank, first, number in (("source", count, tops), ("sink", count + tops, bottoms)):
        if number:
            lines.append(f"{{ rank={rank}; {'; '.join(map(str, range(first, first + number)))} }}")
    fan_out, fan_in = Counter(a for a, _ in edges), Counter(b for _, b in edges)
    for a, b in edges:  # heavy edges come out short and straight
        weight = 1 if max(a, b) >= count else 2 + 2 * (fan_out[a] == 1) + 4 * (fan_in[b] == 1)
        lines.append(f"{a} -> {b} [weight={weight}];")
    return "\n".join([*lines, "}"])


def place(structure: Structure) -> Geometry | None:
    plain = pygraphviz.AGraph(string=_source(structure)).draw(format="plain", prog="dot")
    records = [line.split() for line in plain.decode().replace("\\\n", "").splitlines()]
    height = float(records[0][3]) * _INCH
    count, tops = len(structure.sizes), structure.tops

    def point(x: str, y: str) -> Point:
        return round(float(x) * _INCH, 1), round(height - float(y) * _INCH, 1)

    centres: dict[int, Point] = {}
    drawn: dict[tuple[int, int], list[Curve]] = {}
    for kind, *fields in records:
        if kind == "node":
            index, (x, y) = int(fields[0]), point(*fields[1:3])
            centres[index] = x, y if index < count else 0 if index < count + tops else height
        elif kind == "edge":
            numbers = fields[3 : 3 + 2 * int(fields[2])]
            curve = tuple(map(point, numbers[::2], numbers[1::2]))
            drawn.setdefault((int(fields[0]), int(fields[1])), []).append(curve)
    curves = []
    for a, b in structure.edges:
        if not drawn.get((a, b)):
            return None  # dot now and then fails to route an edge
        points = list(drawn[a, b].pop())
        if len(points) == 4 and max(a, b) >= count and points[3][1] - points[0][1] < 2 * ROW_GAP:
            points[1:] = bend(points[0], points[3])
        # At a port an edge runs straight down, so that it shows no kink at the seam.
        if a >= count:
            points[:2] = centres[a], (centres[a][0], max(points[1][1], ROW_GAP / 2))
        if b >= count:
            points[-2:] = (centres[b][0], min(points[-2][1], height - ROW_GAP / 2)), centres[b]
        curves.append(tuple(points))
    return Geometry(height, tuple(centres[i] for i in range(len(centres))), tuple(curves))

"""Places a band with `dot`, the layered layout engine of Graphviz.

Graphviz is not thread-safe and cannot be interrupted, so the window calls this in a child process.
"""

from __future__ import annotations

from typing import NamedTuple

import pygraphviz

from foldlight_viewer.layout.dot_writer import POINTS_PER_INCH, band_dot
from foldlight_viewer.layout.geometry import Curve, Point, bend
from foldlight_viewer.layout.placement import ROW_GAP, Geometry, Structure

_POINTS_IN_ONE_SEGMENT = 4


class _Drawing(NamedTuple):
    """The answer of dot, in pixels and with y growing downward."""

    height: float
    centres: dict[int, Point]
    curves: dict[tuple[int, int], list[Curve]]  # by source and target; edges may be parallel


def place(structure: Structure) -> Geometry | None:
    """Place the boxes and edges of a band. Return None if dot fails to route an edge."""
    output = pygraphviz.AGraph(string=band_dot(structure)).draw(format="plain", prog="dot")
    height, centres, drawn = _read_plain_format(output.decode())
    # Ports must lie exactly on the borders, where the wires of the seams meet them.
    for ports, border_y in ((structure.top_ports, 0), (structure.bottom_ports, height)):
        for port in ports:
            x, _ = centres[port]
            centres[port] = x, border_y

    box_count = len(structure.sizes)
    curves = []
    for source, target in structure.edges:
        if not drawn.get((source, target)):
            return None
        curve = drawn[source, target].pop()
        top_port = centres[source] if source >= box_count else None
        bottom_port = centres[target] if target >= box_count else None
        if top_port or bottom_port:
            curve = _joined_to_ports(curve, top_port, bottom_port)
        curves.append(curve)
    ordered_centres = tuple(centres[number] for number in range(len(centres)))
    return Geometry(height, ordered_centres, tuple(curves))


def _read_plain_format(text: str) -> _Drawing:
    """Read the lines that dot prints. They measure in inches, with y growing upward.

    graph SCALE WIDTH HEIGHT
    node NAME X Y ...
    edge SOURCE TARGET POINT_COUNT X1 Y1 X2 Y2 ...
    """
    lines = text.replace("\\\n", "").splitlines()  # a backslash continues a long line
    *_, height_in_inches = lines[0].split()
    height = float(height_in_inches) * POINTS_PER_INCH

    def point(x: str, y: str) -> Point:
        pixel_x = float(x) * POINTS_PER_INCH
        pixel_y = height - float(y) * POINTS_PER_INCH
        return round(pixel_x, 1), round(pixel_y, 1)

    drawing = _Drawing(height, centres={}, curves={})
    for line in lines:
        match line.split():
            case ["node", name, x, y, *_]:
                drawing.centres[int(name)] = point(x, y)
            case ["edge", source, target, point_count, *rest]:
                numbers = rest[: 2 * int(point_count)]
                curve = tuple(map(point, numbers[::2], numbers[1::2]))
                drawing.curves.setdefault((int(source), int(target)), []).append(curve)
    return drawing


def _joined_to_ports(curve: Curve, top_port: Point | None, bottom_port: Point | None) -> Curve:
    """Make an edge run straight down at its ports, so that it shows no kink at a seam."""
    points = list(curve)
    start = points[0]
    end = points[-1]
    drop = end[1] - start[1]
    if len(points) == _POINTS_IN_ONE_SEGMENT and drop < 2 * ROW_GAP:
        points = [start, *bend(start, end)]
    if top_port:
        x, border_y = top_port
        _, control_y = points[1]
        points[0] = top_port
        points[1] = x, max(control_y, border_y + ROW_GAP / 2)
    if bottom_port:
        x, border_y = bottom_port
        _, control_y = points[-2]
        points[-2] = x, min(control_y, border_y - ROW_GAP / 2)
        points[-1] = bottom_port
    return tuple(points)

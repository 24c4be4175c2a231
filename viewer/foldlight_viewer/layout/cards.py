"""What each box says, and how large that makes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.view import Category, NodeView, Port
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import (
    HEADER,
    LINE,
    PADDING,
    PANE_HEADER,
    PANE_PADDING,
    Card,
    Kind,
    Line,
    Pane,
    Sheet,
)
from foldlight_viewer.wording import clip

# Given a text and whether it is a title, it returns the width of the text in pixels.
Measure = Callable[[str, bool], float]

# What a card shows, unless the user asks for all attributes.
_MOST_LINES = 7
_MOST_ATTRIBUTES = 3

_NOUNS = {Kind.INPUT: "inputs", Kind.OUTPUT: "outputs", Kind.OUTER: "values"}

# In characters.
_LONG_TEXT = 56
_SHORT_NAME = 24

# In pixels.
_LEAST_NODE_WIDTH = 56
_LEAST_TERMINAL_WIDTH = 32
_LEAST_PANE_WIDTH = 150  # for the labels beside a single column
_WIDTH_STEP = 8  # widths are rounded up, so that bands which differ in a digit share a placement
_ROUND_ENDS = 8  # what a terminal needs for them
_LINES_MARGIN = 5
_VERDICT_ROOM = 56  # after the title of a pane, to say that it is taken or dead
_WIDEST_ROW = 900  # wider bodies go one above the other, or neither would be on screen


class DrawnBody(NamedTuple):
    """A body that is laid out, and ready to become a pane of its node's card."""

    graph: int
    title: str
    sheet: Sheet


class CardMaker:
    """Makes the cards of a Layout. Equal arguments give cards that look the same."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure

    def node(self, node: NodeView, display: Display, unseen: Container[int] = ()) -> Card:
        """Make the card of a node. `unseen` are inputs that hidden shape arithmetic makes."""
        title = clip(node.op, _LONG_TEXT)
        if node.function:
            title += " ›"
        lines = _node_lines(node, display, unseen)
        wired = [p.value for p in node.inputs if not p.constant and p.value not in unseen]
        return Card(
            key=node.id,
            id=node.id,
            kind=Kind.NODE,
            title=title,
            colour=node.category,
            lines=lines,
            needs=_at_most_twice(wired),
            makes=node.outputs,
            size=self.size(title, lines, _LEAST_NODE_WIDTH),
        )

    def closed_frame(self, plain: Card, captured: Iterable[int], hidden: tuple[int, ...]) -> Card:
        """Turn the plain card of a node with bodies into one that hides the nodes in them.

        `captured` are the values from outside that the bodies read.
        """
        title = f"▸ {plain.title}"
        lines = (*plain.lines, _count_line(hidden))
        return replace(
            plain,
            title=title,
            lines=lines,
            needs=_without_repeats([*plain.needs, *captured]),
            size=self.size(title, lines, _LEAST_NODE_WIDTH),
            hidden=hidden,
        )

    def open_frame(self, plain: Card, captured: Iterable[int], bodies: Sequence[DrawnBody]) -> Card:
        """Turn the plain card of a node with bodies into one with a pane for each body."""
        title = f"▾ {plain.title}"
        if plain.colour == Category.GROUP:
            plain = replace(plain, lines=())  # its members show its constants
        text_width, text_height = self.size(title, plain.lines, _LEAST_NODE_WIDTH)
        sizes = [self._pane_size(body) for body in bodies]
        top = text_height + PADDING
        if sum(width for width, _ in sizes) <= _WIDEST_ROW:
            rects = _side_by_side(sizes, top, least_width=text_width // len(bodies))
        else:
            rects = _one_above_the_other(sizes, top)
        panes = [
            Pane(body.graph, clip(body.title), rect, body.sheet)
            for body, rect in zip(bodies, rects, strict=True)
        ]
        return replace(
            plain,
            title=title,
            needs=_without_repeats([*plain.needs, *captured]),
            size=(int(rects[-1].right) + PADDING, int(rects[-1].bottom) + PADDING),
            panes=tuple(panes),
        )

    def terminal(self, key: Hashable, kind: Kind, port: Port, name: str, in_body: bool) -> Card:
        """Make the card of a graph's input or output, or of a value from outside."""
        if kind == Kind.OUTER:
            title = f"↑ {_short_name(name)}"
        elif in_body:
            title = _short_name(name)
        else:
            title = clip(name)
        lines = (Line(port.constant.label, port.value),) if port.constant else ()
        is_output = kind == Kind.OUTPUT
        width, height = self.size(title, lines, _LEAST_TERMINAL_WIDTH)
        return Card(
            key=key,
            id=port.value,
            kind=kind,
            title=title,
            colour="terminal",
            lines=lines,
            needs=(port.value,) if is_output and not port.constant else (),
            makes=() if is_output else (port.value,),
            size=(width + _ROUND_ENDS, height),
        )

    def family(self, key: Hashable, kind: Kind, title: str, ports: tuple[Port, ...]) -> Card:
        """Make one card for many inputs or outputs, such as those of a cache."""
        values = tuple(port.value for port in ports)
        wired = tuple(port.value for port in ports if not port.constant)
        is_output = kind == Kind.OUTPUT
        title = f"↑ {clip(title)}" if kind == Kind.OUTER else clip(title)
        lines = (Line(f"{len(values):,} {_NOUNS[kind]}"),)
        width, height = self.size(title, lines, _LEAST_TERMINAL_WIDTH)
        return Card(
            key=key,
            id=values[0],
            kind=kind,
            title=title,
            colour="terminal",
            lines=lines,
            needs=wired if is_output else (),
            makes=() if is_output else values,
            size=(width + _ROUND_ENDS, height),
            values=values,
        )

    def size(self, title: str, lines: Sequence[Line], least_width: int) -> tuple[int, int]:
        """Measure a card with this text."""
        text_width = self.measure(title, True)
        for line in lines:
            text_width = max(text_width, self.measure(line.text, False))
        steps = (int(text_width) + 2 * PADDING + _WIDTH_STEP - 1) // _WIDTH_STEP
        height = HEADER
        if lines:
            height += len(lines) * LINE + _LINES_MARGIN
        return max(least_width, steps * _WIDTH_STEP), height

    def _pane_size(self, body: DrawnBody) -> tuple[int, int]:
        bounds = body.sheet.bounds
        title_width = self.measure(clip(body.title), True) + _VERDICT_ROOM
        width = int(max(bounds.width, title_width, _LEAST_PANE_WIDTH)) + 2 * PANE_PADDING
        height = int(bounds.height) + PANE_HEADER + 2 * PANE_PADDING
        return width, height


def _node_lines(node: NodeView, display: Display, unseen: Container[int]) -> tuple[Line, ...]:
    """Write a node's name, the inputs that have no wire, and its attributes."""
    lines = []
    if display.names and node.name:
        lines.append(Line(clip(node.name)))
    for port in node.inputs:
        if port.constant:
            lines.append(Line(clip(f"{port.slot} {port.constant.label}", _LONG_TEXT), port.value))
    for port in node.inputs:
        if port.value in unseen:
            lines.append(Line(clip(f"{port.slot} from sizes"), port.value))
    attributes = [
        line for line in node.attributes if display.attributes or line not in node.defaults
    ]
    if display.attributes or len(attributes) <= _MOST_ATTRIBUTES:
        lines += [Line(clip(attribute, _LONG_TEXT)) for attribute in attributes]
    if len(lines) > _MOST_LINES and not display.attributes:
        kept = lines[: _MOST_LINES - 1]
        return (*kept, Line(f"and {len(lines) - len(kept):,} more"))
    return tuple(lines)


def _count_line(hidden: Sequence[int]) -> Line:
    return Line(f"{len(hidden):,} inside")


def _short_name(name: str) -> str:
    """Leave out the path that exporters put before a name."""
    _, _, last_part = name.rpartition("/")
    return clip(last_part or name, _SHORT_NAME)


def _without_repeats(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(values))


def _at_most_twice(values: Sequence[int]) -> tuple[int, ...]:
    """Mul(x, x) has two edges. More from the same value would only be a smear."""
    distinct = _without_repeats(values)
    if len(distinct) == len(values):
        return distinct
    counts = Counter(values)
    return (*distinct, *(value for value in distinct if counts[value] > 1))


def _side_by_side(sizes: Sequence[tuple[int, int]], top: int, least_width: int) -> list[Rect]:
    tallest = max(height for _, height in sizes)
    rects = []
    x: float = PADDING
    for width, _ in sizes:
        rect = Rect(x, top, max(width, least_width), tallest)
        rects.append(rect)
        x = rect.right + PADDING
    return rects


def _one_above_the_other(sizes: Sequence[tuple[int, int]], top: int) -> list[Rect]:
    widest = max(width for width, _ in sizes)
    rects = []
    y: float = top
    for _, height in sizes:
        rect = Rect(PADDING, y, widest, height)
        rects.append(rect)
        y = rect.bottom + PADDING
    return rects

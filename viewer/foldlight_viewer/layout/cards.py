"""What each box says, and how large that makes it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import inf

from foldlight_passes.data.view import NodeView, Port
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
    Rect,
    Sheet,
)
from foldlight_viewer.wording import clip

Measure = Callable[[str, bool], float]  # the width of a text, as a title or as a line
_MOST_LINES = 7
_WIDEST_PAIR = 900  # wider branches go one above the other, or neither would be on screen


@dataclass(frozen=True)
class Display:
    """How the user wants the model shown."""

    root: int = 0  # a function's body, or 0 for the main graph
    closed: frozenset[int] = frozenset()  # nodes whose bodies are not drawn
    collapsed: frozenset[tuple[str, ...]] = frozenset()  # module paths
    only: frozenset[int] | None = None  # the nodes in focus
    hide_sizes: bool = False
    names: bool = False
    attributes: bool = False  # all of them; otherwise only where they are few


class CardMaker:
    def __init__(self, measure: Measure) -> None:
        self._measure = measure

    def _size(self, title: str, lines: Sequence[Line], least: int = 56) -> tuple[int, int]:
        width = max(
            [self._measure(title, True), *(self._measure(line.text, False) for line in lines)]
        )
        # Rounded, so that bands which differ in a digit still share a placement.
        return max(least, int(width + 2 * PADDING + 7) // 8 * 8), HEADER + (
            len(lines) * LINE + 5 if lines else 0
        )

    def node(self, node: NodeView, display: Display, unseen: Container[int] = ()) -> Card:
        """`unseen` are inputs whose producers are hidden."""
        lines = [Line(clip(node.name))] if display.names and node.name else []
        lines += [
            Line(clip(f"{p.slot} {p.constant.label}", 40), p.value)
            for p in node.inputs
            if p.constant
        ]
        lines += [
            Line(clip(f"{p.slot} from sizes"), p.value) for p in node.inputs if p.value in unseen
        ]
        if display.attributes or len(node.attributes) <= 2:
            lines += [Line(clip(attribute)) for attribute in node.attributes]
        if len(lines) > _MOST_LINES and not display.attributes:
            lines[_MOST_LINES - 1 :] = [Line(f"and {len(lines) - _MOST_LINES + 1:,} more")]
        needs = dict.fromkeys(
            [p.value for p in node.inputs if not p.constant and p.value not in unseen]
        )
        title = clip(node.op, 40) + " ›" * bool(node.function)
        return Card(
            node.id,
            node.id,
            Kind.NODE,
            title,
            node.category,
            tuple(lines),
            tuple(needs),
            node.outputs,
            node.rank,
            self._size(title, lines),
        )

    def frame(
        self,
        node: NodeView,
        plain: Card,
        bodies: Sequence[tuple[int, str, Sheet]],
        captured: Iterable[int],
        hidden: tuple[int, ...],
    ) -> Card:
        """A node with bodies: open if they are given, else closed over `hidden`."""
        title = f"{'▾' if bodies else '▸'} {plain.title}"
        lines = plain.lines if bodies else (*plain.lines, Line(f"{len(hidden):,} inside"))
        width, top = self._size(title, lines)
        widths = [
            int(max(sheet.bounds.width, self._measure(clip(label), True))) + 2 * PANE_PADDING
            for _, label, sheet in bodies
        ]
        heights = [
            int(sheet.bounds.height) + PANE_HEADER + 2 * PANE_PADDING for *_, sheet in bodies
        ]
        beside = sum(widths) <= _WIDEST_PAIR
        panes, x, y = [], PADDING, top + PADDING
        for (graph, label, sheet), inner, height in zip(bodies, widths, heights, strict=True):
            rect = (
                Rect(x, y, max(inner, width // len(bodies)), max(heights))
                if beside
                else Rect(x, y, max(widths), height)
            )
            panes.append(Pane(graph, clip(label), rect, sheet))
            x, y = (x + int(rect.width) + PADDING, y) if beside else (x, y + height + PADDING)
        last = panes[-1].rect if panes else Rect(0, 0, width - PADDING, top - PADDING)
        size = int(last.x + last.width) + PADDING, int(last.y + last.height) + PADDING
        needs = tuple(dict.fromkeys([*plain.needs, *captured]))
        return Card(
            node.id,
            node.id,
            Kind.NODE,
            title,
            node.category,
            lines,
            needs,
            node.outputs,
            node.rank,
            size,
            hidden,
            tuple(panes),
        )

    def terminal(self, key: Hashable, kind: Kind, port: Port, name: str, inner: bool) -> Card:
        name = (
            clip(name.rpartition("/")[2] or name, 24) if inner or kind == Kind.OUTER else clip(name)
        )
        title = f"↑ {name}" if kind == Kind.OUTER else name
        lines = (Line(port.constant.label, port.value),) if port.constant else ()
        ends = kind == Kind.OUTPUT
        needs, makes = (port.value,) * (ends and not port.constant), (port.value,) * (not ends)
        width, height = self._size(title, lines, 32)
        return Card(
            key,
            port.value,
            kind,
            title,
            "other",
            lines,
            needs,
            makes,
            (inf if ends else -inf,),
            (width + 8, height),
        )

    def module(self, scope: tuple[str, ...], members: Sequence[Card]) -> Card:
        makes = dict.fromkeys(value for card in members for value in card.makes)
        needs = dict.fromkeys(v for card in members for v in card.needs if v not in makes)
        hidden = tuple(key for card in members for key in (card.id, *card.hidden))
        title, lines = f"▸ {clip('/'.join(scope[-2:]))}", (Line(f"{len(hidden):,} inside"),)
        first = members[0]
        size = self._size(title, lines, 136)
        return Card(
            (scope, first.id),
            first.id,
            Kind.MODULE,
            title,
            "module",
            lines,
            tuple(needs),
            tuple(makes),
            first.rank,
            size,
            hidden,
            (),
            scope,
        )

"""What the user has selected, and how that is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from PySide6.QtCore import QRectF

from foldlight_passes.data.view import View
from foldlight_viewer.layout.scene import Box, Wire
from foldlight_viewer.paint.boxes import line_rect
from foldlight_viewer.paint.surface import NO_BRUSH, Surface


class Selection:
    """The selected nodes and values, with the wires that they light. It lasts for one painting.

    A selected value, and each output of a selected node, is lit on its way to every reader. An
    input of a selected node is lit too, but not where it turns off to another reader.
    """

    def __init__(self, keys: Iterable[int], view: View) -> None:
        self.keys = set(keys)
        nodes = [view.nodes[key] for key in self.keys if key in view.nodes]
        self._outgoing = self.keys | {value for node in nodes for value in node.outputs}
        incoming = {port.value for node in nodes for port in node.inputs}
        self._outgoing_and_incoming = self._outgoing | incoming

    def lit_values(self, wire: Wire) -> Set[int]:
        """Return the values that light this wire if it carries one of them."""
        if wire.target and wire.target not in self.keys:
            return self._outgoing
        return self._outgoing_and_incoming


def paint_selection(surface: Surface, selection: Selection, boxes: Sequence[Box]) -> None:
    """Draw a ring around each box that shows or hides a selected node, and each selected line."""
    keys = selection.keys
    if not keys:
        return
    painter = surface.painter
    painter.setBrush(NO_BRUSH)
    painter.setPen(surface.pen("accent", 2.5))
    for card, rect in boxes:
        if card.id in keys or not keys.isdisjoint(card.hidden or card.values):
            painter.drawRoundedRect(QRectF(*rect.grown(5)), 9, 9)
        for index, line in enumerate(card.lines):
            if line.value in keys:
                painter.drawRoundedRect(line_rect(rect, index), 3, 3)

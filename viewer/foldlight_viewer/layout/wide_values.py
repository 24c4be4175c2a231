"""Finds the values that many distant nodes read, such as a mask, a rotary table or a size."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.view import NodeView

# In rows of the graph. A residual connection must keep its wire, and it has readers in up to three
# places too. But they all lie within one layer.
_ROWS_OF_ONE_PLACE = 6
_LEAST_PLACES = 3
_LEAST_SPAN = 36

_NODES_FOR_EACH_SKIPPED_STEP = 100


class WideValues:
    """The widely read values of one graph. A Layout keeps one for each graph.

    Finding them takes longer than all else in a step, and a step hardly ever changes them. So the
    larger the graph, the more steps may pass before they are looked for again.
    """

    def __init__(self) -> None:
        self._found: dict[int, set[int]] = {}
        self._view_number = 0
        self._node_count = 0

    def of(self, nodes: Sequence[NodeView], view_number: int) -> dict[int, set[int]]:
        """Give each such value with the nodes that read it first, as `widely_read` does."""
        change = abs(view_number - self._view_number) + abs(len(nodes) - self._node_count)
        if change >= len(nodes) // _NODES_FOR_EACH_SKIPPED_STEP:
            self._found = widely_read(nodes)
            self._view_number = view_number
            self._node_count = len(nodes)
        return self._found


def widely_read(nodes: Sequence[NodeView]) -> dict[int, set[int]]:
    """Find the values that many distant nodes read, each with the nodes that read it first.

    A node is drawn just above its highest reader. So its row, counted from the bottom, is the
    length of the longest path from it to an end of the graph.
    """
    if len(nodes) < _LEAST_SPAN:
        return {}
    highest_row: dict[int, int] = {}  # of the readers of each value
    rows: dict[int, int] = {}
    readers: dict[int, list[NodeView]] = {}
    for node in reversed(nodes):
        row = 1
        for value in node.outputs:
            if value in highest_row and highest_row[value] >= row:
                row = highest_row[value] + 1
        rows[node.id] = row
        for value, _, constant in node.inputs:
            if constant:
                continue
            if value in readers:
                readers[value].append(node)
                highest_row[value] = max(highest_row[value], row)
            else:
                readers[value] = [node]
                highest_row[value] = row

    found = {}
    for value, reading in readers.items():
        if len(reading) < _LEAST_PLACES:
            continue
        # A Shape is drawn where the size is needed, which says nothing about the value.
        if _are_scattered([rows[node.id] for node in reading if node.op != "Shape"]):
            lowest_near = highest_row[value] - _ROWS_OF_ONE_PLACE
            found[value] = {node.id for node in reading if rows[node.id] > lowest_near}
    return found


def _are_scattered(rows: list[int]) -> bool:
    if not rows or max(rows) - min(rows) < _LEAST_SPAN:
        return False
    places = [min(rows)]
    for row in sorted(rows):
        if row - places[-1] >= _ROWS_OF_ONE_PLACE:
            places.append(row)
    return len(places) >= _LEAST_PLACES

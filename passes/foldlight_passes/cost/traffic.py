"""The bytes that a kernel reads from memory and writes to it, as if there were no cache."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from foldlight_passes.data.kernels import Traffic
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import byte_size
from foldlight_passes.shapes.fact import Fact

# Their result is their input under another shape, so a runtime copies nothing.
VIEWS = schemas.RESHAPING | {"Identity"}
_READ_ONLY_A_SHAPE = schemas.names("Shape Size")
# For each element of their result, they read at most one element of each operand.
_ELEMENT_BY_ELEMENT = (
    VIEWS
    | schemas.ELEMENTWISE
    | schemas.BROADCASTING
    | schemas.names("Concat Expand Gather GatherElements Pad Slice Split Tile Transpose")
)


def kernel_traffic(
    nodes: Sequence[Node], results: Sequence[Value], fact: Callable[[Value], Fact]
) -> Traffic:
    """Count these nodes as one kernel. It writes only `results`, and reads each operand once.

    It works backwards, since of an operand it reads only as much as the results need.
    """
    if all(node.kind in VIEWS for node in nodes):
        return Traffic()

    def elements(value: Value) -> int:
        return math.prod(fact(value).static_shape or ())

    needed = {value: elements(value) for value in nodes[-1].results}
    for node in reversed(nodes):
        wanted = sum(needed.get(value, 0) for value in node.results)
        for value in node.operands:
            count = wanted if node.kind in _ELEMENT_BY_ELEMENT else elements(value)
            if node.kind not in _READ_ONLY_A_SHAPE:
                needed[value] = min(needed.get(value, 0) + count, elements(value))
    inside = {value for node in nodes for value in node.results}
    moved = {value: count for value, count in needed.items() if value not in inside}
    moved |= {value: elements(value) for value in results}
    known = [value for value in moved if fact(value).nbytes is not None]
    total = sum(byte_size(fact(value).dtype, moved[value]) for value in known)
    return Traffic(1, total, is_complete=len(known) == len(moved))

"""The bytes that a kernel reads from memory and writes to it, as if there were no cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldlight_passes.data.kernels import Traffic
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.shapes.fact import Fact

# Their result is their input under another shape, so a runtime copies nothing.
VIEWS = schemas.RESHAPING | {"Identity"}
_READ_ONLY_A_SHAPE = schemas.names("Shape Size")
_READ_A_PART = schemas.names("Gather GatherElements GatherND Slice")


def bytes_read(op: str, operand_bytes: int, result_bytes: int) -> int:
    """Count what a node reads of one operand. A Gather does not read all of its table."""
    if op in _READ_ONLY_A_SHAPE:
        return 0
    if op in _READ_A_PART:
        return min(operand_bytes, result_bytes)
    return operand_bytes


def kernel_traffic(
    nodes: Sequence[Node], results: Sequence[Value], fact: Callable[[Value], Fact]
) -> Traffic:
    """Count these nodes as one kernel. It writes only `results`, and reads each operand once."""
    if all(node.kind in VIEWS for node in nodes):
        return Traffic()

    def size(values: Sequence[Value]) -> int:
        return sum(fact(value).nbytes or 0 for value in values)

    inside = {value for node in nodes for value in node.results}
    reads: dict[Value, int] = {}
    for node in nodes:
        for value in set(node.operands) - inside:
            read = bytes_read(node.kind, size([value]), size(node.results))
            reads[value] = max(read, reads.get(value, 0))
    is_complete = all(fact(value).nbytes is not None for value in (*reads, *results))
    return Traffic(1, sum(reads.values()) + size(results), is_complete)

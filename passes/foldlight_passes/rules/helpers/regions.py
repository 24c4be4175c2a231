"""Moving a Transpose or Reshape up through the nodes before it, to where it cancels others."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rewrite, only_for, producer
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.support.wording import plural

_MAX_REGION = 32
POINTWISE = schemas.ELEMENTWISE | schemas.BROADCASTING


def data_inputs(node: Node) -> list[Value]:
    several = node.kind in schemas.BROADCASTING or node.kind in ("Concat", "MatMul")
    return node.operands if several else node.operands[:1]


def region_before(
    node: Node, passable: Callable[[Node], bool], partners: Iterable[str]
) -> list[Node]:
    """The passable nodes that lead from partners to this node's input, and to nothing else."""
    last = node.operand().producer
    region: set[Node] = set()
    waiting = [last] if last else []
    while waiting and len(region) < _MAX_REGION:
        waiting.sort(key=by_rank)
        part = waiting.pop()
        if (
            part in region
            or part.graph is not node.graph
            or part.opset < 7
            or len(part.outputs) != 1
        ):
            continue
        if (part is last or part.output.uses.keys() <= region) and passable(part):
            region.add(part)
            waiting += [value.producer for value in data_inputs(part) if value.producer]
    useful: list[Node] = []
    for part in sorted(region, key=by_rank):
        if any(producer(v, *partners) or v.producer in useful for v in data_inputs(part)):
            useful.append(part)
    return useful


def moved_up(node: Node, region: list[Node], new: Value, back: Value | None) -> Outcome:
    """`new` is the region's result in the node's form; `back` turns it into its old form again."""
    old = node.operand()
    edits = [Replace(node.output, new)]
    if refusal := only_for(old, node):
        if back is None:
            return refusal
        edits.insert(0, Replace(old, back))
    if gain([node, region[-1]], [edit.new for edit in edits]) <= 0:
        return Refusal(Cause.NO_GAIN, "moving it up would not leave fewer nodes", region)
    summary = f"Moved {node} up through {plural(len(region), 'node')}, where it cancels."
    return Rewrite(summary, [*region, node], edits)

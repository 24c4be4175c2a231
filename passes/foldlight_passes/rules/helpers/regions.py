"""Moving a Transpose or Reshape up through the nodes before it, to where it cancels others.

    Transpose -> Add -> Relu -> Transpose        becomes        Add -> Relu
    (partner)    (the region)   (the node)

A *region* is the nodes that it passes. A *partner* is a node above them that it may cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rewrite, only_for, producer
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.opsets import NUMPY_BROADCASTING_SINCE
from foldlight_passes.support.wording import plural

_LARGEST_REGION = 32
# Each element of their result depends only on the elements at the same position of their inputs.
POINTWISE = schemas.ELEMENTWISE | schemas.BROADCASTING


def data_inputs(node: Node) -> list[Value]:
    """List the inputs that carry data. The others are parameters, such as the limits of a Clip."""
    if node.kind in schemas.BROADCASTING or node.kind in ("Concat", "MatMul"):
        return node.operands
    return node.operands[:1]


def on_other_data(node: Node, data: Sequence[Value], axis: int | None) -> Value:
    """Build the node again with other data inputs and another axis. Its parameters stay."""
    parameters = node.inputs[len(data) :]
    return rebuilt(node, *data, *parameters, axis=axis)


def region_before(
    node: Node, can_pass: Callable[[Node], bool], partners: Collection[str]
) -> list[Node]:
    """Find the nodes that lead from partners to this node's input, producers first."""
    region: list[Node] = []
    for part in sorted(_passable_before(node, can_pass), key=by_rank):
        # Moving through a node that no partner leads to would only add a node above it.
        if any(producer(v, *partners) or v.producer in region for v in data_inputs(part)):
            region.append(part)
    return region


def _passable_before(node: Node, can_pass: Callable[[Node], bool]) -> set[Node]:
    """Walk upstream, latest node first, through passable nodes that nothing else reads.

    Only the result of the last one may have other readers: `moved_up` restores it for them.
    """
    last = node.operand().producer
    found: set[Node] = set()
    waiting = [last] if last else []
    while waiting and len(found) < _LARGEST_REGION:
        waiting.sort(key=by_rank)
        part = waiting.pop()
        if part in found or part.graph is not node.graph:
            continue
        if part.opset < NUMPY_BROADCASTING_SINCE or len(part.outputs) != 1:
            continue
        is_read_only_here = part is last or part.output.uses.keys() <= found
        if is_read_only_here and can_pass(part):
            found.add(part)
            waiting += [value.producer for value in data_inputs(part) if value.producer]
    return found


def moved_up(node: Node, region: list[Node], new: Value, restored: Value | None) -> Outcome:
    """Replace the node by the rebuilt region, if that leaves fewer nodes.

    `new` is the region's result in the form that the node gave it. `restored` turns it back into
    its old form for any other readers, and is None if that cannot be done.
    """
    old = node.operand()
    edits = [Replace(node.output, new)]
    if needed_elsewhere := only_for(old, node):
        if restored is None:
            return needed_elsewhere
        edits.insert(0, Replace(old, restored))
    if gain([node, region[-1]], [edit.new for edit in edits]) <= 0:
        return Refusal(Cause.NO_GAIN, "moving it up would not leave fewer nodes", region)
    summary = f"Moved {node} up through {plural(len(region), 'node')}, where it cancels."
    return Rewrite(summary, [*region, node], edits)

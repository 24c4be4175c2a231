"""Finds the nodes around a Softmax that look like attention, before any condition is checked.

The search is loose on purpose. It passes any elementwise node, so that a block which cannot be
fused is still known as a block, and the refusal can name the node that stands in the way.
"""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rules.fuse_attention.layouts import MOVES
from foldlight_passes.rules.fuse_attention.products import PRODUCTS

_LONGEST_PATH = 10  # from a product to the Softmax
_PASSED = MOVES | schemas.ELEMENTWISE | schemas.BROADCASTING | {"Where", "Cast", "Dropout"}


class Step(NamedTuple):
    """A node on the way, and the input through which the scores enter it."""

    node: Node
    scores: Value


class Block(NamedTuple):
    """scoring -> before -> softmax -> after -> mixing"""

    scoring: Node  # multiplies the queries by the keys
    before: tuple[Step, ...]
    softmax: Node
    after: tuple[Step, ...]
    mixing: Node  # multiplies the weights by the values

    @property
    def weights(self) -> Value:
        """The result of the Softmax, as the second product reads it."""
        return self.after[-1].node.output if self.after else self.softmax.output

    @property
    def core(self) -> list[Node]:
        """The nodes that a fusion must remove to be of any use."""
        steps = [step.node for step in (*self.before, *self.after)]
        return [self.scoring, self.softmax, self.mixing, *steps]


def find_block(softmax: Node) -> Block | None:
    before = _path_back(softmax.operand(), softmax, _LONGEST_PATH, set())
    after = _path_forward(softmax.output, _LONGEST_PATH, set()) if before else None
    if before is None or after is None:
        return None
    return Block(before[0].node, tuple(before[1:]), softmax, tuple(after[:-1]), after[-1].node)


def _is_product_of_data(node: Node) -> bool:
    """A product with a constant weight is a linear layer, as before a classifier's Softmax."""
    return node.kind in PRODUCTS and all(value.tensor is None for value in node.operands)


def _path_back(value: Value, softmax: Node, steps_left: int, seen: set[Node]) -> list[Step] | None:
    node = value.producer
    if node is None or node in seen or node.graph is not softmax.graph or not steps_left:
        return None
    seen.add(node)
    if _is_product_of_data(node):
        return [Step(node, node.operand())]
    if node.kind not in _PASSED or value is not node.outputs[0]:
        return None
    operands = node.operands[:1] if node.kind in MOVES else node.operands
    if node.kind == "Where":
        operands = operands[1:]
    for operand in operands:
        if path := _path_back(operand, softmax, steps_left - 1, seen):
            return [*path, Step(node, operand)]
    return None


def _path_forward(value: Value, steps_left: int, seen: set[Node]) -> list[Step] | None:
    for node in value.users():
        if node in seen or node.graph is not value.graph or node.kind == "IsNaN":
            continue
        seen.add(node)
        if _is_product_of_data(node):
            return [Step(node, value)]
        if node.kind in _PASSED and steps_left and node.outputs[0]:
            path = _path_forward(node.output, steps_left - 1, seen)
            if path:
                return [Step(node, value), *path]
    return None


def extent(block: Block) -> list[Node]:
    """List the nodes that a user would count to the block: also those that move its heads."""
    nodes = set(block.core)
    for step in block.after:
        nodes.update(user for user in step.scores.uses if user.kind == "IsNaN")
    for value in (*block.scoring.operands, *block.mixing.operands):
        node = value.producer
        while node and node not in nodes and (data := _rearranged_input(node)):
            nodes.add(node)
            node = data.producer
    result = block.mixing.output
    while moves := [user for user in result.users() if user.kind in MOVES]:
        nodes.add(moves[0])
        result = moves[0].output
    return sorted(nodes, key=by_rank)


def _rearranged_input(node: Node) -> Value | None:
    """Give the input that a node only moves, repeats, scales or appends to a cache."""
    if node.kind in MOVES or node.kind in ("Expand", "Tile"):
        return node.operand()
    if node.kind == "Concat":
        return node.operands[-1]
    if node.kind in ("Mul", "Div", "Gather"):
        data = [value for value in node.operands if value.tensor is None]
        return data[0] if len(data) == 1 else None
    return None

"""Joins matrix products that read the same input into one, with their weights side by side.

One large product is faster than several small ones on some devices, and slower on others. So this
pass is not run by default: `tune` tries it, and keeps it only if it measures faster.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.rewrite.build import op, split
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import rounds_differently
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Outcome,
    Refusal,
    Rewrite,
    only_for,
    rule,
)
from foldlight_passes.rewrite.safeguards import WIDEST_SPLIT
from foldlight_passes.rules.helpers.projections import is_projection, weights_of


class _Layer(NamedTuple):
    """x @ weights + bias"""

    nodes: list[Node]
    weights: Array
    bias: Array | None

    @property
    def result(self) -> Value:
        return self.nodes[-1].output


@rule("MatMul")
def sibling_matmuls(node: Node, facts: Facts) -> Outcome:
    """x @ A and x @ B are Split(x @ Concat(A, B)). Biases that all of them add are joined too."""
    if not is_projection(node):
        return NO_MATCH
    data = node.operand()
    siblings = [
        user
        for user in data.users()
        if user.graph is node.graph and is_projection(user) and user.operand() is data
    ]
    if len(siblings) < 2:
        return NO_MATCH
    if refusal := only_for(node.operand(1), node):
        return refusal
    siblings = [each for each in siblings if len(each.operand(1).uses) == 1][:WIDEST_SPLIT]
    rank = facts[data].rank
    if rank is None:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the rank of {data} is not known", [data])
    if len(siblings) < 2 or node is not siblings[0]:
        return NO_MATCH
    layers = _layers(siblings, facts)
    joined = op.MatMul(data, np.concatenate([layer.weights for layer in layers], axis=1))
    biases = [layer.bias for layer in layers if layer.bias is not None]
    if biases:
        joined = op.Add(joined, np.concatenate(biases))
    widths = [layer.weights.shape[1] for layer in layers]
    parts = split(joined, widths, axis=rank - 1, opset=node.opset).results
    rewrite = Rewrite(
        summary=f"Joined {len(layers)} MatMuls that read {data} into one, and a Split.",
        matched=[each for layer in reversed(layers) for each in reversed(layer.nodes)],
        edits=[Replace(layer.result, part) for layer, part in zip(layers, parts, strict=True)],
    )
    return rounds_differently(rewrite, facts)


def _layers(projections: Sequence[Node], facts: Facts) -> list[_Layer]:
    """Include the biases only if every projection has one."""
    plain = [_Layer([node], weights_of(node), None) for node in projections]
    biased = []
    for layer in plain:
        users = layer.result.users()
        if [user.kind for user in users] != ["Add"] or users[0].graph is not layer.result.graph:
            return plain
        (add,) = users
        bias = facts.array(add.operand(1) if add.operand() is layer.result else add.operand())
        if bias is None or bias.shape != layer.weights.shape[1:]:
            return plain
        biased.append(_Layer([*layer.nodes, add], layer.weights, bias))
    return biased

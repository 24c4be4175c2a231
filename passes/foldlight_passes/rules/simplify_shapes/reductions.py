"""A rule for a reshape that only adds or drops the axes which a reduction has worked along."""

from __future__ import annotations

from itertools import pairwise

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, only_for, producer, replace, rule
from foldlight_passes.rules.helpers.unknowns import unknown_shape


@rule(schemas.RESHAPING)
def reshape_into_reduction(node: Node, facts: Facts) -> Outcome:
    """Unsqueeze(Reduce(x, keepdims=0)) is Reduce(x, keepdims=1), if the axes are the same.

    Likewise, a Squeeze turns keepdims off. Any reshape with the same result counts, and so do
    ArgMax and ArgMin. Operators such as Sqrt may stand between the two.
    """
    between: list[Node] = []  # the earliest first
    value = node.operand()
    while step := producer(value, *schemas.ELEMENTWISE):
        between.insert(0, step)
        value = step.operand()
    reduction = producer(value, *schemas.REDUCTIONS, "ArgMax", "ArgMin")
    if reduction is None:
        return NO_MATCH
    if refusal := unknown_shape(facts, reduction.operand(), node.output):
        return refusal
    keepdims = 0 if reduction.attr("keepdims") else 1
    new = rebuilt(reduction, *reduction.inputs, keepdims=keepdims)
    if facts.predict(new).shape != facts[node.output].shape:
        return NO_MATCH
    chain = [reduction, *between, node]
    for part, reader in pairwise(chain):
        if refusal := only_for(part.output, reader):
            return refusal
    for step in between:
        new = rebuilt(step, new, *step.inputs[1:])
    summary = f"Removed {node}: with keepdims={keepdims}, {reduction} gives that shape by itself."
    return replace(node, new, summary, chain[:-1])

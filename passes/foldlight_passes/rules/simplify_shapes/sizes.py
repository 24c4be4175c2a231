"""Rules for the small integer tensors that hold sizes, whose elements are known as symbols."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, replace, rule
from foldlight_passes.rewrite.sentences import built_for
from foldlight_passes.rules.helpers.counting import cheapest, gain
from foldlight_passes.rules.simplify_shapes.sources import SizeSources, holds_symbols
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Fact, Shape, all_ints

# How many places that hold a size are tried.
_MOST_VECTORS = 6
_MOST_TENSORS = 3
_LONGEST_CHAIN = 8  # nodes, which is more than any fusion takes
_SHAPE_HAS_START_SINCE = 15  # the opset


def _shown(fact: Fact) -> str:
    text = ", ".join(map(str, fact.elements or ()))
    return text if fact.rank == 0 else f"[{text}]"


@rule()
def share_sizes(node: Node, facts: Facts) -> Outcome:
    """A node that computes the same symbolic sizes as an earlier node is replaced by that node.

    For example, Shape(Relu(x)) is Shape(x).
    """
    if len(node.outputs) != 1 or not node.output.uses:
        return NO_MATCH
    fact = facts[node.output]
    if not holds_symbols(fact):
        return NO_MATCH
    earlier = facts.shared(SizeSources).by_fact.earliest(fact, node, most=1)
    if not earlier:
        return NO_MATCH
    source = earlier[0].producer or earlier[0]
    summary = f"Removed {node}: the earlier {source} gives {_shown(fact)} already."
    return replace(node, earlier[0], summary)


@rule("Shape", "Gather", "Slice", "Concat", "Unsqueeze", "Squeeze", "Reshape", "Cast", "Where")
def read_sizes_directly(node: Node, facts: Facts) -> Outcome:
    """Sizes that are picked out of shapes and put together again are read with fewer nodes.

    For example, Unsqueeze(Gather(Shape(x), 1)) is Shape(x, start=1, end=2).
    """
    fact = facts[node.output]
    if fact.dtype != INT64 or fact.rank not in (0, 1) or not holds_symbols(fact):
        return NO_MATCH
    if facts.cautious and gain([node], []) == 1:
        return NO_MATCH  # only an existing value would be cheaper, and share-sizes finds those
    wanted = fact.elements or ()
    ways = list(_ways_to_read(wanted, node, facts, as_scalar=fact.rank == 0))
    if in_parts := _read_in_parts(wanted, node, facts):
        ways.append(in_parts)
    best = cheapest(node, ways)
    if best is None or gain([node], [best]) <= 0:
        return NO_MATCH
    summary = f"Replaced {node} by {built_for(best)}, which gives {_shown(fact)} with fewer nodes."
    return replace(node, best, summary)


def _read_in_parts(wanted: Shape, node: Node, facts: Facts) -> Value | None:
    """Build a Concat of constants for the runs of numbers, and reads for the runs of symbols."""
    runs = [tuple(run) for _, run in groupby(wanted, lambda size: isinstance(size, int))]
    if len(runs) < 2:
        return None
    parts = []
    for run in runs:
        if all_ints(run):
            parts.append(ints(run))
        elif part := cheapest(node, _ways_to_read(run, node, facts, as_scalar=False)):
            parts.append(part)
        else:
            return None
    return op.Concat(*parts, axis=0)


def _ways_to_read(wanted: Shape, node: Node, facts: Facts, *, as_scalar: bool) -> Iterator[Value]:
    """Yield values, old or new, that hold these sizes and that `node` could read."""
    sources = facts.shared(SizeSources)
    symbol = next(size for size in wanted if not isinstance(size, int))
    for vector in sources.by_element.earliest(symbol, node, most=_MOST_VECTORS):
        if way := _picked(wanted, vector, facts[vector].elements or (), as_scalar):
            yield way
    for tensor in _tensors_with(symbol, node, facts):
        shape = facts[tensor].shape or ()
        if way := _picked(wanted, op.Shape(tensor), shape, as_scalar):
            yield way
        if node.opset >= _SHAPE_HAS_START_SINCE and not as_scalar:
            for start in range(len(shape)):
                end = start + len(wanted)
                if shape[start:end] == wanted:
                    yield op.Shape(tensor, start=start, end=end)


def _tensors_with(symbol: Dim, node: Node, facts: Facts) -> Iterator[Value]:
    """Yield tensors that have this length and that `node` could measure, the best first."""
    for tensor in facts.shared(SizeSources).by_length.earliest(symbol, node, most=_MOST_TENSORS):
        end = _end_of_chain(tensor, node, facts)
        if end is not tensor:
            yield end
        yield tensor


def _end_of_chain(tensor: Value, node: Node, facts: Facts) -> Value:
    """Follow a tensor while it has one reader, which keeps its shape and comes before `node`.

    A second reader between a Conv and its Relu would keep the two from being fused.
    """
    for _ in range(_LONGEST_CHAIN):
        if tensor.producer is None or len(tensor.uses) != 1:
            break
        (reader,) = tensor.uses
        if reader.graph is not tensor.graph or len(reader.outputs) != 1:
            break
        if reader.rank >= node.rank or facts[reader.output].shape != facts[tensor].shape:
            break
        tensor = reader.output
    return tensor


def _picked(wanted: Shape, vector: Value, elements: Shape, as_scalar: bool) -> Value | None:
    """Take the wanted sizes from a vector with these elements, if it has them all."""
    if elements == wanted and not as_scalar:
        return vector
    if not set(wanted) <= set(elements):
        return None
    positions = np.array([elements.index(size) for size in wanted], np.int64)
    return op.Gather(vector, positions[0] if as_scalar else positions, axis=0)

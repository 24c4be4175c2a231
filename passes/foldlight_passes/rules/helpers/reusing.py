"""Finds nodes of the model that already compute what a rule has built."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, Value


def reused(value: Value, reader: Node) -> Value:
    """Give the value, with each new node behind it replaced by an equal one that is there.

    Every layer of a model wants the same mask or table. `merge-duplicates` would merge the copies,
    but only after many steps that tell the user nothing.
    """
    node = value.producer
    if value.id or node is None:
        return value
    node.inputs = tuple(operand and reused(operand, reader) for operand in node.inputs)
    anchor = next((operand for operand in node.operands if operand.id), None)
    if anchor is None:
        return value
    scopes = list(reader.graph.scopes())
    for other in anchor.uses:
        if other.graph in scopes and other.rank < reader.rank and _are_twins(node, other):
            return other.output
    return value


def _are_twins(new: Node, old: Node) -> bool:
    if new.kind != old.kind or new.attributes != old.attributes:
        return False
    if len(new.outputs) != 1 or len(old.outputs) != 1 or len(new.inputs) != len(old.inputs):
        return False
    return all(map(_are_equal, new.inputs, old.inputs))


def _are_equal(new: Value | None, old: Value | None) -> bool:
    if new is old:
        return True
    if new is None or old is None or new.tensor is None or old.tensor is None:
        return False
    return new.tensor.shape == old.tensor.shape and new.tensor.digest == old.tensor.digest

"""A rule for optional inputs that say only what the operator assumes without them."""

from __future__ import annotations

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT32, INT64
from foldlight_passes.rewrite.build import make
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import inexact
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, producer, replace, rule
from foldlight_passes.rules.remove_noops.fills import fill_of
from foldlight_passes.shapes import dims
from foldlight_passes.support.wording import listing

# The inputs of a recurrent layer that are zero by default, and the one with the lengths.
_ZERO_BY_DEFAULT = {3: "bias", 5: "initial state", 6: "initial cell state", 7: "peephole weights"}
_SEQUENCE_LENGTHS = 4
# Each element of their results is an element of their first input.
_PICKING = schemas.RESHAPING | schemas.names("Expand Gather Identity Slice Split Tile Transpose")


@rule("LSTM", "GRU", "RNN")
def drop_default_inputs(node: Node, facts: Facts) -> Outcome:
    """A recurrent layer starts from zeros by itself, so an initial state of zeros is left out.

    So are a bias and peephole weights of zeros, and sequence lengths that all equal the number of
    steps. The nodes that computed them from the batch size go too.
    """
    dropped = {
        slot: meaning
        for slot, meaning in _ZERO_BY_DEFAULT.items()
        if _is_all_zero(node.input(slot))
    }
    if _are_all_steps(node, facts):
        dropped[_SEQUENCE_LENGTHS] = "sequence lengths"
    if not dropped:
        return NO_MATCH
    inputs = [None if slot in dropped else value for slot, value in enumerate(node.inputs)]
    new = make(node.kind, *inputs, outputs=len(node.outputs), like=node)
    new.outputs = tuple(
        value if old else None for old, value in zip(node.outputs, new.outputs, strict=True)
    )
    summary = f"{node} no longer reads its {listing(dropped.values())}: the default is the same."
    return inexact(replace(node, new.outputs, summary), facts, "adding zeros turns -0 into 0")


def _is_all_zero(value: Value | None) -> bool:
    """PyTorch makes one block of zeros, and cuts the state of each layer out of it."""
    while picking := producer(value, *_PICKING, "Cast"):
        value = picking.operand()
    fill = fill_of(value) if value else None
    return fill is not None and bool(fill == 0)


def _are_all_steps(layer: Node, facts: Facts) -> bool:
    """Tell whether the layer is given the number of its steps as the length of each sequence."""
    lengths = layer.input(_SEQUENCE_LENGTHS)
    shape = facts[layer.operand()].shape
    if lengths is None or not shape:
        return False
    steps = shape[1] if layer.attr("layout") else shape[0]
    while not (elements := facts[lengths].elements) or not all(map(dims.is_size, elements)):
        picking = producer(lengths, *_PICKING, "Cast")
        if picking is None or facts[picking.operand()].dtype not in (INT32, INT64):
            fill = fill_of(lengths)
            return fill is not None and fill.item() == steps
        lengths = picking.operand()
    return set(elements) == {steps}

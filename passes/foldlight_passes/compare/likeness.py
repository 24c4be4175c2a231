"""What is compared when two nodes of different models are held side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Tensor

# A constant up to this size, such as a shape or a list of axes, is likely to occur many times.
MOST_ELEMENTS_OF_SMALL_CONSTANT = 8


def content_key(tensor: Tensor) -> Hashable:
    """Give a key that equal tensors share. Without its data, a tensor is known by its type."""
    if tensor.readable:
        return tensor.digest
    return tensor.dtype, tensor.shape


def effective_attributes(node: Node) -> dict[str, object]:
    """Give the attributes with their defaults, so that writing a default out is no change."""
    attributes: dict[str, object] = dict(schemas.defaults(node.domain, node.op, node.opset))
    body_slots = {body.slot for body in node.bodies}
    for name, attribute in node.attributes.items():
        if attribute.HasField("t"):
            attributes[name] = content_key(Tensor(attribute.t))
        elif attribute.ref_attr_name or not attribute.type:
            attributes[name] = f"@{attribute.ref_attr_name}"
        elif name not in body_slots:
            attributes[name] = node.attr(name)
    return attributes


def pair_by_name(left: Sequence[Value], right: Sequence[Value]) -> list[tuple[Value, Value]]:
    """Pair inputs or outputs by name, and the rest by position if they are equally many."""
    by_name = {value.name: value for value in right}
    pairs = [(value, by_name[value.name]) for value in left if value.name in by_name]
    shared_names = {value.name for value, _ in pairs}
    left_rest = [value for value in left if value.name not in shared_names]
    right_rest = [value for value in right if value.name not in shared_names]
    if len(left_rest) == len(right_rest):
        pairs += zip(left_rest, right_rest, strict=True)
    return pairs

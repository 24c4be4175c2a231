"""What an operator calls its inputs and outputs, and which attributes only repeat its defaults.

onnx knows that of the standard operators. For onnxruntime's own there is a table, since importing
onnxruntime would delay the first picture. `make docs` writes the table. No rewrite relies on it.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node

TABLE = Path(__file__).with_name("ort_operators.json")

# These have one element for each axis, so only the documentation gives their defaults.
_DEFAULT_ELEMENTS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_CONVOLUTIONS = schemas.names("Conv ConvTranspose ConvInteger FusedConv")
_WINDOWED = _CONVOLUTIONS | schemas.names(
    "QLinearConv DeformConv MaxPool MaxUnpool AveragePool LpPool QLinearAveragePool"
)


class Signature(NamedTuple):
    """The names and defaults of one operator. All are empty if it is not known."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    defaults: dict[str, Any]


def signature(node: Node) -> Signature:
    return _signature(node.domain, node.op, node.opset)


@cache
def _signature(domain: str, op: str, opset: int) -> Signature:
    if schema := schemas.schema(domain, op, opset):
        return Signature(
            inputs=schemas.input_names(domain, op, opset),
            outputs=tuple(formal.name for formal in schema.outputs),
            defaults=schemas.defaults(domain, op, opset),
        )
    entry = _ort_operators().get(f"{domain}::{op}", {})
    return Signature(
        inputs=tuple(entry.get("inputs", ())),
        outputs=tuple(entry.get("outputs", ())),
        defaults=entry.get("defaults", {}),
    )


@cache
def _ort_operators() -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = json.loads(TABLE.read_text(encoding="utf-8"))
    return table


def is_at_default(node: Node, name: str) -> bool:
    """Whether the node would do the same without this attribute."""
    attribute = node.attributes[name]
    known = signature(node)
    if attribute.ref_attr_name or not attribute.type:
        return False
    if name in known.defaults:
        return bool(node.attr(name) == known.defaults[name])
    if node.op not in _WINDOWED or not known.inputs or not attribute.ints:
        return False
    if name == "kernel_shape" and node.op in _CONVOLUTIONS:
        weight = node.input(1)
        tensor = weight.stored_tensor if weight else None
        return tensor is not None and tuple(tensor.shape[2:]) == tuple(attribute.ints)
    return set(attribute.ints) == {_DEFAULT_ELEMENTS.get(name)}

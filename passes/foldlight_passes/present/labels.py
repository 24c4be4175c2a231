"""Constants and attributes as short text."""

from __future__ import annotations

from onnx import AttributeProto

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import Tensor, dtype_name
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


def _number(item: object) -> str:
    if isinstance(item, int) and abs(item) >= 2**62:
        return "max" if item > 0 else "min"
    return (
        f"{item:.4g}"
        if isinstance(item, float)
        else repr(item)
        if isinstance(item, str)
        else str(item).lower()
    )


def tensor_text(tensor: Tensor) -> str:
    """`= 0.5` or `= [1, -1]` if it is short, else its shape."""
    if tensor.size <= 6 and len(tensor.shape) <= 1 and tensor.readable:
        try:
            items = ", ".join(map(_number, tensor.array().ravel().tolist()))
        except FoldlightError:
            return "damaged"
        return shorten(f"= [{items}]" if tensor.shape else f"= {items}", 28)
    return f"[{'×'.join(map(str, tensor.shape))}]"


def attribute_text(node: Node, name: str, limit: int = 40) -> str:
    attribute = node.attributes[name]
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    if attribute.type == AttributeProto.TENSOR:
        return tensor_text(Tensor(attribute.t)).removeprefix("= ")
    value = node.attr(name) if attribute.type else ""
    if name in ("to", "dtype") and isinstance(value, int):
        return dtype_name(value)
    items = value if isinstance(value, tuple) else [value]
    if not all(isinstance(item, int | float | str) for item in items[:1]):
        return AttributeProto.AttributeType.Name(attribute.type).lower()
    text = ", ".join(item if isinstance(item, str) else _number(item) for item in items[:limit])
    return shorten(f"[{text}]" if isinstance(value, tuple) else text, limit)

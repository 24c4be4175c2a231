"""Writes constants, attributes and types as short text."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import AttributeProto, TensorShapeProto, TypeProto

from foldlight_passes.data.view import ConstantView, TypeView
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, Tensor, dtype_name
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten

_HUGE = 2**62  # exporters write an integer at least this large to mean "no limit"
_MOST_ELEMENTS = 6
_MOST_SIZES = 8  # the elements of a shape
_LONGEST_LABEL = 28
_DTYPE_ATTRIBUTES = ("to", "dtype")  # their integers stand for element types


def _element_text(element: object) -> str:
    if isinstance(element, int) and abs(element) >= _HUGE:
        return "max" if element > 0 else "min"
    if isinstance(element, float):
        return f"{element:.4g}"
    if isinstance(element, str):
        return repr(element)
    return str(element).lower()


def constant_view(tensor: Tensor) -> ConstantView:
    """Describe a scalar or a short list by its elements, and any other constant by its shape.

    A tiny one with several axes, such as a weight in a lesson, gets both if they fit.
    """
    shape = f"[{'×'.join(map(str, tensor.shape))}]"
    if tensor.size > _MOST_ELEMENTS or not tensor.readable:
        return ConstantView(shape)
    try:
        elements = tensor.array().ravel().tolist()
    except FoldlightError:
        return ConstantView("damaged")
    words = [_element_text(element) for element in elements]
    if len(tensor.shape) > 1:
        both = f"{shape} = {', '.join(words)}"
        return ConstantView(both if words and len(both) <= _LONGEST_LABEL else shape)
    if tensor.shape:
        return ConstantView(_list_text(words, _LONGEST_LABEL), shows_elements=True)
    return ConstantView(shorten(words[0], _LONGEST_LABEL), shows_elements=True)


def _list_text(words: Sequence[str], limit: int) -> str:
    """Write a list in `limit` characters. Elements are left out at its end, and none is cut."""
    text = f"[{', '.join(words)}]"
    kept = len(words)
    while len(text) > limit and kept > 1:
        kept -= 1
        text = f"[{', '.join(words[:kept])}, …]"
    return shorten(text, limit)


def attribute_text(node: Node, name: str, limit: int = 40) -> str:
    """Write the value of an attribute. A list or a string is shortened to `limit` characters."""
    attribute = node.attributes[name]
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    if attribute.type == AttributeProto.TENSOR:
        return constant_view(Tensor(attribute.t)).text
    value = node.attr(name) if attribute.type else ""
    if name in _DTYPE_ATTRIBUTES and isinstance(value, int):
        return dtype_name(value)
    items = value if isinstance(value, tuple) else (value,)
    if items and not isinstance(items[0], int | float | str):
        # A graph or a type has no short form, so only its kind is named.
        return AttributeProto.AttributeType.Name(attribute.type).lower()
    words = [item if isinstance(item, str) else _element_text(item) for item in items[:limit]]
    if isinstance(value, tuple):
        return _list_text(words, limit)
    return shorten(words[0], limit)


def inferred_type_view(fact: Fact) -> TypeView:
    """Describe the type that the analysis has found."""
    if fact.container is not None:
        return TypeView(container=str(fact))
    if fact.shape is not None:
        return TypeView(
            dtype_name(fact.dtype), tuple(map(str, fact.shape)), elements=_elements(fact)
        )
    if fact.dtype:
        return TypeView(dtype_name(fact.dtype))
    return TypeView()


def _elements(fact: Fact) -> tuple[str, ...]:
    """Write the elements of a scalar or a short vector, unless nothing is known of any."""
    if not fact.elements or len(fact.elements) > _MOST_SIZES or (fact.rank or 0) > 1:
        return ()
    texts = []
    for element in fact.elements:
        if isinstance(element, int):
            texts.append(_element_text(bool(element) if fact.dtype == BOOL else element))
        else:
            texts.append(str(element))
    return () if set(texts) == {"?"} else tuple(texts)


def type_view(value: Value, fact: Fact) -> TypeView:
    """Describe the inferred type, or the declared one if only the file gives a shape."""
    if value.info and fact.shape is None and not fact.container:
        declared = _declared_type_view(value.info.type)
        if declared:
            return declared
    return inferred_type_view(fact)


def _declared_type_view(stored: TypeProto) -> TypeView | None:
    """Describe a tensor type that is stored in the file. Return None if it states no shape."""
    is_sparse = stored.HasField("sparse_tensor_type")
    tensor = stored.sparse_tensor_type if is_sparse else stored.tensor_type
    if not tensor.HasField("shape"):
        return None
    dimensions = tuple(map(_stored_dimension_text, tensor.shape.dim))
    return TypeView(dtype_name(tensor.elem_type), dimensions, is_declared=True)


def _stored_dimension_text(dimension: TensorShapeProto.Dimension) -> str:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return str(dimension.dim_value)
    return dimension.dim_param or "?"

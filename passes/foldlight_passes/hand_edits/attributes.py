"""Attributes as people type them, and the edit that sets one."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, helper

from foldlight_passes.data.hand_edits import SET, AttributeField
from foldlight_passes.formats.literals import as_typed, parse_tensor
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOAT, INT64, STRING, Tensor, dtype_name
from foldlight_passes.rewrite.edits import SetAttribute
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote, shorten, suggest

_Type = AttributeProto.AttributeType
_TYPE_NAMES = {
    AttributeProto.INT: "int",
    AttributeProto.FLOAT: "float",
    AttributeProto.STRING: "string",
    AttributeProto.INTS: "list of ints",
    AttributeProto.FLOATS: "list of floats",
    AttributeProto.STRINGS: "list of strings",
    AttributeProto.TENSOR: "tensor",
}
_SCALARS = {AttributeProto.INT: INT64, AttributeProto.FLOAT: FLOAT, AttributeProto.STRING: STRING}
_LISTS = {AttributeProto.INTS: INT64, AttributeProto.FLOATS: FLOAT, AttributeProto.STRINGS: STRING}
_HOLD_ELEMENT_TYPES = schemas.names("to dtype output_dtype output_datatype stash_type")
_ELEMENT_TYPES = {dtype_name(number): number for number in TensorProto.DataType.values() if number}
_OTHER_SPELLINGS = {name.lower(): number for name, number in TensorProto.DataType.items()}
_MOST_ELEMENTS_TYPED = 256


def set_attribute(work: Surgery, text: str) -> str:
    node, name, written = Directory(work.model).node_and_part(text, SET.value_form)
    known = _types(node)
    if name not in known and node.schema:
        raise FoldlightError(f"{node.op} has no attribute '{name}'.{suggest(name, known)}")
    if not written:
        if name not in node.attributes:
            raise FoldlightError(f"The attribute {quote(name)} of {node} is not set.")
        work.apply([SetAttribute(node, name, None)], node)
        return f"Removed the attribute {quote(name)} of {node}."
    attribute = _parse(node, name, written, known.get(name) or _type_of_literal(written))
    before = _text(node.attributes[name]) if name in node.attributes else ""
    after = _text(attribute)
    if after and after == before:
        raise FoldlightError(f"The attribute {quote(name)} of {node} is {shorten(after)} already.")
    work.apply([SetAttribute(node, name, attribute)], node)
    was = f" It was {shorten(before)}." if before else ""
    return f"Set {quote(name)} of {node} to {shorten(after or written)}.{was}"


def fields_of(node: Node) -> list[AttributeField]:
    """Describe the attributes that can be typed. Those that are set come first."""
    fields = []
    formals = node.schema.attributes if node.schema else {}
    for name, type_ in _types(node).items():
        if type_ not in _TYPE_NAMES:
            continue
        formal = formals.get(name)
        description = " ".join(formal.description.split()) if formal else ""
        field = AttributeField(
            name=name,
            type=_TYPE_NAMES[type_],
            text=_text(node.attributes[name]) if name in node.attributes else "",
            default=_text(formal.default_value) if formal else "",
            help=description,
        )
        if name in _HOLD_ELEMENT_TYPES and type_ == AttributeProto.INT:
            field = field._replace(type="element type", choices=tuple(_ELEMENT_TYPES))
        elif type_ == AttributeProto.STRING:  # the standard lists the choices only in its prose
            words = re.findall(r"""["'`](\w+)["'`]""", description)
            field = field._replace(choices=tuple(dict.fromkeys(words)))
        fields.append(field)
    return fields


def _types(node: Node) -> dict[str, _Type]:
    types = {name: attribute.type for name, attribute in node.attributes.items()}
    if node.schema:
        for name, formal in node.schema.attributes.items():
            types[name] = int(formal.type)  # type: ignore[call-overload]
    return types


def _type_of_literal(text: str) -> _Type:
    """For an operator that is not known, the spelling must tell."""
    try:
        return helper.make_attribute("any", json.loads(text)).type
    except (ValueError, TypeError, RecursionError):
        return AttributeProto.STRING


def _parse(node: Node, name: str, text: str, type_: _Type) -> AttributeProto:
    value: Any
    if type_ == AttributeProto.INT and name in _HOLD_ELEMENT_TYPES and not text.isdigit():
        value = (_ELEMENT_TYPES | _OTHER_SPELLINGS).get(text.lower())
        if value is None:
            raise FoldlightError(f"'{text}' is no element type.{suggest(text, _ELEMENT_TYPES)}")
    elif type_ in _SCALARS:
        value = parse_tensor(name, text, _SCALARS[type_], ()).item()
    elif type_ in _LISTS:
        array = parse_tensor(name, text, _LISTS[type_], None)
        if array.ndim > 1:
            raise FoldlightError(f"'{name}' is a {_TYPE_NAMES[type_]}, not a list of lists.")
        value = array.ravel().tolist()
    elif type_ == AttributeProto.TENSOR:
        old = node.attributes[name].t if name in node.attributes else None
        array = parse_tensor(name, text, old.data_type if old else FLOAT, None)
        keeps_shape = old is not None and array.size == Tensor(old).size
        value = Tensor.of(array.reshape(old.dims if old and keeps_shape else -1)).whole()
    else:
        raise FoldlightError(f"The attribute {quote(name)} of {node} can be edited only as text.")
    return helper.make_attribute(name, value, attr_type=type_)


def _text(attribute: AttributeProto) -> str:
    """Write an attribute as it would be typed. It is empty if that is not possible."""
    type_ = attribute.type
    if attribute.ref_attr_name or type_ not in _TYPE_NAMES:
        return ""
    if type_ == AttributeProto.TENSOR:
        tensor = Tensor(attribute.t)
        return as_typed(tensor.array()) if tensor.size <= _MOST_ELEMENTS_TYPED else ""
    value = schemas.decode(attribute)
    if type_ == AttributeProto.STRING:
        return str(value) or '""'
    if type_ == AttributeProto.INT and attribute.name in _HOLD_ELEMENT_TYPES:
        return dtype_name(value) if value in _ELEMENT_TYPES.values() else str(value)
    is_float = type_ in (AttributeProto.FLOAT, AttributeProto.FLOATS)
    return as_typed(np.array(value, np.float32 if is_float else None))

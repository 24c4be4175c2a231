"""Writes a model as text. What a form cannot hold is refused or reported, never silently dropped.

ONNX's own text form lacks much, and its printer does not say so. So the text is parsed again and
compared with the model. That also finds whatever a newer onnx adds.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from foldlight_passes.formats.model_file import parse_text
from foldlight_passes.formats.origin_metadata import OWN_PREFIX
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.wording import listing

_TENSOR_NAMES = "names of tensors in attributes"
# These describe a model and do not change what it computes.
_DESCRIPTIONS = {"doc_string", "metadata_props", "denotation", _TENSOR_NAMES}
# The same elements may come back in another of these fields.
_TENSOR_DATA = {
    "raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data",
    "string_data",
}  # fmt: skip


class Text(NamedTuple):
    """The content of a text file, and a sentence about the descriptions that it lacks, if any."""

    data: bytes
    remarks: list[str]


def to_text(proto: onnx.ModelProto, form: str, path: Path) -> Text:
    """Write a proto as text. The proto may be changed, and `path` is only for messages.

    Raises FoldlightError if the text would be that of another model.
    """
    if _has_unknown_fields(proto):
        raise _cannot_hold("fields that the installed onnx does not know", path)
    print_proto = onnx.serialization.registry.get(form).serialize_proto
    if form != "onnxtxt":  # protobuf's own forms have every field that it knows
        return Text(print_proto(proto), remarks=[])
    lost: set[str] = set()
    if _drop_unreadable_names(proto):
        lost.add(_TENSOR_NAMES)
    try:
        data = print_proto(proto)
        parsed = parse_text(data.decode())
    except (TextError, ValueError) as error:
        examples = "4-bit, complex or sparse tensors, or strings that are not text"
        raise _cannot_hold(f"all of this model, such as {examples}", path) from error
    lost.update(_differences(proto, parsed))
    if essential := sorted(lost - _DESCRIPTIONS):
        raise _cannot_hold(f"the model's {listing(essential)}", path)
    if not lost:
        return Text(data, remarks=[])
    remark = (
        f"ONNX text has no place for some descriptions, so {path} lacks them "
        f"({listing(sorted(lost))})."
    )
    return Text(data, [remark])


def _cannot_hold(what: str, path: Path) -> FoldlightError:
    return FoldlightError(
        f"Cannot write {path}: that format cannot hold {what}. "
        "Save it as .onnx, which holds everything."
    )


def _has_unknown_fields(proto: onnx.ModelProto) -> bool:
    known = onnx.ModelProto()
    known.CopyFrom(proto)
    known.DiscardUnknownFields()
    return known.ByteSize() != proto.ByteSize()


def _drop_unreadable_names(proto: onnx.ModelProto) -> bool:
    """Clear names such as `fc.weight` from tensors in attributes, and say whether there were any.

    The printer puts such a name in quotes, and the parser then fails.
    """
    dropped = False
    nodes = [node for function in proto.functions for node in function.node]
    nodes.extend(proto.graph.node)
    while nodes:
        for attribute in nodes.pop().attribute:
            nodes.extend(attribute.g.node)
            name = attribute.t.name
            if name and not (name.isascii() and name.isidentifier()):
                attribute.t.ClearField("name")
                dropped = True
    return dropped


def _differences(before: Message, after: Message) -> Iterator[str]:
    """Yield the names of the innermost fields that differ. One that is unset equals its default."""
    fields = {field for message in (before, after) for field, _ in message.ListFields()}
    if isinstance(before, TensorProto):
        fields = {field for field in fields if field.name not in _TENSOR_DATA}
        if not _same_elements(before, after):
            yield "tensor data"
    for field in fields:
        old_items = _items(before, field)
        new_items = _items(after, field)
        if len(old_items) != len(new_items):
            yield field.name
        elif field.message_type:
            for old, new in zip(old_items, new_items, strict=True):
                yield from _differences(old, new)
        elif not all(map(_same_scalar, old_items, new_items)):
            yield field.name


def _items(message: Message, field: Any) -> list[Any]:
    """Return what a field holds as a list, whether the field is repeated or not."""
    content = getattr(message, field.name)
    if field.name == "metadata_props":  # the origins that we add ourselves are no loss
        return [entry for entry in content if not entry.key.startswith(OWN_PREFIX)]
    if field.is_repeated:
        return list(content)
    # An empty shape is a scalar's, and a length may be 0. An empty type says nothing.
    presence_matters = field.name != "type" and (field.message_type or field.containing_oneof)
    if presence_matters and not message.HasField(field.name):
        return []
    return [content]


def _same_scalar(old: Any, new: Any) -> bool:
    both_nan = old != old and new != new
    return bool(old == new or both_nan)


def _same_elements(before: TensorProto, after: Any) -> bool:
    try:
        old = numpy_helper.to_array(before)
        new = numpy_helper.to_array(after)
    except (ValueError, TypeError):
        return False
    if old.shape != new.shape:
        return False
    with np.errstate(invalid="ignore"):
        both_nan = (old != old) & (new != new)
        return bool(np.all((old == new) | both_nan))

"""A model as text. What a form cannot hold is refused or reported, and never dropped in silence.

ONNX's own text form lacks much, and its printer does not say so. So the text is parsed again and
compared with the model, which also finds what a newer onnx adds.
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
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.wording import listing

# These describe a model and do not change what it computes.
_TENSOR_NAMES = "names of tensors in attributes"
_DESCRIPTIONS = {"doc_string", "metadata_props", "denotation", _TENSOR_NAMES}
_TENSOR_DATA = {
    "raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data",
    "string_data",
}  # fmt: skip
_ADVICE = "Save it as .onnx, which holds everything."


class Text(NamedTuple):
    """The content of a text file, and a sentence for the descriptions that it lacks, if any."""

    data: bytes
    remarks: list[str]


def to_text(proto: onnx.ModelProto, form: str, path: Path) -> Text:
    """The text of a proto, which may be changed. `path` is only for messages.

    Raises FoldlightError if the text would be that of another model.
    """
    refusal = f"Cannot write {path}: that form cannot hold"
    if _has_unknown_fields(proto):
        raise FoldlightError(f"{refusal} fields that the installed onnx does not know. {_ADVICE}")
    print_proto = onnx.serialization.registry.get(form).serialize_proto
    if form != "onnxtxt":  # protobuf's own forms have every field that it knows
        return Text(print_proto(proto), [])
    lost = set(_drop_unreadable_names(proto))
    try:
        data = print_proto(proto)
        parsed = parse_text(data.decode())
    except (TextError, ValueError) as error:
        raise FoldlightError(
            f"{refusal} all of this model, such as 4-bit, complex or sparse tensors, or strings "
            f"that are not text. {_ADVICE}"
        ) from error
    lost.update(_differences(proto, parsed))
    if essential := sorted(lost - _DESCRIPTIONS):
        raise FoldlightError(f"{refusal} the model's {listing(essential)}. {_ADVICE}")
    if lost:
        remark = f"ONNX text has no place for some descriptions, so {path} lacks them"
        remark += f" ({listing(sorted(lost))})."
        return Text(data, [remark])
    return Text(data, [])


def _has_unknown_fields(proto: onnx.ModelProto) -> bool:
    known = onnx.ModelProto()
    known.CopyFrom(proto)
    known.DiscardUnknownFields()
    return known.ByteSize() != proto.ByteSize()


def _drop_unreadable_names(proto: onnx.ModelProto) -> Iterator[str]:
    """The printer quotes a name such as `fc.weight` on an attribute's tensor; the parser fails."""
    nodes = [node for function in proto.functions for node in function.node]
    nodes.extend(proto.graph.node)
    while nodes:
        for attribute in nodes.pop().attribute:
            nodes.extend(attribute.g.node)
            name = attribute.t.name
            if name and not (name.isascii() and name.isidentifier()):
                attribute.t.ClearField("name")
                yield _TENSOR_NAMES


def _differences(before: Message, after: Message) -> Iterator[str]:
    """The names of the innermost fields that differ. One that is unset equals its default."""
    is_tensor = isinstance(before, TensorProto)
    if isinstance(before, TensorProto) and not _same_elements(before, after):
        yield "tensor data"
    for field in {field for message in (before, after) for field, _ in message.ListFields()}:
        name = field.name
        old = getattr(before, name)
        new = getattr(after, name)
        if is_tensor and name in _TENSOR_DATA:
            continue
        if field.is_repeated:
            if name == "metadata_props":
                old = [entry for entry in old if not entry.key.startswith("foldlight.")]
                new = [entry for entry in new if not entry.key.startswith("foldlight.")]
            pairs = list(zip(old, new, strict=False))
            same_count = len(old) == len(new)
        else:
            pairs = [(old, new)]
            # An empty shape is a scalar's, and a length may be 0. An empty type says nothing.
            presence_matters = name != "type" and (field.message_type or field.containing_oneof)
            same_count = not presence_matters or before.HasField(name) == after.HasField(name)
        if not same_count:
            yield name
        elif field.message_type:
            for pair in pairs:
                yield from _differences(*pair)
        elif not all(_same_scalar(*pair) for pair in pairs):
            yield name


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

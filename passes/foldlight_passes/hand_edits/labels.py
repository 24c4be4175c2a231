"""Changes names and metadata. Each function gives the summary of its step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnx import ModelProto, TensorShapeProto, TypeProto

from foldlight_passes.data.hand_edits import METADATA, MODEL_FIELDS, RENAME
from foldlight_passes.hand_edits.directory import Directory, assignment
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite import interface
from foldlight_passes.rewrite.edits import Rename
from foldlight_passes.shapes.type_protos import is_symbol
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, quote, suggest

_LARGEST_VERSION = 2**63 - 1


def rename(work: Surgery, text: str) -> str:
    directory = Directory(work.model)
    known = [*directory.values, *directory.nodes, *symbols_of(work.model)]
    old, new = assignment(text, RENAME.value_form, set(known))
    if old not in known:
        names = (name for name in known if not name.startswith("#"))
        raise FoldlightError(
            f"The model has no value, node or symbol '{old}'.{suggest(old, names)}"
        )
    if old not in directory.values:
        return rename_node(work, text) if old in directory.nodes else rename_symbol(work, text)
    value = directory.values[old]
    _require_change(value.name, new)
    if new in work.model.bound:
        raise FoldlightError(f"{quote(new)} is the name of an input that has been bound.")
    sentence = f"Renamed {value} to {quote(new)}."
    if work.model.is_interface(value):
        work.interface.renamed[value.name] = new
        sentence += " Callers must use the new name."
    work.apply([Rename(value, new)])
    return sentence


def rename_node(work: Surgery, text: str) -> str:
    directory = Directory(work.model)
    old, new = assignment(text, RENAME.value_form, directory.nodes)
    node = directory.node(old)
    _require_change(node.name, new)
    sentence = f"Renamed {node} to {quote(new)}."
    work.apply([Rename(node, new)])
    work.edited.append(node)
    return sentence


def rename_symbol(work: Surgery, text: str) -> str:
    symbols = symbols_of(work.model)
    old, new = assignment(text, RENAME.value_form, symbols)
    if old not in symbols:
        raise FoldlightError(f"The model has no symbol '{old}'.{suggest(old, symbols)}")
    _require_change(old, new)
    require_symbol(new)
    if new in symbols:
        raise FoldlightError(
            f"Another dimension is named {quote(new)} already. With one name, the two would be "
            "taken to be equal."
        )
    for value in _typed_values(work.model):
        assert value.info is not None
        renamed = TypeProto()
        renamed.CopyFrom(value.info.type)
        for dim in _dims(renamed):
            if dim.dim_param == old:
                dim.dim_param = new
        if renamed != value.info.type:
            interface.store_type(work.journal, value, renamed)
    work.interface.symbols[old] = new
    return f"Renamed the symbol {quote(old)} to {quote(new)}."


def _require_change(old: str, new: str) -> None:
    if old == new:
        raise FoldlightError(f"Its name is {quote(new)} already.")


def require_symbol(name: str) -> None:
    if not is_symbol(name):
        raise FoldlightError(f"'{name}' cannot name a dimension. Give a word, such as batch.")


def symbols_of(model: Model) -> list[str]:
    """List the symbols in all stored types, those of the inputs first."""
    types = [value.info.type for value in _typed_values(model) if value.info]
    names = (dim.dim_param for type_ in types for dim in _dims(type_))
    return list(dict.fromkeys(filter(is_symbol, names)))


def _typed_values(model: Model) -> Iterator[Value]:
    for graph in model.graphs():
        yield from (value for value in graph.values() if value.info)


def _dims(type_: TypeProto) -> Sequence[TensorShapeProto.Dimension]:
    return schemas.item_type(type_).tensor_type.shape.dim


def metadata_of(model: Model) -> dict[str, str]:
    fields = {name: str(getattr(model.proto, name) or "") for name in MODEL_FIELDS}
    return {entry.key: entry.value for entry in model.proto.metadata_props} | fields


def set_metadata(work: Surgery, texts: Sequence[str]) -> str:
    proto = ModelProto()
    proto.CopyFrom(work.model.proto)
    keys = []
    for text in texts:
        key, value = assignment(text, METADATA.value_form, metadata_of(work.model))
        if key in MODEL_FIELDS:
            _set_field(proto, key, value)
        else:
            _set_entry(proto, key, value)
        keys.append(quote(key))
    work.journal.assign(work.model, "proto", proto)
    return f"Changed the model's {listing(keys)}."


def _set_field(proto: ModelProto, name: str, value: str) -> None:
    if not value:
        proto.ClearField(name)
    elif name != "model_version":
        setattr(proto, name, value)
    elif value.isascii() and value.isdigit() and int(value[:30]) <= _LARGEST_VERSION:
        proto.model_version = int(value)
    else:
        raise FoldlightError(f"'{value}' does not suit model_version: give a whole number.")


def _set_entry(proto: ModelProto, key: str, value: str) -> None:
    entries = proto.metadata_props
    keys = [entry.key for entry in entries]
    if key in keys and value:
        entries[keys.index(key)].value = value
    elif key in keys:
        del entries[keys.index(key)]
    elif value:
        entries.add(key=key, value=value)
    else:
        raise FoldlightError(f"The metadata has no entry '{key}' to remove.{suggest(key, keys)}")

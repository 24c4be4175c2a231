"""Writing a model. Whenever the process dies, the path holds the old model or the new, whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import onnx
from onnx import TensorProto

from foldlight_passes.formats import wire
from foldlight_passes.formats.model_file import TEXT_FORMATS
from foldlight_passes.formats.serialize import Store, store_inline
from foldlight_passes.formats.text_forms import to_text
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import STRING, FileSpan, Tensor
from foldlight_passes.support.data_file import DataFile, data_file
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import Staged, real_path, writing
from foldlight_passes.support.locks import sole_writer

INLINE_LIMIT = 2**31 - 2**26  # protobuf stops at 2 GiB, and the graph needs room too
_MIN_EXTERNAL_BYTES = 1024  # shape inference must read small tensors, so they stay in the model
_ALIGNMENT = 1 << 12  # lets a runtime map large weights straight from the file
_MIN_ALIGNED_BYTES = 16 * _ALIGNMENT

# Makes the model's proto, and hands each initializer to the given store.
Serialize = Callable[[Store], onnx.ModelProto]


class Ready(NamedTuple):
    """A model that is written in full, under hidden names. `commit` only renames."""

    commit: Callable[[], None]
    remarks: list[str]  # what the file leaves out


def data_files(model: Model) -> set[Path]:
    """Return the files that the model's weights are read from."""
    paths = set()
    for graph in model.graphs():
        for value in (*graph.constants, *graph.inputs):
            tensor = value.stored_tensor
            if tensor and isinstance(tensor.payload, FileSpan):
                paths.add(tensor.payload.path)
    return paths


def needs_data_file(model: Model, in_use: set[Path]) -> bool:
    """Whether the weights get a file of their own: they came in one, or are too large without."""
    return bool(in_use) or model.constant_bytes > INLINE_LIMIT


def is_text(path: Path) -> bool:
    """Whether a model there is in a text form, which holds its weights too."""
    return path.suffix.lower() in TEXT_FORMATS


@contextmanager
def staged(
    serialize: Serialize, path: Path, with_data: bool, durable: bool = True
) -> Iterator[Ready]:
    """Write the model beside its place. Unless the block commits it, nothing has changed.

    With `with_data` the weights get a file of their own. The caller must have made sure that
    `path` is not one of the inputs.
    """
    stage = _staged_with_data if with_data else _staged_alone
    with stage(serialize, path, durable) as ready:
        yield ready


@contextmanager
def _staged_alone(serialize: Serialize, path: Path, durable: bool) -> Iterator[Ready]:
    remarks: list[str] = []
    with Staged(path, durable) as model:
        with model.open() as file:
            if is_text(path):
                form = TEXT_FORMATS[path.suffix.lower()]
                text = to_text(serialize(store_inline), form, path)
                file.write(text.data)
                remarks = text.remarks
            else:
                _write_inline(serialize, file)
        yield Ready(model.commit, remarks)


def _write_inline(serialize: Serialize, file: BinaryIO) -> None:
    """Write a binary model. Large weights go straight to the file, and never into a proto."""
    payloads: list[Tensor | None] = []

    def hold_back(target: TensorProto, tensor: Tensor, in_main_graph: bool) -> None:
        if in_main_graph:
            target.CopyFrom(tensor.proto)
            payloads.append(None if tensor.payload is None else tensor)
        else:
            target.CopyFrom(tensor.whole())

    slim = serialize(hold_back).SerializeToString(deterministic=True)
    wire.write_with_weights(file, slim, payloads)


def _write_data(
    serialize: Serialize, file: BinaryIO
) -> tuple[onnx.ModelProto, list[onnx.StringStringEntryProto]]:
    """Write the weights. Return the rest of the model, and its entries that must name this file."""
    locations: list[onnx.StringStringEntryProto] = []

    def store(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
        if tensor.nbytes < _MIN_EXTERNAL_BYTES or tensor.dtype == STRING:
            target.CopyFrom(tensor.whole())
            return
        if tensor.nbytes >= _MIN_ALIGNED_BYTES:
            padding = -file.tell() % _ALIGNMENT
            file.write(bytes(padding))
        target.dims.extend(tensor.shape)
        target.metadata_props.extend(tensor.proto.metadata_props)
        if tensor.proto.doc_string:
            target.doc_string = tensor.proto.doc_string
        target.data_type = tensor.dtype
        target.data_location = TensorProto.EXTERNAL
        locations.append(target.external_data.add(key="location"))
        target.external_data.add(key="offset", value=str(file.tell()))
        target.external_data.add(key="length", value=str(tensor.nbytes))
        file.writelines(tensor.chunks())

    return serialize(store), locations


@contextmanager
def _staged_with_data(serialize: Serialize, path: Path, durable: bool) -> Iterator[Ready]:
    """Stage three files: the weights, the model, and an interim model (see `_commit_pair`)."""
    place = data_file(path)
    with (
        Staged(place.path, durable, like=path) as data,
        Staged(path, durable) as interim,
        Staged(path, durable) as final,
    ):
        with data.open() as file:
            proto, locations = _write_data(serialize, file)

        def write_model(model: Staged, location: str) -> None:
            try:
                for entry in locations:
                    entry.value = location
            except ValueError as error:
                raise FoldlightError(
                    f"Cannot write {path}: a model can name its data file only in UTF-8."
                ) from error
            with model.open() as file:
                file.write(proto.SerializeToString(deterministic=True))

        write_model(final, place.location)
        if not locations:  # every tensor was small
            yield Ready(final.commit, remarks=[])
            return
        staged_location = data.temporary.relative_to(real_path(path).parent).as_posix()
        write_model(interim, staged_location)
        yield Ready(lambda: _commit_pair(place, data, interim, final), remarks=[])


def _commit_pair(place: DataFile, data: Staged, interim: Staged, final: Staged) -> None:
    """Replace a model and its data file, so that the model has its own weights at every moment.

    Two files cannot be swapped at once, so this takes three steps:

    1. The interim model replaces the old one. It reads its weights from the staged data.
    2. A copy of the staged data replaces NAME.data, which the model no longer reads.
    3. The final model replaces the interim one. It reads NAME.data.

    The lock keeps another writer from replacing the data between the last two steps.
    """
    with writing(final.path), sole_writer(place.path):
        if place.link and not place.link.is_symlink():
            place.link.symlink_to(os.path.relpath(place.path, real_path(place.link.parent)))
        data.keep_temporary(True)
        try:
            interim.commit()
        except FoldlightError:
            data.keep_temporary(False)
            raise
        try:
            data.commit_copy()
            final.commit()
        except FoldlightError as error:
            raise FoldlightError(
                f"{error} The model was saved, and reads its weights from {data.temporary.name}."
            ) from error
        data.keep_temporary(False)

"""Writing a model. Whenever the process dies, the path holds the old model or the new, whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import TensorProto

from foldlight_passes.atomic import atomic_write, scratch_file, scratch_name
from foldlight_passes.errors import FoldlightError
from foldlight_passes.model import wire
from foldlight_passes.model.files import TEXT_FORMATS
from foldlight_passes.model.model import Model
from foldlight_passes.model.serialize import Store, store_inline
from foldlight_passes.model.tensor import STRING, FileSpan, Tensor

INLINE_LIMIT = 2**31 - 2**26  # protobuf stops at 2 GiB, and the graph needs room too
_ALIGNMENT = 1 << 12  # lets a runtime map large weights straight from the file

Serialize = Callable[[Store], onnx.ModelProto]


def data_files(model: Model) -> set[Path]:
    tensors = (v.tensor or v.default for g in model.graphs() for v in (*g.constants, *g.inputs))
    return {t.payload.path for t in tensors if t and isinstance(t.payload, FileSpan)}


def needs_data_file(model: Model, in_use: set[Path]) -> bool:
    return bool(in_use) or model.constant_bytes > INLINE_LIMIT


def save(
    model: Model, serialize: Serialize, path: Path, in_use: set[Path], durable: bool = True
) -> None:
    """`in_use` are the data files that the history still reads from."""
    if path.resolve() in in_use:
        raise FoldlightError(f"{path} holds the weights of the open model. Choose another name.")
    if form := TEXT_FORMATS.get(path.suffix.lower()):
        with atomic_write(path, durable) as file:
            file.write(
                onnx.serialization.registry.get(form).serialize_proto(serialize(store_inline))
            )
    elif needs_data_file(model, in_use):
        _save_external(serialize, path, in_use, durable)
    else:
        payloads: list[Tensor | None] = []

        def hold_back(target: TensorProto, tensor: Tensor, in_main_graph: bool) -> None:
            target.CopyFrom(tensor.proto if in_main_graph else tensor.whole())
            if in_main_graph:
                payloads.append(None if tensor.payload is None else tensor)

        slim = serialize(hold_back).SerializeToString(deterministic=True)
        with atomic_write(path, durable) as file:
            wire.write_with_weights(file, slim, payloads)


def _save_external(serialize: Serialize, path: Path, in_use: set[Path], durable: bool) -> None:
    data_path = path.with_name(f"{path.name}.data")
    if data_path.resolve() in in_use:
        raise FoldlightError(
            f"Saving there would overwrite {data_path.name}, which the open model still reads its "
            "weights from, and undo would break. Choose another name."
        )
    locations: list[onnx.StringStringEntryProto] = []

    def write_model(location: Path) -> None:
        for entry in locations:
            entry.value = location.name
        with atomic_write(path, durable) as file:
            file.write(proto.SerializeToString(deterministic=True))

    def store(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
        # Shape inference must be able to read small tensors, so they stay in the model.
        if tensor.nbytes < 1024 or tensor.dtype == STRING:
            target.CopyFrom(tensor.whole())
            return
        if tensor.nbytes >= 16 * _ALIGNMENT:
            data.write(bytes(-data.tell() % _ALIGNMENT))
        target.dims.extend(tensor.shape)
        target.metadata_props.extend(tensor.proto.metadata_props)
        if tensor.proto.doc_string:
            target.doc_string = tensor.proto.doc_string
        target.data_type, target.data_location = tensor.dtype, TensorProto.EXTERNAL
        locations.append(target.external_data.add(key="location"))
        target.external_data.add(key="offset", value=str(data.tell()))
        target.external_data.add(key="length", value=str(tensor.nbytes))
        data.writelines(tensor.chunks())

    # Two files cannot be swapped at once, so the model first points at the staged data.
    staged = scratch_name(data_path)
    try:
        with atomic_write(staged, durable) as data:
            proto = serialize(store)
        write_model(staged)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    if locations:
        try:
            with scratch_file(data_path) as twin:
                try:
                    os.link(staged, twin)
                except OSError:
                    shutil.copyfile(staged, twin)
                twin.replace(data_path)
        except OSError as error:
            raise FoldlightError(
                f"Cannot write {data_path}: {error.strerror}. The model was saved, and reads its "
                f"weights from {staged.name}."
            ) from error
        write_model(data_path)
    staged.unlink()

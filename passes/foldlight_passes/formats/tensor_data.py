"""Finds the data of a model's tensors while it is loaded: in the proto, or in a data file."""

from __future__ import annotations

import math
from pathlib import Path

from google.protobuf.message import Message
from onnx import TensorProto

from foldlight_passes.formats.protos import without
from foldlight_passes.model import references
from foldlight_passes.model.model import Model, Problem
from foldlight_passes.model.tensor import FileSpan, Tensor, byte_size
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote


def require_whole(tensor: Tensor, name: str) -> None:
    """Raise FoldlightError unless the tensor has as much data as its shape says."""
    if not tensor.is_whole:
        raise FoldlightError(f"The data of {quote(name)} does not fit its shape.")


class TensorReader:
    """Makes the tensors of one model. The loader owns it.

    A data file that cannot be read becomes one problem of the model, however many tensors it holds.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._reported: set[str] = set()

    def read(self, proto: TensorProto, payload: memoryview | None = None) -> Tensor:
        """Make a tensor. `payload` is its data if that was cut out. External data stays on disk."""
        if proto.data_location != TensorProto.EXTERNAL:
            tensor = Tensor(proto, payload)
            require_whole(tensor, proto.name)
            return tensor
        span = _locate(proto, self._model.path)
        if span.problem and span.problem not in self._reported:
            self._reported.add(span.problem)
            self._model.problems.append(Problem(span.problem))
        return Tensor(without(proto, "external_data", "data_location"), span)

    def inline_external_data(self, message: Message) -> None:
        """Read the external data of every tensor in this proto into the proto.

        Only initializers are saved with external data, so all other tensors must hold their own.
        """
        for proto in references.external_tensors(message):
            tensor = self.read(proto)
            if tensor.readable and isinstance(tensor.payload, FileSpan):
                self._model.inlined_data_files.add(tensor.payload.path)
                proto.CopyFrom(tensor.whole())


def _locate(proto: TensorProto, model_path: Path | None) -> FileSpan:
    """Find a tensor's external data. If it cannot be read, the span has a `problem`."""
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    length = byte_size(proto.data_type, max(math.prod(proto.dims), 0))

    def unusable(reason: str, path: Path = Path()) -> FileSpan:
        problem = f"The data file '{location}' {reason}."
        return FileSpan(path, offset=0, length=length, stamp=(0, 0), problem=problem)

    if model_path is None:
        return unusable("cannot be found, because the model was not opened from a file")
    try:
        offset = int(entries.get("offset") or 0)
        path = _data_path(location, model_path)
        if path is None:
            return unusable("is outside the model's folder, so it is not read")
        status = path.stat()
    except (OSError, ValueError):
        return unusable(f"is missing from {model_path.parent}")
    if offset < 0 or offset + length > status.st_size or not path.is_file():
        return unusable("is truncated", path)  # with its path, so that no save overwrites the rest
    return FileSpan(path, offset, length, stamp=(status.st_size, status.st_mtime_ns))


def _data_path(location: str, model_path: Path) -> Path | None:
    """Return the real path of a data file, or None if it lies outside the model's folder.

    A model that is a link has two folders: that of the link, and that of the real file. A Hugging
    Face cache, for one, links the model and its data into a common `blobs` folder.
    """
    folders = (model_path.parent.resolve(), model_path.resolve().parent)
    candidates = [(folder / location).resolve() for folder in folders]
    existing = [candidate for candidate in candidates if candidate.exists()]
    path = existing[0] if existing else candidates[0]
    return path if any(path.is_relative_to(folder) for folder in folders) else None
